"""Finding the values that a question names, since a model cannot guess their column or spelling. All of it blocks."""

from collections.abc import Sequence
from contextlib import suppress

from attrs import frozen

from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.name_words import has_phrase, key_words, names_in, stems, words_of
from wisp.workspace.tables.schema import BadQuery, Column, Table, quoted
from wisp.workspace.tables.sql_engine import Engine

_SEARCHED_ROWS = 100_000
_SEARCHED_COLUMNS = 80
_SEARCHED_WORDS = 20
_SEARCH_SECONDS = 2
_LONGEST_VALUE = 80
_VALUES_A_COLUMN = 300
_VALUES_A_WORD = 3
_MOST_MENTIONS = 6


@frozen
class Mention:
    """A value that a question names, in full if it `is_whole`, or else by some of its words.

    One that `is_phrase` is a run of the question's words inside longer values, none of which a query may drop.
    """

    table: str
    column: str
    value: str
    is_whole: bool
    is_phrase: bool = False


def find_mentions(engine: Engine, tables: Sequence[Table], question: str) -> list[Mention]:
    """Look up the question's words among the values of `tables`, which come with the likeliest first."""
    words = {word for word in key_words(question) - names_in(tables) if not word.isdigit()}
    if not words:
        return []
    columns = [
        (table, column)
        for table in tables
        for column in table.columns
        if column.kind == "text" and not names_a_secret(column.name)
    ]
    found = []
    for table, column in columns[:_SEARCHED_COLUMNS]:
        for value in _values_like(words, table, column, engine):
            if words.intersection(words_of(value)):
                found.append(Mention(table.name, column.name, value, is_whole=has_phrase(question, value)))
    whole = _longest([each for each in found if each.is_whole])
    words -= set(words_of(" ".join(each.value for each in whole)))
    partial = _best_for_each(words, [each for each in found if not each.is_whole])
    return [*whole, *partial[: max(_MOST_MENTIONS - len(whole), 0)]]


def _values_like(words: set[str], table: Table, column: Column, engine: Engine) -> list[str]:
    """Fetch the values of a column that hold the start of one of `words`, the shortest first."""
    name = quoted(column.name)
    starts = sorted(stem.removesuffix("y") for stem in stems(words, 6))[:_SEARCHED_WORDS]
    holds_one = " OR ".join(f"lower({name}) LIKE '%{start}%' OR {name} LIKE '%{start.title()}%'" for start in starts)
    query = (
        f"SELECT {name} FROM (SELECT DISTINCT {name} FROM (SELECT {name} FROM {quoted(table.name)} "
        f"LIMIT {_SEARCHED_ROWS})) WHERE length({name}) <= {_LONGEST_VALUE} AND ({holds_one}) "
        f"ORDER BY length({name}), 1 LIMIT {_VALUES_A_COLUMN}"
    )
    with suppress(BadQuery):
        return [value for (value,) in engine.look_up(query, _VALUES_A_COLUMN, _SEARCH_SECONDS).rows if value]
    return []


def _longest(mentions: Sequence[Mention]) -> list[Mention]:
    """Drop each value that is a part of another. Of "New York" and "York", the question means the longer."""

    def is_a_part(value: str) -> bool:
        return any(has_phrase(other.value, value) and not has_phrase(value, other.value) for other in mentions)

    return [each for each in mentions if not is_a_part(each.value)]


def _best_for_each(words: set[str], mentions: Sequence[Mention]) -> list[Mention]:
    """Pick for each word the few values that share most of `words`. The word that fewest values have comes first."""
    best_first = sorted(mentions, key=lambda each: -len(words.intersection(words_of(each.value))))
    holders = [[each for each in best_first if word in words_of(each.value)] for word in sorted(words) if len(word) > 2]
    picked = [each for found in sorted(holders, key=len) for each in found[:_VALUES_A_WORD]]
    return list(dict.fromkeys(picked))
