"""Choosing among the drafts of a definition by running them, and giving the verdict on the one that is kept."""

from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.text import counted
from wisp.jobs.asking import NoAnswer
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import CODE_SAMPLES
from wisp.jobs.change.drafts import Draft, by_votes
from wisp.jobs.change.nearest_tests import NearestTests, TestResult, breaks_tests, joined, keep, suggestion, trial
from wisp.jobs.change.new_test import draft_tests, file_for_a_test
from wisp.jobs.change.probe_scripts import Probe, ProbeScript
from wisp.jobs.change.probes import can_probe, write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.subject import Subject
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.tools.checks import evasion_in
from wisp.workspace.code_map import SourceFile
from wisp.workspace.files import is_test

_MOST_TESTS_AS_PROBES = 2


@frozen
class _Tried:
    draft: Draft
    tests: TestResult
    probes_passed: frozenset[Probe]


async def keep_the_best(drafts: Sequence[Draft], name: str, survey: Survey, context: WritingContext) -> Outcome:
    """Run the drafts of the definition `name`, and keep the one that breaks no test and passes the most probes."""
    ranking = [(draft, votes) for draft, votes in by_votes(drafts) if not _gets_round_the_tests(draft)]
    if not ranking:
        return NotDone("the model's change would get round the tests", (suggestion(drafts[0]),))
    likeliest, votes = ranking[0]
    tests = await NearestTests.of(likeliest.path, name.rpartition(".")[2], survey, context)
    if votes > CODE_SAMPLES / 2 and _is_dictated(likeliest, survey.request):
        result = await tests.try_out(likeliest)
        if not result.broken:
            await keep(likeliest, context)
            return Done("", checked=joined(["it adds only what the request spells out", result.summary]))

    subject = await trio.to_thread.run_sync(_subject_in, likeliest, name)
    async with open_scratch(context) as scratch:
        script = None
        if scratch and subject and can_probe(likeliest.path):
            script = await write_probes(subject, survey, scratch)
        if script:
            script = await script.without_those_that_pass()
        tried = await _try_each([draft for draft, _ in ranking], tests, script, context)
        tried_call = script.call if script and script.probes and await script.was_loaded() else None

    holding = [each for each in tried if not each.tests.broken]
    if not holding:
        return await breaks_tests(tried[0].draft, tried[0].tests, context)
    chosen = max(holding, key=lambda each: len(each.probes_passed))
    if tried_call and not chosen.probes_passed:
        cause = f"with no change that the model wrote does `{tried_call}` give what you ask for"
        return NotDone(cause, (suggestion(chosen.draft),), remedy="say which line is at fault")
    if (
        subject
        and not can_probe(chosen.draft.path)
        and await _a_new_test_confirms(chosen.draft, subject, tests, survey)
    ):
        outcome: Outcome = Done(
            "", checked=joined(["a new test failed before it and passed after", chosen.tests.summary])
        )
    else:
        outcome = _verdict(chosen, holding, was_probed=script is not None)
    await keep(chosen.draft, context)
    return outcome


def _gets_round_the_tests(draft: Draft) -> bool:
    """Whether a draft of source adds a skip or an exit, with which any test would pass."""
    return not is_test(draft.path) and bool(evasion_in(draft.before or "", draft.after))


def _is_dictated(draft: Draft, request: Request) -> bool:
    """Whether all that a draft changes are the request's own flags, numbers and quoted texts, as with a new alias."""
    if request.missing_from(draft.changed_lines):
        return False
    removed, added = draft.changed_tokens
    spelled_out = " ".join(request.literals).split()
    return bool(added) and all(token in spelled_out for token in (*removed, *added))


def _subject_in(draft: Draft, name: str) -> Subject | None:
    if Path(draft.path).is_absolute():
        return None
    file = SourceFile.of(draft.path, draft.after)
    return next((Subject(file, each) for each in file.definitions if each.full_name == name), None)


async def _try_each(
    drafts: list[Draft], tests: NearestTests, script: ProbeScript | None, context: WritingContext
) -> list[_Tried]:
    """Try the drafts in order, until one breaks no test and passes every probe."""
    tried: list[_Tried] = []
    every_probe = frozenset(script.probes if script else ())
    for number, draft in enumerate(drafts, 1):
        await context.step(f"trying change {number} of {len(drafts)}")
        to_beat = [each.probes_passed for each in tried if not each.tests.broken]
        async with trial(context, draft):
            passed = await script.passing() if script else frozenset()
            if any(passed <= others for others in to_beat):
                continue  # The tests are slower, and could not make this draft the better one.
            run = await tests.run()
        result = await tests.judge(run)
        tried.append(_Tried(draft, result, passed))
        if passed == every_probe and not result.broken:
            break
    return tried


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


def _verdict(chosen: _Tried, holding: list[_Tried], *, was_probed: bool) -> Outcome:
    passed, tests = chosen.probes_passed, chosen.tests.summary
    if any(each.probes_passed - passed for each in holding):
        return Unsure("", doubt="the samples read the request in different ways, so see that this is the one you mean")
    if passed:
        return Done("", checked=joined([f"{counted(len(passed), 'probe')} failed before it and passed after", tests]))
    reason = "no probe confirmed the new behaviour" if was_probed else "nothing tried the new behaviour"
    return Unsure("", doubt=joined([tests or "no tests ran", reason]))
