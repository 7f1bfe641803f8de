"""The OpenVINO runtime: its sums against llama.cpp's, its cache and drafts, its trial, and its silence."""

import json
import os
import random
import socket
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import httpx
import numpy as np
import pytest
from attrs import evolve

from tests.support.cli import run_wisp
from tests.support.models import ASK, engine_with
from tests.support.puppet import write_gguf
from tests.support.random_model import write_random_model
from wisp.faces.doctor.engine import unused_gpus
from wisp.models.engine import sharing
from wisp.models.engine.bridge import Client, ReplyText
from wisp.models.engine.chat_request import ChatRequest
from wisp.models.engine.gguf_header import read_header
from wisp.models.engine.sharing import EngineFiles, EngineLaunch
from wisp.models.protocol import ModelUnavailable, Note, Progress, ignore
from wisp.models.registry import open_models

if not find_spec("openvino"):  # Not `importorskip`, since only wisp may import it.
    pytest.skip("OpenVINO is installed only on x86-64 Linux", allow_module_level=True)

from wisp.models.openvino import decoding, network
from wisp.models.openvino.architecture import Architecture
from wisp.models.openvino.cache import BlockCache, CacheFull
from wisp.models.openvino.matrices import Weights
from wisp.models.openvino.next_token import Sampler
from wisp.models.openvino.openvino_runtime import OpenVinoRuntime
from wisp.models.openvino.vocabulary import Vocabulary

TEXT = "<|im_start|>It's the  12345th café.\n\n\tthe 日本 <think>x</think> THE'S end.\n<|im_end|>"


@pytest.mark.parametrize("architecture", ["llama", "granite", "smollm3", "qwen2", "qwen3"])
async def test_it_agrees_with_llama_cpp_on_tokens_and_logits(home, tmp_path, monkeypatch, architecture):
    file = write_random_model(tmp_path / "random.gguf", architecture)
    async with open_models(engine_with("llama.cpp"), home) as models:
        await models.open(str(file))
        [files] = EngineFiles.of_running(home.engine)
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(uds=str(files.socket)), timeout=60) as client:
            tokens = (await client.post("http://localhost/tokenize", json={"content": TEXT})).json()["tokens"]
            body = {"prompt": tokens, "n_predict": 1, "n_probs": 260, "logit_bias": [[30, 100]]}
            reply = (await client.post("http://localhost/completion", json=body)).json()
    theirs = {each["id"]: each["logprob"] for each in reply["completion_probabilities"][0]["top_logprobs"]}

    header = read_header(file)
    shape = Architecture.of(header)

    def error_of(shape):
        """Against the spread of the logits. Random weights magnify rounding far more than trained ones."""
        ours = network.Network(Weights(file, header, tmp_path, 1, lambda *_: None), shape, 8, 1)
        ours.read([network.Span(tokens[:20], 0, [5], 0)])
        [logits] = ours.read([network.Span(tokens[20:], 20, [5, 2], 1)])
        return np.std(logits[0, list(theirs)] - list(theirs.values())) / np.std(list(theirs.values()))

    assert Vocabulary(header).encode(TEXT) == tokens
    for has_dot_products in {False, architecture == "qwen3" or network.has_dot_products()}:
        monkeypatch.setattr(network, "has_dot_products", lambda has=has_dot_products: has)
        assert error_of(shape) < 0.2
    assert error_of(evolve(shape, rope_base=50)) > 0.3


async def test_both_runtimes_rate_a_given_reply_alike_and_write_nothing_else(home, tmp_path):
    file = write_random_model(tmp_path / "random.gguf", "qwen3")
    replies, chances = ["a", "xyz", 'q"r\\s, zzz?'], {}
    for runtime in ("llama.cpp", "openvino"):
        async with open_models(engine_with(runtime), home) as models:
            model = await models.open(str(file))
            assert model.info.rates_replies
            completions = [
                await model.generate(evolve(ASK, tools=(), begin=reply, rates_begin=True)) for reply in replies
            ]
        assert [each.text for each in completions] == replies
        chances[runtime] = [each.log_chance for each in completions]
    assert chances["openvino"] == pytest.approx(chances["llama.cpp"], rel=0.1)
    assert max(chances["openvino"]) < 0


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    """Asks a random model for replies, as the bridge does."""
    folder = tmp_path_factory.mktemp("random")
    file = write_random_model(folder / "random.gguf", "qwen3")
    runtime = OpenVinoRuntime(EngineLaunch("openvino", str(file), 0, threads=1, prepared=str(folder)), ignore)

    def ask(prompt, **fields):
        texts = Counter()

        def hear(event):
            for choice in event.get("choices", ()):
                texts[choice["index"]] = (texts[choice["index"]] or "") + choice.get("delta", {}).get("content", "")

        body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 40} | fields
        runtime.generate(ChatRequest.of(body), Client(hear))
        return list(texts.values())

    return ask


