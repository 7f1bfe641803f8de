"""A journal on disk: a header line that gives the format, then one line of JSON for each entry.

Every function here blocks.
"""

import fcntl
import logging
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Self, get_args

from attrs import define, field, fields

from wisp.base.errors import UsageError, WispError
from wisp.base.filesystem import open_private, private_folder
from wisp.base.text import encode, human_size
from wisp.base.wire import Malformed, compact, from_json, now, parse, short_id
from wisp.journal.entries import JournalEntry
from wisp.journal.record import Record

logger = logging.getLogger("wisp.journal")

# Each format only adds to the one before, so one reader serves them all. Format 3 added plans and outcomes. Format 4
# added decisions between calls, and the fields from which audit events are made.
VERSION = 4

SECONDS_A_DAY = 86_400
# Old files are removed at start-up, so a backlog that would take longer than this waits for the next start.
SWEEP_SECONDS = 0.1

_NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)


class JournalInUse(WispError):
    """Another process, or another thread of this one, has the journal open."""


def folder_for(root: Path, directory: Path) -> Path:
    """Return the folder of a project's journals. Each project has its own, so names in two projects never clash."""
    return root / sha256(bytes(directory)).hexdigest()[:16]


def path_for(root: Path, directory: Path, name: str) -> Path:
    return folder_for(root, directory) / f"{check_name(name)}.jsonl"


def check_name(name: str) -> str:
    """Return `name`, or raise `UsageError` if it cannot be the name of a journal's file."""
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a thread; use up to 100 letters, digits, dots, dashes or _")
    return name


def fresh_name() -> str:
    return f"{now().astimezone():%Y%m%d-%H%M%S}-{short_id()}"


def entry_from(data: object) -> JournalEntry:
    """Return the entry that parsed JSON holds. Raises `Malformed`."""
    kind = str(data.get("kind")) if isinstance(data, dict) else ""
    if kind not in _entry_classes():
        raise Malformed("an entry is of no known kind")
    return from_json(data, _entry_classes()[kind])


@cache
def _entry_classes() -> dict[str, type[JournalEntry]]:
    return {fields(each).kind.default: each for each in get_args(JournalEntry)}


def whole_lines(content: bytes) -> list[bytes]:
    """Split a journal into lines. What follows the last line break was cut off by a kill or a full disk."""
    return content.split(b"\n")[:-1]


def read(path: Path) -> tuple[list[JournalEntry], Record]:
    """Return a journal's entries and their record. It takes no lock, so another process may be writing."""
    return _decode(path, path.read_bytes())


def _decode(path: Path, content: bytes) -> tuple[list[JournalEntry], Record]:
    entries: list[JournalEntry] = []
    record = Record()
    for number, line in enumerate(whole_lines(content), 1):
        try:
            if number == 1:
                _check_version(path, parse(line))
            elif line.strip():
                entry = entry_from(parse(line))
                entries.append(entry)
                record = record.after(entry)
        except Malformed as error:
            cause = str(error).partition("; ")[0]
            raise WispError(f"line {number} of {path} is damaged: {cause}. Repair it, or move the file away.") from None
    return entries, record


def _check_version(path: Path, header: object) -> None:
    version = header.get("version") if isinstance(header, dict) else None
    if not isinstance(version, int):
        raise Malformed("it gives no version")
    if version > VERSION:
        raise WispError(f"{path} was written by a newer wisp (format {version}); upgrade wisp to resume it")


@define
class JournalFile:
    """A journal that is open for appending, and locked against other writers until it is closed or its process dies."""

    path: Path
    max_bytes: int
    _descriptor: int
    _size: int
    # What could not be written goes ahead of the next entry, so that the file never has a gap.
    _unwritten: bytearray = field(factory=bytearray)
    _failing: bool = False

    @classmethod
    def open(cls, path: Path, directory: Path, max_bytes: int) -> tuple[Self, list[JournalEntry], Record]:
        """Open or create a journal of the project in `directory`, and return it with all that it already holds."""
        descriptor = _open_locked(path)
        try:
            with open(descriptor, "rb", closefd=False) as file:
                content = file.read()
            entries, record = _decode(path, content)
            size = content.rfind(b"\n") + 1
            if size < len(content):
                os.ftruncate(descriptor, size)
        except BaseException:
            os.close(descriptor)
            raise
        header = b""
        if size == 0:
            header = encode(compact({"version": VERSION, "directory": directory}) + "\n")
        return cls(path, max_bytes, descriptor, size, bytearray(header)), entries, record

    def append(self, entries: Iterable[JournalEntry]) -> None:
        """Write entries at the end. A failure is only logged, since the thread can go on in memory."""
        if self._is_full():
            return
        self._unwritten += b"".join(entry.encoded + b"\n" for entry in entries)
        if self._is_full():
            limit = human_size(self.max_bytes)
            logger.error(
                "%s has reached journal.maxBytes (%s), so the rest of the thread is not kept", self.path, limit
            )
            return
        try:
            self._flush()
        except OSError as error:
            if not self._failing:
                logger.error("the journal could not be written: %s", error)
            self._failing = True
        else:
            self._failing = False

    def _is_full(self) -> bool:
        return self._size + len(self._unwritten) > self.max_bytes

    def _flush(self) -> None:
        while self._unwritten:
            written = os.write(self._descriptor, self._unwritten)
            self._size += written
            del self._unwritten[:written]

    def close(self, *, keep: bool = True) -> None:
        """Release the lock, and remove the file unless it is to be kept. Closing it again does nothing."""
        if self._descriptor < 0:
            return
        self.append(())  # A last try at what is unwritten.
        if not keep:
            with suppress(OSError):
                self.path.unlink()
        os.close(self._descriptor)
        self._descriptor = -1


def _open_locked(path: Path) -> int:
    while True:
        private_folder(path.parent)
        descriptor = open_private(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            message = f"the thread {path.stem} is open elsewhere; close it there first, or use another"
            raise JournalInUse(message) from None
        except OSError:
            os.close(descriptor)
            raise
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)  # The file was removed between the opening and the locking.


def retire(path: Path) -> None:
    """Free a journal's name for a new thread. The old one can still be resumed, under a fresh name."""
    descriptor = _open_locked(path)
    try:
        if os.fstat(descriptor).st_size:
            path.rename(path.with_stem(fresh_name()))
        else:
            path.unlink()
    finally:
        os.close(descriptor)


def sweep(root: Path, days: int, max_bytes: int) -> None:
    """Remove the journals unused for `days`, then the oldest until all fit `max_bytes`. An open one is left alone."""
    found = []
    for path in root.glob("*/*.jsonl"):
        with suppress(OSError):  # Another process may be sweeping too.
            status = path.lstat()
            found.append((status.st_mtime, status.st_size, path))
    excess = sum(size for _, size, _ in found) - max_bytes
    deadline = time.monotonic() + SWEEP_SECONDS
    for modified, size, path in sorted(found):
        is_old = days > 0 and modified < time.time() - days * SECONDS_A_DAY
        if not is_old and excess <= 0:
            return
        if time.monotonic() > deadline:
            return
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
            excess -= size
