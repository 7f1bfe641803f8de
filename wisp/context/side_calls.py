"""Questions to the thread's model that are no part of the conversation, and their wording."""

from functools import cache
from typing import TypeVar

from attrs import evolve, frozen

from wisp.base.resources import resource_table
from wisp.base.wire import Json, Malformed, from_json, parse
from wisp.models.protocol import Capability, Model, ModelError, ModelRequest

T = TypeVar("T")


@frozen
class Wording:
    """The tables of `prompts/context.toml`."""

    distilling: Json
    summarising: Json
    assessing: Json
    verifying: Json
    memory: Json


@cache
def wording() -> Wording:
    return Wording(**resource_table("prompts/context.toml"))


async def ask_aside(model: Model, request: ModelRequest, answer: type[T]) -> T:
    """Ask a question whose answer has a schema, with greedy sampling and no thinking, and return the answer typed.

    Every failure is a `ModelError`, which the caller should not let end the turn.
    """
    if Capability.SCHEMAS not in model.info.capabilities:
        raise ModelError(f"{model.info.name} cannot follow a schema")
    completion = await model.generate(evolve(request, think=False, temperature=0))
    try:
        return from_json(parse(completion.text), answer)
    except Malformed as error:
        raise ModelError(f"the reply was not of the shape asked for: {error}") from None
