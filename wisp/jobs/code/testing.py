"""The project's own tests, as the judge of a change that code made."""

from collections.abc import Collection
from pathlib import Path

import trio
from attrs import frozen

from wisp.approval.request import NotApproved
from wisp.base.text import counted, one_line, shorten
from wisp.condense.builds.findings import Finding
from wisp.condense.builds.reading import find_failures
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Command
from wisp.shell.shell import CommandRefused
from wisp.tools.checks import failing_tests, fewer_tests, judge
from wisp.tools.tool import CheckRun
from wisp.workspace.definitions import is_prose
from wisp.workspace.files import first_files, is_test
from wisp.workspace.usual_check import pytest_of, usual_check

_SECONDS = 120
_SHOWN_FAILURES = 3
_NOT_FOUND = 127


@frozen
class TestRun:
    line: str
    run: CheckRun
    failures: tuple[Finding, ...]

    @property
    def says_something(self) -> bool:
        """Whether it passed, or at least got as far as a test that did."""
        return self.run.passed or bool(self.run.tests and self.run.tests.passed)

    @property
    def verdict(self) -> str:
        """The result in a few words, such as "`pytest -q` fails: 2 of 40 tests"."""
        tests = self.run.tests
        if self.run.passed:
            return f"`{self.line}` passes" + (f" ({counted(tests.passed, 'test')})" if tests else "")
        if tests and tests.has_failures:
            failed = tests.failed + tests.errors
            return f"`{self.line}` fails: {failed:,} of {counted(failed + tests.passed, 'test')}"
        return f"`{self.line}` fails"

    @property
    def shown(self) -> Command:
        """The command with its first failures."""
        lines = [shorten(one_line(f"{one.location or ''} {one.message}".strip()), 160) for one in self.failures]
        lines = lines[:_SHOWN_FAILURES] or self.run.result.body.splitlines()[-_SHOWN_FAILURES:]
        return Command(self.line, self.run.result.exit_status, "\n".join(lines))

    def is_worse_than(self, before: "TestRun") -> bool:
        """Whether a test fails that did not before, or fewer tests ran."""
        if fewer_tests(before.run, self.run):
            return True
        if self.run.passed:
            return False
        if set(failing_tests(self.failures)) - set(failing_tests(before.failures)):
            return True
        had, has = before.run.tests, self.run.tests
        return before.run.passed or not had or not has or has.failed + has.errors > had.failed + had.errors


@frozen
class NoTests:
    why: str


async def run_the_tests(changed: Collection[str], context: JobContext) -> TestRun | NoTests:
    """Run the tests that cover these files. A refusal is a reason for doubt, and no error."""
    line = await trio.to_thread.run_sync(_test_line, changed, context.directory)
    if not line:
        return NoTests("wisp found no tests to run")
    await context.step(f"running {line}")
    try:
        result = await context.run_tests(line, seconds=_SECONDS)
    except (NotApproved, CommandRefused):
        return NoTests(f"`{line}` was not approved")
    if result.timed_out:
        return NoTests(f"`{line}` took over {_SECONDS} s")
    if result.exit_status == _NOT_FOUND:
        return NoTests(f"`{line}` needs a program that is not installed")

    def read() -> TestRun:
        run = judge(result, context.directory, False, None)
        return TestRun(line, run, () if run.passed else find_failures(result.body, context.directory))

    return await trio.to_thread.run_sync(read)


def _test_line(changed: Collection[str], top: Path) -> str | None:
    """Return the command that tests these files. For Python it is pytest, since `make test` often installs things."""
    code = [path for path in changed if not is_prose(Path(path))]
    if not code:
        return None
    has_pytests = any(path.endswith(".py") and is_test(path) for path in first_files(top))
    if has_pytests and any(path.endswith(".py") for path in code) and not any(path.endswith(".c") for path in code):
        return f"{pytest_of(top)} -q"
    return usual_check(top)
