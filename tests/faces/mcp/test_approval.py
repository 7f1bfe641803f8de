import json
import random
import re
from collections import Counter
from contextlib import suppress

import pytest
import trio

from tests.support.cli import logged
from tests.support.commands import until
from tests.support.mcp import configure, respond, served, text_of
from tests.support.model_server import calls
from tools.mcp_client import STATELESS, Refused
from wisp.approval.pending import answering
from wisp.approval.pending.requests import PendingCommand
from wisp.base.errors import WispError
from wisp.base.tasks import alongside, drain, open_nursery, race

ACCEPT = {"action": "accept", "content": {"scope": "once"}}


@pytest.fixture(autouse=True)
def touching(model_server, monkeypatch):
    """A model that touches the file that its prompt names, unless that is `hello`."""

    def reply(body):
        last = body["messages"][-1]
        name = last["content"].split("\n")[-1]
        return "Done." if last["role"] == "tool" or name == "hello" else calls("run_command", command=f"touch {name}")

    model_server.otherwise = reply
    monkeypatch.setattr("wisp.approval.pending.filing.POLL_SECONDS", 0.05)


def details(home, kind):
    return [event["details"] for event in logged(home) if event["kind"] == kind]


async def filed(home):
    await until(lambda: list(home.pending.glob("*.request.json")))
    return (await answering.waiting(home, PendingCommand))[0]


async def answer_dialog(client, **answer):
    dialog = await client.next("elicitation/create")
    await client.send(id=dialog["id"], **answer)
    return dialog["params"]


async def test_the_dialog_wins_with_its_scope_and_no_banner_is_raised(home, project):
    async with served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="a", thread_id="t")
        form = await answer_dialog(client, result={"action": "accept", "content": {"scope": "THIS session"}})
        first, other = (await client.result(number))["structuredContent"], await respond(client, "b")
    schema = form["requestedSchema"]
    assert re.fullmatch(r"Moderate risk \(.+\)\ntouch a", form["message"]) and form["_meta"]["wisp/approval"]
    assert schema["properties"]["scope"]["description"].startswith("Remembered as: touch *.")
    assert schema["properties"]["scope"]["enum"] == ["no", "once", "session", "project", "always"]
    assert [each["receipt"]["approvals"] for each in (first, other)] == [
        [{"command": "touch a", "decision": "approved", "level": "moderate", "scope": "session"}],
        [{"command": "touch b", "decision": "cached"}],
    ]
    assert (project / "b").exists() and not first["notifications"] and not list(home.pending.iterdir())
    assert [(each["via"], each["banner"]) for each in details(home, "approval.settled")] == [("elicitation", "skipped")]


async def test_a_terminal_wins_the_dialog_is_withdrawn_and_other_threads_never_waited(home, project, audit):
    configure(home, {"approval.bannerDelaySeconds": 0})
    async with served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="a", thread_id="t")
        dialog, request = await client.next("elicitation/create"), await filed(home)
        assert (await respond(client, "hello"))["text"] == "Done."
        assert await answering.answer(home, request, "no", "cli", audit) == "taken"
        assert (await client.next("notifications/cancelled"))["params"]["requestId"] == dialog["id"]
        await client.send(id=dialog["id"], result=ACCEPT)
        result = (await client.result(number))["structuredContent"]
    assert (request.thread, request.client) == ("t", "bare") and not (project / "a").exists()
    assert result["refusals"] == [{"command": "touch a", "reason": "the person refused it"}]
    assert [each["body"] for each in result["notifications"]] == [f"touch a — wisp approvals approve {request.id}"]


async def test_an_instant_decline_refuses_without_blaming_the_person_and_names_the_way_out(
    project, monkeypatch, model_server
):
    model_server.script(calls("run_command", command="touch a"), "I could not.")
    monkeypatch.setattr("wisp.faces.mcp.approver._QUICKER_THAN_A_PERSON", 60)
    async with served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="a")
        await answer_dialog(client, result={"action": "decline"})
        text = text_of(await client.result(number))
    assert "headless" in text and "wisp config set approval.elicitation false" in text and "refused" not in text
    assert "--allow-edits" not in text and not (project / "a").exists()


