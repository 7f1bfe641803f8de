"""The SQLite file that holds a project's record of changes, and the copies of large files beside it. It all blocks."""

import math
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from enum import IntEnum
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import locked, open_private, private_folder
from wisp.base.wire import Malformed, from_json, parse
from wisp.workspace.snapshots import Version, read_version, same

KEPT_TURNS = 20
KEPT_BYTES = 256 << 20  # Of the project as it is, and as much again of what turns replaced.
KEPT_SECONDS = 30 * 86_400

_KEPT_COPY_BYTES = 2 << 30
_UNUSED_COPY_SECONDS = 86_400
_FORMAT = 3

# `files` is the project as last seen, and `watched` what running commands may change beyond it.
_FORMAT_2 = """
pragma auto_vacuum = full;
create table if not exists contents (digest text primary key, data blob);
create table if not exists files (path blob primary key, mode, digest, size, kept) without rowid;
create table if not exists survey (id integer primary key, folders blob);
create table if not exists commands (id integer primary key autoincrement, turn text, pid integer, started real);
create table if not exists changes (
    id integer primary key autoincrement, turn text, path blob,
    old_mode, old_digest, old_size, old_kept, new_mode, new_digest, new_size, new_kept
);
pragma user_version = 2;
"""
_FROM_2_TO_3 = """
begin;
alter table files add column modified default 0;
alter table changes add column old_modified default 0;
alter table changes add column origin default 2;
alter table commands rename column pid to lease;
alter table commands add column written default '{}';
create table watched (path blob primary key, mode, digest, size, kept, modified) without rowid;
create table transactions (id integer primary key autoincrement, turn text, after integer, lease text);
pragma user_version = 3;
commit;
"""
_OLD = "old_mode, old_digest, old_size, old_kept, old_modified"
_NEW = "new_mode, new_digest, new_size, new_kept"

Table = Literal["files", "watched"]


class NoHistory(WispError):
    """Changes cannot be recorded, or read back."""


class Origin(IntEnum):
    """How wisp knows that a change is its turn's, from the surest down. The numbers are stored."""

    EDIT = 0  # wisp wrote these bytes itself.
    NAMED = 1  # The line of a running command said that it would write there.
    SEEN = 2  # It happened while a command ran.
    UNSURE = 3  # That too, but another turn's command or the person may as well have made it.


@frozen
class Checkpoint:
    """A point in a turn. With no `after`, its start."""

    turn: str
    after: int = 0


@frozen
class Change:
    """What a turn did to one path: `steps` holds each version before and after, in order. None is no file."""

    path: Path
    steps: tuple[tuple[Version | None, Version | None], ...]
    origin: Origin

    @property
    def before(self) -> Version | None:
        return self.steps[0][0]

    @property
    def after(self) -> Version | None:
        return self.steps[-1][1]

    @property
    def is_mixed(self) -> bool:
        """Whether someone else changed the file between two of the steps."""
        return any(not same(first[1], second[0]) for first, second in pairwise(self.steps))

    @property
    def is_notable(self) -> bool:
        """False for a new folder that wisp does not enter, such as a build's, and for a cache that has gone."""
        if self.before:
            return self.before.kept or not (self.before.is_folder and "cache" in self.path.name)
        return bool(self.after and (self.after.kept or not self.after.is_folder))


