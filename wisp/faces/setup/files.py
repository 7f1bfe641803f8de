"""Describe what wisp keeps in a client's files, and work out the edit that puts it there or takes it out.

Every function here blocks.
"""

import json
import os
import stat
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, private_folder, write_atomically
from wisp.base.wire import Json
from wisp.faces.setup.formats import rewritten_json, rewritten_toml

Keys = tuple[str, ...]

_BYTE_ORDER_MARK = "\ufeff"


@frozen
class Value:
    """A setting that must have this value."""

    keys: Keys
    value: Any


@frozen
class Default:
    """A setting that gets this value unless the person has given it one."""

    keys: Keys
    value: Any


@frozen
class AtLeast:
    """A time limit, which the person may have made longer."""

    keys: Keys
    value: int


@frozen
class Item:
    """A member of a list. Another that holds the text `mark` is an older form of it, and is replaced."""

    keys: Keys
    value: Any
    mark: str | None = None

    def matches(self, member: Any) -> bool:
        return member == self.value or (self.mark is not None and self.mark in json.dumps(member))


Entry = Value | Default | AtLeast | Item


@frozen
class SettingsFile:
    """A JSON or TOML file of the person's, with wisp's `entries`. The table at `own_table` is wholly wisp's."""

    path: Path
    entries: tuple[Entry, ...]
    own_table: tuple[str, str] | None = None


@frozen
class OwnFile:
    """A file that holds nothing but what wisp wrote."""

    path: Path
    text: str


ClientFile = SettingsFile | OwnFile


@frozen
class Edit:
    """A file's text `before` and `after`, where `None` means no file. `changes` tell a person the difference."""

    path: Path
    before: str | None
    after: str | None
    changes: tuple[str, ...]

    def apply(self) -> None:
        """Write the file, through any link to it and with the mode that it had."""
        target = Path(os.path.realpath(self.path))
        if self.after is None:
            target.unlink(missing_ok=True)
            return
        mode = 0o600
        if target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        private_folder(target.parent)
        write_atomically(target, self.after.encode(), mode)


def read_settings(path: Path) -> Json:
    """Return the data of a JSON or TOML file. It is empty if there is no such file."""
    return _parsed(path, _read(path) or "")


def edit_for(path: Path, wanted: list[ClientFile], unwanted: list[ClientFile]) -> Edit | None:
    """Return the edit after which `path` holds what is `wanted` and nothing `unwanted`, or `None` if it does now."""
    if isinstance((wanted or unwanted)[0], OwnFile):
        return _edit_own_file(path, wanted)
    return _edit_settings(path, wanted, unwanted)


def _edit_own_file(path: Path, wanted: list[ClientFile]) -> Edit | None:
    before = _read(path)
    after = next((file.text for file in wanted if isinstance(file, OwnFile)), None)
    if after == before:
        return None
    return Edit(path, before, after, tuple(f"+ {line}".rstrip() for line in (after or "").splitlines()))


def _edit_settings(path: Path, wanted: list[ClientFile], unwanted: list[ClientFile]) -> Edit | None:
    before = _read(path)
    old = _parsed(path, before or "")
    new = deepcopy(old)
    own_table = None
    for file in [*unwanted, *wanted]:
        assert isinstance(file, SettingsFile)
        own_table = own_table or file.own_table
        try:
            if file in wanted:
                _add(new, file)
            else:
                _remove(new, file)
        except _WrongKind as error:
            raise WispError(f"{path} cannot be changed: {error}. Mend that, and run this again.") from None
    if new == old:
        return None
    after = _rewritten(path, before or "", new, own_table)
    is_left_empty = not new and after.strip() in ("", "{}") and not path.is_symlink()
    return Edit(path, before, None if is_left_empty else after, tuple(_differences(old, new, ())))


def _read(path: Path) -> str | None:
    try:
        with open_regular(path) as file:
            return file.read().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise WispError(f"{path} is not UTF-8 text. Save it as that, and run this again.") from None


