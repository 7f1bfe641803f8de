"""Checking the values that a model's query looks for against those that the tables hold. All of it blocks.

Where the tables show what was meant, the parsed query is changed in place, with a note for the person.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches

from attrs import frozen
from sqlglot import exp

from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.dialect import UnclearValues
from wisp.workspace.tables.name_words import words_of
from wisp.workspace.tables.schema import BadQuery, Column, Table, literal, quoted
from wisp.workspace.tables.sql_engine import Engine
from wisp.workspace.tables.sql_tree import owner_of

_LOOK_UP_SECONDS = 10
_MOST_VALUES = 2000
_MOST_NEAR, _MOST_CHOICES = 3, 30
_NEGATION = re.compile(r"(?i)\b(?:not?|non|un)\b")
_HOLDS_PATHS = frozenset({"path", "directory", "url", "page"})


@frozen
class Absent:
    """A `value` that a query looks for and no row has in `column`.

    `near` are the values most like it, and `elsewhere` is another column that has it. `choices` are all the
    values of the column, if they are few.
    """

    column: str
    value: str
    near: tuple[str, ...] = ()
    elsewhere: str = ""
    choices: tuple[str, ...] = ()


def words_not_found(query: exp.Query, engine: Engine) -> Iterator[Absent]:
    """Find the words that a query looks for with LIKE and no row has."""
    for test in query.find_all(exp.Like):
        owner = owner_of(test.this, engine.database)
        if not owner or not test.expression.is_string or not re.fullmatch("%[^%]+%", test.expression.name):
            continue
        table, column = owner
        search = f"LIKE {literal(test.expression.name)}"
        if isinstance(test.parent, exp.Escape):
            search += f" ESCAPE {literal(test.parent.expression.name)}"
        others = [each for each in table.columns if each.kind == "text" and not names_a_secret(each.name)]
        if table.is_log:  # Its other columns are parts of its text.
            others = [each for each in others if each.name == "text"]
        holder = _first_holder([column, *others], search, table, engine)
        if holder is not column:
            words = test.expression.name.strip("%").replace("\\", "")
            yield Absent(column.name, words, elsewhere=holder.name if holder else "")


def _first_holder(columns: Sequence[Column], search: str, table: Table, engine: Engine) -> Column | None:
    for column in columns:
        with suppress(UnclearValues):
            if _first_cell(engine, table, column, f"{quoted(column.name)} {search}") is not None:
                return column
    return None


def spell_as_stored(query: exp.Query, engine: Engine, notes: list[str]) -> list[Absent]:
    """Give each text that a column is compared with the spelling that it has there. Return those that no row has."""
    absent = []
    for text in list(query.find_all(exp.Literal)):
        test = text.parent
        if not text.is_string or not text.name or not isinstance(test, exp.EQ | exp.NEQ | exp.In):
            continue
        owner = owner_of(test.this, engine.database)
        if not owner or owner[1].kind != "text" or _holds(engine, *owner, text.name):
            continue
        table, column = owner
        values = _values_like(text.name, engine, table, column)
        if _respell(text, test, values) or _move_to_its_column(text, test, table, engine):
            continue
        longer = _values_containing(text.name, values, column)
        if len(longer) == 1 and _is_short_for(text.name, longer[0]):
            notes.append(f"{text.name!r} is taken to mean {longer[0]!r}")
            text.replace(exp.Literal.string(longer[0]))
        elif isinstance(test, exp.EQ) and longer and all(_is_a_part_of(text.name, value) for value in longer):
            notes.append(f"{text.name!r} is taken to mean each value that holds it, such as {longer[0]!r}")
            pattern = exp.Literal.string(rf"(?i)\b{text.name}\b")
            test.replace(exp.RegexpLike(this=test.this.copy(), expression=pattern))
        else:
            near = longer[:_MOST_NEAR] or get_close_matches(text.name, values, n=_MOST_NEAR, cutoff=0.75)
            if near or not isinstance(test, exp.NEQ):  # To rule out what is not there does no harm.
                choices = tuple(values) if len(values) <= _MOST_CHOICES else ()
                absent.append(Absent(column.name, text.name, tuple(near), choices=choices))
    return absent


def _respell(text: exp.Literal, test: exp.Expr, values: Sequence[str]) -> bool:
    """Use the values that differ from `text` only in letter case, punctuation or a plural, if there are any."""
    same = [value for value in values if words_of(value) == words_of(text.name) and _signs(value) == _signs(text.name)]
    if len(same) == 1:
        text.replace(exp.Literal.string(same[0]))
        return True
    if same and isinstance(test, exp.EQ):
        test.replace(test.this.isin(*same))
        return True
    return False


def _move_to_its_column(text: exp.Literal, test: exp.Expr, table: Table, engine: Engine) -> bool:
    """Compare `text` with the one column of the table that has it, if there is one."""
    holders = [each for each in table.columns if each.kind == "text" and _holds(engine, table, each, text.name)]
    if len(holders) != 1 or isinstance(test, exp.In):
        return False
    test.this.set("this", exp.to_identifier(holders[0].name))
    return True


def _values_containing(text: str, values: Sequence[str], column: Column) -> list[str]:
    wanted = set(words_of(text))
    longer = [value for value in values if wanted and wanted <= set(words_of(value))]
    if not longer and (column.is_choice or column.name == "level"):  # Among so few, "warn" can only be "warning".
        return [value for value in values if value[:4].lower() == text[:4].lower()]
    return longer


def _signs(text: str) -> str:
    """Keep only what sets `C++` and `A+` apart from `C` and `A`."""
    return re.sub(r"[^+#]", "", text)


def _is_short_for(text: str, value: str) -> bool:
    """Whether one is the other cut short or misspelt. "paid" is not short for "not paid"."""
    shorter, longer = sorted((text.lower(), value.lower()), key=len)
    if re.findall(r"\d+", shorter) != re.findall(r"\d+", longer) or _signs(shorter) != _signs(longer):
        return False
    is_a_name = value[:1].isupper() and shorter in longer and not _NEGATION.search(longer)
    return longer.startswith(shorter) or is_a_name or bool(get_close_matches(shorter, [longer], cutoff=0.9))


def _is_a_part_of(text: str, value: str) -> bool:
    """Whether punctuation sets `text` apart in `value`, as with "France" in "Lyon, France"."""
    parts = [part.strip().lower() for part in re.split(r"[,;()/\n]| [-–] ", value)]
    return text.lower() in parts and re.fullmatch(r"[\w ]+", text, re.ASCII) is not None


def _holds(engine: Engine, table: Table, column: Column, text: str) -> bool:
    return _first_cell(engine, table, column, f"{quoted(column.name)} = {literal(text)}") is not None


def _first_cell(engine: Engine, table: Table, column: Column, test: str) -> str | None:
    query = f"SELECT {quoted(column.name)} FROM {quoted(table.name)} WHERE {test} LIMIT 1"
    rows = engine.run(query, 1, _LOOK_UP_SECONDS).rows
    return rows[0][0] if rows else None


def _values_like(text: str, engine: Engine, table: Table, column: Column) -> list[str]:
    """Fetch some of a column's values, first those that hold the start of `text`. A secret column gives none."""
    if names_a_secret(column.name):
        return []
    name = quoted(column.name)
    distinct = f"SELECT DISTINCT {name} FROM {quoted(table.name)} WHERE length({name}) < 200"
    query = f"SELECT * FROM ({distinct}) ORDER BY {name} LIKE {literal(f'%{text[:4]}%')} DESC, 1 LIMIT {_MOST_VALUES}"
    with suppress(BadQuery):
        return [value for (value,) in engine.run(query, _MOST_VALUES, _LOOK_UP_SECONDS).rows if value]
    return []


