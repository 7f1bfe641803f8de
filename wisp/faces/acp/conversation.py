"""One of an editor's sessions. It has a thread, shows each turn as updates, and asks the editor for approvals."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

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
from wisp.faces.acp.editor import EditorClient
from wisp.faces.turn_notes import lines_under, opening_notes
from wisp.session.saved_threads import title
from wisp.session.services import Host, Options
from wisp.session.session import Session, open_session
from wisp.session.thread import open_thread
from wisp.workspace.history import History
from wisp.workspace.restore import where_copies_are
from wisp.workspace.undo import diff_turns, undo_turns
from wisp.workspace.undo_folder import turns_of

_MOST_DIGITS = 8

_TURNS = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="how many turns"))
COMMANDS = schema.AvailableCommandsUpdate(
    available_commands=[
        schema.AvailableCommand(name="diff", description="Show what the last turn changed", input=_TURNS),
        schema.AvailableCommand(name="undo", description="Take back what the last turn changed", input=_TURNS),
    ]
)


@frozen
class EditorSession:
    """A conversation that an editor has open.

    `notes` are about the set-up. They wait for the first turn, since an editor has nowhere to show them before it.
    """

    session: Session
    thread: Thread
    editor: EditorClient
    notes: trio.MemoryReceiveChannel[str]

    async def respond(self, prompt: str, attached: str, stop: trio.CancelScope) -> schema.PromptResponse:
        """Take a turn, or run `/diff` or `/undo`. Cancelling `stop` ends it with the stop reason "cancelled"."""
        view = _TurnView(self.session, self.editor)
        words = prompt.split()
        try:
            with stop:
                for note in drain(self.notes):
                    view.show(Note(note))
                if words and words[0] in ("/diff", "/undo"):
                    await self._run_command(words[0], " ".join(words[1:]) or "1")
                    return schema.PromptResponse(stop_reason="end_turn")
                reply = await self._take_turn(prompt, attached, view)
        finally:
            view.end_progress()
            await self.editor.flush()
        if stop.cancel_called:
            return schema.PromptResponse(stop_reason="cancelled")
        meta = {"wisp": {"verdict": reply.verdict}}
        return schema.PromptResponse(stop_reason="max_tokens" if reply.truncated else "end_turn", field_meta=meta)

    async def _take_turn(self, prompt: str, attached: str, view: "_TurnView") -> Reply[Any]:
        reply = await self.thread.respond(prompt, input=attached, on_event=view.show, host=Host(view))
        view.finish(reply)
        if reply.turn == 1:
            self.editor.show(schema.SessionInfoUpdate(title=title(prompt)))
        snapshot = await self.thread.snapshot()
        if snapshot.model:
            self.editor.show(schema.UsageUpdate(used=snapshot.tokens, size=snapshot.model.window))
        return reply

    async def replay(self) -> None:
        """Show the editor the conversation so far."""
        snapshot = await self.thread.snapshot()
        self.editor.show(*updates.history(snapshot.record, self.session.directory))
        await self.editor.flush()

    async def _run_command(self, command: str, turns: str) -> None:
        """Run `/diff` or `/undo` on the last turns of this conversation."""
        session = self.session
        if not turns.isdecimal() or len(turns) > _MOST_DIGITS or int(turns) == 0:
            raise UsageError(f"{command} takes only a number of turns")
        history = History.of(session.home, session.directory)
        own = turns_of((await self.thread.snapshot()).record)
        if command == "/diff":
            diff = await diff_turns(history, int(turns), own)
            self.editor.show(updates.agent_text(updates.fenced(diff, "diff")))
            return
        results = await undo_turns(history, session.audit, int(turns), own)
        lines = [*(result.describe(session.directory) for result in results), *where_copies_are(results)]
        self.editor.show(updates.agent_text(updates.fenced("\n".join(lines))))


@asynccontextmanager
async def open_conversation(options: Options, directory: Path, editor: EditorClient) -> AsyncIterator[EditorSession]:
    """Open a session and its thread for the editor. A new thread's journal is named by the editor's session id."""
    async with alongside(editor.send_updates), open_session(options, directory) as session:
        chosen = session.single_thread_options(interactive=True)
        if not session.resumed:
            chosen = evolve(chosen, journal=editor.session_id)
        host = Host(show_notice=lambda text: editor.show(updates.aside(text)))
        async with open_thread(session, host, chosen) as thread:
            post, notes = trio.open_memory_channel[str](math.inf)
            for note in (*session.notes, *opening_notes(session, thread)):
                post.send_nowait(note)
            yield EditorSession(session, thread, editor, notes)


@define
class _TurnView:
    """Shows one turn in the editor, and is that turn's approver.

    The protocol has no progress bars, so slow work is shown as a tool call whose title changes. `call` and
    `progress` are the ids of the real call and of that one, while they are under way.
    """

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
            case Text(text):
                self._show_text(text)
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
        """Show the reply, unless it was streamed, and then wisp's own lines about it."""
        if not self.streamed:
            self.editor.show(updates.agent_text(reply.text))
        if lines := lines_under(reply):
            self.editor.show(updates.aside(*lines))

    def _show_text(self, text: str) -> None:
        if not self.streamed:
            text = text.lstrip()
        if text:
            self.streamed = True
            self.editor.show(updates.agent_text(text))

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
        """Ask the editor for permission. Only an option that was offered counts as an approval."""
        settings = self.session.settings.approval
        call = self.call or f"call-{short_id()}"
        options = updates.permission_options(request, settings.persist_days)
        with trio.move_on_after(settings.timeout_seconds or math.inf):
            try:
                chosen = await self.editor.ask(updates.call_in_question(call, request), options)
            except (RequestError, ValidationError, ConnectionError) as error:
                return Denied(f"the editor could not ask ({shorten(str(error), 100)})")
            if chosen in tuple(Scope) and any(chosen == option.option_id for option in options):
                self.editor.show(schema.ToolCallProgress(tool_call_id=call, status="in_progress"))
                return Approved(Scope(chosen))
            if chosen:
                return Denied("the person said no")
            return Denied("the editor withdrew the question")
        return Denied(f"nobody answered in {counted(settings.timeout_seconds, 'second')}", timed_out=True)
