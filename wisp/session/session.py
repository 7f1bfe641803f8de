"""The composition root: where options become a running process, with its settings, its actors and its threads."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from attrs import evolve, frozen

from actors import Address, cleanup, spawn
from wisp.approval.approvals import Approvals
from wisp.audit.events.turns import OutputSweep, SessionStart
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError, WispError
from wisp.config.home import Home
from wisp.config.load import load
from wisp.config.models import Think, is_among
from wisp.config.settings import CommandPolicySettings, Settings
from wisp.context import outputs
from wisp.facts import fact_file
from wisp.facts.keeper import FactKeeper
from wisp.journal import file as journals
from wisp.models.names import parse_model
from wisp.models.registry import open_models
from wisp.notify.notifier import Notifier
from wisp.risk.classifier.opinion import open_classifier
from wisp.session import resuming
from wisp.session.auditing import open_audit
from wisp.session.classifying import adviser_for
from wisp.session.registry import Hold, HoldThread, Release, ThreadInfo, ThreadRegistry
from wisp.session.services import AS_THE_SESSION, Options, Services, ThreadOptions
from wisp.session.tools import BUILT_IN, available, select
from wisp.shell.confinement import confine
from wisp.shell.runner import CommandRunner
from wisp.tools.tool import Tool
from wisp.workspace.undo_folder import abandoned_leases, undo_folder

if TYPE_CHECKING:
    from wisp.session.thread import Thread

_UNSAFE_NOTE = "--unsafe: commands run with no sandbox and no deny or allow list; approval still applies"


@frozen(repr=False, eq=False)
class Session(Services):
    """A running wisp. Its public members are `thread`, `directory` and `notes`; the rest serve wisp's faces."""

    threads: Address[ThreadRegistry]

    async def thread(
        self,
        name: str | None = None,
        *,
        instructions: str | None = None,
        tools: Iterable[str] | None = None,
        model: str | None = None,
        think: Think | None = None,
        command_timeout: int | None = None,
    ) -> "Thread":
        """A new thread, or the one of this `name`, which goes on from its journal if it is not open.

        `tools` names those to offer. A setting that is left out is as the thread last had it, or else the session's.
        """
        name = journals.fresh_name() if name is None else journals.check_name(name)
        tools, model = None if tools is None else names_of(tools), None if model is None else str(parse_model(model))
        options = ThreadOptions(instructions, tools, model, think, command_timeout, journal=name)
        thread = (await self.threads.ask(HoldThread(self, name, options))).thread
        if options.completed_by(thread.options) != thread.options:
            raise UsageError(f"the thread {name} is already open with other settings; close it first")
        return thread

    @asynccontextmanager
    async def borrow_thread(self, name: str, options: ThreadOptions) -> AsyncIterator[Hold]:
        """For a server, whose clients may never close theirs: past `maxThreads`, the least recently used is evicted."""
        with trio.CancelScope(shield=True):  # Or the hold could be taken and never released.
            hold = await self.threads.ask(
                HoldThread(self, name, evolve(options, journal=name), self.settings.max_threads)
            )
        discard = False
        try:
            yield hold
        except WispError:  # Such as for a model that cannot be had: the name is free for a retry with another.
            discard = hold.opened and (await hold.opening.info.brought_up_to_date()).turns == hold.turns_before
            raise
        finally:
            with cleanup():
                await self.threads.ask(Release(hold, discard))

    @asynccontextmanager
    async def borrow_again(self, info: ThreadInfo) -> AsyncIterator["Thread"]:
        """One that is open, or can go on from its journal."""
        if not (info.thread or (info.state == "evicted" and info.journal)):
            raise WispError(f"thread {info.id} is not open: it was {info.state}")
        async with self.borrow_thread(info.id, AS_THE_SESSION) as hold:
            yield hold.thread

    def moved_to(self, directory: Path) -> "Session":
        """The same actors, at work in another project. A thread that is open stays where it is."""
        confinement = confine(self.settings.command_policy.sandbox, self.home, directory)
        return evolve(self, directory=directory, confinement=confinement)


def names_of(tools: Iterable[str]) -> tuple[str, ...]:
    return (tools,) if isinstance(tools, str) else tuple(tools)


@asynccontextmanager
async def open_session(options: Options, directory: Path | None = None) -> AsyncIterator[Session]:
    """Bad flags and a bad config fail here, before anything is written or any model is touched."""
    home, directory = Home.locate(), directory or Path.cwd()
    loaded = load(home)
    settings = _with_flags(loaded.settings, options)
    async with (
        _server_tools(options, home, settings, directory) as (tools, notes),
        _running(evolve(options, own_tools=(*options.own_tools, *tools)), home, settings, directory) as session,
    ):
        yield evolve(session, notes=(*loaded.notes, *session.notes, *notes))


