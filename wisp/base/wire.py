"""Convert typed data to and from the JSON that wisp stores and sends. Keys are in camelCase."""

import json
import secrets
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_args

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn
from cattrs.strategies import configure_union_passthrough

from wisp.base.errors import WispError
from wisp.base.filesystem import write_atomically
from wisp.base.text import decode, encode

T = TypeVar("T")
Json = dict[str, Any]

_SCALAR_NAMES = {str: "a string", bool: "true or false", int: "a whole number", float: "a number"}


class Malformed(WispError):
    """JSON that does not parse, or does not have the shape asked for."""


def short_id() -> str:
    """Make a random id of eight hexadecimal digits."""
    return secrets.token_hex(4)


def now() -> datetime:
    return datetime.now(UTC)


def timestamp(moment: datetime, precision: str = "seconds") -> str:
    """Write a time in ISO 8601, in UTC."""
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def key_of(field: "attrs.Attribute[Any]") -> str:
    """Return a field's name in JSON: its `metadata["key"]`, or else its own name in camelCase."""
    return field.metadata.get("key") or _camel_case(field.name)


@cache
def _camel_case(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(word.title() for word in rest)


def to_json(value: object) -> Any:
    """Convert a typed value to plain data.

    A field whose default is `None` is left out while it is `None`, and one with no default is then `null`. A field with
    `metadata["omit"]` is always left out.
    """
    return _converter.unstructure(value)


def from_json(data: object, kind: type[T]) -> T:
    """Convert plain data to `kind`, or raise `Malformed`, naming each wrong place. Unknown keys are ignored."""
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, ValueError, Malformed) as error:
        raise Malformed("; ".join(_problems(error, ""))) from None


def parse(content: bytes | str, as_object: Callable[[list[tuple[str, Any]]], Json] | None = None) -> Any:
    """Parse JSON text, or raise `Malformed`. `as_object` makes each object from its pairs."""
    try:
        return json.loads(decode(content) if isinstance(content, bytes) else content, object_pairs_hook=as_object)
    except json.JSONDecodeError as error:
        raise Malformed(f"not JSON at line {error.lineno}, column {error.colno} ({error.msg})") from None
    except (RecursionError, ValueError):
        raise Malformed("JSON that is nested too deeply or holds too long a number") from None


def parse_handwritten(content: bytes) -> Any:
    """Parse a file that a person edits. A repeated key or a bad byte is refused, not passed over unseen."""
    try:
        return parse(content.decode("utf-8-sig"), _each_key_once)
    except UnicodeDecodeError:
        raise Malformed("not saved as UTF-8") from None


def _each_key_once(pairs: list[tuple[str, Any]]) -> Json:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise Malformed(f"ambiguous: one object has the key {key} twice")
    return dict(pairs)


def compact(value: object) -> str:
    """Write a value as JSON on one line."""
    return _compact.encode(value)


def pretty(value: object) -> str:
    """Write a value as indented JSON, with its keys sorted."""
    return json.dumps(to_json(value), ensure_ascii=False, indent=2, sort_keys=True)


def write_json(path: Path, value: object, mode: int = 0o600) -> None:
    """Store `value` atomically. A file name that is not UTF-8 is escaped, so that it reads back as the same name."""
    write_atomically(path, (pretty(value) + "\n").encode("utf-8", "backslashreplace"), mode)


class Encodable:
    """A base class for a frozen value that is saved many times, and so caches its JSON."""

    @cached_property
    def encoded(self) -> bytes:
        return encode(compact(self))


def _problems(error: BaseException, place: str) -> Iterator[str]:
    """Describe each thing that is wrong, under its JSON name. cattrs' own report would give the Python names."""
    if not isinstance(error, cattrs.BaseValidationError):
        yield f"{place} {_problem(error)}".lstrip(". ")
        return
    for inner in error.exceptions:
        match getattr(inner, "__notes__", [None])[-1]:
            case cattrs.AttributeValidationNote(name=name):
                yield from _problems(inner, f"{place}.{key_of(attrs.fields_dict(error.cl)[name])}")
            case cattrs.IterableValidationNote(index=index):
                yield from _problems(inner, f"{place}[{index}]")
            case _:
                yield from _problems(inner, place)


