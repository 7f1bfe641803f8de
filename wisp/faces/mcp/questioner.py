"""Put the model's questions to the person behind an MCP client.

A question is filed to be answered from a terminal. If `inquiry.elicitation` is on, it is shown in the client's form
too, and the first answer counts.
"""

from contextlib import suppress
from datetime import timedelta
from functools import partial

import trio
from attrs import frozen
from mcp_types import ElicitRequestFormParams

from wisp.approval.pending.filing import Filing, file_request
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

HOLD_SECONDS = 60  # How long a turn waits for an answer before it goes on, and leaves the question parked.

_LONGEST_IN_A_BANNER = 200
_QUICKER_THAN_A_PERSON = 1  # In seconds.


@frozen
class ClientQuestioner:
    """The questioner of one tool call."""

    session: Session
    caller: Caller

    async def reach(self, audit: Recorder) -> Reach | None:
        """Return the ways in which the person can be asked, or `None` if there are none."""
        settings = self.session.settings
        if not settings.approval.out_of_band:
            return None
        elicit = self.caller.elicit if settings.inquiry.elicitation else None
        ask = partial(self._ask, self.caller.client, elicit, audit)
        return Reach(("elicitation", "pending") if elicit else ("pending",), ask, HOLD_SECONDS)

    async def _ask(
        self, client: str | None, elicit: Elicit | None, audit: Recorder, question: Question, parked: trio.Event
    ) -> QuestionEnding:
        """Put a question to the terminal and to the client's form at once, and return the first ending."""
        request = PendingQuestion(
            id=question.id,
            question=question.text,
            options=question.options,
            thread=question.thread,
            client=client,
            expires_at=now() + timedelta(seconds=question.seconds) if question.seconds else None,
        )
        gist = shorten(question.text, _LONGEST_IN_A_BANNER)
        banner = Notice("wisp: the model asks", f"{gist} — wisp questions answer {question.id}")
        announce = partial(Notifications(self.session.notifier, Routes()).post, banner, "inquiry", audit)
        filing = await file_request(self.session.home, request)
        ending = None
        try:
            async with alongside(announce):
                ending = await race(
                    partial(_answer_from_terminal, filing, audit), partial(_answer_from_form, elicit, question, parked)
                )
            return ending
        finally:
            await filing.end(taken=ending is not None and ending.via != "elicitation")


async def _answer_from_terminal(filing: Filing, audit: Recorder) -> QuestionEnding:
    filed = await filing.answer(audit)
    return ending_for(filed.decision, filed.text, filed.via)


async def _answer_from_form(elicit: Elicit | None, question: Question, parked: trio.Event) -> QuestionEnding:
    """Wait for an answer from the client's form. If the form gives none, wait for ever, so that a terminal can."""
    ending = None
    if elicit:
        with suppress(WispError):
            ending = await race(partial(_show_form, elicit, question), parked.wait)
    return ending or await trio.sleep_forever()


async def _show_form(elicit: Elicit, question: Question) -> QuestionEnding | None:
    """Show the question in the client's form, and return how it ended, or `None` if the person gave no sign."""
    started = trio.current_time()
    result = await elicit(_form(question))
    answer = (result.content or {}).get("answer")
    if result.action == "accept" and isinstance(answer, str) and answer.strip():
        return ending_for(*decision_for(answer, question.options), "elicitation")
    # Some clients decline every form at once, without showing it.
    was_seen = trio.current_time() - started >= _QUICKER_THAN_A_PERSON
    if result.action == "decline" and was_seen:
        return QuestionEnding("declined", "elicitation")
    return None


def _form(question: Question) -> ElicitRequestFormParams:
    text = f"wisp's model asks: {one_line(question.text)}\nThe calling agent can read your answer. Give no secret."
    answer: Json = {"type": "string", "title": "Answer"}
    if question.options:
        answer["enum"] = list(choices(question.options))
    else:
        answer["maxLength"] = ANSWER_BYTES
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    return ElicitRequestFormParams.model_validate(
        {"message": text, "requestedSchema": schema, "_meta": {"wisp/question": question.id}}
    )


def inquiry_as_json(inquiry: Inquiry) -> Json:
    """Return a question and its state as a client is told of them."""
    question, ending = inquiry.question, inquiry.ending
    return {
        "id": question.id,
        "question": question.text,
        "options": list(question.options),
        "turn": inquiry.turn,
        "state": ending.outcome if ending else "waiting",
        "asked": timestamp(inquiry.asked),
        "answer": ending.answer if ending else None,
        "delivered": inquiry.delivered,
        "parked": inquiry.parked,
    }


def waiting_line(question: Question) -> str:
    """Tell the calling model that a question still waits for the person."""
    return (
        f'[a question waits for the person: "{question.text}" — wisp questions answer {question.id}; '
        f"its answer reaches thread {question.thread}'s next turn; do not answer it yourself]"
    )