@frozen
class Store:
    db: sqlite3.Connection
    project: Path
    folder: Path

    def one(self, query: str, *values: object) -> Any:
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    # Contents.

    def keep(self, version: Version | None, content: bytes) -> None:
        if version and version.kept and version.digest:
            self.db.execute("insert or ignore into contents values (?, ?)", (version.digest, content))

    def content(self, version: Version) -> bytes | None:
        """Return the bytes of `version`, or `None` if they were not kept or are damaged."""
        data: bytes | None = self.one("select data from contents where digest = ?", version.digest)
        return data if data is not None and sha256(data).hexdigest() == version.digest else None

    def keep_copy(self, path: str, version: Version) -> None:
        """Copy a file that is too large for the database, unless this version of it has been copied before."""
        copy = self._copy_path(os.fsencode(path), version.digest)
        if not copy.exists():
            unfinished = private_folder(copy.parent) / "unfinished"
            try:
                shutil.copy2(path, unfinished)
                unfinished.replace(copy)
            finally:
                unfinished.unlink(missing_ok=True)

    def copy_of(self, path: Path, version: Version) -> Path | None:
        copy = self._copy_path(bytes(path), version.digest)
        return copy if copy.exists() else None

    def _copy_path(self, path: bytes, digest: str) -> Path:
        return self.folder / "copies" / sha256(path + digest.encode()).hexdigest()

    # The files as last seen.

    def last_seen(self, table: Table, path: str) -> Version | None:
        query = f"select mode, digest, size, kept, modified from {table} where path = ?"
        return _version(self.db.execute(query, (os.fsencode(path),)).fetchone() or [None])

    def all_watched(self) -> dict[str, Version | None]:
        return {os.fsdecode(path): _version(row) for path, *row in self.db.execute("select * from watched")}

    def note(self, table: Table, path: str, version: Version | None) -> None:
        if version is None and table == "files":
            self.db.execute("delete from files where path = ?", (os.fsencode(path),))
        else:
            self.db.execute(f"replace into {table} values (?, ?, ?, ?, ?, ?)", (os.fsencode(path), *_row(version)))

    def refresh(self, path: Path, version: Version | None) -> None:
        """Note a change that wisp made itself, so that the next look does not put it down to a command."""
        if path.parent == self.project or self.one("select kept from files where path = ?", bytes(path.parent)):
            self.note("files", str(path), version)
        elif self.one("select count(*) from commands"):
            self.note("watched", str(path), version)

    # Changes.

    def add(self, turn: str, path: str, old: Version | None, new: Version | None, origin: Origin) -> int | None:
        row = (turn, os.fsencode(path), int(origin), *_row(old), *_row(new)[:4])
        query = f"insert into changes (turn, path, origin, {_OLD}, {_NEW}) values ({', '.join('?' * len(row))})"
        return self.db.execute(query, row).lastrowid

    def checkpoint(self, turn: str) -> Checkpoint:
        return Checkpoint(turn, self.one("select max(id) from changes") or 0)

    def changes(self, since: Checkpoint, least_sure: Origin = Origin.UNSURE) -> list[Change]:
        """Return one change for each path that the turn has changed since the checkpoint, in the order of the paths."""
        steps: dict[bytes, list[tuple[Version | None, Version | None]]] = {}
        origins: dict[bytes, int] = {}
        query = (
            f"select path, origin, {_OLD}, {_NEW} from changes where turn = ? and id > ? and origin <= ? order by id"
        )
        for path, origin, *columns in self.db.execute(query, (since.turn, since.after, int(least_sure))):
            steps.setdefault(path, []).append((_version(columns[:5]), _version(columns[5:])))
            origins[path] = max(origin, origins.get(path, origin))
        found = [Change(Path(os.fsdecode(path)), tuple(steps[path]), Origin(origins[path])) for path in sorted(steps)]
        return [change for change in found if change.before != change.after]

    def turns(self) -> list[str]:
        return [turn for (turn,) in self.db.execute("select turn from changes group by turn order by max(id) desc")]

    def forget(self, since: Checkpoint, least_sure: Origin = Origin.UNSURE) -> None:
        query = "delete from changes where turn = ? and id > ? and origin <= ?"
        self.db.execute(query, (since.turn, since.after, int(least_sure)))

    def prune(self, *, sweep: bool = False) -> None:
        """Drop the turns beyond the limits. If any goes, or with `sweep`, drop the contents that nothing needs."""
        under_way = {turn for (turn,) in self.db.execute("select turn from transactions")}
        sizes = self.db.execute("select turn, total(old_size) from changes group by turn order by max(id) desc")
        total = 0.0
        for count, (turn, size) in enumerate(sizes.fetchall()):
            total += size
            if count and (count >= KEPT_TURNS or total > KEPT_BYTES) and turn not in under_way:
                self.forget(Checkpoint(turn))
                total, sweep = math.inf, True
        if sweep:
            self.db.execute(
                "delete from contents where digest in (select digest from contents except select digest from files"
                " except select digest from watched except select old_digest from changes"
                " except select new_digest from changes)"
            )

    def prune_copies(self) -> None:
        """Keep the latest copies that a change needs. The others only save copying the same file again soon."""
        rows = self.db.execute("select path, old_digest from changes where not old_kept")
        needed = {self._copy_path(path, digest) for path, digest in rows}
        copies = {copy: copy.stat() for copy in self.folder.glob("copies/*")}
        total = 0
        for copy in sorted(copies, key=lambda copy: (copy in needed, copies[copy].st_ctime), reverse=True):
            total += copies[copy].st_size
            is_stale = copy not in needed and time.time() - copies[copy].st_ctime > _UNUSED_COPY_SECONDS
            if is_stale or total > _KEPT_COPY_BYTES:
                copy.unlink()


