"""The files that a shell line names, so that they can be copied before it runs. All of it blocks."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from attrs import define, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import is_below
from wisp.base.text import human_size, one_line
from wisp.config.home import Home
from wisp.risk.rating import located_commands
from wisp.risk.rules.file_rules import named_paths, written_paths
from wisp.risk.rules.places import Surroundings
from wisp.risk.syntax.command import SimpleCommand, Word

MOST_COPIED_BYTES = 1 << 30
MOST_COPIED_FILES = 20_000

_REPOSITORIES = frozenset({".git", ".hg", ".svn", ".jj"})


@frozen
class NamedPaths:
    """Absolute paths. The line says that it will change the `written` ones, and only mentions the others."""

    written: tuple[str, ...] = ()
    mentioned: tuple[str, ...] = ()


def paths_named(line: str, directory: Path) -> NamedPaths:
    written, mentioned = set[str](), set[str]()
    for command, here in located_commands(line, directory):
        if command.program == "mkdir":  # It leaves alone what is in a folder.
            continue
        written.update(_written_by(command, here))
        mentioned.update(path for word in named_paths(command) for path in _expanded(word, here))
    return NamedPaths(tuple(sorted(written)), tuple(sorted(mentioned - written)))


def _written_by(command: SimpleCommand, here: Surroundings) -> Iterator[str]:
    operands = command.arguments.operands
    if (command.program, command.verb) == ("git", "clean") and command.arguments.has("-x", "-X"):
        yield from (path for word in operands[1:] or [Word(".")] for path in _expanded(word, here))
    for word in written_paths(command):
        for path in _expanded(word, here):
            if command.program in ("cp", "mv") and word in operands[-1:] and os.path.isdir(path):
                # Of the folder that receives them, only the files of these names change.
                sources = {source for operand in operands[:-1] for source in _expanded(operand, here)}
                yield from (os.path.join(path, os.path.basename(source)) for source in sources)
            else:
                yield path


def _expanded(word: Word, here: Surroundings) -> Iterator[str]:
    """Yield the paths that a shell word may stand for, with the links in their folders resolved."""
    for pattern in here.paths(word):
        for path in glob.glob(pattern) if word.glob else [pattern]:
            folder, name = os.path.split(os.path.normpath(path))
            yield os.path.join(os.path.realpath(folder), name)


def is_covered(path: str, project: Path) -> bool:
    """Return whether undo can restore `path`: it is in the project, and not inside a folder such as `.git`."""
    if path != str(project) and not is_below(path, project):
        return False
    return _REPOSITORIES.isdisjoint(Path(path).relative_to(project).parts)


class TooMuchToCopy(WispError):
    pass


@define
class Allowance:
    """What may still be copied for one command."""

    size: float
    files: int = MOST_COPIED_FILES

    def take(self, top: str) -> list[str]:
        """Return `top` and the paths under it, and count them against the allowance.

        Raises `TooMuchToCopy`, and counts nothing, if they do not all fit.
        """
        found, size = [], 0
        for path in walk(top):
            try:
                size += os.lstat(path).st_size
            except OSError:
                continue
            found.append(path)
            if len(found) > self.files:
                raise TooMuchToCopy(f"wisp copies at most {MOST_COPIED_FILES:,} files for a command")
            if size > self.size:
                raise TooMuchToCopy(f"wisp copies at most {human_size(MOST_COPIED_BYTES)} for a command")
        self.size -= size
        self.files -= len(found)
        return found


def walk(top: str) -> Iterator[str]:
    """Yield `top` and every path under it, without following a link or entering a folder such as `.git`."""
    yield top
    if os.path.islink(top):
        return
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(set(inner) - _REPOSITORIES)
        yield from (os.path.join(folder, name) for name in (*inner, *sorted(names)))


def undo_warnings(line: str, directory: Path, project: Path, home: Home) -> list[str]:
    """Return a warning, to show with an approval, for each path that `line` changes and undo could not restore."""
    allowance, warnings = Allowance(MOST_COPIED_BYTES), []
    for path in filter(os.path.lexists, paths_named(line, directory).written):
        if not is_covered(path, project):
            place = "part of a repository" if is_below(path, project) else "outside the project"
            warnings.append(cannot_restore(path, project, f"it is {place}"))
            continue
        try:
            found = allowance.take(path)
        except TooMuchToCopy as error:
            warnings.append(cannot_restore(path, project, str(error)))
            continue
        if MOST_COPIED_BYTES - allowance.size > _free_bytes(home.undo):
            warnings.append(cannot_restore(path, project, "the disk has no room for a copy"))
        elif path != str(project) and any(os.path.isdir(f"{each}/.git") for each in found):
            warnings.append(cannot_restore(path, project, "it holds a repository, which wisp does not copy"))
    return warnings


def _free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def cannot_restore(path: str, project: Path, reason: str) -> str:
    name = os.path.relpath(path, project) if is_below(path, project) else path
    return f"undo cannot restore {one_line(name)}: {reason}"
