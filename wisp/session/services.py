"""What all of a process's threads share, and the options that a session and a thread are opened with."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, cast

import trio
from attrs import evolve, field, frozen

from actors import Address, spawn
from wisp.approval.approvals import Approvals
from wisp.approval.gate import Gate
from wisp.approval.gate_actor import ApprovalGate
from wisp.approval.request import Agreeing, Approver, Denied, Unattended
from wisp.audit.events.turns import SessionStart
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.config.mcp_settings import McpServer
from wisp.config.models import Think
from wisp.config.settings import Settings
from wisp.facts.keeper import FactKeeper
from wisp.inquiry.question import Questioner
from wisp.journal.entries import JournalEntry, SettingsEntry
from wisp.journal.file import JournalFile, fresh_name, path_for
from wisp.journal.record import Record
from wisp.models.protocol import ignore
from wisp.models.registry import Registry
from wisp.notify.notifier import Notifications, Notifier
from wisp.notify.routes import Routes
from wisp.risk.verdict import Classifier
from wisp.session.saved_threads import Resumed
from wisp.session.toolset import select
from wisp.shell.access import is_in_a_hidden_store
from wisp.shell.command_runner import CommandRunner
from wisp.shell.confinement import Confinement
from wisp.shell.shell import Shell
from wisp.tools.tool import Tool, Workplace

logger = logging.getLogger("wisp.journal")


@frozen
class Host:
    """A face's ways to reach its person: to ask for approval, to notify, to ask a question and to show a notice."""

    approver: Approver = Unattended(Denied("it needs approval, and there is no approver"))
    routes: Routes = Routes()
    questioner: Questioner | None = None
    show_notice: Callable[[str], None] = ignore


@frozen
class Options:
    """What a session is opened with: the command line's flags, or the arguments of `wisp.open`."""

    entry_point: str  # The face's name, for the audit log.
    instructions: str | None = None
    tools: tuple[str, ...] | None = None  # `None` means the default set, which includes `own_tools`.
    model: str | None = None
    unsafe: bool = False
    yes: bool = False
    resume: str | None = None
    own_tools: tuple[Tool, ...] = ()
    host: Host = Host()  # It serves the threads that the session opens by name.
    # How to reach the MCP servers that the config names but does not describe.
    editor_servers: Mapping[str, McpServer] = field(factory=dict)
    allow_edits: bool = False


@frozen
class ThreadOptions:
    """What one thread does differently from its session. Two are equal if their first five fields are."""

    instructions: str | None = None
    tools: tuple[str, ...] | None = None
    model: str | None = None
    think: Think | None = None
    command_timeout: int | None = None

    name: str | None = field(default=None, eq=False)  # What its face calls it.
    journal: str | None = field(default=None, eq=False)  # The journal to go on with, or to create.
    resumed: tuple[JournalEntry, ...] = field(default=(), eq=False)  # The entries to begin with, if that is empty.
    saved_as: str | None = field(default=None, eq=False)
    interactive: bool = field(default=False, eq=False)  # Whether a person sits at it.

    def completed_by(self, last: "SettingsEntry | ThreadOptions") -> Self:
        """Return these options, with each unset one taken from the thread's last opening.

        A thread that was opened with few tools therefore does not gain the rest when it is resumed.
        """
        return evolve(
            self,
            instructions=last.instructions if self.instructions is None else self.instructions,
            tools=last.tools if self.tools is None else self.tools,
            model=self.model or last.model,
            think=cast(Think | None, last.think) if self.think is None else self.think,
            command_timeout=self.command_timeout or last.command_timeout,
        )

    def as_entry(self, audit_session: str, entry_point: str) -> SettingsEntry:
        """Return the journal's entry for an opening with these options."""
        return SettingsEntry(
            audit_session,
            self.instructions,
            self.tools,
            self.model,
            self.think,
            self.command_timeout,
            entry_point,
            self.saved_as,
        )


SESSION_DEFAULTS = ThreadOptions()  # A thread with these options does nothing differently from its session.


class OpenJournal(NamedTuple):
    """A journal, with all that it held when it was opened. It has no file if journals are off or cannot be written."""

    file: JournalFile | None
    entries: list[JournalEntry]
    record: Record


