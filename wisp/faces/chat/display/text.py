"""Rows of styled text, in the terminal's own sixteen colours."""

import io
import os
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from wisp.base.text import one_line, visible

Rows = list[Text]

ACCENT = "cyan"
LEVEL_COLOURS = {"safe": "green", "moderate": "yellow", "dangerous": "red"}
COMMAND_COLOURS = {"!": "magenta", "!!": "red"}

_NARROWEST = 8


def styled(text: str, style: str = "") -> Text:
    """Return untrusted text as one line, which a terminal shows and does not obey."""
    return Text.assemble((one_line(text), style))


def styled_lines(text: str, style: str = "") -> Rows:
    """Return untrusted text as a row for each of its lines."""
    lines = visible(text.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    return [Text.assemble((line.expandtabs(4), style)) for line in lines]


def wrap(lines: Text | Rows, width: int, first: Text | str = "", rest: Text | str | None = None) -> Rows:
    """Wrap lines to `width` cells. `first` opens the first row, and `rest`, or else as many spaces, the others."""
    opener = Text.assemble(first)
    follower = " " * opener.cell_len if rest is None else rest
    room, console = max(_NARROWEST, width - opener.cell_len), _console()
    if isinstance(lines, Text):
        lines = [lines]
    rows: Rows = []
    for line in lines:
        pieces = [line] if line.cell_len <= room else line.wrap(console, room, overflow="fold")
        for row in pieces:
            rows.append(Text.assemble(follower if rows else opener, row))
    return rows


def clip(row: Text, width: int) -> Text:
    row = row.copy()
    row.truncate(max(1, width), overflow="ellipsis")
    return row


def spread(left: Text, right: Text, width: int) -> Text:
    """Return one row, with `right` at its end if there is room for it."""
    gap = width - left.cell_len - right.cell_len
    return Text.assemble(left, " " * gap, right) if gap >= 2 else clip(left, width)


def to_ansi(rows: Iterable[Text]) -> str:
    console = _console()
    with console.capture() as capture:
        console.print(Text("\n").join(rows), end="", soft_wrap=True)
    return capture.get()


def _console() -> Console:
    no_colour = bool(os.environ.get("NO_COLOR"))
    return Console(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=no_colour, width=1 << 16)
