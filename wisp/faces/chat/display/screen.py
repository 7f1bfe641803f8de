"""The last few rows of a terminal, redrawn in place, while finished text scrolls away above them."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from actors import cleanup
from wisp.base.tasks import open_nursery
from wisp.faces.chat.display.bridge import OnAsyncio, open_bridge

# isort: split
from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.key_binding import KeyBindingsBase
from prompt_toolkit.layout import AnyContainer, ConditionalContainer, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from wisp.faces.chat.display.text import Rows, to_ansi

_FRAME_SECONDS = 1 / 60
_ESCAPE_SECONDS = 0.05
# A terminal that knows synchronised output shows nothing between these two, so nothing flickers.
_BEGIN_UPDATE = "\x1b[?2026h"
_END_UPDATE = "\x1b[?2026l"


class Screen:
    """The live rows of a terminal. `above` and `below` give those on either side of `editor`, for a size."""

    _on_asyncio: OnAsyncio

    def __init__(
        self,
        above: Callable[[int, int], Rows],
        editor: AnyContainer,
        below: Callable[[int, int], Rows],
        keys: KeyBindingsBase,
    ) -> None:
        output = create_output()
        assert isinstance(output, Vt100_Output)
        output.enable_cpr = False  # Nothing here needs to know its row, and a late report would land in the shell.
        self._draw_above, self._draw_below = above, below
        self._above: Rows = []
        self._below: Rows = []
        self._finished: Rows = []
        self._columns = output.get_size().columns
        self._app: Application[None] = Application(
            Layout(HSplit([_window(lambda: self._above), editor, _window(lambda: self._below)])),
            key_bindings=keys,
            output=output,
            erase_when_done=True,
            max_render_postpone_time=None,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=self._prepare,
            after_render=lambda _: self.emit(_END_UPDATE),
        )
        self._app.ttimeoutlen = self._app.timeoutlen = _ESCAPE_SECONDS

    @property
    def width(self) -> int:
        """One column short of the terminal, since terminals disagree on what follows a write to the last column."""
        return max(1, self._app.output.get_size().columns - 1)

    @property
    def height(self) -> int:
        return self._app.output.get_size().rows

    def print(self, rows: Rows) -> None:
        """Add rows to the scrollback, above the live ones."""
        self._finished += rows
        self.redraw()

    def redraw(self) -> None:
        self._app.invalidate()

    def emit(self, sequence: str) -> None:
        """Send the terminal an escape sequence that draws nothing."""
        self._app.output.write_raw(sequence)
        self._app.output.flush()

    async def lend(self, program: Callable[[], object]) -> None:
        """Give the terminal, in its usual state, to a blocking function."""
        await self._on_asyncio(partial(run_in_terminal, program, in_executor=True))

    @asynccontextmanager
    async def open(self, on_hang_up: Callable[[], None]) -> AsyncIterator[None]:
        """Take the terminal for the block. However that ends, it is left as it was found, with everything printed."""
        started = trio.Event()

        async def run() -> None:
            with shield, suppress(EOFError, OSError):
                async with open_bridge() as self._on_asyncio:
                    await self._on_asyncio(partial(self._app.run_async, pre_run=started.set, handle_sigint=False))
            started.set()
            on_hang_up()

        shield = trio.CancelScope(shield=True)
        async with open_nursery() as nursery:
            nursery.start_soon(run)
            try:
                await started.wait()
                yield
            finally:
                with cleanup():
                    await started.wait()
                if self._app.future and not self._app.future.done():
                    self._app.exit()

    def _prepare(self, app: Application[None]) -> None:
        """Work out the next frame, and print the finished rows, so that erasing, printing and drawing come as one."""
        columns = app.output.get_size().columns
        if columns < self._columns:
            # The terminal has wrapped the old frame's long rows, and the toolkit erased only as many as it drew.
            app.output.cursor_up(sum(math.ceil(row.cell_len / columns) - 1 for row in self._above if row))
            app.output.erase_down()
        self._columns = columns
        drawn = self._above
        self._below = self._draw_below(self.width, self.height)[: max(1, self.height - 2)]
        self._above = self._draw_above(self.width, self.height)[-max(1, self.height - len(self._below) - 3) :]
        # tmux remembers how long a row once was unless it is erased whole, and would wrap it by that length.
        shrunk = any(new.cell_len < old.cell_len for new, old in zip(self._above, drawn, strict=False))
        if self._finished or shrunk or len(self._above) != len(drawn):
            app.output.write_raw(_BEGIN_UPDATE)
            app.renderer.erase()
        if self._finished:
            app.output.write_raw(to_ansi(self._finished).replace("\n", "\r\n") + "\r\n")
            self._finished = []


def _window(rows: Callable[[], Rows]) -> AnyContainer:
    window = Window(FormattedTextControl(lambda: ANSI(to_ansi(rows()))), height=lambda: len(rows()))
    return ConditionalContainer(window, Condition(lambda: bool(rows())))
