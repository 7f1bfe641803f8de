"""Learns which lines a very long output only repeats with other numbers and ids, so that they can be skipped."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from operator import not_
from typing import AnyStr

from wisp.base.text import encode
from wisp.condense.builds.output import Output, unwrapped
from wisp.condense.input import Block

_OFTEN = 10
_MOST_KNOWN = 100_000
_LONGEST_SHAPE = 400
_KEPT_AT_END = 16
_HEXADECIMAL = b"0123456789abcdef"
_DIGITS = str.maketrans("", "", "0123456789")
# A report's line may look like noise in every other way.
_TELLING = re.compile(
    r"err|fail|fatal|exception|panic|abort|crash|can(?:no|')t|could|unable|not found|no such|denied|refused|timed out"
    r"|out of memory|core dumped|warning:|undefined|[✗✘✖❌]"
)
# Here the number decides whether the line tells of a failure.
_COUNT_OR_STATUS = re.compile(r"\b0 (?:tests? )?(?:err|fail)|(?:errors?|fail\w+|status|code)\W+0\b", re.IGNORECASE)


class Noise:
    """The noise of one output so far.

    A line is noise if many had its shape, or if many began with its word and nothing in it is alarming.
    """

    def __init__(self) -> None:
        self._shapes: set[bytes] = set()
        self._openings: set[str] = set()

    def learn(self, lines: Sequence[str], numbers: Sequence[int], output: Output) -> None:
        """Learn from a part that the readers have been through. Nothing like a line that they claimed is noise."""
        shapes = _shapes("\n".join(lines))
        examples = dict(zip(shapes, lines, strict=True))
        if len(self._shapes) < _MOST_KNOWN:
            self._shapes.update(shape for shape in _frequent(shapes) if not _COUNT_OR_STATUS.search(examples[shape]))
        claimed = set(compress(output.numbers, output.claimed))
        self._shapes.difference_update(compress(shapes, map(claimed.__contains__, numbers)))
        openings = list(map(_opening, output.lines))
        if len(self._openings) < _MOST_KNOWN:
            self._openings.update(filter(None, _frequent(openings)))
        self._openings.difference_update(compress(openings, output.claimed))

    def sift(self, block: Block) -> tuple[Sequence[int], list[str]]:
        """Return the numbers and the texts of the lines that are not noise, each with its neighbours."""
        lines = block.lines
        if not (self._shapes or self._openings):
            return range(block.first_line, block.first_line + len(lines)), lines
        # This runs no Python code for a line of a known shape, which nearly every line has.
        unusual = compress(range(len(lines)), map(not_, map(self._shapes.__contains__, _shapes(block.text))))
        new = [at for at in unusual if not self._opens_as_noise(lines[at])]
        near = {*new, *(at - 1 for at in new), *(at + 1 for at in new), *range(len(lines))[-_KEPT_AT_END:]}
        kept = sorted(near - {-1, len(lines)})
        return [block.first_line + at for at in kept], [lines[at] for at in kept]

    def _opens_as_noise(self, line: str) -> bool:
        return _opening(unwrapped(line)) in self._openings and not _TELLING.search(line.lower())


def _shapes(text: str) -> list[bytes]:
    """Return each line without the characters that numbers and ids are made of."""
    return encode(text).translate(None, _HEXADECIMAL).split(b"\n")


def _opening(line: str) -> str:
    """Return a line's first word with no digits, `0` for a number, or nothing for an indented line."""
    if line[:1].isspace():
        return ""
    word = line[:_LONGEST_SHAPE].partition(" ")[0]
    if letters := word.translate(_DIGITS):
        return letters
    return "0" if word else ""


def _frequent(shapes: Sequence[AnyStr]) -> Iterator[AnyStr]:
    return (shape for shape, times in Counter(shapes).items() if times >= _OFTEN and len(shape) < _LONGEST_SHAPE)
