"""Run all the checks of one reply: of the entries that it cites, by the readers, and if it is set, by the model."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import trio
from attrs import evolve, frozen

from wisp.agent.agent import Agent
from wisp.agent.checks import action_claims, result_claims
from wisp.agent.checks.case import Case, ClaimVerdict, Evidence, arguments_of, folded
from wisp.agent.checks.statements import Statement, statements
from wisp.audit.events.turns import Unsupported, Verification
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.arguments import argument, schema_of
from wisp.base.text import byte_size, first_bytes, one_line, shorten
from wisp.context.side_calls import ask_aside, wording
from wisp.journal.record import Record
from wisp.models.protocol import Model, ModelError, ModelRequest, User
from wisp.privacy.redaction import mask_secrets

_MOST_NUMBERS = 100

_SPAN = r"\d{1,9}(?: ?(?:-|–|to|through) ?\d{1,9})?"
# "Entry 7 of the table" is about something else.
_CITATION = (
    rf"(?i)(?<!log )\b(?:entry #?(\d{{1,9}})|entries ({_SPAN}(?:(?:, and |, | and ){_SPAN})*+))\b"
    r"(?![.:-]\d| (?:of|in|from) (?!this conversation|our conversation))"
)

_MOST_CLAIMS = 12
_LONGEST_CLAIM = 120

Reader = Callable[[Statement, Case], ClaimVerdict | None]

# In order. A reader sees only sentences with one of its cues, so most replies have no pattern compiled for them.
_READERS: tuple[tuple[Reader, str], ...] = (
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

# The size of the question to the model, and of its parts.
_QUESTION_BYTES = 6000
_REPLY_BYTES = 2400
_ARGUMENT_BYTES = 200
_OUTPUT_BYTES = 400
_MOST_TOKENS = 256


@frozen
class Checks:
    """What the checks of a reply have found. `verification` is `None` if the reply made no claim to check."""

    unknown_entries: tuple[int, ...] = ()
    verification: Verification | None = None

    @property
    def cited(self) -> str | None:
        """A warning, if the reply cites entries that the conversation does not have."""
        return cited_line(self.unknown_entries)

    @property
    def unsupported(self) -> str | None:
        """A warning, if the reply makes a claim that nothing supports."""
        if not (self.verification and self.verification.claims):
            return None
        first, *others = self.verification.claims
        line = f'unsupported: "{first.claim}" ({first.reason})'
        if others:
            line += f" +{len(others)} more"
        return one_line(line)


async def check_reply(reply: str, record: Record, agent: Agent, model: Model, audit: Recorder) -> Checks:
    """Check a reply against the turn that ends `record`, and audit the result if the reply made any claim."""
    started = trio.current_time()
    mode = agent.place.settings.verification.mode
    folders = tuple(agent.place.home.output / session for session in record.sessions)
    case = Case(reply, Evidence(record, tuple(tool.name for tool in agent.tools), agent.instructions, folders))
    checks = await trio.to_thread.run_sync(_check_by_rules, case, mode, abandon_on_cancel=True)
    verification = checks.verification
    if verification is None:
        return checks
    if mode == "model" and not verification.claims:
        verification = await _with_models_opinion(verification, case, model)
    verification = evolve(verification, seconds=seconds_since(started))
    await audit.record(verification)
    return evolve(checks, verification=verification)


def _check_by_rules(case: Case, mode: str) -> Checks:
    unknown = unknown_entries(case.reply, case.evidence)
    claims = None if mode == "off" else read(case)
    # Whatever follows a call reports on it, in words that the model may judge though no reader knows them.
    model_will_judge = mode == "model" and bool(case.evidence.calls)
    if claims is None and not model_will_judge:
        return Checks(unknown)
    calls = len(case.evidence.calls)
    return Checks(unknown, Verification("readers", "unsupported" if claims else "verified", claims or (), calls))


# The entries that a reply cites.


def unknown_entries(reply: str, evidence: Evidence) -> tuple[int, ...]:
    """Return the numbers of the entries that the reply cites and the conversation lacks, in the order cited."""
    if "entr" not in reply.casefold():
        return ()
    numbers = dict.fromkeys(islice(_cited(reply, evidence), _MOST_NUMBERS))
    return tuple(number for number in numbers if not evidence.record.entry(number))


def cited_line(numbers: Sequence[int]) -> str | None:
    """Return the warning about unknown entries, with consecutive numbers given as a range."""
    if not numbers:
        return None
    if len(numbers) == 1:
        return f"cited but not in this conversation: entry {numbers[0]}"
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    listed = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"cited but not in this conversation: entries {listed} ({len(numbers)})"


def _cited(reply: str, evidence: Evidence) -> Iterator[int]:
    for match in islice(re.finditer(_CITATION, reply), _MOST_NUMBERS):
        if re.search(rf"{re.escape(folded(match[0]))}\b", evidence.seen):
            continue  # These are the person's words, or a file's.
        for span in re.findall(_SPAN, match[1] or match[2], re.IGNORECASE):
            ends = [int(end) for end in re.findall(r"\d+", span)]
            yield from range(ends[0], ends[-1] + 1)


# The readers.


def read(case: Case) -> tuple[Unsupported, ...] | None:
    """Return the claims that nothing supports, at most one a line, or `None` if the reply makes no claim. It blocks."""
    unsupported: dict[int, Unsupported] = {}
    makes_a_claim = False
    for statement in statements(case.reply):
        for reader, verdict in _verdicts(statement, case):
            if verdict.doubt and _is_copied(statement, case):
                continue  # A sentence from a file or a prompt is not the model's own, so it is not verified either.
            makes_a_claim = True
            if verdict.doubt:
                claim = shorten(mask_secrets(" ".join([statement.text, *statement.block[:1]])), _LONGEST_CLAIM)
                unsupported.setdefault(statement.line, Unsupported(reader.__name__, claim, verdict.doubt))
        if len(unsupported) == _MOST_CLAIMS:
            break
    return tuple(unsupported.values()) if makes_a_claim else None


def _verdicts(statement: Statement, case: Case) -> list[tuple[Reader, ClaimVerdict]]:
    text = statement.text.casefold()
    verdicts = []
    for reader, cues in _READERS:
        if cues and not any(cue in text for cue in cues.split()):
            continue
        if verdict := reader(statement, case):
            verdicts.append((reader, verdict))
    # These two tests come last, since their patterns are the slowest to compile.
    if verdicts and statement.is_a_report and not case.is_a_composition:
        return verdicts
    return []


def _is_copied(statement: Statement, case: Case) -> bool:
    text = folded(statement.text).rstrip(".")
    return not statement.block and text.count(" ") > 1 and text in case.evidence.seen


# The model's opinion.


@frozen
class _ModelsCheck:
    supported: bool = argument("Whether the calls bear out every result that the reply reports.")
    claim: str = argument("If not, the words of the reply that they do not.", most=_LONGEST_CLAIM)
    reason: str = argument("If not, why.", most=_LONGEST_CLAIM)


async def _with_models_opinion(found: Verification, case: Case, model: Model) -> Verification:
    """Ask the model to compare the reply with the calls. Its doubt counts only if it quotes the reply."""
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
    quoted = folded(opinion.claim).strip('."')
    if not quoted or quoted not in folded(case.reply):
        return evolve(found, failure="the model doubted a claim that is not in the reply")
    claim = Unsupported("model", shorten(opinion.claim, _LONGEST_CLAIM), shorten(opinion.reason, _LONGEST_CLAIM))
    return evolve(found, status="unsupported", claims=(claim,))


def _question(case: Case) -> str:
    """Return the question, with the reply and as many of the latest calls as fit."""
    form: str = wording().verifying["request"]
    reply = first_bytes(case.reply, _REPLY_BYTES)
    room = _QUESTION_BYTES - byte_size(form + reply)
    rows = []
    for use in reversed(case.evidence.all_calls):
        arguments = first_bytes(arguments_of(use), _ARGUMENT_BYTES)
        row = f"{use.call.name}: {arguments}\n{first_bytes(use.text, _OUTPUT_BYTES)}"
        room -= byte_size(f"{row}\n\n")
        if room < 0:
            break
        rows.append(row)
    return form.format(calls="\n\n".join(reversed(rows)) or "none", reply=reply)
