"""Show the settings in force to people and clients. A secret's value is never shown."""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from wisp import __version__
from wisp.base.wire import Json, compact, to_json
from wisp.config.edit import find_key
from wisp.config.home import Home
from wisp.config.keys import ANY_NAME
from wisp.config.settings import KEYS, Settings

BACKENDS = ("engine", "ollama", "llamacpp", "lmstudio", "openai", "mlx")


def effective(settings: Settings, home: Home, directory: Path) -> Json:
    """Return what `wisp config` prints: every setting, with the version and the places of wisp's files."""
    view = _shown(settings)
    view["version"] = __version__
    view["home"] = {
        "root": str(home.root),
        "configFile": str(home.config_file),
        "configFileExists": home.config_file.exists(),
        "auditFile": str(home.audit_file),
        "approvalsFile": str(home.approvals_file),
        "transcripts": str(home.transcripts),
    }
    view["runCommand"] = {
        "timeoutSeconds": view.pop("commandTimeoutSeconds"),
        "maxTimeoutSeconds": view.pop("commandMaxTimeoutSeconds"),
        "maxOutputBytes": view.pop("commandMaxOutputBytes"),
        "writableRoot": str(directory),
        "policy": view.pop("commandPolicy"),
    }
    view["tools"]["custom"] = [
        {"name": tool.name, "command": tool.command, "arguments": list(tool.arguments)}
        for tool in settings.tools.custom
    ]
    view["facts"]["kinds"] = [
        {"name": kind.name, "temporalClass": kind.temporal_class, "distil": kind.distil}
        for kind in settings.facts.every_kind
    ]
    view["mlx"]["modelsDirectory"] = settings.mlx.models_directory or str(home.models / "mlx")
    view["backends"] = {name: view.pop(name) for name in BACKENDS}
    return view


def value_of(settings: Settings, name: str) -> Any:
    """Return one setting by its dotted name, or `None` if it is unset."""
    value: Any = _shown(settings)
    for part in find_key(name)[1]:
        value = (value or {}).get(part)
    return value


def listed(settings: Settings) -> list[tuple[str, Any, str]]:
    """List each setting's name, value and help."""
    return [(key.name, None if ANY_NAME in key.path else value_of(settings, key.name), key.rules.help) for key in KEYS]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else compact(value)


def _shown(settings: Settings) -> Json:
    """Return every setting as JSON, with null for one that is unset and "(set)" for a secret."""
    view: Json = to_json(settings)
    for key in KEYS:
        if ANY_NAME in key.path:
            continue
        *parents, name = key.path
        section = reduce(getitem, parents, view)
        section.setdefault(name, None)
        if key.rules.secret and section[name] is not None:
            section[name] = "(set)"
    return view
