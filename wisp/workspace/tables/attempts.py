"""Loading the tables for a question, and trying queries on them. All of it blocks, and belongs in a child process."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen
from sqlglot import exp

from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables import flaws, identifiers, joins, literals, log_queries
from wisp.workspace.tables.dialect import UnclearValues
from wisp.workspace.tables.foreign_keys import with_keys
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.mentions import find_mentions
from wisp.workspace.tables.name_words import words_of
from wisp.workspace.tables.schema import BadQuery, Source, quoted
from wisp.workspace.tables.secret_columns import has_secret_column, masked
from wisp.workspace.tables.sql_engine import QUERY_SECONDS, Engine, OverLimit, Rows, open_engine
from wisp.workspace.tables.sql_rewrites import rewrite
from wisp.workspace.tables.sql_tree import owner_of, parse, quoted_words_as_text, selected_as, tables_in
from wisp.workspace.tables.stand_ins import stand_in
from wisp.workspace.tables.table_description import describe, needed_tables, ranked_tables
from wisp.workspace.tables.ties import with_ties
from wisp.workspace.tables.time_order import correct_time_order
from wisp.workspace.tables.unasked import drop_unasked_tests, unasked_tests

COMPARED_ROWS = 1000
_NO_COLUMN = re.compile(r"""no such column: (?:\w+\.)?(\w+)|column (?:named )?"(\w+)"(?: was)?(?: not found|$)""")


@frozen
class Attempt:
    """A query as it ran, with its `rows` from `sources`, or else the `problem` that stopped it.

    A problem `is_final` when it lies with the file or a limit, so that no other query would do better. `lacks` is a
    column that the query wanted and no table has. `flaws` are reasons to think that the rows do not answer the
    question. `absent` says which of the question's values no row has, and `notes` what else a person should know.
    A `stand_in` is a column, and the word of the question that the query takes it for. It `picks_rows` if it
    keeps only those at one end of some order. `unasked` are the columns on which it has a condition of its own.
    `missing_choices` are the values that it looks for in vain, in a column that has only a few.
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
    picks_rows: bool = False
    unasked: tuple[str, ...] = ()
    missing_choices: tuple[literals.Absent, ...] = ()

    @property
    def found_nothing(self) -> bool:
        return self.rows is not None and all(cell in (None, "0") for row in self.rows.rows for cell in row)


def gather(sources: Sequence[Source], cache: Path, question: str, hides_secrets: bool, earlier: str = "") -> Material:
    """Load the tables, and describe them for `question`, which may lean on what was asked `earlier`."""
    from wisp.workspace.tables.loader import load  # It imports DuckDB, which only the child process needs.

    with open_engine(load(sources, cache / "tables")) as engine:
        database = with_keys(engine)
        mentions = tuple(find_mentions(engine, ranked_tables(database, question), question))
    in_full = f"{earlier} {question}"
    needed = evolve(database, tables=needed_tables(database, in_full, mentions))
    description = describe(needed, in_full, mentions)
    wider_description = describe(database, in_full, mentions)
    return Material(question, database, description, mentions, hides_secrets, earlier, wider_description)


def run_as_given(material: Material, sql: str, most_rows: int = COMPARED_ROWS) -> Attempt:
    """Run a person's own query, or one that has been checked, exactly as it is."""
    with open_engine(material.database) as engine:
        try:
            rows = engine.run(sql, most_rows)
        except BadQuery as error:
            return _failed(sql, error)
    try:
        return _succeeded(sql, rows, parse(sql), material)
    except BadQuery:  # SQLite knows some syntax that the parser does not.
        if material.hides_secrets and has_secret_column(material.database):
            return Attempt(sql, problem="wisp cannot tell whether it shows a secret column; write it more plainly")
        return Attempt(sql, rows, (material.database.tables[0].source,))


def try_written(material: Material, queries: Sequence[str]) -> list[Attempt]:
    """Correct, run and check each of the queries that a model wrote."""
    tried: dict[str, Attempt] = {}
    with open_engine(material.database) as engine:
        seconds = max(QUERY_SECONDS / len(set(queries)), QUERY_SECONDS / 3)
        for sql in dict.fromkeys(queries):
            try:
                tried[sql] = _try(sql, material, engine, seconds)
            except BadQuery as error:
                tried[sql] = _failed(sql, error)
    return [tried[sql] for sql in queries]


