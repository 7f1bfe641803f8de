"""Probes: small tests of the new behaviour, which the model writes from the request without seeing any draft's body.

A probe counts only if it fails before the change. Python and JavaScript can be probed.
"""

import ast
import json
import math
import re
import textwrap
from contextlib import suppress
from pathlib import PurePath

import trio
from attrs import evolve, frozen

from wisp.jobs.asking import NoAnswer, Question, Rejected, as_code
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.nearest_tests import nearest_test_files, pytest_of, python_of
from wisp.jobs.change.scratch import Scratch
from wisp.jobs.change.targets import Survey
from wisp.workspace.code_map import SourceFile, Symbol, whole_word
from wisp.workspace.definitions import Definition
from wisp.workspace.imports import DEFAULT
from wisp.workspace.languages import as_source, language_of, text_of

# A code block of one function in Python. Left to itself, a small model goes on to examples until it is cut off.
ONE_FUNCTION = r"```python\ndef [^\n]*\n(\n?[ \t)][^\n]*\n){1,30}```"

_END_OF_BLOCK = "\n```"
_LOADED = "loaded"
_SAMPLES = 3
_MOST_TOKENS = 130
_LONGEST_EXAMPLE = 12
_JAVASCRIPT = (".js", ".mjs", ".cjs")
_ASSERTS = re.compile(r"\bassert|\braises\(")
_SAYS_NOTHING = re.compile(r"assert True\b|\bexcept\b|\bcatch\b")

# The changed definition's names, and all that the nearest tests and their fixtures can use.
_PYTHON_HEADER = """\
import importlib as _importlib, os as _os, sys as _sys, tempfile as _tempfile
_sys.path[:0] = {roots!r}
for _name in {helpers!r}:
    _names = vars(_importlib.import_module(_name)).items()
    globals().update(each for each in _names if not each[0].lower().startswith(("__", "test")))
_module = _importlib.import_module({module!r})
globals()[{name!r}] = getattr(_module, {name!r})
try:
    import pytest
except ImportError:
    pass
"""
_PYTHON_PROBE = """
def test_probe_{number}({fixtures}):
{body}
    _os.mkdir({mark})
"""
_PYTHON_RUNNER = """
for _number in range({count}):
    try:
        _os.chdir(_tempfile.mkdtemp())
        globals()[f"test_probe_{{_number}}"]()
    except BaseException:
        pass
"""
_JAVASCRIPT_HEADER = "import assert from 'node:assert';\nimport { mkdirSync as _mark } from 'node:fs';\n"
_JAVASCRIPT_PROBE = "try {{\n{body}\n    _mark({mark});\n}} catch {{}}\n"
_JAVASCRIPT_BINDING = """\
globalThis[{alias}] = await import({url}).then((m) => m[{name}] ?? m.default?.[{name}] ?? m.default ?? m);
"""


@frozen
class Probe:
    """Statements that end in one assertion. `fixtures` are the parameters that pytest must give them."""

    statements: str
    fixtures: str = ""


@frozen
class Subject:
    """The definition to probe, in its file as a draft has it."""

    file: SourceFile
    definition: Definition

    @property
    def top_name(self) -> str:
        """What a test must import: the definition, or the class that it is in."""
        return self.definition.owner if self.definition.is_member and self.definition.owner else self.definition.name

    @property
    def signature(self) -> str:
        """All that a caller must know: its decorators, its lines up to the body, and how a method's object is made."""
        lines = self.file.lines[self.definition.top - 1 : self.definition.last]
        start = self.definition.first - self.definition.top
        end = next((at for at in range(start, len(lines)) if lines[at].rstrip().endswith((":", "{"))), start)
        decorators = [line for line in lines[:start] if line.lstrip().startswith("@")]
        text = textwrap.dedent("\n".join([*decorators, *lines[start : end + 1]]))
        if self.top_name == self.definition.name:
            return text
        return f"{_constructor_of(self.top_name, self.file)}\n{textwrap.indent(text, '    ')}"


def _constructor_of(owner: str, file: SourceFile) -> str:
    """The first lines of a class and of its constructor."""
    wanted = [one for one in file.definitions if one.full_name in (owner, f"{owner}.__init__", f"{owner}.constructor")]
    return "\n".join(file.lines[one.first - 1] for one in wanted)


