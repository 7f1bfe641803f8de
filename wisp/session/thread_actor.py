"""The two actors of a thread: the one that owns its journal, and the queue that lets callers through one at a time."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Generic, TypeVar

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Later, Request, cleanup
from wisp.agent.agent import Agent
from wisp.agent.observation import note_surroundings, observe
from wisp.agent.reply import Reply
from wisp.agent.turn import Turn, TurnRequest
from wisp.agent.typed_command import TypedCommand
from wisp.approval.gate import UseApprover
from wisp.audit.entry import AuditEntry
from wisp.audit.events.turns import Failure, ModelResolved, StartedOver, TurnStopped
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import drain, is_cancelled
from wisp.base.wire import now, short_id
from wisp.context.fitting import budget_for
from wisp.facts.book import Book, Books, book_from, changes_between
from wisp.journal.calls import Decision, ToolCall, ToolUse
from wisp.journal.entries import (
    CallEntry,
    DecisionEntry,
    InterruptionEntry,
    JournalEntry,
    ModelEntry,
    NoticeEntry,
    RequestFrame,
    ResultEntry,
    SettingsEntry,
)
from wisp.journal.file import JournalFile
from wisp.journal.record import Journal, Record
from wisp.models.protocol import ASSUMED_WINDOW, Model, ModelInfo, Note, Progress, Text, Thinking
from wisp.session.resuming import Resumed
from wisp.session.services import Host, Services
from wisp.workspace.undo_folder import take_notices, turns_of, undo_folder

R = TypeVar("R")


class ThreadClosed(WispError):
    pass


@frozen
class Queued:
    """A turn has its place among its thread's."""


Event = Queued | Text | Thinking | ToolCall | Decision | ToolUse | Note | Progress | AuditEntry
Events = trio.MemorySendChannel[Event]


@frozen
class Snapshot:
    """A thread as it stands. `model` is `None` until it is opened.

    `next_frame` is what the next request would carry now, and `tokens` an estimate of it.
    """

    record: Record
    model_name: str
    model: ModelInfo | None
    books: Books
    next_frame: RequestFrame
    tokens: int
    journal: str | None


@define
class ThreadActor(Actor):
    """`record` is the fold of `entries`, `file` has a copy of them, and `book` is the facts that they hold.

    `model` is opened by the first turn, so that a thread costs nothing until it is used. `notices` wait for the end of
    the turn under way. `host` is whom the gate and the model's questions reach now.
    """

    services: Services
    agent: Agent
    audit: Recorder
    model_name: str
    notices: trio.MemoryReceiveChannel[NoticeEntry]
    host: Host
    entries: list[JournalEntry]
    record: Record
    book: Book
    file: JournalFile | None
    model: Model | None = None
    killed: trio.Event = field(factory=trio.Event)

    @property
    def window(self) -> int:
        return self.model.info.window if self.model else ASSUMED_WINDOW

    def append(self, *entries: JournalEntry) -> None:
        """Each is small, since results are cut to their budget first, so it is written from Trio's own thread."""
        for entry in entries:
            self.record = self.record.after(entry)
            self.entries.append(entry)
        if self.file and entries:
            self.file.append(entries)

    def begin(self, settings: SettingsEntry) -> None:
        """A turn that the journal's last writer left under way is closed, and none of it is run again."""
        self.append(*[InterruptionEntry("cut off")] * self.record.under_way, settings)

    async def catch_up(self) -> Books:
        """Append what happened outside the thread: changes to its facts, and between turns its notices."""
        books = await self.agent.facts.books()
        if self.agent.facts.enabled and books.thread is not self.book:
            self.append(*changes_between(self.book, books.thread))
            self.book = books.thread
        if not self.record.under_way:
            self.append(*drain(self.notices))
        return books

    def journal_for(self, events: Events) -> Journal:
        return Journal(self.record, partial(_append_through, self.address, events))

    async def close(self) -> None:
        if self.file:
            try:
                await self.catch_up()
            finally:
                file, self.file = self.file, None
                file.close(keep=bool(self.record.items or any(fact.source != "tool" for fact in self.book.facts)))


async def _append_through(thread: Address[ThreadActor], events: Events, entries: tuple[JournalEntry, ...]) -> Record:
    return await thread.ask(_Append(entries, events))


@frozen
class _Append(Request[ThreadActor, Record]):
    entries: tuple[JournalEntry, ...]
    events: Events

    async def handle(self, thread: ThreadActor, /) -> Record:
        thread.append(*self.entries)
        for entry in self.entries:
            match entry:
                case CallEntry(call):
                    self.events.send_nowait(call)
                case DecisionEntry(decision):
                    self.events.send_nowait(decision)
                case ResultEntry():
                    self.events.send_nowait(thread.record.calls_of(thread.record.turns)[-1])
        return thread.record


