"""A question on the project's files as such: how many, how long, how new, and which of them hold some text."""

import trio
from attrs import evolve

from wisp.base.text import counted
from wisp.jobs.context import JobContext
from wisp.jobs.data.answer import answer, what_it_follows, worker_for
from wisp.journal.outcomes import Outcome, Task
from wisp.workspace.tables.file_table import project_source
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.schema import literal

_COLUMNS = {"path", "name", "extension", "folder", "directory"}


async def run(task: Task, context: JobContext) -> Outcome:
    return await answer(task, context, await material_for(task, context), "files.query")


async def material_for(task: Task, context: JobContext) -> Material:
    source = await trio.to_thread.run_sync(project_source, context.directory, context.may_read)
    await context.step(f"a table of {counted(len(source.parts), 'file')}")
    return _described(await worker_for(context).gather([source], task.words, what_it_follows(task, context)))


def _described(material: Material) -> Material:
    """Describe only the files and folders that the question names. The prompt itself has the columns."""
    named = tuple(each for each in material.mentions if each.is_whole and each.column in _COLUMNS)
    folders = {each.value for each in named if each.column == "folder"}
    shown = [each for each in named if not (each.column == "directory" and each.value in folders)]
    if not folders:  # "views" may then be short for `app/views`.
        shown += [each for each in material.mentions if each.column == "directory" and not each.is_whole]
    description = "".join(f"{each.column} has {literal(each.value)}\n" for each in shown)
    return evolve(material, mentions=tuple(shown), description=description, wider_description=description)
