"""Cutting a definition or a section down to the lines that bear on a question."""

import re
import textwrap

from wisp.jobs.code.prose import remarks_in, stems_in
from wisp.workspace.code_map import Symbol
from wisp.workspace.keywords import KeywordIndex
from wisp.workspace.terms import worth_of_each
from wisp.workspace.text_file import indent_of

_LONGEST_LINE = 140
_NO_CONTENT = re.compile(r"""[\s{}()\[\];,/*#"']*""")
_ENDS_A_BLOCK = re.compile(r"\s*}")
_SUMMARY_LINES = 2
# How many lines away a keyword's pull has halved. What follows a keyword matters more than what leads up to it.
_REACH_AFTER, _REACH_BEFORE = 4, 2


def abridged(symbol: Symbol, index: KeywordIndex, room: int) -> str:
    """Return a definition in at most about `room` characters, for a model to read. `…` stands for what is left out."""
    lines = textwrap.dedent("\n".join(symbol.lines).expandtabs(4)).split("\n")
    # The depth of a line, and the brace that ends a block, tell the model what a condition covers.
    depths = sorted({len(indent_of(line)) for line in lines if line.strip()})
    texts = {
        position: "  " * depths.index(len(indent_of(line))) + " ".join(line.split())[:_LONGEST_LINE]
        for position, line in enumerate(lines)
        if (_ENDS_A_BLOCK.match(line) or not _NO_CONTENT.fullmatch(line)) and not line.lstrip().startswith(">>>")
    }
    worths = _worths(symbol, index)
    worths[symbol.definition.first - symbol.definition.top] = float("inf")
    chosen = set()
    for position in sorted(texts, key=worths.__getitem__, reverse=True):
        room -= len(texts[position].lstrip()) + 2  # Any indentation is one token.
        if room < 0:
            break
        chosen.add(position)

    shown: list[str] = []
    for position, text in texts.items():
        if position in chosen:
            shown.append(text)
        elif shown[-1:] != ["…"]:
            shown.append("…")
    return "\n".join(shown)


def best_stretch(symbol: Symbol, index: KeywordIndex, count: int, answer: str) -> range:
    """Return the numbers of the `count` lines in a row that bear most on the question and its answer, for a person."""
    said = stems_in(answer)
    by_the_answer = worth_of_each([stems_in(line) & said for line in symbol.lines])
    by_the_question = _worths(symbol, index)
    worths = [
        one / (sum(by_the_answer) or 1) + other / (sum(by_the_question) or 1)
        for one, other in zip(by_the_answer, by_the_question, strict=True)
    ]
    heading = symbol.definition.first - symbol.definition.top
    starts = range(heading, max(heading, len(worths) - count) + 1)
    start = max(starts, key=lambda start: sum(worths[start : start + count]))
    numbers = range(symbol.definition.top + start, symbol.definition.top + min(len(worths), start + count))
    with_words = [number for number in numbers if not _NO_CONTENT.fullmatch(symbol.file.lines[number - 1])]
    return range(with_words[0], numbers.stop) if with_words else numbers


def _worths(symbol: Symbol, index: KeywordIndex) -> list[float]:
    """Score each line by how near it is to the keywords. Documentation past its first lines counts for little."""
    definition = symbol.definition
    matching = index.lines.get(symbol.file.path, {})
    remarks = remarks_in(symbol.lines) if definition.kind != "section" else set()
    heading = definition.first - definition.top
    above = {position for position in remarks if _SUMMARY_LINES < position < heading}
    docstring = {
        position
        for position in remarks
        if position > heading + _SUMMARY_LINES and not symbol.lines[position].lstrip().startswith(("#", "/", "*"))
    }
    weights = [0.2 if position in above | docstring else 1.0 for position in range(len(symbol.lines))]
    pulls = {
        position: index.share(matching[definition.top + position]) * weight
        for position, weight in enumerate(weights)
        if definition.top + position in matching
    }

    def nearness(position: int) -> float:
        return sum(
            pull / (1 + abs(position - other) / (_REACH_AFTER if position > other else _REACH_BEFORE))
            for other, pull in pulls.items()
        )

    return [nearness(position) * weight for position, weight in enumerate(weights)]
