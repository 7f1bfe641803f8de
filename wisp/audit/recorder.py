"""The actor that owns the audit log and its subscribers, and the `Recorder` through which all else writes to it."""

import logging
import math
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Self

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Request, cleanup
from wisp import __version__
from wisp.audit.entry import AuditEntry, Event, new_event_id
from wisp.audit.log_file import AuditFile
from wisp.base.tasks import WORTH_A_THREAD
from wisp.base.text import encode
from wisp.base.wire import compact, now, short_id

if TYPE_CHECKING:
    from wisp.journal.calls import Decision
    from wisp.journal.record import Journal

logger = logging.getLogger("wisp.audit")

Subscriber = trio.MemorySendChannel[AuditEntry]


@define
class AuditLog(Actor):
    """Writes each entry to the file, and then sends it to the subscribers of its session.

    With no file, entries still reach the subscribers, so that progress shows even when the log is turned off.
    """

    file: AuditFile | None
    subscribers: dict[str, list[Subscriber]] = field(factory=dict)
    failing: bool = False


@frozen
class _Write(Request[AuditLog, None]):
    entry: AuditEntry

    async def handle(self, log: AuditLog, /) -> None:
        if log.file:
            try:
                await self._write(log.file)
                log.failing = False
            except OSError as error:
                if not log.failing:  # Once, or a full disk would bury the reply under a line for each event.
                    logger.error("the audit log could not be written: %s", error)
                log.failing = True
        for subscriber in log.subscribers.get(self.entry.session, ()):
            # Never waits: a subscriber that falls behind loses entries, and slows nobody.
            with suppress(trio.WouldBlock, trio.BrokenResourceError, trio.ClosedResourceError):
                subscriber.send_nowait(self.entry)

    async def _write(self, file: AuditFile) -> None:
        line = encode(compact(self.entry.as_json()) + "\n")
        # A thread costs far more than a short append, and waits for the interpreter lock at each of its system calls.
        if len(line) > WORTH_A_THREAD or not file.append_at_once(line):
            await trio.to_thread.run_sync(file.append, line)


@frozen
class _Subscribe(Request[AuditLog, None]):
    session: str
    subscribers: tuple[Subscriber, ...]

    async def handle(self, log: AuditLog, /) -> None:
        log.subscribers.setdefault(self.session, []).extend(self.subscribers)


@frozen
class _Unsubscribe(Request[AuditLog, None]):
    session: str
    subscribers: tuple[Subscriber, ...]

    async def handle(self, log: AuditLog, /) -> None:
        for subscriber in self.subscribers:
            log.subscribers[self.session].remove(subscriber)
        if not log.subscribers[self.session]:
            del log.subscribers[self.session]


@frozen
class Recorder:
    """Records events on behalf of one session, and within it perhaps one turn and one tool call."""

    log: Address[AuditLog]
    session: str
    turn: int | None = None
    call: str | None = None
    turn_id: str = ""  # Tells one turn from another, which its number cannot: a chat's `/new` counts from 1 again.
    journal: "Journal | None" = field(default=None, eq=False, repr=False)  # That of the turn, if it has one.

    def for_session(self, session: str) -> "Recorder":
        return Recorder(self.log, session)

    def for_turn(self, turn: int) -> Self:
        """Return a recorder for a new turn. Call it once for each, since it makes the `turn_id`."""
        return evolve(self, turn=turn, call=None, turn_id=short_id())

    def for_call(self, call: str | None) -> Self:
        return evolve(self, call=call)

    async def record(self, event: Event, event_id: str | None = None) -> AuditEntry:
        """Log an event, and return once it is written. This works in a cancelled task, so that endings are logged."""
        event_id = event_id or new_event_id()
        entry = AuditEntry(event_id, now(), __version__, os.getpid(), self.session, self.turn, self.call, event)
        with cleanup():
            await self.log.ask(_Write(entry))
        return entry

    async def record_decision(self, decision: "Decision") -> None:
        """Record a decision of the gate. In a turn it goes to the journal, from which the log then gets it."""
        # Every command that logs anything loads this module, and most of them never come to a decision.
        from wisp.audit.events.decisions import ApprovalDecided
        from wisp.journal.entries import DecisionEntry

        if self.journal:
            await self.journal.append(DecisionEntry(decision, call_id=self.call))
        else:
            await self.record(ApprovalDecided.of(decision))

    @asynccontextmanager
    async def forward(self, *subscribers: Subscriber) -> AsyncIterator[None]:
        """Send this session's entries to channels during the block. An entry that finds a channel full is dropped."""
        with cleanup():
            await self.log.ask(_Subscribe(self.session, subscribers))
        try:
            yield
        finally:
            with cleanup():
                await self.log.ask(_Unsubscribe(self.session, subscribers))

    @asynccontextmanager
    async def subscribe(self, *others: Subscriber) -> AsyncIterator[trio.MemoryReceiveChannel[AuditEntry]]:
        """Collect every entry of this session during the block, and forward each to the `others` too."""
        subscriber, entries = trio.open_memory_channel[AuditEntry](math.inf)
        async with self.forward(subscriber, *others):
            yield entries


def seconds_since(start: float) -> float:
    """Return the time since `start` on Trio's clock, rounded as events give it."""
    return round(trio.current_time() - start, 3)
