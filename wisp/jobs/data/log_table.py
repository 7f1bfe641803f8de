"""A log as a table: each line's time, level and message, and the fields that vary. All of it blocks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from attrs import define, evolve, field

from wisp.base.filesystem import open_regular
from wisp.condense.input import MIB, Input, Rest
from wisp.condense.logs.data_words import WILD
from wisp.condense.logs.grouping import Grouper
from wisp.condense.logs.groups import Pattern
from wisp.condense.logs.header import timestamp_of
from wisp.condense.logs.severity import LEVELS, Severity
from wisp.condense.logs.template import template_of
from wisp.jobs.data.log_fields import Message, field_columns
from wisp.jobs.data.log_slots import WORDS, slot_columns
from wisp.jobs.data.log_times import lacks_year, time_of
from wisp.privacy.redaction import mask_private_keys
from wisp.workspace.tables.readers import Reader
from wisp.workspace.tables.schema import CELL, WHOLE_NUMBER, Cells, Column, Source, literal

_LONGEST_TEXT = 16_000
_MOST_TEMPLATES = 5000
_MOST_SAMPLES, _SAMPLES_A_BLOCK = 200, 60
_ANY_NUMBER = f"try_cast({CELL} AS DOUBLE)"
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
_COMPONENT = re.compile(r"\[?([A-Za-z][\w.$/()-]*?)(?:\[\d+\]:?|\]:?|:)")
_DASH_BEFORE_CLOCK = re.compile(r"(?<=\d{4}[/-]\d\d[/-]\d\d) - (?=\d\d:)")
# What `_Miner` gives for each line, and for each message.
_OF_A_LINE = ("file", "line", "text", "other_form", "number", "time", "level", "component")
_OF_A_MESSAGE = ("number", "message", "severity")

# What the lines of one message share.
_Key = tuple[Severity, str, Pattern]


@define
class _Miner:
    """Reads logs into rows. A message's template is known only after the last line, so a number stands for it.

    `templates` has each message's template and severity, and `samples` a few of its lines.
    """

    templates: dict[int, tuple[str, Severity]] = field(factory=dict)
    patterns: list[Pattern] = field(factory=list)
    samples: dict[int, list[str]] = field(factory=dict)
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
                # A person types a plain space, and an accent as one character with its letter.
                text = unicodedata.normalize("NFC", mask_private_keys(block.text)).replace("\u00a0", " ")
                for row in self._rows_of_block(text, block.first_line, grouper, numbers, written):
                    yield log.name, *row
        self.notes += [f"{log.name}: {doubt}" for doubt in given.doubts]
        self._keep_templates(grouper, numbers)

    def _rows_of_block(
        self, text: str, first_line: int, grouper: Grouper, numbers: dict[_Key, int], written: datetime
    ) -> Iterator[tuple[object, ...]]:
        placed = grouper.add(text, first_line)
        keys: dict[int, _Key] = {}
        for key, indexes in placed.keys:
            if key not in numbers:
                numbers[key] = len(self.patterns)
                self.patterns.append(key[2])
            samples = self.samples.setdefault(numbers[key], [])
            if len(samples) < _MOST_SAMPLES:
                samples += [placed.lines[index] for index in indexes[:: len(indexes) // _SAMPLES_A_BLOCK + 1]]
            self.counts[numbers[key]] += len(indexes)
            keys |= dict.fromkeys(indexes, key)
        for index, line in enumerate(text.split("\n")):
            if not line.strip():
                continue
            plain = placed.lines[index]  # A line of JSON is turned into `key=value` pairs.
            cells = first_line + index, line[:_LONGEST_TEXT], "" if plain == line else plain
            if index in keys:
                yield *cells, numbers[keys[index]], *_header_of(plain, keys[index], written)
            else:  # It continues the line before, as a stack trace does.
                yield *cells, None, "", "", ""

    def _keep_templates(self, grouper: Grouper, numbers: dict[_Key, int]) -> None:
        """Give each message its words as a template, and the commonest ones a template with named slots."""
        for (severity, _, (_, words)), number in numbers.items():
            self.templates[number] = " ".join(words).replace(WILD, "<*>"), severity
        for group in sorted(grouper.groups(), key=lambda group: -group.count)[:_MOST_TEMPLATES]:
            template = template_of(group).plain
            for pattern in group.lines:
                key = group.severity, group.mark, pattern
                if key in numbers:
                    self.templates[numbers[key]] = template, group.severity

    def commonest_messages(self) -> list[Message]:
        return [
            Message(number, *self.patterns[number], self.samples[number], count)
            for number, count in self.counts.most_common(_MOST_TEMPLATES)
        ]


def read_logs(reader: Reader, source: Source) -> list[Cells]:
    """Copy the logs that are the parts of `source` into one table."""
    miner = _Miner()
    lines = reader.store_rows((row for log in source.parts for row in miner.rows(log)), len(_OF_A_LINE), source.name)
    templates = ((number, *each) for number, each in miner.templates.items())
    messages = reader.store_rows(templates, len(_OF_A_MESSAGE), source.name)

    is_year_guessed = any(lacks_year(timestamp_of(line) or "") for line, *_ in miner.samples.values())
    fixed = [
        Column("line", "integer", WHOLE_NUMBER),
        Column("time", "timestamp", note=_GUESSED_YEAR if is_year_guessed else None),
        *map(Column, ("level", "message", "text", "severity", "file")),
    ]
    commonest = miner.commonest_messages()
    slots = slot_columns(commonest)
    unnamed = {f"value_{number}": slot for number, slot in enumerate((each for each in slots if not each.name), 1)}
    values = {column.name: column.name for column in fixed} | {name: slot.sql for name, slot in unnamed.items()}
    fields = field_columns(commonest)
    for name, sql in [*((slot.name, slot.sql) for slot in slots if slot.name), ("component", "component")]:
        fields[name] = f"coalesce({fields.get(name, 'NULL')}, {sql})"
    values |= {name: sql for name, sql in fields.items() if name not in values}
    for name, slot in unnamed.items():
        column = Column(name, "number", _ANY_NUMBER) if slot.is_a_number else Column(name)
        fixed.append(evolve(column, sample=slot.sample))

    cells = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(values.values()))
    store = reader.store_query(
        f"SELECT {cells} FROM (SELECT *, coalesce(other_form, text) AS plain, {WORDS} AS words, "
        "number::INTEGER AS message_number "
        f"FROM {_scan(lines, 'lines', _OF_A_LINE)} LEFT JOIN {_scan(messages, 'messages', _OF_A_MESSAGE)} "
        "USING (number)) ORDER BY file, line::BIGINT"
    )
    return [Cells("log", list(values), store, tuple(miner.notes), columns=fixed, is_log=True)]


def _scan(store: Path, name: str, columns: tuple[str, ...]) -> str:
    return f"read_parquet({literal(str(store))}) AS {name}({', '.join(columns)})"


def _header_of(line: str, key: _Key, written: datetime) -> tuple[str, str, str]:
    """Find a line's time, its level, and the component that wrote it."""
    _, mark, (header_size, _) = key
    stamp = timestamp_of(_DASH_BEFORE_CLOCK.sub(" ", line, count=1))
    time = time_of(stamp, written) if stamp else ""
    level = mark.partition(" ")[0]
    return time, _FULL_LEVELS.get(level, level), _component_in(line.split(None, header_size)[:header_size])


def _component_in(header: list[str]) -> str:
    for word in reversed(header):
        found = _COMPONENT.fullmatch(word)
        if found and found[1].lower() not in LEVELS:
            return found[1]
    return ""
