"""Make a tool of a caller's own function. It runs unconfined in wisp's process, so every call passes the gate."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_args, overload

import trio

from wisp.base.arguments import plain_schema, structured
from wisp.base.errors import UsageError, WispError
from wisp.base.text import shorten
from wisp.base.wire import Json, Malformed, compact
from wisp.journal.results import BaseResult, Failed, Result
from wisp.risk.verdict import Level, Part, Verdict
from wisp.tools.tool import Effect, Tool, ToolContext, bad_arguments

_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_REASONS = {"write": "it changes files", "execute": "it runs a program", "other": "it may change things"}


@overload
def tool(
    function: Callable[..., object],
    /,
    *,
    name: str | None = ...,
    description: str | None = ...,
    parameters: Json | None = ...,
    effect: Effect = ...,
) -> Tool: ...


@overload
def tool(
    *, name: str | None = ..., description: str | None = ..., parameters: Json | None = ..., effect: Effect = ...
) -> Callable[[Callable[..., object]], Tool]: ...


def tool(
    function: Callable[..., object] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    parameters: Json | None = None,
    effect: Effect = "other",
) -> Tool | Callable[[Callable[..., object]], Tool]:
    """Make a tool of a function, which gets the arguments by keyword. A plain one runs in a worker thread.

    Its name, docstring and annotations stand in for what is not given. Any `effect` but "read" needs approval.
    """
    if function is None:
        return partial(tool, name=name, description=description, parameters=parameters, effect=effect)
    name, description = name or getattr(function, "__name__", ""), description or inspect.getdoc(function)
    if not (name and _NAME.fullmatch(name)):
        raise UsageError(f"{name!r} cannot name a tool; give name= with up to 64 letters, digits, dashes or _")
    if not description:
        raise UsageError(f"the tool {name} needs a docstring or description=, to tell the model what it is for")
    if effect not in get_args(Effect):
        raise UsageError(f"the effect of {name} must be one of {', '.join(get_args(Effect))}")
    signature = None
    if parameters is None:
        signature = inspect.signature(function, eval_str=True)
        parameters = plain_schema(signature, name)
    schema = {"required": [], "type": "object", "properties": {}} | parameters
    return Tool(name, description, schema, effect, partial(_run, name, schema, signature, effect, function))


async def _run(
    name: str,
    schema: Json,
    signature: inspect.Signature | None,
    effect: Effect,
    function: Callable[..., Any],
    given: Json,
    context: ToolContext,
) -> Result | str:
    """Check the arguments, pass the gate, and call the caller's function."""
    try:
        if signature:  # A model writes null for an argument that it means to leave out.
            given = {key: value for key, value in given.items() if value is not None and key in signature.parameters}
        validate(given, schema)
        arguments = given
        if signature:
            arguments = {key: structured(value, signature.parameters[key].annotation) for key, value in given.items()}
    except Malformed as error:
        return bad_arguments(name, error)
    if effect == "read":
        verdict = Verdict(Level.SAFE, ())
    else:
        verdict = Verdict(Level.MODERATE, (_REASONS[effect],))
    await clear_call(name, given, verdict, context)
    try:
        result = await _call(function, arguments)
        if isinstance(result, str | BaseResult):
            return result  # type: ignore[return-value]
        return "done" if result is None else compact(result)
    except WispError:
        raise
    except Exception as error:
        return Failed(f"{name} raised {type(error).__name__}: {error}")


async def clear_call(name: str, given: Json, verdict: Verdict, context: ToolContext) -> None:
    """Put a call of a caller's or a server's tool to the gate, which raises if it is not approved."""
    # With the prefix, approving a tool never approves a program of the same name.
    part = Part(f"{name} {compact(given)}", f"tool:{name} *", verdict)
    await context.place.gate.clear_action(part, context.place.directory, context.audit)


async def _call(function: Callable[..., Any], arguments: Json) -> Any:
    """Await an async function, or run a plain one in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    result = await trio.to_thread.run_sync(partial(function, **arguments), abandon_on_cancel=True)
    if inspect.isawaitable(result):
        return await result
    return result


def validate(given: Json, schema: Json) -> None:
    """Raise `Malformed` unless the arguments fit the JSON Schema."""
    # These are slow to load, and only tools from outside wisp need them.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = jsonschema.validators.validator_for(schema)
    try:  # With a registry of its own, it never fetches a `$ref` from the network.
        kind.check_schema(schema)
        error = jsonschema.exceptions.best_match(kind(schema, registry=Registry()).iter_errors(given))
    except (jsonschema.SchemaError, Unresolvable) as problem:
        raise WispError(f"the tool's own schema cannot be used: {shorten(str(problem), 120)}") from None
    if error:
        raise Malformed(": ".join([*map(str, error.absolute_path), shorten(error.message, 200)]))
