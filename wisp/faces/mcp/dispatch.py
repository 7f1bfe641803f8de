"""Answer a `tools/call` request: start the call or rejoin it, and follow it until there is something to send back."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import trio
from attrs import frozen
from mcp.server.context import ServerRequestContext
from mcp_types import (
    CallToolRequestParams,
    CallToolResult,
    ElicitRequest,
    ElicitResult,
    InputRequiredResult,
    ListRootsRequest,
    ListRootsResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from actors import Job, JobCancelled, Request
from wisp.audit.events.subcommands import McpRequest, McpResult
from wisp.audit.events.turns import Failure
from wisp.audit.recorder import seconds_since
from wisp.base.errors import WispError, did_you_mean
from wisp.base.tasks import is_cancelled
from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, compact, short_id
from wisp.faces.mcp.calls import Caller, Calls, CallUpdate, Form, Park, Parked, Rejoin, Running
from wisp.faces.mcp.elicitation import elicit_for
from wisp.faces.mcp.progress import Reporter
from wisp.faces.mcp.roots import ask_for_roots
from wisp.faces.mcp.served import Served, invalid
from wisp.faces.mcp.tools.tool import BadArguments, McpTool, Result

logger = logging.getLogger("wisp.mcp")

# The keys under which a result asks the client for input, and under which its retry brings the answer.
_FORM = "dialog"
_ROOTS = "roots"

_LONGEST_CLIENT_NAME = 64
_LONGEST_TOOL_NAME = 60

# A request's `request` is its function `admit`, which `open_wire` explains.
Context = ServerRequestContext[Any, Callable[[], None]]


def tools() -> Mapping[str, McpTool[Any]]:
    """Return the tools by name."""
    from wisp.faces.mcp.tools.table import TOOLS  # Imported on first use, so that `initialize` does not wait for it.

    return TOOLS


async def call_tool(
    served: Served, context: Context, params: CallToolRequestParams
) -> CallToolResult | InputRequiredResult:
    """Answer with the call's result, a handle on it, or a request for the client's roots or for a form's answer.

    Cancelling the request cancels the call.
    """
    served, roots_are_stale = await served.in_known_project()
    if params.request_state == _ROOTS:
        answer = (params.input_responses or {}).get(_ROOTS)
        served = await served.in_roots(answer if isinstance(answer, ListRootsResult) else None)
    elif roots_are_stale and params.request_state is None and _has_roots(context):
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return InputRequiredResult(input_requests={_ROOTS: ListRootsRequest()}, request_state=_ROOTS)
        served = await served.in_roots(await ask_for_roots(context.session))

    # Without the shield, a cancellation could come between a job's start and the `try` that would cancel it.
    with trio.CancelScope(shield=True):
        if params.request_state in (None, _ROOTS):
            running, unanswered_form = await _start(served, context, params), None
        else:
            running, unanswered_form = await _rejoin(served, context, params)
    try:
        outcome = unanswered_form or await _follow(served, context, running)
        if isinstance(outcome, CallToolResult):
            return outcome
        token = await served.calls.ask(Park(Parked(running, context.request_id, outcome)))
    except BaseException:
        running.job.cancel()
        raise
    if outcome is None:
        return still_running(token)
    return InputRequiredResult(input_requests={_FORM: ElicitRequest(params=outcome.params)}, request_state=token)


def still_running(token: str) -> CallToolResult:
    """Make the result that gives the client a handle on a slow call."""
    uri = f"wisp://calls/{token}"
    text = f"still running; do not call again, but read the resource {uri}, which waits for the result"
    return Result(text, {"state": "running", "text": text, "resultURI": uri}).for_the_client()


async def result_of(running: Running) -> CallToolResult:
    """Wait for a call to end, and return its result."""
    try:
        return await running.job.wait()
    except JobCancelled:
        return Result("the call was cancelled", is_error=True).for_the_client()


def _has_roots(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    return capabilities is not None and capabilities.roots is not None


async def _start(served: Served, context: Context, params: CallToolRequestParams) -> Running:
    assert context.request
    send_updates, updates = trio.open_memory_channel[CallUpdate](math.inf)
    client_name = None
    if client := context.session.client_params:
        client_name = shorten(one_line(client.client_info.name), _LONGEST_CLIENT_NAME)
    elicit = elicit_for(context.session, context.protocol_version, send_updates)
    caller = Caller(client_name, elicit, send_updates, admit=context.request)
    arguments = params.arguments or {}
    job = await served.calls.ask(_StartCall(served, caller, params.name, arguments, send_updates))
    return Running(params.name, arguments, job, updates)


@frozen
class _StartCall(Request[Calls, Job[CallToolResult]]):
    """Start a call as a job of the `Calls` actor, and reply with the job."""

    served: Served
    caller: Caller
    tool: str
    arguments: Json
    updates: trio.MemorySendChannel[CallUpdate]

    async def handle(self, calls: Calls, /) -> Job[CallToolResult]:
        job: Job[CallToolResult] = calls.start_job(self._work, finish=lambda: calls.jobs.remove(job))
        calls.jobs.add(job)
        return job

    async def _work(self) -> CallToolResult:
        try:
            return await _run_audited(self.served, self.caller, self.tool, self.arguments)
        finally:
            self.caller.admit()
            self.updates.send_nowait(None)


async def _rejoin(served: Served, context: Context, params: CallToolRequestParams) -> tuple[Running, Form | None]:
    """Find the parked call that a retry is for, and give its form the answer that the retry brought.

    If the retry brought no answer, the form is returned too, so that it is sent again.
    """
    assert context.request
    parked = await served.calls.ask(Rejoin(params.request_state or "", params.name, params.arguments or {}))
    context.request()  # The call has its place in its thread's queue already, so the next request may come in.
    if parked is None or parked.form is None:
        raise invalid("requestState is unknown, used already, or from another call; call again without it")
    answer = (params.input_responses or {}).get(_FORM)
    if isinstance(answer, ElicitResult):
        parked.form.result = answer
        parked.form.closed.set()
    if parked.form.closed.is_set():
        return parked.running, None
    return parked.running, parked.form


async def _follow(served: Served, context: Context, running: Running) -> CallToolResult | Form | None:
    """Report a call's progress until it has a result or a form to show. Return `None` when it is time for a handle."""
    wants_progress = "progress_token" in (context.meta or {})
    reporter = Reporter(context.session if wants_progress else None, served.mask)
    with trio.move_on_after(served.seconds_before_handle):
        while update := await _next_update(running, reporter):
            if not isinstance(update, Form):
                await reporter.show(update)
            elif not update.closed.is_set():
                return update
        return await result_of(running)
    return None


