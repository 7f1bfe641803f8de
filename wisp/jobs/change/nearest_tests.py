"""Running the project's tests that are nearest to a change, to see whether a draft breaks any."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

import trio
from attrs import define, evolve, field, frozen

from wisp.base.text import counted, shorten
from wisp.condense.builds.reading import find_failures
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.trial_edits import on_trial
from wisp.jobs.context import WritingContext
from wisp.journal import outcomes
from wisp.journal.outcomes import Diff, Done, NotDone, Outcome
from wisp.shell.shell import Cleared, Command, CommandRefused
from wisp.tools.checks import failing_tests, fewer_tests, run_check
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.diffs import patch
from wisp.workspace.files import is_test
from wisp.workspace.usual_check import usual_check

_TEST_SECONDS = 60
_MOST_TEST_FILES = 25
_NAMED_FAILURES, _LONGEST_COMMAND = 3, 40
_SETTINGS_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg")


@asynccontextmanager
async def trial(context: WritingContext, *drafts: Draft) -> AsyncIterator[None]:
    """Put the drafts, each of another file, in the project for the length of the block."""
    edits = {draft.path: await trio.to_thread.run_sync(draft.as_edit, context.directory) for draft in drafts}
    async with on_trial(edits, context.tools):
        yield


async def keep(draft: Draft, context: WritingContext) -> None:
    """Make the draft's change for good."""
    await context.edit(draft.path, await trio.to_thread.run_sync(draft.as_edit, context.directory))


def suggestion(draft: Draft) -> Diff:
    """Show a draft that was not kept."""
    return Diff(f"--- a/{draft.path}\n+++ b/{draft.path}\n{patch(draft.before or '', draft.after)}", applied=False)


def python_of(directory: Path) -> str:
    """Return the command that starts the project's Python. It blocks."""
    return _in_the_environment("python", directory) or "python3"


def pytest_of(directory: Path) -> str:
    """Return the command that starts the project's pytest. It blocks."""
    pytest = _in_the_environment("pytest", directory) or "pytest"
    # Two trials may have the same size and the same second, and Python would then run the first one's bytecode.
    return f"PYTHONDONTWRITEBYTECODE=1 {pytest} -q -p no:cacheprovider"


def _in_the_environment(program: str, directory: Path) -> str | None:
    for path in (f".venv/bin/{program}", f"venv/bin/{program}"):
        if (directory / path).exists():
            return path
    return None


def nearest_test_files(path: str, name: str, survey: Survey) -> list[str]:
    """Return the test files in the same language that may test `name` in this file, the nearest first.

    The nearest are named after the file, the next mention the name, and the rest import the file, however indirectly.
    """
    code = survey.code
    stem = Path(path).stem
    namesakes = [other for other in code.files if stem in Path(other).stem.replace(".", "_").split("_")]
    mentioning = [file.path for file in code.mentioning(name)] if name else []
    importing = [path]
    for reached in importing:  # The list grows as the loop goes.
        importing += [importer for importer in code.importers_of(reached) if importer not in importing]

    both = [other for other in namesakes if other in mentioning]
    nearest = dict.fromkeys([*both, *namesakes, *mentioning, *importing])
    same_language = [code.files.get(other) for other in nearest if Path(other).suffix == Path(path).suffix]
    return [file.path for file in same_language if file and holds_tests(file)]


def holds_tests(file: SourceFile) -> bool:
    """Whether a file has tests, unlike the helpers and fixtures that lie beside them."""
    return is_test(file.path) and any(is_a_test(definition) for definition in file.definitions)


def is_a_test(definition: Definition) -> bool:
    """Whether a definition in a test file is a test or a class of tests. A section is a call such as `it(...)`."""
    return definition.kind == "section" or definition.name.lower().startswith("test")


@frozen
class TestResult:
    """What the tests say of a draft. `run` is `None` if none ran, and `broken` names what fails only with the draft."""

    run: CheckRun | None = None
    broken: str = ""

    @property
    def summary(self) -> str:
        """Say which tests bear out a draft that broke none. The text is empty if none ran."""
        if self.run is None:
            return ""
        if not self.run.passed:
            return "the tests that failed before fail still, and no others"
        if self.run.tests is None:
            command = self.run.result.command
            return f"`{command}` passes" if len(command) <= _LONGEST_COMMAND else "the nearest tests pass"
        return f"{counted(self.run.tests.passed, 'test')} passed"


