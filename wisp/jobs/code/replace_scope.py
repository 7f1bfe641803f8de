"""Work out which matches of a text a request means: those in the docs, say, or all but those in `src/vendor`.

Code lists the areas that the request could mean. The model says which of them limit the replacement, and how.
"""

import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path, PurePosixPath

from attrs import frozen

from wisp.base.errors import WispError
from wisp.jobs.asking import Question, Rejected, choice
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.exact_text import Match, Matches
from wisp.workspace.files import could_be_a_file, files_named, is_changelog, is_test, words_and_quotes
from wisp.workspace.languages import language_of
from wisp.workspace.names.occurrences import ParsedFile

# The model's word for a limit that is no area, such as "the first one" or "in headings".
UNKNOWN_LIMIT = "certain places"

_EVERYWHERE = "everywhere"
_ONLY_THERE, _THERE_TOO, _NOT_THERE = "there", "there and elsewhere", "not there"
_DOCS_FOLDER = re.compile(r"(?:^|/)(?:docs?|documentation|manual)/", re.IGNORECASE)
_SUFFIXES_BY_FORMAT = {"markdown": (".md", ".markdown", ".mdx"), "yaml": (".yaml", ".yml"), "yml": (".yaml", ".yml")}
_SHORTEST_DEFINITION_NAME = 3

Area = Callable[[Match], bool]


@frozen
class Scope:
    """The names of the areas that a replacement is kept to, and of those that it leaves out."""

    only: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def __str__(self) -> str:
        inside = ", ".join(self.only) or "the project"
        if self.excluded:
            return f"{inside} except {', '.join(self.excluded)}"
        return inside


def paths_named_in(words: str, context: JobContext) -> list[str]:
    """Return the files, folders and patterns such as `*.md` that the words name. It blocks."""
    top = context.directory
    patterns = [word for word in words_and_quotes(words) if "*" in word or re.fullmatch(r"\.[a-z]{1,4}", word)]
    files = []
    for path, exists in files_named(words, top).items():
        if exists and not context.may_read(path):
            raise WispError(f"{path} may hold secrets; ask for the change to it by itself")
        if exists:
            files.append(path)
        elif could_be_a_file(path) and not path.startswith("."):
            raise WispError(f"there is no file {path}")
    folders = [word for word in words_and_quotes(words) if word.strip("./") and os.path.isdir(top / word)]
    paths = [os.path.relpath(top / path, top) for path in (*files, *folders)]
    if outside := [path for path in paths if path.startswith("..")]:
        raise WispError(f"{outside[0]} is outside the project; run wisp in a folder that holds it")
    patterns = [pattern if "*" in pattern else f"*{pattern}" for pattern in patterns if pattern not in paths]
    return list(dict.fromkeys([*paths, *patterns]))


def is_under(path: str, place: str) -> bool:
    """Tell whether `path` is the file `place`, is in that folder, or matches that pattern."""
    return f"{path}/".startswith(f"{place}/") or fnmatch(path, place) or fnmatch(path, place.replace("**/", ""))


class Areas:
    """The parts of a project that a request could limit a replacement to. Its methods block.

    `named` are those that the request's own words name. The `general` ones can be meant in any words.
    """

    def __init__(self, words: str, named_paths: Sequence[str], all_paths: Sequence[str], matches: Matches) -> None:
        self._matches = matches
        self._source_file = cache(lambda path: SourceFile.of(path, matches.files[path].text))
        self._parsed = cache(self._parse)
        self.general: dict[str, Area] = {
            "docs": lambda match: _is_documentation(match.path),
            "tests": lambda match: is_test(match.path),
            "code": lambda match: is_source(Path(match.path)),
            "changelog": lambda match: is_changelog(match.path),
            "comments": lambda match: self._setting(match) == "comment",
            "strings": lambda match: self._setting(match) == "string",
        }
        self.named: dict[str, Area] = {place: _path_area(place) for place in named_paths}
        paths = [PurePosixPath(path) for path in all_paths]
        known = {*self.general, *named_paths}
        known.update(PurePosixPath(path).stem.casefold() for path in named_paths)  # "The readme" is README.md.
        for word in words_and_quotes(words):
            if known.isdisjoint((word, word.casefold())) and (area := self._area_named(word, paths)):
                self.named[word] = area

    def select(self, scope: Scope) -> list[Match]:
        """Return the matches that are in the scope."""
        kept_to = [self._narrowest(name) for name in scope.only]
        # "The comments in src" are those in both, while "the docs and src" are those in either.
        settings = [self.general[name] for name in scope.only if name in ("comments", "strings")]
        places = [area for area in kept_to if area not in settings]
        if settings and "docs" in scope.only:
            places, settings = kept_to, []
        excluded = [area for name in scope.excluded for area in (self.named.get(name), self.general.get(name)) if area]
        return [
            match
            for match in self._matches.found
            if _is_in_any(match, places) and _is_in_any(match, settings) and not any(area(match) for area in excluded)
        ]

    def _narrowest(self, name: str) -> Area:
        """Take "the docs" for the folder of the docs if that has the text, and otherwise for every document."""
        if name != "docs":
            return self.general.get(name) or self.named[name]
        if any(_DOCS_FOLDER.search(match.path) for match in self._matches.found):
            return lambda match: bool(_DOCS_FOLDER.search(match.path))
        return self.general[name]

    def _area_named(self, word: str, paths: Sequence[PurePosixPath]) -> Area | None:
        """Find what a word names: a folder at any depth, a file without its suffix, a format or a definition."""
        name = word.casefold().rstrip("/")
        holders = {str(path) for path in paths if _is_of_format(path, name) or f"/{name}/" in f"/{path}".casefold()}
        if holders:
            return lambda match: match.path in holders
        extents = {
            path: [one for one in self._source_file(path).definitions if word in (one.name, one.full_name)]
            for path, file in self._matches.files.items()
            if len(word) >= _SHORTEST_DEFINITION_NAME and word.rpartition(".")[2] in file.text
        }
        if any(extents.values()):
            return lambda match: any(one.holds(match.line) for one in extents.get(match.path, ()))
        modules = {str(path) for path in paths if path.stem.casefold() == name}
        if modules:
            return lambda match: match.path in modules
        return None

    def _parse(self, path: str) -> ParsedFile | None:
        language = language_of(path)
        return ParsedFile(self._source_file(path), language) if language else None

    def _setting(self, match: Match) -> str:
        """Say whether a match is in a comment, a string or code. A docstring counts as a comment."""
        parsed = self._parsed(match.path)
        if parsed is None:
            return "text"
        here = parsed.at_offset(match.start, match.text)
        if here.is_in_a_docstring:
            return "comment"
        if here.setting == "string" and not here.is_in_a_string_literal:
            return "code"
        return here.setting


