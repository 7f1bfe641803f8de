"""A request for approval, in words for the person who must answer it."""

from wisp.approval.pending.requests import PendingCommand
from wisp.approval.request import ApprovalRequest
from wisp.base.text import counted, one_line, shorten, visible

_PREVIEW_LINES = 40
_PREVIEW_COLUMNS = 200


def describe(request: ApprovalRequest | PendingCommand, *, whole: bool = False) -> str:
    """Word a request. Its command leads, on one line, and a long diff is cut unless it is wanted `whole`."""
    command = one_line(request.command)
    rows = [f"Command to run OUTSIDE the sandbox, this once: {command}" if request.outside_sandbox else command]
    if request.line != request.command:
        rows.append(f"Part of: {one_line(request.line)}")
    rows.append(f"Directory: {one_line(str(request.directory))}")
    rows.append(f"Risk: {request.level}" + one_line(f" ({'; '.join(request.reasons)})" if request.reasons else ""))
    remembered = f"Remembered as: {one_line(request.command if request.level == 'dangerous' else request.pattern)}"
    rows.append("Never remembered: this run only." if request.outside_sandbox or not request.pattern else remembered)
    if request.preview and whole:
        rows.append(visible(request.preview))
    elif request.preview:
        lines = request.preview.split("\n")
        rows += [visible(shorten(line, _PREVIEW_COLUMNS)) for line in lines[:_PREVIEW_LINES]]
        if len(lines) > _PREVIEW_LINES:
            rows.append(f"… and {counted(len(lines) - _PREVIEW_LINES, 'more line')}")
    return "\n".join(rows)
