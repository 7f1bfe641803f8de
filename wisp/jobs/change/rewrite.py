"""Changing what exists: the model rewrites a definition or a passage in several samples, and code keeps the best."""

from collections.abc import Callable, Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.text import counted
from wisp.jobs.asking import Question, as_code
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import Draft, Excerpt, by_votes, code_draft, gets_round_the_tests, text_draft
from wisp.jobs.change.nearest_tests import (
    TestResult,
    Tests,
    breaks_tests,
    joined,
    keep,
    suggestion,
    tests_passed,
    trial,
)
from wisp.jobs.change.probes import ONE_FUNCTION, Probe, Probes, Subject, can_probe, write_probes
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.targets import Survey, Target, narrowed
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.workspace.code_map import SourceFile
from wisp.workspace.languages import language_of

CODE_SAMPLES, TEXT_SAMPLES = 4, 3
_TEMPERATURE = 0.5  # Samples cost as one for as long as they agree, and most of a rewriting is a copy.
_ROOM_TO_GROW = 120  # Tokens that a reply may have beyond what it rewrites.
_CHARACTERS_A_TOKEN = 2.5
_LONGEST_REWRITE = 4000


async def ask_for_drafts(
    prompt: str,
    path: str,
    values: dict[str, str],
    make: Callable[[str], Draft],
    request: Request,
    context: WritingContext,
    *,
    samples: int,
    tokens: int,
    begin: str = "",
) -> list[Draft]:
    """Sample a code block that starts with `begin`, and `make` a draft of each. Raises `NoAnswer` if none is sound."""

    async def check(reply: str) -> Draft:
        return await trio.to_thread.run_sync(make, await as_code(reply))

    language = language_of(path)
    fence = "````" if any("```" in value for value in values.values()) or path.endswith(".md") else "```"
    opening = f"{fence}{language.name.lower() if language else ''}\n"
    background = [await context.instructions_for(path), request.material]
    values = values | {"path": path, "words": request.words, "open": opening, "close": f"\n{fence}"}
    values["background"] = "".join(f"{text}\n\n" for text in background if text)
    begin = opening + begin
    question = Question(
        prompt,
        values,
        check,
        begin=begin,
        pattern=ONE_FUNCTION if begin.startswith("```python\ndef ") else None,
        stop=f"\n{fence}",
        max_tokens=tokens,
        samples=samples,
        tries=2,
        temperature=_TEMPERATURE,
        takes_instructions=True,
    )
    return await context.ask_all(question)


async def _rewrites(
    prompt: str, excerpt: Excerpt, make: Callable[[str], Draft], samples: int, request: Request, context: WritingContext
) -> list[Draft]:
    tokens = int(len(excerpt.text) / _CHARACTERS_A_TOKEN) + _ROOM_TO_GROW
    await context.step(f"rewriting {excerpt.target.label}")
    values, path = {"text": excerpt.text}, excerpt.target.file.path
    return await ask_for_drafts(prompt, path, values, make, request, context, samples=samples, tokens=tokens)


def _too_long(excerpt: Excerpt) -> NotDone | None:
    if len(excerpt.text) <= _LONGEST_REWRITE:
        return None
    cause = f"the lines at {excerpt.target.label} are too long for the model to rewrite"
    return NotDone(cause, remedy="say exactly what to replace, and with what")


async def change_code(target: Target, survey: Survey, context: WritingContext) -> Outcome:
    request = survey.request
    unshown = len(target.lines) - len(Excerpt.of_code(target).lines)
    excerpt = Excerpt.of_code(await trio.to_thread.run_sync(narrowed, target, request, unshown))
    if refusal := _too_long(excerpt):
        return refusal

    def make(reply: str) -> Draft:
        return code_draft(excerpt, reply, request)

    drafts = await _rewrites("change.code", excerpt, make, CODE_SAMPLES, request, context)
    return await keep_the_best(drafts, target.name, survey, context)


async def change_text(target: Target, survey: Survey, context: WritingContext) -> Outcome:
    """A document or a file of settings cannot be run, so the change is done only if its words are the person's."""
    request = survey.request
    excerpt = Excerpt(await trio.to_thread.run_sync(narrowed, target, request))
    if refusal := _too_long(excerpt):
        return refusal

    def make(reply: str) -> Draft:
        return text_draft(excerpt, reply, request)

    drafts = await _rewrites("change.text", excerpt, make, TEXT_SAMPLES, request, context)
    dictated = [draft for draft in drafts if _is_in_the_persons_words(draft, request)]
    draft, votes = by_votes(dictated or drafts)[0]
    tests = await Tests.near(draft.path, target.name, survey, context)
    result = await tests.try_out(draft)
    if result.broken:
        return await trio.to_thread.run_sync(breaks_tests, draft, result, context.directory)
    await keep(draft, context)
    if missing := request.missing_from(line for lines in draft.changed_lines for line in lines):
        return Unsure("", doubt=f"the change does not have {missing[0]}")
    if dictated and 2 * votes > TEXT_SAMPLES:
        return Done("", checked=joined(["its words are the request's, and the samples agree", tests_passed(result)]))
    return Unsure("", doubt="the wording is the model's, and nothing can check it")


