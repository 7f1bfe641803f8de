"""Talk to one MCP server through the MCP SDK's client."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx2
import trio
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import (
    CONNECTION_CLOSED,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    Implementation,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from wisp import __version__
from wisp.base.filesystem import open_private
from wisp.base.text import shorten
from wisp.base.wire import Json, Malformed, compact, parse
from wisp.config.mcp_settings import McpServer
from wisp.journal.results import Failed, Result, TextResult
from wisp.models.protocol import ToolSpec

_MOST_PAGES = 50

# Without these, each line that a server prints by mistake would put a traceback on the person's terminal.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


@asynccontextmanager
async def connect(server: McpServer, log: Path) -> AsyncIterator[Client]:
    """Connect to a server. If it is a program, its stderr goes to `log`.

    A program starts in the folder of `log` unless it is given a `cwd`. In the project, `npx` or `python -m` would run
    what a confined command had written.
    """
    async with AsyncExitStack() as stack:
        if server.url:
            is_local = httpx2.URL(server.url).host in ("localhost", "127.0.0.1", "::1")

            def http(*_: object, **__: object) -> httpx2.AsyncClient:
                return httpx2.AsyncClient(headers=dict(server.headers), timeout=None, trust_env=not is_local)

            if server.type == "sse":
                transport = sse_client(server.url, httpx_client_factory=http)
            else:
                transport = streamable_http_client(server.url, http_client=await stack.enter_async_context(http()))
        else:
            program = StdioServerParameters(
                command=server.command or "",
                args=list(server.args),
                env={name: str(value) for name, value in server.env.items()},
                cwd=server.cwd or log.parent,
            )
            stderr = await trio.open_file(log, "w", opener=open_private)
            transport = stdio_client(program, stack.enter_context(stderr.wrapped))
        yield await stack.enter_async_context(
            Client(transport, client_info=Implementation(name="wisp", version=__version__))
        )


async def list_tools(client: Client) -> tuple[ToolSpec, ...]:
    found, cursor = list[ToolSpec](), None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        found += [ToolSpec(tool.name, tool.description or tool.title or "", tool.input_schema) for tool in page.tools]
        cursor = page.next_cursor
        if not cursor:
            break
    return tuple(found)


async def call(client: Client, tool: str, arguments: Json) -> Result:
    """Call a tool. The server's refusal is a `Failed` result, but a lost connection is raised."""
    try:
        result = await client.call_tool(tool, arguments)
    except MCPError as error:
        if error.code == CONNECTION_CLOSED:
            raise
        return Failed(shorten(str(error), 500))
    return Failed(_text(result)) if result.is_error else TextResult(_text(result))


def _text(result: CallToolResult) -> str:
    """Return the result's text, and then its structured content unless the text already says the same."""
    text = "\n".join(map(_block_text, result.content))
    structured = result.structured_content
    if structured is None or _repeats(structured, result.content):
        return text or "(no output)"
    return f"{text}\n{compact(structured)}".lstrip("\n")


def _repeats(structured: object, content: list[ContentBlock]) -> bool:
    """Say whether `structured` is only the text again: as JSON, or as the one value of a wrapper such as `result`."""
    texts = [block.text for block in content if isinstance(block, TextContent)]
    values = [_as_data(text) for text in texts]
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    return bool(texts) and any(form in (*texts, *values, texts, values) for form in forms)


def _as_data(text: str) -> object:
    try:
        return parse(text)
    except Malformed:
        return text


def _block_text(block: ContentBlock) -> str:
    match block:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
        case ResourceLink(uri=uri):
            return f"[a link to {uri}]"
    return f"[{block.type} content, which is not text and is left out]"
