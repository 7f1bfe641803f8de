"""Downloads, against a hub of our own."""

import os
import random
import shutil
import ssl
import subprocess
from contextlib import asynccontextmanager

import pytest
import trio
import trustme
from attrs import evolve
from huggingface_hub import try_to_load_from_cache

from tests.support.cli import WISP
from tests.support.commands import until
from tests.support.hub import Hub
from tests.support.models import running
from wisp.base.errors import WispError
from wisp.config.models import EngineSettings
from wisp.config.settings import Settings
from wisp.models.engine.gguf import ranked
from wisp.models.engine.system import candidates
from wisp.models.engine.weights import gguf_files, installed, obtain
from wisp.models.hub import cache_folder
from wisp.models.protocol import ModelUnavailable, Note, Progress, ignore
from wisp.models.registry import open_models

MIB = 1 << 20
WEIGHTS = random.Random(0).randbytes(3 * MIB)


@pytest.fixture
def wisp(home, hub):
    """Opens what one wisp process would hold, as a function that gets the weights of a source."""
    hub.repositories["org/model"] = {"m-Q4_K_M.gguf": WEIGHTS, "m-Q8_0.gguf": b"other", "run.py": b"code"}

    @asynccontextmanager
    async def process():
        async with open_models(Settings(), home) as models:
            host = await models.host()
            yield lambda report=ignore, source="org/model": obtain(source, host, report, True)

    return process


def notes(reports):
    return [report.text for report in reports if isinstance(report, Note)]


async def interrupt(get, after_bytes):
    with trio.CancelScope() as scope:
        await get(lambda report: isinstance(report, Progress) and report.done >= after_bytes and scope.cancel())
    assert scope.cancelled_caught


async def test_the_first_use_tells_size_and_place_and_later_ones_touch_no_network(wisp, hub):
    reports = []
    async with wisp() as get:
        file = await get(reports.append)
    assert file.read_bytes() == WEIGHTS and hub.sent == len(WEIGHTS)
    assert "3.0 MiB" in reports[0].text and str(cache_folder()) in reports[0].text
    done = [report.done for report in reports[1:]]
    assert done == sorted(done) and done[-1] == reports[-1].total
    assert try_to_load_from_cache("org/model", file.name, cache_folder()) == str(file)

    hub.requests.clear()
    async with wisp() as get:
        assert await get() == file
    assert hub.requests == []


@pytest.mark.parametrize(("ignores_ranges", "sent"), [(False, 3 * MIB), (True, 5 * MIB)])
async def test_an_interrupted_download_resumes(wisp, hub, ignores_ranges, sent):
    hub.pause_at, hub.ignores_ranges = 2 * MIB, ignores_ranges
    async with wisp() as get:
        await interrupt(get, 2 * MIB)
    hub.pause_at, reports = None, []
    async with wisp() as get:
        assert (await get(reports.append)).read_bytes() == WEIGHTS
    assert hub.sent == sent and "the last 1.0 MiB of 3.0 MiB" in reports[0].text


async def test_a_dropped_connection_is_taken_up_again(wisp, hub):
    hub.drop_at = MIB
    async with wisp() as get:
        assert (await get()).read_bytes() == WEIGHTS


async def test_a_download_outlives_its_caller(wisp, hub):
    hub.pause_at = MIB
    async with wisp() as get:
        await interrupt(get, MIB)
        hub.resume.set()
        await until(lambda: list(cache_folder().glob("*/snapshots/*/*.gguf")))


async def test_two_at_once_download_one_copy(wisp, hub):
    hub.pause_at, first, second = MIB, [], []
    async with wisp() as get, wisp() as other_get, trio.open_nursery() as nursery:
        nursery.start_soon(get, first.append)
        nursery.start_soon(other_get, second.append)
        await until(lambda: len(first) > 1 and len(second) > 1)
        hub.resume.set()
    assert hub.sent == len(WEIGHTS)


async def test_a_damaged_download_is_not_kept(wisp, hub):
    hub.corrupt = True
    async with wisp() as get:
        with pytest.raises(WispError, match="arrived damaged"):
            await get()
        hub.corrupt = False
        assert (await get()).read_bytes() == WEIGHTS


async def test_a_stale_token_does_not_stop_a_public_download(wisp, hub):
    hub.stale_tokens.add("test-token")
    async with wisp() as get:
        assert (await get()).read_bytes() == WEIGHTS


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_download_trusts_the_systems_certificates_and_no_others(is_installed, home, hub, tmp_path):
    """The command alone sees a system whose bundle is replaced, as a company's would be."""
    bundle = os.path.realpath(ssl.get_default_verify_paths().openssl_cafile)
    if not (shutil.which("bwrap") and os.path.isfile(bundle)):
        pytest.skip("it needs bubblewrap, and the system's certificates in one file")
    company = trustme.CA()
    (company if is_installed else trustme.CA()).cert_pem.write_to_path(tmp_path / "bundle")
    system = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", tmp_path / "bundle", bundle]
    with Hub(company) as secure:
        secure.repositories["org/model"] = {"m-Q4_K_M.gguf": WEIGHTS}
        plain = {name: value for name, value in os.environ.items() if not name.startswith("SSL_CERT")}
        command, environment = [*system, WISP, "-m", "gguf:org/model", "Hi"], plain | {"HF_ENDPOINT": secure.url}
        result = subprocess.run(command, env=environment, input="", capture_output=True, text=True)
    assert secure.sent == len(WEIGHTS) * is_installed, result.stderr
    assert ("certificate" in result.stderr) != is_installed


