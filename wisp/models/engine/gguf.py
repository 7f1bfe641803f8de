"""The backend for `gguf:REPO[:QUANT]` and `gguf:PATH`, and the table of default models."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import trio
from attrs import asdict, evolve, field, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import NotRegularFile
from wisp.base.resources import resource_table
from wisp.base.wire import from_json
from wisp.config.models import EngineSettings, Sampling
from wisp.models.description import Description, Window, abilities, configured_window, template_thinks
from wisp.models.engine.actor import WillNotLoad
from wisp.models.engine.engine_model import EngineModel, load
from wisp.models.engine.gguf_header import Header, NotGguf, read_header
from wisp.models.engine.llama import window_of
from wisp.models.engine.llama_model import LlamaModel
from wisp.models.engine.runtime_choice import open_quickest
from wisp.models.engine.sharing import EngineLaunch
from wisp.models.engine.weights import installed, obtain, quantisation_of
from wisp.models.protocol import ModelUnavailable, Report
from wisp.models.registry import BackendServices


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> EngineModel:
    """Find or download the GGUF that `name` means, and open it on the quicker runtime."""
    settings = host.settings.engine
    server_path = _server_path(settings)  # Before any download, which would be of no use without an engine.
    file = await obtain(name, host, report, download)
    try:
        header = await trio.to_thread.run_sync(read_header, file)
    except (NotGguf, NotRegularFile, OSError) as error:
        raise WillNotLoad(str(error)) from None
    launch = EngineLaunch(
        "llama.cpp",
        str(file.parent.resolve() / file.name),
        settings.idle_seconds,
        changed=file.stat().st_mtime_ns,
        bytes=file.stat().st_size,
        window=settings.context_length,
        threads=settings.threads,
        cache_mib=settings.cache_mib,
        server_path=server_path,
    )

    async def open_on(launch: EngineLaunch) -> EngineModel:
        try:
            properties = await load(host, launch, Path(name).name, report)
        except WillNotLoad as error:
            raise WillNotLoad(f"{name} will not load: {error}") from None
        window = evolve(_window(header, file, settings), tokens=properties.window.tokens)
        size = header.metadata.get("general.size_label")
        description = Description(f"gguf:{name}", "engine", window, properties.abilities, size, location=str(file))
        sampling = _sampling(name, settings)
        kind = LlamaModel if launch.runtime == "llama.cpp" else EngineModel
        info = evolve(description.usable_info(), rates_replies=not launch.server_path)
        return kind(info, host, launch, settings.think, sampling, header.markers)

    return await open_quickest(launch, header, host, open_on, report)


async def list_models(host: BackendServices) -> list[Description]:
    return [await describe(source, file, host.settings.engine) for source, file in installed(host.home)]


async def describe(source: str, file: Path, settings: EngineSettings) -> Description:
    """Describe a model from its file's header, without loading it."""
    description = Description(f"gguf:{source}", "engine", format=quantisation_of(file.name), location=str(file))
    try:
        _server_path(settings)
        header = await trio.to_thread.run_sync(read_header, file)
    except (WispError, OSError) as error:
        return evolve(description, problem=str(error))
    template = header.template
    return evolve(
        description,
        window=_window(header, file, settings),
        abilities=abilities(
            tools="tool_calls" in template or header.better_template, thinking=template_thinks(template)
        ),
        parameters=header.metadata.get("general.size_label"),
        bytes=file.stat().st_size,
    )


def _window(header: Header, file: Path, settings: EngineSettings) -> Window:
    if settings.context_length:
        return configured_window(settings.context_length, "engine")
    return window_of(header, file.stat().st_size)


def _sampling(source: str, settings: EngineSettings) -> Sampling:
    """Combine the person's sampling settings with the makers' advice. What neither gives comes from the file."""
    own = asdict(settings.sampling, filter=lambda _, value: value is not None)
    return evolve(advised_sampling(source), **own)


def _server_path(settings: EngineSettings) -> str | None:
    """Return the path of the person's own llama-server, or `None` for the built-in one. Raise if there is neither."""
    if settings.server_path:
        if found := shutil.which(os.path.expanduser(settings.server_path)):
            return os.path.abspath(found)
        raise ModelUnavailable(f"engine.serverPath is {settings.server_path}, which is not a program; set or unset it")
    if not find_spec("xllamacpp"):
        raise ModelUnavailable(
            "the embedded engine is not built for this platform; "
            "set engine.serverPath to a llama-server, or use a server with -m ollama:NAME"
        )
    return None


@frozen
class DefaultModel:
    """A row of `resources/default-models.toml`. Its `sources` hold the same weights, the quickest to fetch first."""

    sources: tuple[str, ...]
    memory_gib: float = field(metadata={"key": "memoryGiB"})
    sampling: Sampling


def ranked(installed_bytes: int) -> list[str]:
    """List the sources of the default models that fit in this much memory, the best first."""
    return [source for model in _table() if model.memory_gib * 2**30 <= installed_bytes for source in model.sources]


def advised_sampling(source: str) -> Sampling:
    """Return the sampling that a default model's makers advise, at any quantisation."""
    by_repository = {_repository(one): model.sampling for model in _table() for one in model.sources}
    return by_repository.get(_repository(source), Sampling())


def _repository(source: str) -> str:
    return source.partition(":")[0].casefold()


def _table() -> list[DefaultModel]:
    return from_json(resource_table("default-models.toml")["model"], list[DefaultModel])
