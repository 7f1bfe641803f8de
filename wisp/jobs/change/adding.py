"""Adding what is not there yet: a function beside its kind, a test where the project keeps them, or a file."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path, PurePath

import trio

from wisp.base.text import shorten
from wisp.condense.builds.counts import Counts
from wisp.jobs.asking import Question, Rejected, as_text
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import (
    Draft,
    Excerpt,
    blank_lines_between_definitions,
    by_votes,
    indented,
    sound_draft,
    without_imports,
)
from wisp.jobs.change.nearest_tests import (
    Tests,
    holds_tests,
    keep,
    nearest_test_files,
    pytest_of,
    python_of,
    suggestion,
    trial,
)
from wisp.jobs.change.probes import Subject, example_test, module_of, opening_of_test
from wisp.jobs.change.rewrite import CODE_SAMPLES, TEXT_SAMPLES, ask_for_drafts, keep_the_best
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.targets import Entry, Survey, Target, pick, ranked
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Command, Done, NotDone, Outcome, Unsure
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown, indent_of

_FUNCTION_TOKENS, _TEST_TOKENS, _FILE_TOKENS = 220, 150, 600
_MOST_NEIGHBOURS = 2
_LONGEST_NEIGHBOUR = 14
_LONGEST_SIGNATURE = 160
_LINES_OF_AN_OPENING = 2
_NAMES_OF_A_FILE = 6
_LONGEST_OUTPUT = 600
_NEW_PATH = r"[\w-][\w.-]{0,30}(/[\w-][\w.-]{0,30}){0,3}"
_EXPORTS = re.compile(r"^(?:__all__ = [\[(]|module\.exports = \{)(?P<gap>\s*)(?=[^\s\])}])", re.MULTILINE)


# Functions.


async def choose_home(survey: Survey, context: WritingContext) -> SourceFile | None:
    """The source file where a new function belongs."""
    request = survey.request
    files = survey.candidates(lambda path: is_source(Path(path)) and (path in request.files or not is_test(path)))

    def entry_of(file: SourceFile) -> Entry:
        names = " ".join(one.name for one in file.definitions)
        return Entry(Path(file.path).stem, names, survey.weight_of(file.path))

    if len(files) > 1:
        files = await trio.to_thread.run_sync(ranked, files, entry_of, request) or files[:_NAMES_OF_A_FILE]
    options = {file.path: (file, ", ".join(one.name for one in file.definitions[:_NAMES_OF_A_FILE])) for file in files}
    return await pick(options, request, context)


async def add_function(file: SourceFile, survey: Survey, context: WritingContext) -> Outcome:
    """It becomes a method if the request names one of the file's classes."""
    request = survey.request
    classes = [one for one in file.definitions if one.kind == "type" and whole_word(one.name).search(request.words)]
    owner = next((one.name for one in classes if _members(file, one.name) and not file.path.endswith(".go")), "")
    siblings = _members(file, owner)
    shown = await trio.to_thread.run_sync(_neighbours, file, siblings, request)
    if owner:
        shown = f"{file.lines[next(one.first for one in classes if one.name == owner) - 1]}\n{shown}"
    names: dict[Draft, str] = {}

    def make(reply: str) -> Draft:
        draft, name = _with_function(file, siblings, reply, request)
        names[draft] = f"{owner}.{name}" if owner else name
        return draft

    await context.step(f"writing a function for {file.path}")
    values = {"text": shown, "what": f"method of {owner}" if owner else "function"}
    name = _name_asked_for(request, file)
    begin = f"def {name}(" if name.islower() and file.path.endswith(".py") and "async def" not in shown else ""
    drafts = await ask_for_drafts(
        "change.function",
        file.path,
        values,
        make,
        request,
        context,
        samples=CODE_SAMPLES,
        tokens=_FUNCTION_TOKENS,
        begin=begin,
    )
    # A probe calls the function by one name.
    name = Counter(names[draft] for draft in drafts).most_common(1)[0][0]
    return await keep_the_best([draft for draft in drafts if names[draft] == name], name, survey, context)


def _name_asked_for(request: Request, file: SourceFile) -> str:
    """The first name that the request writes as a call, unless the file has it already."""
    name = next((name.rpartition(".")[2] for name in request.names if f"{name}(" in request.words), "")
    return "" if whole_word(name).search(file.text) else name


def _members(file: SourceFile, owner: str) -> list[Definition]:
    """The functions and types of a class, or with no `owner` those at the top of the file."""
    found = [one for one in file.definitions if one.kind in ("function", "type") and one.name != "module.exports"]
    if owner:
        return [one for one in found if one.owner == owner]
    return [one for one in found if not indent_of(file.lines[one.first - 1])]