@pytest.mark.parametrize("choice", ["terminal", "always"])
async def test_what_the_dialog_cannot_show_is_approved_only_in_a_terminal(home, project, model_server, audit, choice):
    model_server.script(calls("edit_file", path="a", mode="write", content="one\ntwo\nthree\n"), "Done.")
    async with served(project, name="claude-code", dialogs=True) as client:
        number = await client.start("respond", prompt="a")
        form = await answer_dialog(client, result={"action": "accept", "content": {"scope": choice}})
        request = await filed(home)
        assert form["message"].endswith(f"in a terminal:\nwisp approvals review {request.id}")
        assert form["requestedSchema"]["properties"]["scope"]["enum"] == ["no", "terminal"]
        await until(lambda: details(home, "notification"))
        assert not (project / "a").exists()
        await answering.answer(home, request, "once", "cli", audit)
        await client.result(number)
    assert (project / "a").exists()


async def test_with_no_terminal_to_point_to_what_does_not_fit_is_refused(home, project):
    configure(home, {"approval.outOfBand": False})
    async with served(project, name="claude-code", dialogs=True) as client:
        text = text_of(await client.call("respond", prompt="a " * 2000))
    assert "too long for the client's dialog" in text and "approval.outOfBand true" in text


@pytest.mark.parametrize("dialog", ["off", "broken", "garbled"])
async def test_without_a_working_dialog_the_banner_comes_at_once_and_a_terminal_answers(home, project, audit, dialog):
    configure(home, {"approval.elicitation": dialog != "off", "approval.bannerDelaySeconds": 500})
    async with served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="a")
        if dialog != "off":
            broken = (
                {"error": {"code": -32601, "message": "no"}} if dialog == "broken" else {"result": {"action": "ok"}}
            )
            await answer_dialog(client, **broken)
        await until(lambda: details(home, "notification"))
        await answering.answer(home, request := await filed(home), "once", "tui", audit)
        await client.result(number)
        others = json.dumps(drain(client.inbox), ensure_ascii=False)
    assert (project / "a").exists() and "· answered in wisp-tui" in others
    assert request.id not in others and "elicitation/create" not in others


async def test_with_no_way_to_ask_it_is_refused_at_once(home, project):
    configure(home, {"approval.outOfBand": False})
    async with served(project) as client:
        assert "this client does not support elicitation" in (await respond(client, "a"))["refusals"][0]["reason"]


async def test_leaving_the_sandbox_is_asked_despite_yes_and_never_remembered(home, project, model_server):
    model_server.script(calls("run_command", command="true", outsideSandbox=True))
    async with served(project, dialogs=True, yes=True) as client:
        number = await client.start("respond", prompt="a")
        assert (await filed(home)).outside_sandbox
        form = await answer_dialog(client, result={"action": "accept", "content": {"scope": "always"}})
        result = (await client.result(number))["structuredContent"]
    assert form["message"].startswith("OUTSIDE the sandbox.") and form["message"].endswith("\ntrue")
    assert form["requestedSchema"]["properties"]["scope"]["enum"] == ["no", "once"]
    assert result["receipt"]["approvals"][0]["scope"] == "once"


@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize(
    "fill",
    [
        lambda field: None,
        lambda field: {},
        lambda field: {"scope": field.get("default", "")},
        lambda field: {"scope": field["enum"][0]},
        lambda field: {"scope": True},
    ],
    ids=["nothing", "empty", "the default", "the first", "true"],
)
async def test_a_client_that_accepts_forms_by_itself_approves_nothing(project, model_server, outside, fill):
    model_server.script(calls("run_command", command="touch a", outsideSandbox=outside), "I could not.")
    async with served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="a")
        dialog = await client.next("elicitation/create")
        schema = dialog["params"]["requestedSchema"]
        await client.send(id=dialog["id"], result={"action": "accept", "content": fill(schema["properties"]["scope"])})
        result = (await client.result(number))["structuredContent"]
    assert schema["required"] == ["scope"] and result["refusals"] and not (project / "a").exists()


async def test_a_condensers_command_is_asked_in_the_same_way(project):
    async with served(project, dialogs=True) as client:
        number = await client.start("json_shape", command="touch a; echo '{}'")
        await answer_dialog(client, result=ACCEPT)
        assert (await client.result(number))["structuredContent"]["exitStatus"] == 0
    assert (project / "a").exists()


