"""Describe a request for approval to the person who must answer it."""

from wisp.approval.pending.requests import PendingCommand
from wisp.approval.request import ApprovalRequest
from wisp.base.text import counted, one_line, shorten, visible

_PREVIEW_LINES = 40
_PREVIEW_COLUMNS = 200


def describe(request: ApprovalRequest | PendingCommand, *, whole: bool = False) -> str:
    """Describe a request: its command, place and risk, what an approval would cover, and the diff of an edit.

    Each of the first four stays on one line, so that no part of a command can pass for wisp's own words. A long diff is
    cut unless `whole` is set.
    """
    command = one_line(request.command)
    if request.outside_sandbox:
        command = f"Command to run OUTSIDE the sandbox, this once: {command}"
    rows = [command]
    if request.line != request.command:
        rows.append(f"Part of: {one_line(request.line)}")
    rows.append(f"Directory: {one_line(str(request.directory))}")
    risk = f"Risk: {request.level}"
    if request.reasons:
        risk += one_line(f" ({'; '.join(request.reasons)})")
    rows += [risk, _what_is_remembered(request)]
    if request.preview and whole:
        rows.append(visible(request.preview))
    elif request.preview:
        rows += _start_of(request.preview)
    return "\n".join(rows)


def _what_is_remembered(request: ApprovalRequest | PendingCommand) -> str:
    if request.outside_sandbox or not request.pattern:
        return "Never remembered: this run only."
    if request.level == "dangerous":
        return f"Remembered as: {one_line(request.command)}"
    return f"Remembered as: {one_line(request.pattern)}"


def _start_of(preview: str) -> list[str]:
    lines = preview.split("\n")
    rows = [visible(shorten(line, _PREVIEW_COLUMNS)) for line in lines[:_PREVIEW_LINES]]
    if len(lines) > _PREVIEW_LINES:
        rows.append(f"… and {counted(len(lines) - _PREVIEW_LINES, 'more line')}")
    return rows
