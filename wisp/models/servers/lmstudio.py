"""The backend for `lmstudio:NAME`, a model of LM Studio 0.4 or later."""

from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from wisp.base.wire import Json
from wisp.models.description import Description, Window, abilities, served_window
from wisp.models.protocol import Completion, Fragment, Model, ModelRequest, ModelUnavailable, Report, ignore
from wisp.models.registry import BackendServices
from wisp.models.servers.chat_model import ChatModel
from wisp.models.servers.common import announce, keyed_server, no_such_model, require_read_whole
from wisp.models.servers.http import NotFound, Server


@frozen
class LmStudioModel(ChatModel):
    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        """Generate a response, and raise `Overflow` if LM Studio dropped the middle of the prompt.

        It may have loaded the model again with any window, so it is asked for that each time.
        """
        completion = await super().generate(request, emit)
        if completion.usage:
            now = (await _models(self.server)).get(self.served_as)
            window = now.window.tokens if now and now.window and now.window.source == "server" else None
            require_read_whole(request, completion.usage, "LM Studio", window)
        return completion


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    server = _server(host)
    offered = await _models(server)
    if name not in offered:
        raise no_such_model(server, name, list(offered), "Download it in LM Studio, or with lms get.")
    return LmStudioModel(announce(offered[name], server, report), server, name)


async def list_models(host: BackendServices) -> list[Description]:
    return list((await _models(_server(host))).values())


def _server(host: BackendServices) -> Server:
    return keyed_server("LM Studio", "lmstudio", host.settings.lmstudio, "start it with lms server start")


async def _models(server: Server) -> dict[str, Description]:
    try:
        return await server.fetch("/api/v1/models", partial(_read_models, server))
    except NotFound:
        raise ModelUnavailable(f"{server} does not list its models; update it to 0.4, or use openai:NAME") from None


def _read_models(server: Server, reply: Json) -> dict[str, Description]:
    """List each model under its key, and each loaded instance under its own name, which may be the same."""
    models = {}
    for entry in reply["models"]:
        able, instances = entry.get("capabilities") or {}, entry.get("loaded_instances") or ()
        windows = {one["id"]: served_window((one.get("config") or {}).get("context_length")) for one in instances}
        unloaded, longest = served_window(None), entry.get("max_context_length")
        if longest and longest < unloaded.tokens:
            unloaded = Window(longest, "model", "the model's maximum")
        description = Description(
            "",
            "lmstudio",
            abilities=abilities(
                tools=able.get("trained_for_tool_use"), thinking=able.get("reasoning"), vision=able.get("vision")
            ),
            parameters=entry.get("params_string"),
            bytes=entry.get("size_bytes"),
            format=(entry.get("quantization") or {}).get("name") or entry.get("format"),
            location=server.shown_url,
            problem="it makes embeddings and cannot chat" if entry.get("type") == "embedding" else None,
        )
        first_window = next(iter(windows.values()), unloaded)
        for name, window in ({entry["key"]: first_window} | windows).items():
            models[name] = evolve(description, name=f"lmstudio:{name}", window=window)
    return models
