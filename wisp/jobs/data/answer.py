"""Answering a question from tables: sample several queries, run them all, and see whether their results agree."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import trio
from attrs import evolve

from wisp.base.text import counted, one_line, shorten
from wisp.jobs.asking import NoAnswer, Question, choice, either
from wisp.jobs.context import JobContext
from wisp.jobs.data.vote import count_votes
from wisp.jobs.data.worked_queries import Guidance, guidance_for
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Prose, Rows, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.tools.query import TableWorker, shown, sql_given_in, sql_in, with_table_names
from wisp.workspace.tables import sql_engine
from wisp.workspace.tables.attempts import Attempt
from wisp.workspace.tables.flaws import dropped_condition
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import key_words, names_in, words_of
from wisp.workspace.tables.schema import BadQuery
from wisp.workspace.tables.table_description import without_examples

_SAMPLES = 6
_ENOUGH_IF_ALIKE = 4
_MOST_TOKENS = 140
_MOST_RIVALS = 2
_ROWS_OF_A_RIVAL = 5


def worker_for(context: JobContext) -> TableWorker:
    return TableWorker(context.cache_folder, context.masks_secrets)


def earlier_rows(context: JobContext) -> tuple[Outcome, Rows] | None:
    """Find the thread's latest answer from a query."""
    for outcome in reversed(context.earlier):
        for finding in outcome.findings:
            if isinstance(finding, Rows) and finding.query:
                return outcome, finding
    return None


def what_it_follows(task: Task, context: JobContext) -> str:
    """Give the question and the query that a follow-up such as "and lamps?" leans on."""
    if not task.follows:
        return ""
    earlier = earlier_rows(context)
    if earlier is None:
        return task.follows
    _, rows = earlier
    return f"{task.follows}\n{rows.query};"


async def answer(task: Task, context: JobContext, material: Material, prompt: str) -> Outcome:
    """Answer from `material`. `prompt` names the question that asks the model for a query."""
    worker = worker_for(context)
    if given := sql_given_in(task.words):
        attempt = await worker.run_as_given(material, given)
        if attempt.rows:
            return done_with(attempt, material, checked="the query ran as you wrote it")
        if attempt.is_final or given.startswith(("SELECT", "WITH")):  # "Select the best from 2024" is English.
            return NotDone(f"the query failed: {attempt.problem}")

    question = with_table_names(task.words, material)
    if follows := what_it_follows(task, context):
        question = f"Earlier: {follows}\n\nNow: {question}"
    attempts = await _attempts_at(question, prompt, material, context)
    outcome = _outcome_of(attempts, material)
    if not isinstance(outcome, Done):
        return outcome
    best = count_votes(attempts).groups[0][0]
    doubt = await _doubt_about_stand_in(attempts, context) or await _doubt_about_absence(best, context)
    doubt = doubt or await _doubt_about_follow_up(best, task, context)
    return Unsure("", outcome.findings, doubt=doubt) if doubt else outcome


async def _doubt_about_follow_up(attempt: Attempt, task: Task, context: JobContext) -> str | None:
    """Doubt a query for "only the ones in May" that has forgotten which ones those were."""
    earlier = earlier_rows(context) if task.follows or task.about else None
    if earlier is None:
        return None
    _, rows = earlier
    with suppress(BadQuery):  # The person's own query may be in another dialect.
        if dropped := await trio.to_thread.run_sync(dropped_condition, rows.query, attempt.sql):
            return f"the query leaves out the earlier condition {dropped}"
    return None


async def _doubt_about_absence(attempt: Attempt, context: JobContext) -> str | None:
    """If no row has "United States", ask whether one of its column's few values, such as `usa`, means that."""
    for absent in attempt.missing_choices:
        options = dict.fromkeys(map(mask_secrets, absent.choices), "")
        if meant := await context.ask(choice("table.same_value", {"value": absent.value}, options)):
            return f"no row has {absent.value!r} in {absent.column}, but {meant!r} may mean the same"
    return None


async def _doubt_about_stand_in(attempts: Sequence[Attempt], context: JobContext) -> str | None:
    """If most queries take `total` for the revenue, or the discount, ask whether it is. Only a model can know."""
    stand_ins = Counter(each.stand_in for each in attempts if each.stand_in)
    if 2 * stand_ins.total() < sum(each.rows is not None for each in attempts):
        return None
    [((column, wanted), _)] = stand_ins.most_common(1)
    values = {"column": column, "wanted": wanted}
    reply = await context.ask(either("table.same", values, "yes", "no"))
    if reply == "yes":
        return None
    return f"no column holds the {wanted}, and the query takes {column} for it"


