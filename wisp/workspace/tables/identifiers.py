"""Correcting the names of tables and columns in a model's query. Each function changes the parsed query in place."""

from sqlglot import exp

from wisp.workspace.tables.foreign_keys import path_to
from wisp.workspace.tables.joins import has_only_plain_joins
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import words_of
from wisp.workspace.tables.schema import Database, Table
from wisp.workspace.tables.sql_tree import own_nodes, own_tables, tables_in


def correct_tables(query: exp.Query, database: Database) -> None:
    """Give a table its own name, where the query has a plural for a singular, or the like."""
    defined = {each.alias.lower() for each in query.find_all(exp.CTE)}
    for node in query.find_all(exp.Table):
        if database.table(node.name) or node.name.lower() in defined:
            continue
        wanted = set(words_of(node.name))
        meant = [table for table in database.tables if set(words_of(table.name)) == wanted]
        if not meant:
            meant = [table for table in database.tables if wanted <= set(words_of(table.name))]
        if len(meant) == 1:
            node.set("this", exp.to_identifier(meant[0].name))


def correct_columns(query: exp.Query, material: Material) -> None:
    """Point each name at the column that it means, such as `b.name` for `a.name`, or `shop_id` for `id`.

    If only a table that the SELECT does not read has the column, add that table, for `join_by_keys` to link.
    """
    database = material.database
    defined = {each.alias.lower() for each in query.find_all(exp.Alias)}
    defined |= {column.name.lower() for each in query.find_all(exp.TableAlias) for column in each.columns}
    derived = {each.alias_or_name.lower() for each in query.find_all(exp.Subquery, exp.Table)}
    derived -= {alias for alias, _ in tables_in(query, database)}
    for select in list(query.find_all(exp.Select)):
        for node in own_nodes(select, exp.Column):
            is_in_a_join = isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)
            if node.is_star or (is_in_a_join and has_only_plain_joins(select, database)):
                continue
            is_defined = node.name.lower() in defined and not node.find_ancestor(exp.Alias)
            if (node.table and node.table.lower() in derived) or (not node.table and is_defined):
                continue
            _correct_column(node, select, material)


def _correct_column(node: exp.Column, select: exp.Select, material: Material) -> None:
    database = material.database
    tables = own_tables(select, database)
    holders = [alias for alias, table in tables.items() if table.column(node.name)]
    if node.table.lower() in holders or (not node.table and len(holders) == 1):
        return
    if _refers_to_outer_select(node, select, database, has_own_holder=bool(holders)):
        return
    named = database.table(node.table)
    is_of_another_table = named and named.column(node.name) and named not in tables.values()
    if holders and not is_of_another_table:
        node.set("table", exp.to_identifier(_likeliest(holders, node, tables, material)))
        return
    alike = [(alias, name) for alias, table in tables.items() for name in _like_names(node.name, table)]
    if len(alike) > 1:
        alike = [(alias, name) for alias, name in alike if alias == node.table.lower()]
    if len(alike) == 1 and not is_of_another_table:
        [(alias, name)] = alike
        node.replace(exp.column(name, alias if len(tables) > 1 else None))
    elif has_only_plain_joins(select, database):
        _add_holder(node, select, database)


def _refers_to_outer_select(node: exp.Column, select: exp.Select, database: Database, *, has_own_holder: bool) -> bool:
    """Whether a subquery uses a column of the query around it. To select such a column is always a mistake."""
    if (has_own_holder and not node.table) or node.parent is select:
        return False
    outer = select.find_ancestor(exp.Select)
    while outer:
        for alias, table in own_tables(outer, database).items():
            if table.column(node.name) and node.table.lower() in ("", alias):
                return True
        outer = outer.find_ancestor(exp.Select)
    return False


def _likeliest(holders: list[str], node: exp.Column, tables: dict[str, Table], material: Material) -> str:
    """Choose among tables that all have a column: the one with the value that it is compared with, or the first."""
    compared = node.parent.find(exp.Literal) if isinstance(node.parent, exp.Predicate) else None
    for mention in material.mentions:
        if compared and words_of(compared.name) == words_of(mention.value):
            for alias in holders:
                if tables[alias].name == mention.table:
                    return alias
    named = [alias for alias in holders if tables[alias].name.lower() == node.table.lower()]
    return (named or holders)[0]


def _like_names(name: str, table: Table) -> list[str]:
    """Find the columns whose names differ from `name` only in its form, or by the table's own name."""
    title = set(words_of(table.name))
    wanted = set(words_of(name)) - title
    return [column.name for column in table.columns if wanted and set(words_of(column.name)) - title == wanted]


def _add_holder(node: exp.Column, select: exp.Select, database: Database) -> None:
    """Add the nearest table that has the column, if there is just one."""
    tables = own_tables(select, database)
    present = [table.name for table in tables.values()]
    named = database.table(node.table)
    candidates = [named] if named and named.column(node.name) else database.tables
    distances = {}
    for table in candidates:
        if table.column(node.name) and (path := path_to(table.name, present, database)):
            distances[table.name] = len(path)
    nearest = [name for name in distances if distances[name] == min(distances.values())]
    if len(nearest) != 1 or select.is_star:
        return
    select.append("joins", exp.Join(this=exp.table_(nearest[0])))
    node.set("table", exp.to_identifier(nearest[0]))
    for other in own_nodes(select, exp.Column):  # The new table may have columns of the same names.
        holders = [alias for alias, table in tables.items() if table.column(other.name)]
        if holders and not other.table:
            other.set("table", exp.to_identifier(holders[0]))
