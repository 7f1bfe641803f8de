"""What the plain chat and the TUI share: the transcript, the live line, the input box and Ctrl-C."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

import trio
from attrs import evolve
from rich.text import Text

from wisp.base.tasks import alongside
from wisp.config.home import Home
from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.editor import Editor
from wisp.faces.chat.display.screen import Screen
from wisp.faces.chat.display.text import Rows
from wisp.faces.chat.display.transcript import Transcript
from wisp.faces.chat.protocol import (
    WAITING,
    Activity,
    Completions,
    EndOfInput,
    Incoming,
    Interrupt,
    Outgoing,
    StatusMessage,
    UserMessage,
)

# isort: split
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent, merge_key_bindings
from prompt_toolkit.layout.processors import Processor

_SPIN_SECONDS = 0.1


class TerminalFront(ABC):
    """A front on a terminal. A subclass says what is drawn around the input box.

    It is `busy` from sending a line until the next status. Keys typed meanwhile go into the box, and a line that is
    entered waits its turn. Keys arrive on asyncio's side and messages on Trio's, but no method waits, and both sides
    share one thread, so they need no lock.
    """

    def __init__(self, send: Callable[[Incoming | EndOfInput], None], processors: Iterable[Processor] = ()) -> None:
        self.send = send
        self.transcript = Transcript()
        self.status: StatusMessage | None = None
        self.activity = Activity(None)
        self.busy = False
        self._queued: list[str] = []
        self._presses = 0
        self._started = 0.0
        self.editor = Editor(Home.locate().history_file, send, self.marker, self.hint, processors)
        self.own_keys = KeyBindings()
        keys = merge_key_bindings([self._shared_keys(), self.own_keys])
        self.screen = Screen(self.above, self.editor.window, self.below, keys)

    @abstractmethod
    def above(self, width: int, height: int) -> Rows:
        """Return the live rows above the input box."""

    @abstractmethod
    def below(self, width: int, height: int) -> Rows:
        """Return the live rows below the input box."""

    @abstractmethod
    def marker(self) -> StyleAndTextTuples:
        """Return what opens the first row of the input box."""

    @abstractmethod
    def hint(self) -> str:
        """Return what the input box says while it is empty."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async with self.screen.open(lambda: self.send(EndOfInput(kills=True))), alongside(self._spin):
            yield

    def show(self, message: Outgoing) -> None:
        match message:
            case StatusMessage():
                self.status, self.busy, self._presses = message, False, 0
                if self._queued:
                    self.submit(self._queued.pop(0))
            case Activity(turn_seconds=seconds):
                self.activity, self._started = message, time.monotonic() - seconds
            case Completions():
                self.editor.receive(message)
        self.screen.print(self.transcript.take(message, self.screen.width))

    def print(self, part: str, rows: Rows) -> None:
        self.screen.print(self.transcript.add(part, rows, self.screen.width))

    def print_question(self, rows: Rows) -> None:
        """Print a question after a blank row. Its outcome will follow with no gap."""
        self.transcript.gap = True
        self.print("step", rows)

    def live_rows(self, width: int) -> Rows:
        """Return the end of the reply, a line for what is happening, and the lines that wait their turn."""
        rows = self.transcript.pending(width)
        activity = self.activity
        if activity.doing:
            if activity.doing == WAITING and self.transcript.replying:
                activity = evolve(activity, doing="replying")
            rows += [Text(), transcript.activity_row(activity, time.monotonic() - self._started, width)]
        for line in self._queued:
            rows += [Text(), *transcript.typed_rows(line, width, "dim")]
        return rows

    def submit(self, text: str, *, shown: bool = True) -> None:
        if shown:
            self.screen.print(self.transcript.add_typed(text.strip(), self.screen.width))
        self.busy = True
        self.send(UserMessage(text))

    def enter(self) -> None:
        if not self.editor.buffer.text.strip():
            return
        text = self.editor.take()
        if self.status and not self.busy:
            self.submit(text)
        else:
            self._queued.append(text)

    def interrupt(self) -> None:
        """Stop the work; a second time, kill it and leave. With no work, clear the box; with an empty box, leave."""
        self._queued.clear()
        if self.busy or self.activity.doing:
            self._presses += 1
            self.send(Interrupt())
            if self._presses > 1:
                self.send(EndOfInput())
        elif self.editor.buffer.text:
            self.editor.take()
        else:
            self.send(EndOfInput())

    def animated(self) -> bool:
        return bool(self.activity.doing) and not self.activity.asking

    def down(self) -> None:
        self.editor.move_by_row(1, self.screen.width + 1)

    async def _spin(self) -> None:
        while True:
            await trio.sleep(_SPIN_SECONDS)
            if self.animated():
                self.screen.redraw()

    def _shared_keys(self) -> KeyBindings:
        """Return the keys to add to the toolkit's own, which are those of Emacs and readline."""
        keys, editor = KeyBindings(), self.editor
        actions: dict[tuple[str, ...], Callable[[], object]] = {
            ("enter",): self.enter,
            ("escape", "enter"): lambda: editor.buffer.insert_text("\n"),
            ("tab",): editor.tab,
            ("s-tab",): lambda: editor.tab(-1),
            ("escape",): editor.forget_offer,
            ("up",): lambda: editor.move_by_row(-1, self.screen.width + 1),
            ("down",): self.down,
            ("c-c",): self.interrupt,
        }
        for sequence, action in actions.items():
            keys.add(*sequence)(ignoring_the_key(action))
        keys.add("c-d", filter=Condition(lambda: not editor.buffer.text))(ignoring_the_key(self.interrupt))
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys


def ignoring_the_key(action: Callable[[], object]) -> Callable[[KeyPressEvent], None]:
    def handle(_: KeyPressEvent) -> None:
        action()

    return handle
