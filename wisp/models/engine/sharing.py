"""The files through which every wisp process finds, uses and stops the one engine of a model.

The engine holds a lock on its record for as long as it lives, and clients share a lock on `busy` during each request.
The kernel frees a lock when its holder dies, so neither can go stale.
"""

import fcntl
import hashlib
import os
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

import trio
from attrs import frozen

from wisp import __version__
from wisp.base.filesystem import open_private, private_folder
from wisp.base.wire import Malformed, from_json, parse
from wisp.models.description import Memory

POLL_SECONDS = 0.05
BATCH = 8
"""The most samples that an engine writes at once."""

_GRACE_SECONDS = 2
_MOST_PREFIX_BYTES = 1 << 30
_ROOM_BESIDE_WEIGHTS = 2 << 30


@frozen
class EngineLaunch:
    """What an engine is started with. A running engine that was started with any other value is replaced.

    `changed` is when the model's file last changed. A `window` of `None` is sized as the engine starts. `prepared` is
    the folder in which the runtime keeps its own form of the weights.

    Other versions of wisp read this from the engine's record, so add fields but never remove one.
    """

    runtime: Literal["llama.cpp", "openvino", "mlx", "apple"]
    model: str
    idle_seconds: int
    changed: int = 0
    bytes: int = 0
    window: int | None = None
    threads: int | None = None
    cache_mib: int | None = None
    server_path: str | None = None
    version: str = __version__
    prepared: str | None = None

    @property
    def can_do_without_gpu(self) -> bool:
        """Whether the runtime tries a GPU, and can be told not to."""
        return self.runtime == "llama.cpp"


@frozen
class RunningEngine:
    """The content of an engine's record. `pid` is also the id of the engine's process group."""

    pid: int
    started: float
    launch: EngineLaunch


@frozen
class EngineFiles:
    """The files of one model's engine. They are named after its `record`, which holds a `RunningEngine`."""

    record: Path

    @classmethod
    def of(cls, folder: Path, launch: EngineLaunch) -> Self:
        key = hashlib.sha256(os.fsencode(f"{launch.runtime} {launch.model}")).hexdigest()[:12]
        return cls(private_folder(folder) / f"{key}.json")

    @classmethod
    def of_running(cls, folder: Path) -> list[Self]:
        """List the files of each live engine, the longest unused first."""
        engines = (cls(record) for record in folder.glob("*.json"))
        return sorted((files for files in engines if files.is_alive), key=lambda files: -files.idle_seconds)

    @property
    def socket(self) -> Path:
        return self.record.with_suffix(".sock")

    @property
    def log(self) -> Path:
        return self.record.with_suffix(".log")

    @property
    def progress(self) -> Path:
        """The file in which a starting engine says how far it has got."""
        return self.record.with_suffix(".progress")

    @property
    def busy(self) -> Path:
        """The file that clients lock during a request. Its time of change is when the last request ended."""
        return self.record.with_suffix(".busy")

    @property
    def is_alive(self) -> bool:
        return _is_held(self.record, fcntl.LOCK_SH)

    @property
    def is_busy(self) -> bool:
        return _is_held(self.busy, fcntl.LOCK_EX)

    @property
    def idle_seconds(self) -> float:
        with suppress(FileNotFoundError):
            return time.time() - self.busy.stat().st_mtime
        return 0

    @property
    def running(self) -> RunningEngine | None:
        """The engine's record. It is `None` if there is no engine, and for a moment while one starts."""
        try:
            if not self.is_alive:
                return None
            return from_json(parse(self.record.read_bytes()), RunningEngine)
        except (FileNotFoundError, Malformed):
            return None


def try_lock(path: Path, mode: int) -> BinaryIO | None:
    """Open and lock a file, or return `None` if another lock is in the way. Closing the file unlocks it."""
    file = open(path, "ab", opener=open_private)  # noqa: SIM115
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _is_held(path: Path, mode: int) -> bool:
    if lock := try_lock(path, mode):
        lock.close()
    return lock is None


@asynccontextmanager
async def lease(files: EngineFiles, launch: EngineLaunch) -> AsyncIterator[None]:
    """Mark the engine as busy during the block.

    An engine of another version, or with other settings, is first stopped as soon as it is idle.
    """
    while (running := files.running) and running.launch != launch:
        if not await stop_if_idle(files):
            await trio.sleep(POLL_SECONDS)
    if not files.is_alive:
        await _make_room(files.record.parent, launch.bytes + _ROOM_BESIDE_WEIGHTS)
    with await _shared_lock(files.busy) as lock:
        try:
            yield
        finally:
            os.utime(lock.fileno())


async def stop(files: EngineFiles) -> None:
    """Stop the engine, whatever it is doing.

    SIGTERM comes first, since the process that started the engine would take SIGKILL for a lack of memory.
    """
    running = files.running
    for number in (signal.SIGTERM, signal.SIGKILL):
        if running and files.running == running:
            with suppress(ProcessLookupError):
                os.killpg(running.pid, number)
            with trio.move_on_after(_GRACE_SECONDS):
                while files.running == running:  # noqa: ASYNC110
                    await trio.sleep(POLL_SECONDS)


def forget_oldest_prefixes(folder: Path) -> None:
    """Remove the least recently used prompt prefixes until the rest fit their limit. The newest always stays."""
    with suppress(FileNotFoundError):
        newest_first = sorted(folder.glob("*.prefix"), key=lambda file: file.stat().st_mtime, reverse=True)
        total = 0
        for file in newest_first:
            total += file.stat().st_size
            if total > _MOST_PREFIX_BYTES and file != newest_first[0]:
                file.unlink()


async def stop_if_idle(files: EngineFiles) -> bool:
    """Stop the engine unless a request is under way, and say whether it was idle."""
    if lock := try_lock(files.busy, fcntl.LOCK_EX):
        with lock:
            await stop(files)
    return lock is not None


async def _make_room(folder: Path, needed: int) -> None:
    """Stop idle engines until `needed` bytes of memory are free, as when someone tries one model after another."""
    for other in EngineFiles.of_running(folder):
        if Memory.now().free < needed:
            await stop_if_idle(other)


async def _shared_lock(path: Path) -> BinaryIO:
    while not (lock := try_lock(path, fcntl.LOCK_SH)):  # noqa: ASYNC110
        await trio.sleep(POLL_SECONDS)
    return lock
