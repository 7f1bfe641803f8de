"""Reads the stacks of the JVM and of Node, whose frames begin with `at`, and those of the sanitizers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from wisp.condense.builds.findings import Finding, compared, is_diff
from wisp.condense.builds.output import Output, Trace
from wisp.condense.project import Frame, frames_at, is_test

_AT = re.compile(r"\s+at \S")
_HEADLINE = re.compile(r'(?:Exception in thread ".*?" |Uncaught )?(\[?[\w.$]*(?:Error|Exception|Throwable)\b.*)')
_CARETS = re.compile(r"\s*\^+$")
_STACK = re.compile(r"\s|Caused by: |\}$")
_SCRIPT_FRAME = re.compile(
    r"\s*(?:at|❯) (?:(?:async |new )?(?P<function>[^\s(]+) )?(?:.*[ (])?"
    r"(?:file://)?(?P<place>[^\s()]+:\d+:\d+)\)?(?: \{)?$"
)
_JVM_FRAME = re.compile(r"\s+at (?:\S+/)?(?P<function>[\w.$<>]+)\((?P<place>\w+\.\w+:\d+)\)")
_CAUSE = re.compile(r"\s*(?:Caused by|\[cause\]|Cause):\s*(.*)")
_CODE_OR_STACK = re.compile(r"\s*(?:>? *\d+ ?\||at |❯ )")
_FILLER = re.compile(r"\s*(?:(?:Object |Array )?[\[\]{}],?)$")
_UNDER_TEST_RUNNER = re.compile(r"\s+at (?:\S+/)?org\.(?:junit|testng|apache\.maven\.surefire)\.")

_SANITIZER = re.compile(
    r"(?:==\d+== ?)?(?:ERROR|WARNING): (\w+Sanitizer: .+?)(?: on (?:unknown )?address .*| \(pid=.*)?$"
)
_SANITIZER_END = re.compile(r"SUMMARY: \w+Sanitizer|==\d+==ABORTING")
_SANITIZER_EDGE = re.compile(f"{_SANITIZER_END.pattern}|{_SANITIZER.pattern}")
_NATIVE_FRAME = re.compile(r" +#\d+ (?:0x\w+ in )?(?P<function>[^\s(]+).*? (?P<place>\S+:\d+(?::\d+)?)(?: \(.*\))?$")
_ACCESS = re.compile(
    r" *(?:READ|WRITE|Read|Write) of size \d+|(?<=is located )(?!in stack).+? region|caused by a \w+ memory access"
)
_HISTORY = re.compile(r"(?:previously )?(allocated|freed) by |  (Previous \w+) of size|.* is located (in stack) of")
_LEAK = re.compile(r"(Direct leak of .+) allocated from:$")


def frames_in(lines: Iterable[str]) -> list[Frame]:
    """Read the frames among `lines`, innermost first."""
    frames = []
    for line in lines:
        if row := _JVM_FRAME.match(line) or _SCRIPT_FRAME.match(line) or _NATIVE_FRAME.match(line):
            frames += frames_at(row["place"], row["function"])
    return frames


def trace_of(lines: Sequence[str]) -> Trace:
    """Make a trace of an error, from its headline on. Its causes follow it, and the last is the root."""
    causes = [(at, cause[1]) for at, line in enumerate(lines) if (cause := _CAUSE.match(line))]
    outer = lines[: causes[0][0]] if causes else lines
    message = list(takewhile(lambda line: not _CODE_OR_STACK.match(line), outer))
    values = compared(message) or compared([line for line in outer if not is_diff(line)])
    said = message[:1] if values else [line for line in message if not _FILLER.match(line)][:5]
    if not causes:
        return Trace(said, frames_in(outer), compared=values)
    at, words = causes[-1]
    root = Trace([words] if words else lines[at + 1 : at + 2], frames_in(lines[at:]))
    return Trace(said, frames_in(outer), root, compared=values)


def last_error(lines: Sequence[str]) -> Trace | None:
    """Find the last stack among other lines, such as those that a test printed."""
    starts = [at for at, line in enumerate(lines[:-1]) if _HEADLINE.match(line.strip()) and _AT.match(lines[at + 1])]
    return trace_of(lines[starts[-1] :]) if starts else None


def exceptions(output: Output) -> Iterator[Finding]:
    """Read each stack that no test's report has claimed as a crash, from the headline above its frames."""
    for at, _ in output.find(_AT):
        reach = 30 if frames_in(output.lines[at : at + 1]) else 9  # A message may hold a diff.
        above = range(at - 1, max(at - reach, -1), -1)
        for start in takewhile(lambda index: not output.claimed[index], above):
            if headline := _HEADLINE.match(output.lines[start]):
                quotes_source = _CARETS.match(output.line(start - 1))  # Node opens with the line that threw.
                output.claim(max(0, start - 3) if quotes_source else start, at)
                stack = output.take_while(at - 1, _STACK.match)
                trace = trace_of([headline[1], *output.lines[start + 1 : at], *stack])
                if _was_caught_in_a_test(headline.string, stack, trace):
                    output.has_test_prints = True
                else:
                    yield output.traced(start, "crash", None, trace)
                break


def _was_caught_in_a_test(headline: str, stack: Sequence[str], trace: Trace) -> bool:
    """Say whether a test only printed this stack. A runner reports by itself whatever a test lets out."""
    in_a_test = any(frame.path.endswith((".java", ".kt")) and is_test(frame.path) for frame in trace.frames)
    return any(map(_UNDER_TEST_RUNNER.match, stack)) or (in_a_test and not headline.startswith("Exception in thread"))


def sanitizers(output: Output) -> Iterator[Finding]:
    """Read the sanitizers' reports in full. Their summary names only the innermost frame, often just `memcpy`."""
    for at, headline in output.take(_SANITIZER):
        below = (index for index in range(at + 1, len(output.lines)) if _SANITIZER_EDGE.match(output.lines[index]))
        end = next(below, -1)
        if _SANITIZER_END.match(output.line(end)):
            lines = output.lines[at + 1 : end]
            output.claim(at, end + 1)
        else:  # It was cut off, and what follows may be another program's.
            lines = output.take_while(at, lambda line: _is_frame(line) or _ACCESS.match(line))
        stacks = {index: frames for index in range(len(lines)) if (frames := _stack_below(lines, index))}
        leaks = {index: leak[1] for index in stacks if (leak := _LEAK.match(lines[index]))}
        for index, words in leaks.items():
            yield output.traced(at + 1 + index, "crash", None, Trace([headline[1], words], stacks[index]))
        if not leaks:
            yield output.traced(at, "crash", None, _bad_access(headline[1], lines, stacks))


def _bad_access(headline: str, lines: Sequence[str], stacks: dict[int, list[Frame]]) -> Trace:
    """Make a trace of a sanitizer's report. `stacks` has its stacks, by the index of the line above each."""
    said = [headline, *(access[0] for line in lines if (access := _ACCESS.search(line)))]
    related = []
    for index, frames in stacks.items():
        if event := _HISTORY.match(lines[index]):
            related.append(Trace([event[event.lastindex or 0].lower()], frames))
    own = frames_in(takewhile(_is_frame, lines)) or next(iter(stacks.values()), [])
    return Trace(said, own, related=related)


def _is_frame(line: str) -> bool:
    return line.lstrip().startswith("#")


def _stack_below(lines: Sequence[str], heading: int) -> list[Frame]:
    """Read the frames that directly follow the line `heading`, unless that is itself a frame."""
    if _is_frame(lines[heading]):
        return []
    return frames_in(takewhile(_is_frame, (lines[at] for at in range(heading + 1, len(lines)))))
