"""Derive a tool's JSON Schema and the validation of its arguments from one attrs class."""

import inspect
import json
import re
from contextlib import suppress
from enum import Enum
from functools import cache
from inspect import Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs
import cattrs

from wisp.base.errors import UsageError
from wisp.base.wire import Json, Malformed, from_json, key_of, parse

T = TypeVar("T", bound=attrs.AttrsInstance)

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}
_PYTHON_TYPES: dict[str, type | UnionType] = {
    "integer": int | float,
    "number": int | float,
    "object": dict,
    "array": list,
}
_LIMIT_KEYWORDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def argument(
    description: str,
    default: Any = attrs.NOTHING,
    *,
    key: str | None = None,
    least: float | None = None,
    most: float | None = None,
    pattern: str | None = None,
) -> Any:
    """Declare an argument as a field of an attrs class. One with a default is optional.

    `least` and `most` bound a number's value, or the length of a string or list. `pattern` must match a whole string.
    `key` is the argument's name in JSON, if that is not the field's name in camelCase.
    """
    metadata = {"description": description, "least": least, "most": most, "pattern": pattern}
    return attrs.field(default=default, metadata=metadata | {"key": key})


def schema_of(arguments: type) -> Json:
    """Make the JSON Schema of a class of arguments. It has no `anyOf`, since some clients drop a tool that has one."""
    fields = attrs.fields(arguments)
    return {
        "type": "object",
        "properties": {key_of(field): _property(field) for field in fields},
        "required": [key_of(field) for field in fields if field.default is attrs.NOTHING],
    }


def parse_arguments(data: object, arguments: type[T], *, strict: bool = False) -> T:
    """Check JSON data against a class of arguments, and return an instance. A null counts as left out.

    Raise `Malformed`, naming each wrong argument. A rule that spans arguments belongs in the class's
    `__attrs_post_init__`, which raises `Malformed` itself.

    Unless `strict`, a value of the wrong type is taken when its meaning is plain, as `"5"` is for `5`.
    """
    fields = {key_of(field): field for field in attrs.fields(arguments)}
    if isinstance(data, dict):
        if not strict:
            data = {key: _as_meant(value, fields[key]) for key, value in data.items() if key in fields}
        data = {key: value for key, value in data.items() if value is not None}
    parsed = from_json(data, arguments)
    problems = [_problem(field, getattr(parsed, field.name)) for field in fields.values()]
    if any(problems):
        raise Malformed("; ".join(problem for problem in problems if problem))
    return parsed


def _as_meant(value: object, field: "attrs.Attribute[Any]") -> object:
    """Return what a model meant by a loosely written value, or `None` if it meant to leave the argument out."""
    schema = _schema(field.type)
    meant = _converted(value, schema)
    # Models write 0 or -1 for "from the start" and for "no limit".
    is_optional_count = field.default is not attrs.NOTHING and field.metadata["least"] == 1
    if is_optional_count and type(meant) is int and meant in (0, -1):
        return None
    is_blank = isinstance(value, str) and value.strip().casefold() in ("", "null", "none")
    takes_any_text = "string" in schema["type"] and "enum" not in schema
    if is_blank and not takes_any_text and meant not in schema.get("enum", ()):
        return None
    return meant


def _converted(value: object, schema: Json) -> object:
    """Convert `value` to the schema's type if it can mean only one thing there, and else return it unchanged."""
    match schema["type"], value:
        case "string", str(text) if "enum" in schema:
            return next((choice for choice in schema["enum"] if choice.casefold() == text.strip().casefold()), text)
        case "string", int() | dict():  # Not a fraction: 1.10 has become 1.1 by now.
            return json.dumps(value, ensure_ascii=False, indent=2)
        case "boolean", str() | int():
            return _SWITCHES.get(str(value).strip().casefold(), value)
        case "integer" | "number" | "object" | "array", str(text):
            with suppress(Malformed):
                parsed = parse(text)
                if isinstance(parsed, _PYTHON_TYPES[schema["type"]]):
                    return parsed
            return [text] if schema["type"] == "array" else text
        case "array", list(items):
            return [_converted(item, schema["items"]) for item in items]
        case "string" | "integer" | "number", [only]:
            return _converted(only, schema)
    return value


