"""Holds groups of lines, and merges those whose messages differ in one word that turns out to be data.

However many lines a group has, all that is kept of them is a tally of the values in each column.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, product
from typing import NamedTuple

from attrs import define, field

from wisp.base.text import encode
from wisp.condense.logs.data_words import WILD
from wisp.condense.logs.severity import Severity, failure_words

FEW = 6  # A column with more distinct values than this is data, and its values are not counted.


@define(eq=False)
class Tally:
    """The values that one word has in `size` lines, each with its count and a line that it stands in.

    Of `many` values only some are kept, and their counts mean nothing. A word like `a=1,b=2` also has `fields`.
    """

    size: int
    values: dict[bytes, tuple[int, str]]
    many: bool = False
    fields: "list[Tally] | None" = None

    @classmethod
    def of(cls, words: list[bytes], written: Sequence[str]) -> "Tally":
        """Tally one column. `written` has the line that each of its `words` stands in."""
        first, size = words[0], len(words)
        if words[-1] == first and words.count(first) == size:
            return cls(size, {first: (size, written[0])})
        # A few from all through show that most columns of ids have too many values, and spare hashing the rest.
        step = size // (2 * FEW) + 1
        distinct = dict.fromkeys(words[::step])
        if len(distinct) <= FEW and step > 1:
            distinct = dict.fromkeys(words)
        many = len(distinct) > FEW
        fields = None
        commas = first.count(b",")
        if b"=" in first.partition(b",")[2] and all(word.count(b",") == commas for word in set(words)):
            parts = b",".join(words).split(b",")
            fields = [cls.of(parts[at :: commas + 1], written) for at in range(commas + 1)]
        values = {}
        for word in islice(distinct, FEW + 1):
            count = 0 if many else words.count(word)
            values[word] = (count, written[words.index(word)])
        return cls(size, values, many, fields)

    def __add__(self, other: "Tally") -> "Tally":
        values = dict(self.values)
        for value, (count, line) in other.values.items():
            known_count, known_line = values.get(value, (0, line))
            values[value] = (known_count + count, known_line)
        fields = None
        if width := len(self.fields or other.fields or ()):
            ours, theirs = self._as_fields(width), other._as_fields(width)
            if ours and theirs:
                fields = [a + b for a, b in zip(ours, theirs, strict=True)]
        kept = dict(islice(values.items(), FEW + 1)) if self.values and other.values else {}
        return Tally(self.size + other.size, kept, self.many or other.many or len(values) > FEW, fields)

    def _as_fields(self, width: int) -> "list[Tally] | None":
        """Return this tally as one for each of `width` fields, if its values can be split so."""
        if self.fields:
            return self.fields if len(self.fields) == width else None
        if len(self.values) != 1:
            return None
        [(value, seen)] = self.values.items()
        parts = value.split(b",")
        return [Tally(self.size, {part: seen}) for part in parts] if len(parts) == width else None


def phrase_of(columns: Sequence[Tally], size: int) -> Tally:
    """Join several columns into one. Which of their values go together is known only if at most one varies."""
    if not columns:
        return Tally(size, {b"": (size, "")})
    varying = [column for column in columns if len(column.values) != 1]
    if len(varying) > 1:
        return Tally(size, {}, many=True)
    lead = (varying or columns)[0]
    phrases = {
        b" ".join(value if column is lead else next(iter(column.values)) for column in columns): seen
        for value, seen in lead.values.items()
    }
    return Tally(size, phrases, lead.many)


def words_of(lines: list[str], width: int) -> list[bytes]:
    """Split lines into `width` words each, so that a column is a slice. Bytes split twice as fast as text."""
    words = encode(" ".join(lines)).split()
    if len(words) == width * len(lines):
        return words
    # One shape covers a number and the lack of one between two spaces.
    return [encode(word) for line in lines for word in (line.split() + [""] * width)[:width]]


class LogLine(NamedTuple):
    """One line of a log. `plain` is the form in which it was grouped. `written` may also have the lines above."""

    number: int
    plain: str
    written: str


@define(eq=False)
class Lines:
    """The lines of one pattern.

    Those in `plain` and `written` are not tallied in `columns` yet. `trace` has the line and the frames of the first
    stack trace among them.
    """

    width: int
    first: LogLine
    last: LogLine
    count: int = 0
    plain: list[str] = field(factory=list)
    written: list[str] = field(factory=list)
    columns: list[Tally] | None = None
    frame_lines: int = 0
    trace: tuple[int, tuple[str, ...]] | None = None

    def tally(self) -> None:
        """Move the lines that are held as text into `columns`."""
        if not self.plain:
            return
        words = words_of(self.plain, self.width)
        columns = []
        for at in range(self.width):
            known = self.columns[at] if self.columns else None
            if known and known.many and not known.fields:  # More values would add nothing, so they are not looked at.
                columns.append(Tally(known.size + len(self.plain), known.values, many=True))
            else:
                columns.append(self._with(at, Tally.of(words[at :: self.width], self.written)))
        self.columns = columns
        self.plain, self.written = [], []

    def absorb(self, other: "Lines") -> None:
        """Take in `other`, which must have the same words in the same columns, but for data."""
        self.first = min(self.first, other.first, key=lambda line: line.number)
        self.last = max(self.last, other.last, key=lambda line: line.number)
        self.count += other.count
        self.frame_lines += other.frame_lines
        self.trace = min(filter(None, (self.trace, other.trace)), default=None)
        self.plain += other.plain
        self.written += other.written
        if other.columns:
            self.columns = [self._with(at, column) for at, column in enumerate(other.columns)]

    def _with(self, at: int, column: Tally) -> Tally:
        return self.columns[at] + column if self.columns else column


_ROUNDS = 3
_MIN_SHARED_WORDS = 3
_MIN_VARIANTS = 3
_MANY_VARIANTS = 8
_LARGEST = 8
_QUOTED = re.compile(r"(['\"`]).+\1\W?")
_NAMING_WORDS = frozenset({"user", "username", "host", "account", "named", "tenant", "customer"})

# How many words the header has, and then the message's words, generalised.
Pattern = tuple[int, tuple[str, ...]]


@define(eq=False)
class Group:
    """The lines whose messages have the same `words`. Groups of another `severity` or `mark` are never merged."""

    severity: Severity
    mark: str
    words: tuple[str, ...]
    lines: dict[Pattern, Lines]
    count: int

    def absorb(self, other: "Group") -> None:
        self.count += other.count
        self.lines |= other.lines


def merge(groups: Iterable[Group]) -> list[Group]:
    """Merge the groups that differ only in data. It takes several rounds, since a message may hold several such."""
    joined = _joined(groups)
    for _ in range(_ROUNDS):
        if not _generalise(joined):
            break
        joined = _joined(joined)
    return joined


def _joined(groups: Iterable[Group]) -> list[Group]:
    by_key: dict[tuple[object, ...], Group] = {}
    for group in groups:
        known = by_key.setdefault((group.severity, group.mark, group.words), group)
        if known is not group:
            known.absorb(group)
    return list(by_key.values())


def _generalise(groups: list[Group]) -> bool:
    """Take the word that varies out of each group that has one, and say whether any had."""
    changed: set[Group] = set()
    for at, alike in _alike(groups):
        kinds: defaultdict[tuple[str, str], list[Group]] = defaultdict(list)
        for group in alike:
            if group not in changed:
                name, equals, _ = group.words[at].partition("=")
                kinds[name + equals if equals else "", failure_words(group.words[at])].append(group)
        for (name, alarm), variants in kinds.items():
            if _is_data(variants, at, name, alarm):
                changed.update(group for group in variants if _take_out(group, at, name, alarm))
    return _fill_slots(groups) or bool(changed)


def _fill_slots(groups: list[Group]) -> bool:
    """Take out a word that stands just where a larger group, otherwise the same, has data."""
    patterns: defaultdict[tuple[object, ...], list[tuple[tuple[str, ...], Group]]] = defaultdict(list)
    for group in groups:
        if len(group.words) >= _MIN_SHARED_WORDS - 1:
            message = next(iter(group.lines))[1]
            patterns[group.severity, group.mark, len(message), group.words[0]].append((message, group))
    changed = False
    for similar in patterns.values():
        if len(similar) < 2:
            continue
        similar.sort(key=lambda pair: -pair[1].count)
        for (slotted, larger), (message, group) in product(similar[:_LARGEST], similar):
            if len(group.words) == len(larger.words) + 1 and larger.count > group.count:
                differing = [(slot, word) for slot, word in zip(slotted, message, strict=True) if slot != word]
                if len(differing) == 1 and differing[0][0] == WILD and not failure_words(differing[0][1]):
                    group.words = larger.words
                    changed = True
    return changed


def _alike(groups: list[Group]) -> list[tuple[int, list[Group]]]:
    """Find the sets of groups that differ only at one place, each with that place, the largest set first."""
    places: defaultdict[tuple[int, int], list[Group]] = defaultdict(list)
    # Such groups share every second word, counted from the first or the second, which rules most groups out at once.
    halves = [group.words[::2] for group in groups], [group.words[1::2] for group in groups]
    sharing = Counter(chain(*halves))
    for group, even, odd in zip(groups, *halves, strict=True):
        if sharing[even] == sharing[odd] == 1:
            continue
        # A hash stands for the other words, which would take time and memory by the square of their number.
        hashes = list(map(hash, enumerate(group.words)))
        whole = hash((group.severity, group.mark)) + sum(hashes)
        for at, own in enumerate(hashes):
            places[at, whole - own].append(group)
    return sorted(((at, alike) for (at, _), alike in places.items() if len(alike) > 1), key=lambda pair: -len(pair[1]))


def _is_data(variants: list[Group], at: int, name: str, alarm: str) -> bool:
    """Say whether the word that differs among `variants` is data.

    `name` is its `key=`, and `alarm` its failure words.
    """
    words = variants[0].words
    if name:
        return len(variants) > 1
    if alarm:
        return False
    if at and (words[at - 1].lower().rstrip(":") in _NAMING_WORDS or _QUOTED.fullmatch(words[at])):
        return len(variants) > 1
    shared = len(words) - 1
    if not shared:
        return False
    if at and shared >= _MIN_SHARED_WORDS:
        return len(variants) >= _MIN_VARIANTS
    return len(variants) >= _MANY_VARIANTS


def _take_out(group: Group, at: int, name: str, alarm: str) -> bool:
    """Remove a group's word at `at`, or keep only its `name`. Returns whether that changed anything."""
    before = group.words
    left = (name + WILD + alarm,) if name else ()
    group.words = before[:at] + left + before[at + 1 :]
    return group.words != before
