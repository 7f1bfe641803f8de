"""Says what kinds of place a path is, such as a credential or a system file, from `resources/risk/places.toml`."""

import os
import re
import stat
from collections.abc import Mapping
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from attrs import evolve, frozen

from wisp.base.resources import resource_table
from wisp.config.home import Home
from wisp.risk.syntax.command import Word

_LONGEST_PATH = 1024
_MOST_DIRECTORIES = 4
_PRIVATE_TO_WISP = ("config.json", "undo", "journals", "transcripts")
# Most files of a project end so, and none of them is private for its name unless that starts with a dot.
_PLAIN_ENDINGS = tuple(
    f".{ending}"
    for ending in "py pyi pyc js jsx ts tsx c h cc cpp go rs java rb md rst html css png jpg svg o".split()  # noqa: SIM905
)


class Place(StrEnum):
    CREDENTIAL = "credential"
    CREDENTIAL_FOLDER = "credential_folder"
    SENSITIVE = "sensitive"
    GIT_CONTROL = "git_control"
    START_UP = "start_up"
    SYSTEM = "system"
    DATA = "data"
    DISK = "disk"
    SOCKET = "socket"
    TEMPORARY = "temporary"
    WISP = "wisp"
    OUTSIDE = "outside"
    HOME = "home"  # A home folder as a whole, or a folder above one.
    PERSONAL = "personal"  # That, or what programs keep in it.
    SETTINGS = "settings"  # What they keep there, less what is known to hold no secret.
    SUSPECT = "suspect"
    NO_SECRETS = "no_secrets"


@frozen
class _Patterns:
    places: Mapping[Place, re.Pattern[str]]
    public: re.Pattern[str]
    sample: re.Pattern[str]
    hidden_names: tuple[str, ...]


@cache
def _patterns() -> _Patterns:
    rows = resource_table("risk/places.toml")
    compiled = {name: re.compile("|".join(each.split()), re.IGNORECASE) for name, each in rows["places"].items()}
    public = compiled.pop("public")
    sample = compiled.pop("sample")
    places = {Place(name): each for name, each in compiled.items()}
    return _Patterns(places, public, sample, tuple(rows["hidden_names"].split()))


def may_be_private(path: str) -> bool:
    """Say whether an absolute path might need approval to read. It is quick, and `rate_read` has the last word."""
    if path.endswith(_PLAIN_ENDINGS) and not os.path.basename(path).startswith("."):
        return False
    return _has_a_private_name(path)


@lru_cache(maxsize=1 << 16)
def _has_a_private_name(path: str) -> bool:
    places = _patterns().places
    return bool(places[Place.CREDENTIAL].search(path) or places[Place.SUSPECT].search(path))


