"""The files that make up a project: those that git tracks or would not ignore. All of it blocks."""

import difflib
import fnmatch
import os
import re
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import decode, human_size, one_line, shorten
from wisp.workspace.definitions import is_hand_written
from wisp.workspace.tables.schema import is_table

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER_ENTERED = frozenset(
    ".git .hg .svn .jj node_modules __pycache__ .mypy_cache .pytest_cache .ruff_cache .hypothesis .tox".split()  # noqa: SIM905
)
_MARKS_OF_MADE_FOLDERS = ("pyvenv.cfg", "CACHEDIR.TAG")
FILES_AT_A_GLANCE = 3000
_IGNORED_AT_A_GLANCE = 20_000
_SECONDS_FOR_GIT = 20
_OUTLINE_CHARACTERS = 320
_NAMED_IN_A_FOLDER = 6
_LARGE_BYTES = 64 << 10
_OTHER_TEXT = frozenset(".txt .rst .toml .yaml .yml .json .ini .cfg .conf .env .xml .html .css .sql".split())  # noqa: SIM905
_MOST_WORDS = 2000
_QUOTED_OR_WORD = re.compile(r"""(?<!\w)(["'`])([^\n]{1,200}?)\1|([^\s"'`,;:()<>=]{1,200})""")
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|testing|testdata)/"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py)$|[._-](?:test|spec|test-d)\.\w+$|Tests?\.java$"
)
_CHANGELOG = re.compile(
    r"(?:^|/)(?:change(?:log|s)|history|news|release.?notes)(?:\.(?:md|rst|txt|d)\b|/|$)", re.IGNORECASE
)
_SIDE_FOLDER = re.compile(
    r"(?:^|/)(?:vendor|third_party|examples?|extras|samples?|bench\w*|dist|build|fixtures|etc|docs?|locales?)/"
)
_MADE_FILE = re.compile(
    r"\.(?:lock|map|sum)$|[.-]lock\.(?:json|ya?ml|hcl)$|[.-](?:min|bundle)\.(?:[cm]?js|css)$"
    r"|\.egg-info/|(?:^|/)\.idea/|(?:^|/)(?:PKG-INFO|npm-shrinkwrap\.json)$"
)
_WILDCARD = re.compile(r"[*?\[\\]")
_FILE_LIKE = re.compile(r"[\w.~/-]*(?:/[\w.-]*\w|\.[A-Za-z]\w*)")


@frozen(slots=False)
class IgnoreRules:
    """A folder's `.gitignore`, read only if a question comes up."""

    folder: str
    outer: "IgnoreRules | None"

    @cached_property
    def _lines(self) -> list[str]:
        with suppress(OSError, WispError), open_regular(Path(self.folder, ".gitignore")) as file:
            return decode(file.read(1 << 20)).splitlines()
        return []

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        with suppress(ValueError):
            return GitIgnoreSpec.from_lines(self._lines)
        return GitIgnoreSpec([])

    def ignores(self, path: str) -> bool:
        """Return whether these rules, or those of a folder above, ignore `path`. End a folder's path in a slash."""
        verdict = self._spec.check_file(path[len(self.folder) + 1 :]).include
        if verdict is not None:
            return verdict
        return self.outer is not None and self.outer.ignores(path)

    @cached_property
    def may_ignore(self) -> Callable[[str, str], bool]:
        """A test of a path and its last name, in a folder that is not ignored. It spares most files the full rules."""
        starts, endings, globs = [], [], []
        for line in self._lines:
            pattern = line.rstrip().rstrip("/")
            if not pattern or pattern.startswith(("#", "!")):
                continue
            start = _WILDCARD.split(pattern)[0].lstrip("/")
            name = pattern.rpartition("/")[2]
            if "/" in pattern and start:
                starts.append(f"{self.folder}/{start}")
            elif not _WILDCARD.search(name.lstrip("*")):
                endings.append(name.lstrip("*"))
            else:
                globs.append(".*" if "\\" in name else fnmatch.translate(name.replace("[^", "[!").strip()))
        any_start, any_ending, any_glob = tuple(starts), tuple(endings), re.compile("|".join(globs) or "$^").match
        outer = self.outer.may_ignore if self.outer else None

        def test(path: str, name: str) -> bool:
            if name.endswith(any_ending) or path.startswith(any_start) or any_glob(name):
                return True
            return outer is not None and outer(path, name)

        return test


