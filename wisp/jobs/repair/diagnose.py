"""Gathering the evidence on a check that fails: its output, what its tests run, and what changed lately."""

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
from wisp.jobs.repair.suspects import Evidence, Line, Suspect, rank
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
_TRACING_SECONDS = 8
_COULD_NOT_START = (126, 127)
_MOST_SUSPECTS = 16
_TRACED = (".py", ".js", ".cjs", ".mjs")
# What is not committed yet is a likelier cause than the last commit.
_RECENT = {"HEAD~1": 0.4, "HEAD": 1.0}
_DIFF_PLACE = re.compile(r"^\+\+\+ b/(?P<path>[^\t\n]+)|^@@ \S+ \+(?P<first>\d+)(?:,(?P<count>\d+))? @@", re.MULTILINE)


@frozen
class Diagnosis:
    """What is known of a failed run. `selection` has the failing tests alone, where wisp can run them so."""

    code: CodeMap
    evidence: Evidence
    count: float
    suspects: tuple[Suspect, ...]
    selection: Selection | None

    def failure_for(self, suspect: Suspect | None = None) -> Failure:
        """The failure that says most about a suspect."""
        lines = set(suspect.span.lines) if suspect else set()
        failures = self.evidence.failures
        return next((failure for failure in failures if lines.intersection(failure.stack)), failures[0])

    def place_of(self, suspect: Suspect) -> Place:
        """A suspect's likeliest line, labelled with its name and with what speaks against it."""
        span, line = suspect.span, suspect.lines[0]
        label = ": ".join(filter(None, [span.name, ", ".join(self._reasons(suspect))]))
        return Place(span.path, line, (as_shown(self.code.files[span.path].lines[line - 1]),), label)

    def _reasons(self, suspect: Suspect) -> list[str]:
        reasons = []
        if suspect.evidence["stack"]:
            reasons.append("the error is raised here" if suspect.evidence["stack"] == 1 else "it is in the stack")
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


def check_meant(words: str, directory: Path) -> str | None:
    """The test, build or lint command that `words` quote, or else the project's usual tests. It blocks."""
    for quoted in _QUOTED.finditer(words):
        line = next(filter(None, quoted.groups()))
        if is_a_usual_check(line, directory):
            return line
    return usual_check(directory)


async def diagnose(run: CheckRun, check: Cleared, tools: ToolContext, request: str) -> Diagnosis:
    """Find the suspects for `run`, which has failed. If `request` names failing tests, it keeps to those."""
    code = await code_map(tools.place)
    failures = await trio.to_thread.run_sync(read_failures, run, code)
    count = await trio.to_thread.run_sync(count_failures, run, code)
    if run.result.exit_status in _COULD_NOT_START:  # No code of the project's is to blame for that.
        return Diagnosis(code, Evidence(failures, [], {}), count, (), None)
    traces = await _traces(run, check, tools, code)
    selection = _failing_tests(failures, traces, code)
    evidence = _narrowed(Evidence(failures, traces, await _recent_changes(tools, code), request))
    suspects = await trio.to_thread.run_sync(rank, code, evidence)
    return Diagnosis(code, evidence, count, tuple(suspects[:_MOST_SUSPECTS]), selection)


async def _traces(run: CheckRun, check: Cleared, tools: ToolContext, code: CodeMap) -> list[Trace]:
    if not any(path.endswith(_TRACED) and not is_test(path) for path in code.files):
        return []

    async def trace(selection: Selection) -> list[Trace]:
        _, traces = await run_traced(
            check,
            tools.place,
            tools.audit,
            selection,
            seconds=time_limit(run) + (0 if run.result.timed_out else _TRACING_SECONDS),
            tracing_seconds=_TRACING_SECONDS,
            test_files=list(filter(is_test, code.files)),
        )
        return traces

    traces = await trace(Selection())
    too_late = tuple(each.test for each in traces if each.outcome == "failed" and not each.lines)
    if too_late and any(path.endswith(".py") for each in traces for path in each.lines):
        traces = [each for each in traces if each.test not in too_late] + await trace(Selection(too_late))
    return traces


def _failing_tests(failures: Sequence[Failure], traces: Sequence[Trace], code: CodeMap) -> Selection | None:
    failing = [each for each in traces if each.outcome == "failed"]
    if not failing or not any(each.outcome == "passed" for each in traces):
        return None
    if any(path.endswith(".py") for each in failing for path in each.lines):
        return Selection(tuple(each.test for each in failing))
    if not all(failure.test_place for failure in failures):
        return None
    files = {failure.test_place[0] for failure in failures if failure.test_place}
    suites = [file for file in code.files.values() if any(one.kind == "section" for one in file.definitions)]
    others = [file.path for file in suites if is_test(file.path) and not code.importers_of(file.path)]
    left_out = tuple(path for path in others if path not in files)
    return Selection(left_out=left_out) if left_out else None


def _narrowed(evidence: Evidence) -> Evidence:
    """The evidence on the failing tests that the request names, or all of it if it names none."""
    wanted = {
        word for word in re.findall(r"\w+", evidence.request) if re.search(r"(?i)\Btest|test(?!s?\b|ing\b)", word)
    }

    def is_named(test: str) -> bool:
        return not wanted.isdisjoint(re.findall(r"\w+", test))

    failures = [failure for failure in evidence.failures if is_named(failure.name)]
    if not failures:
        return evidence
    traces = [each for each in evidence.traces if each.outcome != "failed" or is_named(each.test)]
    return evolve(evidence, failures=failures, traces=traces)


async def _recent_changes(tools: ToolContext, code: CodeMap) -> dict[Line, float]:
    """The lines of source that git shows as changed lately. The more files a change has, the less it says of each."""
    changed: dict[Line, float] = {}
    if not await trio.to_thread.run_sync(is_in_git, Project(code.top)):
        return changed
    for commit, weight in _RECENT.items():
        with suppress(WispError):
            command = Command(f"git diff --unified=0 --relative --dst-prefix=b/ {commit} --", private=True)
            lines = _lines_in((await tools.place.shell.run(command, tools.audit)).stdout.text)
            lines = [line for line in lines if line[0] in code.files and not is_test(line[0])]
            files = len({path for path, _ in lines})
            changed |= {line: max(changed.get(line, 0), weight / math.sqrt(files)) for line in lines}
    return changed


def _lines_in(diff: str) -> list[Line]:
    """The new side's lines. Where lines were only removed, it is the one before the gap."""
    lines, path = [], ""
    for place in _DIFF_PLACE.finditer(diff):
        if place["path"]:
            path = place["path"]
        else:
            first = int(place["first"])
            lines += [(path, number) for number in range(first, first + max(1, int(place["count"] or 1)))]
    return lines
