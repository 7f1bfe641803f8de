"""Ranking a project's definitions by how likely each is to do what a question asks about. All of it blocks.

The score is BM25 over a definition's statements and comments, with extra weight for its name. Documentation counts
for little, since a long docstring mentions much that its function does not do.
"""

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from wisp.jobs.code.prose import remarks_in
from wisp.jobs.code.topics import Candidate, Topic
from wisp.workspace.code_map import SourceFile, Symbol, whole_word
from wisp.workspace.definitions import Definition
from wisp.workspace.files import is_aside
from wisp.workspace.keywords import KeywordIndex, Strengths, strongest

# What a keyword adds to the score in each part of a definition.
_IN_THE_NAME, _IN_THE_OWNER, _IN_THE_SUMMARY = 1.0, 0.5, 0.3
_IN_A_STATEMENT, _IN_A_COMMENT, _IN_THE_DOCUMENTATION = 1.0, 0.6, 0.1
_FOR_THE_WHOLE_NAME, _FOR_WORDS_TOGETHER = 0.6, 0.4
_WEIGHT_OF_THE_SHORTEST = 0.65
_SATURATION, _USUAL_STATEMENTS = 1.5, 40
_WEIGHT_OF_A_KIND = {"function": 1.0, "type": 0.65, "value": 0.5}
_WEIGHT_ASIDE, _WEIGHT_OF_BOILERPLATE = 0.4, 0.7
_BOILERPLATE = ("__init__", "constructor", "__repr__", "__str__", "toString")
# A function with fewer statements mostly hands its work on.
_ENOUGH_STATEMENTS = 8
# A longer function is a module in all but name, so those inside it are ranked by themselves.
_LONGEST_OUTER_FUNCTION = 120
_SUMMARY_LINES = 2
_LONGEST_CONSTANT = 12  # Lines. A longer table has most words by chance.


@frozen
class Ranked(Candidate):
    """A definition with its score.

    `summary` is the start of its documentation, and `best_line` is the line of its body with most of the question.
    """

    symbol: Symbol
    statements: int
    summary: str
    best_line: str

    @property
    def key(self) -> Hashable:
        return self.symbol.file.path, self.symbol.definition

    @property
    def name(self) -> str:
        return self.symbol.definition.full_name

    @property
    def is_substantial(self) -> bool:
        return self.statements >= _ENOUGH_STATEMENTS


def is_declaration_only(path: str) -> bool:
    """Whether a file only gives the types of code that is elsewhere."""
    return path.endswith((".d.ts", ".d.mts", ".d.cts", ".pyi"))


def ranked_definitions(topic: Topic) -> list[Ranked]:
    """Return the functions, types and values that hold any keyword, the likeliest first."""
    ranked = []
    for file in topic.files:
        if file.is_source:
            remarks = {index + 1 for index in remarks_in(file.lines)}
            held = _held_by_lines(file, topic.index)
            ranked += [_ranked(Symbol(file, one), held, remarks, topic.index) for one in _candidates(file, held)]
    return sorted(ranked, key=lambda one: -one.score)


def _held_by_lines(file: SourceFile, index: KeywordIndex) -> dict[int, Strengths]:
    """Return the keywords of each line. A line that uses a constant has those of the constant's value too."""
    held = dict(index.lines[file.path])
    for constant in file.definitions:
        if constant.kind != "value" or constant.last - constant.first > _LONGEST_CONSTANT:
            continue
        in_the_value = index.in_lines(file.path, range(constant.top, constant.last + 1))
        if not any(in_the_value) or len(constant.name) < 4:
            continue
        use = whole_word(constant.name)
        for number, line in enumerate(file.lines, 1):
            if constant.name in line and not constant.holds(number) and use.search(line):
                held[number] = strongest([held.get(number, index.nothing), in_the_value])
    return held


def _candidates(file: SourceFile, matching: Container[int]) -> Iterator[Definition]:
    inside_until = 0
    for definition in file.definitions:
        if definition.last <= inside_until and not _is_a_method(definition):
            continue
        if definition.kind == "function" and definition.last - definition.first < _LONGEST_OUTER_FUNCTION:
            inside_until = max(inside_until, definition.last)
        if any(number in matching for number in range(definition.top, definition.last + 1)):
            yield definition


