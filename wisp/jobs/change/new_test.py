"""Adding a test to the file where the project keeps its like. A test is kept only if it does not fail."""

import re
import shlex
import textwrap
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath

import trio
from attrs import evolve

from wisp.base.text import shorten
from wisp.condense.builds.counts import Counts
from wisp.jobs.asking import NoAnswer, Rejected
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, by_votes, dedented, inserted, sound_draft
from wisp.jobs.change.merge import is_comment, without_comment
from wisp.jobs.change.nearest_tests import (
    NearestTests,
    holds_tests,
    is_a_test,
    keep,
    nearest_test_files,
    pytest_of,
    suggestion,
    trial,
)
from wisp.jobs.change.new_imports import split_off_imports
from wisp.jobs.change.probes import write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.reply_drafts import ShownTarget
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.subject import Subject, example_test, module_of, opening_of_test
from wisp.jobs.change.targets import Target
from wisp.jobs.change.usage import imports_for
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import Definition
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown, indent_of

_MOST_TOKENS = 150
_MOST_TESTS_FROM_PROBES = 2
_LONGEST_SUBJECT = 15  # Lines. Of a longer definition, the model sees only the signature.
_LONGEST_SIGNATURE = 160  # Characters.
_LINES_OF_AN_OPENING, _LINES_OF_AN_ENDING = 3, 2
_TITLE = re.compile(r"""\s*(?P<start>[\w.]+\((['"])).*(?P<end>\2, .*\{)$""")
_ASSERTION = re.compile(r"assert|expect|raises|\b(?:s?t\.\w+|is|ok|same|equal|throws)\(", re.IGNORECASE)


async def add_test(subject: Subject, survey: Survey, context: WritingContext, purpose: str = "") -> Outcome:
    """Write several tests of a definition, and keep the first that passes.

    `purpose` is the request that has just changed the definition, if there is one.
    """
    file = await trio.to_thread.run_sync(file_for_a_test, subject, survey)
    if file is None:
        return NotDone(f"the project has no tests in the language of {subject.file.path}", remedy="name a file for it")
    if file.path.endswith(".py"):
        tests = NearestTests(context, f"{pytest_of(context.directory)} {shlex.quote(file.path)}")
    else:
        tests = await NearestTests.of(file.path, "", survey, context)
    if purpose and purpose != survey.request.words:
        survey = evolve(survey, request=evolve(survey.request, words=f"{purpose}, {survey.request.words}"))

    ways = [partial(draft_tests, subject, code) for code in _ways_to_show(subject, has_a_purpose=bool(purpose))]
    if purpose and file.path.endswith(".py"):
        ways.insert(1, partial(_tests_from_probes, subject))
    failed: list[Draft] = []
    for way in ways:
        await context.step(f"writing a test of {subject.called_as} for {file.path}")
        with suppress(NoAnswer):
            drafts = [each for each in await way(file, survey, context) if each not in failed]
            outcome = await _keep_a_passing_test(drafts, tests, context)
            if outcome:
                return outcome
            failed += drafts
    suggestions = tuple(suggestion(draft) for draft in failed[:1])
    return NotDone("no test that the model wrote passed", suggestions, remedy="say what the test should expect")


def _ways_to_show(subject: Subject, *, has_a_purpose: bool) -> list[str]:
    """Return the subject's code for each of two rounds of tests.

    A small model copies a body that it sees into the test. So if a request says what the definition is for, the model
    first gets only the signature.
    """
    shown = ShownTarget.of_code(Target.of(subject.file, subject.definition))
    signature = subject.signature
    if len(signature) > _LONGEST_SIGNATURE:
        signature = shorten(" ".join(signature.split()), _LONGEST_SIGNATURE)
    if len(shown.lines) > _LONGEST_SUBJECT:
        return [signature, signature]
    if has_a_purpose:
        return [signature, shown.text]
    return [shown.text, signature]


