"""Answering a question from tables: sample several queries, run them all, and see whether their results agree."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from attrs import evolve

from wisp.base.text import counted, one_line, shorten
from wisp.jobs.asking import Question, as_json
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Prose, Rows, Task, Unsure
from wisp.models.schemas import one_of
from wisp.privacy.redaction import mask_secrets
from wisp.tools.query import TableWorker, shown, sql_given_in, sql_in, with_table_names
from wisp.workspace.tables import sql_engine
from wisp.workspace.tables.attempts import Attempt
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import key_words, names_in, words_of

SAMPLES = 6
_LEAST_AGREEING = 3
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
    return f"{task.follows}\n{earlier[1].query};" if earlier else task.follows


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
    values = {"tables": material.description, "question": question}
    attempts = await _sampled(prompt, values, material, context)
    outcome = decide(attempts, material)
    failed = Counter(each for each in attempts if each.rows is None and not each.is_final)
    if not isinstance(outcome, Done) and 2 * failed.total() >= len(attempts) and not _lacking(attempts, material):
        [(worst, _)] = failed.most_common(1)
        await context.step(f"writing the queries again: {shorten(worst.problem, 80)}")
        values["question"] = f'{question}\n\nThis failed with "{shorten(worst.problem, 100)}": {worst.sql}'
        values["tables"] = material.wider_description or material.description
        ran = [each for each in attempts if each.rows]
        attempts = [*ran, *await _sampled(prompt, values, material, context)]
        outcome = decide(attempts, material)
    stand_ins = Counter(each.stand_in for each in attempts if each.stand_in)
    if isinstance(outcome, Done) and 2 * stand_ins.total() >= len(attempts):
        [((column, wanted), _)] = stand_ins.most_common(1)
        if not await _is_the_same(column, wanted, context):
            return Unsure(
                "", outcome.findings, doubt=f"no column holds the {wanted}, and the query takes {column} for it"
            )
    return outcome


async def _is_the_same(column: str, wanted: str, context: JobContext) -> bool:
    """Ask whether `total` is the revenue, or the discount. Only a model knows what the words mean."""
    values = {"column": column, "wanted": wanted}
    reply = await context.ask(Question("table.same", values, as_json(str), schema=one_of("yes", "no"), max_tokens=8))
    return reply == "yes"


async def _sampled(prompt: str, values: dict[str, str], material: Material, context: JobContext) -> list[Attempt]:
    async def query_in(reply: str) -> str:
        return sql_in(reply)

    def are_all_one(queries: Sequence[str]) -> bool:
        return len(queries) > _LEAST_AGREEING and len(set(queries)) == 1

    asking = Question(prompt, values, query_in, begin="SELECT", stop=";", max_tokens=_MOST_TOKENS, samples=SAMPLES)
    return await worker_for(context).try_written(material, await context.ask_all(asking, enough=are_all_one))


def decide(attempts: Sequence[Attempt], material: Material) -> Outcome:
    """Hold the vote. Only a query with no flaw can carry it, and each that gives another result counts against."""
    final = [each for each in attempts if each.is_final]
    if 2 * len(final) >= len(attempts):
        return NotDone(final[0].problem)
    if lacking := _lacking(attempts, material):
        tables = material.database.tables
        columns = "; ".join(f"{table.name} has {', '.join(each.name for each in table.columns)}" for table in tables)
        return NotDone(f"no column holds the {lacking}", remedy=f"ask of what is there: {shorten(columns, 400)}")
    ran = [each for each in attempts if each.rows]
    if not ran:
        [(worst, _)] = Counter(final or attempts).most_common(1)
        return NotDone(f"no query worked: {worst.problem}", remedy="name the columns that you mean, or give the SQL")

    sound = [each for each in ran if not each.flaws]
    # Most wrong conditions match nothing, so such queries agree by chance. They count only against a lone find.
    finding = [each for each in sound if not each.found_nothing]
    camps = _camps(finding if len(finding) >= _LEAST_AGREEING else sound or ran)
    (best, *_), rivals = camps[0], camps[1:]
    votes = f"{len(camps[0])} of {len(attempts)} queries"
    against = max(map(len, rivals), default=0) + len(final)
    lead = _LEAST_AGREEING + (best.found_nothing and not best.absent)
    if not best.flaws and len(camps[0]) - against >= lead:
        return done_with(best, material, checked=f"{votes} gave this result")
    findings = _findings(best, material)
    for rival, *others in rivals[:_MOST_RIVALS]:
        findings += (Prose(f"{counted(1 + len(others), 'other')} gave:", by_wisp=True), _rows(rival, _ROWS_OF_A_RIVAL))
    if best.flaws:
        return Unsure("", findings, doubt=f"the query may not be what you asked, as {best.flaws[0]}")
    return Unsure("", findings, doubt=f"only {votes} gave the first result; check that its query is what you meant")


def done_with(attempt: Attempt, material: Material, *, checked: str) -> Done:
    summary = f"There are none: {' and '.join(attempt.absent)}." if attempt.absent and attempt.found_nothing else ""
    findings = _findings(evolve(attempt, absent=()) if summary else attempt, material)
    return Done(mask_secrets(summary), findings, checked=checked)


def _lacking(attempts: Sequence[Attempt], material: Material) -> str | None:
    """Find what the question asks for and no table has, if half of the queries looked for such a column."""
    known = names_in(material.database.tables)
    absent = key_words(material.question) - known
    wanted = [each.lacks for each in attempts if absent.intersection(words_of(each.lacks))]
    if 2 * len(wanted) < len(attempts):
        return None
    return Counter(wanted).most_common(1)[0][0].replace("_", " ")


def _camps(attempts: Sequence[Attempt]) -> list[list[Attempt]]:
    """Group the attempts that agree, the largest group first. Each is led by its commonest result."""
    camps = []
    rest = list(attempts)
    while rest:
        alike = {each: [other for other in rest if _agree(each.rows, other.rows)] for each in rest}
        same = Counter(each.rows and each.rows.rows for each in rest)
        leader = max(rest, key=lambda each: (len(alike[each]), same[each.rows and each.rows.rows], -len(each.sql)))
        camps.append([leader, *alike[leader]])
        camps[-1].remove(leader)
        camps[-1].sort(key=lambda each: each != leader)
        rest = [each for each in rest if each not in alike[leader]]
    return camps


def _agree(one: sql_engine.Rows | None, other: sql_engine.Rows | None) -> bool:
    """Whether two results have the same rows in any order. One may have more columns, as a name with its total does."""
    if one is None or other is None or one.left_out != other.left_out:
        return False
    narrow, wide = sorted((_columns(one), _columns(other)), key=len)
    matched = []
    for column in narrow:
        twins = [each for each in wide if sorted(each) == sorted(column)]
        if not twins:
            return False
        wide.remove(twins[0])
        matched.append(twins[0])
    return sorted(zip(*narrow, strict=True)) == sorted(zip(*matched, strict=True))


def _columns(result: sql_engine.Rows) -> list[list[str]]:
    """A list of names says the same with its repeats as without."""
    rows = list(result.rows)
    if not any(cell and cell[-1].isdigit() for row in rows for cell in row):
        rows = list(dict.fromkeys(rows))
    return [[_comparable(row[at]) for row in rows] for at in range(len(result.columns))]


def _comparable(cell: str | None) -> str:
    """Two ways to one number differ in the last digits."""
    if cell and "." in cell:
        with suppress(ValueError):
            return f"{float(cell):.10g}"
    return (cell or "").lower()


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
