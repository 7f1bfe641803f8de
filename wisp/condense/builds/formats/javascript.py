"""Reads the output of Jest, Vitest, Mocha and Node's own runner, and TAP, which many others print too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from attrs import evolve

from wisp.condense.builds.findings import Finding, clipped, compared
from wisp.condense.builds.formats.stacks import frames_in, last_error, trace_of
from wisp.condense.builds.output import Output, Trace, indent
from wisp.condense.project import Frame, frames_at

_JEST = re.compile(
    r" ?(?:PASS|FAIL) +(?:\S+ +)??(?P<file>\S+\.\w+)(?: \(.*\))?$|  ● (?P<title>.+)| *console\.\w+(?: \S+)?$"
)
_VITEST = re.compile(r" ?FAIL +(?:\|.+?\| +| ?\S+  )?(\S+ > .+|\S+(?= \[ ))")
_VITEST_STRAY = re.compile(r"⎯+ (?:Unhandled (?:Rejection|Error)|Uncaught Exception|Startup Error) ⎯+$")
_VITEST_END = re.compile(r"⎯⎯| ?FAIL | *Test Files ")
_VITEST_CONSOLE = re.compile(r"std(?:out|err) \| (.*)")
_MOCHA_LIST = re.compile(r" +\d+ failing$")
_MOCHA = re.compile(r"  \d+\) (.+)")
_NODE = re.compile(r" *✖ (.+) \([\d.]+ms\)$")

_TAP = re.compile(
    r" *(?:(?P<result>(?:not )?ok) (?P<number>\d+) ?(?:- )?(?P<name>.*?)(?: # (?P<directive>.*))?|# (?P<group>.+))$"
)
_YAML_KEY = re.compile(r" *(\w+):(?: +(?:[|>][-+]?$)?(.*))?$")
_SHORT = 150
_QUOTES = "'\""
_TAP_PLACE = re.compile(r"([^\s()'\"]+:\d+:\d+)")


def jest_failures(output: Output) -> Iterator[Finding]:
    file = None
    for at, row in output.take(_JEST):
        if row["file"]:
            file = row["file"]
            continue
        lines, title = output.take_indented(at), row["title"]
        if title == "Test suite failed to run":
            yield output.traced(at, "error", file, trace_of(lines))
        elif title and title != "Console":
            trace = trace_of(lines)
            said = trace.said if trace.frames else [file or "", *trace.said]
            yield output.traced(at, "test-failure", title, evolve(trace, said=said))


def vitest_failures(output: Output) -> Iterator[Finding]:
    """Read Vitest's failed tests, each with any error that it printed, and then the errors outside any test."""
    printed: dict[str, Trace | None] = {}
    for at, console in output.take(_VITEST_CONSOLE):
        output.claim(at + 1, at + 2)
        stack = output.take_while(at + 1, lambda line: line.startswith("    at "))
        printed[console[1]] = last_error([output.line(at + 1), *stack]) or printed.get(console[1])
    sharing: list[tuple[int, str]] = []  # Tests that failed alike are listed together, above one error.
    for at, header in output.take(_VITEST):
        sharing.append((at, header[1]))
        if not _VITEST.match(output.line(at + 1)):
            trace = trace_of(output.take_until(at, _VITEST_END))
            for start, name in sharing:
                own = evolve(trace, logged=printed.get(name))
                yield output.traced(start, "test-failure" if " > " in name else "error", name, own)
            sharing = []
    for at, _ in output.take(_VITEST_STRAY):
        yield output.traced(at, "crash", None, trace_of(output.take_until(at, _VITEST_END)))


def mocha_failures(output: Output) -> Iterator[Finding]:
    for at, _ in output.find(_MOCHA_LIST):
        while header := _MOCHA.match(output.line(at + 1)):
            output.claim(at + 1, at + 2)
            lines = [header[1], *_take_mocha_report(output, at + 1)]
            titled = next((index + 1 for index, line in enumerate(lines) if line.endswith(":")), 1)
            name = " > ".join(line.strip() for line in lines[:titled]).removesuffix(":")
            yield output.traced(at + 1, "test-failure", name, trace_of(lines[titled:]))
            at += len(lines)


def _take_mocha_report(output: Output, at: int) -> list[str]:
    """Claim one report. A long message's later lines are not indented, so it reaches at least to its stack."""
    below = takewhile(lambda index: not _MOCHA.match(output.line(index)), range(at + 1, at + 30))
    stack = next((index for index in below if frames_in([output.line(index)])), at)
    output.claim(at, stack + 1)
    return [*output.lines[at + 1 : stack + 1], *output.take_while(stack, lambda line: indent(line) > 2)]


def node_failures(output: Output) -> Iterator[Finding]:
    """Read the failures of `node --test`. A suite that failed has no error of its own, and is passed over."""
    for at, result in output.take(_NODE):
        lines = output.take_indented(at)
        if lines:
            yield output.traced(at, "test-failure", result[1], trace_of(lines))


