"""The commands about the conversation itself, such as `/new`, `/resume`, `/undo` and `/show`."""

from collections.abc import Mapping

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.base.wire import now
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.outputs import SHORTEST_ID, in_entries
from wisp.faces.chat.protocol import Option
from wisp.faces.chat.startup import where_it_left_off
from wisp.session import saved_threads
from wisp.workspace.history import History
from wisp.workspace.restore import where_copies_are
from wisp.workspace.undo import diff_turns, undo_turns
from wisp.workspace.undo_folder import turns_of

_MOST_TO_PICK_FROM = 30
_MOST_DIGITS = 8


async def leave(chat: Chat, _: str) -> None:
    chat.over = True


async def start_over(chat: Chat, _: str) -> None:
    """Begin a new conversation. It has no name, so it cannot overwrite the one before."""
    last = chat.name
    await chat.switch_to(None)
    if last:
        chat.person.note(f"a new conversation; the last one stays saved as {last}")
    else:
        chat.person.note("a new conversation")


async def resume(chat: Chat, name: str) -> None:
    """Go on with another conversation, under this chat's model, tools and instructions."""
    name = name or await _pick(chat)
    if not name:
        return
    resumed = await trio.to_thread.run_sync(saved_threads.find, chat.session.home, chat.session.directory, name)
    snapshot = await chat.thread.snapshot()
    if resumed.name in (chat.name, snapshot.journal):
        raise WispError(f"{resumed.name} is this conversation")
    await chat.switch_to(resumed)
    chat.person.note(where_it_left_off(resumed, snapshot.model_name))


async def _others(chat: Chat) -> list[saved_threads.Conversation]:
    rows = await trio.to_thread.run_sync(saved_threads.conversations, chat.session.home, chat.session.directory)
    own = (chat.name, (await chat.thread.snapshot()).journal)
    return [row for row in rows if row.name not in own]


async def _pick(chat: Chat) -> str:
    options = [
        Option(
            row.name,
            f"{row.saved_as}: {row.title}" if row.saved_as else row.title,
            f"{row.modified.astimezone():%F %R}, {counted(row.turns, 'turn')}",
        )
        for row in await _others(chat)
        if row.by_a_person
    ]
    if not options:
        chat.person.note("there is no other conversation of yours in this folder")
        return ""
    return await chat.person.choose("Resume which conversation?", options[:_MOST_TO_PICK_FROM]) or ""


async def suggest_names(chat: Chat, before: list[str]) -> Mapping[str, str]:
    return {} if before else {row.name: row.title for row in await _others(chat)}


async def save(chat: Chat, name: str) -> None:
    await chat.save_as(name or chat.name or f"chat-{now().astimezone():%Y%m%d-%H%M%S}")
    chat.person.note(f"saved as {chat.name}, and again after every turn")


def _turns(given: str) -> int:
    if not given:
        return 1
    if not given.isdecimal() or len(given) > _MOST_DIGITS or int(given) == 0:
        raise WispError(f"{given} is not a number of turns")
    return int(given)


async def diff(chat: Chat, turns: str) -> None:
    history = History.of(chat.session.home, chat.session.directory)
    own = turns_of((await chat.thread.snapshot()).record)
    chat.person.say(await diff_turns(history, _turns(turns), own))


async def undo(chat: Chat, turns: str) -> None:
    session = chat.session
    own = turns_of((await chat.thread.snapshot()).record)
    results = await undo_turns(History.of(session.home, session.directory), session.audit, _turns(turns), own)
    chat.person.say("\n".join([*(each.describe(session.directory) for each in results), *where_copies_are(results)]))


async def show(chat: Chat, wanted: str) -> None:
    output = await chat.find_output(wanted)
    if output is None:
        if not wanted:
            raise WispError("there is no output to show yet")
        hint = f"give an entry's number, or {SHORTEST_ID} or more characters of the id under a folded output"
        raise WispError(f"there is no output {wanted}; {hint}")
    chat.person.front.send(await chat.view_of(output))


async def suggest_ids(chat: Chat, before: list[str]) -> Mapping[str, str]:
    if before:
        return {}
    return {output.id[:8]: output.title for output in in_entries(chat.narrator.outputs)}


async def history(chat: Chat, _: str) -> None:
    chat.person.show_table((), enumerate(chat.history, 1))
