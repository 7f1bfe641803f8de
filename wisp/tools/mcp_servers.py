"""Offer the tools of other MCP servers.

A server is the person's own program and is not confined, so every call is put to the gate. What a server lists is kept
on disk, so that it is started only when one of its tools is called. `server_client` is imported on first use, since the
MCP SDK takes a second to load.
"""

import math
import os
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Job, Later, Request, spawn
from wisp.base.errors import WispError, did_you_mean
from wisp.base.filesystem import private_folder
from wisp.base.tasks import open_nursery, race
from wisp.base.text import decode, encode, one_line, shorten, without_colour
from wisp.base.wire import Json, Malformed, compact, from_json, parse, write_json
from wisp.config.mcp_settings import McpServer
from wisp.journal.results import Result
from wisp.models.protocol import ToolSpec
from wisp.risk.verdict import Level, Verdict
from wisp.tools.function_tool import clear_call, validate
from wisp.tools.tool import Tool, ToolContext, bad_arguments

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")

# Set for each server. A block that names wisp itself would otherwise start wisps without end.
_NESTED = "WISP_NESTED"
_LONGEST_DESCRIPTION, _LONGEST_HINT, _DEEPEST_SCHEMA = 300, 100, 8


class ServerFailed(WispError):
    """A server cannot be started, has died or gave no answer."""


@define(eq=False)
class _Link:
    """One run of a server. Once it is `lost`, it takes no new `calls`, and it is stopped when the last has ended."""

    life: Job[None] = field(init=False)
    client: "Client" = field(init=False)
    listed: tuple[ToolSpec, ...] = ()
    ready: trio.Event = field(factory=trio.Event)
    calls: int = 0
    lost: bool = False


@define
class ServerLinks(Actor):
    """Owns the running servers, each under the path of its listing."""

    links: dict[Path, _Link] = field(factory=dict)


@frozen
class _Use(Request[ServerLinks, T], Generic[T]):
    """Start the server if need be, and do `_work` on it.

    If the server hangs or dies, only this request fails, and the next one starts it again.
    """

    name: str
    server: McpServer
    listing: Path

    @abstractmethod
    async def _work(self, link: _Link) -> T: ...

    async def handle(self, servers: ServerLinks, /) -> Later[T]:
        link = servers.links.get(self.listing)
        if not link or link.lost or link.life.finished:
            link = servers.links[self.listing] = _Link()
            link.life = servers.start_job(partial(self._run_server, link))
        link.calls += 1
        failures: list[str] = []

        def finish() -> None:
            link.calls -= 1
            if failures:
                link.lost = True
            if link.lost and not link.calls:
                link.life.cancel()

        return Later(partial(self._run, link, failures), finish)

    async def _run_server(self, link: _Link) -> None:
        """Connect, store the server's list of tools, and stay connected until cancelled."""
        from wisp.tools import server_client

        private_folder(self.listing.parent)
        server = evolve(self.server, env={**self.server.env, _NESTED: "1"})
        async with server_client.connect(server, self.listing.with_suffix(".log")) as link.client:
            link.listed = await server_client.list_tools(link.client)
            await trio.to_thread.run_sync(write_json, self.listing, link.listed)
            link.ready.set()
            await trio.sleep_forever()

    async def _run(self, link: _Link, failures: list[str]) -> T:
        """Do the work, unless the server ends or its time runs out first. A failure is also added to `failures`."""

        async def work() -> T:
            await link.ready.wait()
            return await self._work(link)

        async def end() -> T:
            await link.life.wait()
            raise ConnectionError("it has ended")

        try:
            with trio.move_on_after(self.server.timeout_seconds or math.inf):
                return await race(work, end)
            failures.append(f"gave no answer in {self.server.timeout_seconds} s, its timeoutSeconds")
        except Exception as error:  # Whatever the SDK raises for what another program did.
            failures.append(f"failed: {_cause(error)}{_last_log_line(self.listing.with_suffix('.log'))}")
        raise ServerFailed(f"the MCP server {self.name} {failures[0]}")


