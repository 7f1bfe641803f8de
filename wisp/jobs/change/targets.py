"""Where a change belongs. Code lists the likeliest definitions and passages, and the model picks one.

Functions block unless they are `async`.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.base.text import human_size, shorten
from wisp.jobs.asking import choice
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.context import JobContext, WritingContext
from wisp.journal.outcomes import Place
from wisp.tools.readable import code_map
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.definitions import Definition, is_prose, is_source
from wisp.workspace.files import is_changelog, is_test, project_files
from wisp.workspace.languages import as_source, first_line, last_line
from wisp.workspace.text_file import TextFile

T = TypeVar("T")

_LARGEST_NAMED, _LARGEST_FOUND = 1 << 20, 256 << 10
_MOST_TEXT_FILES = 2000
_MOST_OPTIONS = 4
_MOST_SHOWN_LINES, _WINDOW_LINES = 45, 12
_WHOLE_FILE_LINES, _WHOLE_FILE_CHARACTERS = 40, 1200
_LONGEST_DESCRIPTION = 70
_NAME_WEIGHT = 3
_RECENT_WEIGHT = 3
_TEXT_FILE = re.compile(
    r"\.(?:md|markdown|mdx|rst|txt|adoc|toml|ya?ml|json|ini|cfg|conf|properties|xml|html|css|sql|tf)$"
    r"|(?:^|/)(?:README|Makefile|Dockerfile|Procfile|\.\w+rc|\.\w+ignore|\.editorconfig)$"
)
_NO_TEXT = re.compile(r"\s*|\[[^\]]+\]: http\S+|\.\. _[^:]+: http\S+")  # A blank line, or the address of a link.
_MADE = re.compile(
    r"(?:^|/)(?:dist|build|vendor|third_party|examples?|benchmarks?)/|^docs?/.*\.(?:py|js)$|[.-](?:lock|min)\.\w+$"
)


@frozen
class Survey:
    """The files that a change may belong in: the source, the settings and the documents.

    `recent` are the places that the task before this one found or changed.
    """

    code: CodeMap
    files: dict[str, SourceFile]
    request: Request
    recent: tuple[Place, ...] = ()

    @classmethod
    async def of(cls, request: Request, recent: tuple[Place, ...], context: WritingContext) -> Self:
        code = await code_map(context.tools.place)
        if any(one.definition.kind != "value" for name in request.names for one in code.named(name)):
            # In "make load_all() read app.json", the file is what the change is about, and not where it goes.
            request = evolve(
                request, files=tuple(path for path in request.files if path in code.files or is_document(path))
            )
        files = code.files | await trio.to_thread.run_sync(_text_files, context.directory, context.may_read)
        for path in request.files:
            if path not in files:
                real_path = await context.clear_read(path)
                files[path] = await trio.to_thread.run_sync(_text_file, path, real_path, _LARGEST_NAMED)
        return cls(code, files, request, recent)

    def candidates(self, wanted: Callable[[str], bool]) -> list[SourceFile]:
        """The wanted files among those that the request names, or if it names none of them, among all."""
        named = [self.files[path] for path in self.request.files if wanted(path)]
        return named or [file for path, file in self.files.items() if wanted(path) and not is_changelog(path)]

    def weight_of(self, path: str) -> float:
        """A person seldom means a test or a built file without naming it, and often means where they just were."""
        if any(place.path == path for place in self.recent):
            return _RECENT_WEIGHT
        if is_test(path) or _MADE.search(path):
            return 0.25
        return 1


def is_document(path: str) -> bool:
    name = Path(path)
    return is_prose(name) or name.suffix == ".adoc" or name.name == "README"


def _text_files(top: Path, may_read: Callable[[Path], bool]) -> dict[str, SourceFile]:
    files = {}
    paths = (path for path in project_files(top) if _TEXT_FILE.search(path.as_posix()))
    for path in filter(may_read, islice(paths, _MOST_TEXT_FILES)):
        name = path.relative_to(top).as_posix()
        with suppress(OSError, WispError):
            files[name] = _text_file(name, path, _LARGEST_FOUND)
    return files


def _text_file(name: str, path: Path, largest: int) -> SourceFile:
    with open_regular(path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise WispError(f"{name} is over the limit of {human_size(largest)} for a change; use a command")
    return SourceFile.of(name, TextFile.of(path, content).text)


@frozen
class Target:
    """Lines of a file, counted from 1. They are all or a part of `definition`, or else a passage."""

    file: SourceFile
    first: int
    last: int
    definition: Definition | None = None

    @property
    def lines(self) -> list[str]:
        return self.file.lines[self.first - 1 : self.last]

    @property
    def name(self) -> str:
        return self.definition.full_name if self.definition else ""

    @property
    def label(self) -> str:
        if self.definition:
            return f"{self.name} in {self.file.path}"
        return f"{self.file.path}:{self.first}"

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its definition."""
        if not self.definition:
            return False
        return self.first <= self.definition.first and self.last >= self.definition.last


