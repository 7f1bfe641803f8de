"""A finished turn as the result of `respond`: data for a program, and text for a model. Neither repeats itself."""

from collections.abc import Iterator
from typing import Any

from wisp import Reply
from wisp.audit.entry import AuditEntry
from wisp.audit.events.tools import Notification
from wisp.audit.events.turns import Response, Verification
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, first_bytes, one_line, shorten
from wisp.base.wire import Json, timestamp, to_json
from wisp.faces.mcp import questioner
from wisp.faces.mcp.resources.facts import PROPOSED, as_reported
from wisp.faces.mcp.served import Result, Served, thread_uri
from wisp.facts.keeper import Proposal
from wisp.inquiry.box import Inquiry
from wisp.jobs.report import fenced
from wisp.journal.calls import ToolUse
from wisp.journal.outcomes import Done, Outcome
from wisp.journal.results import CheckResult, CommandResult, FileChange, Hunk, Refused
from wisp.privacy.json_masking import is_shallow
from wisp.session.registry import Hold
from wisp.workspace.diffs import patch

# Some clients cut the middle out of a text past 10 KiB or 256 lines, and others refuse a result of 25,000 tokens.
_TEXT_BYTES = 8 << 10
_TEXT_LINES = 240
_STRUCTURED_TEXT_BYTES = _INLINE_BYTES_IN_ALL = 32 << 10
_LONGEST_ARGUMENTS = 2048
_DIFF_BYTES = 4 << 10
_MOST_ROWS = 64
_MOST_WARNINGS = 4
_LONGEST_FINDING = 400


def result_for(
    reply: Reply[Any],
    thread_id: str,
    hold: Hold,
    served: Served,
    proposals: list[Proposal],
    inquiries: tuple[Inquiry, ...],
) -> Result:
    """The result for a client that takes both forms. Its text begins with the verdict, unless all is done."""
    if not is_shallow(reply.output):
        raise WispError("the shaped reply is nested too deeply; use a model whose server follows a JSON Schema")
    notes = hold.thread.notes if hold.opened else ()
    diff = _unshown_diff(reply, served)
    words = reply.text
    if reply.check and reply.check.diff:
        words = words.replace(fenced(reply.check.diff.rstrip(), "diff"), "(see check.diff)")
    structured: Json = {
        "verdict": reply.verdict,
        "outcomes": [_outcome(outcome) for outcome in reply.outcomes],
        "text": _cut(words, reply, thread_id, served, _STRUCTURED_TEXT_BYTES, most_lines=_STRUCTURED_TEXT_BYTES),
        **_present(check=_check(reply), diff=diff or None, evidence=to_json(reply.evidence) or None, doubt=reply.doubt),
        "output": reply.output,
        "refusals": [{"command": each.line, "reason": each.reason} for each in reply.refusals[:_MOST_ROWS]],
        "ran": reply.ran,
        "thread_id": thread_id,
        "created": hold.opened and not hold.turns_before,
        "resumed": hold.opened and bool(hold.turns_before),
        "notes": list(notes),
        "condensed": reply.condensed,
        "unknownEntries": list(reply.checks.unknown_entries),
        "cited": reply.checks.cited,
        "verification": _verification(reply.checks.verification),
        "truncated": reply.truncated,
        "receipt": _receipt(reply),
        "calls": list(_calls(reply, thread_id, served)),
        "facts": [as_reported(fact, thread_id) for fact in reply.facts],
        "factsProposed": {
            "count": len(proposals),
            "thread": sum(proposal.conversation == thread_id for proposal in proposals),
            "uri": PROPOSED,
        },
        "questions": [questioner.as_reported(inquiry) for inquiry in inquiries if inquiry.turn == reply.turn],
        "contextNote": reply.context_note,
        "notifications": list(_notifications(reply.audit)),
    }
    paragraphs = [_cut(reply.text, reply, thread_id, served, _TEXT_BYTES, _TEXT_LINES)]
    if reply.output is None:  # A shaped reply's text must stay JSON.
        if reply.verdict != "done":
            paragraphs.insert(0, f"[wisp: {reply.verdict}]")
        if diff:
            paragraphs.append(fenced(diff, "diff"))
    if remarks := _remarks(reply, notes, inquiries, served):
        paragraphs.append("\n".join(remarks))
    return Result("\n\n".join(paragraphs), structured)


