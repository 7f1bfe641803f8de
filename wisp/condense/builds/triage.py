"""The `triage` condenser, which lists the failures in the output of a build or a test run.

The rules read the formats that they know, and the model reads the rest.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

from attrs import evolve, frozen

from wisp.base.arguments import argument
from wisp.base.text import counted, shorten
from wisp.condense.builds.findings import Finding, Kind, by_cause, clipped, in_order
from wisp.condense.builds.reading import QuotedLine, Reading, UnexplainedLines, read_output
from wisp.condense.condenser import Call, Condenser, Sourced
from wisp.condense.condenser_report import Report, fitting, left_out
from wisp.condense.input import Input, Source
from wisp.condense.judge import Chunk, ChunkQuestion, Judged, judge
from wisp.condense.project import Frame
from wisp.models.schemas import record_of, words_up_to

Verdict = Literal["passed", "failed", "unknown"]

# Together these keep a call inside the minute that many clients wait.
_MODEL_CHUNKS = 4
_MODEL_SECONDS = 45
_MOST_FINDINGS = 20
_SHOWN_UNEXPLAINED, _FIRST_UNEXPLAINED = 8, 3
_SHOWN_COUNTS = 3
_SHORTEST_QUOTE = 6

# Of an output longer than this, the result aims at a tenth.
_LONG_RUN = 10_000
_AROUND_FINDINGS = 200
_ALWAYS_IN_FULL = 2
_ABRIDGED = 140


@frozen(kw_only=True)
class TriageArguments(Sourced):
    model: str | None = argument("The model for output in no known format. Default: the configured one.", None)
    max_findings: int = argument(
        "The most findings to return. Default: 20.", _MOST_FINDINGS, key="max_findings", least=1
    )


@frozen
class Triage:
    """The result of `triage`. `exact_chunks` are those that the rules explained with no model."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    failures: int
    more: bool
    counts: tuple[str, ...]
    chunks: int
    exact_chunks: int
    unjudged_chunks: int
    unexplained: tuple[QuotedLine, ...]
    tail: tuple[QuotedLine, ...]


@frozen
class _Claim:
    message: str
    kind: Kind = "error"
    location: str | None = None


@frozen
class _Claims:
    findings: tuple[_Claim, ...]


_INSTRUCTIONS = """\
You read output from a build, a test run or a script, and list what went wrong. A line that only mentions errors is \
not a failure. For message, copy the line exactly. For location, copy its file:line or test name, or leave it empty.

Output: Installed the error reporter
Will retry failed uploads
Answer: {"findings": []}

Output: Packing assets
Step "sign" could not finish at release.sh:8
Answer: {"findings": [{"message": "Step \\"sign\\" could not finish at release.sh:8", "kind": "error", \
"location": "release.sh:8"}]}"""
_CLAIM = record_of(
    message=words_up_to(200), kind={"type": "string", "enum": list(get_args(Kind))}, location=words_up_to(100)
)
_QUESTION = ChunkQuestion(_INSTRUCTIONS, record_of(findings={"type": "array", "items": _CLAIM, "maxItems": 4}), _Claims)


async def triage(given: Input, arguments: TriageArguments, call: Call) -> Report:
    """Report a run's verdict and its failures. The model is asked only about lines that no rule explains."""
    folder = given.source.working_directory or arguments.working_directory or "."
    reading = await call.compute(read_output, given, Path(folder))
    source = given.source
    verdict = _verdict(reading, source)
    excerpts = () if verdict == "passed" else reading.excerpts
    added, judged = await _ask_model(excerpts, reading, arguments.model or call.settings.model, call)

    findings = in_order([*reading.findings, *added])
    unlisted = reading.unlisted
    if verdict == "passed" and not reading.tallied:
        findings = tuple(finding for finding in findings if finding.kind == "warning")
        unlisted = 0
    failures = sum(finding.count for finding in findings if finding.kind != "warning") + unlisted
    warnings = sum(finding.kind == "warning" for finding in findings)
    notes = [*_doubts(reading, verdict == "passed"), *judged.notes]
    if added:
        lines = ", ".join(str(found.line) for found in added)
        notes.append(f"{counted(len(added), 'finding')} by the model, in no known format: line {lines}")
    if unlisted:
        notes.append(f"{counted(unlisted, 'failure')} counted but not kept, since there are so many different ones")

    # Where a run stopped matters when no rule says why, or when it was stopped.
    no_rule_explains_it = verdict == "failed" and failures == len(added)
    tail = reading.tail if source.timed_out or no_rule_explains_it else ()
    unexplained: list[QuotedLine] = []
    if verdict != "passed":
        shown = {each.line for each in added} | {each.line for each in tail}
        unexplained, cut = _unexplained_to_show(reading, shown)
        notes += cut

    findings, abridged = _folded_and_abridged(findings, source.bytes, arguments.max_findings)
    listed = fitting(findings, arguments.max_findings, default=_MOST_FINDINGS, beside=(tuple(unexplained), tail))
    notes += [*abridged, *_note_on_left_out(findings[len(listed) :])]
    passed_over = reading.more_excerpts if excerpts else 0
    result = Triage(
        verdict=verdict,
        findings=listed,
        failures=failures,
        more=len(listed) < len(findings),
        counts=reading.counts[-_SHOWN_COUNTS:],
        chunks=reading.chunks,
        exact_chunks=reading.chunks - len(excerpts) - passed_over,
        unjudged_chunks=len(judged.unjudged) + passed_over,
        unexplained=tuple(unexplained),
        tail=tail,
    )
    headline = "; ".join(_headline(result, warnings, source))
    return Report(headline, tuple(_body(result)), result, tuple(notes))


