"""Running probes. They go in one script, which gives them the project's names.

Each probe that passes leaves a mark. The script also prints what each probe's call gives, since a model that is wrong
about the result has mostly still chosen a telling call.
"""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal

import trio
from attrs import evolve, field, frozen

from wisp.base.text import one_line, shorten
from wisp.base.wire import Malformed, from_json, parse
from wisp.jobs.change import probe_templates as templates
from wisp.jobs.change.nearest_tests import pytest_of, python_of
from wisp.jobs.change.scratch import Scratch
from wisp.jobs.change.subject import Subject, module_of
from wisp.privacy.redaction import mask_secrets
from wisp.shell.shell import Outcome
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.imports import DEFAULT

_RESULT_MARK = "a probe's call gave "
_LONGEST_RESULT, _LONGEST_CALL = 200, 140
_ANY_RESULT_WILL_DO = re.compile(
    r"assert (?:(?:isinstance|type|callable)\(|(?!.* == ).* (?:!=|is not) )"
    r"|assert\.not|assert.*\b(?:typeof|instanceof) "
)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@frozen
class Probe:
    """One `assertion` on the result of a `call`. `fixtures` are the parameters that pytest must give it."""

    set_up: str
    assertion: str
    call: str
    fixtures: str = ""
    watched: str = ""  # A function in the call, whose arguments are compared before and after.
    label: str = ""  # What a person is shown in place of the call.
    is_derived: bool = False  # wisp made it from a text in the request, which may only be a pattern or the old result.

    @property
    def is_loose(self) -> bool:
        """Whether it asks only for a type, or for any result but one."""
        return bool(_ANY_RESULT_WILL_DO.match(self.assertion))

    @property
    def expected(self) -> str:
        """The value that an assertion in Python compares with, if it is of that form."""
        found = re.fullmatch(r"assert (?!not ).* (?:==|is) (?!not )(.+)", self.assertion)
        return found[1] if found else ""

    @property
    def in_words(self) -> str:
        """The call with its set-up, to begin a sentence."""
        call = shorten(one_line(self.call), _LONGEST_CALL)
        set_up = shorten("; ".join(map(str.strip, self.set_up.splitlines())), _LONGEST_CALL)
        return f"After `{set_up}`, `{call}`" if set_up else f"`{call}`"

    @property
    def wants_an_error(self) -> bool:
        return bool(re.search(r"\b(?:raises|throws|rejects)\(", self.assertion))


@frozen
class CallResult:
    """What a call returned, or the error that it ended in.

    An error is `raised` on purpose, or else the code has `crashed`, in Python at that `line`. If the probe itself is at
    fault, as with too many arguments, it is `unsound`. `stack` has the paths and lines of Python's traceback.

    `altered` is an argument that a call changed in place, as it is afterwards. It is known only for a `watched` probe.
    """

    text: str
    ending: Literal["returned", "raised", "crashed", "unsound"] = "returned"
    line: str = field(default="", eq=False)
    stack: tuple[tuple[str, int], ...] = field(default=(), eq=False)
    altered: str = ""


@frozen
class ProbeRun:
    """The probes that `passed` in one run, and the results of their calls."""

    passed: frozenset[Probe] = frozenset()
    results: Mapping[Probe, CallResult] = field(factory=dict)


