"""Finding the table in a CSV or TSV file, or on a sheet: its separator, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.workspace.tables.column_types import has_value, looks_like_data

LONGEST_ROW = 16 << 20
_DELIMITERS = "\t;,|"
_OPENING_ROWS = 200
_MOST_TITLE_ROWS = 20
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_DECLARED = re.compile(r'"?sep=(.)"?\s*')

Row = list[str]


class StrayQuote(WispError):
    """A quote opens a value and does not close it."""


@frozen
class Grid:
    """A table's rows under its header. The header `is_first` in the file, with nothing above it."""

    header: Row
    rows: Iterator[Row]
    notes: tuple[str, ...] = ()
    is_first: bool = False


def aligned_rows(file: Path) -> Iterator[Row] | None:
    """Split columns that spaces set apart, as `ps`, `df` and `docker ps` print them. Other text gives nothing."""
    with file.open(encoding="utf-8") as text:
        opening = [line.strip() for line in islice(filter(str.strip, text), _OPENING_ROWS)]
    if len(opening) < 2 or "  " not in opening[0] or any(map(looks_like_data, opening[0].split())):
        return None
    starts = {tuple(gap.end() for gap in re.finditer(" {2,}", line)) for line in opening}
    if len(starts) == 1:
        gap, width = " {2,}", len(starts.pop()) + 1
    else:  # Only the last column, such as a command, may then hold spaces.
        gap, width = " +", min(len(line.split()) for line in opening)
        if width < len(opening[0].split()) - 1:
            return None

    def rows() -> Iterator[Row]:
        with file.open(encoding="utf-8") as text:
            yield from (re.split(gap, line.strip(), maxsplit=width - 1) for line in text)

    return rows()


def delimiter_of(file: Path) -> str | None:
    """Find what separates the cells of a UTF-8 file. A table of one column has nothing."""
    csv.field_size_limit(LONGEST_ROW)
    with file.open(encoding="utf-8") as text:
        opening = list(islice(filter(str.strip, text), _OPENING_ROWS))
    if opening and (declared := _DECLARED.fullmatch(opening[0])):
        return declared[1]

    def split(delimiter: str) -> list[Row]:
        if delimiter == "\t":
            return [line.split(delimiter) for line in opening]
        return list(csv.reader(opening, delimiter=delimiter, skipinitialspace=True))

    def usual_width(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, split(delimiter)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))

    delimiter = max(_DELIMITERS, key=usual_width)
    rows = split(delimiter)
    start = next((at for at, row in enumerate(rows) if len(row) > 1), None)
    if start is None:
        return None
    if start == 0:
        return delimiter
    # Lines of one cell are a title above the table, or show that the separator is only a part of some values.
    split_rows = [row for row in rows if len(row) > 1]
    if len(split_rows) < 2 or 2 * len(split_rows) <= len(rows) - start:
        return None
    is_one_word = start == 1 and len(rows[0][0].split()) == 1
    first, *body = split_rows
    has_header = _is_header(first, body) and (delimiter != ";" or any(map(looks_like_data, chain(*body))))
    return None if is_one_word and not has_header else delimiter


def read_rows(file: Path, name: str, delimiter: str | None, *, quotes: bool = True) -> Iterator[Row]:
    """Split a UTF-8 file strictly, or a stray quote would swallow the rows after it.

    Many programs write tab-separated text with no `quotes`, in which one is a character like any other.
    """
    with file.open(encoding="utf-8") as text:
        if not quotes:
            for line in text:
                yield [_unquoted(cell.strip()) for cell in line.split(delimiter or "\n")]
            return
        reader = csv.reader(text, delimiter=delimiter or "\x1f", skipinitialspace=True, strict=True)
        number = 1
        try:
            for row in reader:
                if delimiter == "\t" and any("\n" in cell and "\t" in cell for cell in row):
                    raise csv.Error("a quoted value runs over other rows")
                yield [cell.strip() for cell in row]
                number = reader.line_num + 1
        except csv.Error as error:
            raise StrayQuote(
                f"line {number} of {name} cannot be read ({error}); "
                "a value that opens with a quote must end with one, and have those inside it doubled"
            ) from None


