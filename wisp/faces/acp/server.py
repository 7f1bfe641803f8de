"""The methods of the Agent Client Protocol.

The protocol's package runs on asyncio, so each method hands its work to Trio and awaits the result.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import acp
import trio
import trio_asyncio
from acp import RequestError, schema
from attrs import define, evolve, field

from wisp import __version__
from wisp.base.errors import UsageError, WispError
from wisp.base.tasks import open_nursery
from wisp.base.wire import timestamp
from wisp.config.home import Home
from wisp.config.mcp_settings import McpServer
from wisp.faces.acp.conversation import COMMANDS, EditorSession, open_conversation
from wisp.faces.acp.editor import EditorClient
from wisp.faces.acp.updates import prompt_from
from wisp.journal.file import check_name, fresh_name
from wisp.session import saved_threads
from wisp.session.services import Options

T = TypeVar("T")

_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_LONGEST_CURSOR = 9
_SESSIONS_A_PAGE = 50
_AFTER_THE_ANSWER_SECONDS = 0.1


async def serve(options: Options) -> None:
    """Serve an editor on stdin and stdout. Return when it has gone and every turn has been stopped."""
    async with trio_asyncio.open_loop() as loop, open_nursery() as nursery:
        await loop.run_aio_coroutine(acp.run_agent(cast(acp.Agent, _Agent(options, loop, nursery))))
        nursery.cancel_scope.cancel()


@define
class _Agent:
    """The object whose methods the protocol's package calls. `turns` gives the session of each turn under way.

    Only asyncio's loop touches this object. That loop takes messages in order, so a cancel finds the prompt that was
    sent before it.
    """

    options: Options
    loop: Any
    nursery: trio.Nursery
    client: acp.Client = field(init=False)
    conversations: dict[str, EditorSession] = field(factory=dict)
    turns: dict[trio.CancelScope, str] = field(factory=dict)

    def on_connect(self, client: acp.Client) -> None:
        self.client = client

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            auth_methods=[],
            agent_info=schema.Implementation(name="wisp", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] = (), **_: Any) -> schema.NewSessionResponse:
        name = fresh_name()
        await self._open(name, cwd, mcp_servers, resume=False)
        return schema.NewSessionResponse(session_id=name)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        if session_id not in self.conversations:
            await self._open(session_id, cwd, mcp_servers or (), resume=True)
        return schema.ResumeSessionResponse()

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self.resume_session(cwd, session_id, mcp_servers)
        await self._on_trio(self._find(session_id).replay)
        return schema.LoadSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) <= _LONGEST_CURSOR):
            raise RequestError(_INVALID_PARAMS, "that is no cursor of wisp's; leave it out for the first page")
        sessions = await self._on_trio(partial(trio.to_thread.run_sync, _sessions_in, cwd))
        first = int(cursor or 0)
        end = first + _SESSIONS_A_PAGE
        return schema.ListSessionsResponse(
            sessions=sessions[first:end], next_cursor=str(end) if end < len(sessions) else None
        )

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        conversation = self._find(session_id)
        del self.conversations[session_id]
        await self.cancel(session_id)
        await self._on_trio(conversation.thread.close)
        return schema.CloseSessionResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        conversation = self._find(session_id)
        stop = trio.CancelScope()

        async def respond() -> schema.PromptResponse:
            words, attached = prompt_from(prompt, conversation.session.directory)
            return await conversation.respond(words, attached, stop)

        self.turns[stop] = session_id
        try:
            return await self._on_trio(respond)
        finally:
            del self.turns[stop]

    async def cancel(self, session_id: str, **_: Any) -> None:
        for stop in [stop for stop, owner in self.turns.items() if owner == session_id]:
            stop.cancel()

    def _find(self, session_id: str) -> EditorSession:
        if session_id not in self.conversations:
            raise RequestError(RequestError.resource_not_found().code, f"the session {session_id} is not open; load it")
        return self.conversations[session_id]

    async def _open(self, name: str, cwd: str, servers: Sequence[object], *, resume: bool) -> None:
        """Open a conversation. Each has a wisp session of its own, since its folder and its MCP servers are its own."""
        editor = EditorClient(name, self.client, self.loop.run_aio_coroutine)
        options = evolve(self.options, resume=name if resume else None, editor_servers=_servers(servers))

        async def keep_open(task_status: trio.TaskStatus[EditorSession]) -> None:
            check_name(name)
            async with open_conversation(options, _folder(cwd), editor) as conversation:
                task_status.started(conversation)
                await conversation.thread.closed.wait()

        self.conversations[name] = cast(EditorSession, await self._on_trio(partial(self.nursery.start, keep_open)))
        # An editor drops an update for a session that it has not yet been told of.
        asyncio.get_running_loop().call_later(_AFTER_THE_ANSWER_SECONDS, editor.show, COMMANDS)

    async def _on_trio(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` as a Trio task, and turn wisp's errors into the protocol's."""
        try:
            return cast(T, await self.loop.trio_as_future(work))
        except UsageError as error:
            raise RequestError(_INVALID_PARAMS, str(error)) from None
        except (WispError, OSError) as error:
            raise RequestError(_INTERNAL_ERROR, str(error)) from None


def _folder(cwd: str) -> Path:
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise UsageError(f"cwd must be the absolute path of a folder, which {cwd!r} is not")
    return Path(cwd).resolve()


def _sessions_in(cwd: str | None) -> list[schema.SessionInfo]:
    """List the person's conversations in the folder `cwd`, or in every folder, newest first."""
    home = Home.locate()
    projects = saved_threads.projects(home) if cwd is None else [_folder(cwd)]
    found = []
    for project in projects:
        rows = saved_threads.project_conversations(home, project)
        found += [(row, cwd or str(project)) for row in rows if row.by_a_person]
    return [
        schema.SessionInfo(session_id=row.journal or "", cwd=place, title=row.title, updated_at=timestamp(row.modified))
        for row, place in sorted(found, key=lambda pair: pair[0].modified, reverse=True)
    ]


def _servers(given: Sequence[object]) -> dict[str, McpServer]:
    """Turn the MCP servers that the editor names into wisp's settings for them."""
    servers = {}
    for server in given:
        if isinstance(server, schema.McpServerStdio):
            variables = {variable.name: variable.value for variable in server.env}
            servers[server.name] = McpServer(server.command, tuple(server.args), variables)
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            servers[server.name] = McpServer(url=server.url, headers=headers, type=server.type)
    return servers