@frozen
class TakeTurn(Request[ThreadActor, Reply[Any]]):
    """Send it through the thread's `TurnQueue`. Cancelling the caller stops the turn."""

    request: TurnRequest
    host: Host
    events: Events

    async def handle(self, thread: ThreadActor, /) -> Later[Reply[Any]]:
        agent, services = thread.agent, thread.services
        if self.host is not thread.host:
            await agent.place.gate.actor.ask(UseApprover(services.approver_of(self.host)))
            thread.host = self.host
        if agent.inquiries:
            await agent.inquiries.begin_turn(services.questioner_of(self.host))
        if self.request.task:
            await agent.facts.set_task(self.request.task, "caller")
        thread.append(*drain(thread.notices), *await _undone_since(thread))
        thread.killed = trio.Event()
        audit, journal = thread.audit.for_turn(thread.record.turns + 1), thread.journal_for(self.events)
        return Later(partial(self._run, agent, journal, thread.model, audit, thread.killed, thread.address))

    async def _run(
        self,
        agent: Agent,
        journal: Journal,
        model: Model | None,
        audit: Recorder,
        killed: trio.Event,
        thread: Address[ThreadActor],
    ) -> Reply[Any]:
        started, interruption = trio.current_time(), None
        async with audit.subscribe(self.events) as audited:
            try:
                model = model or await thread.ask(OpenModel(self.events))
                return await Turn(self.request, agent, journal, model, audit, audited, self.events.send_nowait).run()
            except BaseException as error:
                if is_cancelled():
                    interruption = InterruptionEntry("stopped")
                    await audit.record(TurnStopped(seconds_since(started), killed.is_set()))
                else:
                    interruption = InterruptionEntry("failed", str(error))
                    await audit.record(Failure(str(error), "turn"))
                raise
            finally:
                with cleanup():
                    await thread.ask(_EndTurn(interruption))


async def _undone_since(thread: ThreadActor) -> list[NoticeEntry]:
    """A notice for each of the thread's turns that has been taken back since its last, by any process."""
    if not thread.record.turns:
        return []
    place, record = thread.agent.place, thread.record
    texts = await trio.to_thread.run_sync(
        lambda: take_notices(undo_folder(place.home, place.directory), turns_of(record))
    )
    return [NoticeEntry(text) for text in texts]


@frozen
class _EndTurn(Request[ThreadActor, None]):
    interruption: InterruptionEntry | None

    async def handle(self, thread: ThreadActor, /) -> None:
        if self.interruption and thread.record.under_way:
            thread.append(self.interruption)
        await thread.catch_up()


@frozen
class MarkKilled(Request[ThreadActor, None]):
    """The turn under way is being stopped by force, which its audit should say."""

    async def handle(self, thread: ThreadActor, /) -> None:
        thread.killed.set()


@frozen
class RunTyped(Request[ThreadActor, tuple[str, ...]]):
    """Send it through the thread's `TurnQueue`. Replies with the shell's notes. Cancelling stops the command."""

    line: str
    outside_sandbox: bool
    events: Events

    async def handle(self, thread: ThreadActor, /) -> Later[tuple[str, ...]]:
        agent, known, journal = thread.agent, len(thread.record.items), thread.journal_for(self.events)
        audit, budget = thread.audit.for_call(short_id()), budget_for(thread.window)

        async def run() -> tuple[str, ...]:
            async with audit.forward(self.events):
                notes = await TypedCommand(self.line, self.outside_sandbox, agent.place, audit, budget, journal).run()
                await observe(journal.record.items[known:], agent.facts, agent.place, audit)
            return notes

        return Later(run)


@frozen
class TakeSnapshot(Request[ThreadActor, Snapshot]):
    async def handle(self, thread: ThreadActor, /) -> Snapshot:
        books, composer = await thread.catch_up(), thread.agent.composer
        frame = composer.frame(record := thread.record, record.turns + 1, books, thread.window)
        tokens = composer.tokens(record, frame) + record.undercount
        model, journal = thread.model.info if thread.model else None, thread.file.path.stem if thread.file else None
        return Snapshot(record, thread.model_name, model, books, frame, tokens, journal)