def _unquoted(cell: str) -> str:
    if re.fullmatch(r'"(?:[^"]|"")*+"', cell):
        return cell[1:-1].replace('""', '"')
    return cell


def find_table(rows: Iterable[Row], name: str) -> Grid:
    """Find the header: the first row that is about as full as those below it, which passes over a title."""
    numbered = ((at, row) for at, row in enumerate(rows) if any(row) and not _is_fence(row))
    opening = list(islice(numbered, _OPENING_ROWS))
    if not opening:
        raise WispError(f"{name} is empty")
    width = _usual_width([row for _, row in opening])
    fullest = min(width, max(sum(map(bool, row)) for _, row in opening[:_MOST_TITLE_ROWS]))
    # The first column may have no title, as when it numbers the rows.
    start = next(
        at for at, (_, row) in enumerate(opening) if len(row) >= fullest and 1 + sum(map(bool, row[1:])) > fullest // 2
    )
    position, first = opening[start]
    body = [row for _, row in opening[start + 1 :]]
    rest = (row for _, row in numbered)
    if not _is_header(first, body):
        header = [""] * max(len(first), width)
        note = f"{name} has no header, so its columns are numbered"
        return Grid(header, _as_wide_as(header, chain([first], body, rest), name), (note,))
    if len(body) > 2 and _gives_units(body[0], body[1:]):
        note = f"the row of units under the header is left out: {', '.join(filter(None, body[0]))}"
        return Grid(first, _as_wide_as(first, chain(body[1:], rest), name), (note,))
    # Files that were joined repeat their header.
    below = (row for row in chain(body, rest) if row != first or len(first) < 2)
    return Grid(first, _as_wide_as(first, below, name), is_first=position == 0)


def _is_fence(row: Row) -> bool:
    """Whether a row opens or closes a code block, as around a table that was copied from a README."""
    return len(row) == 1 and row[0].startswith("```")


def _gives_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has a word such as `kg` over each column of numbers, and nothing in its first cell."""
    columns = zip(row, *(each for each in below if len(each) == len(row)), strict=True)
    over_data = [cell for cell, *cells in columns if cells and all(map(looks_like_data, cells))]
    is_unnamed = not row[0] or all(cell[0] + cell[-1] in ("()", "[]") for cell in row if cell)
    return is_unnamed and any(map(has_value, over_data)) and not any(map(looks_like_data, row))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _is_header(first: Row, body: Sequence[Row]) -> bool:
    """Whether the first row holds titles.

    It is data if it has a number or a date over each column of them, unless those are years or count 1, 2, 3. In a
    table of text alone, it is data if one of its cells comes again further down.
    """
    over_data, over_text = [], []
    for at, title in enumerate(first):
        cells = [row[at] for row in body if at < len(row) and has_value(row[at])]
        if 2 * sum(map(looks_like_data, cells)) <= len(cells):
            over_text.append(title in cells and body.count(first) == 0)
        elif title:
            is_year = _YEAR.fullmatch(title) and not all(map(_YEAR.fullmatch, cells))
            is_date = re.search(r"\d[-/]\d", title) and not re.search(r"\d[-/]\d", cells[0])
            is_data = looks_like_data(title) and not (is_year or is_date)
            over_data.append(title if is_data else "")
    if not over_data:
        return len(first) < 2 or not any(over_text)
    counts_up = len(over_data) > 2 and over_data in ([str(n + at) for at in range(len(over_data))] for n in (0, 1))
    return counts_up or not all(over_data)


def _as_wide_as(header: Row, rows: Iterable[Row], name: str) -> Iterator[Row]:
    """Pad the short rows. Sentences with no separator that end a file are remarks, and are marked as such."""
    sentences: list[Row] = []
    for number, row in enumerate(rows, 1):
        if any(row[len(header) :]):
            raise WispError(
                f"row {number} of {name} has {len(row)} cells under a header of {len(header)}, from "
                f"{shorten(row[0], 30)!r} on; a value that holds the separator needs quotes"
            )
        padded = row[: len(header)] + [""] * (len(header) - len(row))
        if len(row) == 1 < len(header) and row[0].count(" ") > 1:
            sentences.append(padded)
            continue
        yield from sentences
        sentences.clear()
        yield padded
    for first, *empty in sentences:
        yield [f"# {first}", *empty]
