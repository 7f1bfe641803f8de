"""A conversation, as a program or a face holds it."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import trio
from attrs import evolve, field, frozen

from actors import ActorStopped, Address, Request, cleanup, spawn
from wisp.agent import shape
from wisp.agent.agent import Agent, instructions
from wisp.agent.observation import note_surroundings
from wisp.agent.reply import Reply
from wisp.agent.shape import check_schema as check_schema
from wisp.agent.turn import TurnRequest
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError, WispError
from wisp.base.tasks import alongside, drain, open_nursery
from wisp.base.wire import Json
from wisp.context import transcripts
from wisp.facts.book import book_from
from wisp.facts.fact import kinds_for
from wisp.facts.keeper import Facts
from wisp.jobs.job import Job
from wisp.jobs.table import job_named
from wisp.journal.entries import JournalEntry, NoticeEntry, SettingsEntry
from wisp.journal.file import JournalFile
from wisp.journal.record import Record
from wisp.models.names import parse_model
from wisp.models.protocol import ModelInfo, Report, ignore
from wisp.models.steps import check_abilities
from wisp.session.resuming import Resumed
from wisp.session.services import AS_THE_SESSION, Host, Services, ThreadOptions
from wisp.session.thread_actor import (
    CloseJournal,
    CloseQueue,
    Event,
    Events,
    InTurn,
    MarkKilled,
    OpenModel,
    ReadJournal,
    RunTyped,
    Snapshot,
    StartOver,
    TakeSnapshot,
    TakeTurn,
    ThreadActor,
    ThreadClosed,
    TurnQueue,
    UseModel,
)
from wisp.shell.runner import KillAll
from wisp.workspace.instructions import read_instructions

if TYPE_CHECKING:
    from wisp.inquiry.box import Inquiry, QuestionBox

T = TypeVar("T")

OnEvent = Callable[[Event], object]


@frozen(eq=False)
class Thread:
    """A conversation. Its public members are `name`, `notes`, `respond`, `stream` and `close`; the rest serve faces."""

    name: str
    options: ThreadOptions = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    agent: Agent = field(repr=False)
    audit: Recorder = field(repr=False)
    actor: Address[ThreadActor] = field(repr=False)
    closed: trio.Event = field(repr=False)
    _queue: Address[TurnQueue] = field(repr=False)
    _services: Services = field(repr=False)
    _host: Host = field(repr=False)
    _notices: trio.MemorySendChannel[NoticeEntry] = field(repr=False)

    @overload
    async def respond(
        self,
        prompt: str,
        *,
        schema: type[T],
        input: str = ...,
        task: str | None = ...,
        check: str | None = ...,
        job: str | Job | None = ...,
        on_event: OnEvent = ...,
        host: Host | None = ...,
    ) -> Reply[T]: ...

    @overload
    async def respond(
        self,
        prompt: str,
        *,
        schema: Json | None = ...,
        input: str = ...,
        task: str | None = ...,
        check: str | None = ...,
        job: str | Job | None = ...,
        on_event: OnEvent = ...,
        host: Host | None = ...,
    ) -> Reply[Any]: ...

    async def respond(
        self,
        prompt: str,
        *,
        schema: type | Json | None = None,
        input: str = "",
        task: str | None = None,
        check: str | None = None,
        job: str | Job | None = None,
        on_event: OnEvent = ignore,
        host: Host | None = None,
    ) -> Reply[Any]:
        """Take a turn, after those before it. Cancelling stops it, and the thread can go on.

        `schema` shapes the reply's `output`: a JSON Schema, or a dataclass or attrs class. `input` is text for the
        prompt to work on, and `task` what the whole thread is for. `on_event` gets all the turn's events in order,
        even if it fails or is stopped. A face with several people behind one thread gives each turn its `host`.

        `check` is a command that must pass by the end, or the turn's changes are taken back. With an empty prompt,
        making it pass is the whole request. `job` names the job that does the whole prompt, so that nothing is planned.
        """
        if not (prompt.strip() if check is None else check.strip()):
            raise UsageError(f"the {'prompt' if check is None else 'check'} is empty")
        prompt = prompt if prompt.strip() else ""
        if isinstance(job, str):
            job = job_named(job)
        request = TurnRequest(prompt, input, None if schema is None else shape.schema_for(schema), task, check, job)
        async with _relayed_to(on_event) as events:
            reply = await self._in_turn(TakeTurn(request, host or self._host, events), events)
        return evolve(reply, output=shape.as_instance(reply.output, schema)) if isinstance(schema, type) else reply

    @asynccontextmanager
    async def stream(self, prompt: str, **options: Any) -> AsyncIterator[AsyncIterator[Event | Reply[Any]]]:
        """`respond`, with its events to iterate over, and the reply last. Leaving the block early stops the turn."""
        events, arriving = trio.open_memory_channel[Event | Reply[Any] | Exception](math.inf)

        async def respond() -> None:
            with events:
                try:
                    events.send_nowait(await self.respond(prompt, on_event=events.send_nowait, **options))
                except Exception as error:  # Raised in its place, after the events that led to it.
                    events.send_nowait(error)

        async with alongside(respond):
            yield _Raising(arriving)

    async def close(self) -> None:
        """Refuse the waiting turns, and wait for the one under way, which no open question may hold up."""
        with suppress(ActorStopped):
            async with open_nursery() as nursery:
                nursery.start_soon(self._queue.ask, CloseQueue())
                if self.agent.inquiries:
                    await self.agent.inquiries.close()
            await self.actor.ask(CloseJournal())
        self.closed.set()

    @property
    def facts(self) -> Facts:
        return self.agent.facts

    async def run_typed(self, line: str, outside_sandbox: bool, on_event: OnEvent = ignore) -> tuple[str, ...]:
        """Run the person's own command, and return the shell's notes. The next turn tells the model, if it ran."""
        async with _relayed_to(on_event) as events:
            return await self._in_turn(RunTyped(line, outside_sandbox, events))

    async def kill(self) -> None:
        """For a person who will not wait for a stopped turn's commands to end by themselves."""
        await self.actor.ask(MarkKilled())
        await self._services.runner.ask(KillAll())

    async def post_notice(self, text: str) -> None:
        """At any time. The next turn to begin carries it."""
        await self._notices.send(NoticeEntry(text))

    async def inquiries(self) -> "tuple[Inquiry, ...]":
        """The model's latest questions, oldest first."""
        return await self.agent.inquiries.history() if self.agent.inquiries else ()

    async def open_model(self, on_event: OnEvent = ignore) -> ModelInfo:
        """Make the model ready now, which the first turn would otherwise do."""
        async with _relayed_to(on_event) as events:
            return (await self.actor.ask(OpenModel(events))).info

    async def switch_model(self, name: str, report: Report = ignore) -> ModelInfo:
        """Go on with another model. If it cannot be had, or cannot use the thread's tools, nothing changes."""
        model = await self._services.models.open(str(parse_model(name)), report)
        check_abilities(model.info, tools=bool(self.agent.tools), schema=False)
        await self._in_turn(UseModel(model))
        return model.info

    async def snapshot(self) -> Snapshot:
        """It does not wait for a turn under way."""
        return await self.actor.ask(TakeSnapshot())

    async def start_over(self, resumed: Resumed | None = None) -> None:
        await self._in_turn(StartOver(resumed))

    async def save(self, name: str) -> Path:
        """Keep a copy of the journal for good. It works in a cancelled task, so that a stopped turn is saved too."""
        with cleanup():
            entries = await self.actor.ask(ReadJournal(name))
            return await trio.to_thread.run_sync(transcripts.save, self._services.home.transcripts, name, entries)
        raise WispError(f"saving the conversation {name} took too long")

    async def _in_turn(self, request: Request[ThreadActor, T], events: Events | None = None) -> T:
        try:
            return await self._queue.ask(InTurn(request, events))
        except ActorStopped:
            raise ThreadClosed("the thread is closed") from None


