"""Finding the paragraph of a project's documents that bears most on a question. All of it blocks."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.code.topics import Topic
from wisp.journal.outcomes import Place
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.definitions import is_a_fence, is_prose
from wisp.workspace.keywords import Strengths, strongest

_WEIGHT_OF_THE_HEADING = 0.8
_LONGEST_QUOTED = 400
_FEWEST_WORDS, _USUAL_WORDS = 6, 60
# A heading or its underline, a directive, a row of a table, a badge, or an indented example.
_NOT_PROSE = re.compile(r"\s{4}|\s*(?:#|[=~^-]{3}|\||\.\. |\[?!\[|>>>|<)")
_STARTS_AN_ITEM = re.compile(r"\s*(?:[-*+]|\d+\.) ")
_MARKUP = re.compile(r"(?<=\])\([^()\s]*\)|:\w+:(?=`)|<br ?/?>|\*\*")
# Documents on how a project used to be, or on how to work on it.
_NOT_THE_MANUAL = re.compile(r"(?i)change|upgrad|migrat|contribut|conduct|whats.?new")


@frozen
class Passage:
    """A paragraph on one line. It starts at `line`, and `held` are its keywords and those of its section's heading."""

    section: Symbol
    line: int
    text: str
    held: Strengths

    @property
    def place(self) -> Place:
        return Place(self.section.file.path, self.line, (mask_secrets(shorten(self.text, _LONGEST_QUOTED)),))


def best_passage(topic: Topic) -> Passage | None:
    """Return the paragraph that has most of the question. A long one counts for less."""
    index = topic.index

    def score(passage: Passage) -> float:
        length = len(passage.text.split())
        return index.share(passage.held) * math.pow(min(1, _USUAL_WORDS / length), 0.25)

    passages = []
    for file in topic.files:
        if not is_prose(Path(file.path)) or _NOT_THE_MANUAL.search(file.path):
            continue
        for numbers in _paragraphs(file):
            section, own = file.definition_at(numbers[0]), index.in_lines(file.path, numbers)
            text = _MARKUP.sub("", " ".join(file.lines[number - 1].strip() for number in numbers))
            if section and any(own) and len(text.split()) >= _FEWEST_WORDS:
                in_the_heading = tuple(_WEIGHT_OF_THE_HEADING * each for each in index.in_text(section.name))
                held = strongest([own, in_the_heading])
                passages.append(Passage(Symbol(file, section), numbers[0], text.replace("``", "`"), held))
    return max(passages, key=score, default=None)


def _paragraphs(file: SourceFile) -> Iterator[list[int]]:
    """Yield the numbers of the lines of each paragraph of prose, and of each item of a list."""
    numbers: list[int] = []
    is_fenced = False
    for number, line in enumerate([*file.lines, ""], 1):
        if is_a_fence(line):
            is_fenced = not is_fenced
        is_prose_line = bool(line.strip()) and not (is_fenced or is_a_fence(line) or _NOT_PROSE.match(line))
        if numbers and (not is_prose_line or _STARTS_AN_ITEM.match(line)):
            yield numbers
            numbers = []
        if is_prose_line:
            numbers.append(number)
