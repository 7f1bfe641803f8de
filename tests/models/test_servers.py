"""The clients, against loopback servers that answer as each runtime documents."""

import json
import time
from functools import partial

import pytest
import trio
from attrs import evolve

from tests.support.commands import until
from tests.support.credentials import github_token
from tests.support.model_server import STALL, Raw, Reply, calls, delta, events, overflow, refusal
from tests.support.models import ASK, SHAPE, SHAPED
from tests.support.threads import conversation
from wisp.base.tasks import alongside
from wisp.config.edit import store
from wisp.config.load import load
from wisp.journal.usage import Usage
from wisp.models.description import Description
from wisp.models.protocol import (
    Assistant,
    Capability,
    Completion,
    ModelError,
    ModelUnavailable,
    Overflow,
    ToolCall,
    ToolOutput,
    User,
)
from wisp.models.registry import open_models
from wisp.models.servers.common import announce
from wisp.models.servers.http import LineSplitter, Server

OPENAI_STYLE = ["llamacpp:m", "lmstudio:m", "openai:m"]
ALL = [*OPENAI_STYLE, "ollama:m"]

LM_STUDIO = [
    {
        "type": "llm",
        "key": "m",
        "max_context_length": 262144,
        "loaded_instances": [{"id": "m", "config": {"context_length": 4096}}],
        "capabilities": {"trained_for_tool_use": True, "reasoning": {"allowed_options": ["on"], "default": "on"}},
    },
    {"type": "llm", "key": "idle", "max_context_length": 262144, "loaded_instances": [], "capabilities": {}},
    {"type": "embedding", "key": "vectors", "quantization": None, "loaded_instances": []},
]
SHAPE_OF_M = {
    "general.architecture": "llama",
    "llama.block_count": 2,
    "llama.context_length": 12288,
    "llama.embedding_length": 64,
    "llama.attention.head_count": 2,
}


def lines(*messages, **last):
    """A response of Ollama's."""
    parts = [{"message": message, "done": False} for message in messages] + [{"done": True, **last}] * bool(last)
    return Raw(("".join(json.dumps(part, ensure_ascii=False) + "\n" for part in parts).encode(),))


@pytest.fixture
def server(model_server, home):
    """One server that plays every runtime, each with a model called `m`."""
    model_server.routes |= {
        "/v1/models": {"data": [{"id": "m", "max_model_len": 32768}]},
        "/api/v1/models": {"models": LM_STUDIO},
        "/api/tags": {"models": [{"name": "m:latest", "size": 1000}]},
        "/api/ps": {"models": []},
        "/api/show": {"capabilities": ["completion", "tools"], "model_info": SHAPE_OF_M},
    }
    for runtime in ("ollama", "llamacpp", "lmstudio", "openai"):
        store(home, (runtime, "baseURL"), f"{model_server.url}/v1/")
    return model_server


@pytest.fixture
def opened(home):
    async def open_one(name, report=lambda _: None):
        async with open_models(load(home).settings, home) as models:
            return await models.open(name, report)

    return open_one


@pytest.mark.parametrize("name", OPENAI_STYLE)
async def test_a_reply_streams_with_thinking_calls_and_usage(server, opened, name):
    server.script(
        evolve(calls("read_file", path="a"), text="On it.", thinking="Hm.", prompt_tokens=90, cached_tokens=80)
    )
    fragments = []
    completion = await (await opened(name)).generate(ASK, fragments.append)
    assert completion == Completion("On it.", (ToolCall("read_file", '{"path": "a"}'),), "Hm.", Usage(90, 6, 80, 1))
    assert [fragment.text for fragment in fragments] == ["Hm.", "On", " it."]


@pytest.mark.parametrize("name", OPENAI_STYLE)
async def test_the_request_numbers_its_calls_and_keeps_the_schema_as_written(server, opened, name):
    server.script("{}")
    history = (User("a"), Assistant("", (ToolCall("t", "{broken"), ToolCall("t", "{}"))), ToolOutput("t", "x"))
    await (await opened(name)).generate(evolve(SHAPED, messages=history))
    [request] = server.requests
    _, assistant, *results = request["messages"]
    assert [call["id"] for call in assistant["tool_calls"]] == ["call00001", "call00002"]
    assert [result["tool_call_id"] for result in results] == ["call00001", "call00002"]
    assert assistant["tool_calls"][0]["function"]["arguments"] == "{}"
    assert json.dumps(request["response_format"]["json_schema"]["schema"]) == json.dumps(SHAPE)


