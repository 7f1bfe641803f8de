"""The work of `query`, which answers from tables with one query, and what it shares with the jobs on data."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import TypeVar

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import private_folder, real_path
from wisp.base.resources import resource_table
from wisp.base.text import shorten
from wisp.condense.worker import in_child_process
from wisp.journal.results import QueryResult, TableResult
from wisp.models.protocol import ReplyTooLong
from wisp.tools.readable import readable_unasked
from wisp.tools.search_tool import existing_path
from wisp.tools.tool import ToolContext
from wisp.workspace.tables.attempts import COMPARED_ROWS, Attempt, gather, run_as_given, try_written
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.schema import Source
from wisp.workspace.tables.sql_engine import QUERY_SECONDS, Rows, confined
from wisp.workspace.tables.table_files import choose_tables

T = TypeVar("T")

MOST_ROWS = 20
NO_TABLES = "the project has no CSV, TSV, JSON, Parquet, Excel or SQLite file"
_TRIES = 3
# An engine looks at the clock between rows, so one slow function can keep it past its time limit.
_GRACE_SECONDS = 5
_TOO_SLOW = f"the query ran for over {QUERY_SECONDS} s, and was stopped"
_MOST_TOKENS = 160
_LONGEST_CELL = 200
_CODE_BLOCK = re.compile(r"^ *```[^\n`]*\n(.*?)(?:^ *```|\Z)", re.DOTALL | re.MULTILINE)
_SQL = re.compile(r"(?is)(?:^|\n)\s*((?:select\s|with\s+(?:recursive\s+)?\w+\s*(?:as\b|\())(?:'[^']*'|[^;])*)")


@frozen
class TableWorker:
    """Does the work on tables in child processes, which have bounds of their own and end at once on a cancel."""

    cache: Path
    hides_secrets: bool

    async def gather(self, sources: Sequence[Source], question: str, earlier: str = "") -> Material:
        """Load files that the gate has cleared."""
        return await self.compute(gather, sources, self.cache, question, self.hides_secrets, earlier)

    async def run_as_given(self, material: Material, sql: str, most_rows: int = COMPARED_ROWS) -> Attempt:
        with trio.move_on_after(QUERY_SECONDS + _GRACE_SECONDS):
            return await self.compute(run_as_given, material, sql, most_rows)
        return Attempt(sql, problem=_TOO_SLOW, is_final=True)

    async def try_written(self, material: Material, queries: Sequence[str]) -> list[Attempt]:
        with trio.move_on_after(2 * QUERY_SECONDS + _GRACE_SECONDS):
            return await self.compute(try_written, material, queries)
        return [Attempt(sql, problem=_TOO_SLOW, is_final=True) for sql in queries]

    async def compute(self, function: Callable[..., T], *arguments: object) -> T:
        """Call `function` in a child. Its folder for temporary files is made here, since a killed child leaves it."""
        with tempfile.TemporaryDirectory(dir=private_folder(self.cache / "tables")) as scratch:
            return await in_child_process(confined, scratch, function, *arguments)


async def run(path: str | None, question: str | None, context: ToolContext) -> QueryResult:
    top, question = context.place.directory, question or context.request
    named = [await trio.to_thread.run_sync(existing_path, path, top)] if path else []
    names = await trio.to_thread.run_sync(choose_tables, question, named, top, readable_unasked(context.place))
    if not names:
        raise WispError(f"{NO_TABLES}; give the path of one")
    for name in names:
        await context.place.gate.clear_read(name, top, context.audit)
    sources = [Source(real_path(name, top), name, is_optional=at > 0) for at, name in enumerate(names)]
    given = sql_given_in(question)
    worker = TableWorker(context.place.home.root / "cache", context.masks_secrets)
    material = await worker.gather(sources, context.request if given else question)
    attempt = await _answer(given, material, worker, context)
    doubts = [f"the query may be wrong: {flaw}" for flaw in attempt.flaws]
    notes = (*material.database.notes, *attempt.absent, *attempt.notes, *doubts)
    return QueryResult(", ".join(attempt.sources) or names[0], attempt.sql, shown(attempt.rows or Rows((), ())), notes)


def sql_given_in(question: str) -> str | None:
    """Give the query, if a question is one. "Select the best month" is not."""
    found = _SQL.match(question)
    if found and re.search(r"(?i)\bfrom\b|^select \d|[()*]", found[1]):
        return found[1].strip()
    return None


def sql_in(reply: str) -> str:
    """Pick the query out of a model's reply."""
    block = _CODE_BLOCK.search(reply)
    found = _SQL.search(block[1] if block else reply)
    return (found[1] if found else reply).partition("```")[0].strip()


def with_table_names(question: str, material: Material) -> str:
    """Put each table's name in place of its file's. Asked about a file, a model explains that it cannot open one."""
    sources = [table.source for table in material.database.tables]
    for table in material.database.tables:
        name = table.name if sources.count(table.source) == 1 else "the tables"
        question = re.sub(rf"(?i)(?<![\w./-])[\w./~-]*{re.escape(PurePath(table.source).name)}(?!\w)", name, question)
    return question


def shown(rows: Rows) -> TableResult:
    """Keep the first rows of a result, with each cell on one line."""
    first = rows.rows[:MOST_ROWS]
    cells = tuple(
        tuple("NULL" if cell is None else shorten(" ".join(cell.split()), _LONGEST_CELL) for cell in row)
        for row in first
    )
    return TableResult(rows.columns, cells, rows.left_out + len(rows.rows) - len(first))


async def _answer(given: str | None, material: Material, worker: TableWorker, context: ToolContext) -> Attempt:
    """Get a query that works. One that fails or has a flaw goes back to the model with the reason."""
    wording = resource_table("prompts/query.toml")
    asked = wording["question"].format(
        tables=material.description, question=with_table_names(material.question, material)
    )
    prompt, flawed = asked, None
    for number in range(_TRIES):
        if given and not number:
            attempt = await worker.run_as_given(material, given)
        else:
            attempt = await _written(prompt, material, worker, context)
        if attempt.is_final:
            raise WispError(attempt.problem)
        if attempt.rows and (flawed or not attempt.flaws):
            return attempt
        if attempt.rows:
            flawed = attempt
        prompt = wording["failed"].format(asked=asked, sql=attempt.sql, problem=attempt.problem or attempt.flaws[0])
    if flawed:
        return flawed
    raise WispError(f"no query worked; the last, {attempt.sql or 'unfinished'}, failed with: {attempt.problem}")


async def _written(prompt: str, material: Material, worker: TableWorker, context: ToolContext) -> Attempt:
    wording = resource_table("prompts/query.toml")
    try:
        reply = await context.ask(
            wording["system"], prompt, examples=wording["examples"], max_tokens=_MOST_TOKENS, stop=";\n"
        )
    except ReplyTooLong:
        return Attempt("", problem="it was too long")
    [attempt] = await worker.try_written(material, [sql_in(reply)])
    return attempt
