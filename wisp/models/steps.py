"""Ask a model for its next step, which is either tool calls or a reply.

A step has two encodings, and callers do not know which is in use. This file has the one for models with native tool
calls, and `constrained.py` has the one for models that can only follow a schema.
"""

from collections.abc import Callable
from contextlib import suppress

from attrs import evolve

from wisp.base.wire import compact
from wisp.config.models import Think
from wisp.models.protocol import (
    Capability,
    Completion,
    Fragment,
    GarbledCall,
    Model,
    ModelError,
    ModelInfo,
    ModelRequest,
    ignore,
)

SHAPED_REPLY_TOKENS = 1024

_LAST_CALL = "[no more calls can be made in this turn; reply now with what you found and what is left to do]"

Emit = Callable[[Fragment], None]


def check_abilities(info: ModelInfo, *, tools: bool, schema: bool, think: Think | None = None) -> None:
    """Raise `ModelError` if the model is known to lack something that the turn needs."""
    if isinstance(think, str) and info.backend != "ollama":
        raise ModelError(f"only Ollama has levels of thinking; for {info.name}, give think as true or false")
    if Capability.SCHEMAS in info.capabilities:
        return
    if schema:
        raise ModelError(f"{info.name} cannot follow a schema; choose another model with -m")
    if tools and Capability.TOOLS not in info.capabilities:
        raise ModelError(f"{info.name} can neither call tools nor follow a schema; use --no-tools or another model")


async def next_step(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    """Return the model's next step, which has calls only if `request.may_call`.

    A reply is emitted as it is written, unless the request has a schema.
    """
    if Capability.TOOLS in model.info.capabilities:
        return await _native_step(model, request, emit)
    # Few models need this encoding, so it is kept out of start-up.
    from wisp.models.constrained import next_call, with_calls_as_prose

    if request.tools and request.may_call:
        call = await next_call(model, request)
        if call:
            return Completion("", (call,))
    return await _reply(model, with_calls_as_prose(request), emit)


async def _native_step(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    if not request.may_call:
        # Unless it is told why, a model that has made several calls writes the next one as its reply.
        *earlier, last = request.messages
        request = evolve(request, messages=(*earlier, evolve(last, text=f"{last.text}\n{_LAST_CALL}")))
    if not request.tools or (request.schema and not request.may_call):
        return await _reply(model, request, emit)
    # A runtime cannot offer tools and enforce a schema at once, so a shaped reply takes another request.
    step = await _with_tools(model, evolve(request, schema=None), ignore if request.schema else emit)
    if step.calls and request.may_call:
        return step
    if not step.calls and not request.schema:
        return step
    return await _reply(model, request, emit)


async def _with_tools(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    """Generate a step with tools on offer, and try once more if the runtime could not read the model's call.

    Such a call comes back as an error, or as an empty response.
    """
    with suppress(GarbledCall):
        step = await model.generate(request, emit)
        if step.text or step.calls or step.truncated:
            return step
    return await model.generate(request, emit)


async def _reply(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    """Generate a reply, with no tools in the request."""
    request = evolve(request, tools=())
    if request.schema:
        system = f"{request.system}\n\nReply with JSON of this shape: {compact(request.schema)}"
        think = request.think or False
        request = evolve(request, system=system, max_tokens=SHAPED_REPLY_TOKENS, think=think, temperature=0)
        emit = ignore
    return evolve(await model.generate(request, emit), calls=())
