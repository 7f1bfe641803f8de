"""A small model's turn: the plan, its tasks, and the reply. The jobs here only say what they were given."""

import json
import sys
from types import SimpleNamespace

import pytest

import wisp
from tests.support.jobs import picks, plans
from tests.support.model_server import ModelServer, calls
from tests.support.threads import conversation, lay_out
from wisp.config.edit import store
from wisp.jobs import known_requests, offer, plan
from wisp.jobs.asking import Question, as_text
from wisp.jobs.follow_up import places_of
from wisp.jobs.job import AnotherJob, Job, Project
from wisp.jobs.table import JOBS
from wisp.journal.outcomes import Done, NotDone, Place, Unsure
from wisp.workspace.rewrites import Append

DO, KNOW = picks("do"), picks("know")
PORT = Place("app.toml", 2, ("port = 80",))


async def find(task, context):
    return Done("Found.", (PORT,), checked="a search")


async def change(task, context):
    if "impossible" in task.words:
        return NotDone("no place fits", remedy="name the file")
    await context.edit("log.txt", Append(f"{task.words}\n"))
    return Done("", checked="")


async def table(task, context):
    answer = await context.ask(Question({"system": "", "question": "{words}"}, {"words": task.words}, as_text))
    return Done(answer, checked="a vote") if answer == "42" else Unsure(answer, doubt="the votes differ")


@pytest.fixture(autouse=True)
def jobs(monkeypatch, model):
    model.be_small()
    rows = []
    for run in (find, change, table):
        monkeypatch.setitem(sys.modules, f"sample_{run.__name__}", SimpleNamespace(run=run))
        is_a_change = run is change
        needs = ("edit_file",) if is_a_change else ("read_file",)
        rows.append(Job(run.__name__, f"sample_{run.__name__}", is_a_change, needs))
    monkeypatch.setattr(offer, "JOBS", rows)


@pytest.fixture(autouse=True)
def chances(monkeypatch):
    """What the classifier says of any request. Unless a test changes that, it leaves the choice to the model."""
    said = {"find": 0.3, "change": 0.3, "table": 0.04, "chat": 0.3}
    monkeypatch.setattr(known_requests, "chances_of", lambda request: said)
    return said


@pytest.fixture
def ask(model, project):
    async def scripted(prompt, *replies, yes=True, own_tools=(), **options):
        model.script(*replies)
        async with conversation(project, yes=yes, own_tools=own_tools) as thread:
            return await thread.respond(prompt, **options)

    return scripted


def tasks_of(reply):
    return [(outcome.task.job, outcome.task.words, outcome.verdict) for outcome in reply.outcomes]


