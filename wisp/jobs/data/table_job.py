"""A question on the data in CSV, TSV, JSON, Parquet, Excel or SQLite files."""

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.jobs.asking import choice
from wisp.jobs.context import JobContext
from wisp.jobs.data import log
from wisp.jobs.data.answer import answer, what_it_follows, worker_for
from wisp.jobs.data.log_material import rank_logs
from wisp.jobs.data.sources import cleared, is_like_a_log, named_files, piped
from wisp.journal.outcomes import Outcome, Task
from wisp.privacy.redaction import mask_secrets
from wisp.tools.query import NO_TABLES
from wisp.workspace.tables.file_table import logs_in
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import key_words
from wisp.workspace.tables.schema import is_log_name
from wisp.workspace.tables.table_description import ranked_tables
from wisp.workspace.tables.table_files import choose_tables

_MOST_TABLES_OFFERED, _LONGEST_DESCRIPTION = 3, 110


async def run(task: Task, context: JobContext) -> Outcome:
    if await _is_about_a_log(task, context):
        return await log.run(task, context)
    material = await material_for(task, context)
    if await _a_log_fits_better(material, task, context):
        return evolve(await log.run(task, context), task=evolve(task, job="log"))
    prompt = "table.query_one" if len(material.database.tables) == 1 else "table.query"
    return await answer(task, context, material, prompt)


async def material_for(task: Task, context: JobContext) -> Material:
    """Load the tables that the task names or may need."""
    if await _is_about_a_log(task, context):
        return await log.material_for(task, context)
    named = await named_files(task, context)
    if context.input:
        sources = [await piped(context), *await cleared(named, context, required=len(named))]
    else:
        names = await trio.to_thread.run_sync(choose_tables, task.in_full, named, context.directory, context.may_read)
        if not names:
            raise WispError(f"{NO_TABLES}; name the file, or pipe it in")
        sources = await cleared(names, context, required=max(len(named), 1))
    await context.step(f"tables in {', '.join(source.name for source in sources)}")
    return await worker_for(context).gather(sources, task.words, what_it_follows(task, context))


async def _is_about_a_log(task: Task, context: JobContext) -> bool:
    named = await named_files(task, context)
    return any(map(is_log_name, named)) or (not named and is_like_a_log(context.input))


async def _a_log_fits_better(material: Material, task: Task, context: JobContext) -> bool:
    """Whether a log has as many of the question's words as the tables, and the model sees the answer in it."""
    if context.input or task.follows or await named_files(task, context):
        return False
    logs = await trio.to_thread.run_sync(logs_in, context.directory, context.may_read)
    asked = key_words(task.words)
    in_tables = len(asked - material.unknown_words)
    if not logs or 2 * in_tables > len(asked):
        return False
    best = (await worker_for(context).compute(rank_logs, task.words, logs))[0]
    if len(best.words) < in_tables:
        return False
    options = {best.log.name: mask_secrets(shorten(best.line, _LONGEST_DESCRIPTION))}
    for table in ranked_tables(material.database, task.words, material.mentions)[:_MOST_TABLES_OFFERED]:
        options[table.source] = shorten(", ".join(column.name for column in table.columns), _LONGEST_DESCRIPTION)
    return await context.ask(choice("table.source", {"words": task.words}, options)) == best.log.name
