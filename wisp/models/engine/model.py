"""A model whose server is an engine process. Its reading of the instructions is kept on disk, for a cold start."""

import hashlib
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from attrs import asdict, evolve, frozen

from wisp.audit.events.turns import Usage
from wisp.base.text import byte_size, encode
from wisp.base.wire import Json, compact, short_id
from wisp.config.models import Sampling
from wisp.models.engine.actor import Ensure, StoppedAtStart
from wisp.models.engine.sharing import COMPACT_JSON, EngineFiles, EngineLaunch, RunningEngine, lease
from wisp.models.protocol import (
    Capability,
    Completion,
    Fragment,
    ModelError,
    ModelInfo,
    ModelRequest,
    Progress,
    Report,
    User,
    ignore,
)
from wisp.models.registry import BackendServices
from wisp.models.servers.chat import ChatModel
from wisp.models.servers.http import CutShort, Server, Unreachable
from wisp.models.servers.llamacpp import Properties, dialect, read_properties

_SHORTEST_BYTES = 300
_MOST_BYTES_ON_DISK = 1 << 30

logger = logging.getLogger(__name__)


@frozen
class EngineModel:
    info: ModelInfo
    host: BackendServices
    launch: EngineLaunch
    think: bool | None
    sampling: Sampling = Sampling()
    markers: frozenset[str] = frozenset()

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        async with _engine_for(self.host, self.launch) as (server, running):
            model = ChatModel(self.info, server, "engine", self._dialect, self.markers)
            keeps_prefixes = self.launch.runtime == "llama.cpp"
            just_read = await prime(model, request, running, self.host.home.engine) if running and keeps_prefixes else 0
            completion = await model.generate(request, emit)
        # What was read a moment ago for this very request does not count as cached.
        usage = completion.usage and evolve(completion.usage, cached=max(0, completion.usage.cached - just_read))
        return evolve(completion, usage=usage)

    def _dialect(self, request: ModelRequest) -> Json:
        sampling = evolve(self.sampling, temperature=None) if request.temperature is not None else self.sampling
        fields = dialect(self.think, request) | asdict(sampling, filter=lambda _, value: value is not None)
        may_think = Capability.THINKING in self.info.capabilities and (
            self.think if request.think is None else request.think
        )
        built_in = self.launch.runtime == "llama.cpp" and not self.launch.server_path
        if request.schema and built_in and not may_think and (grammar := _compact_grammar(request.schema)):
            fields |= {"grammar": grammar, "response_format": None}
        return fields


def _compact_grammar(schema: Json) -> str | None:
    """llama.cpp's own reading of a schema lets the model pad with blank lines, which doubles the tokens."""
    text = compact(schema | {"x-guidance": COMPACT_JSON})
    # llguidance fails without a word on a broken reference, or on a pattern that looks around.
    return None if '"$ref"' in text or "(?" in text else f"%llguidance {{}}\nstart: %json {text}"


async def load(host: BackendServices, launch: EngineLaunch, name: str, report: Report) -> Properties:
    if not EngineFiles.of(host.home.engine, launch).is_alive:
        report(Progress(f"loading {name}"))
    async with _engine_for(host, launch) as (server, _):
        return await server.fetch("/props", read_properties)


@asynccontextmanager
async def _engine_for(
    host: BackendServices, launch: EngineLaunch
) -> AsyncIterator[tuple[Server, RunningEngine | None]]:
    files = EngineFiles.of(host.home.engine, launch)
    async with lease(files, launch):
        try:
            socket = await _socket_of(host, Ensure(files, launch))
        except StoppedAtStart:
            if launch.runtime != "llama.cpp":
                raise
            # A GPU's driver may as well crash as give an error, so the cause is not looked into.
            socket = await _socket_of(host, Ensure(files, launch, use_gpu=False))
        try:
            yield Server("the engine", "http://localhost", "engine", "try again", socket=socket), files.running
        except (CutShort, Unreachable) as error:
            raise ModelError(
                "the engine died or was stopped, perhaps for lack of memory; it starts again for the next prompt"
            ) from error


async def _socket_of(host: BackendServices, ensure: Ensure) -> str:
    while not (socket := await host.engine.ask(ensure)):
        pass
    return socket


async def prime(model: ChatModel, request: ModelRequest, running: RunningEngine, folder: Path) -> int:
    """Have the engine hold the part of `request` that every conversation shares. No conversation reaches the disk.

    Returns how many tokens it had to read for that.
    """
    messages = (*request.messages[: request.examples], User("."))
    fixed = evolve(request, messages=messages, schema=None, think=False, max_tokens=1, temperature=0, must_call=False)
    if byte_size(text := compact(fixed)) < _SHORTEST_BYTES:
        return 0
    file = folder / f"{hashlib.sha256(encode(compact(running.launch) + text)).hexdigest()[:24]}.prefix"
    try:
        if not file.exists():
            return await _save(model, fixed, file)
        if file.stat().st_mtime < running.started:
            await _restore(model, file)
    except (ModelError, OSError):  # It only saves time, and the request itself reports a fault that matters.
        logger.info("the prefix %s could not be kept or read", file.name, exc_info=True)
        file.unlink(missing_ok=True)
    return 0


async def _save(model: ChatModel, fixed: ModelRequest, file: Path) -> int:
    usage = (await model.generate(fixed)).usage or Usage()
    part = file.with_name(f"{short_id()}.prefix")
    try:
        saved = await model.server.fetch(
            "/slots/0?action=save", lambda reply: reply["n_saved"], {"filename": part.name}
        )
        # Otherwise another client's request came in between.
        if usage.input <= saved <= usage.input + usage.output:
            part.replace(file)
    finally:
        part.unlink(missing_ok=True)
    _forget_oldest(file.parent)
    return usage.input - usage.cached


async def _restore(model: ChatModel, file: Path) -> None:
    # Restoring overwrites what the engine last read, whereas an unrelated prompt makes it move that to its cache.
    await model.server.fetch("/completion", dict, {"prompt": ".", "n_predict": 1})
    await model.server.fetch("/slots/0?action=restore", dict, {"filename": file.name})
    os.utime(file)


def _forget_oldest(folder: Path) -> None:
    total = 0
    with suppress(FileNotFoundError):
        for number, file in enumerate(sorted(folder.glob("*.prefix"), key=lambda file: -file.stat().st_mtime)):
            total += file.stat().st_size
            if number and total > _MOST_BYTES_ON_DISK:
                file.unlink()
