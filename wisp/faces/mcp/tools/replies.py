"""Turn a finished turn into the result of `respond`, which has data for a program and text for a model."""

from collections.abc import Iterator
from typing import Any

from wisp import Reply
from wisp.audit.events.turns import Response
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, first_bytes, one_line, shorten
from wisp.base.wire import Json, to_json
from wisp.faces.mcp.questioner import inquiry_as_json, waiting_line
from wisp.faces.mcp.resources.facts import PROPOSED, fact_as_json
from wisp.faces.mcp.served import Served, thread_uri
from wisp.faces.mcp.tools.receipts import (
    MOST_ROWS,
    call_rows,
    denied_commands,
    notification_rows,
    receipt,
    without_none,
)
from wisp.faces.mcp.tools.tool import Result
from wisp.facts.keeper import Proposal
from wisp.inquiry.box import Inquiry
from wisp.jobs.report import fenced
from wisp.journal.outcomes import Done, Outcome
from wisp.journal.results import Hunk
from wisp.privacy.json_masking import is_shallow
from wisp.session.thread_registry import Hold
from wisp.workspace.diffs import patch

# Some clients cut the middle out of a text past 10 KiB or 256 lines, and others refuse a result of 25,000 tokens.
_TEXT_BYTES = 8 << 10
_TEXT_LINES = 240
_STRUCTURED_TEXT_BYTES = 32 << 10
_DIFF_BYTES = 4 << 10
_MOST_WARNINGS = 4
_LONGEST_FINDING = 400
_LONGEST_COMMAND = 120

_CHECK_KEYS = ("command", "passed", "exitStatus", "diff", "tried")
_VERIFICATION_KEYS = ("status", "method", "claims", "calls", "failure")


def result_for(
    reply: Reply[Any],
    thread_id: str,
    hold: Hold,
    served: Served,
    proposals: list[Proposal],
    inquiries: tuple[Inquiry, ...],
) -> Result:
    """Make the result for a client that takes both text and structured data."""
    if not is_shallow(reply.output):
        raise WispError("the shaped reply is nested too deeply; use a model whose server follows a JSON Schema")
    notes = _notes_on_opening(hold)
    diff = _unshown_diff(reply, served)
    structured: Json = {
        "verdict": reply.verdict,
        "outcomes": [_outcome(outcome) for outcome in reply.outcomes],
        "text": _structured_text(reply, thread_id, served),
        **without_none(
            check=_some_fields(reply.check, _CHECK_KEYS),
            diff=diff or None,
            evidence=to_json(reply.evidence) or None,
            doubt=reply.doubt,
        ),
        "output": reply.output,
        "refusals": [{"command": each.line, "reason": each.reason} for each in reply.refusals[:MOST_ROWS]],
        "ran": reply.ran,
        "thread_id": thread_id,
        "created": hold.opened and not hold.turns_before,
        "resumed": hold.opened and bool(hold.turns_before),
        "notes": list(notes),
        "condensed": reply.condensed,
        "unknownEntries": list(reply.checks.unknown_entries),
        "cited": reply.checks.cited,
        "verification": _some_fields(reply.checks.verification, _VERIFICATION_KEYS),
        "truncated": reply.truncated,
        "receipt": receipt(reply),
        "calls": call_rows(reply, thread_id, served),
        "facts": [fact_as_json(fact, thread_id) for fact in reply.facts],
        "factsProposed": {
            "count": len(proposals),
            "thread": sum(proposal.conversation == thread_id for proposal in proposals),
            "uri": PROPOSED,
        },
        "questions": [inquiry_as_json(inquiry) for inquiry in inquiries if inquiry.turn == reply.turn],
        "contextNote": reply.context_note,
        "notifications": notification_rows(reply),
    }
    text = _cut(reply.text, reply, thread_id, served, _TEXT_BYTES, _TEXT_LINES)
    return Result(_framed(text, reply, diff, _remarks(reply, notes, inquiries, served)), structured)


def _framed(text: str, reply: Reply[Any], diff: str, remarks: list[str]) -> str:
    """Put the verdict above a reply's `text` unless all is done, and the diff and wisp's remarks below it."""
    paragraphs = [text]
    if reply.output is None:  # A shaped reply's text must stay JSON.
        if reply.verdict != "done":
            paragraphs.insert(0, f"[wisp: {reply.verdict}]")
        if diff:
            paragraphs.append(fenced(diff, "diff"))
    if remarks:
        paragraphs.append("\n".join(remarks))
    return "\n\n".join(paragraphs)


