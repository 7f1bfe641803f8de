"""Parsing a query in SQLite's dialect, and finding what the names in it stand for."""

import logging
from collections.abc import Iterator
from typing import TypeVar

import sqlglot
from sqlglot import exp

from wisp.workspace.tables.schema import BadQuery, Column, Database, Table

Node = TypeVar("Node", bound=exp.Expr)

# What treats its operands as numbers, and what puts them in order.
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Sum, exp.Avg, exp.Abs, exp.Round, exp.Median)
ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Max, exp.Min, exp.Ordered)


def parse(sql: str) -> exp.Query:
    """Parse one `SELECT`, or raise `BadQuery`."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        parsed = sqlglot.parse(sql, read="sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise BadQuery(f"it is not valid SQL: {str(error).partition('. Line')[0][:200]}") from None
    match [each for each in parsed if each and not isinstance(each, exp.Semicolon)]:
        case [exp.Query() as query] if not query.find(exp.DML, exp.Into):
            return query
    raise BadQuery("only a SELECT is allowed")


def tables_in(query: exp.Expr, database: Database) -> Iterator[tuple[str, Table]]:
    """Find the tables of `database` that a query reads, each with what it is called there."""
    for node in query.find_all(exp.Table):
        if table := database.table(node.name):
            yield node.alias_or_name.lower(), table


def own_nodes(select: exp.Select, kind: type[Node]) -> list[Node]:
    """List the nodes of a kind in one SELECT, without those of its subqueries."""
    return [node for node in select.find_all(kind, bfs=False) if node.find_ancestor(exp.Select) is select]


def own_tables(select: exp.Select, database: Database) -> dict[str, Table]:
    """Give the tables that one SELECT reads itself, in their order, each by what it is called there."""
    sources = [select.args.get("from_"), *(select.args.get("joins") or ())]
    nodes = [source.this for source in sources if source and isinstance(source.this, exp.Table)]
    return {node.alias_or_name.lower(): table for node in nodes if (table := database.table(node.name))}


def owner_of(node: exp.Expr, database: Database) -> tuple[Table, Column] | None:
    """Find the column that a node names, looking in the nearest SELECT first. Any other node has no owner."""
    if not isinstance(node, exp.Column):
        return None
    scopes = []
    select = node.find_ancestor(exp.Select)
    while select:
        scopes += [*own_tables(select, database).items(), *tables_in(select, database)]
        select = select.find_ancestor(exp.Select)
    scopes += tables_in(node.root(), database)  # It may come through a WITH.
    named = [table for alias, table in scopes if alias == node.table.lower()]
    for table in named[:1] or [table for _, table in scopes]:
        if column := table.column(node.name):
            return table, column
    return None


def selected_as(key: exp.Expr, select: exp.Select) -> exp.Expr | None:
    """Find what an alias or a position, in ORDER BY or GROUP BY, stands for."""
    for position, selected in enumerate(select.selects, 1):
        is_its_position = key.is_int and int(key.name) == position and not select.is_star
        is_its_alias = isinstance(key, exp.Column) and not key.table and key.name.lower() == selected.alias.lower()
        if is_its_position or is_its_alias:
            meant: exp.Expr = selected.unalias()
            return meant
    return None


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    """Split `a AND b AND c` into its tests."""
    if condition is None:
        return []
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.this), *conjuncts(condition.expression)]
    return [condition]


def use_of(node: exp.Expr) -> exp.Expr | None:
    """Find what is done with a value, past any brackets or fallback around it."""
    use = node.parent
    while isinstance(use, exp.Paren | exp.Coalesce | exp.Nullif):
        use = use.parent
    return use


def quoted_words_as_text(query: exp.Query, database: Database) -> None:
    """Turn `"Paris"` in `city = "Paris"` into text, as SQLite does with a name that no column has."""
    aliases = {each.alias.lower() for each in query.find_all(exp.Alias)}
    for node in list(query.find_all(exp.Column)):
        is_compared = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
        is_unknown = not node.table and node.name.lower() not in aliases and not owner_of(node, database)
        if is_compared and is_unknown and node.this.args.get("quoted"):
            node.replace(exp.Literal.string(node.name))


def drop_test(test: exp.Expr) -> None:
    """Take a test out of its query, if it is the whole of a WHERE or one side of an AND."""
    parent = test.parent
    if isinstance(parent, exp.And):
        parent.replace(parent.expression if test is parent.this else parent.this)
    elif isinstance(parent, exp.Where):
        parent.pop()
