"""Flags what a reviewer should look at in a diff, such as a credential or a deleted test. No model is asked."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, islice
from typing import Literal

from attrs import define, field, frozen

from wisp.base.text import counted
from wisp.condense.condenser_report import quoted
from wisp.condense.diffs.parse import FileDiff
from wisp.privacy.redaction import find_spans, preview

FlagKind = Literal["secret", "deleted-test", "binary", "generated", "large"]

_LARGE = 500
_MOST_OF_A_KIND = 1000
_LOOKED_AT = 500

_TEST_FILE = re.compile(
    r"(?:^|/)(?:[Tt]ests?|__tests__|spec)/.*\.(?:py|[cm]?[jt]sx?|rs|go|swift|java|kt|rb|c|cc|cpp|cs|php|sh)$"
    r"|(?:^|/)test_[^/]+\.\w+$|[._](?:test|spec)\.\w+$|[a-z]Tests?\.(?:swift|java|kt|cs|php)$"
)
_TEST = re.compile(
    r"\s*(?:(?:async )?def (test\w*)|func ((?:Test|test)\w+)|@Test.* func (\w+)|(?:public )?void (test\w+)"
    r"""|(?:it|test)(?:\.\w+)?\(\s*["'`](.+?)["'`])"""
)
_TEST_MARK = re.compile(r"\s*(?:#\[(?:\w+::)?test\b|@(?:Parameterized)?Test\b)")
_DISABLED = re.compile(
    r"\.disabled\(|XCTSkip|pytest\.(?:mark\.)?(?:skip|xfail)|unittest\.skip|\.skipTest\(|#\[ignore\b|\bt\.Skip"
    r"|@(?:Disabled|Ignore)\b|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\("
)
_GENERATED_FILE = re.compile(
    r"(?:\.lock|-lock\.(?:json|yaml)|\.lockb|(?:^|/)go\.sum|Package\.resolved|\.min\.(?:js|css)|\.(?:js|css)\.map"
    r"|\.pb\.\w+|_pb2\.pyi?|\.snap|\.generated\.\w+)$"
)
_GENERATED_MARK = re.compile(r"@generated|DO NOT EDIT|(?i:auto-?generated|automatically generated)")


@frozen
class Flag:
    kind: FlagKind
    path: str
    note: str


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path[-_LOOKED_AT:]))


def _is_generated(file: FileDiff) -> bool:
    if _GENERATED_FILE.search(file.path):
        return True
    if not file.hunks or file.hunks[0].start > 1:
        return False
    top = [line for line in file.hunks[0].lines[:5] if line[0] != "-"]
    return any(map(_GENERATED_MARK.search, top))


@define
class Review:
    """What is known of one file from the parts of its change so far. `file` keeps no hunks."""

    file: FileDiff
    added: int = 0
    removed: int = 0
    generated: bool = False
    tests_added: set[str] = field(factory=set)
    tests_removed: list[str] = field(factory=list)
    marks_lost: int = 0
    secrets: list[str] = field(factory=list)
    disabled: list[str] = field(factory=list)

    def read(self, part: FileDiff) -> None:
        """Take in one more part of the file's change. A series of commits may change one file several times."""
        file = self.file
        file.binary |= part.binary
        if {file.change, part.change} == {"added", "deleted"} and part.at:  # As when a file becomes a link.
            file.change = "modified"
        elif file.change == "modified" and part.at:
            file.change = part.change
        added, removed = part.marked("+"), part.marked("-")
        self.added += len(added)
        self.removed += len(removed)
        self.generated |= _is_generated(part)
        self.tests_added.update(_test_names(added))
        self.tests_removed += _test_names(removed)
        self.marks_lost += _marks(removed) - _marks(added)
        self.secrets += islice(_secrets(part), _MOST_OF_A_KIND - len(self.secrets))
        self.disabled += islice(_disabled(part, removed), _MOST_OF_A_KIND - len(self.disabled))


def flags_of(reviews: Collection[Review]) -> Iterator[Flag]:
    """Yield the flags on these files. Their paths are not masked."""
    # A test that is added anywhere has moved, and is not gone.
    added_tests = {name for review in reviews for name in review.tests_added}
    for review in reviews:
        path = review.file.path
        yield from (Flag("secret", path, note) for note in review.secrets)
        yield from (Flag("deleted-test", path, note) for note in _lost_tests(review, added_tests))
        changed = review.added + review.removed
        if review.file.binary:
            yield Flag("binary", path, "its content cannot be shown")
        elif review.generated:
            yield Flag("generated", path, "written by a tool")
        elif changed > _LARGE:
            yield Flag("large", path, f"{counted(changed, 'line')} changed")


def _secrets(file: FileDiff) -> Iterator[str]:
    if file.has_new_name:
        for span in find_spans(file.path):
            yield f"{span.kind} {preview(file.path[span.start : span.end])} in its name"
    added = list(file.added_lines())
    text = "\n".join(line for _, line in added)
    if not text:
        return
    ends = list(accumulate(len(line) + 1 for _, line in added))
    for span in find_spans(text):
        number, _ = added[bisect_right(ends, span.start)]
        yield f"{span.kind} {preview(text[span.start : span.end])} on line {number}"


def _lost_tests(review: Review, added_tests: set[str]) -> Iterator[str]:
    file = review.file
    if file.change == "deleted" and is_test(file.path):
        yield "the test file was deleted"
        return
    if file.old_path and is_test(file.old_path) and not is_test(file.path):
        yield "the test file was given a name that a runner will not look for"
    if gone := [name for name in review.tests_removed if name not in added_tests]:
        yield f"removes {quoted(', '.join(gone), 150)}"
    elif review.marks_lost > 0:
        yield f"removes {counted(review.marks_lost, 'test')}"
    yield from review.disabled


def _disabled(file: FileDiff, removed: Sequence[str]) -> Iterator[str]:
    """Describe each added line that keeps a test from running, unless the line was only moved."""
    if file.path.endswith((".md", ".rst", ".txt")):
        return
    moved = {line.strip() for line in removed}
    for number, line in file.added_lines():
        mark = _DISABLED.search(line)
        if mark and line.strip() not in moved:
            yield f"{mark[0].rstrip('(')} on line {number} keeps tests from running"


def _marks(lines: Sequence[str]) -> int:
    return sum(bool(_TEST_MARK.match(line)) for line in lines)


def _test_names(lines: Sequence[str]) -> list[str]:
    return [test[test.lastindex or 0] for line in lines if (test := _TEST.match(line[:_LOOKED_AT]))]
