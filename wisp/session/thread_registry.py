"""The actor that keeps a session's threads by name, and can evict the one that was least recently used.

A `Job` in this file is an actor's background task, from `actors`, and has nothing to do with `wisp.jobs`.
"""

import math
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, ActorStopped, Address, Job, JobCancelled, Later, Request
from wisp.audit.events.turns import SessionEnd, SessionStart
from wisp.base.errors import WispError
from wisp.base.tasks import race
from wisp.base.wire import now, short_id
from wisp.journal import file as journals
from wisp.session.services import SESSION_DEFAULTS, Services, ThreadOptions

if TYPE_CHECKING:
    from wisp.session.thread import Thread

Ending = Literal["closed", "evicted"]

_MOST_ENDED_THREADS = 256


@frozen
class ThreadInfo:
    """What is known of a thread, open or not. One that was `evicted` can go on from its `journal`."""

    id: str
    audit_session: str
    options: ThreadOptions
    tools: tuple[str, ...]
    model: str
    created: datetime
    last_active: datetime
    turns: int = 0
    state: Literal["open"] | Ending = "open"
    thread: "Thread | None" = None  # It is `None` once the thread is no longer open.
    journal: Path | None = None
    earlier_sessions: tuple[str, ...] = ()  # The audit sessions in which it was open before.

    @property
    def can_be_resumed(self) -> bool:
        return self.state == "evicted" and self.journal is not None

    async def refreshed(self) -> "ThreadInfo":
        """Return this with the model and the number of finished turns that the thread has now, if it is open."""
        if not self.thread:
            return self
        try:
            snapshot = await self.thread.snapshot()
        except ActorStopped:
            return self
        record = snapshot.record
        finished_turns = record.turns - 1 if record.under_way else record.turns
        return evolve(self, turns=finished_turns, model=snapshot.model_name)


def info_from_journal(services: Services, name: str) -> ThreadInfo | None:
    """Describe a thread that an earlier process left in a journal, as an evicted one. It blocks."""
    path = _journal_path(services, name)
    if path is None or not path.exists():
        return None
    entries, record = journals.read(path)
    if not record.settings:
        return None
    *earlier_sessions, last_session = record.sessions
    options = SESSION_DEFAULTS.completed_by(record.settings[-1])
    return ThreadInfo(
        id=name,
        audit_session=last_session,
        options=options,
        tools=services.start.tools if options.tools is None else options.tools,
        model=record.model or options.model or services.settings.model,
        created=entries[0].time,
        last_active=entries[-1].time,
        turns=record.turns,
        state="evicted",
        journal=path,
        earlier_sessions=tuple(earlier_sessions),
    )


def _journal_path(services: Services, name: str) -> Path | None:
    if not services.settings.keeps_journals:
        return None
    return journals.path_for(services.home.journals, services.directory, name)


@frozen
class Hold:
    """A caller's use of a thread, which lasts until it sends `Release`."""

    thread: "Thread"
    info: ThreadInfo  # As it was when the hold began.
    opened: bool  # Whether the thread was opened for this caller.

    @property
    def turns_before(self) -> int:
        """How many turns the thread had when it was opened."""
        return self.info.turns


@define(eq=False)
class _Slot:
    """The registry's own state for one opening of a thread. It never leaves the actor."""

    info: ThreadInfo
    job: Job[None] = field(init=False)  # It keeps the thread open.
    ask_to_end: trio.MemorySendChannel[Ending] = field(init=False)
    holders: int = 0
    has_journal_open: bool = False
    frees_name: bool = False  # Whether the journal is to be moved aside, so that the name begins a new thread.

    def end(self, ending: Ending) -> None:
        """Mark the thread as no longer open, and have its job close it."""
        if self.info.thread:
            self.info = evolve(self.info, state=ending, thread=None)
            self.ask_to_end.send_nowait(ending)