def text_result_for(
    reply: Reply[Any], thread_id: str, hold: Hold, served: Served, inquiries: tuple[Inquiry, ...]
) -> Result:
    """The result for a coding agent, as text alone: the verdict, the reply, the edits, and wisp's own account."""
    checked = [outcome.checked for outcome in reply.outcomes if isinstance(outcome, Done) and outcome.checked]
    verdict: str = reply.verdict
    if checked:
        verdict += f"; checked: {shorten(one_line('; '.join(checked)), _LONGEST_FINDING)}"
    lines = [f"[wisp: {verdict}]", _cut(reply.text, reply, thread_id, served, _TEXT_BYTES, _TEXT_LINES)]
    if diff := _unshown_diff(reply, served):
        lines.append(fenced(diff, "diff"))
    lines += _remarks(reply, hold.thread.notes if hold.opened else (), inquiries, served)
    lines += [f"[wisp: rests on {citation}]" for citation in reply.evidence if citation.text.strip() not in reply.text]
    account = [f"thread_id {thread_id}"]
    if reply.ran and not all(use.job for use in reply.calls):  # A job's own report says what it ran.
        account.append(reply.ran)
    lines.append(f"[wisp: {'; '.join(account)}]")
    return Result("\n".join(lines))


def _outcome(outcome: Outcome) -> Json:
    """How one task ended. What it found, and any doubt or cause, is in the reply's text."""
    summary: Json = {"verdict": outcome.verdict, "job": outcome.task.job}
    if isinstance(outcome, Done):
        summary["checked"] = outcome.checked
    return summary


def _unshown_diff(reply: Reply[Any], served: Served) -> str:
    """A diff of the turn's edits that neither its text nor its check shows. Past a limit, files are only named."""
    shown = reply.text
    if reply.check:
        shown += reply.check.diff
    patches, unshown, room = [], [], _DIFF_BYTES
    for change in reply.changes:
        rows = [row for hunk in change.hunks for row in hunk.changed_lines()]
        if rows and all(row.removesuffix("…") in shown for row in rows):
            continue
        text = "".join(_hunk_text(hunk, change.path) for hunk in change.hunks)
        if text and byte_size(text) <= room:
            patches.append(text)
            room -= byte_size(text)
        elif change.path not in shown:
            unshown.append(change.path)
    if unshown:
        names = shorten(served.before_cutting(", ".join(dict.fromkeys(unshown))), _LONGEST_FINDING)
        patches.append(f"# wisp diff shows the changes to: {names}\n")
    return "".join(patches)


def _hunk_text(hunk: Hunk, path: str) -> str:
    """The hunk's marked lines, under its place in the file."""
    marked = patch(hunk.before or "", hunk.after).partition("\n")[2]
    return f"@@ {path}:{hunk.line} @@\n{marked}"


def _remarks(reply: Reply[Any], notes: tuple[str, ...], inquiries: tuple[Inquiry, ...], served: Served) -> list[str]:
    """wisp's own lines under the reply."""
    lines = [f"[wisp: {remark}]" for remark in (*_warnings(reply, served), *notes)]
    return lines + [questioner.waiting_line(inquiry.question) for inquiry in inquiries if not inquiry.ending]


def _receipt(reply: Reply[Any]) -> Json:
    """What the turn did, so that a caller can check the work without the model's word."""
    calls = reply.calls
    rows: dict[str, list[Json]] = {
        "tools": [{"name": use.call.name, "bytes": byte_size(use.text), "seconds": use.seconds} for use in calls],
        "commands": [
            {"command": ran.command, "exitStatus": ran.exit_status, "timedOut": ran.timed_out}
            | {"truncated": use.held_back is not None, "seconds": ran.seconds}
            for use in calls
            if isinstance(ran := use.result, CommandResult)
        ],
        "files": [
            {"path": change.path, "mode": change.mode, "created": change.created, "bytes": change.size}
            for change in reply.changes
        ],
        "denials": [
            {
                "command": each.subject,
                "verdict": "denied" if each.by == "policy" else "disapproved",
                "reason": each.reason,
            }
            for each in _denials(reply)
        ],
        "approvals": [
            _present(command=each.command, decision=each.outcome, level=each.level, scope=each.scope)
            for use in calls
            for each in use.decisions
        ],
        "errors": [],  # A turn that fails has no receipt.
    }
    ending = _present(condensed=reply.condensed, seconds=reply.seconds, usage=to_json(reply.usage))
    return {"turn": reply.turn, **{name: each[:_MOST_ROWS] for name, each in rows.items()}, **ending}


