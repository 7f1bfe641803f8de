"""The embedded engine on a real model, each figure beside its peer in the same run.

tools/uv run python -m tools.benchmarks.engine MODEL.gguf MEASURE…

edit       the README's one-line edit, against --before CHECKOUT with --before-model FILE
rewrite    reply tokens a second over a 40-line function, against the same build of llama.cpp's server with its defaults
cache      the share of a five-step job's prompt tokens that the engine did not read again
cancel     how soon the engine is free after a cancel in the middle of a long prompt
memory     the engine's size over 200 new prompts
"""

import inspect
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import httpx
import psutil
import trio
from attrs import define, evolve, field

from wisp.audit.events.turns import Usage
from wisp.base.wire import compact
from wisp.config.home import Home
from wisp.config.models import EngineSettings
from wisp.config.settings import Settings
from wisp.faces.cli.sessions import NOBODY
from wisp.models.engine.sharing import EngineFiles
from wisp.models.protocol import Completion, Fragment, Model, ModelInfo, ModelRequest, ToolCall, User, ignore
from wisp.models.registry import open_models
from wisp.session.services import Options
from wisp.session.session import open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel

CONFIG = '[server]\nhost = "localhost"\nport = 8080\nworkers = 4\n'
FIVE_STEPS = (
    ("run_command", {"command": "ls"}),
    ("read_file", {"path": "app.toml"}),
    ("edit_file", {"path": "app.toml", "mode": "replace", "find": "8080", "content": "9090"}),
    ("run_command", {"command": "grep -n port app.toml"}),
    ("read_file", {"path": "app.toml"}),
)


def wisp(*words: str, checkout: Path | None = None) -> None:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    command = [sys.executable, "-m", "wisp", *words]
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)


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


def edit(model: Path, before: Path, before_model: Path) -> None:
    pairs = zip(edit_seconds(model, None), edit_seconds(before_model, before), strict=True)
    for start, (ours, theirs) in zip(("very first run", "cold start", "warm"), pairs, strict=True):
        print(f"the one-line edit, {start}: {ours:.1f} s against {theirs:.1f} s: {ours / theirs:.2f}")


async def rewrite(model: Path) -> None:
    """Both speeds leave out the reading of the prompt."""
    code = inspect.getsource(inspect.getframeinfo)
    prompt = f"```python\n{code}```\nRename filename to path. Reply with only the whole function, docstring included."
    arrivals: list[float] = []
    async with open_models(Settings(), Home.locate()) as models:
        request = ModelRequest("", (User(prompt),), temperature=0, max_tokens=600)
        reply = await (await models.open(str(model))).generate(request, lambda _: arrivals.append(time.perf_counter()))
    ours = (reply.usage or Usage()).output / (arrivals[-1] - arrivals[0])
    await trio.to_thread.run_sync(wisp, "engine", "stop")
    theirs = await trio.to_thread.run_sync(peers_speed, model, prompt)
    print(f"reply tokens a second in a rewrite: {ours:.1f} against {theirs:.1f}: {ours / theirs:.2f}")


def peers_speed(model: Path, prompt: str) -> float:
    """With no drafts its speed is steady, so the start of the reply will do."""
    start = (
        "import signal, sys, xllamacpp; params = xllamacpp.CommonParams(); params.model.path = sys.argv[1];"
        "params.hostnames = ['peer.sock']; params.n_ctx = 4096; server = xllamacpp.Server(params); signal.pause()"
    )
    command = [sys.executable, "-c", start, str(model)]
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": 96}
    client = httpx.Client(transport=httpx.HTTPTransport(uds="peer.sock"), base_url="http://localhost", timeout=None)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server, client:
        try:
            while server.poll() is None and not (Path("peer.sock").exists() and client.get("/health").is_success):
                time.sleep(0.5)
            return float(client.post("/v1/chat/completions", json=body).json()["timings"]["predicted_per_second"])
        finally:
            server.kill()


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
            async with open_thread(session, NOBODY) as thread:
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


async def memory(model: Path) -> None:
    """Every prompt is new, and the cache is small, so that it fills early and must evict."""
    sizes = []
    async with open_models(Settings(engine=EngineSettings(cache_mib=16)), Home.locate()) as models:
        opened = await models.open(str(model))
        running = EngineFiles.of_running(Home.locate().engine)[0].running
        assert running
        for number in range(1, 201):
            await opened.generate(ModelRequest(f"{number * 7919}", (User("Tell a story."),), max_tokens=4))
            if number % 50 == 0:
                sizes.append(f"{psutil.Process(running.pid).memory_info().rss >> 20}")
    print(f"the engine's MiB after 50, 100, 150 and 200 requests: {', '.join(sizes)}")


MEASURES = {measure.__name__: measure for measure in (rewrite, cache, cancel, memory)}
_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("model", type=_EXISTING)
@click.argument("measures", nargs=-1, required=True, type=click.Choice(["edit", *MEASURES]))
@click.option("--before", type=_EXISTING)
@click.option("--before-model", type=_EXISTING)
def main(model: Path, measures: tuple[str, ...], before: Path | None, before_model: Path | None) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in measures:
        if name != "edit":
            with new_home_and_project():
                trio.run(MEASURES[name], model)
        elif before:
            edit(model, before, before_model or model)
        else:
            raise click.UsageError("edit needs --before")


if __name__ == "__main__":
    main()
