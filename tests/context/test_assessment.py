import pytest

from tests.support.approvers import Person
from tests.support.model_server import calls, refusal
from wisp.config.edit import store
from wisp.session.services import Host, Options, ThreadOptions
from wisp.session.session import open_session
from wisp.session.thread import open_thread

VAGUE = "Something seems wrong with this laptop lately, please investigate thoroughly why everything feels slow"
OPINION = {"intent": "diagnose", "tools": ["system_info", "nope"], "task": "Speed up", "objective": "fast", "facts": []}


@pytest.fixture
async def thread(model_server, home, project):
    model_server.configure(home)
    model_server.otherwise = "Right."
    store(home, ("assessment", "enabled"), True)
    async with (
        open_session(Options("chat"), project) as session,
        open_thread(session, Host(Person()), ThreadOptions(interactive=True)) as thread,
    ):
        yield thread


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def methods(reply):
    return [entry.event.method for entry in reply.audit if entry.event.kind == "context.assessment"]


async def test_rules_settle_a_plain_request_and_repeat_the_facts_that_bear_on_it(thread, model_server):
    await thread.facts.set_task("tidy")
    await thread.facts.state("preference", "changelog style", "terse")
    assert methods(await thread.respond("Please edit the changelog for the release")) == ["rules"]
    (request,) = model_server.requests
    assert offered(request) == ["read_file", "edit_file", "run_command"]
    assert "- notify: " in request["messages"][0]["content"]
    assert request["messages"][-1]["content"].count("changelog style: terse") == 2


async def test_the_model_adds_tools_and_infers_a_task_once(thread, model_server):
    model_server.script(OPINION, "Right.", {**OPINION, "task": "Something else"})
    assert methods(await thread.respond(VAGUE)) == ["model"]
    assert offered(model_server.requests[-1]) == ["run_command", "system_info"]
    await thread.respond(VAGUE)
    task = (await thread.facts.books()).task
    assert (task.value, task.method) == ("Speed up; objective: fast", "inferred")


async def test_a_failure_offers_every_tool(thread, model_server):
    model_server.script(refusal(500, "oops"))
    assert methods(await thread.respond(VAGUE)) == ["fallback"]
    assert len(offered(model_server.requests[-1])) == len(thread.tools)


async def test_a_call_to_a_tool_that_was_not_offered_still_runs(thread, model_server):
    model_server.script(calls("current_date"))
    reply = await thread.respond("hello")
    assert (methods(reply), reply.ran) == (["rules", "retry"], "ran: current_date")
    assert [len(offered(request)) for request in model_server.requests] == [1, len(thread.tools)]
