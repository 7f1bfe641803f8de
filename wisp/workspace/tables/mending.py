"""Mending the slips that a model makes in a query, where the tables show what it meant.

Each function changes the parsed query in place. The person is shown the query as it ran.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches

from attrs import frozen
from sqlglot import exp

from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.dialect import owner_of
from wisp.workspace.tables.schema import Column, Database, Table, literal, quoted
from wisp.workspace.tables.sql_engine import BadQuery, Engine
from wisp.workspace.tables.table_description import words_of

_LOOK_UP_SECONDS = 10
_MOST_VALUES = 2000
_PARTS_OF_A_TIME = {
    "year": "CAST(strftime('%Y', {}) AS INTEGER)",
    "quarter": "((CAST(strftime('%m', {}) AS INTEGER) + 2) / 3)",
    "month": "CAST(strftime('%m', {}) AS INTEGER)",
    "day": "CAST(strftime('%d', {}) AS INTEGER)",
    "hour": "CAST(strftime('%H', {}) AS INTEGER)",
}
_YES_AND_NO = ({"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"})
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = re.compile(r"\d\d:\d\d(?::\d\d)?")


@frozen
class Absent:
    """A query looks for a `value` that no row has in `column`. `near` are the values most like it."""

    column: str
    value: str
    near: tuple[str, ...]


def keep_remainders(query: exp.Query) -> None:
    """SQLite divides whole numbers with no remainder. A model means that only where it sorts values into buckets."""
    for division in list(query.find_all(exp.Div)):
        has_fraction = any(each.is_number and not each.is_int for each in division.find_all(exp.Literal))
        is_real = has_fraction or any(each.to.is_type(*exp.DataType.REAL_TYPES) for each in division.find_all(exp.Cast))
        if not is_real and not _makes_buckets(division):
            division.set("this", exp.Mul(this=division.this.copy(), expression=exp.Literal.number("1.0")))


def _makes_buckets(division: exp.Div) -> bool:
    """Such as `(month + 2) / 3`, `age / 10 * 10`, or a division that the rows are grouped by."""
    if not division.expression.is_int or division.find(exp.AggFunc):
        return False
    size, dividend = int(division.expression.name), division.this.unnest()
    use = division.parent.parent if isinstance(division.parent, exp.Paren) else division.parent
    if isinstance(use, exp.Mul) and division.expression in (use.this, use.expression):
        return True
    if isinstance(dividend, exp.Add | exp.Sub) and dividend.expression.is_int:
        offset = int(dividend.expression.name)
        if offset == (size - 1 if isinstance(dividend, exp.Add) else 1):
            return True
    select = division.find_ancestor(exp.Select)
    if select is None or not select.args.get("group") or division.find_ancestor(exp.AggFunc):
        return False
    for key in select.args["group"].expressions:
        for position, selected in enumerate(select.expressions, 1):
            if key.name.lower() in (str(position), selected.alias.lower() or None):
                key = selected
        if division in key.find_all(exp.Div):
            return True
    return False


def use_strftime(query: exp.Query) -> None:
    """SQLite has no `YEAR(day)` or `EXTRACT(MONTH FROM day)`."""
    for node in list(query.find_all(exp.Extract, exp.Year, exp.Month, exp.Day, exp.Quarter, exp.Hour)):
        part, moment = (node.name.lower(), node.expression) if isinstance(node, exp.Extract) else (node.key, node.this)
        if part in _PARTS_OF_A_TIME:
            node.replace(exp.maybe_parse(_PARTS_OF_A_TIME[part].format(moment.sql("sqlite")), dialect="sqlite"))


def compare_like_with_like(query: exp.Query, database: Database) -> None:
    """Compare a timestamp's day with a day, and its time with a time. `at <= '2024-01-31'` would lose that day."""
    for test in list(query.find_all(exp.EQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)):
        bound = test.args.get("high") or test.expression
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, database)
        if not owner or owner[1].kind != "timestamp" or not bound.is_string:
            continue
        if _DAY.fullmatch(bound.name) and not isinstance(test, exp.LT | exp.GTE):
            test.set("this", exp.Date(this=test.this.copy()))
        elif _CLOCK.fullmatch(bound.name):
            form = exp.Literal.string("%H:%M:%S" if bound.name.count(":") == 2 else "%H:%M")
            test.set("this", exp.TimeToStr(this=exp.TsOrDsToTimestamp(this=test.this.copy()), format=form))


def search_whole_lines(query: exp.Query, database: Database) -> None:
    """A log's `message` lacks whatever varies from line to line, so look for words in its `text`."""
    for test in list(query.find_all(exp.Like, exp.EQ)):
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, database)
        if (
            not owner
            or not owner[0].is_log
            or owner[1].name not in ("message", "text")
            or not test.expression.is_string
        ):
            continue
        is_on_text = isinstance(test, exp.Like) and owner[1].name == "text"
        if "<" not in test.expression.name and not is_on_text:
            words = exp.Literal.string(f"%{test.expression.name.strip('%')}%")
            whole = exp.Like(this=exp.column("text", test.this.table or None), expression=words)
            test.replace(exp.Not(this=whole) if test.args.get("negate") else whole)


