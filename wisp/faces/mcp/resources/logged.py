"""The resources that are read back from disk: audit events, tools' output and the model's thinking.

They can still be read after their thread has closed or their call has ended.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

import trio

from wisp.audit.reader import Filter, Logged, Tail
from wisp.base.errors import WispError
from wisp.base.wire import Json, Malformed, parse
from wisp.condense.runs import PAGE_LINES, Selection, read_page, runs_folder
from wisp.context.outputs import OutputStore
from wisp.faces.mcp.resources.resource import PLAIN, Resource, ResourceRead
from wisp.faces.mcp.served import thread_uri
from wisp.session.thread_registry import ListThreads

T = TypeVar("T")

# Makes a resource's content from the events that were found for it.
Fold = Callable[[ResourceRead, Iterator[Logged]], T]

_EVENTS_A_PAGE = 100
_MOST_EVENTS_A_PAGE = 500
_CALL_KINDS = ("tool.call", "tool.result", "command.outcome", "output.kept", "error")


async def _scan(reading: ResourceRead, wanted: Filter, fold: Fold[T]) -> T:
    """Read the wanted events from the audit log in a worker thread, and return what `fold` makes of them."""
    session = reading.served.session

    def scan() -> T:
        if not session.settings.audit.enabled:
            return fold(reading, iter(()))
        with Tail(session.home.audit_file, wanted) as tail:
            return fold(reading, tail.advance())

    return await trio.to_thread.run_sync(scan, abandon_on_cancel=True)


async def _of_thread(kinds: tuple[str, ...], fold: Fold[T], reading: ResourceRead) -> T:
    """Fold a thread's events of the given kinds. A thread has an audit session for each time that it was opened."""
    info = await reading.info()
    if not info.earlier_sessions:
        return await _scan(reading, Filter(info.audit_session, kinds), fold)
    sessions = (*info.earlier_sessions, info.audit_session)

    def fold_own_events(reading: ResourceRead, events: Iterator[Logged]) -> T:
        return fold(reading, (event for event in events if event.session in sessions))

    return await _scan(reading, Filter(None, kinds), fold_own_events)


async def _audit(reading: ResourceRead) -> Json:
    session = reading.parts.get("session")
    for info in await reading.served.session.threads.ask(ListThreads()):
        if session in (info.id, info.audit_session):
            raise WispError(f"{session} is a thread; read {thread_uri(info.id, 'audit')}")
    return await _scan(reading, Filter(session), _events)


def _events(reading: ResourceRead, events: Iterator[Logged]) -> Json:
    limit = max(1, min(reading.number("limit", _EVENTS_A_PAGE), _MOST_EVENTS_A_PAGE))
    page = reading.rows("events", (event.raw for event in events), limit)
    return page | {"limit": limit, "last": reading.page_uri(page["pages"])}


def _calls(reading: ResourceRead, events: Iterator[Logged]) -> Json:
    """Return a page with a row for each tool call. A call's later events fill in its row."""
    calls: dict[str | None, Json] = {}
    for event in events:
        details = event.details
        if event.kind == "tool.call":
            row = {"turn": event.turn, "tool": details["tool"], "arguments": details["arguments"]}
            calls[event.call] = row | {"id": None, "bytes": 0, "uri": None} | _command_in(details)
        elif event.call in calls:
            calls[event.call] |= _added_by(event, reading)
    return reading.rows("calls", calls.values())


def _command_in(call: Json) -> Json:
    with suppress(Malformed):
        match call["tool"], parse(call["arguments"]):
            case "run_command", {"command": str(command)}:
                return {"command": command}
    return {}


def _added_by(event: Logged, reading: ResourceRead) -> Json:
    """Return the fields that `event` adds to the row of its call."""
    details = event.details
    match event.kind:
        case "tool.result":
            return {"id": event.raw["id"], "bytes": details["bytes"], "uri": f"{reading.uri}/{event.raw['id']}"}
        case "command.outcome":
            return {"command": details["command"], "exitStatus": details["exitStatus"]}
        case "output.kept":
            return {"stored": event.call, "storedBytes": details["bytes"], "storedLines": details["lines"]}
    return {"error": details["message"]}


