"""The values that a log gives by their place in a sentence, as in "job 71 printed on P2 for ann".

Messages that differ in just one word have a *slot* there. Slots that hold the same values, or that follow the same
noun, make one column, so that `P2` is in the same column wherever the log speaks of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import define, frozen

from wisp.condense.logs.data_words import CALENDAR, GLUE, WILD
from wisp.condense.logs.severity import LEVELS
from wisp.jobs.data.log_fields import Message, is_a_usual_value
from wisp.workspace.tables.schema import literal

_AROUND_A_VALUE = "\"'()[]<>{},;:.#"
# The SQL for a line's words, which the slots expect as the column `words`.
WORDS = "list_filter(string_split(replace(plain, chr(9), ' '), ' '), lambda word: word <> '')"

_MOST_MESSAGES, _MOST_WORDS, _MOST_COLUMNS = 2000, 30, 24
_LEAST_CONTEXT = 2  # Words that two messages must share, for a word in which they differ to be a value.
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_AMOUNT = re.compile(rf"([$£€]?){_NUMBER}(%|°?[A-Za-z]{{0,3}})")
_NO_NOUN = re.compile(
    r"(?i).{1,2}|for|from|the|and|with|was|are|has|had|not|via|after|into|onto|took|than|during|\w{2,}(?:ed|ing)"
)
_SHORT_UNITS = frozenset({"kg", "g", "km", "m", "kb", "mb", "gb", "ml"})
_VERB = re.compile(r"(?i)[a-z]{2,}(?:ed|ing)")
_NO_VALUE = frozenset(word.lower() for word in (*CALENDAR, *LEVELS, ""))


@frozen
class SlotColumn:
    """The `sql` for a column. If the log gives it no `name`, its `sample` is a line with the value in «»."""

    name: str
    sql: str
    sample: str
    is_a_number: bool


@define(eq=False)
class _Slot:
    """`places` has the index of the slot's word in each message that has it. Only a number has a `unit`, if empty."""

    places: dict[Message, int]
    values: set[str]
    name: str
    unit: str | None

    @property
    def is_a_number(self) -> bool:
        return self.unit is not None

    @property
    def lines(self) -> int:
        return sum(message.count for message in self.places)

    def is_one_with(self, other: "_Slot") -> bool:
        if self.unit != other.unit:
            return False
        if self.name and other.name:
            is_alike = self.name == other.name
        elif self.is_a_number:
            is_alike = not self.name and not other.name and _neighbours(self) == _neighbours(other)
        else:
            ours, theirs = ({_shape(value) for value in slot.values} for slot in (self, other))
            is_alike = 2 * len(ours & theirs) >= min(len(ours), len(theirs))
        # "From ann to bo" has two slots with the same values.
        return is_alike and all(self.places.get(message, at) == at for message, at in other.places.items())


def slot_columns(messages: Sequence[Message]) -> list[SlotColumn]:
    """Give the columns that most lines have. `messages` come with the commonest first."""
    columns: list[_Slot] = []
    for slot in sorted(_slots_in(messages[:_MOST_MESSAGES]), key=lambda slot: (len(slot.values) < 2, -slot.lines)):
        column = next((each for each in columns if each.is_one_with(slot)), None)
        if column:
            column.places |= slot.places
            column.values |= slot.values
            column.name = column.name or slot.name
        elif len(slot.values) > 1 and len(columns) < _MOST_COLUMNS:
            columns.append(slot)
    # A noun may name a number in one message and a text in another. Those must not be mixed.
    first_named = {each.name: each for each in reversed(columns)}
    for each in columns:
        each.name = each.name if first_named[each.name] is each else ""
    return [SlotColumn(each.name, _sql_for(each), _sample_of(each), each.is_a_number) for each in columns]


