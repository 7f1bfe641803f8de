"""Running real commands in real sandboxes, and finding what they leave behind."""

import math
import secrets
import subprocess
from pathlib import Path

import psutil
import trio
from attrs import evolve, frozen

from wisp.shell.command_runner import Run
from wisp.shell.confinement import Confinement
from wisp.shell.diagnosis import diagnose
from wisp.shell.sandboxes.sandbox import launch_for


@frozen
class Box:
    """A runner with one sandbox, or none, and neither policy nor gate."""

    runner: object
    sandbox: object
    confinement: Confinement
    directory: Path

    async def run(self, line, seconds=math.inf, log=None):
        launch = launch_for(line, self.directory, self.confinement, self.sandbox)
        return await self.runner.ask(Run(launch, seconds, log))

    async def output(self, line):
        ending = await self.run(line)
        assert ending.exit_status == 0, ending.stdout.text + ending.stderr.text
        return ending.stdout.text.strip()

    async def fails(self, line):
        return (await self.run(line)).exit_status != 0

    async def diagnosis(self, line):
        return diagnose(line, await self.run(line), self.directory, self.confinement, self.sandbox)

    def with_settings(self, **changes):
        return evolve(self, confinement=evolve(self.confinement, settings=evolve(self.confinement.settings, **changes)))


def unique_sleep():
    """A long `sleep` that no other test runs."""
    return f"sleep 300.{secrets.randbelow(10**9)}"


def running(sleep):
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == sleep.split()]


async def until(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def git(directory, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always")
    command = ("git", "-C", directory, *identity, *arguments)
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def repository(directory):
    directory.mkdir(exist_ok=True)
    git(directory, "init", "-q")
    git(directory, "commit", "-q", "--allow-empty", "-m", "first")
    return directory
