"""The `flaky_tests` condenser, which finds the tests whose outcome differs between runs."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import evolve, frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.base.wire import Malformed
from wisp.condense.builds.output import LONGEST_LINE, LONGEST_MESSAGE, unwrapped
from wisp.condense.builds.reported_tests import ReportedTest, by_test, outcomes
from wisp.condense.condenser import Call, CommandLine, Comparing, Condenser, Origin, Runnable
from wisp.condense.condenser_report import Report, fitting, quoted
from wisp.condense.input import Input, Source

_MOST_TESTS = 40
_NAME_EVERY_TEST = "have the runner name every test (pytest -v, go test -v, jest --verbose)"

_Outcome = Literal["pass", "fail"] | None
_OUTCOMES: dict[bool | None, _Outcome] = {True: "pass", False: "fail", None: None}
_MARKS = {"pass": "P", "fail": "F", None: "-"}


@frozen(kw_only=True)
class FlakyArguments(Runnable):
    paths: tuple[str, ...] | None = argument(
        "The paths of 2 to 10 saved runs, in place of command.", None, least=2, most=10
    )
    runs: int = argument("How many times to run command. Default: 3.", 3, least=2, most=10)

    def origins(self) -> tuple[Origin, ...]:
        if self.command is not None and self.paths is None:
            return (CommandLine(self.command, self.working_directory, self.runs),)
        if self.paths is not None and self.command is None:
            return tuple(map(self.saved_file, self.paths))
        raise Malformed("give exactly one of command and paths")


@frozen
class RunHistory:
    """One test's outcome in each run. It is None for a run that did not report the test."""

    name: str
    passes: int
    failures: int
    outcomes: tuple[_Outcome, ...]


@frozen
class Comparison:
    runs: int
    tests: int
    flaky: tuple[RunHistory, ...]
    always_failing: tuple[RunHistory, ...]
    more: int
    sources: tuple[Source, ...]
    truncated: bool
    exit_status: int | None = None
    timed_out: bool | None = None


async def flaky_tests(inputs: Sequence[Input], _: FlakyArguments, call: Call) -> Report:
    """Compare several runs, and list the tests that failed in some of them or in all."""
    if len(inputs) < 2:
        raise WispError("there is one run and nothing to compare it with; give 2 to 10 files, or a command")
    runs = []
    retried: set[str] = set()
    for given in inputs:
        run, its_retried = await call.compute(_read_run, given)
        runs.append(run)
        retried |= its_retried
    sources = tuple(given.source for given in inputs)
    notes = _notes(inputs, runs, retried)

    failing_names = {name for run in runs for name, passed in run.items() if not passed}
    failing = [_history(name, runs) for name in failing_names]
    failing.sort(key=lambda test: (not test.passes, -test.failures, test.name))
    shown = fitting(map(_masked, failing), _MOST_TESTS, beside=sources)
    more = len(failing) - len(shown)
    if more:
        notes.append(f"{counted(more, 'more failing test')} not shown; compare a part of the suite to see them")

    result = Comparison(
        runs=len(runs),
        tests=len(set().union(*runs)),
        flaky=tuple(test for test in shown if test.passes),
        always_failing=tuple(test for test in shown if not test.passes),
        more=more,
        sources=sources,
        truncated=any(source.truncated for source in sources),
    )
    if sources[0].command is not None:
        first_failure = next((source.exit_status for source in sources if source.exit_status), 0)
        result = evolve(result, exit_status=first_failure, timed_out=any(source.timed_out for source in sources))
    flaky = sum(test.passes > 0 for test in failing)
    headline = (
        f"{flaky} flaky, {len(failing) - flaky} always failing; {counted(result.tests, 'test')} in {len(runs)} runs"
    )
    return Report(headline, tuple(map(_row, shown)), result, tuple(notes))


def _read_run(given: Input) -> tuple[dict[str, bool], set[str]]:
    """Read whether each test passed, and which tests needed more than one try to."""
    retried: set[str] = set()

    def noted(outcome: ReportedTest) -> ReportedTest:
        if outcome.retry:
            retried.add(outcome.name)
        return outcome

    lines = (unwrapped(line)[:LONGEST_LINE] for line in given.lines() if line)
    passed = by_test(map(noted, outcomes(lines)))
    return passed, {name for name in retried if passed.get(name)}


def _notes(inputs: Sequence[Input], runs: Sequence[dict[str, bool]], retried: set[str]) -> list[str]:
    notes: list[str] = []
    for number, (run, given) in enumerate(zip(runs, inputs, strict=True), 1):
        notes += _check(number, run, given)
    silent = sum(not any(run.values()) for run in runs)
    if silent:
        notes.append(f"no passing test is named in {counted(silent, 'run')}; if some passed, {_NAME_EVERY_TEST}")
    if retried:
        named = quoted(", ".join(sorted(retried)), LONGEST_MESSAGE)
        notes.append(f"{counted(len(retried), 'test')} passed only when the runner tried again: {named}")
    return notes


def _check(number: int, run: dict[str, bool], given: Input) -> Iterator[str]:
    """Yield notes on a run that may be incomplete, and raise `WispError` for one that reports no test at all."""
    source = given.source
    label = f"run {number} ({source.path})" if source.path else f"run {number}"
    ended = "timed out" if source.timed_out else f"exited {source.exit_status}"
    if not run:
        subject = f"{label} {ended} and" if source.failed else label
        raise WispError(f"{subject} reports no test's outcome; {_NAME_EVERY_TEST}")
    if source.timed_out or (source.failed and all(run.values())):
        yield f"{label} {ended}, so some tests may be missing from it"
    yield from (f"{label}: {note}" for note in given.doubts)


def _history(name: str, runs: Sequence[dict[str, bool]]) -> RunHistory:
    passed = [run.get(name) for run in runs]
    return RunHistory(name, passed.count(True), passed.count(False), tuple(_OUTCOMES[each] for each in passed))


def _row(test: RunHistory) -> str:
    kind = "flaky" if test.passes else "failing"
    marks = "".join(_MARKS[outcome] for outcome in test.outcomes)
    return f"{kind}\t{marks}\t{test.name}"


def _masked(test: RunHistory) -> RunHistory:
    return RunHistory(quoted(test.name, LONGEST_MESSAGE), test.passes, test.failures, test.outcomes)


CONDENSER = Condenser(
    name="flaky_tests",
    title="Find flaky tests",
    description="Find the tests that pass in some runs and fail in others. Give a command to run several times, or the "
    "paths of saved runs. The runner must name every test, as pytest -v, go test -v and cargo test do. Uses no model.",
    arguments=FlakyArguments,
    run=Comparing(flaky_tests),
    session_prefix="flaky",
    failing_is_normal=True,
)