async def test_a_good_token_opens_a_private_repository(wisp, hub):
    hub.private.add("org/model")
    async with wisp() as get:
        assert (await get()).read_bytes() == WEIGHTS


async def test_a_checkpoint_is_converted_to_the_quantisation_asked_for(wisp, hub, home, checkpoint):
    hub.publish("org/small", checkpoint)
    async with wisp() as get:
        usual, asked = await get(source="org/small"), await get(source="org/small:q4_0")
    assert (usual.name, asked.name) == ("org--small.Q8_0.gguf", "org--small.Q4_0.gguf")
    assert asked.stat().st_size < usual.stat().st_size
    assert dict(installed(home)) == {"org/small": asked, "org/small:Q8_0": usual}


async def test_a_full_disk_is_refused_before_the_download(wisp, hub, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    async with wisp() as get:
        with pytest.raises(ModelUnavailable, match=r"1\.0 MiB is free; make room"):
            await get()
    assert hub.sent == 0


async def test_a_missing_quantisation_names_those_on_offer(wisp):
    async with wisp() as get:
        with pytest.raises(ModelUnavailable, match="it offers Q4_K_M, Q8_0"):
            await get(source="org/model:Q2_K")


async def test_an_unknown_architecture_is_refused_before_its_weights_are_fetched(wisp, hub):
    config = b'{"model_type": "mamba"}'
    hub.repositories["org/odd"] = {"config.json": config, "tokenizer_config.json": b"{}", "model.safetensors": WEIGHTS}
    async with wisp() as get:
        with pytest.raises(ModelUnavailable, match="use a GGUF of org/odd"):
            await get(source="org/odd")
    assert hub.sent == len(config)


async def test_a_cancelled_conversion_leaves_no_process_and_no_file(wisp, home, checkpoint):
    async with wisp() as get, trio.open_nursery() as nursery:
        nursery.start_soon(get, ignore, str(checkpoint))
        await until(lambda: running("wisp.models.engine.convert"))
        nursery.cancel_scope.cancel()
    assert not running("wisp.models.engine.convert")
    assert {file.suffix for file in (home.models / "gguf").iterdir()} == {".lock"}


async def test_system_passes_over_what_is_refused_or_will_not_load_and_remembers(home, no_servers, hub, checkpoint):
    pytest.importorskip("xllamacpp")
    broken, *refused, last = candidates(home)
    repository, quantisation = broken.split(":")
    hub.repositories[repository] = {f"m-{quantisation}.gguf": b"damaged"}
    hub.publish(last, checkpoint)
    reports = []
    async with open_models(no_servers, home) as models:
        with pytest.raises(ModelUnavailable, match="wisp models pull system"):
            await models.open("system", download=False)
        assert hub.requests == []
        assert (await models.open("system", reports.append)).info.name == "system"
        hub.requests.clear()
        await models.open("system")
    assert hub.requests == []
    said = notes(reports)
    assert "not a GGUF file" in said[1]
    assert sum("the hub refused" in note for note in said) == len(refused)
    assert candidates(home) == [last]


async def test_a_fault_of_the_machine_downloads_one_model_and_is_held_against_none(
    home, no_servers, hub, puppet, tmp_path
):
    for source in (before := candidates(home)):
        hub.repositories[source.partition(":")[0]] = {"m-Q4_K_M.gguf": puppet.read_bytes()}
    server = tmp_path / "llama-server"
    server.write_text("#!/bin/sh\necho 'error loading model: unable to allocate CPU buffer'; exit 1\n")
    server.chmod(0o755)
    async with open_models(evolve(no_servers, engine=EngineSettings(server_path=str(server))), home) as models:
        with pytest.raises(ModelUnavailable, match="unable to allocate"):
            await models.open("system")
    assert hub.sent == puppet.stat().st_size and candidates(home) == before


async def test_a_hub_that_is_down_is_not_held_against_a_model(home, no_servers, hub):
    pytest.importorskip("xllamacpp")
    hub.down, before = True, candidates(home)
    async with open_models(no_servers, home) as models:
        with pytest.raises(ModelUnavailable, match="check the network"):
            await models.open("system")
    assert candidates(home) == before


def test_a_small_machine_gets_small_models():
    assert "4B" in ranked(16 << 30)[0]
    assert ranked(4 << 30) and not any("4B" in source for source in ranked(4 << 30))


@pytest.mark.parametrize(
    ("names", "quantisation", "chosen"),
    [
        (["m-F16.gguf", "m.q4_k_m.gguf", "m-Q8_0.gguf"], "", ["m.q4_k_m.gguf"]),
        (["m-BF16.gguf", "m-F16.gguf", "mmproj-F16.gguf"], "f16", ["m-F16.gguf"]),
        (["m-Q4_K_M.gguf"], "Q4_K", []),
        (["only.gguf"], "", ["only.gguf"]),
        (["a.gguf", "b.gguf"], "b.gguf", ["b.gguf"]),
        (["Q8/m-Q8_0-00001-of-00002.gguf"], "Q8_0", []),
        (["m-00002-of-00002.gguf", "m-00001-of-00002.gguf"], "", ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]),
    ],
)
def test_the_choice_of_files(names, quantisation, chosen):
    assert gguf_files(names, quantisation) == chosen
