"""The failures in a check's output, each with the code of the test that it came from. Every function here blocks."""

import math
import re
import textwrap

from attrs import frozen

from wisp.base.text import first_bytes, shorten
from wisp.condense.builds.findings import Finding
from wisp.condense.builds.reading import find_failures
from wisp.jobs.change.nearest_tests import is_a_test
from wisp.privacy.redaction import mask_secrets
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown, indent_of

# How many failures an error counts for, since a build or an import that fails hides every test behind it.
BROKEN_BUILD = 1000

_MESSAGE_BYTES = 500
_TAIL_LINES = 6
_TEST_LINES = 14
_LONGEST_TEST_LINE = 200
_ASSERTION = re.compile(
    r"\s*(?:assert|expect\(|self\.assert|console\.assert|\w{1,4}\.(?:assert|[a-z]*[eE]qual|ok|throws))"
)
# In JavaScript, a test may be inside another, as in `t.test("name", function (st) {`.
_START_OF_A_SUBTEST = re.compile(r"\s*(?:await )?(?:\w+\.)?(?:test|it)\(")
_RUST_TEST_MARK = re.compile(r"\s*#\[(?:\w+::)?test\b")


@frozen
class Failure:
    """One cause of a failed run. A place is a path and a line.

    `stack` has the places in the source that it passed through, the innermost first. `test` is the code of the test up
    to the statement that failed, which is at `test_place`. The test got `actual`, where it wanted `expected`.
    """

    name: str
    message: str
    expected: str = ""
    stack: tuple[tuple[str, int], ...] = ()
    test_place: tuple[str, int] | None = None
    test: str = ""
    actual: str = ""


def read_failures(run: CheckRun, code: CodeMap) -> list[Failure]:
    """Return a failure for each cause. An output in no known format gives one, which has its last lines."""
    findings = find_failures(run.result.body, code.top)
    if findings:
        return [_failure_of(finding, code) for finding in findings]
    rows = run.result.body.strip().splitlines()[-_TAIL_LINES:]
    if run.result.timed_out:
        rows.append("It did not end within its time limit.")
    return [Failure("", mask_secrets("\n".join(rows)[-_MESSAGE_BYTES:]))]


def count_failures(run: CheckRun, code: CodeMap) -> float:
    """Return how far a run is from passing. The count is infinite if it cannot be read from the output."""
    if run.passed:
        return 0
    findings = find_failures(run.result.body, code.top)
    if run.result.timed_out or not findings:
        return math.inf
    errors = sum(finding.count for finding in findings if finding.kind == "error")
    others = sum(finding.count for finding in findings if finding.kind != "error")
    return errors * BROKEN_BUILD + others


def is_in_an_inline_test(file: SourceFile, line: int) -> bool:
    """Whether a line of a source file is in a test. Rust keeps tests in the file that they test."""
    definition = file.definition_at(line)
    if definition is None:
        return False
    return any(_RUST_TEST_MARK.match(text) for text in file.lines[definition.top - 1 : definition.first])


def _failure_of(finding: Finding, code: CodeMap) -> Failure:
    frames = list(finding.frames or ())
    for related in finding.related or ():
        frames += related.frames
    in_source, in_tests = [], []
    for frame in frames:
        if frame.path not in code.files:
            continue
        if is_test(frame.path) or is_in_an_inline_test(code.files[frame.path], frame.line):
            in_tests.append((frame.path, frame.line))
        else:
            in_source.append((frame.path, frame.line))

    test_place, test = None, ""
    if in_tests:
        # An assertion in a helper shows nothing of the test's input.
        path, line = test_place = next((each for each in in_tests if _is_in_a_test(*each, code)), in_tests[0])
        test = _test_up_to(code.files[path], line)
    expected, actual = map(mask_secrets, _expected_and_actual(finding, test))
    return Failure(finding.location or "", _message_of(finding), expected, tuple(in_source), test_place, test, actual)


def _is_in_a_test(path: str, line: int, code: CodeMap) -> bool:
    definition = code.files[path].definition_at(line)
    return definition is not None and is_a_test(definition)


def _expected_and_actual(finding: Finding, test: str) -> tuple[str, str]:
    """Return the two values that a test compared. The actual one is empty unless it is clear which is which.

    A runner cannot tell the sides of `assert 4 == double(2)` apart. But the expected value is given to the test, in its
    code or as a parameter, and the actual one is not.
    """
    expected, actual = finding.expected or "", finding.actual or ""

    def is_given(value: str) -> bool:
        whole = rf"(?<!\w){re.escape(value)}(?!\w)"
        return bool(re.search(whole, test) or re.search(rf"\w = ['\"]?{whole}", finding.values or ""))

    if not expected or not actual or is_given(expected) == is_given(actual):
        return expected, ""
    if is_given(actual):
        return actual, expected
    return expected, actual


def _message_of(finding: Finding) -> str:
    details = {"cause": finding.cause, "values": finding.values, "expected": finding.expected, "actual": finding.actual}
    lines = [f"{label}: {value}" for label, value in details.items() if value and value not in finding.words]
    return mask_secrets(first_bytes("\n".join([finding.words, *lines]), _MESSAGE_BYTES))


def _test_up_to(file: SourceFile, line: int) -> str:
    """Return the test from its start to the end of the statement that failed, without the assertions that held."""
    set_up = []
    number = _start_of_test(file, line)
    while number < line:
        text = file.lines[number - 1]
        if _ASSERTION.match(text) and _end_of_statement(file, number) < line:
            number = _end_of_statement(file, number)
        elif text.strip():
            set_up.append(text)
        number += 1
    lines = [*set_up[-_TEST_LINES:], *file.lines[line - 1 : _end_of_statement(file, line)]]
    return as_shown(textwrap.dedent("\n".join(shorten(text, _LONGEST_TEST_LINE) for text in lines)))


def _start_of_test(file: SourceFile, line: int) -> int:
    """Return the first line of the innermost test that holds a line."""
    definition = file.definition_at(line)
    first = definition.first if definition else 1
    depth = math.inf
    for number in range(min(line, len(file.lines)), first, -1):
        text = file.lines[number - 1]
        if text.strip() and len(indent_of(text)) < depth:
            depth = len(indent_of(text))
            if _START_OF_A_SUBTEST.match(text):
                return number
    return first


def _end_of_statement(file: SourceFile, first: int) -> int:
    """Return the line on which the brackets that line `first` opens are closed, or one not far below it."""
    furthest = min(len(file.lines), first + _TEST_LINES)
    open_brackets = 0
    for number, text in enumerate(file.lines[first - 1 : furthest], first):
        open_brackets += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
        if open_brackets <= 0:
            return number
    return max(first, furthest)