def _slots_in(messages: Sequence[Message]) -> Iterator[_Slot]:
    """Yield a slot for each word that may be a value, even if it never varies there."""
    gaps: defaultdict[tuple[tuple[str, ...], tuple[str, ...]], dict[Message, int]] = defaultdict(dict)
    for message in messages:
        if any(message.words_of_samples):
            for at, word in enumerate(message.words[:_MOST_WORDS]):
                if "=" not in word:
                    gaps[message.words[:at], message.words[at + 1 :]][message] = at
    for (before, after), places in gaps.items():
        is_data = all(WILD in message.words[len(before)] for message in places)
        if not is_data and sum(WILD not in word for word in (*before, *after)) < _LEAST_CONTEXT:
            continue
        values = {words[at].strip(_AROUND_A_VALUE) for each, at in places.items() for words in each.words_of_samples}
        first = next(iter(places.items()))
        if not _may_be_values(values) or is_a_usual_value(*first):
            continue
        if not all(map(_AMOUNT.fullmatch, values)):
            yield _Slot(places, values, _name_at(*first, is_a_number=False), None)
        elif len(units := {unit for place in places.items() for unit in _units_at(*place)}) == 1:
            yield _Slot(places, values, _name_at(*first, is_a_number=True), units.pop())


def _units_at(message: Message, at: int) -> Iterator[str]:
    """Yield the unit that a number has in each sample. 5 KB and 2 MB must not be added up."""
    for words in message.words_of_samples:
        is_apart = message.words[at + 1 : at + 2] == (WILD,) and words[at + 1].strip(_AROUND_A_VALUE).isalpha()
        joined = _AMOUNT.sub(r"\1\2", words[at].strip(_AROUND_A_VALUE))
        yield words[at + 1].strip(_AROUND_A_VALUE) if is_apart else joined


def _may_be_values(words: set[str]) -> bool:
    """Whether some words could name things. "Opened" and "closed" make two messages, and are no values."""
    if any(word.lower() in _NO_VALUE or GLUE in word or "=" in word for word in words):
        return False
    return 2 * sum(bool(_VERB.fullmatch(word)) for word in words) < len(words)


def _name_at(message: Message, at: int, *, is_a_number: bool) -> str:
    """Name a value by the noun before it, as in `order 12`, or a number by what it counts, as in `12 pages`."""
    words = message.words_of_samples[0]
    after = words[at + 1].strip(_AROUND_A_VALUE).lower() if at + 1 < len(words) and words[at][-1].isdigit() else ""
    if is_a_number and (after in _SHORT_UNITS or (_is_a_noun(after) and after.endswith("s"))):
        return after
    earlier = [word for word in words[:at] if word != "="]
    before = earlier[-1].removesuffix(":") if earlier and words[at][0] != "(" else ""
    return before.lower() if _is_a_noun(before) and not before.isupper() else ""


def _is_a_noun(word: str) -> bool:
    return word.replace("_", "").isalpha() and not _NO_NOUN.fullmatch(word) and word.lower() not in _NO_VALUE


def _neighbours(slot: _Slot) -> tuple[tuple[str, ...], tuple[str, ...]]:
    message, at = next(iter(slot.places.items()))
    return message.words[max(at - 1, 0) : at], message.words[at + 1 : at + 2]


def _shape(value: str) -> str:
    """Make `P01` and `P12` the same."""
    return re.sub("[0-9]+", "0", value)


def _sql_for(slot: _Slot) -> str:
    numbers: defaultdict[int, list[str]] = defaultdict(list)
    for message, at in slot.places.items():
        numbers[message.header + at + 1].append(str(message.number))
    cases = (f"WHEN message_number IN ({', '.join(each)}) THEN words[{at}]" for at, each in numbers.items())
    word = f"CASE {' '.join(cases)} END"
    if slot.is_a_number:
        return f"regexp_extract({word}, {literal(_NUMBER)})"
    return f"trim({word}, {literal(_AROUND_A_VALUE)})"


def _sample_of(slot: _Slot) -> str:
    message, at = next(iter(slot.places.items()))
    words = list(message.words_of_samples[0])
    value = words[at].strip(_AROUND_A_VALUE)
    words[at] = words[at].replace(value, f"«{value}»", 1)
    return " ".join(words[:_MOST_WORDS])
