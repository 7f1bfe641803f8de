"""Looking at where `ORDER BY … LIMIT` cuts a result, since rows that tie there all belong. All of it blocks."""

from attrs import evolve
from sqlglot import exp

from wisp.base.text import counted
from wisp.workspace.tables.sql_engine import Engine, Rows
from wisp.workspace.tables.sql_tree import selected_as

_MOST_TIES = 20


def with_ties(query: exp.Query, rows: Rows, engine: Engine, seconds: float, notes: list[str], flaws: list[str]) -> Rows:
    """Add the rows that tie with the last of a query's `rows`, and raise the query's LIMIT to match."""
    count, width = len(rows.rows), len(rows.columns)
    limit, order = query.args.get("limit"), query.args.get("order")
    if not count or not limit or limit.expression != exp.Literal.number(count):
        return rows
    if not order:
        if len(engine.run(query.limit(count + 1).sql("sqlite"), count + 1, seconds).rows) > count:
            notes.append("more rows match; these come first")
        return rows
    if not isinstance(query, exp.Select) or query.args.get("offset") or query.args.get("distinct"):
        return rows

    found = _with_sort_keys(query, count + _MOST_TIES + 1, engine, seconds)
    if found[0][width] is None and order.expressions[0].args.get("nulls_first"):  # An empty cell is not the lowest.
        order.expressions[0].set("nulls_first", False)
        found = _with_sort_keys(query, count + _MOST_TIES + 1, engine, seconds)
        rows = evolve(rows, rows=tuple(row[:width] for row in found[:count]))
    tied = [row[:width] for row in found[count:] if row[width:] == found[count - 1][width:]]
    if set(tied) <= set(rows.rows):
        return rows
    if len(tied) > _MOST_TIES:
        notes.append(f"over {_MOST_TIES} more rows tie with the last")
        if count == 1 and query.args.get("group"):
            flaws.append("its ranking has no winner")
        return rows
    notes.append(f"a tie: {counted(len(tied), 'more row')} with the same value as the last, shown too")
    query.limit(count + len(tied), copy=False)
    return evolve(rows, rows=tuple(row[:width] for row in found[: count + len(tied)]))


def _with_sort_keys(query: exp.Select, count: int, engine: Engine, seconds: float) -> list[tuple[str | None, ...]]:
    """Fetch the query's first `count` rows, each followed by the values that it is sorted by."""
    keys = [selected_as(each.this, query) or each.this for each in query.args["order"].expressions]
    keyed = query.select(*(key.copy() for key in keys)).limit(count)
    return list(engine.run(keyed.sql("sqlite"), count, seconds).rows)