def _unexplained_to_show(reading: Reading, shown: set[int]) -> tuple[list[QuotedLine], list[str]]:
    """Choose the unexplained lines that are not `shown` already, and return them with a note on any left out."""
    lines = [each for each in reading.unexplained if each.line not in shown]
    hidden = len(lines) - _SHOWN_UNEXPLAINED
    if hidden <= 0:
        return lines, []
    # The first complaint is often the cause, and the last is where the run ended, so the middle gives way.
    more = counted(hidden + reading.more_unexplained, "more unexplained line")
    note = f"{more} not shown, from line {lines[_FIRST_UNEXPLAINED].line} on"
    return lines[:_FIRST_UNEXPLAINED] + lines[_FIRST_UNEXPLAINED + hidden :], [note]


def _folded_and_abridged(
    findings: tuple[Finding, ...], raw_bytes: int, most: int
) -> tuple[tuple[Finding, ...], list[str]]:
    """Make the findings short, with a note if any was abridged. A caller who raises the cap gets more of each."""
    cap_was_raised = most > _MOST_FINDINGS
    if not cap_was_raised or len(findings) > most:
        findings = by_cause(findings)
    findings = tuple(map(without_repeats, findings))
    if cap_was_raised:
        return findings, []
    findings, in_full = within_a_tenth(raw_bytes, findings, most)
    if not in_full:
        return findings, []
    return findings, [f"findings after the first {in_full} are abridged; raise max_findings to see all of each"]


def _note_on_left_out(findings: Sequence[Finding]) -> list[str]:
    places = [f"{found.frames[0].path}:{found.frames[0].line}" for found in findings if found.frames]
    where = f" ({shorten(', '.join(dict.fromkeys(places)), 120)})" if places else ""
    return [note + where for note in left_out(len(findings), "finding", "max_findings")]


def _verdict(reading: Reading, source: Source) -> Verdict:
    """Decide by the exit status, and without one by the rules. The model has no say."""
    if source.failed:
        return "failed"
    if source.exit_status == 0:
        return "passed"
    if reading.tallied or any(found.kind != "warning" for found in reading.findings):
        return "failed"
    return "unknown"


async def _ask_model(
    excerpts: Sequence[UnexplainedLines], reading: Reading, model: str, call: Call
) -> tuple[tuple[Finding, ...], Judged[_Claims]]:
    # A failure is usually told last, so the model's few turns go to the end of the output.
    by_chunk = {_as_chunk(excerpt): excerpt for excerpt in reversed(excerpts)}
    judged = await judge(call, model, _QUESTION, list(by_chunk), _MODEL_CHUNKS, _MODEL_SECONDS)
    located = {finding.location for finding in reading.findings} - {None}
    quoted = (found for chunk, claims in judged.answers for found in _borne_out(claims, by_chunk[chunk]))
    return in_order({found.line: found for found in quoted if found.location not in located}.values()), judged


def _as_chunk(excerpt: UnexplainedLines) -> Chunk:
    return Chunk(excerpt.chunk, excerpt.lines[0].line, "\n".join(line.text for line in excerpt.lines))


def _borne_out(claims: _Claims, excerpt: UnexplainedLines) -> Iterator[Finding]:
    """Keep the model's claims of failure that quote a line. A location that the excerpt lacks is dropped."""
    for claim in claims.findings:
        quote = " ".join(claim.message.strip().partition("\n")[0].split()).casefold()
        line = next((line for line in excerpt.lines if quote in " ".join(line.text.split()).casefold()), None)
        if line and claim.kind != "warning" and len(quote) >= _SHORTEST_QUOTE:
            place = (claim.location or "").strip()
            is_there = place.casefold() != quote and any(place in line.text for line in excerpt.lines)
            yield Finding(claim.kind, place if place and is_there else None, " ".join(line.text.split()), line.line)


def _doubts(reading: Reading, passed: bool) -> Iterator[str]:
    """Yield a note if the output and the verdict disagree."""
    if passed and reading.tallied:
        yield "the command exited 0, yet its output reports a failed run; a pipe or a later command may hide its status"
        return
    errors = list(reading.handled)
    if passed:
        errors += [found for found in reading.findings if found.kind != "warning"]
    if errors:
        number = sum(found.count for found in errors)
        first = min(found.line for found in errors)
        yield f"{counted(number, 'error message')} not counted, since the run passed; see line {first}"


