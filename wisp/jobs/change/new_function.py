"""Adding a function, a method or a class to the file where others of its kind are."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.jobs.asking import Question, Rejected, as_json, either
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.classes_meant import class_of_the_methods_named, described_classes, named_classes
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, dedented, inserted, sound_draft
from wisp.jobs.change.nearest_tests import is_a_test
from wisp.jobs.change.new_export import with_name_listed
from wisp.jobs.change.new_imports import split_off_imports
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.reply_drafts import ShownTarget
from wisp.jobs.change.shortlist import MOST_OPTIONS, Entry, pick, shortlist
from wisp.jobs.change.targets import Target
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Outcome
from wisp.models.schemas import one_of
from wisp.workspace.code_map import SourceFile, Symbol, whole_word
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown, indent_of

_NEW_ROLES = ("a new function", "a property")
_ROLES = (*_NEW_ROLES, "a parameter", "a variable", "a library's function")
_MOST_TOKENS = 220
_MOST_NEIGHBOURS = 2
_LONGEST_NEIGHBOUR = 14  # Lines.
_MOST_NAMES_SHOWN, _MOST_FILES_SHOWN = 6, 6
_METHODS_NEED_A_CLASS = (".js", ".mjs", ".cjs", ".ts", ".java")


async def is_to_be_written(name: str, request: Request, context: WritingContext) -> bool:
    """Ask whether a name that the project lacks is that of a new function or property."""
    values = {"name": name, "words": request.words}
    question = Question("change.new_name", values, as_json(str), schema=one_of(*_ROLES), max_tokens=12)
    return await context.ask(question) in _NEW_ROLES


@frozen
class Home:
    """Where a new definition goes: in the class `owner`, or else at the top level of the file."""

    file: SourceFile
    owner: Definition | None = None


async def choose_home(survey: Survey, context: WritingContext) -> Home | None:
    """Return the class that the request names or describes, or else the source file that suits it."""
    request = survey.request
    named = await trio.to_thread.run_sync(named_classes, survey)
    named = named or await trio.to_thread.run_sync(class_of_the_methods_named, survey)
    classes = named or await trio.to_thread.run_sync(described_classes, survey)
    if named or (classes and await _is_for_a_class(request, context)):
        options = {}
        for one in classes[:MOST_OPTIONS]:
            methods = [each.name for each in members_of(one.file, one.definition.name)[:_MOST_NAMES_SHOWN]]
            options[f"{one.definition.name} in {one.file.path}"] = _home_in(one), ", ".join(methods)
        if home := await pick(options, request, context):
            return home
    file = await _choose_file(survey, context)
    return Home(file) if file else None


def _home_in(owner: Symbol) -> Home:
    """Return a class as a home. If its methods stand outside it, as a prototype's do, the new one goes beside them."""
    members = members_of(owner.file, owner.definition.name)
    is_around_them = all(owner.definition.holds(each.first) for each in members)
    return Home(owner.file, owner.definition if is_around_them else None)


async def _is_for_a_class(request: Request, context: WritingContext) -> bool:
    question = Question("change.home", {"words": request.words}, as_json(str), schema=one_of("method", "function"))
    return await context.ask(question) == "method"


async def _is_a_property(name: str, request: Request, context: WritingContext) -> bool:
    values = {"name": name, "words": request.words}
    question = either("change.member", values, "method", "property")
    return await context.ask(question) == "property"


async def _choose_file(survey: Survey, context: WritingContext) -> SourceFile | None:
    request = survey.request
    files = survey.candidates(lambda path: is_source(Path(path)) and (path in request.files or not is_test(path)))

    def entry_of(file: SourceFile) -> Entry:
        names = " ".join(definition.name for definition in file.definitions)
        return Entry(Path(file.path).stem, names, survey.weight_of(file.path))

    if len(files) > 1:
        files = await trio.to_thread.run_sync(shortlist, files, entry_of, request) or files[:_MOST_FILES_SHOWN]
    options = {}
    for file in files:
        names = [definition.name for definition in file.definitions[:_MOST_NAMES_SHOWN]]
        options[file.path] = file, ", ".join(names)
    return await pick(options, request, context)


async def add_function(home: Home, survey: Survey, context: WritingContext, name: str = "") -> Outcome:
    """Add the function or method that the request asks for. It has this `name`, or else the one in the request."""
    request, file, owner = survey.request, home.file, home.owner
    siblings = members_of(file, owner.name if owner else "")
    shown = await trio.to_thread.run_sync(_neighbours, file, siblings, request)
    if owner:
        values = {"text": f"{file.lines[owner.first - 1]}\n{shown}", "what": f"method of {owner.name}"}
    else:
        values = {"text": shown, "what": "function"}
    begin = ""
    asked_for = name or _name_asked_for(request, file)
    if asked_for.islower() and file.path.endswith(".py") and "async def" not in shown:
        begin = f"def {asked_for}("
    elif asked_for and _are_in_an_object(siblings, file):  # Left to itself, a model writes a plain function.
        begin = f"{asked_for}:" if re.match(r"\s*\w+:", file.lines[siblings[-1].first - 1]) else asked_for
    elif owner and file.path.endswith(".py") and not request.calls:
        new_names = [each for each in request.names if each.isidentifier() and each not in file.text]
        if new_names and await _is_a_property(new_names[0], request, context):
            begin = f"@property\ndef {new_names[0]}(self"
    names: dict[Draft, str] = {}

    def make(reply: str) -> Draft:
        draft, written = _with_function(file, siblings, reply, request, asked_for)
        names[draft] = f"{owner.name}.{written}" if owner else written
        return draft

    async def ask(failure: str = "") -> list[Draft]:
        await context.step(f"writing a function for {file.path}")
        return await ask_for_drafts(
            "change.function",
            file.path,
            values,
            make,
            request,
            context,
            samples=CODE_SAMPLES,
            tokens=_MOST_TOKENS,
            begin=begin,
            failure=failure,
        )

    drafts = await ask()
    # A probe calls the function by one name, so only the drafts with the commonest name can be compared.
    [(commonest, _)] = Counter(names[draft] for draft in drafts).most_common(1)
    first = Round.of([draft for draft in drafts if names[draft] == commonest])
    return await keep_the_best([first, Round(ask, needs_a_failure=True), Round(ask)], commonest, survey, context)


