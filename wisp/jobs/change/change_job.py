"""The `change` job: wisp finds the place, the model writes several versions, and code keeps the one that holds up.

The model first says what kind of change it is, and whether the request also asks for a test or for the documents. Each
of those parts is then done in turn, by the module for its kind.
"""

import builtins
import re
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.jobs.asking import NoAnswer, Question, Rejected, as_text, either
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.classes_meant import named_classes, special_method
from wisp.jobs.change.edit import edit, edit_a_collection
from wisp.jobs.change.nearest_tests import joined
from wisp.jobs.change.new_export import add_export
from wisp.jobs.change.new_file import create_file
from wisp.jobs.change.new_function import Home, add_function, choose_home, is_to_be_written, members_of
from wisp.jobs.change.new_message import change_message
from wisp.jobs.change.new_test import add_test
from wisp.jobs.change.new_value import change_value, choose_setting
from wisp.jobs.change.old_values import new_values, update_documents, with_stale_documents
from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.rewrite import change_code, change_text
from wisp.jobs.change.setting_lines import values_in
from wisp.jobs.change.subject import Subject
from wisp.jobs.change.target_choice import choose_target
from wisp.jobs.change.targets import Target
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import WritingContext
from wisp.jobs.report import report
from wisp.journal.outcomes import Done, NotDone, Outcome, Task, Unsure
from wisp.journal.results import FileChange
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test, no_such_file
from wisp.workspace.history import History
from wisp.workspace.text_file import text_blocks
from wisp.workspace.transaction import one_fix_at_a_time

_KINDS = r"(value|guard|edit|parameter|message|function|export|file)( and test)?( and docs)?|test|docs"
_KIND_TOKENS = 12
_WORDS_IN_A_FRAGMENT = 5
_LONGEST_MATERIAL = 1200
_LONGEST_START, _LINES_OF_A_START = 400, 5


async def run(task: Task, context: WritingContext) -> Outcome:
    piped = shorten(context.input.strip(), _LONGEST_MATERIAL)
    request = await trio.to_thread.run_sync(Request.of, task.in_full, context.directory, piped)
    question = Question("change.kind", {"words": task.words}, _as_kinds, pattern=_KINDS, max_tokens=_KIND_TOKENS)
    first_kind, *later_kinds = await context.ask(question)
    later_kinds = [kind for kind in later_kinds if await _is_asked_for(kind, request, context)]
    first_kind = _possible_kind(first_kind, _for_the_first_part(request, later_kinds))
    is_a_follow_up = bool(task.about or task.follows) and bool(context.earlier)
    if first_kind == "edit" and _is_a_new_value_for_what_was_cited(task):
        first_kind = "value"
    if first_kind in ("file", "docs") and is_a_follow_up and not piped:
        request = evolve(request, material=shorten(report(context.earlier[-1]), _LONGEST_MATERIAL))
    if first_kind in ("edit", "guard", "parameter"):
        request = await _without_files_that_are_data(request, later_kinds, context)
    missing = [path for path in _for_the_first_part(request, later_kinds).new_files if is_source(Path(path))]
    if missing and not request.files and not task.about and first_kind in ("edit", "guard", "parameter"):
        raise await trio.to_thread.run_sync(no_such_file, missing[0], context.directory)
    if first_kind == "file":
        request = await trio.to_thread.run_sync(_with_files_as_material, request, context)

    async with one_fix_at_a_time(History.of(context.tools.place.home, context.directory)):
        survey = await Survey.of(_for_the_first_part(request, later_kinds), task.about, context)
        first_kind = await _new_function_or_not(first_kind, survey, context)
        first = await _do_part(first_kind, survey, context)
        if isinstance(first, NotDone):
            return first
        later = []
        for kind in later_kinds:
            survey = await Survey.of(request, task.about, context)  # Afresh, since the part before has changed files.
            later.append(await _do_part(kind, survey, context))
    if "docs" not in (first_kind, *later_kinds):
        first = await with_stale_documents(first, survey, context)
    return _as_one([first, *later])