@frozen
class Entry:
    """What is ranked of one candidate: its name counts for most, and `weight` multiplies the whole."""

    name: str
    text: str
    weight: float = 1


def ranked(candidates: Sequence[T], entry_of: Callable[[T], Entry], request: Request) -> list[T]:
    """The few candidates that have the most telling of the request's words, the best first."""
    entries = [entry_of(candidate) for candidate in candidates]
    in_texts = [_shared(f"{entry.name} {entry.text}", request.stems) for entry in entries]
    holders = Counter(stem for stems in in_texts for stem in stems)
    rarity = {stem: math.log(1 + len(entries) / count) for stem, count in holders.items()}
    scores = {}
    for index, (entry, in_text) in enumerate(zip(entries, in_texts, strict=True)):
        if in_text:
            own = stems_in(entry.name)
            of_name = sum(rarity[stem] for stem in own & in_text) * len(own & in_text) / max(len(own), 1)
            of_text = sum(map(rarity.__getitem__, in_text)) / math.log10(10 + len(entry.text) / 20)
            scores[index] = entry.weight * (_NAME_WEIGHT * of_name + of_text)
    best = sorted(scores, key=lambda index: -scores[index])[:_MOST_OPTIONS]
    return [candidates[index] for index in best if scores[index] >= scores[best[0]] / 3]


def _shared(text: str, stems: set[str]) -> set[str]:
    lowered = text.lower()
    if not any(stem in lowered for stem in stems):  # Most texts end here, and are never split into words.
        return set()
    return stems_in(text) & stems


async def pick(
    options: dict[str, tuple[T, str]], request: Request, context: JobContext, *, one_will_do: bool = True
) -> T | None:
    """The candidate that the model takes the request to mean. Each is given by its label, with a description."""
    if not options or (len(options) == 1 and one_will_do):
        return next((candidate for candidate, _ in options.values()), None)
    described = {label: shorten(" ".join(about.split()), _LONGEST_DESCRIPTION) for label, (_, about) in options.items()}
    label = await context.ask(choice("change.where", {"words": request.words}, described))
    return options[label][0] if label else None


async def choose_target(targets: Sequence[Target], request: Request, context: JobContext) -> Target | None:
    options: dict[str, tuple[Target, str]] = {}
    for target in targets:
        options.setdefault(target.label, (target, target.file.lines[_best_line(target, request) - 1]))
    return await pick(options, request, context)


def targets_in(files: Sequence[SourceFile], survey: Survey) -> list[Target]:
    """The places in these files where the request's change most likely belongs."""
    request = survey.request
    every = [target for file in files for target in _places_in(file)]
    if named := _named(every, survey):
        return named[:_MOST_OPTIONS]

    if request.flags:
        every = _in_command_line_code(every, survey) or every

    def entry_of(target: Target) -> Entry:
        text = "\n".join([target.file.path, *target.lines])
        return Entry(target.name or _heading_of(target), text, survey.weight_of(target.file.path))

    found = ranked(every, entry_of, request)
    found = list(dict.fromkeys([*_defining_flags(every, survey)[:2], *found]))[:_MOST_OPTIONS]
    # A request need not use the code's words, and an addition may have none that the file has yet.
    if len(every) <= _MOST_OPTIONS:
        return list(dict.fromkeys([*found, *every]))
    if len(files) == 1 and not is_source(Path(files[0].path)):
        return list(dict.fromkeys([*found[: _MOST_OPTIONS - 1], every[-1]]))
    return found


