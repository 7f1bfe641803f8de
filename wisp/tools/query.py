"""The work of `query`: the model writes SQL for a question, and SQLite answers it."""

import re
from contextlib import closing
from pathlib import Path

import trio

from wisp.base.errors import WispError
from wisp.base.files import real_path
from wisp.journal.results import QueryResult, TableResult
from wisp.models.protocol import ReplyTooLong
from wisp.tools.narrow import code_in, prompts, readable_unasked
from wisp.tools.project import QueryArguments
from wisp.tools.search import existing_path
from wisp.tools.tool import ToolContext, Workplace
from wisp.workspace.files import first_files, is_table
from wisp.workspace.search import terms_of
from wisp.workspace.tables import BadQuery, Database, Rows, header_of, open_table, table_name

_TRIES = 3
_MOST_TOKENS = 160
_MOST_CANDIDATES = 50
_QUOTED_OR_DIVISION = re.compile(r"""('[^']*'|"[^"]*"|/\*.*?\*/)|/""")
_SQL = re.compile(r"(?is)(?:^|\n)\s*((?:select\s|with\s+(?:recursive\s+)?\w+\s*(?:as\b|\())(?:'[^']*'|[^;])*)")


async def run(arguments: QueryArguments, context: ToolContext) -> QueryResult:
    top, question = context.place.directory, arguments.question or context.request
    if arguments.path:
        name = await trio.to_thread.run_sync(existing_path, arguments.path, top)
    else:
        name = await trio.to_thread.run_sync(_likeliest_table, question, context.place)
    await context.place.gate.clear_read(name, top, context.audit)
    opened = await trio.to_thread.run_sync(open_table, real_path(name, top), trio.from_thread.check_cancelled)
    with closing(opened) as database:
        sql, rows = await _answer(question, Path(name), database, context)
    return QueryResult(name, sql, TableResult(rows.columns, rows.rows, rows.left_out), tuple(database.notes))


async def _answer(question: str, file: Path, database: Database, context: ToolContext) -> tuple[str, Rows]:
    """A query that fails, finds nothing or finds too much goes back to the model with the reason."""
    words, given = prompts("query"), _SQL.match(question)
    question = context.request if given else question
    tables = await trio.to_thread.run_sync(database.describe, question)
    if (table := table_name(file)) in database.tables:  # Asked about a file, a model explains that it cannot open one.
        question = re.sub(rf"(?<!\S)\S*{re.escape(file.name)}", table, question)
    asked = prompt = words["question"].format(tables=tables, question=question)
    fallback: tuple[str, Rows] | None = None
    for attempt in range(_TRIES):
        if given and not attempt:
            sql = given[1]
        else:
            sql = await _written(prompt, context)
        try:
            if not sql:
                raise BadQuery("it was too long")
            rows = await trio.to_thread.run_sync(database.query, sql)
        except BadQuery as error:
            problem = str(error)
        else:
            is_unsorted = rows.left_out and "order by" not in " ".join(sql.lower().split())
            if fallback or not (rows.is_empty or is_unsorted) or (given and not attempt):
                return sql, rows
            fallback = sql, rows
            problem = words["empty"] if rows.is_empty else words["many"].format(count=len(rows.rows) + rows.left_out)
        prompt = words["failed"].format(asked=asked, sql=sql, problem=problem)
    if fallback:
        return fallback
    raise WispError(f"no query worked; the last{f', {sql},' if sql else ''} failed with: {problem}")


async def _written(prompt: str, context: ToolContext) -> str:
    words = prompts("query")
    try:
        reply = await context.ask(
            words["system"], prompt, examples=words["examples"], max_tokens=_MOST_TOKENS, stop=";\n"
        )
    except ReplyTooLong:
        return ""
    sql = (found[1] if (found := _SQL.search(code_in(reply))) else reply).strip()
    # SQLite divides whole numbers without a remainder, which a model does not expect.
    return _QUOTED_OR_DIVISION.sub(lambda part: part[1] or "* 1.0 /", sql)


def _likeliest_table(question: str, place: Workplace) -> str:
    top, may_read = place.directory, readable_unasked(place)
    tables = [name for name in first_files(top) if is_table(Path(name)) and may_read(name)]
    if not tables:
        raise WispError("the project has no CSV, TSV, JSON Lines or SQLite file; give the path of one")
    stems = [term.stem for term in terms_of(question) if not term.pattern or term.stem]

    def fit(name: str) -> int:
        header = header_of(top / name).lower()
        return sum(3 * (stem in name.lower()) + (stem in header) for stem in stems)

    return max(tables[:_MOST_CANDIDATES], key=fit)
