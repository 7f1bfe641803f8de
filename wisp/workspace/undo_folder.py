"""The small files beside a project's record of changes: leases on work under way, and notices for conversations.

Every start looks here, so none of it needs SQLite. All of it blocks.
"""

import fcntl
import os
from collections.abc import Container
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, Self

from attrs import frozen

from wisp.base.filesystem import open_private, private_folder, write_atomically
from wisp.base.text import decode, encode
from wisp.base.wire import short_id
from wisp.config.home import Home
from wisp.journal.entries import PromptEntry
from wisp.journal.record import Record


def undo_folder(home: Home, project: Path) -> Path:
    return home.undo / sha256(bytes(project.resolve())).hexdigest()[:16]


@frozen
class Lease:
    """A locked file that shows some work to be alive. The kernel frees it when its process dies, however that is."""

    path: Path
    file: BinaryIO

    @classmethod
    def take(cls, folder: Path) -> Self:
        path = private_folder(folder / "leases") / f"lease-{short_id()}"
        file = open(path, "xb", opener=open_private)  # noqa: SIM115 (it stays open for as long as the work lasts)
        fcntl.flock(file, fcntl.LOCK_EX)
        return cls(path, file)

    def release(self) -> None:
        """End the lease, once its work has finished and needs no cleaning up."""
        self.path.unlink(missing_ok=True)
        self.file.close()

    def abandon(self) -> None:
        """Leave the work for the next start to clean up, as a crash would."""
        self.file.close()


def is_held(folder: Path, lease: str) -> bool:
    try:
        with open(folder / "leases" / lease, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def abandoned_leases(folder: Path) -> list[Path]:
    return [folder / "leases" / name for name in _names_in(folder / "leases") if not is_held(folder, name)]


def turns_of(record: Record) -> set[str]:
    """Return the ids by which the undo record knows a conversation's turns."""
    return {item.content.turn_id for item in record.items if isinstance(item.content, PromptEntry)}


def leave_notice(folder: Path, turn: str, text: str) -> None:
    """Keep `text` for the conversation that took `turn`, which may be in another process or not running at all."""
    write_atomically(private_folder(folder / "notices") / turn, encode(text))


def take_notices(folder: Path, turns: Container[str]) -> list[str]:
    """Return the notices about these turns, and delete them, so that each is given only once."""
    texts = []
    for name in _names_in(folder / "notices"):
        if name in turns:
            with suppress(OSError):
                texts.append(decode((folder / "notices" / name).read_bytes()))
                (folder / "notices" / name).unlink()
    return texts


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
