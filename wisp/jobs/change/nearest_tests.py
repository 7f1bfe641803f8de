"""Trying drafts in the project, and keeping the one that holds up."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

import trio
from attrs import define, field, frozen

from wisp.base.text import counted, shorten
from wisp.condense.builds.reading import find_failures
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.targets import Survey
from wisp.jobs.context import WritingContext
from wisp.jobs.repair.trials import require_that_it_is_gone
from wisp.journal.outcomes import Command as CommandFinding
from wisp.journal.outcomes import Diff, NotDone
from wisp.shell.shell import Cleared, Command, CommandRefused
from wisp.tools.checks import failing_tests, fewer_tests, run_check
from wisp.tools.edit_file import change_file
from wisp.tools.tool import CheckRun
from wisp.workspace.definitions import is_source
from wisp.workspace.diffs import patch
from wisp.workspace.files import is_test
from wisp.workspace.history import History
from wisp.workspace.transaction import transaction
from wisp.workspace.usual_check import usual_check

_TEST_SECONDS = 60
_MOST_TEST_FILES = 25
_NAMED_FAILURES = 3


@asynccontextmanager
async def trial(draft: Draft, context: WritingContext) -> AsyncIterator[None]:
    """Have the draft in its file for the length of the block."""
    tools = context.tools
    edit = await trio.to_thread.run_sync(draft.as_edit, context.directory)
    async with transaction(History.of(tools.place.home, context.directory), tools.audit) as edits:
        await change_file(draft.path, edit, tools)
        yield
    require_that_it_is_gone(edits, context.directory)


async def keep(draft: Draft, context: WritingContext) -> None:
    await context.edit(draft.path, await trio.to_thread.run_sync(draft.as_edit, context.directory))


def suggestion(draft: Draft) -> Diff:
    return Diff(f"--- a/{draft.path}\n+++ b/{draft.path}\n{patch(draft.before or '', draft.after)}", applied=False)


def python_of(directory: Path) -> str:
    """The project's own interpreter, if it has one."""
    for name in (".venv/bin/python", "venv/bin/python"):
        if (directory / name).exists():
            return name
    return "python3"


def pytest_of(directory: Path) -> str:
    """A trial may have the size and the second of the one before, so none may be left compiled."""
    for name in (".venv/bin/pytest", "venv/bin/pytest"):
        if (directory / name).exists():
            return f"PYTHONDONTWRITEBYTECODE=1 {name} -q -p no:cacheprovider"
    return "PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider"


def nearest_test_files(path: str, name: str, survey: Survey) -> list[str]:
    """The tests in the file's language that reach it, the nearest first: by name, by use, and then by imports."""
    code, suffix = survey.code, Path(path).suffix
    reaching = [path]
    for reached in reaching:
        reaching += [importer for importer in code.importers_of(reached) if importer not in reaching]
    using = [file.path for file in code.mentioning(name)] if name else []
    stem = Path(path).stem
    namesakes = [other for other in code.files if stem in Path(other).stem.replace(".", "_").split("_")]
    nearest = [*(other for other in namesakes if other in using), *namesakes, *using, *reaching]
    return [other for other in dict.fromkeys(nearest) if Path(other).suffix == suffix and holds_tests(other, survey)]


def holds_tests(path: str, survey: Survey) -> bool:
    """Unlike the helpers and fixtures that lie beside the tests."""
    if not is_test(path) or path not in survey.code.files:
        return False
    found = survey.code.files[path].definitions
    return any(one.kind == "section" or one.name.lower().startswith("test") for one in found)


@frozen
class TestResult:
    """What the tests say of a draft. `broken` names what failed only with it, and `passed` counts what passed."""

    run: CheckRun | None = None
    broken: str = ""
    passed: int | None = None


@define
class Tests:
    """The project's tests that are nearest to a file. With no `line`, it has none that wisp can run."""

    context: WritingContext
    line: str | None
    _cleared: Cleared | None = field(default=None, init=False)
    _before: CheckRun | None = field(default=None, init=False)

    @classmethod
    async def near(cls, path: str, name: str, survey: Survey, context: WritingContext) -> Self:
        """`name` is that of the definition that will change, if there is one."""
        return cls(context, await trio.to_thread.run_sync(_test_line, path, name, survey))

    async def run(self) -> CheckRun | None:
        """Run them on the files as they are. None if they may not run, or take too long."""
        place, audit = self.context.tools.place, self.context.tools.audit
        if self.line is None or "run_command" not in self.context.tools.tools:
            return None
        try:
            self._cleared = self._cleared or await place.shell.clear(Command(self.line, is_routine=True), audit)
        except CommandRefused:
            self.line = None
            return None
        return await run_check(self._cleared, place, audit, seconds=_TEST_SECONDS)

    async def before(self) -> CheckRun | None:
        """Their result without a draft. Call it outside a trial."""
        self._before = self._before or await self.run()
        return self._before

    async def try_out(self, draft: Draft) -> TestResult:
        if self.line is None:
            return TestResult()
        async with trial(draft, self.context):
            run = await self.run()
        return await self.judge(run)

    async def judge(self, after: CheckRun | None) -> TestResult:
        """Compare a run in a trial with one outside. To run fewer tests is as bad as to fail one."""
        if after is None:
            return TestResult()
        passed = after.tests.passed if after.tests else None
        before = await self.before()
        if before and after.passed and (fewer := fewer_tests(before, after)):
            return TestResult(after, broken=f"the tests: {fewer}")
        if after.passed:
            return TestResult(after, passed=passed)
        if before is None or before.result.timed_out or not (before.passed or (before.tests and before.tests.passed)):
            self.line = None  # They do not work here at all, so they say nothing of any draft.
            return TestResult()
        failures = [await trio.to_thread.run_sync(self._failures_in, run) for run in (before, after)]
        new = [name for name in failures[1] if name not in failures[0]]
        is_no_worse = before.tests and passed is not None and passed >= before.tests.passed and not before.passed
        if is_no_worse and not new:
            return TestResult(after, passed=passed)
        return TestResult(after, broken=", ".join(new[:_NAMED_FAILURES]) or "the tests")

    def _failures_in(self, run: CheckRun) -> list[str]:
        return failing_tests(find_failures(run.result.body, self.context.directory))


def _test_line(path: str, name: str, survey: Survey) -> str | None:
    top = survey.code.top
    if path.endswith(".py") and (files := nearest_test_files(path, name, survey)):
        return f"{pytest_of(top)} {shlex.join(files[:_MOST_TEST_FILES])}"
    if is_source(Path(path)) or Path(path).suffix in (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg"):
        return usual_check(top)
    return None


def tests_passed(result: TestResult) -> str:
    """The words for `Done.checked`, or nothing if no test ran."""
    if result.run is None:
        return ""
    if not result.run.passed:
        return "the tests that failed before fail still, and no others"
    if result.passed is None:
        return f"`{shorten(result.run.result.command, 60)}` passes"
    return f"{counted(result.passed, 'test')} passed"


def breaks_tests(draft: Draft, result: TestResult, directory: Path) -> NotDone:
    """The outcome when the best draft broke a test. It blocks."""
    assert result.run
    run = result.run.result
    found = find_failures(run.body, directory)[:_NAMED_FAILURES]
    output = "\n".join(shorten(f"{each.location or ''} {each.message}".strip(), 200) for each in found)
    return NotDone(
        f"the change breaks {result.broken}",
        (suggestion(draft), CommandFinding(run.command, run.exit_status, output)),
        remedy="if a test pins the old behaviour, change that test first",
    )


def joined(clauses: Sequence[str]) -> str:
    return "; ".join(filter(None, clauses))
