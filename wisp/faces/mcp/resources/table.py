"""List the resources and read one by its URI. Those that show the server's own state are defined here."""

from urllib.parse import parse_qsl

import mcp_types
import trio

from actors import ActorStopped
from wisp.approval.approvals import CountSessionApprovals, ListStanding, as_view
from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.base.wire import Json, pretty, to_json
from wisp.config.view import effective
from wisp.faces.mcp.calls import FindHandle
from wisp.faces.mcp.dispatch import result_of, still_running
from wisp.faces.mcp.resources import facts, logged, threads
from wisp.faces.mcp.resources.resource import JSON, MARKDOWN, Resource, ResourceRead
from wisp.faces.mcp.served import Served, invalid
from wisp.models.measurements import shipped_measurements
from wisp.session.thread_registry import ListThreads
from wisp.session.toolset import available
from wisp.tools import catalogue
from wisp.tools.inspect import Status
from wisp.tools.tool import Tool


def _offerable(reading: ResourceRead) -> tuple[Tool, ...]:
    session = reading.served.session
    return (*available(session.settings), *session.options.own_tools)


async def _tools(reading: ResourceRead) -> list[Json]:
    return catalogue.as_json(_offerable(reading))


async def _tools_in_prose(reading: ResourceRead) -> str:
    return catalogue.as_markdown(_offerable(reading))


async def _config(reading: ResourceRead) -> Json:
    session = reading.served.session
    return effective(session.settings, session.home, session.directory)


async def _status(reading: ResourceRead) -> Json:
    session = reading.served.session
    held = await session.approvals.ask(CountSessionApprovals())
    file = str(session.home.audit_file) if session.settings.audit.enabled else None
    status = Status(session.audit.session, "mcp", 0, session.settings.model, session.start.tools, held, file)
    known_threads = await session.threads.ask(ListThreads())
    return {
        **to_json(status),
        "threadCount": sum(info.state == "open" for info in known_threads),
        "threadsURI": "wisp://threads",
        "standingApprovals": len(await session.approvals.ask(ListStanding())),
    }


async def _approvals(reading: ResourceRead) -> list[Json]:
    return [as_view(approval) for approval in await reading.served.session.approvals.ask(ListStanding())]


async def _measurements(_: ResourceRead) -> object:
    return shipped_measurements()


async def _call(reading: ResourceRead) -> Json:
    """Wait for the result of a call that was answered with a handle. If it is still slow, give the handle again."""
    served, token = reading.served, reading.parts["handle"]
    running = await served.calls.ask(FindHandle(token))
    if running is None:
        raise WispError("no call has this handle; it was cancelled, or its result is too old")
    result = still_running(token)
    with trio.move_on_after(served.seconds_before_handle):
        result = await result_of(running)
    return result.model_dump(by_alias=True, exclude_none=True, exclude={"result_type"})


_OWN = (
    Resource("wisp://tools", "The local model's tools, with their arguments, limits and an example prompt.", _tools),
    Resource("wisp://tools.md", "The same as Markdown, with advice on prompting.", _tools_in_prose, MARKDOWN),
    Resource("wisp://config", "The settings in force.", _config),
    Resource("wisp://status", "This server's session, model, tools, and counts of threads and approvals.", _status),
    Resource("wisp://approvals", "The standing approvals, newest first.", _approvals),
    Resource("wisp://measurements", "How well each model was found to do each task.", _measurements),
    Resource("wisp://calls/{handle}", "The result of a call that was answered with a handle. It waits for it.", _call),
)


RESOURCES: tuple[Resource, ...] = (
    *_OWN,
    *threads.RESOURCES,
    *facts.RESOURCES,
    *logged.RESOURCES,
)


def listed() -> list[mcp_types.Resource]:
    """Return the resources with a fixed URI, for `resources/list`."""
    return [
        mcp_types.Resource(uri=each.uri, name=each.name, description=each.description, mime_type=each.mime_type)
        for each in RESOURCES
        if not each.is_template
    ]


def templates() -> list[mcp_types.ResourceTemplate]:
    """Return the resources with placeholders, for `resources/templates/list`."""
    return [
        mcp_types.ResourceTemplate(
            uri_template=each.uri, name=each.name, description=each.description, mime_type=each.mime_type
        )
        for each in RESOURCES
        if each.is_template
    ]


async def read(served: Served, uri: str) -> mcp_types.ReadResourceResult:
    """Answer `resources/read`."""
    base, _, query = uri.partition("?")
    resource, parts = _find(uri)
    reading = ResourceRead(served, base, parts, dict(parse_qsl(query, keep_blank_values=True)))
    try:
        content = await resource.read(reading)
    except WispError as error:
        raise invalid(error) from None
    except ActorStopped:
        raise invalid(f"the thread was closed while {base} was being read") from None
    text = pretty(content) if resource.mime_type == JSON else str(content)
    contents = mcp_types.TextResourceContents(uri=uri, mime_type=resource.mime_type, text=text)
    return mcp_types.ReadResourceResult(contents=[contents])


def _find(uri: str) -> tuple[Resource, dict[str, str]]:
    """Return the resource that `uri` names, and the values of its placeholders."""
    base = uri.partition("?")[0]
    # Those with the fewest placeholders are tried first, so that `facts/proposed` is not taken for a fact's id.
    for resource in sorted(RESOURCES, key=lambda each: each.uri.count("{")):
        if match := resource.match(base):
            return resource, match.groupdict()
    raise invalid(f"there is no resource {shorten(uri, 200)}; resources/list and its templates list them")
