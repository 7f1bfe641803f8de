"""A `Thread` is one conversation, as a program or a face holds it. `open_thread` starts its actors."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import trio
from attrs import evolve, frozen

from actors import ActorStopped, Address, Request, cleanup, spawn
from wisp.agent.agent import Agent, instructions
from wisp.agent.observation import record_surroundings
from wisp.agent.reply import Reply
from wisp.agent.shape import as_instance, schema_for
from wisp.agent.shape import check_schema as check_schema  # For faces, which may not import from `agent`.
from wisp.agent.turn import TurnRequest
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError, WispError
from wisp.base.tasks import alongside, open_nursery
from wisp.base.wire import Json
from wisp.context import transcripts
from wisp.facts.book import book_from
from wisp.facts.fact import kinds_for
from wisp.facts.keeper import Facts
from wisp.jobs.job import Job
from wisp.jobs.table import job_named
from wisp.journal.entries import NoticeEntry
from wisp.models.names import parse_model
from wisp.models.protocol import ModelInfo, Report, ignore
from wisp.models.steps import check_abilities
from wisp.notify.notifier import Notifications
from wisp.session.saved_threads import Resumed
from wisp.session.services import SESSION_DEFAULTS, Host, OpenJournal, Services, ThreadOptions
from wisp.session.thread_actor import (
    CloseJournal,
    CopyJournal,
    MarkKilled,
    OpenModel,
    RunTyped,
    Snapshot,
    StartOver,
    TakeSnapshot,
    TakeTurn,
    ThreadActor,
    UseModel,
)
from wisp.session.turn_events import Event, Events, OnEvent, events_to
from wisp.session.turn_queue import CloseQueue, InTurn, ThreadClosed, TurnQueue
from wisp.shell.command_runner import KillAll
from wisp.tools.tool import Tool
from wisp.workspace.instructions import read_instructions

if TYPE_CHECKING:
    from wisp.inquiry.box import Inquiry, QuestionBox

T = TypeVar("T")


@frozen(eq=False, repr=False)
class Thread:
    """A conversation. Its public members are `name`, `notes`, `respond`, `stream` and `close`; the rest serve faces."""

    name: str
    notes: tuple[str, ...]  # About its set-up, such as that AGENTS.md was cut to fit.
    options: ThreadOptions
    audit: Recorder
    actor: Address[ThreadActor]
    closed: trio.Event
    _queue: Address[TurnQueue]
    _agent: Agent
    _services: Services
    _host: Host
    _notices: trio.MemorySendChannel[NoticeEntry]

    def __repr__(self) -> str:
        return f"Thread(name={self.name!r})"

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
        """Take a turn, once those before it have ended, and return its reply.

        Cancelling the call stops the turn, and the thread can go on afterwards.

        Args:
            prompt: The request. It may be empty if there is a `check`, and then asks only for that to pass.
            schema: The shape of the reply's `output`: a JSON Schema, a dataclass or an attrs class.
            input: Text for the prompt to work on. A job gets all of it, and the loop as much as fits.
            task: What the whole thread is for.
            check: A command that must pass by the end, or else the turn's changes are taken back.
            job: The job that gets the whole prompt, so that nothing is planned.
            on_event: A function that gets each of the turn's events in order, even if the turn fails or is stopped.
            host: Whom to ask in this turn, for a face that has several people behind one thread.
        """
        if check is not None and not check.strip():
            raise UsageError("the check is empty")
        if not prompt.strip():
            if check is None:
                raise UsageError("the prompt is empty")
            prompt = ""
        if isinstance(job, str):
            job = job_named(job)
        json_schema = None if schema is None else schema_for(schema)
        request = TurnRequest(prompt, input, json_schema, task, check, job)

        async with events_to(on_event) as events:
            reply = await self._in_turn(TakeTurn(request, host or self._host, events), events)
        if isinstance(schema, type):
            return evolve(reply, output=as_instance(reply.output, schema))
        return reply

    @asynccontextmanager
    async def stream(self, prompt: str, **options: Any) -> AsyncIterator[AsyncIterator[Event | Reply[Any]]]:
        """Take a turn as `respond` does, and iterate over its events. The reply comes last.

        Leaving the block early stops the turn.
        """
        events, arriving = trio.open_memory_channel[Event | Reply[Any] | Exception](math.inf)

        async def respond() -> None:
            with events:
                try:
                    events.send_nowait(await self.respond(prompt, on_event=events.send_nowait, **options))
                except Exception as error:  # The reader raises it, after the events that led to it.
                    events.send_nowait(error)

        async with alongside(respond):
            yield _EventStream(arriving)

    async def close(self) -> None:
        """Refuse the turns that are waiting, wait for the one under way, and release the journal."""
        with suppress(ActorStopped):
            async with open_nursery() as nursery:
                nursery.start_soon(self._queue.ask, CloseQueue())
                if self._agent.inquiries:  # An open question must not hold the turn up.
                    await self._agent.inquiries.close()
            await self.actor.ask(CloseJournal())
        self.closed.set()

    # For faces.

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self._agent.tools

    @property
    def facts(self) -> Facts:
        return self._agent.facts

    @property
    def notifications(self) -> Notifications:
        return self._agent.place.notifications

    async def snapshot(self) -> Snapshot:
        """Return the thread as it stands, without waiting for a turn under way."""
        return await self.actor.ask(TakeSnapshot())

    async def inquiries(self) -> "tuple[Inquiry, ...]":
        """Return the model's latest questions to the person, oldest first."""
        if not self._agent.inquiries:
            return ()
        return await self._agent.inquiries.history()

    async def run_typed(self, line: str, outside_sandbox: bool, on_event: OnEvent = ignore) -> tuple[str, ...]:
        """Run the person's own command, and return the shell's notes. The next turn tells the model, if it ran."""
        async with events_to(on_event) as events:
            return await self._in_turn(RunTyped(line, outside_sandbox, events))

    async def kill(self) -> None:
        """Kill the commands of a stopped turn, for a person who will not wait for them to end by themselves."""
        await self.actor.ask(MarkKilled())
        await self._services.runner.ask(KillAll())

    async def post_notice(self, text: str) -> None:
        """Leave a note for the model, which the next turn to begin carries."""
        await self._notices.send(NoticeEntry(text))

    async def open_model(self, on_event: OnEvent = ignore) -> ModelInfo:
        """Make the model ready now, which the first turn would otherwise do."""
        async with events_to(on_event) as events:
            model = await self.actor.ask(OpenModel(events))
        return model.info

    async def switch_model(self, name: str, report: Report = ignore) -> ModelInfo:
        """Go on with another model. If it cannot be had, or cannot use the thread's tools, nothing changes."""
        model = await self._services.models.open(str(parse_model(name)), report)
        check_abilities(model.info, tools=bool(self.tools), schema=False)
        await self._in_turn(UseModel(model))
        return model.info

    async def start_over(self, resumed: Resumed | None = None) -> None:
        """Leave this conversation for `resumed`, or else for a new one. The model and the tools stay."""
        await self._in_turn(StartOver(resumed))

    async def save(self, name: str) -> Path:
        """Keep a copy of the journal for good. This works in a cancelled task, so that a stopped turn is saved too."""
        with cleanup():
            entries = await self.actor.ask(CopyJournal(name))
            return await trio.to_thread.run_sync(transcripts.save, self._services.home.transcripts, name, entries)
        raise WispError(f"saving the conversation {name} took too long")

    async def _in_turn(self, request: Request[ThreadActor, T], events: Events | None = None) -> T:
        try:
            return await self._queue.ask(InTurn(request, events))
        except ActorStopped:
            raise ThreadClosed("the thread is closed") from None


