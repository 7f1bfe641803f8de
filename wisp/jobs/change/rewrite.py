"""Changing what exists: the model rewrites a definition or a passage several times, and code keeps the best."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.jobs.asking import Rejected
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.draft_question import CODE_SAMPLES, TEXT_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, by_votes
from wisp.jobs.change.guards import ask_for_guards
from wisp.jobs.change.line_edits import ask_for_line_edits
from wisp.jobs.change.nearest_tests import NearestTests, breaks_tests, joined, keep, suggestion
from wisp.jobs.change.new_parameter import NewParameter
from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.reply_drafts import ShownTarget, code_draft, text_draft
from wisp.jobs.change.subject import header_of
from wisp.jobs.change.targets import Target, narrowed
from wisp.jobs.context import WritingContext
from wisp.jobs.job import AnotherJob
from wisp.jobs.repair.failures import read_failures
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure

_ROOM_TO_GROW = 120  # The tokens that a reply may have beyond those of what it rewrites.
_CHARACTERS_A_TOKEN = 2.5
_LONGEST_REWRITE = 4000  # Characters.
_MOST_LINES_WRITTEN_TWICE = 20  # A second try at a longer definition is slow, and seldom better.
_WORDS_THAT_TIE_A_TEST = 2


async def change_code(target: Target, survey: Survey, context: WritingContext, *, is_a_guard: bool) -> Outcome:
    """Rewrite a definition or a passage of source, edit a line of it, or give it a guard, and keep what runs best."""
    tests = await NearestTests.of(target.file.path, target.name.rpartition(".")[2], survey, context)
    await pass_on_a_tested_bug(tests, survey, target.name)
    rounds = await rounds_for(target, survey.request, context, is_a_guard=is_a_guard)
    return await keep_the_best(
        rounds, target.name, survey, context, tests, place_is_a_guess=not _is_named(target, survey)
    )


def _is_named(target: Target, survey: Survey) -> bool:
    """Whether the request names the definition, one inside it, its class or its file, or follows an answer on that.

    A place where its own case crashes is as good as named.
    """
    request, file = survey.request, target.file
    if target.focus or file.path in (*request.files, *(place.path for place in survey.recent)):
        return True
    inside = {one.name for one in file.definitions if target.holds(one.first)}
    return any(map(request.has_word, target.name.split("."))) or not inside.isdisjoint(request.names)


async def pass_on_a_tested_bug(tests: NearestTests, survey: Survey, name: str = "") -> None:
    """Hand the task to `fix`, which sees what a test runs, if most tests that fail now have the request's words.

    The `name` of the definition in question does not count, since any test of it has that.
    """
    if survey.request.has_later_parts or "fix" in tests.context.passed_on_by:  # `fix` would leave those parts out.
        return
    run = await tests.before()
    if run is None or run.passed or run.result.timed_out:
        return
    failures = await trio.to_thread.run_sync(read_failures, run, survey.code)
    texts = [f"{each.name} {each.test} {each.message}" for each in failures if each.test]
    related = sum(len(survey.request.stems_found_in(text) - stems_in(name)) >= _WORDS_THAT_TIE_A_TEST for text in texts)
    if 2 * related >= len(failures):
        raise AnotherJob("fix")


async def rounds_for(target: Target, request: Request, context: WritingContext, *, is_a_guard: bool) -> list[Round]:
    """Return the ways to ask for a change of this code, the likeliest to work first."""
    shown = await _shown_of(target, request)
    make = partial(code_draft, shown, request=request)
    rewrites = partial(_ask_for_rewrites, "change.code", shown, make, CODE_SAMPLES, request, context)

    whole = Round(rewrites)
    lines = Round(lambda _: ask_for_line_edits(shown, request, context))
    guards = Round(lambda _: ask_for_guards(target, request, context), must_pass_a_probe=not is_a_guard)
    if any(flag not in target.file.text for flag in request.flags):  # It must be both declared and used.
        rounds = [whole, whole]
    elif is_a_guard:
        rounds = [guards, lines, whole]
    elif len(shown.lines) > _MOST_LINES_WRITTEN_TWICE or any(map(request.quotes_from, shown.lines)):
        rounds = [lines, whole, guards]  # A line is far quicker to write.
    else:
        rounds = [whole, lines, guards]
    return [*rounds, *_second_try(rewrites, shown)]


async def use_parameter(parameter: NewParameter, survey: Survey, context: WritingContext) -> Outcome:
    """Have the model make a function use its new parameter, by a rewrite or else by a guard."""
    request, target = survey.request, parameter.target
    shown = await _shown_of(target, request)
    assert target.definition
    header = header_of(target.file, target.definition)
    # The reply begins with the signature, so that the model cannot put the old one back.
    begin = ""
    if shown.target.is_whole and len(header) < len(shown.lines):
        begin = "\n".join(shown.text.split("\n")[: shown.lines.index(header[0]) + len(header)])

    def make(reply: str) -> Draft:
        return parameter.completed_by(code_draft(shown, reply, request))

    async def guards(_failure: str) -> list[Draft]:
        drafts = []
        for draft in await ask_for_guards(target, request, context, about=parameter.name):
            with suppress(Rejected):
                drafts.append(evolve(parameter.completed_by(draft), is_derived=draft.is_derived))
        return drafts

    rewrites = partial(_ask_for_rewrites, "change.code", shown, make, CODE_SAMPLES, request, context, begin=begin)
    rounds = [Round(rewrites), *_second_try(rewrites, shown)]
    # With any other parameter, a guard can do little but return it, whatever else the function was given.
    if parameter.is_a_switch or not shown.target.is_whole:
        rounds.insert(0, Round(guards))
    return await keep_the_best(rounds, target.name, survey, context)


def _second_try(rewrites: Callable[[str], Awaitable[list[Draft]]], shown: ShownTarget) -> list[Round]:
    return [Round(rewrites, needs_a_failure=True)] if len(shown.lines) <= _MOST_LINES_WRITTEN_TWICE else []


async def _shown_of(target: Target, request: Request) -> ShownTarget:
    unshown_lines = len(target.lines) - len(ShownTarget.of_code(target).lines)
    return ShownTarget.of_code(await trio.to_thread.run_sync(narrowed, target, request, unshown_lines))


async def change_text(target: Target, survey: Survey, context: WritingContext) -> Outcome:
    """Rewrite a passage of a document or of settings. It cannot be run, so it is done only in the person's words."""
    request = survey.request
    shown = ShownTarget(await trio.to_thread.run_sync(narrowed, target, request))
    make = partial(text_draft, shown, request=request)
    drafts = await _ask_for_rewrites("change.text", shown, make, TEXT_SAMPLES, request, context)
    dictated = [draft for draft in drafts if _is_in_the_persons_words(draft, request)]
    draft, votes = by_votes(dictated or drafts)[0]

    if not dictated and not is_document(draft.path) and draft.path not in request.files and not survey.recent:
        cause = f"the request names neither {draft.path} nor these words, and nothing can check them"
        return NotDone(cause, (suggestion(draft),), remedy="apply it if it is what you meant, or name the place")
    tests = await NearestTests.of(draft.path, target.name, survey, context)
    result = await tests.try_out(draft)
    if result.broken:
        return await breaks_tests(draft, result, context)
    await keep(draft, context)

    missing = request.missing_from(draft.changed_lines)
    if missing:
        return Unsure("", doubt=f"the change does not have {missing[0]}")
    if dictated and votes > TEXT_SAMPLES / 2:
        return Done("", checked=joined(["its words are the request's, and the samples agree", result.summary]))
    return Unsure("", doubt="the wording is the model's, and nothing can check it")


