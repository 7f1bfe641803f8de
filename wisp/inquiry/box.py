"""The actor that owns the questions which one thread's model puts to the person.

A question that is not answered in time is *parked*: the turn goes on, and the answer comes as a note on a later turn.
The asking therefore runs as a job of the actor, which outlives the turn.
"""

import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Later, Request, cleanup, spawn
from wisp.audit.events.tools import Delivered, InquiryParked, InquiryRequested, InquirySettled, Outcome
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.text import byte_size, first_bytes, without_colour
from wisp.base.wire import now
from wisp.facts.keeper import Facts
from wisp.inquiry.question import (
    ANSWER_BYTES,
    Question,
    QuestionEnding,
    Questioner,
    Reach,
    objection,
    told_as_note,
    told_as_parked,
    told_as_reminder,
    told_as_result,
)
from wisp.journal.entries import NoticeEntry
from wisp.journal.results import AnswerResult
from wisp.privacy.redaction import find_spans, mask_secrets

_REMEMBERED_QUESTIONS = 32


@frozen
class Inquiry:
    """A question and what has become of it. `ending` is `None` while it waits."""

    question: Question
    turn: int | None
    asked: datetime = field(factory=now)
    parked: bool = False
    ending: QuestionEnding | None = None
    delivered: Delivered | None = None


@define(eq=False)
class _OpenQuestion:
    """The question that waits for an answer. `withdrawn_as` is its outcome if `scope` is cancelled."""

    question: Question
    audit: Recorder
    started: float = field(factory=trio.current_time)
    scope: trio.CancelScope = field(factory=trio.CancelScope)
    parked: trio.Event = field(factory=trio.Event)
    settled: trio.Event = field(factory=trio.Event)
    withdrawn_as: Outcome = "withdrawn"


@define
class Inquiries(Actor):
    """Owns a thread's questions. One is open at a time, and it is the last of `history`."""

    questioner: Questioner | None
    facts: Facts
    post_notice: Callable[[NoticeEntry], None]
    history: deque[Inquiry] = field(factory=lambda: deque(maxlen=_REMEMBERED_QUESTIONS))
    open: _OpenQuestion | None = None


@frozen
class Put(Request[Inquiries, AnswerResult]):
    """Put a question to the person, and reply with the tool's result. `earlier` are the questions of this turn."""

    question: Question
    earlier: Sequence[str]
    audit: Recorder

    async def handle(self, box: Inquiries, /) -> Later[AnswerResult]:
        question, audit = self.question, self.audit
        reason = objection(question.text, question.options, self.earlier)
        if box.open:
            reason = f'your question "{box.open.question.text}" still waits for the person; ask nothing more until then'
        reach = None
        if box.questioner and not reason:
            reach = await box.questioner.reach(audit)
        if not reach:
            reason = reason or "no person can answer here; go on without an answer, or say what you need"
            await audit.record(InquirySettled(question.id, question.text, question.thread, "refused", 0, reason))
            raise WispError(reason)
        shown = (question.id, question.text, question.options, reach.ways)
        await audit.record(InquiryRequested(*shown, audit.call, question.thread, question.seconds or None))
        box.history.append(Inquiry(question, audit.turn))
        box.open = _OpenQuestion(question, audit)
        box.start_job(partial(_ask, box.open, reach, box.address))
        return Later(partial(_hold_turn, box.open, reach, box.address))


async def _ask(asking: _OpenQuestion, reach: Reach, box: Address[Inquiries]) -> None:
    """Wait for the person's answer, and settle the question however the wait ends."""
    ending = None
    try:
        with asking.scope:
            with trio.move_on_after(asking.question.seconds or math.inf):
                ending = await reach.ask(asking.question, asking.parked)
            ending = ending or QuestionEnding("unanswered")
    except (WispError, OSError) as error:
        ending = QuestionEnding("failed", reason=f"the person could not be asked: {error}")
    finally:
        with cleanup():
            await box.ask(_Settle(asking, ending))


async def _hold_turn(asking: _OpenQuestion, reach: Reach, box: Address[Inquiries]) -> AnswerResult:
    """Make the turn wait until the question is settled, or until it is time to park it."""
    try:
        with trio.move_on_after(reach.hold_seconds or math.inf):
            await asking.settled.wait()
        return await box.ask(_EndHold())
    except trio.Cancelled:
        with cleanup():  # A face that parks has a caller, who has gone. In any other, the person stopped the turn.
            await box.ask(Withdraw("abandoned" if reach.hold_seconds else "stopped"))
        raise


