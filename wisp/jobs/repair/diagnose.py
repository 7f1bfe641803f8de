"""Gathering the evidence on a check that fails: its output, the lines that its tests run, and what changed lately."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.jobs.job import Project, is_in_git
from wisp.jobs.repair.failures import Failure, count_failures, read_failures
from wisp.jobs.repair.suspect_code import SuspectCode
from wisp.jobs.repair.suspects import Evidence, Line, Span, Suspect, rank
from wisp.jobs.repair.traced_run import Selection, Trace, run_traced
from wisp.jobs.repair.trials import time_limit
from wisp.journal.outcomes import NotDone, Place
from wisp.shell.shell import Cleared, Command
from wisp.tools.readable import code_map
from wisp.tools.tool import CheckRun, ToolContext
from wisp.workspace.code_map import CodeMap
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown
from wisp.workspace.usual_check import is_a_usual_check, usual_check

NO_CHECK = NotDone(
    "wisp cannot tell how this project is tested", remedy="name the command, as in wisp fix -- make test"
)

_QUOTED = re.compile(r"`([^`\n]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'")
# A word such as `test_split` or `SplitTest`, but not `test`, `tests` or `testing`.
_NAME_OF_A_TEST = re.compile(r"(?i)\Btest|test(?!s?\b|ing\b)")
_TRACING_SECONDS = 8
_COULD_NOT_START = (126, 127)  # A shell's exit statuses.
_MOST_SUSPECTS = 16
_FEWEST_TESTS_THAT_PIN_A_FUNCTION = 3
_TRACED_SUFFIXES = (".py", ".js", ".cjs", ".mjs")
# The weight of a change since each commit. What is not committed yet is a likelier cause than the last commit.
_WEIGHT_SINCE = {"HEAD~1": 0.4, "HEAD": 1.0}
_DIFF_PLACE = re.compile(r"^\+\+\+ b/(?P<path>[^\t\n]+)|^@@ \S+ \+(?P<first>\d+)(?:,(?P<count>\d+))? @@", re.MULTILINE)


@frozen
class Diagnosis:
    """What is known of a failed run.

    `count` is what `count_failures` gives. `selection` runs the failing tests alone, where wisp can do that.
    """

    code: CodeMap
    evidence: Evidence
    count: float
    suspects: tuple[Suspect, ...]
    selection: Selection | None
    uncommitted_diff: str = ""

    @property
    def failing_traces(self) -> list[Trace]:
        return [trace for trace in self.evidence.traces if trace.outcome == "failed"]

    @property
    def has_one_example(self) -> bool:
        """Whether a single test of a whole suite shows the fault."""
        return self.count == 1 and self.has_a_suite

    @property
    def has_a_suite(self) -> bool:
        """Whether other tests pass beside those that fail."""
        return any(trace.outcome == "passed" for trace in self.evidence.traces)

    def is_thinly_tested(self, span: Span) -> bool:
        """Whether the project has a suite, and few of its tests run this code."""
        tests = [trace for trace in self.evidence.traces if trace.outcome and _lines_run(trace, span)]
        return self.has_a_suite and len(tests) < _FEWEST_TESTS_THAT_PIN_A_FUNCTION

    def is_newly_edited(self, suspect: Suspect) -> bool:
        """Whether a suspect is among a few files' changes that are not committed."""
        return suspect.evidence["changed"] > _WEIGHT_SINCE["HEAD~1"]

    def was_committed(self, path: str, line: str) -> bool:
        """Whether the last commit had this line in this file, and an edit since has taken it out."""
        of_the_file = self.uncommitted_diff.partition(f"\n+++ b/{path}")[2].partition("\ndiff --git ")[0]
        return f"\n-{line}\n" in of_the_file

    def failure_for(self, suspect: Suspect | None = None) -> Failure:
        """Return the first failure whose stack passes through the suspect, or else the first of all."""
        if suspect:
            for failure in self.evidence.failures:
                if set(failure.stack).intersection(suspect.span.lines):
                    return failure
        return self.evidence.failures[0]

    def code_of(self, suspect: Suspect, most_lines: int) -> SuspectCode:
        """Return a suspect's code for a model. The lines at fault are among those that its failure's own test ran."""
        likeliest: Sequence[int] = suspect.lines
        test = self.failure_for(suspect).name
        for trace in self.failing_traces:
            if trace.test == test:
                ran = _lines_run(trace, suspect.span)
                likeliest = [number for number in suspect.lines if number in ran] or suspect.lines
        return SuspectCode.of(self.code.files[suspect.span.path], suspect.span, likeliest, most_lines)

    def place_of(self, suspect: Suspect) -> Place:
        """Return a suspect's likeliest line, labelled with its name and with the reasons to suspect it."""
        span, line = suspect.span, suspect.lines[0]
        parts = [span.name, ", ".join(self._reasons(suspect))]
        text = as_shown(self.code.files[span.path].lines[line - 1])
        return Place(span.path, line, (text,), ": ".join(part for part in parts if part))

    def _reasons(self, suspect: Suspect) -> list[str]:
        reasons = []
        if suspect.evidence["stack"] == 1:
            reasons.append("the error is raised here")
        elif suspect.evidence["stack"]:
            reasons.append("it is in the stack")
        path, line = suspect.span.path, suspect.lines[0]
        outcomes = [trace.outcome for trace in self.evidence.traces if line in trace.lines.get(path, ())]
        if "failed" in outcomes:
            failing, passing = outcomes.count("failed"), outcomes.count("passed")
            reasons.append(f"run by {failing} failing and {counted(passing, 'passing test')}")
        elif suspect.evidence["called"] and not reasons:
            reasons.append("the test uses it")
        if suspect.evidence["changed"]:
            reasons.append("changed lately")
        return reasons


