"""The actor that owns a thread's journal, and the requests that it takes. `TakeTurn` is the main one.

A turn runs in a child task of the actor, and sends each new entry back through the mailbox. The actor is therefore the
journal's only writer, and it still answers other requests while a turn runs.
"""

from functools import partial
from typing import Any

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Later, Request, cleanup
from wisp.agent.agent import Agent
from wisp.agent.observation import record_facts_from, record_surroundings
from wisp.agent.reply import Reply
from wisp.agent.turn import Turn, TurnRequest
from wisp.agent.typed_command import TypedCommand
from wisp.approval.gate_actor import UseApprover
from wisp.audit.entry import AuditEntry
from wisp.audit.events.facts import FactRecorded
from wisp.audit.events.turns import ModelResolved, StartedOver
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.tasks import drain, is_cancelled
from wisp.base.wire import now, short_id
from wisp.context.composer import Composer
from wisp.context.truncation import budget_for
from wisp.facts.book import Book, Books, book_from, changes_between
from wisp.facts.fact import Fact
from wisp.journal.entries import InterruptionEntry, JournalEntry, ModelEntry, NoticeEntry, RequestFrame, SettingsEntry
from wisp.journal.file import JournalFile
from wisp.journal.record import Journal, Record
from wisp.models.protocol import ASSUMED_WINDOW, Model, ModelInfo
from wisp.session.saved_threads import Resumed
from wisp.session.services import Host, Services
from wisp.session.turn_events import Events, publish
from wisp.workspace.undo_folder import take_notices, turns_of, undo_folder


@define
class ThreadActor(Actor):
    """The state of one conversation."""

    services: Services
    agent: Agent
    audit: Recorder
    host: Host  # The face to which approvals and the model's questions now go.
    notices: trio.MemoryReceiveChannel[NoticeEntry]  # They wait here for the end of the turn under way.

    entries: list[JournalEntry]
    record: Record  # What the entries add up to.
    book: Book  # The facts that the entries hold.
    file: JournalFile | None  # There is none if journals are turned off.

    model_name: str
    model: Model | None = None  # The first turn opens it, so that a thread costs nothing until it is used.
    killed: trio.Event = field(factory=trio.Event)  # Set if the turn under way is stopped by force.

    @property
    def window(self) -> int:
        return self.model.info.window if self.model else ASSUMED_WINDOW

    @property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.agent.tools)

    def append(self, *entries: JournalEntry) -> None:
        """Add entries to the journal. Results have been cut to a budget, so the write is short enough to do here."""
        for entry in entries:
            self.record = self.record.after(entry)
            self.entries.append(entry)
        if self.file and entries:
            self.file.append(entries)

    def begin(self, settings: SettingsEntry) -> None:
        """Start writing to the journal, with an entry for this opening's `settings`.

        If the last process died during a turn, that turn is first marked as cut off. None of it is run again.
        """
        if self.record.under_way:
            self.append(InterruptionEntry("cut off"))
        self.append(settings)

    async def catch_up(self) -> Books:
        """Journal the changes of facts and the notices that have come since the last call, and return the facts."""
        books = await self.agent.facts.books()
        if self.agent.facts.enabled and books.thread is not self.book:
            self.append(*changes_between(self.book, books.thread))
            self.book = books.thread
        if not self.record.under_way:
            self.append(*drain(self.notices))
        return books

    def journal_for(self, events: Events, audit: Recorder) -> Journal:
        """Return a child task's handle on the journal. What it appends is also published to `events` and `audit`."""
        address = self.address

        async def append(entry: JournalEntry) -> Record:
            record = await address.ask(_Append(entry))
            await publish(entry, record, events, audit)
            return record

        return Journal(self.record, append)

    async def close(self) -> None:
        """Close the journal's file, and remove it if nothing in it is worth resuming."""
        if not self.file:
            return
        try:
            await self.catch_up()
        finally:
            has_stated_facts = any(fact.source != "tool" for fact in self.book.facts)
            self.file.close(keep=bool(self.record.items) or has_stated_facts)
            self.file = None


# A turn.


