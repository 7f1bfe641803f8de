"""A model whose server is an engine process, which is started whenever a request finds none."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio
from attrs import asdict, evolve, frozen

from wisp.base.tasks import alongside
from wisp.base.wire import Json, Malformed, from_json, parse
from wisp.config.models import Sampling
from wisp.models.engine.actor import Ensure, StoppedAtStart
from wisp.models.engine.sharing import BATCH, EngineFiles, EngineLaunch, lease
from wisp.models.protocol import Completion, Fragment, ModelError, ModelInfo, ModelRequest, Progress, Report, ignore
from wisp.models.registry import BackendServices
from wisp.models.sampling import only_progress
from wisp.models.servers.chat_model import ChatModel
from wisp.models.servers.http import CutShort, Server, Unreachable
from wisp.models.servers.llamacpp import Properties, dialect, read_properties

_PROGRESS_SECONDS = 0.2


@frozen
class PreparedRequest:
    """A request and the API to send it to. The engine has just read `tokens_read` of its prompt, in preparation."""

    api: ChatModel
    request: ModelRequest
    tokens_read: int = 0


@frozen
class EngineModel:
    """A model of the engine that `launch` describes. `continues` says that it can go on with a reply that is begun."""

    info: ModelInfo
    host: BackendServices
    launch: EngineLaunch
    think: bool | None
    sampling: Sampling = Sampling()
    markers: frozenset[str] = frozenset()
    continues: bool = True

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        async with _engine_for(self.host, self.launch) as server:
            prepared = await self._prepare(self._api(server), request, emit)
            completion = await prepared.api.generate(prepared.request, emit)
        if not completion.usage:
            return completion
        # What was read a moment ago for this very request does not count as cached.
        cached = max(0, completion.usage.cached - prepared.tokens_read)
        return evolve(completion, usage=evolve(completion.usage, cached=cached))

    async def generate_many(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
    ) -> None:
        async with _engine_for(self.host, self.launch) as server:
            prepared = await self._prepare(self._api(server), request, only_progress(report))
            await prepared.api.generate_many(prepared.request, count, deliver, report)

    def _api(self, server: Server) -> ChatModel:
        return ChatModel(self.info, server, "engine", self._dialect, self.markers, self.continues, BATCH)

    def _dialect(self, request: ModelRequest) -> Json:
        sampling = asdict(self.sampling, filter=lambda _, value: value is not None)
        if request.temperature is not None:
            sampling.pop("temperature", None)
        return dialect(self.think, request) | sampling | self._runtime_fields(request)

    # These two suit the runtimes behind `bridge.py`. `LlamaModel` overrides them.

    def _runtime_fields(self, request: ModelRequest) -> Json:
        """Return the fields that wisp adds to llama-server's API."""
        fixed_messages = request.examples
        if request.system:
            fixed_messages += 1
        return {"pattern": request.pattern, "fixed_messages": fixed_messages}

    async def _prepare(
        self, api: ChatModel, request: ModelRequest, emit: Callable[[Fragment], None]
    ) -> PreparedRequest:
        """Do whatever the runtime needs before it is sent `request`."""
        return PreparedRequest(api, request)


async def load(host: BackendServices, launch: EngineLaunch, name: str, report: Report) -> Properties:
    """Start the engine if there is none, report how far it has got, and return what it says of its model."""
    files = EngineFiles.of(host.home.engine, launch)
    if not files.is_alive:
        report(Progress(f"loading {name}"))
    async with alongside(partial(_follow_start, files, report)), _engine_for(host, launch) as server:
        return await server.fetch("/props", read_properties)


async def _follow_start(files: EngineFiles, report: Report) -> None:
    """Report each change in a starting engine's progress, until cancelled."""
    shown = None
    while True:
        await trio.sleep(_PROGRESS_SECONDS)
        if not files.is_alive or files.socket.exists():
            continue
        with suppress(OSError, Malformed):  # The file is absent, or half written.
            progress = from_json(parse(files.progress.read_bytes()), Progress)
            if progress != shown:
                report(progress)
                shown = progress


@asynccontextmanager
async def _engine_for(host: BackendServices, launch: EngineLaunch) -> AsyncIterator[Server]:
    """Yield the server of an engine that is ready, and keep that engine from stopping during the block."""
    files = EngineFiles.of(host.home.engine, launch)
    async with lease(files, launch):
        try:
            socket = await _socket_of(host, Ensure(files, launch))
        except StoppedAtStart:
            if not launch.can_do_without_gpu:
                raise
            # A GPU's driver may as well crash as give an error, so the cause is not looked into.
            socket = await _socket_of(host, Ensure(files, launch, use_gpu=False))
        try:
            yield Server("the engine", "http://localhost", "engine", "try again", socket=socket)
        except (CutShort, Unreachable) as error:
            raise ModelError(
                "the engine died or was stopped, perhaps for lack of memory; it starts again for the next prompt"
            ) from error


async def _socket_of(host: BackendServices, ensure: Ensure) -> str:
    while True:
        socket = await host.engine.ask(ensure)
        if socket:
            return socket
