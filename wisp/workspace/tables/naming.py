"""Mending the names in a model's query: of tables, of columns, and of a table that it forgot to join.

Each function changes the parsed query in place, and only where one reading is possible.
"""

from sqlglot import exp

from wisp.workspace.tables.dialect import tables_in
from wisp.workspace.tables.schema import Database, Table
from wisp.workspace.tables.table_description import words_of


def correct_tables(query: exp.Query, database: Database) -> None:
    """Give a table its own name, where the query has a plural for a singular, or the like."""
    common = {each.alias.lower() for each in query.find_all(exp.CTE)}
    for node in query.find_all(exp.Table):
        if database.table(node.name) or node.name.lower() in common:
            continue
        wanted = set(words_of(node.name))
        meant = [table for table in database.tables if set(words_of(table.name)) == wanted]
        meant = meant or [table for table in database.tables if wanted <= set(words_of(table.name))]
        if len(meant) == 1:
            node.set("this", exp.to_identifier(meant[0].name))


def correct_columns(query: exp.Query, database: Database) -> None:
    """Point each name at the one column that it can mean: `a.name` that only `b` has, or `id` for `stadium_id`."""
    made = {each.alias.lower() for each in query.find_all(exp.Alias)}
    made |= {column.name.lower() for each in query.find_all(exp.TableAlias) for column in each.columns}
    derived = {each.alias.lower() for each in query.find_all(exp.Subquery, exp.Table) if not database.table(each.name)}
    everywhere = dict(tables_in(query, database))
    for node in query.find_all(exp.Column):
        select, named = node.find_ancestor(exp.Select), everywhere.get(node.table.lower())
        if select is None or node.is_star or (node.table and node.table.lower() in derived):
            continue
        own = {alias: table for alias, table in tables_in(select, database) if _is_in_from(alias, select)}
        holders = [alias for alias, table in own.items() if table.column(node.name)]
        if (named and named.column(node.name)) or (not node.table and node.name.lower() in made):
            continue
        is_either = len(holders) > 1 and not node.table and _is_joined_on(node.name, select)
        if is_either or (len(holders) == 1 and node.table):
            node.set("table", exp.to_identifier(holders[0]))
        elif not holders:
            meant = [each for table in ([named] if named else own.values()) for each in _like_names(node.name, table)]
            if len(meant) == 1:
                node.set("this", exp.to_identifier(meant[0]))


def add_missing_joins(query: exp.Query, database: Database) -> None:
    """Join the one table that has a column which a SELECT of another table uses, if a key links the two."""
    for select in list(query.find_all(exp.Select)):
        source = select.args["from_"].this if select.args.get("from_") else None
        table = database.table(source.name) if isinstance(source, exp.Table) else None
        if source is None or table is None or select.args.get("joins") or select.is_star:
            continue
        outer = select.find_ancestor(exp.Select)
        made = {each.alias.lower() for each in select.find_all(exp.Alias)}
        nodes = [each for each in select.find_all(exp.Column) if each.find_ancestor(exp.Select) is select]
        missing = [each for each in nodes if not table.column(each.name) and each.name.lower() not in made]
        if not missing or (outer and any(each.table for each in missing)):
            continue
        links = [(name, database.table(other), key) for name, other, key in table.keys]
        if not select.find(exp.AggFunc):  # Joined to many rows, each of its own would count many times.
            links += [
                (key, each, name) for each in database.tables for name, other, key in each.keys if other == table.name
            ]
        fitting = [
            (own, other, key) for own, other, key in links if other and all(other.column(each.name) for each in missing)
        ]
        if len(fitting) == 1:
            [(own, other, key)] = fitting
            for node in nodes:
                if table.column(node.name) or node in missing:
                    node.set("table", exp.to_identifier(other.name if node in missing else source.alias_or_name))
            on = exp.column(own, source.alias_or_name).eq(exp.column(key, other.name))
            select.append("joins", exp.Join(this=exp.table_(other.name), on=on))


def _is_in_from(alias: str, select: exp.Select) -> bool:
    tables = (each for each in select.find_all(exp.Table) if each.find_ancestor(exp.Select) is select)
    return any(each.alias_or_name.lower() == alias for each in tables)


def _is_joined_on(name: str, select: exp.Select) -> bool:
    """Whether two tables' columns of that name are equal, so that either will do."""
    tests = (test for join in select.args.get("joins") or () if not join.side for test in join.find_all(exp.EQ))
    return any(test.this.name.lower() == test.expression.name.lower() == name.lower() for test in tests)


def _like_names(name: str, table: Table) -> list[str]:
    """Find the columns whose names differ from `name` only in its form, or by the table's own name."""
    title = set(words_of(table.name))
    wanted = set(words_of(name)) - title
    return [column.name for column in table.columns if wanted and set(words_of(column.name)) - title == wanted]