def members_of(file: SourceFile, owner: str) -> list[Definition]:
    """Return the functions and types of a class, or with no `owner`, those at the top level of the file."""
    found = [each for each in file.definitions if each.kind in ("function", "type") and each.name != "module.exports"]
    if owner:
        return [each for each in found if each.owner == owner]
    return [each for each in found if not indent_of(file.lines[each.first - 1])]


def _name_asked_for(request: Request, file: SourceFile) -> str:
    """Return the first name that the request writes as a call, unless the file calls or defines that already."""
    name = request.calls[0] if request.calls else ""
    is_known = re.search(rf"\b{re.escape(name)}\(", file.text) or any(each.name == name for each in file.definitions)
    return "" if is_known else name


def _neighbours(file: SourceFile, siblings: Sequence[Definition], request: Request) -> str:
    """Return the code of the definitions most like the new one, which show what it can call and how it should look."""

    def entry_of(definition: Definition) -> Entry:
        return Entry(definition.name, "\n".join(Target.of(file, definition).lines))

    functions = [each for each in siblings if each.kind == "function"]
    constructors = [each for each in functions if each.name in ("__init__", "constructor")]
    alike = dict.fromkeys([*constructors, *shortlist(functions, entry_of, request), *functions[-_MOST_NEIGHBOURS:]])
    texts: list[str] = []
    for definition in alike:
        lines = ShownTarget.of_code(Target.of(file, definition)).lines
        if len(lines) <= _LONGEST_NEIGHBOUR and len(texts) < _MOST_NEIGHBOURS:
            texts.append("\n".join(lines))

    for each in siblings:
        if each.kind == "type" and any(whole_word(each.name).search(text) for text in texts):
            texts.insert(0, _outline_of(each, file))
            break
    return as_shown("\n\n".join(texts))


def _outline_of(owner: Definition, file: SourceFile) -> str:
    """Return the first line of a class and of each public method. Without them, a model makes methods up."""
    public = [each for each in members_of(file, owner.name) if not each.name.startswith("_")]
    return "\n".join(file.lines[each.first - 1] for each in [owner, *public[:_MOST_NAMES_SHOWN]])


def _with_function(
    file: SourceFile, siblings: Sequence[Definition], reply: str, request: Request, asked_for: str
) -> tuple[Draft, str]:
    """Make a draft that has the reply's new definition. Return it and that definition's name.

    It goes after the last of its `siblings` that the request names, or else after them all.
    """
    is_a_method = bool(siblings) and siblings[0].is_member
    lines, imports = split_off_imports(SourceFile.of(file.path, textwrap.dedent(reply)))
    is_in_an_object = _are_in_an_object(siblings, file)
    written = _parsed(lines, file.path, "const _ = {" if is_in_an_object else "class _ {" if is_a_method else "")
    taken = {each.name for each in siblings} | {each.owner for each in siblings}
    new = [each for each in written.definitions if each.kind in ("function", "type") and each.name not in taken]
    if not is_test(file.path):
        new = [each for each in new if not is_a_test(each)]
    if not new:
        raise Rejected("it defines nothing new")
    added = next((each for each in new if request.has_word(each.name)), new[0])
    if asked_for and added.name != asked_for:
        raise Rejected(f"it is not called {asked_for}")

    body = dedented(Target.of(written, added).lines)
    named = [each for each in siblings if request.has_word(each.name) and each.kind == added.kind]
    last = (named or siblings)[-1] if siblings else None
    if last and is_in_an_object:
        end = file.lines[last.last - 1]
        body[-1] = body[-1].rstrip(",;") + ("," if end.endswith(",") else "")
        lines = inserted(file, last, body)
        lines[last.last - 1] = f"{end.removesuffix(',')},"
    else:
        lines = inserted(file, last, body)
    if not is_a_method:
        lines = with_name_listed("\n".join(lines), added.name).split("\n")
    return sound_draft(file, lines, imports), added.name


def _are_in_an_object(siblings: Sequence[Definition], file: SourceFile) -> bool:
    """Whether these are the methods of an object in JavaScript, which commas part."""
    return file.family == "js" and any(each.is_member and file.lines[each.last - 1].endswith(",") for each in siblings)


def _parsed(lines: list[str], path: str, opening: str) -> SourceFile:
    """Parse a reply. In JavaScript and Java a method is a definition only inside what this `opening` begins."""
    if opening and path.endswith(_METHODS_NEED_A_CLASS) and not lines[0].startswith(("class ", "export ")):
        wrapped = SourceFile.of(path, "\n".join([opening, *lines, "}"]))
        return SourceFile(path, wrapped.text, wrapped.definitions[1:], ())
    return SourceFile.of(path, "\n".join(lines))
