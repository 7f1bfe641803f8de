"""`wisp chat --plain` on a terminal: a prompt, questions answered with a line, and the pager for what is long."""

import math
import os
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import trio
from rich.text import Text

from wisp.base.tasks import alongside
from wisp.base.text import encode, visible, without_colour
from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.terminal import TerminalFront
from wisp.faces.chat.display.text import ACCENT, COMMAND_COLOURS, Rows, styled
from wisp.faces.chat.fronts.piped import question_rows, reply_to
from wisp.faces.chat.fronts.stdin import on_sigint
from wisp.faces.chat.person import Front
from wisp.faces.chat.protocol import Approval, ChoiceMessage, EndOfInput, Incoming, Outgoing, Question, View, Withdrawn

# isort: split
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples

_NOT_FOUND = 127  # The shell's exit status for a missing program.
_PROMPT_ROWS = 4


@asynccontextmanager
async def open_front() -> AsyncIterator[Front]:
    """Take over the terminal for a line-by-line chat, in which a long text goes to the pager."""
    to_loop, incoming = trio.open_memory_channel[Incoming | EndOfInput](math.inf)
    to_pager, long_texts = trio.open_memory_channel[str](math.inf)
    prompt = _Prompt(to_loop.send_nowait, to_pager.send_nowait)
    paging = False

    async def page() -> None:
        nonlocal paging
        async for text in long_texts:
            paging = True
            await prompt.screen.lend(partial(_run_pager, text))
            paging = False

    def interrupt() -> None:
        # The pager has the terminal in its usual state, so a Ctrl-C that is meant for it reaches wisp too.
        if not paging:
            prompt.interrupt()

    async with prompt.open(), alongside(page), alongside(partial(on_sigint, interrupt)):
        yield Front(prompt.show, incoming, on_terminal=True)


class _Prompt(TerminalFront):
    """The plain front. While a question has the box, what was in it is set aside, so typing ahead answers nothing."""

    def __init__(self, send: Callable[[Incoming | EndOfInput], None], page: Callable[[str], None]) -> None:
        super().__init__(send)
        self._page = page
        self._question: Question | None = None
        self._draft = ""
        unanswered = Condition(lambda: bool(self._question) and not self.editor.buffer.text)
        self.own_keys.add("c-d", filter=unanswered)(lambda _: self.enter())

    def show(self, message: Outgoing) -> None:
        match message:
            case Approval() | ChoiceMessage():
                self._question, self._draft = message, self.editor.take(remember=False)
                self.print_question(question_rows(message, self.screen.width))
            case Withdrawn():
                self._end_question()
            case View():
                self._view(message)
        super().show(message)

    def enter(self) -> None:
        if question := self._question:
            line = self._end_question()
            self.print("step", transcript.typed_rows(line, self.screen.width))
            self.send(reply_to(question, line))
        else:
            super().enter()

    def above(self, width: int, height: int) -> Rows:
        rows = [] if self._question else self.live_rows(width)
        if self.status and not self.busy:
            rows += [Text(), transcript.status_row(transcript.status_parts(self.status, width), width)]
        return rows

    def below(self, width: int, height: int) -> Rows:
        return self.editor.offer_rows(width)

    def marker(self) -> StyleAndTextTuples:
        colour = COMMAND_COLOURS.get(transcript.marks_of(self.editor.buffer.text), ACCENT)
        return [("dim" if self.busy and not self._question else f"bold ansi{colour}", "› ")]

    def hint(self) -> str:
        return ""

    def _end_question(self) -> str:
        line = ""
        if self._question:
            line, self._question = self.editor.take(remember=False), None
            self.editor.buffer.insert_text(self._draft)
        return line

    def _view(self, view: View) -> None:
        """Print a view if it fits on the screen, and otherwise give it to the pager."""
        text = view.text or ""
        if view.header:
            self.print("view", [styled(view.header, "dim")])
        if len(text) < self.screen.width * self.screen.height:  # Or it is not worth rendering to find out.
            rows = transcript.view_rows(view, self.screen.width)
            if len(rows) < self.screen.height - _PROMPT_ROWS:
                self.print("view", rows)
                return
        self._page(visible(without_colour(text).replace("\r\n", "\n")))


def _run_pager(text: str) -> None:
    """Show text in the person's pager, or print it whole if there is none. It blocks."""
    content = encode(text.removesuffix("\n") + "\n")
    if subprocess.run(os.environ.get("PAGER") or "less -R", shell=True, input=content).returncode == _NOT_FOUND:
        with open(1, "wb", closefd=False) as stdout:
            stdout.write(content)
