import json
import os
import pty
import subprocess

import pytest
import trio
from attrs import define

from tests.support.cli import WISP, logged, run_wisp
from tests.support.commands import until
from tests.support.model_server import calls, refusal
from wisp.audit.events.model_actions import PublisherScreened, Pulled
from wisp.base.errors import UsageError, WispError
from wisp.config.edit import store
from wisp.config.load import load
from wisp.models.actions import capabilities, inventory, pulls, switches
from wisp.models.actions.caller import Acting
from wisp.models.actions.pulls import plan_pull
from wisp.models.engine.system import candidates
from wisp.models.protocol import Capability, ModelUnavailable, Progress
from wisp.models.registry import open_models

MIB = 1 << 20
MODEL = "llamacpp:scripted"
ABLE = ("Hello.", calls("weather", city="Oslo"), {"city": "Oslo"})


@define
class Answers:
    publisher: str = "once"
    download: bool = True

    async def about_publisher(self, plan):
        return self.publisher

    async def about_download(self, plan):
        return self.download


@pytest.fixture
def configured(home, no_servers, hub, model_server):
    store(home, ("llamacpp", "baseURL"), model_server.url)
    hub.repositories["org/model"] = {"m-Q4_K_M.gguf": bytes(2 * MIB)}


@pytest.fixture
async def acting(home, configured, audit):
    async with open_models(load(home).settings, home) as models:
        yield Acting(models, audit, "chat")


async def test_the_list_has_what_is_here_and_says_what_is_down(acting, hub, puppet):
    hub.repositories["org/model"] = {"m-Q8_0.gguf": puppet.read_bytes()}
    await pulls.pull(acting, "org/model", Answers())
    hub.requests.clear()
    catalogue = await inventory.list_models(acting.models)
    system, pulled, served = (entry.as_json() for entry in catalogue.entries if entry.description.runtime != "apple")
    assert (system["model"], system["default"], system["context"]) == ("system", True, None)
    assert (pulled["model"], pulled["bytes"]) == ("gguf:org/model:Q8_0", puppet.stat().st_size)
    assert pulled["capabilities"] == ["toolCalling", "guidedGeneration", "reasoning"]
    assert (served["context"], served["capabilities"]) == (8192, ["toolCalling", "guidedGeneration"])
    assert len(catalogue.unreachable) == 3 and hub.requests == []
    assert catalogue.table()[0] == inventory.HEADINGS
    assert "WHERE" not in catalogue.table(80)[0]


async def test_a_disabled_model_is_refused_at_once_until_it_passes_its_check(acting, model_server):
    await switches.disable(acting, MODEL)
    model_server.script(refusal(500, "broken"))
    with pytest.raises(WispError, match=r"not enabled.*broken"):
        await switches.enable(acting, MODEL)
    with pytest.raises(UsageError, match="is disabled"):
        await acting.models.open(MODEL)
    model_server.script(*ABLE)
    assert (await switches.enable(acting, MODEL)).endswith(f"enabled {MODEL}")
    await acting.models.open(MODEL)


async def test_the_default_cannot_be_disabled_nor_a_disabled_model_be_the_default(acting, home):
    with pytest.raises(UsageError, match="is the default"):
        await switches.disable(acting, "system")
    await switches.disable(acting, "ollama:x:latest")
    with pytest.raises(UsageError, match=r"models\.disabled"):
        store(home, ("model",), "ollama:x")


async def test_a_check_records_what_passed_and_keeps_what_was_declared_by_hand(acting, home, model_server):
    store(home, ("llamacpp", "models", "scripted", "capabilities"), ["vision"])
    model_server.native_tools = False
    model_server.script(*ABLE, "Hello.", "It is sunny.", {"city": "Oslo"})
    assert (await capabilities.check(acting, MODEL)).recorded == ("toolCalling", "guidedGeneration")
    assert Capability.TOOLS in (await acting.models.open(MODEL)).info.capabilities

    model_server.native_tools = True
    again = await capabilities.check(acting, MODEL)
    assert (again.outcome, again.kept, again.removed) == ("usable", ("vision",), ("toolCalling",))
    assert (await acting.models.open(MODEL)).info.capabilities == {Capability.SCHEMAS, Capability.VISION}


@pytest.mark.parametrize("answers", [Answers(publisher="refused"), Answers(download=False)])
async def test_a_no_to_either_question_fetches_nothing(acting, hub, answers):
    assert (await pulls.pull(acting, "org/model", answers)).outcome == "declined"
    assert hub.sent == 0