def _is_a_method(definition: Definition) -> bool:
    """Whether it is a function of a class or an object. In JavaScript a function often builds such an object."""
    return definition.kind == "function" and definition.is_member


def _ranked(symbol: Symbol, by_line: dict[int, Strengths], remarks: set[int], index: KeywordIndex) -> Ranked:
    file, definition = symbol.file, symbol.definition
    with_words = [n for n in range(definition.top, definition.last + 1) if re.search(r"\w", file.lines[n - 1])]
    statement_count = sum(number > definition.first and number not in remarks for number in with_words)
    methods = [one for one in file.definitions if _is_a_method(one) and definition.first < one.first <= definition.last]
    with_words = [n for n in with_words if not any(one.holds(n) for one in methods)]  # They are ranked by themselves.
    statements = [number for number in with_words if number > definition.first and number not in remarks]
    comments = [n for n in with_words if n in remarks and n > definition.first and _is_comment(file.lines[n - 1])]
    documentation = [number for number in with_words if number in remarks and number not in comments]

    name = index.in_text(definition.name)
    owner = index.in_text(f"{definition.owner} {Path(file.path).stem}")
    summary = index.in_lines(file.path, documentation[:_SUMMARY_LINES])
    parts = [(statements, _IN_A_STATEMENT), (comments, _IN_A_COMMENT), (documentation, _IN_THE_DOCUMENTATION)]
    counts = _weighted_counts(by_line, index, parts)
    half_way = _SATURATION * (0.5 + 0.5 * len(statements) / _USUAL_STATEMENTS)
    per_keyword = [
        _IN_THE_NAME * named + _IN_THE_OWNER * owned * (1 - named) + _IN_THE_SUMMARY * told + count / (count + half_way)
        for named, owned, told, count in zip(name, owner, summary, counts, strict=True)
    ]
    matching = [number for number in with_words if number in by_line]
    past_the_summary = set(documentation[_SUMMARY_LINES:])
    in_the_code = [number for number in matching if number not in past_the_summary]
    pairs = [strongest([by_line[number], by_line.get(number + 1, index.nothing)]) for number in in_the_code]
    together = max(map(index.share, pairs), default=0)
    held = strongest([name, owner, *(by_line[number] for number in in_the_code)])

    score = index.share(tuple(per_keyword)) + _FOR_WORDS_TOGETHER * together
    score += _FOR_THE_WHOLE_NAME * index.share_of_name(definition.name) * index.share(name)
    score *= (0.5 + index.share(held)) * _prior(symbol, statement_count)
    in_the_body = [number for number in matching if number in statements or number in comments]
    best = max(in_the_body, key=lambda number: index.share(by_line[number]), default=None)
    best_line = file.lines[best - 1].strip() if best else ""
    return Ranked(score, held, symbol, statement_count, _first_sentence(file, documentation), best_line)


def _weighted_counts(
    by_line: dict[int, Strengths], index: KeywordIndex, parts: Sequence[tuple[list[int], float]]
) -> list[float]:
    counts = list(index.nothing)
    for numbers, weight in parts:
        for number in numbers:
            for position, strength in enumerate(by_line.get(number, ())):
                counts[position] += weight * strength
    return counts


def _prior(symbol: Symbol, statements: int) -> float:
    """How likely a definition is to be the answer to any question on how something works."""
    prior = _WEIGHT_OF_A_KIND.get(symbol.definition.kind, 0.5) * (
        _WEIGHT_OF_THE_SHORTEST + (1 - _WEIGHT_OF_THE_SHORTEST) * min(1, statements / _ENOUGH_STATEMENTS)
    )
    if is_aside(symbol.file.path) or is_declaration_only(symbol.file.path):
        prior *= _WEIGHT_ASIDE
    if symbol.definition.name in _BOILERPLATE:
        prior *= _WEIGHT_OF_BOILERPLATE
    return prior


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "/", "*"))


def _first_sentence(file: SourceFile, documentation: Sequence[int]) -> str:
    lines = [file.lines[number - 1].strip().removeprefix('r"').strip('"/*# \t') for number in documentation[:3]]
    text = " ".join(line for line in lines if not line.startswith(("@", ":", ">>>")))
    return re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
