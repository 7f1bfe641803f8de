"""Finding the rows of a spreadsheet that are no data: totals, which would double a sum, and remarks at its end.

A label alone does not make a total, as `Total` is also a company. The row must add up too, or close the table.
"""

import math
import re
from collections.abc import Sequence

from attrs import frozen
from duckdb import DuckDBPyConnection

from wisp.base.text import counted, shorten
from wisp.workspace.tables.schema import CELL, Column, literal

_WORDS = "totals?|totale|totaal|sum|summe|suma|gesamt|gesamtsumme|insgesamt|итого|合計|合计"
_SUBTOTAL = re.compile(r"(?i)(?:sub[- ]?totals?|grand[- ]totals?|zwischensumme|sous-total):?")
_TOTAL = re.compile(rf"(?i)(?:{_WORDS}|average|mean|overall):?")
_HINT = "(?i)total|totaal|sum|gesamt|average|overall|итого|合計|合计"
_REMARK = re.compile(r"(?i)[*#©†]|\(\d+ rows?\b|(?:sources?|notes?|quelle|generated|exported|printed|created)\b.*[: ]")
_MOST_CANDIDATES = 20_000
_LAST_ROWS = 10
_MOST_LEVELS = 200


@frozen
class _Candidate:
    """A row that may be a total.

    For each numeric column, `running` has the sum up to and including this row, and `overall` the sum of all rows.
    """

    row: int
    labels: list[str]
    numbers: list[float | None]
    running: list[float]
    overall: list[float]

    @property
    def label(self) -> str:
        return next((label for label in self.labels if re.search(_HINT, label)), "")


def rows_to_leave_out(
    connection: DuckDBPyConnection, cells: str, columns: Sequence[Column]
) -> tuple[list[int], list[str]]:
    """Give the numbers of such rows in the relation `cells`, and notes on them."""
    if len(columns) < 2:
        return [], []
    last = connection.sql(f"FROM {cells} WHERE row >= (SELECT count(*) FROM {cells}) - {_LAST_ROWS} ORDER BY row")
    ending = [(row[0], [cell or "" for cell in row[1:]]) for row in last.fetchall()]
    candidates = _candidates(connection, cells, columns)
    totals = _adding_up(candidates)
    footer = _footer(ending, totals, columns)
    notes = [f"the row {shorten(label.removeprefix('# '), 40)!r}, at the end, is left out" for label in footer.values()]
    if inner := [label for row, label in totals.items() if row not in footer]:
        notes.append(f"{counted(len(inner), 'row')} of totals left out, such as {shorten(inner[0], 40)!r}")
    for each in candidates:
        if each.row not in totals | footer and _TOTAL.fullmatch(each.label) and not any(each.labels[1:]):
            notes.append(f"the row {each.label!r} is not the sum of those above it, so it counts as data")
            break
    return sorted(totals | footer), notes


def _candidates(connection: DuckDBPyConnection, cells: str, columns: Sequence[Column]) -> list[_Candidate]:
    """Fetch the rows that have a label like a total's, or no label."""
    numbers = [
        f"({column.number or column.value})::DOUBLE".replace(CELL, f"c{at}")
        for at, column in enumerate(columns)
        if column.is_numeric or column.number
    ]
    labels = [f"c{at}" for at, column in enumerate(columns) if not column.is_numeric] or ["c0"]
    text = f"concat({', '.join(labels)})"
    test = f"regexp_matches({text}, {literal(f'{_HINT}|^$')})"
    if not numbers or not connection.sql(f"SELECT 1 FROM {cells} WHERE {test} LIMIT 1").fetchall():
        return []
    running = ", ".join(
        f"coalesce(sum({number}) OVER (ORDER BY row ROWS UNBOUNDED PRECEDING), 0)" for number in numbers
    )
    sums = ", ".join(f"coalesce(fsum({number}), 0)" for number in numbers)
    [(overall,)] = connection.sql(f"SELECT [{sums}] FROM {cells}").fetchall()
    found = connection.sql(
        f"SELECT row, [{', '.join(labels)}], [{', '.join(numbers)}], [{running}] FROM {cells} "
        f"QUALIFY {test} ORDER BY row LIMIT {_MOST_CANDIDATES}"
    )
    return [
        _Candidate(row, [text or "" for text in texts], values, sums_so_far, overall)
        for row, texts, values, sums_so_far in found.fetchall()
    ]


def _adding_up(candidates: Sequence[_Candidate]) -> dict[int, str]:
    """Find those that are the sum of the rows since the start or since an earlier total, with their labels."""
    totals: dict[int, str] = {}
    if not candidates:
        return totals
    left_out = [0.0] * len(candidates[0].numbers)
    starts = [(-1, left_out)]  # The row before each stretch, and the sums of the data up to there.
    for each in candidates:
        own = [number or 0 for number in each.numbers]
        above = [total - number - out for total, number, out in zip(each.running, own, left_out, strict=True)]
        is_named = _TOTAL.fullmatch(each.label) or (each.label and totals)
        stretches = [
            [now - then for now, then in zip(above, sums, strict=True)]
            for row, sums in (starts[0], *starts[-_MOST_LEVELS:])
            if each.row - row > (1 if is_named else 2)
        ]
        if each.row == 0 and each.label:  # A total may head the table too.
            stretches = [[total - number for total, number in zip(each.overall, own, strict=True)]]
        if _SUBTOTAL.fullmatch(each.label) or any(_is_sum(each, sums) for sums in stretches):
            totals[each.row] = each.label or "(no label)"
            left_out = [out + number for out, number in zip(left_out, own, strict=True)]
            starts.append((each.row, above))
    return totals


def _is_sum(candidate: _Candidate, sums: Sequence[float]) -> bool:
    """Return whether the row's numbers equal `sums`: any one if the row has a label, and otherwise half of them."""
    adds_up = [
        math.isclose(number, total, rel_tol=1e-9, abs_tol=0.011)
        for number, total in zip(candidate.numbers, sums, strict=True)
        if number
    ]
    return any(adds_up) and (bool(candidate.label) or 2 * sum(adds_up) >= len(adds_up))


def _footer(ending: list[tuple[int, list[str]]], totals: dict[int, str], columns: Sequence[Column]) -> dict[int, str]:
    """Find the totals and remarks among the last rows that no data follows."""
    footer = {}
    for row, cells in reversed(ending):
        texts = [cell for cell, column in zip(cells, columns, strict=True) if cell and not column.is_numeric]
        label = texts[0] if texts else ""
        is_closing = _TOTAL.fullmatch(label) and not any(text[0].isalpha() for text in texts[1:])
        is_alone = bool(label) and sum(map(bool, cells)) == 1
        is_under_total = any(total < row for total in totals) and label.count(" ") > 1
        if not (row in totals or is_closing or (is_alone and (_REMARK.match(label) or is_under_total))):
            break
        footer[row] = totals.get(row, label)
    return dict(reversed(footer.items()))
