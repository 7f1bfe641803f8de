"""Check a caller's JSON Schema, and check that a reply follows it."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from wisp.agent.schema_subset import UnsupportedSchema, followable
from wisp.base.arguments import plain_schema, structured
from wisp.base.text import shorten
from wisp.base.wire import Json, Malformed, parse
from wisp.models.protocol import Completion, ModelError
from wisp.models.steps import SHAPED_REPLY_TOKENS

if TYPE_CHECKING:  # jsonschema is slow to load and most turns have no schema, so each function imports it.
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_PATTERN_SECONDS = 1
_LONGEST_PROBLEM = 200


def schema_for(shape: object) -> Json:
    """Return the checked JSON Schema for `shape`, which is one already, or else a dataclass or an attrs class."""
    if isinstance(shape, type):
        shape = plain_schema(shape, shape.__name__)
    return check_schema(shape)


def as_instance(output: Json, kind: type) -> Any:
    """Return a reply's data as an instance of the caller's class."""
    try:
        return structured(output, kind)
    except Malformed as error:
        raise ModelError(f"the reply is not a valid {kind.__name__}: {error}") from None


def check_schema(schema: object) -> Json:
    """Return `schema`, or raise `UnsupportedSchema` with the place of the first thing that is wrong with it."""
    if not isinstance(schema, dict) or not schema:
        raise UnsupportedSchema("/", "it must be a JSON Schema, such as one of type 'object' with 'properties'")
    try:
        draft = _draft_of(schema)
        if problem := _likeliest(draft(draft.META_SCHEMA), schema):
            raise UnsupportedSchema(_place(problem), shorten(problem.message, _LONGEST_PROBLEM))
        followable(schema)
    except RecursionError:
        raise UnsupportedSchema("/", "it has too many levels") from None
    except (TypeError, AttributeError):  # A draft's own check does not look into keywords that it lacks.
        raise UnsupportedSchema(
            "/", "a '$ref', or a keyword of a later draft, holds something that is no schema"
        ) from None
    return schema


def shaped_reply(completion: Completion, schema: Json) -> Any:
    """Return the reply as data. It is checked against the whole schema, of which a runtime follows only a part."""
    if completion.truncated:
        raise ModelError(
            f"the shaped reply ran past {SHAPED_REPLY_TOKENS} tokens; ask for less, or bound lists with maxItems"
        )
    try:
        value = parse(completion.text)
    except Malformed as error:
        raise ModelError(f"the shaped reply is {error}; use a model whose server follows a JSON Schema") from None
    try:
        json.dumps(value, allow_nan=False)  # 1e999 would go on as Infinity, which no client's JSON parser takes.
        problem = _problem_with(value, schema)
    except (ValueError, RecursionError):
        raise ModelError("the reply does not have the schema's shape: a number or its nesting is too large") from None
    if problem:
        raise ModelError(
            f"the reply does not have the schema's shape at {_place(problem)}: "
            f"{shorten(problem.message, _LONGEST_PROBLEM)}; say that rule in the prompt, or use a larger model"
        )
    return value


def _draft_of(schema: Json) -> "type[Validator]":
    """Return the draft that `schema` names. With none it is the latest, or draft 7 if only that can read it."""
    from jsonschema import Draft7Validator, Draft202012Validator, validators

    default: type[Validator] = Draft202012Validator
    if not default(default.META_SCHEMA).is_valid(schema):
        default = Draft7Validator
    draft: type[Validator] = validators.validator_for({"$schema": str(schema.get("$schema"))}, default)
    return draft


def _problem_with(value: Any, schema: Json) -> "ValidationError | None":
    """Return the likeliest way in which `value` does not follow `schema`. No reference is ever fetched."""
    from jsonschema import validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    draft = _draft_of(schema)
    kind = validators.extend(draft, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
    # At a `$schema`, the library would go back to the draft's own check of a pattern.
    own = {keyword: inner for keyword, inner in schema.items() if keyword != "$schema"}
    try:
        return _likeliest(kind(own, registry=Registry(), format_checker=draft.FORMAT_CHECKER), value)
    except Unresolvable as error:
        raise UnsupportedSchema("/", f"there is no schema at {error.ref}") from None


def _check_pattern(_: object, pattern: str, value: object, __: object) -> Iterator["ValidationError"]:
    """Check a `pattern` with a time limit, and with the parts of JavaScript's syntax that Python's `re` lacks."""
    import regex
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except (regex.error, TimeoutError) as error:
        yield ValidationError(f"the pattern {pattern!r} cannot be checked: {error}")


def _likeliest(validator: "Validator", value: Any) -> "ValidationError | None":
    from jsonschema.exceptions import best_match

    problem: ValidationError | None = best_match(validator.iter_errors(value))
    return problem


def _place(problem: "ValidationError") -> str:
    return "/" + "".join(f"{step}/" for step in problem.absolute_path)
