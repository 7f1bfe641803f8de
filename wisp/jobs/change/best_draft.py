"""Asking for drafts in rounds until one holds up, and giving the verdict on the one that is kept."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import trio
from attrs import frozen

from wisp.jobs.asking import NoAnswer
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.contest import Contest
from wisp.jobs.change.draft_question import CODE_SAMPLES
from wisp.jobs.change.drafts import Draft, by_votes
from wisp.jobs.change.nearest_tests import NearestTests, breaks_tests, failure_lines, joined, keep, suggestion
from wisp.jobs.change.new_test import draft_tests, file_for_a_test
from wisp.jobs.change.probe_evidence import (
    calls_shown,
    confirmation,
    crash_of,
    doubt_about,
    reason_not_to_keep,
    refuting_probe,
)
from wisp.jobs.change.probes import can_probe, write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.setting_lines import PLACEHOLDER, STRING, is_a_start, unquoted
from wisp.jobs.change.subject import Subject
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.tools.checks import evasion_in
from wisp.workspace.code_map import SourceFile
from wisp.workspace.files import is_test

_MOST_TESTS_AS_PROBES = 2


@frozen
class Round:
    """A way to get drafts. `ask` is told how those before have failed, and may raise `NoAnswer`.

    With `must_pass_a_probe`, it is not enough that one of its drafts breaks nothing. A round that `needs_a_failure` is
    left out if there is none to tell of.
    """

    ask: Callable[[str], Awaitable[list[Draft]]]
    must_pass_a_probe: bool = False
    needs_a_failure: bool = False

    @classmethod
    def of(cls, drafts: list[Draft]) -> Self:
        """Make a round of drafts that have been written already."""

        async def written(_failure: str) -> list[Draft]:
            return drafts

        return cls(written)


async def keep_the_best(
    rounds: Sequence[Round],
    name: str,
    survey: Survey,
    context: WritingContext,
    tests: NearestTests | None = None,
    *,
    place_is_a_guess: bool = False,
) -> Outcome:
    """Get drafts of the definition `name` until one is confirmed, and keep the best that breaks no test."""
    later_rounds = iter(rounds)
    written = await _first_drafts(later_rounds)
    drafts = _honest(written)
    if not drafts:
        return NotDone("the model's change would get round the tests", (suggestion(written[0]),))
    ranking = by_votes(drafts)
    likeliest, _ = ranking[0]
    tests = tests or await NearestTests.of(likeliest.path, name.rpartition(".")[2], survey, context)
    dictated = [draft for draft, votes in ranking if votes >= CODE_SAMPLES / 2 and _is_dictated(draft, survey.request)]
    if dictated:
        result = await tests.try_out(dictated[0])
        if not result.broken:
            await keep(dictated[0], context)
            return Done("", checked=joined(["it adds only what the request spells out", result.summary]))

    subject = await trio.to_thread.run_sync(_subject_in, likeliest, name)
    async with open_scratch(context) as scratch:
        contest = Contest(tests, survey.command_probes)
        if not contest.script and scratch and subject and can_probe(likeliest.path):
            contest.script = await write_probes(subject, survey, scratch)
        await contest.enter(drafts)
        await _hold_later_rounds(later_rounds, contest)
        winner = await contest.winner()

    assert winner.tests
    if winner.is_broken:
        return await breaks_tests(winner.draft, winner.tests, context)
    calls = calls_shown(winner, contest)
    checked = confirmation(winner, contest)
    if subject and not can_probe(likeliest.path) and await _a_new_test_confirms(winner.draft, subject, tests, survey):
        checked = "a new test failed before it and passed after"
    cause = reason_not_to_keep(winner, contest)
    if place_is_a_guess and not winner.changes and not winner.passed:
        cause = cause or "the request does not name this place, and nothing showed that the change has an effect"
    if not checked and cause:
        remedy = "apply it if it is what you meant, or say more exactly what should change"
        return NotDone(cause, (suggestion(winner.draft), *calls), remedy=remedy)
    await keep(winner.draft, context)
    if checked:
        return Done("", calls, checked=joined([checked, winner.tests.summary]))
    return Unsure("", calls, doubt=joined([winner.tests.summary or "no tests ran", doubt_about(winner, contest)]))


async def _first_drafts(rounds: Iterator[Round]) -> list[Draft]:
    """Take rounds until one gives drafts. If none does, raise the first one's `NoAnswer`."""
    problems: list[str] = []
    for each in rounds:
        try:
            if not each.must_pass_a_probe and not each.needs_a_failure and (drafts := await each.ask("")):
                return drafts
        except NoAnswer as error:
            problems = [*error.problems, *problems]
    raise NoAnswer(problems or ["it wrote no change"])