def match_in_lists(query: exp.Query, engine: Engine, notes: list[str]) -> None:
    """Have `= 'Belgian'` match `Belgian/French` and `Belgian (born in Lille)` too."""
    for test in list(query.find_all(exp.EQ)):
        owner = owner_of(test.this, engine.database)
        if not owner or not test.expression.is_string or not test.find_ancestor(exp.Where):
            continue
        (table, column), text = owner, test.expression.name
        may_hold_lists = column.kind == "text" and not table.is_log and not _HOLDS_PATHS & set(words_of(column.name))
        if not may_hold_lists or names_a_secret(column.name) or not re.fullmatch(r"[^\W\d][\w ]+", text):
            continue
        item, name = rf"(?i)(?:^|[/;|,\n] ?){text}(?:$| ?[/;|,(\n])", quoted(column.name)
        cell = _first_cell(engine, table, column, f"{name} REGEXP {literal(item)} AND length({name}) > {len(text)}")
        if cell is None:
            continue
        if "," in cell:  # "Paris, Texas" is no list.
            notes.append(f"{cell!r} does not count as {text!r}")
        else:
            test.replace(exp.RegexpLike(this=test.this.copy(), expression=exp.Literal.string(item)))
            notes.append(f"{cell!r} counts as {text!r} too")


def match_whole_words(query: exp.Query, engine: Engine, notes: list[str]) -> None:
    """Keep `LIKE '%connected%'` from matching "disconnected"."""
    for test in list(query.find_all(exp.Like)):
        words = re.fullmatch(r"%([A-Za-z][^%_]{2,})%", test.expression.name)
        node = test.this.find(exp.Column)
        owner = node and owner_of(node, engine.database)
        if not words or not owner or names_a_secret(owner[1].name):
            continue
        phrase = re.sub(r"([^\w ])", r"\\\1", words[1])
        opposite = rf"(?i)\b(?:dis|un|in|im|non|de|mis){phrase}"
        cell = _first_cell(engine, *owner, f"{quoted(owner[1].name)} REGEXP {literal(opposite)}")
        if example := re.search(opposite, cell or ""):
            search: exp.Expr = exp.RegexpLike(this=node.copy(), expression=exp.Literal.string(rf"(?i)\b{phrase}"))
            test.replace(exp.Not(this=search) if test.args.get("negate") else search)
            notes.append(f"{example[0]!r} does not count as {words[1]!r}")


def leave_out_denials(query: exp.Query, question: str, engine: Engine, notes: list[str]) -> None:
    """Keep `LIKE '%charged%'` from matching "not charged", unless the question or the query has a negation."""
    if _NEGATION.search(f"{question} {query.sql('sqlite')}".replace("n't", " not")):
        return
    for test in list(query.find_all(exp.Like)):
        owner = owner_of(test.this, engine.database)
        words = re.fullmatch(r"%(?:.*%)?([A-Za-z]{2,}ed)%", test.expression.name)
        if not words or not owner or not owner[0].is_log or not test.find_ancestor(exp.Where):
            continue
        name, denial = quoted(owner[1].name), f"%not {words[1]}%"
        searches = (f"{name} LIKE {literal(denial)}", f"{test.sql('sqlite')} AND {name} NOT LIKE {literal(denial)}")
        with suppress(BadQuery):
            if all(_first_cell(engine, *owner, search) is not None for search in searches):
                test.replace(exp.paren(exp.and_(test.copy(), exp.not_(test.this.copy().like(denial)))))
                notes.append(f"'not {words[1]}' does not count as {words[1]!r}")