def _try(sql: str, material: Material, engine: Engine, seconds: float) -> Attempt:
    written = parse(sql)
    query = _corrected(written.copy(), material)
    notes: list[str] = []
    log_queries.drop_copied_values(query, material)
    log_queries.add_neighbouring_words(query, material, engine)
    log_queries.search_the_text_instead(query, engine)
    absent = [*literals.spell_as_stored(query, engine, notes), *literals.words_not_found(query, engine)]
    log_queries.show_what_varies(query, material, engine, notes)
    log_queries.list_each_value_once(query, engine)
    found_flaws = flaws.flaws_of(query, written, material, engine)
    literals.match_in_lists(query, engine, notes)
    literals.leave_out_denials(query, material.question, engine, notes)
    literals.match_whole_words(query, engine, notes)
    notes += _merged_years(query, engine)

    rows = engine.run(sql if query == written else query.sql("sqlite"), COMPARED_ROWS, seconds)
    with suppress(BadQuery):
        rows = with_ties(query, rows, engine, seconds, notes, found_flaws)
    attempt = _succeeded(sql if query == written else query.sql("sqlite"), rows, query, material)

    if attempt.found_nothing and not absent:
        found_flaws += flaws.unmet_conditions(query, material, engine)
        if rows.is_empty:
            found_flaws.append("it matched no rows")
    found_flaws += flaws.flaws_of_result(query, rows, material.database)
    attempt = evolve(attempt, notes=(*notes, *attempt.notes), flaws=tuple(found_flaws), picks_rows=_picks_rows(query))
    unasked = tuple(column.name for _, _, column in unasked_tests(query, material))
    return evolve(_with_absent(attempt, absent, material), stand_in=stand_in(query, material), unasked=unasked)


def _picks_rows(query: exp.Query) -> bool:
    return bool(query.find(exp.Limit)) or any(each.find(exp.Max, exp.Min) for each in query.find_all(exp.Subquery))


def _is_a_whole_ranking(query: exp.Query) -> bool:
    """Whether a query lists every group, with the largest figure first."""
    order = query.args.get("order")
    if not isinstance(query, exp.Select) or not order or not query.args.get("group") or query.args.get("limit"):
        return False
    first = order.expressions[0]
    return bool(first.args.get("desc") and (selected_as(first.this, query) or first.this).find(exp.AggFunc))


def _corrected(query: exp.Query, material: Material) -> exp.Query:
    """Make the corrections that need no look at the rows."""
    database = material.database
    quoted_words_as_text(query, database)
    identifiers.correct_tables(query, database)
    joins.correct_in_subqueries(query, database)
    identifiers.correct_columns(query, material)
    joins.join_by_keys(query, database)
    if material.wants_one_row and _is_a_whole_ranking(query):
        query.limit(1, copy=False)
    correct_time_order(query, material)
    query = rewrite(query, database)
    drop_unasked_tests(query, material)
    return query


def _merged_years(query: exp.Query, engine: Engine) -> Iterator[str]:
    """Say so if a query takes a date's month without its year, where the dates span several years."""
    sql = query.sql("sqlite")
    if "%Y" in sql or re.search(r"'\d{4}-", sql):
        return
    for call in query.find_all(exp.TimeToStr):
        node = call.find(exp.Column)
        owner = node and owner_of(node, engine.database)
        if not owner or call.args["format"].name != "%m":
            continue
        table, name = quoted(owner[0].name), quoted(owner[1].name)
        years = f"SELECT substr(min({name}), 1, 4), substr(max({name}), 1, 4) FROM {table}"
        [(first, last)] = engine.run(years, 1).rows
        if first != last:
            yield f"{owner[1].name} runs from {first} to {last}, and a month counts in each of those years"
            return


def _with_absent(attempt: Attempt, absent: Sequence[literals.Absent], material: Material) -> Attempt:
    """Record the values that no row has. One is an answer if the question asked for it, and otherwise a flaw."""
    found_elsewhere = {word for mention in material.mentions for word in words_of(mention.value)}
    asked_for, mistaken, made_up = [], [], []
    for each in absent:
        missing = f"no row has {each.value!r} in {each.column}"
        if each.elsewhere:
            mistaken.append(f"{missing}, though some have it in {each.elsewhere}")
        elif each.near:
            mistaken.append(f"{missing}; the nearest are {', '.join(map(repr, each.near))}")
        elif set(words_of(each.value)) <= set(words_of(material.question)) - found_elsewhere:
            asked_for.append(missing)
        else:
            made_up.append(missing)
    if attempt.found_nothing and not asked_for:  # Otherwise those were among several, and did no harm.
        mistaken += made_up
    choices = tuple(each for each in absent if each.choices)
    return evolve(attempt, flaws=(*attempt.flaws, *mistaken), absent=tuple(asked_for), missing_choices=choices)


def _failed(sql: str, error: BadQuery) -> Attempt:
    if found := _NO_COLUMN.search(str(error)):
        column = found[1] or found[2]
        return Attempt(sql, problem=f"no such column: {column}", lacks=column)
    return Attempt(sql, problem=str(error), is_final=isinstance(error, UnclearValues | OverLimit))


def _succeeded(sql: str, rows: Rows, query: exp.Query, material: Material) -> Attempt:
    """Add the notes on the tables and columns that the query uses, and mask the secrets that it shows."""
    database = material.database
    tables = [table for _, table in tables_in(query, database)]
    notes = [note for table in tables for note in table.notes]
    for node in query.find_all(exp.Column):
        owner = owner_of(node, database)
        if not owner or names_a_secret(owner[1].name):  # A note may quote a cell.
            continue
        if owner[1].note:
            notes.append(owner[1].note)
        if owner[1].unit:
            notes.append(f"{owner[1].name} is in {owner[1].unit}")
    if material.hides_secrets:
        rows = masked(rows, query, database)
    sources = tuple(dict.fromkeys(table.source for table in tables))
    return Attempt(sql, rows, sources, tuple(dict.fromkeys(notes)))
