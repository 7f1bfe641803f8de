"""The log on disk: appending with rotation, among any number of processes."""

import fcntl
import os
from pathlib import Path

from attrs import frozen

from wisp.base.files import locked, open_private


@frozen
class AuditFile:
    path: Path
    max_bytes: int
    keep: int

    def append(self, line: bytes) -> None:
        with locked(self.path):
            if not self._append_if_it_fits(line):
                self._rotate()
                self._append_if_it_fits(line)

    def append_at_once(self, line: bytes) -> bool:
        """False, with nothing written, if it would mean a wait: for the lock, a rotation or a missing folder."""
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
            rest = b"\n" + line if size and os.pread(file, 1, size - 1) != b"\n" else line
            while rest:
                rest = rest[os.write(file, rest) :]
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
    """The log's files, oldest first. The live one is number 0."""
    rotated = [(path.suffixes[0][1:], path) for path in live.parent.glob(f"{live.stem}.*.jsonl")]
    files = [(int(number), path) for number, path in rotated if number.isdecimal()]
    return sorted(files, reverse=True) + ([(0, live)] if live.exists() else [])
