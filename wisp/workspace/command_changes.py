"""Finding out what a command changed, by a look at the project before it and another after it.

What the person saves between two commands is thus no part of any turn. A scan covers most of the project. Of the
folders that it passes over, some files are watched for as long as a command runs. Functions block unless `async`.
"""

import json
import marshal
import math
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import trio
from attrs import frozen

from actors import cleanup
from wisp.base.errors import WispError
from wisp.base.filesystem import is_below
from wisp.workspace.files import could_be_a_file, is_part_of_project, tracked_paths
from wisp.workspace.history import History
from wisp.workspace.named_paths import (
    MOST_COPIED_BYTES,
    Allowance,
    NamedPaths,
    TooMuchToCopy,
    cannot_restore,
    is_covered,
    paths_named,
    walk,
)
from wisp.workspace.snapshots import LARGEST_FILE, PASSED_OVER, Index, TooManyFiles, TreeScan, Version, read_version
from wisp.workspace.undo_folder import Lease, is_held
from wisp.workspace.undo_store import KEPT_BYTES, Checkpoint, Origin, Store
from wisp.workspace.usual_check import is_a_usual_check

_ORPHAN_SECONDS = 3600
_MOST_MENTIONED_BYTES = 128 << 20
_MOST_UNCOPIED_FILES = 10_000
_BUILD_FOLDERS = frozenset(
    {"bin", "build", "coverage", "dist", "htmlcov", "lib", "log", "logs", "obj", "out", "target", "tmp", "_build"}
)

# For each path that has changed, what it was and what it is.
_Found = dict[str, tuple[Version | None, Version | None]]


@frozen
class _Command:
    """One that has begun and not ended. If it is not `alive`, its wisp was killed.

    Its line says that it will change the `written` paths. One that `only_builds` is a usual test, build or lint.
    """

    lease: str
    turn: str
    written: tuple[str, ...]
    only_builds: bool
    alive: bool

    def names(self, path: str) -> bool:
        return any(path == top or path.startswith(f"{top}/") for top in self.written)


@asynccontextmanager
async def recording(history: History, turn: str, line: str, directory: Path) -> AsyncIterator[list[str]]:
    """Record what changes during the block as the work of the command `line`.

    The command runs even if that cannot be done, or not in full. The list then holds the reasons.
    """
    problems: list[str] = []
    lease = None
    try:
        try:
            lease = await trio.to_thread.run_sync(begin_command, history, turn, line, directory, problems)
        except (WispError, OSError) as error:
            problems.append(f"undo will not cover this command: {error}")
        yield problems
    finally:
        if lease:
            with cleanup(math.inf):
                try:
                    await trio.to_thread.run_sync(end_command, history, lease)
                except (WispError, OSError) as error:
                    problems.append(f"undo will not cover this command: {error}")


def begin_command(history: History, turn: str, line: str, directory: Path, problems: list[str]) -> Lease:
    named, only_builds = paths_named(line, directory), is_a_usual_check(line, directory)
    with history.open(afresh=True) as store:
        scanned = look(store)
        if not scanned:
            problems.append("undo covers only the files that this command names, since the project has too many")
            store.add(turn, str(history.project), PASSED_OVER, None, Origin.UNSURE)
        written = _copy_what_is_named(store, named, scanned, problems)
        _watch_ignored_folders(store, scanned)
        lease = Lease.take(history.folder)
        row = (turn, lease.path.name, time.time(), json.dumps({"paths": written, "onlyBuilds": only_builds}))
        store.db.execute("insert into commands values (null, ?, ?, ?, ?)", row)
    return lease


def end_command(history: History, lease: Lease) -> None:
    try:
        with history.open() as store:
            look(store, ending=lease.path.name)
    except BaseException:
        lease.abandon()
        raise
    lease.release()


def look(store: Store, ending: str | None = None) -> Index:
    """Bring the store up to date, and put what has changed down to the commands that are running.

    `ending` is the lease of one that is now over. Returns the folders that were scanned: none, if there are too many.
    """
    commands = _commands(store)
    scanned, by_scan = _scan(store)
    found = _without_folders_passed_over(by_scan) | _watched_changes(store, commands, scanned, by_scan)
    cut_off = _edited_by_a_killed_wisp(store)
    for path, (old, new) in found.items():
        for turn, origin in _blame(path, old, new, commands).items():
            store.add(turn, path, old, new, Origin.UNSURE if path in cut_off else origin)

    store.db.execute("delete from commands where lease = ?", (ending,))
    had_copies = store.one("select count(*) from watched where kept")
    for (lease,) in store.db.execute("select lease from commands").fetchall():
        if not any(command.alive and command.lease == lease for command in commands):
            store.db.execute("delete from commands where lease = ?", (lease,))
    if not store.one("select count(*) from commands"):
        store.db.execute("delete from watched where true")
        store.prune_copies()
    if found or had_copies:
        store.prune(sweep=bool(had_copies or not commands))
    return scanned


