"""Signs that a correction passes only because it fits the failing test."""

import re

from wisp.jobs.change.drafts import Draft
from wisp.jobs.repair.failures import Failure

_TRIVIAL_VALUE = re.compile(r"(?i)true|false|none|null|undefined|-?[012](?:\.0)?|''|\"\"|\[\]|\{\}|\(\)")
_COMPARED_LITERAL = re.compile(r"""(?:[=!]==?|\b(?:starts|ends)[wW]ith\()\s*(-?\d[\d.]*|"[^"\n]*"|'[^'\n]*')""")
_BRANCH = re.compile(r"\b(?:if|elif|case|except|catch)\b")
_CATCH = re.compile(r"\b(?:except|catch)\b")
_RAISE = re.compile(r"\b(?:raise|throw)\b")


def fits_the_test(draft: Draft, failure: Failure) -> bool:
    """Whether the change is written for the test's own values, which no model may do."""
    return returns_the_expected_value(draft, failure.expected) or _compares_with_the_input(draft, failure)


def is_a_shortcut(draft: Draft, *, has_one_example: bool) -> bool:
    """Whether the change is of a kind with which a small model gets a test to pass, whatever the fault is.

    It may silence the error. And where a suite has only one example of a case, it may add a branch for just that
    example, or delete the code that was in the way.
    """
    if _growth(_CATCH, draft) > 0 or _growth(_RAISE, draft) < 0:
        return True
    only_deletes = not any(line.strip() for line in draft.added_lines)
    return has_one_example and (only_deletes or _growth(_BRANCH, draft) != 0)


def returns_the_expected_value(draft: Draft, expected: str) -> bool:
    """Whether the change makes the code return, as a literal, just what the failing test expects."""
    if not expected or _TRIVIAL_VALUE.fullmatch(expected):
        return False
    literal_return = re.compile(rf"return\(?{re.escape(_bare(expected))}\)?(?:;|if|\}}|$)")

    def count(lines: list[str]) -> int:
        return sum(bool(literal_return.search(_bare(line))) for line in lines)

    return count(draft.added_lines) > count(draft.removed_lines)


def _compares_with_the_input(draft: Draft, failure: Failure) -> bool:
    """Whether the change compares something with a literal that the test has and the file did not."""
    for literal in _COMPARED_LITERAL.findall("\n".join(draft.added_lines)):
        if _TRIVIAL_VALUE.fullmatch(literal):
            continue
        unquoted = literal.strip("\"'")
        value = re.compile(rf"(?<![\w.]){re.escape(unquoted)}(?!\w)")
        if value.search(f"{failure.test}\n{failure.message}") and not value.search(draft.before or ""):
            return True
    return False


def _growth(keywords: re.Pattern[str], draft: Draft) -> int:
    """Return how many more of these keywords the file has after the change."""
    return len(keywords.findall(draft.after)) - len(keywords.findall(draft.before or ""))


def _bare(code: str) -> str:
    return re.sub(r"[\s\"']", "", code)
