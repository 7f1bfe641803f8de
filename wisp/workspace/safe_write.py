"""Writing a file of the project so that only its content changes. All of it blocks."""

import errno
import importlib.util
import os
import stat
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular

DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT)


class SavedMeanwhile(WispError):
    """Someone else wrote the file first, and it was left as they wrote it."""


def write_file(path: Path, before: bytes | None, after: bytes, *, even_if_full: bool = False) -> None:
    """Change a file's content from `before` to `after`. A `before` of None makes a new file. Raises `SavedMeanwhile`.

    The file is replaced in one step, unless that would part it from its hard links or its extended attributes. With
    `even_if_full`, it is also overwritten in place when the disk has no room for a second copy.
    """
    if before is None:
        _replace(path, None, after)
    elif path.lstat().st_nlink > 1 or sys.platform == "darwin":  # There, Python cannot copy extended attributes.
        _overwrite(path, before, after)
    else:
        try:
            _replace(path, before, after)
        except OSError as error:
            if not (even_if_full and error.errno in DISK_IS_FULL):
                raise
            _overwrite(path, before, after)
    drop_bytecode(path)


def is_half_written(content: bytes, one: bytes, other: bytes) -> bool:
    """Whether `content` is what a kill leaves between overwriting one version with the other and cutting it short."""
    return content in (one + other[len(one) :], other + one[len(other) :])


def temporary_for(path: Path) -> Path:
    """Where the next content of `path` is prepared. The name is fixed, so that one left by a kill can be found."""
    return path.with_name(f".wisp-{sha256(os.fsencode(path.name)).hexdigest()[:8]}.tmp")


def drop_bytecode(path: Path) -> None:
    """Remove what Python has compiled from `path`, which it would trust after a change of equal size in one second."""
    if path.suffix != ".py":
        return
    cache = Path(importlib.util.cache_from_source(path)).parent
    with suppress(OSError):
        for name in os.listdir(cache):
            if name.startswith(f"{path.stem}.") and name.endswith(".pyc"):
                (cache / name).unlink()


def _replace(path: Path, before: bytes | None, after: bytes) -> None:
    temporary = temporary_for(path)
    temporary.unlink(missing_ok=True)
    mode = 0o666 if before is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(after)
            file.flush()
            if before is not None:
                _copy_attributes(path, file.fileno())
            os.fsync(file.fileno())
        # Last of all, so that a save during the slow steps above is seen.
        if not _holds(path, before):
            raise SavedMeanwhile(f"{path.name} was saved by someone else just now")
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _overwrite(path: Path, before: bytes, after: bytes) -> None:
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
        if file.read() != before:
            raise SavedMeanwhile(f"{path.name} was saved by someone else just now")
        descriptor = file.fileno()
        # What is new goes first: if the disk has no room for it, nothing of the old content has been touched.
        try:
            _write_at(descriptor, after[len(before) :], len(before))
        except OSError:
            os.ftruncate(descriptor, len(before))
            raise
        _write_at(descriptor, after[: len(before)], 0)
        os.ftruncate(descriptor, len(after))
        os.fsync(descriptor)


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], offset + written)


def _holds(path: Path, content: bytes | None) -> bool:
    if content is None:
        return not os.path.lexists(path)
    try:
        with open_regular(path) as file:
            return file.read(len(content) + 1) == content
    except FileNotFoundError:
        return False


def _copy_attributes(source: Path, descriptor: int) -> None:
    """Give the open file the owner, mode and extended attributes of `source`, as far as they are ours to give."""
    status = source.stat()
    with suppress(OSError):
        os.fchown(descriptor, status.st_uid, status.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(source):
                with suppress(PermissionError):
                    os.setxattr(descriptor, name, os.getxattr(source, name))
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
