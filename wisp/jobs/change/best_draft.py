"""Choosing among the drafts of a definition by running them, and giving the verdict on the one that is kept."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import trio
from attrs import define, field, frozen

from wisp.base.text import counted
from wisp.jobs.asking import NoAnswer
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import CODE_SAMPLES
from wisp.jobs.change.drafts import Draft, by_votes
from wisp.jobs.change.nearest_tests import (
    NearestTests,
    TestResult,
    breaks_tests,
    failure_lines,
    joined,
    keep,
    suggestion,
    trial,
)
from wisp.jobs.change.new_test import draft_tests, file_for_a_test
from wisp.jobs.change.probe_scripts import Probe, ProbeRun, ProbeScript
from wisp.jobs.change.probes import can_probe, write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.setting_lines import PLACEHOLDER, STRING, unquoted
from wisp.jobs.change.subject import Subject
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.tools.checks import evasion_in
from wisp.workspace.code_map import SourceFile
from wisp.workspace.files import is_test

_MOST_TESTS_AS_PROBES = 2
_VOTES_THAT_AGREE = 3

# A draft that no probe confirms is not kept if it takes out more lines than this.
_MOST_LINES_REMOVED_ON_TRUST = 3


@frozen
class Round:
    """A way to get more drafts. `ask` is told how those before have failed.

    It is used once every draft is seen to be wrong, or with `if_in_doubt` once none is seen to be right.
    With `must_pass_a_probe`, it is not enough that one of its drafts breaks nothing.
    """

    ask: Callable[[str], Awaitable[list[Draft]]]
    if_in_doubt: bool = False
    must_pass_a_probe: bool = False


@frozen
class _Tried:
    draft: Draft
    tests: TestResult
    probes_passed: frozenset[Probe]
    error: str


@define
class _Contest:
    """The drafts that have been run against the tests and the probes."""

    tests: NearestTests
    script: ProbeScript | None = None
    tried: list[_Tried] = field(factory=list)
    _probes_have_run: bool = False

    @property
    def holding(self) -> list[_Tried]:
        """The drafts that break no test."""
        return [each for each in self.tried if not each.tests.broken]

    @property
    def best(self) -> _Tried | None:
        return max(self.holding, key=lambda each: len(each.probes_passed), default=None)

    @property
    def is_in_doubt(self) -> bool:
        """Whether there are probes, and no draft that holds passes any."""
        return bool(self.script and self.script.probes) and not any(each.probes_passed for each in self.holding)

    @property
    def failing_call(self) -> str | None:
        """The call that the request writes out, if it was tried and no draft that holds gets it right."""
        if not self.script or not self._probes_have_run or not self.is_in_doubt:
            return None
        return self.script.call

    @property
    def error(self) -> str:
        """What the best draft raised when it was probed, if it passed no probe. The text is otherwise empty."""
        if self.best is None or self.best.probes_passed:
            return ""
        return self.best.error

    async def try_each(self, drafts: list[Draft], *, must_pass_a_probe: bool = False) -> None:
        """Try the new ones among these drafts in order, until one breaks no test and passes every probe."""
        context = self.tests.context
        every_probe = frozenset(self.script.probes if self.script else ())
        drafts = [draft for draft in drafts if all(draft != each.draft for each in self.tried)]
        for number, draft in enumerate(drafts, 1):
            await context.step(f"trying change {number} of {len(drafts)}")
            async with trial(context, draft):
                probed = await self.script.run() if self.script else ProbeRun()
                self._probes_have_run |= probed.was_loaded
                passed = probed.passed
                if must_pass_a_probe and not passed:
                    continue
                if any(passed <= each.probes_passed for each in self.holding):
                    continue  # The tests are slower, and could not make this draft the better one.
                run = await self.tests.run()
            result = await self.tests.judge(run)
            self.tried.append(_Tried(draft, result, passed, probed.error))
            if passed == every_probe and not result.broken:
                return

    async def failure(self) -> str:
        """Tell the model why no draft will do. The text is empty if one may."""
        if not self.holding:
            return await failure_lines(self.tried[0].tests, self.tests.context)
        if self.error:
            return f"{self.failing_call or 'A test of the change'} still raised {self.error}"
        if self.failing_call:
            return f"{self.failing_call} gave the wrong result."
        return ""


async def keep_the_best(
    drafts: Sequence[Draft], name: str, survey: Survey, context: WritingContext, later_rounds: Sequence[Round] = ()
) -> Outcome:
    """Run the drafts of the definition `name`, and keep the one that breaks no test and passes the most probes."""
    ranking = _honest_by_votes(drafts)
    if not ranking:
        return NotDone("the model's change would get round the tests", (suggestion(drafts[0]),))
    likeliest, _ = ranking[0]
    tests = await NearestTests.of(likeliest.path, name.rpartition(".")[2], survey, context)
    dictated = [draft for draft, votes in ranking if votes >= CODE_SAMPLES / 2 and _is_dictated(draft, survey.request)]
    if dictated:
        result = await tests.try_out(dictated[0])
        if not result.broken:
            await keep(dictated[0], context)
            return Done("", checked=joined(["it adds only what the request spells out", result.summary]))

    subject = await trio.to_thread.run_sync(_subject_in, likeliest, name)
    async with open_scratch(context) as scratch:
        contest = _Contest(tests)
        if scratch and subject and can_probe(likeliest.path):
            contest.script = await write_probes(subject, survey, scratch)
        await contest.try_each([draft for draft, _ in ranking])
        for later in later_rounds:
            failure = await contest.failure()
            if failure or (later.if_in_doubt and contest.is_in_doubt):
                with suppress(NoAnswer):
                    more = [draft for draft, _ in _honest_by_votes(await later.ask(failure))]
                    await contest.try_each(more, must_pass_a_probe=later.must_pass_a_probe)

    chosen = contest.best
    if chosen is None:
        return await breaks_tests(contest.tried[0].draft, contest.tried[0].tests, context)
    as_asked = next((each for each in contest.tried if each.probes_passed), None)
    if as_asked and not chosen.probes_passed:  # What holds does nothing, and what does the job breaks a test.
        return await breaks_tests(as_asked.draft, as_asked.tests, context)
    if contest.failing_call:
        cause = f"with no change that the model wrote does `{contest.failing_call}` give what you ask for"
        return NotDone(cause, (suggestion(chosen.draft),), remedy="say which line is at fault")
    votes = dict(ranking).get(chosen.draft, 0)
    outcome = _verdict(chosen, votes, contest)
    if subject and not can_probe(likeliest.path) and await _a_new_test_confirms(chosen.draft, subject, tests, survey):
        outcome = Done("", checked=joined(["a new test failed before it and passed after", chosen.tests.summary]))
    is_drastic = len(chosen.draft.removed_lines) > _MOST_LINES_REMOVED_ON_TRUST
    is_a_failed_guess = bool(contest.error) and (votes < _VOTES_THAT_AGREE or _crashes(chosen.draft, contest.error))
    if isinstance(outcome, Unsure) and contest.is_in_doubt and (is_drastic or is_a_failed_guess):
        remedy = "apply it if it is what you meant, or say more exactly what should change"
        return NotDone(outcome.doubt, (suggestion(chosen.draft),), remedy=remedy)
    await keep(chosen.draft, context)
    return outcome


def _crashes(draft: Draft, error: str) -> bool:
    """Whether a probe's error comes from a line that the draft adds, and that is not meant to raise one."""
    added = [line.strip() for line in draft.added_lines]
    return any(error.endswith(f": {line}") for line in added if line and not line.startswith("raise "))


