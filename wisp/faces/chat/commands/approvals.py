"""`/approvals` and `/questions`: standing approvals, and what waits for the person in MCP servers."""

from collections.abc import Mapping
from functools import partial

import trio
from attrs import evolve

from wisp.approval.approvals import ListStanding, change_standing
from wisp.approval.pending.requests import PendingCommand, PendingQuestion
from wisp.approval.request import Scope
from wisp.audit.events.decisions import ApprovalRevoked
from wisp.base.errors import UsageError, WispError
from wisp.base.wire import short_id
from wisp.faces.approval_text import describe
from wisp.faces.chat import pending
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.protocol import ChoiceMessage, Option
from wisp.inquiry.question import decision_for

list_commands = partial(pending.list_waiting, PendingCommand)

list_questions = partial(pending.list_waiting, PendingQuestion)
suggest_questions = partial(pending.suggest_waiting, PendingQuestion)


async def list_standing(chat: Chat, _: str) -> None:
    rows = [
        (each.id, each.scope, f"{each.expires_at.astimezone():%F}", each.pattern, each.working_directory or "anywhere")
        for each in await chat.session.approvals.ask(ListStanding())
    ]
    if rows:
        chat.person.show_table(("ID", "SCOPE", "EXPIRES", "PATTERN", "WHERE"), rows)
    else:
        chat.person.say("no standing approvals")


async def revoke(chat: Chat, wanted: str) -> None:
    wanted = wanted or await _choose_standing(chat)
    if not wanted:
        return
    file, id = chat.session.home.approvals_file, wanted.casefold()
    revoked = await trio.to_thread.run_sync(
        change_standing, file, lambda held: [each for each in held if each.id != id]
    )
    if not revoked:
        raise WispError(f"there is no approval {wanted}; /approvals lists them")
    await chat.session.audit.record(ApprovalRevoked(revoked[0].id, revoked[0].pattern))
    chat.person.say(f"revoked {revoked[0].pattern}")


async def _choose_standing(chat: Chat) -> str:
    standing = await suggest_standing(chat, [])
    if not standing:
        raise WispError("there are no standing approvals")
    options = (Option(id, about, id) for id, about in standing.items())
    return await chat.person.choose("Revoke which approval?", options) or ""


async def suggest_standing(chat: Chat, before: list[str]) -> Mapping[str, str]:
    standing = () if before else await chat.session.approvals.ask(ListStanding())
    return {approval.id: f"{approval.pattern} ({approval.scope})" for approval in standing}


async def approve(chat: Chat, arguments: str) -> None:
    words = arguments.casefold().split()
    scope = Scope.ONCE.value
    if words and words[-1] in tuple(Scope):
        scope = words.pop()
    if len(words) > 1:
        raise UsageError(f"give an id, and then perhaps one of {', '.join(Scope)}")
    await _answer_command(chat, "".join(words), scope, "Approve which command?")


async def deny(chat: Chat, request_id: str) -> None:
    await _answer_command(chat, request_id, "no", "Deny which command?")


async def suggest_commands(chat: Chat, before: list[str]) -> Mapping[str, str]:
    if before:
        return dict.fromkeys(Scope, "")
    return await pending.suggest_waiting(PendingCommand, chat, before)


async def _answer_command(chat: Chat, request_id: str, decision: str, title: str) -> None:
    if request := await pending.pick(chat, PendingCommand, request_id, title):
        chat.person.note(describe(request))
        await pending.deliver(chat, request, decision)
        chat.person.say(f"{'denied' if decision == 'no' else 'approved'} {request.id}")


async def answer(chat: Chat, request_id: str) -> None:
    request = await pending.pick(chat, PendingQuestion, request_id, "Answer which question?")
    if request is None:
        return
    choice = evolve(pending.question_for(request), id=short_id())
    assert isinstance(choice, ChoiceMessage)
    decision, text = decision_for((await chat.person.ask(choice)).value, request.options)
    if decision == "decline":
        chat.person.say("no answer was given, and the question still waits")
    else:
        await pending.deliver(chat, request, decision, text)
        chat.person.say(f"answered {request.id}")


async def decline(chat: Chat, request_id: str) -> None:
    if request := await pending.pick(chat, PendingQuestion, request_id, "Decline which question?"):
        await pending.deliver(chat, request, "decline")
        chat.person.say(f"declined {request.id}")