def _output(reading: ResourceRead, events: Iterator[Logged]) -> str:
    """Return a page of a reply or of a call's output. An output that was cut for the model is read whole from disk."""
    event = _named(reading, events, "output")
    if event.kind == "response":
        return reading.text(event.details["text"])
    stored = OutputStore(reading.served.session.home.output / event.session).read(event.call or "")
    if stored is None:
        return reading.text(event.details["output"])
    _, whole = stored
    return reading.text(whole)


def _thoughts(reading: ResourceRead, events: Iterator[Logged]) -> Json:
    rows = (
        {
            "turn": event.turn,
            "id": event.raw["id"],
            "uri": f"{reading.uri}/{event.raw['id']}",
            "tokens": event.details["tokens"],
            "seconds": event.details["seconds"],
            "bytes": event.details["bytes"],
        }
        for event in _ended(events)
    )
    return reading.rows("reasoning", rows)


def _thought(reading: ResourceRead, events: Iterator[Logged]) -> str:
    return str(_named(reading, _ended(events), "reasoning").details["text"])


def _ended(events: Iterator[Logged]) -> Iterator[Logged]:
    return (event for event in events if event.details["phase"] == "end")


def _named(reading: ResourceRead, events: Iterator[Logged], collection: str) -> Logged:
    """Find the event that the URI names, by its own id or by its call's."""
    wanted = reading.parts["id"]
    for event in events:
        if wanted in (event.raw.get("id"), event.call):
            return event
    listing = thread_uri(reading.parts["thread_id"], collection)
    raise WispError(f"the audit log holds no {collection} {wanted} of this thread; {listing} lists what it holds")


async def _run_output(reading: ResourceRead) -> str:
    """Return the selected lines of what a condenser's command printed, and the URI of the rest."""
    folder = runs_folder(reading.served.session.home)
    selection = Selection(
        reading.number("from", 1),
        reading.number("lines", PAGE_LINES),
        reading.query.get("find"),
        reading.number("column", 1),
    )
    check = trio.from_thread.check_cancelled
    page = await trio.to_thread.run_sync(read_page, folder, reading.uri, selection, check, abandon_on_cancel=True)
    if not page.following:
        return page.text
    line, column = page.following
    query = {key: value for key, value in reading.query.items() if key in ("lines", "find")}
    query["from"] = str(line)
    if column > 1:
        query["column"] = str(column)
    return f"{page.text}\n(more: {reading.uri}?{urlencode(query)})"


_THREAD = "wisp://threads/{thread_id}"

RESOURCES = (
    Resource(
        "wisp://runs/{id}",
        "The numbered lines that a condenser's command printed. Takes ?from=LINE (negative: from the end), &lines=N "
        "and &find=TEXT.",
        _run_output,
        PLAIN,
    ),
    Resource("wisp://audit", "Every session's events, oldest first. Takes ?page=N&limit=M.", _audit),
    Resource("wisp://audit/{session}", "One session's events, such as a condensing call's.", _audit),
    Resource(f"{_THREAD}/audit", "A thread's events, oldest first.", partial(_of_thread, (), _events)),
    Resource(f"{_THREAD}/output", "A thread's tool calls, oldest first.", partial(_of_thread, _CALL_KINDS, _calls)),
    Resource(
        f"{_THREAD}/output/{{id}}",
        "The whole output of one tool call, in pages of 16 KiB.",
        partial(_of_thread, ("tool.result", "response"), _output),
        PLAIN,
    ),
    Resource(
        f"{_THREAD}/reasoning",
        "Each stretch of a thread's thinking.",
        partial(_of_thread, ("model.reasoning",), _thoughts),
    ),
    Resource(
        f"{_THREAD}/reasoning/{{id}}",
        "One stretch of thinking.",
        partial(_of_thread, ("model.reasoning",), _thought),
        PLAIN,
    ),
)