def _problem(error: BaseException) -> str:
    if isinstance(error, Malformed) or str(error).startswith("must "):  # wisp itself worded it.
        return str(error)
    if isinstance(error, KeyError):
        return "is required"
    return "has the wrong form"


def _structure_scalar(value: Any, kind: type) -> Any:
    """Accept a value of the right type, or a number that converts exactly. cattrs would accept `bool("false")`."""
    if type(value) is kind and kind is not float:
        return value
    are_numbers = type(value) in (int, float) and kind in (int, float)
    if are_numbers and abs(value) <= sys.float_info.max and kind(value) == value:
        return kind(value)
    raise TypeError(f"must be {_SCALAR_NAMES[kind]}")


def _structure_choice(value: Any, kind: Any) -> Any:
    choices = get_args(kind) or tuple(kind)
    if value in choices:
        return choices[choices.index(value)]
    raise ValueError(f"must be one of {', '.join(map(str, choices))}")


def _structure_switch_or_choice(value: Any, kind: Any) -> Any:
    parts = get_args(kind)
    choices = [choice for part in parts for choice in get_args(part)]
    if isinstance(value, bool) or value in choices or (value is None and NoneType in parts):
        return value
    raise ValueError(f"must be one of true, false, {', '.join(choices)}")


def _is_switch_or_choice(kind: Any) -> bool:
    """Say whether a type is like `bool | Literal["low", "high"]`."""
    others = [part for part in get_args(kind) if part is not NoneType]
    return len(others) == 2 and others[0] is bool and cattrs.literals.is_literal(others[1])


def _requiring(shape: type, name: str, hook: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Wrap a hook so that it first refuses data of another JSON type."""

    def checked(value: Any, kind: Any) -> Any:
        if not isinstance(value, shape):
            raise TypeError(f"must be {name}")
        return hook(value, kind)

    return checked


def _overrides(kind: Any) -> dict[str, Any]:
    return {
        f.name: cattrs.override(rename=key_of(f), omit_if_default=f.default is None, omit=f.metadata.get("omit"))
        for f in attrs.fields(kind)
    }


def _lazy_structure_hook(kind: Any, converter: cattrs.Converter) -> Callable[[Any, Any], Any]:
    """Make a class's hook on its first use, since that is slow and most sections of the settings are absent."""
    hook = cache(lambda: make_dict_structure_fn(kind, converter, **_overrides(kind)))
    return lambda value, _: hook()(value, kind)


def _make_converter() -> cattrs.Converter:
    """Make the converter that `from_json` and `to_json` use. It is stricter about types than cattrs' own."""
    converter = cattrs.Converter(unstruct_collection_overrides={tuple: list, frozenset: sorted})
    for scalar in _SCALAR_NAMES:
        converter.register_structure_hook(scalar, _structure_scalar)
    converter.register_structure_hook_func(cattrs.literals.is_literal, _structure_choice)
    converter.register_structure_hook(StrEnum, _structure_choice)
    configure_union_passthrough(str | bool | int | float | None, converter)
    converter.register_structure_hook_func(_is_switch_or_choice, _structure_switch_or_choice)
    converter.register_structure_hook_factory(
        lambda kind: cattrs.cols.is_sequence(kind),
        lambda kind: _requiring(list, "a list", cattrs.cols.homogenous_tuple_structure_factory(kind, converter)),
    )
    converter.register_structure_hook_factory(
        lambda kind: getattr(kind, "__origin__", None) in (Mapping, dict),
        lambda kind: _requiring(dict, "an object", cattrs.cols.mapping_structure_factory(kind, converter)),
    )
    converter.register_structure_hook_factory(
        attrs.has,
        lambda kind: _requiring(dict, "an object", _lazy_structure_hook(kind, converter)),
    )
    converter.register_unstructure_hook_factory(
        attrs.has, lambda kind: make_dict_unstructure_fn(kind, converter, **_overrides(kind))
    )
    converter.register_unstructure_hook(datetime, timestamp)
    converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text).astimezone(UTC))
    converter.register_unstructure_hook(Path, str)
    return converter


_converter = _make_converter()
_compact = json.JSONEncoder(default=to_json, ensure_ascii=False, separators=(",", ":"), check_circular=False)
