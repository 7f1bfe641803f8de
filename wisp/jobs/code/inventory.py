"""The job `inventory`: list, count or rank the functions, classes, tests or options of a project, a file or a class.

The model only says what sort of thing is wanted. Where to look comes from the names in the request, and the list from
the code.
"""

import re
from collections.abc import Sequence
from itertools import groupby

import trio
from attrs import frozen

from wisp.base.text import counted
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.code import find
from wisp.jobs.code.declarations import declarations_in, is_declared
from wisp.jobs.code.dependents import modules_meant
from wisp.jobs.code.subjects import any_of, looks_like_code, map_of, no_such_name, some_of, with_names, words_of
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.files import is_aside, is_test
from wisp.workspace.names.lookup import Lookup

# Each sort of thing that can be listed, and the word for one of them.
_SORTS = {
    "functions": "function",
    "classes": "class",
    "subclasses": "subclass",
    "exceptions": "exception",
    "constants": "constant",
    "tests": "test",
    "definitions": "definition",
    "command-line options": "command-line option",
    "commands": "command",
    "routes": "route",
    "environment variables": "environment variable",
}
_SOMETHING_ELSE = "other things"
_SELECTIONS = ("all", "public", "longest", "certain")
_MOST_PLACES, _MOST_FILES, _NAMES_OF_A_FILE, _LONGEST = 20, 20, 40, 5
_AN_EXCEPTION = re.compile(r"Error|Exception|Warning|Throwable")
# In JavaScript a test is a call and has no name of its own.
_TEST_AS_A_CALL = re.compile(r"""\s*(?:\w+\.)?(?:it|test)(?:\.\w+)?\(\s*(["'`])(.*?)\1\s*,""")


@frozen
class _Scope:
    """Where to look: among the members of `classes`, or else in `files`. `title` says so to a person."""

    title: str
    files: Sequence[SourceFile]
    classes: Sequence[Symbol] = ()
    is_named: bool = True


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    selection, sort = await _what_is_wanted(task, context)
    if sort == _SOMETHING_ELSE:
        return await _by_a_search(task, context)
    scope = _scope_of(task, sort, code)
    if isinstance(scope, NotDone):
        return scope
    if is_declared(sort):
        return await _declared(sort, scope, is_all=selection != "certain") or await _by_a_search(task, context)
    if selection == "certain" and not scope.is_named:
        return await _by_a_search(task, context)

    symbols = await with_names(code, lambda names: _symbols_of(sort, scope, task, names.lookup))
    noun = _SORTS[sort]
    if selection == "public":
        symbols, noun = [one for one in symbols if _is_public(one)], f"public {noun}"
    if selection == "longest" and symbols:
        summary, findings = f"The longest {sort} {scope.title}:", _longest(symbols)
    else:
        count = f"{len(symbols)} {noun if len(symbols) == 1 else noun.replace(_SORTS[sort], sort)}"
        summary, findings = f"{count} {scope.title}{':' if symbols else '.'}", _listed(symbols)

    if selection == "certain":
        return Unsure(summary, findings, doubt="these are all of them, and not only those that you describe")
    if unparsed := [file.path for file in scope.files if not file.language]:
        return Unsure(summary, findings, doubt=f"wisp cannot parse {some_of(unparsed, 3)}, and guessed from the lines")
    checked = "the map of the code"
    if sort == "tests":
        checked += "; a test that runs with several inputs counts once"
    return Done(summary, findings, checked=checked)


async def _by_a_search(task: Task, context: JobContext) -> Outcome:
    """Show the lines that have the request's words. Those are no list, so that is unsure at best."""
    outcome = await find.run(task, context)
    if isinstance(outcome, Done) and outcome.findings:
        return Unsure("", outcome.findings, doubt="wisp cannot list those, so these are only lines with your words")
    return outcome


