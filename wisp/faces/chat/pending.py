"""Bring the person the requests that wait in `wisp mcp` servers: commands to approve, facts to keep and questions.

A front that has said that it can show such a request at any time is asked it. Any other is told how to answer it.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

import trio
from attrs import evolve

from wisp.approval.pending import answering
from wisp.approval.pending.requests import Pending, PendingCommand, PendingFact, PendingQuestion, Via
from wisp.audit import reader
from wisp.base.errors import WispError
from wisp.base.tasks import open_nursery, race
from wisp.base.text import one_line, shorten
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.inputs import AskPerson
from wisp.faces.chat.person import choice_for
from wisp.faces.chat.protocol import Answer, Approval, Choose, Option, Question
from wisp.facts import keep_request
from wisp.inquiry.question import decision_for

P = TypeVar("P", bound=Pending)

_POLL_SECONDS = 0.5
# For each kind of request, the effect that a front declares to be sent it, and the command that answers it.
_EFFECTS = {"command": "approve-mcp", "fact": "keep-facts", "question": "answer-questions"}
_COMMANDS = {"command": "/approvals approve|deny", "fact": "/facts keep|drop", "question": "/questions answer|decline"}
_ENDINGS = reader.Filter(kinds=("approval.settled", "inquiry.settled"))


async def watch(chat: Chat) -> None:
    """Look for new requests until cancelled, and bring each to the person."""
    home = chat.session.home
    known: dict[Pending, trio.Event] = {}  # Each event is set when its request no longer waits.
    async with open_nursery() as nursery:
        while True:
            await trio.sleep(_POLL_SECONDS)
            with suppress(WispError, OSError):  # A folder that cannot be trusted holds nothing to answer.
                waiting = await answering.waiting(home, Pending)  # type: ignore[type-abstract]
                for request in known.keys() - set(waiting):
                    known.pop(request).set()
                for request in waiting:
                    if request not in known:
                        known[request] = trio.Event()
                        nursery.start_soon(_bring_up, chat, request, known[request])


async def list_waiting(kind: type[Pending], chat: Chat, _: str) -> None:
    if requests := await answering.waiting(chat.session.home, kind):
        rows = [(request.id, f"{request.seconds_waited} s", request.origin, gist(request)) for request in requests]
        chat.person.show_table(("ID", "WAITED", "FROM", kind.kind.upper()), rows)
    else:
        chat.person.say(f"no {kind.kind} is waiting")


async def suggest_waiting(kind: type[Pending], chat: Chat, before: list[str]) -> Mapping[str, str]:
    requests = () if before else await answering.waiting(chat.session.home, kind)
    return {request.id: gist(request) for request in requests}


async def pick(chat: Chat, kind: type[P], request_id: str, title: str) -> P | None:
    """Return the request of that id, or with no id the one that the person chooses. A script may not do this."""
    if not (chat.person.front.on_terminal or _EFFECTS[kind.kind] in await chat.person.effects()):
        raise WispError("only the person can answer a request, from a chat on a terminal")
    if request_id:
        return await answering.find(chat.session.home, kind, request_id)
    waiting = {request.id: request for request in await answering.waiting(chat.session.home, kind)}
    if not waiting:
        raise WispError(f"no {kind.kind} is waiting")
    options = (Option(id, gist(request), f"{request.origin}, {id}") for id, request in waiting.items())
    return waiting.get(await chat.person.choose(title, options) or "")


async def deliver(chat: Chat, request: Pending, decision: str, text: str | None = None) -> None:
    """Send the person's decision to the server that waits for it."""
    session = chat.session
    via: Via = "tui" if chat.person.front.remote else "chat"
    if isinstance(request, PendingFact):
        delivery = await keep_request.answer(session.home, request, decision, via, session.audit)
    else:
        delivery = await answering.answer(session.home, request, decision, via, session.audit, text=text)
    if delivery == "waiting":
        chat.person.note("the answer is filed, but its server has not taken it yet", "warning")


def gist(request: Pending) -> str:
    """Return one line that says what a request asks."""
    match request:
        case PendingCommand(line=line, level=level, outside_sandbox=outside):
            warning = ", OUTSIDE the sandbox" if outside else ""
            return f"[{level}{warning}] {one_line(line)}"
        case PendingFact(fact=fact):
            return one_line(f"{fact.subject} {fact.name} = {fact.value}")
    assert isinstance(request, PendingQuestion)
    return one_line(request.question)


def question_for(request: Pending) -> Question:
    """Return the message that puts a request to a front."""
    id = f"mcp-{request.id}"
    question: Question
    match request:
        case PendingCommand() as asked:
            shown = (asked.command, asked.line, asked.pattern, asked.directory, asked.level, asked.reasons)
            question = Approval(id, *shown, asked.outside_sandbox, asked.preview)
        case PendingFact(fact=fact):
            question = Approval(id, "", "", "", "", "safe", (), kind="fact", fact=fact)
        case PendingQuestion(question=title, options=options):
            question = choice_for(id, title, options)
    return evolve(question, source="mcp", thread=request.thread, client=request.client, request=request.id)


async def _bring_up(chat: Chat, request: Pending, gone: trio.Event) -> None:
    if _EFFECTS[request.kind] not in await chat.person.effects():
        await _announce(chat, request, gone)
        return
    reply = await race(partial(chat.person.inputs.ask, AskPerson(question_for(request))), gone.wait)
    if reply:
        try:
            await deliver(chat, request, *_decision(request, reply))
        except (WispError, OSError) as error:
            chat.person.note(f"error: {error}", "error")


def _decision(request: Pending, reply: Answer | Choose) -> tuple[str, str | None]:
    """Return the decision, and any text, that a reply stands for. Whatever is not understood refuses."""
    match request, reply:
        case PendingQuestion(options=options), Choose(value=text):
            return decision_for(text, options)
        case PendingCommand() | PendingFact(), Answer(decision=decision) if decision in request.decisions:
            return decision, None
    return request.decisions[-1], None  # The last of a kind's decisions is its refusal.


async def _announce(chat: Chat, request: Pending, gone: trio.Event) -> None:
    """Say that a request waits and how to answer it, and later say how it ended."""
    with reader.Tail(chat.session.home.audit_file, _ENDINGS) as log:
        log.skip_to_end()
        what = f"a {request.kind} waits in {one_line(request.origin)}: {shorten(gist(request), 200)}"
        chat.person.note(f"{what}\n{_COMMANDS[request.kind]} {request.id}", "warning")
        await gone.wait()
        await trio.sleep(_POLL_SECONDS)  # Its server logs how it ended just after taking it away.
        endings = [event.details for event in await trio.to_thread.run_sync(list, log.advance())]
    ending = next((each for each in endings if request.id in (each.get("request"), each.get("inquiry"))), {})
    how = " ".join(str(ending[key]) for key in ("outcome", "decision") if key in ending)
    note = f"request {request.id} no longer waits"
    chat.person.note(f"{note}: {how}" if how else note)
