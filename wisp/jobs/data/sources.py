"""Finding what a question on data is about: piped input, the files that it names, or the project's own."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import trio

from wisp.base.filesystem import private_folder, write_atomically
from wisp.base.text import encode
from wisp.condense.logs.header import timestamp_of
from wisp.jobs.context import JobContext
from wisp.jobs.data.answer import earlier_rows
from wisp.journal.outcomes import Task
from wisp.workspace.files import could_be_a_file, files_named, no_such_file
from wisp.workspace.tables.schema import Source, is_log_name, is_table

INPUT = "input"


async def named_files(task: Task, context: JobContext) -> list[str]:
    """List the files that the task names, or else those of the answer that it follows. A missing one is an error."""
    named = await trio.to_thread.run_sync(files_named, task.words, context.directory)
    present = [name for name, exists in named.items() if exists and _is_spelt_out(name, task.words)]
    missing = [name for name, exists in named.items() if not exists and could_be_a_file(name) and name[0] != "."]
    if missing and not present and not context.input and any(map(_is_named_as_data, missing)):
        raise await trio.to_thread.run_sync(no_such_file, missing[0], context.directory)
    if present or not task.follows:
        return present
    sources = [place.path for place in task.about]
    if earlier := earlier_rows(context):
        _, rows = earlier
        sources = [name for each in rows.sources for name in each.split(", ")]
    return [name for name in dict.fromkeys(sources) if (context.directory / name).is_file()]


def _is_spelt_out(name: str, words: str) -> bool:
    """Whether `words` have a file's name in full. A bare "orders" may mean a file, but does not rule out others."""
    name, words = name.casefold(), words.casefold()
    return ("." in name and Path(name).name in words) or ("/" in name and name in words)


def _is_named_as_data(name: str) -> bool:
    return is_table(Path(name)) or is_log_name(name)


async def cleared(names: Sequence[str], context: JobContext, *, required: int) -> list[Source]:
    """Pass the gate for each file. Those after the first few that are `required` may fail to load."""
    return [Source(await context.clear_read(name), name, is_optional=at >= required) for at, name in enumerate(names)]


async def piped(context: JobContext) -> Source:
    return await stored(INPUT, context.input, context)


async def stored(name: str, text: str, context: JobContext) -> Source:
    """Put text in a file of that name, which goes with the other copies after a day."""

    def store() -> Path:
        content = encode(text)
        folder = private_folder(context.cache_folder / "tables" / hashlib.sha256(content).hexdigest()[:16])
        if not (folder / name).exists():
            write_atomically(folder / name, content)
        os.utime(folder)
        return folder / name

    return Source(await trio.to_thread.run_sync(store), name)


def is_like_a_log(text: str) -> bool:
    """Whether text is a log and no table: many of its lines have a time, and it has no header or bracket of JSON."""
    lines = [line for line in text[:20_000].split("\n")[:50] if line.strip()]
    if not lines or re.match(r'\s*(?:\[\s*[{"]|\[\s*$|\{)', lines[0]):
        return False
    has_header = timestamp_of(lines[0]) is None and any(mark in lines[0] for mark in ",;\t|")
    return not has_header and 3 * sum(":" in (timestamp_of(line) or "") for line in lines) >= len(lines)
