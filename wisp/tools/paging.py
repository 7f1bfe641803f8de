"""Cut numbered lines into pages, as `read_file` and `memory` show them."""

from collections.abc import Callable, Iterable

from wisp.base.text import byte_size, first_bytes


def _left_out(number: int, shown: int) -> str:
    return " [… the rest of this line is left out]"


def page(
    lines: Iterable[tuple[int, str]], room: int, most: int | None = None, cut: Callable[[int, int], str] = _left_out
) -> tuple[dict[int, str], int | None]:
    """Take as many lines as fit in `room` bytes, up to `most`. Return them, and the number of the next if there is one.

    A line that is too long by itself is cut. It then ends in the note that `cut` makes from its number and the count of
    characters shown.
    """
    rows: dict[int, str] = {}
    for number, line in lines:
        room -= len(f"{number}\t")
        if len(rows) == most or (rows and byte_size(line) >= room):
            return rows, number
        rows[number] = line
        if byte_size(line) >= room:
            shown = first_bytes(line, room - byte_size(cut(number, len(line))))
            rows[number] = shown + cut(number, len(shown))
        room -= byte_size(rows[number]) + 1
    return rows, None