@define
class ThreadRegistry(Actor):
    """Keeps every open thread, and the latest of those that have ended."""

    slots: dict[str, _Slot] = field(factory=dict)  # The least recently used is first.

    def slot_of(self, info: ThreadInfo) -> _Slot | None:
        """Return the slot that `info` describes, or `None` if that thread has been forgotten or opened again since."""
        slot = self.slots.get(info.id)
        if slot and slot.info.audit_session == info.audit_session:
            return slot
        return None

    def touch(self, slot: _Slot) -> None:
        """Make this the most recently used thread."""
        slot.info = evolve(slot.info, last_active=now())
        self.slots.pop(slot.info.id, None)
        self.slots[slot.info.id] = slot

    async def open(self, services: Services, name: str, options: ThreadOptions) -> _Slot:
        """Start a job that keeps a thread open, and wait until it has opened it."""
        tools = tuple(tool.name for tool in services.tools_of(options))
        model = options.model or services.settings.model
        slot = _Slot(ThreadInfo(name, f"{name}-{short_id()}", options, tools, model, now(), now()))
        slot.ask_to_end, endings = trio.open_memory_channel[Ending](math.inf)
        hand_over, handed_over = trio.open_memory_channel["Thread | Exception"](1)

        def finish() -> None:
            slot.has_journal_open = False
            slot.end("closed")

        slot.has_journal_open = True
        slot.job = self.start_job(
            partial(_keep_open, services, slot.info, hand_over, endings, self.address), finish=finish
        )
        thread = await handed_over.receive()
        if isinstance(thread, Exception):
            raise thread
        snapshot = await thread.snapshot()
        slot.info = evolve(
            slot.info,
            thread=thread,
            options=thread.options,
            tools=tuple(tool.name for tool in thread.tools),
            turns=snapshot.record.turns,
            journal=_journal_path(services, snapshot.journal) if snapshot.journal else None,
            earlier_sessions=snapshot.record.sessions[:-1],
        )
        return slot

    def make_room(self, most_open: int | None) -> None:
        """Evict a thread if one more would be too many, and forget the oldest of those that have ended."""
        open_slots = [slot for slot in self.slots.values() if slot.info.thread]
        if most_open and len(open_slots) >= most_open:
            # A thread that is held is in use now, however long ago its call began.
            idle_slots = [slot for slot in open_slots if not slot.holders]
            (idle_slots or open_slots)[0].end("evicted")
        ended = [name for name, slot in self.slots.items() if not slot.has_journal_open]
        for name in ended[:-_MOST_ENDED_THREADS]:
            del self.slots[name]


async def _keep_open(
    services: Services,
    info: ThreadInfo,
    hand_over: "trio.MemorySendChannel[Thread | Exception]",
    endings: trio.MemoryReceiveChannel[Ending],
    registry: Address[ThreadRegistry],
) -> None:
    """Open a thread, hand it or the failure over to the registry, and keep it open until it is ended."""
    from wisp.session.thread import open_thread  # A session that only runs commands need not load the agent.

    audit = services.audit.for_session(info.audit_session)
    options = evolve(info.options, name=info.id)
    thread = None
    ending: Ending = "closed"
    with hand_over:
        await audit.record(_session_start(services, info))
        try:
            async with open_thread(services, services.options.host, options, audit) as thread:
                hand_over.send_nowait(thread)
                ending = await race(endings.receive, partial(_closed_by_its_user, thread))
                await thread.close()
                last_info = await evolve(info, thread=thread).refreshed()
            await registry.ask(_JournalClosed(last_info))
        except Exception as error:
            if thread:
                raise
            hand_over.send_nowait(error)
        finally:
            await audit.record(SessionEnd(ending))


async def _closed_by_its_user(thread: "Thread") -> Ending:
    await thread.closed.wait()
    return "closed"


def _session_start(services: Services, info: ThreadInfo) -> SessionStart:
    return evolve(
        services.start,
        entry_point=f"{services.options.entry_point}-thread",
        instructions=services.instructions_of(info.options),
        tools=info.tools,
        model=info.model,
        output_sweep=None,
        parent=services.audit.session,
        command_timeout_seconds=info.options.command_timeout,
    )