def _property(field: "attrs.Attribute[Any]") -> Json:
    """Make the schema of one argument, with its description and its limits."""
    declared = field.metadata
    schema = _schema(field.type) | {"description": declared["description"]}
    low, high = _LIMIT_KEYWORDS.get(str(schema["type"]), ("minimum", "maximum"))
    if declared["least"] is not None:
        schema[low] = declared["least"]
    if declared["most"] is not None:
        schema[high] = declared["most"]
    if declared["pattern"]:
        schema["pattern"] = f"^{declared['pattern']}$"
    return schema


def _schema(kind: Any) -> Json:
    """Make the schema of a Python type. Raise `KeyError` for a type that JSON does not have."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        schemas = [_schema(part) for part in parts if part is not NoneType]
        if len(schemas) == 1:
            return schemas[0]
        return {"type": [schema["type"] for schema in schemas]}
    if origin is Annotated:
        schema = _schema(parts[0])
        if description := " ".join(part for part in parts[1:] if isinstance(part, str)):
            schema["description"] = description
        return schema
    if origin is Literal:
        return {"type": _JSON_TYPES[type(parts[0])], "enum": list(parts)}
    if origin in (tuple, list):
        return {"type": "array", "items": _schema(parts[0])}
    if isinstance(kind, type) and issubclass(kind, Enum):
        return _schema(Literal[tuple(member.value for member in kind)])
    if isinstance(kind, type) and (attrs.has(kind) or hasattr(kind, "__dataclass_fields__")):
        return plain_schema(kind, kind.__name__)
    return {"type": _JSON_TYPES[origin or kind]}


def _problem(field: "attrs.Attribute[Any]", value: Any) -> str | None:
    """Say how a value breaks its argument's limits, or return `None` if it does not."""
    if value is None:
        return None
    name, least, most = key_of(field), field.metadata["least"], field.metadata["most"]
    size, unit = value, ""
    if isinstance(value, str):
        size, unit = len(value), " characters long"
    elif isinstance(value, tuple):
        size, unit = len(value), " items long"
    if unit and least == 1 and size == 0:
        return f"{name} must not be empty"
    if least is not None and size < least:
        return f"{name} must be at least {least}{unit}"
    if most is not None and size > most:
        return f"{name} must be at most {most}{unit}"
    pattern = field.metadata["pattern"]
    if pattern and not re.fullmatch(pattern, value):
        return f"{name} must match {pattern}"
    return None


def plain_schema(source: Signature | type, name: str) -> Json:
    """Make the JSON Schema of a caller's own function, dataclass or attrs class.

    `Annotated[int, "words"]` gives an argument a description.
    """
    if isinstance(source, Signature):
        signature, hints = source, {}
    else:
        signature, hints = inspect.signature(source, eval_str=True), get_type_hints(source, include_extras=True)
    properties = {}
    for key, parameter in signature.parameters.items():
        try:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise KeyError(key)
            properties[key] = _schema(hints.get(key, parameter.annotation))
        except (KeyError, IndexError, RecursionError):
            kinds = "str, int, float, bool, a Literal, a list or a dataclass of those"
            raise UsageError(f"{key} of {name} must be a named field or argument, annotated as {kinds}") from None
    required = [key for key, parameter in signature.parameters.items() if parameter.default is parameter.empty]
    return {"type": "object", "properties": properties, "required": required}


def structured(data: object, kind: Any) -> Any:
    """Convert data that fits `plain_schema` to the caller's own type, or raise `Malformed`."""
    try:
        return _plain_converter().structure(data, kind)
    except Exception as error:  # A class's own checks may raise anything.
        raise Malformed("; ".join(cattrs.transform_error(error))) from None


@cache
def _plain_converter() -> cattrs.Converter:
    from cattrs.preconf.json import make_converter  # Only a caller's own types need it, so start-up is spared.

    return make_converter()
