"""Find out what a model can do by putting short requests to it, and record the result in the settings."""

import json
from collections.abc import Callable
from typing import Literal

import trio
from attrs import evolve, frozen

from wisp.audit.events.model_actions import Checked, ModelCheckResult
from wisp.audit.recorder import seconds_since
from wisp.base.errors import UsageError
from wisp.base.text import shorten
from wisp.base.wire import now, to_json
from wisp.config.models import Declaration, Verified
from wisp.models.actions.caller import Acting
from wisp.models.names import ModelName, parse_model
from wisp.models.protocol import (
    Capability,
    Completion,
    Model,
    ModelError,
    ModelRequest,
    Progress,
    Report,
    ToolSpec,
    User,
    ignore,
)
from wisp.models.registry import open_in
from wisp.models.schemas import record_of, words_up_to

CHECKED_RUNTIMES = ("llamacpp", "mlx", "openai")

_CITY = record_of(city=words_up_to(40))


@frozen
class _Check:
    """A request, its time limit, and the test that the response must pass."""

    name: str
    seconds: int
    request: ModelRequest
    passes: Callable[[Completion], bool]


def _request(question: str) -> ModelRequest:
    return ModelRequest("", (User(question),), think=False, max_tokens=512, temperature=0)


def _names_a_city(text: str) -> bool:
    try:
        return isinstance(json.loads(text)["city"], str)
    except (ValueError, LookupError, TypeError):
        return False


_REPLY = _Check("reply", 180, evolve(_request("Say hello."), max_tokens=16), lambda reply: bool(reply.text))
_ABILITIES = (
    _Check(
        Capability.TOOLS,
        60,
        evolve(
            _request("Use the weather tool to find the weather in Oslo."),
            tools=(ToolSpec("weather", "Get the weather in a city.", _CITY),),
        ),
        lambda reply: any(call.name == "weather" and _names_a_city(call.arguments) for call in reply.calls),
    ),
    _Check(
        Capability.SCHEMAS,
        60,
        evolve(_request("What is the capital of Norway?"), schema=_CITY),
        lambda reply: _names_a_city(reply.text),
    ),
)


async def check(
    acting: Acting, name: str, report: Report = ignore, trigger: Literal["enable", "check"] = "check"
) -> Checked:
    """Check a model's abilities, store what was found, and return the audit event.

    Nothing is stored for a model that gives no reply, and what a person declared by hand is kept.
    """
    model_name, started = parse_model(name), trio.current_time()
    if model_name.backend not in CHECKED_RUNTIMES:
        raise UsageError(f"{model_name} needs no check, since its runtime reports what it can do")
    reply, *abilities = await _run_checks(acting, model_name, report)
    passed = tuple(result.check for result in abilities if result.passed)
    failed = tuple(result.check for result in abilities if not result.passed)

    runtime = getattr(await acting.stored(), model_name.backend)
    before: Declaration = runtime.models.get(model_name.name, Declaration())
    declared = before.capabilities or ()
    by_hand = tuple(ability for ability in declared if ability not in before.verified.passed)
    capabilities = {*by_hand, *passed}
    if reply.passed:
        path = (model_name.backend, "models", model_name.name)
        verified = Verified(f"{now():%F}", tuple(ability for ability in passed if ability not in by_hand), failed)
        await acting.change((*path, "capabilities"), sorted(capabilities) or None)
        await acting.change((*path, "verified"), to_json(verified))

    event = Checked(
        str(model_name),
        trigger,
        _outcome(reply, capabilities),
        (reply, *abilities),
        recorded=passed,
        kept=tuple(ability for ability in by_hand if ability not in passed),
        removed=tuple(ability for ability in declared if ability in failed and ability not in by_hand),
        unchecked=tuple(str(one.name) for one in _ABILITIES if one.name not in (*passed, *failed)),
        seconds=seconds_since(started),
        source=acting.source,
        approval=acting.approval,
    )
    await acting.audit.record(event)
    return event


def _outcome(reply: ModelCheckResult, capabilities: set[str]) -> Literal["refused", "usable", "text only"]:
    if not reply.passed:
        return "refused"
    if capabilities & {Capability.TOOLS, Capability.SCHEMAS}:
        return "usable"
    return "text only"


def describe_check(checked: Checked) -> str:
    """Word the outcome for a person, with a line for each check."""
    lines = [f"{checked.model}: {checked.outcome}"]
    for result in checked.checks:
        verdict = "passed" if result.passed else f"failed: {result.detail}"
        lines.append(f"  {result.check}: {verdict}")
    return "\n".join(lines)


async def _run_checks(acting: Acting, name: ModelName, report: Report) -> list[ModelCheckResult]:
    """Check that the model replies, and only if it does, check each ability."""
    started = trio.current_time()
    try:
        with trio.fail_after(_REPLY.seconds):
            model = await open_in(await acting.models.host(), name, report, download=False)
    except (ModelError, trio.TooSlowError) as error:
        return [ModelCheckResult(_REPLY.name, False, str(error) or "it did not load in time", seconds_since(started))]
    reply = await _run(_REPLY, model, report)
    if not reply.passed:
        return [reply]
    return [reply] + [await _run(one, model, report) for one in _ABILITIES]


async def _run(one: _Check, model: Model, report: Report) -> ModelCheckResult:
    report(Progress(f"checking {model.info.name}: {one.name}"))
    started, passed, detail = trio.current_time(), False, f"no answer in {one.seconds} s"
    with trio.move_on_after(one.seconds):
        try:
            reply = await model.generate(one.request)
        except ModelError as error:
            detail = str(error)
        else:
            passed = one.passes(reply)
            said = " ".join([reply.text, *(call.name + call.arguments for call in reply.calls)]).strip()
            detail = f"it answered {shorten(said, 80)!r}"
    return ModelCheckResult(str(one.name), passed, detail, seconds_since(started))
