"""The files that make up a project, as its `.gitignore` has it. All of it blocks."""

import difflib
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.base.text import decode, human_size, one_line, shorten
from wisp.workspace.definitions import is_hand_written

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER_ENTERED = frozenset(
    ".git .hg .svn .jj node_modules __pycache__ .mypy_cache .pytest_cache .ruff_cache .hypothesis .tox".split()  # noqa: SIM905
)
_MARKS_OF_MADE_FOLDERS = ("pyvenv.cfg", "CACHEDIR.TAG")
_FILES_AT_A_GLANCE = 3000
_OUTLINE_CHARACTERS = 320
_NAMED_IN_A_FOLDER = 6
_LARGE_BYTES = 64 << 10
_OTHER_TEXT = frozenset(".txt .rst .toml .yaml .yml .json .ini .cfg .conf .env .xml .html .css .sql".split())  # noqa: SIM905
_MOST_WORDS = 2000
_QUOTED_OR_WORD = re.compile(r"""(?<!\w)(["'`])([^\n]{1,200}?)\1|([^\s"'`,;:()<>=]{1,200})""")
_FILE_LIKE = re.compile(r"[\w.~/-]*(?:/[\w.-]*\w|\.[A-Za-z]\w*)")


@frozen(slots=False)
class IgnoreRules:
    """A folder's `.gitignore`, read only if a question comes up."""

    folder: str
    outer: "IgnoreRules | None"

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        with suppress(OSError, ValueError, WispError), open_regular(Path(self.folder, ".gitignore")) as file:
            return GitIgnoreSpec.from_lines(decode(file.read(1 << 20)).splitlines())
        return GitIgnoreSpec([])

    def ignores(self, path: str) -> bool:
        """A folder's `path` ends in a slash."""
        verdict = self._spec.check_file(path[len(self.folder) + 1 :]).include
        return bool(self.outer and self.outer.ignores(path)) if verdict is None else verdict


def is_part_of_project(folder: str, rules: IgnoreRules | None) -> bool:
    """Not what is ignored, nor what version control, an installer or a test runner made."""
    if os.path.basename(folder) in _NEVER_ENTERED or (rules and rules.ignores(f"{folder}/")):
        return False
    return not any(os.path.exists(f"{folder}/{mark}") for mark in _MARKS_OF_MADE_FOLDERS)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".ndjson", ".sqlite", ".sqlite3", ".db")


def project_files(top: Path) -> Iterator[Path]:
    """Regular files, the shallowest first. Links are not followed."""
    waiting = deque([(str(top), _rules_above(top))])
    while waiting:
        folder, rules = waiting.popleft()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        if any(entry.name == ".gitignore" for entry in entries):
            rules = IgnoreRules(folder, rules)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                waiting += [(entry.path, rules)] * is_part_of_project(entry.path, rules)
            elif entry.is_file(follow_symlinks=False) and not (rules and rules.ignores(entry.path)):
                yield Path(entry.path)


def _rules_above(top: Path) -> IgnoreRules | None:
    """Those of the repository that `top` is in, unless they ignore `top` itself, which was asked for all the same."""
    rules = None
    root = next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), top)
    for folder in reversed(top.parents):
        if folder.is_relative_to(root) and (folder / ".gitignore").exists():
            rules = IgnoreRules(str(folder), rules)
    return None if rules and rules.ignores(f"{top}/") else rules


def first_files(top: Path) -> list[str]:
    """Relative paths, of as many files as are quick to list."""
    return [str(path.relative_to(top)) for path in islice(project_files(top), _FILES_AT_A_GLANCE)]


def files_named(prompt: str, directory: Path) -> dict[str, bool]:
    """Each path, and whether it exists. A bare name stands for the project's files of that name."""
    named: dict[str, bool] = {}
    project = cache(lambda: _by_name(directory))
    for word in dict.fromkeys(words_and_quotes(prompt)):
        if os.path.isfile(path := directory / os.path.expanduser(word)):
            named[word] = True
        elif found := project().get(word.casefold()):
            named |= dict.fromkeys(found[:3], True)
        elif _FILE_LIKE.fullmatch(word) and not os.path.isdir(path):
            named[word] = False
    return named


def could_be_a_file(word: str) -> bool:
    """Unlike `math.ceil` and `example.com`."""
    path = Path(word)
    return word.startswith(".") or is_hand_written(path) or is_table(path) or path.suffix.lower() in _OTHER_TEXT


def _by_name(directory: Path) -> dict[str, list[str]]:
    """In any letter case. Those at the top are also known without their extension, as "the readme" is."""
    files: dict[str, list[str]] = {}
    for path in first_files(directory):
        name = path.rpartition("/")[2].casefold()
        for key in {name} if "/" in path else {name, name.partition(".")[0] or name[1:]}:
            files.setdefault(key, []).append(path)
    return files


def words_and_quotes(text: str) -> Iterator[str]:
    """Each word, and each quoted stretch both whole and by its words."""
    for match in islice(_QUOTED_OR_WORD.finditer(text), _MOST_WORDS):
        yield (match[2] or match[3]).rstrip(".?!")
        if match[2] and " " in match[2]:
            yield from words_and_quotes(match[2])


def nearest_paths(wanted: str, top: Path, most: int = 3) -> list[str]:
    """The real files that a wrong path most likely meant."""
    path = Path(wanted.casefold())

    def likeness(real: str) -> float:
        known = Path(real.casefold())
        of_names = (
            0.9 if known.stem == path.stem else difflib.SequenceMatcher(None, path.stem, known.stem).ratio() * 0.9
        )
        return of_names + 0.1 * (known.suffix == path.suffix) + 0.01 * len({*known.parts} & {*path.parts})

    scored = sorted((-likeness(real), real) for real in first_files(top))
    return [real for score, real in scored[:most] if -score >= 0.65]


def no_such_file(wanted: str, top: Path) -> WispError:
    near = nearest_paths(wanted, top)
    return WispError(f"there is no file {wanted}" + (f"; the nearest are {', '.join(near)}" if near else ""))


def outline(top: Path) -> str:
    """Such as `README.md, orders.csv (1.1 MiB), src/ (cart.py, cli.py), tests/ (42 files)`."""
    entries: dict[str, list[str]] = {}
    for path in first_files(top):
        first, _, rest = path.partition("/")
        if not first.startswith("."):
            entries.setdefault(first, []).append(rest)

    def described(name: str, inner: list[str]) -> str:
        if inner == [""]:
            with suppress(OSError):
                if (size := (top / name).stat().st_size) >= _LARGE_BYTES:
                    return f"{name} ({human_size(size)})"
            return name
        return f"{name}/ ({', '.join(inner) if len(inner) <= _NAMED_IN_A_FOLDER else f'{len(inner)} files'})"

    # Folders say most about a project, so it is files that give way.
    parts: list[str] = []
    for name in sorted(entries, key=lambda name: entries[name] == [""]):
        if sum(map(len, parts)) > _OUTLINE_CHARACTERS:
            return ", ".join([*parts, f"and {len(entries) - len(parts)} more"])
        parts.append(shorten(one_line(described(name, entries[name])), 120))
    return ", ".join(parts)
