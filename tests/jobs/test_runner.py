"""What holds for every job, by the context that it is handed and the runner around it."""

import sys
from types import SimpleNamespace

import pytest
import trio

from tests.support.approvers import Person
from tests.support.jobs import picks
from tests.support.threads import conversation, lay_out
from wisp.base.errors import WispError
from wisp.jobs import asking
from wisp.jobs.asking import Question, Rejected, choice
from wisp.jobs.job import Job
from wisp.jobs.table import JOBS
from wisp.journal import file as journal_file
from wisp.journal.outcomes import Done, NotDone, Place, Rows, Unsure
from wisp.workspace.rewrites import Replace, Write

PROMPTS = {"which": {"system": "Pick.", "question": "{options}\n{words}", "examples": [
    {"options": "x\ny", "words": "the first", "reply": "x"},
]}}  # fmt: skip


@pytest.fixture
def job(monkeypatch):
    """Makes a job of a function."""
    monkeypatch.setattr(asking, "prompts_of", lambda name: PROMPTS)

    def make(run, **options):
        monkeypatch.setitem(sys.modules, "sample_job", SimpleNamespace(run=run))
        return Job("sample", "sample_job", **options)

    return make


@pytest.mark.parametrize("row", JOBS, ids=lambda row: row.name)
def test_each_row_has_its_module_and_its_prompts_and_takes_the_context_that_it_is_handed(row):
    assert row.run.__annotations__["context"].__name__ == ("WritingContext" if row.may_write else "JobContext")
    assert asking.prompts_of(row.name)["plan"]["about"]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda context: context.run("touch made.txt"),
        lambda context: context.run("git log > made.txt"),
        lambda context: context.call("edit_file", path="made.txt", mode="write", content="x"),
        lambda context: context.call("run_command", command="touch made.txt"),
    ],
)
async def test_a_question_cannot_write_even_with_everything_approved(attempt, job, run_job, project):
    async def run(task, context):
        assert not hasattr(context, "edit") and not hasattr(context, "tools")
        await attempt(context)

    outcome = await run_job(job(run), "Is it so?")
    assert isinstance(outcome, NotDone) and "a question only reads" in outcome.summary
    assert not list(project.iterdir())


async def test_reading_and_running_are_journaled_and_the_job_gets_the_whole_output(job, run_job, project):
    lay_out(project, {"a.txt": "one\n" * 3000})

    async def run(task, context):
        await context.step("looking")
        assert (await context.run("cat a.txt")).stdout == await context.read("a.txt")
        return Done(context.input, (Place("a.txt", 1, ("one",)),), checked="read")

    await run_job(job(run), "Look", input="Piped.")
    assert [(use.call.name, use.job) for use in run_job.reply.calls] == [
        ("run_command", "sample"),
        ("read_file", "sample"),
    ]
    assert run_job.reply.text == "Piped.\n\n- `a.txt:1`: `one`" and run_job.reply.verdict == "done"
    assert run_job.steps == ["looking"]


async def test_a_change_is_shown_with_its_context_and_line_numbers(job, run_job, project):
    lay_out(project, {"a.txt": "".join(f"line {number}\n" for number in range(1, 21))})

    async def run(task, context):
        await context.edit("a.txt", Replace("line 10", "ten"))
        return Unsure("", doubt="nothing ran")

    await run_job(job(run, may_write=True), "Change it")
    assert "@@ -7,7 +7,7 @@\n line 7\n line 8\n line 9\n-line 10\n+ten\n line 11" in run_job.reply.text
    assert run_job.reply.text.endswith("Unsure: nothing ran.")
    assert [change.path for change in run_job.reply.changes] == ["a.txt"]


@pytest.mark.parametrize("raises", [False, True])
async def test_the_edits_of_a_task_that_is_not_done_are_taken_back(raises, job, run_job, project):
    lay_out(project, {"a.txt": "old\n"})

    async def run(task, context):
        await context.edit("a.txt", Write("new\n"))
        await context.edit("b.txt", Write("new\n"))
        if raises:
            raise WispError("it broke")
        return NotDone("it broke")

    await run_job(job(run, may_write=True), "Change it")
    assert run_job.reply.text == "Not done: it broke." and not run_job.reply.changes
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "old\n"}


async def test_a_refusal_is_the_cause(job, run_job):
    async def run(task, context):
        await context.edit("a.txt", Write("new\n"))

    outcome = await run_job(job(run, may_write=True), "Write it", approver=Person())
    assert outcome.refused and outcome.summary == "not approved: the person said no"


async def test_a_stopped_job_keeps_what_it_had_found_and_takes_back_its_edits(job, model, home, project):
    rows = Rows(("n",), (("1",),), query="SELECT 1")

    async def run(task, context):
        context.found(rows)
        await context.edit("a.txt", Write("new\n"))
        stop.cancel()
        await trio.sleep_forever()

    async with conversation(project, yes=True) as thread:
        with trio.CancelScope() as stop:
            await thread.respond("Go", job=job(run, may_write=True))
    [path] = home.root.rglob("journals/*/*.jsonl")
    [outcome] = journal_file.read(path)[1].outcomes_of(1)
    assert (outcome.verdict, outcome.findings, outcome.task.words) == ("not-done", (rows,), "Go")
    assert not list(project.iterdir())


@pytest.mark.parametrize(("said", "answer"), [("b.py", "b.py"), ("none of these", None)])
async def test_a_choice_follows_its_examples_and_may_be_none(said, answer, job, run_job, model):
    async def run(task, context):
        chosen = await context.ask(choice("sample.which", {"words": task.words}, {"a.py": "prices", "b.py": ""}))
        return Done(repr(chosen), checked="")

    assert (await run_job(job(run), "the second", picks(said))).summary == repr(answer)
    texts = [message["content"] for message in model.requests[0]["messages"]]
    assert texts == ["Pick.", "x\ny\nthe first", '"x"', "a.py: prices\nb.py\nthe second"]


async def as_number(reply):
    if not reply.isdigit():
        raise Rejected(f"{reply} is no number")
    return int(reply)


async def test_a_rejected_reply_goes_back_with_the_reason_until_the_tries_are_used_up(job, run_job, model):
    async def run(task, context):
        number = await context.ask(Question("sample.which", {"words": "", "options": ""}, as_number, tries=2))
        return Done(str(number), checked="")

    assert (await run_job(job(run), "Count", "many", "7")).summary == "7"
    assert "many is no number" in model.requests[1]["messages"][-1]["content"]
    assert (await run_job(job(run), "Count", "many", "few")).summary.endswith("few is no number")


async def test_samples_that_pass_the_check_are_all_given(job, run_job):
    async def run(task, context):
        numbers = await context.ask_all(Question("sample.which", {"words": "", "options": ""}, as_number, samples=3))
        return Done(str(sorted(numbers)), checked="")

    assert (await run_job(job(run), "Count", "2", "no", "1")).summary == "[1, 2]"
