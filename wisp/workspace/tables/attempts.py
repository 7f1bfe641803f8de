"""Trying queries for a question: what each one gives, and what code can tell is wrong with it. All of it blocks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen
from sqlglot import exp

from wisp.base.text import counted
from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables import mending, naming
from wisp.workspace.tables.dialect import UnclearValues, owner_of, parse, quoted_words_as_text, tables_in
from wisp.workspace.tables.schema import Database, Source, Table
from wisp.workspace.tables.sql_engine import QUERY_SECONDS, BadQuery, Engine, OverLimit, Rows, open_engine
from wisp.workspace.tables.table_description import (
    Mention,
    describe,
    find_mentions,
    key_words,
    names_in,
    with_keys,
    words_of,
)

MASK = "[REDACTED:assigned-secret]"
COMPARED_ROWS = 1000
_MOST_TIES = 20
# A question may count in thousands, minutes or megabytes where the table does not.
_SCALES = (60, 1000, 1024, 3600, 10**6, 1024**2, 10**9, 1024**3)
_NO_COLUMN = re.compile(r"""no such column: (?:\w+\.)?(\w+)|column (?:named )?"(\w+)"(?: was)?(?: not found|$)""")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"\n]+)"|'([^'\n]+)'|“([^”\n]+)”|`([^`\n]+)`)(?!\w)""")
_NUMBER = re.compile(r"(?<![\w.,:/-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/-]|[.,]\d)")


@frozen
class Material:
    """The tables for a `question`, which may lean on an `earlier` one, and what a model is told of them."""

    question: str
    database: Database
    description: str
    mentions: tuple[Mention, ...] = ()
    hides_secrets: bool = False
    earlier: str = ""


@frozen
class Attempt:
    """A query as it ran, with its `rows` from `sources`, or else the `problem` that stopped it.

    A problem `is_final` when it lies with the file or a limit, so that no other query would do better. `lacks` is a
    column that the query wanted and no table has. `flaws` are reasons to think that the rows do not answer the
    question. `absent` says which of the question's values no row has, and `notes` what else a person should know.
    A `stand_in` is a column, and the word of the question that the query takes it for.
    """

    sql: str
    rows: Rows | None = None
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    flaws: tuple[str, ...] = ()
    problem: str = ""
    is_final: bool = False
    lacks: str = ""
    absent: tuple[str, ...] = ()
    stand_in: tuple[str, str] | None = None

    @property
    def found_nothing(self) -> bool:
        return self.rows is not None and all(cell in (None, "0") for row in self.rows.rows for cell in row)


def gather(sources: Sequence[Source], cache: Path, question: str, hides_secrets: bool, earlier: str = "") -> Material:
    """Load the tables, and describe them for `question`, which may lean on what was asked `earlier`."""
    from wisp.workspace.tables.loader import load

    database = with_keys(load(sources, cache / "tables"))
    with open_engine(database) as engine:
        mentions = tuple(find_mentions(engine, question))
    return Material(
        question, database, describe(database, f"{earlier} {question}", mentions), mentions, hides_secrets, earlier
    )


def run_as_given(material: Material, sql: str, most_rows: int = COMPARED_ROWS) -> Attempt:
    """Run a person's own query, or one that has been checked, exactly as it is."""
    with open_engine(material.database) as engine:
        try:
            rows = engine.run(sql, most_rows)
        except BadQuery as error:
            return _failed(sql, error)
    try:
        return _finished(sql, rows, parse(sql), material)
    except BadQuery:  # SQLite knows some syntax that the parser does not.
        has_secrets = any(names_a_secret(column.name) for table in material.database.tables for column in table.columns)
        if material.hides_secrets and has_secrets:
            return Attempt(sql, problem="wisp cannot tell whether it shows a secret column; write it more plainly")
        return Attempt(sql, rows, (material.database.tables[0].source,))


