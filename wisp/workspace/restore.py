"""Putting files back as they were before some changes, without destroying anything. All of it blocks."""

import os
import shutil
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from attrs import evolve, field, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import private_folder, write_atomically
from wisp.base.text import one_line
from wisp.workspace.definitions import is_hand_written
from wisp.workspace.safe_write import (
    DISK_IS_FULL,
    SavedMeanwhile,
    drop_bytecode,
    is_half_written,
    temporary_for,
    write_file,
)
from wisp.workspace.snapshots import LARGEST_FILE, Version, read_version, same
from wisp.workspace.three_way_merge import Merged, carry_over
from wisp.workspace.undo_store import KEPT_SECONDS, Change, Origin, Store

_ATTEMPTS = 3


@frozen
class Undone:
    """What came of putting one path back.

    `kept` is where its old content is, if it was left. `aside` is a folder with a copy of what was replaced.
    """

    path: Path
    outcome: Literal["restored", "removed", "merged", "changed", "failed"]
    kept: Path | None = None
    why: str = "has changed since"
    aside: Path | None = None

    @property
    def left(self) -> bool:
        return self.outcome in ("changed", "failed")

    def describe(self, directory: Path) -> str:
        name = one_line(os.path.relpath(self.path, directory))
        if self.outcome == "merged":
            return f"took wisp's edit out of {name}, and kept what was saved there meanwhile"
        if not self.left:
            return f"{self.outcome} {name}"
        return f"left {name}, which {self.why}" + (f"; its old content is in {self.kept}" if self.kept else "")


def where_copies_are(results: Sequence[Undone]) -> list[str]:
    """Return a sentence for each folder that holds copies of the files that an undo replaced or removed."""
    folders = dict.fromkeys(result.aside for result in results if result.aside)
    return [f"a copy of each file that this replaced or removed is in {folder}" for folder in folders]


def restore(store: Store, changes: Sequence[Change], *, merge: bool) -> list[Undone]:
    """Take back `changes`, which are one turn's.

    A file that someone else has changed since is left. With `merge`, wisp's own lines are taken out of it first.
    The store is written last, so that the files are put back even on a full disk.
    """
    restorer = _Restorer(store, store.folder / "undone" / str(time.time_ns()), merge)
    changes = [change for change in changes if change.is_notable]
    lost = [change for change in changes if restorer.is_lost(change)]
    # What the turn made goes first, from the inside out, and so makes way for what was there.
    for change in reversed(changes):
        if change.after and not _is_same_kind(change):
            if lost and change.origin is not Origin.EDIT and not change.after.is_folder:
                name = one_line(os.path.relpath(lost[0].path, store.project))
                restorer.results[change.path] = Undone(change.path, "failed", why=f"may be what is left of {name}")
            else:
                restorer.attempt(change, None, change.after)
    for change in changes:
        if change.before:
            restorer.attempt(change, change.before, change.after if _is_same_kind(change) else None)
    try:
        results = [restorer.settled(change) for change in changes]
    except OSError as error:
        raise WispError(f"not every file could be put back: {error.strerror}; then run wisp undo") from error
    _remove_old_copies(store.folder / "undone")
    return results


def _is_same_kind(change: Change) -> bool:
    before, after = change.before, change.after
    return bool(before and after and stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode))


def _remove_old_copies(undone: Path) -> None:
    for folder in undone.glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)


