"""Read and check `config.json`."""

import re
from collections.abc import Iterator
from copy import deepcopy

from attrs import frozen

from wisp.base.errors import UsageError, did_you_mean, sentence
from wisp.base.wire import Json, Malformed, from_json, parse_handwritten
from wisp.config.home import Home
from wisp.config.keys import ANY_NAME, Key
from wisp.config.mcp_settings import mend_block
from wisp.config.settings import KEYS, Settings
from wisp.config.validators import CHECKS

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@frozen
class Loaded:
    """The settings, and `notes` for the person on anything in the file that was ignored or adjusted."""

    settings: Settings
    notes: tuple[str, ...]


def load(home: Home) -> Loaded:
    """Load the settings, or raise `UsageError`. A missing file means the defaults."""
    try:
        return interpret(read(home))
    except Malformed as error:
        raise UsageError(
            f"{home.config_file}: {sentence(error)} Correct it, or remove the file for the defaults."
        ) from None


def read(home: Home) -> Json:
    """Read the file as plain data, or raise `Malformed`."""
    try:
        content = home.config_file.read_bytes()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise Malformed(f"it cannot be read ({error.strerror})") from None
    data = parse_handwritten(content) if content.strip() else {}
    if not isinstance(data, dict):
        raise Malformed("it must be a JSON object")
    return data


def interpret(data: Json) -> Loaded:
    """Turn the file's data into settings, or raise `Malformed`."""
    data = deepcopy(data)
    notes = list(_review(data, ()))
    if isinstance(data.get("mcpServers"), dict):
        notes += mend_block(data["mcpServers"])
    match data:
        case {"commandPolicy": {"sandbox": {"allowNetwork": True} as sandbox}}:
            sandbox.setdefault("networkWhenSafe", True)  # Whoever wrote that meant every command.
    settings = from_json(data, Settings)
    problems = [problem for check in CHECKS for problem in check(settings)]
    if problems:
        raise Malformed("; ".join(problems))
    return Loaded(settings, tuple(notes))


def out_of_bounds(key: Key, name: str, value: object) -> str | None:
    """Return a message if `value` is a number outside the setting's bounds."""
    if key.rules.bounds and isinstance(value, int | float) and not isinstance(value, bool):
        low, high = key.rules.bounds
        if not low <= value <= high:
            return f"{name} must be from {low} to {high}"
    return None


def _review(section: Json, path: tuple[str, ...]) -> Iterator[str]:
    """Yield a note for each unknown key. In place, remove nulls and bring numbers within their bounds."""
    for part, value in list(section.items()):
        here = (*path, part)
        name = ".".join(here)
        key = next((key for key in KEYS if _starts_with(key.path, here)), None)
        if key is None:
            yield _unknown(name, part)
        elif value is None:
            del section[part]
        elif len(key.path) > len(here):
            if isinstance(value, dict):
                yield from _review(value, here)
        elif _holds_bad_text(value):
            raise Malformed(f"{name} holds a NUL or bytes that are not UTF-8")
        elif problem := out_of_bounds(key, name, value):
            if key.rules.strict:
                raise Malformed(problem)
            assert key.rules.bounds
            low, high = key.rules.bounds
            section[part] = min(max(value, low), high)
            yield f"config.json: {problem}; using {section[part]}"


def _holds_bad_text(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and _NOT_TEXT.search(item) for item in items)


def _starts_with(path: tuple[str, ...], start: tuple[str, ...]) -> bool:
    return len(path) >= len(start) and all(part in (given, ANY_NAME) for part, given in zip(path, start, strict=False))


def _unknown(name: str, part: str) -> str:
    if "." in part and any(key.locate(name) for key in KEYS):
        return f"config.json: {name} is ignored, since a dot means a nested object; use wisp config set"
    sections = {".".join(key.path[:depth]) for key in KEYS for depth in range(1, len(key.path) + 1)}
    return f"config.json: unknown key {name} is ignored{did_you_mean(name, sections)}"
