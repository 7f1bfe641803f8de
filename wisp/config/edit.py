"""Change one setting in `config.json`, and keep everything else in the file."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_origin

from attrs import frozen

from wisp.base.errors import UsageError, WispError, did_you_mean, sentence
from wisp.base.filesystem import locked
from wisp.base.wire import Json, Malformed, parse, write_json
from wisp.config.home import Home
from wisp.config.keys import Key
from wisp.config.load import interpret, out_of_bounds, read
from wisp.config.settings import KEYS

_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@frozen
class SettingChange:
    """A setting's old and new values. `weakens` says that the new one makes wisp less safe."""

    name: str
    old: Any
    new: Any
    weakens: bool = False


def find_key(name: str) -> tuple[Key, tuple[str, ...]]:
    """Find the setting that a dotted name means, and its path in the file. Raise `UsageError` if there is none."""
    for key in KEYS:
        if path := key.locate(name):
            return key, path
    hint = did_you_mean(name, (key.name for key in KEYS)) or "; wisp config list shows them all"
    raise UsageError(f"there is no setting {name}{hint}")


def set_from_text(
    home: Home, name: str, text: str | None, check: Callable[[str, Any], Any] | None = None
) -> SettingChange:
    """Set a key from what a person typed, or unset it with `None`. `check` may refuse the value or respell it."""
    key, path = find_key(name)
    if key.rules.by_hand:
        raise UsageError(f"{name} is changed only by editing {home.config_file}")
    value = None if text is None else _value_of(text, key, name)
    if check and value is not None:
        value = check(name, value)
    old = store(home, path, value)
    return SettingChange(name, old, value, value in key.rules.weakens)


def store(home: Home, path: tuple[str, ...], value: Any) -> Any:
    """Write one value, or remove it with `None`, and return the old one. A result that would not load is refused."""
    with locked(home.config_file):
        try:
            data = read(home)
        except Malformed as error:
            raise WispError(f"{home.config_file}: {error}. Nothing was changed; correct the file first.") from None
        old = _replace(data, path, value)
        try:
            interpret(data)
        except Malformed as error:
            raise UsageError(f"{sentence(error)} Nothing was changed.") from None
        # Through any link, since people keep this file in a repository of dotfiles.
        write_json(home.config_file.resolve(), data)
    return old


def _replace(section: Json, path: tuple[str, ...], value: Any) -> Any:
    """Put `value` at `path` in place, drop any section that is left empty, and return the old value."""
    name, rest = path[0], path[1:]
    if not rest:
        old = section.pop(name, None)
        if value is not None:
            section[name] = value
        return old
    if not isinstance(section.get(name), dict):
        section[name] = {}
    old = _replace(section[name], rest, value)
    if not section[name]:
        del section[name]
    return old


def _value_of(text: str, key: Key, name: str) -> Any:
    """Convert what a person typed to the setting's type."""
    word = text.strip().casefold()
    if bool in key.kinds and word in _BOOLEANS:
        return _BOOLEANS[word]
    if key.choices:
        if word not in key.choices:
            raise UsageError(f"{name} must be one of {', '.join(key.choices)}")
        return word
    if key.path[-1] == "baseURL" and not re.fullmatch(r"https?://[^/\s]\S*", word):
        raise UsageError(f"{name} must be an address, such as {key.default}")
    if str in key.kinds:
        return text
    if get_origin(key.kinds[0]) is tuple and not word.startswith("["):
        return re.findall(r"[^,\s]+", text)
    value = text  # If it is not JSON, the check before writing says what it should have been.
    with suppress(Malformed):
        value = parse(text)
    if problem := out_of_bounds(key, name, value):
        raise UsageError(problem)
    return value
