"""Reads which tests passed and which failed, from the line that a runner prints for each."""

import re
from collections.abc import Iterable, Iterator

from attrs import frozen

PYTEST_ID = r"[^\s:][^:]{0,200}\.\w+::[^\s\[]+(?:\[.*?\])?"
_PYTEST = r"(?P<outcome>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)"
_PYTEST_END = r"(?: \(.*\))?(?: +\[ *\d+(?:%|/\d+)\]| +[\d.]+[mu]?s)?"
_UNITTEST_ID = r"(?P<name>\w+ \([\w.]+\))"
_CARGO_ID = r"test (?P<name>\S+(?: - .*?\(line \d+\))?)(?: - (?:should panic|compile(?: fail)?))?"
NEXTEST = (
    r" *(?P<retry>TRY \d+ )?(?P<outcome>PASS|LEAK|FAIL|LEAK-FAIL|TIMEOUT|TMT|SIG[A-Z]+|ABRT|SEGV|KILL|BUS|ILL)"
    r" \[ *[\d.]+s\] (?:\([ \d/─]+\) )?\S+ (?P<name>\S+)$"
)
GRADLE_ID = r"(?P<name>[^\s>].* > .+)"
CTEST = (
    r" *(?:\d+/\d+ )?Test +#(?P<number>\d+): (?P<name>.+?) \.+ *(?:\*\*\*)?"
    r"(?P<outcome>Passed|Failed|Timeout|Exception|Skipped|Not Run(?: \(Disabled\))?|Subprocess \w+).*"
)

_PASSED = frozenset({"PASSED", "PASS", "Passed", "passed", "ok", "OK", "LEAK", "✓", "✔", "√"})
_NEITHER = frozenset(
    {
        "SKIPPED",
        "SKIP",
        "Skipped",
        "skipped",
        "XFAIL",
        "XPASS",
        "RERUN",
        "ignored",
        "expected failure",
        "Not Run (Disabled)",
    }
)

# A row with no `outcome` names a test whose own printing comes next; a row with no `name` ends that test.
_ROWS = (
    rf"(?:\[gw\d+\](?: \[ *\d+(?:%|/\d+)\])? )?{_PYTEST} (?P<name>{PYTEST_ID})(?: - .*)?",
    rf"(?P<name>{PYTEST_ID})(?: <- \S+)? {_PYTEST}{_PYTEST_END}",
    rf"(?P<name>{PYTEST_ID})(?: .*)?",
    rf"{_CARGO_ID} \.\.\. (?P<outcome>ok|FAILED|ignored)(?:, .*| <.*>)?",
    rf"{_CARGO_ID} \.\.\..*",
    r"(?P<name>\S+) --- (?P<outcome>FAILED)",  # cargo test -q
    NEXTEST,
    r"\s*--- (?P<outcome>PASS|FAIL|SKIP): (?P<name>\S+)(?: \([\d.]+s\))?",  # go test
    rf" *{_UNITTEST_ID}(?: [(\[].*)? \.\.\. (?P<outcome>ok|FAIL|ERROR|skipped|expected failure)(?: '.*)?",
    rf"{_UNITTEST_ID}(?: \.\.\..*)?",
    r"Test [Cc]ase '(?P<name>[^']+)' (?P<outcome>passed|failed|skipped)\b.*",  # XCTest
    r"\S{1,2} +Test (?!run |case )(?P<name>.+?)(?: with \d+ test cases?)? (?P<outcome>passed|failed) after .*",
    r" +(?P<outcome>[✓✔√✕×]) (?!\S+ +\(\d+ tests?\b)(?P<name>.+?)(?: \(?[\d.]+ ?m?s\)?)?",  # Jest, Vitest
    r" *(?P<outcome>[✔✖]) (?P<name>.+) \([\d.]+ms\)",  # node --test
    rf"{GRADLE_ID} (?P<outcome>PASSED|FAILED|SKIPPED)",
    CTEST,
    r"(?:\d+: )?\[ +(?P<outcome>OK|FAILED|SKIPPED) +\] (?P<name>[^\s,]+)(?:, where .*)? \(\d+ ms\)",  # GoogleTest
    r" *(?P<outcome>ok|not ok) \d+ (?:- )?(?P<name>[^#]+)(?: # time=\S+)?",  # TAP
    rf"(?!FAILED \(){_PYTEST}{_PYTEST_END}",
    r"(?:.* \.\.\. )?(?P<outcome>ok|FAIL|ERROR)",
)
_PATTERNS = tuple(map(re.compile, _ROWS))
# One quick look spares most lines the whole table.
_MAY_MATCH = re.compile(r"::|ok|OK|PASS|FAIL|ERROR|SKIP|RERUN|TIMEOUT|SIG|LEAK|TRY |Test |\.\.\.|[✓✔√✕×]|\)$")


@frozen
class ReportedTest:
    """One test's outcome, on the line with the index `at`.

    `passed` is None for a skip, which is neither. A `retry` voids the test's earlier outcomes.
    """

    at: int
    name: str
    passed: bool | None
    retry: bool


def outcomes(lines: Iterable[str]) -> Iterator[ReportedTest]:
    running = None
    for at, line in enumerate(lines):
        if not _MAY_MATCH.search(line):
            continue
        row = _first_row(line)
        running = row.get("name", running)
        word = row.get("outcome")
        if running and word:
            passed = None if word in _NEITHER else word in _PASSED
            yield ReportedTest(at, running, passed, retry=word == "RERUN" or bool(row.get("retry")))
            running = None


def _first_row(line: str) -> dict[str, str]:
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(line):
            return match.groupdict()
    return {}


def by_test(reported: Iterable[ReportedTest]) -> dict[str, bool]:
    """Say whether each test passed. One reported twice, as for an error in its teardown, must pass both times."""
    passed: dict[str, bool] = {}
    for outcome in reported:
        if outcome.passed is not None:
            passed[outcome.name] = outcome.passed and (outcome.retry or passed.get(outcome.name, True))
    return passed
