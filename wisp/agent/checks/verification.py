"""All the checks of one reply: its citations, the exact readers, and the model's own comparison with the calls."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice

import trio
from attrs import evolve, frozen

from wisp.agent.agent import Agent
from wisp.agent.checks import action_claims, result_claims
from wisp.agent.checks.case import Case, ClaimVerdict, Evidence, Statement, arguments_of, folded, statements
from wisp.audit.events.turns import Unsupported, Verification
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.arguments import argument, schema_of
from wisp.base.text import byte_size, first_bytes, one_line, shorten
from wisp.context.side_calls import ask_aside, wording
from wisp.journal.record import Record
from wisp.models.protocol import Model, ModelError, ModelRequest, User
from wisp.privacy.redaction import mask_secrets

MOST_NUMBERS = 100

_SPAN = r"\d{1,9}(?: ?(?:-|–|to|through) ?\d{1,9})?"
# "Entry 7 of the table" is about something else.
_CITATION = (
    rf"(?i)(?<!log )\b(?:entry #?(\d{{1,9}})|entries ({_SPAN}(?:(?:, and |, | and ){_SPAN})*+))\b"
    r"(?![.:-]\d| (?:of|in|from) (?!this conversation|our conversation))"
)

MOST_CLAIMS = 12
LONGEST_CLAIM = 120

Reader = Callable[[Statement, Case], ClaimVerdict | None]

# In order. A reader sees only sentences with one of its cues, so most replies have no pattern compiled for them.
READERS: tuple[tuple[Reader, str], ...] = (
    (action_claims.call, "( _"),
    (action_claims.command, "`"),
    (result_claims.outcome, "exit return deni declin block refus approv test buil compil"),
    (action_claims.notification, "notifi"),
    (action_claims.removal, "removed deleted erased"),
    (
        result_claims.output,
        "output stdout result print return says reads cont branch file sets uses lists",
    ),
    (result_claims.count, "file match test occurrence warning error"),
    (action_claims.answer, "chose picked selected confirmed answered"),
    (action_claims.edit, "ed wrote written set"),
    (action_claims.refused, ""),
)

_BYTES, _REPLY_BYTES, _ARGUMENT_BYTES, _OUTPUT_BYTES = 6000, 2400, 200, 400
_MOST_TOKENS = 256


def unknown_entries(reply: str, evidence: Evidence) -> tuple[int, ...]:
    """In the order cited. It blocks."""
    if "entr" not in reply.casefold():
        return ()
    numbers = dict.fromkeys(islice(_cited(reply, evidence), MOST_NUMBERS))
    return tuple(number for number in numbers if not evidence.record.entry(number))


def cited_line(numbers: Sequence[int]) -> str | None:
    if not numbers:
        return None
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    named = f"entries {listed} ({len(numbers)})" if numbers[1:] else f"entry {listed}"
    return f"cited but not in this conversation: {named}"


def _cited(reply: str, evidence: Evidence) -> Iterator[int]:
    for match in islice(re.finditer(_CITATION, reply), MOST_NUMBERS):
        if re.search(rf"{re.escape(folded(match[0]))}\b", evidence.seen):
            continue  # The person's words, or a file's.
        for span in re.findall(_SPAN, match[1] or match[2], re.IGNORECASE):
            ends = [int(end) for end in re.findall(r"\d+", span)]
            yield from range(ends[0], ends[-1] + 1)


def read(case: Case) -> tuple[Unsupported, ...] | None:
    """The claims that nothing supports, one a line at most, or `None` if the reply makes no claim. It blocks."""
    found: dict[int, Unsupported] = {}
    claims = False
    for statement in statements(case.reply):
        for reader, verdict in _verdicts(statement, case):
            if verdict.doubt and _is_copied(statement, case):
                continue  # A sentence from a file or a prompt is not the model's own, so it is not verified either.
            claims = True
            if verdict.doubt:
                claim = shorten(mask_secrets(" ".join([statement.text, *statement.block[:1]])), LONGEST_CLAIM)
                found.setdefault(statement.line, Unsupported(reader.__name__, claim, verdict.doubt))
        if len(found) == MOST_CLAIMS:
            break
    return tuple(found.values()) if claims else None


def _verdicts(statement: Statement, case: Case) -> list[tuple[Reader, ClaimVerdict]]:
    text = statement.text.casefold()
    cued = (reader for reader, cues in READERS if not cues or any(cue in text for cue in cues.split()))
    verdicts = [(reader, verdict) for reader in cued if (verdict := reader(statement, case))]
    return verdicts if verdicts and statement.is_a_report and not case.is_a_composition else []


def _is_copied(statement: Statement, case: Case) -> bool:
    text = folded(statement.text).rstrip(".")
    return not statement.block and text.count(" ") > 1 and text in case.evidence.seen


@frozen
class _ModelsCheck:
    supported: bool = argument("Whether the calls bear out every result that the reply reports.")
    claim: str = argument("If not, the words of the reply that they do not.", most=LONGEST_CLAIM)
    reason: str = argument("If not, why.", most=LONGEST_CLAIM)


async def with_opinion(found: Verification, case: Case, model: Model) -> Verification:
    """A finding counts only if it quotes the reply. A failure is recorded, and finds nothing."""
    question = _question(case)
    system = wording().verifying["system"]
    request = ModelRequest(system, (User(question),), schema=schema_of(_ModelsCheck), max_tokens=_MOST_TOKENS)
    found = evolve(found, method="model", bytes=byte_size(question), model=model.info.name, think=False)
    try:
        opinion = await ask_aside(model, request, _ModelsCheck)
    except ModelError as error:
        return evolve(found, failure=str(error))
    if opinion.supported:
        return found
    if not (quoted := folded(opinion.claim).strip('."')) or quoted not in folded(case.reply):
        return evolve(found, failure="the model doubted a claim that is not in the reply")
    claim = Unsupported("model", shorten(opinion.claim, LONGEST_CLAIM), shorten(opinion.reason, LONGEST_CLAIM))
    return evolve(found, status="unsupported", claims=(claim,))


def _question(case: Case) -> str:
    """The latest calls that fit, earlier turns' among them."""
    form, reply = wording().verifying["request"], first_bytes(case.reply, _REPLY_BYTES)
    room, rows = _BYTES - byte_size(form + reply), list[str]()
    for use in reversed(case.evidence.all_calls):
        given = first_bytes(arguments_of(use), _ARGUMENT_BYTES)
        row = f"{use.call.name}: {given}\n{first_bytes(use.text, _OUTPUT_BYTES)}"
        if (room := room - byte_size(row) - 2) < 0:
            break
        rows.append(row)
    return str(form.format(calls="\n\n".join(reversed(rows)) or "none", reply=reply))