async def _attempts_at(question: str, prompt: str, material: Material, context: JobContext) -> list[Attempt]:
    """Sample queries. If their vote is open, sample more, with no value in view that the model has copied."""
    # A follow-up such as "and lamps?" has no form of its own.
    guidance = Guidance() if material.earlier else guidance_for(prompt, material.question, material.description)
    material = evolve(material, wants_one_row=guidance.wants_one_row)
    values = {"tables": material.description, "question": question}
    asking = Question(
        prompt,
        values,
        _as_query,
        begin="SELECT",
        stop=";",
        max_tokens=_MOST_TOKENS,
        samples=_SAMPLES,
        more_examples=guidance.examples,
    )
    attempts = await _sampled(asking, material, context)
    vote = count_votes(attempts)
    tempting = {column for each in attempts for column in each.unasked}
    may_be_steered = tempting and not vote.is_settled and not vote.stopped
    if (vote.may_be_settled_by_more or may_be_steered) and not _lacking(attempts, material):
        await context.step("too few queries worked and agreed, so the model writes more")
        # It is not shown the queries that failed, since it would copy them.
        values |= {"tables": without_examples(material.wider_description or material.description, tempting)}
        asking = evolve(asking, values=values)
        with suppress(NoAnswer):
            attempts += await _sampled(asking, material, context)
    return attempts


async def _as_query(reply: str) -> str:
    return sql_in(reply)


async def _sampled(asking: Question[str], material: Material, context: JobContext) -> list[Attempt]:
    """Have the model write several queries at once, and try each."""

    def are_all_one(queries: Sequence[str]) -> bool:
        return len(queries) >= _ENOUGH_IF_ALIKE and len(set(queries)) == 1

    attempts = await worker_for(context).try_written(material, await context.ask_all(asking, enough=are_all_one))
    return list(map(_held_to_one_row, attempts)) if material.wants_one_row else attempts


def _held_to_one_row(attempt: Attempt) -> Attempt:
    """Find fault with a list of rows, unless they tie for the top of a ranking."""
    if attempt.rows is None or attempt.picks_rows or len(set(attempt.rows.rows)) < 2:
        return attempt
    return evolve(attempt, flaws=(*attempt.flaws, "it lists several rows, where one answer seems to be wanted"))


def _outcome_of(attempts: Sequence[Attempt], material: Material) -> Outcome:
    final = [each for each in attempts if each.is_final]
    if 2 * len(final) >= len(attempts):
        return NotDone(final[0].problem)
    if lacking := _lacking(attempts, material):
        tables = material.database.tables
        columns = "; ".join(f"{table.name} has {', '.join(each.name for each in table.columns)}" for table in tables)
        return NotDone(f"no column holds the {lacking}", remedy=f"ask of what is there: {shorten(columns, 400)}")
    vote = count_votes(attempts)
    if not vote.groups:
        [(problem, _)] = Counter(each.problem for each in final or attempts).most_common(1)
        return NotDone(f"no query worked: {problem}", remedy="name the columns that you mean, or give the SQL")

    best = vote.groups[0][0]
    votes = f"{len(vote.groups[0])} of {len(attempts)} queries"
    if vote.is_settled:
        return done_with(best, material, checked=f"{votes} gave this result")
    findings = _findings(best, material)
    for rivals in vote.groups[1 : 1 + _MOST_RIVALS]:
        findings += (Prose(f"{counted(len(rivals), 'other')} gave:", by_wisp=True), _rows(rivals[0], _ROWS_OF_A_RIVAL))
    if best.flaws:
        return Unsure("", findings, doubt=f"the query may not be what you asked, as {best.flaws[0]}")
    return Unsure("", findings, doubt=f"only {votes} gave the first result; check that its query is what you meant")


def done_with(attempt: Attempt, material: Material, *, checked: str) -> Done:
    """Give an attempt's rows as the answer. If it found nothing because a value is absent, that comes first."""
    if attempt.absent and attempt.found_nothing:
        summary = mask_secrets(f"There are none: {' and '.join(attempt.absent)}.")
        return Done(summary, _findings(evolve(attempt, absent=()), material), checked=checked)
    return Done("", _findings(attempt, material), checked=checked)


def _lacking(attempts: Sequence[Attempt], material: Material) -> str | None:
    """Find what the question asks for and no table has, if half of the queries looked for such a column."""
    known = names_in(material.database.tables)
    absent = key_words(material.question) - known
    wanted = [each.lacks for each in attempts if absent.intersection(words_of(each.lacks))]
    if 2 * len(wanted) < len(attempts):
        return None
    return Counter(wanted).most_common(1)[0][0].replace("_", " ")


def _findings(attempt: Attempt, material: Material) -> tuple[Finding, ...]:
    notes = [
        f"Note: {one_line(mask_secrets(note))}." for note in (*attempt.absent, *attempt.notes, *material.database.notes)
    ]
    if not notes:
        return (_rows(attempt),)
    return _rows(attempt), Prose("\n".join(notes), by_wisp=True)


def _rows(attempt: Attempt, most: int | None = None) -> Rows:
    table = shown(attempt.rows or sql_engine.Rows((), ()))
    rows = table.rows[:most]
    return Rows(table.columns, rows, table.left_out + len(table.rows) - len(rows), attempt.sql, attempt.sources)