def try_written(material: Material, queries: Sequence[str]) -> list[Attempt]:
    """Mend, run and check each of the queries that a model wrote."""
    tried: dict[str, Attempt] = {}
    with open_engine(material.database) as engine:
        seconds = max(QUERY_SECONDS / len(set(queries)), QUERY_SECONDS / 3)
        for sql in dict.fromkeys(queries):
            try:
                tried[sql] = _try(sql, material, engine, seconds)
            except BadQuery as error:
                tried[sql] = _failed(sql, error)
    return [tried[sql] for sql in queries]


def _failed(sql: str, error: BadQuery) -> Attempt:
    column = _NO_COLUMN.search(str(error))
    if column:
        return Attempt(sql, problem=f"no such column: {column[1] or column[2]}", lacks=column[1] or column[2])
    return Attempt(sql, problem=str(error), is_final=isinstance(error, UnclearValues | OverLimit))


def _try(sql: str, material: Material, engine: Engine, seconds: float) -> Attempt:
    database, query = material.database, parse(sql)
    written = query.copy()
    asked = set(words_of(f"{material.earlier} {material.question}"))
    quoted_words_as_text(query, database)
    naming.correct_tables(query, database)
    naming.correct_columns(query, database)
    naming.add_missing_joins(query, database)
    mending.keep_remainders(query)
    mending.use_strftime(query)
    mending.compare_like_with_like(query, database)
    mending.search_whole_lines(query, database)
    mending.drop_unasked_tests(query, database, asked)
    mending.compare_as_stored(query, database)
    absent, notes = mending.spell_as_stored(query, engine)
    absent += mending.words_not_found(query, engine)
    flaws = list(_left_out(query, written, material))
    flaws += _made_up(query, material, asked)
    notes += mending.match_in_lists(query, engine)
    notes += mending.match_whole_words(query, engine)
    if query != written:
        sql = query.sql("sqlite")
    rows = engine.run(sql, COMPARED_ROWS, seconds)
    with suppress(BadQuery):
        sql, rows = _at_the_cut(query, sql, rows, engine, seconds, notes)

    found_elsewhere = {word for mention in material.mentions for word in words_of(mention.value)}
    asked_for = []
    for each in absent:
        missing = f"no row has {each.value!r} in {each.column}"
        if each.near:
            flaws.append(f"{missing}; the nearest are {', '.join(map(repr, each.near))}")
        elif set(words_of(each.value)) <= set(words_of(material.question)) - found_elsewhere:
            asked_for.append(missing)
        elif Attempt(sql, rows).found_nothing:  # Otherwise it was one of several, and did no harm.
            flaws.append(missing)
    if rows.is_empty and not absent:
        flaws.append("it matched no rows")
    if not any(tables_in(query, database)):
        flaws.append("it reads no table")
    attempt = evolve(_finished(sql, rows, query, material), stand_in=_stand_in(query, material))
    return evolve(attempt, notes=(*notes, *attempt.notes), flaws=tuple(flaws), absent=tuple(asked_for))


