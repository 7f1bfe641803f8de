"""Ranking single lines by how likely each is to set or define what a question asks for. All of it blocks.

A line is judged together with what describes it: the name of its definition or section and of its file, the comment
above it, and any documentation of the name that it sets, such as `:param sep: The separator`.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from pathlib import Path

from attrs import evolve, frozen

from wisp.jobs.code.definition_ranking import Ranked, is_declaration_only, ranked_definitions
from wisp.jobs.code.prose import remarks_in
from wisp.jobs.code.topics import Candidate, Topic
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.definitions import is_prose
from wisp.workspace.files import is_aside, is_test
from wisp.workspace.keywords import KeywordIndex, Strengths, strongest
from wisp.workspace.manifest import MANIFESTS

_WEIGHT_NEARBY = 0.7
_WEIGHT_OF_A_VALUE, _WEIGHT_OF_A_DEFINITION, _WEIGHT_OF_A_REMARK, _WEIGHT_ASIDE = 1.5, 1.15, 0.6, 0.4
_WEIGHT_OF_A_LOCAL, _WEIGHT_OF_A_TOOLS_SETTINGS = 0.8, 0.25
_WEIGHT_OUTSIDE_FUNCTIONS = 1.5  # A setting has no function to add to its score.
_COMMENT_LINES = 3
_LONGEST_STATEMENT = 5
# Every line of so short a definition is about its name, as in a setter that fills in a default.
_SHORT_DEFINITION = 10

# The start of a number, a string, a list of those, a truth value, or a call such as `timedelta(days=31)`.
_LITERAL = r"""(?:-?\d|[bru]?["'][^"']|`[^`$]|[\[{]\s*[-\d"']|(?i:true|false)\b|[\w.]+[({](?:\w+=)?-?\d)"""
_GIVES_A_VALUE = re.compile(
    rf"""
      (?: (?<![=!<>+\-])=(?!=) | : | \#define\s+\w+\s ) \s*\(?\s* {_LITERAL}  # size = 5, size: 5
    | (?: \|\| | \?\?? | \bor ) \s*\(? {_LITERAL}                             # size or 5
    | \w\( [^()]* ["'],\s* (?:\w+\()? {_LITERAL}                              # get("size", 5)
    """,
    re.VERBOSE,
)
_HAS_A_FIGURE = re.compile(r"(?<![\w.\[])(?:0x[\da-fA-F]+|\d{2,}|[3-9])\b")
_NAME_BEING_SET = re.compile(
    r"""\s*(?:(?:\#define|const|let|var|static|final|export|pub|public|private)\s+)*"""
    r"""["']?(?:\w+\.)*([\w$-]+)["']?\s*(?::|=(?!=)|\s\d)"""
)
# Such as `:param sep:`, `@param {string} sep -` or `* sep:`.
_NAME_BEING_DESCRIBED = re.compile(
    r"[\s*/#|`-]*(?:[:@](?:param|arg|property|ivar)\s+(?:\{.*?\}\s*)?)?[`*\[]*(?:\w+\.)*([A-Za-z_][\w$]*)"
    r"(?:[`\]]|\**\s*[:=(|-])"
)
_NAME_AS_VALUE = re.compile(r"(?:(?<![=!<>])=|:|\|\||\?\?|\bor)\s*(?:\w+\.)*([A-Za-z_]\w+)\s*[,;)]*\s*$")
_COMPARED_WITH_A_CONSTANT = re.compile(r" [<>]=? (?:\w+\.)*(_?[A-Z][A-Z\d_]+)\b")
_SETS_A_LOCAL = re.compile(r"\s*(?:(?:const|let|var)\s+)?[a-z_]\w*\s*=\s")
_TRAILING_COMMENT = re.compile(r"\s+(?:#|//) .*")
_SETTINGS_OF_A_TOOL = re.compile(r"(?:^|/)\.(?!env)\w")  # Such as .eslintrc, or anything under .github.
_NOT_FOR_READING = re.compile(r"(?<!\S)\S{200}")
_HEADING = re.compile(r"\[[\w. -]+\]\s*")
_IMPORT = re.compile(r"\s*(?:import|from \S+ import|#include|use)\b|.*\brequire\(")


@frozen
class RankedLine(Candidate):
    """A line with its score.

    `constant` is the definition that the line takes its value from, as in `self.limit = DEFAULT_LIMIT`. A line that has
    a `function` stands for the whole of that.
    """

    file: SourceFile
    number: int
    constant: Symbol | None
    function: Symbol | None = None

    @property
    def key(self) -> Hashable:
        return self.function.place if self.function else self.text

    @property
    def text(self) -> str:
        return self.file.lines[self.number - 1].strip()

    @property
    def gives_a_value(self) -> bool:
        opens_a_body = re.search(r"(?:\)|=>) ?\{$", self.text)
        statement = self.text if opens_a_body else " ".join(statement_at(self.file, self.number))
        return bool(self.constant or _GIVES_A_VALUE.search(statement) or _HAS_A_FIGURE.search(self.text))


def ranked_lines(topic: Topic, code: CodeMap) -> list[RankedLine]:
    """Return the lines that have to do with the question, the likeliest first. Of equal lines, only one is kept."""
    remarks = {file.path: _remark_numbers(file) for file in topic.files}
    described = _descriptions(topic, remarks)
    lines = [
        _ranked(file, number, remarks[file.path], described, topic.index, code)
        for file in topic.files
        for number in sorted(_candidates(file, remarks[file.path], topic.index))
        if _may_answer(file.lines[number - 1])
    ]
    by_text: dict[str, RankedLine] = {}
    for line in sorted(lines, key=lambda line: -line.score):
        by_text.setdefault(line.text, line)
    return list(by_text.values())


def ranked_places(topic: Topic, code: CodeMap) -> list[RankedLine]:
    """Rank the places where something may be done. A function counts once, by its best line and by all that it has.

    No one line need have the words of what a function does.
    """
    lines, definitions = ranked_lines(topic, code), ranked_definitions(topic)
    functions = defaultdict[str, list[Ranked]](list)
    for one in sorted(definitions, key=lambda one: len(one.symbol.lines)):
        if one.symbol.definition.kind == "function":
            functions[one.symbol.file.path].append(one)

    places: dict[Hashable, RankedLine] = {}
    for line in lines:
        score = line.score / (lines[0].score or 1)
        around = (
            one
            for one in functions[line.file.path]
            if one.symbol.definition.top <= line.number <= one.symbol.definition.last
        )
        if function := next(around, None):
            score += function.score / (definitions[0].score or 1)
            place = evolve(line, score=score, held=strongest([line.held, function.held]), function=function.symbol)
        else:
            place = evolve(line, score=score * (_WEIGHT_OUTSIDE_FUNCTIONS if line.gives_a_value else 1))
        places.setdefault(place.key, place)
    return sorted(places.values(), key=lambda place: -place.score)


def _may_answer(line: str) -> bool:
    """Whether a line says something. An import does not, and encoded or minified text has any word by chance."""
    return bool(re.search(r"\w", line)) and not _IMPORT.match(line) and not _NOT_FOR_READING.search(line)


def statement_at(file: SourceFile, number: int, most_lines: int = _LONGEST_STATEMENT) -> list[str]:
    """Return a line together with the next few, as far as they continue it."""
    lines = file.lines[number - 1 : number - 1 + most_lines]
    depth = 0
    for count, line in enumerate(lines, 1):
        depth += len(re.findall(r"[(\[{]", line)) - len(re.findall(r"[)\]}]", line))
        following = "".join(lines[count : count + 1]).lstrip()
        if depth <= 0 and not line.rstrip().endswith("=") and not following.startswith(("? ", ": ", "||")):
            return list(lines[:count])
    return list(lines)


def _remark_numbers(file: SourceFile) -> set[int]:
    if is_prose(Path(file.path)) or file.path.endswith(".txt"):
        return set(range(1, len(file.lines) + 1))
    return {index + 1 for index in remarks_in(file.lines)}


def _descriptions(topic: Topic, remarks: dict[str, set[int]]) -> dict[str, Strengths]:
    """For each name that begins a line of documentation, return the keywords of the best such line."""
    described: dict[str, Strengths] = {}
    for file in topic.files:
        for number, held in topic.index.lines[file.path].items():
            found = _NAME_BEING_DESCRIBED.match(file.lines[number - 1])
            if found and number in remarks[file.path]:
                described[found[1]] = max(described.get(found[1], held), held, key=topic.index.share)
    return described


def _candidates(file: SourceFile, remarks: set[int], index: KeywordIndex) -> Iterator[int]:
    matching = index.lines[file.path]
    numbers = set(matching)
    numbers |= {number + 1 for number in matching if number in remarks and number < len(file.lines)}
    for definition in file.definitions:
        if definition.kind != "section" and definition.first in matching and any(index.in_text(definition.name)):
            statements = set(range(definition.first, definition.last + 1)) - remarks
            if len(statements) <= _SHORT_DEFINITION:
                numbers |= statements
    numbers |= {number for number, heading in _sections_of(file).items() if heading in matching} - remarks
    return iter(numbers)


@lru_cache(maxsize=8)
def _sections_of(file: SourceFile) -> dict[int, int]:
    """For each line of a file of settings, return the number of the `[heading]` that it is under."""
    headings: dict[int, int] = {}
    if not file.is_source and not is_prose(Path(file.path)):
        heading = 0
        for number, line in enumerate(file.lines, 1):
            heading = number if _HEADING.fullmatch(line) else heading
            if heading:
                headings[number] = heading
    return headings


def _ranked(
    file: SourceFile,
    number: int,
    remarks: set[int],
    described: dict[str, Strengths],
    index: KeywordIndex,
    code: CodeMap,
) -> RankedLine:
    text = _TRAILING_COMMENT.sub("", file.lines[number - 1])
    if text.rstrip().endswith(("=", "= (")):  # Its value is on the next lines.
        text = " ".join(_TRAILING_COMMENT.sub("", line) for line in statement_at(file, number))
    around = file.definition_at(number)
    nearby = [index.in_text(f"{Path(file.path).stem} {around.full_name if around else ''}")]
    name, constant, weight = "", None, _WEIGHT_OF_A_REMARK
    if number not in remarks:
        constant = _constant_in(text, file, code)
        weight = _WEIGHT_OF_A_VALUE if constant or _GIVES_A_VALUE.search(text) else 1
        if around and around.first == number:
            name = around.name
            weight *= _WEIGHT_OF_A_DEFINITION
        elif found := _NAME_BEING_SET.match(text):
            name = found[1]
            if around and around.kind == "function" and _SETS_A_LOCAL.match(text):
                weight *= _WEIGHT_OF_A_LOCAL
        nearby += [index.in_lines(file.path, _comment_above(number, remarks)), described.get(name, index.nothing)]
    is_about_the_project = _SETTINGS_OF_A_TOOL.search(file.path) or Path(file.path).name in MANIFESTS
    is_a_tools_settings = bool(is_about_the_project) and not any(index.in_text(file.path))
    if is_a_tools_settings:
        weight *= _WEIGHT_OF_A_TOOLS_SETTINGS
    elif is_declaration_only(file.path) or (is_aside(file.path) and not is_prose(Path(file.path))):
        weight *= _WEIGHT_ASIDE

    own = index.in_lines(file.path, [number])
    if name and (heading := _sections_of(file).get(number)):  # `size` under `[cache]` is the cache's size.
        own = strongest([own, index.in_lines(file.path, [heading])])
        name = f"{file.lines[heading - 1].strip('[] ')} {name}"
    fainter = tuple(_WEIGHT_NEARBY * strength for strength in strongest(nearby))
    in_the_name = index.share(index.in_text(name))
    score = index.share(strongest([own, fainter])) + 0.3 * in_the_name * (1 + index.share_of_name(name))
    return RankedLine(score * weight, strongest([own, *nearby]), file, number, constant)


def _comment_above(number: int, remarks: set[int]) -> Iterator[int]:
    for above in range(number - 1, number - 1 - _COMMENT_LINES, -1):
        if above not in remarks:
            return
        yield above


def _constant_in(text: str, file: SourceFile, code: CodeMap) -> Symbol | None:
    """Return the constant that a line assigns or compares with, if there is one such, or one in this file."""
    found = _NAME_AS_VALUE.search(text) or _COMPARED_WITH_A_CONSTANT.search(text)
    if not found or not re.search(r"^_?[A-Z][A-Z\d_]+$|(?i:default|max|min)", found[1]):
        return None
    values = [one for one in code.named(found[1]) if one.definition.kind == "value" and not is_test(one.file.path)]
    values = [one for one in values if one.file.path == file.path] or values
    if len(values) == 1 and _GIVES_A_VALUE.search(values[0].file.lines[values[0].definition.first - 1]):
        return values[0]
    return None