@frozen
class _EventStream:
    """Iterates over a channel, and raises any error that arrives on it."""

    arriving: trio.MemoryReceiveChannel[Event | Reply[Any] | Exception]

    def __aiter__(self) -> "_EventStream":
        return self

    async def __anext__(self) -> Event | Reply[Any]:
        event = await anext(self.arriving)
        if isinstance(event, Exception):
            raise event
        return event


@asynccontextmanager
async def open_thread(
    services: Services, host: Host, options: ThreadOptions = SESSION_DEFAULTS, audit: Recorder | None = None
) -> AsyncIterator[Thread]:
    """Open a thread for the length of the block. Where a process has several, give each an `audit` session."""
    journal = await services.open_journal(options.journal, options.resumed)
    try:
        if options.journal and journal.record.settings:
            options = options.completed_by(journal.record.settings[-1])
        async with _run_actors(services, host, options, audit or services.audit, journal) as thread:
            yield thread
    finally:
        if journal.file:
            journal.file.close(keep=bool(journal.record.items))  # The actor has done so, unless it never began.


@asynccontextmanager
async def _run_actors(
    services: Services, host: Host, options: ThreadOptions, audit: Recorder, journal: OpenJournal
) -> AsyncIterator[Thread]:
    """Put a thread's agent together, and run its actors for the length of the block."""
    settings = services.settings
    name = options.name or audit.session
    tools = services.tools_of(options)
    project = read_instructions(services.directory, settings.context.project_instruction_bytes)
    from_config, from_caller = settings.system_prompt_extension, services.instructions_of(options)
    facts = Facts(services.facts, name, kinds_for(settings.facts), audit, settings.facts.enabled)
    book = book_from(journal.entries)
    notices, waiting_notices = trio.open_memory_channel[NoticeEntry](math.inf)
    post_notice = partial(_post_notice, notices, host)

    async with (
        services.open_workplace(host, options.command_timeout) as place,
        facts.kept(book),
        notices,
        _open_question_box(services, host, tools, facts, post_notice) as inquiries,
    ):
        agent = Agent(
            instructions=instructions(bool(tools), from_config, project.text, from_caller),
            tools=tools,
            place=place,
            facts=facts,
            post_notice=post_notice,
            inquiries=inquiries,
            think=options.think,
            interactive=options.interactive,
            persons_instructions="\n\n".join(text for text in (from_config, from_caller) if text),
        )
        state = ThreadActor(
            services=services,
            agent=agent,
            audit=audit,
            host=host,
            notices=waiting_notices,
            entries=journal.entries,
            record=journal.record,
            book=book,
            file=journal.file,
            model_name=options.model or settings.model,
        )
        state.begin(options.as_entry(audit.session, services.options.entry_point))
        async with spawn(state) as actor, spawn(TurnQueue(actor)) as queue:
            await record_surroundings(agent)
            closed = trio.Event()
            yield Thread(name, project.notes, options, audit, actor, closed, queue, agent, services, host, notices)


def _post_notice(notices: trio.MemorySendChannel[NoticeEntry], host: Host, notice: NoticeEntry) -> None:
    with suppress(trio.ClosedResourceError):  # A download may end after its thread has.
        notices.send_nowait(notice)
        host.show_notice(notice.text)


def _open_question_box(
    services: Services, host: Host, tools: tuple[Tool, ...], facts: Facts, post_notice: Callable[[NoticeEntry], None]
) -> AbstractAsyncContextManager["QuestionBox | None"]:
    if not any(tool.name == "ask" for tool in tools):
        return nullcontext()
    from wisp.inquiry.box import open_box  # The tool is off by default, so most starts need not load it.

    return open_box(services.questioner_of(host), facts, post_notice)
