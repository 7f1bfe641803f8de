"""Commands that look inside wisp. None changes anything, or costs the model anything."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import trio

from wisp.approval.approvals import CountSessionApprovals
from wisp.audit import reader
from wisp.base.errors import UsageError, WispError
from wisp.base.text import counted
from wisp.base.wire import Json, compact, to_json
from wisp.context import views
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.protocol import View
from wisp.faces.fact_views import facts_markdown
from wisp.journal.entries import ThinkingEntry
from wisp.journal.record import Record
from wisp.tools.inspect import Status

_SHOWN = 20
_MOST_DIGITS = 9
_NEEDS_NO_QUOTES = re.compile(r"(?!(?:true|false|null|yes|no|on|off)$)[A-Za-z_/][\w./-]*(?::[\w./-]+)*", re.IGNORECASE)


async def tools(chat: Chat, _: str) -> None:
    if not chat.thread.tools:
        chat.person.say("the model has no tools")
    chat.person.show_table((), [(tool.name, tool.description) for tool in chat.thread.tools])


async def tokens(chat: Chat, _: str) -> None:
    snapshot = await chat.thread.snapshot()
    model, record = snapshot.model, snapshot.record
    share = f" of {model.window:,} ({snapshot.tokens / model.window:.0%})" if model else ""
    counts = f"{counted(record.turns, 'turn')}, {counted(record.condensations, 'condensation')}"
    chat.person.say(f"about {counted(snapshot.tokens, 'token')}{share}; {counts}")


async def stats(chat: Chat, _: str) -> None:
    timings = chat.narrator.stats
    if not timings.calls:
        chat.person.say("no calls yet")
        return
    chat.person.show_table(("KIND", "MODEL", "COUNT", "FAILED", "MEAN", "P50", "P95", "MAX"), timings.totals())
    chat.person.say("")
    chat.person.show_table(("LATEST", "MODEL", "TIME", "OUTCOME", "TOKENS IN"), timings.latest())


async def status(chat: Chat, _: str) -> None:
    session, snapshot = chat.session, await chat.thread.snapshot()
    state = Status(
        session.audit.session,
        session.options.entry_point,
        snapshot.record.turns,
        snapshot.model_name,
        tuple(tool.name for tool in chat.thread.tools),
        await session.approvals.ask(CountSessionApprovals()),
        str(session.home.audit_file) if session.settings.audit.enabled else None,
    )
    chat.person.say(as_yaml({**to_json(state), "directory": str(session.directory), "savedAs": chat.name}))


async def audit(chat: Chat, session: str) -> None:
    wanted = reader.Filter(session or chat.session.audit.session)
    events = await trio.to_thread.run_sync(reader.read, _audit_file(chat), wanted, _SHOWN)
    if not events:
        raise WispError(f"the log has no session {wanted.session}; /audit sessions lists them")
    chat.person.say("\n".join(map(reader.summary, events)))


async def sessions(chat: Chat, _: str) -> None:
    rows = await trio.to_thread.run_sync(_sessions, _audit_file(chat))
    chat.person.show_table(("SESSION", "STARTED", "BY", "EVENTS"), rows[-_SHOWN:])


def as_yaml(data: Json) -> str:
    """Return data as YAML. A value that would need quoting is written as JSON, which is valid YAML."""

    def scalar(value: object) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(scalar, value))}]"
        if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value):
            return value
        return compact(value)

    def lines(section: Json, indent: str) -> Iterator[str]:
        for key, value in section.items():
            if isinstance(value, dict) and value:
                yield f"{indent}{scalar(key)}:"
                yield from lines(value, indent + "  ")
            else:
                yield f"{indent}{scalar(key)}: {scalar(value)}"

    return "\n".join(lines(data, ""))


def _audit_file(chat: Chat) -> Path:
    if not chat.session.settings.audit.enabled:
        raise WispError("the audit log is off, by the setting audit.enabled")
    return chat.session.home.audit_file


def _sessions(file: Path) -> list[tuple[str, str, str, int]]:
    firsts: dict[str, reader.Logged] = {}
    counts = Counter[str]()
    with reader.Tail(file) as log:
        for event in log.advance():
            firsts.setdefault(event.session, event)
            counts[event.session] += 1
    return [(name, first.time, first.details.get("entryPoint", ""), counts[name]) for name, first in firsts.items()]


async def context(chat: Chat, which: str) -> None:
    """Show the next request, a turn's request or the table of turns. With no word, save the next request."""
    snapshot = await chat.thread.snapshot()
    record, composer, send = snapshot.record, snapshot.composer, chat.person.front.send
    match which.casefold():
        case "":
            folder, name = chat.session.home.contexts, f"{chat.thread.audit.session}-turn{record.turns}"
            try:
                path = await trio.to_thread.run_sync(views.save, folder, name, composer, record, snapshot.next_frame)
            except OSError as error:
                raise WispError(f"the context could not be saved in {folder}: {error.strerror}") from None
            chat.person.say(f"saved the next request's context to {path}, and as .json; /inspect context next shows it")
        case "next":
            send(View("context", None, record.turns, views.context_markdown(composer, record, snapshot.next_frame)))
        case "turns":
            table = await trio.to_thread.run_sync(views.turns_markdown, composer, record)
            send(View("turns", None, record.turns, table))
        case _:
            turn = _turn(which, record)
            send(View("context", turn, record.turns, views.context_markdown(composer, record, record.frame_of(turn))))


async def suggest_context(chat: Chat, before: list[str]) -> Mapping[str, str]:
    if before:
        return {}
    return {"next": "What the next request will carry", "turns": "Each turn's size and changes"}


async def facts(chat: Chat, which: str) -> None:
    own = chat.thread.facts
    own.require()
    snapshot = await chat.thread.snapshot()
    elsewhere = [proposal for proposal in await own.proposals() if proposal.conversation != own.name]
    text = facts_markdown(snapshot.books, elsewhere, with_history=_wants_all(which))
    chat.person.front.send(View("facts", None, snapshot.record.turns, text))


async def summary(chat: Chat, which: str) -> None:
    chat.thread.facts.require()
    record = (await chat.thread.snapshot()).record
    text = views.summary_markdown(record, every_version=_wants_all(which))
    chat.person.front.send(View("summary", None, record.turns, text))


async def thinking(chat: Chat, which: str) -> None:
    """Show the model's thinking in the turn `which`, or in the last turn that had any."""
    record = (await chat.thread.snapshot()).record
    thoughts = [(item.turn, item.content.text) for item in record.items if isinstance(item.content, ThinkingEntry)]
    turn = None
    if which:
        turn = _turn(which, record)
    elif thoughts:
        turn = thoughts[-1][0]
    parts = [text for number, text in thoughts if number == turn]
    if parts:
        text = "\n\n".join([f"## The thinking in turn {turn}", *parts]) + "\n"
    elif turn:
        text = f"The model did no thinking in turn {turn}.\n"
    else:
        text = "The model did no thinking so far.\n"
    chat.person.front.send(View("thinking", turn, record.turns, text))


def _turn(word: str, record: Record) -> int:
    if not (word.isdecimal() and len(word) <= _MOST_DIGITS and 1 <= int(word) <= record.turns):
        raise UsageError(f"there is no turn {word}; the conversation has {counted(record.turns, 'turn')}")
    return int(word)


def _wants_all(word: str) -> bool:
    if word.casefold() not in ("", "all"):
        raise UsageError("only all can follow, to include the earlier versions")
    return bool(word)