def _commands(store: Store) -> list[_Command]:
    """Those that are running. One whose wisp was killed counts once more, if it is recent."""
    found = []
    for lease, turn, started, written in store.db.execute("select lease, turn, started, written from commands"):
        alive, about = is_held(store.folder, str(lease)), dict(json.loads(written))
        paths = tuple(about.get("paths", ()))
        if alive or paths or time.time() - started < _ORPHAN_SECONDS:
            found.append(_Command(lease, turn, paths, about.get("onlyBuilds", False), alive))
    return found


def _edited_by_a_killed_wisp(store: Store) -> set[str]:
    """Return the files that abandoned transactions edited.

    Their wisp may have written or restored one, and died before it could record that.
    """
    rows = store.db.execute("select turn, after, lease from transactions").fetchall()
    starts = [Checkpoint(turn, after) for turn, after, lease in rows if not is_held(store.folder, lease)]
    return {str(change.path) for start in starts for change in store.changes(start, Origin.EDIT)}


def _blame(path: str, old: Version | None, new: Version | None, commands: list[_Command]) -> dict[str, Origin]:
    """Return the turns whose commands may have changed `path`, each with how sure that is."""
    naming = [command for command in commands if command.names(path)]
    # A file that has appeared since a kill is far likelier to be the person's, and nothing is lost by leaving it.
    suspects = naming or [command for command in commands if command.alive or old]
    turns = {command.turn for command in suspects}
    was_watched = all(command.alive for command in suspects)
    if len(turns) == 1 and naming and (was_watched or new is None):
        return dict.fromkeys(turns, Origin.NAMED)
    # Tests and builds seldom write what a person does, and last long enough for a save.
    is_likelier_a_save = all(command.only_builds for command in suspects) and _is_written_by_people(path)
    if len(turns) == 1 and was_watched and not is_likelier_a_save:
        return dict.fromkeys(turns, Origin.SEEN)
    return dict.fromkeys(turns, Origin.UNSURE)


