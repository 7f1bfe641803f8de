"""Landlock: the kernel takes the rights to read and write away, except beneath the paths that are granted."""

import os
from collections.abc import Iterator
from contextlib import suppress
from enum import IntFlag
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.filesystem import private_folder
from wisp.shell.access import hidden
from wisp.shell.confinement import Confinement
from wisp.shell.process import Launch
from wisp.shell.sandboxes.sandbox import Unavailable
from wisp.shell.sandboxes.sockets import powerful_sockets, socket_filter
from wisp.shell.syscalls import landlock_version


class Right(IntFlag):
    """The kernel's `LANDLOCK_ACCESS_FS_…` bits, joined where wisp always uses several together."""

    WRITE = 1 << 1
    READ = 1 << 2
    REMOVE = 1 << 4 | 1 << 5
    MAKE = 1 << 7 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 12
    MAKE_DEVICE = 1 << 6 | 1 << 11
    MOVE = 1 << 13
    TRUNCATE = 1 << 14
    CONNECT = 1 << 16


_ON_A_FILE = Right.WRITE | Right.TRUNCATE
_ON_A_FOLDER = _ON_A_FILE | Right.REMOVE | Right.MAKE | Right.MOVE
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The versions that brought each feature. Before the first, any file that the user owns can be emptied.
_TRUNCATE_VERSION, _SCOPES_VERSION, _CONNECT_VERSION = 3, 6, 9

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts")
_SHARED_MEMORY = Path("/dev/shm")
_HARMLESS_SOCKETS = ("/run/nscd", "/run/systemd/resolve", "/run/systemd/journal", "/run/postgresql", "/run/mysqld")


def scopes() -> int:
    """Return the flags that keep signals and abstract sockets within the command, or 0 if the kernel has none."""
    return _ABSTRACT_SOCKETS_AND_SIGNALS if landlock_version() >= _SCOPES_VERSION else 0


@frozen
class Landlock:
    name = "Landlock"
    denials = ("Permission denied",)
    hides_processes = False

    def gaps(self) -> list[str]:
        gaps = [
            "a repository's hooks and config stay writable",
            "modes and times of files can be changed anywhere",
            "the names of hidden files can be listed, and a store inside a writable folder stays readable",
        ]
        if landlock_version() < _CONNECT_VERSION:
            gaps.append("sockets such as Docker's and the session bus stay open")
        if not scopes():
            gaps.append("your other processes can be signalled")
        return gaps

    def wrap(self, launch: Launch, confinement: Confinement) -> Launch:
        """Return the launch with the rules that the warden applies before it starts the command."""
        version = landlock_version()
        if version < _TRUNCATE_VERSION:
            raise Unavailable("it needs Linux 6.2 or later" if version else "the kernel does not offer it")
        grants = _file_grants(confinement)
        handled = Right.READ | _ON_A_FOLDER | Right.MAKE_DEVICE
        if version >= _CONNECT_VERSION:
            handled |= Right.CONNECT
            grants += [(place, Right.CONNECT) for place in _open_sockets(confinement)]
        environment = dict(launch.environment)
        # No new file can be made beside a path that is left out of a grant, so the command gets another TMPDIR.
        left_out = (confinement.home.root, *confinement.access.unreadable)
        if any(path.is_relative_to(confinement.temporary) for path in left_out):
            environment["TMPDIR"] = str(private_folder(confinement.cache / "tmp"))
        return evolve(
            launch,
            environment=environment,
            ruleset=(int(handled), scopes(), [(path, int(rights)) for path, rights in grants]),
            seccomp=b"" if confinement.network == "all" else socket_filter(confinement.network),
            local_sockets=confinement.network == "local",
        )


def _file_grants(confinement: Confinement) -> list[tuple[str, Right]]:
    """List the paths beneath which a command may write or read, each with its rights."""
    writable: list[str] = []
    for root in (*confinement.prepare(), _SHARED_MEMORY):
        writable += _all_but([str(confinement.home.root)], str(root))
    grants = [(place, _ON_A_FOLDER if os.path.isdir(place) else _ON_A_FILE) for place in writable]

    # A file made beside an unreadable one could not be read either, so only a command that makes none has any.
    unreadable = [str(path) for path in confinement.access.unreadable]
    for place in writable:
        grants += [(part, Right.READ) for part in _all_but(unreadable, place)]
    grants += [(place, Right.READ) for place in _all_but([str(path) for path in hidden(confinement)], "/")]
    grants += [(device, _ON_A_FILE) for device in _DEVICES]
    return grants


def _all_but(left_out: list[str], root: str) -> Iterator[str]:
    """Yield the paths that cover all of `root` except for `left_out`.

    Landlock's rules can only grant, so a folder above a path that is left out is granted one entry at a time.
    """
    start = root.rstrip("/") + "/"
    inside = [path for path in left_out if path.startswith(start)]
    if not inside:
        if root not in left_out:
            yield root
        return
    # These entries are known even if the folder cannot be listed.
    entries = {start + path[len(start) :].partition("/")[0] for path in inside}
    with suppress(OSError):
        entries.update(entry.path for entry in os.scandir(root) if not entry.is_symlink())
    for entry in entries:
        yield from _all_but(inside, entry)


def _open_sockets(confinement: Confinement) -> list[str]:
    """List the folders in which a command may connect to servers that it did not start."""
    shut = [confinement.temporary, Path("/tmp"), *powerful_sockets(confinement)]
    roots = [root for root in confinement.roots if not any(path.is_relative_to(root) for path in shut)]
    return [*(str(root) for root in roots if os.path.realpath(root) == str(root)), *_HARMLESS_SOCKETS]