@frozen
class _Raising:
    """Iterates over a channel, and raises an error that arrives on it."""

    arriving: trio.MemoryReceiveChannel[Event | Reply[Any] | Exception]

    def __aiter__(self) -> "_Raising":
        return self

    async def __anext__(self) -> Event | Reply[Any]:
        if isinstance(event := await anext(self.arriving), Exception):
            raise event
        return event


@asynccontextmanager
async def _relayed_to(on_event: OnEvent) -> AsyncIterator[Events]:
    events, arriving = trio.open_memory_channel[Event](math.inf)
    if on_event is ignore:
        yield events
        return

    async def relay() -> None:
        async for event in arriving:
            for each in (event, *drain(arriving)):
                on_event(each)

    try:
        async with alongside(relay):
            yield events
    finally:
        for event in drain(arriving):
            on_event(event)


@asynccontextmanager
async def open_thread(
    services: Services, host: Host, options: ThreadOptions = AS_THE_SESSION, audit: Recorder | None = None
) -> AsyncIterator[Thread]:
    """A thread for the length of the block. Where there are several, each has an `audit` session of its own."""
    file, entries, record = await services.open_journal(options.journal, options.resumed)
    try:
        if options.journal and record.settings:
            options = options.completed_by(record.settings[-1])
        async with _running(services, host, options, audit or services.audit, file, entries, record) as thread:
            yield thread
    finally:
        if file:
            file.close(keep=bool(record.items))  # The actor has done so, unless it never began.