@asynccontextmanager
async def _server_tools(
    options: Options, home: Home, settings: Settings, directory: Path
) -> AsyncIterator[tuple[list[Tool], list[str]]]:
    """With notes on them. A server is started here only the first time, to learn what it has."""
    if not (settings.mcp_servers or options.editor_servers):
        yield [], []
        return
    from wisp.tools.mcp_servers import open_servers

    taken = {tool.name for tool in (*BUILT_IN, *available(settings), *options.own_tools)}
    wanted = options.tools is None or not taken.issuperset(options.tools)
    async with open_servers(settings.mcp_servers or {}, home.servers, options.editor_servers) as servers:
        tools, notes = await servers.offered(directory, taken, may_start=wanted)
        yield tools, notes * wanted


@asynccontextmanager
async def _running(options: Options, home: Home, settings: Settings, directory: Path) -> AsyncIterator[Session]:
    tools = tuple(tool.name for tool in select(options.tools, settings, options.own_tools))
    resumed = None if options.resume is None else resuming.find(home, directory, options.resume)
    # One that is asked for by its saved name may be old, or from anywhere, and takes the configured model.
    if resumed and options.resume != resumed.saved_as and not options.model and (held := resumed.record.model):
        settings = settings if is_among(held, settings.models.disabled) else evolve(settings, model=held)
    confinement = confine(settings.command_policy.sandbox, home, directory)
    permanent = fact_file.read(home.facts_file) if settings.facts.enabled else fact_file.StoredFacts()
    notes = (
        *([_UNSAFE_NOTE] if options.unsafe else []),
        *confinement.notes,
        *filter(None, [permanent.note]),
    )
    start = SessionStart(
        options.entry_point,
        settings.system_prompt_extension,
        options.instructions,
        tools,
        settings.model,
        options.unsafe,
        options.yes,
        resumed.name if resumed else None,
        carried_from=tuple(sorted(resumed.record.sessions)) if resumed else None,
        output_sweep=await trio.to_thread.run_sync(_sweep, home, settings),
    )
    async with (
        open_audit(home, settings, start) as audit,
        spawn(Approvals(home.approvals_file, settings.approval.persist_days, options.entry_point)) as approvals,
        spawn(Notifier(settings.notifications)) as notifier,
        spawn(FactKeeper(home.facts_file, permanent)) as facts,
        open_models(settings, home) as models,
        open_classifier(adviser_for(settings.approval, home, models)) as classifier,
        spawn(CommandRunner()) as runner,
        spawn(ThreadRegistry()) as threads,
    ):
        yield Session(
            options,
            home,
            settings,
            directory,
            confinement,
            (*notes, *await _clean_up_after_a_kill(home, directory, audit)),
            start,
            audit,
            approvals,
            runner,
            models,
            classifier,
            notifier,
            facts,
            resumed,
            threads,
        )


async def _clean_up_after_a_kill(home: Home, directory: Path, audit: Recorder) -> list[str]:
    """Take back the unfinished edits of a wisp that was killed here. Returns notes on what was done."""
    if not await trio.to_thread.run_sync(lambda: abandoned_leases(undo_folder(home, directory))):
        return []
    from wisp.workspace.history import History  # Most starts need not load SQLite.
    from wisp.workspace.transaction import recover

    try:
        results = await recover(History.of(home, directory), audit)
    except (WispError, OSError) as error:
        return [f"an earlier wisp was cut off in the middle of its edits, which could not be taken back: {error}"]
    return [f"an earlier wisp was cut off in the middle of its edits: {each.describe(directory)}" for each in results]


def _sweep(home: Home, settings: Settings) -> OutputSweep | None:
    journals.sweep(home.journals, settings.journal.days, settings.journal.max_bytes)
    outputs.sweep_pairs(home.contexts, settings.context.output_days)
    return outputs.sweep(home.output, settings.context.output_days)


def _with_flags(settings: Settings, options: Options) -> Settings:
    settings = evolve(settings, model=str(parse_model(settings.model if options.model is None else options.model)))
    if options.unsafe:
        sandbox = evolve(settings.command_policy.sandbox, enabled=False)
        return evolve(settings, command_policy=CommandPolicySettings(deny=(), allow=(), sandbox=sandbox))
    return settings