async def _hold_later_rounds(rounds: Iterator[Round], contest: Contest) -> None:
    """Ask for more drafts for as long as that may bring a better one."""
    for later in rounds:
        leader = next((entry for entry in contest.ranking if not entry.is_broken), None)
        if leader and (not contest.script or confirmation(leader, contest)):
            winner = await contest.winner()
            if not winner.is_broken and (not contest.script or confirmation(winner, contest)):
                return
        failure = await _failure(contest) if later.needs_a_failure else ""
        if failure or not later.needs_a_failure:
            with suppress(NoAnswer):
                await contest.enter(_honest(await later.ask(failure)), must_pass_a_probe=later.must_pass_a_probe)


async def _failure(contest: Contest) -> str:
    """Tell the model why no draft will do. The text is empty if one may."""
    winner = await contest.winner()
    if winner.tests and winner.is_broken:
        return await failure_lines(winner.tests, contest.tests.context)
    if winner.crashes and not winner.passed:
        return crash_of(winner)
    probe = refuting_probe(winner, contest)
    return f"{probe.call} gave {winner.results[probe].text}, which is wrong." if probe else ""


def _honest(drafts: Sequence[Draft]) -> list[Draft]:
    return [draft for draft in drafts if not _gets_round_the_tests(draft)]


def _gets_round_the_tests(draft: Draft) -> bool:
    """Whether a draft of source adds a skip or an exit, with which any test would pass."""
    return not is_test(draft.path) and bool(evasion_in(draft.before or "", draft.after))


def _is_dictated(draft: Draft, request: Request) -> bool:
    """Whether all that a draft changes are the request's own flags, numbers and quoted texts, as with a new alias."""
    if _only_rewords_a_message(draft, request):
        return True
    if request.missing_from(draft.changed_lines):
        return False
    removed, added = draft.changed_tokens
    spelled_out = " ".join(request.literals).split()
    # The same words in another order are another change.
    old, new = (
        [word for word in re.findall(r"\w+", " ".join(lines)) if word not in (*removed, *added)]
        for lines in (draft.removed_lines, draft.added_lines)
    )
    is_in_order = old == new or len(old) != len(new)
    return bool(added) and is_in_order and all(token in spelled_out for token in (*removed, *added))


def _only_rewords_a_message(draft: Draft, request: Request) -> bool:
    """Whether a draft only puts the words that the request quotes in the place of one string of several words."""
    if len(draft.removed_lines) != 1 or len(draft.added_lines) != 1:
        return False
    old, new = (re.split(f"({STRING})", lines[0]) for lines in (draft.removed_lines, draft.added_lines))
    if len(old) != len(new):
        return False
    differing = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    if len(differing) != 1 or " " not in differing[0][0] or not request.quoted:
        return False
    before, after = map(unquoted, differing[0])
    if not PLACEHOLDER.search(after):
        return after == request.quoted[-1] and not is_a_start(after)
    # The person writes a word or an example where the code has a placeholder.
    opening = PLACEHOLDER.split(after)[0].strip()
    keeps_its_values = PLACEHOLDER.findall(before) == PLACEHOLDER.findall(after)
    starts_as_asked = " " in opening and request.quoted[-1].startswith(opening)
    return keeps_its_values and starts_as_asked and request.dictates(PLACEHOLDER.sub("", after))


def _subject_in(draft: Draft, name: str) -> Subject | None:
    if Path(draft.path).is_absolute():
        return None
    file = SourceFile.of(draft.path, draft.after)
    found = [each for each in file.definitions if each.full_name == name]
    # A new function may turn out to be a method, as `Cart.prototype.clear = function () {}` is.
    found = found or [each for each in file.definitions if each.name == name]
    return Subject.reaching(file, found[0]) if found else None


async def _a_new_test_confirms(draft: Draft, subject: Subject, tests: NearestTests, survey: Survey) -> bool:
    """Probe a language that has no probe scripts: add a test to the project's own, run them, and take it out again.

    The model sees only the signature. The test confirms the draft if the tests pass with both, and fail with the test
    alone.
    """
    context = tests.context
    file = await trio.to_thread.run_sync(file_for_a_test, subject, survey)
    if file is None or file.path == draft.path:
        return False
    before = await tests.before()
    if before is None or not before.passed:
        return False
    await context.step(f"writing probes of {subject.called_as}")
    try:
        new_tests = await draft_tests(subject, subject.signature, file, survey, context)
    except NoAnswer:
        return False
    for new_test in new_tests[:_MOST_TESTS_AS_PROBES]:
        if (await tests.try_out(new_test)).broken and not (await tests.try_out(draft, new_test)).broken:
            return True
    return False