def test_drafts_right_or_wrong_do_not_change_a_reply(in_process, monkeypatch):
    def ask():
        return in_process("abab cdcd", temperature=0, pattern="(a[bc]|d[ab]c){12}")

    monkeypatch.setattr(decoding, "guess_ahead", lambda _: (0, ()))
    [plain] = ask()
    wrong = random.Random(1)
    monkeypatch.setattr(decoding, "guess_ahead", lambda _: (4, [wrong.choice(b"abcd") - 33 for _ in range(4)]))
    assert [ask() for _ in range(5)] == [[plain]] * 5


def test_samples_part_ways_and_each_keeps_to_the_grammar(in_process):
    schema = {"type": "array", "items": {"enum": ["pear", "peach", "plum"]}, "minItems": 3, "maxItems": 3}
    fields = {"response_format": {"json_schema": {"schema": schema}}, "temperature": 2, "min_p": 0, "top_p": 1}
    replies = [json.loads(text) for text in in_process("fruit", n=8, **fields)]
    assert len(replies) == 8 and len({tuple(reply) for reply in replies}) > 1
    assert all(len(reply) == 3 and {*reply} <= {"pear", "peach", "plum"} for reply in replies)


def test_draws_follow_the_chances_that_the_cuts_leave():
    logits = np.log(np.array([0.1, 0.6, 0.01, 0.29], np.float32))
    drawn = Counter(Sampler(1, 1, 0, 0.05, np.random.default_rng(0)).draw(logits, 5000))
    assert drawn[2] == 0 and drawn[1] / 5000 == pytest.approx(0.606, abs=0.02)
    assert set(Sampler(2, 0.8, 0, 0, np.random.default_rng(0)).draw(logits, 200)) == {1, 3}
    assert set(Sampler(2, 1, 1, 0, np.random.default_rng(0)).draw(logits, 200)) == {1}


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_shared_or_evicted_a_text_keeps_its_own_blocks(seed):
    """Each token's place in the memory holds the token itself."""
    choose, memory = random.Random(seed), np.zeros((1, 12, 1, 4, 1), np.float16)
    cache, live = BlockCache(memory, most_kept=6 + seed % 7), []
    for _ in range(300):
        held = choose.choice(live) if live else None
        action = choose.choice(["open", "fork", "write", "write", "cut", "keep", "keep"]) if held else "open"
        if action == "open":
            live.append(cache.longest_prefix(choose.choices([1, 2], k=9)))
        elif action == "fork":
            live.append(cache.fork(held, choose.randint(0, len(held.tokens))))
        elif action == "cut":
            cache.truncate(held, choose.randint(0, len(held.tokens)))
        elif action == "keep":
            live.remove(held)
            cache.keep(held)
        else:
            try:
                cache.make_room(held, 3)
            except CacheFull:
                cache.truncate(held, len(held.tokens))
                continue
            for token in choose.choices([1, 2], k=3):
                memory[0, held.blocks[len(held.tokens) // 4], 0, len(held.tokens) % 4] = token
                held.tokens.append(token)
        assert all(memory[0, each.blocks].ravel()[: len(each.tokens)].tolist() == each.tokens for each in live)
    for held in live:
        cache.keep(held)
    cache.make_room(cache.longest_prefix([]), 48)  # No block has leaked.


def test_earlier_texts_are_forgotten_past_the_limit():
    cache = BlockCache(np.zeros((1, 12, 1, 4, 1), np.float16), most_kept=2)
    for token in (1, 2, 3):
        cache.make_room(held := cache.longest_prefix([]), 4)
        held.tokens += [token] * 4
        cache.keep(held)
    assert [len(cache.longest_prefix([token] * 4).tokens) for token in (1, 2, 3)] == [0, 4, 4]


def test_a_network_that_would_multiply_floats_is_refused(tmp_path, monkeypatch):
    header = read_header(file := write_random_model(tmp_path / "random.gguf", "llama"))
    monkeypatch.setattr(network.op, "fake_quantize", lambda values, *_: values)
    with pytest.raises(RuntimeError, match="only slow routines"):
        network.Network(Weights(file, header, tmp_path, 1, lambda *_: None), Architecture.of(header), 8, 1)


def test_a_reply_is_cut_at_its_stop_however_its_bytes_arrive():
    content, text = "naïve `` 日本```rest".encode(), ReplyText("```")
    pieces = [text.add(content[at : at + 1]) for at in range(len(content)) if not text.has_stopped]
    assert "".join(pieces) + text.rest() == "naïve `` 日本"


async def test_it_is_the_default_and_shows_its_preparation_once(home, puppet):
    reports = []
    for _ in range(2):
        async with open_models(engine_with("auto"), home) as models:
            model = await models.open(str(puppet), reports.append)
            assert (await model.generate(ASK)).calls
    assert {type(report) for report in reports} == {Progress}
    assert [files.running.launch.runtime for files in EngineFiles.of_running(home.engine)] == ["openvino"]
    assert "openvino" in run_wisp("engine", "status").stdout
    assert "the runtime is openvino" in run_wisp("doctor", "-m", puppet).stdout


async def spoil_by_nonsense(home, puppet, monkeypatch):
    async with open_models(engine_with("openvino"), home) as models:
        launch = (await models.open(str(puppet))).launch
    await sharing.stop(EngineFiles.of(home.engine, launch))
    [prepared] = (home.models / "openvino").iterdir()
    prepared.write_bytes(bytes(prepared.stat().st_size))


async def spoil_the_library(home, puppet, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(home.root.parent))
    (home.root.parent / "openvino.py").write_text("import os; os.abort()")


@pytest.mark.parametrize("spoil", [spoil_by_nonsense, spoil_the_library])
async def test_a_runtime_that_fails_its_trial_is_passed_over_and_remembered(home, puppet, monkeypatch, spoil):
    await spoil(home, puppet, monkeypatch)
    reports = []
    for _ in range(2):
        async with open_models(engine_with("auto"), home) as models:
            model = await models.open(str(puppet), reports.append)
            assert model.launch.runtime == "llama.cpp" and (await model.generate(ASK)).calls
    [note] = [report.text for report in reports if isinstance(report, Note)]
    assert "OpenVINO was passed over" in note
    assert len(EngineFiles.of_running(home.engine)) == 1
    assert "failed its trial" in run_wisp("doctor", "-m", puppet).stdout


async def test_a_model_of_another_kind_goes_to_llama_cpp_without_a_word(home, tmp_path):
    file = write_gguf(tmp_path, template="{{ messages[0].content }}{# tool_calls #}")
    reports = []
    async with open_models(engine_with("auto"), home) as models:
        assert (await models.open(str(file), reports.append)).launch.runtime == "llama.cpp"
    assert not any(isinstance(report, Note) for report in reports)
    async with open_models(engine_with("openvino"), home) as models:
        with pytest.raises(ModelUnavailable, match=r"template is of another kind; unset engine\.runtime"):
            await models.open(str(file))


def test_nothing_leaves_the_machine(home, puppet, project, tmp_path):
    """The proxy variables point at a listener of ours, which a plain import of the library does call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "WISP_HOME": str(home.root)}
        environment |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy)
        command = [sys.executable, "-m", "wisp", "-m", puppet, "--no-tools", "Hello."]
        subprocess.run(command, env=environment, cwd=project, stdin=subprocess.DEVNULL, capture_output=True)
        assert "openvino" in run_wisp("engine", "status").stdout
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert not (tmp_path / "intel").exists()

        listener.settimeout(60)
        with subprocess.Popen([sys.executable, "-c", "import openvino"], env=environment, stderr=subprocess.DEVNULL):
            listener.accept()[0].close()
            listener.close()


def test_a_gpu_that_is_not_used_is_named_with_the_remedy(tmp_path):
    for name, kind, vendor in (("a", "0x030200", "0x10de"), ("b", "0x020000", "0x8086"), ("c", "0x030000", "0x1234")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "class").write_text(f"{kind}\n")
        (tmp_path / name / "vendor").write_text(f"{vendor}\n")
    [line] = unused_gpus(tmp_path)
    assert "NVIDIA" in line and "engine.serverPath" in line