async def _is_asked_for(part: str, request: Request, context: WritingContext) -> bool:
    """Ask a second time, since a model adds "and docs" or "and test" to a long request that says nothing of them."""
    values = {"words": request.words}
    if part == "docs":
        is_named = any(map(is_document, request.files)) or request.has_word(part)
        return is_named or await context.ask(either("change.docs_too", values, "yes", "no")) == "yes"
    if any(map(is_test, request.files)) or part in request.words.lower():
        return True
    pattern = any_of(["none", *re.findall(r"\w+", request.words)])
    question = Question(
        "change.test_too", values, as_text, pattern=pattern, stop="\n", max_tokens=_KIND_TOKENS, may_be_cut=True
    )
    return await context.ask(question) != "none"


async def _without_files_that_are_data(request: Request, later_kinds: list[str], context: WritingContext) -> Request:
    """Ask about each named file that is no plain source of the project. In "skip conftest.py too", it is no place."""
    first_part = _for_the_first_part(request, later_kinds)
    unusual = [path for path in first_part.files if is_test(path) or not (is_source(Path(path)) or is_document(path))]
    data = []
    for path in [*unusual, *(path for path in first_part.new_files if is_source(Path(path)))]:
        values = {"words": request.words, "path": Path(path).name if path not in request.words else path}
        question = either("change.file_role", values, "the place to edit", "something it deals with")
        if await context.ask(question) != "the place to edit":
            data.append(path)
    files, new_files = ([path for path in paths if path not in data] for paths in (request.files, request.new_files))
    return evolve(request, files=tuple(files), new_files=tuple(new_files))


def _is_a_new_value_for_what_was_cited(task: Task) -> bool:
    """Whether a few words, such as "make it beta", follow an answer whose first line sets a value."""
    is_a_fragment = bool(task.follows) and len(task.words.split()) <= _WORDS_IN_A_FRAGMENT
    return is_a_fragment and any(values_in(line, place.path) for place in task.about[:1] for line in place.lines[:1])


async def _as_kinds(reply: str) -> list[str]:
    if not re.fullmatch(_KINDS, reply.strip()):
        raise Rejected("that is no kind of change")
    return reply.strip().split(" and ")


def _for_the_first_part(request: Request, later_kinds: list[str]) -> Request:
    """Leave out the files that belong to a later part. "And update the README" does not say where the code is."""

    def is_for_later(path: str) -> bool:
        return ("docs" in later_kinds and is_document(path)) or ("test" in later_kinds and is_test(path))

    files = tuple(path for path in request.files if not is_for_later(path))
    new_files = tuple(path for path in request.new_files if not is_for_later(path))
    return evolve(request, files=files, new_files=new_files, has_later_parts=bool(later_kinds))


def _possible_kind(kind: str, request: Request) -> str:
    """Correct the model's kind by which of the named files exist, and by whether a new wording is given."""
    if kind in ("function", "docs") and request.new_files and not request.files:
        return "file"
    if (kind == "file" and request.files and not request.new_files) or (kind == "message" and not request.quoted):
        return "edit"
    return kind


async def _new_function_or_not(kind: str, survey: Survey, context: WritingContext) -> str:
    """Correct the model's kind where it has mixed up a new function and a change to one."""
    if _starts_with_a_function_that_exists(survey):
        return "edit" if kind == "function" else kind
    if kind in ("edit", "guard", "parameter", "value") and await _asks_for_a_new_function(survey, context):
        return "function"
    return kind


async def _asks_for_a_new_function(survey: Survey, context: WritingContext) -> bool:
    """Whether the first name in the request is that of a function to be written.

    The model cannot know which functions exist, and often takes such a request for an edit.
    """
    request = survey.request
    name = request.names[0].rpartition(".")[2] if request.names else ""
    if not name or hasattr(builtins, name) or name.endswith(("Error", "Exception")):  # That is to be raised.
        return False
    mentions = await trio.to_thread.run_sync(survey.code.mentioning, name)
    if mentions:
        return False
    if re.search(rf"{re.escape(name)}\([A-Za-z_]\w*[,:=)]", request.words):  # It is written with its parameters.
        return True
    return await is_to_be_written(name, request, context)


