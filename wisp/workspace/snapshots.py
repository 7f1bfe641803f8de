"""What is in a project's folder, and what has changed there since the last look. All of it blocks.

It does not use git, which would obey whatever config a command left in the tree, and passes over nested repositories.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from attrs import define, field, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, stamp_of
from wisp.workspace.files import IgnoreRules, is_part_of_project

LARGEST_FILE = 16 << 20
MOST_FILES = 50_000

_SETTLED_NANOSECONDS = 2_000_000_000  # A coarse clock gives a second change within this the same time.
_UNSETTLED = -1

# For each folder: its own change time, the names in it, their change times, and the folders among them to enter.
Index = dict[str, tuple[int, list[str], list[int], list[str]]]


class TooManyFiles(WispError):
    pass


@frozen
class Version:
    """What a path held. Unless it is `kept`, the digest only tells one version from another.

    `modified` is in nanoseconds, and 0 where it is not known.
    """

    mode: int
    digest: str = ""
    size: int = 0
    kept: bool = True
    modified: int = field(default=0, eq=False)

    @classmethod
    def of(cls, content: bytes, mode: int, modified: int = 0) -> "Version":
        return cls(mode, sha256(content).hexdigest(), len(content), modified=modified)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


PASSED_OVER = Version(stat.S_IFDIR, kept=False)  # A folder that a scan does not enter.


def same(one: Version | None, other: Version | None) -> bool:
    """Whether two versions agree in kind and content. A change of permissions is no reason to leave a file."""
    if one and other:
        return one.digest == other.digest and one.is_link == other.is_link
    return one is other


def read_version(path: str | Path, largest: int = LARGEST_FILE) -> tuple[Version | None, bytes]:
    """What is at `path` now, and its content if that can be kept. A link's content is where it leads."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None, b""
    if stat.S_ISDIR(status.st_mode):
        return Version(status.st_mode), b""
    with suppress(OSError, WispError):
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(os.readlink(path))
            return Version.of(content, status.st_mode), content
        if status.st_size <= largest:
            with open_regular(Path(path)) as file:
                content = file.read(status.st_size)
            return Version.of(content, status.st_mode, status.st_mtime_ns), content
    return Version(status.st_mode, stamp_of(status), kept=False), b""


@define
class TreeScan:
    """One look at a project. It costs a `stat` for each file, and reads none."""

    known: Index
    avoided: frozenset[str]
    index: Index = field(factory=dict)
    suspects: dict[str, int] = field(factory=dict)  # Paths that may have changed, come or gone, with their sizes.
    passed_over: set[str] = field(factory=set)  # The folders among them that were not entered.
    _files: int = 0

    def look(self, project: Path) -> None:
        waiting: list[tuple[str, IgnoreRules | None, bool]] = [(str(project), None, False)]
        while waiting:
            waiting += self._enter(*waiting.pop())
        for folder in self.known.keys() - self.index.keys():
            self.suspects |= {f"{folder}/{name}": 0 for name in self.known[folder][1]}

    def _enter(
        self, folder: str, rules: IgnoreRules | None, new_rules: bool
    ) -> Iterator[tuple[str, IgnoreRules | None, bool]]:
        known = self.known.get(folder, (_UNSETTLED, [], [], []))
        try:
            descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            self._pass_over(folder)
            return
        try:
            own = os.fstat(descriptor).st_ctime_ns
            names = known[1] if own == known[0] else sorted(os.listdir(descriptor))
            self._count(names)
            times = _change_times(names, descriptor)
        finally:
            os.close(descriptor)
        rules = IgnoreRules(folder, rules) if ".gitignore" in names else rules
        if (own, names, times) == known[:3] and not new_rules:
            self.index[folder] = known
        else:
            were, are = dict(zip(known[1], known[2], strict=True)), dict(zip(names, times, strict=True))
            changed = {name for name in were | are if were.get(name) != are.get(name) or are[name] == _UNSETTLED}
            new_rules = new_rules or ".gitignore" in changed
            inner = self._sort_out(folder, were | are if new_rules else changed, rules)
            inner += [] if new_rules else [name for name in known[3] if name not in changed]
            settled = time.time_ns() - _SETTLED_NANOSECONDS
            own, *times = (each if each < settled else _UNSETTLED for each in (own, *times))
            self.index[folder] = (own, names, times, inner)
        for name in self.index[folder][3]:
            yield f"{folder}/{name}", rules, new_rules

    def _count(self, names: list[str]) -> None:
        self._files += len(names)
        if self._files > MOST_FILES:
            raise TooManyFiles(f"the project has over {MOST_FILES:,} files outside the folders that .gitignore names")

    def _sort_out(self, folder: str, names: "set[str] | dict[str, int]", rules: IgnoreRules | None) -> list[str]:
        """Make suspects of `names`, and return those that are folders to enter."""
        inner = []
        for name in sorted(names):
            path = f"{folder}/{name}"
            self.suspects[path] = 0
            with suppress(OSError):
                if not stat.S_ISDIR((status := os.lstat(path)).st_mode):
                    self.suspects[path] = status.st_size
                elif path not in self.avoided and is_part_of_project(path, rules):
                    inner.append(name)
                else:
                    self._pass_over(path)
        return inner

    def _pass_over(self, folder: str) -> None:
        self.suspects[folder] = 0
        self.passed_over.add(folder)


def _change_times(names: list[str], folder: int) -> list[int]:
    """Unlike the time of modification, no program can set this back."""
    lstat = os.lstat
    try:
        return [lstat(name, dir_fd=folder).st_ctime_ns for name in names]
    except OSError:  # One has gone since the listing.
        return [_UNSETTLED] * len(names)
