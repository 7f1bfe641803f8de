"""Describe an audit event in one line for a person.

Every face shows a turn's steps with these lines, so all faces word them alike.
"""

from collections.abc import Callable

from wisp.audit.entry import Event
from wisp.audit.events.commands import CommandTyped, PolicyDecision
from wisp.audit.events.decisions import (
    ApprovalDecided,
    ApprovalPending,
    ApprovalRequested,
    ApprovalSettled,
    ClassifierVerdict,
)
from wisp.audit.events.tools import InquiryRequested, ToolCalled, ToolResult
from wisp.audit.events.turns import Condensation, JobPlan, JobStep, Reasoning
from wisp.base.text import one_line, shorten
from wisp.journal.outcomes import CHAT

_LONGEST_LINE = 400
_ANSWERED_IN = {"elicitation": "the client's dialog", "cli": "wisp approvals", "tui": "wisp-tui", "chat": "wisp chat"}
_EARLIER_APPROVALS = {
    "cached": "allowed for this session",
    "cached-turn": "allowed for this turn",
    "cached-project": "allowed by your standing approval",
    "cached-always": "allowed by your standing approval",
}


def line_for(event: Event, mask: Callable[[str], str] = str) -> str | None:
    """Return a line about `event` that is safe to print, or `None` if a person need not see the event.

    `mask` hides credentials. It is applied before the line is shortened, because half a credential is not recognised.
    """
    line = _line(event)
    if line is None:
        return None
    return shorten(one_line(mask(line)), _LONGEST_LINE)


def is_trouble(event: Event) -> bool:
    """Return whether `event` reports a failure, a refusal or a danger."""
    match event:
        case ToolResult(use):
            return not use.result.ok
        case CommandTyped(failure=failure, exit_status=status, stopped=stopped):
            return bool(failure or (status and not stopped))
        case ClassifierVerdict(level="dangerous") | PolicyDecision(verdict="denied"):
            return True
    return isinstance(event, ApprovalDecided) and event.decision in ("denied", "timed-out")


def _line(event: Event) -> str | None:
    match event:
        case JobPlan(jobs=jobs) if jobs != (CHAT,):
            return f"· plan: {', then '.join(jobs)}"
        case JobStep(text=text):
            return f"· {text}"
        case ToolCalled(call, job=str()) if call.name == "read_file":
            return None  # A job says in its own steps what it looks at.
        case ToolResult(use) if use.job and use.result.ok:
            return None  # Its outcome shows what matters of the result.
        case ToolCalled(call):
            return f"⚙ {call.name} {call.subject}".rstrip()
        case ClassifierVerdict(level=level, sources=sources, reasons=reasons, seconds=seconds):
            why = f": {'; '.join(reasons)}" if reasons else ""
            return f"· {level} by {' and '.join(sources)}{why} ({seconds * 1000:.1f} ms)"
        case ApprovalRequested(command=command, level=level):
            return f"waiting for approval [{level}]: {command}"
        case ApprovalPending(outcome="filed", command=str()):
            return "· also waiting in wisp approvals pending and wisp-tui"
        case ApprovalSettled(via=str(via)):
            return f"· answered in {_ANSWERED_IN[via]}"
        case ApprovalDecided(decision="approved", scope=scope):
            return f"· approved ({scope})"
        case ApprovalDecided(decision="denied" | "timed-out" as decision):
            return f"· {decision.replace('-', ' ')}"
        case ApprovalDecided(decision=decision) if decision in _EARLIER_APPROVALS:
            return f"· {_EARLIER_APPROVALS[decision]}"
        case InquiryRequested(inquiry=inquiry, ways=ways) if "pending" in ways:
            return f"· waiting for the person: wisp questions answer {inquiry}"
        case PolicyDecision(verdict="denied", reason=reason):
            return f"· blocked by policy: {reason}"
        case ToolResult(use):
            return f"↳ {use.result.for_person()}"
        case CommandTyped(failure=str(failure)):
            return f"↳ error: {failure}"
        case CommandTyped(exit_status=int(status), stopped=stopped, seconds=seconds):
            ending = "stopped" if stopped else f"exit {status}"
            return f"↳ {ending} after {seconds:.1f} s"
        case Reasoning(phase="end", seconds=seconds):
            return f"· thought for {seconds:.1f} s"
        case Condensation(steps=steps) if steps:
            return f"· condensed the context: {', '.join(steps)}"
    return None
