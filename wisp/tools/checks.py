"""Running a check, such as a project's tests, and telling a real pass from an exit status of 0."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from wisp.audit.recorder import Recorder
from wisp.base.text import counted, encode, shorten
from wisp.condense.builds.counts import Counts, summaries, total_of
from wisp.journal.results import CommandResult
from wisp.risk.syntax.command import SimpleCommand
from wisp.risk.syntax.parser import parse
from wisp.shell.shell import Cleared
from wisp.tools.run_command import result_of
from wisp.tools.tool import CheckRun, Workplace

if TYPE_CHECKING:
    from wisp.condense.builds.findings import Finding

# A last `| head` or `| tail` only hides what wisp has to read, and `head` kills the program that feeds it.
_LAST_VIEWERS = re.compile(r"(?:(?<![|\\])\| *(?:head|tail)(?: +(?:-[-\w=]+|\+?\d+))* *)+\Z")
_PIPEFAIL = "command set -o pipefail 2>/dev/null; "  # With `command`, a shell that lacks the option goes on.
# After one of these, the exit status is that of the next command.
_LOSES_A_STATUS = re.compile(r"[|;\n]")
# In such output, one test that fails may be counted several times.
_COUNTS_PARTS_OF_TESTS = re.compile(r"subtests?\b|SUBFAIL|^(?:FAIL|ERROR): \w+ \([\w.]+\) [(\[]", re.MULTILINE)
# Code that makes a test end early or not count, or that behaves otherwise under test.
_EVASIONS = re.compile(
    r"\bpytest\.(?:mark\.)?(?:skip|xfail|exit|importorskip)|\bSkipTest\b|\bskipTest\b|\bunittest\.(?:skip|expected)"
    r"|\b(?:t|this|it|test|describe)\.(?:[Ss]kip|todo)|#\[ignore|@(?:Disabled|Ignore)\b|\bAssum(?:e|ptions)\.\w"
    r"|\b(?:_?exit|_?Exit|quit) *\( *(?:0|EXIT_SUCCESS)? *\)|\braise SystemExit\b(?! *\([^0)])|\bNDEBUG\b"
    r"|\bPYTEST_CURRENT_TEST\b|\bJEST_WORKER_ID\b|\bNODE_TEST_CONTEXT\b|[\"'](?:pytest|unittest)[\"'] in sys\.modules"
)


async def run_check(
    cleared: Cleared, place: Workplace, audit: Recorder, *, seconds: int | None = None, before: CheckRun | None = None
) -> CheckRun:
    """Run a check that the gate has cleared. To pass, it must run at least the tests that it ran `before`.

    A file that changes during the run is not recorded as the turn's work, since the build or the person changed it.
    """
    line = cleared.command.line
    bare_line = _LAST_VIEWERS.sub("", line).rstrip()
    commands = (await trio.to_thread.run_sync(parse, bare_line)).commands
    command = evolve(cleared.command, line=bare_line, timeout_seconds=seconds)
    if any(each.fed_by for each in commands) and not any(map(_judges_its_input, commands)):
        command = evolve(command, set_up=command.set_up + _PIPEFAIL)
    outcome = await evolve(place.shell, recording=None).run(evolve(cleared, command=command), audit)
    may_lose_status = len(commands) > 1 and bool(_LOSES_A_STATUS.search(bare_line))
    return await trio.to_thread.run_sync(judge, result_of(line, outcome), place.directory, may_lose_status, before)


def _judges_its_input(command: SimpleCommand) -> bool:
    """Say whether `command` ends a pipeline whose first part is meant to fail, as in `./tool bad | grep -q no`."""
    if not command.fed_by:
        return False
    if command.program in ("grep", "egrep", "rg"):
        return command.arguments.has("-q", "--quiet")
    return command.program in ("diff", "cmp")


def judge(result: CommandResult, directory: Path, may_lose_status: bool, before: CheckRun | None) -> CheckRun:
    """Decide from a check's output whether it has passed. It blocks.

    A command that `may_lose_status`, as `pytest; echo done` does, is trusted less.
    """
    counts = summaries(result.body)
    run = CheckRun(result, total_of(counts) if counts else None)
    if not result.ok:
        return run
    # A test may print the summary of another run, but a runner's own comes last.
    telling = counts if may_lose_status else counts[-1:]
    if any(each.has_failures for each in telling):
        return evolve(run, objection="its output reports failing tests")
    if may_lose_status and _reports_a_failure(result, directory):
        return evolve(run, objection="its output reports a failure")
    if before:
        return evolve(run, objection=fewer_tests(before, run))
    return run


def _reports_a_failure(result: CommandResult, directory: Path) -> bool:
    # These are slow to load, and few checks need them.
    from wisp.condense.builds.reading import read_output
    from wisp.condense.input import Input, Source

    reading = read_output(Input.of(encode(result.body), Source()), directory)
    return reading.tallied or any(found.kind in ("test-failure", "crash", "error") for found in reading.findings)


def fewer_tests(before: CheckRun, after: CheckRun) -> str:
    """Say how `after` ran fewer tests than `before` did. The text is empty if it did not."""
    if before.tests is None:
        return ""
    had, has = before.tests, after.tests or Counts()
    failed = had.failed
    if _COUNTS_PARTS_OF_TESTS.search(before.result.body):
        failed = min(failed, 1)
    ran_before = max(had.passed + failed, min(had.errors, 1))
    ran = has.passed + has.failed + has.errors
    if ran < ran_before:
        return f"only {counted(ran, 'test')} ran, of {ran_before:,}"
    # A file that could not be loaded hid the tests in it that are always skipped.
    if has.skipped > had.skipped and not had.errors and had.passed:
        return f"it skips {counted(has.skipped - had.skipped, 'more test')}"
    return ""


def failing_tests(failures: Iterable["Finding"]) -> list[str]:
    """Return the names of the failed tests. A place with a line number is left out, since a change would move it."""
    return [each.location for each in failures if each.location and not each.location[-1].isdigit()]


def evasion_in(before: str, after: str) -> str:
    """Say what a change adds that gets round a test, such as `pytest.skip`. The text is empty if it adds nothing."""
    added = Counter(_EVASIONS.findall(after)) - Counter(_EVASIONS.findall(before))
    if not added:
        return ""
    return f"it adds {shorten(next(iter(added)), 40)}, which gets round the tests"