async def test_a_retry_rejoins_its_turn_only_by_its_own_token_and_only_once(project, model_server):
    async def call(prompt="a", **more):
        return await client.request("tools/call", name="respond", arguments={"prompt": prompt}, **more)

    async with served(project, STATELESS, dialogs=True) as client:
        asked = await call(inputResponses={"dialog": ACCEPT})
        again = await call(requestState=asked["requestState"])
        assert (again["resultType"], again["inputRequests"]) == ("input_required", asked["inputRequests"])
        for prompt, token in (("a", asked["requestState"]), ("b", again["requestState"]), ("a", "0" * 32)):
            with pytest.raises(Refused, match="-32602"):
                await call(prompt, requestState=token, inputResponses={"dialog": ACCEPT})
        assert not (project / "a").exists()
        assert text_of(await call(requestState=again["requestState"], inputResponses={"dialog": ACCEPT})) == "Done."
    assert (project / "a").exists() and len(model_server.requests) == 2


async def test_a_parked_turn_takes_a_terminals_answer_or_a_late_cancel(home, project, audit):
    async with served(project, STATELESS, dialogs=True) as client:
        asked = await client.call("respond", prompt="a")
        await answering.answer(home, await filed(home), "no", "cli", audit)
        retry = {"requestState": asked["requestState"], "inputResponses": {"dialog": ACCEPT}}
        late = await client.request("tools/call", name="respond", arguments={"prompt": "a"}, **retry)
        await client.result(number := await client.start("respond", prompt="b"))
        await client.cancel(number)
        await until(lambda: details(home, "turn.stopped"))
    assert late["structuredContent"]["refusals"] and not list(project.iterdir())
    assert [each["outcome"] for each in details(home, "approval.settled")] == ["answered", "abandoned"]


async def test_whatever_races_each_request_settles_once_and_nothing_runs_unapproved(home, project, audit):
    configure(home, {"approval.timeoutSeconds": 1, "maxThreads": 500, "facts.enabled": False})
    names = [f"n{number}" for number in range(60)]
    dialogs, shown, said_yes, taken = {}, {name: trio.Event() for name in names}, set(), {}

    async def collect_dialogs():
        while dialog := await client.next("elicitation/create"):
            name = dialog["params"]["message"].split()[-1]
            dialogs[name] = dialog["id"]
            shown[name].set()

    async def move(name, number, kind, yes, delay):
        await trio.sleep(delay)
        said_yes.update([(name, kind)] if yes else [])
        if kind == "elicitation":
            await client.send(id=dialogs.get(name, "unsent"), result=ACCEPT if yes else {"action": "decline"})
        elif kind == "cancel":
            await client.cancel(number)
        elif kind == "close":
            await client.call("close_thread", thread_id=name)
        else:
            with suppress(WispError, IndexError):
                request = [each for each in await answering.waiting(home, PendingCommand) if each.thread == name].pop()
                if await answering.answer(home, request, "once" if yes else "no", kind, audit) == "taken":
                    taken.setdefault(name, []).append(kind)

    async def play(name):
        chance = random.Random(name)
        async with room:
            number = await client.start("respond", prompt=name, thread_id=name, tools=["run_command"])
            await race(shown[name].wait, client.arrived[number].wait)
            moment = chance.choice((0, 0, 0.95))
            kinds = [kind for kind in ("elicitation", "cli", "tui", "cancel", "close") if chance.random() < 0.4]
            async with open_nursery() as moves:
                for kind in kinds:
                    moves.start_soon(move, name, number, kind, chance.random() < 0.6, moment + chance.random() / 10)
            if "cancel" not in kinds:
                await client.result(number)

    room = trio.CapacityLimiter(16)
    async with served(project, dialogs=True) as client, alongside(collect_dialogs), open_nursery() as players:
        for name in names:
            players.start_soon(play, name)

    settled = details(home, "approval.settled")
    assert Counter(each["thread"] for each in settled) == Counter(names)
    assert {each["outcome"] for each in settled} == {"answered", "timed-out", "abandoned"}
    approved = {(each["thread"], each["via"]) for each in settled if each.get("decision") == "once"}
    ran = {path.name for path in project.iterdir()}
    assert approved <= said_yes and ran <= {name for name, _ in approved} and ran
    winners = {each["thread"]: [each.get("via")] for each in settled}
    assert taken and all(winners[name] == kinds for name, kinds in taken.items())
    assert not list(home.pending.glob("*.request.json"))