def _at_the_cut(
    query: exp.Query, sql: str, rows: Rows, engine: Engine, seconds: float, notes: list[str]
) -> tuple[str, Rows]:
    """Look at where `ORDER BY … LIMIT` cuts: an empty value is not the lowest, and rows that tie all belong."""
    limit, order = query.args.get("limit"), query.args.get("order")
    if limit and not order and rows.rows:
        more = engine.run(query.limit(len(rows.rows) + 1).sql("sqlite"), COMPARED_ROWS + 1, seconds)
        if len(more.rows) > len(rows.rows):
            notes.append("more rows match; these come first")
    if not isinstance(query, exp.Select) or not limit or not order or not limit.expression.is_int:
        return sql, rows
    if (
        query.args.get("offset")
        or query.args.get("distinct")
        or len(rows.rows) != int(limit.expression.name)
        or not rows.rows
    ):
        return sql, rows
    aliases = {each.alias.lower(): each.this for each in query.expressions if isinstance(each, exp.Alias)}
    keys = []
    for key in (each.this for each in order.expressions):
        if key.is_int and not query.is_star:
            key = query.expressions[int(key.name) - 1].unalias()
        keys.append(aliases.get(key.name.lower(), key) if isinstance(key, exp.Column) and not key.table else key)
    count, width = len(rows.rows), len(rows.columns)

    def longer() -> Sequence[tuple[str | None, ...]]:
        keyed = query.select(*(key.copy() for key in keys)).limit(count + _MOST_TIES + 1)
        return engine.run(keyed.sql("sqlite"), count + _MOST_TIES + 1, seconds).rows

    found = longer()
    if found[0][width] is None and order.expressions[0].args.get("nulls_first"):
        order.expressions[0].set("nulls_first", False)
        sql, found = query.sql("sqlite"), longer()
        rows = evolve(rows, rows=tuple(row[:width] for row in found[:count]))
    tied = [row[:width] for row in found[count:] if row[width:] == found[count - 1][width:]]
    if set(tied) <= set(rows.rows):
        return sql, rows
    if len(tied) > _MOST_TIES:
        notes.append(f"over {_MOST_TIES} more rows tie with the last")
        return sql, rows
    notes.append(f"a tie: {counted(len(tied), 'more row')} with the same value as the last, shown too")
    count += len(tied)
    return query.limit(count).sql("sqlite"), evolve(rows, rows=tuple(row[:width] for row in found[:count]))


def quotations_in(question: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _QUOTED.finditer(question)]


def _left_out(query: exp.Query, written: exp.Query, material: Material) -> Iterator[str]:
    """Find what the question names and the query does not use: a value, a quotation, a number or a like table."""
    question, tables = material.question, material.database.tables
    both = [node for each in (query, written) for node in each.find_all(exp.Literal)]
    texts = [words_of(node.name) for node in both]
    used = {word for words in texts for word in words}
    names = names_in(tables) | {word for table in tables for word in words_of(table.source)}
    for mention in material.mentions:
        own = set(words_of(mention.value))
        if (mention.is_whole and not own & used) or (mention.is_phrase and not own <= used):
            yield f"it does not use {mention.value!r}"
    for phrase in quotations_in(question):
        if not set(words_of(phrase)) <= used and not set(words_of(phrase)) <= names:
            yield f"it does not look for all of {phrase!r}"
    numbers = {float(number) for node in both for number in re.findall(r"\d+(?:\.\d+)?", node.name)}
    for number in _NUMBER.findall(question):
        size = float(number.replace(",", ""))
        forms = {size, size + 1, size - 1, size / 100, *(size * scale for scale in _SCALES)}
        if size > 1 and number not in names and not forms & numbers:
            yield f"it does not use the number {number}"
    read = {table.name: table for _, table in tables_in(query, material.database)}
    for table in read.values():
        twins = [each.name for each in tables if each.name not in read and _columns(each) == _columns(table)]
        own = set(words_of(table.name)) - set(words_of(" ".join(twins)))
        if twins and not any(word.startswith(tuple(own)) for word in words_of(question)):
            yield f"it reads {table.name} but not {', '.join(twins[:5])}, with the same columns"


def _made_up(query: exp.Query, material: Material, asked: set[str]) -> Iterator[str]:
    """Find what the query adds by itself: a condition, a join that links nothing, or a column of its own choice."""
    for test, _, _ in mending.unasked_tests(query, material.database, asked):
        yield f"it adds the condition {test.sql('sqlite')}"
    for test in query.find_all(exp.EQ):
        if isinstance(test.this, exp.Column) and test.this == test.expression:
            yield f"it joins on {test.sql('sqlite')}, which is always true"
    yield from _swapped_columns(query, material, asked)


