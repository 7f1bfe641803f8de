"""Indexes a log's lines by their *shape*, which is a line's text without its digits and ids.

A log of a million lines has few shapes, so it is far quicker to look at each shape than at each line.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from io import BytesIO
from itertools import filterfalse

from wisp.base.text import decode, encode

DIGITS = b"0123456789"
_SAMPLE = 4096
_IN_AN_ID = bytes(0xFF * (byte in b"0123456789abcdef-") for byte in range(256))
_LONG_ID = re.compile(rb"[0-9a-f][0-9a-f]{7}[0-9a-f-]*+")


def _without_ids(data: bytes) -> bytes:
    """Remove each run of eight or more bytes that an id could have.

    The bytes are treated as one huge number, so that a few shifts look at all of them at once.
    """
    runs = int.from_bytes(data.translate(_IN_AN_ID))
    for bits in (8, 16, 32):
        runs &= runs >> bits
    for bits in (8, 16, 32):
        runs |= runs << bits
    return (int.from_bytes(data) | runs).to_bytes(len(data)).translate(None, b"\xff")


class Shapes:
    """The indexes of a log's lines, by shape.

    `wording` has each shape once, so a look at it tells whether a search of the whole log is needed.
    """

    def __init__(self, log: str) -> None:
        indexes: defaultdict[bytes, list[int]] = defaultdict(list)
        data = encode(log)
        # Taking ids out is slow, and pays only where their letters would give most lines a shape of their own.
        ids = {found.translate(None, DIGITS + b"-") for found in _LONG_ID.findall(data, 0, _SAMPLE)}
        if 3 * (len(ids) - 1) > data.count(b"\n", 0, _SAMPLE):
            data = _without_ids(data)
        # A file finds the ends of its lines sooner than `split` does.
        for index, shape in enumerate(BytesIO(data.translate(None, DIGITS) + b"\n")):
            indexes[shape].append(index)
        self._indexes = indexes
        self.wording = decode(b"".join(indexes))

    def holding(self, cue: str) -> list[int]:
        """Return the indexes of the lines whose shape has `cue` in it."""
        if cue not in self.wording:
            return []
        shapes = zip(self.wording.split("\n"), self._indexes.values(), strict=False)
        return [index for shape, indexes in shapes if cue in shape for index in indexes]

    def wordless(self) -> list[int]:
        """Return the indexes of the lines whose shape is blank."""
        shapes = zip(self.wording.split("\n"), self._indexes.values(), strict=False)
        return [index for shape, indexes in shapes if not shape or shape.isspace() for index in indexes]

    def split_by(self, marks: Mapping[int, str]) -> Iterator[tuple[tuple[bytes, str], list[int]]]:
        """Yield each pair of a shape and a mark, with the indexes of its lines. An unmarked line has the empty mark."""
        marked = set(marks)
        for shape, indexes in self._indexes.items():
            if marked.isdisjoint(indexes):
                yield (shape, ""), indexes
            else:
                by_mark = defaultdict(list)
                for index in filter(marked.__contains__, indexes):
                    by_mark[marks[index]].append(index)
                if others := list(filterfalse(marked.__contains__, indexes)):
                    by_mark[""] = others
                yield from (((shape, mark), alike) for mark, alike in by_mark.items())
