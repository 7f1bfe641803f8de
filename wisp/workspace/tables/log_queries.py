"""Correcting and checking a model's query on a log, by the lines that it takes. All of it blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import OF_ANY_LOG, key_words, stems, words_of
from wisp.workspace.tables.schema import IPV4, BadQuery, literal
from wisp.workspace.tables.sql_engine import Engine
from wisp.workspace.tables.sql_tree import owner_of, selected_as

_LOOK_UP_SECONDS = 10
_STEM = 4
_LINES_COMPARED = 2000
_AROUND_A_WORD = "\"'()[]<>,;:."
_NAMES_SOMETHING = re.compile(rf"[^\W\d].*|{IPV4}")


def add_neighbouring_words(query: exp.Query, material: Material, engine: Engine) -> None:
    """For "tasks finished", add "task" to a search for "finish", if some lines have the two side by side."""
    if not _is_on_a_log(query, engine) or query.find(exp.Or, exp.Not):
        return
    assert isinstance(query, exp.Select)
    searched = _searched_words(query)
    for one, other in pairwise(word for word in words_of(material.question) if key_words(word)):
        for new, old in ((one, other), (other, one)):
            if old[:_STEM] not in searched or new not in _words_left(query, material):
                continue
            side_by_side = "|".join(rf"{_start_of(a)}\S* {_start_of(b)}" for a, b in ((new, old), (old, new)))
            taken, with_word, with_both = _count(query, engine, _holding(new), f"(?i){side_by_side}")
            if 0 < with_both == with_word < taken:
                query.where(exp.column("text").like(f"%{_start_of(new)}%"), copy=False)


def unused_words(query: exp.Query, material: Material, engine: Engine) -> Iterator[str]:
    """Find a word of the question that would tell apart the lines that the query takes, or that it passes over."""
    if not _is_on_a_log(query, engine):
        return
    searched = _searched_words(query)
    made_up = searched - stems(material.asked, _STEM)
    for word in _words_left(query, material):
        taken, with_word = _count(query, engine, _holding(word))
        if 0 < with_word < taken:
            yield f"only some of the lines that it takes say {word!r}"
        elif made_up and not query.find(exp.AggFunc) and taken and not _count(exp.select(), engine, _holding(word))[1]:
            yield f"it looks for words of its own, and no line says {word!r}"
        elif made_up and searched != made_up and taken and not with_word:
            tests = (f"text REGEXP {literal(_holding(each))}" for each in [word, *searched - made_up])
            if _count(exp.select().where(" AND ".join(tests), dialect="sqlite"), engine)[0] > taken:
                yield f"none of the lines that it takes say {word!r}, though others do"


def group_by_what_varies(query: exp.Query, engine: Engine, notes: list[str]) -> None:
    """If a query groups by a column that cannot tell its lines apart, group by the word in which they differ."""
    group = query.args.get("group")
    if not _is_on_a_log(query, engine) or not group or len(group.expressions) != 1:
        return
    assert isinstance(query, exp.Select)
    owner = owner_of(selected_as(group.expressions[0], query) or group.expressions[0], engine.database)
    if not owner or owner[1].kind != "text":
        return
    name = owner[1].name
    with suppress(BadQuery):
        found = engine.run(f"SELECT text, {name} FROM log WHERE {_where(query)}", _LINES_COMPARED, _LOOK_UP_SECONDS)
        values = [value for _, value in found.rows if value]
        # In a syslog, `host` is the machine that wrote it.
        is_of_no_use = name == "text" or 10 * len(values) < len(found.rows) or (name == "host" and len({*values}) == 1)
        position = _varying_position([text or "" for text, _ in found.rows]) if is_of_no_use else None
        if position:
            word = exp.Anonymous(this="word", expressions=[exp.column("text"), exp.Literal.number(position)])
            for node in [*query.selects, *group.expressions]:
                if node.unalias().name == name:
                    node.unalias().replace(word.copy())
            notes.append(f"no field tells those lines apart, so they are grouped by their word {position}")


def _varying_position(lines: list[str]) -> int | None:
    """Find the one place, counted in words from 1, where the lines have one of several names that recur."""
    positions = []
    for position, column in enumerate(zip(*map(str.split, lines), strict=False), 1):
        words = [word.strip(_AROUND_A_WORD) for word in column]
        are_names = all(map(_NAMES_SOMETHING.fullmatch, words)) and not any(word.endswith("]:") for word in column)
        if are_names and 1 < len(set(words)) <= len(words) / 2:
            positions.append(position)
    return positions[0] if len(positions) == 1 else None


def _is_on_a_log(query: exp.Query, engine: Engine) -> bool:
    return isinstance(query, exp.Select) and any(table.is_log for table in engine.database.tables)


def _where(query: exp.Query) -> str:
    where = query.args.get("where")
    return str(where.this.sql("sqlite")) if where else "1"


def _searched_words(query: exp.Query) -> set[str]:
    texts = [node.name for node in query.find_all(exp.Literal) if node.is_string]
    return stems((word for word in words_of(" ".join(texts)) if len(word) > 2), _STEM)


def _words_left(query: exp.Query, material: Material) -> list[str]:
    """List the question's words that the query has no use for."""
    names = [*(node.name for node in query.find_all(exp.Column)), material.database.tables[0].source]
    explained = _searched_words(query) | stems([*words_of(" ".join(names)), *OF_ANY_LOG], _STEM)
    words = sorted(key_words(material.question))
    return [word for word in words if word[:_STEM] not in explained and len(word) >= _STEM and word.isalpha()]


def _start_of(word: str) -> str:
    return word[: max(_STEM, len(word) - 3)]


def _holding(word: str) -> str:
    return f"(?i)(?:^|[^a-z]){_start_of(word)}"


def _count(query: exp.Query, engine: Engine, *patterns: str) -> list[int]:
    """Count the lines that a query takes, and then those of them that match each pattern."""
    counts = ["count(*)", *(f"count(*) FILTER (WHERE text REGEXP {literal(each)})" for each in patterns)]
    try:
        [row] = engine.run(f"SELECT {', '.join(counts)} FROM log WHERE {_where(query)}", 1, _LOOK_UP_SECONDS).rows
    except BadQuery:
        return [0] * len(counts)
    return [int(cell or 0) for cell in row]
