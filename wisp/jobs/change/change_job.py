"""Make the change that a request describes: wisp finds the place, the model writes samples, and code keeps the best.

The model first says what kind of change it is, and whether the request also asks for a test or for the documents.
"""

import re
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.jobs.asking import NoAnswer, Question, Rejected
from wisp.jobs.change import adding, rewrite, values
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.nearest_tests import joined
from wisp.jobs.change.targets import Survey, Target, choose_target, is_document, targets_in
from wisp.jobs.context import WritingContext
from wisp.jobs.report import report
from wisp.journal.outcomes import Done, NotDone, Outcome, Task, Unsure
from wisp.journal.results import FileChange
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test
from wisp.workspace.history import History
from wisp.workspace.text_file import text_blocks
from wisp.workspace.transaction import one_fix_at_a_time

_KINDS = r"(value|edit|function|file)( and test)?( and docs)?|test|docs"
_LONGEST_MATERIAL = 1200
_LONGEST_START, _LINES_OF_A_START = 400, 5
_NOWHERE = NotDone("wisp found no place where that change belongs", remedy="name the file or the function")


async def run(task: Task, context: WritingContext) -> Outcome:
    material = shorten(context.input.strip(), _LONGEST_MATERIAL)
    request = await trio.to_thread.run_sync(Request.of, task.in_full, context.directory, material)
    kinds = await context.ask(Question("change.kind", {"words": task.words}, _kinds, pattern=_KINDS, max_tokens=12))
    kinds[0] = _possible(kinds[0], _without_later_parts(request, kinds))
    if kinds[0] in ("file", "docs") and (task.about or task.follows) and not material and context.earlier:
        request = evolve(request, material=shorten(report(context.earlier[-1]), _LONGEST_MATERIAL))
    if kinds[0] == "file":
        request = await trio.to_thread.run_sync(_with_files_as_material, request, context)

    outcomes: list[Outcome] = []
    async with one_fix_at_a_time(History.of(context.tools.place.home, context.directory)):
        for kind in kinds:
            own = request if outcomes else _without_later_parts(request, kinds)
            survey = await Survey.of(own, task.about, context)  # Afresh, as the part before has changed files.
            try:
                outcomes.append(await _do(kind, survey, context))
            except NoAnswer as error:
                outcomes.append(NotDone(str(error), remedy="say more exactly what should change, and where"))
            if isinstance(outcomes[0], NotDone):
                return outcomes[0]
    if "docs" not in kinds:
        outcomes[0] = await values.with_stale_documents(outcomes[0], survey, context)
    return _as_one(outcomes)


async def _kinds(reply: str) -> list[str]:
    if not re.fullmatch(_KINDS, reply.strip()):
        raise Rejected("that is no kind of change")
    return reply.strip().split(" and ")


def _without_later_parts(request: Request, kinds: list[str]) -> Request:
    """The request as its first part sees it: "and update the README" does not say where the code is."""

    def is_for_later(path: str) -> bool:
        return ("docs" in kinds[1:] and is_document(path)) or ("test" in kinds[1:] and is_test(path))

    files, new_files = (tuple(filterfalse(is_for_later, paths)) for paths in (request.files, request.new_files))
    return evolve(request, files=files, new_files=new_files)


def _possible(kind: str, request: Request) -> str:
    """The model cannot know which of the named files exist."""
    if kind in ("function", "docs") and request.new_files and not request.files:
        return "file"
    if kind == "file" and request.files and not request.new_files:
        return "edit"
    return kind


def _with_files_as_material(request: Request, context: WritingContext) -> Request:
    """The files that a request for a new file names are what that is made from, so the model sees how each starts."""
    texts = [request.material]
    for path in filter(context.may_read, request.files):
        with suppress(OSError, WispError, StopIteration):
            _, block = next(text_blocks(context.directory / path))
            start = "\n".join(block[:_LONGEST_START].split("\n")[:_LINES_OF_A_START])
            texts.append(f"{path} starts:\n{start}")
    return evolve(request, files=(), material="\n\n".join(filter(None, texts)))


