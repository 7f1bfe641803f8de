"""Running probes. They go in one script, which gives them the project's names, and each that passes leaves a mark."""

import json
import re
import textwrap
from pathlib import PurePath

import trio
from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.jobs.change.nearest_tests import pytest_of, python_of
from wisp.jobs.change.scratch import Scratch
from wisp.jobs.change.subject import Subject, module_of
from wisp.privacy.redaction import mask_secrets
from wisp.shell.shell import Outcome
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.imports import DEFAULT

_LOADED = "loaded"
_ERROR_MARK = "a probe raised "
_LONGEST_ERROR = 200

# It imports the changed definition, and all that the nearest tests and their fixtures can use. A model expects to find
# a new function in the package, like those that the tests use, so it is put there too.
_PYTHON_HEADER = """\
import importlib as _importlib, os as _os, sys as _sys, tempfile as _tempfile, traceback as _traceback
_sys.path[:0] = {roots!r}
_module = _importlib.import_module({module!r})
for _name in [{module!r}, *{helpers!r}]:
    try:
        _names = vars(_importlib.import_module(_name)).items()
    except ImportError:
        continue
    globals().update(each for each in _names if not each[0].lower().startswith(("_", "test")))
globals()[{name!r}] = getattr(_module, {name!r}, None)
vars(_sys.modules[{module!r}.partition(".")[0]]).setdefault({name!r}, globals()[{name!r}])
if "click" in _sys.modules:
    from click.testing import CliRunner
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
    except AssertionError:
        pass
    except BaseException as _error:
        _frame = _traceback.extract_tb(_error.__traceback__)[-1]
        if _frame.filename != __file__:
            print(f"{error_mark}{{_error!r}} at the line: {{_frame.line}}")
"""
_JAVASCRIPT_HEADER = "import assert from 'node:assert';\nimport { mkdirSync as _mark } from 'node:fs';\n"
_JAVASCRIPT_PROBE = "try {{\n{body}\n    _mark({mark});\n}} catch {{}}\n"
_JAVASCRIPT_BINDING = """\
globalThis[{alias}] = await import({url}).then((m) => m[{name}] ?? m.default?.[{name}] ?? m.default ?? m);
"""
# A CommonJS module's private function is reached by running the module's text once more, with a line that hands it out.
_PRIVATE_BINDING = """\
try {{
    const text = (await import('node:fs')).readFileSync(new URL({url}), 'utf8').replace(/^#!.*/, '');
    const require = (await import('node:module')).createRequire({url});
    globalThis.{name} = new Function('require', 'module', 'exports', text + '\\n;return {name};')(
        require, {{ exports: {{}} }}, {{}});
}} catch {{}}
"""


@frozen
class Probe:
    """Statements that end in one assertion. `fixtures` are the parameters that pytest must give them."""

    statements: str
    fixtures: str = ""

    @property
    def expected(self) -> str:
        """The value that an assertion in Python compares with, if it is of that form."""
        found = re.fullmatch(r"assert (?!not ).* (?:==|is) (?!not )(.+)", self.statements.rpartition("\n")[2])
        return found[1] if found else ""


@frozen
class ProbeRun:
    """The probes that `passed` in one run.

    In Python, `error` is the first exception that the probed code raised, with its line, and `was_loaded` is whether
    the script got past its imports. If it did not, its failures mean nothing.
    """

    passed: frozenset[Probe] = frozenset()
    error: str = ""
    was_loaded: bool = False