def _parsed(path: Path, text: str) -> Json:
    text = text.removeprefix(_BYTE_ORDER_MARK)
    try:
        data = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
    except ValueError as error:
        raise WispError(f"{path} cannot be read: {error}. Mend that, and run this again.") from None
    if not isinstance(data, dict):
        raise WispError(f"{path} does not hold a JSON object. Mend that, and run this again.")
    return data


def _rewritten(path: Path, text: str, data: Json, own_table: tuple[str, str] | None) -> str:
    """Return `text` changed to hold `data`. Its line ends and any byte order mark are kept."""
    plain = text.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n")
    if path.suffix == ".toml":
        assert own_table
        plain = rewritten_toml(plain, data, own_table)
    else:
        plain = rewritten_json(plain if plain.strip() else "{}\n", data)
    if _parsed(path, plain) != data:
        raise WispError(f"{path} is laid out in a way that wisp cannot change safely; it is left as it is")
    if "\r\n" in text:
        plain = plain.replace("\n", "\r\n")
    if text.startswith(_BYTE_ORDER_MARK):
        plain = _BYTE_ORDER_MARK + plain
    return plain


class _WrongKind(Exception):
    """A setting that should be a list or a table is something else."""


def _add(data: Json, file: SettingsFile) -> None:
    for entry in file.entries:
        table, key = _table_at(data, entry.keys[:-1]), entry.keys[-1]
        present = table.get(key)
        match entry:
            case Default() if present is not None:
                pass
            case AtLeast() if isinstance(present, int | float) and present >= entry.value:
                pass
            case Item():
                table[key] = _with_item(present or [], entry)
            case _:
                table[key] = entry.value


def _with_item(members: Any, item: Item) -> list[Any]:
    """Return the list with `item` in place of its older form, or else at the end."""
    if not isinstance(members, list):
        raise _WrongKind(f"{'.'.join(item.keys)} is not a list")
    if any(map(item.matches, members)):
        return [item.value if item.matches(member) else member for member in members]
    return [*members, item.value]


def _table_at(data: Json, keys: Keys) -> Json:
    """Return the table at `keys`, and make it if it is missing."""
    for depth, key in enumerate(keys, 1):
        if data.get(key) is None:
            data[key] = {}
        data = data[key]
        if not isinstance(data, dict):
            raise _WrongKind(f"{'.'.join(keys[:depth])} is not a table of settings")
    return data


def _remove(data: Json, file: SettingsFile) -> None:
    if file.own_table:
        _delete(data, file.own_table)
    for entry in file.entries:
        present = value_at(data, entry.keys)
        if isinstance(entry, Item):
            if isinstance(present, list) and any(map(entry.matches, present)):
                present[:] = [member for member in present if not entry.matches(member)]
                if not present:
                    _delete(data, entry.keys)
        # A default at the top, such as a format's version, stays while the file holds anything else.
        elif present == entry.value and (len(entry.keys) > 1 or len(data) == 1):
            _delete(data, entry.keys)


def _delete(data: Json, keys: Keys) -> None:
    """Delete the setting at `keys`, and each table that this leaves empty."""
    table = value_at(data, keys[:-1])
    if isinstance(table, dict) and keys[-1] in table:
        del table[keys[-1]]
        if not table and len(keys) > 1:
            _delete(data, keys[:-1])


def value_at(data: Any, keys: Keys) -> Any:
    """Return the setting at `keys`, or `None`."""
    with suppress(KeyError, TypeError):
        for key in keys:
            data = data[key]
        return data
    return None


def _differences(old: Any, new: Any, keys: Keys) -> Iterator[str]:
    """Yield a line for each setting that differs. Unlike a diff, this shows no neighbours, which may be API keys."""
    name = ".".join(keys)
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*keys, key))
    elif isinstance(old, list | None) and isinstance(new, list | None):
        old, new = old or [], new or []
        for sign, these, others in (("-", old, new), ("+", new, old)):
            if members := [_shown(member) for member in these if member not in others]:
                yield f"{sign} {name}: {', '.join(members)}"
    else:
        if old is not None:
            yield f"- {name} = {_shown(old)}"
        if new is not None:
            yield f"+ {name} = {_shown(new)}"


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
