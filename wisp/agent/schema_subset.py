"""Rewrite a caller's JSON Schema in the part of JSON Schema that every runtime can make a model follow.

References are written out, and objects are closed, since a small model fills an open one with keys until its tokens
run out. A rule that some runtime lacks is told to the model in words, and left to the check of the reply.
"""

import re
from typing import Any
from urllib.parse import unquote

from attrs import define

from wisp.base.errors import UsageError
from wisp.base.wire import Json, compact

_DEEPEST = 32
_MOST_PARTS = 2000
_MOST_RECURSIONS = 3
_MOST_FREE_KEYS = 16
# Zod bounds every integer by this, which says nothing.
_LARGEST_SAFE_INTEGER = 2**53 - 1

_FORMATS = ("date", "time", "date-time", "uuid")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_TOLD_IN_WORDS = ("format", "pattern", "multipleOf", "uniqueItems", "contains", "not", "propertyNames")
_TYPE_BY_KEYWORD = {
    **dict.fromkeys(("properties", "required", "additionalProperties", "patternProperties"), "object"),
    **dict.fromkeys(("items", "prefixItems", "minItems", "maxItems"), "array"),
    **dict.fromkeys(("pattern", "format", "minLength", "maxLength"), "string"),
    **dict.fromkeys(_BOUNDS, "number"),
}
_ANY_VALUE = ["string", "number", "boolean", "null"]
# Look-around, named groups, back-references, word boundaries, Unicode classes and lazy repeats.
_BEYOND_GRAMMARS = re.compile(r"\(\?(?!:)|\\[1-9bBpPk]|[*+?}]\?")


