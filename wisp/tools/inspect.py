"""The `inspect` tool, which shows wisp's own settings, status, approvals and audit log.

It is seldom called, so the code for each view is imported on first use.
"""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import trio
from attrs import frozen

from wisp import __version__
from wisp.approval.approvals import CountSessionApprovals, ListStanding, as_view
from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, one_line, shorten
from wisp.base.wire import Json, compact, pretty
from wisp.tools.tool import ToolContext, built_in

_MOST_EVENTS = 100
_LONGEST_PART = 160


@frozen
class _InspectArguments:
    what: Literal["config", "status", "approvals", "audit", "calls"] = argument("What to show.")
    last: int = argument("How many of the latest, up to 100.", 20, least=1)
    kind: str | None = argument("Only this kind of audit event.", None)
    session: str | None = argument("Only this session.", None)
    turn: int | None = argument("The whole of this turn.", None, least=1)


@frozen
class Status:
    """The view `status`."""

    session: str
    entry_point: str
    turn: int
    model: str
    tools: tuple[str, ...]
    session_approvals: int
    audit_file: str | None
    version: str = __version__


async def _run(arguments: _InspectArguments, context: ToolContext) -> str:
    place = context.place
    view: object
    match arguments.what:
        case "config":
            from wisp.config.view import effective

            view = effective(place.settings, place.home, place.directory)
        case "approvals":
            view = [as_view(approval) for approval in await place.approvals.ask(ListStanding())]
        case "status":
            view = await _status(context)
        case "audit" | "calls":
            if not place.settings.audit.enabled:
                raise WispError("the audit log is off, by the setting audit.enabled")
            read = _audit if arguments.what == "audit" else _calls
            return await trio.to_thread.run_sync(read, arguments, context)
    text = pretty(view)
    return text if byte_size(text) <= context.budget else compact(view)


async def _status(context: ToolContext) -> Status:
    place = context.place
    return Status(
        session=context.audit.session,
        entry_point=place.entry_point,
        turn=context.audit.turn or 0,
        model=context.model.info.name,
        tools=context.tools,
        session_approvals=await place.approvals.ask(CountSessionApprovals()),
        audit_file=str(place.home.audit_file) if place.settings.audit.enabled else None,
    )


def _audit(arguments: _InspectArguments, context: ToolContext) -> str:
    from wisp.audit.reader import Filter, read, summary

    session = arguments.session or (context.audit.session if arguments.turn else None)
    wanted = Filter(session, (arguments.kind,) if arguments.kind else (), turn=arguments.turn)
    events = read(context.place.home.audit_file, wanted, _how_many(arguments))
    return "\n".join(map(summary, events)) or "(no such events)"


def _calls(arguments: _InspectArguments, context: ToolContext) -> str:
    """List the tool calls of each turn, each with the first line of its result."""
    from wisp.audit.reader import Filter, Logged, Tail

    wanted = Filter(
        arguments.session or context.audit.session, ("tool.call", "tool.result", "error"), turn=arguments.turn
    )
    made: deque[Logged] = deque(maxlen=_how_many(arguments))
    outcomes: dict[str | None, str] = {}
    with Tail(context.place.home.audit_file, wanted) as log:
        for event in log.advance():
            if event.kind != "tool.call":
                outcomes[event.call] = _first_line_of_result(event.details)
            elif event.call != context.audit.call:
                made.append(event)

    def lines() -> Iterator[str]:
        for turn, group in groupby(made, key=lambda event: event.turn):
            events = list(group)
            yield f"turn {turn}: {counted(len(events), 'tool call')}"
            for number, event in enumerate(events, 1):
                what = f"{event.details.get('tool')} {_cut(event.details.get('arguments'))}"
                yield f"{number}. {what} → {outcomes.get(event.call, 'no result')}"

    if made:
        return "\n".join(lines())
    return f"turn {arguments.turn}: 0 tool calls" if arguments.turn else "(no tool calls yet)"


def _first_line_of_result(details: Json) -> str:
    first, *rest = str(details.get("output", details.get("message"))).split("\n", 2)
    if "repeat" in details and rest:  # The first line only says that the call is a repeat.
        return _cut(rest[0])
    return _cut(first)


def _how_many(arguments: _InspectArguments) -> int | None:
    return None if arguments.turn else min(arguments.last, _MOST_EVENTS)


def _cut(value: object) -> str:
    return one_line(shorten(str(value), _LONGEST_PART))


INSPECT = built_in(
    "inspect",
    "Debug wisp itself only.",
    _InspectArguments,
    _run,
    effect="read",
    limits="Reads only. At most 100 events, or one whole turn. API keys are never shown.",
    example="Use inspect with what calls and turn 1, and tell me which commands ran.",
)
