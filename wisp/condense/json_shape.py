"""The `json_shape` tool: the structure of JSON, without its data."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from typing import Any, Literal

from attrs import define, field, frozen

from wisp.base.arguments import argument
from wisp.base.text import counted, human_size, one_line
from wisp.condense.condenser import Call, Condenser, Sourced
from wisp.condense.condenser_report import Report, fitting, quoted
from wisp.condense.documents import stream_documents
from wisp.condense.input import Input
from wisp.privacy.assignments import names_a_secret

_MAX_LINES = 200
_MAX_EXAMPLE = 40
_KEPT_OF_EXAMPLE = 4096
_COUNTED_KEYS = 100_000
_MAX_KEY = 60
_MAX_NESTED_ARRAYS = 6
# An object with more keys than this is a table keyed by data. One whose values are all containers needs fewer.
_MAX_FIELDS = 200
_MAX_CONTAINER_FIELDS = 50
_PRIVATE_NAME = re.compile(r"(?i)cookies?$|session_?id$|(?:^|_)(?:ssn|iban|dob)$|passport|birth")
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


@frozen(kw_only=True)
class ShapeArguments(Sourced):
    max_depth: int = argument("How many levels of keys to show. Default: 8.", 8, key="max_depth", least=1)
    examples: bool = argument("Show one redacted example of each string. Default: true.", True)


@frozen
class JsonOutline:
    format: Literal["json", "jsonl"]
    records: int
    bytes: int
    more: bool
    outline: tuple[str, ...]


@define
class _Types:
    """The types of some values, the range of their numbers and of their arrays' lengths, and one of their strings."""

    names: set[str] = field(factory=set)
    numbers: list[float] = field(factory=list)
    lengths: list[float] = field(factory=list)
    example: str = ""
    items: "_Types | None" = None

    def add(self, values: list[Any], objects: list[Any], nesting: int = 0) -> None:
        """Take in `values`. The objects among them, and in their arrays, are appended to `objects`."""
        by_type: defaultdict[str, list[Any]] = defaultdict(list)
        for value in values:
            by_type[_TYPES.get(type(value), "object")].append(value)
        self.names.update(by_type)
        self.numbers = _ends([*self.numbers, *by_type["integer"], *by_type["number"]])
        self.lengths = _ends([*self.lengths, *map(len, by_type["array"])])
        self.example = self.example or next(filter(None, by_type["string"]), "")[:_KEPT_OF_EXAMPLE]
        objects += by_type["object"]
        if items := list(chain.from_iterable(by_type["array"])):
            self.items = self.items or _Types()
            if nesting < _MAX_NESTED_ARRAYS:
                self.items.add(items, objects, nesting + 1)

    def absorb(self, other: "_Types") -> None:
        self.names |= other.names
        self.numbers, self.lengths = _ends(self.numbers + other.numbers), _ends(self.lengths + other.lengths)
        self.example = self.example or other.example
        if self.items and other.items:
            self.items.absorb(other.items)
        self.items = self.items or other.items

    @property
    def shown(self) -> list[str]:
        return sorted(self.names - {"integer"} if "number" in self.names else self.names)

    def describe(self, *, secret: bool, examples: bool) -> str:
        parts = []
        for name in self.shown:
            if name in ("integer", "number") and not secret:
                name += f" {_range(self.numbers)}"
            elif name == "string" and examples:
                name += f" e.g. {_example(self.example, secret=secret)}"
            elif name == "array":
                name += f"[{_range(self.lengths)}]"
                if self.items:
                    inner = self.items.describe(secret=secret, examples=examples) or "…"
                    name += f" of ({inner})" if len(self.items.shown) > 1 else f" of {inner}"
            parts.append(name)
        return " | ".join(parts)


@define
class _KeyShape:
    """All that one key holds, wherever it occurs. It has `fields`, or once it is seen to be a table its `rows`.

    `hidden` has the keys whose values another field shows to be secret.
    """

    count: int = 0
    types: _Types = field(factory=_Types)
    objects: int = 0
    has_keys: bool = False
    fields: dict[str, "_KeyShape"] = field(factory=dict)
    hidden: set[str] = field(factory=set)
    rows: "_KeyShape | None" = None
    row_keys: set[int] = field(factory=set)
    secret_rows: bool = False

    def add(self, values: list[Any], levels: int) -> None:
        """Take in some values of this key, and those of the keys inside them down to `levels` deep."""
        objects: list[dict[str, Any]] = []
        self.types.add(values, objects)
        self.count += len(values)
        self.objects += len(objects)
        self.has_keys = self.has_keys or any(objects)
        if not (levels and objects):
            return
        by_key: defaultdict[str, list[Any]] = defaultdict(list)
        for fields in objects:
            for key, value in fields.items():
                by_key[key].append(value)
        holds_containers = all(isinstance(values[0], dict | list) for values in by_key.values()) and all(
            place.types.names & {"object", "array"} for place in self.fields.values()
        )
        most_fields = _MAX_CONTAINER_FIELDS if holds_containers else _MAX_FIELDS
        if self.rows or len(by_key.keys() | self.fields.keys()) > most_fields:
            self._as_table(by_key, holds_containers).add(list(chain(*by_key.values())), levels - 1)
            return
        self.hidden |= _hidden_keys(by_key)
        for key, inner in by_key.items():
            self.fields.setdefault(key, _KeyShape()).add(inner, levels - 1)

    def absorb(self, other: "_KeyShape") -> None:
        self.count += other.count
        self.objects += other.objects
        self.has_keys |= other.has_keys
        self.hidden |= other.hidden
        self.secret_rows |= other.secret_rows
        self.types.absorb(other.types)
        for key, place in other.fields.items():
            self.fields.setdefault(key, _KeyShape()).absorb(place)
        self.row_keys |= other.row_keys
        if self.rows or other.rows:
            self._as_table((), False).absorb(other.rows or _KeyShape())

    def _as_table(self, keys: Collection[str], holds_containers: bool) -> "_KeyShape":
        """Treat the keys as data from now on: fold the fields into one shape of row, and return it."""
        if not self.rows:  # The example comes from one of the first keys.
            first = islice(chain(self.fields, keys), 1000)
            self.secret_rows |= bool(self.hidden) or (not holds_containers and any(map(names_a_secret, first)))
            self.rows = _KeyShape()
        self.row_keys.update(islice(map(hash, chain(self.fields, keys)), max(0, _COUNTED_KEYS - len(self.row_keys))))
        for place in self.fields.values():
            self.rows.absorb(place)
        self.fields = {}
        return self.rows


