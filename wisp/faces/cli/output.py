"""Print for a subcommand. Data goes to stdout, and everything else to stderr."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TextIO

import click

from wisp.base.text import one_line, visible

_NARROWEST_LAST_COLUMN = 24
_COLUMN_GAP = 2
_HANGING_INDENT = "    "


def wants_colour(stream: TextIO) -> bool:
    """Return whether `stream` is a terminal that can show colour, and the person has not turned colour off."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def terminal_width() -> int:
    """Return the terminal's width in columns, or the usual width if there is no terminal."""
    try:
        return os.get_terminal_size().columns or shutil.get_terminal_size().columns
    except OSError:
        return shutil.get_terminal_size().columns


def print_data(text: str, end: str = "\n") -> None:
    """Print to stdout. A pipe gets the text as it is, and a terminal gets it with control characters escaped."""
    if sys.stdout.isatty():
        text = visible(text)
    sys.stdout.write(text + end)
    sys.stdout.flush()


def print_aside(text: str, colour: str | None = None) -> None:
    """Print to stderr, dimmed unless a `colour` is given."""
    click.secho(visible(text), err=True, fg=colour, dim=colour is None, color=wants_colour(sys.stderr))


def print_note(text: str) -> None:
    """Print a warning to stderr."""
    print_aside(f"note: {text}", "yellow")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table: aligned under its headings on a terminal, and tab-separated with no headings in a pipe."""
    rows = [[one_line(cell) for cell in cells] for cells in rows]
    if not sys.stdout.isatty():
        for cells in rows:
            print_data("\t".join(cells))
        return
    widths = [max(map(len, column)) + _COLUMN_GAP for column in zip(headings, *rows, strict=True)]
    for number, row in enumerate([headings, *rows]):
        click.secho(_aligned(row, widths[:-1]).rstrip(), bold=number == 0, color=wants_colour(sys.stdout))


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    """Pad the first cells to `widths`, and wrap the last one beside them, or under them if there is too little room."""
    *cells, last = row
    start = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
    room = terminal_width() - len(start)
    if room >= _NARROWEST_LAST_COLUMN or len(last) <= room:
        return start + ("\n" + " " * len(start)).join(textwrap.wrap(last, max(room, 1)))
    lines = textwrap.wrap(last, max(terminal_width() - len(_HANGING_INDENT), 1))
    return f"\n{_HANGING_INDENT}".join([start.rstrip(), *lines])
