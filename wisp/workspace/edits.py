"""Changing a file: `plan_edit` says what would change, and `apply_edit` does it and records it for undo.

Whether the file may be written, and whether the person agrees, is for the caller to settle between the two.
"""

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.filesystem import open_regular
from wisp.base.text import decode, human_size
from wisp.journal.results import Hunk
from wisp.privacy.redaction import REMEDY, puts_mask_over_value
from wisp.workspace.diffs import preview, stretches
from wisp.workspace.history import History
from wisp.workspace.loose_match import line_at
from wisp.workspace.rewrites import Append, Replace, Rewrite, Write, drafts
from wisp.workspace.safe_write import SavedMeanwhile
from wisp.workspace.snapshots import LARGEST_FILE
from wisp.workspace.syntax import syntax_error
from wisp.workspace.text_file import EditRefused, TextFile, as_shown, shared_ends

_LARGEST_TO_REPLACE_IN = 1 << 20
_MOST_IN_HUNKS = 32 << 10
_LOCK_SECONDS, _POLL_SECONDS = 30, 0.01


@frozen
class Exactly:
    """A request to replace the content `before` with `after`, which code has worked out, as in a rename.

    Unlike a model's text, it is not searched for mistakes. The result must still parse.
    """

    before: bytes | None
    after: bytes


@frozen
class Edit:
    """A planned change to one file, with the file's whole content before and after.

    `before` is `None` for a new file. `lines` are the lines that the edit writes, and `line` is the number of the
    first.
    """

    target: Path
    request: Rewrite | Exactly
    before: bytes | None
    after: bytes
    line: int = 1
    lines: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    syntax_error: str | None = None  # Of a file that is new, or did not parse before either.

    def preview(self) -> str:
        return preview(decode(self.before or b""), decode(self.after))

    def hunks(self) -> tuple[Hunk, ...]:
        """Return the change as hunks, or no hunks if they would be too large to keep in a journal."""
        found = list(stretches(decode(self.before or b""), decode(self.after)))
        if sum(len(old) + len(new) for _, old, new in found) > _MOST_IN_HUNKS:
            return ()
        return tuple(
            Hunk(str(self.target), line, None if self.before is None else old, new) for line, old, new in found
        )


def plan_edit(target: Path, request: Rewrite | Exactly) -> Edit:
    """Work out what `request` would make of the file at the real path `target`, without writing it.

    Raises `EditRefused` if the edit cannot be made, or would break the file's syntax. It blocks.
    """
    is_replacement = not isinstance(request, Write | Append | Exactly)
    before = _current(target, _LARGEST_TO_REPLACE_IN if is_replacement else LARGEST_FILE)
    if isinstance(request, Exactly):
        if before != request.before:
            raise _changed(target)
        edit = Edit(target, request, before, request.after, syntax_error=syntax_error(target, request.after))
    elif before is None and is_replacement:
        raise EditRefused(f"there is no file {target.name} in {target.parent}")
    else:
        edit = _likeliest(target, request, before)
    if is_replacement and edit.after == before:
        raise EditRefused(f"that would leave {target.name} as it is; nothing was changed")
    if puts_mask_over_value(decode(before or b""), decode(edit.after)):
        raise EditRefused(f"{target.name} was not changed: {REMEDY}")
    if edit.syntax_error and before and not syntax_error(target, before):
        raise EditRefused(f"{target.name} was not changed, since it would no longer parse: {edit.syntax_error}")
    return edit


def _likeliest(target: Path, request: Rewrite, before: bytes | None) -> Edit:
    """Return the first reading of `request` that leaves the file parsing, or else the likeliest one."""
    file, edits = TextFile.of(target, before or b""), []
    if isinstance(request, Write) and "\r\n" in request.content:
        file = TextFile(target, file.text, ("\r\n",), file.mark)  # No model writes these by mistake.
    for draft in drafts(file, request):
        text = draft.applied_to(file.text)
        after, first = file.encode(text), line_at(text, draft.start)
        touched = text.removesuffix("\n").split("\n")[first - 1 : first + draft.new.removesuffix("\n").count("\n")]
        lines = tuple(map(as_shown, touched))
        edits.append(Edit(target, request, before, after, first, lines, draft.notes, syntax_error(target, after)))
        if not edits[-1].syntax_error:
            return edits[-1]
    return edits[0]


def _current(target: Path, largest: int) -> bytes | None:
    folder = next(parent for parent in target.parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise EditRefused(f"{folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise EditRefused(f"the folder {folder} is read-only")
    if not target.exists():
        return None
    with open_regular(target) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise EditRefused(f"{target} is over the limit of {human_size(largest)} for this edit; use a command")
    if not os.access(target, os.W_OK):
        raise EditRefused(f"{target} is read-only")
    return content


async def apply_edit(edit: Edit, history: History, turn: str) -> Edit:
    """Make `edit`, and return it as it was made.

    An approval can take minutes. If the file has changed meanwhile, the same lines are changed in it as it now is, and
    if that cannot be done the edit is refused.
    """
    await trio.to_thread.run_sync(_make_folders, edit.target, history, turn)
    async with _alone_in(edit.target.parent):
        return await trio.to_thread.run_sync(_apply, edit, history, turn)


def _make_folders(target: Path, history: History, turn: str) -> None:
    if os.path.realpath(target) != str(target):
        raise _changed(target)
    for folder in reversed(target.parents):
        if not folder.exists():
            with suppress(FileExistsError):
                history.make_folder(turn, folder)


@asynccontextmanager
async def _alone_in(folder: Path) -> AsyncIterator[None]:
    """Lock a folder against wisp's other threads and processes. A lock on the file would go when it is replaced."""
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        with trio.move_on_after(_LOCK_SECONDS) as waiting:
            while not _try_lock(descriptor):  # noqa: ASYNC110 (a lock gives no sign when it is let go)
                await trio.sleep(_POLL_SECONDS)
        if waiting.cancelled_caught:
            raise EditRefused(f"another program has kept {folder} locked for {_LOCK_SECONDS} seconds")
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _apply(edit: Edit, history: History, turn: str) -> Edit:
    target = edit.target
    if os.path.realpath(target) != str(target):
        raise _changed(target)
    if _current(target, LARGEST_FILE) != edit.before:
        edit = _planned_again(edit)
    if edit.after != edit.before:
        try:
            history.write(turn, target, edit.before, edit.after)
        except SavedMeanwhile:
            raise _changed(target) from None
    return edit


def _planned_again(edit: Edit) -> Edit:
    """Plan `edit` on the file as it now is. Raises `EditRefused` unless that is still the change that was approved."""
    with suppress(EditRefused):
        again = plan_edit(edit.target, edit.request)
        says_where = isinstance(edit.request, Append | Replace) and again.notes == edit.notes
        if says_where or _difference(again) == _difference(edit):
            return again
    raise _changed(edit.target)


def _difference(edit: Edit) -> tuple[list[str], list[str]]:
    old, new = (decode(content or b"").split("\n") for content in (edit.before, edit.after))
    head, tail = shared_ends(old, new)
    return old[head : len(old) - tail], new[head : len(new) - tail]


def _changed(target: Path) -> EditRefused:
    return EditRefused(f"{target.name} changed while the edit waited; read it again")
