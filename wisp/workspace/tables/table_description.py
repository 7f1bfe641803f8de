"""Telling a model what it needs to know of some tables for one question, in few tokens."""

import re
from collections.abc import Collection, Sequence

from wisp.base.text import shorten
from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.foreign_keys import links_of, path_to
from wisp.workspace.tables.mentions import Mention
from wisp.workspace.tables.name_words import MONTHS, has_phrase, key_words, names_in, stems, words_of
from wisp.workspace.tables.schema import Column, Database, Table, literal, quoted_if_needed

# Up to so many characters, tables are described with examples of their values, and after that without.
_ROOM_WITH_EXAMPLES = 1500
_ROOM = 1950
_MOST_COLUMNS = 40
_STEM = 5
_LONGEST_EXAMPLE = 24
_LONGEST_CHOICE = 45
_MOST_LETTERS = 3
_MONTHS = stems(MONTHS, _STEM)
_TYPES = {
    "integer": "INT",
    "number": "REAL",
    "text": "TEXT",
    "date": "DATE",
    "timestamp": "DATETIME",
    "version": "TEXT",
}


def describe(database: Database, question: str, mentions: Sequence[Mention]) -> str:
    """Write a line for each table that may matter, one for their joins, and one for each value that is named."""
    lines = _table_lines(ranked_tables(database, question, mentions), key_words(question))
    # In a fixed order, so that the next question finds this start in the model's cache.
    shown = sorted((table for table in database.tables if table.name in lines), key=lambda table: table.name)
    text = [lines[table.name] for table in shown]
    # A model sees for itself that columns of the same name join.
    joins = [
        f"{table.name}.{key.column} = {key.other_table}.{key.other_column}"
        for table in shown
        for key in table.keys
        if key.other_table in lines and key.column != key.other_column
    ]
    if joins:
        text.append(f"-- Joins: {', '.join(joins)}")
    for each in mentions:
        if each.table in lines and not each.is_phrase:
            text.append(f"-- {each.table}.{each.column} has {literal(each.value)}")
    return "\n".join(text)


def without_examples(description: str, columns: Collection[str]) -> str:
    """Take out the values that are shown for these columns."""
    return re.sub(r"(\w+) TEXT /\* .*? \*/", lambda at: f"{at[1]} TEXT" if at[1] in columns else at[0], description)


def needed_tables(database: Database, question: str, mentions: Sequence[Mention]) -> tuple[Table, ...]:
    """Pick the tables that the question's words point to, and those that link them.

    A small model joins whatever it is shown, and takes a second to read each fifty tokens.
    """
    ranked = ranked_tables(database, question, mentions)
    asked = stems(key_words(question), _STEM)

    def words_held(table: Table) -> set[str]:
        values = " ".join(each.value for each in mentions if each.table == table.name)
        return asked & stems(names_in([table]).union(words_of(values)), _STEM)

    chosen = [table for table in ranked if has_phrase(question, table.name)]
    unexplained = asked.difference(*map(words_held, chosen))
    while best := [table for table in ranked if words_held(table) & unexplained]:
        chosen.append(max(best, key=lambda table: len(words_held(table) & unexplained)))
        unexplained -= words_held(chosen[-1])
    if not chosen or not any(table.keys for table in ranked):
        return database.tables

    names = [chosen[0].name]
    for table in chosen[1:]:
        if table.name not in names:
            path = path_to(table.name, names, database)
            if not path:
                return database.tables
            names += [link.other_table for link in path]
    # A word such as "revenue" may mean an amount in a table next to it.
    if len(names) == 1 and any(word.isalpha() and word not in _MONTHS for word in unexplained):
        neighbours = {link.other_table for link in links_of(names[0], database)}
        names += [each.name for each in ranked if each.name in neighbours and _has_amounts(each)]
    return tuple(table for table in database.tables if table.name in names)


def _has_amounts(table: Table) -> bool:
    keys = {key.column for key in table.keys}
    numeric = [column.name for column in table.columns if column.is_numeric and column.name not in keys]
    return any("id" not in words_of(name) for name in numeric)


def ranked_tables(database: Database, question: str, mentions: Sequence[Mention] = ()) -> list[Table]:
    """Order the tables by how much of the question they hold. One that links such tables comes soon after them."""
    asked = key_words(question)
    own_scores = {}
    for table in database.tables:
        title = set(words_of(table.name))
        share_of_title = len(asked & title) / (len(title) or 1)
        values_named = sum(each.table == table.name and each.is_whole for each in mentions)
        own_scores[table.name] = 4 * share_of_title + 2 * values_named + len(asked & names_in([table]))

    def score(table: Table) -> float:
        return own_scores[table.name] + sum(own_scores.get(key.other_table, 0) for key in table.keys) / 3

    return sorted(database.tables, key=score, reverse=True)


def _table_lines(tables: Sequence[Table], asked: set[str]) -> dict[str, str]:
    """Describe as many of the tables as there is room for, and always the first."""
    lines: dict[str, str] = {}
    used = 0
    for table in tables:
        line = _create_statement(table, asked, with_examples=True)
        if lines and used + len(line) > _ROOM_WITH_EXAMPLES:
            line = _create_statement(table, asked, with_examples=False)
            if used + len(line) > _ROOM:
                continue
        lines[table.name] = line
        used += len(line)
    return lines


def _create_statement(table: Table, asked: set[str], *, with_examples: bool) -> str:
    """Describe a table in SQL, which is how a model has seen most tables."""
    by_fit = sorted(table.columns, key=lambda column: -len(asked.intersection(words_of(column.name))))
    kept = {column.name for column in by_fit[:_MOST_COLUMNS]}
    parts = []
    for column in table.columns:
        if column.name not in kept:
            continue
        part = f"{quoted_if_needed(column.name)} {_TYPES[column.kind]}"
        if with_examples and (example := _example(column)):
            part += f" /* {example} */"
        parts.append(part)
    return f"CREATE TABLE {quoted_if_needed(table.name)} ({', '.join(parts)});"


def _example(column: Column) -> str:
    """Show values only where a query depends on their form. A model copies any that it sees into its conditions."""
    if column.is_numeric:
        return ", ".join(filter(None, [column.unit, "mostly negative" if column.is_mostly_negative else ""]))
    if names_a_secret(column.name):
        return ""
    values = [" ".join(value.replace("*/", "").split()) for value in column.examples]
    texts = [literal(shorten(value, _LONGEST_EXAMPLE)) for value in values if value]
    if column.is_choice and len(", ".join(texts)) <= _LONGEST_CHOICE:
        return ", ".join(texts)
    with_digits = [text for text in texts if any(map(str.isdigit, text))]
    if 2 * len(with_digits) > len(texts):
        # With `W 3-1` and `L 0-2`, a query may turn on the letter.
        by_start = {re.split(r"[\d ]", text)[0]: text for text in reversed(with_digits)}
        is_lettered = len(by_start) <= _MOST_LETTERS and all(len(start) == 2 for start in by_start)
        return f"like {', '.join(by_start.values()) if is_lettered else with_digits[0]}"
    return ""