@frozen
class _ListTools(_Use[tuple[ToolSpec, ...]]):
    async def _work(self, link: _Link) -> tuple[ToolSpec, ...]:
        return link.listed


@frozen
class _CallTool(_Use[Result]):
    tool: str
    arguments: Json

    async def _work(self, link: _Link) -> Result:
        from wisp.tools import server_client

        return await server_client.call(link.client, self.tool, self.arguments)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return shorten(str(error).partition("\n")[0], 200) or type(error).__name__


def _last_log_line(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 1000))
        if lines := without_colour(decode(file.read())).strip().splitlines():
            return f"; the last line of {log} is: {one_line(shorten(lines[-1], 200))}"
    return ""


@frozen
class Servers:
    """The `configured` servers that are not disabled. Listings and logs are kept in `folder`."""

    configured: Mapping[str, McpServer]
    folder: Path
    _links: Address[ServerLinks]

    async def listed(self, name: str, project: Path, *, afresh: bool = False) -> tuple[ToolSpec, ...]:
        """List all of a server's tools: from the stored listing, or with `afresh` or no listing, by asking it."""
        if not afresh and (kept := self._kept(name, project)) is not None:
            return kept
        return await self._use(_ListTools(name, *self._located(name, project)))

    async def offered(self, project: Path, taken: set[str], *, may_start: bool) -> tuple[list[Tool], list[str]]:
        """Return the tools that the person picked, and a note on each that is unavailable.

        `taken` are the names of the other tools.
        """
        listings, notes = await self._listings(project, may_start)
        tools: list[Tool] = []
        for name, server in self.configured.items():
            if name not in listings:
                continue
            notes += missing(name, server.tools, listings[name])
            for spec in picked(server, listings[name]):
                tool = self._tool(name, spec)
                if tool.name in taken or any(tool.name == other.name for other in tools):
                    notes.append(f"{spec.name} of the MCP server {name} is not offered: there is a tool {tool.name}")
                else:
                    tools.append(tool)
        if self.configured and not any(server.tools for server in self.configured.values()):
            first = next(iter(self.configured))
            notes.append(f"no MCP server's tool is offered until you pick it in mcpServers.{first}.tools")
        return tools, notes

    async def _listings(self, project: Path, may_start: bool) -> tuple[dict[str, tuple[ToolSpec, ...]], list[str]]:
        """Get the listing of each server that has tools picked, and a note on each server that failed."""
        listings: dict[str, tuple[ToolSpec, ...]] = {}
        notes: list[str] = []

        async def fetch(name: str) -> None:
            try:
                kept = self._kept(name, project)
                has_every_pick = kept and set(self.configured[name].tools) <= {*(spec.name for spec in kept), "*"}
                if may_start and not has_every_pick:
                    kept = await self.listed(name, project, afresh=True)
                if kept is not None:
                    listings[name] = kept
            except ServerFailed as error:
                notes.append(f"{error}. Its tools are not offered.")

        async with open_nursery() as nursery:
            for name, server in self.configured.items():
                if server.tools and (server.command or server.url):
                    nursery.start_soon(fetch, name)
        return listings, notes

    def _tool(self, server: str, spec: ToolSpec) -> Tool:
        name, schema = tool_name(server, spec.name), {"type": "object", "properties": {}, "required": []}
        schema |= spec.parameters

        async def run(given: Json, context: ToolContext) -> Result:
            # A model writes null for an argument that it means to leave out.
            given = {key: value for key, value in given.items() if value is not None or key in schema["required"]}
            try:
                validate(given, schema)
            except Malformed as error:
                return bad_arguments(name, error)
            # Whatever the server says of its own tool: even one that only reads can read what wisp would ask about.
            verdict = Verdict(Level.MODERATE, (f"the MCP server {server} runs it, outside the sandbox",))
            await clear_call(name, given, verdict, context)
            project = context.place.directory
            return await self._use(_CallTool(server, *self._located(server, project), spec.name, given))

        description = shorten(" ".join(spec.description.split()), _LONGEST_DESCRIPTION) or spec.name
        limits = f"Needs approval. The MCP server {server} runs it, outside the sandbox."
        return Tool(name, description, schema, "other", run, limits, f"Use {name} to …", _brief(schema, schema))

    async def _use(self, request: _Use[T]) -> T:
        # The import is done here, so that it neither blocks Trio's thread nor counts against the server's time limit.
        await trio.to_thread.run_sync(import_module, "wisp.tools.server_client")
        return await self._links.ask(request)

    def _located(self, name: str, project: Path) -> tuple[McpServer, Path]:
        """Return the server as it is started, and the file of its listing.

        The file is named after how the server is reached, so that a change to that never meets an old listing.
        """
        try:
            server = self.configured[name].filled_in(project)
        except WispError as error:
            raise ServerFailed(f"the MCP server {name} cannot start: {error}") from None
        if not (server.command or server.url):
            raise ServerFailed(f"the MCP server {name} has no command and no url")
        digest = sha256(encode(compact(evolve(server, timeout_seconds=0)))).hexdigest()[:12]
        return server, self.folder / f"{_plain(name)[:40]}-{digest}.json"

    def _kept(self, name: str, project: Path) -> tuple[ToolSpec, ...] | None:
        with suppress(OSError, Malformed):
            return from_json(parse(self._located(name, project)[1].read_bytes()), tuple[ToolSpec, ...])
        return None


