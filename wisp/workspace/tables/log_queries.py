"""Correcting and checking a model's query on a log, by the lines that it takes. All of it blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import OF_ANY_LOG, key_words, stems, words_of
from wisp.workspace.tables.schema import BadQuery, Column, literal
from wisp.workspace.tables.sql_engine import Engine
from wisp.workspace.tables.sql_tree import drop_test, owner_of

_LOOK_UP_SECONDS = 10
_STEM = 4
_WORDS_IN_A_COPIED_LINE = 4
_OF_TIME = frozenset({"latest", "earliest", "newest", "oldest", "recent", "begin", "start", "thing", "event"})
_STANDING_FOR_A_PERSON = ("ip", "rhost", "user", "uid", "email", "account", "client", "customer", "member")
_OF_A_PROGRAM = ("host", "component", "method", "path", "endpoint")
_OF_A_LINE = ("text", "message", "level", "severity", "file")


def drop_copied_values(query: exp.Query, material: Material) -> None:
    """Take out of a search what the model has copied from the line that it was shown: a number, or a field's value."""
    logs = [table for table in material.database.tables if table.is_log]
    shown = {"method", *(each.unalias().name for each in query.selects)}.difference(_OF_A_LINE)
    fields = [each for table in logs for each in table.columns if each.kind == "text" and each.name in shown]
    values = {value.lower() for field in fields for value in field.examples}
    asked, numbers = stems(material.asked, 3), re.findall(r"\d+", " ".join(material.asked))
    for test in list(query.find_all(exp.Like)) if logs else ():
        pattern = test.expression.name
        words = pattern.strip("% ").lower()
        is_unasked = asked.isdisjoint(stems(words_of(words), 3))
        if words in values and is_unasked and test.this.name in _OF_A_LINE:
            drop_test(test)
        elif len(words.split()) >= _WORDS_IN_A_COPIED_LINE and not isinstance(test.parent, exp.Escape):
            general = re.sub(r"\d+", lambda number: number[0] if number[0] in numbers else "%", pattern)
            test.set("expression", exp.Literal.string(general))


def list_each_value_once(query: exp.Query, engine: Engine) -> None:
    """Make a plain list of one field distinct. A log names the same thing on many lines."""
    if _is_on_a_log(query, engine) and len(query.selects) == 1 and not query.find(exp.Order, exp.Group, exp.Limit):
        owner = owner_of(query.selects[0].unalias(), engine.database)
        if owner and owner[1].kind == "text" and owner[1].name != "text":
            query.set("distinct", exp.Distinct())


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
    takes_any_line = query.args.get("limit") and not query.find(exp.Where, exp.Group) and _is_ordered_by_time(query)
    for word in _words_left(query, material):
        if takes_any_line and word not in _OF_TIME:
            yield f"it has no condition for {word!r}"
        taken, with_word = _count(query, engine, _holding(word))
        if 0 < with_word < taken:
            yield f"only some of the lines that it takes say {word!r}"
        elif made_up and not query.find(exp.AggFunc) and taken and not _count(exp.select(), engine, _holding(word))[1]:
            yield f"it looks for words of its own, and no line says {word!r}"
        elif made_up and searched != made_up and taken and not with_word:
            tests = (f"text REGEXP {literal(_holding(each))}" for each in [word, *searched - made_up])
            if _count(exp.select().where(" AND ".join(tests), dialect="sqlite"), engine)[0] > taken:
                yield f"none of the lines that it takes say {word!r}, though others do"


def show_what_varies(query: exp.Query, material: Material, engine: Engine, notes: list[str]) -> None:
    """If a query shows a column that cannot tell its lines apart, or codes for "who", show the one field that can."""
    if not _is_on_a_log(query, engine):
        return
    owner = owner_of(query.selects[0].unalias(), engine.database)
    if not owner or owner[1].kind != "text" or (owner[1].name in _OF_A_LINE and not query.args.get("group")):
        return
    table, shown = owner
    fields = [each.name for each in table.columns if each.kind == "text" and each.name not in _OF_A_LINE]
    counts = (f"2 * count({name}) > count(*), count(DISTINCT {name})" for name in [shown.name, *fields])
    with suppress(BadQuery):
        [row] = engine.run(f"SELECT {', '.join(counts)} FROM log WHERE {_where(query)}", 1, _LOOK_UP_SECONDS).rows
        is_filled, distinct, *others = (int(cell or 0) for cell in row)
        # In a syslog, `host` is the machine that wrote it.
        tells_apart = is_filled and shown.name != "text" and (distinct > 1 or shown.name not in ("host", "component"))
        telling = [name for at, name in enumerate(fields) if others[2 * at] and others[2 * at + 1] > 1]
        if tells_apart and {"who", "whose"} & set(words_of(material.question)) and _holds_codes(shown):
            names = [each.name for each in table.columns if not _holds_codes(each) and each.name not in _OF_A_PROGRAM]
            telling = [name for name in telling if name in names]
        elif tells_apart:
            return
        if len(telling) == 1:
            for node in query.find_all(exp.Column):
                if node.name == shown.name and not node.find_ancestor(exp.Where):
                    node.set("this", exp.to_identifier(telling[0]))
            notes.append(f"the model asked for {shown.name}, and {telling[0]} fits those lines better")


def _holds_codes(column: Column) -> bool:
    """Whether its values are like `P12`, and so are things. An address or an account may stand for a person."""
    return column.name not in _STANDING_FOR_A_PERSON and all(re.search(r"\d", value) for value in column.examples)


def search_the_text_instead(query: exp.Query, engine: Engine) -> None:
    """Turn `component = 'P2'` into a search of the text, if that has the value and no field does."""
    if not _is_on_a_log(query, engine):
        return
    [table] = engine.database.tables
    for test in list(query.find_all(exp.EQ)):
        owner = owner_of(test.this, engine.database)
        if not owner or owner[1].kind != "text" or owner[1].name in _OF_A_LINE or not test.expression.is_string:
            continue
        value = test.expression.name
        in_a_field = " OR ".join(f"{each.name} = {literal(value)}" for each in table.columns if each.kind == "text")
        search = exp.RegexpLike(this=exp.column("text"), expression=exp.Literal.string(_as_a_word(value)))
        held, found = (_count(exp.select().where(each, dialect="sqlite"), engine)[0] for each in (in_a_field, search))
        if found and not held:
            test.replace(search)


def _as_a_word(text: str) -> str:
    escaped = re.sub(r"([^\w -])", r"\\\1", text)
    return rf"(?i)(?:^|\W){escaped}(?:$|\W)"


def _is_on_a_log(query: exp.Query, engine: Engine) -> bool:
    return isinstance(query, exp.Select) and any(table.is_log for table in engine.database.tables)


def _is_ordered_by_time(query: exp.Query) -> bool:
    return all(key.this.name in ("time", "line") for key in query.find_all(exp.Ordered))


def _where(query: exp.Query) -> str:
    """Give the test for the lines that a query takes. A sum or a count of a field takes only those that have it."""
    where = query.args.get("where")
    used = [each.this.find(exp.Column) for each in query.find_all(exp.AggFunc) if each.this]
    tests = [f"({where.this.sql('sqlite')})"] if where else []
    return " AND ".join([*tests, *(f"{column.sql('sqlite')} IS NOT NULL" for column in used if column)]) or "1"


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