@pytest.mark.parametrize(
    ("name", "window"), [("llamacpp:m", 8192), ("lmstudio:m", 4096), ("openai:m", 32768), ("ollama:m:latest", 12288)]
)
async def test_the_window_is_the_one_that_the_server_holds(server, opened, name, window):
    info = (await opened(name)).info
    assert info.window == window and Capability.TOOLS in info.capabilities


async def test_an_unknown_window_is_assumed_small_and_said_to_be(server, opened):
    notes = []
    info = (await opened("lmstudio:idle", notes.append)).info
    assert (info.window, info.capabilities) == (8192, {Capability.SCHEMAS})
    assert "assuming 8,192 tokens" in notes[0].text


def test_a_server_elsewhere_gets_a_note_that_prompts_leave():
    notes = []
    for url in ("http://localhost:1", "http://[::1]:1", "https://me:secret@gpu.example"):
        info = announce(Description("openai:m", "openai"), Server("it", url, "openai", ""), notes.append)
        assert info.is_remote == ("gpu" in url)
    [note] = notes
    assert "https://gpu.example is not on this machine" in note.text


@pytest.mark.parametrize("remote_host", [None, "https://gpu.example"])
async def test_only_a_model_elsewhere_gets_its_requests_masked(remote_host, server, opened):
    server.routes["/api/tags"] = {"models": [{"name": "m:latest", "remote_host": remote_host}]}
    server.otherwise = lines({"content": "Yes."}, done_reason="stop")
    token = github_token()
    call = ToolCall("run_command", json.dumps({"command": f"echo {token}"}))
    messages = (User(token, token), Assistant(token, (call,)), ToolOutput("run_command", token))
    await (await opened("ollama:m")).generate(evolve(ASK, system=token, messages=messages))
    sent = json.dumps(server.requests)
    assert (token in sent, "[REDACTED:github-token]" in sent) == (not remote_host, bool(remote_host))


SSE = (
    b": ping\r\n\r\nevent: message\r\n"
    + events(delta(reasoning="é"), delta(content="a\u2028b 🙂"), delta(content=None, tool_calls=None))
    + events(delta("stop", tool_calls=[{"function": {"name": "read_file", "arguments": {"path": "ü"}}}]))
    + b"data:[DONE]"
)
NDJSON = lines(
    {"thinking": "é"},
    {"content": "a\u2028b 🙂"},
    {"tool_calls": [{"function": {"name": "read_file", "arguments": {"path": "ü"}}}]},
    eval_count=3,
).pieces[0]


@pytest.mark.parametrize("name", ALL)
async def test_a_stream_may_arrive_a_byte_at_a_time(server, opened, name):
    body = NDJSON if name == "ollama:m" else SSE
    server.script(Raw(tuple(bytes([byte]) for byte in body)))
    completion = await (await opened(name)).generate(ASK)
    assert evolve(completion, usage=None) == Completion("a\u2028b 🙂", (ToolCall("read_file", '{"path":"ü"}'),), "é")


@pytest.mark.parametrize("body", [SSE, NDJSON], ids=["events", "lines"])
def test_lines_are_the_same_for_a_cut_at_every_byte(body):
    for at in range(len(body)):
        splitter = LineSplitter()
        assert splitter.feed(body[:at]) + splitter.feed(body[at:] + b"\n") == body.split(b"\n")


@pytest.mark.parametrize(
    ("step", "figures"),
    [
        (overflow(4096, 5000), (4096, 5000)),
        (refusal(500, "the request exceeds the available context size, try increasing it"), (None, None)),
        (refusal(400, "This model's maximum context length is 4096 tokens. However, you requested 5000"), (4096, None)),
        (Raw((b'{"error":"the input length exceeds the context length"}',), 400), (None, None)),
        (Raw((b'{"error":"the model is loaded with context length of only 4096 tokens"}',), 400), (4096, None)),
        (Raw((b'error: {"message":"x","type":"exceed_context_size_error","n_ctx":512}\n\n',)), (512, None)),
        (Raw((events({"error": {"message": "Context size has been exceeded."}}),)), (None, None)),
    ],
)
async def test_an_overflow_is_known_in_any_wording(server, opened, step, figures):
    server.script(step)
    with pytest.raises(Overflow) as raised:
        await (await opened("openai:m")).generate(ASK)
    assert (raised.value.window, raised.value.prompt_tokens) == figures


