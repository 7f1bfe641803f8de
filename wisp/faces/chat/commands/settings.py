"""`/config`. Whatever part of a command is left out is asked for."""

from collections.abc import Mapping

import trio

from wisp.audit.events.turns import ConfigChange
from wisp.config import view
from wisp.config.edit import find_key, set_from_text
from wisp.config.keys import ANY_NAME
from wisp.config.load import load
from wisp.config.settings import KEYS, Settings
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.commands import models
from wisp.faces.chat.commands.inspection import as_yaml
from wisp.faces.chat.protocol import Option
from wisp.models.names import as_stored


async def show(chat: Chat, _: str) -> None:
    session = chat.session
    chat.person.say(as_yaml(view.effective(session.settings, session.home, session.directory)))


async def list_all(chat: Chat, _: str) -> None:
    rows = [(name, view.as_text(value)) for name, value, _ in view.listed(await _stored(chat))]
    chat.person.show_table(("KEY", "VALUE"), rows)


async def get(chat: Chat, name: str) -> None:
    name = name or await _choose_key(chat, "Show which setting?")
    if name:
        chat.person.say(f"{name} = {view.as_text(view.value_of(await _stored(chat), name))}")


async def change(chat: Chat, arguments: str) -> None:
    words = arguments.split(maxsplit=1)
    name = words[0] if words else await _choose_key(chat, "Change which setting?")
    if not name:
        return
    value = words[1] if len(words) > 1 else await _choose_value(chat, name)
    if value:
        await _store(chat, name, value)


async def unset(chat: Chat, name: str) -> None:
    name = name or await _choose_key(chat, "Return which setting to its default?")
    if name:
        await _store(chat, name, None)


async def suggest(chat: Chat, before: list[str]) -> Mapping[str, str]:
    match before:
        case []:
            return _changeable()
        case ["model"]:
            return await models.suggest(chat, [])
        case [name]:
            return dict.fromkeys(find_key(name)[0].choices, "")
    return {}


async def _store(chat: Chat, name: str, text: str | None) -> None:
    changed = await trio.to_thread.run_sync(set_from_text, chat.session.home, name, text, as_stored)
    await chat.session.audit.record(ConfigChange(name, changed.old, changed.new, "chat", None))
    await get(chat, name)
    if name == "model":
        chat.person.note("it applies from the next start; /model switches now")
    else:
        chat.person.note("it applies from the next start")
    if changed.weakens:
        chat.person.note(f"this lowers wisp's guard; to take it back: /config unset {name}", "warning")


async def _choose_key(chat: Chat, title: str) -> str:
    options = (Option(name, name, meaning) for name, meaning in _changeable().items())
    return await chat.person.choose(title, options, accepts_text=True) or ""


async def _choose_value(chat: Chat, name: str) -> str:
    key = find_key(name)[0]
    current = view.as_text(view.value_of(await _stored(chat), name))
    options = [Option(word, word) for word in await suggest(chat, [name])]
    title = f"{name} is {current}. {key.rules.help}"
    return await chat.person.choose(title, options, current, accepts_text=not key.choices) or ""


def _changeable() -> dict[str, str]:
    return {key.name: key.rules.help for key in KEYS if not key.rules.by_hand and ANY_NAME not in key.path}


async def _stored(chat: Chat) -> Settings:
    """Return what the file says now, which may be newer than what this chat started with."""
    return (await trio.to_thread.run_sync(load, chat.session.home)).settings
