"""Reads pytest's output.

Its summary has each test's full id, and its tracebacks have the whole message, so the two are joined.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrs import evolve

from wisp.condense.builds.findings import Finding, compared, is_diff
from wisp.condense.builds.formats.python import last_traceback, links, trace_of
from wisp.condense.builds.formats.tallies import PYTEST_TALLY
from wisp.condense.builds.output import Output, Trace, indent
from wisp.condense.builds.reported_tests import PYTEST_ID
from wisp.condense.project import Frame, frames_at, is_own

_TITLES = r"ERRORS|FAILURES|XFAILURES|X?PASSES|warnings summary.*|slowest .*durations|tests coverage|RERUNS"
_SECTION = re.compile(rf"=+ ({_TITLES}) =+$")
_SECTION_END = re.compile(rf"=+ (?:{_TITLES}|short test summary info) =+$|!!+ |{PYTEST_TALLY}")
_SESSION = re.compile(rf"=+ (?P<starts>test session starts) =+$|{PYTEST_TALLY}")
_HEADING = re.compile(r"_+ (?!_ )(?:ERROR (?:collecting|at \w+ of) |\[doctest\] )?(.+?) _+$")
_CAPTURED = re.compile(r"-+ Captured .* -+$")
_PLACE = re.compile(r"([^\s>].*?\.\w+:\d+):(?: in (\S+)| [\w.]+)?$")
_FUNCTION = re.compile(r"[ >]+(?:async )?def (\w+)")
_VARIABLE = re.compile(r"[A-Za-z_]\w* += ")
_NEXT_VARIABLE = re.compile(r", (?=[A-Za-z_]\w* = )")
_PART = re.compile(r"\+ +(?:where|and) +(.+)")
_OPAQUE = re.compile(r"[^=]*= <.* at 0x\w+>$|<(?:built-in|bound) method |<function |[^=]*= <(?:built-in|module|Sub)")
_ADDRESS = re.compile(r"<(?:function |[\w.]+\.)?([\w.<>]+)(?: object)? at 0x\w+>")
_ADVICE = re.compile(r"Use -v|Omitting |Full diff|Skipping \d+ identical|\.\.\.Full output trunc")
_LOGGED_ERROR = re.compile(r"(?:ERROR|CRITICAL) +(?:\S+:(\S+:\d+) )?(.+)")
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception)\b")
_BAD_CONFTEST = re.compile(r"ImportError while loading conftest '(.+)'")
_ONE_LINE = re.compile(r"(\S[^:]*\.\w+:\d+): (.+)")
_WORKER_DIED = re.compile(r"worker '\w+' crashed while running '(.+)'$")
_STOPPED = re.compile(r"!+ (KeyboardInterrupt|_pytest\.outcomes\.Exit.*?) !+$|FAIL (Required test coverage .+)")
_SHORT_TRACEBACK = re.compile(r"\s|E |.+:\d+: in ")
_SUMMARY = re.compile(
    rf"(?:FAILED|ERROR|SUBFAIL(?:ED)?(?P<case>[(\[].*?[)\]])) (?P<id>{PYTEST_ID}|[^:]+?\.py)(?: - (?P<words>.*))?$"
)

_Traceback = tuple[int, Trace]


def failures(output: Output) -> Iterator[Finding]:
    """Read the failed tests and the errors of collection, each with its traceback if there is one."""
    tracebacks: defaultdict[str, deque[_Traceback]] = defaultdict(deque)
    unnamed: list[Finding] = []
    for at, stop in output.take(_STOPPED):
        yield output.finding(at, "error", None, stop[1] or stop[2])
    for at, section in output.take(_SECTION):
        lines = output.take_until(at, _SECTION_END)
        if at + len(lines) + 1 == len(output.lines):
            output.context.append(at)
        if section[1] in ("ERRORS", "FAILURES"):
            headed = list(_headed_tracebacks(lines, at + 1))
            for heading, traceback in headed:
                tracebacks[heading].append(traceback)
            if not headed:
                unnamed += _one_line_failures(output, lines, at + 1)

    failed = _failed_tests(output)
    if not failed:
        yield from unnamed
    for at, test, words in failed:
        waiting = tracebacks[_heading_of(test)]
        at, trace = waiting.popleft() if waiting else (at, Trace())
        trace = evolve(trace, said=trace.said or [words], compared=trace.compared or compared([words]))
        yield output.traced(at, "test-failure" if "::" in test else "error", test, trace)
    for name, waiting in tracebacks.items():
        yield from (output.traced(at, "test-failure", name, trace) for at, trace in waiting)
    for at, conftest in output.take(_BAD_CONFTEST):
        yield output.traced(at, "error", conftest[1], _explain(output.take_while(at, _SHORT_TRACEBACK.match)))
    _claim_finished_sessions(output)


def _headed_tracebacks(lines: Sequence[str], first: int) -> Iterator[tuple[str, _Traceback]]:
    """Split a section, whose lines start at the index `first`, into its tests' headings and tracebacks."""
    headings = [(index, found[1]) for index, line in enumerate(lines) if (found := _HEADING.match(line))]
    for (start, heading), (end, _) in pairwise([*headings, (len(lines), "")]):
        if died := _WORKER_DIED.match(lines[end - 1]):  # Then xdist heads it with the file alone.
            heading = _heading_of(died[1])
        yield heading, (first + start, _explain(lines[start + 1 : end]))


