"""Reads the output of CMake, of its test runner CTest, and of GoogleTest, which CTest often runs."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wisp.condense.builds.findings import Finding
from wisp.condense.builds.output import Output
from wisp.condense.builds.reported_tests import CTEST

_MESSAGE = re.compile(
    r"CMake (?:Deprecation )?(Error|Warning)(?: \(\w+\))?(?: (?:at|in) (.+?)(?: \(\w+\))?)?:(?: (.+))?$"
)
_RESULT = re.compile(CTEST)
_RESULT_END = re.compile(rf"{CTEST}| +Start +\d+: |test \d+$|\d+% tests passed")
_PRINTED = re.compile(r"(\d+): (?:(?:Test command|Working Directory|Test timeout|Environment variables).*|(.*))")
_SEARCH = re.compile(r"(?:Could not|Unable to) find executable")
_LIST = re.compile(r"The following tests (?:FAILED|did not run):$")
_TIME = re.compile(r"[\d.]+ sec$")
# Under `ctest -V` each line starts with its test's number.
_GOOGLE_RUN = re.compile(r"(?:\d+: )?\[ RUN      \] (\S+)")
_GOOGLE_MARK = re.compile(r"(?:\d+: )?\[(?: +(?:RUN|OK|FAILED|PASSED|SKIPPED) +|[-=]{10})\]")
_GOOGLE_FAILURE = re.compile(r"(?:(\S.*:\d+)|unknown file): Failure$")


def messages(output: Output) -> Iterator[Finding]:
    for at, header in output.take(_MESSAGE):
        words = " ".join([header[3] or "", *output.take_indented(at)])
        yield output.finding(at, "error" if header[1] == "Error" else "warning", None, words, place=header[2])


def ctest_failures(output: Output) -> Iterator[Finding]:
    """Read CTest's failures. A test's output is above its result under -V, and else below it."""
    results = list(output.take(_RESULT))
    if not results:
        return
    printed: defaultdict[str, list[str]] = defaultdict(list)
    for _, line in output.take(_PRINTED):
        if line[2]:
            printed[line[1]].append(line[2])
    for at, _ in output.take(_SEARCH):
        output.take_until(at, _RESULT_END)
    for at, _ in output.take(_LIST):
        output.take_indented(at)
    for at, result in results:
        lines = [*printed.pop(result["number"], []), *output.take_until(at, _RESULT_END)]
        if output.passed.get(result["name"]) is False:
            how = _TIME.sub("", result.string[result.start("outcome") :])
            said = [line for line in lines if not line.startswith(("] ", "Running main()"))][-2:]
            yield output.finding(at, "test-failure", result["name"], how, *said)


def google_test_failures(output: Output) -> Iterator[Finding]:
    for at, run in output.find(_GOOGLE_RUN):
        if run[1] not in output.passed:
            continue  # It never ended, and its last words matter.
        lines = [re.sub(r"^\d+: ", "", line) for line in output.take_until(at, _GOOGLE_MARK)]
        if not output.passed[run[1]]:
            place, said = _first_google_failure(lines)
            yield output.finding(at, "test-failure", run[1], *said[:5], place=place)
    for at, _ in output.find(_GOOGLE_MARK):
        output.claim(at, at + 1)


def _first_google_failure(lines: list[str]) -> tuple[str | None, list[str]]:
    """Return the place of a test's first failure, and the lines that follow it."""
    for index, line in enumerate(lines):
        if failure := _GOOGLE_FAILURE.match(line):
            return failure[1], lines[index + 1 :]
    return None, lines
