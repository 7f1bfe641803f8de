"""Reads one line of a log: where its header ends, how severe it is, and the pattern of its message."""

from collections.abc import Callable
from typing import TypeVar

from attrs import define

from wisp.condense.input import MIB
from wisp.condense.logs.data_words import generalise
from wisp.condense.logs.groups import Pattern
from wisp.condense.logs.header import MAX_WORDS, LogHeader, kind_of, level_of
from wisp.condense.logs.severity import LEVELS, Severity, failure_words, severity_of_words, without_routine_404

K = TypeVar("K")
V = TypeVar("V")

_SAMPLE = 64
_MOST_REMEMBERED = 8 * MIB


@define(eq=False)
class LineReading:
    """What the lines of one shape say. One that `continues` another is indented, or lacks the usual timestamp."""

    severity: Severity
    mark: str
    pattern: Pattern
    continues: bool


class _Memo(dict[K, V]):
    """Caches a function's results. `map(memo.__getitem__, …)` runs no Python code for an argument that is known."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function

    def __missing__(self, key: K) -> V:
        self[key] = value = self._function(key)
        return value


class LineReader:
    """Reads the lines of one log, and remembers all that the next line might share with them."""

    def __init__(self, lines: list[str]) -> None:
        self._kinds = _Memo(kind_of)
        sample = [line for line in lines[:: len(lines) // _SAMPLE + 1] if line[:1].strip()]
        rows = ("".join(map(self._kinds.__getitem__, line.split()[:MAX_WORDS])) for line in sample)
        self._header = LogHeader.learn(rows)
        self._widths = (*range(max(len(self._header.columns), 3), MAX_WORDS, 3), MAX_WORDS)
        self._start_afresh()

    def note_growth(self, size: int) -> None:
        """Count `size` more bytes as remembered, and forget everything when that is too much."""
        self._size += size
        if self._size > _MOST_REMEMBERED:
            self._kinds.clear()
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._size = 0
        self._kind = self._kinds.__getitem__
        self._general = _Memo(generalise).__getitem__
        self._failure_words = _Memo(failure_words).__getitem__
        self._level = _Memo(level_of).__getitem__
        self._layouts = _Memo(self._header.layout)
        self._readings: dict[tuple[object, ...], LineReading] = {}
        self.by_shape: dict[tuple[bytes, str], LineReading] = {}

    def read(self, words: list[str], status_mark: str, line: str) -> LineReading:
        """Find the severity and the pattern of `line`. `words` are its words with every digit 0."""
        for width in self._widths:  # Words in brackets are one column, so the header may have more words than columns.
            layout = self._layouts["".join(map(self._kind, words[:width]))]
            if layout.is_settled:
                break
        message = tuple(map(self._general, words[layout.size :]))
        level = alarming = ""
        for index in layout.levels:
            level = level or self._level(words[index])
        for index in layout.free:
            alarming += self._failure_words(self._general(words[index]))
        continues = layout.continues or (not layout.size and line[0].isspace())
        key = (message, layout.size, continues, status_mark, level, alarming)
        reading = self._readings.get(key)
        if reading is None:
            level = level or _leading_level(words[layout.size : layout.size + 2])
            severity = LEVELS[level] if level else severity_of_words(line)
            mark = f"{level} {alarming} {without_routine_404(status_mark, level)}"
            reading = self._readings[key] = LineReading(severity, mark, (layout.size, message), continues)
        return reading


def _leading_level(words: list[str]) -> str:
    """Find a level that opens a message, set off by capitals or punctuation: `WARN`, `error:`, `npm ERR!`."""
    for word in words:
        level = level_of(word)
        if level not in ("", "alert", "log", "note", "default", "activity") and (not word.isalpha() or word.isupper()):
            return level if len(level) > 2 or len(word) > 2 else ""
    return ""
