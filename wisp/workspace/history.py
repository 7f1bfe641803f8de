"""What each turn changed in a project, kept in wisp's home so that it can be shown and taken back. It all blocks.

An edit records itself here. What a command changes is found out by `command_changes`.
"""

import stat
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from attrs import frozen

from wisp.config.home import Home
from wisp.workspace.safe_write import SavedMeanwhile, write_file
from wisp.workspace.snapshots import Version, read_version, same
from wisp.workspace.undo_folder import undo_folder
from wisp.workspace.undo_store import Change, Checkpoint, Origin, Store, open_store

_NEW_FILE_MODE = stat.S_IFREG | 0o644  # Until the file is there, and the umask has had its say.


@frozen
class History:
    """The undo record of one `project`, which is stored in `folder`."""

    project: Path
    folder: Path

    @classmethod
    def of(cls, home: Home, project: Path) -> Self:
        return cls(project.resolve(), undo_folder(home, project))

    def open(self, *, afresh: bool = False) -> AbstractContextManager[Store]:
        return open_store(self.project, self.folder, afresh=afresh)

    def changes(self, since: Checkpoint) -> list[Change]:
        with self.open() as store:
            return store.changes(since)

    def turns(self) -> list[Checkpoint]:
        """Return the start of each turn that changed a file, the latest first."""
        if not self.folder.exists():
            return []
        with self.open() as store:
            starts = map(Checkpoint, store.turns())
            return [start for start in starts if any(change.is_notable for change in store.changes(start))]

    def write(self, turn: str, path: Path, before: bytes | None, after: bytes) -> None:
        """Change a file for `turn`. The record is made first, so that no crash can leave an edit without one."""
        with self.open(afresh=True) as store:
            mode = _NEW_FILE_MODE if before is None else path.stat().st_mode
            old = None if before is None else Version.of(before, mode)
            new = Version.of(after, mode)
            store.keep(old, before or b"")
            store.keep(new, after)
            change = store.add(turn, str(path), old, new, Origin.EDIT)
            store.db.commit()
            try:
                write_file(path, before, after)
            except Exception as error:
                if isinstance(error, SavedMeanwhile) or same(read_version(path)[0], old):
                    store.db.execute("delete from changes where id = ?", (change,))
                    store.db.commit()
                raise
            status = path.stat()
            store.db.execute("update changes set new_mode = ? where id = ?", (status.st_mode, change))
            store.refresh(path, Version.of(after, status.st_mode, status.st_mtime_ns))
            store.prune()

    def make_folder(self, turn: str, path: Path) -> None:
        with self.open(afresh=True) as store:
            path.mkdir()
            made = Version(path.stat().st_mode)
            store.add(turn, str(path), None, made, Origin.EDIT)
            store.refresh(path, made)
