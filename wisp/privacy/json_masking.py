"""Masks the credentials in JSON data, where a name may be all that shows a value to be one."""

import json
from contextlib import suppress
from typing import Any

from wisp.base.wire import Malformed, parse
from wisp.privacy.columns import mask_columns
from wisp.privacy.redaction import mask_secrets

_LONGEST_NAMED_VALUE = 512
_DEEPEST = 40


def masked(value: Any) -> Any:
    """Return JSON data with each string masked. Nearly all data is clean, which one pass over all of it shows."""
    strings: list[str] = []
    _gather(strings, value, None, 0)
    whole = "\n".join(strings)
    if mask_secrets(mask_columns(whole)) is whole:
        return value
    return _masked(value, None, 0)


def _gather(strings: list[str], value: Any, name: str | None, depth: int) -> None:
    """Add every key and string in `value` to `strings`, each string also together with its name."""
    if isinstance(value, str):
        strings.append(value)
        if name and len(value) <= _LONGEST_NAMED_VALUE:
            strings.append(_named(name, value))
        value = _unpacked(value, depth)
    if isinstance(value, dict):
        strings += value
        for key, inner in value.items():
            if inner:
                _gather(strings, inner, key, depth + 1)
    elif isinstance(value, list):
        for inner in value:
            _gather(strings, inner, name, depth + 1)


def _masked(value: Any, name: str | None, depth: int) -> Any:
    result: Any
    data = _unpacked(value, depth)
    match data:
        case dict():
            result = {mask_secrets(key): _masked(inner, key, depth + 1) for key, inner in data.items()}
        case list():
            result = [_masked(inner, name, depth + 1) for inner in data]
        case str():
            return _masked_text(value, name)
        case _:
            return value
    if not isinstance(value, str):
        return result
    if result == data:
        return value
    return json.dumps(result, ensure_ascii=False, indent=2 if "\n" in value else None)


def _masked_text(text: str, name: str | None) -> str:
    hidden = mask_secrets(mask_columns(text))
    if hidden is not text or not name or len(text) > _LONGEST_NAMED_VALUE:
        return hidden
    # Some values are known only by their name: `"password": "…"`.
    return mask_secrets(_named(name, text)).removeprefix(f'"{name}": "').removesuffix('"')


def _named(name: str, text: str) -> str:
    return f'"{name}": "{text}"'


def _unpacked(value: Any, depth: int) -> Any:
    """Parse a string that holds JSON, and return any other value as it is.

    Such JSON is masked as data, since its escapes would hide a credential, and a mask could break its syntax.
    """
    if depth < _DEEPEST and isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(Malformed):
            data = parse(value)
            if is_shallow(data):
                return data
    return value


def is_shallow(data: Any) -> bool:
    """Say whether `data` can be walked and serialised without running out of stack."""
    level = [data]
    for _ in range(_DEEPEST):
        below: list[Any] = []
        for each in level:
            if isinstance(each, dict):
                below += each.values()
            elif isinstance(each, list):
                below += each
        if not below:
            return True
        level = below
    return False