def _lines_run(trace: Trace, span: Span) -> frozenset[int]:
    return trace.lines.get(span.path, frozenset()).intersection(range(span.first, span.last + 1))


def check_meant(words: str, directory: Path) -> str | None:
    """Return the test, build or lint command that `words` quote, or else the project's usual tests. It blocks."""
    for quoted in _QUOTED.finditer(words):
        line = "".join(quoted.groups(""))
        if is_a_usual_check(line, directory):
            return line
    return usual_check(directory)


async def diagnose(run: CheckRun, check: Cleared, tools: ToolContext, request: str) -> Diagnosis:
    """Find the suspects for `run`, which has failed. If `request` names failing tests, only those count."""
    code = await code_map(tools.place)
    failures = await trio.to_thread.run_sync(read_failures, run, code)
    count = await trio.to_thread.run_sync(count_failures, run, code)
    if run.result.exit_status in _COULD_NOT_START:  # None of the project's code is to blame for that.
        return Diagnosis(code, Evidence(failures, [], {}), count, (), None)
    traces = await _trace_tests(run, check, tools, code)
    diffs = await _recent_diffs(tools, code)
    evidence = _only_the_named_tests(Evidence(failures, traces, _weights_in(diffs, code), request))
    suspects = await trio.to_thread.run_sync(rank, code, evidence)
    selection = _select_failing(failures, traces, code)
    return Diagnosis(code, evidence, count, tuple(suspects[:_MOST_SUSPECTS]), selection, diffs.get("HEAD", ""))


