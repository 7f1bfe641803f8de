import datetime
import enum
import json
import uuid
from typing import Annotated, Any, Literal

import llguidance
import pydantic
import pytest
from jsonschema import Draft202012Validator

from wisp.agent.schema_subset import UnsupportedSchema, followable
from wisp.agent.shape import check_schema, shaped_reply
from wisp.models.protocol import Completion, ModelError


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


class Card(pydantic.BaseModel):
    kind: Literal["card"]
    last_digits: Annotated[str, pydantic.Field(pattern=r"^\d{4}$")]


class Cash(pydantic.BaseModel, extra="forbid"):
    kind: Literal["cash"]


class Order(pydantic.BaseModel, extra="allow"):
    id: uuid.UUID
    day: datetime.date
    size: Size = pydantic.Field(description="Of the box")
    payment: Card | Cash = pydantic.Field(discriminator="kind")
    note: str | None = pydantic.Field(None, max_length=20)
    price: float = pydantic.Field(gt=0, multiple_of=0.5)
    place: tuple[int, str]
    tags: set[str]
    stock: dict[str, int]
    extra: Any = None
    parts: list["Order"] = []


ORDER = {
    "id": str(uuid.UUID(int=1)),
    "day": "2026-02-28",
    "size": 2,
    "payment": {"kind": "card", "last_digits": "1234"},
    "note": None,
    "price": 1.5,
    "place": [1, "a"],
    "tags": ["x"],
    "stock": {"pens": 3},
}
# In the ways that Zod 3 and Zod 4 write a schema.
ZOD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "email": {"type": "string", "format": "email", "pattern": r"^(?!\.)[\w.]+@\p{L}+\.\w+$"},
        "backup": {"$ref": "#/properties/email"},
        "age": {"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991},
        "nick": {"type": ["string", "null"], "minLength": 1},
        "pair": {"type": "array", "items": [{"type": "number"}, {"const": True}], "minItems": 2, "maxItems": 2},
        "scores": {"type": "object", "propertyNames": {"enum": ["a"]}, "additionalProperties": {"type": "number"}},
        "both": {"allOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {}}, "required": ["b"]}]},
    },
    "required": ["email"],
    "additionalProperties": False,
}
PERSON = {
    "email": "a@b.org",
    "backup": "c@d.org",
    "age": 3,
    "nick": None,
    "pair": [1, True],
    "scores": {"a": 1},
    "both": {"a": "x", "b": 2},
}


def holding(inner):
    return {"type": "object", "properties": {"notes": inner}}


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        (Order.model_json_schema(), ORDER | {"parts": [ORDER]}),
        (ZOD, PERSON),
        ({"type": "array", "items": holding({"type": "string"})}, [{"notes": "a"}]),
    ],
    ids=["Pydantic", "Zod", "a list"],
)
def test_an_ordinary_schema_becomes_a_grammar_that_takes_a_right_reply(schema, reply):
    simple = followable(check_schema(schema))
    assert llguidance.LLMatcher.validate_grammar(llguidance.LLMatcher.grammar_from_json_schema(simple)) == ""
    assert "$ref" not in json.dumps(simple) and Draft202012Validator(simple).is_valid(reply)
    assert shaped_reply(Completion(json.dumps(reply)), schema) == reply


def test_the_model_cannot_invent_keys_and_hears_of_rules_that_no_grammar_holds():
    simple = followable(Order.model_json_schema())
    follows = Draft202012Validator(simple).is_valid
    assert not follows(ORDER | {"more": 1}) and not follows(ORDER | {"payment": ORDER["payment"] | {"more": 1}})
    assert not follows(ORDER | {"stock": dict.fromkeys(map(str, range(99)), 1)})
    assert simple["properties"]["size"] == {"enum": [1, 2], "description": "Of the box"}
    assert simple["properties"]["tags"]["description"] == "(uniqueItems: true)"


@pytest.mark.parametrize(
    ("wrong", "place"),
    [({"tags": ["x", "x"]}, "/tags/"), ({"price": 1.2}, "/price/"), ({"day": "2026-02-30"}, "/day/")],
)
def test_a_reply_is_checked_against_the_whole_schema(wrong, place):
    with pytest.raises(ModelError, match=f"shape at {place}"):
        shaped_reply(Completion(json.dumps(ORDER | wrong)), Order.model_json_schema())


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ([], "schema at /: it must be a JSON Schema"),
        (holding({"type": "text"}), "schema at /properties/notes/type/: 'text' is not"),
        (holding({"$ref": "other.json"}), "schema at /notes/: '$ref' must point into this schema"),
        (holding({"$ref": "#/$defs/Gone"}), "schema at /notes/: there is no schema at #/$defs/Gone"),
        (holding({"$ref": "#"}) | {"required": ["notes"]}, "schema at /: no value can follow it"),
        (holding({"minItems": 2, "maxItems": 1}), "schema at /notes/: 'minItems' is more than 'maxItems'"),
        ({"properties": {name: {"$ref": "#"} for name in "abcdefghijklmnop"}}, "schema at /"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name_and_place(schema, message):
    with pytest.raises(UnsupportedSchema) as refused:
        check_schema(schema)
    assert str(refused.value).startswith(message)


@pytest.mark.parametrize("depth", [40, 2000])
def test_deep_nesting_is_refused(depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = holding(schema)
    with pytest.raises(UnsupportedSchema, match="levels"):
        check_schema(schema)


@pytest.mark.parametrize("number", ["1e999", "NaN"])
def test_a_number_that_json_cannot_carry_is_no_reply(number):
    with pytest.raises(ModelError, match="schema's shape"):
        shaped_reply(Completion(f'{{"notes": {number}}}'), holding({"type": "number"}))
