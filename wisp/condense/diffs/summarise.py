"""`summarise_diff`: a line for each file. Paths and counts come from the diff; the model adds only words."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from attrs import evolve, frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.text import counted, shorten
from wisp.condense.condenser import Call, Condenser, Sourced
from wisp.condense.condenser_report import Report, fitting, left_out
from wisp.condense.diffs.flags import Flag, is_test
from wisp.condense.diffs.survey import ChangedFile, DiffSurvey, FileExcerpt, survey
from wisp.condense.input import Input
from wisp.condense.judge import Chunk, ChunkQuestion, judge
from wisp.models.schemas import record_of, words_up_to
from wisp.privacy.redaction import mask_secrets

_Concern = Literal["none", "deleted-test", "secret", "generated"]

MOST_FILES = 40
_MODEL_FILES = 24
# Together these fit the minute that many clients wait. A person can wait longer, or press Ctrl-C.
_FILES_SECONDS, _HEADLINE_SECONDS = 40, 15
_PERSONS_PATIENCE = 3
_MOST_FLAGS = 30
_LISTED_FILES = 12
_SHORTEST_QUOTE = 6


@frozen(kw_only=True)
class SummaryArguments(Sourced):
    model: str | None = argument("The model that describes each file. Default: the configured one.", None)
    max_files: int = argument("The most files to list. Default: 40.", MOST_FILES, key="max_files", least=1)


@frozen
class DiffSummary:
    headline: str | None
    added: int
    removed: int
    files: tuple[ChangedFile, ...]
    more: int
    flags: tuple[Flag, ...]
    chunks: int
    unjudged_chunks: int


@frozen
class _Described:
    summary: str
    concern: _Concern = "none"
    evidence: str = ""


@frozen
class _Headline:
    headline: str


_HOW_TO_DESCRIBE = """\
You read the change to one file. Lines that start with + were added, and lines that start with - were removed. For \
summary, say what the change does in under twelve words, starting with a verb. Concern is none, unless the change \
disables a test, adds a password, or is generated code. Evidence is the line that shows the concern, or empty.

File cache.py (modified)
- size = 10
+ size = 50
Answer: {"summary": "Raises the cache size from 10 to 50", "concern": "none", "evidence": ""}