@frozen
class Surroundings:
    """Where a command runs. A `cd` may fail or be in a subshell, so after one there are several `directories`."""

    project: str
    directories: tuple[str, ...]
    home: str
    wisp_home: str

    @classmethod
    def at(cls, directory: Path) -> Self:
        project = os.path.realpath(directory)
        return cls(project, (project,), os.path.expanduser("~"), str(Home.locate().root))

    def after_cd(self, target: Word) -> Self:
        moved = self._absolute(target.text, self.directories[-1])
        latest = (*self.directories[1:], moved)[-_MOST_DIRECTORIES:]
        return evolve(self, directories=(self.project, *latest))

    def is_file(self, word: Word) -> bool:
        return any(os.path.isfile(self._absolute(word.text, directory)) for directory in self.directories)

    def paths(self, word: Word) -> set[str]:
        """Find every path that `word` may name, both as it is spelled and by its real path."""
        if len(word.text) > _LONGEST_PATH or "\0" in word.text:
            word = evolve(word, text=os.path.normpath(word.text.replace("\0", ""))[-_LONGEST_PATH:])
        texts = [word.text]
        if word.glob:
            texts += _hidden_matches(word.text)
        paths = {self._absolute(text, directory) for text in texts for directory in self.directories}
        return paths | {_real(path) for path in paths}

    def places(self, word: Word) -> set[Place]:
        """Find every kind of place that `word` may name."""
        paths = self.paths(word)
        found = {place for path in paths for place in self._places(path)}
        # A project may itself be in a temporary folder, and its neighbours are then no scratch files.
        climbs_out = word.text.startswith("..") and not all(_within(path, self.project) for path in paths)
        if climbs_out and len(self.directories) == 1:
            found.add(Place.OUTSIDE)
        return found

    def _places(self, path: str) -> set[Place]:
        """Match `path` against the table's patterns, and correct the result by where it lies."""
        patterns = _patterns()
        found = {place for place, pattern in patterns.places.items() if pattern.search(path)}
        if _within(path, self.wisp_home):
            found.add(Place.WISP)
            first = path[len(self.wisp_home) + 1 :].lower().partition("/")[0]
            if any(fnmatchcase(name, first) for name in _PRIVATE_TO_WISP):
                found.add(Place.CREDENTIAL)
        if patterns.public.search(path):
            found -= {Place.CREDENTIAL, Place.SENSITIVE, Place.SUSPECT}
        if patterns.sample.search(path.removeprefix(self.project)):
            found.discard(Place.SUSPECT)
        if _within(path, self.project) and self.project not in ("/", self.home):
            return self._corrected_inside_the_project(path, found)
        return self._corrected_outside_the_project(path, found)

    def _corrected_inside_the_project(self, path: str, found: set[Place]) -> set[Place]:
        found = found - {Place.HOME, Place.PERSONAL}
        if self.project.count("/") > 1 and "/etc/" not in path:  # A project may well be under /opt, /var or /usr/local.
            found.discard(Place.SYSTEM)
        return found

    def _corrected_outside_the_project(self, path: str, found: set[Place]) -> set[Place]:
        found = found | self._personal_places(path, found)
        if Place.TEMPORARY in found:
            return found - {Place.SYSTEM}
        if _within(path, self.home) and self.home != "/":
            found.discard(Place.SYSTEM)
        if os.path.dirname(path) != self.project:
            found.add(Place.OUTSIDE)
        return found

    def _personal_places(self, path: str, found: set[Place]) -> set[Place]:
        """Say whether `path` is a home folder, or holds what programs keep for the user or the machine."""
        if Place.HOME in found or _within(self.home, path.removesuffix("/*")):
            return {Place.HOME, Place.PERSONAL}
        if Place.PERSONAL in found or path.startswith(f"{self.home}/.") or _within(path, f"{self.home}/Library"):
            if found & {Place.NO_SECRETS, Place.START_UP}:
                return {Place.PERSONAL}
            return {Place.PERSONAL, Place.SETTINGS}
        if path.startswith(("/etc/", "/private/etc/")) and _is_private(path):
            return {Place.SETTINGS}
        return set()

    def _absolute(self, text: str, directory: str) -> str:
        """Make a path absolute, and expand a leading `~` or well-known variable."""
        starts = {"HOME": self.home, "PWD": directory, "WISP_HOME": self.wisp_home, "TMPDIR": "/tmp"}
        if variable := re.match(r"\$(\w+)|\$\{(\w+)(?::?[-?][^}]*)?\}", text):
            text = starts.get(variable[1] or variable[2], variable[0]) + text[variable.end() :]
        elif tilde := re.match(r"~([\w.-]*)(?=/|$)", text):
            home = f"/home/{tilde[1]}" if tilde[1] else self.home
            text = home + text[tilde.end() :]
        return re.sub("^//", "/", os.path.normpath(os.path.join(directory, text.removeprefix("file://"))))


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _real(path: str) -> str:
    if path.startswith(("/dev/", "/proc/")):  # Their links would lead to this process's files, not the command's.
        return path
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):
        return path


def _is_private(path: str) -> bool:
    try:
        return not os.stat(path).st_mode & stat.S_IROTH
    except (OSError, ValueError):
        return False


def _hidden_matches(pattern: str) -> list[str]:
    """Replace the first wildcard name in `pattern` by each well-known private name that it would match."""
    names = pattern.split("/")
    for index, name in enumerate(names):
        if re.search(r"[*?\[]", name) and re.match(r"\.|\w\w", name):
            matches = [known for known in _patterns().hidden_names if fnmatchcase(known, name.lower())]
            return ["/".join([*names[:index], known, *names[index + 1 :]]) for known in matches]
    return []
