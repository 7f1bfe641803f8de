"""The person, as the chat loop reaches them: things to tell them, and things to ask."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import trio
from attrs import evolve, frozen

from actors import Address
from wisp.approval.request import Answer as Verdict
from wisp.approval.request import ApprovalRequest, Approved, Denied, Scope
from wisp.audit.recorder import Recorder
from wisp.base.text import counted, one_line
from wisp.base.wire import short_id
from wisp.faces.chat.inputs import AskPerson, ChatInput, ReadHello
from wisp.faces.chat.protocol import (
    Answer,
    Approval,
    ChoiceMessage,
    Choose,
    EndOfInput,
    Incoming,
    LineMessage,
    NoteMessage,
    Notify,
    Option,
    Outgoing,
)
from wisp.inquiry.question import Question, QuestionEnding, Reach, choices, decision_for, ending_for
from wisp.notify.notice import Notice, NotShown


@frozen
class Front:
    """The loop's end of a front. `send` must not block. `remote` is a program that speaks JSON Lines."""

    send: Callable[[Outgoing], None]
    incoming: trio.MemoryReceiveChannel[Incoming | EndOfInput]
    remote: bool = False
    on_terminal: bool = False

    @property
    def is_interactive(self) -> bool:
        """Whether a person is there, and not only a script."""
        return self.on_terminal or self.remote


@frozen
class Person:
    """The person behind a front. This is also the thread's `Approver` and `Questioner`."""

    front: Front
    inputs: Address[ChatInput]
    patience: float = math.inf  # How many seconds an approval or a choice waits.
    asks_a_person: bool = True

    def say(self, text: str) -> None:
        """Show data that the person has asked for."""
        for line in text.removesuffix("\n").split("\n"):
            self.front.send(LineMessage(line))

    def note(self, text: str, level: Literal["warning", "error"] | None = None) -> None:
        """Show a remark of wisp's own."""
        self.front.send(NoteMessage(text, level))

    def show_table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Show a table. It is padded with spaces, since tabs drift in a front's own layout."""
        cells = [[one_line(str(cell)) for cell in row] for row in rows]
        if headings:
            cells.insert(0, list(headings))
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())

    async def effects(self) -> tuple[str, ...]:
        """Return what the front has said that it can do."""
        hello = await self.inputs.ask(ReadHello())
        return hello.effects if hello else ("approve",)

    async def ask(self, choice: ChoiceMessage) -> Choose:
        """Put a choice to the person. One that lapses, or meets the end of input, comes back with no value."""
        with trio.move_on_after(self.patience):
            reply = await self.inputs.ask(AskPerson(choice))
            if isinstance(reply, Choose):
                return reply
        return Choose(choice.id)

    async def choose(
        self, title: str, options: Iterable[Option] = (), current: str | None = None, *, accepts_text: bool = False
    ) -> str | None:
        """Return the value of the option that the person picks, or their own text if that is accepted."""
        choice = ChoiceMessage(short_id(), title, tuple(options), current, accepts_text)
        value = (await self.ask(choice)).value
        if value and (accepts_text or any(value == option.value for option in choice.options)):
            return value
        return None

    async def confirm(self, title: str, yes: str) -> bool:
        return await self.choose(title, (Option("no", "No"), Option("yes", yes))) == "yes"

    async def notify(self, notice: Notice) -> None:
        if "notify" not in await self.effects():
            raise NotShown("no front end shows notifications")
        self.front.send(Notify(notice.title, notice.subtitle or None, notice.body, notice.sound))

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Verdict:
        """Ask the person for approval. Anything but the name of a scope refuses."""
        if "approve" not in await self.effects():
            return Denied("it needs approval, and this front end cannot ask for it")
        with trio.move_on_after(self.patience):
            match await self.inputs.ask(AskPerson(approval_for(short_id(), request))):
                case Answer(decision=decision) if decision in tuple(Scope):
                    return Approved(Scope(decision))
            return Denied("the person declined")
        return Denied(f"nobody answered within {counted(int(self.patience), 'second')}", timed_out=True)

    async def reach(self, audit: Recorder) -> Reach:
        """Return the way in which the model's questions get to the person."""
        way: Literal["json", "terminal"] = "json" if self.front.remote else "terminal"

        async def ask(question: Question, _parked: trio.Event) -> QuestionEnding:
            choice = choice_for(question.id, question.text, question.options)
            reply = await self.inputs.ask(AskPerson(evolve(choice, thread=question.thread)))
            if isinstance(reply, Choose):
                return ending_for(*decision_for(reply.value, question.options), way)
            return QuestionEnding("unanswered", reason="the chat's input ended")

        return Reach((way,), ask)


def choice_for(id: str, question: str, options: tuple[str, ...]) -> ChoiceMessage:
    offered = tuple(Option(text, text) for text in choices(options))
    return ChoiceMessage(id, question, offered, None, accepts_text=True, kind="question")


def approval_for(id: str, request: ApprovalRequest) -> Approval:
    return Approval(
        id,
        request.command,
        request.line,
        request.pattern,
        str(request.directory),
        request.level,
        request.reasons,
        request.outside_sandbox or None,
        request.preview,
    )