async def _ask_for_rewrites(
    prompt: str,
    shown: ShownTarget,
    make: Callable[[str], Draft],
    samples: int,
    request: Request,
    context: WritingContext,
    failure: str = "",
    begin: str = "",
) -> list[Draft]:
    label, path = shown.target.label, shown.target.file.path
    if len(shown.text) > _LONGEST_REWRITE:
        raise WispError(
            f"the lines at {label} are too long for the model to rewrite; say exactly what to replace, and with what"
        )
    await context.step(f"rewriting {label}")
    tokens = int(len(shown.text) / _CHARACTERS_A_TOKEN) + _ROOM_TO_GROW
    values, pattern = {"text": shown.text}, _pattern_for(shown)
    return await ask_for_drafts(
        prompt,
        path,
        values,
        make,
        request,
        context,
        samples=samples,
        tokens=tokens,
        begin=begin,
        pattern=pattern,
        failure=failure,
    )


def _pattern_for(shown: ShownTarget) -> str | None:
    """Return a pattern that holds the rewrite of a Python function to that function, with its imports and decorators.

    Left to itself, a small model may write out a class around it, or examples after it, until it is cut off.
    """
    definition = shown.target.definition
    if definition is None or not definition.name.isidentifier() or not shown.target.file.path.endswith(".py"):
        return None
    imports = r"((import|from) [^\n]*\n\n?\n?){0,3}"
    indented_line = r"\n?[ \t)][^\n]*\n"
    decorators = rf"(@[^\n]*\n({indented_line})*)*"
    pattern = rf"```python\n{imports}{decorators}(async )?def {definition.name}\([^\n]*\n({indented_line})+```"
    # A class, a part of a function, or a string with lines at the left edge would not fit.
    return pattern if re.fullmatch(pattern, f"```python\n{shown.text}\n```") else None


def _is_in_the_persons_words(draft: Draft, request: Request) -> bool:
    """Whether a draft adds only words of the request. If it only removes lines, the request must name each."""
    removed, added = draft.changed_tokens
    if added:
        return request.dictates(" ".join(added)) and len(removed) <= 2 * len(added)

    def is_named(line: str) -> bool:
        return any(request.has_word(word) for word in line.replace("=", " ").split())

    return all(is_named(line) for line in draft.removed_lines if line)