@pytest.mark.parametrize(
    ("name", "step", "message"),
    [
        ("openai:m", evolve(calls("read_file", path="a"), ending="drop"), "stopped in the middle"),
        ("openai:m", Reply("Half", ending="abort"), "stopped in the middle"),
        ("ollama:m", lines({"content": "Half"}), "stopped in the middle"),
        ("ollama:m", Raw((b'{"error":"runner died"}\n',)), "runner died"),
        ("llamacpp:m", refusal(503, "Loading model"), "not ready"),
        ("lmstudio:m", Raw((b"<html>\n<p>hi",)), "cannot read"),
        ("lmstudio:m", Raw((events({"choices": [{"delta": {"content": 7}}]}),)), "cannot read"),
        ("lmstudio:m", Raw((events(delta(reasoning=["x"]), delta("stop")),)), "cannot read"),
    ],
)
async def test_a_broken_response_fails_in_one_line(server, opened, name, step, message):
    server.script(step)
    with pytest.raises(ModelError, match=message) as raised:
        await (await opened(name)).generate(ASK)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("name", ALL)
async def test_a_missing_model_and_a_server_that_is_down_give_the_remedy(server, opened, name, request):
    with pytest.raises(ModelUnavailable, match=r"has no model mm; did you mean m\?"):
        await opened(name + "m")
    request.getfixturevalue("no_servers")
    with pytest.raises(ModelUnavailable, match=r"cannot reach .*; start it.*baseURL"):
        await opened(name)


@pytest.mark.parametrize("name", OPENAI_STYLE)
async def test_keys_are_sent_and_never_shown(server, opened, home, monkeypatch, name):
    runtime, server.api_key = name.partition(":")[0], "right"
    with pytest.raises(ModelUnavailable, match=f"wants an API key; set WISP_{runtime.upper()}_API_KEY"):
        await opened(name)
    store(home, (runtime, "apiKey"), "wrong")
    with pytest.raises(ModelUnavailable, match="refused the API key") as raised:
        await opened(name)
    assert "wrong" not in str(raised.value)
    monkeypatch.setenv(f"WISP_{runtime.upper()}_API_KEY", "right\n")
    model = await opened(name)
    server.script(refusal(500, "bad token right"))
    with pytest.raises(ModelError) as raised:
        await model.generate(ASK)
    assert "right" not in f"{raised.value} {model}"


async def test_a_silent_server_times_out_and_a_cancel_hangs_up(server, opened, home):
    server.otherwise = STALL
    async with trio.open_nursery() as nursery:
        nursery.start_soon((await opened("llamacpp:m")).generate, ASK)
        await until(lambda: server.requests)
        nursery.cancel_scope.cancel()
    await until(lambda: server.hung_up)
    model = await opened("llamacpp:m")
    with pytest.raises(ModelError, match=r"sent nothing for 0.1 s.*llamacpp\.timeoutSeconds"):
        await evolve(model, server=evolve(model.server, silence_seconds=0.1)).generate(ASK)


async def test_a_proxy_in_the_environment_is_ignored_for_this_machine(server, opened, monkeypatch):
    for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(variable, "odd://127.0.0.1:1")
    server.script("Direct.")
    assert (await (await opened("llamacpp:m")).generate(ASK)).text == "Direct."


@pytest.mark.parametrize("host", ["localhost", "user:word@127.0.0.1"])
async def test_this_machine_may_be_named_or_given_with_a_password(server, opened, home, host):
    store(home, ("llamacpp", "baseURL"), server.url.replace("127.0.0.1", host))
    server.script("Here.", refusal(503, "Loading model"))
    model = await opened("llamacpp:m")
    assert (await model.generate(ASK)).text == "Here."
    with pytest.raises(ModelUnavailable, match="not ready"):
        await model.generate(ASK)


