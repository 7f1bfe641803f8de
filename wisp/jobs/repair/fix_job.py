"""The `fix` job: change the source until the project's tests pass, or else hand over what is known."""

from functools import partial

import trio
from attrs import evolve

from wisp.jobs.change.change_request import Request
from wisp.jobs.context import WritingContext
from wisp.jobs.job import AnotherJob
from wisp.jobs.known_requests import chances_of
from wisp.jobs.repair.diagnose import NO_CHECK, check_meant
from wisp.jobs.repair.repair_loop import repair
from wisp.jobs.report import fenced
from wisp.journal.outcomes import Command, Diff, Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.journal.results import CheckResult
from wisp.tools import fix
from wisp.tools.readable import code_map
from wisp.tools.tool import ToolContext
from wisp.workspace.files import is_test

_CHANCE_OF_A_CHANGE = 0.2


async def run(task: Task, context: WritingContext) -> Outcome:
    line = await trio.to_thread.run_sync(check_meant, task.in_full, context.directory)
    if not line:
        if await _tells_of_a_bug(task, context):  # Then the request says what is wrong, and needs no tests.
            raise AnotherJob("change")
        return NO_CHECK
    result = await _call_fix(line, context)
    notes = [Prose(f"Note: {note}", by_wisp=True) for note in result.notes]
    if not result.passed:
        return NotDone(result.cause, (*_hand_over(result), *notes))
    if result.diff:
        checked = f"`{line}` fails without the change, and passes with it"
        findings: tuple[Finding, ...] = (Diff(result.diff), *notes)
        return Done(f"`{line}` passes after this change:", findings, changes=result.changes, checked=checked)
    if await _tells_of_a_bug(task, context):  # Then the request tells of a bug that no test shows.
        raise AnotherJob("change")
    summary = f"`{line}` passes; nothing was changed."
    if line in task.in_full:
        return Done(summary, tuple(notes), checked=f"`{line}` passes")
    return Unsure(summary, tuple(notes), doubt="no test shows what you mean; name the command that fails, or the code")


async def _call_fix(line: str, context: WritingContext) -> CheckResult:
    """Do the work of the `fix` tool. The failure and the suspects are kept at once, in case the job is stopped."""

    def keep_for_a_stop(diagnosed: CheckResult) -> None:
        context.found(*_hand_over(diagnosed))

    async def work(tools: ToolContext) -> CheckResult:
        return await fix.run(line, evolve(tools, repair=partial(repair, on_diagnosis=keep_for_a_stop)))

    return await context.work_as_call("fix", {"command": line}, work)


async def _tells_of_a_bug(task: Task, context: WritingContext) -> bool:
    """Whether the request says what is wrong: it reads much like a change, or names something in the source."""
    if "change" in context.passed_on_by or chances_of(task.words)["change"] >= _CHANCE_OF_A_CHANGE:
        return True
    names = Request(task.in_full).names
    if not names:
        return False
    code = await code_map(context.tools.place)
    return any(not is_test(symbol.file.path) for name in names for symbol in code.named(name))


def _hand_over(result: CheckResult) -> list[Finding]:
    """Return what a person needs to go on: the failure, the likeliest functions, and what was ruled out."""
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
