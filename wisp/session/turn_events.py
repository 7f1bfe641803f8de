"""The events that a caller sees while a turn runs, and how a journal's entries become events and audit lines."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from attrs import frozen

from wisp.audit.entry import AuditEntry
from wisp.audit.from_journal import events_for
from wisp.audit.recorder import Recorder
from wisp.base.tasks import alongside, drain
from wisp.journal.calls import Decision, ToolCall, ToolUse
from wisp.journal.entries import CallEntry, DecisionEntry, JournalEntry, ResultEntry
from wisp.journal.record import Record
from wisp.models.protocol import Note, Progress, Text, Thinking, ignore


@frozen
class Queued:
    """The turn has its place in its thread's queue."""


Event = Queued | Text | Thinking | ToolCall | Decision | ToolUse | Note | Progress | AuditEntry
Events = trio.MemorySendChannel[Event]
OnEvent = Callable[[Event], object]


async def publish(entry: JournalEntry, record: Record, events: Events, audit: Recorder) -> None:
    """Tell the caller and the audit log of a new entry. `record` is the conversation just after that entry."""
    match entry:
        case CallEntry(call):
            events.send_nowait(call)
        case DecisionEntry(decision):
            events.send_nowait(decision)
        case ResultEntry():
            events.send_nowait(record.calls_of(record.turns)[-1])
    for derived in events_for(entry, record):
        await audit.for_call(derived.call_id).record(derived.event, derived.id)


@asynccontextmanager
async def events_to(on_event: OnEvent) -> AsyncIterator[Events]:
    """Open a channel whose events go to `on_event`, in order. None is lost, however the block is left."""
    events, arriving = trio.open_memory_channel[Event](math.inf)
    if on_event is ignore:
        yield events
        return

    async def relay() -> None:
        async for event in arriving:
            # Taking all that have come at once saves a trip through the scheduler for each piece of text.
            for each in (event, *drain(arriving)):
                on_event(each)

    try:
        async with alongside(relay):
            yield events
    finally:
        for event in drain(arriving):
            on_event(event)