@frozen
class TakeTurn(Request[ThreadActor, Reply[Any]]):
    """Run a turn. Send it through the thread's `TurnQueue`. Cancelling the caller stops the turn."""

    request: TurnRequest
    host: Host
    events: Events

    async def handle(self, thread: ThreadActor, /) -> Later[Reply[Any]]:
        await _use_host(thread, self.host)
        if self.request.task:
            await thread.agent.facts.set_task(self.request.task, "caller")
        thread.append(*drain(thread.notices), *await _notices_of_undo(thread))
        thread.killed = trio.Event()

        audit = thread.audit.for_turn(thread.record.turns + 1)
        journal = thread.journal_for(self.events, audit)
        audit = evolve(audit, journal=journal)
        task = _TurnTask(self.request, thread.agent, journal, audit, self.events, thread.killed, thread.address)
        return Later(task.run)


async def _use_host(thread: ThreadActor, host: Host) -> None:
    """Send the turn's approvals and questions to the person behind `host`."""
    if host is not thread.host:
        await thread.agent.place.gate.actor.ask(UseApprover(thread.services.approver_of(host)))
        thread.host = host
    if thread.agent.inquiries:
        await thread.agent.inquiries.begin_turn(thread.services.questioner_of(host))


async def _notices_of_undo(thread: ThreadActor) -> list[NoticeEntry]:
    """Return a notice for each of the thread's turns that any process has taken back since the last one."""
    if not thread.record.turns:
        return []
    place, record = thread.agent.place, thread.record
    texts = await trio.to_thread.run_sync(
        lambda: take_notices(undo_folder(place.home, place.directory), turns_of(record))
    )
    return [NoticeEntry(text) for text in texts]


@frozen
class _TurnTask:
    """The child task in which a turn runs. It reaches the thread only through its mailbox."""

    request: TurnRequest
    agent: Agent
    journal: Journal
    audit: Recorder
    events: Events
    killed: trio.Event
    thread: Address[ThreadActor]

    async def run(self) -> Reply[Any]:
        async with self.audit.subscribe(self.events) as audited:
            reply = await self._run_to_an_ending()
        lines = tuple(drain(audited))
        return evolve(reply, audit=lines, facts=await self._facts_recorded_in(lines))

    async def _run_to_an_ending(self) -> Reply[Any]:
        """Run the turn. If it does not come to a reply, journal why."""
        started = trio.current_time()
        try:
            model = await self.thread.ask(OpenModel(self.events))
            return await Turn(self.request, self.agent, self.journal, model, self.audit, self.events.send_nowait).run()
        except BaseException as error:
            seconds = seconds_since(started)
            if is_cancelled():
                await self.journal.append(InterruptionEntry("stopped", seconds=seconds, killed=self.killed.is_set()))
            else:
                await self.journal.append(InterruptionEntry("failed", str(error), seconds=seconds))
            raise
        finally:
            with cleanup():
                await self.thread.ask(_CatchUp())

    async def _facts_recorded_in(self, lines: tuple[AuditEntry, ...]) -> tuple[Fact, ...]:
        """Return the facts that the turn recorded. Shared facts are in no journal, so its audit lines name them."""
        ids = {line.event.id for line in lines if isinstance(line.event, FactRecorded) and line.turn}
        if not ids:
            return ()
        books = await self.agent.facts.books()
        return tuple(fact for book in books for fact in book.current if fact.id in ids)


@frozen
class _Append(Request[ThreadActor, Record]):
    """Add one entry from a turn's task to the journal, and reply with the new record."""

    entry: JournalEntry

    async def handle(self, thread: ThreadActor, /) -> Record:
        thread.append(self.entry)
        return thread.record


@frozen
class _CatchUp(Request[ThreadActor, None]):
    async def handle(self, thread: ThreadActor, /) -> None:
        await thread.catch_up()


@frozen
class MarkKilled(Request[ThreadActor, None]):
    """Note that the turn under way is being stopped by force, so that its ending says so."""

    async def handle(self, thread: ThreadActor, /) -> None:
        thread.killed.set()


@frozen
class RunTyped(Request[ThreadActor, tuple[str, ...]]):
    """Run the person's own command, and reply with the shell's notes. Send it through the thread's `TurnQueue`."""

    line: str
    outside_sandbox: bool
    events: Events

    async def handle(self, thread: ThreadActor, /) -> Later[tuple[str, ...]]:
        agent, audit = thread.agent, thread.audit.for_call(short_id())
        journal = thread.journal_for(self.events, audit)
        command = TypedCommand(self.line, self.outside_sandbox, agent.place, audit, budget_for(thread.window), journal)
        items_before = len(thread.record.items)

        async def run() -> tuple[str, ...]:
            async with audit.forward(self.events):
                notes = await command.run()
                await record_facts_from(journal.record.items[items_before:], agent, audit)
            return notes

        return Later(run)