def tap_failures(output: Output) -> Iterator[Finding]:
    """Read TAP's failures. tape names a test in a comment, and gives each of its assertions a result."""
    group, names = "", Counter[str]()
    comments: list[int] = []
    for at, row in output.find(_TAP):
        if row["group"]:
            group = "" if row["group"].startswith("Subtest") else row["group"]
            comments.append(at)
            continue
        printed, comments = comments, []
        if printed[-1:] == [at - 1]:
            output.claim(at - 1, at)
        if output.line(at + 1).strip() != "---":
            continue
        output.claim(at, at + 1)
        fields = _yaml_fields(_take_block(output, at)[1:])
        is_excused = (row["directive"] or "").upper().startswith(("TODO", "SKIP"))
        if row["result"] == "not ok" and not is_excused and fields.get("failureType") != ["'subtestsFailed'"]:
            name = " > ".join(filter(None, [group, row["name"] or row["number"]]))
            names[name] += 1
            if names[name] > 1:
                name += f" (not ok {row['number']})"
            trace = _tap_trace(fields, row["name"])
            if "exitCode" in fields and printed:  # Node has what the dying process printed in comments.
                output.claim(printed[0], at)
                lines = [output.lines[index].lstrip()[2:] for index in printed[:-1]]
                trace = evolve(trace, logged=last_error(lines) or _last_words(lines))
            yield output.traced(at, "test-failure", name, trace)


def _last_words(lines: Sequence[str]) -> Trace | None:
    words = [line for line in lines if line.strip(" ^") and not line.startswith("Node.js v")]
    return Trace(words[-2:]) if words else None


def _take_block(output: Output, at: int) -> list[str]:
    end = f"{output.lines[at + 1].removesuffix('---')}..."
    block = output.take_while(at, lambda line: line != end and not line.startswith(("ok ", "not ok ")))
    if output.line(at + len(block) + 1) == end:
        output.claim(at, at + len(block) + 2)
    return block


def _yaml_fields(lines: Sequence[str]) -> dict[str, list[str]]:
    """Split YAML into the lines of each top-level value. Runners write it by hand, and a parser refuses much."""
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    for line in lines:
        if indent(line) == indent(lines[0]) and (key := _YAML_KEY.match(line)):
            value = fields[key[1]] = [key[2]] if key[2] else []
        else:
            value.append(line)
    return fields


def _tap_trace(fields: dict[str, list[str]], name: str) -> Trace:
    """Make a trace of the YAML below a failure, whose keys differ from runner to runner."""
    error = fields.get("error") or fields.get("message") or []
    inner = _yaml_fields(error)
    if "message" in inner:
        fields = inner | fields
        error = inner["message"]
    stack = [line.strip() for line in fields.get("stack", ())]
    if not error and stack and not _TAP_PLACE.search(stack[0]) and stack[0] != f"Error: {name}":
        error = stack[:1]
    frames = frames_in(f"at {line.removeprefix('at ')}" for line in stack) or _tap_places(fields)
    values = _tap_values(fields, error)

    said = [line.strip() for line in error[: 1 if values else 4]]
    if len(said) == 1 and said[0][:1] in ("'", '"') and said[0][-1] == said[0][0]:
        said = [said[0][1:-1]]
    if said and fields.get("name"):
        said[0] = f"{fields['name'][0].strip(_QUOTES)}: {said[0]}"
    if values and not said:
        words = f"expected {values[0]}, got {values[1]}"
        if len(words) < _SHORT:
            said = [words]
    return Trace(said, frames, compared=values)


def _tap_places(fields: dict[str, list[str]]) -> list[Frame]:
    places = _TAP_PLACE.findall(" ".join([*fields.get("at", ()), *fields.get("location", ())]))
    at = _yaml_fields(fields.get("at", []))
    if at.get("fileName") and at.get("lineNumber"):
        places.append(f"{at['fileName'][0]}:{at['lineNumber'][0]}")
    return [frame for place in places for frame in frames_at(place)]


def _tap_values(fields: dict[str, list[str]], error: list[str]) -> tuple[str, str] | None:
    """Find the expected value and the actual one. For values of several lines, a diff says more than they do."""
    expected = _tap_field(fields, "expected", "wanted")
    actual = _tap_field(fields, "actual", "found")
    stated = None
    if expected is not None and actual is not None:
        stated = clipped(expected, actual)
    diffed = compared([*(error or [""]), *fields.get("diff", ())])
    if len(fields.get("expected", ())) > 1:
        return diffed or stated
    return stated or diffed


def _tap_field(fields: dict[str, list[str]], *keys: str) -> str | None:
    for key in keys:
        if key in fields:
            return " ".join(" ".join(fields[key]).split())
    return None
