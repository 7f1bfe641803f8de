"""Correcting the direction of a ranking by time.

A model takes the largest year for the oldest, as with an age, and the smallest duration for the slowest.
"""

from collections.abc import Callable

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import words_of
from wisp.workspace.tables.schema import Column
from wisp.workspace.tables.sql_tree import owner_of, selected_as

_OF_A_DURATION = frozenset({"ms", "millisecond", "sec", "second", "minute", "duration", "latency", "elapsed", "took"})


def correct_time_order(query: exp.Query, material: Material) -> None:
    """Turn round a ranking by a date, a year or a duration, if it keeps the other end than the question names."""
    if not isinstance(query, exp.Select) or len(list(query.find_all(exp.Select))) > 1:
        return
    if not query.args.get("order") or not query.args.get("limit"):
        return
    asked = set(words_of(material.question))
    first = query.args["order"].expressions[0]
    key = selected_as(first.this, query) or first.this
    owner = owner_of(key.this if isinstance(key, exp.Avg | exp.Sum) else key, material.database)
    for holds, for_the_least, for_the_most in _SCALES:
        wants_the_most = bool(asked & for_the_most)
        is_named = wants_the_most != bool(asked & for_the_least)
        if owner and holds(owner[1]) and is_named and bool(first.args.get("desc")) != wants_the_most:
            first.set("desc", wants_the_most)
            first.set("nulls_first", False)


def _holds_durations(column: Column) -> bool:
    words = words_of(column.name)
    return column.is_numeric and bool(_OF_A_DURATION.intersection(words)) and "per" not in words


def _holds_times(column: Column) -> bool:
    are_years = bool(column.examples) and all(len(value) == 4 and "1000" < value < "2100" for value in column.examples)
    return column.kind in ("date", "timestamp") or (column.kind == "integer" and are_years)


# Each kind of column, with the words for its least and for its most.
_SCALES: list[tuple[Callable[[Column], bool], set[str], set[str]]] = [
    (_holds_times, {"oldest", "eldest", "earliest"}, {"newest", "youngest", "latest"}),
    (_holds_durations, {"fastest", "quickest", "fast"}, {"slowest", "slow"}),
]
