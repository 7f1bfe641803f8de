"""Makes one call of a condenser, from its arguments to a report that also says where its input came from."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.condense.capture import CapturedInput, capture
from wisp.condense.condenser import Call, Comparing, Condenser, Origin, Runnable
from wisp.condense.condenser_report import Report
from wisp.condense.input import Block, Input
from wisp.privacy.redaction import mask_secrets

if TYPE_CHECKING:
    from wisp.shell.shell import Shell

_FIRST_LINE_WITHIN = 8192


async def condense(
    condenser: Condenser[Any], arguments: Runnable, origins: Sequence[Origin], shell: "Shell | None", call: Call
) -> Report:
    """Get the inputs from `origins`, and run the condenser on them."""
    with ExitStack() as files:
        captures = [each for origin in origins for each in await capture(origin, condenser, shell, call, files)]
        return await report_on(captures, condenser, arguments, call)


async def report_on(
    captures: Sequence[CapturedInput], condenser: Condenser[Any], arguments: Runnable, call: Call
) -> Report:
    """Run the condenser on inputs that are at hand. Its report, or its error, also says how their commands ended."""
    inputs = [_without_secrets_in_source(each.input) for each in captures]
    notes = tuple(dict.fromkeys(mask_secrets(note) for each in captures for note in each.notes))
    handles = tuple(each.handle for each in captures if each.handle)
    failed = next((given for given in inputs if given.source.failed), None)
    try:
        if isinstance(condenser.run, Comparing):
            report = await condenser.run.run(inputs, arguments, call)
        else:
            report = await condenser.run(inputs[0], arguments, call)
            report = evolve(report, source=inputs[0].source)
            notes += inputs[0].doubts
    except WispError as error:
        # What a failed command prints is usually its complaint, and not the input that was wanted.
        complaint = [_how_it_failed(failed, condenser)] if failed else []
        unread = [doubt for given in inputs if given.source.truncated for doubt in given.doubts]
        kept = [f"raw output: {' '.join(handles)}"] if handles else []
        error.args = ("\n".join([*complaint, *notes, *unread, str(error), *kept]),)
        raise
    warning = None
    if failed and (failed.source.timed_out or not condenser.failing_is_normal):
        warning = _how_it_failed(failed, condenser)
    return evolve(report, warning=warning, notes=(*notes, *report.notes), handles=handles)


def _without_secrets_in_source(given: Input) -> Input:
    command, path = (text and mask_secrets(text) for text in (given.source.command, given.source.path))
    return evolve(given, source=evolve(given.source, command=command, path=path))


def _how_it_failed(given: Input, condenser: Condenser[Any]) -> str:
    ending = "timed out" if given.source.timed_out else f"exited {given.source.exit_status}"
    if condenser.explains_failure:
        return f"the command {ending}"
    start = Block(given.start[:_FIRST_LINE_WITHIN]).text
    first_line = shorten(mask_secrets(start, personal=condenser.private).strip().partition("\n")[0], 200)
    return f"the command {ending}: {first_line}" if first_line else f"the command {ending}"
