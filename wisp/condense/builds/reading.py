"""Reads a run's output by the rules: its failures, its tallies, and the alarming lines that nothing explains."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.text import encode, shorten
from wisp.condense.builds.findings import Finding, FindingSet, by_cause, in_order
from wisp.condense.builds.formats import REPORTS, SYMPTOMS
from wisp.condense.builds.formats.tallies import RunTally, take_tallies
from wisp.condense.builds.noise import Noise
from wisp.condense.builds.output import LONGEST_MESSAGE, Output
from wisp.condense.builds.tested_code import CallFinder, is_in_tests_only
from wisp.condense.input import MIB, Input, Source
from wisp.condense.judge import Chunk, chunks
from wisp.condense.project import Project
from wisp.privacy.redaction import mask_secrets

PART = 4 * MIB
_OVERLAP = PART // 32
_LINE_COST = 40  # A short line takes more time and memory than its length suggests.
_AROUND = 8192
_KEPT = 20
_TAIL_LINES = 12

_ALARM = re.compile(
    r"(?<![\w./=-])(?<!\b0 )(?<!\bno )(?:\w*(?:error|exception)|errors|err!|fail(?:s|ed|ures?|ing)?|fatal|panic(?:ked)?"
    r"|abort(?:ed|ing)?|crash(?:ed)?|cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused"
    r"|timed out|out of memory|core dumped)(?![\w/(=-]|\.\w|: 0\b)|[✗✘✖❌]",
    re.IGNORECASE,
)
# Quoted source, advice, and the like: an alarming word there reports nothing.
_BENIGN = re.compile(
    r"\s*(?:>? *\d* *[|│]|[✓✔√◇❯→⎯↳] ?|at \S|#\d+ 0x|\+ |\$ |##\[|= (?:note|help)|Compiling |Downloaded |Checking "
    r"|(?:\S+:\d+(?::\d+)?: )?(?:note|help|hint|remark):|(?i:(?:npm )?\[?(?:warn(?:ing)?|info|debug)\b)"
    r"|Some errors have detailed|For more information about|Vitest caught|This might cause false|Summary of all failing"
    r"|✖ failing tests:|› \d+ snapshots? failed|Snapshots:? +\d+ failed|Use \"--rerun-failed"
    r"|\[ERROR\](?:$| (?:->|To see|Re-run|For more|Please refer|See |After correcting|\[Help|  mvn))|Errors +Files"
    r"|==\d+==|ERROR: usage: |Serialized Error: |test \S+ - should panic|Test (?:Case|Suite) '.*' (?:started|passed)"
    r"|npm (?:ERR!|error)(?:$| (?:A complete log|To see|  |code|path|workspace|location|command)))"
)
_FAILED_STEP = re.compile(r"g?make(?:\[\d+\])?: \*\*\* \[(.+)\] (.+)")
_TITLE_PARTS = re.compile(r" [›>] ")


@frozen
class QuotedLine:
    line: int
    text: str


@frozen
class UnexplainedLines:
    """The unexplained lines of one chunk, each with its neighbours."""

    chunk: int
    lines: tuple[QuotedLine, ...]


@frozen
class Reading:
    """All that the rules found in an output. `tallied` is true when a tool's own summary says that the run failed.

    `handled` are the errors that a passing summary follows. `excerpts` are for the model. Of a great many, the first
    and the last `unexplained` lines and the last `excerpts` are kept, and `unlisted` failures only counted.
    """

    findings: tuple[Finding, ...]
    unlisted: int
    counts: tuple[str, ...]
    tallied: bool
    handled: tuple[Finding, ...]
    unexplained: tuple[QuotedLine, ...]
    more_unexplained: int
    chunks: int
    excerpts: tuple[UnexplainedLines, ...]
    more_excerpts: int
    tail: tuple[QuotedLine, ...]


def find_failures(output: str, directory: Path) -> tuple[Finding, ...]:
    """Find one failure for each cause in the output of a run that failed in `directory`. This blocks."""
    given = Input.of(encode(output), Source(exit_status=1))
    return tuple(found for found in by_cause(read_output(given, directory).findings) if found.kind != "warning")


def read_output(given: Input, directory: Path | None = None) -> Reading:
    """Read an output of any size.

    One of the usual size is read in one part. In a longer one, what proved to be noise is not looked at again.
    """
    reader, noise = _FailureReader(Project(directory), given.source.failed), Noise()
    lines: list[str] = []
    numbers: list[int] = []
    size = 0
    for block in given.blocks():
        if size >= PART:
            output = reader.read(lines, numbers, is_last=False)
            noise.learn(lines, numbers, output)
            carried = reader.carried(output, numbers)
            lines = [lines[at] for at in carried]
            numbers = [numbers[at] for at in carried]
            size = 0
        new_numbers, new_lines = noise.sift(block)
        if numbers and new_numbers and new_numbers[0] == numbers[-1]:  # A huge line goes on.
            new_lines[0] = lines.pop() + new_lines[0]
            numbers.pop()
        new_lines = [line if len(line) < 4 * _AROUND else _gist_of(line) for line in new_lines]
        lines += new_lines
        numbers += new_numbers
        size += sum(map(len, new_lines)) + _LINE_COST * len(new_lines)
    return reader.finish(reader.read(lines, numbers, is_last=True))


def _gist_of(line: str) -> str:
    """Cut a huge line to its ends and its first alarming word.

    Far more is kept than is ever shown, so that no credential is cut in two where it could be seen.
    """
    alarm = _ALARM.search(line, _AROUND // 2, len(line) - _AROUND // 2)
    middle = line[alarm.start() - _AROUND // 2 : alarm.start() + _AROUND // 2] if alarm else ""
    return f"{line[:_AROUND]} … {middle} … {line[-_AROUND:]}"


class _FailureReader:
    """Reads an output a part at a time.

    Parts overlap, so that no report is cut in two. Each part answers only for its lines from `_start` to the next
    one's.
    """

    def __init__(self, project: Project, failed: bool) -> None:
        self._project, self._failed = project, failed
        self._start = self._chunks = self._last_tally = 0
        self._tallied = False
        self._counts: dict[str, None] = {}
        self._reports, self._symptoms = FindingSet(), FindingSet()
        self._unexplained: list[QuotedLine] = []
        self._excerpts: list[UnexplainedLines] = []
        self._more_unexplained = self._more_excerpts = 0
        self._pieces: Sequence[Chunk] = ()

    def read(self, lines: list[str], numbers: list[int], *, is_last: bool) -> Output:
        """Run every format's reader on the next part, and keep what they found in its own lines."""
        output = Output(mask_secrets("\n".join(lines)).split("\n"), numbers, self._project)
        if is_last:
            end = sys.maxsize
        elif output.lines:
            end = output.numbers[_overlap_before(output, len(output.lines))]
        else:
            end = numbers[-1]
        own = range(self._start, max(self._start, end))
        self._start = own.stop

        reports = [finding for reader in REPORTS for finding in reader(output)]
        reports += _other_failed_tests(output, reports)
        tallies = sorted(take_tallies(output), key=lambda tally: tally.at)
        symptoms = [finding for reader in SYMPTOMS for finding in reader(output)]
        reports += _silent_steps(output, reports + symptoms, tallies)
        self._reports.add(found for found in reports if found.line in own)
        self._symptoms.add(found for found in symptoms if found.line in own)
        self._keep_tallies(output, tallies, own)
        self._keep_unexplained(output, own)
        return output

    def _keep_tallies(self, output: Output, tallies: Sequence[RunTally], own: range) -> None:
        for tally in tallies:
            if output.numbers[tally.at] in own:
                self._tallied |= tally.failed
                self._last_tally = output.numbers[tally.at]
                if tally.counts:
                    self._counts[tally.counts] = None
        self._counts = dict.fromkeys(list(self._counts)[-_KEPT:])

    def _keep_unexplained(self, output: Output, own: range) -> None:
        pieces = [piece for piece in chunks(output.lines, 0) if output.numbers[piece.last_line] in own]
        self._pieces = [evolve(piece, number=number) for number, piece in enumerate(pieces, self._chunks + 1)]
        self._chunks += len(pieces)
        alarming = [at for at in _alarming(output) if output.numbers[at] in own]
        self._unexplained += (_line(output, at) for at in alarming)
        self._more_unexplained += len(self._unexplained[_KEPT:-_KEPT])
        del self._unexplained[_KEPT:-_KEPT]
        self._excerpts += _excerpts(output, self._pieces, alarming)
        self._more_excerpts += len(self._excerpts[:-_KEPT])
        del self._excerpts[:-_KEPT]

    def carried(self, output: Output, numbers: list[int]) -> list[int]:
        """List the indexes in `numbers` of the lines that the next part starts with."""
        first = _overlap_before(output, bisect_left(output.numbers, self._start))
        wanted = [*output.context_before(first), *range(first, len(output.lines))]
        return [bisect_left(numbers, output.numbers[at]) for at in wanted]

    def finish(self, output: Output) -> Reading:
        """Return what all the parts have shown. `output` is the last part."""
        # When a run went on to pass, whatever it complained of before was handled.
        passed_at = 0 if self._tallied or self._failed else self._last_tally
        handled, symptoms = self._symptoms.split_at(passed_at)
        findings = in_order([*self._reports.split_at(0)[1], *symptoms])
        if any(map(is_in_tests_only, findings)):
            findings = tuple(map(CallFinder(self._project).added_to, findings))
        unexplained = [line for line in self._unexplained if line.line >= passed_at]
        excerpts = [excerpt for excerpt in self._excerpts if unexplained and excerpt.lines[-1].line > passed_at]
        last = range(len(output.lines))[-_TAIL_LINES:]
        if not unexplained and (self._failed or self._tallied) and all(found.kind == "warning" for found in findings):
            excerpts = list(_excerpts(output, self._pieces, last))
        unlisted = self._reports.unlisted
        if not passed_at:
            unlisted += self._symptoms.unlisted
        return Reading(
            findings=findings,
            unlisted=unlisted,
            counts=tuple(self._counts),
            tallied=self._tallied,
            handled=tuple(handled),
            unexplained=tuple(unexplained),
            more_unexplained=self._more_unexplained if len(unexplained) >= _KEPT else 0,
            chunks=self._chunks,
            excerpts=tuple(excerpts),
            more_excerpts=self._more_excerpts if len(excerpts) == _KEPT else 0,
            tail=tuple(QuotedLine(output.numbers[at], _ending(output.whole_lines[at])) for at in last),
        )


