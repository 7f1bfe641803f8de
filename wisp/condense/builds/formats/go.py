"""Reads the output of `go test`, and Go's panics."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from wisp.condense.builds.findings import Finding, compared
from wisp.condense.builds.output import Output, Trace
from wisp.condense.project import frames_at

_MARK = re.compile(r"\s*(?:=== (?:RUN|CONT|NAME|PAUSE) +|--- (?P<outcome>PASS|FAIL|SKIP): )(?P<name>\S+)")
_LOGGED = re.compile(r"\s+(\S+\.go:\d+):(?: |$)")
_PANIC = re.compile(r"(?:panic|fatal error): (?P<words>.+?)(?: \[recovered.*\])?$")
_GOROUTINE = re.compile(r"goroutine \d+ ")
_STACK = re.compile(r"\s|goroutine \d+ |created by |\[signal |runtime stack:|\S+\(.*\)$")
_PACKAGE_FAILED = re.compile(r"FAIL\s+(\S+)\s+[\d.]+s$")
_EXAMPLE_END = re.compile(r"(?:FAIL|PASS)\b|=== |--- ")
_FRAME = re.compile(r"\s+(\S+\.go:\d+)")


def test_failures(output: Output) -> Iterator[Finding]:
    """Read the failed tests. A test's log follows its start under -v, and its outcome otherwise."""
    logs: defaultdict[str, list[str]] = defaultdict(list)
    failed: list[tuple[int, str, list[str], int]] = []
    for at, mark in output.take(_MARK):
        lines = output.take_while(at, lambda line: line[0].isspace() and not _MARK.match(line))
        if output.line(at + 1) == "got:":
            lines = output.take_until(at, _EXAMPLE_END)
        logs[mark["name"]] += lines
        if mark["outcome"]:
            said = logs.pop(mark["name"])  # Another package may have a test of this name.
            if mark["outcome"] == "FAIL":
                failed.append((at, mark["name"], said, at + len(lines) + 1))
    packages = list(output.find(_PACKAGE_FAILED))
    parents = {name.rpartition("/")[0] for _, name, _, _ in failed}
    for at, name, said, after in failed:
        if panic := _take_panic(output, after):
            yield output.traced(at, "crash", name, panic)
        elif said or name not in parents:
            below = bisect(packages, at, key=lambda package: package[0])
            package = packages[below][1][1] if below < len(packages) else None
            yield output.traced(at, "test-failure", name, _last_logged(said, package))


def _last_logged(lines: list[str], package: str | None) -> Trace:
    """Make a trace of the end of a test's log, which does not mark its errors but tends to end with them.

    `package` tells apart files of the same name.
    """
    entries = [(at, entry) for at, line in enumerate(lines) if (entry := _LOGGED.match(line))]
    if not entries:
        return Trace(lines[:4], compared=compared(lines))
    start, entry = entries[-2:][0]
    told = [_LOGGED.sub("", line) for line in lines[start:] if "Error Trace:" not in line]
    frames = frames_at(entry[1], package)
    return Trace(told[:6], frames, compared=compared([line.replace("\t", " ") for line in told]))


def panics(output: Output) -> Iterator[Finding]:
    for at, _ in output.find(_PANIC):
        if panic := _take_panic(output, at):
            yield output.traced(at, "crash", None, panic)


def sudden_exits(output: Output) -> Iterator[Finding]:
    """Find the packages whose tests left the process, as `log.Fatal` does. The others end with a bare FAIL."""
    for at, line in enumerate(output.lines):
        if at and (package := _PACKAGE_FAILED.match(line)) and "FAIL" not in output.lines[max(0, at - 3) : at]:
            last = at - 2 if output.lines[at - 1].startswith("exit status") else at - 1
            if last >= 0 and not output.claimed[last]:
                output.claim(last, at)
                yield output.finding(last, "crash", package[1], "the tests exited early", output.lines[last])


def _take_panic(output: Output, at: int) -> Trace | None:
    """Claim the panic that starts at the line `at`, and return its trace. Return `None` if none starts there."""
    panic = _PANIC.match(output.line(at))
    if not panic:
        return None
    if panic[0].startswith("fatal") and not any(map(_GOROUTINE.match, output.lines[at : at + 4])):
        return None  # Compilers say "fatal error" too.
    output.claim(at, at + 1)
    stack = output.take_while(at, _STACK.match)
    hung = f" in {stack[1].split()[0]}" if len(stack) > 1 and "running tests:" in stack[0] else ""
    # After a blank line, which is gone by now, come the goroutines that did not panic.
    others = [index for index, line in enumerate(stack) if _GOROUTINE.match(line)][1:]
    own = stack if hung or not others else stack[: others[0]]
    frames = []
    for line in own:
        if place := _FRAME.match(line):
            frames += frames_at(place[1])
    return Trace([f"panic: {panic['words']}{hung}"], frames)