def _check(reply: Reply[Any]) -> Json | None:
    shown = ("command", "passed", "exitStatus", "diff", "tried")
    return {key: value for key, value in to_json(reply.check).items() if key in shown} if reply.check else None


def _denials(reply: Reply[Any]) -> list[Refused]:
    return [use.result for use in reply.calls if isinstance(use.result, Refused) and use.result.action == "command"]


def _present(**values: object) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _cut(text: str, reply: Reply[Any], thread_id: str, served: Served, most_bytes: int, most_lines: int) -> str:
    """The reply's `text`, or its start and the URI of the whole."""
    fits = byte_size(text) <= most_bytes and text.count("\n") < most_lines
    if fits or reply.output is not None or not served.session.settings.audit.enabled:
        return text
    text = served.before_cutting(text)
    start = "\n".join(first_bytes(text, most_bytes).split("\n")[:most_lines])
    response = next(entry.id for entry in reply.audit if isinstance(entry.event, Response))
    rest = counted(text[len(start) :].strip("\n").count("\n") + 1, "more line")
    return f"{start}\n[wisp: {rest}; the whole reply is at {thread_uri(thread_id, 'output', response)}]"


def _warnings(reply: Reply[Any], served: Served) -> Iterator[str]:
    """For a client that shows only the text, whose reply may well claim work that was never done."""
    refused = {denial.subject: denial.reason for denial in _denials(reply)}
    refused |= {refusal.line: refusal.reason or "" for refusal in reply.refusals}
    for command, reason in list(refused.items())[:_MOST_WARNINGS]:
        warning = f"not run: {shorten(one_line(served.before_cutting(command)), 120)}"
        yield warning if reason in reply.text else f"{warning} ({reason})"
    if len(refused) > _MOST_WARNINGS:
        yield f"{len(refused) - _MOST_WARNINGS} more did not run"
    for finding in filter(None, [reply.checks.unsupported, reply.checks.cited, reply.doubt]):
        if finding not in reply.text:
            yield shorten(one_line(finding), _LONGEST_FINDING)
    if reply.context_note:
        yield reply.context_note
    if reply.truncated:
        yield "the reply was cut short, at the most that the model could write"


def _verification(found: Verification | None) -> Json | None:
    shown = ("status", "method", "claims", "calls", "failure")
    return {key: value for key, value in to_json(found).items() if key in shown} if found else None


def _calls(reply: Reply[Any], thread_id: str, served: Served) -> Iterator[Json]:
    settings, room = served.session.settings, _INLINE_BYTES_IN_ALL
    for use in reply.calls[:_MOST_ROWS]:
        call, size = use.call, byte_size(use.text)
        arguments = call.arguments
        if len(arguments) > _LONGEST_ARGUMENTS:
            arguments = shorten(served.before_cutting(arguments), _LONGEST_ARGUMENTS)
        row: Json = {"id": use.event, "tool": call.name, "arguments": arguments, "bytes": size}
        if isinstance(use.result, CommandResult):
            row |= {"command": use.result.command, "exitStatus": use.result.exit_status}
        elif call.name == "run_command":
            row["command"] = call.subject
        is_repeat = settings.audit.enabled and _is_told_elsewhere(use)
        if size <= settings.inline_output_bytes and room > 0 and not is_repeat:
            row["output"] = use.text
            room -= size
        elif settings.audit.enabled:
            row["outputURI"] = thread_uri(thread_id, "output", use.event)
        yield row


def _is_told_elsewhere(use: ToolUse) -> bool:
    """Whether the result has what matters of a call's output already, in its text, its `diff` or its `check`."""
    return bool(use.job) or isinstance(use.result, FileChange | CheckResult)


def _notifications(entries: tuple[AuditEntry, ...]) -> Iterator[Json]:
    for entry in entries:
        if isinstance(event := entry.event, Notification):
            shown = {"title": event.title, "body": event.body, "source": event.source, "outcome": event.outcome}
            yield shown | {"route": event.route, "reason": event.reason, "time": timestamp(entry.time)}