# The model.


@frozen
class OpenModel(Request[ThreadActor, Model]):
    """Reply with the thread's model, after making it ready if this is its first use."""

    events: Events

    async def handle(self, thread: ThreadActor, /) -> Model | Later[Model]:
        if thread.model:
            return thread.model
        return Later(partial(self._open, thread.services, thread.model_name, thread.address))

    async def _open(self, services: Services, name: str, thread: Address[ThreadActor]) -> Model:
        model = await services.models.open(name, self.events.send_nowait)
        await thread.ask(UseModel(model))
        return model


@frozen
class UseModel(Request[ThreadActor, None]):
    """Use this model for the turns to come."""

    model: Model

    async def handle(self, thread: ThreadActor, /) -> None:
        info = self.model.info
        thread.model, thread.model_name = self.model, info.name
        thread.append(ModelEntry(info.name))
        event = ModelResolved(
            model=info.name,
            backend=info.backend,
            asset=info.asset,
            capabilities=tuple(sorted(info.capabilities)),
            capability_source=info.capability_source,
            tools=thread.tool_names,
            context_size=info.window,
            context_note=info.window_note,
        )
        await thread.audit.record(event)


# The journal as a whole.


@frozen
class Snapshot:
    """A thread as it stands at one moment."""

    record: Record
    journal: str | None  # The name of its journal, if that is kept.
    books: Books
    model_name: str
    model: ModelInfo | None  # It is `None` until the model has been opened.
    composer: Composer  # It turns the record into what a request carries.
    next_frame: RequestFrame  # What the next request would carry now.
    tokens: int  # An estimate of that request.


@frozen
class TakeSnapshot(Request[ThreadActor, Snapshot]):
    """Reply with the thread as it stands, even in the middle of a turn."""

    async def handle(self, thread: ThreadActor, /) -> Snapshot:
        books = await thread.catch_up()
        record, composer = thread.record, thread.agent.composer
        frame = composer.frame(record, record.turns + 1, books, thread.window)
        return Snapshot(
            record=record,
            journal=thread.file.path.stem if thread.file else None,
            books=books,
            model_name=thread.model_name,
            model=thread.model.info if thread.model else None,
            composer=composer,
            next_frame=frame,
            tokens=composer.tokens(record, frame) + record.undercount,
        )


@frozen
class CopyJournal(Request[ThreadActor, tuple[JournalEntry, ...]]):
    """Reply with all the entries, for a copy that is to be saved under the name `saved_as`.

    The journal records that name too, so that resuming by the name finds the journal.
    """

    saved_as: str

    async def handle(self, thread: ThreadActor, /) -> tuple[JournalEntry, ...]:
        await thread.catch_up()
        settings = thread.record.settings[-1]
        if settings.saved_as != self.saved_as:
            thread.append(evolve(settings, time=now(), saved_as=self.saved_as))
        return tuple(thread.entries)


@frozen
class CloseJournal(Request[ThreadActor, None]):
    """Release the journal now, so that the thread can be opened again at once, here or elsewhere."""

    async def handle(self, thread: ThreadActor, /) -> None:
        await thread.close()


@frozen
class StartOver(Request[ThreadActor, None]):
    """Switch to the journal of `resumed`, or else to a new one. Send it through the thread's `TurnQueue`."""

    resumed: Resumed | None = None

    async def handle(self, thread: ThreadActor, /) -> None:
        # The other journal is opened first, so that nothing changes if it is in use.
        if self.resumed:
            opened = await thread.services.open_journal(self.resumed.journal, self.resumed.entries)
            saved_as = self.resumed.saved_as
            event = StartedOver(thread.tool_names, thread.model_name, "resume", self.resumed.name)
        else:
            opened = await thread.services.open_journal(None)
            saved_as = None
            event = StartedOver(thread.tool_names, thread.model_name, "new")
        settings = evolve(thread.record.settings[-1], time=now(), saved_as=saved_as)
        await thread.close()

        thread.file, thread.entries, thread.record = opened
        thread.book = book_from(thread.entries)
        thread.begin(settings)
        if thread.model:
            thread.append(ModelEntry(thread.model_name))
        await thread.audit.record(event)
        await thread.agent.facts.begin(thread.book)
        await record_surroundings(thread.agent)
