"""One of an editor's sessions: a thread, the updates that show its turns, and the editor as its approver."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import acp
import trio
from acp import RequestError, schema
from attrs import define, evolve, frozen
from pydantic import ValidationError

from wisp import Event, Note, Progress, Reply, Text, Thinking, Thread, ToolCall, ToolUse
from wisp.approval.request import Answer, ApprovalRequest, Approved, Denied, Scope
from wisp.audit.entry import AuditEntry
from wisp.audit.events.turns import JobStep
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError
from wisp.base.tasks import alongside, drain
from wisp.base.text import counted, shorten
from wisp.base.wire import short_id
from wisp.faces.acp import updates
from wisp.faces.acp.updates import Update
from wisp.session.resuming import title
from wisp.session.services import Host, Options
from wisp.session.session import Session, open_session
from wisp.session.thread import open_thread
from wisp.workspace.history import History
from wisp.workspace.restore import where_copies_are
from wisp.workspace.undo import diff_turns, undo_turns
from wisp.workspace.undo_folder import turns_of

OnAsyncio = Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]]

_TURNS = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="how many turns"))
COMMANDS = schema.AvailableCommandsUpdate(
    available_commands=[
        schema.AvailableCommand(name="diff", description="Show what the last turn changed", input=_TURNS),
        schema.AvailableCommand(name="undo", description="Take back what the last turn changed", input=_TURNS),
    ]
)


@frozen
class EditorClient:
    """The editor's end of one session. Updates are sent in the order that they are shown."""

    session_id: str
    _client: acp.Client
    _on_asyncio: OnAsyncio
    _outbox: trio.MemorySendChannel[Update | trio.Event]
    _waiting: trio.MemoryReceiveChannel[Update | trio.Event]

    @classmethod
    def of(cls, session_id: str, client: acp.Client, on_asyncio: OnAsyncio) -> Self:
        outbox, waiting = trio.open_memory_channel[Update | trio.Event](math.inf)
        return cls(session_id, client, on_asyncio, outbox, waiting)

    def show(self, *shown: Update) -> None:
        with suppress(trio.BrokenResourceError):
            for update in shown:
                self._outbox.send_nowait(update)

    async def flush(self) -> None:
        with suppress(trio.BrokenResourceError):
            self._outbox.send_nowait(sent := trio.Event())
            await sent.wait()

    async def send_updates(self) -> None:
        try:
            async for update in self._waiting:
                if isinstance(update, trio.Event):
                    update.set()
                else:
                    with suppress(ConnectionError):  # The server is about to end.
                        await self._on_asyncio(self._client.session_update(session_id=self.session_id, update=update))
        finally:
            for update in drain(self._waiting):
                if isinstance(update, trio.Event):
                    update.set()
            self._waiting.close()

    async def ask(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """The option chosen. Cancelling withdraws the request."""
        await self.flush()
        asking = self._client.request_permission(session_id=self.session_id, tool_call=call, options=options)
        outcome = (await self._on_asyncio(asking)).outcome
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None


@frozen
class EditorSession:
    """`notes` are about the set-up. They wait for the first turn, since an editor has nowhere to show them before."""

    session: Session
    thread: Thread
    editor: EditorClient
    notes: trio.MemoryReceiveChannel[str]

    async def respond(self, prompt: str, attached: str, stop: trio.CancelScope) -> schema.PromptResponse:
        turn = _TurnView(self.session, self.editor)
        try:
            with stop:
                for note in drain(self.notes):
                    turn.show(Note(note))
                if (words := prompt.split())[:1] in (["/diff"], ["/undo"]):
                    await self._run_command(words[0], " ".join(words[1:]) or "1")
                    return schema.PromptResponse(stop_reason="end_turn")
                reply = await self.thread.respond(prompt, input=attached, on_event=turn.show, host=Host(turn))
                turn.finish(reply)
                if reply.turn == 1:
                    self.editor.show(schema.SessionInfoUpdate(title=title(prompt)))
                if (snapshot := await self.thread.snapshot()).model:
                    self.editor.show(schema.UsageUpdate(used=snapshot.tokens, size=snapshot.model.window))
        finally:
            turn.end_progress()
            await self.editor.flush()
        if stop.cancel_called:
            return schema.PromptResponse(stop_reason="cancelled")
        return schema.PromptResponse(
            stop_reason="max_tokens" if reply.truncated else "end_turn", field_meta={"wisp": {"verdict": reply.verdict}}
        )

    async def replay(self) -> None:
        self.editor.show(*updates.history((await self.thread.snapshot()).record, self.session.directory))
        await self.editor.flush()

    async def _run_command(self, command: str, turns: str) -> None:
        session = self.session
        if not (turns.isdecimal() and len(turns) < 9 and int(turns)):
            raise UsageError(f"{command} takes only a number of turns")
        history = History.of(session.home, session.directory)
        own = turns_of((await self.thread.snapshot()).record)
        if command == "/diff":
            self.editor.show(updates.said(updates.fenced(await diff_turns(history, int(turns), own), "diff")))
            return
        results = await undo_turns(history, session.audit, int(turns), own)
        lines = [*(result.describe(session.directory) for result in results), *where_copies_are(results)]
        self.editor.show(updates.said(updates.fenced("\n".join(lines))))


@asynccontextmanager
async def open_conversation(options: Options, directory: Path, editor: EditorClient) -> AsyncIterator[EditorSession]:
    async with alongside(editor.send_updates), open_session(options, directory) as session:
        chosen = session.thread_of_the_flags(interactive=True)
        chosen = chosen if session.resumed else evolve(chosen, journal=editor.session_id)
        host = Host(show_notice=lambda text: editor.show(updates.aside(text)))
        async with open_thread(session, host, chosen) as thread:
            post, notes = trio.open_memory_channel[str](math.inf)
            for note in filter(
                None, (*session.notes, *thread.notes, session.resumed.cut_off if session.resumed else None)
            ):
                post.send_nowait(note)
            yield EditorSession(session, thread, editor, notes)


@define
class _TurnView:
    """Shows one turn, and is its approver. `call` and `progress` are the ids of what the editor has as under way."""

    session: Session
    editor: EditorClient
    asks_a_person: bool = True
    call: str | None = None
    progress: str | None = None
    progress_title: str = ""
    streamed: bool = False

    def show(self, event: Event) -> None:
        if isinstance(event, Text | Thinking | ToolCall):
            self.end_progress()
        match event:
            case Text(text) if text := text if self.streamed else text.lstrip():
                self.streamed = True
                self.editor.show(updates.said(text))
            case Thinking(text):
                self.editor.show(updates.thought(text))
            case Note(text):
                self.editor.show(updates.aside(text))
            case AuditEntry(event=JobStep(text=text)):
                self.end_progress()
                self._show_progress(text)
            case Progress():
                self._show_progress(updates.progress_title(event))
            case ToolCall():
                self.call, self.streamed = f"call-{short_id()}", False
                self.editor.show(updates.call_started(self.call, event, self.session.directory))
            case ToolUse() if self.call:
                self.editor.show(updates.call_ended(self.call, event))
                self.call = None

    def finish(self, reply: Reply[Any]) -> None:
        if not self.streamed:
            self.editor.show(updates.said(reply.text))
        notes = (*reply.warnings, *reply.notes)
        if lines := list(filter(None, (*(f"from {each}" for each in reply.evidence), reply.ran, *notes))):
            self.editor.show(updates.aside(*lines))

    def _show_progress(self, text: str) -> None:
        if not self.progress:
            self.progress = f"wait-{short_id()}"
            self.editor.show(schema.ToolCallStart(tool_call_id=self.progress, title=text, status="in_progress"))
        elif text != self.progress_title:
            self.editor.show(schema.ToolCallProgress(tool_call_id=self.progress, title=text))
        self.progress_title = text

    def end_progress(self) -> None:
        if self.progress:
            self.editor.show(schema.ToolCallProgress(tool_call_id=self.progress, status="completed"))
            self.progress = None

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        """Only an option that was offered approves."""
        settings, call = self.session.settings.approval, self.call or f"call-{short_id()}"
        options = updates.permission_options(request, settings.persist_days)
        with trio.move_on_after(settings.timeout_seconds or math.inf):
            try:
                chosen = await self.editor.ask(updates.call_in_question(call, request), options)
            except (RequestError, ValidationError, ConnectionError) as error:
                return Denied(f"the editor could not ask ({shorten(str(error), 100)})")
            if chosen in tuple(Scope) and any(chosen == option.option_id for option in options):
                self.editor.show(schema.ToolCallProgress(tool_call_id=call, status="in_progress"))
                return Approved(Scope(chosen))
            return Denied("the person said no" if chosen else "the editor withdrew the question")
        return Denied(f"nobody answered in {counted(settings.timeout_seconds, 'second')}", timed_out=True)
