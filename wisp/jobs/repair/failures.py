"""The failures in a check's output, each with the test that it came from. All of it blocks."""

import math
import re
import textwrap

from attrs import frozen

from wisp.base.text import first_bytes, shorten
from wisp.condense.builds.findings import Finding
from wisp.condense.builds.reading import find_failures
from wisp.privacy.redaction import mask_secrets
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown

BROKEN_BUILD = 1000  # What an error counts for: a build or an import that fails hides every test behind it.

_MESSAGE_BYTES = 500
_TAIL_LINES = 6
_TEST_LINES = 14
_LONGEST_TEST_LINE = 200
_ASSERTION = re.compile(r"\s*(?:assert|expect\(|self\.assert|console\.assert|\w{1,4}\.(?:assert|[a-z]*[eE]qual|ok))")


@frozen
class Failure:
    """`stack` has the places in the source that it passed through, the innermost first, as a path and a line.

    `test` is the code of the test up to the statement that failed, which is at `test_place`.
    """

    name: str
    message: str
    expected: str = ""
    stack: tuple[tuple[str, int], ...] = ()
    test_place: tuple[str, int] | None = None
    test: str = ""


def read_failures(run: CheckRun, code: CodeMap) -> list[Failure]:
    """One for each cause. An output in no known format gives one, of its last lines."""
    findings = find_failures(run.result.body, code.top)
    if findings:
        return [_failure_of(finding, code) for finding in findings]
    rows = run.result.body.strip().splitlines()[-_TAIL_LINES:]
    if run.result.timed_out:
        rows.append("It did not end within its time limit.")
    return [Failure("", mask_secrets("\n".join(rows)[-_MESSAGE_BYTES:]))]


def count_failures(run: CheckRun, code: CodeMap) -> float:
    """How far a run is from passing. It is infinite if that cannot be read."""
    if run.passed:
        return 0
    findings = find_failures(run.result.body, code.top)
    if run.result.timed_out or not findings:
        return math.inf
    return sum(each.count * (BROKEN_BUILD if each.kind == "error" else 1) for each in findings)


def _failure_of(finding: Finding, code: CodeMap) -> Failure:
    frames = [*(finding.frames or ()), *(frame for each in finding.related or () for frame in each.frames)]
    places = [(frame.path, frame.line) for frame in frames if frame.path in code.files]
    in_tests = [place for place in places if is_test(place[0]) or is_in_an_inline_test(code.files[place[0]], place[1])]
    labelled = {
        "cause": finding.cause,
        "values": finding.values,
        "expected": finding.expected,
        "actual": finding.actual,
    }
    details = [f"{label}: {value}" for label, value in labelled.items() if value and value not in finding.words]
    return Failure(
        finding.location or "",
        mask_secrets(first_bytes("\n".join([finding.words, *details]), _MESSAGE_BYTES)),
        finding.expected or "",
        tuple(place for place in places if place not in in_tests),
        in_tests[0] if in_tests else None,
        _test_up_to(code.files[in_tests[0][0]], in_tests[0][1]) if in_tests else "",
    )


def is_in_an_inline_test(file: SourceFile, line: int) -> bool:
    """Rust keeps tests in the file that they test."""
    definition = file.definition_at(line)
    above = file.lines[definition.top - 1 : definition.first] if definition else []
    return any(re.match(r"\s*#\[(?:\w+::)?test\b", text) for text in above)


def _test_up_to(file: SourceFile, line: int) -> str:
    """The test from its start to the end of the statement that failed, less the assertions that held."""
    definition = file.definition_at(line)
    first = definition.first if definition else 1
    last = line
    while last < min(len(file.lines), line + _TEST_LINES) and _is_open("\n".join(file.lines[line - 1 : last])):
        last += 1
    before = [text for text in file.lines[first - 1 : line - 1] if text.strip()]
    before = [text for text in before if not _ASSERTION.match(text) or _is_open(text)]
    lines = [*before[-_TEST_LINES:], *file.lines[line - 1 : last]]
    return as_shown(textwrap.dedent("\n".join(shorten(text, _LONGEST_TEST_LINE) for text in lines)))


def _is_open(code: str) -> bool:
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))
