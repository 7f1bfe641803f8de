"""What the server's tools and resources work with: the session, the server's actors and its options."""

import math
from typing import Any, Self

import attrs
import mcp_types
import trio
from attrs import frozen
from mcp import MCPError
from mcp_types import INVALID_PARAMS

from actors import Address
from wisp.base.errors import WispError
from wisp.faces.mcp.approver import ClientApprover
from wisp.faces.mcp.calls import Caller, Calls
from wisp.faces.mcp.questioner import ClientQuestioner
from wisp.faces.mcp.roots import ReadRoots, Roots, UseRoots
from wisp.privacy.json_masking import masked
from wisp.session.services import Host
from wisp.session.session import Session
from wisp.session.thread_registry import FindThread, ThreadInfo, info_from_journal

THREAD_ID = "[A-Za-z0-9._-]{1,64}"


@frozen
class Served:
    """A running server, as one request sees it.

    `offered` names the tools that the client may call, and `None` means all of them. With `text_only`, a condenser's
    result has no structured part. `handle_after` overrides the setting `mcp.handleAfterSeconds`.
    """

    session: Session
    calls: Address[Calls]
    roots: Address[Roots]
    offered: frozenset[str] | None = None
    text_only: bool = False
    handle_after: int | None = None

    @property
    def seconds_before_handle(self) -> float:
        """How long a request waits for its call, before it is answered with a handle on the result."""
        seconds = self.handle_after
        if seconds is None:
            seconds = self.session.settings.mcp.handle_after_seconds
        return seconds or math.inf

    def offers(self, tool: str) -> bool:
        return self.offered is None or tool in self.offered

    async def in_known_project(self) -> tuple[Self, bool]:
        """Return the server in the client's project as it is last known, and whether to ask the client for it again."""
        session, must_ask = await self.roots.ask(ReadRoots())
        return attrs.evolve(self, session=session), must_ask

    async def in_roots(self, answer: mcp_types.ListRootsResult | None) -> Self:
        """Return the server in the project that the client's `answer` names."""
        return attrs.evolve(self, session=await self.roots.ask(UseRoots(answer)))

    def host_for(self, caller: Caller, thread_id: str | None = None) -> Host:
        """Return the host through which one call asks the person for approvals and answers."""
        approver = ClientApprover(self.session, caller, thread_id)
        return Host(approver, questioner=ClientQuestioner(self.session, caller))

    async def find_thread(self, thread_id: str) -> ThreadInfo:
        """Find a thread, whether it is open, closed, or was journalled before this server started."""
        info = await self.session.threads.ask(FindThread(thread_id))
        if info is None:
            info = await trio.to_thread.run_sync(info_from_journal, self.session, thread_id)
        if info is None:
            raise WispError(f"there is no thread {thread_id}; wisp://threads lists them")
        return info

    def mask(self, value: Any) -> Any:
        """Mask the credentials in `value`, unless the settings turn that off.

        Every message is masked as it leaves, but half a credential is not recognised there. So text must go through
        this method before it is shortened or paged.
        """
        if self.session.settings.mcp.redact_results:
            return masked(value)
        return value


def invalid(problem: object) -> MCPError:
    """Make the protocol's error for a request that names an unknown tool or resource."""
    return MCPError(INVALID_PARAMS, str(problem))


def thread_uri(thread_id: str, *parts: object) -> str:
    """Return the URI of a thread, or of one of the resources under it."""
    return "/".join(["wisp://threads", thread_id, *map(str, parts)])
