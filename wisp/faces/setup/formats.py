"""Change a person's JSON or TOML file so that whatever is not changed keeps its text, layout and comments."""

import json
import re
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from attrs import frozen

from wisp.base.wire import Json

_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_INDENT = re.compile(r"\n([ \t]+)\S")
_HEADER = re.compile(r"[ \t]*\[")


def rewritten_json(text: str, wanted: Json) -> str:
    """Return the JSON document `text`, changed to hold `wanted`."""
    first_indent = _FIRST_INDENT.search(text)
    indent = first_indent[1] if first_indent else "  "
    start = _after_space(text, 0)
    _, end = _value_at(text, start)
    return text[:start] + _rewritten(text, start, wanted, "", indent) + text[end:]


@frozen
class _Member:
    """An item of an array, or an entry of an object. `space` precedes it, and `label` is `"key": ` as it was typed."""

    space: str
    label: str
    key: str | None
    value: Any
    start: int


def _rewritten(text: str, start: int, wanted: Any, margin: str, indent: str) -> str:
    """Return the text of the value at `start`, changed to `wanted`. The value's line begins with `margin`."""
    old, end = _value_at(text, start)
    if old == wanted:
        return text[start:end]
    is_container = isinstance(old, dict | list) and type(old) is type(wanted)
    if not (is_container and old and wanted):
        return _dumped(wanted, margin, indent)
    members, closing_space = _members(text, start)
    space = members[-1].space
    is_on_one_line = "\n" not in space
    if is_on_one_line:
        space = " "
    else:
        margin = space.rpartition("\n")[2]
    entries = list(wanted.items()) if isinstance(wanted, dict) else [(None, item) for item in wanted]
    parts = []
    for key, value in entries:
        if member := _matching(members, key, value):
            parts.append(member.space + member.label + _rewritten(text, member.start, value, margin, indent))
        else:
            label = "" if key is None else f"{json.dumps(key)}: "
            parts.append(space + label + _dumped(value, margin, None if is_on_one_line else indent))
    parts[0] = members[0].space + parts[0].lstrip()
    return text[start] + ",".join(parts) + closing_space + text[end - 1]


def _matching(members: list[_Member], key: str | None, value: Any) -> _Member | None:
    """Find an object's entry by its key, or an array's item by its value. Of two with one key, the last counts."""
    for member in reversed(members):
        if member.key == key and (key is not None or member.value == value):
            return member
    return None


def _members(text: str, start: int) -> tuple[list[_Member], str]:
    """Return the members of the non-empty array or object at `start`, and the space before its closing bracket."""
    members = []
    separator = start
    while True:
        label_start = value_start = _after_space(text, separator + 1)
        key = None
        if text[start] == "{":
            key, key_end = _value_at(text, label_start)
            value_start = _after_space(text, text.index(":", key_end) + 1)
        value, end = _value_at(text, value_start)
        members.append(
            _Member(text[separator + 1 : label_start], text[label_start:value_start], key, value, value_start)
        )
        separator = _after_space(text, end)
        if text[separator] != ",":
            return members, text[end:separator]


def _value_at(text: str, start: int) -> tuple[Any, int]:
    """Return the JSON value that begins at `start`, and the position of its end."""
    return json.JSONDecoder().raw_decode(text, start)


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    assert space
    return space.end()


def _dumped(value: Any, margin: str, indent: str | None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", f"\n{margin}")


def rewritten_toml(text: str, wanted: Json, table: tuple[str, str]) -> str:
    """Return the TOML document `text`, changed to hold `wanted`, which differs from it only in `table`.

    tomlkit counts the comments above a header as the end of the table before, and would move or delete them with
    that. So it is given only the table's own sections, unless the table is written inline.
    """
    group, name = table
    before, own, after = _split_at_table(text, table)
    if name in wanted.get(group, {}):
        if before and not own:
            before += "\n"
        own = _updated(own, {group: {name: wanted[group][name]}})
    else:
        own = ""
        if before.endswith("\n\n"):
            before = before.removesuffix("\n")
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(before + own + after) == wanted:
            return before + own + after
    return _updated(text, wanted)


def _split_at_table(text: str, table: tuple[str, str]) -> tuple[str, str, str]:
    """Split `text` in three: what comes before the sections of `table`, those sections, and the rest."""
    own_header = re.compile(r"""[ \t]*\[ *["']?{}["']? *\. *["']?{}["']? *[.\]]""".format(*table))
    before: list[str] = []
    own: list[str] = []
    after: list[str] = []
    undecided: list[str] = []  # Comments and blank lines, which go with whatever follows them.
    is_inside = False
    for line in text.splitlines(keepends=True):
        if not line.strip() or line.lstrip().startswith("#"):
            undecided.append(line)
            continue
        if _HEADER.match(line):
            is_inside = bool(own_header.match(line))
        if is_inside and not own:  # The comments above the table's first header are not wisp's.
            before += undecided
            own.append(line)
        elif is_inside:
            own += [*undecided, line]
        elif own:
            after += [*undecided, line]
        else:
            before += [*undecided, line]
        undecided = []
    if own:
        after += undecided
    else:
        before += undecided
    return "".join(before), "".join(own), "".join(after)


def _updated(text: str, wanted: Json) -> str:
    document = tomlkit.parse(text)
    _update(document, wanted)
    return tomlkit.dumps(document)


def _update(table: MutableMapping[str, Any], wanted: Json) -> None:
    for key in table.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(table.get(key), MutableMapping):
            _update(table[key], value)
        elif table.get(key) != value:
            table[key] = value
