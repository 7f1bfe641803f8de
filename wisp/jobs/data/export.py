"""Saving the whole result of a query as a CSV file."""

import csv
import io
import re

from attrs import evolve

from wisp.base.filesystem import real_path
from wisp.base.text import counted, encode
from wisp.jobs.context import WritingContext
from wisp.jobs.data import files_job, log, table_job
from wisp.jobs.data.answer import earlier_rows, worker_for
from wisp.journal.outcomes import Done, NotDone, Outcome, Rows, Task, Unsure
from wisp.workspace.edits import Exactly
from wisp.workspace.tables import sql_engine
from wisp.workspace.tables.name_words import key_words

MOST_ROWS = 1_000_000
_MATERIAL = {"table": table_job.material_for, "log": log.material_for, "files": files_job.material_for}
_CSV_NAME = re.compile(r"(?i)[\w./~-]+\.csv\b")
_OF_SAVING = key_words("save write export put store dump result answer rows table whole full csv file into out please")
# A spreadsheet would run such a cell as a formula. A signed number is none.
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+(?:e[-+]?\d+)?$)")


async def run(task: Task, context: WritingContext) -> Outcome:
    target = _target_of(task, context)
    if real_path(target, context.directory).exists():
        return NotDone(f"{target} exists already", remedy="name a new file")
    outcome = await _answer_to_save(evolve(task, words=task.words.replace(target, "")), context)
    if isinstance(outcome, NotDone):
        return outcome
    shown = next((each for each in outcome.findings if isinstance(each, Rows) and each.query), None)
    if shown is None or outcome.task.job not in _MATERIAL:
        return NotDone("there is no result of a query to save", remedy="ask a question on a table or a log first")

    # An answer keeps only its first rows, so the query runs again.
    material = await _MATERIAL[outcome.task.job](outcome.task, context)
    attempt = await worker_for(context).run_as_given(material, shown.query, MOST_ROWS)
    if attempt.rows is None:
        return NotDone(f"the query failed: {attempt.problem}")
    if attempt.sources != shown.sources:
        return NotDone(f"{', '.join(shown.sources)} is no longer at hand", remedy="ask and save in one request")
    if attempt.rows.left_out:
        return NotDone(f"the result has over {MOST_ROWS:,} rows", remedy="ask for fewer")
    await context.edit(target, Exactly(None, encode(_as_csv(attempt.rows))))
    summary = f"Saved {counted(len(attempt.rows.rows), 'row')} in `{target}`, from `{' '.join(shown.query.split())}`."
    if isinstance(outcome, Unsure):
        return Unsure(summary, doubt=outcome.doubt)
    return Done(summary, checked=outcome.checked)


def _target_of(task: Task, context: WritingContext) -> str:
    """Pick the file to write. A lone name that exists is the table that is asked about."""
    names: list[str] = _CSV_NAME.findall(task.words)
    new = [name for name in names if not real_path(name, context.directory).exists()]
    if new:
        return new[-1]
    if len(names) > 1:
        return names[-1]
    return "result.csv"


async def _answer_to_save(question: Task, context: WritingContext) -> Outcome:
    """Take the thread's last answer, unless the request asks something new."""
    if earlier := earlier_rows(context):
        outcome, _ = earlier
        if key_words(question.words) <= _OF_SAVING | key_words(outcome.task.in_full):
            return outcome
    outcome = await table_job.run(question, context)
    return evolve(outcome, task=evolve(question, job=outcome.task.job or "table"))


def _as_csv(result: sql_engine.Rows) -> str:
    """Write a result with its header. A cell that looks like a formula gets an apostrophe first."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (result.columns, *result.rows):
        writer.writerow(f"'{cell}" if cell and _FORMULA.match(cell) else cell for cell in row)
    return text.getvalue()