@define
class NearestTests:
    """The tests that a change must not break. `line` runs them, and is `None` if there are none that wisp can run."""

    context: WritingContext
    line: str | None
    _cleared: Cleared | None = field(default=None, init=False)
    _before: CheckRun | None = field(default=None, init=False)

    @classmethod
    async def of(cls, path: str, name: str, survey: Survey, context: WritingContext) -> Self:
        """Find the tests for a file. `name` is that of the definition that will change, if there is one."""
        return cls(context, await trio.to_thread.run_sync(_test_line, path, name, survey))

    async def run(self) -> CheckRun | None:
        """Run the tests on the files as they are. Return `None` if they may not be run."""
        tools = self.context.tools
        if self.line is None or "run_command" not in tools.tools:
            return None
        if self._cleared is None:
            try:
                self._cleared = await tools.place.shell.clear(Command(self.line, is_routine=True), tools.audit)
            except CommandRefused:
                self.line = None
                return None
        return await run_check(self._cleared, tools.place, tools.audit, seconds=_TEST_SECONDS)

    async def before(self) -> CheckRun | None:
        """Return the tests' result without any draft. The first call must be made outside a trial."""
        if self._before is None:
            self._before = await self.run()
        return self._before

    async def try_out(self, *drafts: Draft) -> TestResult:
        """Run the tests with these drafts in the project."""
        if self.line is None:
            return TestResult()
        async with trial(self.context, *drafts):
            run = await self.run()
        return await self.judge(run)

    async def judge(self, after: CheckRun | None) -> TestResult:
        """Compare a run in a trial with one outside. To run fewer tests is as bad as to fail one."""
        if after is None:
            return TestResult()
        before = await self.before()
        if after.passed:
            fewer = fewer_tests(before, after) if before else ""
            return TestResult(after, broken=f"the tests: {fewer}" if fewer else "")
        if before is None or not _works_here(before):
            self.line = None  # Then they say nothing of any draft.
            return TestResult()

        failed_before = await trio.to_thread.run_sync(self._failures_in, before)
        failed_after = await trio.to_thread.run_sync(self._failures_in, after)
        new_failures = [name for name in failed_after if name not in failed_before]
        if new_failures:
            return TestResult(after, broken=", ".join(new_failures[:_NAMED_FAILURES]))
        if not before.passed and before.tests and after.tests and after.tests.passed >= before.tests.passed:
            return TestResult(after)
        return TestResult(after, broken="the tests")

    def _failures_in(self, run: CheckRun) -> list[str]:
        return failing_tests(find_failures(run.result.body, self.context.directory))


def _works_here(run: CheckRun) -> bool:
    """Whether a run of the tests ended in time, and at least one test passed."""
    if run.result.timed_out:
        return False
    return run.passed or bool(run.tests and run.tests.passed)


def _test_line(path: str, name: str, survey: Survey) -> str | None:
    top = survey.code.top
    if path.endswith(".py"):
        files = nearest_test_files(path, name, survey)
        if files:
            return f"{pytest_of(top)} {shlex.join(files[:_MOST_TEST_FILES])}"
    if is_source(Path(path)) or path.endswith(_SETTINGS_SUFFIXES):
        return usual_check(top)
    return None


async def keep_unless_broken(draft: Draft, done: Done, tests: NearestTests) -> Outcome:
    """Keep a draft that needs no probe, and add the tests' result to what `done` says was checked."""
    result = await tests.try_out(draft)
    if result.broken:
        return await breaks_tests(draft, result, tests.context)
    await keep(draft, tests.context)
    return evolve(done, checked=joined([done.checked, result.summary]))


async def breaks_tests(draft: Draft, result: TestResult, context: WritingContext) -> NotDone:
    """Return the outcome for a best draft that broke a test."""
    assert result.run
    run = result.run.result
    findings = (suggestion(draft), outcomes.Command(run.command, run.exit_status, await failure_lines(result, context)))
    remedy = "say more exactly what should change"
    if result.run.tests and result.run.tests.failed:  # Otherwise it is the build that failed.
        remedy += ", or if a test pins the old behaviour, change that test first"
    return NotDone(f"the change breaks {result.broken}", findings, remedy=remedy)


async def failure_lines(result: TestResult, context: WritingContext) -> str:
    """Return a line for each of the first failures of a run."""
    assert result.run
    failures = await trio.to_thread.run_sync(find_failures, result.run.result.body, context.directory)
    lines = [shorten(f"{each.location or ''} {each.message}".strip(), 200) for each in failures[:_NAMED_FAILURES]]
    return "\n".join(lines)


def joined(clauses: Sequence[str]) -> str:
    """Join the clauses that are not empty."""
    return "; ".join(clause for clause in clauses if clause)