File help.txt (modified)
- Call us by fax.
Answer: {"summary": "Removes the line about fax", "concern": "none", "evidence": ""}"""
_CONCERN = {"type": "string", "enum": list(get_args(_Concern))}
_DESCRIBE = ChunkQuestion(
    _HOW_TO_DESCRIBE,
    record_of(summary=words_up_to(160), concern=_CONCERN, evidence=words_up_to(80)),
    _Described,
    max_tokens=150,
)
_SUM_UP = ChunkQuestion(
    "Sum up these changes to a project's files as one headline of at most ten words, with no file names.",
    record_of(headline=words_up_to(120)),
    _Headline,
    max_tokens=80,
)


async def summarise_diff(given: Input, arguments: SummaryArguments, call: Call) -> Report:
    """List a diff's files with their counts of lines, their flags and the model's line about each."""
    found = await call.compute(survey, given, arguments.max_files)
    if not (found.files or found.blank or given.source.failed):
        raise WispError("the input is not a unified diff; give the output of git diff, git show or diff -u")
    model = arguments.model or call.settings.model
    summary, notes = await describe_files(found, model, call, arguments.max_files)
    summary = evolve(summary, headline=await _headline(summary, model, call))
    totals = f"{counted(len(found.files), 'file')}, +{summary.added} -{summary.removed}"
    flags = (f"flag\t{flag.kind}\t{flag.path}\t{flag.note}" for flag in summary.flags)
    files = (
        f"{file.change}\t+{file.added} -{file.removed}\t{_name(file)}\t{file.summary or '-'}" for file in summary.files
    )
    headline = f"{totals}: {summary.headline}" if summary.headline else totals
    return Report(headline, (*flags, *files), summary, notes + left_out(summary.more, "file", "max_files"))


async def describe_files(
    found: DiffSurvey, model: str, call: Call, most_files: int
) -> tuple[DiffSummary, tuple[str, ...]]:
    """Have the model describe each file. Returns the summary with no headline, and notes on what it lacks."""
    excerpts = {Chunk(number, each.at, each.text): each for number, each in enumerate(found.excerpts, 1)}
    judged = await judge(call, model, _DESCRIBE, list(excerpts), _MODEL_FILES, _allowed(_FILES_SECONDS, call))
    described = [(excerpts[chunk], answer) for chunk, answer in judged.answers]
    words = {excerpt.path: tidy(answer.summary) for excerpt, answer in described}
    flagged = {(flag.kind, flag.path) for flag in found.flags}
    flags = [*found.flags, *(flag for flag in _borne_out(described) if (flag.kind, flag.path) not in flagged)]
    notes = list(found.notes)
    if judged.unjudged:
        notes.append(f"{counted(len(judged.unjudged), 'file')} not described: {'; '.join(judged.reasons)}")
    if len(flags) > _MOST_FLAGS:
        notes.append(f"{counted(len(flags) - _MOST_FLAGS, 'more flag')} not shown; pass a part of the diff")
    if unseen := sum(excerpt.unseen for excerpt, _ in described):
        notes.append(f"the model read the start of each file's change, and not {counted(unseen, 'later line')}")
    worded = (evolve(file, summary=words.get(file.path) or file.summary) for file in found.files)
    files = fitting(worded, most_files, default=MOST_FILES, beside=flags[:_MOST_FLAGS])
    summary = DiffSummary(
        None,
        sum(file.added for file in found.files),
        sum(file.removed for file in found.files),
        files,
        len(found.files) - len(files),
        tuple(flags[:_MOST_FLAGS]),
        len(excerpts),
        len(judged.unjudged),
    )
    return summary, tuple(notes)


def _borne_out(described: Sequence[tuple[FileExcerpt, _Described]]) -> Iterator[Flag]:
    """Flag the model's concerns that quote a changed line. The line is not repeated, since it may be the secret."""
    for excerpt, answer in described:
        if answer.concern == "none" or (answer.concern == "deleted-test" and not is_test(excerpt.path)):
            continue
        quote = answer.evidence.lstrip("+- ").strip()
        marks = ("+", "-") if answer.concern == "deleted-test" else ("+",)
        changed = [line for line in excerpt.text.split("\n") if line.startswith(marks)]
        if len(quote) >= _SHORTEST_QUOTE and any(quote in line for line in changed):
            yield Flag(answer.concern, excerpt.path, "the model's opinion")


async def _headline(summary: DiffSummary, model: str, call: Call) -> str | None:
    if len(summary.files) == 1:
        return summary.files[0].summary
    if summary.chunks == summary.unjudged_chunks:
        return None
    whole = Chunk(summary.chunks + 1, 1, outline(summary))
    judged = await judge(call, model, _SUM_UP, [whole], 1, _allowed(_HEADLINE_SECONDS, call))
    return next((tidy(answer.headline) for _, answer in judged.answers), None)


def _allowed(seconds: int, call: Call) -> int:
    return seconds if call.serving else seconds * _PERSONS_PATIENCE


def outline(summary: DiffSummary) -> str:
    """Write the summary as a model is shown it: the described files first, then the largest."""
    files = sorted(summary.files, key=lambda file: (not file.summary, is_test(file.path), -file.added - file.removed))
    lines = [f"{shorten(_name(file), 120)} ({file.change}): {file.summary or ''}" for file in files[:_LISTED_FILES]]
    others = len(files) - len(lines) + summary.more
    if others:
        lines.append(f"and {counted(others, 'other file')}")
    return "\n".join(lines)


def tidy(words: str) -> str:
    return mask_secrets(" ".join(words.split()))


def _name(file: ChangedFile) -> str:
    return f"{file.old_path} -> {file.path}" if file.old_path else file.path


CONDENSER = Condenser(
    name="summarise_diff",
    title="Summarise a diff",
    description="Summarise a unified diff, a line for each file, with flags for review. Flags mark credentials, tests "
    "removed or disabled, and binary, generated or large files. Give a command such as git diff HEAD~3, or a path.",
    arguments=SummaryArguments,
    run=summarise_diff,
    session_prefix="summarise",
)
