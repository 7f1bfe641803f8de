"""A question on a log: a count or a ranking, what happened at some time, or what led to its errors."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.jobs.asking import NoAnswer, Question, Rejected, choice, sure_reply
from wisp.jobs.context import JobContext
from wisp.jobs.data import timeline
from wisp.jobs.data.answer import answer, done_with, what_it_follows, worker_for
from wisp.jobs.data.log_material import gather_logs, phrase_to_count, rank_logs
from wisp.jobs.data.log_times import hour_of_day
from wisp.jobs.data.sources import cleared, named_files, piped
from wisp.jobs.data.timeline import Event
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.tools.query import sql_given_in
from wisp.workspace.tables.file_table import logs_in
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import OF_ANY_LOG, key_words, names_in
from wisp.workspace.tables.schema import Source, literal, plain_names

_KINDS = ("figures", "events", "cause")
_MAIN_MESSAGES, _MOST_NAMED = 8, 4
_NAME = "[a-z]{2,12}(_[a-z]{2,12})?"
_CLOCK = re.compile(r"(?i)(?<![\w:.])(\d\d?)(?::(\d\d)(?::\d\d)?\s?([ap]m)?|\s?([ap]m))(?![\w:])")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")

# Loads the logs, with these names for the columns that have none.
_Gather = Callable[[Mapping[str, str]], Awaitable[Material]]


async def run(task: Task, context: JobContext) -> Outcome:
    gather = await _gatherer(task, context)
    material = await gather({})
    if sql_given_in(task.words):
        return await answer(task, context, material, "log.query")
    if not task.follows and (phrase := phrase_to_count(material)):
        return await _count(phrase, context, material)
    wanted = sure_reply("log.kind", task.in_full)
    if wanted not in ("cause", "figures"):
        wanted = await context.ask(choice("log.kind", {"words": task.in_full}, dict.fromkeys(_KINDS, "")))
    clock = clock_in(task.words) or clock_in(task.follows)
    if wanted == "cause":
        return await _cause(task, context, material, clock)
    if wanted == "events" and clock:
        return await _around(task, context, material, clock)
    if wanted == "events" and not key_words(task.words) & (names_in(material.database.tables) - OF_ANY_LOG):
        return await _overview(context, material)
    return await answer(task, context, await _with_names(material, gather, context), "log.query")


async def material_for(task: Task, context: JobContext) -> Material:
    """Load the logs as a table for a query."""
    gather = await _gatherer(task, context)
    return await _with_names(await gather({}), gather, context)


async def _gatherer(task: Task, context: JobContext) -> _Gather:
    logs = await _logs_for(task, context)
    if not logs:
        raise WispError("the project has no log; name the file, or pipe it in")
    await context.step(f"the lines of {', '.join(log.name for log in logs)}")
    worker, follows = worker_for(context), what_it_follows(task, context)
    return partial(worker.compute, gather_logs, logs, worker.cache, task.words, worker.hides_secrets, follows)


async def _with_names(material: Material, gather: _Gather, context: JobContext) -> Material:
    """Have the model name the columns that the log does not. It is not shown the question, so a name stays the same."""
    [table] = material.database.tables
    names: dict[str, str] = {}

    async def as_a_new_name(reply: str) -> str:
        [name] = plain_names([reply])
        if table.column(name) or name in names.values():
            raise Rejected(f"{name} is another column")
        return name

    for column in [each for each in table.columns if each.sample][:_MOST_NAMED]:
        values = {"line": mask_secrets(column.sample), "values": mask_secrets(", ".join(column.examples[:3]))}
        question = Question("log.column", values, as_a_new_name, pattern=_NAME, stop="\n", max_tokens=8, tries=2)
        with suppress(NoAnswer):
            names[column.name] = await context.ask(question)
    return await gather(names) if names else material


async def _logs_for(task: Task, context: JobContext) -> list[Source]:
    if named := await named_files(task, context):
        return await cleared(named, context, required=len(named))
    if context.input:
        return [await piped(context)]
    found = await trio.to_thread.run_sync(logs_in, context.directory, context.may_read)
    if len(found) > 1:
        matches = await worker_for(context).compute(rank_logs, task.in_full, found)
        found = [match.log for match in matches if match.score == matches[0].score]
    return await cleared([log.name for log in found], context, required=len(found))


def clock_in(words: str) -> str | None:
    """Find a time of day such as `14:05` or `2pm`, and give it as `14:05:00`."""
    for hour, minute, *halves in _CLOCK.findall(words):
        hours = hour_of_day(int(hour), "".join(halves))
        if hours < 24 and int(minute or 0) < 60:
            return f"{hours:02}:{minute or '00'}:00"
    return None


async def _count(phrase: str, context: JobContext, material: Material) -> Outcome:
    """Count the lines with some words. That needs no model, which would add conditions of its own."""
    pattern = re.sub(r"([%_\\])", r"\\\1", phrase)
    test = f"text LIKE {literal(f'%{pattern}%')}"
    if pattern != phrase:
        test += r" ESCAPE '\'"
    [attempt] = await worker_for(context).try_written(material, [f"SELECT COUNT(*) AS lines FROM log WHERE {test}"])
    if attempt.rows is None:
        return NotDone(attempt.problem)
    return done_with(attempt, material, checked="every line, in any letter case")


async def _cause(task: Task, context: JobContext, material: Material, clock: str | None) -> Outcome:
    trouble = await worker_for(context).compute(timeline.find_trouble, material.database, task.words, clock)
    if not trouble.errors:
        overview = await _overview(context, material)
        doubt = "no errors stand out from the rest of the log, so it shows no cause"
        return Unsure(overview.summary, overview.findings, doubt=doubt)
    first = trouble.errors[0]
    start = f"at {first.time[-8:]}" if first.time else f"at line {first.line:,}"
    opening = f"The trouble begins {start}." if trouble.is_burst else f"The worst line is {start}."
    errors = _places(trouble.errors)
    if trouble.after:
        errors += (Prose("Afterwards:", by_wisp=True), *_places(trouble.after))
    if not trouble.before:
        return Unsure(opening, errors, doubt="no rare line comes just before it, so the log may not show its cause")
    findings = (*_places(trouble.before), Prose("Then:", by_wisp=True), *errors)
    checked = f"how often each message comes in {counted(trouble.lines, 'line')}; that one follows another is no proof"
    return Done(f"{opening} Just before it, and rare in this log:", findings, checked=checked)


async def _around(task: Task, context: JobContext, material: Material, clock: str) -> Outcome:
    day = _DAY.search(task.in_full)
    window = await worker_for(context).compute(timeline.look_around, material.database, clock, day and day[0])
    if window is None:
        return NotDone("the log's lines have no time that wisp can read", remedy="ask for some words of the lines")
    stretch = f"from {window.start} to {window.end}"
    checked = "how often each message comes then, and in the rest of the log"
    if not window.lines:
        return Done(f"The log has no line {stretch}. It runs from {window.first} to {window.last}.", checked=checked)
    lines = f"Of {counted(window.lines, 'line')} {stretch}"
    if window.unusual:
        summary, findings = f"{lines}, these are new, rare or more frequent than usual:", _places(window.unusual)
    else:
        summary, findings = f"{lines}, none is unusual. The commonest are:", _places(window.usual)
    if window.other_days:
        doubt = f"the log has that time on {counted(window.other_days, 'other day')} too; give one, as YYYY-MM-DD"
        return Unsure(summary, findings, doubt=doubt)
    return Done(summary, findings, checked=checked)


async def _overview(context: JobContext, material: Material) -> Outcome:
    events = await worker_for(context).compute(timeline.main_messages, material.database)
    failures = sum(each.count for each in events if each.severity in ("fault", "error"))
    summary = f"The log has {counted(len(events), 'distinct message')}, and {counted(failures, 'line')} of errors."
    if events:
        summary += " The most severe and frequent:"
    return Done(summary, _places(events[:_MAIN_MESSAGES]), checked="every line, grouped by its message")


def _places(events: Sequence[Event]) -> tuple[Finding, ...]:
    return tuple(
        Place(each.file, each.line, (mask_secrets(each.text),), f"{each.count:,} like it" if each.count > 1 else "")
        for each in events
    )
