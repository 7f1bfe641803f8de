"""Splitting questions, names and values into words, so that they can be compared with one another."""

import calendar
import re
from collections.abc import Iterable

from wisp.workspace.tables.schema import Table

_COMMON_WORDS = """
a about after all also an and any are as at average be been before between both but by can count did do does each find
first for from get give had has have he her highest his how i if in is it its largest last least less list lowest many
me more most much name no not number of on one only or other our over per she show sum than that the their them there
these they this those to top total under us was we were what when where which who whose with you
avg combined different distinct max maximum mean min minimum overall unique
above below common either every fewer fewest please return some tell use used using
could ever just need should still will would
"""
# Words that a question on a log uses for the log itself, and not for what its lines say.
OF_ANY_LOG = frozenset(
    {"log", "according", "going", "line", "file", "time", "often", "say", "message", "happened", "caused", "entry"}
)
NAMING_A_ROW = frozenset({"name", "title", "path"})
FOR_AN_UNNAMED_COLUMN = frozenset({"who", "where", "when"})
MONTHS = frozenset(name.lower() for name in [*calendar.month_name, *calendar.month_abbr] if name)
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_PLACES = "no first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBERS = {word: number for words in (_COUNTING, _PLACES) for number, word in enumerate(words.split())}
_NUMBERS |= {"once": 1, "twice": 2, "dozen": 12, "twenty": 20, "hundred": 100, "thousand": 1000, "million": 10**6}
CAMEL_CASE_GAP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PLURAL_IN_IES = re.compile(r"(?<=\w\w)ies$")
_PLURAL_IN_S = re.compile(r"(?<=\w\w[^se])s$|(?<=\w[^i]e)s$")


def words_of(text: str) -> list[str]:
    """Split text or a name such as `unitPrice` into words in lower case, each without the ending of a plural."""
    words = re.findall(r"[^\W_]+", CAMEL_CASE_GAP.sub(" ", text).lower())
    return [_PLURAL_IN_IES.sub("y", _PLURAL_IN_S.sub("", word)) for word in words]


_COMMON = frozenset(words_of(_COMMON_WORDS))


def key_words(text: str) -> set[str]:
    """Collect the words of `text` that could name something in a table."""
    return set(words_of(text)) - _COMMON


def numbers_among(words: Iterable[str]) -> set[int]:
    """Collect the whole numbers that some words give, as `12`, `12th`, `12k` and "dozen" all do."""
    numbers = set()
    for word in words:
        if digits := re.search("[0-9]{1,18}", word):
            numbers.add(int(digits[0]))
        elif word in _NUMBERS:
            numbers.add(_NUMBERS[word])
    return numbers


def has_phrase(text: str, phrase: str) -> bool:
    """Whether `text` has all the words of `phrase` in a row."""
    return f" {' '.join(words_of(phrase))} " in f" {' '.join(words_of(text))} "


def names_in(tables: Iterable[Table]) -> set[str]:
    """Collect the words of the tables' names and of their columns' names."""
    words: set[str] = set()
    for table in tables:
        words.update(words_of(table.name))
        for column in table.columns:
            words.update(words_of(column.name))
    return words


def stems(words: Iterable[str], length: int) -> set[str]:
    """Cut each word to its first letters, so that "failed" and "failure" count as the same."""
    return {word[:length] for word in words}
