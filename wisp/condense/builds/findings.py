"""What a run's output says went wrong, and the folding of many failures into one finding for each cause."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from os.path import commonprefix
from typing import Literal

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.condense.project import Frame, is_test

Kind = Literal["error", "test-failure", "warning", "crash", "other"]

_MOST_KEPT = 20_000
_MOST_OTHERS = 2
# Up to this many failures that are only alike may be a coincidence. A compiler's each need their own edit.
_FEW = {"test-failure": 3, "crash": 3}
_FEW_DIAGNOSTICS = 10
_VALUE = re.compile(r"""0x[0-9a-f]+|-?\d+(?:\.\d+)?|'[^']*'|"[^"]*\"""")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")

_LONGEST_VALUE = 160
_MOST_LINES = 200

_LEGEND = re.compile(r"\s*(?:[-+] (?:[Ee]xpected|[Rr]eceived|[Aa]ctual|Snapshot)\b|--- |\+\+\+ )")
_PLUS_IS_EXPECTED = re.compile(r"\s*\+ [Ee]xpected")
_DIFFERING = re.compile(r"\s*([-+])(?! +(?:where|and) )(.*)")
# Where a runner does not say which side is which, the left is taken for the actual value, as is the custom.
_FORMS = (
    r"^ *[Ee]xpected(?: \w+)? ?: +(?P<expected>.+)\n *(?:Received(?: \w+)?|[Aa]ctual|but was) *: +(?P<actual>.+)",
    r"^ *actual: (?P<actual>.*[^,\n]),?\n *expected: (?P<expected>.*[^,\n])",  # Node
    r"^ *left: (?P<actual>.+)\n *right: (?P<expected>.+)",  # Rust
    r"expected: ?<(?P<expected>.*?)> but was: ?<(?P<actual>.*)>",  # JUnit
    r"^Expected:\n +(?P<expected>.+)\nGot:\n +(?P<actual>.+)",  # doctest
    r'\("(?P<actual>.*?)"\) is not equal to \("(?P<expected>.*)"\)',  # XCTest
    r"(?:\b(?:[Gg]ot|have):?| =)\s+(?P<actual>.{1,400}?)[,;]?\s+(?:[Ww]ant(?:ed)?|expected):?\s+(?P<expected>.+)",  # Go
    r"\b(?:[Ww]ant(?:ed)?|[Ee]xpected):?\s+(?P<expected>.{1,400}?)[,;]?\s+(?:but )?got:?\s+(?P<actual>.+)",
)
_LAST_RESORTS = (
    r"\A(?:AssertionError: )?assert (?P<actual>.+?) (?:==|is(?! not)) (?P<expected>.+)",  # pytest
    r"\AAssertionError: (?:\w+ differ: )?(?P<actual>.+?) != (?P<expected>.+)",  # unittest
    r"expected (?P<actual>.+?) to (?:be|(?:deeply |strictly )?equal) (?P<expected>.+?)(?: //.*)?$",  # Chai, Vitest
)
_LABELLED = [re.compile(form, re.MULTILINE) for form in _FORMS]
_STATED = [re.compile(form, re.MULTILINE) for form in _LAST_RESORTS]


@frozen
class Related:
    """Another place that the report points to: `what` is "allocated", "freed" or the like."""

    what: str
    frames: tuple[Frame, ...]


@frozen
class Finding:
    """One thing that went wrong.

    `location` is a test's name, or else a place in the code. `line` is where the output says it.

    `cause` is the first error of a chain, and `logged` an error that the test printed before it failed. `frames` are
    the project's, innermost first, those of `cause` or `logged` leading. `values` are the arguments and the parts of an
    assertion that the runner printed. Where all frames are in tests, `calls` has the definitions of what the test calls
    there. `count` failures have this cause, and `others` names a few more of them.
    """

    kind: Kind
    location: str | None
    message: str
    line: int
    count: int = 1
    cause: str | None = None
    logged: str | None = None
    expected: str | None = None
    actual: str | None = None
    values: str | None = None
    frames: tuple[Frame, ...] | None = None
    calls: tuple[Frame, ...] | None = None
    related: tuple[Related, ...] | None = None
    others: tuple[str, ...] | None = None

    @property
    def words(self) -> str:
        """The message without the place that leads it."""
        place, _, rest = self.message.partition(": ")
        if self.frames and rest and Frame.parse(place):
            return rest
        return self.message


