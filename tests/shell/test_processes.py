"""How commands start and end, in each sandbox and in none."""

import os
import signal
import subprocess
import sys

import pytest
import trio

from tests.support.commands import git, repository, running, unique_sleep, until
from wisp.shell.command_runner import CommandRunner, KillAll

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets orphans be adopted")


@pytest.fixture(params=[*CommandRunner().candidates, None], ids=lambda each: each.name if each else "unconfined")
def sandbox(request):
    return request.param


async def test_status_and_streams_come_back_apart(box, project):
    ending = await box.run("pwd; echo problem >&2; exit 3")
    assert (ending.exit_status, ending.stdout.text, ending.stderr.text) == (3, f"{project}\n", "problem\n")
    assert not ending.timed_out


async def test_a_command_has_no_input_no_terminal_and_no_api_keys(box, monkeypatch):
    monkeypatch.setenv("WISP_LMSTUDIO_API_KEY", "private")
    monkeypatch.setenv("ORDINARY", "public")
    assert await box.output('cat; echo "$WISP_LMSTUDIO_API_KEY$ORDINARY"') == "public"
    assert await box.fails(": </dev/tty")


@linux
async def test_a_command_holds_three_descriptors_and_dies_of_a_broken_pipe(box):
    assert await box.output("ls /proc/$$/fd; :") == "0\n1\n2"
    assert (await box.run("yes | head -1")).stderr.text == ""


async def test_git_waits_for_no_editor_pager_or_password(box, project):
    git(repository(project), "config", "core.editor", "sleep 300")
    git(project, "config", "core.pager", "sleep 300")
    assert "first" in await box.output("git --paginate log")
    assert await box.fails("git -c user.name=a -c user.email=a@b commit --allow-empty")
    asked = await box.run("echo url=https://example.invalid | git -c credential.helper= credential fill")
    assert "terminal prompts disabled" in asked.stderr.text


@linux
async def test_background_children_neither_hold_the_call_nor_outlive_it(box):
    sleep = unique_sleep()
    assert await box.output(f"{sleep} & (setsid {sleep} &); (trap '' TERM; {sleep}) & sleep 0.1; echo done") == "done"
    assert not running(sleep)


async def test_the_time_limit_stops_a_command(box):
    sleep = unique_sleep()
    ending = await box.run(f"{sleep} | cat", seconds=0.2)
    assert (ending.timed_out, ending.exit_status) == (True, -signal.SIGTERM)
    assert not running(sleep)


async def cancelled(box, line, ready):
    endings = []

    class Log:
        async def record(self, ending, stopped):
            assert stopped
            endings.append(ending)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(box.run, line, 300, Log())
        await until(ready)
        nursery.cancel_scope.cancel()
    return endings[0]


@linux
async def test_cancelling_leaves_no_process_and_keeps_the_output_so_far(box):
    sleep = unique_sleep()
    ending = await cancelled(box, f"echo begun; (setsid {sleep} &); {sleep}", lambda: len(running(sleep)) == 2)
    assert not running(sleep)
    assert (ending.exit_status, ending.stdout.text, ending.timed_out) == (-signal.SIGTERM, "begun\n", False)


async def test_a_child_may_clean_up_after_its_shell_has_died(box, project):
    sleep = unique_sleep()
    await cancelled(box, f"(trap 'sleep 0.1; touch tidied; exit' TERM; {sleep} & wait) | cat", lambda: running(sleep))
    assert (project / "tidied").exists()


async def test_a_child_that_has_lost_its_parent_is_asked_to_stop_too(box, project):
    sleep = unique_sleep()
    line = f"( (trap ': > tidied; exit' TERM; {sleep} & wait) & ); {sleep}"
    await cancelled(box, line, lambda: len(running(sleep)) == 2)
    assert (project / "tidied").exists()


async def test_a_command_that_ignores_the_request_is_killed(box):
    sleep = unique_sleep()
    ending = await cancelled(box, f"trap '' TERM; {sleep}", lambda: running(sleep))
    assert ending.exit_status == -signal.SIGKILL
    assert not running(sleep)


async def test_kill_all_gives_no_grace_and_spares_later_commands(box, project):
    sleep = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(box.run, f"trap 'sleep 1; touch tidied' TERM; {sleep} & wait")
        await until(lambda: running(sleep))
        await box.runner.ask(KillAll())
    assert not running(sleep)
    assert not (project / "tidied").exists()
    assert await box.output("echo next") == "next"


@pytest.mark.parametrize("delay", [0, 0.005, 0.02, 0.04])
async def test_cancelling_while_it_starts_leaves_nothing(box, delay):
    sleep = unique_sleep()
    with trio.move_on_after(delay):
        await box.run(sleep)
    assert not running(sleep)


_DOOMED = """
import math, sys, trio
from pathlib import Path
from wisp.config.home import Home
from wisp.config.settings import SandboxSettings
from wisp.shell.confinement import confine
from wisp.shell.process import execute
from wisp.shell.command_runner import CommandRunner
from wisp.shell.sandboxes.sandbox import launch_for

sandbox = {each.name: each for each in CommandRunner().candidates}.get(sys.argv[1])
confinement = confine(SandboxSettings(writable_paths=()), Home.locate(), Path.cwd())
launch = launch_for(sys.argv[2], Path.cwd(), confinement, sandbox)
trio.run(execute, launch, math.inf, trio.Event())
"""


@linux
async def test_nothing_outlives_a_killed_wisp(box, project):
    sleep = unique_sleep()
    command = [sys.executable, "-c", _DOOMED, box.sandbox.name if box.sandbox else "", f"(setsid {sleep} &); {sleep}"]
    wisp = await trio.lowlevel.open_process(command, cwd=project, stdin=subprocess.DEVNULL)
    await until(lambda: len(running(sleep)) == 2)
    os.kill(wisp.pid, signal.SIGKILL)
    await wisp.wait()
    await until(lambda: not running(sleep))
