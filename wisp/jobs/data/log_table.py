"""A log as a table: each line's time, level and message, and the fields that vary. All of it blocks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from attrs import define, field

from wisp.base.files import open_regular
from wisp.condense.input import MIB, Input, Rest
from wisp.condense.logs.grouping import Grouper
from wisp.condense.logs.groups import Pattern
from wisp.condense.logs.header import timestamp_of
from wisp.condense.logs.template import template_of
from wisp.condense.logs.words import GLUE, LEVELS, WILD, Severity
from wisp.privacy.redaction import mask_private_keys
from wisp.workspace.tables.readers import Cells, Reader
from wisp.workspace.tables.schema import CELL, Column, Source, literal

_LONGEST_TEXT = 16_000
_MOST_TEMPLATES = 5000
_MOST_FIELDS = 40
_GUESSED_YEAR = "the log gives no year, so that is taken from the date of its file"
_FULL_LEVELS = {
    **dict.fromkeys(("e", "err", "erro", "eror"), "error"),
    **dict.fromkeys(("w", "warn", "wrn"), "warning"),
    **dict.fromkeys(("i", "inf", "information"), "info"),
    **dict.fromkeys(("d", "dbg", "debu"), "debug"),
    "v": "verbose",
    "f": "fatal",
    "ftl": "fatal",
    "crit": "critical",
}

# Fields that many logs have and none of them names. The patterns serve Python and DuckDB alike.
_METHOD = r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)"
_REQUEST = rf'{_METHOD} \S+(?: HTTP/[0-9.]+)?"? (?:[-=>|]+ )?'
_USUAL_FIELDS = {
    "ip": r"(?:^|[^0-9.])((?:[0-9]{1,3}\.){3}[0-9]{1,3}|^[0-9a-f]{0,4}:[0-9a-f]{0,4}:[0-9a-f:]*:[0-9a-f]+\b|^::1)",
    "user": r"(?:(?:Failed|Accepted) [\w/-]+ for (?:i[a-z]+ user )?|(?:Invalid|Illegal|for) user )([\w.@-]+)",
    "method": rf"({_METHOD}) /",
    "path": rf'{_METHOD} (/[^\s?"]*)',
    "status": rf"{_REQUEST}([1-5][0-9][0-9])\b",
    "bytes": r'HTTP/[0-9.]+" [0-9]{3} ([0-9]+)',
    "duration_ms": r"\b([0-9]+(?:\.[0-9]+)?) ?ms\b",
    "agent": r'HTTP/[0-9.]+" [0-9]{3} \S+ "[^"]*" "([^"]*)"',
}
_KEY = re.compile(r"(?<![^\s,;(\[])([A-Za-z_][\w.-]{0,40})=")
_VALUE = r"""\x01?["']([^"']*)["']|\x01(\S*)|([^\s,;)\]]*)"""
# A slot of a template, after the word that names it: `order <n>`.
_NAMED_SLOT = re.compile(r"(?<![\w.<-])([A-Za-z][A-Za-z_]{2,30}):? \S{0,12}<[\w*]+>")
_NAMING_NOTHING = frozenset("for from the and with was are has had not after into took than".split())  # noqa: SIM905
_COMPONENT = re.compile(r"\[?([A-Za-z][\w.$/()-]*?)(?:\[\d+\]:?|\]:?|:)")

_CLOCK = re.compile(r"(?<![\d+-])(\d\d?):(\d\d?):(\d\d?)(?:[.,:]\d+)?( ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d)?(?!\d)")
_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%a %b %d %Y", "%y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y")
_DAYS_WITHOUT_YEAR = ("%b %d", "%a %b %d", "%m %d", "%m%d")

_Key = tuple[Severity, str, Pattern]


@define
class _Miner:
    """Reads logs into rows, in which a number stands for each line's message until all of them are known.

    `examples` has a line of each number, and `counts` how many there are.
    """

    messages: dict[int, tuple[str, Severity]] = field(factory=dict)
    examples: dict[int, str] = field(factory=dict)
    counts: Counter[int] = field(factory=Counter)
    notes: list[str] = field(factory=list)

    def rows(self, log: Source) -> Iterator[tuple[object, ...]]:
        grouper = Grouper()
        numbers: dict[_Key, int] = {}
        with open_regular(log.path) as file:
            written = datetime.fromtimestamp(log.path.stat().st_mtime)
            start = file.read(MIB)
            given = Input(start, rest=Rest(file.fileno(), len(start)))
            for block in given.blocks(2 * MIB):
                text = mask_private_keys(block.text)
                placed = grouper.add(text, block.first_line)
                keys: dict[int, _Key] = {}
                for key, indexes in placed.keys:
                    if key not in numbers:
                        numbers[key] = len(self.examples)
                        self.examples[numbers[key]] = placed.lines[indexes[0]]
                    self.counts[numbers[key]] += len(indexes)
                    keys |= dict.fromkeys(indexes, key)
                for index, line in enumerate(text.split("\n")):
                    if line.strip():
                        plain, own = placed.lines[index], keys.get(index)
                        about = (numbers[own], *_header_of(plain, own, written)) if own else (None, "", "", "")
                        other_form = "" if plain == line else plain
                        yield log.name, block.first_line + index, line[:_LONGEST_TEXT], other_form, *about
        self.notes += [f"{log.name}: {doubt}" for doubt in given.doubts]
        self._name_messages(grouper, numbers)

    def _name_messages(self, grouper: Grouper, numbers: dict[_Key, int]) -> None:
        for (severity, _, (_, words)), number in numbers.items():
            self.messages[number] = " ".join(words).replace(WILD, "<*>"), severity
        for group in islice(sorted(grouper.groups(), key=lambda group: -group.count), _MOST_TEMPLATES):
            template = template_of(group).plain
            for pattern in group.lines:
                if (key := (group.severity, group.mark, pattern)) in numbers:
                    self.messages[numbers[key]] = template, group.severity


def read_logs(reader: Reader, source: Source) -> list[Cells]:
    """Copy the logs that are the parts of `source` into one table."""
    miner = _Miner()
    lines = reader.store_rows((row for log in source.parts for row in miner.rows(log)), 8, source.name)
    messages = reader.store_rows(((number, *each) for number, each in miner.messages.items()), 3, source.name)
    lacks_year = any(map(_lacks_year, miner.examples.values()))
    columns = {
        "l.c1": Column("line", "integer", f"try_cast({CELL} AS BIGINT)"),
        "l.c5": Column("time", "timestamp", note=_GUESSED_YEAR if lacks_year else None),
        "l.c6": Column("level"),
        "m.c1": Column("message"),
        "l.c2": Column("text"),
        "m.c2": Column("severity"),
        "l.c0": Column("file"),
    }
    taken = {column.name for column in columns.values()}
    fields = {name: sql for name, sql in _fields(miner).items() if name not in taken}
    fields["component"] = f"coalesce({fields.get('component', 'NULL')}, l.c7)"
    cells = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate([*columns, *fields.values()]))
    store = reader.store_query(
        f"SELECT {cells} FROM (SELECT *, coalesce(c3, c2) AS plain FROM read_parquet({literal(str(lines))})) l "
        f"LEFT JOIN read_parquet({literal(str(messages))}) m ON l.c4 = m.c0 ORDER BY l.c0, l.c1::BIGINT"
    )
    titles = [*(column.name for column in columns.values()), *fields]
    return [Cells("log", titles, store, tuple(miner.notes), columns=list(columns.values()), is_log=True)]


def _fields(miner: _Miner) -> dict[str, str]:
    """Give the SQL for each field by its name: the usual ones, and then those that most lines have."""
    ways: defaultdict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    lines: Counter[str] = Counter()
    for number, count in miner.counts.most_common(_MOST_TEMPLATES):
        example = miner.examples[number]
        found = {(key, rf"(?:^|[\s,;(\[]){re.escape(key)}=(?:{_VALUE})") for key in _KEY.findall(example)}
        found |= {(name, pattern) for name, pattern in _USUAL_FIELDS.items() if re.search(pattern, example)}
        named = {name.lower() for name, _ in found}
        for word in _NAMED_SLOT.findall(miner.messages[number][0]):
            if word.lower() not in named | _NAMING_NOTHING and word.lower() not in LEVELS and not word.isupper():
                found.add((word, rf"""\b{word}:? ["'(\[#]?([^\s"',;)\]]*[^\s"',;:.)\]])"""))
        for name, pattern in sorted(found):
            ways[name.lower()][pattern].append(number)
            lines[name.lower()] += count
    fields = {}
    for name in sorted(lines, key=lambda name: (name not in _USUAL_FIELDS, -lines[name]))[:_MOST_FIELDS]:
        values = []
        for pattern, numbers in ways[name].items():
            if pattern.endswith(f"{_VALUE})"):
                pair = f"regexp_extract(plain, {literal(pattern)})"
                value = rf"regexp_replace({pair}, {literal(pattern)}, '\1\2\3')"  # Whichever form its value has.
            else:
                value = f"regexp_extract(plain, {literal(pattern)}, 1)"
            if pattern not in _USUAL_FIELDS.values():
                value = f"CASE WHEN l.c4::INTEGER IN ({', '.join(map(str, numbers))}) THEN {value} END"
            values.append(f"nullif({value}, '')")
        fields[name] = f"replace(coalesce({', '.join(values)}), {literal(GLUE)}, ' ')"
    return fields


def _lacks_year(line: str) -> bool:
    return bool(re.fullmatch(r"(?:[A-Za-z ]+ \d\d?|\d\d-\d\d) [\d:.,]+", timestamp_of(line) or ""))


def _header_of(line: str, key: _Key, written: datetime) -> tuple[str, str, str]:
    """Find a line's time, level, and the component that wrote it."""
    _, mark, (size, _) = key
    level = mark.partition(" ")[0]
    names = (found[1] for word in reversed(line.split(None, size)[:size]) if (found := _COMPONENT.fullmatch(word)))
    component = next((name for name in names if name.lower() not in LEVELS), "")
    stamp = timestamp_of(line)
    return _time_of(stamp, written) if stamp else "", _FULL_LEVELS.get(level, level), component