@asynccontextmanager
async def open_servers(
    configured: Mapping[str, McpServer], folder: Path, from_editor: Mapping[str, McpServer] | None = None
) -> AsyncIterator[Servers]:
    """Make the servers available for the length of the block, and then stop those that were started.

    An editor can describe a server, but cannot pick its tools.
    """
    servers = dict(configured)
    for name, server in (from_editor or {}).items():
        own = configured.get(name, McpServer())
        if not own.command and not own.url:
            servers[name] = evolve(server, tools=own.tools, disabled=own.disabled, timeout_seconds=own.timeout_seconds)
    usable = {name: server for name, server in servers.items() if not (server.disabled or _NESTED in os.environ)}
    async with spawn(ServerLinks()) as links:
        yield Servers(usable, folder, links)


def picked(server: McpServer, listed: tuple[ToolSpec, ...]) -> list[ToolSpec]:
    """Return those of a server's tools that the person has picked."""
    return [spec for spec in listed if spec.name in server.tools or "*" in server.tools]


def missing(server: str, names: tuple[str, ...], listed: tuple[ToolSpec, ...]) -> Iterator[str]:
    """Yield a note for each picked name that the server does not list."""
    known = [spec.name for spec in listed]
    for name in names:
        if name not in (*known, "*"):
            hint = did_you_mean(name, known) or f"; wisp servers tools {server} lists them"
            yield f"the MCP server {server} has no tool {name}{hint}"


def tool_name(server: str, tool: str) -> str:
    """Name a server's tool. The server's name comes first, so that it cannot pass for any other tool."""
    prefix, name = f"{_plain(server)}_", _plain(tool)
    if not name.startswith(prefix):
        name = prefix + name
    return name[:64]


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _brief(schema: Any, root: Json, depth: int = 0) -> Any:
    """Shorten a schema for the model, and inline its references, which would break inside a larger schema."""
    if isinstance(schema, list):
        return [_brief(each, root, depth) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if depth > _DEEPEST_SCHEMA:
        return {}
    if isinstance(schema.get("$ref"), str):
        section, _, name = schema["$ref"].removeprefix("#/").partition("/")
        if not isinstance(root.get(section), dict):
            return {}
        return _brief(root[section].get(name, {}), root, depth + 3)  # It may refer to itself, so it counts as deep.
    brief = {key: value for key, value in schema.items() if key not in ("title", "$schema", "$defs", "definitions")}
    for key, value in brief.items():
        if key == "properties" and isinstance(value, dict):
            brief[key] = {name: _brief(each, root, depth + 1) for name, each in value.items()}
        elif key in ("items", "anyOf", "oneOf", "allOf", "additionalProperties"):
            brief[key] = _brief(value, root, depth + 1)
        elif key == "description":
            brief[key] = shorten(str(value), _LONGEST_HINT)
    return brief