@frozen
class _JournalClosed(Request[ThreadRegistry, None]):
    """A thread has ended and released its journal. `info` has its last model and its number of turns."""

    info: ThreadInfo

    async def handle(self, registry: ThreadRegistry, /) -> None:
        slot = registry.slots[self.info.id]
        slot.end("closed")
        slot.has_journal_open = False
        slot.info = evolve(slot.info, turns=self.info.turns, model=self.info.model)
        if slot.frees_name and slot.info.journal:
            with suppress(WispError, OSError):  # Another process has taken it up already.
                await trio.to_thread.run_sync(journals.retire, slot.info.journal)


@frozen
class HoldThread(Request[ThreadRegistry, Hold]):
    """Hold the thread of this name, and open it if need be. To keep to `most_open`, another may be evicted."""

    services: Services
    name: str
    options: ThreadOptions
    most_open: int | None = None

    async def handle(self, registry: ThreadRegistry, /) -> Hold | Later[Hold]:
        slot = registry.slots.get(self.name)
        if slot and slot.info.thread and slot.info.thread.closed.is_set():
            slot.end("closed")  # Its user has closed it, and its job has yet to say so.
        if slot and slot.info.thread:
            return _hold(registry, slot, opened=False)
        if slot and slot.has_journal_open:
            return Later(partial(self._ask_again_after, slot.job, registry.address))
        slot = await registry.open(self.services, self.name, self.options)
        registry.make_room(self.most_open)
        return _hold(registry, slot, opened=True)

    async def _ask_again_after(self, job: Job[None], registry: Address[ThreadRegistry]) -> Hold:
        await job.wait()
        return await registry.ask(self)


def _hold(registry: ThreadRegistry, slot: _Slot, *, opened: bool) -> Hold:
    assert slot.info.thread
    slot.holders += 1
    registry.touch(slot)
    return Hold(slot.info.thread, slot.info, opened)


@frozen
class Release(Request[ThreadRegistry, None]):
    """End a hold. With `discard`, also close the thread unless someone else holds it."""

    hold: Hold
    discard: bool = False

    async def handle(self, registry: ThreadRegistry, /) -> None:
        slot = registry.slot_of(self.hold.info)
        if slot is None:
            return
        slot.holders -= 1
        registry.touch(slot)
        if self.discard and not slot.holders:
            slot.end("closed")


@frozen
class CloseThread(Request[ThreadRegistry, Job[None]]):
    """Close a thread for good, so that its name begins a new one.

    The reply is a background job of the actor, which ends when the turn under way has ended.
    """

    found: ThreadInfo

    async def handle(self, registry: ThreadRegistry, /) -> Job[None]:
        slot = registry.slots.get(self.found.id) or _Slot(self.found)
        info = slot.info
        if not info.thread and not info.can_be_resumed:
            raise WispError(f"thread {info.id} is not open: it was {info.state}")
        if slot.has_journal_open:
            slot.frees_name = True
        elif info.journal:
            await trio.to_thread.run_sync(journals.retire, info.journal)
            slot.job = registry.start_job(trio.lowlevel.checkpoint)  # Nothing is left to wait for.
        slot.end("closed")
        slot.info = evolve(slot.info, state="closed")
        registry.touch(slot)
        return slot.job


@frozen
class StopThreads(Request[ThreadRegistry, None]):
    """Stop every turn, and reply when every thread has ended."""

    async def handle(self, registry: ThreadRegistry, /) -> Later[None]:
        jobs = [slot.job for slot in registry.slots.values() if not slot.job.finished]
        for job in jobs:
            job.cancel()

        async def wait() -> None:
            for job in jobs:
                with suppress(JobCancelled):
                    await job.wait()

        return Later(wait)


@frozen
class FindThread(Request[ThreadRegistry, ThreadInfo | None]):
    """Reply with what is known of the thread of this name, open or not. Looking does not count as use."""

    name: str

    async def handle(self, registry: ThreadRegistry, /) -> ThreadInfo | None:
        slot = registry.slots.get(self.name)
        return slot.info if slot else None


@frozen
class ListThreads(Request[ThreadRegistry, list[ThreadInfo]]):
    """Reply with every known thread, the most recently used first."""

    async def handle(self, registry: ThreadRegistry, /) -> list[ThreadInfo]:
        return [slot.info for slot in reversed(registry.slots.values())]