async def test_a_publisher_trusted_once_for_all_is_not_asked_about_again(acting, trail):
    await pulls.pull(acting, "org/model", Answers(publisher="trust"))
    assert (await pulls.pull(acting, "gguf:org/model", Answers(publisher="refused"))).outcome == "linked"
    assert [(one.decision, one.asked) for one in trail.of(PublisherScreened)] == [("trust", True), ("trusted", False)]


async def test_a_cancelled_pull_stops_and_the_next_resumes(acting, hub, trail):
    hub.pause_at = MIB
    with trio.CancelScope() as scope:
        await pulls.pull(
            acting, "org/model", Answers(), lambda news: isinstance(news, Progress) and news.done and scope.cancel()
        )
    hub.pause_at = None
    await pulls.pull(acting, "org/model", Answers())
    endings = [(pulled.outcome, pulled.seeded, pulled.fetched) for pulled in trail.of(Pulled)]
    assert endings == [("cancelled", 0, MIB), ("fetched", MIB, MIB)]


async def test_a_background_pull_is_one_for_each_repository_and_reports_its_end(acting, hub):
    hub.pause_at, endings = MIB, []

    async def ended(pulled):
        endings.append(pulled.outcome)

    plan = await plan_pull(acting.models, "org/model")
    await pulls.start_pull(acting, plan, ended)
    with pytest.raises(WispError, match="already being pulled"):
        await pulls.start_pull(acting, plan, ended)
    assert await pulls.cancel_pulls(acting) == ["org/model"]
    hub.resume.set()
    await pulls.start_pull(acting, plan, ended)
    await until(lambda: len(endings) == 2)
    assert endings == ["cancelled", "fetched"]


async def test_an_mlx_pull_links_the_model_and_leaves_out_code(acting, hub, home, checkpoint):
    (checkpoint / "model.py").write_text("code")
    hub.publish("mlx-community/tiny", checkpoint)
    pulled = await pulls.pull(acting, "mlx-community/tiny", Answers(publisher="refused"))
    assert (pulled.model, pulled.link) == ("mlx:mlx-community/tiny", "created")
    assert {file.suffix for file in (home.models / "mlx" / "tiny").iterdir()} == {".json", ".safetensors"}
    assert Capability.TOOLS in (await inventory.list_models(acting.models)).find("mlx:tiny").capabilities


async def test_the_first_use_names_the_models_of_a_server_that_already_runs(acting, hub):
    pytest.importorskip("xllamacpp")
    hub.down, reports = True, []
    with pytest.raises(ModelUnavailable):
        await acting.models.open("system", reports.append)
    assert f"wisp config set model {MODEL}" in reports[0].text


def test_the_command_lists_for_a_pipe_and_as_json(configured):
    rows = [line.split("\t") for line in run_wisp("models").stdout.splitlines()]
    assert (rows[0][0], rows[-1][0], len(rows[0])) == ("system*", MODEL, len(inventory.HEADINGS))
    assert json.loads(run_wisp("models", "list", "--json").stdout)["models"][-1]["usable"]


def test_a_pull_asks_on_a_terminal_and_is_refused_without_one(configured, home):
    assert run_wisp("models", "pull", "org/model").returncode == 64
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"o\ny\n")
    done = subprocess.run([WISP, "models", "pull", "org/model"], stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "not a trusted publisher" in done.stderr and "-m gguf:org/model" in done.stdout
    assert [entry["details"]["outcome"] for entry in logged(home) if entry["kind"] == "model.pull"] == ["fetched"]


async def test_system_can_be_pulled_ahead_of_time(acting, hub, home, puppet):
    pytest.importorskip("xllamacpp")
    repository, quantisation = candidates(home)[0].split(":")
    hub.repositories[repository] = {f"m-{quantisation}.gguf": puppet.read_bytes()}
    assert repository in await pulls.pull_system(acting)
    await acting.models.open("system", download=False)


def test_a_misspelt_default_is_refused_and_a_path_is_made_absolute(home, project):
    refused = run_wisp("config", "set", "model", "olama:x")
    assert refused.returncode == 64 and "did you mean ollama:x" in refused.stderr
    run_wisp("config", "set", "model", "./a.gguf", cwd=project)
    assert load(home).settings.model == f"gguf:{project}/a.gguf"
