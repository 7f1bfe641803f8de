"""A `Session` is a running wisp. `open_session` loads its settings and starts the actors that its threads share."""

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
from wisp.session import saved_threads
from wisp.session.advisers import adviser_for
from wisp.session.audit_session import open_audit
from wisp.session.services import SESSION_DEFAULTS, Options, Services, ThreadOptions
from wisp.session.thread_registry import Hold, HoldThread, Release, ThreadInfo, ThreadRegistry
from wisp.session.toolset import BUILT_IN, available, select
from wisp.shell.command_runner import CommandRunner
from wisp.shell.confinement import confine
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
        """Return a new thread, or the one of this `name`, which goes on from its journal if it is not open.

        `tools` names those to offer. A setting that is left out is as the thread last had it, or else the session's.
        """
        name = journals.fresh_name() if name is None else journals.check_name(name)
        if tools is not None:
            tools = names_of(tools)
        if model is not None:
            model = str(parse_model(model))
        options = ThreadOptions(instructions, tools, model, think, command_timeout, journal=name)
        thread = (await self.threads.ask(HoldThread(self, name, options))).thread
        if options.completed_by(thread.options) != thread.options:
            raise UsageError(f"the thread {name} is already open with other settings; close it first")
        return thread

    @asynccontextmanager
    async def borrow_thread(self, name: str, options: ThreadOptions) -> AsyncIterator[Hold]:
        """Hold a thread for the length of the block, on behalf of a server's client.

        A client may never close its threads, so past `maxThreads` the least recently used is evicted.
        """
        request = HoldThread(self, name, evolve(options, journal=name), self.settings.max_threads)
        with trio.CancelScope(shield=True):  # A cancel here could leave a hold that nobody releases.
            hold = await self.threads.ask(request)
        discard = False
        try:
            yield hold
        except WispError:
            # Close a new thread that failed before it took a turn, such as one whose model is missing, so that the
            # client can open it again with other options.
            if hold.opened:
                discard = (await hold.info.refreshed()).turns == hold.turns_before
            raise
        finally:
            with cleanup():
                await self.threads.ask(Release(hold, discard))

    @asynccontextmanager
    async def borrow_again(self, info: ThreadInfo) -> AsyncIterator["Thread"]:
        """Hold a known thread for the length of the block. It must be open, or able to go on from its journal."""
        if not info.thread and not info.can_be_resumed:
            raise WispError(f"thread {info.id} is not open: it was {info.state}")
        async with self.borrow_thread(info.id, SESSION_DEFAULTS) as hold:
            yield hold.thread

    def moved_to(self, directory: Path) -> "Session":
        """Return this session, with the same actors, at work in another project. An open thread stays where it is."""
        confinement = confine(self.settings.command_policy.sandbox, self.home, directory)
        return evolve(self, directory=directory, confinement=confinement)


def names_of(tools: Iterable[str]) -> tuple[str, ...]:
    """Return the names as a tuple. One string is one name, and not a name for each of its letters."""
    return (tools,) if isinstance(tools, str) else tuple(tools)


@asynccontextmanager
async def open_session(options: Options, directory: Path | None = None) -> AsyncIterator[Session]:
    """Load the config and run wisp's actors for the length of the block.

    Bad flags and a bad config fail here, before anything is written or any model is touched.
    """
    home, directory = Home.locate(), directory or Path.cwd()
    loaded = load(home)
    settings = _with_flags(loaded.settings, options)
    async with (
        _server_tools(options, home, settings, directory) as (tools, notes),
        _run_actors(evolve(options, own_tools=(*options.own_tools, *tools)), home, settings, directory) as session,
    ):
        yield evolve(session, notes=(*loaded.notes, *session.notes, *notes))


@asynccontextmanager
async def _server_tools(
    options: Options, home: Home, settings: Settings, directory: Path
) -> AsyncIterator[tuple[list[Tool], list[str]]]:
    """Yield the tools of the configured MCP servers, with notes for the person.

    A server is started here only if its list of tools has not been saved before.
    """
    if not (settings.mcp_servers or options.editor_servers):
        yield [], []
        return
    from wisp.tools.mcp_servers import open_servers  # The MCP library is slow to load.

    taken = {tool.name for tool in (*BUILT_IN, *available(settings), *options.own_tools)}
    wanted = options.tools is None or not taken.issuperset(options.tools)
    async with open_servers(settings.mcp_servers or {}, home.servers, options.editor_servers) as servers:
        tools, notes = await servers.offered(directory, taken, may_start=wanted)
        yield tools, notes if wanted else []


@asynccontextmanager
async def _run_actors(options: Options, home: Home, settings: Settings, directory: Path) -> AsyncIterator[Session]:
    """Start the actors that a session's threads share, and stop them at the end of the block."""
    tools = tuple(tool.name for tool in select(options.tools, settings, options.own_tools))
    resumed = None
    if options.resume is not None:
        resumed = saved_threads.find(home, directory, options.resume)
        settings = _with_model_of(resumed, settings, options)
    confinement = confine(settings.command_policy.sandbox, home, directory)
    permanent = fact_file.read(home.facts_file) if settings.facts.enabled else fact_file.StoredFacts()
    notes = [_UNSAFE_NOTE] if options.unsafe else []
    notes += confinement.notes
    if permanent.note:
        notes.append(permanent.note)
    start = SessionStart(
        entry_point=options.entry_point,
        system_prompt_extension=settings.system_prompt_extension,
        instructions=options.instructions,
        tools=tools,
        model=settings.model,
        unsafe=options.unsafe,
        auto_approve=options.yes,
        resume=resumed.name if resumed else None,
        carried_from=tuple(sorted(resumed.record.sessions)) if resumed else None,
        output_sweep=await trio.to_thread.run_sync(_remove_old_files, home, settings),
    )
    # The actors stop in the reverse of this order, so the audit log is the last to go.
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
        notes += await _clean_up_after_a_kill(home, directory, audit)
        yield Session(
            options=options,
            home=home,
            settings=settings,
            directory=directory,
            confinement=confinement,
            notes=tuple(notes),
            start=start,
            audit=audit,
            approvals=approvals,
            runner=runner,
            models=models,
            classifier=classifier,
            notifier=notifier,
            facts=facts,
            resumed=resumed,
            threads=threads,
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


def _remove_old_files(home: Home, settings: Settings) -> OutputSweep | None:
    journals.sweep(home.journals, settings.journal.days, settings.journal.max_bytes)
    outputs.sweep_pairs(home.contexts, settings.context.output_days)
    return outputs.sweep(home.output, settings.context.output_days)


def _with_model_of(resumed: saved_threads.Resumed, settings: Settings, options: Options) -> Settings:
    """Go on with the model that the conversation last had, unless another is named or that one is turned off."""
    model = resumed.record.model
    if not model or options.model or is_among(model, settings.models.disabled):
        return settings
    if options.resume == resumed.saved_as:
        return settings  # A copy that was saved by name may be old, or from another machine.
    return evolve(settings, model=model)


def _with_flags(settings: Settings, options: Options) -> Settings:
    model = settings.model if options.model is None else options.model
    settings = evolve(settings, model=str(parse_model(model)))
    if options.unsafe:
        sandbox = evolve(settings.command_policy.sandbox, enabled=False)
        return evolve(settings, command_policy=CommandPolicySettings(deny=(), allow=(), sandbox=sandbox))
    return settings