async def _declared(sort: str, scope: _Scope, *, is_all: bool) -> Outcome | None:
    symbols = await trio.to_thread.run_sync(declarations_in, scope.files, sort)
    if not symbols:  # There are too many ways to declare one to say that there is none.
        return None
    summary = f"{counted(len(symbols), _SORTS[sort])} {scope.title}:"
    if not is_all:
        return Unsure(summary, _listed(symbols), doubt="these are all of them, and not only those that you describe")
    return Done(summary, _listed(symbols), checked="the usual ways to declare one; any other way is missed")


async def _what_is_wanted(task: Task, context: JobContext) -> tuple[str, str]:
    """Return one of `_SELECTIONS` and one of `_SORTS`."""

    async def as_pair(reply: str) -> tuple[str, str]:
        selection, _, sort = reply.strip().partition(" ")
        if selection not in _SELECTIONS or sort not in (*_SORTS, _SOMETHING_ELSE):
            raise Rejected("reply in the form of the examples")
        return selection, sort

    pattern = f"{any_of(_SELECTIONS)} {any_of([*_SORTS, _SOMETHING_ELSE])}"
    values = {"words": task.in_full}
    return await context.ask(Question("inventory.which", values, as_pair, pattern=pattern, stop="\n", max_tokens=12))


def _scope_of(task: Task, sort: str, code: CodeMap) -> _Scope | NotDone:
    """Find the classes, files or folders that the request names. With none, it is about the whole project."""
    words = words_of(task)
    names = [word for word in words if looks_like_code(word, task) or word[0].isupper()]
    classes = [one for word in names for one in code.named(word) if one.definition.kind == "type"]
    own = [file for file in code.files.values() if is_test(file.path) == (sort == "tests")]
    own = [file for file in own if not is_aside(file.path)] or own
    if sort == "subclasses" or (sort == "exceptions" and classes):
        if not (bases := _bases_named(task, code)):
            if not names:
                raise AnotherJob("find")
            return NotDone(no_such_name(names[-1], code))
        return _Scope(f"of {some_of([f'`{name}`' for name in bases])}", own, classes)
    if is_declared(sort) and not any(is_source(code.top / word) for word in words):
        return _everywhere(own, sort)
    if classes and sort != "tests":
        title = some_of([f"`{one.definition.name}`" for one in classes])
        return _Scope(f"in {title}, without what it inherits", [one.file for one in classes], classes)

    # "the functions in the project" does not mean a file `functions.py`.
    places = [word for word in words if word not in (*_SORTS, *_SORTS.values())]
    modules = [module for word in places for module in modules_meant(word, code)]
    files = [code.files[path] for path in dict.fromkeys(path for module in modules for path in module.paths)]
    if sort == "tests" and not any(is_test(file.path) for file in files):
        stems = [word for word in places if modules_meant(word, code)]
        files = [file for file in own if any(stem.partition(".")[0] in file.path for stem in stems)]
        return _Scope(f"in {some_of([file.path for file in files], 3)}", files) if files else _everywhere(own, sort)
    if modules:
        return _Scope(f"in {some_of([module.name for module in modules], 3)}", files)
    if missing := [word for word in words if is_source(code.top / word)]:
        return NotDone(f"the project has no source file {missing[0]}")
    if unknown := [word for word in words if looks_like_code(word, task) and not code.named(word)]:
        return NotDone(no_such_name(unknown[0], code))
    return _everywhere(own, sort)


def _everywhere(files: Sequence[SourceFile], sort: str) -> _Scope:
    return _Scope("in the project" if sort == "tests" else "outside the tests and examples", files, is_named=False)


def _bases_named(task: Task, code: CodeMap) -> list[str]:
    """Return the words that name a class or a base, which may be a library's."""
    known = {name for one in code.symbols() if one.definition.kind == "type" for name in _name_and_bases(one)}
    words = [word.rpartition(".")[2] for word in words_of(task)]
    return [word for word in words if word in known]


def _name_and_bases(symbol: Symbol) -> tuple[str, ...]:
    return symbol.definition.name, *symbol.definition.bases


