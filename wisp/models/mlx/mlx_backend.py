"""The backend for `mlx:NAME`: it finds a model's folder, and starts an engine for it."""

import os
from importlib.util import find_spec
from pathlib import Path

from attrs import evolve

from wisp.base.wire import Json
from wisp.config.models import MlxDeclaration
from wisp.models.description import Description, abilities, configured_window, template_thinks
from wisp.models.engine.checkpoints import checkpoint_files
from wisp.models.engine.engine_model import EngineModel, load
from wisp.models.engine.sharing import EngineLaunch
from wisp.models.hub import cached_repositories, snapshots
from wisp.models.mlx.folders import read_json, template_calls_tools, template_of, weight_bytes, window_of
from wisp.models.protocol import Model, ModelUnavailable, Report
from wisp.models.registry import BackendServices

COMMUNITY = "mlx-community"


def is_installed() -> bool:
    return bool(find_spec("mlx_lm") and find_spec("llguidance"))


def models_folder(host: BackendServices) -> Path:
    """Return the folder that holds a folder, or a link to one, for each MLX model."""
    configured = host.settings.mlx.models_directory
    if configured:
        return host.home.root / os.path.expanduser(configured)
    return host.home.models / "mlx"


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    """Load an MLX model that is on this machine into an engine. Nothing is downloaded."""
    settings = host.settings.mlx
    own = settings.models.get(name, MlxDeclaration())
    folder = _find(name, host)
    if folder is None:
        remedy = f"wisp models pull mlx:{_repository_of(name)} fetches it"
        if name.startswith("/"):
            remedy = "check the path"
        raise ModelUnavailable(f"there is no MLX model {name} on this machine; {remedy}")
    info = _describe(name, folder, host).usable_info()
    launch = EngineLaunch(
        "mlx",
        str(folder.resolve()),
        host.settings.engine.idle_seconds,
        changed=max(file.stat().st_mtime_ns for file in folder.glob("model*.safetensors")),
        bytes=weight_bytes(folder),
        window=own.context_length or settings.context_length,
        cache_mib=host.settings.engine.cache_mib,
    )
    info = evolve(info, window=(await load(host, launch, info.name, report)).window.tokens)
    return EngineModel(info, host, launch, settings.think if own.think is None else own.think)


async def list_models(host: BackendServices) -> list[Description]:
    own = sorted(folder.name for folder in models_folder(host).glob("*"))
    cached = [name for name in cached_repositories() if "mlx" in name.casefold() and name.split("/")[1] not in own]
    return [_describe(name, folder, host) for name in (*own, *cached) if (folder := _find(name, host))]


def _repository_of(name: str) -> str:
    return name if "/" in name else f"{COMMUNITY}/{name}"


def _find(name: str, host: BackendServices) -> Path | None:
    """Find a whole checkpoint of that name, in wisp's own folder or else in the hub's cache."""
    places = [models_folder(host) / name]
    if _repository_of(name) in cached_repositories():
        places += snapshots(_repository_of(name))
    return next((folder for folder in places if folder.is_dir() and checkpoint_files(os.listdir(folder))), None)


def _describe(name: str, folder: Path, host: BackendServices) -> Description:
    own = host.settings.mlx.models.get(name, MlxDeclaration())
    tokens = own.context_length or host.settings.mlx.context_length
    template, config = template_of(folder), read_json(folder / "config.json")
    problem = None
    if not is_installed():
        problem = "MLX is not installed; install wisp with its mlx extra"
    elif not template:
        problem = "it has no chat template; choose an instruct model"
    return Description(
        f"mlx:{name}",
        "mlx",
        configured_window(tokens, "mlx") if tokens else window_of(folder),
        abilities(tools=template_calls_tools(template), thinking=template_thinks(template)).declared(own),
        bytes=weight_bytes(folder),
        format=_format_of(config),
        location=str(folder),
        problem=problem,
    )


def _format_of(config: Json) -> str | None:
    quantisation = config.get("quantization")
    if isinstance(quantisation, dict) and quantisation.get("bits"):
        return f"{quantisation['bits']}-bit"
    return config.get("dtype") or config.get("torch_dtype")