class UnsupportedSchema(UsageError):
    """The schema is not valid, or no model could be made to follow it."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"schema at {path}: {problem}")


def followable(schema: Json) -> Json:
    """Rewrite a valid `schema`. Raises `UnsupportedSchema` if no reply of a sensible size could follow it."""
    rewritten = _Rewriter(schema).rewrite(schema, "/", ())
    if rewritten is None:
        raise UnsupportedSchema("/", "no value can follow it, or only one that never ends")
    return rewritten


@define
class _Rewriter:
    """Rewrites a schema one part at a time.

    Each method gets the part's `path`, for messages, and the `references` that were followed to reach it. It returns
    `None` for a part that can have no value, as where a recursive schema has gone deep enough.
    """

    root: Json
    parts: int = 0

    def rewrite(self, schema: Any, path: str, references: tuple[str, ...]) -> Json | None:
        self.parts += 1
        if self.parts > _MOST_PARTS:
            raise UnsupportedSchema(path, f"with its references written out it has over {_MOST_PARTS:,} parts")
        if path.count("/") + len(references) > _DEEPEST:
            raise UnsupportedSchema(path, f"more than {_DEEPEST} levels are not supported")
        if isinstance(schema, bool):
            return self.rewrite({}, path, references) if schema else None
        if "$ref" in schema or "allOf" in schema:
            return self._all_of([schema], path, references)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                shared = _without(schema, keyword, "description")
                return self._any_of([{"allOf": [shared, each]} for each in schema[keyword]], schema, path, references)
        kind = schema.get("type") or _implied_type(schema)
        if isinstance(kind, list) and not schema.keys() & {"enum", "const"}:
            shared = _without(schema, "description")
            return self._any_of([shared | {"type": each} for each in kind], schema, path, references)
        rewritten = self._of_one_type(schema, kind, path, references)
        if rewritten is None:
            return None
        return _described(rewritten, schema)

    def _target(self, reference: str, path: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            raise UnsupportedSchema(path, f"'$ref' must point into this schema, and not to {reference}")
        target: Any = self.root
        try:
            for step in unquote(reference).split("/")[1:]:
                if isinstance(target, list):
                    target = target[int(step)]
                else:
                    target = target[step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            target = None
        if not isinstance(target, dict | bool):
            raise UnsupportedSchema(path, f"there is no schema at {reference}")
        return target

    def _all_of(self, schemas: list[Any], path: str, references: tuple[str, ...]) -> Json | None:
        """Merge the schemas. Where two give the same keyword the later stands, and the check of the reply has both."""
        merged: Json = {}
        while schemas:
            schema, *schemas = schemas
            if schema is False:
                return None
            if schema is True:
                continue
            if "$ref" in schema:
                if references.count(schema["$ref"]) >= _MOST_RECURSIONS:
                    return None
                references = (*references, schema["$ref"])
                schemas = [self._target(schema["$ref"], path), _without(schema, "$ref"), *schemas]
            elif "allOf" in schema:
                schemas = [*schema["allOf"], _without(schema, "allOf"), *schemas]
            else:
                merged = _merged(merged, schema)
        return self.rewrite(merged, path, references)

    def _any_of(self, choices: list[Json], schema: Json, path: str, references: tuple[str, ...]) -> Json | None:
        rewritten_choices = [self.rewrite(choice, path, references) for choice in choices]
        possible = [choice for choice in rewritten_choices if choice]
        if not possible:
            return None
        rewritten = possible[0] if len(possible) == 1 else {"anyOf": possible}
        return _described(rewritten, {"description": schema.get("description")})

    def _of_one_type(self, schema: Json, kind: Any, path: str, references: tuple[str, ...]) -> Json | None:
        if "const" in schema or "enum" in schema:
            values = [schema["const"]] if "const" in schema else schema["enum"]
            if all(isinstance(value, str) for value in values):
                return {"type": "string", "enum": values} if values else None
            return {"enum": values}
        match kind:
            case "object":
                return self._object(schema, path, references)
            case "array":
                return self._array(schema, path, references)
            case "string":
                return _string(schema)
            case "integer" | "number":
                return {"type": kind} | {key: schema[key] for key in _BOUNDS if _is_a_bound(schema.get(key))}
        return {"type": kind}

    def _object(self, schema: Json, path: str, references: tuple[str, ...]) -> Json | None:
        """Rewrite an object's schema so that the model writes only the keys that it declares."""
        required = schema.get("required", [])
        other_values = schema.get("additionalProperties", True)
        if by_pattern := schema.get("patternProperties"):
            other_values = {"anyOf": list(by_pattern.values())}
        named = list(required)
        if isinstance(schema.get("propertyNames"), dict):
            named += schema["propertyNames"].get("enum", ())
        declared = schema.get("properties", {})
        declared = declared | {name: other_values for name in named if name not in declared}
        if not declared and (values := self.rewrite(other_values, f"{path}additionalProperties/", references)):
            # A dictionary, whose keys are the model's to choose.
            most = schema.get("maxProperties", max(_MOST_FREE_KEYS, schema.get("minProperties", 0)))
            return {"type": "object", "additionalProperties": values, "maxProperties": most}
        properties = {}
        for name, inner in declared.items():
            if rewritten := self.rewrite(inner, f"{path}{name}/", references):
                properties[name] = rewritten
            elif name in required:
                return None
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def _array(self, schema: Json, path: str, references: tuple[str, ...]) -> Json | None:
        items = schema.get("items", True)
        # Older drafts write a tuple as a list of items.
        places = items if isinstance(items, list) else schema.get("prefixItems")
        if places:
            rewritten = [self.rewrite(each, f"{path}{number}/", references) for number, each in enumerate(places)]
            if None in rewritten:
                return None
            return {"type": "array", "prefixItems": rewritten, "minItems": len(places), "maxItems": len(places)}
        counts = {key: schema[key] for key in ("minItems", "maxItems") if key in schema}
        if counts.get("minItems", 0) > counts.get("maxItems", _LARGEST_SAFE_INTEGER):
            raise UnsupportedSchema(path, "'minItems' is more than 'maxItems'")
        if item := self.rewrite(items, f"{path}items/", references):
            return {"type": "array", "items": item} | counts
        if counts.get("minItems"):
            return None
        return {"type": "array", "items": {"type": "string"}, "maxItems": 0}


def _without(schema: Json, *keywords: str) -> Json:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "required" in merged:
        merged["required"] = list(dict.fromkeys([*first.get("required", ()), *second.get("required", ())]))
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        in_both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs.keys()}
        merged["properties"] = ours | theirs | in_both
    return merged


def _implied_type(schema: Json) -> str | list[str]:
    for keyword, kind in _TYPE_BY_KEYWORD.items():
        if keyword in schema:
            return kind
    return _ANY_VALUE


def _string(schema: Json) -> Json:
    if schema.get("format") in _FORMATS:
        return {"type": "string", "format": schema["format"]}
    pattern = schema.get("pattern", "")
    if pattern.startswith("^") and pattern.endswith("$") and not _BEYOND_GRAMMARS.search(pattern):
        return {"type": "string", "pattern": pattern}
    return {"type": "string"} | {key: schema[key] for key in ("minLength", "maxLength") if key in schema}


def _is_a_bound(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_SAFE_INTEGER


def _described(rewritten: Json, schema: Json) -> Json:
    """Return `rewritten` with the description of `schema`, and in words each of its rules that was left out."""
    left_out = [key for key in _TOLD_IN_WORDS if key in schema and key not in rewritten]
    if "format" in schema and "pattern" in left_out:
        left_out.remove("pattern")  # The format's name says it in fewer tokens.
    words = [schema.get("description"), *(f"({key}: {compact(schema[key])})" for key in left_out)]
    if description := " ".join(filter(None, words)):
        return rewritten | {"description": description}
    return rewritten
