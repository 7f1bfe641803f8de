"""Outcomes as the text of a reply, in Markdown. Every value in it comes from a result."""

import re
from collections.abc import Sequence
from itertools import groupby

from wisp.base.text import counted, shorten
from wisp.journal.outcomes import Command, Diff, Done, Finding, NotDone, Outcome, Place, Prose, Rows, Unsure
from wisp.journal.results import FileChange, TableResult
from wisp.workspace.diffs import patch

_LONGEST_LINE = 200
_MOST_DIFF_LINES = 120
_HUNK_HEADER = re.compile(r"^@@ -\d+,(\d+) \+\d+,(\d+) @@", re.MULTILINE)


def report(outcome: Outcome) -> str:
    """Return one outcome as text. A doubt or a failure is part of it, so that no reader can miss it."""
    body = _findings(outcome.findings)
    if not any(isinstance(finding, Diff) and finding.applied for finding in outcome.findings):
        body += _changes(outcome.changes)
    match outcome:
        case Done():
            parts = [outcome.summary, *body]
            if not any(parts):
                parts = ["Done."]
        case Unsure():
            parts = [outcome.summary, *body, f"Unsure: {_sentence(outcome.doubt)}"]
        case NotDone():
            remedy = _sentence(outcome.remedy[:1].upper() + outcome.remedy[1:])
            parts = [f"Not done: {_sentence(outcome.summary)} {remedy}".rstrip(), *body]
    return "\n\n".join(part for part in parts if part)


def _sentence(text: str) -> str:
    if not text or text.endswith((".", "?", "!")):
        return text
    return f"{text}."


def _findings(findings: Sequence[Finding]) -> list[str]:
    """Return a paragraph for each finding, except that places of one line form a list."""
    paragraphs = []
    for is_listed, group in groupby(findings, key=lambda each: isinstance(each, Place) and len(each.lines) < 2):
        texts = [_finding(finding) for finding in group]
        if is_listed:
            paragraphs.append("\n".join(f"- {text}" for text in texts))
        else:
            paragraphs += texts
    return paragraphs


def _finding(finding: Finding) -> str:
    match finding:
        case Prose(text):
            return text
        case Place():
            return _place(finding)
        case Rows():
            return _rows(finding)
        case Diff(text, applied=True):
            return fenced(text, "diff")
        case Diff(text):
            return f"Suggested, and not made:\n\n{fenced(text, 'diff')}"
        case Command():
            return _command(finding)


def _place(place: Place) -> str:
    title = f"`{place.location}`"
    if place.label:
        title += f" ({place.label})"
    lines = [shorten(line, _LONGEST_LINE) for line in place.lines]
    if not lines:
        return title
    if len(lines) == 1:
        return f"{title}: {_inline(lines[0].strip())}"
    text = "\n".join(lines)
    return f"{title}\n{fenced(text)}"


def _rows(rows: Rows) -> str:
    table = TableResult(rows.columns, rows.rows, rows.left_out).for_model()
    if not rows.rows:
        table += "\n(no rows)"
    if not rows.query:
        return fenced(table)
    return f"{fenced(table)}\nQuery: {_inline(' '.join(rows.query.split()))}"


def _command(command: Command) -> str:
    if command.exit_status is None:
        shown = fenced(command.line, "sh")
        if command.risk:
            shown += f"\nNot run. Risk: {_sentence(command.risk)}"
        return shown
    lines = [f"$ {command.line}"]
    if command.output.strip():
        lines.append(command.output.rstrip("\n"))
    if command.exit_status:
        lines.append(f"[exit status {command.exit_status}]")
    return fenced("\n".join(lines))


def _changes(changes: Sequence[FileChange]) -> list[str]:
    """Return a diff for each file, with context and line numbers. Once that is long, the rest are only named."""
    paragraphs: list[str] = []
    unshown: list[str] = []
    room = _MOST_DIFF_LINES
    for change in (each for whole in changes for each in whole.all):
        text = _diff_of(change)
        room -= text.count("\n")
        if text and room >= 0:
            verb = "Created" if change.created else "Changed"
            paragraphs.append(f"{verb} `{change.path}`:\n\n{fenced(text, 'diff')}")
        else:
            unshown.append(change.path)
    if unshown:
        paths = list(dict.fromkeys(unshown))
        names = shorten(", ".join(paths), 2 * _LONGEST_LINE)
        paragraphs.append(f"Changed {counted(len(paths), 'file')}, which `wisp diff` shows: {names}")
    return paragraphs


def _diff_of(change: FileChange) -> str:
    """Return a change as a unified diff. Each hunk is compared by itself, and then given the file's line numbers."""
    texts = []
    shift = 0
    for hunk in change.hunks:
        before, after = (hunk.before or "").splitlines(), hunk.after.splitlines()
        rows = patch("".join(f"{line}\n" for line in before), "".join(f"{line}\n" for line in after))
        old_start = hunk.line - shift if before else 0
        texts.append(_HUNK_HEADER.sub(rf"@@ -{old_start},\1 +{hunk.line},\2 @@", rows, count=1))
        shift += len(after) - len(before)
    return "".join(texts)


def fenced(text: str, language: str = "") -> str:
    """Return a code block whose fence is longer than any inside it."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    body = text.rstrip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def _inline(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (_longest_backticks(text) + 1)
    return f"{fence} {text} {fence}"


def _longest_backticks(text: str) -> int:
    return max((len(run) for run in re.findall("`+", text)), default=0)
