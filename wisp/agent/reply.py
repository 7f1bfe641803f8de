"""A finished turn. All that it says of the work is folded from the journal, and never from the model's word."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from attrs import field, frozen

from wisp.agent.checks.verification import Checks
from wisp.agent.citations import Citation
from wisp.audit.entry import AuditEntry
from wisp.audit.events.turns import Usage
from wisp.base.text import one_line, shorten
from wisp.facts.fact import Fact
from wisp.journal.calls import Decision, ToolUse
from wisp.journal.outcomes import Outcome, Verdict, overall_verdict
from wisp.journal.results import CheckResult, FileChange, Refused

T_co = TypeVar("T_co", covariant=True)

_NAMED_TOOLS = 6


@frozen
class Reply(Generic[T_co]):
    """`output` is the text as data, if a schema was given. `truncated` means that the model ran out of room.

    `facts` are those that the turn recorded and that are still in force. `context_note` says that condensing missed its
    target. `audit` has the turn's own lines of the audit log. `evidence` is what the text rests on, and
    `doubt` says why it rests on nothing. `outcomes` has one for each task of the request. `notes` say what was
    checked, and give any verdict that the text does not.
    """

    turn: int
    text: str
    output: T_co
    calls: tuple[ToolUse, ...]
    ran: str | None
    truncated: bool
    seconds: float
    usage: Usage | None
    checks: Checks
    condensed: bool
    context_note: str | None
    facts: tuple[Fact, ...]
    audit: tuple[AuditEntry, ...] = field(repr=False)
    evidence: tuple[Citation, ...] = ()
    doubt: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of the turn's tasks: `done`, `unsure` or `not-done`."""
        return overall_verdict(self.outcomes)

    @property
    def check(self) -> CheckResult | None:
        """The last check of the turn, if it had one and that came to a verdict."""
        last = next((use.result for use in reversed(self.calls) if use.call.name == "fix"), None)
        return last if isinstance(last, CheckResult) else None

    @property
    def changes(self) -> tuple[FileChange, ...]:
        """The edits that the turn made and kept."""
        last = self.calls[-1].result if self.calls else None
        if isinstance(last, CheckResult) and last.undone:
            return last.changes
        return tuple(each for outcome in self.outcomes for change in outcome.changes for each in change.all)

    @property
    def refusals(self) -> tuple[Decision, ...]:
        """What the approver turned down, once each."""
        decisions = (decision for use in self.calls for decision in use.decisions if decision.is_refusal)
        return tuple({(decision.command, decision.line): decision for decision in decisions}.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the text, a line each."""
        return tuple(filter(None, (self.checks.cited, self.checks.unsupported, self.doubt, self.context_note)))


def ran_line(calls: Sequence[ToolUse], reply: str, tools: Iterable[str]) -> str | None:
    """Such as `ran: read_file ×2 · run_command (1 failed)`. With no calls, only a reply that names a tool gets one."""
    if not calls:
        return "ran: no tools" if any(re.search(rf"\b{re.escape(tool)}\b", reply) for tool in tools) else None
    endings: dict[str, Counter[str]] = {}
    for use in calls:
        endings.setdefault(use.call.name, Counter())[_ending(use)] += 1
    parts = [_tally(tool, counts) for tool, counts in endings.items()]
    more = [f"+{len(parts) - _NAMED_TOOLS} more"] if len(parts) > _NAMED_TOOLS else []
    return "ran: " + " · ".join(parts[:_NAMED_TOOLS] + more)


def _ending(use: ToolUse) -> str:
    if isinstance(use.result, Refused):
        return "denied" if use.result.by == "policy" else "declined"
    return "ok" if use.result.ok else "failed"


def _tally(tool: str, counts: Counter[str]) -> str:
    times = f" ×{counts.total()}" if counts.total() > 1 else ""
    troubles = ", ".join(f"{counts[kind]} {kind}" for kind in ("failed", "denied", "declined") if counts[kind])
    return f"{one_line(shorten(tool, 40))}{times}" + (f" ({troubles})" if troubles else "")
