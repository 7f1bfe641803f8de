"""Enable and disable models. Each action returns what to tell the person."""

from wisp.base.errors import UsageError, WispError
from wisp.config.models import is_among
from wisp.models.actions.caller import Acting
from wisp.models.actions.capabilities import CHECKED_RUNTIMES, check, describe_check
from wisp.models.names import parse_model
from wisp.models.protocol import Report, ignore

_DISABLED = ("models", "disabled")


async def disable(acting: Acting, name: str) -> str:
    """Add a model to `models.disabled`. The default model cannot be disabled."""
    model, settings = str(parse_model(name)), await acting.stored()
    if is_among(model, [str(parse_model(settings.model))]):
        raise UsageError(f"{model} is the default and cannot be disabled; first run wisp config set model OTHER")
    if is_among(model, settings.models.disabled):
        return f"{model} is already disabled"
    await acting.change(_DISABLED, [*settings.models.disabled, model])
    return f"disabled {model}"


async def enable(acting: Acting, name: str, report: Report = ignore) -> str:
    """Take a model out of `models.disabled`.

    If its runtime needs checks, the model is checked first, and stays as it was if it gives no reply.
    """
    model, findings = parse_model(name), []
    if model.backend in CHECKED_RUNTIMES:
        checked = await check(acting, name, report, "enable")
        if checked.outcome == "refused":
            raise WispError(f"{model} was not enabled: {checked.checks[0].detail}")
        findings.append(describe_check(checked))
    disabled = (await acting.stored()).models.disabled
    if not is_among(str(model), disabled):
        return "\n".join([*findings, f"{model} is already enabled"])
    await acting.change(_DISABLED, [other for other in disabled if not is_among(other, [str(model)])] or None)
    return "\n".join([*findings, f"enabled {model}"])