def example_test(files: list[SourceFile], name: str, request: Request) -> Symbol | None:
    """A short test that shows how these files test `name`, or failing that, what is most like the request."""

    def is_short_test(one: Definition) -> bool:
        is_a_test = one.kind == "section" or (one.kind == "function" and one.name.lower().startswith("test"))
        return is_a_test and one.top == one.first and one.last - one.top < _LONGEST_EXAMPLE

    def fitness(test: Symbol) -> tuple[bool, float]:
        text = "\n".join(test.lines)
        return bool(whole_word(name).search(text)), len(stems_in(text) & request.stems) / math.sqrt(len(text))

    tests = (Symbol(file, one) for file in files for one in file.definitions if is_short_test(one))
    return max(tests, key=fitness, default=None)


def opening_of_test(name: str, example: Symbol | None) -> str:
    """The first line of a test in Python, with the example's fixtures, which a small model would not ask for."""
    parameters = re.search(r"\((.*)\)", example.lines[0]) if example else None
    return f"def {name}({parameters[1] if parameters else ''}):"


@frozen
class Probes:
    """`header` gives the `tests` the project's names."""

    scratch: Scratch
    is_python: bool
    header: str
    tests: tuple[Probe, ...]
    call: str | None = None  # The call that the request writes out, if that is what they try.

    async def were_loaded(self) -> bool:
        """Whether the last run in Python got past the imports. If not, it says nothing that no probe passed."""
        return await trio.Path(self.scratch.work / _LOADED).exists()

    async def passing(self) -> frozenset[Probe]:
        """Those that pass on the files as they are now. One process runs them all, and each leaves a mark."""
        if not self.tests:
            return frozenset()
        marks = [str(self.scratch.work / f"passed-{number}") for number in range(len(self.tests))]
        await self.scratch.run(*self._script(marks))
        return frozenset([test for test, mark in zip(self.tests, marks, strict=True) if await trio.Path(mark).exists()])

    async def failing_now(self) -> "Probes":
        """Only those that fail on the files as they are now. One that passes already says nothing of a change."""
        passing = await self.passing()
        return evolve(self, tests=tuple(test for test in self.tests if test not in passing))

    def _script(self, marks: list[str]) -> tuple[str, str, str]:
        """The program, the name of its file, and the text of that."""
        directory = self.scratch.context.directory
        template = _PYTHON_PROBE if self.is_python else _JAVASCRIPT_PROBE
        text = self.header
        if self.is_python:
            text += f"_os.mkdir({str(self.scratch.work / _LOADED)!r})\n"
        for number, (test, mark) in enumerate(zip(self.tests, marks, strict=True)):
            body = textwrap.indent(test.statements, "    ")
            text += template.format(number=number, fixtures=test.fixtures, body=body, mark=json.dumps(mark))
        if not self.is_python:
            return "node", "probes.mjs", text
        if any(test.fixtures for test in self.tests):
            return pytest_of(directory), "test_probes.py", text
        return f"{python_of(directory)} -B", "probes.py", text + _PYTHON_RUNNER.format(count=len(self.tests))


def can_probe(path: str) -> bool:
    return path.endswith((".py", *_JAVASCRIPT))


async def write_probes(subject: Subject, survey: Survey, scratch: Scratch) -> Probes | None:
    """Ask for a few probes. None if the model writes none that could pass."""
    path, name = subject.file.path, subject.definition.name
    nearest = await trio.to_thread.run_sync(nearest_test_files, path, name, survey)
    files = [survey.code.files[each] for each in nearest]
    values = {"signature": subject.signature, "words": survey.request.words}
    if path.endswith(".py"):
        example = await trio.to_thread.run_sync(example_test, files[:3], name, survey.request)
        header = _python_header(subject, example.file if example else next(iter(files), None), survey)
        question = _python_question(values, name, example)
    else:
        bindings = _javascript_bindings(subject, files[:1], survey)
        header = _JAVASCRIPT_HEADER + "".join(bindings.values())
        values["names"] = ", ".join(bindings)
        question = Question("change.javascript_probe", values, _javascript_probes, begin="```js\n", stop=_END_OF_BLOCK)
    await scratch.context.step(f"writing probes of {name}")
    try:
        samples = await scratch.context.ask_all(evolve(question, max_tokens=_MOST_TOKENS, samples=_SAMPLES))
    except NoAnswer:
        return None
    tests = dict.fromkeys(test for sample in samples for test in sample)
    call = _call_in(survey.request.words, name) if path.endswith(".py") else None
    return Probes(scratch, path.endswith(".py"), header, tuple(tests), call)