def _named(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """The definitions that the request names as code does, those outside the tests if there are any."""
    symbols = [symbol for name in survey.request.names for symbol in survey.code.named(name)]
    wanted = {(symbol.file.path, symbol.definition) for symbol in symbols}
    found = [target for target in targets if (target.file.path, target.definition) in wanted]
    if not found:  # `Stack.pop` is `stack_pop` in C, and a person may misremember a name's style.
        spellings = set(map(_letters_of, survey.request.names))
        found = [target for target in targets if target.name and _letters_of(target.name) in spellings]
    return [target for target in found if survey.weight_of(target.file.path) >= 1] or found


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _in_command_line_code(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Keep the places in source files that have some flag as a string, which is where another flag belongs."""
    files = {target.file.path: target.file for target in targets}
    with_flags = {
        path
        for path, file in files.items()
        if is_source(Path(path)) and survey.weight_of(path) >= 1 and re.search(r"""["']--[a-z]""", file.text)
    }
    return [target for target in targets if target.file.path in with_flags]


def _defining_flags(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """The code that has one of the request's flags as a string."""
    quoted = [f"{quote}{flag}{quote}" for flag in survey.request.flags for quote in "'\""]
    code = [target for target in targets if target.definition and survey.weight_of(target.file.path) >= 1]
    return [target for target in code if any(flag in line for flag in quoted for line in target.lines)]


def _heading_of(target: Target) -> str:
    """That of the document's section which holds a passage."""
    section = target.file.definition_at(target.first)
    return section.name if section else ""


def _places_in(file: SourceFile) -> Iterator[Target]:
    """Each definition that is inside no function, and each passage of what is left."""
    covered: set[int] = set()
    if is_source(Path(file.path)):
        for definition in file.definitions:
            if definition.first not in covered:
                yield Target(file, definition.top, definition.last, definition)
            if definition.kind != "type":
                covered.update(range(definition.top, definition.last + 1))
        covered.update(line for one in file.definitions for line in range(one.top, one.last + 1))
    last = len(file.text.rstrip("\n").split("\n"))
    if not covered and last <= _WHOLE_FILE_LINES and len(file.text) <= _WHOLE_FILE_CHARACTERS:
        yield Target(file, 1, last)
        return
    first = None
    for number in range(1, last + 2):
        is_text = number <= last and number not in covered and not _NO_TEXT.fullmatch(file.lines[number - 1])
        if first and (not is_text or number - first >= _WINDOW_LINES):
            yield Target(file, first, number - 1)
            first = None
        if is_text and not first:
            first = number


def _best_line(target: Target, request: Request) -> int:
    """The number of the line that has the request's flags, or else the words of it that are rarest in the target."""
    shared = [_shared(line, request.stems) for line in target.lines]
    holders = Counter(stem for stems in shared for stem in stems)

    def score(index: int) -> tuple[int, float]:
        flags = sum(flag in target.lines[index] for flag in request.flags if flag.startswith("--"))
        return flags, sum(1 / holders[stem] for stem in shared[index])

    return target.first + max(range(len(shared)), key=score)


def narrowed(target: Target, request: Request, unshown_lines: int = 0) -> Target:
    """`target`, or if a small model could not copy that much, the whole statements around its most telling line."""
    if len(target.lines) - unshown_lines <= _MOST_SHOWN_LINES:
        return target
    line, language = _best_line(target, request), target.file.language
    first, last = max(target.first, line - _WINDOW_LINES // 2), min(target.last, line + _WINDOW_LINES // 2)
    if language:
        siblings = language.parse(as_source(target.file.text)).named_children
        while holder := next((node for node in siblings if first_line(node) <= line <= last_line(node)), None):
            if last_line(holder) - first_line(holder) < _MOST_SHOWN_LINES:
                # Its neighbours in the same block show the style, and are where an addition goes.
                column = holder.start_point[1]
                near = [node for node in siblings if first <= first_line(node) and last_line(node) <= last]
                shown = [holder, *(node for node in near if node.start_point[1] == column)]
                first, last = min(map(first_line, shown)), max(map(last_line, shown))
                break
            siblings = holder.named_children
    return Target(target.file, first, last, target.definition)
