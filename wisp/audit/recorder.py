"""The actor that owns the log file and its subscribers, and the `Recorder` through which all else writes to it."""

import logging
import math
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Request, cleanup
from wisp import __version__
from wisp.audit.entry import AuditEntry, Event
from wisp.audit.events.approvals import ApprovalDecided
from wisp.audit.log_file import AuditFile
from wisp.base.tasks import WORTH_A_THREAD
from wisp.base.text import encode
from wisp.base.wire import compact, now, short_id
from wisp.journal.calls import Decision

logger = logging.getLogger("wisp.audit")

Subscriber = trio.MemorySendChannel[AuditEntry]


@define
class AuditLog(Actor):
    """With no file, events still reach subscribers, so receipts and progress work with the log off."""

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
    """It knows what session, turn and call it writes for.

    `turn_id` tells one turn from another, which its number cannot: a chat's `/new` counts from 1 again.
    """

    log: Address[AuditLog]
    session: str
    turn: int | None = None
    call: str | None = None
    turn_id: str = ""

    def for_session(self, session: str) -> Self:
        return evolve(self, session=session, turn=None, call=None, turn_id="")

    def for_turn(self, turn: int) -> Self:
        """Once for each turn."""
        return evolve(self, turn=turn, call=None, turn_id=short_id())

    def for_call(self, call: str) -> Self:
        return evolve(self, call=call)

    async def record(self, event: Event) -> AuditEntry:
        """Returns once the event is written and published. It works in a cancelled task, so endings get logged."""
        entry = AuditEntry(
            secrets.token_hex(8), now(), __version__, os.getpid(), self.session, self.turn, self.call, event
        )
        with cleanup():
            await self.log.ask(_Write(entry))
        return entry

    async def record_decision(self, decision: Decision) -> None:
        await self.record(ApprovalDecided.of(decision))

    @asynccontextmanager
    async def forward(self, *subscribers: Subscriber) -> AsyncIterator[None]:
        """Send this session's entries to channels during the block. Those that find one full are dropped."""
        with cleanup():
            await self.log.ask(_Subscribe(self.session, subscribers))
        try:
            yield
        finally:
            with cleanup():
                await self.log.ask(_Unsubscribe(self.session, subscribers))

    @asynccontextmanager
    async def subscribe(self, *others: Subscriber) -> AsyncIterator[trio.MemoryReceiveChannel[AuditEntry]]:
        """Every entry of this session during the block, with none dropped. `others` are forwarded to."""
        subscriber, entries = trio.open_memory_channel[AuditEntry](math.inf)
        async with self.forward(subscriber, *others):
            yield entries


def seconds_since(start: float) -> float:
    """A duration on Trio's clock, as events give it."""
    return round(trio.current_time() - start, 3)