@frozen
class _EndHold(Request[Inquiries, AnswerResult]):
    """Reply with the answer if there is one, and else park the question."""

    async def handle(self, box: Inquiries, /) -> AnswerResult:
        inquiry = box.history[-1]
        if inquiry.ending:
            return AnswerResult(told_as_result(inquiry.question, inquiry.ending), inquiry.ending.answer)
        assert box.open
        box.history[-1], question = evolve(inquiry, parked=True), inquiry.question
        box.open.parked.set()
        await box.open.audit.record(InquiryParked(question.id, question.text, seconds_since(box.open.started)))
        return AnswerResult(told_as_parked(question))


@frozen
class _Settle(Request[Inquiries, None]):
    """Close the open question and pass its answer on. `ending` is `None` if it was withdrawn."""

    asking: _OpenQuestion
    ending: QuestionEnding | None

    async def handle(self, box: Inquiries, /) -> None:
        asking, question, parked = self.asking, self.asking.question, self.asking.parked.is_set()
        given = self.ending or QuestionEnding(asking.withdrawn_as)
        ending = evolve(given, answer=given.answer and _masked_and_cut(given.answer))
        delivered: Delivered | None = None
        if self.ending is not None:
            delivered = "notice" if parked else "tool"
        box.history[-1] = evolve(box.history[-1], ending=ending, delivered=delivered)
        box.open = None
        asking.settled.set()
        if delivered == "notice":
            box.post_notice(NoticeEntry(told_as_note(question, ending), ending.answer))
        redacted = tuple(sorted({span.kind for span in find_spans(without_colour(given.answer or ""))}))
        settled = InquirySettled(
            question.id,
            question.text,
            question.thread,
            ending.outcome,
            seconds_since(asking.started),
            ending.reason,
            ending.via,
            delivered,
            ending.answer,
            redacted or None,
        )
        await asking.audit.record(settled)
        if ending.answer:
            facts = box.facts if parked else evolve(box.facts, audit=asking.audit)
            await facts.answered(question.text, ending.answer)


def _masked_and_cut(answer: str) -> str:
    masked = mask_secrets(answer)
    if byte_size(masked) <= ANSWER_BYTES:
        return masked
    return first_bytes(masked, ANSWER_BYTES - byte_size("…")) + "…"


@frozen
class Withdraw(Request[Inquiries, None]):
    """Withdraw any open question, and reply once it is settled. After `withdrawn`, nobody is asked again."""

    outcome: Outcome = "withdrawn"

    async def handle(self, box: Inquiries, /) -> Later[None] | None:
        if self.outcome == "withdrawn":
            box.questioner = None
        if not box.open:
            return None
        box.open.withdrawn_as = self.outcome
        box.open.scope.cancel()
        return Later(box.open.settled.wait)


@frozen
class BeginTurn(Request[Inquiries, None]):
    """Use `questioner` to reach the person behind this turn, and remind the model of a question that still waits."""

    questioner: Questioner | None

    async def handle(self, box: Inquiries, /) -> None:
        box.questioner = self.questioner
        if box.open:
            box.post_notice(NoticeEntry(told_as_reminder(box.open.question)))


@frozen
class ListInquiries(Request[Inquiries, tuple[Inquiry, ...]]):
    async def handle(self, box: Inquiries, /) -> tuple[Inquiry, ...]:
        return tuple(box.history)


@frozen
class QuestionBox:
    """A thread's access to its `Inquiries`. Its methods spare callers from importing this module's requests."""

    actor: Address[Inquiries]

    async def put(self, question: Question, earlier: Sequence[str], audit: Recorder) -> AnswerResult:
        return await self.actor.ask(Put(question, earlier, audit))

    async def begin_turn(self, questioner: Questioner | None) -> None:
        await self.actor.ask(BeginTurn(questioner))

    async def close(self) -> None:
        await self.actor.ask(Withdraw())

    async def history(self) -> tuple[Inquiry, ...]:
        return await self.actor.ask(ListInquiries())


@asynccontextmanager
async def open_box(
    questioner: Questioner | None, facts: Facts, post_notice: Callable[[NoticeEntry], None]
) -> AsyncIterator[QuestionBox]:
    """Run a thread's `Inquiries` for the length of the block."""
    async with spawn(Inquiries(questioner, facts, post_notice)) as actor:
        yield QuestionBox(actor)
