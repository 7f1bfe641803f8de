"""The parts of `respond`'s structured result that list what a turn did, so that a caller need not trust the model."""

from typing import Any

from wisp import Reply
from wisp.audit.events.tools import Notification
from wisp.base.text import byte_size, shorten
from wisp.base.wire import Json, timestamp, to_json
from wisp.faces.mcp.served import Served, thread_uri
from wisp.journal.calls import ToolUse
from wisp.journal.results import CheckResult, CommandResult, FileChange, Refused

MOST_ROWS = 64

_INLINE_BYTES_IN_ALL = 32 << 10
_LONGEST_ARGUMENTS = 2048


def receipt(reply: Reply[Any]) -> Json:
    """Return a turn's tool calls, commands, changed files, denials and approvals, with its time and its usage."""
    lists: dict[str, list[Json]] = {
        "tools": [{"name": use.call.name, "bytes": byte_size(use.text), "seconds": use.seconds} for use in reply.calls],
        "commands": [_command_row(use.result, use) for use in reply.calls if isinstance(use.result, CommandResult)],
        "files": [
            {"path": change.path, "mode": change.mode, "created": change.created, "bytes": change.size}
            for change in reply.changes
        ],
        "denials": [_denial_row(refused) for refused in denied_commands(reply)],
        "approvals": [
            without_none(
                command=decision.command, decision=decision.outcome, level=decision.level, scope=decision.scope
            )
            for use in reply.calls
            for decision in use.decisions
        ],
        "errors": [],  # A turn that fails has no receipt.
    }
    return {
        "turn": reply.turn,
        **{name: rows[:MOST_ROWS] for name, rows in lists.items()},
        **without_none(condensed=reply.condensed, seconds=reply.seconds, usage=to_json(reply.usage)),
    }


def _command_row(result: CommandResult, use: ToolUse) -> Json:
    return {
        "command": result.command,
        "exitStatus": result.exit_status,
        "timedOut": result.timed_out,
        "truncated": use.held_back is not None,
        "seconds": result.seconds,
    }


def _denial_row(refused: Refused) -> Json:
    verdict = "denied" if refused.by == "policy" else "disapproved"
    return {"command": refused.subject, "verdict": verdict, "reason": refused.reason}


def denied_commands(reply: Reply[Any]) -> list[Refused]:
    """Return the refusal of each command that the policy or the person did not let run."""
    return [use.result for use in reply.calls if isinstance(use.result, Refused) and use.result.action == "command"]


def call_rows(reply: Reply[Any], thread_id: str, served: Served) -> list[Json]:
    """Describe each tool call, with its output if that is short, and otherwise with the URI of its output."""
    settings = served.session.settings
    rows = []
    room = _INLINE_BYTES_IN_ALL
    for use in reply.calls[:MOST_ROWS]:
        row = _call_row(use, served)
        is_repeat = settings.audit.enabled and _is_told_elsewhere(use)
        if row["bytes"] <= settings.inline_output_bytes and room > 0 and not is_repeat:
            row["output"] = use.text
            room -= row["bytes"]
        elif settings.audit.enabled:  # The URI is read from the audit log.
            row["outputURI"] = thread_uri(thread_id, "output", use.event)
        rows.append(row)
    return rows


def _call_row(use: ToolUse, served: Served) -> Json:
    arguments = use.call.arguments
    if len(arguments) > _LONGEST_ARGUMENTS:
        arguments = shorten(served.mask(arguments), _LONGEST_ARGUMENTS)
    row: Json = {"id": use.event, "tool": use.call.name, "arguments": arguments, "bytes": byte_size(use.text)}
    if isinstance(use.result, CommandResult):
        row |= {"command": use.result.command, "exitStatus": use.result.exit_status}
    elif use.call.name == "run_command":
        row["command"] = use.call.subject
    return row


def _is_told_elsewhere(use: ToolUse) -> bool:
    """Return whether the result's `text`, `diff` or `check` already has what matters of a call's output."""
    return bool(use.job) or isinstance(use.result, FileChange | CheckResult)


def notification_rows(reply: Reply[Any]) -> list[Json]:
    """Describe each notification that was posted or refused during the turn."""
    rows = []
    for entry in reply.audit:
        event = entry.event
        if isinstance(event, Notification):
            rows.append(
                {
                    "title": event.title,
                    "body": event.body,
                    "source": event.source,
                    "outcome": event.outcome,
                    "route": event.route,
                    "reason": event.reason,
                    "time": timestamp(entry.time),
                }
            )
    return rows


def without_none(**values: object) -> Json:
    """Return a JSON object of the values that are not `None`."""
    return {name: value for name, value in values.items() if value is not None}