def _is_written_by_people(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith(".env") or (not name.startswith(".") and could_be_a_file(name))


def _scan(store: Store) -> tuple[Index, _Found]:
    known = store.one("select folders from survey")
    scan = TreeScan(marshal.loads(known) if known else {}, frozenset([str(store.folder.parents[1])]))
    try:
        scan.look(store.project)
    except TooManyFiles:
        if known:  # Or what changes until the project is small again would be put down to one command.
            store.db.execute("delete from survey")
            store.db.execute("delete from files")
        return {}, {}
    found = _read_suspects(store, scan)
    if scan.index != scan.known:
        store.db.execute("replace into survey values (1, ?)", (marshal.dumps(scan.index),))
    return scan.index, found if known else {}


def _read_suspects(store: Store, scan: TreeScan) -> _Found:
    """Read the paths that may have changed, the smallest first while there is room, and return those that have."""
    found: _Found = {}
    if not scan.suspects:
        return found
    room = KEPT_BYTES - (store.one("select sum(size) from files") or 0)
    for path in sorted(scan.suspects, key=scan.suspects.__getitem__):
        old, new, content = store.last_seen("files", path), None, b""
        room += old.size if old else 0
        if os.path.dirname(path) in scan.index:
            # One that was not kept is known by its size and time, and is only read if those differ.
            new, content = read_version(path, -1) if old and not old.kept else (None, b"")
            if new is None or new != old:
                new, content = read_version(path, min(LARGEST_FILE, room))
        if new and path in scan.passed_over:
            new = PASSED_OVER
        room -= new.size if new else 0
        if new != old:
            store.keep(new, content)
            store.note("files", path, new)
            found[path] = old, new
        if new == PASSED_OVER and old != new:
            below = os.fsencode(path)
            store.db.execute("delete from files where path between ? and ?", (below + b"/", below + b"/\xff"))
    return found


def _without_folders_passed_over(found: _Found) -> _Found:
    """What is in a folder has not come or gone just because the folder has begun or ceased to be passed over."""
    folders = [
        Path(path)
        for path, (old, new) in found.items()
        if old and new and old.is_folder and new.is_folder and PASSED_OVER in (old, new)
    ]
    return {
        path: versions
        for path, versions in found.items()
        if not any(path == str(folder) or is_below(path, folder) for folder in folders)
    }


def _watched_changes(store: Store, commands: list[_Command], scanned: Index, by_scan: _Found) -> _Found:
    watched = store.all_watched()
    allowance = Allowance(MOST_COPIED_BYTES)
    for top in {top for command in commands for top in command.written}:
        with suppress(TooMuchToCopy):  # All that was there is watched already, so the rest is new.
            for path in allowance.take(top):
                is_new_folder = by_scan.get(path) == (None, PASSED_OVER)
                if is_new_folder or not (path in by_scan or _is_scanned(path, scanned)):
                    watched.setdefault(path, None)
    found: _Found = {}
    for path, old in watched.items():
        new, content = read_version(path, -1 if old and not old.kept else LARGEST_FILE)
        if new != old:
            store.keep(new, content)
            store.note("watched", path, new)
            found[path] = old, new
    return found


def _is_scanned(path: str, scanned: Index) -> bool:
    if os.path.isdir(path) and not os.path.islink(path):
        return path in scanned
    return os.path.dirname(path) in scanned


def _copy_what_is_named(store: Store, named: NamedPaths, scanned: Index, problems: list[str]) -> list[str]:
    """Copy the named files that the scan has not kept. Returns the written paths of which all is now known."""
    allowance, written = Allowance(MOST_COPIED_BYTES), []
    for top in named.written:
        if is_covered(top, store.project):
            try:
                _copy(store, allowance.take(top), scanned)
            except (TooMuchToCopy, OSError) as error:
                problems.append(cannot_restore(top, store.project, getattr(error, "strerror", None) or str(error)))
            else:
                written.append(top)
    allowance = Allowance(_MOST_MENTIONED_BYTES)
    for top in named.mentioned:
        is_worth_it = top not in scanned and top != str(store.project) and not _is_built(top, store.project)
        if is_covered(top, store.project) and is_worth_it:
            with suppress(TooMuchToCopy, OSError):
                _copy(store, allowance.take(top), scanned)
    return written


def _copy(store: Store, paths: Iterable[str], scanned: Index) -> None:
    for path in paths:
        if _is_scanned(path, scanned):
            version = store.last_seen("files", path)
        else:
            version, content = read_version(path)
            store.keep(version, content)
            store.note("watched", path, version)
        if version and version.is_file and not version.kept:
            store.keep_copy(path, version)


def _watch_ignored_folders(store: Store, scanned: Index) -> None:
    """Copy the files there that git tracks. Note the others' sizes and times, so that a loss is at least known."""
    rows = store.db.execute("select path from files where mode = ? and not kept", (PASSED_OVER.mode,))
    folders = [folder for (path,) in rows if is_covered(folder := os.fsdecode(path), store.project)]
    if not folders:
        return
    allowance, prefixes = Allowance(_MOST_MENTIONED_BYTES), tuple(f"{folder}/" for folder in folders)
    for path in tracked_paths(store.project):
        if path.startswith(prefixes) and not os.path.isdir(path):
            with suppress(TooMuchToCopy, OSError):
                _copy(store, allowance.take(path), scanned)
    watched = store.all_watched()
    own = [folder for folder in folders if folder != str(store.folder.parents[1])]
    for path in islice(
        _files_in(folder for folder in own if not _is_built(folder, store.project)), _MOST_UNCOPIED_FILES
    ):
        if path not in watched:
            store.note("watched", path, read_version(path, -1)[0])


def _files_in(folders: Iterable[str]) -> Iterator[str]:
    for path in chain.from_iterable(map(walk, folders)):
        if os.path.isfile(path) and not path.endswith((".log", ".pyc")):
            yield path


def _is_built(path: str, project: Path) -> bool:
    """Whether `path` is a folder that a build or an installer makes again, going by its name and its marks."""
    if not os.path.isdir(path):
        return False
    top = Path(path).relative_to(project).parts
    if any(name in _BUILD_FOLDERS or name.startswith(".") or name.endswith(("cache", ".egg-info")) for name in top):
        return True
    return not is_part_of_project(path, None)
