"""Joining the tables of a model's query by their foreign keys.

A small model picks the right columns far more often than it joins their tables rightly. So its prompt has it write
`NATURAL JOIN` with no condition, and wisp supplies the conditions and any table that lies between.
"""

from collections.abc import Iterator

from sqlglot import exp

from wisp.workspace.tables.foreign_keys import Link, are_unrelated, links_of, path_to
from wisp.workspace.tables.schema import Database, Table
from wisp.workspace.tables.sql_tree import conjuncts, own_nodes, own_tables, owner_of


def join_by_keys(query: exp.Query, database: Database) -> None:
    """Rewrite each FROM clause that leaves a table unlinked, or links two by columns that are unrelated."""
    for select in list(query.find_all(exp.Select)):
        if has_only_plain_joins(select, database):
            _rejoin(select, database)


def has_only_plain_joins(select: exp.Select, database: Database) -> bool:
    """Whether a SELECT reads only tables of the database, each of them once, with no outer join."""
    joins = select.args.get("joins") or []
    tables = own_tables(select, database).values()
    is_each_a_table = len({table.name for table in tables}) == len(joins) + 1
    return is_each_a_table and not any(join.side or join.kind == "CROSS" for join in joins)


def correct_in_subqueries(query: exp.Query, database: Database) -> None:
    """In `a IN (SELECT b FROM t)`, compare the columns that link the tables, if `a` is missing or unrelated to `b`."""
    for test, outer, inner in list(_in_subqueries(query)):
        select, one, other = test.find_ancestor(exp.Select), owner_of(outer, database), owner_of(inner, database)
        if not select or not other:
            continue
        tables = own_tables(select, database)
        if one and one[0] in tables.values() and not are_unrelated(one, other, database):
            continue
        links = [
            (alias, link)
            for alias, table in tables.items()
            for link in links_of(table.name, database)
            if link.other_table == other[0].name
        ]
        if len(links) == 1:
            [(alias, link)] = links
            outer.replace(exp.column(link.column, alias))
            inner.set("this", exp.to_identifier(link.other_column))


def unrelated_comparisons(query: exp.Query, database: Database) -> Iterator[exp.Expr]:
    """Find the tests that match the identifiers of one thing with those of another."""
    pairs = [(test, test.this, test.expression) for test in query.find_all(exp.EQ)]
    for test, left, right in [*pairs, *_in_subqueries(query)]:
        if isinstance(left, exp.Column) and isinstance(right, exp.Column):
            one, other = owner_of(left, database), owner_of(right, database)
            if one and other and are_unrelated(one, other, database):
                yield test


def _in_subqueries(query: exp.Query) -> Iterator[tuple[exp.Expr, exp.Column, exp.Column]]:
    for test in query.find_all(exp.In):
        subquery = test.args.get("query")
        if subquery and isinstance(test.this, exp.Column) and isinstance(subquery.selects[0], exp.Column):
            yield test, test.this, subquery.selects[0]


def _rejoin(select: exp.Select, database: Database) -> None:
    tables = own_tables(select, database)
    aliases = {table.name: alias for alias, table in tables.items()}
    joins = select.args.get("joins") or []
    written = [test for join in joins for test in conjuncts(join.args.get("on")) if test != exp.true()]
    wrong = list(unrelated_comparisons(select, database))
    kept = [test for test in written if test not in wrong and _can_be_evaluated(test, tables)]
    where = select.args.get("where")
    linking = [test for test in [*kept, *conjuncts(where and where.this)] if len(_tables_of(test, database)) == 2]

    first, *unjoined = aliases
    joined, new_joins, has_new_links = [first], [], False
    while unjoined:
        name, test = _next_linked(unjoined, joined, linking, database)
        steps = [(name, test)] if test else _steps_by_keys(unjoined, joined, aliases, database)
        if not steps:
            return
        has_new_links = has_new_links or not test
        for name, test in steps:
            joined.append(name)
            alias = aliases.get(name, name)
            node = exp.table_(name, alias=None if alias.lower() == name.lower() else alias)
            new_joins.append(exp.Join(this=node, on=test and test.copy()))
        unjoined = [name for name in unjoined if name not in joined]
    if not has_new_links and len(kept) == len(written):
        return
    if len(joined) > len(aliases):
        _qualify(select, tables)
    select.set("joins", new_joins)
    for test in kept:
        if all(test != join.args["on"] for join in new_joins):
            select.where(test, copy=False)


def _can_be_evaluated(test: exp.Expr, tables: dict[str, Table]) -> bool:
    """Whether a join's condition names only columns that are there, and does not compare one with itself."""
    if isinstance(test, exp.EQ) and test.this == test.expression:
        return False
    for node in test.find_all(exp.Column):
        holders = [alias for alias, table in tables.items() if table.column(node.name)]
        if node.table.lower() not in holders and (node.table or len(holders) != 1):
            return False
    return True


def _tables_of(test: exp.Expr, database: Database) -> set[str]:
    if test.find(exp.Select):
        return set()
    owners = (owner_of(node, database) for node in test.find_all(exp.Column))
    return {owner[0].name for owner in owners if owner}


def _next_linked(
    unjoined: list[str], joined: list[str], tests: list[exp.Expr], database: Database
) -> tuple[str, exp.Expr | None]:
    """Find a table that one of the model's own `tests` links to those that are `joined`, and that test."""
    for name in unjoined:
        for test in tests:
            if _tables_of(test, database).difference(joined) == {name}:
                return name, test
    return "", None


def _steps_by_keys(
    unjoined: list[str], joined: list[str], aliases: dict[str, str], database: Database
) -> list[tuple[str, exp.Expr | None]]:
    """Find the tables on the way to the nearest one that is `unjoined`, each with the condition that joins it."""

    def condition(link: Link) -> exp.Expr:
        own = exp.column(link.column, aliases.get(link.table, link.table))
        return own.eq(exp.column(link.other_column, aliases.get(link.other_table, link.other_table)))

    paths = [path for name in unjoined if (path := path_to(name, joined, database))]
    return [(link.other_table, condition(link)) for link in min(paths, key=len, default=[])]


def _qualify(select: exp.Select, tables: dict[str, Table]) -> None:
    """Name the table of each column, since a table that is about to be joined may have one of the same name."""
    made = {each.alias.lower() for each in select.expressions}
    for node in own_nodes(select, exp.Column):
        holders = [alias for alias, table in tables.items() if table.column(node.name)]
        if holders and not node.table and (node.name.lower() not in made or node.find_ancestor(exp.Alias)):
            node.set("table", exp.to_identifier(holders[0]))
