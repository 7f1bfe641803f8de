"""The model's questions under MCP: filed for a terminal and, behind a switch, put in the client's form too."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

import trio
from attrs import frozen
from mcp_types import ElicitRequestFormParams

from wisp.approval.pending.asking import Filing, file_request
from wisp.approval.pending.requests import PendingQuestion
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.tasks import alongside, race
from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, now, timestamp
from wisp.faces.mcp.calls import Caller, Elicit
from wisp.inquiry.box import Inquiry
from wisp.inquiry.question import ANSWER_BYTES, Question, QuestionEnding, Reach, choices, decision_for, ending_for
from wisp.notify.notice import Notice
from wisp.notify.notifier import Notifications
from wisp.notify.routes import Routes
from wisp.session.session import Session

HOLD_SECONDS = 60

_BANNER_QUESTION = 200
_QUICKER_THAN_A_PERSON = 1


@frozen
class ClientQuestioner:
    session: Session
    caller: Caller

    async def reach(self, audit: Recorder) -> Reach | None:
        settings = self.session.settings
        if not settings.approval.out_of_band:
            return None
        elicit = self.caller.elicit if settings.inquiry.elicitation else None
        ask = partial(self._ask, self.caller.client, elicit, audit)
        return Reach(("elicitation", "pending") if elicit else ("pending",), ask, HOLD_SECONDS)

    async def _ask(
        self, client: str | None, elicit: Elicit | None, audit: Recorder, question: Question, parked: trio.Event
    ) -> QuestionEnding:
        request = PendingQuestion(
            id=question.id,
            question=question.text,
            options=question.options,
            thread=question.thread,
            client=client,
            expires_at=now() + timedelta(seconds=question.seconds) if question.seconds else None,
        )
        gist = shorten(question.text, _BANNER_QUESTION)
        banner = Notice("wisp: the model asks", f"{gist} — wisp questions answer {question.id}")
        announce = partial(Notifications(self.session.notifier, Routes()).post, banner, "inquiry", audit)
        filing, ending = await file_request(self.session.home, request), None
        try:
            async with alongside(announce):
                ending = await race(partial(_filed, filing, audit), partial(_in_form, elicit, question, parked))
            return ending
        finally:
            await filing.end(taken=ending is not None and ending.via != "elicitation")


async def _filed(filing: Filing, audit: Recorder) -> QuestionEnding:
    filed = await filing.answer(audit)
    return ending_for(filed.decision, filed.text, filed.via)


async def _in_form(elicit: Elicit | None, question: Question, parked: trio.Event) -> QuestionEnding:
    """A form that gives no answer leaves the question to a terminal, so then this never returns."""
    ending = None
    if elicit:
        with suppress(WispError):
            ending = await race(partial(_submitted, elicit, question), parked.wait)
    return ending or await trio.sleep_forever()


async def _submitted(elicit: Elicit, question: Question) -> QuestionEnding | None:
    started = trio.current_time()
    result = await elicit(_form(question))
    answer = (result.content or {}).get("answer")
    if result.action == "accept" and isinstance(answer, str) and answer.strip():
        return ending_for(*decision_for(answer, question.options), "elicitation")
    # Some clients decline every form at once, without showing it.
    seen = trio.current_time() - started >= _QUICKER_THAN_A_PERSON
    return QuestionEnding("declined", "elicitation") if result.action == "decline" and seen else None


def _form(question: Question) -> ElicitRequestFormParams:
    text = f"wisp's model asks: {one_line(question.text)}\nThe calling agent can read your answer. Give no secret."
    form = {"enum": list(choices(question.options))} if question.options else {"maxLength": ANSWER_BYTES}
    schema = {
        "type": "object",
        "properties": {"answer": {"type": "string", "title": "Answer", **form}},
        "required": ["answer"],
    }
    return ElicitRequestFormParams.model_validate(
        {"message": text, "requestedSchema": schema, "_meta": {"wisp/question": question.id}}
    )


def as_reported(inquiry: Inquiry) -> Json:
    question, ending = inquiry.question, inquiry.ending
    return {
        "id": question.id,
        "question": question.text,
        "options": list(question.options),
        "turn": inquiry.turn,
        "state": ending.outcome if ending else "waiting",
        "asked": timestamp(inquiry.asked),
        "answer": ending and ending.answer,
        "delivered": inquiry.delivered,
        "parked": inquiry.parked,
    }


def waiting_line(question: Question) -> str:
    return (
        f'[a question waits for the person: "{question.text}" — wisp questions answer {question.id}; '
        f"its answer reaches thread {question.thread}'s next turn; do not answer it yourself]"
    )
