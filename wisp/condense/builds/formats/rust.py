"""Reads the output of cargo test and nextest, Rust's panics, and rustc's diagnostics, whose layout ruff shares."""

import re
from collections.abc import Iterator, Sequence

from wisp.condense.builds.findings import Finding, Kind, compared
from wisp.condense.builds.formats.stacks import frames_in
from wisp.condense.builds.output import Output, Trace, indent
from wisp.condense.builds.reported_tests import NEXTEST
from wisp.condense.project import frames_at

_CAPTURED = re.compile(r"---- (.+?)(?: - should panic)? stdout ----$")
_CAPTURED_END = re.compile(r"---- .+ stdout ----$|failures:$|successes:$|test result: ")
_PANIC = re.compile(r".*?thread '([^']*)'(?: \(\d+\))? panicked at (?:'(.*)', )?(\S+:\d+:\d+):?$")
_BACKTRACE = re.compile(r"stack backtrace:|note: (?:run with|Some details)|\s+(?:\d+: |at )")
_FAILED_LIST = re.compile(r"failures:$")
_NEXTEST = re.compile(NEXTEST)
_NEXTEST_END = re.compile(r" *[A-Z][A-Z\d/ ]+ \[[> ]*[\d.]*s?\] |\S")
_NEXTEST_WORDS = re.compile(r"Error: |note: test did not panic|\(test (?:aborted|timed out)")
_ARROW = re.compile(r" *--> (\S.*?:\d+(?::\d+)?)$")
_HEADLINE = re.compile(r"(?:(error|warning|note|help)(?:\[([\w-]+)\])?: |(?=[A-Z]+\d+ |[a-z-]+: ))(.*)")
_SNIPPET = re.compile(r"\s|\d+ *[|+~-]|\.\.\.|(?:help|note): ")
_LABEL = re.compile(r" *\|[ |_-]*\^+[ -]+(?!help: )(\w.*)")


def nextest_failures(output: Output) -> Iterator[Finding]:
    """Read nextest's failures. A test's result comes again for each try, and once more in the summary."""
    reports: dict[str, tuple[int, str, list[str]]] = {}
    for at, result in output.take(_NEXTEST):
        lines = [line.removeprefix("    ") for line in output.take_until(at, _NEXTEST_END)]
        if lines or result["name"] not in reports:
            reports[result["name"]] = at, result["outcome"], lines
    # With --no-capture, the tests' own runner has its say.
    told = {report[1] for pattern in (_PANIC, _CAPTURED) for _, report in output.find(pattern)}
    for name, (at, outcome, lines) in reports.items():
        if not output.passed.get(name) and name not in told:
            trace = _first_panic(lines) or Trace([*filter(_NEXTEST_WORDS.match, lines)][:1] or [outcome])
            yield output.traced(at, "test-failure", name, trace)


def _first_panic(lines: Sequence[str]) -> Trace | None:
    for index, line in enumerate(lines):
        if panic := _PANIC.match(line):
            return _trace(panic, _panic_words(panic, lines[index + 1 : index + 4]), lines[index + 1 :])
    return None


def _trace(panic: re.Match[str], said: Sequence[str], backtrace: Sequence[str]) -> Trace:
    frames = [*frames_at(panic[3]), *frames_in(line.replace(" ./", " ") for line in backtrace)]
    return Trace(said, frames, compared=compared(said))


def test_failures(output: Output) -> Iterator[Finding]:
    for at, header in output.take(_CAPTURED):
        lines = output.take_until(at, _CAPTURED_END)
        if not output.passed.get(header[1]):
            yield output.traced(at, "test-failure", header[1], _first_panic(lines) or Trace(lines[-2:]))
    for at, panic in output.find(_PANIC):  # With --nocapture, a thread's name is its test's.
        if panic[1] in output.passed:
            trace = _take_panic(output, at, panic)
            if not output.passed[panic[1]]:
                yield output.traced(at, "test-failure", panic[1], trace)
    for at, _ in output.take(_FAILED_LIST):
        output.take_indented(at)


def panics(output: Output) -> Iterator[Finding]:
    for at, panic in output.find(_PANIC):
        yield output.traced(at, "crash", None, _take_panic(output, at, panic))


def _take_panic(output: Output, at: int, panic: re.Match[str]) -> Trace:
    said = _panic_words(panic, output.lines[at + 1 : at + 4])
    end = at if panic[2] else at + len(said)
    output.claim(at, end + 1)
    return _trace(panic, said, output.take_while(end, _BACKTRACE.match))


def _panic_words(panic: re.Match[str], after: Sequence[str]) -> list[str]:
    if panic[2]:  # Before Rust 1.73 the message came first, in quotes.
        return [panic[2]]
    return [*after[:1], *(line for line in after[1:] if indent(line) and not _BACKTRACE.match(line))]


def diagnostics(output: Output) -> Iterator[Finding]:
    """Read errors and warnings in rustc's form, where a headline is followed by an arrow to the place."""
    for at, arrow in output.find(_ARROW):
        # A long message runs on in indented lines.
        start = next((index for index in range(at - 1, at - 5, -1) if not indent(output.line(index))), at - 1)
        headline = _HEADLINE.match(output.line(start))
        if not headline:
            continue
        output.claim(start, at + 1)
        labels = (label[1] for line in output.take_while(at, _SNIPPET.match) if (label := _LABEL.match(line)))
        level, code, words = headline.groups()
        if level not in ("note", "help"):
            words = f"{code}: {words}" if code else words.replace(" [*]", "", 1)
            kind: Kind = "warning" if level == "warning" else "error"
            yield output.finding(start, kind, None, words, next(labels, ""), place=arrow[1])
