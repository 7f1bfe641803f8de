"""Start the MCP server's actors, register its handlers, and stop it when the client goes."""

from typing import Any

import trio
from mcp.server.lowlevel import Server
from mcp_types import (
    CallToolRequestParams,
    CallToolResult,
    CancelledNotificationParams,
    InputRequiredResult,
    ListResourcesResult,
    ListResourceTemplatesResult,
    ListToolsResult,
    NotificationParams,
    ReadResourceRequestParams,
    ReadResourceResult,
)

from actors import cleanup, spawn
from wisp import __version__
from wisp.approval.pending.filing import sweep
from wisp.faces.mcp.calls import Calls, CancelAll, CancelParked
from wisp.faces.mcp.dispatch import Context, call_tool, tools
from wisp.faces.mcp.roots import Roots, RootsChanged
from wisp.faces.mcp.served import Served, invalid
from wisp.faces.mcp.wire import open_wire
from wisp.session.session import Session
from wisp.session.thread_registry import StopThreads

_INSTRUCTIONS = (
    "wisp does work on this machine with a small local model, under its own policy, sandbox and audit. Use the "
    "condensing tools to read long output without spending your context on it, and respond for small, exact tasks. "
    "Only the person approves a risky command: never run wisp approvals approve or deny yourself."
)


async def serve(
    session: Session,
    stream: trio.abc.Stream,
    offered: frozenset[str] | None = None,
    *,
    text_only: bool = False,
    follow_roots: bool = True,
    handle_after: int | None = None,
) -> None:
    """Serve one client on `stream`, and return when it has gone. Its calls are ended first, and then its threads.

    `Served` describes the options. Without `follow_roots`, the session stays in its folder whatever roots the client
    names.
    """
    try:
        async with spawn(Calls()) as calls, spawn(Roots(session, session, fixed=not follow_roots)) as roots:
            server = _server(Served(session, calls, roots, offered, text_only, handle_after))
            try:
                async with open_wire(stream, masking=session.settings.mcp.redact_results) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
            finally:
                with cleanup():
                    await calls.ask(CancelAll())
                with cleanup():
                    await session.threads.ask(StopThreads())
    finally:
        await sweep(session.home)


def _server(served: Served) -> Server[Any]:
    """Build the SDK's server, with a handler for each method that wisp supports."""

    async def list_tools(*_: object) -> ListToolsResult:
        return ListToolsResult(tools=[tool.listed for tool in tools().values() if served.offers(tool.name)])

    async def call_offered(context: Context, params: CallToolRequestParams) -> CallToolResult | InputRequiredResult:
        if not served.offers(params.name) and params.name in tools():
            raise invalid(f"{params.name} is not offered; this server was started with --offer and without it")
        return await call_tool(served, context, params)

    # The resources are imported on first use, so that `initialize` does not wait for them.
    async def list_resources(*_: object) -> ListResourcesResult:
        from wisp.faces.mcp.resources.table import listed

        return ListResourcesResult(resources=listed())

    async def list_templates(*_: object) -> ListResourceTemplatesResult:
        from wisp.faces.mcp.resources.table import templates

        return ListResourceTemplatesResult(resource_templates=templates())

    async def read_resource(_: object, params: ReadResourceRequestParams) -> ReadResourceResult:
        from wisp.faces.mcp.resources.table import read

        in_project, _ = await served.in_known_project()
        return await read(in_project, params.uri)

    async def cancelled(_: object, params: CancelledNotificationParams) -> None:
        if params.request_id is not None:
            await served.calls.ask(CancelParked(params.request_id))

    async def roots_changed(*_: object) -> None:
        await served.roots.ask(RootsChanged())

    server: Server[Any] = Server(
        "wisp",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_offered,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    server.add_notification_handler("notifications/cancelled", CancelledNotificationParams, cancelled)
    server.add_notification_handler("notifications/roots/list_changed", NotificationParams, roots_changed)
    server.middleware.clear()  # This removes the SDK's tracing, which nothing here collects.
    return server