def _symbols_of(sort: str, scope: _Scope, task: Task, lookup: Lookup) -> list[Symbol]:
    """Return what the scope has of that sort, in the order of the files. It blocks."""
    if sort == "tests":
        return [test for file in scope.files for test in _tests_in(file)]
    files = dict.fromkeys(scope.files)
    symbols = [Symbol(file, one) for file in files for one in file.definitions if not one.is_local]
    symbols = list({(one.file.path, one.definition.full_name): one for one in symbols}.values())  # Overloads are one.
    types = [one for one in symbols if one.definition.kind == "type"]

    def ancestors(symbol: Symbol) -> set[str]:
        return {base for one in lookup.lineage(symbol) for base in one.definition.bases}

    if sort == "subclasses" or (sort == "exceptions" and scope.classes):
        bases = set(_bases_named(task, lookup.code))
        return [one for one in types if bases & ancestors(one)]
    if sort == "exceptions":
        return [one for one in types if any(map(_AN_EXCEPTION.search, [one.definition.name, *ancestors(one)]))]
    if scope.classes:
        symbols = [one for one in symbols if any(owner in scope.classes for owner in lookup.owner_of(one))]
    elif sort == "constants":
        symbols = [one for one in symbols if not one.definition.is_member]
    kind = {"functions": "function", "classes": "type", "constants": "value"}.get(sort)
    return [one for one in symbols if kind in (None, one.definition.kind)]


def _tests_in(file: SourceFile) -> list[Symbol]:
    tests = []
    for one in file.definitions:
        above = " ".join(file.lines[one.top - 1 : one.first])
        is_marked = re.search(r"#\[(?:\w+::)?test\b|@\w*Test\b", above)
        if one.kind == "function" and not one.is_local and (one.name.lower().startswith("test") or is_marked):
            tests.append(Symbol(file, one))
    for number, line in enumerate(file.lines, 1):
        if call := _TEST_AS_A_CALL.match(line):
            tests.append(Symbol(file, Definition(call[2], "function", number, number, number)))
    return tests


def _is_public(symbol: Symbol) -> bool:
    """Whether neither its name nor a keyword hides it."""
    definition, family = symbol.definition, symbol.file.family
    if family == "go":
        return definition.name[0].isupper()
    if family == "rust":
        return symbol.heading.lstrip().startswith("pub ")
    is_hidden = re.match(r"\s*(?:private|protected)\b", symbol.heading) or (
        family == "c" and symbol.heading.startswith("static")
    )
    return not is_hidden and not any(part.startswith(("_", "#")) for part in definition.full_name.split("."))


def _longest(symbols: Sequence[Symbol]) -> tuple[Finding, ...]:
    def length(symbol: Symbol) -> int:
        return symbol.definition.last - symbol.definition.first + 1

    return tuple(
        Place(one.file.path, one.definition.first, label=f"{one.definition.full_name}, {counted(length(one), 'line')}")
        for one in sorted(symbols, key=length, reverse=True)[:_LONGEST]
    )


def _listed(symbols: Sequence[Symbol]) -> tuple[Finding, ...]:
    """Give each its own line if they are few, and otherwise a line for each file."""
    if len(symbols) <= _MOST_PLACES:
        return tuple(Place(one.file.path, one.definition.first, label=one.definition.full_name) for one in symbols)
    by_file = [(path, list(found)) for path, found in groupby(symbols, key=lambda one: one.file.path)]
    by_file.sort(key=lambda pair: -len(pair[1]))
    most_names = max(3, 2 * _NAMES_OF_A_FILE // len(by_file))
    findings: list[Finding] = [
        Place(path, label=f"{len(found)}: {some_of([one.definition.full_name for one in found], most_names)}")
        for path, found in by_file[:_MOST_FILES]
    ]
    if rest := by_file[_MOST_FILES:]:
        others = sum(len(found) for _, found in rest)
        findings.append(Prose(f"And {others} more in {counted(len(rest), 'file')}.", by_wisp=True))
    return tuple(findings)