def last_message(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize("native_tools", [True, False])
async def test_each_part_has_its_outcome_in_either_encoding(native_tools, ask, model, project):
    model.native_tools = native_tools
    shown = []
    plan = plans("change", ("and update the", "change"), ("Where is it", "find"))
    parts = ["set the port", "and update the docs.", "Where is it read?"]
    reply = await ask(" ".join(parts), plan, DO, DO, *parts[1:], on_event=shown.append)
    assert tasks_of(reply) == [("change", parts[0], "done"), ("change", parts[1], "done"), ("find", parts[2], "done")]
    assert (project / "log.txt").read_text() == "set the port\nand update the docs.\n"
    assert all(f"**{part}**" in reply.text for part in parts) and reply.notes == ("checked: a search",)
    assert "".join(each.text for each in shown if isinstance(each, wisp.Text)) == reply.text


@pytest.mark.parametrize("quoted", ["commit the change", "set the", "ort to", ""])
async def test_a_step_that_quotes_no_later_part_is_dropped(quoted, ask):
    reply = await ask("set the port to 2", plans("change", (quoted, "find")), DO)
    assert tasks_of(reply) == [("change", "set the port to 2", "done")]


async def test_an_instruction_far_from_the_end_is_planned_and_the_job_gets_all_of_the_paste(ask, model):
    request = "Where is this raised?\n\n" + "".join(f"  at frame number {number}\n" for number in range(200)) + "Error"
    reply = await ask(request, plans("find"))
    assert last_message(model.requests[0]).startswith("Where is this raised?")
    assert len(last_message(model.requests[0])) < 300 and reply.outcomes[0].task.words == request


async def test_a_plan_that_wavers_takes_the_question(ask, model, project):
    reply = await ask("total per month in a new column?", plans("change"), KNOW, plans("table"), "42")
    assert tasks_of(reply)[0][0] == "table" and not list(project.iterdir())
    assert "change" not in model.requests[2]["response_format"]["json_schema"]["schema"]["properties"]["job"]["enum"]


async def test_one_plain_request_whose_job_is_sure_needs_no_plan_from_the_model(ask, chances, model):
    chances |= {"find": 9}
    assert tasks_of(await ask("where is the port")) == [("find", "where is the port", "done")] and not model.requests


async def test_the_model_still_cuts_a_request_that_may_have_parts_and_a_sure_job_overrules_it(ask, chances):
    chances |= {"find": 9}
    reply = await ask("get the port and get the host", plans("table", ("and get the", "chat")), "as it is")
    assert [job for job, _, _ in tasks_of(reply)] == ["find", "find"]


async def test_the_model_chooses_again_if_its_job_is_not_among_the_likely_ones(ask, chances, model):
    chances |= {"change": 0.01, "chat": 0.01}
    assert tasks_of(await ask("the port", plans("chat"), plans("find")))[0][0] == "find"
    schema = model.requests[1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["job"]["enum"] == ["find", "table"]


@pytest.mark.parametrize(("chance", "replies", "job"), [(99, (), "change"), (3, (DO,), "change"), (3, (KNOW,), "find")])
async def test_a_change_that_is_not_certain_needs_the_models_word_on_the_intent(ask, chances, chance, replies, job):
    chances |= {"change": chance, "find": 0.6, "table": 0, "chat": 0}
    assert tasks_of(await ask("width 9", *replies))[0][0] == job


async def test_what_is_like_a_job_that_is_not_on_offer_is_left_to_the_model(ask, chances):
    chances |= {"history": 9, "find": 0.5, "table": 0.1, "change": 0, "chat": 0}
    assert tasks_of(await ask("who wrote it", plans("table"), "42"))[0][0] == "table"


async def test_data_that_has_the_requests_words_is_favoured(ask, chances, project):
    chances |= {"table": 0.8}
    lay_out(project, {"stock.csv": "item,reorder_at\ntape,5\n", "app.py": ""})
    assert tasks_of(await ask("what do i need to reorder", "42"))[0][0] == "table"
    assert tasks_of(await ask("what do i need to install", plans("find")))[0][0] == "find"


async def test_a_job_can_hand_its_task_to_another(ask, monkeypatch):
    async def not_mine(task, context):
        raise AnotherJob("calculate")

    monkeypatch.setitem(sys.modules, "sample_find", SimpleNamespace(run=not_mine))
    reply = await ask("2 by 3", plans("find"), *["2 * 3"] * 5)
    assert tasks_of(reply) == [("calculate", "2 by 3", "done")] and "**6**" in reply.text


@pytest.mark.parametrize(("opinion", "later"), [('"one"', []), ('"two"', [plans("find"), plans("find"), "as it is"])])
@pytest.mark.parametrize("between", ["? ", " and ", ", and "])
async def test_two_questions_that_the_model_took_for_one_are_cut_apart(between, opinion, later, ask, model):
    model.standing["plan.second_part"] = opinion
    reply = await ask(f"where is the port set{between}where is the logo defined", plans("find"), *later)
    assert len(reply.outcomes) == (2 if later else 1)


def test_a_follow_up_does_not_lean_on_the_guesses_of_an_unsure_answer():
    assert places_of(Done("", (PORT,), checked="a search")) == (PORT,)
    assert places_of(Unsure("The nearest:", (PORT,), doubt="no line has all of that")) == ()


async def test_the_plan_hears_first_of_the_data_that_the_request_speaks_of(ask, model, project):
    lay_out(project, {f"{name}.csv": "a\n1\n" for name in "abcde"} | {"users.json": '[{"a": 1}]', "app.json": "{}"})
    await ask("how many users are there", plans("table"), "42")
    assert last_message(model.requests[0]).startswith("(here: users.json, a.csv, b.csv, c.csv)")


@pytest.mark.parametrize(("opinion", "parts"), [('"one"', 1), ('"two"', 2)])
async def test_a_question_that_was_cut_in_mid_sentence_is_joined_again(opinion, parts, ask, model):
    model.standing["plan.second_part"] = opinion
    model.otherwise = "in the tests"
    reply = await ask("where is the port set in the tests", plans("find", ("in the tests", "find")))
    assert len(reply.outcomes) == parts


async def test_a_request_in_another_language_is_planned_by_its_translation(ask, model, project):
    model.standing["plan.translate"] = "where is the port set?"
    reply = await ask("gdzie ustawiony jest numer portu?", plans("change"), plans("find"))
    assert tasks_of(reply) == [("find", "gdzie ustawiony jest numer portu?", "done")] and not list(project.iterdir())


async def test_a_folder_of_tables_is_not_searched_as_code(project):
    lay_out(project, {"orders.csv": "a\n1\n", "app.log": "started\n"})
    offered = {job.name for job in JOBS if job.applies(Project(project))}
    assert {"table", "log", "files"} <= offered and not {"find", "explain", "callers", "why_failing"} & offered
    lay_out(project, {"notes.md": "# Notes\n"})
    offered = {job.name for job in JOBS if job.applies(Project(project))}
    assert {"find", "why_failing"} <= offered and "callers" not in offered


async def test_what_follows_a_change_that_failed_is_left_and_said_to_be(ask, project):
    plan = plans("change", ("then set", "change"), ("and find", "find"))
    reply = await ask("add the impossible, then set it to 9 and find the port", plan, DO, DO, "and find the port")
    assert [outcome.verdict for outcome in reply.outcomes] == ["not-done", "not-done", "done"]
    assert "Not done: no place fits. Name the file." in reply.text and "Not done: it was left" in reply.text
    assert reply.verdict == "not-done" and not list(project.iterdir())


@pytest.mark.parametrize(
    ("rewritten", "words", "follows", "about"),
    [
        ("make the port 300", "make the port 300", "", (PORT,)),
        ("make the port 80", "make it 300", "which port?", (PORT,)),  # It lost the person's value.
        ("make it 300", "make it 300", "", ()),
        ("make the port 300 in web.ini", "make it 300", "which port?", (PORT,)),  # It made up a file.
    ],
)
async def test_a_follow_up_has_what_the_turn_before_found(rewritten, words, follows, about, model, project):
    model.script(plans("find"), plans("change"), DO, rewritten, plans("change"), DO)
    async with conversation(project, yes=True) as thread:
        await thread.respond("which port?")
        [outcome] = (await thread.respond("make it 300")).outcomes
    assert (outcome.task.words, outcome.task.follows, outcome.task.about) == (words, follows, about)
    assert "app.toml port = 80" in last_message(model.requests[3])


async def test_a_complete_question_is_not_rewritten_after_another(model, project):
    model.script(plans("find"), plans("find"))
    async with conversation(project, yes=True) as thread:
        await thread.respond("which port?")
        [outcome] = (await thread.respond("where is the logo drawn")).outcomes
    assert (outcome.task.follows, outcome.task.about, len(model.requests)) == ("", (), 2)


async def test_a_fragment_after_a_change_keeps_that_request_if_the_model_only_rewords_it(model, project):
    model.script(plans("change"), DO, plans("change"), DO, "same in the documentation", plans("change"), DO)
    async with conversation(project, yes=True) as thread:
        await thread.respond("set the port")
        [outcome] = (await thread.respond("same in the docs")).outcomes
    assert (outcome.task.words, outcome.task.follows) == ("same in the docs", "set the port")


async def test_small_talk_after_a_change_never_becomes_that_change(model, project):
    model.script(plans("change"), DO, plans("chat"), "set the port, looks good", plans("change"), DO, "Thanks.")
    async with conversation(project, yes=True) as thread:
        await thread.respond("set the port")
        assert (await thread.respond("looks good")).text == "Thanks."
    assert (project / "log.txt").read_text() == "set the port\n"


async def test_what_is_on_offer_leaves_the_plans_examples_as_they_are(ask, chances, model, project):
    chances |= {"change": 0.03}
    await ask("who calls notify?", plans("find"))
    lay_out(project, {"orders.csv": "a\n1\n"})
    await ask("where is the port?", plans("find"), input="a log\n")
    first, second = (request["messages"] for request in model.requests)
    fixed = 1 + 2 * len(plan._wording()["examples"])
    assert first[:fixed] == second[:fixed] and "(tool notify:" in first[-1]["content"]


@pytest.mark.parametrize(
    ("words", "job"),
    [("where is the logo defined", "find"), ("bump POOL_SIZE to 9", "change"), ("top 3 shops by profit", "table")],
)
async def test_the_last_example_that_the_plan_sees_is_like_the_request(ask, model, words, job):
    model.otherwise = DO
    await ask(words, plans(job))
    assert json.loads(model.requests[0]["messages"][-2]["content"]) == {"job": job}


async def test_no_similar_example_is_of_a_job_that_is_not_on_offer(ask, model):
    await ask("who calls send_mail", plans("find"))
    added = model.requests[0]["messages"][1 + 2 * len(plan._wording()["examples"]) :]
    jobs = {json.loads(message["content"])["job"] for message in added if message["role"] == "assistant"}
    assert jobs and jobs <= {"find", "change", "table", "chat"}


async def test_a_tool_of_the_persons_own_is_one_of_the_plans_choices(ask, model):
    @wisp.tool(effect="read")
    def stock(item: str) -> int:
        """How many of an item are in stock."""
        return 7

    assert (await ask("where is the port?", plans("find"), own_tools=(stock,))).verdict == "done"
    reply = await ask("any bolts?", plans("stock"), calls("stock", item="bolt"), "There are 7.", own_tools=(stock,))
    assert (reply.text, reply.verdict) == ("There are 7.", "done")
    assert [tool["function"]["name"] for tool in model.requests[2]["tools"]] == ["stock"]


async def test_wisp_words_a_refusal_in_a_dictated_call(ask):
    reply = await ask("Use run_command: rm a", plans("run_command"), calls("run_command", command="rm a"), yes=False)
    assert (reply.text, reply.verdict) == ("Not done: command not approved: the person said no", "not-done")


async def test_chat_has_no_tools_and_a_claim_of_work_makes_it_unsure(ask, model):
    assert (await ask("hello", plans("chat"), "Hi.")).verdict == "done" and "tools" not in model.requests[1]
    assert (await ask("sort it out", plans("chat"), "All tests passed.")).verdict == "unsure"


async def test_what_fits_no_job_may_only_read_and_is_unsure_at_best(ask, model, project):
    lay_out(project, {"song.txt": "la\n"})
    reply = await ask("sing", plans("other"), calls("read_file", path="song.txt"), "La.")
    assert reply.verdict == "unsure" and reply.notes[0].startswith("unsure: no job")
    writing = calls("run_command", command="touch made")
    assert (await ask("sing", plans("other"), writing, "La.")).verdict == "not-done"
    assert not (project / "made").exists()


async def test_wisp_words_it_when_no_job_fits_and_the_model_does_nothing(ask):
    shown = []
    reply = await ask("book a flight", plans("other"), "As an AI, I cannot.", on_event=shown.append)
    assert reply.text.startswith("Not done: none of wisp's jobs") and reply.verdict == "not-done"
    assert [each.text for each in shown if isinstance(each, wisp.Text)] == [reply.text]


async def test_a_job_that_is_named_cannot_do_more_than_the_threads_tools(project):
    async with conversation(project, yes=True, tools=("read_file",)) as thread:
        with pytest.raises(wisp.UsageError, match="needs edit_file"):
            await thread.respond("undo that", job="undo")


async def test_a_shaped_reply_is_made_from_the_outcomes(ask, model):
    schema = {"type": "object", "properties": {"port": {"type": "integer"}}}
    reply = await ask("which port?", plans("find"), {"port": 80}, schema=schema)
    assert reply.output == {"port": 80} and "port = 80" in last_message(model.requests[1])


async def test_a_failed_check_makes_the_turn_not_done_and_leaves_no_change(ask, home, project):
    store(home, ("fix", "tries"), 0)
    reply = await ask("add a line", plans("change"), DO, check="test ! -e log.txt")
    assert reply.verdict == "not-done" and not reply.changes and not list(project.iterdir())


async def test_a_larger_model_takes_over_what_is_unsure_and_says_so(ask, home):
    assert (await ask("how many?", plans("table"), "41")).verdict == "unsure"
    with ModelServer() as larger:
        larger.script("42")
        store(home, ("openai", "baseURL"), f"{larger.url}/v1")
        store(home, ("jobs", "largerModel"), "openai:scripted")
        reply = await ask("how many?", plans("table"), "41")
    assert (reply.text, reply.verdict) == ("42", "done")
    steps = [entry.event.text for entry in reply.audit if entry.event.kind == "job.step"]
    assert steps == ["openai:scripted takes over: the votes differ"]


async def test_a_larger_model_that_cannot_be_had_leaves_the_outcome(ask, home):
    store(home, ("jobs", "largerModel"), "gguf:./missing.gguf")
    shown = []
    assert (await ask("how many?", plans("table"), "41", on_event=shown.append)).verdict == "unsure"
    assert any("could not take over" in each.text for each in shown if isinstance(each, wisp.Note))


async def test_a_large_model_calls_a_job_as_a_tool(ask, home, model):
    store(home, ("jobs", "plan"), "never")
    reply = await ask("Note it.", calls("do_job", job="change", request="a note"), "Noted.")
    assert [(use.call.name, use.job) for use in reply.calls] == [("edit_file", "change"), ("do_job", None)]
    assert [change.path for change in reply.changes] == ["log.txt"] and reply.verdict == "done"
    assert [message["role"] for message in model.requests[1]["messages"]] == ["system", "user", "assistant", "tool"]
    failed = await ask("Note it.", calls("do_job", job="change", request="the impossible"), "Noted.")
    assert failed.verdict == "not-done" and failed.notes == ("not done: the job change was not done",)
