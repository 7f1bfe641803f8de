"""Open a model by its name. Each backend is a module, listed in `BACKENDS`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Protocol, cast

import trio
from attrs import define, evolve, frozen

from actors import Actor, Address, Request, spawn
from wisp.base.errors import UsageError
from wisp.base.tasks import open_nursery
from wisp.config.home import Home
from wisp.config.models import is_among
from wisp.config.settings import Settings
from wisp.models.description import Description
from wisp.models.downloads import Downloads
from wisp.models.engine.actor import Engine
from wisp.models.masking import MaskedModel, without_credentials
from wisp.models.names import ModelName, parse_model
from wisp.models.protocol import Model, ModelError, ModelUnavailable, Report, ignore

BACKENDS = {
    "system": "wisp.models.engine.system",
    "gguf": "wisp.models.engine.gguf",
    "apple": "wisp.models.apple.apple_backend",
    "mlx": "wisp.models.mlx.mlx_backend",
    "ollama": "wisp.models.servers.ollama",
    "llamacpp": "wisp.models.servers.llamacpp",
    "lmstudio": "wisp.models.servers.lmstudio",
    "openai": "wisp.models.servers.openai",
}
_UNSUPPORTED = {
    "private-cloud": "Apple's SDK for Python has no Private Cloud Compute; use apple for the model on this Mac",
    "coreai": "Apple's SDK for Python cannot load Core AI models; use mlx:NAME or gguf:REPO",
}


@frozen
class BackendServices:
    """What a backend is given to work with."""

    settings: Settings
    home: Home
    engine: Address[Engine]
    downloads: Address[Downloads]


class Backend(Protocol):
    """The two functions that a backend's module defines."""

    async def open_model(self, name: str, host: BackendServices, report: Report, download: bool) -> Model:
        """Make a model ready. Without `download`, one that is not on this machine is `ModelUnavailable`."""

    async def list_models(self, host: BackendServices) -> list[Description]:
        """Describe the models that the backend could open, without loading or downloading anything."""


def backend_named(name: str) -> Backend:
    """Import a backend. Most runs need only one, and some are slow to load."""
    return cast(Backend, import_module(BACKENDS[name]))


async def survey(host: BackendServices, names: Sequence[str], *, seconds: float) -> tuple[list[Description], list[str]]:
    """Ask several backends for their models at once. Return the models, and a line for each backend that failed."""
    backends = {name: backend_named(name) for name in names}
    found: dict[str, list[Description]] = {}
    failures = {name: f"{name} gave no list of its models in {seconds} s" for name in names}

    async def ask(name: str) -> None:
        try:
            found[name] = await backends[name].list_models(host)
        except ModelError as error:
            failures[name] = str(error)

    with trio.move_on_after(seconds):
        async with open_nursery() as nursery:
            for name in names:
                nursery.start_soon(ask, name)
    models = [model for name in names for model in found.get(name, ())]
    return models, [failures[name] for name in names if name not in found]


@define
class ModelSettings(Actor):
    """Owns the settings that the backends see.

    Other settings change only with the next session, but a model that is enabled or checked can be used at once.
    """

    host: BackendServices


@frozen
class CurrentHost(Request[ModelSettings, BackendServices]):
    """Reply with what a backend is given now."""

    async def handle(self, state: ModelSettings, /) -> BackendServices:
        return state.host


@frozen
class Adopt(Request[ModelSettings, None]):
    """Take the settings of models from `stored`, which was just read from the file."""

    stored: Settings

    async def handle(self, state: ModelSettings, /) -> None:
        new = self.stored
        settings = evolve(state.host.settings, models=new.models, llamacpp=new.llamacpp, openai=new.openai, mlx=new.mlx)
        state.host = evolve(state.host, settings=settings)


@frozen
class Registry:
    """Every model that this process can reach."""

    settings: Address[ModelSettings]

    async def host(self) -> BackendServices:
        return await self.settings.ask(CurrentHost())

    async def open(self, name: str, report: Report = ignore, *, download: bool = True) -> Model:
        """Open a model unless it is disabled. A model on another machine is sent no credentials."""
        model, host = parse_model(name), await self.host()
        if is_among(str(model), host.settings.models.disabled):
            raise UsageError(f"{model} is disabled; wisp models enable {model} allows it again")
        opened = await open_in(host, model, report, download=download)
        if opened.info.is_remote:
            return MaskedModel(opened, without_credentials)
        return opened


async def open_in(host: BackendServices, model: ModelName, report: Report, *, download: bool) -> Model:
    """Open a model with its backend, even if it is disabled."""
    if model.backend in _UNSUPPORTED:
        raise ModelUnavailable(f"{model} cannot be used: {_UNSUPPORTED[model.backend]}")
    opened = await backend_named(model.backend).open_model(model.name, host, report, download)
    info = evolve(opened.info, max_reply_tokens=host.settings.models.max_reply_tokens)
    return evolve(opened, info=info)  # type: ignore[misc]  # Every backend's model is an attrs class.


@asynccontextmanager
async def open_models(settings: Settings, home: Home) -> AsyncIterator[Registry]:
    """Start the actors that models need, for the length of the block."""
    async with (
        spawn(Engine(home.engine)) as engine,
        spawn(Downloads()) as downloads,
        spawn(ModelSettings(BackendServices(settings, home, engine, downloads))) as model_settings,
    ):
        yield Registry(model_settings)
