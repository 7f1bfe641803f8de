"""Show the progress of slow work on stderr."""

import os
import sys

import click
from attrs import define

from wisp.base.text import one_line, shorten
from wisp.faces.cli.output import print_aside, print_note
from wisp.models.protocol import Note, Progress

_BAR_CELLS = 20
_USUAL_COLUMNS = 80
_LOGGED_COLUMNS = 160
_SHORTEST_LABEL = 8
_ERASE_REST_OF_LINE = "\x1b[K"
_SHORTEST_LOGGED_READING = 2000  # Tokens. A job reads many short prompts, whose lines would bury its steps.


@define
class ProgressLine:
    """Shows progress as a bar that is redrawn on a terminal, and elsewhere as a line for each tenth of the work."""

    _is_drawn: bool = False
    _last_logged: tuple[str, int] | None = None

    def show(self, report: Note | Progress) -> None:
        if isinstance(report, Note):
            self.clear()
            print_note(report.text)
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._draw(report)
        else:
            self._log(report)

    def clear(self) -> None:
        """Erase the bar. Call this before printing anything else."""
        if self._is_drawn:
            click.echo(f"\r{_ERASE_REST_OF_LINE}", err=True, nl=False)
            self._is_drawn = False

    def _draw(self, progress: Progress) -> None:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
        click.echo(f"\r{_line(progress, columns - 1)}{_ERASE_REST_OF_LINE}", err=True, nl=False)
        self._is_drawn = True

    def _log(self, progress: Progress) -> None:
        if progress.unit == "tokens" and (progress.total or 0) < _SHORTEST_LOGGED_READING:
            return
        step = (progress.label, _share(progress, 10))
        if step != self._last_logged:
            self._last_logged = step
            print_aside(_line(progress, _LOGGED_COLUMNS))


def _share(progress: Progress, parts: int) -> int:
    """Return how many of `parts` equal parts of the work are done."""
    if not progress.total:
        return 0
    return min(parts, progress.done * parts // progress.total)


def _line(progress: Progress, columns: int) -> str:
    figures = "…"
    if progress.total:
        bar = ("█" * _share(progress, _BAR_CELLS)).ljust(_BAR_CELLS, "░")
        figures = f" {bar} {_share(progress, 100):3}% of {progress.amount(progress.total)}"
    label = shorten(one_line(progress.label), max(_SHORTEST_LABEL, columns - len(figures)))
    return (label + figures)[:columns]