class FindingSet:
    """Collects the findings from one part of an output after another, each once, and up to a bound.

    Tools repeat their reports in a summary, but a crash that comes again has happened again.
    """

    def __init__(self) -> None:
        self.unlisted = 0
        self._findings: dict[Hashable, Finding] = {}
        self._last_lines: dict[Hashable, int] = {}
        self._causes: dict[Hashable, Hashable] = {}
        self._earlier_tests: dict[str, Hashable] = {}

    def add(self, findings: Iterable[Finding]) -> None:
        """Add one part's findings. One that is known already is merged or counted, and not listed again."""
        tests = {}
        for finding in in_order(findings):
            key = self._key(finding)
            test = short_name(finding.location or "") if finding.kind == "test-failure" else ""
            if test in self._earlier_tests and self._merge_into(self._earlier_tests[test], finding):
                continue
            if known := self._findings.get(key):
                self._count(key, known, finding, again=finding.kind == "crash")
            elif len(self._findings) < _MOST_KEPT or self._is_new_cause(finding):
                self._findings[key] = finding
                self._last_lines[key] = finding.line
                self._causes.setdefault((finding.kind, _same_but_for_values(finding)), key)
                tests[test] = key
            elif key := self._causes.get((finding.kind, _same_but_for_values(finding))):
                self._count(key, self._findings[key], finding, again=True)
            elif finding.kind != "warning":
                self.unlisted += 1
        self._earlier_tests |= {test: key for test, key in tests.items() if test}

    def split_at(self, line: int) -> tuple[list[Finding], list[Finding]]:
        """Return the findings that were last seen before `line`, and the others."""
        before = [found for key, found in self._findings.items() if self._last_lines[key] < line]
        return before, [found for key, found in self._findings.items() if self._last_lines[key] >= line]

    def _key(self, finding: Finding) -> Hashable:
        return finding.kind, (finding.location or "").casefold(), finding.message.casefold(), finding.cause

    def _count(self, key: Hashable, known: Finding, finding: Finding, *, again: bool) -> None:
        self._last_lines[key] = finding.line
        if again:
            self._findings[key] = evolve(known, count=known.count + 1)

    def _is_new_cause(self, finding: Finding) -> bool:
        has_room = finding.kind != "warning" and len(self._findings) < 2 * _MOST_KEPT
        return has_room and (finding.kind, _same_but_for_values(finding)) not in self._causes

    def _merge_into(self, key: Hashable, finding: Finding) -> bool:
        """Merge `finding` into the known one on the same test, unless both are full reports. Returns whether it did.

        A test's line of progress, its report and its line in the summary may each be in another part.
        """
        known = self._findings[key]
        if known.frames and finding.frames:
            return False
        location = max(known.location or "", finding.location or "", key=len)
        self._findings[key] = evolve(known if known.frames else finding, location=location)
        return True


def short_name(test: str) -> str:
    """Return a test's name without its file, class or group."""
    name, bracket, parameters = re.sub(r" \([\w.]+\)", "", test, count=1).partition("[")
    return re.split(r"::| [>›] |\.(?=\w+$)", name)[-1] + bracket + parameters


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort findings into the output's order, with warnings last so that a cap drops them first."""
    return tuple(sorted(findings, key=lambda finding: (finding.kind == "warning", finding.line)))