def _headline(result: Triage, warnings: int, source: Source) -> Iterator[str]:
    """Yield the parts of the report's first line."""
    if source.timed_out:
        yield "timed out"
    elif source.exit_status is not None:
        yield f"{result.verdict}, exit {source.exit_status}"
    else:
        yield "failed" if result.verdict == "failed" else "exit status unknown"
    if result.failures:
        yield counted(result.failures, "failure")
    elif not result.chunks:
        yield "no output"
    elif result.verdict == "failed":
        yield "no known format explains it"
    elif source.truncated:
        yield "no failures found in the part that could be read"
    else:
        yield "no failures found"
    if warnings:
        yield counted(warnings, "warning")
    if result.unexplained:
        yield "some lines are unexplained"
    yield from result.counts


def _body(result: Triage) -> Iterator[str]:
    yield from rows_of(result.findings)
    yield from _quote("unexplained lines:", result.unexplained)
    yield from _quote("the output ends:", result.tail)


def _quote(title: str, lines: Sequence[QuotedLine]) -> list[str]:
    return [title, *(f"{line.line:>6}  {line.text}" for line in lines)] if lines else []


CONDENSER = Condenser(
    name="triage",
    title="Triage a build or test run",
    description="List only the failures in the output of a build or a test run. Give a command to run, or the path of "
    "saved output. The exit status decides the verdict, and an unexplained failure comes with the output's last lines.",
    arguments=TriageArguments,
    run=triage,
    session_prefix="triage",
    explains_failure=True,
)


def without_repeats(found: Finding) -> Finding:
    """Drop what a finding says twice: its message has the column, and a diagnostic's frame is its location."""
    frames = tuple(evolve(frame, column=None) for frame in found.frames or ())
    if found.kind in ("error", "warning") and len(frames) == 1:
        frames = ()
    return evolve(found, frames=frames or None)


def within_a_tenth(raw_bytes: int, findings: tuple[Finding, ...], most: int) -> tuple[tuple[Finding, ...], int]:
    """Abridge the later findings until the result is about a tenth of a long output. None is dropped.

    Also returns how many are still whole, or 0 if none was abridged.
    """
    if raw_bytes <= _LONG_RUN:
        return findings, 0
    room = raw_bytes // 10 - _AROUND_FINDINGS
    whole_size = size = sum(map(_size, findings[:most]))
    in_full = len(findings[:most])
    while in_full > _ALWAYS_IN_FULL and size > room:
        in_full -= 1
        size -= _size(findings[in_full]) - _size(_abridged(findings[in_full]))
    if whole_size - size < _AROUND_FINDINGS:  # The note on it would take up all that is saved.
        return findings, 0
    return (*findings[:in_full], *map(_abridged, findings[in_full:])), in_full


def _size(found: Finding) -> int:
    return sum(map(len, _rows(found)))


def _abridged(found: Finding) -> Finding:
    """Shorten a finding's texts, and keep only its first frame and call."""
    expected, actual = found.expected, found.actual
    if expected is not None and actual is not None:
        expected, actual = clipped(expected, actual, _ABRIDGED // 2)
    return evolve(
        found,
        message=shorten(found.message, _ABRIDGED),
        cause=found.cause and shorten(found.cause, _ABRIDGED),
        logged=found.logged and shorten(found.logged, _ABRIDGED),
        expected=expected,
        actual=actual,
        values=None,
        frames=found.frames and found.frames[:1],
        calls=found.calls and found.calls[:1],
        others=None if found.kind == "test-failure" else found.others,
    )


def rows_of(findings: Sequence[Finding]) -> Iterator[str]:
    """Write findings as rows of text. What a test calls is left out where the finding before has said it."""
    for before, found in zip((None, *findings), findings, strict=False):
        is_repeat = before and set(found.calls or ()) <= set(before.calls or ())
        yield from _rows(evolve(found, calls=None) if is_repeat else found)


def _rows(found: Finding) -> list[str]:
    return [f"{found.kind}\t{found.location or '-'}\t{found.message}", *(f"\t{detail}" for detail in _details(found))]


def _details(found: Finding) -> Iterator[str]:
    """Yield the details of a finding that its row does not already give."""
    if found.count > 1:
        repeats = f"×{found.count}"
        if found.others:
            repeats += f", also {', '.join(found.others)}"
            if len(found.others) < found.count - 1:
                repeats += ", …"
        yield repeats
    labelled = {"cause": found.cause, "logged": found.logged, "values": found.values}
    values = filter(None, (found.expected, found.actual))
    if not all(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", found.words) for value in values):
        labelled |= {"expected": found.expected, "actual": found.actual}
    yield from (f"{label}: {value or '(nothing)'}" for label, value in labelled.items() if value is not None)
    if found.frames and (len(found.frames) > 1 or _stack(found.frames) not in f"{found.location} {found.message}"):
        yield f"at {_stack(found.frames)}"
    if found.calls:
        yield "calls " + ", ".join(f"{each.function} {each}" if each.function else each.path for each in found.calls)
    yield from (f"{each.what} at {_stack(each.frames)}" for each in found.related or ())


def _stack(frames: Sequence[Frame]) -> str:
    return " < ".join(f"{frame.path}:{frame.line}" for frame in frames)