def _row(version: Version | None) -> tuple[object, ...]:
    if version is None:
        return (None,) * 5
    return version.mode, version.digest, version.size, version.kept, version.modified


def _version(columns: Sequence[Any]) -> Version | None:
    if columns[0] is None:
        return None
    return Version(columns[0], columns[1], columns[2], bool(columns[3]), *columns[4:])


@contextmanager
def open_store(project: Path, folder: Path, *, afresh: bool) -> Iterator[Store]:
    """Open the store, locked against every other thread and process. With `afresh`, a damaged one is replaced."""
    file = folder / "history.db"
    try:
        with locked(folder), closing(_connect(file, afresh)) as db, db:
            store = Store(db, project, folder)
            _take_over_journal(store)
            yield store
    except sqlite3.Error as error:
        raise NoHistory(f"the record of changes in {file} cannot be used ({error})") from None


def _connect(file: Path, afresh: bool) -> sqlite3.Connection:
    if not file.exists():
        _remove_idle_stores(private_folder(file.parent).parent)
        os.close(open_private(file, os.O_CREAT))
    db = sqlite3.connect(file)
    try:
        version = db.execute("pragma user_version").fetchone()[0]
        if version == 0:
            db.executescript(_FORMAT_2)
        if version < _FORMAT:
            db.executescript(_FROM_2_TO_3)
    except sqlite3.DatabaseError as error:
        db.close()
        if not afresh or isinstance(error, sqlite3.OperationalError):
            raise
        file.replace(file.with_suffix(".damaged"))
        return _connect(file, afresh=False)
    if version > _FORMAT:
        db.close()
        raise NoHistory(f"{file} was written by a newer wisp (format {version}); upgrade wisp to use it")
    return db


def _remove_idle_stores(undo: Path) -> None:
    """Remove the stores of projects that no turn has touched for a month."""
    for file in undo.glob("*/history.db"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(file.parent)


@frozen
class _EditedFile:
    path: str
    before: str | None
    written: tuple[str, ...]


@frozen
class _LastTurn:
    turn: str
    files: tuple[_EditedFile, ...]
    version: Literal[1] = 1


def _take_over_journal(store: Store) -> None:
    """Read in format 1, which held one turn's edits: `journal.json`, and each old content under its digest."""
    journal = store.folder / "journal.json"
    if not journal.exists():
        return
    try:
        last = from_json(parse(journal.read_bytes()), _LastTurn)
    except Malformed:
        journal.replace(journal.with_suffix(".damaged"))
        return
    for file in last.files:
        now, content = read_version(file.path)
        mode = now.mode if now else stat.S_IFREG | 0o644
        if not (now and now.digest in file.written):
            now = Version(mode, "".join(file.written[-1:]), kept=False)
        old = Version(mode, file.before) if file.before else None
        store.keep(now, content)
        with suppress(OSError):
            store.keep(old, (store.folder / str(file.before)).read_bytes())
        store.add(last.turn, file.path, old, now, Origin.EDIT)
    store.db.commit()
    for name in (journal.name, *(file.before for file in last.files if file.before)):
        (store.folder / name).unlink(missing_ok=True)
