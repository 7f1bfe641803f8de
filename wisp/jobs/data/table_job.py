"""A question on the data in CSV, TSV, JSON, Parquet, Excel or SQLite files."""

import trio

from wisp.base.errors import WispError
from wisp.jobs.context import JobContext
from wisp.jobs.data import log
from wisp.jobs.data.answer import answer, what_it_follows, worker_for
from wisp.jobs.data.sources import cleared, is_like_a_log, named_files, piped
from wisp.journal.outcomes import Outcome, Task
from wisp.tools.query import NO_TABLES
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.schema import is_log_name
from wisp.workspace.tables.table_files import choose_tables


async def run(task: Task, context: JobContext) -> Outcome:
    if await _is_about_a_log(task, context):
        return await log.run(task, context)
    material = await material_for(task, context)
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
