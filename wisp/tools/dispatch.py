"""Run one tool call: find the tool, mask the secrets in its result, and fit that to the model's budget."""

import logging
from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import evolve

from wisp.approval.request import NotApproved
from wisp.audit.events.tools import OutputKept
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.text import byte_size, first_bytes, shorten
from wisp.base.wire import Malformed, parse
from wisp.context.outputs import OutputStore
from wisp.context.truncation import fit
from wisp.journal.calls import HeldBack, ToolCall, ToolUse
from wisp.journal.results import CheckResult, CommandResult, Failed, FileChange, FilePage, Refused, Result, TextResult
from wisp.shell.shell import CommandRefused
from wisp.tools.tool import Tool, ToolContext, Workplace, bad_arguments
from wisp.workspace.instructions import nearer_instructions

logger = logging.getLogger("wisp.tools")

_LEAST_LINES_PER_MESSAGE = 10  # An output that repeats itself less than this is not taken for a log.
_ACTIONS = {"read": "read", "write": "edit", "execute": "command", "other": "call"}


async def call_tool(call: ToolCall, tools: Sequence[Tool], context: ToolContext, job: str | None = None) -> ToolUse:
    """Run one call, for the model or for a `job`. Whatever goes wrong is its result."""
    started = trio.current_time()
    result = await _run(call, tools, context)
    if not isinstance(result, CommandResult):  # The shell has masked a command's output as it came.
        result = await context.place.gate.masked(result, context.place.directory, context.audit)
    result, held_back = await _fitted(result, call.name, context)
    repeat = None if job else _repeat_number(call, result, context)
    use = ToolUse(call, result, held_back, repeat, seconds_since(started), job=job)
    if job is None and isinstance(result, FilePage | FileChange):  # A job asks for them when it writes.
        use = evolve(use, instructions=await _new_instructions(result.path, context))
    logger.debug("%s returned a result of kind %s in %.3f s", call.name, result.kind, use.seconds)
    return use


def _repeat_number(call: ToolCall, result: Result, context: ToolContext) -> int | None:
    """Count how often this turn has now made this call and got this result, or return `None` the first time."""
    same = [use for use in context.record.calls_of(context.record.turns) if use.call.is_same_as(call)]
    earlier = sum(use.result.for_model() == result.for_model() for use in same)
    return earlier + 1 if earlier else None


async def _run(call: ToolCall, tools: Sequence[Tool], context: ToolContext) -> Result:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return Failed(f"there is no tool {shorten(call.name, 60)}; the tools are {', '.join(t.name for t in tools)}")
    try:
        arguments = parse(call.arguments or "{}")
        if not isinstance(arguments, dict):
            raise Malformed("must be an object")
    except Malformed as error:
        return bad_arguments(tool.name, error)
    try:
        result = await tool.run(arguments, context)
    except CommandRefused as refusal:
        return refused(call.subject, refusal)
    except NotApproved as reason:
        return Refused(_ACTIONS[tool.effect], call.subject, "approver", str(reason))
    except (WispError, OSError, ValueError) as error:  # A NUL in a path is a ValueError.
        logger.debug("%s failed", tool.name, exc_info=True)
        return Failed(str(error))
    return TextResult(result) if isinstance(result, str) else result


async def _new_instructions(path: str, context: ToolContext) -> str:
    """Return the project's instructions for the file at `path`, unless the model has been given them."""
    place = context.place
    budget = place.settings.context.project_instruction_bytes
    found = await trio.to_thread.run_sync(nearer_instructions, place.directory / path, place.directory, budget)
    given = {use.instructions for use in context.record.calls_of(context.record.turns)}
    return "" if found.text in given else found.text


def refused(line: str, refusal: CommandRefused) -> Refused:
    """Make the result of a command that the policy or the approver refused."""
    return Refused("command", line, "policy" if refusal.verdict == "denied" else "approver", refusal.reason)


async def _fitted(result: Result, tool: str, context: ToolContext) -> tuple[Result, HeldBack | None]:
    """Cut a result to the budget, and say what was held back. The whole of it goes to the output store."""
    budget, lost_bytes, whole = context.budget, 0, result.for_model()
    if isinstance(result, CommandResult):
        budget, lost_bytes = context.place.settings.command_max_output_bytes or budget, result.lost_bytes
    # Cut down to text, these would no longer say which files changed.
    if isinstance(result, CheckResult | FileChange) or (len(whole) <= budget and byte_size(whole) <= budget):
        return result, None
    stored = await keep_whole(whole, lost_bytes, tool, context.place, context.audit)
    if isinstance(result, CommandResult):
        condensed = await trio.to_thread.run_sync(_condensed, result, context.place.directory, budget // 2)
        result = evolve(result, condensed=condensed)
    result, held_back = await trio.to_thread.run_sync(fit, result, budget)
    return result, held_back and evolve(held_back, stored=stored)


def _condensed(result: CommandResult, directory: Path, room: int) -> str:
    """Condense a long output, so that its middle is not lost: to its failures, or else to a log's distinct messages."""
    # These are slow to load, and most outputs are short.
    from wisp.condense.builds.reading import find_failures
    from wisp.condense.logs.condense_log import condense_text

    findings = () if result.ok else find_failures(result.body, directory)
    if findings:
        heading, rows = "all of the output, condensed to its failures:", []
        for finding in findings:
            times = f"{finding.count}× " if finding.count > 1 else ""
            rows.append(f"{times}{finding.location or ''} {finding.message}".strip())
    else:
        digest = condense_text(result.body)
        is_a_log = 1 < digest.data.templates < digest.data.lines / _LEAST_LINES_PER_MESSAGE  # type: ignore[attr-defined]
        if not is_a_log or not digest.body:
            return ""
        heading, rows = "all of the output, condensed:", list(digest.body)
    text = "\n".join([heading, *rows, ""])
    return first_bytes(text, room).rpartition("\n")[0]


async def keep_whole(text: str, lost_bytes: int, tool: str, place: Workplace, audit: Recorder) -> str | None:
    """Put an output in the store, and return its id there. Return `None` if it cannot be kept."""
    if not (place.settings.audit.enabled and audit.call):
        return None
    store = OutputStore(place.home.output / audit.session)
    try:
        kept = await trio.to_thread.run_sync(store.keep, audit.call, tool, text, lost_bytes)
    except OSError as error:
        logger.error("the whole output could not be kept: %s", error)
        return None
    await audit.record(OutputKept(tool, kept.bytes, kept.lines, kept.sha256, kept.cut, kept.total_bytes))
    return kept.id
