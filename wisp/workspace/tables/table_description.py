"""Telling a model what it needs of some tables for one question, in few tokens. All of it blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.schema import Column, Database, Table, literal, quoted, quoted_if_needed
from wisp.workspace.tables.sql_engine import BadQuery, Engine

_ROOM = 1500
_MOST_COLUMNS = 40
_LONGEST_CHOICE = 45
_TYPES = {
    "integer": "INT",
    "number": "REAL",
    "text": "TEXT",
    "date": "DATE",
    "timestamp": "DATETIME",
    "version": "TEXT",
}
_SEARCHED_ROWS = 100_000
_SEARCHED_COLUMNS = 80
_SEARCH_SECONDS = 2
_MOST_MENTIONS = 6
_MOST_WORDS = 20
_VALUES_A_WORD = 3
_KEY_WORDS = frozenset({"id", "code"})
_COMMON_WORDS = """
a about after all also an and any are as at average be been before between both but by can count did do does each find
first for from get give had has have he her highest his how i if in is it its largest last least less list lowest many
me more most much name no not number of on one only or other our over per she show sum than that the their them there
these they this those to top total under us was we were what when where which who whose with you
avg combined different distinct max maximum mean min minimum overall unique
"""


@frozen
class Mention:
    """A value that a question names, in full if it `is_whole`, or else by one of its words.

    One that `is_phrase` is a run of the question's words inside longer values, none of which a query may drop.
    """

    table: str
    column: str
    value: str
    is_whole: bool
    is_phrase: bool = False


def words_of(text: str) -> list[str]:
    """Split text or a name such as `unitPrice` into words in lower case, each without the ending of a plural."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [re.sub(r"(?<=\w\w)ies$", "y", re.sub(r"(?<=\w\w[^se])s$|(?<=\w[^i]e)s$", "", word)) for word in words]


def key_words(text: str) -> set[str]:
    return set(words_of(text)).difference(words_of(_COMMON_WORDS))


def names_in(tables: Iterable[Table]) -> set[str]:
    """Collect the words of the tables' names and of their columns'."""
    names = [name for table in tables for name in (table.name, *(column.name for column in table.columns))]
    return set(words_of(" ".join(names)))


def with_keys(database: Database) -> Database:
    """Add the keys that the names imply, where none are declared: `shop_id` refers to `shops.id` or `shops.shop_id`."""
    owners: dict[frozenset[str], tuple[str, str]] = {}
    for table in sorted(
        database.tables, key=lambda table: -len(table.name)
    ):  # Of `order` and `order_items`, the first.
        title = words_of(table.name)
        for column in reversed(table.columns):
            *subject, last = words_of(column.name) or [""]
            if last in _KEY_WORDS and set(subject) <= set(title):
                for words in [subject] if subject else [title, title[-1:]]:
                    owners[frozenset(words)] = table.name, column.name
    tables = []
    for table in database.tables:
        found = ((each.name, owners.get(frozenset(words_of(each.name)) - _KEY_WORDS)) for each in table.columns)
        implied = tuple((name, *owner) for name, owner in found if owner and owner[0] != table.name)
        alike = tuple(
            key for key in implied if _is_numeric(database, table.name, key[0]) == _is_numeric(database, *key[1:])
        )
        tables.append(evolve(table, keys=table.keys or alike))
    return evolve(database, tables=tuple(tables))


def _is_numeric(database: Database, table: str, column: str) -> bool:
    """Go by the values, since SQLite may hold a number as text."""
    found = (holder := database.table(table)) and holder.column(column)
    return bool(found and all(map(str.isdigit, found.examples)))


def find_mentions(engine: Engine, question: str) -> list[Mention]:
    """Look up the question's words among the values, since a model cannot guess their column or their spelling."""
    words = {word for word in key_words(question) - names_in(engine.database.tables) if not word.isdigit()}
    if not words:
        return []
    searched = [
        (table, column)
        for table in _ranked(engine.database, question, ())
        for column in table.columns
        if column.kind == "text" and not names_a_secret(column.name)
    ]
    asked = f" {' '.join(words_of(question))} "
    whole: list[Mention] = []
    partial: dict[str, list[Mention]] = {}
    for table, column in searched[:_SEARCHED_COLUMNS]:
        for value in _values_with(engine, table, column, words):
            own = words_of(value)
            if f" {' '.join(own)} " in asked and words.intersection(own):
                whole.append(Mention(table.name, column.name, value, is_whole=True))
            for word in words.intersection(own):
                partial.setdefault(word, []).append(Mention(table.name, column.name, value, is_whole=False))
    # Of "New York" and "York", the question means the longer.
    spelt = {" ".join(words_of(each.value)) for each in whole}
    whole = [each for each in whole if sum(f" {' '.join(words_of(each.value))} " in f" {one} " for one in spelt) == 1]
    covered = {word for each in whole for word in words_of(each.value)}
    rest = [
        mention
        for word, found in sorted(partial.items(), key=lambda pair: (len(pair[1]), pair[0]))
        if word not in covered and len(word) > 2
        for mention in sorted(found, key=lambda each: -len(words.intersection(words_of(each.value))))[:_VALUES_A_WORD]
    ]
    return list(dict.fromkeys([*whole, *rest]))[: max(_MOST_MENTIONS, len(whole))]


