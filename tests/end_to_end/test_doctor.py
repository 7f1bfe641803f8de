"""Break one part at a time, and see that the doctor names it."""

import json
import sys

import pytest
import trio

from tests.support.cli import run_wisp
from tests.support.model_server import refusal
from wisp.faces.doctor import checks
from wisp.faces.doctor.command import CHECKS
from wisp.faces.doctor.runner import DoctorCheck, examine
from wisp.shell.sandboxes import landlock

QUICK_CHECKS = [check for check in CHECKS if check.name != "front end"]


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(autouse=True)
def no_coding_agents(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def healthy(home, model_server, project, monkeypatch):
    model_server.configure(home)
    model_server.script("Hello.")
    monkeypatch.chdir(project)
    return home


async def failures(checks=QUICK_CHECKS):
    findings = []
    well = await examine(checks, None, findings.append)
    failed = {finding.name: finding.detail for finding in findings if finding.ok is False}
    assert well == (not failed)
    return failed


def add_to_config(home, **settings):
    home.config_file.write_text(json.dumps(json.loads(home.config_file.read_text()) | settings))


def test_a_healthy_set_up_passes_having_really_tried_the_model(healthy, model_server):
    result = run_wisp("doctor")
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert [row[:2] for row in rows] == [["ok", check.name] for check in CHECKS]
    assert len(model_server.requests) == 1


def test_a_broken_config_is_named_and_the_rest_is_still_checked(healthy):
    healthy.config_file.write_text('{"model": ')
    result = run_wisp("doctor", "--json")
    findings = {finding["name"]: finding for finding in json.loads(result.stdout)}
    assert result.returncode == 1
    assert "not JSON at line 1" in findings["config"]["detail"]
    assert [findings[name]["ok"] for name in ("config", "model", "sandbox")] == [False, None, True]


async def test_a_new_machine_is_healthy_and_nothing_is_downloaded(home):
    assert await failures() == {}
    assert not list(home.root.rglob("*.gguf"))


async def test_mistyped_settings(healthy):
    add_to_config(healthy, aproval={})
    [(name, detail)] = (await failures()).items()
    assert name == "settings" and "did you mean approval?" in detail


async def test_a_server_that_lists_the_model_but_cannot_run_it(home, model_server):
    model_server.configure(home)
    model_server.script(refusal(500, "out of memory"))
    [(name, detail)] = (await failures()).items()
    assert name == "model" and "out of memory" in detail


async def test_a_window_too_small_to_work_in(healthy, model_server):
    model_server.window = 512
    assert "512 tokens" in (await failures())["context window"]


@pytest.mark.skipif(sys.platform != "linux", reason="breaks the Linux sandboxes")
async def test_no_sandbox_that_works(healthy, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(landlock, "landlock_version", lambda: 0)
    detail = (await failures())["sandbox"]
    assert "bwrap is not installed" in detail and "the kernel does not offer it" in detail
    assert "Install bubblewrap" in detail


@pytest.mark.parametrize(
    ("file", "check", "cause"),
    [
        ("approvals.json", "approvals", "not JSON"),
        ("output", "output store", "should be a folder"),
        ("transcripts/old.json", "saved transcripts", "is damaged"),
        ("facts.json", "facts store", "not JSON at line 1"),
        ("facts.json.unreadable-1", "facts store", "move it back"),
        ("pending", "pending approvals", "not a real folder"),
        ("logs", "audit log", "should be a folder"),
    ],
)
async def test_a_damaged_store_is_named_and_left_as_it_is(healthy, file, check, cause):
    (healthy.root / file).parent.mkdir(exist_ok=True)
    (healthy.root / file).write_text("{damaged")
    [(name, detail)] = (await failures()).items()
    assert name == check and cause in detail and str(healthy.root / file) in detail
    assert (healthy.root / file).read_text() == "{damaged"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS always has osascript")
async def test_a_desktop_whose_bus_does_not_answer(healthy, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":99")
    for variable in ("TERM", "TERM_PROGRAM", "KITTY_WINDOW_ID"):
        monkeypatch.delenv(variable, raising=False)
    assert "the session bus cannot be reached" in (await failures())["notify"]


async def test_a_mistyped_kind_of_fact(healthy):
    add_to_config(healthy, facts={"kinds": [{"name": "decison", "class": "dynamic"}]})
    assert "did you mean decision?" in (await failures())["subject kinds"]


async def test_a_front_end_that_does_not_start(healthy, tmp_path, monkeypatch):
    program = tmp_path / "wisp-tui"
    program.write_text("#!/bin/sh\necho No module named rich >&2; exit 1")
    program.chmod(0o755)
    monkeypatch.setattr(checks, "find_tui", lambda: str(program))
    assert "No module named rich" in (await failures(CHECKS))["front end"]


async def test_a_home_that_others_can_write(healthy):
    healthy.root.chmod(0o777)
    assert "chmod go-w" in (await failures())["home"]


async def test_a_check_that_crashes_or_hangs_does_not_stop_the_rest(home, autojump_clock):
    async def crash(_):
        raise KeyError("x")

    async def hang(_):
        await trio.sleep_forever()

    checks = (DoctorCheck("crash", crash), DoctorCheck("hang", hang))
    assert list(await failures(checks)) == ["crash", "hang"]
