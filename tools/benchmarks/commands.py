"""What running a command through wisp costs, against starting the same shell directly.

tools/uv run python -m tools.benchmarks.commands
"""

import math
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

import trio

from actors import Address, spawn
from wisp.config.home import Home
from wisp.config.settings import SandboxSettings
from wisp.shell.command_runner import CommandRunner, Run
from wisp.shell.confinement import Confinement, confine
from wisp.shell.process import SHELL
from wisp.shell.sandboxes.sandbox import Sandbox, launch_for

ROUNDS = 15

Runner = Callable[[str], Awaitable[object]]


async def directly(line: str) -> None:
    await trio.run_process([*SHELL, line], stdin=subprocess.DEVNULL, capture_stdout=True, capture_stderr=True)


async def through_wisp(
    runner: Address[CommandRunner], confinement: Confinement, sandbox: Sandbox | None, line: str
) -> None:
    ending = await runner.ask(Run(launch_for(line, Path("/"), confinement, sandbox), math.inf))
    if ending.exit_status:
        raise SystemExit(ending.stderr.text)


async def milliseconds_to_run(run: Runner) -> float:
    start = trio.current_time()
    await run("true")
    return (trio.current_time() - start) * 1000


async def milliseconds_to_stop(run: Runner) -> float:
    with trio.move_on_after(0.15) as scope:
        await run("exec sleep 60")
    return (trio.current_time() - scope.deadline) * 1000


async def main(folder: Path) -> None:
    confinement = confine(SandboxSettings(writable_paths=()), Home.locate(), folder)
    actor = CommandRunner()
    async with spawn(actor) as runner:
        ways: dict[str, Runner] = {
            "shell alone": directly,
            "no sandbox": partial(through_wisp, runner, confinement, None),
        }
        ways |= {each.name: partial(through_wisp, runner, confinement, each) for each in actor.candidates}
        for title, measure in (("run `true`", milliseconds_to_run), ("stop `sleep`", milliseconds_to_stop)):
            times = {name: median([await measure(run) for _ in range(ROUNDS)]) for name, run in ways.items()}
            for name, time in times.items():
                print(f"{title:14}{name:12}{time:6.1f} ms{time / times['shell alone']:6.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        trio.run(main, Path(temporary))
