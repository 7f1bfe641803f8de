"""The `rename` mode of `edit_file`: one text replaced with another in every file under a path."""

import os
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.filesystem import is_below, real_path
from wisp.base.text import counted
from wisp.journal.results import Replacement
from wisp.tools.edit_file import change_file
from wisp.tools.readable import readable_unasked
from wisp.tools.tool import ToolContext, Workplace
from wisp.workspace.exact_text import Replaced, replaced
from wisp.workspace.files import no_such_file, project_paths
from wisp.workspace.history import History
from wisp.workspace.transaction import transaction


async def replace_everywhere(old: str, new: str, under: str, context: ToolContext) -> Replacement:
    """Replace `old` with `new` in the file or folder `under`. Either every file is changed, or none is."""
    top = context.place.directory
    target = real_path(under, top)
    if not await trio.Path(target).is_dir():
        await context.place.gate.clear_read(under, top, context.audit)
    found = await trio.to_thread.run_sync(_find_edits, old, new, target, context.place)
    if found.too_large:
        name = found.too_large[0]
        raise WispError(f"{name} holds {old} and is too large to edit; nothing was changed, so use a command")
    if not found.edits:
        raise WispError(f"no file under {under} holds {old}")
    async with transaction(History.of(context.place.home, top), context.audit) as all_or_none:
        changes = [await change_file(path, edit, context) for path, edit in found.edits.items()]
        all_or_none.keep()
    note = f"{old} → {new}: {counted(found.count, 'use')} in {counted(len(changes), 'file')}"
    return Replacement.of(evolve(changes[0], notes=(*changes[0].notes, note)), tuple(changes[1:]))


def _find_edits(old: str, new: str, target: Path, place: Workplace) -> Replaced:
    """Return the edits for the files at or under `target`. No file outside the project is among them."""
    top, checkpoint = place.directory, trio.from_thread.check_cancelled
    if not target.exists():
        raise no_such_file(os.path.relpath(target, top), top)
    if target.is_dir():
        paths = (path for path in project_paths(target) if is_below(path, top))
        return replaced(old, new, paths, top, readable_unasked(place), checkpoint)
    named = [str(target)] if is_below(target, top) else []
    return replaced(old, new, named, top, lambda _: True, checkpoint)  # A named file has passed the gate already.
