"""The backend for `ollama:NAME`.

It uses Ollama's own API, since the OpenAI-style one cannot set the window, and cuts long prompts without saying so.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import trio
from attrs import define, evolve, field, frozen

from wisp.base.tasks import alongside
from wisp.base.wire import Json, compact
from wisp.config.models import OllamaModelSettings, OllamaSettings, Think
from wisp.journal.usage import Usage
from wisp.models.description import (
    ASSUMED,
    Description,
    Memory,
    Shape,
    Window,
    abilities,
    configured_window,
    served_window,
    size_window,
)
from wisp.models.output.relay import Relay
from wisp.models.protocol import (
    Assistant,
    Capability,
    Completion,
    Fragment,
    Model,
    ModelInfo,
    ModelRequest,
    Note,
    Report,
    ToolOutput,
    User,
    ignore,
)
from wisp.models.registry import BackendServices
from wisp.models.servers.common import (
    announce,
    arguments_of,
    as_function,
    as_sent,
    no_such_model,
    require_read_whole,
    root_of,
    well_formed,
)
from wisp.models.servers.http import NotFound, Server


@frozen
class OllamaModel:
    """A model of an Ollama server, which knows it as `served_as`."""

    info: ModelInfo
    server: Server
    served_as: str
    think: Think | None

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        request = as_sent(request, self.info, continues=True)
        reader = _LineReader(Relay(request, emit))
        if request.tools and self.server.silence_seconds:
            async with alongside(partial(self._watch_silence, reader, request.max_tokens or self.info.window)):
                await evolve(self.server, silence_seconds=0).stream("/api/chat", self._body(request), reader.read)
        else:
            await self.server.stream("/api/chat", self._body(request), reader.read)
        if not reader.usage:
            raise self.server.cut_short()
        require_read_whole(request, reader.usage, "Ollama")
        return reader.relay.finish(reader.usage, truncated=reader.truncated)

    async def _watch_silence(self, reader: "_LineReader", most_tokens: int) -> None:
        """Raise once the server has been silent for too long.

        Ollama sends nothing while it writes a tool call. So while it has the model loaded, it is allowed a further
        second for each token that it may write.
        """
        limit = self.server.silence_seconds
        while True:
            await trio.sleep(limit)
            silence = trio.current_time() - reader.last_heard
            if silence >= limit:
                loaded = map(str.casefold, await _loaded_windows(self.server))
                if silence > limit + most_tokens or _without_latest(self.served_as).casefold() not in loaded:
                    raise self.server.silent(silence)

    def _body(self, request: ModelRequest) -> Json:
        think = self.think if request.think is None else request.think
        options = {
            "num_ctx": self.info.window,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "stop": request.stop and [request.stop],
        }
        body = {
            "model": self.served_as,
            "messages": list(_messages(request)),
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": {key: value for key, value in options.items() if value is not None},
            "tools": [as_function(tool) for tool in request.tools] or None,
            "format": request.schema,
            "think": think if Capability.THINKING in self.info.capabilities else None,
        }
        return {key: value for key, value in body.items() if value is not None}


def _messages(request: ModelRequest) -> Iterator[Json]:
    if request.system:
        yield {"role": "system", "content": request.system}
    for message in well_formed(request.messages):
        match message:
            case User(text):
                yield {"role": "user", "content": text}
            case Assistant(text, ()):
                yield {"role": "assistant", "content": text}
            case Assistant(_, calls):
                # Ollama's templates for Qwen leave out the calls of a message that has any text.
                sent = [{"function": {"name": call.name, "arguments": arguments_of(call)}} for call in calls]
                yield {"role": "assistant", "content": "", "tool_calls": sent}
            case ToolOutput(name, text):
                yield {"role": "tool", "tool_name": name, "content": text}
    if request.begin:
        yield {"role": "assistant", "content": request.begin}


@define
class _LineReader:
    """Reads the lines of a streamed reply. `usage` is set by the last of them."""

    relay: Relay
    usage: Usage | None = None
    truncated: bool = False
    last_heard: float = field(factory=trio.current_time)

    def read(self, line: Json) -> None:
        self.last_heard = trio.current_time()
        message = line.get("message") or {}
        self.relay.thinking(message.get("thinking") or "")
        self.relay.text(message.get("content") or "")
        for call in message.get("tool_calls") or ():
            self.relay.call(str(call["function"]["name"]), compact(call["function"].get("arguments") or {}))
        if line.get("done"):
            counts = (line.get(key) or 0 for key in ("prompt_eval_count", "eval_count", "prompt_eval_cached_count"))
            self.usage, self.truncated = Usage(*map(int, counts)), line.get("done_reason") == "length"


@frozen
class _Tag:
    """A model in Ollama's list. It has a `remote_host` if Ollama runs it in the cloud."""

    bytes: int
    remote_host: str | None


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    server, settings = _server(host), host.settings.ollama
    tags = await server.fetch("/api/tags", _read_tags)
    wanted = _without_latest(name).casefold()
    known = next((tag for tag in tags if tag.casefold() == wanted), None)
    if known is None:
        raise no_such_model(server, name, list(tags), f"To download it: ollama pull {name}")
    description = await _describe(known, tags[known], await _loaded_windows(server), server, settings)
    if remote_host := tags[known].remote_host:
        report(Note(f"Ollama runs {name} at {remote_host}, so prompts and what the tools read leave this machine"))
    own = _own_settings(known, settings).think
    info = announce(evolve(description, name=f"ollama:{name}"), server, report)
    if remote_host:
        info = evolve(info, is_remote=True)
    return OllamaModel(info, server, name, settings.think if own is None else own)