def _neighbours(file: SourceFile, siblings: Sequence[Definition], request: Request) -> str:
    """The definitions most like the new one, which show what it can call and how it should look."""

    def entry_of(one: Definition) -> Entry:
        return Entry(one.name, "\n".join(file.lines[one.top - 1 : one.last]))

    functions = [one for one in siblings if one.kind == "function"]
    constructors = [one for one in functions if one.name in ("__init__", "constructor")]
    alike = dict.fromkeys([*constructors, *ranked(functions, entry_of, request), *functions[-_MOST_NEIGHBOURS:]])
    excerpts = [Excerpt.of_code(Target(file, one.top, one.last, one)).lines for one in alike]
    short = [lines for lines in excerpts if len(lines) <= _LONGEST_NEIGHBOUR][:_MOST_NEIGHBOURS]
    texts = ["\n".join(lines) for lines in short]
    used = [one for one in siblings if one.kind == "type" and any(whole_word(one.name).search(text) for text in texts)]
    return as_shown("\n\n".join([*(_outline_of(one, file) for one in used[:1]), *texts]))


def _outline_of(owner: Definition, file: SourceFile) -> str:
    """The first line of a class and of each public method, without which a model makes methods up."""
    public = [one for one in _members(file, owner.name) if not one.name.startswith("_")][:_NAMES_OF_A_FILE]
    return "\n".join(file.lines[one.first - 1] for one in (owner, *public))


def _with_function(file: SourceFile, siblings: Sequence[Definition], reply: str, request: Request) -> tuple[Draft, str]:
    """The file with the reply's new definition after the last of its `siblings`, and that definition's name."""
    lines, imports = without_imports(SourceFile.of(file.path, textwrap.dedent(reply)))
    written = _parsed_as_a_member(file, lines) if siblings and siblings[0].is_member else None
    written = written or SourceFile.of(file.path, "\n".join(lines))
    taken = {one.name for one in siblings} | {one.owner for one in siblings}
    new = [one for one in written.definitions if one.kind in ("function", "type") and one.name not in taken]
    new = [one for one in new if not one.name.lower().startswith("test") or is_test(file.path)]
    if not new:
        raise Rejected("it defines nothing new")
    added = next((one for one in new if request.has_word(one.name)), new[0])
    if (asked := _name_asked_for(request, file)) and added.name != asked:
        raise Rejected(f"it is not called {asked}")
    body = textwrap.dedent("\n".join(written.lines[added.top - 1 : added.last])).split("\n")
    lines = _inserted(file, siblings[-1] if siblings else None, body)
    if not (siblings and siblings[0].is_member):
        lines = _exported("\n".join(lines), added.name).split("\n")
    return sound_draft(file, lines, imports), added.name


def _parsed_as_a_member(file: SourceFile, lines: list[str]) -> SourceFile | None:
    """In JavaScript and Java a method is no definition outside a class."""
    if not file.path.endswith((".js", ".mjs", ".cjs", ".ts", ".java")) or lines[0].startswith(("class ", "export ")):
        return None
    wrapped = SourceFile.of(file.path, "\n".join(["class _ {", *lines, "}"]))
    return SourceFile(wrapped.path, wrapped.text, wrapped.definitions[1:], ())


def _inserted(file: SourceFile, after: Definition | None, body: list[str]) -> list[str]:
    """The file's lines with `body` below a definition and as deep as that, or else at the end."""
    if not file.text.strip():
        return [*body, ""]
    at = after.last if after else len(file.text.rstrip("\n").split("\n"))
    margin = indent_of(file.lines[after.first - 1]) if after else ""
    added = [*blank_lines_between_definitions(file.path, margin), *indented(body, margin, file)]
    return [*file.lines[:at], *added, *(file.lines[at:] or [""])]


def _exported(text: str, name: str) -> str:
    """`text` with a public name in the file's list of exports, if it has such a list."""
    exports = _EXPORTS.search(text)
    if not exports or name.startswith("_"):
        return text
    entry = name
    if exports[0].startswith("__all__"):
        quote = text[exports.end()]
        if quote not in "\"'":
            return text
        entry = f"{quote}{name}{quote}"
    return f"{text[: exports.end()]}{entry},{exports['gap'] or ' '}{text[exports.end() :]}"


# Tests.