def text_result_for(
    reply: Reply[Any], thread_id: str, hold: Hold, served: Served, inquiries: tuple[Inquiry, ...]
) -> Result:
    """Make a result of text alone: the verdict, the reply, the edits, and wisp's own account of the turn."""
    checked = [outcome.checked for outcome in reply.outcomes if isinstance(outcome, Done) and outcome.checked]
    verdict: str = reply.verdict
    if checked:
        verdict += f"; checked: {shorten(one_line('; '.join(checked)), _LONGEST_FINDING)}"
    lines = [f"[wisp: {verdict}]", _cut(reply.text, reply, thread_id, served, _TEXT_BYTES, _TEXT_LINES)]
    if diff := _unshown_diff(reply, served):
        lines.append(fenced(diff, "diff"))
    lines += _remarks(reply, _notes_on_opening(hold), inquiries, served)
    lines += [f"[wisp: rests on {citation}]" for citation in reply.evidence if citation.text.strip() not in reply.text]
    account = [f"thread_id {thread_id}"]
    if reply.ran and not all(use.job for use in reply.calls):  # A job's own report says what it ran.
        account.append(reply.ran)
    lines.append(f"[wisp: {'; '.join(account)}]")
    return Result("\n".join(lines))


def _notes_on_opening(hold: Hold) -> tuple[str, ...]:
    """Return the thread's notes about its set-up, which only the call that opened it reports."""
    return hold.thread.notes if hold.opened else ()


def _structured_text(reply: Reply[Any], thread_id: str, served: Served) -> str:
    """Return the reply's text for the structured part, without the diff that `check` has there."""
    text = reply.text
    if reply.check and reply.check.diff:
        text = text.replace(fenced(reply.check.diff.rstrip(), "diff"), "(see check.diff)")
    return _cut(text, reply, thread_id, served, _STRUCTURED_TEXT_BYTES, most_lines=_STRUCTURED_TEXT_BYTES)


def _some_fields(value: object | None, keys: tuple[str, ...]) -> Json | None:
    if value is None:
        return None
    return {key: field for key, field in to_json(value).items() if key in keys}


def _outcome(outcome: Outcome) -> Json:
    """Say how one task ended. What it found, and any doubt or cause, is in the reply's text."""
    summary: Json = {"verdict": outcome.verdict, "job": outcome.task.job}
    if isinstance(outcome, Done):
        summary["checked"] = outcome.checked
    return summary


def _unshown_diff(reply: Reply[Any], served: Served) -> str:
    """Return a diff of the edits that neither the text nor the check shows. Past a limit, files are only named."""
    shown = reply.text
    if reply.check:
        shown += reply.check.diff
    patches = []
    unshown = []
    room = _DIFF_BYTES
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
        names = shorten(served.mask(", ".join(dict.fromkeys(unshown))), _LONGEST_FINDING)
        patches.append(f"# wisp diff shows the changes to: {names}\n")
    return "".join(patches)


def _hunk_text(hunk: Hunk, path: str) -> str:
    """Return the hunk's marked lines, under a heading that gives its place in the file."""
    marked = patch(hunk.before or "", hunk.after).partition("\n")[2]
    return f"@@ {path}:{hunk.line} @@\n{marked}"


def _remarks(reply: Reply[Any], notes: tuple[str, ...], inquiries: tuple[Inquiry, ...], served: Served) -> list[str]:
    """Return wisp's own lines to go under the reply: warnings, notes, and the questions that still wait."""
    lines = [f"[wisp: {remark}]" for remark in (*_warnings(reply, served), *notes)]
    return lines + [waiting_line(inquiry.question) for inquiry in inquiries if not inquiry.ending]


def _cut(text: str, reply: Reply[Any], thread_id: str, served: Served, most_bytes: int, most_lines: int) -> str:
    """Return `text` if it fits, and otherwise its start and the URI of the whole reply.

    A shaped reply is never cut, since it must stay JSON. Nor is any reply when the audit log is off, since the URI
    is read from there.
    """
    fits = byte_size(text) <= most_bytes and text.count("\n") < most_lines
    if fits or reply.output is not None or not served.session.settings.audit.enabled:
        return text
    text = served.mask(text)
    start = "\n".join(first_bytes(text, most_bytes).split("\n")[:most_lines])
    response = next(entry.id for entry in reply.audit if isinstance(entry.event, Response))
    rest = counted(text[len(start) :].strip("\n").count("\n") + 1, "more line")
    return f"{start}\n[wisp: {rest}; the whole reply is at {thread_uri(thread_id, 'output', response)}]"


def _warnings(reply: Reply[Any], served: Served) -> Iterator[str]:
    """Yield what a client that shows only the text must know, because the reply may claim work that was never done."""
    refused = {denial.subject: denial.reason for denial in denied_commands(reply)}
    refused |= {refusal.line: refusal.reason or "" for refusal in reply.refusals}
    for command, reason in list(refused.items())[:_MOST_WARNINGS]:
        warning = f"not run: {shorten(one_line(served.mask(command)), _LONGEST_COMMAND)}"
        if reason not in reply.text:
            warning += f" ({reason})"
        yield warning
    if len(refused) > _MOST_WARNINGS:
        yield f"{len(refused) - _MOST_WARNINGS} more did not run"
    for finding in (reply.checks.unsupported, reply.checks.cited, reply.doubt):
        if finding and finding not in reply.text:
            yield shorten(one_line(finding), _LONGEST_FINDING)
    if reply.context_note:
        yield reply.context_note
    if reply.truncated:
        yield "the reply was cut short, at the most that the model could write"