def unasked_tests(query: exp.Query, database: Database, asked: set[str]) -> list[tuple[exp.Expr, Table, Column]]:
    """Find the tests for a value that has no likeness to any word `asked`."""
    found: list[tuple[exp.Expr, Table, Column]] = []
    for test in query.find_all(exp.EQ, exp.NEQ):
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, database)
        if not owner or not isinstance(test.expression, exp.Literal) or not test.find_ancestor(exp.Where):
            continue
        value = test.expression.name
        is_a_code = len(value) <= 2 or owner[1].name == "extension" or value.lower() in set().union(*_YES_AND_NO)
        if owner[1].kind == "text":
            is_unasked = not (is_a_code or _starts(words_of(value)) & _starts(asked))
        else:
            is_unasked = "id" in words_of(owner[1].name) and not asked.issuperset(words_of(value))
        if is_unasked:
            found.append((test, *owner))
    return found


def _starts(words: Iterable[str]) -> set[str]:
    return {word[:3] for word in words}


def drop_unasked_tests(query: exp.Query, database: Database, asked: set[str]) -> None:
    """Drop a test for a value that was only an example, and one beside the words that a log is searched for."""
    for test, table, column in unasked_tests(query, database, asked):
        where, both = test.find_ancestor(exp.Where), test.parent
        searched = [like.expression.name for like in where.find_all(exp.Like)] if where else []
        is_beside_words = table.is_log and bool(asked.intersection(words_of(" ".join(searched))))
        is_copied = not column.is_choice and column.examples[:1] == (test.expression.name,)
        if isinstance(both, exp.And) and (is_beside_words or is_copied):
            both.replace(both.expression if test is both.this else both.this)
        elif isinstance(both, exp.Where) and is_copied:
            both.pop()


def compare_as_stored(query: exp.Query, database: Database) -> None:
    """Mend the comparisons that SQLite would make as text: of numbers that it holds as text, and of yes and no."""
    for node in list(query.find_all(exp.Column)):
        use, owner = node.parent, owner_of(node, database)
        if not owner or owner[1].kind != "text" or not owner[1].examples:
            continue
        values = [value for value in owner[1].examples if value]
        is_by_size = isinstance(
            use, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between | exp.Max | exp.Min | exp.Ordered
        )
        if database.sqlite and is_by_size and values and all(re.fullmatch(r"-?\d+(?:\.\d+)?", each) for each in values):
            node.replace(exp.cast(node.copy(), "double"))
        elif isinstance(use, exp.EQ | exp.NEQ | exp.Is) and owner[1].is_choice and node is use.this:
            given = use.expression.sql().strip("'").lower()
            meant = [value for value in values for words in _YES_AND_NO if {given, value.lower()} <= words]
            if len(meant) == 1:
                use.expression.replace(exp.Literal.string(meant[0]))


def words_not_found(query: exp.Query, engine: Engine) -> list[Absent]:
    """Find the words that a query looks for with LIKE and no row has."""
    absent = []
    for test in query.find_all(exp.Like):
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, engine.database)
        if owner and test.expression.is_string and re.fullmatch("%[^%]+%", test.expression.name):
            whole = test.parent.copy() if isinstance(test.parent, exp.Escape) else test.copy()
            like = whole.find(exp.Like) or whole
            like.set("this", exp.column(owner[1].name, quoted=True))
            like.set("negate", False)
            found = f"SELECT 1 FROM {quoted(owner[0].name)} WHERE {whole.sql('sqlite')} LIMIT 1"
            if not engine.run(found, 1, _LOOK_UP_SECONDS).rows:
                absent.append(Absent(owner[1].name, test.expression.name.strip("%").replace("\\", ""), ()))
    return absent


def spell_as_stored(query: exp.Query, engine: Engine) -> tuple[list[Absent], list[str]]:
    """Give each text that a column is compared with the spelling that it has there.

    Return the texts that no row has, and a note on each that was taken for a different value.
    """
    absent, notes = [], []
    for text in list(query.find_all(exp.Literal)):
        test = text.parent
        if not text.is_string or not isinstance(test, exp.EQ | exp.NEQ | exp.In):
            continue
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, engine.database)
        if not owner or owner[1].kind != "text" or not text.name or _holds(engine, *owner, text.name):
            continue
        table, column = owner
        values = [] if names_a_secret(column.name) else _values(engine, table, column, text.name)
        wanted = words_of(text.name)
        same = [value for value in values if words_of(value) == wanted and _signs(value) == _signs(text.name)]
        like = [value for value in values if wanted and set(wanted) <= set(words_of(value))]
        if column.is_choice or column.name == "level":  # Among so few, "warn" can only be "warning".
            like = like or [value for value in values if value[:4].lower() == text.name[:4].lower()]
        others = [each for each in table.columns if each.kind == "text" and _holds(engine, table, each, text.name)]
        if len(same) > 1 and isinstance(test, exp.EQ):
            test.replace(test.this.isin(*same))
        elif len(same) == 1:
            text.replace(exp.Literal.string(same[0]))
        elif len(others) == 1 and not isinstance(test, exp.In):
            test.this.set("this", exp.to_identifier(others[0].name))
        elif len(like) == 1 and _is_short_for(text.name, like[0]):
            notes.append(f"{text.name!r} is taken to mean {like[0]!r}")
            text.replace(exp.Literal.string(like[0]))
        else:
            near = like[:3] or get_close_matches(text.name, values, n=3, cutoff=0.75)
            if near or not isinstance(test, exp.NEQ):  # To rule out what is not there does no harm.
                absent.append(Absent(column.name, text.name, tuple(near)))
    return absent, notes


