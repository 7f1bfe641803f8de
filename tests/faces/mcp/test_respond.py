import json
import re
import sys
import threading

import pytest

from tests.support.cli import PATIENCE, logged
from tests.support.commands import running, unique_sleep, until
from tests.support.mcp import configure, failure, respond, served, text_of
from tests.support.model_server import STALL, Reply, calls
from tools.mcp_client import Refused
from wisp.base.tasks import drain
from wisp.faces.mcp import progress
from wisp.models.hub import cache_folder


def last_prompt(body):
    return body["messages"][-1]["content"].split("\n")[-1]


async def test_a_turn_comes_with_its_receipt_its_calls_and_its_progress(home, project, model_server):
    (project / "long.txt").write_text("a line of text\n" * 90)
    model_server.script(
        calls("run_command", command="echo hi"),
        calls("read_file", path="long.txt"),
        calls("edit_file", path="new.txt", mode="write", content="abc"),
        calls("run_command", command="sudo ls"),
        calls("notify", title="Build", message="It passed."),
        "All done.",
    )
    async with served(project, yes=True) as client:
        result = await client.call("respond", prompt="! go", thread_id="t")
        whole = await client.read(result["structuredContent"]["calls"][1]["outputURI"])
        reports = [message["params"] for message in drain(client.inbox)]
    data = result["structuredContent"]
    assert (data["thread_id"], data["created"], data["text"], data["output"]) == ("t", True, "All done.", None)
    assert re.search(r"All done\.\n\n```diff\n.+```\n\n\[wisp: not run: sudo ls \(.+\)\]$", text_of(result), re.DOTALL)
    assert data["ran"] == "ran: run_command ×2 (1 denied) · read_file · edit_file · notify (1 failed)"
    echo, read, _, sudo, _ = data["calls"]
    assert (echo["command"], echo["exitStatus"], echo["output"]) == ("echo hi", 0, "exit status: 0\nstdout:\nhi")
    assert "output" not in read and len(whole) == read["bytes"]
    assert sudo["command"] == "sudo ls" and "exitStatus" not in sudo
    receipt = data["receipt"]
    assert (receipt["turn"], len(receipt["tools"]), receipt["errors"]) == (1, 5, [])
    assert [(each["command"], each["exitStatus"]) for each in receipt["commands"]] == [("echo hi", 0)]
    assert receipt["files"] == [{"path": "new.txt", "mode": "write", "created": True, "bytes": 3}]
    assert [(each["command"], each["verdict"]) for each in receipt["denials"]] == [("sudo ls", "denied")]
    assert [(each["decision"], each["level"]) for each in receipt["approvals"]] == [("approved", "moderate")]
    assert receipt["usage"]["input"] > 0
    assert [(each["source"], each["outcome"], each["route"]) for each in data["notifications"]] == [
        ("model", "refused", None)
    ]
    assert [each["progress"] for each in reports] == list(range(1, len(reports) + 1))
    assert {"⚙ run_command echo hi", "↳ exit 0"} <= {each["message"] for each in reports}
    starts = [event["details"] for event in logged(home) if event["kind"] == "session.start"]
    assert [(each["entryPoint"], "parent" in each) for each in starts] == [("mcp", False), ("mcp-thread", True)]


@pytest.mark.parametrize("client_name", ["bare", "claude-code"])
async def test_the_verdict_leads_and_an_edits_diff_comes_once(project, model_server, client_name):
    (project / "app.toml").write_text("host = 'a'\nport = 80\n")
    model_server.script(calls("edit_file", path="app.toml", mode="replace", find="80", content="8080"), "Changed.")
    async with served(project, name=client_name, allow_edits=True) as client:
        result = await client.call("respond", prompt="go", thread_id="t")
    diff = "@@ app.toml:1 @@\n host = 'a'\n-port = 80\n+port = 8080\n"
    if client_name == "bare":
        data = result["structuredContent"]
        assert (next(iter(data.items())), data["diff"]) == (("verdict", "done"), diff)
        assert json.dumps(data).count("+port = 8080") == 1
    else:
        assert re.fullmatch(
            r"\[wisp: done.*\]\nChanged.\n```diff\n(.*\n)+```\n\[wisp: thread_id t; .*\]", text_of(result)
        )
        assert diff in text_of(result) and "structuredContent" not in result