def _starts_with_a_function_that_exists(survey: Survey) -> bool:
    """Whether a function that the project has is the request's subject. A name such as `addItem` misleads the model."""
    request = survey.request
    if not request.names or not request.words.startswith(request.names[0]):
        return False
    functions = [each.definition.name for each in survey.code.symbols() if each.definition.kind == "function"]
    return any(f"_{name}".endswith(f"_{request.names[0]}") for name in functions)


def _with_files_as_material(request: Request, context: WritingContext) -> Request:
    """Show the model how each existing file of the request starts, since the new file is to be made from them."""
    texts = [request.material] if request.material else []
    for path in filter(context.may_read, request.files):
        with suppress(OSError, WispError, StopIteration):
            _, block = next(text_blocks(context.directory / path))
            start = "\n".join(block[:_LONGEST_START].split("\n")[:_LINES_OF_A_START])
            texts.append(f"{path} starts:\n{start}")
    return evolve(request, files=(), material="\n\n".join(texts))


async def _do_part(kind: str, survey: Survey, context: WritingContext) -> Outcome:
    """Do one part of the change. A part that the model cannot do in the way of its kind is taken to be an edit."""
    try:
        match kind:
            case "file":
                return await create_file(survey, context)
            case "test":
                return await _add_test(survey, context)
            case "docs":
                return await _change_documents(survey, context)
        if kind in ("edit", "guard", "function") and (outcome := await _by_a_special_method(survey, context)):
            return outcome
        return await _by_its_kind(kind, survey, context) or await edit(kind, survey, context)
    except NoAnswer as error:
        return NotDone(str(error), remedy="say more exactly what should change, and where")


async def _by_a_special_method(survey: Survey, context: WritingContext) -> Outcome | None:
    """Write or change the method behind `len(cart)` or "looping over a Cart", if the request names no other."""
    classes = [one for one in await trio.to_thread.run_sync(named_classes, survey) if one.file.path.endswith(".py")]
    if len(classes) != 1 or _names_a_function(survey):
        return None
    name = await special_method(survey.request.words, context)
    if name is None:
        return None
    file, owner = classes[0].file, classes[0].definition
    for definition in members_of(file, owner.name):
        if definition.name == name:
            return await change_code(Target.of(file, definition), survey, context, is_a_guard=False)
    return await add_function(Home(file, owner), survey, context, name)


def _names_a_function(survey: Survey) -> bool:
    """Whether the request names a function of the project, or writes a call of one that is still to be made."""
    code, request = survey.code, survey.request
    if any(
        not (hasattr(builtins, name) or name in survey.imported_names or code.named(name)) for name in request.calls
    ):
        return True
    for name in request.names:
        definitions = [one.definition for one in code.named(name.rpartition(".")[2])]
        is_an_object = any(each.kind == "value" and not each.owner for each in definitions)
        if not is_an_object and any(each.kind == "function" for each in definitions):
            return True
    return False


async def _by_its_kind(kind: str, survey: Survey, context: WritingContext) -> Outcome | None:
    match kind:
        case "value":
            if outcome := await edit_a_collection(survey, context):
                return outcome
            if setting := await choose_setting(survey, context):
                with suppress(NoAnswer):
                    return await change_value(setting, survey, context)
        case "function":
            if home := await choose_home(survey, context):
                return await add_function(home, survey, context)
        case "message":
            return await change_message(survey, context)
        case "export":
            return await add_export(survey, context)
    return None