@frozen
class ProbeScript:
    """Probes, and the `header` that gives them the project's names.

    `call` is the call that the request writes out, if that is what they try. If they try a new signature,
    `whole_tests` has the probes of each test that the model wrote.
    """

    scratch: Scratch
    is_python: bool
    header: str
    probes: tuple[Probe, ...]
    call: str | None = None
    whole_tests: tuple[frozenset[Probe], ...] = ()

    def is_confirmed_by(self, passed: frozenset[Probe]) -> bool:
        """Whether a draft that passes these probes does what was asked.

        Any probe fails before a definition exists, and even `return False` passes some. So a new definition must pass
        the whole of one test, or half of all the probes with at least two different results.
        """
        if not self.whole_tests:
            return bool(passed)
        results = {probe.expected for probe in passed if probe.expected}
        is_varied = len(results) > 1 and 2 * len(passed) >= len(self.probes)
        return is_varied or any(test <= passed for test in self.whole_tests)

    async def run(self) -> ProbeRun:
        """Run the probes on the files as they are now."""
        if not self.probes:
            return ProbeRun()
        marks = {probe: self.scratch.work / f"passed-{number}" for number, probe in enumerate(self.probes)}
        template = _PYTHON_PROBE if self.is_python else _JAVASCRIPT_PROBE
        text = self.header
        if self.is_python:
            text += f"_os.mkdir({str(self.scratch.work / _LOADED)!r})\n"
        for number, (probe, mark) in enumerate(marks.items()):
            body = textwrap.indent(probe.statements, "    ")
            text += template.format(number=number, fixtures=probe.fixtures, body=body, mark=json.dumps(str(mark)))
        outcome = await self._run_script(text)
        passed = frozenset([probe for probe, mark in marks.items() if await trio.Path(mark).exists()])
        printed = outcome.stdout.text if outcome else ""
        error = printed.partition(_ERROR_MARK)[2].partition("\n")[0]
        was_loaded = await trio.Path(self.scratch.work / _LOADED).exists()
        return ProbeRun(passed, mask_secrets(shorten(error, _LONGEST_ERROR)), was_loaded)

    async def without_those_that_pass(self) -> "ProbeScript":
        """Drop the probes that pass on the files as they are now, since they can say nothing of a change."""
        run = await self.run()
        return evolve(self, probes=tuple(probe for probe in self.probes if probe not in run.passed))

    async def _run_script(self, text: str) -> Outcome | None:
        directory = self.scratch.context.directory
        if not self.is_python:
            return await self.scratch.run("node", "probes.mjs", text)
        if any(probe.fixtures for probe in self.probes):
            return await self.scratch.run(pytest_of(directory), "test_probes.py", text)
        runner = _PYTHON_RUNNER.format(count=len(self.probes), error_mark=_ERROR_MARK)
        return await self.scratch.run(f"{python_of(directory)} -B", "probes.py", text + runner)


def python_header(subject: Subject, test_file: SourceFile | None, code: CodeMap) -> str:
    """Return the start of a script that has the names of the subject's module, of a test file and of its fixtures."""
    helpers = []
    if test_file:
        conftests = [(folder / "conftest.py").as_posix() for folder in PurePath(test_file.path).parents]
        nearest_conftest = [path for path in conftests if path in code.files][:1]
        helpers = [module_of(path, code) for path in [*nearest_conftest, test_file.path]]
    root, module = module_of(subject.file.path, code)
    roots = list(dict.fromkeys([root, *(folder for folder, _ in helpers), str(code.top)]))
    names = [name for _, name in helpers]
    return _PYTHON_HEADER.format(roots=roots, helpers=names, module=module, name=subject.top_name)


def javascript_header(subject: Subject, test_file: SourceFile | None, code: CodeMap) -> tuple[str, list[str]]:
    """Return the start of a script, and the names that it gives: the subject's own, and those that a test imports."""
    wanted = {}
    if test_file:
        for each in test_file.imports:
            for path in code.layout.resolve(test_file.path, each)[:1]:
                wanted[each.bound] = path, each.name or DEFAULT
    own_name = subject.top_name
    if own_name.isidentifier() and (subject.is_exported or not wanted):
        wanted[own_name] = subject.file.path, own_name

    header = _JAVASCRIPT_HEADER
    for alias, (path, name) in wanted.items():
        url = (code.top / path).as_uri()
        header += _JAVASCRIPT_BINDING.format(alias=json.dumps(alias), url=json.dumps(url), name=json.dumps(name))
    if own_name.isidentifier() and not subject.is_exported and "module.exports" in subject.file.text:
        header += _PRIVATE_BINDING.format(url=json.dumps((code.top / subject.file.path).as_uri()), name=own_name)
        return header, list(dict.fromkeys([*wanted, own_name]))
    return header, list(wanted)
