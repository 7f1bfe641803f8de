"""The reply that a caller gets. Its account of the work comes from the journal, and not from what the model says."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from attrs import field, frozen

from wisp.agent.checks.verification import Checks
from wisp.agent.citations import Citation
from wisp.audit.entry import AuditEntry
from wisp.base.text import one_line, shorten
from wisp.facts.fact import Fact
from wisp.journal.calls import Decision, ToolUse
from wisp.journal.outcomes import Outcome, Verdict, overall_verdict
from wisp.journal.results import CheckResult, FileChange, Refused
from wisp.journal.usage import Usage

T_co = TypeVar("T_co", covariant=True)

_NAMED_TOOLS = 6
_LONGEST_TOOL_NAME = 40


@frozen(kw_only=True)
class Reply(Generic[T_co]):
    """A finished turn."""

    turn: int
    text: str
    output: T_co  # The text as data, if a schema was given.
    truncated: bool  # Whether the model ran out of room.
    seconds: float
    usage: Usage | None

    outcomes: tuple[Outcome, ...]  # One for each task of the request.
    notes: tuple[str, ...]  # What was checked, and any verdict that the text does not give.
    calls: tuple[ToolUse, ...]
    ran: str | None  # A line that counts the calls.

    checks: Checks  # What comparing the text with the calls has found.
    evidence: tuple[Citation, ...]  # The lines of tool output that support the text.
    doubt: str | None  # Set if no output supports the text, and says why.

    condensed: bool  # Whether older turns left the context to make room.
    context_note: str | None  # It says so if the context could not be brought down to its target.
    facts: tuple[Fact, ...] = ()  # Those that the turn recorded and that are still in force.
    audit: tuple[AuditEntry, ...] = field(default=(), repr=False)  # The turn's lines of the audit log.

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of the turn's tasks: `done`, `unsure` or `not-done`."""
        return overall_verdict(self.outcomes)

    @property
    def check(self) -> CheckResult | None:
        """The last check of the turn, if it had one and that came to a verdict."""
        for use in reversed(self.calls):
            if use.call.name == "fix":
                return use.result if isinstance(use.result, CheckResult) else None
        return None

    @property
    def changes(self) -> tuple[FileChange, ...]:
        """The edits that the turn made and kept."""
        last = self.calls[-1].result if self.calls else None
        if isinstance(last, CheckResult) and last.undone:
            return last.changes
        kept: list[FileChange] = []
        for outcome in self.outcomes:
            for change in outcome.changes:
                kept += change.all
        return tuple(kept)

    @property
    def refusals(self) -> tuple[Decision, ...]:
        """What the approver turned down, once each."""
        refused = {}
        for use in self.calls:
            for decision in use.decisions:
                if decision.is_refusal:
                    refused[decision.command, decision.line] = decision
        return tuple(refused.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the text, a line each."""
        reasons = (self.checks.cited, self.checks.unsupported, self.doubt, self.context_note)
        return tuple(reason for reason in reasons if reason)


def ran_line(calls: Sequence[ToolUse], reply: str, tools: Iterable[str]) -> str | None:
    """Return a line such as `ran: read_file ×2 · run_command (1 failed)`.

    With no calls there is a line only if the reply names one of `tools`, and so may seem to have used it.
    """
    if not calls:
        names_a_tool = any(re.search(rf"\b{re.escape(tool)}\b", reply) for tool in tools)
        return "ran: no tools" if names_a_tool else None
    endings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for use in calls:
        endings[use.call.name][_ending(use)] += 1
    parts = [_tally(tool, counts) for tool, counts in endings.items()]
    if len(parts) > _NAMED_TOOLS:
        parts = [*parts[:_NAMED_TOOLS], f"+{len(parts) - _NAMED_TOOLS} more"]
    return "ran: " + " · ".join(parts)


def _ending(use: ToolUse) -> str:
    if isinstance(use.result, Refused):
        return "denied" if use.result.by == "policy" else "declined"
    return "ok" if use.result.ok else "failed"


def _tally(tool: str, endings: Counter[str]) -> str:
    text = one_line(shorten(tool, _LONGEST_TOOL_NAME))
    if endings.total() > 1:
        text += f" ×{endings.total()}"
    troubles = [f"{endings[kind]} {kind}" for kind in ("failed", "denied", "declined") if endings[kind]]
    if troubles:
        text += f" ({', '.join(troubles)})"
    return text