@frozen
class ReadJournal(Request[ThreadActor, tuple[JournalEntry, ...]]):
    """For a copy to be `saved_as` this name. The journal notes it, so that the two are known as one conversation."""

    saved_as: str

    async def handle(self, thread: ThreadActor, /) -> tuple[JournalEntry, ...]:
        await thread.catch_up()
        if (settings := thread.record.settings[-1]).saved_as != self.saved_as:
            thread.append(evolve(settings, time=now(), saved_as=self.saved_as))
        return tuple(thread.entries)


@frozen
class CloseJournal(Request[ThreadActor, None]):
    """So that the thread can be opened again at once, here or elsewhere."""

    async def handle(self, thread: ThreadActor, /) -> None:
        await thread.close()


@frozen
class StartOver(Request[ThreadActor, None]):
    """Send it through the thread's `TurnQueue`. The journal is left as it is, for a new one or that of `resumed`."""

    resumed: Resumed | None = None

    async def handle(self, thread: ThreadActor, /) -> None:
        agent, settings, resumed = thread.agent, thread.record.settings[-1], self.resumed
        name, copied = (resumed.journal, resumed.entries) if resumed else (None, ())
        opened = await thread.services.open_journal(name, copied)  # First, since it may be in use.
        await thread.close()
        thread.file, thread.entries, thread.record = opened
        thread.book = book_from(thread.entries)
        thread.begin(evolve(settings, time=now(), saved_as=resumed.saved_as if resumed else None))
        thread.append(*([ModelEntry(thread.model_name)] if thread.model else []))
        tools, reason = tuple(tool.name for tool in agent.tools), resumed.name if resumed else None
        await thread.audit.record(StartedOver(tools, thread.model_name, "resume" if resumed else "new", reason))
        await agent.facts.begin(thread.book)
        await note_surroundings(agent)


@frozen
class OpenModel(Request[ThreadActor, Model]):
    """The thread's model, made ready if this is its first use."""

    events: Events

    async def handle(self, thread: ThreadActor, /) -> Model | Later[Model]:
        return thread.model or Later(partial(self._open, thread.services, thread.model_name, thread.address))

    async def _open(self, services: Services, name: str, thread: Address[ThreadActor]) -> Model:
        model = await services.models.open(name, self.events.send_nowait)
        await thread.ask(UseModel(model))
        return model


@frozen
class UseModel(Request[ThreadActor, None]):
    model: Model

    async def handle(self, thread: ThreadActor, /) -> None:
        info = self.model.info
        thread.model, thread.model_name = self.model, info.name
        thread.append(ModelEntry(info.name))
        await thread.audit.record(
            ModelResolved(
                info.name,
                info.backend,
                info.asset,
                tuple(sorted(info.capabilities)),
                info.capability_source,
                tuple(tool.name for tool in thread.agent.tools),
                info.window,
                info.window_note,
            )
        )


@define(eq=False)
class _QueuePlace:
    reached: trio.Event = field(factory=trio.Event)
    refused: bool = False


@define
class TurnQueue(Actor):
    """The first of `places` is the one whose request is running."""

    thread: Address[Any]
    places: list[_QueuePlace] = field(factory=list)
    closed: bool = False

    def join(self, work: Callable[[], Awaitable[R]]) -> Later[R]:
        place = _QueuePlace()
        self.places.append(place)
        self.places[0].reached.set()
        return Later(partial(_when_reached, place, work), finish=partial(self._leave, place))

    def _leave(self, place: _QueuePlace) -> None:
        self.places.remove(place)
        if self.places:
            self.places[0].reached.set()


async def _when_reached(place: _QueuePlace, work: Callable[[], Awaitable[R]]) -> R:
    await place.reached.wait()
    if place.refused:
        raise ThreadClosed("the thread was closed while this call waited for the turn before it")
    return await work()


@frozen
class InTurn(Request[TurnQueue, R], Generic[R]):
    """Pass `request` to the thread when all before it have ended. A cancelled caller gives up its place."""

    request: Request[Any, R]
    events: Events | None = None

    async def handle(self, queue: TurnQueue, /) -> Later[R]:
        if queue.closed:
            raise ThreadClosed("the thread is closed")
        if self.events:
            self.events.send_nowait(Queued())
        return queue.join(partial(queue.thread.ask, self.request))


@frozen
class CloseQueue(Request[TurnQueue, None]):
    """Refuse the waiting callers and all later ones, and reply when the request under way has ended."""

    async def handle(self, queue: TurnQueue, /) -> Later[None]:
        if not queue.closed:
            for place in queue.places[1:]:
                place.refused = True
                place.reached.set()
        queue.closed = True
        return queue.join(trio.lowlevel.checkpoint)
