"""Sorts a log's lines into groups that say the same thing.

A line's *shape* is its text without digits, and its *pattern* is its words with `*` for data. One regular expression
for each line would already be too slow, so only one line of each shape is looked at, and what is learnt of a word is
remembered.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from wisp.base.text import encode
from wisp.condense.input import MIB
from wisp.condense.logs.data_words import WILD, glue_quoted_data
from wisp.condense.logs.groups import Group, Lines, LogLine, Pattern, merge
from wisp.condense.logs.line_reader import LineReader, LineReading
from wisp.condense.logs.records import plain_records
from wisp.condense.logs.severity import (
    SEVERITIES,
    Severity,
    severity_of_words,
    status_marks,
    worst,
)
from wisp.condense.logs.shapes import DIGITS, Shapes
from wisp.condense.logs.template import layouts_of
from wisp.condense.logs.traces import StackTrace, find_traces
from wisp.privacy.redaction import mask_secrets

# A line is grouped by this many of its characters.
MAX_LINE = 2000
_QUOTED = 8 * MAX_LINE
_WORTH_A_TALLY = 16
_MOST_UNSETTLED = 3 * MIB
_ROOM = 48 * MIB
_FRAME, _BLANK = "frame", "blank"
_TO_ZERO = bytes.maketrans(DIGITS, b"0" * 10)
# The first line of a table may name its columns.
_SEPARATOR_AFTER_TIME = re.compile(r'(?:[\w, ]{1,200}\n)?[\d:.,T /-]{12,32}Z?(\|(?=\S)|,(?=[A-Za-z"]))')


class Placed(NamedTuple):
    """A part's `lines` in their plain form, and the indexes of those with each severity, mark and pattern.

    A mark starts with the level that the lines state. Blank lines and a trace's frames have no key.
    """

    lines: list[str]
    keys: list[tuple[tuple[Severity, str, Pattern], list[int]]]


class Grouper:
    """Takes a log a part at a time, in bounded memory. Its columns are learnt from the first part.

    `long_lines` were cut to `MAX_LINE`. `dropped` counts the rare lines that had to go for there to be room.
    """

    def __init__(self, like: "Grouper | None" = None) -> None:
        self.lines = self.long_lines = self.frame_lines = 0
        self.dropped: Counter[Severity] = Counter()
        self._reader: LineReader | None = like._reader if like else None
        self._kept: dict[tuple[Severity, str, Pattern], Lines] = {}
        self._above: Severity = "info"
        self._unsettled = 0

    def add(self, log: str, first_line: int = 1) -> Placed:
        """Take the next part of the log, and say where its lines went."""
        if self._unsettled > _MOST_UNSETTLED:
            self._settle()
        self._unsettled += len(log)

        # The lines are held in three forms: as `written`, `whole` in their plain form, and as `lines` cut to length.
        # Where a step changes nothing the forms stay one list, which spares both the copy and the next scan.
        written = log.split("\n")
        self.lines = first_line - 1 + len(written)
        if not written[-1]:
            self.lines -= 1
        longest = max(map(len, written))
        if longest > _QUOTED:  # Only its start is kept, so it could not be searched for credentials later.
            log = "\n".join([mask_secrets(line) if len(line) > _QUOTED else line for line in written])
            written = log.split("\n")
        shapes = Shapes(log)
        text = _plain(log, shapes.wording)
        whole, longest_plain = written, longest
        if text is not log:
            whole = text.split("\n")
            longest_plain = max(map(len, whole))
            shapes = Shapes(text)

        # Lines of one shape are kept apart if their marks differ.
        marks: defaultdict[int, str] = defaultdict(str)
        for index, mark in status_marks(whole, shapes):
            marks[index] += mark
        lines = self._cut_long_lines(whole, marks) if longest_plain > MAX_LINE else whole
        traces = {trace.owner: trace for trace in find_traces(text, shapes.wording)}
        marks.update((index, _FRAME) for trace in traces.values() for index in trace.lines)
        marks.update((index, _BLANK) for index in shapes.wordless() if not lines[index].strip())
        alike = [(key, indexes) for key, indexes in shapes.split_by(marks) if key[1] not in (_FRAME, _BLANK)]
        if longest > _QUOTED:
            written = [line[:_QUOTED] for line in written]
        placed = list(self._by_severity(self._read(alike, lines, whole)))
        for key, indexes in placed:
            self._keep(key, indexes, first_line, lines, written, traces)
        return Placed(lines, placed)

    def _cut_long_lines(self, whole: list[str], marks: defaultdict[int, str]) -> list[str]:
        """Cut lines to `MAX_LINE`. A failure past the cut gets a mark, or it would hide among lines that start so."""
        for index, line in enumerate(whole):
            if len(line) > MAX_LINE:
                self.long_lines += 1
                severity = severity_of_words(line[MAX_LINE - 100 :])
                if severity != "info":
                    marks[index] += severity
        return [line[:MAX_LINE] for line in whole]

    def groups(self) -> list[Group]:
        """Return the groups of all the lines so far, with similar patterns merged."""
        return merge(
            Group(severity, mark, _words(pattern), {pattern: lines}, lines.count)
            for (severity, mark, pattern), lines in self._kept.items()
        )

    def _read(
        self, alike: list[tuple[tuple[bytes, str], list[int]]], lines: list[str], whole: list[str]
    ) -> dict[LineReading, list[int]]:
        """Read one line of each new shape, and return the indexes of all the lines by their reading."""
        known = self._reader.by_shape if self._reader else {}
        new = [(key, indexes[0]) for key, indexes in alike if key not in known]
        zeroed = encode("\n".join([lines[index] for _, index in new])).translate(_TO_ZERO).decode().split("\n")
        if self._reader is None:
            self._reader = LineReader(zeroed)
        reader = self._reader
        for (key, index), line in zip(new, zeroed, strict=False):
            if words := line.split():
                reader.by_shape[key] = reader.read(words, key[1], whole[index])
        readings: defaultdict[LineReading, list[int]] = defaultdict(list)
        for key, indexes in alike:
            if reading := reader.by_shape.get(key):
                readings[reading] += indexes
        reader.note_growth(sum(len(key[0]) + 200 for key, _ in new))
        return readings

    def _by_severity(
        self, readings: dict[LineReading, list[int]]
    ) -> Iterator[tuple[tuple[Severity, str, Pattern], list[int]]]:
        """Give each line its severity. One that continues another is at least as severe as that one."""
        above: dict[int, Severity] = {}
        if any(reading.continues for reading in readings):
            entries = {index: reading for reading, indexes in readings.items() for index in indexes}
            for index in sorted(entries):
                reading = entries[index]
                if reading.continues:
                    above[index] = worst(self._above, reading.severity)
                else:
                    self._above = reading.severity
        for reading, indexes in readings.items():
            by_severity = {reading.severity: indexes}
            if reading.continues and _words(reading.pattern):
                by_severity = {}
                for index in indexes:
                    by_severity.setdefault(above[index], []).append(index)
            for severity, members in by_severity.items():
                yield (severity, reading.mark, reading.pattern), members

    def _keep(
        self,
        key: tuple[Severity, str, Pattern],
        indexes: list[int],
        first_line: int,
        lines: list[str],
        written: list[str],
        traces: dict[int, StackTrace],
    ) -> None:
        """Add the lines at `indexes` to those that are kept under `key`."""
        start, end = min(indexes), max(indexes)
        plain = list(map(lines.__getitem__, indexes))
        if written[start][:1].isspace():  # An indented line may be the value of a name above it.
            quotes = ["\n".join(written[max(0, index - 2) : index + 1]) for index in indexes]
        else:
            quotes = plain.copy() if written is lines else [written[index] for index in indexes]
        first = LogLine(first_line + start, lines[start], quotes[indexes.index(start)])
        last = first if end == start else LogLine(first_line + end, lines[end], "")
        _, _, (header_size, message) = key
        new = Lines(header_size + len(message), first, last, len(indexes), plain, quotes)
        own = sorted(traces.keys() & indexes) if traces else []
        if own:
            new.trace = first_line + own[0], traces[own[0]].frames
            new.frame_lines = sum(len(traces[index].lines) for index in own)
            self.frame_lines += new.frame_lines
        known = self._kept.setdefault(key, new)
        if known is not new:
            known.absorb(new)

    def _settle(self) -> None:
        """Tally the lines that are held. If that is not enough, join patterns, and at last drop the rarest."""
        self._unsettled = 0
        self._tally()
        if sum(map(_weight, self._kept.values())) > _ROOM:
            self._kept = dict(chain.from_iterable(map(_by_layout, self.groups())))
            self._tally()
            room = _ROOM // 2
            for key in sorted(self._kept, key=lambda key: (SEVERITIES.index(key[0]), -self._kept[key].count)):
                room -= _weight(self._kept[key])
                if room < 0:
                    lines = self._kept.pop(key)
                    self.dropped[key[0]] += lines.count + lines.frame_lines

    def _tally(self) -> None:
        for lines in self._kept.values():
            if len(lines.plain) > _WORTH_A_TALLY:
                lines.tally()


def _words(pattern: Pattern) -> tuple[str, ...]:
    return tuple([word for word in pattern[1] if word != WILD])


def _weight(lines: Lines) -> int:
    """Estimate how many bytes of memory `lines` takes."""
    line = len(lines.first.plain) + len(lines.first.written) + 100
    size = 600 + 80 * lines.width + line * (len(lines.plain) + 1)
    if lines.columns:
        size += 700 * lines.width + 8 * line
    return size


def _by_layout(group: Group) -> Iterator[tuple[tuple[Severity, str, Pattern], Lines]]:
    """Put a group's lines under as few patterns as can be, in which the words that vary are data."""
    for (header, *stretches), (lines, *others) in layouts_of(group).items():
        for other in others:
            lines.absorb(other)
        words = []
        for at, size in enumerate(stretches):  # Stretches of data and the group's own words take turns.
            word = group.words[at // 2] if at % 2 else WILD
            words += [word] * size
        yield (group.severity, group.mark, (header, tuple(words))), lines


def _plain(text: str, wording: str) -> str:
    """Rewrite the log so that each line is words between spaces. If it is so already, this returns `text` itself."""
    text = plain_records(text, wording)
    if ' "' in wording:
        text = glue_quoted_data(text)
    separator = _SEPARATOR_AFTER_TIME.match(text)
    return text.replace(separator[1], f" {separator[1]} ") if separator else text
