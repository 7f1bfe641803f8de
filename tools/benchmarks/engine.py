"""The embedded engine on a real model, each figure beside its peers' in the same run.

tools/uv run python -m tools.benchmarks.engine MODEL.gguf MEASURE… [--before CHECKOUT] [--server LLAMA-SERVER]

read       tokens a second over a new prompt of 1,000, against each peer
rewrite    reply tokens a second over a 40-line function, against each peer
memory     the engine's size over 200 new prompts, against each peer
samples    the time for six samples of a query, against that for one
agree      how many of llama.cpp's greedy tokens are OpenVINO's first choice too
edit       a one-line edit on the very first run, on a cold start and warm, against --before
cache      the share of a five-step job's prompt tokens that the engine did not read again
cancel     how soon the engine is free after a cancel in the middle of a long prompt

The peers are the engine of another checkout of wisp, and a llama-server with its defaults.
"""

import inspect
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import click
import httpx
import psutil
import trio
from attrs import define, evolve, field, frozen

from wisp.base.wire import Json, compact
from wisp.config.home import Home
from wisp.config.models import EngineSettings
from wisp.config.settings import Settings
from wisp.journal.usage import Usage
from wisp.models.engine.gguf_header import read_header
from wisp.models.engine.sharing import EngineFiles
from wisp.models.protocol import Completion, Fragment, Model, ModelInfo, ModelRequest, ToolCall, User, ignore
from wisp.models.registry import open_models
from wisp.models.sampling import sample
from wisp.session.services import Host, Options
from wisp.session.session import open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel

CONFIG = '[server]\nhost = "localhost"\nport = 8080\nworkers = 4\n'
TABLES = """customers(id, name, city, joined) such as (7, 'Imran', 'Leeds', '2021-03-04')
products(id, title, category, price) such as (31, 'Kettle', 'kitchen', 24.5)
orders(id, customer_id, product_id, quantity, placed) such as (1, 7, 31, 2, '2023-11-30')"""
QUESTIONS = (
    "How many customers live in Leeds?",
    "Which category sold the most units?",
    "Who has never placed an order?",
    "What is the mean price in each category?",
)
FIVE_STEPS = (
    ("run_command", {"command": "ls"}),
    ("read_file", {"path": "app.toml"}),
    ("edit_file", {"path": "app.toml", "mode": "replace", "find": "8080", "content": "9090"}),
    ("run_command", {"command": "grep -n port app.toml"}),
    ("read_file", {"path": "app.toml"}),
)


def wisp(*words: str, checkout: Path | None = None, check: bool = True) -> None:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    command = [sys.executable, "-m", "wisp", *words]
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=check)


@contextmanager
def new_home_and_project() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        os.environ["WISP_HOME"] = home
        os.chdir(project)
        try:
            yield
        finally:
            wisp("engine", "stop")


def edit_seconds(model: Path, checkout: Path | None) -> list[float]:
    """The very first run, a cold start with the instructions on disk, and a warm engine."""
    times = []
    with new_home_and_project():
        for port, stop_after in (("9090", True), ("7070", False), ("6060", False)):
            Path("app.toml").write_text(CONFIG)
            started = time.perf_counter()
            wisp("--yes", "-m", str(model), f"Change the port in app.toml to {port}.", checkout=checkout)
            times.append(time.perf_counter() - started)
            if Path("app.toml").read_text() != CONFIG.replace("8080", port):
                raise SystemExit(f"{checkout or 'this checkout'} did not make the edit")
            if stop_after:
                wisp("engine", "stop")
    return times


def edit(model: Path, before: Path) -> None:
    pairs = zip(edit_seconds(model, None), edit_seconds(model, before), strict=True)
    for start, (ours, theirs) in zip(("very first run", "cold start", "warm"), pairs, strict=True):
        print(f"the one-line edit, {start}: {ours:.1f} s against {theirs:.1f} s: {ours / theirs:.2f}")


@frozen
class Served:
    """A running engine or server, reached on its socket."""

    name: str
    process: psutil.Process
    client: httpx.Client

    def chat(self, prompt: str, max_tokens: int) -> tuple[Json, float, float]:
        """Return the usage, the seconds until the first text, and the seconds after it."""
        body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": max_tokens}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        started, first = time.perf_counter(), 0.0
        usage: Json = {}
        with self.client.stream("POST", "/v1/chat/completions", json=body) as response:
            for line in response.iter_lines():
                event = json.loads(line.removeprefix("data: ")) if line.startswith("data: {") else {}
                usage = event.get("usage") or usage
                if not first and any(choice.get("delta", {}).get("content") for choice in event.get("choices", ())):
                    first = time.perf_counter()
        ended = time.perf_counter()
        return usage, (first or ended) - started, ended - (first or ended)