def _is_in_the_persons_words(draft: Draft, request: Request) -> bool:
    """Whether it adds only words of the request, and if it only removes, whether the request names what goes."""
    removed, added = draft.changed_tokens
    if added:
        return request.dictates(" ".join(added)) and len(removed) <= 2 * len(added)
    return all(any(map(request.has_word, line.replace("=", " ").split())) for line in draft.changed_lines[0] if line)


@frozen
class _Tried:
    draft: Draft
    votes: int
    tests: TestResult
    probes_passed: frozenset[Probe]


async def keep_the_best(drafts: Sequence[Draft], name: str, survey: Survey, context: WritingContext) -> Outcome:
    """Run the likeliest drafts of a definition, and keep the one that breaks no test and passes the most probes."""
    ranking = [(draft, votes) for draft, votes in by_votes(drafts) if not gets_round_the_tests(draft)]
    if not ranking:
        return NotDone("the model's change would get round the tests", (suggestion(drafts[0]),))
    best, votes = ranking[0]
    tests = await Tests.near(best.path, name.rpartition(".")[2], survey, context)
    if 2 * votes > CODE_SAMPLES and _is_dictated(best, survey.request):
        result = await tests.try_out(best)
        if not result.broken:
            await keep(best, context)
            return Done("", checked=joined(["it adds only what the request spells out", tests_passed(result)]))

    async with open_scratch(context) as scratch:
        subject = await trio.to_thread.run_sync(_subject_in, best, name)
        probes = await write_probes(subject, survey, scratch) if scratch and subject else None
        if probes:
            probes = await probes.failing_now()
        tried = await _try_each(ranking, tests, probes, context)
        were_loaded = probes is not None and await probes.were_loaded()

    holding = [each for each in tried if not each.tests.broken]
    if not holding:
        return await trio.to_thread.run_sync(breaks_tests, tried[0].draft, tried[0].tests, context.directory)
    chosen = max(holding, key=lambda each: len(each.probes_passed))
    if probes and probes.call and probes.tests and were_loaded and not chosen.probes_passed:
        cause = f"with no change that the model wrote does `{probes.call}` give what you ask for"
        return NotDone(cause, (suggestion(chosen.draft),), remedy="say which line is at fault")
    await keep(chosen.draft, context)
    return _verdict(chosen, holding, probes)


async def _try_each(
    ranking: list[tuple[Draft, int]], tests: Tests, probes: Probes | None, context: WritingContext
) -> list[_Tried]:
    """In order, until one breaks nothing and passes every probe."""
    tried: list[_Tried] = []
    wanted = frozenset(probes.tests if probes else ())
    for number, (draft, votes) in enumerate(ranking, 1):
        await context.step(f"trying change {number} of {len(ranking)}")
        to_beat = [each.probes_passed for each in tried if not each.tests.broken]
        async with trial(draft, context):
            passed = await probes.passing() if probes else frozenset()
            if any(passed <= others for others in to_beat):
                continue  # The tests are slower, and could not make it the better one.
            run = await tests.run()
        tried.append(_Tried(draft, votes, await tests.judge(run), passed))
        if passed == wanted and not tried[-1].tests.broken:
            break
    return tried


def _verdict(chosen: _Tried, holding: list[_Tried], probes: Probes | None) -> Outcome:
    passed, tests = chosen.probes_passed, tests_passed(chosen.tests)
    if any(each.probes_passed - passed for each in holding):
        return Unsure("", doubt="the samples read the request in different ways, so see that this is the one you mean")
    if passed:
        return Done("", checked=joined([f"{counted(len(passed), 'probe')} failed before it and passed after", tests]))
    reason = "no probe confirmed the new behaviour" if probes else "nothing tried the new behaviour"
    return Unsure("", doubt=joined([tests or "no tests ran", reason]))


def _is_dictated(draft: Draft, request: Request) -> bool:
    """Whether all that it changes are the request's own flags, numbers and quoted texts, as when it adds an alias."""
    removed, added = draft.changed_tokens
    spelled_out = " ".join(request.literals).split()
    if request.missing_from(line for lines in draft.changed_lines for line in lines):
        return False
    return bool(added) and all(token in spelled_out for token in (*removed, *added))


def _subject_in(draft: Draft, name: str) -> Subject | None:
    if not can_probe(draft.path) or Path(draft.path).is_absolute():
        return None
    file = SourceFile.of(draft.path, draft.after)
    return next((Subject(file, one) for one in file.definitions if one.full_name == name), None)