async def _do(kind: str, survey: Survey, context: WritingContext) -> Outcome:
    if kind == "value" and (setting := await values.choose_setting(survey, context)):
        return await values.change_value(setting, survey, context)
    if kind == "function" and (file := await adding.choose_home(survey, context)):
        return await adding.add_function(file, survey, context)
    if kind == "file":
        return await adding.create_file(survey, context)
    if kind == "test":
        return await _add_test(survey, context)
    if kind == "docs":
        return await _change_documents(survey, context)
    return await _edit(survey, context)


async def _edit(survey: Survey, context: WritingContext) -> Outcome:
    """Change a definition, or a passage of any other file."""
    files = survey.candidates(lambda path: path in survey.request.files or not is_document(path))
    targets = await trio.to_thread.run_sync(targets_in, files, survey)
    target = await choose_target(targets, survey.request, context)
    if target is None:
        return _NOWHERE
    if is_source(Path(target.file.path)):
        return await rewrite.change_code(target, survey, context)
    return await rewrite.change_text(target, survey, context)


async def _change_documents(survey: Survey, context: WritingContext) -> Outcome:
    """Carry a value that has just changed into the documents, or else rewrite a passage or a docstring."""
    changed = values.new_values(_latest_changes(context))
    if outcome := await values.update_documents(changed, survey, context):
        return outcome
    if changed and context.changes:
        return Done(f"No document gives the old value of `{changed[0].name}`.", checked="the documents were searched")
    files = survey.candidates(is_document)
    request = survey.request
    names_code = request.files or any(map(survey.code.named, request.names))
    if names_code and not context.changes and not any(map(is_document, request.files)):
        files = survey.candidates(lambda path: True)
    target = await choose_target(await trio.to_thread.run_sync(targets_in, files, survey), request, context)
    if target is None:
        return NotDone("no passage of the documents is about that", remedy="name the file")
    return await rewrite.change_text(target, survey, context)


async def _add_test(survey: Survey, context: WritingContext) -> Outcome:
    """Test what this task has changed, or else what the request names."""
    subject = _changed_definition(context.changes, survey)
    if subject is None:
        files = survey.candidates(lambda path: is_source(Path(path)) and not is_test(path))
        targets = await trio.to_thread.run_sync(targets_in, files, survey)
        subject = await choose_target([each for each in targets if each.definition], survey.request, context)
    subject = subject or _changed_definition(_latest_changes(context), survey)
    if subject is None:
        return NotDone("wisp found no function to test", remedy="name it")
    return await adding.add_test(subject, survey, context)


def _latest_changes(context: WritingContext) -> list[FileChange]:
    """This task's own, or those of the task before it."""
    if context.changes:
        return context.changes
    return [each for outcome in context.earlier[-1:] for change in outcome.changes for each in change.all]


def _changed_definition(changes: list[FileChange], survey: Survey) -> Target | None:
    for change in changes:
        file = survey.code.files.get(change.path)
        if file is None or is_test(file.path):
            continue
        for number, line in enumerate(file.lines, 1):
            is_new = line.strip() and line in change.added and file.lines.count(line) == 1
            if is_new and (definition := file.definition_at(number)) and definition.kind != "value":
                return Target(file, definition.top, definition.last, definition)
    return None


def _as_one(outcomes: list[Outcome]) -> Outcome:
    """The outcome of all the parts. A later part that was not done leaves the first one kept, and is said."""
    summaries = [each.summary for each in outcomes if not isinstance(each, NotDone)]
    summary = " ".join(filter(None, summaries))
    findings = tuple(finding for each in outcomes for finding in each.findings)
    doubts = [each.doubt if isinstance(each, Unsure) else each.summary for each in outcomes if each.verdict != "done"]
    if doubts:
        return Unsure(summary, findings, doubt=joined(doubts))
    return Done(summary, findings, checked=joined([each.checked for each in outcomes if isinstance(each, Done)]))