@frozen(repr=False, eq=False)
class Services:
    """The settings of a running wisp, and the addresses of the actors that all its threads share."""

    options: Options
    home: Home
    settings: Settings
    directory: Path
    confinement: Confinement
    notes: tuple[str, ...]  # About the set-up, for the face to show.
    start: SessionStart
    audit: Recorder
    approvals: Address[Approvals]
    runner: Address[CommandRunner]
    models: Registry
    classifier: Classifier | None
    notifier: Address[Notifier]
    facts: Address[FactKeeper]
    resumed: Resumed | None  # The conversation that `options.resume` names.

    def single_thread_options(self, *, interactive: bool = False) -> ThreadOptions:
        """Return the options for the thread of a face that has only one, from the command line's flags.

        The journal keeps them, so `--continue` need not repeat them.
        """
        options = ThreadOptions(self.options.instructions, self.options.tools, interactive=interactive)
        resumed = self.resumed
        if resumed is None:
            return options
        if any(opening.model for opening in resumed.record.settings):
            # The session has already chosen between the thread's last model and the flag's.
            options = evolve(options, model=self.settings.model)
        return evolve(options, journal=resumed.journal, resumed=resumed.entries, saved_as=resumed.saved_as)

    def approver_of(self, host: Host) -> Approver:
        """Return the host's approver. With `--yes`, it is asked only about what needs a person."""
        return Agreeing(host.approver) if self.options.yes else host.approver

    def questioner_of(self, host: Host) -> Questioner | None:
        """Return who answers the model's questions. With `--yes`, nobody does."""
        return None if self.options.yes else host.questioner

    def instructions_of(self, thread: ThreadOptions) -> str | None:
        return self.options.instructions if thread.instructions is None else thread.instructions

    def tools_of(self, thread: ThreadOptions) -> tuple[Tool, ...]:
        names = self.options.tools if thread.tools is None else thread.tools
        return select(names, self.settings, self.options.own_tools)

    async def open_journal(self, name: str | None, copied: Sequence[JournalEntry] = ()) -> OpenJournal:
        """Open the journal of this name, or with `None` a new one. An empty one begins with the entries `copied`."""
        journal = await self._open_file(fresh_name() if name is None else name)
        if journal.entries or not copied:
            return journal
        record = Record.of(copied)
        if journal.file:
            await trio.to_thread.run_sync(journal.file.append, copied)
        return OpenJournal(journal.file, list(copied), record)

    async def _open_file(self, name: str) -> OpenJournal:
        path = path_for(self.home.journals, self.directory, name)
        if self.settings.keeps_journals:
            try:
                limit = self.settings.journal.max_bytes
                return OpenJournal(*await trio.to_thread.run_sync(JournalFile.open, path, self.directory, limit))
            except OSError as error:
                if os.path.lexists(path):  # The caller must not take an empty thread for the resumed one.
                    raise WispError(f"the journal {path} cannot be opened: {error.strerror}") from None
                logger.error("the journal could not be written: %s", error)
        return OpenJournal(None, [], Record())

    @asynccontextmanager
    async def open_workplace(self, host: Host, command_timeout: int | None = None) -> AsyncIterator[Workplace]:
        """Start a gate and a shell, for a thread, or for work that runs commands with no conversation."""
        async with spawn(ApprovalGate(self.approvals, self.approver_of(host))) as gate_actor:
            is_hidden = partial(is_in_a_hidden_store, self.confinement)
            gate = Gate(
                gate_actor, self.settings.approval.threshold, self.classifier, is_hidden, self.options.allow_edits
            )
            recording = _UndoRecording(self.home, self.directory)
            shell = Shell(
                self.runner, gate, self.settings, self.confinement, self.directory, command_timeout, recording
            )
            yield Workplace(
                self.home,
                self.settings,
                self.directory,
                self.confinement,
                gate,
                shell,
                Notifications(self.notifier, host.routes),
                self.approvals,
                self.options.entry_point,
                self.models,
            )


@frozen
class _UndoRecording:
    """Records commands for undo. Its work is imported on first use, as a turn that changes nothing needs no SQLite."""

    home: Home
    project: Path

    def warnings(self, line: str, directory: Path) -> list[str]:
        from wisp.workspace.named_paths import undo_warnings

        return undo_warnings(line, directory, self.project.resolve(), self.home)

    def around(self, turn: str, line: str, directory: Path) -> AbstractAsyncContextManager[list[str]]:
        from wisp.workspace.command_changes import recording
        from wisp.workspace.history import History

        return recording(History.of(self.home, self.project), turn, line, directory)