def _python_question(values: dict[str, str], name: str, example: Symbol | None) -> Question[list[Probe]]:
    begin = "```python\ndef test_change():"
    if call := _call_in(values["words"], name):  # Then all that the model has to write is the result.
        begin += f"\n    assert {call} =="
        return Question("change.python_probe", values, _python_probes, begin=begin, stop="\n")
    prompt = "change.python_probe"
    # A test of the project is worth reading only if it shows a fixture, as for a file or a command line.
    if example and not example.definition.owner and "()" not in example.lines[0]:
        prompt, values = "change.probe_by_example", values | {"example": "\n".join(example.lines)}
        begin = f"```python\n{opening_of_test('test_change', example)}"
    return Question(prompt, values, _python_probes, begin=begin, pattern=ONE_FUNCTION, stop=_END_OF_BLOCK)


def _call_in(words: str, name: str) -> str | None:
    """A call of `name` on plain values that the request writes out, such as `total([])`, unless it is to raise."""
    if re.search(r"[a-z](?:Error|Exception)\b", words):
        return None
    for start in re.finditer(rf"(?<![\w.]){re.escape(name)}\((?!\))", words):
        for end in re.finditer(r"\)", words[start.start() :]):
            call = words[start.start() : start.start() + end.end()]
            with suppress(SyntaxError, ValueError):
                if sum(isinstance(node, ast.Name) for node in ast.walk(ast.parse(call, "<edited>"))) == 1:
                    return call
    return None


async def _python_probes(reply: str) -> list[Probe]:
    """A probe for each assertion, since a model that is right about the change is often wrong about the rest."""
    try:
        function = ast.parse(await as_code(reply), "<edited>").body[0]
    except (SyntaxError, ValueError, IndexError):
        raise Rejected("it does not parse") from None
    if not isinstance(function, ast.FunctionDef):
        raise Rejected("it is no test")
    return _one_for_each_assertion(list(map(ast.unparse, function.body)), ast.unparse(function.args))


async def _javascript_probes(reply: str) -> list[Probe]:
    language = language_of("probes.mjs")
    assert language
    root = language.parse(as_source(await as_code(reply)))
    if root.has_error:
        raise Rejected("it does not parse")
    statements = [text_of(node) for node in root.named_children if node.type not in ("comment", "import_statement")]
    return _one_for_each_assertion([each for each in statements if "require(" not in each])


def _one_for_each_assertion(statements: list[str], fixtures: str = "") -> list[Probe]:
    probes, set_up = [], []
    for statement in statements:
        if not _ASSERTS.search(statement):
            set_up.append(statement)
        elif not _SAYS_NOTHING.search(statement):
            probes.append(Probe("\n".join([*set_up, statement]), fixtures))
    if not probes:
        raise Rejected("it asserts nothing")
    return probes


def module_of(path: str, survey: Survey) -> tuple[str, str]:
    """The folder that Python must search to import a file, and the name to import it by."""
    parts = list(PurePath(path).with_suffix("").parts)
    start = len(parts) - 1
    while start and "/".join([*parts[:start], "__init__.py"]) in survey.code.files:
        start -= 1
    return str(survey.code.top.joinpath(*parts[:start])), ".".join(parts[start:]).removesuffix(".__init__")


def _python_header(subject: Subject, helper: SourceFile | None, survey: Survey) -> str:
    helpers = []
    if helper:
        fixtures = [(folder / "conftest.py").as_posix() for folder in PurePath(helper.path).parents]
        helpers = [*[path for path in fixtures if path in survey.code.files][:1], helper.path]
    root, module = module_of(subject.file.path, survey)
    modules = [module_of(path, survey) for path in helpers]
    roots = list(dict.fromkeys([root, *(folder for folder, _ in modules), str(survey.code.top)]))
    names = [name for _, name in modules]
    return _PYTHON_HEADER.format(roots=roots, helpers=names, module=module, name=subject.top_name)


def _javascript_bindings(subject: Subject, tests: list[SourceFile], survey: Survey) -> dict[str, str]:
    """A line for each name that a probe may use: the subject's own, and what the nearest test has from the project."""
    wanted = {}
    for test in tests:
        for one in test.imports:
            for path in survey.code.layout.resolve(test.path, one)[:1]:
                wanted[one.bound] = path, one.name or DEFAULT
    if subject.top_name.isidentifier():
        wanted[subject.top_name] = subject.file.path, subject.top_name
    return {
        alias: _JAVASCRIPT_BINDING.format(
            alias=json.dumps(alias), url=json.dumps((survey.code.top / path).as_uri()), name=json.dumps(name)
        )
        for alias, (path, name) in wanted.items()
    }