async def _next_update(running: Running, reporter: Reporter) -> CallUpdate:
    """Wait for the call's next update, and send a heartbeat after each long silence."""
    while True:
        with trio.move_on_at(reporter.next_heartbeat):
            return await running.updates.receive()
        await reporter.send_heartbeat()


async def _run_audited(served: Served, caller: Caller, name: str, arguments: Json) -> CallToolResult:
    started = trio.current_time()
    audit = served.session.audit.for_call(short_id())
    await audit.record(McpRequest(name, compact(arguments)))
    try:
        result = await _run(served, caller, name, arguments)
    except BaseException as error:
        await audit.record(Failure("the call was cancelled" if is_cancelled() else str(error), name))
        raise
    await audit.record(McpResult(name, result.is_error, result.text, seconds_since(started)))
    return result.for_the_client()


async def _run(served: Served, caller: Caller, name: str, arguments: Json) -> Result:
    """Run a tool. A failure that wisp can explain becomes a result, so that the calling model sees it."""
    tool = tools().get(name)
    if tool is None:
        hint = did_you_mean(name[:_LONGEST_TOOL_NAME], tools()) or "; tools/list lists them"
        raise invalid(f"unknown tool {shorten(name, _LONGEST_TOOL_NAME)}{hint}")
    if not tool.on_a_thread:
        caller.admit()
    try:
        return await tool.run(tool.parse(arguments), served, caller)
    except BadArguments as error:
        return tool.refusal(error)
    except (WispError, OSError) as error:
        logger.debug("%s failed", name, exc_info=True)
        return Result(str(error), is_error=True)
