"""What a project's manifest says of it: its description, version, licence, dependencies, authors and entry point."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from xml.etree import ElementTree

from attrs import frozen

from wisp.base.errors import WispError

# Each fact, with the keys that the formats have for it.
_KEYS = {
    "description": ("description",),
    "version": ("version",),
    "licence": ("license", "licenses"),
    "dependencies": ("dependencies", "install_requires", "require"),
    "language version": ("requires-python", "python_requires", "engines", "rust-version", "go"),
    "authors": ("authors", "author", "maintainers", "developers"),
    "entry point": ("bin", "console_scripts", "entry_points", "main"),
}


@frozen
class Entry:
    """The `values` of one key of a manifest, which begins on `line`. Code computes those that are not `is_known`."""

    line: int
    values: tuple[str, ...]
    is_known: bool = True


def entries_of(name: str, text: str) -> dict[str, Entry]:
    """Return the facts that a manifest gives, by the names in `_KEYS`. `name` is one of `MANIFESTS`."""
    try:
        table = MANIFESTS[name](text)
    except (ValueError, SyntaxError, AttributeError, TypeError, configparser.Error) as error:
        raise WispError(f"{name} cannot be read: {error}") from None
    entries: dict[str, Entry] = {}
    for fact, keys in _KEYS.items():
        for key in filter(table.__contains__, keys):
            written = key.replace("console_", "(?:console_)?")
            found = re.search(rf"""(?m)^[ \t]*["'<\[]?(?:[\w.]+\.)?{written}\b""", text)
            line = text.count("\n", 0, found.start()) + 1 if found else 1
            entries.setdefault(fact, Entry(line, tuple(_values(table[key])), is_known=table[key] is not None))
    return entries


def _values(value: object) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for each in value:
            yield " ".join(map(str, each.values())) if isinstance(each, dict) else str(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key in ("text", "file", "name", "email", "type", "url"):
                yield str(each)
            else:
                yield f"{key} {each.get('version', '') if isinstance(each, dict) else each}".strip()
    elif value is not None:
        yield from filter(None, map(str.strip, str(value).split("\n")))


def _pyproject(text: str) -> Mapping[str, object]:
    whole = tomllib.loads(text)
    project = whole.get("project", {})
    table = {**dict.fromkeys(project.get("dynamic", ())), **whole.get("tool", {}).get("poetry", {}), **project}
    return table | ({"console_scripts": table["scripts"]} if "scripts" in table else {})


def _package_json(text: str) -> Mapping[str, object]:
    return dict(json.loads(text))


def _cargo(text: str) -> Mapping[str, object]:
    whole = tomllib.loads(text)
    return {**whole, **whole.get("package", {})}


def _setup_cfg(text: str) -> Mapping[str, object]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    pairs = (pair for section in ("metadata", "options") if section in parser for pair in parser[section].items())
    return {key: None if value.startswith(("attr:", "file:")) else value for key, value in pairs}


def _setup_py(text: str) -> Mapping[str, object]:
    """Read the arguments of `setup()` without running anything."""
    table: dict[str, object] = {}
    for call in ast.walk(ast.parse(text)):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("setup"):
            for argument in call.keywords:
                table[str(argument.arg)] = None
                with suppress(ValueError):
                    table[str(argument.arg)] = ast.literal_eval(argument.value)
    return table


def _go_mod(text: str) -> Mapping[str, object]:
    direct = re.findall(r"(?m)^(?:require)?[ \t]+(\S+ v\S+)[ \t]*$", text)
    return {**dict(re.findall(r"(?m)^(go) (\S+)", text)), "require": direct}


def _pom(text: str) -> Mapping[str, object]:
    def words(element: ElementTree.Element) -> str:
        return " ".join(" ".join(element.itertext()).split())

    project = ElementTree.fromstring(text)
    return {part.tag.rpartition("}")[2]: list(map(words, part)) or words(part) for part in project}


MANIFESTS: Mapping[str, Callable[[str], Mapping[str, object]]] = {
    "pyproject.toml": _pyproject,
    "Cargo.toml": _cargo,
    "go.mod": _go_mod,
    "pom.xml": _pom,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "package.json": _package_json,
}