async def test_a_fixs_diff_comes_once(project, model_server):
    (project / "shop.py").write_text("def double(price):\n    return price + 2\n")
    (project / "test_shop.py").write_text("from shop import double\n\nassert (double(3), double(5)) == (6, 10)\n")
    model_server.otherwise = "```python\ndef double(price):\n    return price * 2\n```"
    async with served(project, yes=True) as client:
        data = await respond(client, "fix it", check=f"{sys.executable} -B test_shop.py")
    assert "+    return price * 2" in data["check"]["diff"] and json.dumps(data).count("+    return price * 2") == 1


async def test_the_tools_are_listed_in_order_with_plain_object_schemas_and_no_model_is_asked(project, model_server):
    async with served(project) as client:
        tools = (await client.request("tools/list"))["tools"]
    names = [tool["name"] for tool in tools]
    assert (names[:3], names[10], names[-1]) == (["respond", "triage", "summarise_diff"], "hot_paths", "close_thread")
    assert {tool["inputSchema"]["type"] for tool in tools} == {"object"}
    assert not re.search('"(oneOf|anyOf|allOf|outputSchema)"', json.dumps(tools))
    assert not model_server.requests


async def test_bad_arguments_and_failures_are_results_that_give_the_remedy(project, model_server):
    async with served(project) as client:
        for tool, arguments, problem in [
            ("respond", {}, "prompt is required"),
            ("respond", {"prompt": " \n"}, "must not be empty"),
            ("respond", {"prompt": "x", "thread_id": "a/b"}, "thread_id must match"),
            ("respond", {"prompt": "x", "threadId": "a"}, "did you mean thread_id"),
            ("respond", {"prompt": "x", "model": "olama:x"}, "did you mean ollama:x"),
            ("respond", {"prompt": "x", "think": "hard"}, "think"),
            ("respond", {"prompt": "x", "tools": "read_file"}, "tools must be a list"),
            ("respond", {"prompt": "x", "commandTimeoutSeconds": 0}, "at least 1"),
            ("triage", {"command": "true", "path": "/a"}, "exactly one"),
        ]:
            said = await failure(client, tool, **arguments)
            assert problem in said and f"call again; {tool} takes " in said
        with pytest.raises(Refused, match=r"-32602.*did you mean respond"):
            await client.call("respnd")
        assert "did you mean read_file" in await failure(client, prompt="x", tools=["readfile"])
        assert "'$ref'" in await failure(client, prompt="x", schema={"type": "object", "$ref": "x"})
        assert "no thread nope" in await failure(client, "close_thread", thread_id="nope")
        assert "failed the request" in await failure(client, prompt="x", thread_id="t")
        assert "already open" in await failure(client, prompt="x", thread_id="t", tools=[])
        assert "absent" in await failure(client, prompt="x", thread_id="u", model="llamacpp:absent")
        model_server.script('{"extra": ' + "[" * 300 + "]" * 300 + "}", "Here.")
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
        assert "nested too deeply" in await failure(client, prompt="x", tools=[], schema=schema)
        assert (await respond(client, thread_id="u", model=model_server.model))["created"]


