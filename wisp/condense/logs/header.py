"""Finds the columns that a log puts before every message, with no description of its format.

Each word gets a letter for its kind, so the start of a line becomes a short string such as `TTNLC`. Words between
square brackets count as one column.

    T a date or a time     N other data      L a level        l a level of one or two letters
    C ends in a colon      B in brackets     P punctuation    W any other word
"""

import re
from collections.abc import Iterable
from itertools import zip_longest

from attrs import frozen

from wisp.condense.logs.data_words import CALENDAR
from wisp.condense.logs.severity import LEVELS

MAX_WORDS = 16
_NEARLY_ALL = 0.85
_ENOUGH_STAMPS = 0.2
_MAX_GAP = 3
_MAX_MISSES = 2
_DATA = "TNPB"

_CLOCK = r"\d\d?:\d\d?:\d\d?(?:[.,:]\d{1,9})?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d\b)?"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TIMESTAMP = re.compile(
    rf"(?:\d{{2,4}}[-/.](?:\d\d|{_MONTH})(?:[-/.]\d{{2,4}})?[T :_-]"
    rf"|(?:[A-Z][a-z]{{2}} )?{_MONTH} +\d\d?,? (?:\d{{4}} )?"
    rf"|\d\d {_MONTH} \d{{4}} |\d{{8}}[T-]|\d{{4}} )?{_CLOCK}(?: \d{{4}}(?=\]))?"
    r"|^\d{6} \d{6}\b|\b1\d{9}(?:\d{3}|\.\d+)?\b|(?<=[\[ ])\d+\.\d{6}(?=\])|\d{4}-\d\d-\d\d(?: \d\d:\d\d)?"
)
# These see words whose digits are all 0.
_TIME = re.compile(
    r"^(?:[^:]*[^:0])?00?:00?:00?(?!:0*:)|[/-]0000:00:00:00|0000[-/.]00[-/.]00"
    r"|^\[?(?:00[-/]00(?:[-/]00+)?|0{6}|0{10}(?:000|\.0+)?|0+\.0{6}\])\]?$"
)
_LEVEL = re.compile(
    r"(?:##|::)?[\[<(]?(?:level=|[a-z_]+[:.](?=[a-z]+\]|[A-Z]+:))?(?P<name>[A-Za-z]+)(?:[\]>)!]:?|:|$)(?P<rest>.*)"
    r"|(?P<letter>[VDIWEF])(?:0000$|/[A-Za-z])"
)
_BRACKETED = re.compile(r"[(<][^)>]*[)>]")
_OPEN = re.compile(r"[(<]")
_COLUMN = re.compile(r".\.*")


def timestamp_of(line: str) -> str | None:
    match = _TIMESTAMP.search(line, 0, 120)
    return match[0] if match else None


def level_of(word: str) -> str:
    """Return the level that `word` would state, in lower case, if it stood where a level does."""
    match = _LEVEL.match(word)
    if not match:
        return ""
    name: str = (match["name"] or match["letter"]).lower()
    stands_out = len(name) > 2 or word[0].isupper() or word[0] == "["
    return name if name in LEVELS and stands_out else ""


def kind_of(word: str) -> str:
    """Return the letter for the kind of `word`. One that opens or closes a bracket gets `(` or `)`, or `<` or `>`."""
    if word.isalpha() and word.lower() not in LEVELS:
        return "T" if word in CALENDAR else "W"
    is_time = _TIME.search(word) if "0" in word else word.strip("[,") in CALENDAR
    depth = word.count("[") - word.count("]")
    if depth > 0:
        return "<" if is_time else "("
    if depth < 0:
        return ">" if is_time else ")"
    if level := level_of(word):
        return "L" if len(level) > 2 else "l"
    if is_time:
        return "T"
    if word[-1] == ":":
        return "C"
    if word[0] == "[":
        return "B"
    if "0" in word:
        return "N"
    return "W" if any(map(str.isalpha, word)) else "P"


def _columns(kinds: str) -> str:
    """Make the words in brackets one column: its kind, and then a dot for each further word."""
    return _BRACKETED.sub(lambda words: _bracketed_kind(words[0]).ljust(len(words[0]), "."), kinds)


def _bracketed_kind(kinds: str) -> str:
    return "T" if "<" in kinds or ">" in kinds or "T" in kinds else "B"


def _is_stamped(columns: str) -> bool:
    return "T" in columns.replace(".", "")[:5]


@frozen
class Layout:
    """Where one line's header is: its first `size` words. `levels` and `free` are the indexes of some of them.

    It `is_settled` when the line's later words could not change it.
    """

    size: int
    levels: tuple[int, ...]
    free: tuple[int, ...]
    is_settled: bool
    continues: bool = False


@frozen
class LogHeader:
    """The columns of a log's header, each with the kinds that it holds. One of free words, as for a host, has none."""

    columns: tuple[str, ...]
    stamped: bool

    @classmethod
    def learn(cls, samples: Iterable[str]) -> "LogHeader":
        """Learn the columns from the kinds of some lines that differ from one another."""
        rows = [_columns(kinds).replace(".", "") for kinds in samples]
        stamped = list(filter(_is_stamped, rows))
        has_stamps = len(stamped) >= _ENOUGH_STAMPS * len(rows) > 0
        columns: list[str] = []
        gap = 0
        for column in zip_longest(*(stamped if has_stamps else rows), fillvalue=" "):
            kinds = _usual_kinds("".join(column), after_gap=gap > 0)
            if kinds:
                columns += [""] * gap + [kinds]
                gap = 0
            else:
                gap += 1
            if kinds == "C" or gap > (_MAX_GAP if has_stamps else 0):
                break
        while columns and columns[-1] in ("", _DATA):
            columns.pop()  # Data that no real column follows opens the message.
        return cls(tuple(columns), has_stamps)

    def layout(self, kinds: str) -> Layout:
        """Find the header of a line with these `kinds`. It reaches as far as the line agrees with the columns."""
        columns = _columns(kinds)
        is_settled = not _OPEN.search(columns) and len(columns.replace(".", "")) >= len(self.columns)
        if self.stamped and not _is_stamped(columns):
            return Layout(0, (), (), is_settled, continues=True)
        size = misses = 0
        levels: list[int] = []
        for expected, column in zip(self.columns, _COLUMN.finditer(columns), strict=False):
            if column[0][0] in expected:
                size = column.end()
            elif expected:
                misses += 1
                if misses > _MAX_MISSES:
                    break
            if "L" in expected:
                levels += range(*column.span())
        free = (index for index, kind in enumerate(kinds[:size]) if kind not in "TNP<>" and index not in levels)
        return Layout(size, tuple(levels), tuple(free), is_settled)


def _usual_kinds(column: str, *, after_gap: bool) -> str:
    # Data after some free words is more likely part of the message: "took 12 ms".
    for kinds in ("Ll", "T", "C", "B") if after_gap else ("Ll", "T", "C", "B", "P", _DATA):
        if sum(map(column.count, kinds)) >= _NEARLY_ALL * len(column):
            return kinds
    return ""