def _stand_in(query: exp.Query, material: Material) -> tuple[str, str] | None:
    """Find an amount that the query names by words of the question which no table has, and those words.

    Whole numbers are left alone: a quantity goes by many words, such as "sold", and is rarely mistaken.
    """
    values = {word for mention in material.mentions for word in words_of(mention.value)}
    unknown = key_words(material.question) - names_in(material.database.tables) - values
    for named in query.find_all(exp.Alias):
        words = [word for word in words_of(named.alias) if word in unknown]
        nodes = list(named.find_all(exp.Column))
        # One word may well name a formula, as "revenue" does the price times the quantity.
        if words and named.find(exp.Sum, exp.Avg) and (len(nodes) == 1 or len(words) > 1):
            for owner in filter(None, (owner_of(node, material.database) for node in nodes)):
                if owner[1].kind == "number":
                    return f"{owner[0].name}.{owner[1].name}", " ".join(words)
    return None


def _swapped_columns(query: exp.Query, material: Material, asked: set[str]) -> Iterator[str]:
    """Find a column that the query shows unasked, while it never uses one of that table that the question names."""
    used = {node.name.lower() for node in query.find_all(exp.Column)}
    for shown in (each.unalias() for each in query.selects):
        owner = isinstance(shown, exp.Column) and owner_of(shown, material.database)
        if not owner or owner[0].is_log or asked.intersection(words_of(shown.name)) or query.is_star:
            continue
        table = owner[0]
        for column in table.columns:
            words = set(words_of(column.name)) - set(words_of(table.name))
            is_alike = column.kind == owner[1].kind == "text" and not {"name", "title", "path"} & set(
                words_of(shown.name)
            )
            if is_alike and words and words <= asked and column.name.lower() not in used:
                yield f"it shows {shown.name}, and not {column.name}"


def _columns(table: Table) -> list[str]:
    return [column.name for column in table.columns]


def _finished(sql: str, rows: Rows, query: exp.Query, material: Material) -> Attempt:
    """Add the notes on the tables and columns that the query uses, and mask the secrets that it shows."""
    database = material.database
    tables = {table.name: table for _, table in tables_in(query, database)}.values()
    notes = [note for table in tables for note in table.notes]
    for node in query.find_all(exp.Column):
        if (owner := owner_of(node, database)) and not names_a_secret(owner[1].name):
            column = owner[1]
            notes += filter(None, [column.note, column.unit and f"{column.name} is in {column.unit}"])
    if material.hides_secrets and (secret := _secret_positions(query, rows, database)):
        masked = [tuple(MASK if at in secret and cell else cell for at, cell in enumerate(row)) for row in rows.rows]
        rows = evolve(rows, rows=tuple(masked))
    sources = tuple(dict.fromkeys(table.source for table in tables))
    return Attempt(sql, rows, sources, tuple(dict.fromkeys(notes)))


def _secret_positions(query: exp.Query, rows: Rows, database: Database) -> set[int]:
    """Find the result's columns that may show a secret one. Past a plain SELECT, any of them may."""
    tables = dict(tables_in(query, database))
    secret = {
        column.name.lower() for table in tables.values() for column in table.columns if names_a_secret(column.name)
    }
    if not secret:
        return set()

    def shows(selected: exp.Expr) -> bool:
        """DuckDB takes a table's name for its whole row."""
        nodes = selected.walk(prune=lambda node: isinstance(node, exp.Count))
        return any(
            isinstance(node, exp.Star | exp.Columns)
            or (isinstance(node, exp.Column) and node.name.lower() in secret)
            or (isinstance(node, exp.Column) and node.name.lower() in tables and not owner_of(node, database))
            for node in nodes
        )

    everything = set(range(len(rows.columns)))
    if any(shows(each) for select in query.find_all(exp.Select) if select is not query for each in select.expressions):
        return everything
    if any(each.columns for each in query.find_all(exp.TableAlias)) or query.find(exp.Unnest, exp.Lateral, exp.Values):
        return everything
    if not query.is_star:
        return {at for at, selected in enumerate(query.selects) if shows(selected)}
    if any(shows(each) and (not each.is_star or each.args.get("rename")) for each in query.selects):
        return everything
    return {at for at, name in enumerate(rows.columns) if re.sub(r"[_:]\d+$", "", name.lower()) in secret}
