"""Reads the output of Maven's test runner, Surefire, and of Gradle."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from attrs import evolve

from wisp.condense.builds.findings import Finding
from wisp.condense.builds.formats.stacks import last_error, trace_of
from wisp.condense.builds.output import Output, Trace
from wisp.condense.builds.reported_tests import GRADLE_ID

_FAILED = re.compile(r"(?:\[ERROR\] )?(?!Tests run|\[)(\S.*?) +(?:-- )?Time elapsed: [^<]+<<< (?:FAILURE|ERROR)!")
_FAILED_END = re.compile(r"\[(?:INFO|WARNING|ERROR)\]|Running |Results ?:|.*<<< (?:FAILURE|ERROR)!")
_RESULTS = re.compile(r"\[ERROR\] (?:Failures|Errors):$")
_RESULTS_END = re.compile(r"\[INFO\]$|\[\w+\] (?:Tests run|Errors|Flakes):")
_RESULT = re.compile(r"\[ERROR\]   ([\w$]+[.>]\S+) (.*)")
_WORD = re.compile(r"\w+")
_CLASS_RUN = re.compile(r"(?:\[INFO\] )?Running [\w.$]+$|(?:\[\w+\] )?Tests run: .* in (?P<name>[\w.$]+)$")

_GRADLE_TEST = re.compile(rf"{GRADLE_ID} (?P<event>FAILED|STANDARD_OUT|STANDARD_ERROR)$")
_SHORT_STACK = re.compile(r"\s*(\S+) at (\w+\.\w+:\d+)$")
_WENT_WRONG = re.compile(r"\* What went wrong:$")
_WENT_WRONG_END = re.compile(r"\* |BUILD FAILED")
_WHERE = re.compile(r"\w+ file '(.+)' line: (\d+)$")
_TOLD_ABOVE = re.compile(r"> (?:There were failing tests|Compilation (?:failed|error))|Script compilation error")


def surefire_failures(output: Output) -> Iterator[Finding]:
    """Read Surefire's report of each test that failed."""
    edges = list(output.find(_CLASS_RUN))
    reported: set[str] = set()
    for at, header in output.take(_FAILED):
        lines, name = output.take_until(at, _FAILED_END), header[1]
        above = bisect(edges, at, key=lambda edge: edge[0])
        if "." not in name and above and (owner := edges[above - 1][1]["name"]):  # Version 2 names only the method.
            name = f"{owner}.{name}"
        reported.add(re.split(r"[({\[]", name)[0].rpartition(".")[2])  # A method, or a class that failed whole.
        yield output.traced(at, "test-failure", name, trace_of(lines))
    # The closing list repeats those, and is all there is of a test whose report was cut off.
    for at, _ in output.take(_RESULTS):
        for index, line in enumerate(output.take_until(at, _RESULTS_END), at + 1):
            if (row := _RESULT.match(line)) and reported.isdisjoint(_WORD.findall(row[1].partition(":")[0])):
                yield output.finding(index, "test-failure", row[1], row[2])
    # Whatever else a class's run holds, its tests printed.
    for (start, opening), (end, closing) in pairwise(edges):
        if closing["name"] and not opening["name"]:
            output.claim(start, end)


def gradle_test_failures(output: Output) -> Iterator[Finding]:
    """Read Gradle's report of each test that failed, with any error that the test printed."""
    printed: dict[str, Trace | None] = {}
    for at, header in output.take(_GRADLE_TEST):
        lines, name = output.take_indented(at), header["name"]
        if header["event"] != "FAILED":
            printed[name] = last_error(lines) or printed.get(name)
        elif lines and (short := _SHORT_STACK.match(lines[0])):  # By default it gives no message.
            yield output.finding(at, "test-failure", name, short[1], *lines[1:][-1:], place=short[2])
        else:
            yield output.traced(at, "test-failure", name, evolve(trace_of(lines), logged=printed.get(name)))


def gradle_failures(output: Output) -> Iterator[Finding]:
    """Read why Gradle says that the build failed, unless that only points to errors above."""
    for at, _ in output.take(_WENT_WRONG):
        lines, where = output.take_until(at, _WENT_WRONG_END), _WHERE.match(output.line(at - 1))
        if not any(map(_TOLD_ABOVE.match, lines)):
            said = [line.lstrip(" >") for line in lines[:4]]
            yield output.finding(at, "error", None, *said, place=f"{where[1]}:{where[2]}" if where else None)