def _hidden_keys(by_key: Mapping[str, list[Any]]) -> set[str]:
    """Find the keys whose values another field shows to be secret."""
    hidden = set()
    names = (name for key in ("name", "key", "Name", "Key") for name in by_key.get(key, [])[:1000])
    if any(isinstance(name, str) and names_a_secret(name) for name in names):
        hidden |= {"value", "Value"}  # As in `{"name": "DB_PASSWORD", "value": …}`.
    if "Secret" in by_key.get("kind", ()):
        hidden |= {"data", "stringData"}  # As in Kubernetes.
    return hidden


def json_shape(given: Input, arguments: ShapeArguments) -> Report:
    """Outline the keys and types of a JSON document, or of all the records of JSON Lines together."""
    root, skipped = _KeyShape(), 0
    for documents in stream_documents(given):
        root.add(documents.values, min(arguments.max_depth, _MAX_LINES))
        skipped += documents.skipped
    records = root.count
    if records != 1:
        root.types = _Types({"array"}, lengths=[records], items=root.types)
    rows = list(islice(_outline(root, "(root)", 0, arguments), _MAX_LINES + 1))
    outline = fitting((row for row, _ in rows), _MAX_LINES)
    notes = []
    if len(rows) > len(outline):
        notes.append(f"the outline stops after {len(outline)} lines; lower max_depth to see the later keys")
    if closed := sum(is_closed for _, is_closed in rows):
        notes.append(f"the keys of {counted(closed, 'object')} are not shown; raise max_depth to see them")
    shape = JsonOutline("json" if records == 1 else "jsonl", records, given.source.bytes, bool(notes), outline)
    if skipped:
        notes.append(f"{counted(skipped, 'line')} skipped as not JSON")
    what = "JSON" if records == 1 else f"JSON Lines, {counted(records, 'record')}"
    return Report(f"{what}, {human_size(shape.bytes)}", outline, shape, tuple(notes))


def _outline(
    place: _KeyShape, label: str, depth: int, arguments: ShapeArguments, *, secret: bool = False
) -> Iterator[tuple[str, bool]]:
    """Yield each key's line, and whether it has keys too deep to show. A `secret` key shows no value."""
    types = place.types.describe(secret=secret, examples=arguments.examples)
    is_closed = depth >= arguments.max_depth and place.has_keys
    if is_closed:
        types += " {…}"
    yield one_line(f"{'  ' * depth}{label}: {types}"), is_closed
    if place.rows:
        keys = counted(len(place.row_keys), "key")
        if len(place.row_keys) >= _COUNTED_KEYS:
            keys += " or more"
        yield from _outline(place.rows, f"<{keys}>", depth + 1, arguments, secret=secret or place.secret_rows)
    for key, inner in place.fields.items():
        name = quoted(key, _MAX_KEY, personal=True)
        if inner.count < place.objects:
            name += "?"
        is_secret = secret or key in place.hidden or names_a_secret(key) or bool(_PRIVATE_NAME.search(key))
        yield from _outline(inner, name, depth + 1, arguments, secret=is_secret)


def _ends(numbers: list[float]) -> list[float]:
    numbers = [number for number in numbers if number == number] or numbers  # NaN has no place in an order.
    return [min(numbers), max(numbers)] if numbers else []


def _range(ends: list[float]) -> str:
    low, high = (quoted(str(end), _MAX_EXAMPLE, personal=True) for end in (ends[0], ends[-1]))
    return low if low == high else f"{low}…{high}"


def _example(text: str, *, secret: bool) -> str:
    if secret and text:
        return '"[REDACTED:assigned-secret]"'
    return json.dumps(quoted(text, _MAX_EXAMPLE, personal=True), ensure_ascii=False)


async def run(given: Input, arguments: ShapeArguments, call: Call) -> Report:
    return await call.compute(json_shape, given, arguments)


CONDENSER = Condenser(
    name="json_shape",
    title="Outline JSON",
    description="Outline the structure of JSON or JSON Lines without its data. One line for each key, with its types, "
    "ranges and a redacted example; the elements of an array merge into one. No model.",
    arguments=ShapeArguments,
    run=run,
    session_prefix="shape",
    reads_documents=True,
)
