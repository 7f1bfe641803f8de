import json

import pytest

from tests.support.cli import WISP, logged, run_wisp
from tests.support.mcp import configure, failure, respond, served, text_of
from tests.support.model_server import calls
from tests.support.terminal import Terminal
from tools.mcp_client import Refused, launch
from wisp.approval.pending import answering
from wisp.approval.pending.requests import PendingFact
from wisp.base.errors import WispError
from wisp.facts import keep_request


@pytest.fixture
def propose(model_server, home):
    configure(home, {"context.memory": True})

    async def note(client, value="Heron"):
        model_server.script(calls("memory", request=f"note entity codename = {value}"), "Noted.")
        return await respond(client, thread_id="t")

    return note


async def ask_to_keep(client):
    result = await client.call("set_fact_scope", thread_id="t", fact_id="c1", scope="permanent")
    assert "wisp facts keep|drop" in text_of(result)
    return result["structuredContent"]["request"]


async def answer(home, request, decision, audit):
    return await keep_request.answer(home, await answering.find(home, PendingFact, request), decision, "cli", audit)


def kept(home):
    return (
        [fact["value"] for fact in json.loads(home.facts_file.read_text())["facts"]] if home.facts_file.exists() else []
    )


async def test_a_turn_reports_its_facts_and_a_caller_moves_them(propose, project):
    async with served(project) as client:
        result = await propose(client)
        (fact,) = result["facts"]
        assert (fact["proposed"], fact["uri"], result["contextNote"]) == (True, "wisp://threads/t/facts/c1", None)
        assert result["factsProposed"] == {"count": 1, "thread": 1, "uri": "wisp://facts/proposed"}
        assert [row["reference"] for row in (await client.read("wisp://facts/proposed"))["facts"]] == ["t/c1"]
        for scope, said in (("thread", "moved c1 to thread"), ("session", "moved c1 to session as s1")):
            assert text_of(await client.call("set_fact_scope", thread_id="t", fact_id="c1", scope=scope)) == said
        assert "already" in await failure(client, "set_fact_scope", thread_id="t", fact_id="s1", scope="session")
        assert (await client.read("wisp://session/facts"))["facts"][0]["class"] == "ephemeral"
        assert [(await client.read(f"wisp://threads/t/facts{query}"))["total"] for query in ("", "?all=true")] == [0, 1]
        assert "only the person" in await failure(client, "set_fact_scope", thread_id="t", fact_id="p1", scope="thread")
        with pytest.raises(Refused, match="no thread fact s1"):
            await client.read("wisp://threads/t/facts/s1")


async def test_a_callers_task_and_the_context_can_be_read_back(model_server, project):
    model_server.otherwise = "Right."
    async with served(project) as client:
        await respond(client, "first", thread_id="t", task="ship it")
        assert (await client.read("wisp://threads/t"))["task"] == {"text": "ship it", "source": "caller", "id": "c1"}
        turns = await client.read("wisp://threads/t/context")
        assert "- task: ship it — from the caller" in await client.read(turns["turns"][0]["uri"])
        assert "Right." in await client.read(turns["next_request"])
        assert await client.read("wisp://threads/t/summary") == {"thread_id": "t", "versions": 0, "summary": None}
        with pytest.raises(Refused, match="no turn 2"):
            await client.read("wisp://threads/t/context/2")


async def test_with_facts_off_a_task_is_an_error(home, project):
    configure(home, {"facts.enabled": False})
    async with served(project) as client:
        assert "facts.enabled" in await failure(client, prompt="go", task="ship it")
        with pytest.raises(Refused, match="turned off"):
            await client.read("wisp://facts")


async def test_a_fact_is_kept_only_when_the_person_says_so(propose, project, home, audit):
    async with served(project) as client:
        await propose(client)
        request = await ask_to_keep(client)
        assert (await ask_to_keep(client), kept(home)) == (request, [])
        assert await answer(home, request, "keep", audit) == "taken"
        settled = (await client.read("wisp://threads/t/facts/c1"))["request"]
        assert (settled["state"], settled["kept"], settled["via"]) == ("kept", "p1", "cli")
        assert "approved" in (await client.read("wisp://facts/p1"))["fact"]


async def test_a_dropped_fact_is_not_asked_about_again(propose, project, home, audit):
    async with served(project) as client:
        await propose(client)
        await answer(home, await ask_to_keep(client), "drop", audit)
        assert (await client.read("wisp://facts/proposed"))["facts"] == []
        assert "dropped" in await failure(client, "set_fact_scope", thread_id="t", fact_id="c1", scope="permanent")
    assert kept(home) == []


async def test_a_fact_that_changed_after_the_asking_is_not_kept(propose, project, home, audit):
    async with served(project) as client:
        await propose(client)
        request = await ask_to_keep(client)
        await propose(client, "Kite")
        with pytest.raises(WispError):
            await answer(home, request, "keep", audit)
        assert (await client.read("wisp://threads/t/facts/c1"))["request"]["state"] == "failed"
    assert kept(home) == []


async def test_a_request_outlives_its_thread(propose, project, home, audit):
    async with served(project) as client:
        await propose(client)
        request = await ask_to_keep(client)
        await client.call("close_thread", thread_id="t")
        await answer(home, request, "keep", audit)
    assert kept(home) == ["Heron"]


async def test_a_request_outlives_its_server_and_is_answered_only_at_a_terminal(propose, project, home):
    async with launch([WISP, "mcp"], project) as (client, server):
        await client.greet()
        await propose(client)
        request = await ask_to_keep(client)
        await server.stdin.aclose()
        await server.wait()
    assert run_wisp("facts").stdout.rstrip().split("\t")[3:] == ["c1", "model", "entity", "codename", "Heron"]
    assert (run_wisp("facts", "keep", request).returncode, kept(home)) == (1, [])
    with Terminal([WISP, "facts", "keep", request], project) as terminal:
        assert terminal.process.wait(60) == 0
    assert (kept(home), run_wisp("facts").stdout) == (["Heron"], "")
    endings = [event["details"]["outcome"] for event in logged(home) if event["kind"] == "approval.settled"]
    assert endings == ["handed-over", "answered"]
