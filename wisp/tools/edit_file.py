"""Change a file of the project. Every tool and job does so through `change_file`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import trio

from wisp.audit.events.tools import FileWrite
from wisp.base.errors import WispError
from wisp.base.filesystem import real_path, stamp_of
from wisp.base.text import decode, shorten
from wisp.journal.calls import ToolUse
from wisp.journal.results import CommandResult, FileChange, FilePage
from wisp.risk.rating import rate_edit
from wisp.risk.verdict import Level
from wisp.tools.tool import ToolContext, Workplace
from wisp.workspace.edits import Edit, Exactly, apply_edit, plan_edit
from wisp.workspace.history import History
from wisp.workspace.rewrites import Append, ReplaceLine, Rewrite, Write

_SHOWN_LINES = 3
_KEPT_LINES = 40
_MODES: dict[type, str] = {Write: "write", Exactly: "write", Append: "append"}


async def change_file(path: str, request: Rewrite | Exactly, context: ToolContext) -> FileChange:
    """Change one file: check that it may be written, plan the edit, ask the gate, write it, and audit it."""
    place, mode = context.place, _MODES.get(type(request), "replace")
    content = decode(request.after) if isinstance(request, Exactly) else request.content
    part = await trio.to_thread.run_sync(rate_edit, mode, path, content, place.directory)
    target = await trio.to_thread.run_sync(writable_target, path, place)
    try:
        edit = await trio.to_thread.run_sync(plan_edit, target, request)
        outdated = await trio.to_thread.run_sync(_outdated_version, edit, context)
        if outdated and _overwrites_blindly(request):
            raise WispError(f"{path} has changed since you read it; read it again")
    except WispError:
        if part.verdict.level is Level.DANGEROUS:  # Whether `find` matches says what a credential file holds.
            await place.gate.clear_action(part, place.directory, context.audit)
        raise
    preview, hunks = await trio.to_thread.run_sync(lambda: (edit.preview(), edit.hunks()))
    await place.gate.clear_action(part, place.directory, context.audit, preview, hunks)
    if await trio.to_thread.run_sync(writable_target, path, place) != target:
        raise WispError(f"{path} changed while the edit waited; read it again")
    edit = await apply_edit(edit, History.of(place.home, place.directory), context.audit.turn_id)
    await context.audit.record(FileWrite(path, mode, edit.before is None, len(edit.before or b""), len(edit.after)))
    return await trio.to_thread.run_sync(_result, path, mode, edit, outdated)


def _overwrites_blindly(request: Rewrite | Exactly) -> bool:
    """Say whether a request does not quote what it replaces, and so could wipe out someone else's change."""
    return isinstance(request, Write) or (isinstance(request, ReplaceLine) and not request.find)


def _outdated_version(edit: Edit, context: ToolContext) -> str | None:
    """Return the version that the model last saw, if the file has changed since and no command could be the cause."""
    if edit.before is None:
        return None
    for item in reversed(context.record.items):
        result = item.content.result if isinstance(item.content, ToolUse) else None
        if isinstance(result, CommandResult):
            return None
        for seen in _files_shown_by(result):
            if real_path(seen.path, context.place.directory) == edit.target:
                return None if seen.version == stamp_of(edit.target.stat()) else seen.version
    return None


def _files_shown_by(result: object) -> Sequence[FileChange | FilePage]:
    if isinstance(result, FileChange):
        return result.all
    if isinstance(result, FilePage):
        return [result]
    return []


def writable_target(path: str, place: Workplace) -> Path:
    """Return the real path of a file, or raise `WispError` if a confined command could not write it."""
    if path.endswith("/"):
        raise WispError(f"{path} names a folder; give a file in it, and the folder is made too")
    target = real_path(path, place.directory)
    if refusal := place.confinement.refusal_to_write(target):
        raise WispError(refusal)
    return target


def _result(path: str, mode: str, edit: Edit, outdated: str | None) -> FileChange:
    old = Counter(decode(edit.before or b"").splitlines())
    new = Counter(decode(edit.after).splitlines())
    notes = tuple(edit.notes)
    if edit.syntax_error:
        notes += (f"it does not parse: {edit.syntax_error}",)
    return FileChange(
        path,
        mode,
        created=edit.before is None,
        size=len(edit.after),
        line=edit.line if mode == "replace" else None,
        lines=_first(edit.lines, _SHOWN_LINES) if mode == "replace" else (),
        removed=_first((old - new).elements(), _KEPT_LINES),
        added=_first((new - old).elements(), _KEPT_LINES),
        notes=notes,
        hunks=edit.hunks(),
        version=outdated or stamp_of(edit.target.stat()),
    )


def _first(lines: Iterable[str], most: int) -> tuple[str, ...]:
    return tuple(shorten(line, 200) for line in islice(lines, most))