async def ask_for_scope(words: str, areas: Areas, context: JobContext) -> Scope:
    """Ask the model where to replace.

    To overlook a limit would change files that the person did not mean. So if the model sees none, and the request
    names an area, the model is asked about that area by itself. So it is if it would change all but that area.
    """

    async def said_of(place: str) -> str | None:
        options = dict.fromkeys((_ONLY_THERE, _THERE_TOO, _NOT_THERE), "")
        return await context.ask(choice("replace.place", {"words": words, "place": place}, options))

    scope = await context.ask(_scope_question(words, areas))
    if scope.excluded and not scope.only and await said_of(scope.excluded[0]) == _ONLY_THERE:
        return Scope(only=(UNKNOWN_LIMIT,))
    if scope != Scope():
        return scope
    written = [word.casefold() for word in words_and_quotes(words)]
    only, excluded = [], []
    for name in dict.fromkeys([*areas.named, *(name for name in areas.general if name in written)]):
        said = await said_of(name)
        if said == _ONLY_THERE:
            only.append(name)
        elif said == _NOT_THERE:
            excluded.append(name)
    return Scope(tuple(only), tuple(excluded))


def _scope_question(words: str, areas: Areas) -> Question[Scope]:
    """Ask where to replace. A reply is `everywhere`, `only A, B`, `except A` or `only A except B`."""
    names = list(dict.fromkeys([*areas.named, *areas.general, UNKNOWN_LIMIT]))
    listed = f"{any_of(names)}(?:, {any_of(names)})*"
    pattern = f"{_EVERYWHERE}|only {listed}(?: except {listed})?|except {listed}"

    async def as_scope(reply: str) -> Scope:
        reply = reply.strip()
        if not re.fullmatch(pattern, reply):
            raise Rejected(f"reply with {_EVERYWHERE}, or with only or except and some of: {', '.join(names)}")
        if reply == _EVERYWHERE:
            return Scope()
        kept_to, _, left_out = f" {reply}".partition(" except ")
        excluded = _items(left_out)
        only = [name for name in _items(kept_to.removeprefix(" only ")) if name not in excluded]
        return Scope(tuple(only), tuple(excluded))

    values = {"words": words, "places": ", ".join(areas.named) or "nothing"}
    return Question("replace.where", values, as_scope, pattern=f"(?:{pattern})", stop="\n", max_tokens=60, tries=2)


def _items(listed: str) -> list[str]:
    return list(dict.fromkeys(item for item in listed.split(", ") if item))


def _is_in_any(match: Match, areas: Sequence[Area]) -> bool:
    """With no areas there is no limit."""
    return not areas or any(area(match) for area in areas)


def _path_area(place: str) -> Area:
    return lambda match: is_under(match.path, place)


def _is_documentation(path: str) -> bool:
    if is_changelog(path):
        return False
    return is_prose(Path(path)) or Path(path).stem.upper() == "README" or bool(_DOCS_FOLDER.search(path))


def _is_of_format(path: PurePosixPath, name: str) -> bool:
    """Tell whether `name` is the file's language, its format or its suffix: `python`, `markdown` or `toml`."""
    language = language_of(path)
    if language and language.name.casefold() == name:
        return True
    if name == "in":  # The suffix of `MANIFEST.in` is in nearly every request.
        return False
    return path.suffix in _SUFFIXES_BY_FORMAT.get(name, (f".{name}",))