@frozen
class Checks:
    """`verification` is `None` if the reply made no claim to check."""

    unknown_entries: tuple[int, ...] = ()
    verification: Verification | None = None

    @property
    def cited(self) -> str | None:
        return cited_line(self.unknown_entries)

    @property
    def unsupported(self) -> str | None:
        if not (self.verification and self.verification.claims):
            return None
        first, *others = self.verification.claims
        return one_line(f'unsupported: "{first.claim}" ({first.reason})' + f" +{len(others)} more" * bool(others))


async def check_reply(reply: str, record: Record, agent: Agent, model: Model, audit: Recorder) -> Checks:
    started, mode = trio.current_time(), agent.place.settings.verification.mode
    folders = tuple(agent.place.home.output / session for session in record.sessions)
    case = Case(reply, Evidence(record, tuple(tool.name for tool in agent.tools), agent.instructions, folders))
    checks = await trio.to_thread.run_sync(_read_exactly, case, mode, abandon_on_cancel=True)
    if not (found := checks.verification):
        return checks
    if mode == "model" and not found.claims:
        found = await with_opinion(found, case, model)
    found = evolve(found, seconds=seconds_since(started))
    await audit.record(found)
    return evolve(checks, verification=found)


def _read_exactly(case: Case, mode: str) -> Checks:
    unknown, claims = unknown_entries(case.reply, case.evidence), None if mode == "off" else read(case)
    # Whatever follows a call reports on it, in words that the model may judge though no reader knows them.
    if claims is None and not (mode == "model" and case.evidence.calls):
        return Checks(unknown)
    calls = len(case.evidence.calls)
    return Checks(unknown, Verification("readers", "unsupported" if claims else "verified", claims or (), calls))
