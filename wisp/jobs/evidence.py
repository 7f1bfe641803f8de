"""Whether the lines that a model saw bear out its answer.

A figure is borne out by a line that holds it and is about the question. The same number somewhere else is chance.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from attrs import frozen

from wisp.journal.outcomes import Place

_MOST_CITED = 3
_LINES_OF_CONTEXT = 3
# A date, a time or a version is one figure. Other numbers may have thousands separators and decimals.
_COMPOUND = r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?|\d+(?:\.\d+){2,}"
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:_\d{3})*)(?:\.\d+)?"
_FIGURE = re.compile(rf"(?<![\d.])(?:{_COMPOUND})|(?<![\w.]){_NUMBER}")
# These say where something is, or number a list.
_POSITION = re.compile(r"(?im)^\s*\d+[.)] |\b(?:lines?|entry|entries) \d+(?:\s*(?:-|–|to|and)\s*\d+)?|(?<=[a-z]):\d+\b")
_FILLER = frozenset(
    "the and are was were what which who how does did for with that this from has have its not you there many much "  # noqa: SIM905
    "about when where why can set file".split()
)


@frozen
class Line:
    """A line that the model saw, at `source`. `context` is what stands around it, such as the lines above.

    A `direct` line was worked out for the question, as a query's row is, and so is about it whatever its words.
    """

    source: str
    text: str
    context: str = ""
    direct: bool = False
    place: Place | None = None


@frozen
class Weighed:
    """The lines that hold what the answer says, or else the `doubt`."""

    lines: tuple[Line, ...] = ()
    doubt: str | None = None


def lines_of_file(path: str, first: int, texts: Sequence[str], inside: str = "") -> Iterator[Line]:
    for index, text in enumerate(texts):
        above = " ".join(texts[max(0, index - _LINES_OF_CONTEXT) : index])
        yield Line(f"{path}:{first + index}", text, f"{inside} {above}", place=Place(path, first + index, (text,)))


def weigh_answer(answer: str, question: str, lines: Sequence[Line]) -> Weighed:
    """Find the line that bears out each figure of an answer, or else say which figure has none. It blocks."""
    asked = _stems(question)
    topic = asked | _stems(answer)
    cited: list[Line] = []
    for figure in dict.fromkeys(_FIGURE.findall(_POSITION.sub("", answer))):
        if _holds(question, figure):
            continue
        holders = [line for line in lines if _holds(line.text, figure)]
        if not holders:
            return Weighed(doubt=f"{figure} is in no result")
        best = max(holders, key=lambda line: _relevance(line, asked, topic))
        if not _relevance(best, asked, topic):
            return Weighed(doubt=f"{figure} is only in lines about something else")
        cited.append(best)
    if not cited:
        cited = _quoted(answer, asked, lines)
    return Weighed(tuple(dict.fromkeys(cited))[:_MOST_CITED])


def _relevance(line: Line, asked: set[str], topic: set[str]) -> float:
    """Score how much a line is about the question.

    The question's own words count most. One word of the answer is too little, since it may be copied from the line.
    """
    own = _stems(line.text)
    of_the_answer = len(own & (topic - asked))
    score = 2 * len(own & asked) + len(_stems(line.context) & asked) + 2 * line.direct
    if score or of_the_answer > 1:
        return score + of_the_answer / 2
    return 0


def _quoted(answer: str, asked: set[str], lines: Sequence[Line]) -> list[Line]:
    """Return the line that has most of what the answer adds to the question, if it has a good part of that."""
    added = _stems(answer) - asked
    best = max(lines, key=lambda line: (len(_stems(line.text) & added), _relevance(line, asked, added)), default=None)
    if best is None:
        return []
    shared = len(_stems(best.text) & added)
    is_on_topic = best.direct or bool(_stems(f"{best.text} {best.context}") & asked)
    if shared >= 3 or (shared and is_on_topic and 3 * shared >= len(added)):
        return [best]
    return []


def _holds(text: str, figure: str) -> bool:
    """Whether a text has the figure. A number may have been rounded, and a time may have lost its seconds."""
    if not any(map(str.isdigit, text)):
        return False
    if re.fullmatch(_COMPOUND, figure):
        return bool(re.search(rf"(?<![\d.:])0?{re.escape(figure)}(?!\d)", text))
    value, decimals = _value(figure), len(figure.partition(".")[2])
    others = re.findall(rf"(?<![\w.]){_NUMBER}", text) + re.findall(r"(?<=,)\d+(?:\.\d+)?|(?<![\w.])\d+(?=,)", text)
    return any(abs(_value(other) - value) <= Decimal(5).scaleb(-decimals - 1) for other in others)


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", "").replace("_", ""))


def _stems(text: str) -> set[str]:
    """Return the first letters of each word, with `maxRetries` and `MAX_RETRIES` as two."""
    words = re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", text)
    return {word.casefold().removesuffix("s")[:4] for word in words if len(word) > 2 and word.casefold() not in _FILLER}
