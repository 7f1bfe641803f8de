"""How an MCP tool is declared, what tools and resources work with, and the one way in which they refuse a request."""

import math
from collections.abc import Awaitable, Callable
from typing import Any, Generic, Self, TypeVar

import attrs
import mcp_types
import trio
from attrs import frozen
from mcp import MCPError
from mcp_types import INVALID_PARAMS

from actors import Address
from wisp.base.arguments import parse_arguments, schema_of
from wisp.base.errors import WispError, nearest, sentence
from wisp.base.wire import Json, Malformed, key_of
from wisp.faces.mcp.approver import ClientApprover
from wisp.faces.mcp.calls import Caller, Calls
from wisp.faces.mcp.questioner import ClientQuestioner
from wisp.faces.mcp.roots import ReadRoots, Roots, UseRoots
from wisp.privacy.json_masking import masked
from wisp.session.registry import FindThread, ThreadInfo, from_journal
from wisp.session.services import Host
from wisp.session.session import Session

THREAD_ID = "[A-Za-z0-9._-]{1,64}"

A = TypeVar("A", bound=attrs.AttrsInstance)


@frozen
class Served:
    """With no `offered`, every tool is. With `text_only` a condenser's result has no structured part."""

    session: Session
    calls: Address[Calls]
    roots: Address[Roots]
    offered: frozenset[str] | None = None
    text_only: bool = False
    handle_after: int | None = None

    @property
    def patience(self) -> float:
        """How many seconds a request waits for its call, before it is answered with a handle."""
        if self.handle_after is not None:
            return self.handle_after or math.inf
        return self.session.settings.mcp.handle_after_seconds or math.inf

    def offers(self, tool: str) -> bool:
        return self.offered is None or tool in self.offered

    async def as_it_stands(self) -> tuple[Self, bool]:
        """In the client's project as last known, and whether to ask the client again."""
        session, unsure = await self.roots.ask(ReadRoots())
        return attrs.evolve(self, session=session), unsure

    async def in_roots(self, answer: mcp_types.ListRootsResult | None) -> Self:
        return attrs.evolve(self, session=await self.roots.ask(UseRoots(answer)))

    def host_for(self, caller: Caller, thread_id: str | None = None) -> Host:
        """The way to the person behind one call."""
        approver = ClientApprover(self.session, caller, thread_id)
        return Host(approver, questioner=ClientQuestioner(self.session, caller))

    async def find_thread(self, thread_id: str) -> ThreadInfo:
        """Open or not, and perhaps from before this server started."""
        info = await self.session.threads.ask(FindThread(thread_id))
        if not (info := info or await trio.to_thread.run_sync(from_journal, self.session, thread_id)):
            raise WispError(f"there is no thread {thread_id}; wisp://threads lists them")
        return info

    def before_cutting(self, value: Any) -> Any:
        """Text that will be shortened or paged is masked first, since the exit could not know half a credential."""
        return masked(value) if self.session.settings.mcp.redact_results else value


class BadArguments(WispError):
    """Found before any work began."""


def invalid(problem: object) -> MCPError:
    """For an unknown tool or resource. A bad argument is a result, since only that reaches the calling model."""
    return MCPError(INVALID_PARAMS, str(problem))


def thread_uri(thread_id: str, *parts: object) -> str:
    return "/".join(["wisp://threads", thread_id, *map(str, parts)])


@frozen
class Result:
    """Some clients show only `text` and some only `structured`, so each must say it all."""

    text: str
    structured: Json | None = None
    is_error: bool = False


@frozen
class McpTool(Generic[A]):
    """A tool that is `on_a_thread` calls `caller.admit` itself, once its place among that thread's calls is fixed.

    The hints default to what is true of a tool that can run a command.
    """

    name: str
    title: str
    description: str
    arguments: type[A]
    run: Callable[[A, Served, Caller], Awaitable[Result]]
    on_a_thread: bool = False
    destructive: bool = True
    idempotent: bool = False
    open_world: bool = True

    @property
    def listed(self) -> mcp_types.Tool:
        annotations = mcp_types.ToolAnnotations(
            title=self.title,
            read_only_hint=False,
            destructive_hint=self.destructive,
            idempotent_hint=self.idempotent,
            open_world_hint=self.open_world,
        )
        schema = schema_of(self.arguments)
        return mcp_types.Tool(
            name=self.name, description=self.description, input_schema=schema, annotations=annotations
        )

    def parse(self, given: dict[str, Any]) -> A:
        """An unknown argument is ignored, unless it looks like a known one: `threadId` would open a new thread."""
        known = [key_of(field) for field in attrs.fields(self.arguments)]
        for name in given.keys() - known:
            if meant := nearest(name[:64], known, cutoff=0.85):
                raise BadArguments(f"there is no argument {name[:64]}; did you mean {meant}?")
        try:
            return parse_arguments(given, self.arguments, strict=True)
        except Malformed as error:
            raise BadArguments(str(error)) from None

    def refusal(self, problem: BadArguments) -> Result:
        schema = schema_of(self.arguments)
        names = ", ".join(name + " (required)" * (name in schema["required"]) for name in schema["properties"])
        remedy = f"Nothing was done. Correct it and call again; {self.name} takes {names}."
        return Result(f"bad arguments: {sentence(problem)} {remedy}", is_error=True)
