"""A question from the model to the person: what it may not ask, how it can end, and what the model is then told."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

import trio
from attrs import frozen

from wisp.audit.events.tools import Outcome, Way
from wisp.audit.recorder import Recorder
from wisp.base.wire import now

NONE_OF_THESE = "none of these"
ANSWER_BYTES = 2000

MOST_A_TURN = 2

_SECRET = (
    r"pass ?(?:word|phrase|code)|passwd|credential|\bsecrets?\b|\b(?:otp|totp|2fa|mfa|cvv|cvc)\b|card number"
    r"|(?:seed|recovery) (?:phrase|words)|\btoken\b(?! (?:limit|count|budget))|(?-i:\bPIN\b)|\b(?:your|the|\w+'s) pin\b"
    r"|\b(?:your|api|access|private|ssh|gpg|licen[cs]e|signing|encryption|recovery|aws|auth\w*) ?(?:keys?|tokens)\b"
    r"|(?-i:[A-Z] KEY\b)|\b(?:verification|security|one time|recovery|backup|auth\w*|login|access|sms|digit) codes?\b"
    r"|\bcode\b.{0,30}\b(?:sent|texted|received|emailed|phone|authenticator)\b"
)

_PLACES = {"cli": "wisp questions", "tui": "wisp-tui", "chat": "wisp chat"}
_WITHOUT_AN_ANSWER = {
    "none": "the person chose none of the options",
    "declined": "the person declined to answer",
    "unanswered": "nobody answered in time",
    "withdrawn": "the question was withdrawn",
}


@frozen
class Question:
    """A question for the person. It waits for `seconds`, or for ever if that is 0."""

    id: str
    text: str
    options: tuple[str, ...]
    thread: str
    seconds: int


@frozen
class QuestionEnding:
    """How a question ended. `via` names the face in which it was answered."""

    outcome: Outcome
    via: str | None = None
    answer: str | None = None
    reason: str | None = None


@frozen
class Reach:
    """How the person can be asked now.

    After `hold_seconds`, the question is parked and the turn goes on. `ask` is given an event that is set at that
    moment, and cancelling `ask` withdraws the question.
    """

    ways: tuple[Way, ...]
    ask: Callable[[Question, trio.Event], Awaitable[QuestionEnding]]
    hold_seconds: float | None = None


class Questioner(Protocol):
    """What a face provides so that its person can be asked."""

    async def reach(self, audit: Recorder) -> Reach | None:
        """Say how the person can be asked now, or return `None` if nobody can answer."""


def choices(options: tuple[str, ...]) -> tuple[str, ...]:
    """Return what the person is offered: the model's options and "none of these", or nothing for free text."""
    return tuple(dict.fromkeys([*options, NONE_OF_THESE])) if options else ()


def decision_for(text: str | None, options: tuple[str, ...]) -> tuple[str, str | None]:
    """Turn what the person typed or picked into the decision and text of an answer. An empty text declines."""
    text = (text or "").strip()
    if not text:
        return "decline", None
    if text in options:
        return "chose", text
    if options and text.casefold() == NONE_OF_THESE:
        return "none", None
    return "answer", text


def ending_for(decision: str, text: str | None, via: str) -> QuestionEnding:
    """Turn the result of `decision_for` into the question's ending."""
    if decision in ("answer", "chose"):
        return QuestionEnding("answered", via, text)
    return QuestionEnding("none" if decision == "none" else "declined", via)


def objection(question: str, options: Sequence[str], earlier: Sequence[str]) -> str | None:
    """Return the reason why the model may not ask this, if there is one.

    `earlier` are the questions of this turn. Any mention of a secret counts as asking for it.
    """
    words = re.sub(r"[\s_-]+", " ", " ".join([question, *options]))
    if re.search(_SECRET, words, re.IGNORECASE):
        return "never ask about a password, token, key, PIN or code; tell the person how to supply it themselves"
    if _gist(question) in map(_gist, earlier):
        return "you have asked that already; go on with what you were told"
    if len(earlier) >= MOST_A_TURN:
        return f"a turn may ask {MOST_A_TURN} questions; reply with what you have"
    return None


def _gist(question: str) -> list[str]:
    return re.findall(r"\w+", question.casefold())


def told_as_result(question: Question, ending: QuestionEnding) -> str:
    """Word an ending for the model, as the result of its call."""
    if ending.answer is None:
        return f"{_why_none(ending)}. Do not guess an answer: go on without it, or say what you need."
    return f"{'chose' if ending.answer in question.options else 'answer'}: {ending.answer}"


def told_as_parked(question: Question) -> str:
    """Word the result of a call whose question still waits."""
    return (
        f'waiting for the person: "{question.text}" (question {question.id}). Their answer reaches you as a note on a '
        "later turn. Do not guess it. Say that you are waiting, and end your turn."
    )


def told_as_note(question: Question, ending: QuestionEnding) -> str:
    """Word the ending of a parked question, as a note on a later turn."""
    if ending.answer is None:
        return f'your question "{question.text}" has no answer: {_why_none(ending)}'
    place = _PLACES.get(ending.via or "", "the client's dialog")
    how = f"via {place}, {now().astimezone():%H:%M}"
    return f'the person answered your question "{question.text}": {ending.answer} ({how})'


def told_as_reminder(question: Question) -> str:
    """Word the reminder that each turn begins with while a question waits."""
    return f'your question "{question.text}" still waits for the person; do not assume its answer'


def _why_none(ending: QuestionEnding) -> str:
    return ending.reason or _WITHOUT_AN_ANSWER.get(ending.outcome, f"the question was {ending.outcome}")