def _one_line_failures(output: Output, lines: Sequence[str], first: int) -> Iterator[Finding]:
    """Read a section as `--tb=line` prints it, with no test's name."""
    for index, line in enumerate(lines, first):
        if row := _ONE_LINE.match(line):
            yield output.finding(index, "test-failure", None, row[2], place=row[1])


def _failed_tests(output: Output) -> list[tuple[int, str, str]]:
    """List the index, id and message of each failed test, from the summary and then from verbose lines."""
    failed = [
        (at, f"{row['id']} {row['case'] or ''}".rstrip(), row["words"] or "") for at, row in output.take(_SUMMARY)
    ]
    listed = {test for _, test, _ in failed}
    for outcome in output.outcomes:
        is_unlisted = not output.claimed[outcome.at] and outcome.name not in listed
        if outcome.passed is False and is_unlisted and re.match(PYTEST_ID, outcome.name):
            failed.append((outcome.at, outcome.name, ""))
    return failed


def _heading_of(test: str) -> str:
    """Return the heading that pytest puts above the traceback of the test with this id."""
    path, bracket, parameters = test.partition("[")
    return ".".join(path.split("::")[1:] or [path]) + bracket + parameters


def _explain(block: Sequence[str]) -> Trace:
    """Make a trace of all that pytest printed under one test's heading."""
    end = next((at for at, line in enumerate(block) if _CAPTURED.match(line)), len(block))
    lines, printed = block[:end], block[end:]
    if any(line.split()[0] == "E" for line in lines):
        chain = links(lines)
        trace = _exception(chain[-1])
        if len(chain) > 1:
            cause = _exception(chain[0])
            trace = evolve(trace, cause=cause, values=trace.values or cause.values)
    elif "Expected:" in lines:  # A doctest.
        told = lines[lines.index("Expected:") : -1]
        trace = Trace([" ".join(told)], _entries(lines)[0], compared=compared(told))
    else:
        native = trace_of([line for line in lines if not line.startswith("[gw")])
        frames = _entries(lines)[0]
        trace = native if native.frames or not frames else Trace((), frames)
    return evolve(trace, logged=last_traceback(printed) or _logged_error(printed))


def _exception(lines: Sequence[str]) -> Trace:
    """Make a trace of one exception, from its `E` lines and the frames above them."""
    frames, variables = _entries(lines)
    told = _last_error_lines(lines)
    if not told:
        trace = trace_of(lines)
        return evolve(trace, frames=frames or trace.frames)
    if told[0].lstrip().startswith('File "'):  # A SyntaxError quotes its line first.
        words = next(filter(_EXCEPTION.match, map(str.strip, told)), told[-1])
        return Trace([words], [*trace_of(told).frames, *frames])
    parts = [part[1] for line in told if (part := _PART.match(line.strip()))]
    values = compared(told) if told[0].startswith(("assert ", "AssertionError")) else None
    said = [line for line in told if not _PART.match(line.strip())]
    if values and any(map(is_diff, said[1:])):
        said = said[:1]
    shown = [_ADDRESS.sub(r"\1", value) for value in (*parts, *variables) if not _OPAQUE.match(value)]
    return Trace([_ADDRESS.sub(r"\1", line) for line in said[:5]], frames, compared=values, values=shown)


def _last_error_lines(lines: Sequence[str]) -> list[str]:
    """Return the last run of `E` lines, which is the exception that ended the test, without marks or advice."""
    told: list[str] = []
    is_in_a_run = False
    for line in lines:
        is_marked = line.split()[0] == "E"
        if is_marked and not is_in_a_run:
            told = []
        if is_marked:
            told.append(line[1:])
        is_in_a_run = is_marked
    depth = indent(told[0]) if told else 0
    return [line[depth:] for line in told if line.strip() and not _ADVICE.match(line.strip())]


def _entries(lines: Sequence[str]) -> tuple[list[Frame], list[str]]:
    """Read a traceback's frames, innermost first, and the variables of the innermost that is not in a library."""
    frames: list[Frame] = []
    shown: list[str] = []
    variables: list[str] = []
    function = None
    for line in lines:
        if _VARIABLE.match(line):
            variables += _NEXT_VARIABLE.split(line)
        elif definition := _FUNCTION.match(line):
            function = function or definition[1]
        elif (place := _PLACE.match(line)) and not line.startswith("E ") and (frame := Frame.parse(place[1])):
            frames.append(evolve(frame, function=place[2] or function))
            if variables and (is_own(frame.path) or not shown):
                shown = variables
            variables, function = [], None
    return frames[::-1], shown


def _logged_error(printed: Sequence[str]) -> Trace | None:
    for line in reversed(printed):
        if record := _LOGGED_ERROR.match(line):
            return Trace([record[2]], frames_at(record[1]))
    return None


def _claim_finished_sessions(output: Output) -> None:
    """Claim the rest of each session, which its tests printed.

    A session with no tally died, and its last words matter, so it is left alone.
    """
    start = None
    for at, edge in output.find(_SESSION):
        if start is not None and not edge["starts"]:
            output.claim(start, at)
        start = at if edge["starts"] else None
