"""What surrounds every tool call: the masking of secrets, the budget and the output store."""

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

_ACTIONS = {"read": "read", "write": "edit", "execute": "command", "other": "call"}


async def call_tool(call: ToolCall, tools: Sequence[Tool], context: ToolContext, job: str | None = None) -> ToolUse:
    """Run one call, for the model or for a `job`. Whatever goes wrong is its result."""
    started = trio.current_time()
    result = await _run(call, tools, context)
    if not isinstance(result, CommandResult):  # The shell has masked a command's output as it came.
        result = await context.place.gate.masked(result, context.place.directory, context.audit)
    result, held_back = await _fitted(result, call.name, context)
    same = [use for use in context.record.calls_of(context.record.turns) if not job and use.call.is_same_as(call)]
    repeats = sum(use.result.for_model() == result.for_model() for use in same)
    use = ToolUse(call, result, held_back, repeats + 1 if repeats else None, seconds_since(started), job=job)
    if job is None and isinstance(result, FilePage | FileChange):  # A job asks for them when it writes.
        use = evolve(use, instructions=await _new_instructions(result.path, context))
    logger.debug("%s returned a result of kind %s in %.3f s", call.name, result.kind, use.seconds)
    return use


async def _run(call: ToolCall, tools: Sequence[Tool], context: ToolContext) -> Result:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return Failed(f"there is no tool {shorten(call.name, 60)}; the tools are {', '.join(t.name for t in tools)}")
    try:
        if not isinstance(arguments := parse(call.arguments or "{}"), dict):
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
    """The notes near the file at `path` that neither the thread's prompt nor a result of this turn has given."""
    place = context.place
    budget = place.settings.context.project_instruction_bytes
    found = await trio.to_thread.run_sync(nearer_instructions, place.directory / path, place.directory, budget)
    given = {use.instructions for use in context.record.calls_of(context.record.turns)}
    return "" if found.text in given else found.text


def refused(line: str, refusal: CommandRefused) -> Refused:
    return Refused("command", line, "policy" if refusal.verdict == "denied" else "approver", refusal.reason)


async def _fitted(result: Result, tool: str, context: ToolContext) -> tuple[Result, HeldBack | None]:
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
    """The failures of a run that failed, else a log's distinct messages, so that an output's middle is not lost."""
    from wisp.condense.builds.reading import find_failures
    from wisp.condense.logs.tool import condense_text

    findings = () if result.ok else find_failures(result.body, directory)
    rows = [f"{f'{each.count}× ' * (each.count > 1)}{each.location or ''} {each.message}".strip() for each in findings]
    if not rows:
        digest = condense_text(result.body)
        is_a_log = digest.data.templates > 1 and digest.data.templates * 10 < digest.data.lines  # type: ignore[attr-defined]
        rows = list(digest.body) * is_a_log
    text = "\n".join([f"all of the output, condensed{' to its failures' * bool(findings)}:", *rows, ""])
    return first_bytes(text, room).rpartition("\n")[0] if rows else ""


async def keep_whole(text: str, lost_bytes: int, tool: str, place: Workplace, audit: Recorder) -> str | None:
    """Put an output in the store, and return its id there."""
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