@frozen
class _Restorer:
    """What a command left is copied to `aside` before it is replaced: the person may have saved it meanwhile."""

    store: Store
    aside: Path
    merge: bool
    results: dict[Path, Undone] = field(factory=dict)
    _out_of_room: list[OSError] = field(factory=list)

    def is_lost(self, change: Change) -> bool:
        """Whether the change removed something of which there is no copy."""
        before = change.before
        return bool(before and not change.after and not before.kept and not self.store.copy_of(change.path, before))

    def attempt(self, change: Change, wanted: Version | None, expected: Version | None) -> None:
        """Make the path hold `wanted`, if it holds `expected`."""
        result = Undone(change.path, "changed")
        for _ in range(_ATTEMPTS):
            try:
                result = self._put(change, wanted, expected)
            except SavedMeanwhile:
                continue
            except OSError as error:
                result = Undone(change.path, "failed", why=f"could not be put back ({error.strerror})")
                if error.errno in DISK_IS_FULL:
                    self._out_of_room.append(error)
            break
        earlier = self.results.get(change.path, result)
        self.results[change.path] = evolve(result, aside=result.aside or earlier.aside)

    def settled(self, change: Change) -> Undone:
        """Tell the store of the result, and offer the old content of a file that was left."""
        if self._out_of_room:
            raise self._out_of_room[0]  # So that the change stays on record.
        path, before, result = change.path, change.before, self.results[change.path]
        if not result.left:
            now, content = read_version(path, LARGEST_FILE if not before or before.kept else -1)
            self.store.keep(now, content)
            self.store.refresh(path, now)
            return result
        if not before or before.is_folder:
            return result
        if large := self.store.copy_of(path, before):
            return evolve(result, kept=Path(shutil.copy2(large, self._place_aside("before", path))))
        if (old := self.store.content(before)) is not None:
            write_atomically(kept := self._place_aside("before", path), old)
            return evolve(result, kept=kept)
        return result

    def _put(self, change: Change, wanted: Version | None, expected: Version | None) -> Undone:
        path = change.path
        if path == self.store.project:
            return Undone(path, "failed", why="has too many files for wisp to see all that a command changes")
        if os.path.realpath(path.parent) != str(path.parent):
            return Undone(path, "changed")
        with suppress(OSError):
            temporary_for(path).unlink()
        current, content = read_version(path, -1 if expected and not expected.kept else LARGEST_FILE)
        done = Undone(path, "restored" if wanted else "removed")
        if current == wanted:
            return done
        if change.origin is Origin.UNSURE:
            return Undone(path, "changed", why="someone else may have changed")
        is_untouched = same(current, expected) and not change.is_mixed
        if not (is_untouched or same(current, wanted) or self._is_half_written(change, content)):
            if self.merge and current and current.is_file and current.kept:
                return self._merge_out(change, content)
            return Undone(path, "changed")
        if wanted and not wanted.kept and not self.store.copy_of(path, wanted):
            return Undone(path, "failed", why="is ignored or too large, so that no copy was kept")
        if wanted and wanted.is_folder:
            path.mkdir(exist_ok=True)
            path.chmod(stat.S_IMODE(wanted.mode) | stat.S_IRWXU)
            return done
        if current and current.is_folder:
            return _remove_folder(path)
        return self._put_file(change, wanted, current, content)

    def _put_file(self, change: Change, wanted: Version | None, current: Version | None, content: bytes) -> Undone:
        path = change.path
        old = self.store.content(wanted) if wanted and wanted.kept else b""
        if old is None:
            return Undone(path, "failed", why="could not be put back (the copy of it is damaged)")
        is_rewritten = bool(wanted and current and wanted.is_file and wanted.kept and current.kept)
        aside = None
        if current and change.origin is not Origin.EDIT:
            aside = self.aside / "after"
            if is_rewritten:
                write_atomically(self._place_aside("after", path), content)
            else:
                shutil.move(path, self._place_aside("after", path))
        elif current and not is_rewritten:
            path.unlink()

        if wanted is None:
            drop_bytecode(path)
            return Undone(path, "removed", aside=aside)
        path.parent.mkdir(parents=True, exist_ok=True)
        if wanted.is_link:
            path.symlink_to(os.fsdecode(old))
            return Undone(path, "restored", aside=aside)
        if not wanted.kept and (large := self.store.copy_of(path, wanted)):
            shutil.copy2(large, temporary_for(path))
            temporary_for(path).replace(path)
        else:
            write_file(path, content if is_rewritten else None, old, even_if_full=True)
        if not (is_rewritten and change.after and change.after.mode == wanted.mode):
            path.chmod(stat.S_IMODE(wanted.mode))
        # Source gets a new time, so that it is built again. What a build made must not pass for up to date.
        if change.origin is Origin.SEEN and wanted.modified and not is_hand_written(path):
            os.utime(path, ns=(wanted.modified, wanted.modified))
        return Undone(path, "restored", aside=aside)

    def _is_half_written(self, change: Change, content: bytes) -> bool:
        """Whether a kill cut short wisp's own last write to a file that it overwrites in place."""
        if change.origin is not Origin.EDIT or change.is_mixed or not change.after:
            return False
        last = self.store.content(change.after)
        earlier = [self.store.content(version) for version in (change.before, change.steps[-1][0]) if version]
        return last is not None and any(old is not None and is_half_written(content, old, last) for old in earlier)

    def _merge_out(self, change: Change, content: bytes) -> Undone:
        """Take the change's lines out of a file that someone else has saved since, step by step from the last."""
        merged = Merged(content, complete=True)
        for step in reversed(change.steps):
            old, new = (self.store.content(each) if each and each.is_file else None for each in step)
            if old is None or new is None:
                return Undone(change.path, "changed")
            earlier = carry_over(new, old, merged.content)
            merged = Merged(earlier.content, merged.complete and earlier.complete)
        aside = None
        if merged.content != content:
            # Lines can be paired wrongly, so what was saved is kept as well.
            write_atomically(self._place_aside("after", change.path), content)
            aside = self.aside / "after"
            write_file(change.path, content, merged.content)
        if merged.complete:
            return Undone(change.path, "merged", aside=aside)
        return Undone(change.path, "changed", why="was saved with changes to the lines that wisp edited", aside=aside)

    def _place_aside(self, when: Literal["before", "after"], path: Path) -> Path:
        top = self.store.project if path.is_relative_to(self.store.project) else Path("/")
        place = self.aside / when / path.relative_to(top)
        private_folder(place.parent)
        return place


def _remove_folder(path: Path) -> Undone:
    if os.listdir(path) == ["__pycache__"]:
        shutil.rmtree(path / "__pycache__")
    if os.listdir(path):
        return Undone(path, "changed", why="holds other files")
    path.rmdir()
    return Undone(path, "removed")
