"""Word a request for approval so that it fits a client's dialog.

The person must see all that the answer depends on. So a request is never cut: it is worded more briefly, or it is
not shown there at all.
"""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len

from wisp.approval.request import ApprovalRequest
from wisp.base.text import one_line, shorten, visible
from wisp.faces.mcp.clients import DialogRoom

_NARROWEST = 20


def message_for(request: ApprovalRequest, project: Path, room: DialogRoom) -> str | None:
    """Return the fullest wording of `request` that the client can show whole, or `None` if none fits."""
    for rows in _wordings(request, project):
        lines = _fitted(rows, room)
        if lines is not None:
            return "\n".join(lines)
    return None


def too_long_message(request: ApprovalRequest, request_id: str, room: DialogRoom) -> str:
    """Word the message that stands in for a request that does not fit: its risk, and where to read it."""
    start = shorten(f"{_risk(request)}: {one_line(request.command)}", max(room.columns or 200, _NARROWEST))
    return (
        f"{start}\nToo long to show here. To read it and answer, run in a terminal:\nwisp approvals review {request_id}"
    )


def _wordings(request: ApprovalRequest, project: Path) -> Iterator[list[str]]:
    """Yield the ways to word a request, each as a list of rows, from the clearest to the shortest.

    A command is always on one line, so that no part of it can pass for a line of wisp's.
    """
    risk = _risk(request)
    if request.reasons:
        risk += one_line(f" ({'; '.join(request.reasons)})")
    command, line = one_line(request.command), one_line(request.line)
    place = []
    if request.directory != project:
        place = [f"In: {one_line(str(request.directory))}"]
    if request.preview:
        diff = [visible(row).expandtabs(4) for row in request.preview.split("\n")]
        yield [risk, command, *place, *diff]
        changed = [row for row in diff if row.startswith(("+", "-"))]
        yield [f"{risk}: {command.replace(f' {project}/', ' ')}", *place, *changed]
        return
    if line != command:
        yield [risk, command, f"Part of: {line}", *place]
    yield [risk, line, *place]
    yield [f"{risk}: {line}", *place]


def _risk(request: ApprovalRequest) -> str:
    risk = f"{request.level.capitalize()} risk"
    if request.outside_sandbox:
        return f"OUTSIDE the sandbox. {risk}"
    return risk


def _fitted(rows: list[str], room: DialogRoom) -> list[str] | None:
    """Break `rows` into lines that fit `room`, or return `None` if there is too much."""
    if len(rows) > room.lines:
        return None
    if room.columns is None:
        return rows
    if room.columns < _NARROWEST or sum(map(len, rows)) > room.lines * room.columns:
        return None
    lines = []
    for row in rows:
        # textwrap counts characters, and some take two columns.
        width = max(room.columns - max(0, cell_len(row) - len(row)), room.columns // 2)
        lines += textwrap.wrap(row, width, drop_whitespace=False, break_on_hyphens=False)
    return lines if len(lines) <= room.lines else None
