"""Runs one command: starts a warden for it, reads its output, and tells the warden when to stop it."""

import marshal
import os
import shutil
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen

import trio
from attrs import frozen

from wisp.audit.recorder import seconds_since
from wisp.base.tasks import open_nursery, run_by_size
from wisp.privacy.known import KnownSecrets
from wisp.shell import warden
from wisp.shell.output_buffer import Capture, Captured, Copy

# bash is not taken from the search path, where a command could have put one. Without it, `sh` is safe to use, since
# a line that the two would read differently needs approval.
_BASH_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/run/current-system/sw/bin")
_BASH = shutil.which("bash", path=":".join(_BASH_FOLDERS))
SHELL = (_BASH, "--norc", "-c") if _BASH else ("/bin/sh", "-c")

_CHUNK_BYTES = 64 << 10
_LARGEST_PIPE = 1 << 20
_PATIENCE_SECONDS = warden.GRACE_SECONDS + 1.5

# The real interpreter with no site folder: a virtual environment may lie where commands can write.
_WARDEN = (
    os.path.realpath(sys.executable),
    "-ISc",
    "import sys; sys.path.append(sys.argv[1]); from wisp.shell.warden import main; main()",
    str(Path(__file__).parents[2]),
)


@frozen
class Launch:
    """All that it takes to start a command."""

    argv: tuple[str, ...]
    directory: Path
    environment: Mapping[str, str]
    wrappers: int = 0  # Generations of the sandbox's own processes above the command's shell.
    ruleset: warden.Ruleset | None = None
    seccomp: bytes = b""
    local_sockets: bool = False  # The filter has the warden make them.
    reports_jobs: bool = False  # A wrapper writes to `warden.JOBS` if the command leaves processes behind.
    reviewed: tuple[str, ...] = ()  # git's controls, which are put back unless their changes are harmless.
    unwanted: tuple[str, ...] = ()  # Files that are set aside if they exist when the command has ended.
    copies: tuple[Copy | None, Copy | None] = (None, None)  # Of stdout and of stderr.
    secrets: KnownSecrets = KnownSecrets()  # Masked in both, and in their copies.


@frozen
class Ending:
    """How a command's processes ended, and what they printed."""

    exit_status: int  # A signal's number is negated.
    timed_out: bool
    seconds: float
    stdout: Captured
    stderr: Captured
    stopped_jobs: bool = False  # It left processes in the background.


async def execute(
    launch: Launch, seconds: float, kill: trio.Event, if_cancelled: Callable[[Ending], Awaitable[object]] | None = None
) -> Ending:
    """Run `launch` for at most `seconds`. However this ends, the command's processes have ended first.

    A cancelled call cannot return, so it hands what the command had done to `if_cancelled`.
    """
    await trio.lowlevel.checkpoint_if_cancelled()
    start = trio.current_time()
    stdout, stderr = (Capture(copy=copy, secrets=launch.secrets) for copy in launch.copies)
    stop = trio.Event()
    ended = trio.Event()
    limit = trio.move_on_after(seconds)
    ending: Ending | None = None

    async def supervise() -> None:
        nonlocal ending
        with trio.CancelScope(shield=True):
            status, stopped_jobs = await _supervise(launch, stdout, stderr, stop, kill)
            took = seconds_since(start)
            streams = await run_by_size(stdout.total + stderr.total, lambda: (stdout.result(), stderr.result()))
        timed_out = limit.cancelled_caught and status < 0
        ending = Ending(status, timed_out, took, *streams, stopped_jobs)
        ended.set()

    try:
        async with open_nursery() as nursery:
            nursery.start_soon(supervise)
            try:
                with limit:
                    await ended.wait()
            finally:
                stop.set()
    except BaseException:
        if ending and if_cancelled:
            await if_cancelled(ending)
        raise
    assert ending
    return ending


async def _supervise(
    launch: Launch, stdout: Capture, stderr: Capture, stop: trio.Event, kill: trio.Event
) -> tuple[int, bool]:
    """Have a warden run the command. Returns its exit status, and whether background jobs had to be stopped."""
    report = b""
    with _start_warden() as (process, connection):
        assert process.stdout and process.stderr
        pipes = {process.stdout.fileno(): stdout, process.stderr.fileno(): stderr}
        async with open_nursery() as helpers:
            for pipe, capture in pipes.items():
                os.set_blocking(pipe, False)
                helpers.start_soon(_read, pipe, capture)
            with suppress(ConnectionError):
                unsent = _order(launch)
                while unsent:
                    sent = await connection.send(unsent)
                    unsent = unsent[sent:]
                helpers.start_soon(_tell_when, stop, warden.STOP, connection, process)
                helpers.start_soon(_tell_when, kill, warden.KILL, connection, process)
                while more := await connection.recv(16):
                    report += more
            helpers.cancel_scope.cancel()
        # Read only what is there now: a process beyond the warden's reach may hold the pipes open for ever.
        for pipe, capture in pipes.items():
            with suppress(BlockingIOError):
                capture.feed(os.read(pipe, _LARGEST_PIPE))
            capture.close()
    if not report:  # The warden itself died.
        return process.returncode, False
    status, stopped_jobs = map(int, report.split())
    return status, bool(stopped_jobs)


@contextmanager
def _start_warden() -> Iterator[tuple[Popen[bytes], trio.socket.SocketType]]:
    """Start a warden, and give its process and the connection to it.

    Leaving the block waits for the process. That takes only a moment, since the connection ends as the warden exits.
    """
    ours, theirs = socket.socketpair()
    with trio.socket.from_stdlib_socket(ours) as connection:
        with theirs:
            process = Popen(_WARDEN, stdin=theirs.fileno(), stdout=PIPE, stderr=PIPE, cwd="/", start_new_session=True)
        with process, connection:
            yield process, connection


def _order(launch: Launch) -> bytes:
    """Encode `launch` for the warden, with its length in front."""
    order = marshal.dumps(
        {
            "argv": list(launch.argv),
            "directory": str(launch.directory),
            "environment": dict(launch.environment),
            "wrappers": launch.wrappers,
            "ruleset": launch.ruleset,
            "seccomp": launch.seccomp,
            "local_sockets": launch.local_sockets,
            "reports_jobs": launch.reports_jobs,
            "reviewed": launch.reviewed,
            "unwanted": launch.unwanted,
        }
    )
    return len(order).to_bytes(warden.LENGTH_BYTES) + order


async def _read(pipe: int, capture: Capture) -> None:
    while True:
        await trio.lowlevel.wait_readable(pipe)
        data = os.read(pipe, _CHUNK_BYTES)
        if not data:
            return
        capture.feed(data)


async def _tell_when(
    event: trio.Event, message: bytes, connection: trio.socket.SocketType, process: Popen[bytes]
) -> None:
    """Send `message` to the warden once `event` is set, and kill the warden if it then takes too long."""
    await event.wait()
    with suppress(OSError):
        await connection.send(message)
    await trio.sleep(_PATIENCE_SECONDS)
    process.kill()
