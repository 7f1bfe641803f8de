"""The actor that owns every running command, and knows which sandbox works here."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Later, Request
from wisp.audit.events.commands import CommandOutcome
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import encode, shorten
from wisp.base.wire import short_id
from wisp.shell.confinement import SETTINGS, Confinement
from wisp.shell.output_buffer import Capture, Captured
from wisp.shell.process import Ending, Launch, execute
from wisp.shell.sandboxes.bubblewrap import Bubblewrap
from wisp.shell.sandboxes.landlock import Landlock
from wisp.shell.sandboxes.sandbox import Sandbox, Unavailable, launch_for
from wisp.shell.sandboxes.seatbelt import Seatbelt

if TYPE_CHECKING:
    from wisp.shell.diagnosis import Diagnosis

_PROBE_SECONDS = 30
_AUDITED_BYTES = 4096

_CANDIDATES: tuple[Sandbox, ...]
if sys.platform == "darwin":
    _CANDIDATES = (Seatbelt(),)
    _REMEDY = "Start wisp outside any other sandbox"
else:
    _CANDIDATES = (Bubblewrap(), Landlock())
    _REMEDY = "Install bubblewrap and let it make user namespaces, or start wisp outside any other sandbox"


class NoSandbox(WispError):
    """No sandbox works on this machine."""


@frozen
class SandboxChoice:
    sandbox: Sandbox
    passed_over: tuple[str, ...]  # Why each better one was not taken.


@define
class CommandRunner(Actor):
    """Runs all of a process's commands, so that they can be killed together. `candidates` come best first."""

    candidates: tuple[Sandbox, ...] = _CANDIDATES
    choice: SandboxChoice | None = field(default=None, init=False)
    kill: trio.Event = field(factory=trio.Event, init=False)


@frozen
class ChooseSandbox(Request[CommandRunner, SandboxChoice]):
    """Find the first sandbox that really confines a command here, and remember it. Raises `NoSandbox`."""

    confinement: Confinement

    async def handle(self, runner: CommandRunner, /) -> SandboxChoice | Later[SandboxChoice]:
        if runner.choice:
            return runner.choice
        candidates, address = runner.candidates, runner.address

        async def choose() -> SandboxChoice:
            choice = await _choose(candidates, self.confinement)
            await address.ask(_KeepChoice(choice))
            return choice

        return Later(choose)


@frozen
class _KeepChoice(Request[CommandRunner, None]):
    choice: SandboxChoice

    async def handle(self, runner: CommandRunner, /) -> None:
        runner.choice = self.choice


@frozen
class OutcomeLog:
    """Audits a command's end. `known` has the fields that are known before it starts. `private` output is left out."""

    audit: Recorder
    known: CommandOutcome
    private: bool

    async def record(self, ending: Ending, *, diagnosis: "Diagnosis | None" = None, stopped: bool = False) -> None:
        stdout, stderr = _excerpt(ending.stdout), _excerpt(ending.stderr)
        outcome = evolve(
            self.known,
            exit_status=ending.exit_status,
            timed_out=ending.timed_out,
            truncated=stdout.cut or stderr.cut,
            stdout="" if self.private else stdout.text,
            stderr="" if self.private else stderr.text,
            seconds=ending.seconds,
            stopped=stopped or None,
            sandbox_refusal=diagnosis.verdict if diagnosis else None,
            sandbox_paths=diagnosis.paths if diagnosis and diagnosis.paths else None,
        )
        await self.audit.record(outcome)


@frozen
class Run(Request[CommandRunner, Ending]):
    """Run a command for at most `seconds`.

    A caller that is cancelled gets no reply, so the runner then audits the command's end in `log`.
    """

    launch: Launch
    seconds: float
    log: OutcomeLog | None = None

    async def handle(self, runner: CommandRunner, /) -> Later[Ending]:
        if_cancelled = partial(self.log.record, stopped=True) if self.log else None
        return Later(partial(execute, self.launch, self.seconds, runner.kill, if_cancelled))


@frozen
class KillAll(Request[CommandRunner, None]):
    """Kill every command that is running or being stopped, with no grace."""

    async def handle(self, runner: CommandRunner, /) -> None:
        runner.kill.set()
        runner.kill = trio.Event()


async def _choose(candidates: tuple[Sandbox, ...], confinement: Confinement) -> SandboxChoice:
    failures: list[str] = []
    for sandbox in candidates:
        try:
            await _probe(sandbox, confinement)
        except (Unavailable, OSError) as error:
            failures.append(f"{sandbox.name}: {error}")
        else:
            return SandboxChoice(sandbox, tuple(failures))
    raise NoSandbox(
        f"no sandbox works here ({'; '.join(failures)}). {_REMEDY}. "
        f"To run commands unconfined, set {SETTINGS}.enabled to false in config.json."
    )


async def _probe(sandbox: Sandbox, confinement: Confinement) -> None:
    """Raise `Unavailable` unless `sandbox` runs a command and refuses its write. Being installed proves nothing."""
    forbidden = confinement.home.root / f"probe-{short_id()}"
    line = f"(: > {shlex.quote(str(forbidden))}) 2>/dev/null; exit 0"
    launch = await trio.to_thread.run_sync(launch_for, line, Path("/"), confinement, sandbox)
    ending = await execute(launch, _PROBE_SECONDS, trio.Event())
    if await trio.Path(forbidden).exists():
        await trio.Path(forbidden).unlink()
        raise Unavailable("it let a forbidden write through")
    if ending.exit_status != 0:
        complaint = shorten(" ".join(ending.stderr.text.split()), 200)
        raise Unavailable(complaint or f"exit status {ending.exit_status}")


def _excerpt(stream: Captured) -> Captured:
    capture = Capture(_AUDITED_BYTES)
    capture.feed(encode(stream.text))
    return capture.result()