async def test_a_threads_own_options_hold_and_a_schema_is_for_one_call(project, model_server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model_server.script({"n": 1}, "Prose.", calls("run_command", command=unique_sleep()), "Late.")
    async with served(project, instructions="From the flag.") as client:
        shaped = await respond(client, thread_id="t", tools=[], instructions="Be curt.", schema=schema)
        plain = await respond(client, thread_id="t")
        slow = await respond(client, commandTimeoutSeconds=1)
    assert (shaped["output"], plain["output"], plain["created"], plain["receipt"]["turn"]) == ({"n": 1}, None, False, 2)
    systems = [request["messages"][0]["content"] for request in model_server.requests]
    assert "Be curt." in systems[1] and "From the flag." not in systems[1] and "From the flag." in systems[2]
    assert "tools" not in model_server.requests[1]
    assert slow["receipt"]["commands"][0]["timedOut"]


async def test_calls_on_a_new_thread_open_it_once_and_run_in_the_order_sent(project, model_server):
    model_server.otherwise = last_prompt
    async with served(project, tools=()) as client:
        numbers = [await client.start("respond", prompt=f"p{n}", thread_id="t") for n in range(25)]
        results = [(await client.result(number))["structuredContent"] for number in numbers]
    assert [(each["text"], each["receipt"]["turn"], each["created"]) for each in results] == [
        (f"p{n}", n + 1, n == 0) for n in range(25)
    ]


async def test_thirty_two_threads_are_all_with_the_model_at_once(project, model_server):
    everyone = threading.Barrier(32, timeout=PATIENCE)
    model_server.otherwise = lambda body: (everyone.wait(), last_prompt(body))[1]
    async with served(project) as client:
        numbers = [await client.start("respond", prompt=f"p{n}") for n in range(32)]
        assert [text_of(await client.result(number)) for number in numbers] == [f"p{n}" for n in range(32)]


async def test_closing_waits_for_the_turn_refuses_the_queue_and_frees_the_id(home, project, model_server):
    go_on = threading.Event()
    model_server.script(lambda _: go_on.wait(PATIENCE) and "First.", "Fresh.")
    async with served(project) as client:
        first, second = [await client.start("respond", prompt="x", thread_id="t") for _ in range(2)]
        closing = await client.start("close_thread", thread_id="t")
        assert "closed while this call waited" in text_of(await client.result(second))
        assert closing not in client.answers
        go_on.set()
        assert [text_of(await client.result(each)) for each in (first, closing)] == ["First.", "closed t"]
        assert "it was closed" in await failure(client, "close_thread", thread_id="t")
        assert (await respond(client, thread_id="t"))["created"]
    events = [event for event in logged(home) if event["session"].startswith("t-")]
    ends = [(event["kind"], event["session"]) for event in events if event["kind"] in ("response", "session.end")]
    assert [kind for kind, _ in ends] == ["response", "session.end"] * 2
    assert ends[0][1] == ends[1][1] != ends[2][1]


async def test_the_least_recently_used_idle_thread_is_evicted(home, project, model_server):
    configure(home, {"maxThreads": 3})
    model_server.otherwise = lambda body: STALL if last_prompt(body) == "busy" else "Yes."
    async with served(project) as client:
        await client.start("respond", prompt="busy", thread_id="a")
        for name in "bcbd":
            await respond(client, thread_id=name)
        await client.read("wisp://threads/b")
        await respond(client, thread_id="e")
        threads = (await client.read("wisp://threads"))["threads"]
    assert [(each["thread_id"], each["state"], each["turns"]) for each in threads] == [
        ("e", "open", 1),
        ("d", "open", 1),
        ("b", "evicted", 2),
        ("c", "evicted", 1),
        ("a", "open", 0),
    ]
    assert [event["details"].get("reason") for event in logged(home)].count("evicted") == 2


async def test_a_cancel_stops_generation_and_the_command_and_the_thread_goes_on(home, project, model_server):
    sleep = unique_sleep()
    model_server.script(STALL, calls("run_command", command=sleep), "Still here.")
    async with served(project) as client:
        generating = await client.start("respond", prompt="x", thread_id="t")
        await until(lambda: model_server.requests)
        await client.cancel(generating)
        await until(lambda: model_server.hung_up)
        commanding = await client.start("respond", prompt="y", thread_id="t")
        await until(lambda: running(sleep))
        await client.cancel(commanding)
        after = await respond(client, thread_id="t")
        assert not running(sleep) and not client.answers
    assert (after["text"], after["receipt"]["turn"], after["calls"]) == ("Still here.", 3, [])
    assert [event["kind"] for event in logged(home)].count("turn.stopped") == 2


async def test_a_silence_gets_a_heartbeat_and_a_slow_call_can_be_a_handle(home, project, model_server, monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.1)
    configure(home, {"mcp.handleAfterSeconds": 1})
    go_on = threading.Event()
    model_server.script(lambda _: go_on.wait(PATIENCE) and "At last.")
    async with served(project) as client:
        handle = await client.call("respond", prompt="x")
        assert (await client.next("notifications/progress"))["params"]["message"].startswith("still working")
        uri = handle["structuredContent"]["resultURI"]
        assert uri in text_of(handle)
        go_on.set()
        while (result := await client.read(uri))["structuredContent"].get("state") == "running":
            pass
    assert text_of(result) == "At last."


async def test_a_download_reports_progress_and_carries_on_when_its_call_is_cancelled(project, hub):
    pytest.importorskip("xllamacpp")
    hub.repositories["org/model"], hub.pause_at = {"m-Q4_K_M.gguf": bytes(3 << 20)}, 2 << 20
    async with served(project) as client:
        number = await client.start("respond", prompt="x", model="gguf:org/model")
        while " of 3.0 MiB" not in (await client.next("notifications/progress"))["params"]["message"]:
            pass
        assert (await client.request("tools/list"))["tools"]
        await client.cancel(number)
        await client.request("ping")
        hub.resume.set()
        await until(lambda: list(cache_folder().glob("*/snapshots/*/*.gguf")))
    assert hub.sent == 3 << 20


async def test_a_long_reply_stays_under_a_clients_limits_and_says_where_the_rest_is(project, model_server):
    reply = "\n".join(f"line{n}" for n in range(300))
    model_server.script(Reply(reply, ending="length"))
    async with served(project) as client:
        result = await client.call("respond", prompt="x")
        (uri,) = re.findall(r"60 more lines; the whole reply is at (\S+)\]", text_of(result))
        assert await client.read(uri) == result["structuredContent"]["text"] == reply
    assert text_of(result).count("\n") < 256 and "cut short" in text_of(result)
    assert result["structuredContent"]["truncated"]


async def test_a_client_that_shows_only_the_text_hears_of_a_false_claim(model_server, project):
    model_server.script("I created report.txt; see entry 9.")
    async with served(project) as client:
        *_, unsupported, cited = text_of(await client.call("respond", prompt="x")).split("\n")
    assert unsupported.startswith('[wisp: unsupported: "I created report.txt')
    assert cited == "[wisp: cited but not in this conversation: entry 9]"


async def test_a_huge_reply_leaves_a_result_that_clients_accept(model_server, project):
    model_server.script(Reply("x" * 150_000))
    async with served(project) as client:
        result = await client.call("respond", prompt="x")
    assert len(str(result)) < 50_000 and "the whole reply is at wisp://" in result["structuredContent"]["text"]


@pytest.mark.parametrize(
    ("argument", "problem"),
    [({"think": "yes"}, "think must be one of true, false, low, "), ({"schema": "{}"}, "schema must be an object")],
)
async def test_an_argument_of_the_wrong_form_is_told_the_right_one(project, argument, problem):
    async with served(project) as client:
        assert problem in await failure(client, prompt="x", **argument)


async def test_a_line_that_is_no_message_is_refused_and_the_server_goes_on(project, monkeypatch):
    monkeypatch.setattr("wisp.faces.mcp.wire.LONGEST_MESSAGE", 10_000)
    async with served(project) as client:
        lines = [
            b"{nope",
            b"",
            b"[]",
            b'{"id":"x","method":7}',
            b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}',
            b"x" * 30_000,
        ]
        await client.stream.send_all(b"\r\n".join(lines) + b"\r\n")
        with pytest.raises(Refused, match="-32602"):
            await client.request("tools/call", name=7)
        assert await client.request("ping") == {}
        refusals = [(message["id"], message["error"]["code"]) for message in drain(client.inbox)]
    assert refusals == [(None, -32700), (None, -32600), ("x", -32600), (None, -32600), (None, -32600)]
