"""Plain text in and out: replies and data on stdout, all else on stderr, and questions answered with a line."""

import math
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from attrs import define, field

from wisp.base.tasks import alongside
from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.text import ACCENT, Rows, styled, wrap
from wisp.faces.chat.fronts.stdin import on_sigint, read_stdin
from wisp.faces.chat.person import Front
from wisp.faces.chat.protocol import (
    Activity,
    Answer,
    Approval,
    ChoiceMessage,
    Choose,
    Delta,
    EndOfInput,
    EventMessage,
    Incoming,
    Interrupt,
    LineMessage,
    NoteMessage,
    Outgoing,
    Question,
    StatusMessage,
    TurnMessage,
    UserMessage,
    View,
    Withdrawn,
    lines_of,
)
from wisp.faces.cli.output import print_aside, print_data

_UNWRAPPED = 1 << 15


def question_rows(question: Question, width: int) -> Rows:
    """Show a question that is answered by typing a line."""
    if isinstance(question, Approval):
        return [*transcript.approval_rows(question, width), transcript.approval_keys_row(question)]
    rows = transcript.choice_title_rows(question, width)
    for number, option in enumerate(question.options, 1):
        words = styled(option.label)
        if option.value == question.current:
            words.append(styled("  (current)", "dim"))
        if option.detail:
            words.append(styled(f"  {option.detail}", "dim"))
        rows += wrap(words, width, styled(f"{number:>3}. ", ACCENT))
    ways = []
    if question.options:
        ways.append("a number")
    if question.accepts_text:
        ways.append("your own answer")
    return [*rows, styled(f"  Type {' or '.join(ways)}; an empty line leaves it.", "dim")]


def reply_to(question: Question, line: str) -> Answer | Choose:
    """Return the answer that a typed line stands for. Whatever is not understood refuses."""
    line = line.strip()
    if isinstance(question, ChoiceMessage):
        numbered = {str(number): option.value for number, option in enumerate(question.options, 1)}
        return Choose(question.id, numbered.get(line, line) or None)
    keys = transcript.approval_keys(question)
    whole_words = {decision: decision for decision in keys.values()}
    # A scope that was not offered still approves, and the gate then narrows it.
    known = {"yes": "once", "s": "session", "p": "project", "a": "always"} | keys | whole_words
    return Answer(question.id, known.get(line.casefold(), "no"))


@asynccontextmanager
async def open_front() -> AsyncIterator[Front]:
    to_loop, incoming = trio.open_memory_channel[Incoming | EndOfInput](math.inf)
    pipes = _Pipes(to_loop)
    async with alongside(pipes.read), alongside(lambda: on_sigint(pipes.interrupt)):
        yield Front(pipes.show, incoming, on_terminal=sys.stdin.isatty())


@define
class _Pipes:
    """A front on pipes. It takes a line only when one is `wanted`, so a script's answers meet their questions."""

    to_loop: trio.MemorySendChannel[Incoming | EndOfInput]
    wanted: StatusMessage | Question | None = None
    asked: trio.Event = field(factory=trio.Event)
    reply: str | None = None  # Its latest fragment, while one is being written.
    last_aside: dict[type, str] = field(factory=dict)
    presses: int = 0

    async def read(self) -> None:
        async for line in lines_of(read_stdin()):
            while not self.wanted:
                self.asked = trio.Event()
                await self.asked.wait()
            wanted, self.wanted = self.wanted, None
            if isinstance(wanted, StatusMessage):
                self.to_loop.send_nowait(UserMessage(line))
            else:
                self.to_loop.send_nowait(reply_to(wanted, line))
        self.to_loop.send_nowait(EndOfInput())

    def interrupt(self) -> None:
        """Stop the work under way. With none, or at a second Ctrl-C, leave."""
        idle = isinstance(self.wanted, StatusMessage)
        self.presses += 1
        if not idle:
            self.to_loop.send_nowait(Interrupt())
        if idle or self.presses > 1:
            self.to_loop.send_nowait(UserMessage("/quit"))

    def show(self, message: Outgoing) -> None:
        match message:
            case Delta(text):
                print_data(text, end="")
                self.reply = text
            case LineMessage("") if self.reply:
                self._end_line()
                self.reply = None
            case LineMessage(text):
                print_data(text)
            case View(header=header, text=text):
                if header:
                    print_aside(header)
                print_data((text or "").removesuffix("\n"))
            case NoteMessage(text):
                self._end_line()
                print_aside(text)
            case EventMessage():
                self._aside(transcript.event_rows(message, _UNWRAPPED))
            case TurnMessage(phase="start"):
                self.reply = "\n"
            case TurnMessage():
                self._aside(transcript.turn_rows(message, _UNWRAPPED))
            case Activity(doing=doing, progress=float(progress)):
                self._print_if_changed(message, f"{doing}: {progress // 0.1 / 10:.0%}")
            case StatusMessage():
                model, used, place, approval = (part.plain for part in transcript.status_parts(message, _UNWRAPPED))
                if used:
                    model += f":{used}"
                self._print_if_changed(message, f"{model} · {place} · {approval}")
                self.presses = 0
                self._want(message)
            case Approval() | ChoiceMessage():
                self._aside(question_rows(message, _UNWRAPPED))
                self._want(message)
            case Withdrawn():
                self.wanted = None

    def _want(self, wanted: StatusMessage | Question) -> None:
        self.wanted = wanted
        self.asked.set()
        if sys.stdin.isatty():
            sys.stderr.write("› ")
            sys.stderr.flush()

    def _print_if_changed(self, message: Outgoing, text: str) -> None:
        if self.last_aside.get(type(message)) != text:
            self.last_aside[type(message)] = text
            print_aside(text)

    def _aside(self, rows: Rows) -> None:
        for row in rows:
            self._end_line()
            print_aside(row.plain)

    def _end_line(self) -> None:
        if self.reply and not self.reply.endswith("\n"):
            print_data("")
            self.reply = "\n"