async def test_a_refusal_is_read_though_the_server_did_not_take_the_whole_request():
    async def refuse(stream):
        await stream.receive_some()
        await stream.send_all(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 413 No\r\nContent-Length: 7\r\n\r\ntoo big")

    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    server = Server("it", f"http://127.0.0.1:{listener.socket.getsockname()[1]}", "openai", "")
    async with alongside(partial(trio.serve_listeners, refuse, [listener])):
        with pytest.raises(ModelError, match="too big"):
            await server.fetch("/", dict, {"text": "x" * (16 << 20)})


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://127.0.0.1:port", "http://127.0.0.1:99999"])
async def test_a_bad_address_names_its_setting(home, opened, url):
    store(home, ("llamacpp", "baseURL"), url)
    with pytest.raises(ModelUnavailable, match=r"llamacpp\.baseURL is not an address"):
        await opened("llamacpp:m")


async def test_think_comes_from_the_request_then_the_model_then_the_runtime(server, opened, home):
    server.otherwise = "ok"
    await (await opened("llamacpp:m")).generate(ASK)
    store(home, ("llamacpp", "think"), False)
    await (await opened("llamacpp:m")).generate(ASK)
    store(home, ("llamacpp", "models", "m", "think"), True)
    await (await opened("llamacpp:m")).generate(ASK)
    await (await opened("llamacpp:m")).generate(evolve(ASK, think=False))
    switches = [request.get("chat_template_kwargs", {}).get("enable_thinking") for request in server.requests]
    assert switches == [None, False, True, False]


async def test_ollama_always_gets_the_window_and_think_only_if_the_model_can(server, opened, home):
    server.otherwise = lines({"content": "ok"}, eval_count=1)
    store(home, ("ollama", "think"), "high")
    await (await opened("ollama:m")).generate(ASK)
    server.routes["/api/show"]["capabilities"].append("thinking")
    server.routes["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 9000}]}
    await (await opened("ollama:m")).generate(ASK)
    store(home, ("ollama", "models", "m:latest", "contextLength"), 2048)
    await (await opened("ollama:m")).generate(ASK)
    sent = [(request["options"]["num_ctx"], request.get("think")) for request in server.requests]
    assert sent == [(12288, None), (9000, "high"), (2048, "high")]


async def test_ollama_gets_an_earlier_call_without_the_words_that_would_hide_it(server, opened):
    server.script(lines({"content": "ok"}, eval_count=1))
    earlier = Assistant("Let me look.", (ToolCall("read_file", '{"path": "a"}'),)), ToolOutput("read_file", "milk")
    await (await opened("ollama:m")).generate(evolve(ASK, messages=(*ASK.messages, *earlier)))
    call = {"function": {"name": "read_file", "arguments": {"path": "a"}}}
    assert server.requests[0]["messages"][2] == {"role": "assistant", "content": "", "tool_calls": [call]}


async def test_a_prompt_that_ollama_cut_in_silence_is_an_overflow(server, opened):
    server.script(lines({"content": "ok"}, prompt_eval_count=2048))
    with pytest.raises(Overflow, match="Ollama cut the prompt, reading 2,048 of about 10,00"):
        await (await opened("ollama:m")).generate(evolve(ASK, system="word " * 8000))


async def test_ollama_may_be_silent_over_a_call_for_as_long_as_it_holds_the_model(server, opened):
    def slowly(_):
        time.sleep(0.5)
        return lines({"tool_calls": [{"function": {"name": "read_file"}}]}, eval_count=9)

    model = await opened("ollama:m")
    model, server.otherwise = evolve(model, server=evolve(model.server, silence_seconds=0.15)), slowly
    with pytest.raises(ModelError, match="sent nothing"):
        await model.generate(ASK)
    server.routes["/api/ps"] = {"models": [{"name": "m:latest"}]}
    assert (await evolve(model, server=evolve(model.server, silence_seconds=0.3)).generate(ASK)).calls


async def test_a_prompt_that_lm_studio_cut_to_the_window_it_loaded_is_an_overflow(server, opened):
    model = await opened("lmstudio:idle")
    loaded = LM_STUDIO[1] | {"loaded_instances": [{"id": "idle", "config": {"context_length": 4096}}]}
    server.routes["/api/v1/models"] = {"models": [loaded]}
    server.script(Reply("ok", prompt_tokens=3900))
    with pytest.raises(Overflow, match="LM Studio cut the prompt") as raised:
        await model.generate(evolve(ASK, system="word " * 5000))
    assert raised.value.window == 4096


async def test_every_reply_is_bounded_but_never_past_a_window_that_would_refuse_that(server, opened):
    server.script("a", "b", "c", lines({"content": "d"}, eval_count=1))
    for name, system in (("llamacpp:m", ""), ("openai:m", ""), ("openai:m", "word " * 20_000), ("ollama:m", "")):
        await (await opened(name)).generate(evolve(ASK, system=system))
    *others, ollama = server.requests
    assert [request.get("max_tokens") for request in others] == [4096, 4096, None]
    assert ollama["options"]["num_predict"] == 4096


async def test_the_person_is_told_that_ollama_cut_the_prompt(server, project):
    server.otherwise = lines({"content": "ok"}, prompt_eval_count=2048)
    async with conversation(project, model="ollama:m") as thread:
        with pytest.raises(ModelError, match="Ollama cut the prompt, reading 2,048"):
            await thread.respond("word " * 5000)


@pytest.mark.parametrize("name", ["lmstudio:vectors", "ollama:m"])
async def test_an_embedding_model_is_refused(server, opened, name):
    server.routes["/api/show"] = {"capabilities": ["embedding"]}
    with pytest.raises(ModelUnavailable, match="cannot chat"):
        await opened(name)