async def add_test(subject: Target, survey: Survey, context: WritingContext) -> Outcome:
    """Add a test of a definition to the file that has its like, and keep it only if it runs and passes."""
    assert subject.definition
    name = Path(subject.file.path).stem if subject.name == "module.exports" else subject.definition.name
    file = await trio.to_thread.run_sync(_test_file_for, subject, survey)
    if file is None:
        return NotDone(f"the project has no tests in the language of {subject.file.path}", remedy="name a file for it")
    test = await trio.to_thread.run_sync(example_test, [file], name, survey.request)
    example = test.definition if test else None
    imports = _imports_for_a_test(subject, file, survey)
    code = Excerpt.of_code(subject).text
    if code.count("\n") > _LONGEST_NEIGHBOUR:
        code = shorten(" ".join(Subject(subject.file, subject.definition).signature.split()), _LONGEST_SIGNATURE)
    values = {"subject": code, "name": name, "text": _style_of(file, example, imports)}

    def make(reply: str) -> Draft:
        return _with_test(file, example, reply, name, imports)

    await context.step(f"writing a test of {name} for {file.path}")
    begin = opening_of_test(_free_name(f"test_{name.strip('_')}", file), test) if file.path.endswith(".py") else ""
    drafts = await ask_for_drafts(
        "change.test",
        file.path,
        values,
        make,
        survey.request,
        context,
        samples=CODE_SAMPLES,
        tokens=_TEST_TOKENS,
        begin=begin,
    )
    tests = await Tests.near(file.path, "", survey, context)
    if file.path.endswith(".py"):
        tests = Tests(context, f"{pytest_of(context.directory)} {shlex.quote(file.path)}")
    return await _keep_a_passing_test([draft for draft, _ in by_votes(drafts)], tests, context)


async def _keep_a_passing_test(drafts: list[Draft], tests: Tests, context: WritingContext) -> Outcome:
    before = await tests.before()
    had = (before and before.tests) or Counts()
    for number, draft in enumerate(drafts, 1):
        await context.step(f"trying test {number} of {len(drafts)}")
        async with trial(draft, context):
            run = await tests.run()
        has = run and run.tests
        if has and has.passed > had.passed and has.failed + has.errors <= had.failed + had.errors:
            await keep(draft, context)
            return Done("", checked=f"the new test in {draft.path} ran and passed")
        if not has and (run is None or run.passed or not (before and (before.passed or before.tests))):
            await keep(draft, context)
            return Unsure("", doubt="wisp could not see the new test run")
    cause = f"no test that the model wrote passed, of {len(drafts)}"
    return NotDone(cause, (suggestion(drafts[0]),), remedy="say what the test should expect")


def _free_name(name: str, file: SourceFile) -> str:
    taken = {one.name for one in file.definitions}
    return next(each for each in chain([name], (f"{name}_{number}" for number in count(2))) if each not in taken)


def _style_of(file: SourceFile, example: Definition | None, imports: list[str]) -> str:
    """What shows how to write a test here: a short one, or else the start of the first, or else only the imports."""
    if example:
        lines = file.lines[example.top - 1 : example.last]
    elif first := next((one for one in file.definitions if one.kind == "section"), None):
        opening = file.lines[first.first - 1 : first.first + _LINES_OF_AN_OPENING]
        lines = [*opening, *dict.fromkeys(file.lines[first.last - 2 : first.last])]
    else:
        lines = imports
    return as_shown(textwrap.dedent("\n".join(lines)))


def _test_file_for(subject: Target, survey: Survey) -> SourceFile | None:
    """The one that the request names, or the nearest. Python that has none gets one beside its other tests."""
    assert subject.definition
    path = subject.file.path
    named = [each for each in survey.request.files if is_test(each)]
    if nearest := named or nearest_test_files(path, subject.definition.name, survey):
        return survey.files[nearest[0]]
    others = [
        each for each in survey.code.files if holds_tests(each, survey) and Path(each).suffix == Path(path).suffix
    ]
    if not path.endswith(".py"):
        return survey.files[others[0]] if others else None
    folder = PurePath(others[0]).parent if others else PurePath("tests" if "/" in path else "")
    new = next(filter(is_test, survey.request.new_files), (folder / f"test_{PurePath(path).name}").as_posix())
    return survey.files.get(new) or SourceFile.of(new, "")


def _imports_for_a_test(subject: Target, file: SourceFile, survey: Survey) -> list[str]:
    """Statements that give a test the subject, of which it gets those that it uses."""
    assert subject.definition
    name = Subject(subject.file, subject.definition).top_name
    if file.path.endswith(".py"):
        return [f"from {module_of(subject.file.path, survey)[1]} import {name}", "import pytest"]
    if file.path.endswith((".js", ".mjs", ".cjs", ".ts")):
        modules = [
            one.module for one in file.imports if subject.file.path in survey.code.layout.resolve(file.path, one)
        ]
        if modules and "require(" in file.text:
            return [f"const {{ {name} }} = require('{modules[0]}');"]
        if modules:
            return [f"import {{ {name} }} from '{modules[0]}';"]
    return []