def by_cause(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Fold findings into one for each cause: the same error from one line, or many alike but for value or place."""
    folded = _fold(findings, _same, lambda _: 1)
    for key in (_same_but_for_values, _same_but_for_place):
        folded = _fold(folded, key, lambda kind: _FEW.get(kind, _FEW_DIAGNOSTICS))
    return folded


def _root(finding: Finding) -> str:
    """Return the words of the error that a finding comes down to."""
    return _ADDRESS.sub("", finding.cause or finding.logged or f"{finding.words} {finding.expected} {finding.actual}")


def _origin(finding: Finding) -> Hashable:
    return finding.frames[0] if finding.frames else (finding.location, finding.line)


def _same(finding: Finding) -> Hashable:
    return _origin(finding), _root(finding)


def _same_but_for_values(finding: Finding) -> Hashable:
    return _origin(finding), _VALUE.sub("", _root(finding).partition("; ")[0])


def _same_but_for_place(finding: Finding) -> Hashable:
    # An error that the code under test raised at another line is another fault.
    raised = finding.kind in _FEW and finding.frames and not is_test(finding.frames[0].path) and not finding.expected
    return _same(finding) if raised else _root(finding)


def _fold(
    findings: Iterable[Finding], key: Callable[[Finding], Hashable], few: Callable[[Kind], int]
) -> tuple[Finding, ...]:
    """Join the findings that have the same `key`, where there are more of them than `few` allows for their kind."""
    groups: defaultdict[tuple[Kind, Hashable], list[Finding]] = defaultdict(list)
    for finding in in_order(findings):
        groups[finding.kind, key(finding)].append(finding)
    folded = []
    for (kind, _), alike in groups.items():
        if len(alike) > few(kind):
            folded.append(_joined(alike))
        else:
            folded += alike
    return in_order(folded)


def _joined(alike: Sequence[Finding]) -> Finding:
    first = alike[0]
    names = dict.fromkeys(name for finding in alike for name in (finding.location, *(finding.others or ())))
    others = [name for name in names if name and name != first.location]
    most = _MOST_OTHERS if first.kind in _FEW else 2 * _FEW_DIAGNOSTICS
    others = others[:most]
    if first.kind == "test-failure":
        others = [short_name(name) for name in others]
    return evolve(first, count=sum(finding.count for finding in alike), others=tuple(others) or None)


def compared(lines: Sequence[str], *, minus_is_actual: bool = False) -> tuple[str, str] | None:
    """Find the expected value and the actual one in a failure's message. Of a diff, each is the lines only it has."""
    lines = lines[:_MOST_LINES]
    text = "\n".join(lines)
    labelled = _first_match(_LABELLED, text)
    if labelled and not labelled["expected"].endswith(("{", "[")):
        return clipped(labelled["expected"], labelled["actual"])
    rows = [row for line in lines[1:] if not _LEGEND.match(line) and (row := _DIFFERING.match(line))]
    if rows:
        minus = " ".join(row[2].strip() for row in rows if row[1] == "-")
        plus = " ".join(row[2].strip() for row in rows if row[1] == "+")
        if minus_is_actual or any(map(_PLUS_IS_EXPECTED.match, lines)):
            return clipped(plus, minus)
        return clipped(minus, plus)
    if stated := _first_match(_STATED, text):
        return clipped(stated["expected"], stated["actual"])
    return None


def _first_match(forms: Iterable[re.Pattern[str]], text: str) -> re.Match[str] | None:
    for form in forms:
        if match := form.search(text):
            return match
    return None


def clipped(expected: str, actual: str, longest: int = _LONGEST_VALUE) -> tuple[str, str]:
    """Shorten two values for showing. Long ones are shown from just before where they begin to differ."""
    if max(len(expected), len(actual)) > longest:
        start = len(commonprefix([expected, actual])) - longest // 5  # noqa: RUF071 (these are no paths)
        if start > 0:
            expected, actual = f"…{expected[start:]}", f"…{actual[start:]}"
    return shorten(expected, longest), shorten(actual, longest)


def is_diff(line: str) -> bool:
    return bool(_DIFFERING.match(line)) or line.lstrip().startswith("? ")
