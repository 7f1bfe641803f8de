"""`draft_change`: a commit message, a pull request's description or a changelog line, from a diff's summary."""

import json
from textwrap import wrap
from typing import Literal

from attrs import frozen

from wisp.audit.events.subcommands import ModelRouted
from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.wire import Json
from wisp.condense.condenser import Call, CommandLine, Condenser, Origin, Sourced
from wisp.condense.condenser_report import Report
from wisp.condense.diffs.flags import Flag
from wisp.condense.diffs.summarise import MOST_FILES, describe_files, outline, tidy
from wisp.condense.diffs.survey import survey
from wisp.condense.input import Input
from wisp.condense.judge import ChunkQuestion, ask, open_model
from wisp.models.measurements import route, shipped_measurements
from wisp.models.protocol import ModelError, Progress
from wisp.models.schemas import record_of, words_up_to

Kind = Literal["commit", "pr", "changelog"]

_STAGED = "git diff --cached"
_LONGEST_SUBJECT = 72
_DANGLING = frozenset(
    {"a", "an", "and", "as", "by", "for", "from", "in", "of", "on", "or", "that", "the", "to", "with"}
)
_REASON = "Why: <the reason for this change, which a diff cannot give>"


@frozen(kw_only=True)
class DraftArguments(Sourced):
    kind: Kind = argument("What to write: a commit message, a pull request's description or a changelog line.")
    model: str | None = argument("The model that writes. Default: by routing.ladder, else the configured one.", None)

    def origins(self) -> tuple[Origin, ...]:
        if self.command is None and self.path is None:
            return (CommandLine(_STAGED, self.working_directory),)
        return super().origins()


@frozen
class DraftedChange:
    kind: Kind
    subject: str
    body: tuple[str, ...]
    flags: tuple[Flag, ...]
    text: str
    model: str
    routing: str | None


@frozen
class _Written:
    subject: str
    points: tuple[str, ...] = ()


def _question(what: str, points: int) -> ChunkQuestion[_Written]:
    properties = {"subject": words_up_to(120)}
    example: Json = {"subject": "Add an option to export as CSV"}
    if points:
        properties["points"] = {"type": "array", "items": words_up_to(160), "maxItems": points}
        example["points"] = ["Add a --csv flag to export", "Describe the flag in the guide"]
    instructions = (
        f"You are given what changed in each file of a project. Write {what}. The subject has at most ten words and "
        "starts with a verb, such as Add, Fix, Change or Remove. Say only what you are given, and never guess why.\n\n"
        "export.py (modified): Adds a --csv flag\nguide.md (modified): Describes the --csv flag\n"
        f"Answer: {json.dumps(example)}"
    )
    return ChunkQuestion(instructions, record_of(**properties), _Written)


_QUESTIONS: dict[Kind, ChunkQuestion[_Written]] = {
    "commit": _question("a commit message", 4),
    "pr": _question("a pull request's description", 6),
    "changelog": _question("one line for the changelog", 0),
}


async def draft_change(given: Input, arguments: DraftArguments, call: Call) -> Report:
    """Have the model write a commit message, a pull request or a changelog line from a summary of the diff."""
    found = await call.compute(survey, given, MOST_FILES)
    if not found.files:
        staged = given.source.command == _STAGED and not given.source.failed
        problem = "the diff is empty" if found.blank else "the input is not a unified diff"
        remedy = "stage the changes with git add" if staged else "give the output of git diff"
        raise WispError(f"{problem}; {remedy}")
    name, routing = await _choose_model(arguments.model, given.source.bytes, call)
    model = await open_model(call, name, download=True)
    summary, notes = await describe_files(found, name, call, MOST_FILES)

    call.progress(Progress("the model is writing the draft"))
    written = await ask(call.audit.for_turn(summary.chunks + 1), model, _QUESTIONS[arguments.kind], outline(summary))
    subject = subject_of(written.subject)
    if not subject:
        raise ModelError(f"{name} wrote no subject; try a larger model")
    body = _body(arguments.kind, subject, written.points)
    lines = _lines(arguments.kind, subject, body)
    notes += tuple(f"{flag.kind} in {flag.path}: {flag.note}" for flag in summary.flags)
    drafted = DraftedChange(arguments.kind, subject, body, summary.flags, "\n".join(lines), name, routing)
    return Report("", lines, drafted, notes)


def _lines(kind: Kind, subject: str, body: tuple[str, ...]) -> tuple[str, ...]:
    if kind == "changelog":
        return (f"- {subject}",)
    if body:
        return (subject, "", *body)
    return (subject,)


async def _choose_model(asked: str | None, size: int, call: Call) -> tuple[str, str | None]:
    if asked or not call.settings.routing.ladder:
        return asked or call.settings.model, None
    name, reason = route("draft", size, call.settings.routing.ladder, shipped_measurements())
    await call.audit.record(ModelRouted("draft", size, name, reason))
    return name, reason


def subject_of(words: str) -> str:
    """Make a subject line of `words`: capitalised, with no full stop, and cut at a word that can end a line."""
    subject = tidy(words).strip("\"'#*- ")
    if len(subject) > _LONGEST_SUBJECT:
        kept = subject[: _LONGEST_SUBJECT + 1].split(" ")[:-1] or [subject[:_LONGEST_SUBJECT]]
        while len(kept) > 1 and kept[-1].lower() in _DANGLING:
            kept.pop()
        subject = " ".join(kept)
    return (subject[:1].upper() + subject[1:]).rstrip(".,;: ")


def _body(kind: Kind, subject: str, points: tuple[str, ...]) -> tuple[str, ...]:
    distinct = dict.fromkeys(tidy(point).lstrip("-* ").rstrip(".") for point in points)
    bullets = [f"- {point}" for point in distinct if point and point.casefold() != subject.casefold()]
    match kind:
        case "commit":
            wrapped = [line for bullet in bullets for line in wrap(bullet, _LONGEST_SUBJECT, subsequent_indent="  ")]
            return (*wrapped, "", _REASON) if wrapped else (_REASON,)
        case "pr":
            return tuple(bullets)
        case "changelog":
            return ()


CONDENSER = Condenser(
    name="draft_change",
    title="Draft a commit message",
    description="Draft a commit message, a pull request's description or a changelog line from a diff. With no command "
    "or path, the diff is what git has staged. A commit message ends with a Why line for you to fill in.",
    arguments=DraftArguments,
    run=draft_change,
    session_prefix="draft",
)
