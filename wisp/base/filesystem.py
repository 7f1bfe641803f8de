"""Read and write files that are private to the user and shared between processes. Every function here blocks."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wisp.base.errors import WispError

_FILE_KINDS = {
    stat.S_IFDIR: "a directory",
    stat.S_IFCHR: "a character device",
    stat.S_IFBLK: "a block device",
    stat.S_IFIFO: "a FIFO",
    stat.S_IFSOCK: "a socket",
}


class NotRegularFile(WispError):
    """The path names a folder, a device, a FIFO or a socket."""


def private_folder(path: Path) -> Path:
    """Make `path` and any missing parents, each for the user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: str | Path, flags: int) -> int:
    """Open a file, creating it with mode 0600. Pass this as the `opener` of `open`."""
    return os.open(path, flags, 0o600)


def open_regular(path: Path) -> BinaryIO:
    """Open a regular file for reading. Anything else could block or never end, and is refused before it is opened."""
    kind = stat.S_IFMT(path.stat().st_mode)
    if kind != stat.S_IFREG:
        raise NotRegularFile(f"{path} is {_FILE_KINDS.get(kind, 'a special file')}, not a regular file")
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace `path` so that a reader, or a crash, finds the old content or the new and never a mix."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".wisp-", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            with suppress(OSError):  # It may be new, or its owner may not be ours to give.
                old = path.stat()
                os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the `.lock` sibling of `path` against other processes. The kernel frees it if this one dies."""
    private_folder(path.parent)
    with open(f"{path}.lock", "ab", opener=open_private) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def real_path(path: str | Path, base: Path) -> Path:
    """Make `path` absolute from `base`, with `~` expanded and links resolved as far as it exists."""
    return Path(os.path.realpath(os.path.join(base, os.path.expanduser(path))))


def is_below(path: str | Path, folder: Path) -> bool:
    """Say whether an absolute path lies inside `folder`. This is far quicker than `folder in path.parents`."""
    return str(path).rstrip("/").startswith(str(folder).rstrip("/") + "/")


def stamp_of(status: os.stat_result) -> str:
    """Make a stamp that tells one version of a file from another without reading it."""
    return f"{status.st_size}@{status.st_mtime_ns}"