@frozen
class ProbeScript:
    """The probes of each test that the model wrote, and the `header` that gives them the project's names.

    `call` is the call that the request writes out, if that is what they try. `before` is their run without any change.
    The calls of the `unsteady` probes give something else each time.
    """

    scratch: Scratch
    is_python: bool
    header: str
    tests: tuple[tuple[Probe, ...], ...]
    call: str | None = None
    is_of_a_new_signature: bool = False
    before: ProbeRun = ProbeRun()
    unsteady: frozenset[Probe] = frozenset()

    @property
    def probes(self) -> list[Probe]:
        return list(dict.fromkeys(probe for test in self.tests for probe in test))

    @property
    def telling(self) -> frozenset[Probe]:
        """The probes that fail without any change. To pass another shows nothing, nor a loose one of new code."""
        loose = {probe for probe in self.probes if probe.is_loose and self.is_of_a_new_signature}
        return frozenset(self.probes) - self.before.passed - loose

    def writers_of(self, probe: Probe) -> int:
        return sum(probe in test for test in self.tests)

    def must_change(self, call: str) -> bool:
        """Whether most of the model's tests want this call to give something else than it did."""
        wanting = [any(probe.call == call and probe in self.telling for probe in test) for test in self.tests]
        return 2 * sum(wanting) > len(wanting)

    def is_confirmed_by(self, passed: frozenset[Probe]) -> bool:
        """Whether a draft that passes these telling probes does what was asked.

        Any probe fails before a definition exists, and even `return False` passes some. So a new definition must pass
        the whole of one test, or half of all the probes with at least two different results.
        """
        if not passed or not self.is_of_a_new_signature:
            return bool(passed)
        results = {probe.expected for probe in passed if probe.expected}
        is_varied = len(results) > 1 and 2 * len(passed) >= len(self.telling)
        wanted = [self.telling.intersection(test) for test in self.tests]
        return is_varied or any(probes and probes <= passed for probes in wanted)

    def spoilt_in(self, run: ProbeRun) -> int:
        """Count the probes that held for the old code and fail now, unless another wants that call's new result."""
        wanted = {(probe.set_up, probe.call) for probe in run.passed & self.telling}
        lost = [probe for probe in self.before.passed - run.passed if not probe.wants_an_error]
        return sum((probe.set_up, probe.call) not in wanted for probe in lost) if wanted else 0

    def with_texts(self, texts: Mapping[Path, str]) -> "ProbeScript":
        """Return the script as it would run if these files, given by their real paths, had these texts."""
        by_name = {str(path): text for path, text in texts.items()}
        if self.is_python:
            return evolve(self, header=templates.PYTHON_STAND_INS.format(texts=by_name) + self.header)
        return evolve(self, header=templates.JAVASCRIPT_STAND_INS.format(texts=json.dumps(by_name)) + self.header)

    async def with_its_run_before(self) -> "ProbeScript":
        """Run the probes on the files as they are now, twice, to learn which results are chance."""
        first, second = await self.run(), await self.run()
        unsteady = frozenset(probe for probe, result in first.results.items() if second.results.get(probe) != result)
        return evolve(self, before=ProbeRun(first.passed | second.passed, first.results), unsteady=unsteady)

    async def run(self) -> ProbeRun:
        """Run the probes on the files as they are now."""
        marks = {probe: self.scratch.work / f"passed-{number}" for number, probe in enumerate(self.probes)}
        reporter = templates.PYTHON_REPORTER if self.is_python else templates.JAVASCRIPT_REPORTER
        text = self.header + reporter.format(mark=_RESULT_MARK, longest=_LONGEST_RESULT)
        for number, (probe, mark) in enumerate(marks.items()):
            call = probe.call or "0"
            if probe.watched:
                call = re.sub(rf"(?<![\w$.]){re.escape(probe.watched)}(?=\()", r"_watched(\g<0>)", call, count=1)
            text += (templates.PYTHON_PROBE if self.is_python else templates.JAVASCRIPT_PROBE).format(
                number=number,
                fixtures=probe.fixtures,
                set_up=textwrap.indent(probe.set_up, " " * 4),
                set_up_in_a_block=textwrap.indent(probe.set_up, " " * 8),
                assertion=textwrap.indent(probe.assertion, " " * 4),
                call=call,
                mark=json.dumps(str(mark)),
            )
        outcome = await self._run_script(text)
        passed = frozenset([probe for probe, mark in marks.items() if await trio.Path(mark).exists()])
        printed = _results_in(outcome.stdout.text if outcome else "")
        with_calls = {number: probe for number, probe in enumerate(marks) if probe.call}
        return ProbeRun(passed, {probe: printed[number] for number, probe in with_calls.items() if number in printed})

    async def _run_script(self, text: str) -> Outcome | None:
        directory = self.scratch.context.directory
        if not self.is_python:
            return await self.scratch.run("node", "probes.mjs", text)
        if any(probe.fixtures for probe in self.probes):
            return await self.scratch.run(f"{pytest_of(directory)} -s --tb=no", "test_probes.py", text)
        return await self.scratch.run(f"{python_of(directory)} -B", "probes.py", text + templates.PYTHON_RUNNER)


def _results_in(printed: str) -> dict[int, CallResult]:
    """Read the results that a script has printed, by the numbers of their probes."""
    results = {}
    for number, report in re.findall(rf"(?m)^{_RESULT_MARK}(\d{{1,4}}) (.*)", printed):
        with suppress(Malformed):
            result = from_json(parse(report), CallResult)
            text = mask_secrets(shorten(_ADDRESS.sub("", result.text), _LONGEST_RESULT))
            results[int(number)] = evolve(
                result,
                text=text,
                line=mask_secrets(result.line),
                altered=mask_secrets(_ADDRESS.sub("", result.altered)),
            )
    return results


def export_probe(scratch: Scratch, name: str, path: str, code: CodeMap) -> ProbeScript:
    """Return a script whose one probe passes if `name` can be imported from this file."""
    if path.endswith(".py"):
        root, module = module_of(path, code)
        header = templates.PYTHON_HEADER.format(roots=[root], helpers=[], module=module, name="__doc__")
        call = f"hasattr(_module, {name!r})"
        return ProbeScript(scratch, True, header, ((Probe("", f"assert {call}", call),),))
    header = f"{templates.JAVASCRIPT_HEADER}const m = await import({json.dumps((code.top / path).as_uri())});\n"
    call = f"(m.{name} ?? m.default?.{name}) !== undefined"
    return ProbeScript(scratch, False, header, ((Probe("", f"assert({call});", call),),))


def command_header(root: str, module: str, function: str, *, makes_missing_files: bool) -> str:
    """Return the start of a script that can run a module as a program, or else call its `function` as one.

    With `makes_missing_files`, any file that it tries to read in its own folder is there, and empty.
    """
    header = templates.COMMAND_HEADER.format(root=root, module=module, function=function)
    return header + templates.MISSING_FILES if makes_missing_files else header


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
    return templates.PYTHON_HEADER.format(roots=roots, helpers=names, module=module, name=subject.top_name)


def fallback_imports(imports: Mapping[str, Sequence[str]]) -> str:
    """Return the lines of a script that give it each of these names which it lacks, by the first import that works."""
    return templates.PYTHON_FALLBACKS.format(imports=[(name, each) for name in imports for each in imports[name]])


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

    header = templates.JAVASCRIPT_HEADER
    for alias, (path, name) in wanted.items():
        url = (code.top / path).as_uri()
        header += templates.JAVASCRIPT_BINDING.format(
            alias=json.dumps(alias), url=json.dumps(url), name=json.dumps(name)
        )
    if own_name.isidentifier() and not subject.is_exported and "module.exports" in subject.file.text:
        own = code.top / subject.file.path
        header += templates.PRIVATE_BINDING.format(
            url=json.dumps(own.as_uri()), path=json.dumps(str(own)), name=own_name
        )
        return header, list(dict.fromkeys([*wanted, own_name]))
    return header, list(wanted)