def _overlap_before(output: Output, end: int) -> int:
    """Find the index of the line that is an overlap's length before `end`."""
    room = _OVERLAP
    while end:
        room -= len(output.whole_lines[end - 1]) + _LINE_COST
        if room <= 0:
            break
        end -= 1
    return min(end, max(0, len(output.lines) - 1))


def _other_failed_tests(output: Output, findings: Sequence[Finding]) -> list[Finding]:
    """Find the tests marked as failed that no report describes, as when reports were turned off or cut."""
    described = {name for finding in findings if finding.location for name in _names_within(finding.location)}
    unread = [outcome for outcome in output.outcomes if not output.claimed[outcome.at]]
    for outcome in unread:
        output.claim(outcome.at, outcome.at + 1)
    return [
        output.finding(outcome.at, "test-failure", outcome.name, *_gist(output.take_indented(outcome.at)))
        for outcome in unread
        if outcome.passed is False and not output.passed[outcome.name] and outcome.name not in described
    ]


def _gist(lines: Sequence[str]) -> Sequence[str]:
    for word in ("message:", "error"):
        for line in lines:
            if word in line.lower():
                return [line]
    return lines[:2]


def _names_within(location: str) -> Iterator[str]:
    """Yield the names that a progress line may use for a test: without its file and groups, or its subtest."""
    yield from accumulate(reversed(_TITLE_PARTS.split(location)), lambda inner, outer: f"{outer} > {inner}")
    yield location.partition(") ")[0] + ")"


