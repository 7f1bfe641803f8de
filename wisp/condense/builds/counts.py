"""How many tests a run had, from the summaries that test runners print."""

import re
from collections import Counter

from attrs import frozen

from wisp.base.text import without_colour
from wisp.condense.builds.formats.tallies import PYTEST_TALLY

# Summaries that give each number before its word: pytest, Cargo, nextest, Jest, Vitest and Mocha.
_NUMBER_FIRST = re.compile(
    rf"(?:{PYTEST_TALLY}|test result: | +Summary \[| *Tests:? +\d+ [a-z]|(?: +\d+ passing \(.*\n)(?: +\d+ \w+\n)*).*",
)
_NUMBER_AND_WORD = re.compile(r"(?P<number>\d+) (?P<word>[a-z]+)")
# Summaries that give a total, and each number after its word: unittest, JUnit, and TAP as from node --test.
_WORD_FIRST = re.compile(
    r"Ran \d+ tests? in .*\n\n.*|(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$"
    r"|(?:[#ℹ] (?:tests|suites|pass|fail|cancelled|skipped|todo) +\d+\n)+",
    re.MULTILINE,
)
_WORD_AND_NUMBER = re.compile(r"(?P<word>(?:expected )?[A-Za-z]+)[:= ] *(?P<number>\d+)")
_SUMMARY = re.compile(rf"^(?:(?P<number_first>{_NUMBER_FIRST.pattern})|{_WORD_FIRST.pattern})", re.MULTILINE)

_MEANINGS = {
    "total": ("ran", "run", "tests"),
    "passed": ("passed", "passing", "pass", "xpassed"),
    "failed": ("failed", "failing", "fail", "failures", "cancelled"),
    "errors": ("error", "errors"),
    "skipped": ("skipped", "ignored", "pending", "todo", "xfailed", "expected failures"),
}
_MEANING_OF = {word: meaning for meaning, words in _MEANINGS.items() for word in words}


@frozen
class Counts:
    """A runner's summary. `errors` are tests, or whole files of them, that could not be set up."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0

    @property
    def has_failures(self) -> bool:
        return bool(self.failed or self.errors)


def summaries(output: str) -> list[Counts]:
    """Read the counts of each summary in the output, in order. A runner that wisp does not know gives none."""
    found = []
    for summary in _SUMMARY.finditer(without_colour(output).replace("\r\n", "\n") + "\n"):
        pairs = _NUMBER_AND_WORD if summary["number_first"] else _WORD_AND_NUMBER
        numbers = Counter[str]()
        for pair in pairs.finditer(summary[0]):
            numbers[_MEANING_OF.get(pair["word"].lower(), "")] += int(pair["number"])
        failed, errors, skipped = numbers["failed"], numbers["errors"], numbers["skipped"]
        passed = numbers["passed"]
        if "passed" not in numbers and not summary["number_first"]:
            passed = max(0, numbers["total"] - failed - errors - skipped)
        found.append(Counts(passed, failed, errors, skipped))
    return found


def total_of(counts: list[Counts]) -> Counts:
    return Counts(
        sum(each.passed for each in counts),
        sum(each.failed for each in counts),
        sum(each.errors for each in counts),
        sum(each.skipped for each in counts),
    )