def _honest_by_votes(drafts: Sequence[Draft]) -> list[tuple[Draft, int]]:
    return [(draft, votes) for draft, votes in by_votes(drafts) if not _gets_round_the_tests(draft)]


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
    return bool(added) and all(token in spelled_out for token in (*removed, *added))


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
        return after == request.quoted[-1]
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
    return Subject(file, found[0]) if found else None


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


def _verdict(chosen: _Tried, votes: int, contest: _Contest) -> Outcome:
    """Judge the best draft, which so many samples wrote."""
    passed, tests = chosen.probes_passed, chosen.tests.summary
    if any(each.probes_passed != passed and len(each.probes_passed) == len(passed) for each in contest.holding):
        return Unsure("", doubt="the samples read the request in different ways, so see that this is the one you mean")
    if contest.script is None:
        return Unsure("", doubt=joined([tests or "no tests ran", "nothing tried the new behaviour"]))
    if contest.script.is_confirmed_by(passed):
        return Done("", checked=joined([f"{counted(len(passed), 'probe')} failed before it and passed after", tests]))
    if votes >= _VOTES_THAT_AGREE and 2 * len(passed) > len(contest.script.probes):
        return Done("", checked=joined([f"{votes} samples agree, and pass most of the probes", tests]))
    if contest.error:
        return Unsure("", doubt=f"a probe of the new behaviour raised {contest.error}")
    return Unsure("", doubt=joined([tests or "no tests ran", "no probe confirmed the new behaviour"]))