def _silent_steps(output: Output, findings: Sequence[Finding], tallies: Sequence[RunTally]) -> list[Finding]:
    """Find the make targets that failed in words that no reader knows, which another failure would hide."""
    failures = {finding.line for finding in findings if finding.kind != "warning"}
    silent, previous = [], 0
    for tally in tallies:
        at = tally.at
        step = _FAILED_STEP.match(output.lines[at])
        if not step:
            continue
        if failures and at and not output.claimed[at - 1] and failures.isdisjoint(output.numbers[previous:at]):
            output.claim(at - 1, at)
            silent.append(output.finding(at - 1, "other", step[1], output.lines[at - 1], step[2]))
        previous = at
    return silent


def _alarming(output: Output) -> Iterator[int]:
    """Yield the index of each new, unclaimed line that has a word of failure."""
    seen = {line.strip() for line, claimed in zip(output.lines, output.claimed, strict=True) if claimed}
    for at, line in enumerate(output.lines):
        if not output.claimed[at] and line.strip() not in seen:
            seen.add(line.strip())
            if _ALARM.search(output.whole_lines[at]) and not _BENIGN.match(line):
                yield at


def _line(output: Output, at: int) -> QuotedLine:
    """Quote a line, or of a long one the part around its alarming word."""
    text = output.whole_lines[at]
    if len(text) > LONGEST_MESSAGE and (alarm := _ALARM.search(text)):
        start = alarm.start() - LONGEST_MESSAGE // 2
        if start > 0:
            text = f"…{text[start:]}"
    return QuotedLine(output.numbers[at], shorten(text, LONGEST_MESSAGE))


def _ending(text: str) -> str:
    """Shorten a line in its middle, since the last words of an output often matter most."""
    if len(text) <= LONGEST_MESSAGE:
        return text
    return f"{text[:100]}…{text[101 - LONGEST_MESSAGE :]}"


def _excerpts(output: Output, pieces: Sequence[Chunk], wanted: Iterable[int]) -> Iterator[UnexplainedLines]:
    """Yield the `wanted` lines of each chunk that has any, with their unclaimed neighbours."""
    marked = set(wanted)
    for piece in pieces:
        span = range(piece.first_line, piece.last_line + 1)
        if not marked.isdisjoint(span):
            near = [at for at in span if at in marked or (not output.claimed[at] and marked & {at - 1, at + 1})]
            yield UnexplainedLines(piece.number, tuple(_line(output, at) for at in near))