async def _trace_tests(run: CheckRun, check: Cleared, tools: ToolContext, code: CodeMap) -> list[Trace]:
    """Run the check again, and return the lines that each test runs."""
    if not any(path.endswith(_TRACED_SUFFIXES) and not is_test(path) for path in code.files):
        return []
    seconds = time_limit(run)
    if not run.result.timed_out:
        seconds += _TRACING_SECONDS
    test_files = [path for path in code.files if is_test(path)]

    async def traces_of(selection: Selection) -> list[Trace]:
        _, traces = await run_traced(
            check, tools, selection, seconds=seconds, tracing_seconds=_TRACING_SECONDS, test_files=test_files
        )
        return traces

    traces = await traces_of(Selection())
    # In a long suite, a test may fail after the time for tracing has run out. Python can run such tests alone.
    too_late = tuple(trace.test for trace in traces if trace.outcome == "failed" and not trace.lines)
    if too_late and _are_of_python(traces):
        in_time = [trace for trace in traces if trace.test not in too_late]
        return in_time + await traces_of(Selection(only=too_late))
    return traces


def _are_of_python(traces: Sequence[Trace]) -> bool:
    return any(path.endswith(".py") for trace in traces for path in trace.lines)


def _select_failing(failures: Sequence[Failure], traces: Sequence[Trace], code: CodeMap) -> Selection | None:
    """Return the part of the suite that has the failing tests. It is `None` if that would save nothing."""
    failing = [trace for trace in traces if trace.outcome == "failed"]
    if not failing or not any(trace.outcome == "passed" for trace in traces):
        return None
    if _are_of_python(failing):
        return Selection(only=tuple(trace.test for trace in failing))

    # In JavaScript, only whole files of tests can be left out.
    failing_files = set()
    for failure in failures:
        if failure.test_place is None:
            return None
        failing_files.add(failure.test_place[0])
    left_out = []
    for path, file in code.files.items():
        has_tests = is_test(path) and any(definition.kind == "section" for definition in file.definitions)
        if has_tests and path not in failing_files and not code.importers_of(path):
            left_out.append(path)
    return Selection(left_out=tuple(left_out)) if left_out else None


def _only_the_named_tests(evidence: Evidence) -> Evidence:
    """Keep the evidence on the failing tests that the request names, or all of it if the request names none."""
    named = {word for word in re.findall(r"\w+", evidence.request) if _NAME_OF_A_TEST.search(word)}

    def is_named(test: str) -> bool:
        return not named.isdisjoint(re.findall(r"\w+", test))

    failures = [failure for failure in evidence.failures if is_named(failure.name)]
    if not failures:
        return evidence
    traces = [trace for trace in evidence.traces if trace.outcome != "failed" or is_named(trace.test)]
    return evolve(evidence, failures=failures, traces=traces)


async def _recent_diffs(tools: ToolContext, code: CodeMap) -> dict[str, str]:
    """Return what has changed since each of the last commits."""
    diffs: dict[str, str] = {}
    if await trio.to_thread.run_sync(is_in_git, Project(code.top)):
        for commit in _WEIGHT_SINCE:
            command = Command(f"git diff --unified=0 --relative --dst-prefix=b/ {commit} --", private=True)
            with suppress(WispError):
                diffs[commit] = (await tools.place.shell.run(command, tools.audit)).stdout.text
    return diffs


def _weights_in(diffs: dict[str, str], code: CodeMap) -> dict[Line, float]:
    """Return a weight for each changed line of source. The more files a change has, the less it says of each."""
    weights: dict[Line, float] = {}
    for commit, diff in diffs.items():
        weight, changed = _WEIGHT_SINCE[commit], _lines_in(diff)
        lines = [(path, number) for path, number in changed if path in code.files and not is_test(path)]
        file_count = len({path for path, _ in lines})
        for line in lines:
            weights[line] = max(weights.get(line, 0), weight / math.sqrt(file_count))
    return weights


def _lines_in(diff: str) -> list[Line]:
    """Return the lines of a diff's new side. Where lines were only removed, it is the one before the gap."""
    lines, path = [], ""
    for place in _DIFF_PLACE.finditer(diff):
        if place["path"]:
            path = place["path"]
        else:
            first, count = int(place["first"]), max(1, int(place["count"] or 1))
            lines += [(path, number) for number in range(first, first + count)]
    return lines