async def list_models(host: BackendServices) -> list[Description]:
    server = _server(host)
    tags, loaded = await server.fetch("/api/tags", _read_tags), await _loaded_windows(server)
    return [await _describe(name, tag, loaded, server, host.settings.ollama) for name, tag in tags.items()]


def _server(host: BackendServices) -> Server:
    settings = host.settings.ollama
    url = root_of(settings.base_url)
    return Server(
        "Ollama", url, "ollama", "start it with ollama serve, or set ollama.baseURL", settings.timeout_seconds
    )


def _without_latest(name: str) -> str:
    return name.removesuffix(":latest")


def _own_settings(name: str, settings: OllamaSettings) -> OllamaModelSettings:
    return settings.models.get(name) or settings.models.get(f"{name}:latest", OllamaModelSettings())


def _read_tags(reply: Json) -> dict[str, _Tag]:
    return {
        _without_latest(tag["name"]): _Tag(int(tag.get("size") or 0), tag.get("remote_host")) for tag in reply["models"]
    }


async def _loaded_windows(server: Server) -> dict[str, int]:
    """Ask which models are loaded, and with what window. An old server does not say."""
    with suppress(NotFound):
        return await server.fetch(
            "/api/ps",
            lambda reply: {_without_latest(one["name"]): int(one.get("context_length", 0)) for one in reply["models"]},
        )
    return {}


async def _describe(
    name: str, tag: _Tag, loaded: dict[str, int], server: Server, settings: OllamaSettings
) -> Description:
    def window(shape: Shape | None) -> Window:
        if tokens := _own_settings(name, settings).context_length or settings.context_length:
            return configured_window(min(tokens, shape.longest) if shape else tokens, "ollama")
        if loaded.get(name, 0) >= ASSUMED.tokens:  # Any other size would make Ollama load the model again.
            return served_window(loaded[name])
        if shape and (tag.remote_host or not server.is_local):
            return Window(min(shape.longest, ASSUMED.tokens), "assumed", "the server's memory is not known")
        return size_window(shape, tag.bytes, Memory.now())

    return await server.fetch("/api/show", partial(_read_details, name, tag, server, window), {"model": name})


def _read_details(
    name: str, tag: _Tag, server: Server, window: Callable[[Shape | None], Window], reply: Json
) -> Description:
    able, details = reply.get("capabilities") or ["completion"], reply.get("details") or {}
    return Description(
        f"ollama:{name}",
        "ollama",
        window(Shape.of_gguf(reply.get("model_info") or {})),
        abilities(tools="tools" in able, thinking="thinking" in able, vision="vision" in able),
        parameters=details.get("parameter_size"),
        bytes=tag.bytes,
        format=details.get("quantization_level"),
        location=tag.remote_host or server.shown_url,
        problem=None if "completion" in able else "it cannot chat; choose another model",
    )
