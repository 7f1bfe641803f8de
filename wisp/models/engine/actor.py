"""The actor that starts an engine process when a model has none, and again when it has died."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import trio
from attrs import define, field, frozen

from actors import Actor, Later, Request
from wisp.base.filesystem import open_private
from wisp.base.text import decode, encode, shorten
from wisp.base.wire import compact
from wisp.models.engine.sharing import POLL_SECONDS, EngineFiles, EngineLaunch, RunningEngine, try_lock
from wisp.models.protocol import ModelUnavailable

_LONGEST_SOCKET_PATH = 100
_PATIENCE_SECONDS = 60
_FAULT_OF_THE_MACHINE = re.compile(r"alloc|memory|mmap|backend|device|failed to open|read error", re.IGNORECASE)

Process = subprocess.Popen[bytes]


class WillNotLoad(ModelUnavailable):
    """The model's file is at fault, so another model may load."""


class StoppedAtStart(ModelUnavailable):
    """The machine or the engine is at fault, so no other model would load either."""


class ShortOfRoom(StoppedAtStart):
    """The engine lacked memory or disk, or was stopped, so another try may succeed."""


@define
class Engine(Actor):
    """Owns the engine processes that this wisp has started. Their files are in `folder`."""

    folder: Path
    started: list[Process] = field(factory=list)
    _folder_descriptor: int | None = None

    def start(self, files: EngineFiles, launch: EngineLaunch, use_gpu: bool) -> Process | None:
        """Start an engine for the model, or return `None` if it already has one."""
        record = try_lock(files.record, fcntl.LOCK_EX)
        if not record:
            return None
        with record, open(files.log, "wb", opener=open_private) as log:
            record.truncate(0)
            files.socket.unlink(missing_ok=True)
            files.progress.unlink(missing_ok=True)
            arguments = compact(launch), files.record.name, "gpu" if use_gpu else "processor"
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wisp.models.engine.host", *arguments],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[record.fileno()],
                start_new_session=True,
            )
            record.write(encode(compact(RunningEngine(process.pid, time.time(), launch))))
        self.started = [*(earlier for earlier in self.started if earlier.poll() is None), process]
        return process

    def short_path(self, socket: Path) -> str:
        """Return a path to `socket` that is short enough to connect to, and that no other program could redirect."""
        if len(os.fsencode(socket)) <= _LONGEST_SOCKET_PATH:
            return str(socket)
        if sys.platform == "darwin":
            folder = self.folder.stat()
            return f"/.vol/{folder.st_dev}/{folder.st_ino}/{socket.name}"
        if self._folder_descriptor is None:
            self._folder_descriptor = os.open(self.folder, os.O_RDONLY)
        return f"/proc/self/fd/{self._folder_descriptor}/{socket.name}"

    async def close(self) -> None:
        """Let go of the engines. Each runs on until it has been idle for long enough."""
        for process in self.started:
            assert process.stdin
            process.stdin.close()
        if self._folder_descriptor is not None:
            os.close(self._folder_descriptor)


@frozen
class Ensure(Request[Engine, str | None]):
    """Start the model's engine if need be, and reply with its socket once it is ready.

    The reply is `None` if an engine that another process started has just ended, and the caller should then ask again.
    A load carries on when its caller is cancelled.
    """

    files: EngineFiles
    launch: EngineLaunch
    use_gpu: bool = True

    async def handle(self, engine: Engine, /) -> Later[str | None]:
        own = engine.start(self.files, self.launch, self.use_gpu)
        return Later(partial(self._wait, own, engine.short_path(self.files.socket)))

    async def _wait(self, own: Process | None, socket: str) -> str | None:
        while not await _is_ready(socket):
            await trio.sleep(POLL_SECONDS)
            if own is None and not self.files.is_alive:
                return None
            if own is not None and own.poll() is not None:
                raise _why_it_stopped(self.files.log, own.returncode)
        return socket


async def _is_ready(socket: str) -> bool:
    # Every session starts this actor, and one that opens no model should not wait for httpx to load.
    import httpx

    from wisp.models.servers.http import plain_local_client

    with trio.move_on_after(_PATIENCE_SECONDS):
        try:
            async with plain_local_client(timeout=None, socket=socket) as client:
                return (await client.get("http://localhost/health")).is_success
        except httpx.HTTPError:
            return False
    raise ModelUnavailable("the engine does not answer; wisp engine stop ends it, and the next prompt starts one")


def _why_it_stopped(log: Path, status: int) -> ModelUnavailable:
    """Make the error for an engine that ended before it was ready, from its log and its exit status."""
    lines = decode(log.read_bytes()).strip().splitlines() or [f"it ended with status {status}"]
    load_error = _load_error_in(lines)
    if load_error and not _FAULT_OF_THE_MACHINE.search(load_error):
        return WillNotLoad(shorten(load_error, 300))
    if status == -signal.SIGKILL:
        cause = "it was killed, most likely for lack of memory; close other programs, or lower engine.contextLength"
    elif status < 0:
        cause = f"it got the signal {signal.strsignal(-status)}"
    else:
        cause = shorten(load_error or lines[-1], 300)
    message = f"the engine stopped as it started ({cause}); see {log}"
    if status in (-signal.SIGKILL, -signal.SIGTERM, os.EX_TEMPFAIL):
        return ShortOfRoom(message)
    return StoppedAtStart(message)


def _load_error_in(lines: list[str]) -> str | None:
    """Find llama.cpp's reason for not loading a model."""
    for line in lines:
        reason = line.partition("error loading model: ")[2]
        if reason:
            return reason
    return None
