"""Correcting the direction of a ranking by time. A model takes the largest year for the oldest, as with an age."""

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import words_of
from wisp.workspace.tables.schema import Column
from wisp.workspace.tables.sql_tree import owner_of, selected_as

_FOR_THE_EARLIEST = frozenset({"oldest", "eldest", "earliest"})
_FOR_THE_LATEST = frozenset({"newest", "youngest", "latest"})


def correct_time_order(query: exp.Query, material: Material) -> None:
    """Turn round a ranking by a date or a year, if it keeps the other end than the question names."""
    asked = set(words_of(material.question))
    wants_the_latest = bool(asked & _FOR_THE_LATEST)
    if wants_the_latest == bool(asked & _FOR_THE_EARLIEST) or len(list(query.find_all(exp.Select))) > 1:
        return
    if not isinstance(query, exp.Select) or not query.args.get("order") or not query.args.get("limit"):
        return
    first = query.args["order"].expressions[0]
    owner = owner_of(selected_as(first.this, query) or first.this, material.database)
    if owner and _holds_times(owner[1]) and bool(first.args.get("desc")) != wants_the_latest:
        first.set("desc", wants_the_latest)
        first.set("nulls_first", False)


def _holds_times(column: Column) -> bool:
    are_years = bool(column.examples) and all(len(value) == 4 and "1000" < value < "2100" for value in column.examples)
    return column.kind in ("date", "timestamp") or (column.kind == "integer" and are_years)
