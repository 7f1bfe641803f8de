"""`/model` and `/models`."""

from collections.abc import Mapping
from typing import Literal

import trio
from attrs import frozen

from wisp.base.wire import short_id
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.person import Person
from wisp.faces.chat.protocol import ChoiceMessage, Column, Option
from wisp.models.actions import capabilities, inventory, pulls, switches
from wisp.models.actions.caller import Acting
from wisp.models.actions.pulls import Plan
from wisp.models.names import parse_model

_TABLE_WIDTH = 79
_SUGGESTING_SECONDS = 2
_DROP_ORDER = ("ENABLED", *inventory.LEAST_NEEDED_FIRST)


async def switch(chat: Chat, name: str) -> None:
    if name:
        chat.narrator.doing(f"opening {name}")
        await chat.thread.switch_model(name, chat.narrator.show)
        await chat.save()
    snapshot = await chat.thread.snapshot()
    window = f", with a window of {snapshot.model.window:,} tokens" if snapshot.model else ""
    chat.person.say(f"the model is {'now ' if name else ''}{snapshot.model_name}{window}")


async def use(chat: Chat, _: str) -> None:
    entries = (entry for entry in (await _catalogue(chat)).entries if entry.usable)
    options = (Option(entry.description.name, entry.description.name, entry.cells()[-1]) for entry in entries)
    current = (await chat.thread.snapshot()).model_name
    if name := await chat.person.choose("Go on with which model?", options, current, accepts_text=True):
        await switch(chat, name)


async def list_models(chat: Chat, _: str) -> None:
    """List the models. A remote front gets the list as a choice, in which the person turns models off and on."""
    catalogue = await _catalogue(chat)
    if not chat.person.front.remote:
        headings, *rows = catalogue.table(_TABLE_WIDTH if chat.person.front.on_terminal else None)
        chat.person.show_table(headings, rows)
        return
    options = tuple(
        Option(entry.description.name, entry.description.name, cells=entry.cells(), on=entry.enabled)
        for entry in catalogue.entries
    )
    drop_ranks = {name: rank for rank, name in enumerate(_DROP_ORDER, 1)}
    columns = tuple(Column(name, drop_ranks.get(name, 0)) for name in inventory.HEADINGS)
    title = "Which models are enabled? * marks the default."
    current = (await chat.thread.snapshot()).model_name
    answer = await chat.person.ask(ChoiceMessage(short_id(), title, options, current, toggles=True, columns=columns))
    if answer.values is None:
        return
    for option in options:
        if option.on and option.value not in answer.values:
            await disable(chat, option.value)
        elif not option.on and option.value in answer.values:
            await enable(chat, option.value)


async def enable(chat: Chat, names: str) -> None:
    for name in _spelled(names):
        chat.person.say(await switches.enable(_acting(chat), name, chat.narrator.show))


async def disable(chat: Chat, names: str) -> None:
    for name in _spelled(names):
        chat.person.say(await switches.disable(_acting(chat), name))


async def check(chat: Chat, names: str) -> None:
    for name in _spelled(names):
        chat.person.say(capabilities.describe_check(await capabilities.check(_acting(chat), name, chat.narrator.show)))


async def pull(chat: Chat, name: str) -> None:
    chat.narrator.doing(f"pulling {name}")
    if name.casefold() == "system":
        chat.person.say(await pulls.pull_system(_acting(chat), chat.narrator.show))
    else:
        pulled = await pulls.pull(_acting(chat), name, _PullQuestions(chat.person), chat.narrator.show)
        chat.person.say(pulls.describe_pull(pulled).replace("use it with -m", "use it with /model"))


async def trust(chat: Chat, publisher: str) -> None:
    chat.person.say(await pulls.trust(_acting(chat), publisher))


async def cancel(chat: Chat, repository: str) -> None:
    stopped = await pulls.cancel_pulls(_acting(chat), repository or None)
    if stopped:
        chat.person.say(f"cancelled the pull of {', '.join(stopped)}")
    else:
        chat.person.say("no such pull is under way")


async def suggest(chat: Chat, before: list[str]) -> Mapping[str, str]:
    with trio.move_on_after(_SUGGESTING_SECONDS):
        entries = (await inventory.list_models(chat.session.models)).without_problems().entries
        return {entry.description.name: entry.cells()[-1] for entry in entries if entry.description.name not in before}
    return {}


@frozen
class _PullQuestions:
    """Puts the questions of a download to the person."""

    person: Person

    async def about_publisher(self, plan: Plan) -> Literal["once", "trust", "refused"]:
        options = (
            Option("no", "No"),
            Option("once", "This once"),
            Option("trust", f"Trust {plan.publisher} from now on"),
        )
        answer = await self.person.choose(
            f"{plan}\n{plan.publisher} is not a trusted publisher. Pull from it?", options
        )
        if answer == "once":
            return "once"
        if answer == "trust":
            return "trust"
        return "refused"

    async def about_download(self, plan: Plan) -> bool:
        return await self.person.confirm(f"Download {plan}?", "Download it")


async def _catalogue(chat: Chat) -> inventory.Catalogue:
    chat.narrator.doing("looking for models")
    return (await inventory.list_models(chat.session.models, tools=bool(chat.thread.tools))).without_problems()


def _acting(chat: Chat) -> Acting:
    return Acting(chat.session.models, chat.session.audit, "chat")


def _spelled(names: str) -> list[str]:
    """Return the names in their full spelling, so that all are checked before any is acted on."""
    return [str(parse_model(name)) for name in names.split()]