def _with_test(file: SourceFile, example: Definition | None, reply: str, name: str, imports: list[str]) -> Draft:
    """The test file with the reply's first test, after the last one at the depth of the example."""
    lines, offered = without_imports(SourceFile.of(file.path, textwrap.dedent(reply)))
    written = SourceFile.of(file.path, "\n".join(lines))
    taken = {one.name for one in file.definitions}
    new = [one for one in written.definitions if one.kind == "section" or one.name.lower().startswith("test")]
    new = [one for one in new if one.kind != "type" and one.name not in taken]
    if not new:
        raise Rejected("it has no test with a new name")
    body = textwrap.dedent("\n".join(written.lines[new[0].top - 1 : new[0].last])).split("\n")
    if not whole_word(name).search("\n".join(body[1:])):
        raise Rejected(f"it does not call {name}")
    if not re.search(r"assert|expect|raises|\bs?t\.\w+\(", "\n".join(body), re.IGNORECASE):
        raise Rejected("it asserts nothing")
    if file.path.endswith(".py"):
        # A new function is in its module, but not yet among the names of the package.
        package, dot, _ = imports[0].split()[1].partition(".")
        if dot and f"{package}.{name}(" not in file.text:
            body = [line.replace(f"{package}.{name}(", f"{name}(") for line in body]
    after = _last_beside(example, file) if example else None
    return sound_draft(file, _inserted(file, after, body), [*imports, *offered], is_new=not file.text)


def _last_beside(example: Definition, file: SourceFile) -> Definition:
    """The last test in the same class or block."""
    margin = indent_of(file.lines[example.first - 1])
    around = [one for one in file.definitions if one != example and one.holds(example.first)]
    end = around[-1].last if around else len(file.lines)
    later = [one for one in file.definitions if example.first <= one.first <= end and one.kind != "value"]
    return [one for one in later if indent_of(file.lines[one.first - 1]) == margin][-1]


# Files.


async def create_file(survey: Survey, context: WritingContext) -> Outcome:
    request = survey.request
    path = request.new_files[0] if request.new_files else await _ask_for_path(request, context)
    empty = SourceFile.of(path, "")

    def make(reply: str) -> Draft:
        lines = reply.split("\n")
        if len(lines) > 1 and lines[0].strip("#/ :") == path:
            del lines[0]  # A heading, as in a tutorial.
        return sound_draft(empty, [*lines, ""], is_new=True)

    await context.step(f"writing {path}")
    drafts = await ask_for_drafts(
        "change.file", path, {}, make, request, context, samples=TEXT_SAMPLES, tokens=_FILE_TOKENS
    )
    complete = [draft for draft in drafts if not request.missing_from([path, draft.after])]
    if dictated := [draft for draft in complete if request.dictates(draft.after)]:
        await keep(by_votes(dictated)[0][0], context)
        return Done("", checked="its words are the request's")
    if is_source(Path(path)):
        return await _keep_source(complete or drafts, survey, context)
    await keep(by_votes(complete or drafts)[0][0], context)
    return Unsure("", doubt="the text is the model's, and nothing can check it")


async def _ask_for_path(request: Request, context: WritingContext) -> str:
    async def check(reply: str) -> str:
        path = await as_text(reply)
        if not re.fullmatch(rf"\.?{_NEW_PATH}", path):
            raise Rejected("that is no path")
        if await trio.Path(context.directory / path).exists():
            raise Rejected(f"{path} exists already")
        return path

    values = {"words": request.words}
    return await context.ask(Question("change.path", values, check, pattern=rf"\.?{_NEW_PATH}", max_tokens=30, tries=2))


async def _keep_source(drafts: list[Draft], survey: Survey, context: WritingContext) -> Outcome:
    """A script is judged by what its samples print, and a module by probes of its first function."""
    path = drafts[0].path
    programs = {".py": f"{python_of(context.directory)} -B", ".js": "node", ".mjs": "node", ".sh": "sh"}
    program = programs.get(Path(path).suffix, "")
    outputs: dict[Draft, str] = {}
    async with open_scratch(context) as scratch:
        if scratch and program:
            for draft in dict.fromkeys(drafts):
                outcome = await scratch.run(program, f"script{Path(path).suffix}", draft.after, in_project=True)
                if outcome and outcome.exit_status == 0 and outcome.stdout.text.strip():
                    outputs[draft] = outcome.stdout.text
    file = await trio.to_thread.run_sync(SourceFile.of, path, by_votes(drafts)[0][0].after)
    functions = [one.name for one in _members(file, "") if one.name != "main"]
    asked_for = [name for name in functions if survey.request.has_word(name)]
    if outputs and not asked_for:
        output, votes = Counter(outputs[draft] for draft in drafts if draft in outputs).most_common(1)[0]
        await keep(next(draft for draft in drafts if outputs.get(draft) == output), context)
        shown = (Command(f"{program.split()[0]} {path}", 0, shorten(output, _LONGEST_OUTPUT)),)
        if 2 * votes > TEXT_SAMPLES:
            return Done("", shown, checked="it runs, and the samples print the same")
        return Unsure("", shown, doubt="it runs, but the samples print different things")
    return await keep_the_best(drafts, next(iter(asked_for or functions), ""), survey, context)
