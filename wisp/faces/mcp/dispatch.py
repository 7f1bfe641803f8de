"""One `tools/call` request: start its work, or rejoin it, and report its progress until there is an answer."""

import logging
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import trio
from attrs import define, field, frozen
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp_types import (
    CallToolRequestParams,
    CallToolResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
    ListRootsRequest,
    ListRootsResult,
    TextContent,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from actors import Job, JobCancelled, Request
from wisp import Event
from wisp.audit.entry import AuditEntry
from wisp.audit.events.subcommands import McpRequest, McpResult
from wisp.audit.events.turns import Failure
from wisp.audit.recorder import seconds_since
from wisp.base.errors import WispError, did_you_mean
from wisp.base.tasks import is_cancelled
from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, compact, short_id
from wisp.faces.event_lines import line_for
from wisp.faces.mcp.calls import Caller, Calls, Elicit, Form, News, Park, Parked, Rejoin, Running
from wisp.faces.mcp.roots import ask_for_roots
from wisp.faces.mcp.served import BadArguments, McpTool, Result, Served, invalid
from wisp.models.protocol import Note, Progress

HEARTBEAT_SECONDS = 10

_BETWEEN_FIGURES = 1

logger = logging.getLogger("wisp.mcp")

_FORM, _ROOTS = "dialog", "roots"

Context = ServerRequestContext[Any, Callable[[], None]]


@define
class Reporter:
    """One request's progress. With no `client`, none was asked for."""

    client: ServerSession | None
    mask: Callable[[str], str]
    started: float = field(factory=trio.current_time)
    last_sent: float = field(factory=trio.current_time)
    count: int = 0
    label: str | None = None

    @property
    def next_heartbeat(self) -> float:
        return self.last_sent + HEARTBEAT_SECONDS if self.client else math.inf

    async def beat(self) -> None:
        await self._send(f"still working, {trio.current_time() - self.started:.0f} s so far")

    async def show(self, update: Event) -> None:
        match update:
            case AuditEntry(event=event) if self.client and (line := line_for(event, self.mask)):
                await self._send(line)
            case Note(text):
                await self._send(text)
            case Progress(label, done, total) as progress:
                if label != self.label or trio.current_time() >= self.last_sent + _BETWEEN_FIGURES:
                    self.label = label
                    await self._send(
                        f"{label}: {progress.amount(done)} of {progress.amount(total)}" if total else label
                    )

    async def _send(self, line: str) -> None:
        if self.client:
            self.count += 1
            self.last_sent = trio.current_time()
            await self.client.report_progress(self.count, message=line)


async def call_tool(
    served: Served, context: Context, params: CallToolRequestParams
) -> CallToolResult | InputRequiredResult:
    """Cancelling the request cancels the work."""
    served, unsure = await served.as_it_stands()
    capabilities = context.session.client_capabilities
    if params.request_state == _ROOTS:
        answer = (params.input_responses or {}).get(_ROOTS)
        served = await served.in_roots(answer if isinstance(answer, ListRootsResult) else None)
    elif unsure and params.request_state is None and capabilities and capabilities.roots is not None:
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return InputRequiredResult(input_requests={_ROOTS: ListRootsRequest()}, request_state=_ROOTS)
        served = await served.in_roots(await ask_for_roots(context.session))
    with trio.CancelScope(shield=True):
        begin = _start if params.request_state in (None, _ROOTS) else _rejoin
        running, unanswered = await begin(served, context, params)
    try:
        outcome = unanswered or await _follow(served, context, running)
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
    uri = f"wisp://calls/{token}"
    text = f"still running; do not call again, but read the resource {uri}, which waits for the result"
    return _as_result(Result(text, {"state": "running", "text": text, "resultURI": uri}))


async def _start(served: Served, context: Context, params: CallToolRequestParams) -> tuple[Running, None]:
    assert context.request
    updates, news = trio.open_memory_channel[News](math.inf)
    known = context.session.client_params
    client = shorten(one_line(known.client_info.name), 64) if known else None
    caller = Caller(client, _way_to_ask(context, updates), updates, context.request)
    name, arguments = params.name, params.arguments or {}
    return Running(
        name, arguments, await served.calls.ask(_Start(served, caller, name, arguments, updates)), news
    ), None


@frozen
class _Start(Request[Calls, Job[CallToolResult]]):
    served: Served
    caller: Caller
    tool: str
    arguments: Json
    news: trio.MemorySendChannel[News]

    async def handle(self, calls: Calls, /) -> Job[CallToolResult]:
        job: Job[CallToolResult] = calls.start_job(self._work, finish=lambda: calls.jobs.remove(job))
        calls.jobs.add(job)
        return job

    async def _work(self) -> CallToolResult:
        try:
            return await _audited(self.served, self.caller, self.tool, self.arguments)
        finally:
            self.caller.admit()
            self.news.send_nowait(None)


async def _rejoin(served: Served, context: Context, params: CallToolRequestParams) -> tuple[Running, Form | None]:
    """With the form again, if the retry brought no answer to it."""
    assert context.request
    parked = await served.calls.ask(Rejoin(params.request_state or "", params.name, params.arguments or {}))
    context.request()
    if not (parked and (form := parked.form)):
        raise invalid("requestState is unknown, used already, or from another call; call again without it")
    if isinstance(result := (params.input_responses or {}).get(_FORM), ElicitResult):
        form.result = result
        form.closed.set()
    return parked.running, None if form.closed.is_set() else form


async def _follow(served: Served, context: Context, running: Running) -> CallToolResult | Form | None:
    """The result, a form for the client to show, or `None` when it is time to answer with a handle."""
    wanted = "progress_token" in (context.meta or {})
    reporter = Reporter(context.session if wanted else None, served.before_cutting)
    with trio.move_on_after(served.patience):
        while news := await _next(running, reporter):
            if not isinstance(news, Form):
                await reporter.show(news)
            elif not news.closed.is_set():
                return news
        return await result_of(running)
    return None


async def _next(running: Running, reporter: Reporter) -> News:
    while True:
        with trio.move_on_at(reporter.next_heartbeat):
            return await running.news.receive()
        await reporter.beat()


async def result_of(running: Running) -> CallToolResult:
    try:
        return await running.job.wait()
    except JobCancelled:
        return _as_result(Result("the call was cancelled", is_error=True))


async def _audited(served: Served, caller: Caller, name: str, arguments: Json) -> CallToolResult:
    started, audit = trio.current_time(), served.session.audit.for_call(short_id())
    await audit.record(McpRequest(name, compact(arguments)))
    try:
        result = await _run(served, caller, name, arguments)
    except BaseException as error:
        await audit.record(Failure("the call was cancelled" if is_cancelled() else str(error), name))
        raise
    await audit.record(McpResult(name, result.is_error, result.text, seconds_since(started)))
    return _as_result(result)


async def _run(served: Served, caller: Caller, name: str, arguments: Json) -> Result:
    if not (tool := tools().get(name)):
        raise invalid(
            f"unknown tool {shorten(name, 60)}{did_you_mean(name[:60], tools()) or '; tools/list lists them'}"
        )
    if not tool.on_a_thread:
        caller.admit()
    try:
        return await tool.run(tool.parse(arguments), served, caller)
    except BadArguments as error:
        return tool.refusal(error)
    except (WispError, OSError) as error:
        logger.debug("%s failed", name, exc_info=True)
        return Result(str(error), is_error=True)


def _as_result(result: Result) -> CallToolResult:
    content = TextContent(text=result.text)
    return CallToolResult(content=[content], structured_content=result.structured, is_error=result.is_error)


def _way_to_ask(context: Context, updates: trio.MemorySendChannel[News]) -> Elicit | None:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    if elicitation is None or (elicitation.url is not None and elicitation.form is None):
        return None
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return partial(_ask_by_result, updates)
    return partial(_ask_by_request, context.session)


async def _ask_by_request(client: ServerSession, params: ElicitRequestFormParams) -> ElicitResult:
    try:
        return await client.send_request(ElicitRequest(params=params), ElicitResult)
    except MCPError as error:
        raise WispError(f"the client could not show its dialog ({shorten(str(error), 200)})") from None
    except ValidationError:
        raise WispError("the client's dialog gave an answer that cannot be read") from None


async def _ask_by_result(updates: trio.MemorySendChannel[News], params: ElicitRequestFormParams) -> ElicitResult:
    updates.send_nowait(form := Form(params))
    try:
        await form.closed.wait()
    finally:
        form.closed.set()
    return form.result


@cache
def tools() -> Mapping[str, McpTool[Any]]:
    # Imported on first use, so that `initialize` does not wait for them.
    from wisp.faces.mcp.tools.condensers import CONDENSERS
    from wisp.faces.mcp.tools.threads import CLOSE_THREAD, RESPOND, SET_FACT_SCOPE

    every: tuple[McpTool[Any], ...] = (RESPOND, *CONDENSERS, SET_FACT_SCOPE, CLOSE_THREAD)
    return {tool.name: tool for tool in every}
