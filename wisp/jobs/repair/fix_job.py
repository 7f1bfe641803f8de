"""Change the source until the project's tests pass."""

import re

import trio

from wisp.jobs.context import WritingContext
from wisp.jobs.repair.diagnose import NO_CHECK, check_meant
from wisp.jobs.report import fenced
from wisp.journal.outcomes import Command, Diff, Done, Finding, NotDone, Outcome, Place, Prose, Task
from wisp.journal.results import CheckResult
from wisp.tools.readable import code_map
from wisp.workspace.files import is_test


async def run(task: Task, context: WritingContext) -> Outcome:
    line = await trio.to_thread.run_sync(check_meant, task.in_full, context.directory)
    if not line:
        return NO_CHECK
    result = await context.call("fix", command=line)
    if not isinstance(result, CheckResult):
        return NotDone(result.for_person())
    notes = [Prose(f"Note: {note}", by_wisp=True) for note in result.notes]
    if not result.passed:
        return NotDone(result.cause, (*_hand_over(result), *notes))
    if not result.diff:
        if await _names_a_definition(task, context):  # Then it tells of a bug that no test shows.
            from wisp.jobs.change import change_job as change

            await context.step(f"{line} passes, so this is a change and no repair")
            return await change.run(task, context)
        return Done(f"`{line}` passes; nothing was changed.", tuple(notes), checked=f"`{line}` passes")
    checked = f"`{line}` fails without the change, and passes with it"
    return Done(
        f"`{line}` passes after this change:", (Diff(result.diff), *notes), changes=result.changes, checked=checked
    )


async def _names_a_definition(task: Task, context: WritingContext) -> bool:
    """Whether the request names something in the project's source, in a form that no plain word has."""
    names = re.findall(r"\b\w+(?=\()|\b\w*(?:_|[a-z][A-Z])\w*", task.in_full)
    if not names:
        return False
    code = await code_map(context.tools.place)
    return any(not is_test(symbol.file.path) for name in names for symbol in code.named(name))


def _hand_over(result: CheckResult) -> list[Finding]:
    """The failure, the likeliest functions and what was ruled out: all that a person would begin with."""
    findings: list[Finding] = [Command(result.command, result.exit_status, result.failure)]
    if result.suspects:
        findings.append(Prose("The likeliest places of the fault:", by_wisp=True))
        findings += [Place(each.path, each.line, each.lines, each.inside) for each in result.suspects]
    if result.suggestion:
        findings.append(Prose("This change passes, but only the check speaks for it.", by_wisp=True))
        findings.append(Diff(result.suggestion, applied=False))
    if result.tried:
        tried = fenced("\n".join(result.tried))
        findings.append(Prose(f"These changes did not help, and were taken back:\n{tried}", by_wisp=True))
    return findings