def client_for(socket: Path) -> httpx.Client:
    transport = httpx.HTTPTransport(uds=str(socket), limits=httpx.Limits(max_keepalive_connections=0))
    return httpx.Client(transport=transport, base_url="http://localhost", timeout=None)


@contextmanager
def engine_of(model: Path, checkout: Path | None) -> Iterator[Served]:
    with new_home_and_project():
        wisp("config", "set", "engine.cacheMiB", "64", checkout=checkout)  # So that it fills, and must evict.
        wisp("doctor", "-m", str(model), checkout=checkout, check=False)  # It starts the engine.
        [files] = EngineFiles.of_running(Home.locate().engine)
        assert files.running
        with client_for(files.socket) as client:
            name = f"{'before' if checkout else 'wisp'} ({files.running.launch.runtime})"
            yield Served(name, psutil.Process(files.running.pid), client)


@contextmanager
def server_of(model: Path, program: Path) -> Iterator[Served]:
    with tempfile.TemporaryDirectory() as folder, client_for(socket := Path(folder, "peer.sock")) as client:
        command = [str(program), "--model", str(model), "--host", str(socket), "--ctx-size", "4096"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and not (socket.exists() and client.get("/health").is_success):
                    time.sleep(0.5)
                yield Served("llama-server", psutil.Process(server.pid), client)
            finally:
                server.kill()


def read(served: Served) -> float:
    usage, seconds, _ = served.chat(inspect.getsource(textwrap)[:4000], 1)
    return float(usage["prompt_tokens"] / seconds)


def rewrite(served: Served) -> float:
    """It leaves out the reading of the prompt."""
    code = inspect.getsource(inspect.getframeinfo)
    prompt = f"```python\n{code}```\nRename filename to path. Reply with only the whole function, docstring included."
    usage, _, seconds = served.chat(prompt, 600)
    return float(usage["completion_tokens"] / seconds)


def memory(served: Served) -> float:
    """Every prompt is new, so the cache fills and must then evict."""
    sizes = []
    for number in range(1, 201):
        served.chat(f"{number * 7919}", 1)
        if number % 50 == 0:
            sizes.append(served.process.memory_info().rss >> 20)
    print(f"{served.name}: MiB after 50, 100, 150 and 200 requests: {sizes}")
    return float(sizes[-1])


async def samples(model: Path) -> None:
    """Each question is new, so both times include reading it. The two counts take turns at the questions."""
    seconds = {1: 0.0, 6: 0.0}
    async with open_models(Settings(), Home.locate()) as models:
        opened = await models.open(str(model))
        for question in QUESTIONS:
            for count in seconds:
                prompt = User(f"Table set {count}.\n{TABLES}\n{question}")
                request = ModelRequest("Write one SQLite query.", (prompt,), max_tokens=120, temperature=0.8)
                started = trio.current_time()
                async with sample(opened, evolve(request, begin="```sql\nSELECT", stop=";"), count) as replies:
                    async for _ in replies:
                        pass
                seconds[count] += trio.current_time() - started
    print(
        f"six samples of each query took {seconds[6]:.1f} s and one {seconds[1]:.1f} s: {seconds[6] / seconds[1]:.2f}"
    )


async def agree(model: Path) -> None:
    """OpenVINO reads what llama.cpp wrote, so that one difference does not lead to more."""
    from wisp.models.openvino.architecture import Architecture
    from wisp.models.openvino.matrices import Weights
    from wisp.models.openvino.network import Network, Span
    from wisp.models.openvino.vocabulary import Vocabulary

    header, home = read_header(model), Home.locate()
    vocabulary = Vocabulary(header)
    question = f"{TABLES}\nExplain what these tables are for, and write three queries on them."
    prompt = vocabulary.encode(vocabulary.render([{"role": "user", "content": question}], None, False))
    async with open_models(Settings(engine=EngineSettings(runtime="llama.cpp")), home) as models:
        await models.open(str(model))
        with client_for(EngineFiles.of_running(home.engine)[0].socket) as client:
            body = {"prompt": prompt, "temperature": 0, "n_predict": 200, "return_tokens": True}
            reply = await trio.to_thread.run_sync(partial(client.post, "/completion", json=body))
    theirs, threads = reply.json()["tokens"], os.cpu_count() or 1
    tokens = prompt + theirs[:-1]
    blocks = range(-(-len(tokens) // 32))
    weights = Weights(model, header, home.models / "openvino", threads, lambda *_: None)
    [logits] = Network(weights, Architecture.of(header), len(blocks), threads).read(
        [Span(tokens, 0, blocks, len(theirs))]
    )
    print(
        f"OpenVINO's first choice is llama.cpp's for {(logits.argmax(axis=1) == theirs).sum()} of {len(theirs)} tokens"
    )


@define
class SetSteps:
    """The real engine reads each request, with all tools in full. The steps are set, so every run is the same job."""

    model: Model
    info: ModelInfo
    calls: tuple[tuple[str, dict[str, str]], ...]
    usages: list[Usage] = field(factory=list)

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        self.usages.append((await self.model.generate(evolve(request, max_tokens=1))).usage or Usage())
        steps = self.calls[len(self.usages) - 1 :]
        return Completion("", (ToolCall(steps[0][0], compact(steps[0][1])),)) if steps else Completion("Done.")


async def cache(model: Path) -> None:
    await trio.Path("app.toml").write_text(CONFIG)
    async with open_session(Options("respond", model=str(model), yes=True)) as session:
        opened = await session.models.open(str(model))
        # The fixed prompt is read once in a home's life, here for the first.
        for prompt, calls in (("Hello.", ()), ("Move the server to port 9090, and check that it took.", FIVE_STEPS)):
            async with open_thread(session, Host()) as thread:
                await thread.actor.ask(UseModel(steps := SetSteps(opened, evolve(opened.info, is_small=False), calls)))
                await thread.respond(prompt)
    total = sum(steps.usages, Usage())
    print(f"cached prompt tokens in five steps: {total.cached:,} of {total.input:,}: {total.cached / total.input:.0%}")


async def cancel(model: Path) -> None:
    short = ModelRequest("", (User("Hi"),), max_tokens=1)
    async with open_models(Settings(), Home.locate()) as models:
        opened = await models.open(str(model))
        with trio.move_on_after(3) as scope:
            await opened.generate(ModelRequest("", (User("A lighthouse stands on a rock. " * 300),)))
        returned = trio.current_time() - scope.deadline
        await opened.generate(short)
    free = trio.current_time() - scope.deadline
    print(f"after a cancel, wisp went on in {returned:.2f} s, and the engine answered another prompt in {free:.1f} s")


COMPARED = {measure.__name__: measure for measure in (read, rewrite, memory)}
ALONE = {measure.__name__: measure for measure in (samples, agree, cache, cancel)}
_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


def compare(measures: list[str], peers: list[AbstractContextManager[Served]]) -> None:
    """The first peer is wisp's own engine."""
    ours: dict[str, float] = {}
    for peer in peers:
        with peer as served:
            for name in measures:
                figure = COMPARED[name](served)
                ratio = f"; wisp has {ours[name] / figure:.2f} times that" if name in ours else ""
                ours.setdefault(name, figure)
                print(f"{name}, {served.name}: {figure:.1f}{ratio}", flush=True)


@click.command(help=__doc__)
@click.argument("model", type=_EXISTING)
@click.argument("measures", nargs=-1, required=True, type=click.Choice(["edit", *COMPARED, *ALONE]))
@click.option("--before", type=_EXISTING, help="Another checkout of wisp.")
@click.option("--server", type=_EXISTING, help="A llama-server.")
def main(model: Path, measures: tuple[str, ...], before: Path | None, server: Path | None) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if "edit" in measures:
        if not before:
            raise click.UsageError("edit needs --before")
        edit(model, before)
    if compared := [name for name in measures if name in COMPARED]:
        peers: list[AbstractContextManager[Served]] = [engine_of(model, None)]
        if before:
            peers.append(engine_of(model, before))
        if server:
            peers.append(server_of(model, server))
        compare(compared, peers)
    with new_home_and_project():
        for name in measures:
            if name in ALONE:
                trio.run(ALONE[name], model)


if __name__ == "__main__":
    main()
