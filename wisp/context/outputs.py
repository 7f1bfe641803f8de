"""The output store, which keeps a tool's result whole when the model saw only a part.

Every function here blocks.
"""

import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from attrs import frozen

from wisp.audit.events.turns import OutputSweep
from wisp.base.filesystem import private_folder, write_atomically
from wisp.base.text import decode, encode
from wisp.base.wire import Malformed, from_json, parse, write_json
from wisp.journal.file import SECONDS_A_DAY, SWEEP_SECONDS

_LARGEST_OUTPUT = 16 << 20
_SWEPT_SESSIONS = 16  # At one start.
_PAIRS = ("-before.md", "-before.json", "-after.md", "-after.json")
_OWN_FILE = re.compile(r"[0-9a-f]{8}(\.json)?|\.wisp-.*\.tmp")


@frozen
class Kept:
    """What is known of a stored output. If it was `cut` to the store's limit, `total_bytes` is its real size."""

    id: str
    tool: str
    bytes: int
    lines: int
    sha256: str
    cut: bool
    total_bytes: int


@frozen
class OutputStore:
    """One audit session's outputs, each under the id of its call."""

    folder: Path

    def keep(self, call: str, tool: str, text: str, lost_bytes: int = 0) -> Kept:
        """Store the output of a call. `lost_bytes` are those that were never captured."""
        whole = encode(text)
        content, total = whole[:_LARGEST_OUTPUT], len(whole) + lost_bytes
        lines = content.count(b"\n") + 1
        kept = Kept(call, tool, len(content), lines, sha256(content).hexdigest(), total > len(content), total)
        write_atomically(private_folder(self.folder) / call, content)
        write_json(self.folder / f"{call}.json", kept)
        return kept

    def read(self, call: str) -> tuple[Kept, str] | None:
        """Return the stored output of a call, or `None` if it is not here."""
        if not _OWN_FILE.fullmatch(call):
            return None
        try:
            kept = from_json(parse((self.folder / f"{call}.json").read_bytes()), Kept)
            return kept, decode((self.folder / call).read_bytes())
        except (OSError, Malformed):
            return None


def sweep(root: Path, days: int) -> OutputSweep | None:
    """Remove the outputs of sessions unused for `days`. It runs at start-up, so it leaves a backlog for later."""
    if not days or not root.is_dir():
        return None
    deadline = time.monotonic() + SWEEP_SECONDS
    oldest = time.time() - days * SECONDS_A_DAY
    removed = freed = deferred = 0
    for folder in root.iterdir():
        with suppress(OSError):  # Another process may be sweeping too.
            if folder.is_symlink() or folder.stat().st_mtime > oldest:
                continue
            if removed == _SWEPT_SESSIONS or time.monotonic() > deadline:
                deferred += 1
                continue
            files = {file: file.lstat() for file in folder.iterdir() if _OWN_FILE.fullmatch(file.name)}
            if any(status.st_mtime > oldest for status in files.values()):
                continue
            for file, status in files.items():
                file.unlink()
                freed += status.st_size
            if files:
                removed += 1
            folder.rmdir()
    if not removed and not deferred:
        return None
    return OutputSweep(removed, freed, deferred)


def sweep_pairs(folder: Path, days: int) -> None:
    """Remove the contexts saved around a condensing that are older than `days`, but none that a person saved."""
    if not days:
        return
    deadline = time.monotonic() + SWEEP_SECONDS
    oldest = time.time() - days * SECONDS_A_DAY
    for path in folder.glob("*-condensation*-*"):
        if time.monotonic() > deadline:
            return
        with suppress(OSError):
            if path.name.endswith(_PAIRS) and path.lstat().st_mtime <= oldest:
                path.unlink()