async def _change_documents(survey: Survey, context: WritingContext) -> Outcome:
    """Carry a value that has just changed into the documents, or else rewrite a passage or a docstring."""
    values = await trio.to_thread.run_sync(new_values, _latest_changes(context), survey)
    outcome = await update_documents(values, survey, context)
    if outcome:
        return outcome
    if values and context.changes:
        return Done(f"No document gives the old value of `{values[0].name}`.", checked="the documents were searched")

    request = survey.request
    names_code = bool(request.files) or any(survey.code.named(name) for name in request.names)
    names_a_document = any(is_document(path) for path in request.files)
    may_mean_a_docstring = names_code and not names_a_document and not context.changes
    files = survey.candidates(lambda path: may_mean_a_docstring or is_document(path))
    target = await choose_target(files, survey, context)
    if target is None:
        return NotDone("no passage of the documents is about that", remedy="name the file")
    return await change_text(target, survey, context)


async def _add_test(survey: Survey, context: WritingContext) -> Outcome:
    """Test what this task has changed, or else what the request names, or else what the task before has changed."""
    if any(is_test(change.path) for change in context.changes):  # A new value or message has taken its tests along.
        return Done("", checked="")
    subject = _changed_definition(context.changes, survey)
    names_a_function = any(
        survey.request.has_word(symbol.definition.name)
        for symbol in survey.code.symbols()
        if symbol.definition.kind != "value" and not symbol.definition.owner and not is_test(symbol.file.path)
    )
    if subject is None and not names_a_function and not survey.request.names:  # As in "and a test for it".
        subject = _changed_definition(_latest_changes(context), survey)
    if subject is None:
        files = survey.candidates(lambda path: is_source(Path(path)) and not is_test(path))
        target = await choose_target(files, survey, context, only_definitions=True)
        if target and target.definition:
            subject = Subject(target.file, target.definition)
    if subject is None:
        subject = _changed_definition(_latest_changes(context), survey)
    if subject is None:
        return NotDone("wisp found no function to test", remedy="name it")
    return await add_test(subject, survey, context, _purpose_of(subject, survey, context))


def _purpose_of(subject: Subject, survey: Survey, context: WritingContext) -> str:
    """Return the request that has just changed the subject. The text is empty if there is none."""
    if subject != _changed_definition(_latest_changes(context), survey):
        return ""
    if context.changes:
        return survey.request.words
    return context.earlier[-1].task.in_full


def _latest_changes(context: WritingContext) -> list[FileChange]:
    """Return this task's changes, or if it has none yet, those of the task before it."""
    if context.changes or not context.earlier:
        return context.changes
    return [each for change in context.earlier[-1].changes for each in change.all]


def _changed_definition(changes: list[FileChange], survey: Survey) -> Subject | None:
    """Return the first function or class outside the tests that these changes added a line to, or what they export."""
    for change in changes:
        file = survey.code.files.get(change.path)
        if file is None or is_test(file.path):
            continue
        for number, line in enumerate(file.lines, 1):
            if line.strip() and line in change.added and file.lines.count(line) == 1:
                definition = file.definition_at(number)
                if definition and definition.kind != "value":
                    return Subject(file, definition)
                if definition and definition.owner == "exports":
                    same = (one for one in file.definitions if one.name == definition.name)
                    return Subject(file, next(same))
    return None


def _as_one(outcomes: list[Outcome]) -> Outcome:
    """Join the outcomes of the parts. If a later part was not done, the first is kept and the whole is unsure."""
    summaries, doubts, checks = [], [], []
    for outcome in outcomes:
        match outcome:
            case Done():
                summaries.append(outcome.summary)
                checks.append(outcome.checked)
            case Unsure():
                summaries.append(outcome.summary)
                doubts.append(outcome.doubt)
            case NotDone():
                doubts.append(outcome.summary)
    summary = " ".join(text for text in summaries if text)
    findings = tuple(finding for outcome in outcomes for finding in outcome.findings)
    if doubts:
        return Unsure(summary, findings, doubt=joined(doubts))
    return Done(summary, findings, checked=joined(checks))
