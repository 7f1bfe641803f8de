"""Writes a group's lines as one template, with a slot wherever they differ.

A line is a row of *stretches*: its header, and then by turns a run of data and one of the group's own words.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain
from operator import add
from typing import NamedTuple

from wisp.base.text import shorten
from wisp.condense.logs.data_words import CALENDAR, GLUE
from wisp.condense.logs.groups import Group, Lines, Tally, phrase_of, words_of

_MAX_VALUE = 60
_ANYTHING = "<*>"

_DATA = re.compile(
    r"(?<![A-Za-z\d])(?:(?P<uuid>\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b)|(?P<pid>(?<=\[)\d+:[0-9a-f]+(?=\]))"
    r"|(?P<ip>\b\d{1,3}(?:\.\d{1,3}){3}\b)|(?P<hex>\b(?:0x[0-9a-fA-F]+|(?=\d*+[a-f])(?=[a-f]*+\d)[0-9a-f]{8,})\b)"
    r"|(?P<id>\b(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z0-9]{16,}\b)"
    r"|(?P<n>-?\d+(?:\.\d+)*))"
)
_NUMBER = re.compile(r"\d+")
_OPENING = re.compile(rf"""[A-Za-z_][\w.-]*(?:=|:(?![/\d])){GLUE}?["'(\[{{]?|[^\d\[]*\[|[A-Za-z_]*\(|["'<{{]""")
_CLOSING = """"')]}>,;:."""
# A name with few digits, a program and its process, or what could be an HTTP status.
_SOURCE = re.compile(r"[A-Za-z][^\d\[\]]*(?:\d{1,4}[^\d\[\]]*)?|\[[^\d]+\]|[A-Za-z/].*(?::|\[.*\])|[2-5]\d\d")


class Slot(NamedTuple):
    """A template, or one piece of it.

    `plain` has placeholders for data, and `detail` has the data itself where there is little. `quotes` are the lines
    that it takes words from.
    """

    plain: str
    detail: str
    quotes: tuple[str, ...] = ()


class _Table:
    """The words of some lines that have the same number in each stretch."""

    def __init__(self, members: list[Lines], stretches: tuple[int, ...]) -> None:
        self.stretches = stretches
        self._starts = [0, *accumulate(stretches)]
        self._width = self._starts[-1]
        self._first = members[0].first.plain
        self._tallied = [(each.columns, each.count - len(each.plain)) for each in members if each.columns]
        self.written = list(chain(*(each.written for each in members)))
        self._words = words_of(list(chain(*(each.plain for each in members))), self._width)

    def first(self, at: int) -> str:
        return (self._words or words_of([self._first], self._width))[at].decode()

    def column(self, stretch: int, at: int) -> tuple[list[bytes], list[Tally]]:
        """Return one column's words that are not tallied yet, and its tallies. `at` may be negative."""
        at += self._starts[stretch + 1] if at < 0 else self._starts[stretch]
        return self._words[at :: self._width], [columns[at] for columns, _ in self._tallied]

    def phrases(self, stretch: int) -> tuple[list[bytes], list[Tally]]:
        """Like `column`, for the whole stretch of each line."""
        start, end = self._starts[stretch : stretch + 2]
        columns = [self._words[at :: self._width] for at in range(start, end)]
        phrases = list(map(b" ".join, zip(*columns, strict=True))) if columns else [b""] * len(self.written)
        return phrases, [phrase_of(columns[start:end], size) for columns, size in self._tallied]


def layouts_of(group: Group) -> dict[tuple[int, ...], list[Lines]]:
    """Sort a group's lines by the length of their header and of each stretch."""
    layouts: defaultdict[tuple[int, ...], list[Lines]] = defaultdict(list)
    for (header, message), members in group.lines.items():
        layouts[header, *_stretches(message, group.words)].append(members)
    return layouts


def template_of(group: Group) -> Slot:
    """Write the template of a group: its source and its own words, with a slot for each stretch of data."""
    layouts = layouts_of(group)
    tables = [_Table(members, layout) for layout, members in layouts.items()]
    written = list(chain(*(table.written for table in tables)))
    slots = list(_source(tables, written))
    _, *widths_by_stretch = map(set, zip(*layouts, strict=True))
    for stretch, widths in enumerate(widths_by_stretch, 1):
        own_word = group.words[stretch // 2 - 1] if stretch % 2 == 0 else ""
        if own_word.isalpha():
            slots.append(Slot(own_word, own_word))
        elif len(widths) > 1:
            slots.append(_choice(_tally([table.phrases(stretch) for table in tables], written)))
        else:
            (width,) = widths
            slots += [_slot(_tally([table.column(stretch, at) for table in tables], written)) for at in range(width)]
    plain, detail, quotes = _joined(slots, " ")
    return Slot(_unglued(plain), _unglued(detail), quotes)


def _tally(parts: list[tuple[list[bytes], list[Tally]]], written: list[str]) -> Tally:
    words, tallies = parts[0]
    for more_words, more_tallies in parts[1:]:
        words += more_words
        tallies += more_tallies
    return reduce(add, [*tallies, Tally.of(words, written)] if words else tallies)


def _stretches(message: tuple[str, ...], words: tuple[str, ...]) -> list[int]:
    """Measure the runs of data and the group's own words in `message`, by turns."""
    lengths: list[int] = []
    at = 0
    for word in words:
        start = at
        while at < len(message) and message[at] != word and not message[at].startswith(word.partition("=")[0] + "="):
            at += 1
        lengths += at - start, int(at < len(message))
        at += lengths[-1]
    return [*lengths, len(message) - at]


def _source(tables: list[_Table], written: list[str]) -> Iterator[Slot]:
    """Yield what the header says of where a line comes from, such as its level and program, but no time or id."""
    widths = {table.stretches[0] for table in tables}
    if not min(widths):
        return
    for at in [*range(min(widths) - 1), -1]:
        word = tables[0].first(at % tables[0].stretches[0])
        if _SOURCE.fullmatch(word) and word not in CALENDAR:
            slot = _slot(_tally([table.column(0, at) for table in tables], written))
            if not slot.plain.startswith(("<", "[<")) or (len(widths) == 1 and "|" in slot.detail):
                yield slot


def _slot(tally: Tally) -> Slot:
    if tally.fields:
        return _joined([_slot(field) for field in tally.fields], ",")
    if len(tally.values) != 1:
        return _choice(tally)
    [(value, (_, line))] = tally.values.items()
    word = value.decode()
    return Slot(_placeholders(word), word, (line,))


def _choice(tally: Tally) -> Slot:
    """Make the slot for a column with several values."""
    if not tally.values:
        return Slot(_ANYTHING, _ANYTHING)
    words = [value.decode() for value in tally.values]
    opening, closing = _affixes(words)
    inner = [word[len(opening) : len(word) - len(closing)] for word in words]
    plain = opening + _shape(inner) + closing
    counts, quotes = zip(*tally.values.values(), strict=True)
    # Numbers that do not repeat are measurements or ids, and tell little.
    if tally.many or (len(words) > max(3, tally.size // 2) and all(map(_NUMBER.search, inner))):
        return Slot(plain, plain, quotes[:1])
    ranked = sorted(zip(counts, inner, strict=True), key=lambda pair: -pair[0])
    shown = (shorten(value, _MAX_VALUE) + (f" ×{count}" if ranked[0][0] > 1 else "") for count, value in ranked)
    return Slot(plain, f"{opening}<{'|'.join(shown)}>{closing}", quotes)


def _shape(values: list[str]) -> str:
    """Return the placeholders that fit all of `values`."""
    if all(map(str.isdecimal, values)):
        return "<n>"
    shapes = set()
    for value in values[:2] + values[2:][-2:]:
        shapes.add(_NUMBER.sub("<n>", _placeholders(value)))
        if len(shapes) > 1 and shapes != {"<n>", "<hex>"}:
            return _ANYTHING
    return min(shapes)


def _affixes(values: list[str]) -> tuple[str, str]:
    """Find the name or bracket that all of `values` start with, and the punctuation that they all end with."""
    if values[0].isalnum():
        return "", ""
    match = _OPENING.match(values[0])
    opening = match[0] if match and all(value.startswith(match[0]) for value in values) else ""
    rest = values[0][len(opening) :]
    closing = rest[len(rest.rstrip(_CLOSING)) :][-3:]
    while closing and not all(value.endswith(closing, len(opening)) for value in values):
        closing = closing[1:]
    return opening, closing


def _placeholders(text: str) -> str:
    if text.isdecimal():
        return "<n>"
    return _DATA.sub(lambda match: f"<{match.lastgroup}>", text) if _NUMBER.search(text) else text


def _joined(slots: Sequence[Slot], separator: str) -> Slot:
    quotes = tuple(dict.fromkeys(line for slot in slots for line in slot.quotes))
    return Slot(separator.join([slot.plain for slot in slots]), separator.join([slot.detail for slot in slots]), quotes)


def _unglued(text: str) -> str:
    return text.replace(f"={GLUE}", "=").replace(GLUE, " ")
