"""The backend for `openai:NAME`, a model of any server with OpenAI's chat API, such as vLLM or SGLang."""

from functools import partial

from wisp.base.wire import Json, compact
from wisp.config.models import Declaration, OpenAiSettings
from wisp.models.description import Abilities, Description, configured_window, served_window
from wisp.models.protocol import Capability, Model, ModelRequest, Report
from wisp.models.registry import BackendServices
from wisp.models.servers.chat_model import ChatModel, thinking_switch
from wisp.models.servers.common import announce, estimated_tokens, keyed_server, no_such_model
from wisp.models.servers.http import NotFound, Server

_BATCH = 8
_PRESUMED = Abilities(frozenset({Capability.TOOLS, Capability.SCHEMAS}), "undeclared")


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    server, settings = _server(host), host.settings.openai
    try:
        windows = await server.fetch("/v1/models", _read_windows)
    except NotFound:
        windows = {name: None}
    if name not in windows:
        raise no_such_model(server, name, list(windows), "Use the name that it serves the model under.")
    own = settings.models.get(name, Declaration()).think
    info = announce(_describe(name, windows[name], server, settings), server, report)
    dialect = partial(_dialect, settings.think if own is None else own, server, windows[name])
    return ChatModel(info, server, name, dialect, batch=_BATCH)


async def list_models(host: BackendServices) -> list[Description]:
    server = _server(host)
    windows = await server.fetch("/v1/models", _read_windows)
    return [_describe(name, window, server, host.settings.openai) for name, window in windows.items()]


def _server(host: BackendServices) -> Server:
    return keyed_server("the OpenAI-style server", "openai", host.settings.openai, "start it")


def _dialect(think: bool | None, server: Server, window: int | None, request: ModelRequest) -> Json:
    fields: Json = {}
    # A hosted service may refuse a field that it does not know, so it gets this one only if the settings give it.
    if think is not None or server.is_local:
        fields |= thinking_switch(think, request)
    # vLLM refuses a limit that reaches past the window, which then bounds the reply anyway.
    most_tokens = 2 * estimated_tokens(request) + len(compact(request.tools)) // 2 + (request.max_tokens or 0)
    if window and most_tokens > window:
        fields["max_tokens"] = None
    return fields


def _read_windows(reply: Json) -> dict[str, int | None]:
    return {entry["id"]: entry.get("max_model_len") or entry.get("context_length") for entry in reply["data"]}


def _describe(name: str, served_tokens: int | None, server: Server, settings: OpenAiSettings) -> Description:
    configured = settings.context_length
    if configured and (not served_tokens or configured <= served_tokens):
        window = configured_window(configured, "openai")
    else:
        window = served_window(served_tokens)
    # The API does not say what a model can do. A list in the settings replaces the presumption.
    own = settings.models.get(name, Declaration())
    presumed = Abilities(frozenset()) if own.capabilities else _PRESUMED
    return Description(f"openai:{name}", "openai", window, presumed.declared(own), location=server.shown_url)
