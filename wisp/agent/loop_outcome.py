"""Judge work that the model drove itself, by its calls and the checks of its reply, and never by its own word."""

from collections.abc import Sequence

from wisp.agent.checks.verification import Checks
from wisp.agent.citations import Support
from wisp.base.text import counted
from wisp.journal.calls import ToolUse
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.journal.results import CheckResult, Failed, FileChange, JobResult, Refused, Result


def outcome_of_loop(calls: Sequence[ToolUse], checks: Checks, support: Support) -> Outcome:
    """Return the outcome of the model's own `calls` and its reply. Trouble counts if no later call made up for it."""
    findings = support.places
    changes = _kept_changes(calls)
    refusal = _standing_refusal(calls)
    if refusal:
        return NotDone(refusal.cause, findings, changes=changes, refused=True)
    last_result = calls[-1].result if calls else None
    match last_result:
        case CheckResult(passed=False) as check:
            return NotDone(check.for_person(), findings, changes=changes)
        case JobResult(job, "not-done"):
            return NotDone(f"the job {job} was not done", findings, changes=changes)
        case JobResult(job, "unsure"):
            return Unsure("", findings, changes=changes, doubt=f"the job {job} was unsure")
        case Failed(message) if not any(use.was_done for use in calls):
            return NotDone(message, findings, changes=changes)
        case Failed(message):
            return Unsure("", findings, changes=changes, doubt=f"the last call failed: {message}")
    doubt = checks.unsupported or checks.cited or support.doubt
    if doubt:
        return Unsure("", findings, changes=changes, doubt=doubt)
    if not calls:
        return Done("", findings, checked="nothing: this is the model's own word")
    return Done("", findings, changes=changes, checked=f"the reply against {counted(len(calls), 'call')}")


def _standing_refusal(calls: Sequence[ToolUse]) -> Refused | None:
    """Return the last refusal, unless a later call of the same tool was allowed."""
    refusals: dict[str, Refused] = {}
    for use in calls:
        if isinstance(use.result, Refused):
            refusals[use.call.name] = use.result
        elif use.was_done:
            refusals.pop(use.call.name, None)
    return next(reversed(refusals.values()), None)


def _kept_changes(calls: Sequence[ToolUse]) -> tuple[FileChange, ...]:
    kept: list[FileChange] = []
    for use in calls:
        match use.result:
            case FileChange() as change:
                kept.append(change)
            case JobResult(changes=changes):
                kept += changes
            case CheckResult(changes=changes, undone=undone):
                if undone:
                    kept.clear()
                kept += changes
    return tuple(kept)


def outcome_of_check(result: Result) -> Outcome:
    """Return the outcome of the command that had to pass by the end of the turn."""
    if isinstance(result, CheckResult) and result.passed:
        return Done("", changes=result.changes, checked=f"`{result.command}` passes")
    return NotDone(result.for_person(), refused=isinstance(result, Refused))