def _values_with(engine: Engine, table: Table, column: Column, words: set[str]) -> Iterator[str]:
    name = quoted(column.name)
    stems = sorted({word[:6].removesuffix("y") for word in words})[:_MOST_WORDS]
    holds = " OR ".join(f"{name} LIKE '%{stem}%'" for stem in stems)
    values = f"(SELECT DISTINCT {name} FROM (SELECT {name} FROM {quoted(table.name)} LIMIT {_SEARCHED_ROWS}))"
    query = f"SELECT {name} FROM {values} WHERE length({name}) <= 80 AND ({holds}) ORDER BY length({name}), 1 LIMIT 300"
    with suppress(BadQuery):
        yield from (value for (value,) in engine.look_up(query, 300, _SEARCH_SECONDS).rows if value)


def describe(database: Database, question: str, mentions: Sequence[Mention]) -> str:
    """Write a line for each table that may matter, and then for each value that the question names."""
    asked = key_words(question)
    lines: dict[str, str] = {}
    for table in _ranked(database, question, mentions):
        line = _described(table, asked, with_examples=True)
        if lines and sum(map(len, lines.values())) + len(line) > _ROOM:
            line = _described(table, asked, with_examples=False)
            if sum(map(len, lines.values())) + len(line) > 1.3 * _ROOM:
                continue
        lines[table.name] = line
    # In a fixed order, so that the next question finds this start in the model's cache.
    shown = sorted((table for table in database.tables if table.name in lines), key=lambda table: table.name)
    text = [lines[table.name] for table in shown]
    joins = [
        f"{table.name}.{column} = {other}.{key}"
        for table in shown
        for column, other, key in table.keys
        if other in lines and column != key
    ]
    if joins:
        text.append(f"-- Joins: {', '.join(joins)}")
    for each in mentions:
        if each.table in lines and not each.is_phrase:
            text.append(f"-- {each.table}.{each.column} has {literal(each.value)}")
    return "\n".join(text)


def _ranked(database: Database, question: str, mentions: Sequence[Mention]) -> list[Table]:
    """Order the tables by how much of the question they hold. One that links such tables comes soon after them."""
    asked = key_words(question)
    scores = {}
    for table in database.tables:
        title = set(words_of(table.name))
        named = sum(2 for each in mentions if each.table == table.name and each.is_whole)
        scores[table.name] = 4 * len(asked & title) / (len(title) or 1) + len(asked & names_in([table])) + named

    def score(table: Table) -> float:
        return scores[table.name] + sum(scores.get(other, 0) for _, other, _ in table.keys) / 3

    return sorted(database.tables, key=score, reverse=True)


def _described(table: Table, asked: set[str], *, with_examples: bool) -> str:
    """Write it as SQL, which is how a model has seen most tables."""
    by_fit = sorted(table.columns, key=lambda column: -len(asked.intersection(words_of(column.name))))
    kept = {column.name for column in by_fit[:_MOST_COLUMNS]}
    parts = []
    for column in table.columns:
        if column.name in kept:
            part = f"{quoted_if_needed(column.name)} {_TYPES[column.kind]}"
            example = _example(column) if with_examples else ""
            parts.append(f"{part} /* {example} */" if example else part)
    return f"CREATE TABLE {quoted_if_needed(table.name)} ({', '.join(parts)});"


def _example(column: Column) -> str:
    """Show values only where a query depends on their form. A model copies any that it sees into its conditions."""
    if not column.examples or column.is_numeric or names_a_secret(column.name):
        return ""
    texts = [literal(shorten(" ".join(value.replace("*/", "").split()), 24)) for value in column.examples]
    if column.is_choice and len(", ".join(texts)) <= _LONGEST_CHOICE:
        return ", ".join(texts)
    return f"like {texts[0]}" if re.search(r"\d", texts[0]) else ""
