"""Derive audit events from a turn's journal entries, so that the log and the journal cannot disagree.

A turn writes its prompt, plan, calls, decisions, results, outcomes and ending only to its journal. The audit log also
has steps that the journal does not keep, such as a command's rating. The code that takes such a step records it.
"""

from collections.abc import Iterator

from attrs import frozen

from wisp.audit.entry import Event
from wisp.audit.events.context_window import CopyCut
from wisp.audit.events.decisions import ApprovalDecided
from wisp.audit.events.tools import ToolCalled, ToolResult
from wisp.audit.events.turns import Failure, JobOutcome, JobPlan, Prompt, Response, TurnStopped
from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.journal.calls import ToolUse
from wisp.journal.entries import (
    CallEntry,
    Cut,
    DecisionEntry,
    InterruptionEntry,
    JournalEntry,
    OutcomeEntry,
    PlanEntry,
    PromptEntry,
    ReplyEntry,
    ResultEntry,
)
from wisp.journal.outcomes import overall_verdict
from wisp.journal.record import Record
from wisp.journal.results import INTERRUPTED, Failed


@frozen
class DerivedEvent:
    """An event to log. `id` is set if the journal refers to it, and `call_id` if it belongs to a tool call."""

    event: Event
    id: str | None = None
    call_id: str | None = None


def events_for(entry: JournalEntry, record: Record) -> Iterator[DerivedEvent]:
    """Yield the audit events for one entry. `record` is the conversation just after that entry."""
    match entry:
        case PromptEntry():
            yield DerivedEvent(Prompt(entry.text, entry.schema, entry.think), entry.event)
        case PlanEntry(tasks):
            yield DerivedEvent(JobPlan(tuple(task.job for task in tasks), tuple(task.words for task in tasks)))
        case CallEntry():
            yield DerivedEvent(ToolCalled.of(entry.call, entry.job), call_id=entry.call_id)
        case DecisionEntry():
            yield DerivedEvent(ApprovalDecided.of(entry.decision), call_id=entry.call_id)
        case ResultEntry():
            use = record.calls_of(record.turns)[-1]
            yield DerivedEvent(_end_of_call(use), use.event, use.call_id)
        case OutcomeEntry(outcome, report=str(report)):
            yield DerivedEvent(JobOutcome(outcome.task.job, outcome.task.words, outcome.verdict, report))
        case ReplyEntry():
            verdict = overall_verdict(record.outcomes_of(record.turns))
            yield DerivedEvent(Response(entry.text, entry.condensed, entry.seconds, entry.usage, verdict), entry.event)
            for cut in entry.cuts:
                yield DerivedEvent(_copy_cut(cut, entry, record))
        case InterruptionEntry("stopped"):
            yield DerivedEvent(TurnStopped(entry.seconds, entry.killed))
        case InterruptionEntry("failed"):
            yield DerivedEvent(Failure(entry.message, "turn"))


def _end_of_call(use: ToolUse) -> Event:
    if use.result == INTERRUPTED:
        return Failure("the turn was stopped", use.call.name)
    if isinstance(use.result, Failed) and use.result.interrupted:
        return Failure(use.result.message, use.call.name)
    return ToolResult.of(use)


def _copy_cut(cut: Cut, reply: ReplyEntry, record: Record) -> CopyCut:
    copy = reply.text[cut.start : cut.end]
    source = record.items[cut.entry - 1].content
    return CopyCut(
        entry=record.items[-1].id,
        output=cut.entry,
        tool=cut.tool,
        response=reply.event,
        result=source.event if isinstance(source, ToolUse) else None,
        bytes=byte_size(copy),
        tokens=byte_size(copy) // BYTES_PER_TOKEN,
        words=len(copy.split()),
    )