@lru_cache(maxsize=1024)
def _time_of(stamp: str, written: datetime) -> str:
    """Give a timestamp as `2024-01-31 14:05:09`, in the log's own zone. One with no day gives only the time."""
    if re.fullmatch(r"1\d{9}(?:\d{3}|\.\d+)?", stamp):
        return f"{datetime.fromtimestamp(int(stamp[:10]), UTC):%Y-%m-%d %H:%M:%S}"
    if short := re.fullmatch(r"(\d\d)(\d\d)(\d\d) (\d\d)(\d\d)(\d\d)", stamp):
        return "20{}-{}-{} {}:{}:{}".format(*short.groups())
    if re.fullmatch(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?", stamp):
        return stamp
    stamp = re.sub(r"(?<=\d{4})[:-](?=\d\d?:)|(?<=\d)[T_](?=\d)", " ", stamp)
    clock = _CLOCK.search(stamp)
    if not clock:
        return ""
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if "P" in clock[4] else 0)
    day = _day_of(stamp[: clock.start()] + stamp[clock.end() :], written)
    return f"{day} {hour:02}:{clock[2]:0>2}:{clock[3]:0>2}".lstrip()


@lru_cache(maxsize=1024)
def _day_of(text: str, written: datetime) -> str:
    """A day with no year, as in syslog, is the last such before the log was `written`."""
    parts = " ".join(re.findall(r"[A-Za-z]+|\d+", text))
    for form in _DAYS_WITHOUT_YEAR:
        for year in range(written.year, written.year - 5, -1):
            with suppress(ValueError):
                if (day := datetime.strptime(f"{year} {parts}", f"%Y {form}")) <= written:
                    return f"{day:%Y-%m-%d}"
    for form in _DAYS:
        with suppress(ValueError):
            return f"{datetime.strptime(parts, form):%Y-%m-%d}"
    return ""
