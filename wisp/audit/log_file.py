"""The audit log on disk. Any number of processes may append to it and rotate it."""

import fcntl
import os
from pathlib import Path

from attrs import frozen

from wisp.base.filesystem import locked, open_private


@frozen
class AuditFile:
    """The live file is rotated when it reaches `max_bytes`, and `keep` older files are kept."""

    path: Path
    max_bytes: int
    keep: int

    def append(self, line: bytes) -> None:
        """Append a line, and rotate the files first if it does not fit. It blocks."""
        with locked(self.path):
            if not self._append_if_it_fits(line):
                self._rotate()
                self._append_if_it_fits(line)

    def append_at_once(self, line: bytes) -> bool:
        """Append a line unless that means a wait, as for the lock or a rotation. Return whether it was written."""
        try:
            lock = os.open(f"{self.path}.lock", os.O_WRONLY)
        except OSError:
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return self._append_if_it_fits(line)
        except BlockingIOError:
            return False
        finally:
            os.close(lock)

    def _append_if_it_fits(self, line: bytes) -> bool:
        # Opened for each line, under the lock, since another process may have rotated it since the last.
        file = open_private(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT)
        try:
            size = os.fstat(file).st_size
            if size and size + len(line) > self.max_bytes:
                return False
            # A writer that was killed, or met a full disk, leaves half a line, which must not spoil this one.
            if size and os.pread(file, 1, size - 1) != b"\n":
                line = b"\n" + line
            while line:
                written = os.write(file, line)
                line = line[written:]
            return True
        finally:
            os.close(file)

    def _rotate(self) -> None:
        for number, path in numbered_files(self.path):
            if number >= self.keep:
                path.unlink()
            else:
                path.rename(self.path.with_suffix(f".{number + 1}.jsonl"))


def numbered_files(live: Path) -> list[tuple[int, Path]]:
    """Return the log's files with their numbers, oldest first. The live one is number 0."""
    files = [(0, live)] if live.exists() else []
    for path in live.parent.glob(f"{live.stem}.*.jsonl"):
        number = path.suffixes[0].removeprefix(".")
        if number.isdecimal():
            files.append((int(number), path))
    return sorted(files, reverse=True)