async def draft_tests(
    subject: Subject, code: str, file: SourceFile, survey: Survey, context: WritingContext
) -> list[Draft]:
    """Show the model the subject's `code`. Return different drafts of `file` with a new test, the likeliest first."""
    name, request = subject.called_as, survey.request
    test = await trio.to_thread.run_sync(example_test, [file], name, request)
    example = test.definition if test else None
    imports = _imports_of(subject, file, survey)
    values = {"subject": code, "name": name, "text": _style_of(file, example, imports)}
    begin = ""
    if file.path.endswith(".py"):
        begin = opening_of_test(_name_for_a_test(subject, file), test)
    elif test and (title := _TITLE.match(test.lines[0])):  # Left to itself, a model writes for Jest.
        begin = f"{title['start']}{_free_name(name, file)}{title['end']}"

    def make(reply: str) -> Draft:
        # The model guesses the module, and `imports` has the right one.
        without_import = re.sub(rf"(?m)^ +from [\w.]+ import {re.escape(subject.top_name)}\n+", "", reply)
        return _with_test(file, example, subject.as_used_in(without_import), subject, imports)

    drafts = await ask_for_drafts(
        "change.test", file.path, values, make, request, context, samples=CODE_SAMPLES, tokens=_MOST_TOKENS, begin=begin
    )
    return [draft for draft, _ in by_votes(drafts)]


async def _tests_from_probes(
    subject: Subject, file: SourceFile, survey: Survey, context: WritingContext
) -> list[Draft]:
    """Make a test of each probe that passes. A probe has one assertion, so it passes more often than a whole test."""
    async with open_scratch(context) as scratch:
        script = scratch and await write_probes(subject, survey, scratch)
    if not script:
        return []
    test = await trio.to_thread.run_sync(example_test, [file], subject.called_as, survey.request)
    example = test.definition if test else None
    name, own_imports = _name_for_a_test(subject, file), _imports_of(subject, file, survey)
    drafts: list[Draft] = []
    for probe in script.probes:
        if probe.is_loose or probe not in script.before.passed:
            continue
        body = f"{probe.set_up}\n{probe.assertion}".strip()
        parameters = filter(None, ["self" if example and example.owner else "", probe.fixtures])
        text = f"def {name}({', '.join(parameters)}):\n{textwrap.indent(body, '    ')}"
        others = await trio.to_thread.run_sync(imports_for, [text], survey)
        imports = [*own_imports, *(each[0] for each in others.values() if each)]
        with suppress(Rejected):
            drafts.append(await trio.to_thread.run_sync(_with_test, file, example, text, subject, imports))
        if len(drafts) == _MOST_TESTS_FROM_PROBES:
            break
    return drafts


def _name_for_a_test(subject: Subject, file: SourceFile) -> str:
    return _free_name(f"test_{subject.called_as.strip('_').lower()}", file)


async def _keep_a_passing_test(drafts: list[Draft], tests: NearestTests, context: WritingContext) -> Outcome | None:
    before = await tests.before()
    for number, draft in enumerate(drafts, 1):
        await context.step(f"trying test {number} of {len(drafts)}")
        async with trial(context, draft):
            after = await tests.run()
        if after and after.tests:
            if _one_more_passes(before, after.tests):
                await keep(draft, context)
                return Done("", checked=f"the new test in {draft.path} ran and passed")
        elif not _has_broken_the_run(before, after):
            await keep(draft, context)
            return Unsure("", doubt="wisp could not see the new test run")
    return None


def _one_more_passes(before: CheckRun | None, has: Counts) -> bool:
    had = before.tests if before and before.tests else Counts()
    return has.passed > had.passed and has.failed + has.errors <= had.failed + had.errors


def _has_broken_the_run(before: CheckRun | None, after: CheckRun | None) -> bool:
    """Whether a run that gives no count of its tests has failed, although the runner worked before."""
    if before is None or after is None or after.passed:
        return False
    return before.passed or before.tests is not None


def _free_name(name: str, file: SourceFile) -> str:
    """Return `name`, with a number after it if the file has that name already."""
    taken = {definition.name for definition in file.definitions}
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def _style_of(file: SourceFile, example: Definition | None, imports: list[str]) -> str:
    """Return what shows how to write a test here: a short one, or the ends of the first, or else only the imports."""
    first = next((definition for definition in file.definitions if definition.kind == "section"), None)
    if example:
        lines = Target.of(file, example).lines
    elif first:
        whole = file.lines[first.first - 1 : first.last]
        lines = [*whole[:_LINES_OF_AN_OPENING], *whole[_LINES_OF_AN_OPENING:][-_LINES_OF_AN_ENDING:]]
    else:
        lines = imports[:1]
    return as_shown("\n".join(dedented(lines)))