def is_part_of_project(folder: str, rules: IgnoreRules | None) -> bool:
    """Return whether a folder is the project's own: not ignored, and not made by git, an installer or a test runner."""
    if os.path.basename(folder) in _NEVER_ENTERED or (rules and rules.ignores(f"{folder}/")):
        return False
    return not any(os.path.exists(f"{folder}/{mark}") for mark in _MARKS_OF_MADE_FOLDERS)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_aside(path: str) -> bool:
    """Whether a file is beside the point of the project, as an example, a benchmark or another's code is."""
    return bool(_SIDE_FOLDER.search(path))


def is_made(path: str) -> bool:
    """Whether a tool wrote the file, as it does a lock file or a bundle."""
    return bool(_MADE_FILE.search(path))


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


def project_files(top: Path) -> Iterator[Path]:
    """Yield the absolute paths of the project's regular files, the shallowest first, without following links.

    Files that git tracks although they are ignored come last.
    """
    return map(Path, project_paths(top))


def project_paths(top: Path, left_out: list[str] | None = None) -> Iterator[str]:
    """Yield the same paths as `project_files`, but as strings, which is much faster.

    Each file or folder that is skipped is added to `left_out`, where a folder's path ends in a slash.
    """
    left_out = [] if left_out is None else left_out
    yield from _walk(str(top), _rules_above(top), left_out)
    if left_out:
        passed_over = set(left_out)
        folders = tuple(path for path in left_out if path.endswith("/"))
        for path in tracked_paths(top):
            is_passed_over = path in passed_over or path.startswith(folders)
            if is_passed_over and os.path.isfile(path) and _has_no_link(path, top):
                yield path


def _has_no_link(path: str, top: Path) -> bool:
    return os.path.realpath(path) == os.path.join(os.path.realpath(top), os.path.relpath(path, top))


def _walk(top: str, rules: IgnoreRules | None, left_out: list[str]) -> Iterator[str]:
    waiting = deque([(top, rules)])
    while waiting:
        folder, rules = waiting.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if folder != top and not entries.keys().isdisjoint(_MARKS_OF_MADE_FOLDERS):
            left_out.append(f"{folder}/")
            continue
        if ".gitignore" in entries:
            rules = IgnoreRules(folder, rules)
        for name in sorted(entries):
            entry = entries[name]
            path = entry.path
            if entry.is_file(follow_symlinks=False):
                if rules and rules.may_ignore(path, name) and rules.ignores(path):
                    left_out.append(path)
                else:
                    yield path
            elif name != ".git" and entry.is_dir(follow_symlinks=False):
                if name in _NEVER_ENTERED or (rules and rules.may_ignore(path, name) and rules.ignores(f"{path}/")):
                    left_out.append(f"{path}/")
                else:
                    waiting.append((path, rules))


