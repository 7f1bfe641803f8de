"""The definitions and passages that a change can be made in, and the part of each that a model is shown. It blocks."""

import re
from collections.abc import Iterator

from attrs import frozen

from wisp.jobs.change.change_request import Request
from wisp.jobs.code.prose import remarks_in
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import Definition
from wisp.workspace.languages import as_source, first_line, last_line
from wisp.workspace.terms import worth_of_each

MOST_SHOWN_LINES, _PASSAGE_LINES = 45, 12
_WHOLE_FILE_LINES, _WHOLE_FILE_CHARACTERS = 40, 1200
_WEIGHT_OF_A_REMARK = 0.5
_NO_TEXT = re.compile(r"\s*|\[[^\]]+\]: http\S+|\.\. _[^:]+: http\S+")  # A blank line, or the address of a link.
_ALIAS = re.compile(r"\.(\w+) = \1;?$")  # Such as `exports.parse = parse`.
_SENTENCE = re.compile(r"""["'](?:[^"' ]+ ){4}""")  # Such as a text of help, which has many words by chance.
_COLLECTION = re.compile(r"= *(?:(?:new |Object\.)?(?i:\w*(?:set|dict|map|freeze))\()?[\[({]")


@frozen
class Target:
    """Lines of a file, counted from 1. They are all or a part of `definition`, or else a passage.

    `focus` is the line that matters, if a run has shown that.
    """

    file: SourceFile
    first: int
    last: int
    definition: Definition | None = None
    focus: int | None = None

    @classmethod
    def of(cls, file: SourceFile, definition: Definition) -> "Target":
        """Return the whole of a definition, with its comments and decorators."""
        return cls(file, definition.top, definition.last, definition)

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
    def is_a_value(self) -> bool:
        return bool(self.definition and self.definition.kind == "value")

    @property
    def is_a_collection(self) -> bool:
        return bool(
            self.definition and self.is_a_value and _COLLECTION.search(self.file.lines[self.definition.first - 1])
        )

    def holds(self, line: int) -> bool:
        return self.first <= line <= self.last

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its definition."""
        if not self.definition:
            return False
        return self.first <= self.definition.first and self.last >= self.definition.last


def targets_in(file: SourceFile) -> Iterator[Target]:
    """Yield each definition, and each passage of what is left. A small text is one.

    What is inside a function counts only if that is too long to rewrite whole.
    """
    in_a_short_function: set[int] = set()
    in_a_definition: set[int] = set()
    if file.is_source:
        for definition in file.definitions:
            is_an_alias = definition.kind == "value" and _ALIAS.search(file.lines[definition.first - 1])
            if definition.first not in in_a_short_function and not is_an_alias:
                yield Target.of(file, definition)
            lines = range(definition.top, definition.last + 1)
            in_a_definition.update(lines)
            if definition.kind != "type" and len(lines) <= MOST_SHOWN_LINES:
                in_a_short_function.update(lines)

    last = len(file.text.rstrip("\n").split("\n"))
    if not in_a_definition and last <= _WHOLE_FILE_LINES and len(file.text) <= _WHOLE_FILE_CHARACTERS:
        yield Target(file, 1, last)
    else:
        yield from _passages(file, last, in_a_definition)


def _passages(file: SourceFile, last: int, taken: set[int]) -> Iterator[Target]:
    """Yield the runs of lines that have text and are not `taken`. A long run is cut into several."""
    first = None
    for number in range(1, last + 2):
        is_text = number <= last and number not in taken and not _NO_TEXT.fullmatch(file.lines[number - 1])
        if first and (not is_text or number - first >= _PASSAGE_LINES):
            yield Target(file, first, number - 1)
            first = None
        if is_text and not first:
            first = number


def most_telling_line(target: Target, request: Request) -> int:
    """Return the line that has the request's flags, or else those of its words that are rarest in the target."""
    if target.focus:
        return target.focus
    lines = target.lines
    worths = worth_of_each([request.stems_found_in(line) for line in lines])
    remarks = remarks_in(lines) if target.definition else set()

    def score(index: int) -> tuple[int, float]:
        flags = sum(flag in lines[index] for flag in request.flags if flag.startswith("--"))
        weight = _WEIGHT_OF_A_REMARK if index in remarks or _SENTENCE.search(lines[index]) else 1
        return flags, weight * worths[index]

    return target.first + max(range(len(lines)), key=score)


def narrowed(target: Target, request: Request, unshown_lines: int = 0) -> Target:
    """Return `target`, or if a small model could not copy that much, the statements around its most telling line."""
    if len(target.lines) - unshown_lines <= MOST_SHOWN_LINES:
        return target
    line = most_telling_line(target, request)
    first = max(target.first, line - _PASSAGE_LINES // 2)
    last = min(target.last, line + _PASSAGE_LINES // 2)
    first, last = _whole_statements(target.file, line, first, last)
    return Target(target.file, first, last, target.definition)


def _whole_statements(file: SourceFile, line: int, first: int, last: int) -> tuple[int, int]:
    """Return the extent of the largest short statement that holds `line`, with its neighbours from `first` to `last`.

    The neighbours show the style, and are where an addition goes.
    """
    if file.language is None:
        return first, last
    siblings = file.language.parse(as_source(file.text)).named_children
    while True:
        holder = next((node for node in siblings if first_line(node) <= line <= last_line(node)), None)
        if holder is None:
            return first, last
        if last_line(holder) - first_line(holder) < MOST_SHOWN_LINES:
            break
        siblings = holder.named_children
    near = [node for node in siblings if first <= first_line(node) and last_line(node) <= last]
    shown = [holder, *(node for node in near if node.start_point[1] == holder.start_point[1])]
    return min(map(first_line, shown)), max(map(last_line, shown))