def file_for_a_test(subject: Subject, survey: Survey) -> SourceFile | None:
    """Return the test file that the request names, or else the nearest. For Python it may be a new one. It blocks."""
    source = PurePath(subject.file.path)
    named = [path for path in survey.request.files if is_test(path)]
    nearest = named or nearest_test_files(subject.file.path, subject.definition.name, survey)
    if nearest:
        return survey.files[nearest[0]]

    others = [
        path for path, file in survey.code.files.items() if Path(path).suffix == source.suffix and holds_tests(file)
    ]
    if source.suffix != ".py":
        return survey.files[others[0]] if others else None
    if others:
        folder = PurePath(others[0]).parent
    elif source.parent.name:
        folder = PurePath("tests")
    else:
        folder = PurePath()
    new = next(filter(is_test, survey.request.new_files), (folder / f"test_{source.name}").as_posix())
    return survey.files.get(new) or SourceFile.of(new, "")


def _imports_of(subject: Subject, file: SourceFile, survey: Survey) -> list[str]:
    """Return statements that give a test in `file` the subject. A draft takes only those that it uses."""
    name, path = subject.top_name, subject.file.path
    if file.path.endswith(".py"):
        _, module = module_of(path, survey.code)
        top_names = [each.name for each in subject.file.definitions if not each.owner]
        others = [other for other in top_names if not whole_word(other).search(file.text)]
        return [*(f"from {module} import {each}" for each in [name, *others]), "import pytest"]
    if file.path.endswith((".js", ".mjs", ".cjs", ".ts")):
        modules = [each.module for each in file.imports if path in survey.code.layout.resolve(file.path, each)]
        if modules and "require(" in file.text:
            return [f"const {{ {name} }} = require('{modules[0]}');"]
        if modules:
            return [f"import {{ {name} }} from '{modules[0]}';"]
    return []


def _with_test(file: SourceFile, example: Definition | None, reply: str, subject: Subject, imports: list[str]) -> Draft:
    """Make a draft that has the reply's first test, after the last test beside the example. Raises `Rejected`."""
    # A special method is not called by its name.
    name = subject.top_name if subject.called_as.startswith("__") else subject.called_as
    lines, offered = split_off_imports(SourceFile.of(file.path, textwrap.dedent(reply)))
    written = SourceFile.of(file.path, "\n".join(lines))
    taken = {definition.name for definition in file.definitions}
    new = [each for each in written.definitions if is_a_test(each) and each.kind != "type" and each.name not in taken]
    if not new:
        raise Rejected("it has no test with a new name")
    commented = dedented(Target.of(written, new[0]).lines)
    body = [without_comment(line, file.path) for line in commented if not is_comment(line, file.path)]
    if not whole_word(name).search("\n".join(body[1:])):
        raise Rejected(f"it does not call {name}")
    if _replaces(name, "\n".join(body)):
        raise Rejected(f"it replaces {name}, and so does not test it")
    if not _ASSERTION.search("\n".join(body)):
        raise Rejected("it asserts nothing")
    if file.path.endswith(".py"):
        # A new function is in its module, but not yet among the names of the package.
        package, dot, _ = imports[0].removeprefix("from ").partition(".")
        if dot and f"{package}.{name}(" not in file.text:
            body = [line.replace(f"{package}.{name}(", f"{name}(") for line in body]
    after = _last_beside(example, file) if example else None
    return sound_draft(file, inserted(file, after, body), [*imports, *offered], is_new=not file.text)


def _replaces(name: str, test: str) -> bool:
    """Whether a test assigns to the name, defines it again or mocks it. Such a test passes whatever the code does."""
    name = re.escape(name)
    assigned = rf"^\s*(?:\w+[ .])*{name}(?:\.return_value)? *=(?!=)"
    defined = rf"\b(?:def|function|class) {name}\b"
    mocked = rf"\b(?:patch|object|setattr|spyOn|stub)\(.*\b{name}[\"']"
    return bool(re.search(f"{assigned}|{defined}|{mocked}", test, re.MULTILINE))


def _last_beside(example: Definition, file: SourceFile) -> Definition:
    """Return the last test in the same class or block as the example."""
    margin = indent_of(file.lines[example.first - 1])
    around = [each for each in file.definitions if each != example and each.holds(example.first)]
    end = around[-1].last if around else len(file.lines)
    later = [each for each in file.definitions if example.first <= each.first <= end and each.kind != "value"]
    return [each for each in later if indent_of(file.lines[each.first - 1]) == margin][-1]
