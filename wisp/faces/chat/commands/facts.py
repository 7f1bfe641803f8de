"""`/fact`, `/task` and `/facts`: what the person states, moves and deletes, and what MCP clients ask them to keep."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

from wisp.approval.pending.requests import PendingFact
from wisp.base.errors import UsageError
from wisp.base.text import one_line
from wisp.context.blocks import origin_of
from wisp.faces.chat import pending
from wisp.faces.chat.chat import Chat
from wisp.faces.fact_views import fact_line
from wisp.facts.fact import ID_PREFIXES, Scope

_FORMS = "/fact SUBJECT [NAME] = VALUE, /fact ID permanent|thread|session, or /fact delete ID"

list_pending = partial(pending.list_waiting, PendingFact)
suggest_pending = partial(pending.suggest_waiting, PendingFact)


async def state_or_move(chat: Chat, rest: str) -> None:
    """State a fact if the line has an `=`, and otherwise move one to another scope."""
    before, equals_sign, value = rest.partition("=")
    words = before.split()
    scopes = {str(scope): scope for scope in ID_PREFIXES}
    if equals_sign and words:
        fact = await chat.thread.facts.state(words[0], " ".join(words[1:]), value)
    elif len(words) == 2 and words[1].lower() in scopes:
        fact = await chat.thread.facts.move(words[0], scopes[words[1].lower()])
    else:
        raise UsageError(f"give it as {_FORMS}")
    chat.person.say(f"{fact_line(fact)} ({fact.identity.scope})")
    await chat.save()


async def delete(chat: Chat, reference: str) -> None:
    chat.person.say(f"deleted {fact_line(await chat.thread.facts.delete(reference))}")
    await chat.save()


async def task(chat: Chat, text: str) -> None:
    facts = chat.thread.facts
    facts.require()
    if text:
        await facts.set_task(text)
        await chat.save()
    fact = (await facts.books()).task
    if fact:
        chat.person.say(f"task: {one_line(fact.value)} — from {origin_of(fact)}")
    else:
        chat.person.say("no task; /task TEXT sets one")


async def suggest(chat: Chat, before: list[str]) -> Mapping[str, str]:
    ids = await suggest_ids(chat, [])
    if not before:
        subjects = {kind.name: kind.description for kind in chat.thread.facts.kinds.values()}
        return {**subjects, **ids}
    if len(before) == 1 and before[0] in ids:
        return dict.fromkeys(get_args(Scope), "")
    return {}


async def suggest_ids(chat: Chat, before: list[str]) -> Mapping[str, str]:
    books = () if before else await chat.thread.facts.books()
    return {fact.id: fact_line(fact, 40).partition(" ")[2] for book in books for fact in book.current}


async def keep(chat: Chat, request_id: str) -> None:
    await _answer(chat, request_id, "keep", "kept")


async def drop(chat: Chat, request_id: str) -> None:
    await _answer(chat, request_id, "drop", "dropped")


async def _answer(chat: Chat, request_id: str, decision: str, done: str) -> None:
    if request := await pending.pick(chat, PendingFact, request_id, f"{decision.capitalize()} which fact?"):
        await pending.deliver(chat, request, decision)
        chat.person.say(f"{done} {pending.gist(request)}")
