"""Reads Python's tracebacks, and the output of unittest."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrs import evolve

from wisp.condense.builds.findings import Finding, compared
from wisp.condense.builds.output import Output, Trace, indent
from wisp.condense.project import Frame

CHAINED = re.compile(r"\s*(?:The above exception was the direct cause|During handling of the above exception)")
_SLIP = re.compile(r"(?:E +)?(?:Attribute|Name|UnboundLocal)Error: ")
_FRAME = re.compile(r'[ |]*File "(.+)", line (\d{1,9})(?:,? in (\S+))?')
_TRACEBACK = re.compile(r'[ +]*(?:Exception Group )?Traceback \(most recent call last\):$|  File ".+", line \d+$')
_GROUP_MEMBER = re.compile(r" +\| (\w[\w.]*: .*)")
_FATAL = re.compile(r".*?(Fatal Python error: .+)")
_DUMP = re.compile(r"(?:Current thread|Thread) 0x|  File |Extension modules:")
_UNITTEST = re.compile(r"(FAIL|ERROR|UNEXPECTED SUCCESS): (\S+ \([\w.<>]+\).*)")
_UNITTEST_END = re.compile(r"={70}$|Ran \d+ tests? in ")
_UNITTEST_PRINTED = re.compile(r"Std(?:out|err):$")
_UNITTEST_FILLER = re.compile(r"-{70}$|Diff is \d+ characters long")


def links(lines: Sequence[str]) -> list[Sequence[str]]:
    """Split a chain of exceptions into the lines of each, the root cause first."""
    edges = [-1, *(at for at, line in enumerate(lines) if CHAINED.match(line)), len(lines)]
    chain = [lines[start + 1 : end] for start, end in pairwise(edges)]
    # A slip in a handler is a fault of its own, whatever was being handled.
    if len(chain) > 1 and "During" in lines[edges[-2]] and any(map(_SLIP.match, chain[-1])):
        return chain[-1:]
    return chain


def trace_of(lines: Sequence[str]) -> Trace:
    """Make a trace of a traceback, or a chain of them, that ends with `lines`."""
    chain = links(lines)
    trace = _exception(chain[-1])
    if len(chain) > 1:
        return evolve(trace, cause=_exception(chain[0]))
    return trace


def last_traceback(lines: Sequence[str]) -> Trace | None:
    """Find the last traceback among other lines, such as those that a test printed."""
    starts = [at for at, line in enumerate(lines) if line.endswith("Traceback (most recent call last):")]
    first = [at for at in starts if not (at and CHAINED.match(lines[at - 1]))]
    if not first:
        return None
    trace = trace_of(lines[first[-1] :])
    return evolve(trace, said=trace.said[:1])


def _exception(lines: Sequence[str]) -> Trace:
    """Make a trace of one exception, from its frames and the message below them."""
    rows = [at for at, line in enumerate(lines) if _FRAME.match(line)]
    if not rows:
        return Trace([line for line in lines if line.strip("-")][:1])
    last, frames = rows[-1], _frames(lines)[::-1]
    if lines[last].lstrip().startswith("|"):
        return Trace([member[1] for line in lines if (member := _GROUP_MEMBER.match(line))], frames)
    start = next((at for at in range(last + 1, len(lines)) if indent(lines[at]) < indent(lines[last])), len(lines))
    said = [line for line in lines[start:] if not _UNITTEST_FILLER.match(line)]
    values = None
    if said and said[0].startswith("AssertionError"):
        values = compared(said, minus_is_actual=True)
    return Trace(said[: 1 if values else 4], frames, compared=values)


def _frames(lines: Sequence[str]) -> list[Frame]:
    return [Frame(row[1], int(row[2]), function=row[3]) for line in lines if (row := _FRAME.match(line))]


def unittest_failures(output: Output) -> Iterator[Finding]:
    """Read unittest's report of each test that failed."""
    for at, header in output.take(_UNITTEST):
        lines = output.take_until(at, _UNITTEST_END)
        end = next((index for index, line in enumerate(lines) if _UNITTEST_PRINTED.match(line)), len(lines))
        trace = evolve(trace_of(lines[:end]), logged=last_traceback(lines[end:]))
        yield output.traced(at, "test-failure", header[2], evolve(trace, said=trace.said or [header[1].lower()]))


def tracebacks(output: Output) -> Iterator[Finding]:
    """Read each traceback outside a test's report as a crash. A chain of exceptions is one crash."""
    start = None
    for at, header in output.take(_TRACEBACK):
        if start is None:
            start = at
        if "Exception Group" in header[0]:
            end = at + len(output.take_while(at, lambda line: line.lstrip()[0] in "|+"))
        else:
            end = at + len(output.take_indented(at)) + 1
        chained = CHAINED.match(output.line(end + 1)) and _TRACEBACK.match(output.line(end + 2))
        if chained:
            output.claim(end, end + 2)
        else:
            output.claim(end, end + 1)
            yield output.traced(at, "crash", None, trace_of(output.lines[start : end + 1]))
            start = None
    for at, fatal in output.take(_FATAL):
        yield output.traced(at, "crash", None, Trace([fatal[1]], _frames(output.take_while(at, _DUMP.match))))