def _signs(text: str) -> str:
    """What sets `C++` and `A+` apart from `C` and `A`."""
    return re.sub(r"[^+#]", "", text)


def _is_short_for(text: str, value: str) -> bool:
    """Whether one is the other cut short or misspelt. "paid" is not short for "not paid"."""
    one, other = sorted((text.lower(), value.lower()), key=len)
    if re.findall(r"\d+", one) != re.findall(r"\d+", other) or _signs(one) != _signs(other):
        return False
    is_a_name = value[:1].isupper() and one in other and not re.search(r"\b(?:not?|non|un)\b", other)
    return other.startswith(one) or is_a_name or bool(get_close_matches(one, [other], cutoff=0.9))


def _holds(engine: Engine, table: Table, column: Column, text: str) -> bool:
    query = f"SELECT 1 FROM {quoted(table.name)} WHERE {quoted(column.name)} = {literal(text)} LIMIT 1"
    return bool(engine.run(query, 1, _LOOK_UP_SECONDS).rows)


def _values(engine: Engine, table: Table, column: Column, text: str) -> list[str]:
    """Fetch some of a column's values, first those that hold the start of `text`."""
    name = quoted(column.name)
    distinct = f"SELECT DISTINCT {name} FROM {quoted(table.name)} WHERE length({name}) < 200"
    query = f"SELECT * FROM ({distinct}) ORDER BY {name} LIKE {literal(f'%{text[:4]}%')} DESC, 1 LIMIT {_MOST_VALUES}"
    with suppress(BadQuery):
        return [value for (value,) in engine.run(query, _MOST_VALUES, _LOOK_UP_SECONDS).rows if value]
    return []


def match_in_lists(query: exp.Query, engine: Engine) -> list[str]:
    """Have `= 'Belgian'` match `Belgian/French` too, in a column whose cells list several values."""
    notes = []
    for test in list(query.find_all(exp.EQ)):
        owner = isinstance(test.this, exp.Column) and owner_of(test.this, engine.database)
        if not owner or owner[1].kind != "text" or not test.expression.is_string or not test.find_ancestor(exp.Where):
            continue
        table, column = owner
        if table.is_log or names_a_secret(column.name) or not re.fullmatch(r"[^\W\d][\w ]+", test.expression.name):
            continue
        item = rf"(?i)(?:^|[/;|,\n] ?){test.expression.name}(?:$| ?[/;|,\n])"
        name = quoted(column.name)
        listing = f"{name} REGEXP {literal(item)} AND length({name}) > {len(test.expression.name)}"
        found = engine.run(f"SELECT {name} FROM {quoted(table.name)} WHERE {listing} LIMIT 1", 1, _LOOK_UP_SECONDS)
        for (cell,) in found.rows:
            # Neither a path nor "Paris, Texas" is a list.
            if {"path", "directory", "url", "page"}.intersection(words_of(column.name)):
                continue
            if "," not in (cell or ""):
                test.replace(exp.RegexpLike(this=test.this.copy(), expression=exp.Literal.string(item)))
                notes.append(f"{cell!r} counts as {test.expression.name!r} too")
            else:
                notes.append(f"{cell!r} does not count as {test.expression.name!r}")
    return notes


def match_whole_words(query: exp.Query, engine: Engine) -> list[str]:
    """Keep `LIKE '%connected%'` from matching "disconnected". Return a note for each word where that matters."""
    notes = []
    for test in list(query.find_all(exp.Like)):
        word = re.fullmatch(r"%([A-Za-z][^%_]{2,})%", test.expression.name) if test.expression.is_string else None
        column = test.this.find(exp.Column)
        owner = column and owner_of(column, engine.database)
        if not word or not owner:
            continue
        name, phrase = quoted(owner[1].name), re.sub(r"([^\w ])", r"\\\1", word[1])
        opposite = rf"(?i)\b(?:dis|un|in|im|non|de|mis){phrase}"
        found = f"SELECT {name} FROM {quoted(owner[0].name)} WHERE {name} REGEXP {literal(opposite)} LIMIT 1"
        for (text,) in engine.run(found, 1, _LOOK_UP_SECONDS).rows:
            example = re.search(opposite, text or "")
            whole: exp.Expr = exp.RegexpLike(this=column.copy(), expression=exp.Literal.string(rf"(?i)\b{phrase}"))
            test.replace(exp.Not(this=whole) if test.args.get("negate") else whole)
            notes.append(f"{example[0] if example else 'a longer word'!r} does not count as {word[1]!r}")
    return notes
