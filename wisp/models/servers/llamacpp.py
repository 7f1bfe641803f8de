"""The backend for `llamacpp:NAME`, a model of llama.cpp's `llama-server`."""

from functools import partial
from pathlib import PurePosixPath
from urllib.parse import quote

from attrs import evolve, frozen

from wisp.base.wire import Json
from wisp.config.models import Declaration
from wisp.models.description import Abilities, Description, Window, abilities, served_window, template_thinks
from wisp.models.protocol import Model, ModelRequest, Report
from wisp.models.registry import BackendServices
from wisp.models.servers.chat_model import ChatModel, thinking_switch
from wisp.models.servers.common import announce, keyed_server, no_such_model
from wisp.models.servers.http import Server


@frozen
class Properties:
    """What `/props` says of a model that is loaded."""

    window: Window
    abilities: Abilities
    slots: int


@frozen
class _Served:
    """A model that the server offers. `aliases` are the names that a person may give for it, in lower case."""

    id: str
    aliases: tuple[str, ...]
    loaded: bool
    description: Description

    @property
    def name(self) -> str:
        return self.description.name.removeprefix("llamacpp:")


def read_properties(props: Json) -> Properties:
    template_can = props.get("chat_template_caps") or {}
    return Properties(
        served_window((props.get("default_generation_settings") or {}).get("n_ctx")),
        abilities(
            # The server reads no calls for a template that lists tools but cannot show one being used.
            tools=template_can.get("supports_tools") and template_can.get("supports_tool_calls", True),
            thinking=template_thinks(props.get("chat_template") or ""),
            vision=(props.get("modalities") or {}).get("vision"),
        ),
        int(props.get("total_slots") or 1),
    )


def dialect(configured_think: bool | None, request: ModelRequest) -> Json:
    """Return the fields of a request that only llama-server knows."""
    # Progress reports keep a long prompt from looking like silence.
    return {"return_progress": True} | thinking_switch(configured_think, request)


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    """Open the model that the server offers under `name` or an alias of it."""
    server, settings = _server(host), host.settings.llamacpp
    offered = await server.fetch("/v1/models", partial(_read_models, server))
    served = next((model for model in offered if name.casefold() in model.aliases), None)
    if served is None:
        raise no_such_model(
            server, name, [model.name for model in offered], "Start it with that model, or --alias NAME."
        )
    own = settings.models.get(name) or settings.models.get(served.name, Declaration())
    properties = await _properties(served, server)
    description = evolve(_describe(served, properties, own), name=f"llamacpp:{name}")
    think = settings.think if own.think is None else own.think
    info = announce(description, server, report)
    return ChatModel(info, server, served.id, partial(dialect, think), continues=True, batch=properties.slots)


async def list_models(host: BackendServices) -> list[Description]:
    server, declared = _server(host), host.settings.llamacpp.models
    descriptions = []
    for served in await server.fetch("/v1/models", partial(_read_models, server)):
        if served.loaded:
            properties = await _properties(served, server)
            descriptions.append(_describe(served, properties, declared.get(served.name, Declaration())))
        else:  # A server in front of several models would load each one that it is asked about.
            descriptions.append(served.description)
    return descriptions


def _server(host: BackendServices) -> Server:
    return keyed_server("llama-server", "llamacpp", host.settings.llamacpp, "start it with llama-server -m MODEL.gguf")


async def _properties(served: _Served, server: Server) -> Properties:
    return await server.fetch(f"/props?model={quote(served.id, safe='')}", read_properties)


def _describe(served: _Served, properties: Properties, declaration: Declaration) -> Description:
    return evolve(served.description, window=properties.window, abilities=properties.abilities.declared(declaration))


def _read_models(server: Server, reply: Json) -> list[_Served]:
    models = []
    for entry in reply["data"]:
        id, meta = entry["id"], entry.get("meta") or {}
        file = PurePosixPath(id).name
        name = file.removesuffix(".gguf") if id.endswith(".gguf") else id
        aliases = tuple(alias.casefold() for alias in (id, file, name, *entry.get("aliases", ())))
        description = Description(
            f"llamacpp:{name}",
            "llamacpp",
            parameters=_abbreviated(meta["n_params"]) if meta.get("n_params") else None,
            bytes=meta.get("size"),
            format="gguf",
            location=server.shown_url,
        )
        status = (entry.get("status") or {}).get("value", "loaded")
        models.append(_Served(id, aliases, status == "loaded", description))
    return models


def _abbreviated(parameters: int) -> str:
    return f"{parameters / 1e9:.1f}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"