@asynccontextmanager
async def _running(
    services: Services,
    host: Host,
    options: ThreadOptions,
    audit: Recorder,
    file: JournalFile | None,
    entries: list[JournalEntry],
    record: Record,
) -> AsyncIterator[Thread]:
    settings, tools, book = services.settings, services.tools_of(options), book_from(entries)
    callers = services.options.instructions if options.instructions is None else options.instructions
    project = read_instructions(services.directory, settings.context.project_instruction_bytes)
    system = instructions(bool(tools), settings.system_prompt_extension, project.text, callers)
    own = "\n\n".join(filter(None, (settings.system_prompt_extension, callers)))
    name = options.name or audit.session
    facts = Facts(services.facts, name, kinds_for(settings.facts), audit, settings.facts.enabled)
    notices, waiting_notices = trio.open_memory_channel[NoticeEntry](math.inf)

    def post_notice(notice: NoticeEntry) -> None:
        with suppress(trio.ClosedResourceError):  # A download may end after its thread has.
            notices.send_nowait(notice)
            host.show_notice(notice.text)

    box: AbstractAsyncContextManager[QuestionBox | None] = nullcontext()
    if any(tool.name == "ask" for tool in tools):
        from wisp.inquiry.box import open_box

        box = open_box(services.questioner_of(host), facts, post_notice)
    async with (
        services.open_workplace(host, options.command_timeout) as place,
        facts.kept(book),
        notices,
        box as inquiries,
    ):
        agent = Agent(system, tools, place, facts, post_notice, inquiries, options.think, options.interactive, own)
        model = options.model or settings.model
        owner = ThreadActor(services, agent, audit, model, waiting_notices, host, entries, record, book, file)
        owner.begin(_settings_entry(options, audit, services.options.entry_point))
        async with spawn(owner) as actor, spawn(TurnQueue(actor)) as queue:
            await note_surroundings(agent)
            yield Thread(
                name, options, project.notes, agent, audit, actor, trio.Event(), queue, services, host, notices
            )


def _settings_entry(options: ThreadOptions, audit: Recorder, entry_point: str) -> SettingsEntry:
    return SettingsEntry(
        audit.session,
        options.instructions,
        options.tools,
        options.model,
        options.think,
        options.command_timeout,
        entry_point,
        options.saved_as,
    )