def tracked_paths(top: Path) -> list[str]:
    """Return the absolute paths that git tracks under `top`, or none if there is no git or no repository."""
    if not any((folder / ".git").exists() for folder in (top, *top.parents)):
        return []
    # This runs outside the sandbox, so the repository's config may start no program: no monitor, and no transport.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        listed = subprocess.run(
            command,
            cwd=top,
            env={**environment, "GIT_ALLOW_PROTOCOL": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_FOR_GIT,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    prefix = os.path.join(top, "")
    return [prefix + name for name in dict.fromkeys(os.fsdecode(listed.stdout).split("\0")) if name]


def paths_for(request: str, top: Path) -> Iterator[str]:
    """Yield the project's files, and then the ignored files that `request` mentions."""
    left_out: list[str] = []
    listed = set()
    for path in project_paths(top, left_out):
        listed.add(path)
        yield path
    yield from (path for path in _ignored_but_meant(left_out, request, top) if path not in listed)


def _ignored_but_meant(left_out: Iterable[str], request: str, top: Path) -> Iterator[str]:
    """Yield the files in `left_out` that `request` mentions.

    A request can mention a file by its name or by a folder that it is in. For a log or a table, any part of the name
    between dots is enough.
    """
    words = {word.removesuffix("s") for word in re.findall(r"[\w.-]*\w", request.casefold())}

    def is_named(name: str) -> bool:
        return name.casefold().removesuffix("s") in words

    def is_meant(path: str) -> bool:
        *folders, name = path.removeprefix(f"{top}/").split("/")
        if is_named(name) or any(map(is_named, folders)):
            return True
        is_data = ".log" in name.lower() or is_table(Path(name))
        return is_data and any(map(is_named, name.split(".")))

    room = _IGNORED_AT_A_GLANCE
    for path in left_out:
        if not path.endswith("/"):
            yield from filter(is_meant, [path])
        elif is_named(os.path.basename(path[:-1])):
            yield from _walk(path[:-1], None, [])
        elif is_part_of_project(path[:-1], None):
            inner = list(islice(_walk(path[:-1], None, []), room))
            room -= len(inner)
            yield from filter(is_meant, inner)


def _rules_above(top: Path) -> IgnoreRules | None:
    """Return the ignore rules of the repository's folders above `top`.

    If they ignore `top` itself, return `None`, since the caller has asked for that folder all the same.
    """
    rules = None
    root = next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), top)
    for folder in reversed(top.parents):
        if folder.is_relative_to(root) and (folder / ".gitignore").exists():
            rules = IgnoreRules(str(folder), rules)
    return None if rules and rules.ignores(f"{top}/") else rules


def first_files(top: Path) -> list[str]:
    """Return the relative paths of the project's first few thousand files, which are quick to list."""
    return [path.removeprefix(os.path.join(top, "")) for path in islice(project_paths(top), FILES_AT_A_GLANCE)]


def files_named(prompt: str, directory: Path) -> dict[str, bool]:
    """Return each path that `prompt` names, with whether it exists.

    A bare name, such as `cart.py`, stands for up to three of the project's files of that name.
    """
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
    """Return whether a word looks like a file's name, as `cart.py` does and `math.ceil` and `example.com` do not."""
    path = Path(word)
    return word.startswith(".") or is_hand_written(path) or is_table(path) or path.suffix.lower() in _OTHER_TEXT


def _by_name(directory: Path) -> dict[str, list[str]]:
    """Index the project's files by their names in lower case.

    A file in the top folder is also indexed without its extension, so that "the readme" finds `README.md`.
    """
    files: dict[str, list[str]] = {}
    for path in first_files(directory):
        name = path.rpartition("/")[2].casefold()
        for key in {name} if "/" in path else {name, name.partition(".")[0] or name[1:]}:
            files.setdefault(key, []).append(path)
    return files


def words_and_quotes(text: str) -> Iterator[str]:
    """Yield each word of `text`. A quoted phrase is yielded whole, and then word by word."""
    for match in islice(_QUOTED_OR_WORD.finditer(text), _MOST_WORDS):
        yield (match[2] or match[3]).rstrip(".?!")
        if match[2] and " " in match[2]:
            yield from words_and_quotes(match[2])


def nearest_paths(wanted: str, top: Path, most: int = 3) -> list[str]:
    """Return the project's files whose paths are most like `wanted`, which does not exist."""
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
    """Describe the project's top folder in one line.

    For example: `README.md, orders.csv (1.1 MiB), src/ (cart.py, cli.py), tests/ (42 files)`.
    """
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
