"""Probing a change to a Python program through its command line, as its users would try it.

Such probes need no definition to call. So they can be run before the place is chosen, and a crash then shows it.
"""

import ast
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import PurePath

import trio
from attrs import evolve, frozen

from wisp.jobs.asking import NoAnswer, Question, Rejected, as_code, either
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.probe_scripts import CallResult, Probe, ProbeRun, ProbeScript, command_header
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.python_checks import statements_of
from wisp.jobs.change.scratch import Scratch, open_scratch
from wisp.jobs.change.subject import module_of
from wisp.jobs.change.target_choice import command_line_files
from wisp.jobs.change.targets import Target
from wisp.jobs.code.declarations import COMMANDS, declarations_in
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import SourceFile, Symbol

_SAMPLES, _MOST_TOKENS = 4, 110
_WORDS_THAT_TIE_A_CRASH = 2
_RUNS_AS_A_SCRIPT = re.compile(r"""^if __name__ == ["']__main__["']:|^\w+ = \w+\.parse_args\(""", re.MULTILINE)
_CLICK_COMMAND = re.compile(r"^\s*@\w+\.(?:command|group)\b", re.MULTILINE)
_RUN = r"""run\("([^"\\\n]|\\.)*"(, files=\{[^\n]*\})?(, stdin="[^\n]*")?\)"""
_ONE_RUN = rf"```python\nresult = {_RUN}\n(assert [^\n#]+\n){{1,2}}```"


@frozen
class Program:
    """A command line whose options are in `file`. It starts at a `function` of the file `start`, or at its top.

    With no `start`, wisp cannot tell how it is run.
    """

    file: SourceFile
    start: SourceFile | None = None
    function: str = ""


async def program_meant(survey: Survey, context: JobContext) -> Program | None:
    """Return the project's command line, if it has one and the request is about that."""
    request = survey.request
    if survey.named and not request.flags:
        return None
    program = await trio.to_thread.run_sync(_program_of, survey)
    if program is None or (program.start is None and not request.flags):
        return None
    # A flag beside the name of some other function may be one that this passes to another program.
    if request.flags and all(one.file.path == program.file.path for one in survey.named):
        return program
    question = either("change.through", {"words": request.words}, "command line", "other")
    return program if await context.ask(question) == "command line" else None


def _program_of(survey: Survey) -> Program | None:
    request, code = survey.request, survey.code

    def fitness(file: SourceFile) -> tuple[bool, bool, int]:
        has_a_flag = any(flag in file.text for flag in request.flags)
        return file.path in request.files, has_a_flag, len(request.stems_found_in(f"{file.path} {file.text}"))

    python = [file for path, file in code.files.items() if path.endswith(".py")]
    file = max(command_line_files(python, survey), key=fitness, default=None)
    if file is None:
        return None
    for start in [file, *(code.files[path] for path in code.importers_of(file.path) if survey.is_likely(path))]:
        if start.path.endswith("__main__.py") or _RUNS_AS_A_SCRIPT.search(start.text):
            return Program(file, start)
        commands = [each.definition for each in click_commands(start)]
        for one in start.definitions:
            if one.full_name == "main" or one in commands:
                return Program(file, start, one.name)
    return Program(file)


def click_commands(file: SourceFile) -> list[Target]:
    if "import click" not in file.text:
        return []
    functions = [Target.of(file, each) for each in file.definitions if each.kind == "function"]
    return [each for each in functions if _CLICK_COMMAND.search("\n".join(each.lines))]


def new_flags(request: Request, file: SourceFile) -> list[str]:
    """Return the request's flags that the file does not have as strings."""
    return [each for each in dict.fromkeys(request.flags) if not re.search(f"[\"']{each}[\"'/]", file.text)]


@asynccontextmanager
async def with_command_probes(program: Program | None, survey: Survey, context: JobContext) -> AsyncIterator[Survey]:
    """Yield the survey with probes of the program, if there is one that can be run here."""
    if program is None or program.start is None:
        yield survey
        return
    async with open_scratch(context) as scratch:
        yield evolve(survey, command_probes=await _probes_of(program, survey, scratch) if scratch else None)


async def _probes_of(program: Program, survey: Survey, scratch: Scratch) -> ProbeScript | None:
    assert program.start
    request = survey.request
    folder, module = module_of(program.start.path, survey.code)
    name = module.partition(".")[0] or PurePath(folder).name
    new = new_flags(request, program.file)
    header = command_header(folder, module, program.function, makes_missing_files=bool(new))
    script = ProbeScript(scratch, True, header, (), is_of_a_new_signature=bool(new))
    commands = await trio.to_thread.run_sync(declarations_in, [program.file], COMMANDS)
    usage = await text_given_by(f"usage_of({' '.join([name, *_first_named(commands, request)])!r})", script)
    if not usage:
        return None
    if "--version" in new:  # wisp writes and tries that itself.
        return script

    async def as_probes(reply: str) -> tuple[Probe, ...]:
        return _probes_in(await as_code(reply), request)

    await scratch.context.step(f"writing probes of the command {name}")
    question = Question(
        "change.command_probe",
        {"usage": usage, "words": request.words},
        as_probes,
        begin=f'```python\nresult = run("{name}',
        pattern=_ONE_RUN,
        stop="\n```",
        max_tokens=_MOST_TOKENS,
        samples=_SAMPLES,
    )
    try:
        tests = tuple(await scratch.context.ask_all(question))
    except NoAnswer:
        return None
    script = await _with_missing_files(evolve(script, tests=tests), request)
    return await script.with_its_run_before()


def _first_named(commands: list[Symbol], request: Request) -> list[str]:
    names = {one.definition.name for one in commands}
    return [word for word in re.findall(r"[\w-]+", request.words) if word in names][:1]


async def _with_missing_files(script: ProbeScript, request: Request) -> ProbeScript:
    """Take the runs without their files, if that ends a crash which is not the request's, or gives one that is.

    Even when it is told that a file is missing, a small model makes that file.
    """

    def without_files(probe: Probe) -> Probe:
        call = re.sub(r", files=\{.*\}", "", probe.call)
        return evolve(probe, call=call, assertion=probe.assertion.replace(probe.call, call))

    bare = evolve(script, tests=tuple(tuple(map(without_files, test)) for test in script.tests))
    if bare.tests == script.tests or script.is_of_a_new_signature:
        return script
    with_files, without = _crashes_in(await script.run()), _crashes_in(await bare.run())
    if any(_is_the_requests(crash, request) for crash in with_files):
        return script
    is_better = any(_is_the_requests(crash, request) for crash in without) or (with_files and not without)
    return bare if is_better else script


def _crashes_in(run: ProbeRun) -> list[CallResult]:
    return [result for result in run.results.values() if result.stack]


def _is_the_requests(crash: CallResult, request: Request) -> bool:
    """Whether a crash has the request's words. Any other is most likely the fault of the probe."""
    return len(request.stems_found_in(f"{crash.text} {crash.line}")) >= _WORDS_THAT_TIE_A_CRASH


async def text_given_by(call: str, script: ProbeScript) -> str:
    """Return the text that one call gives in a script's surroundings. It is empty if the call fails."""
    probe = Probe("", "pass", call)
    result = (await evolve(script, tests=((probe,),)).run()).results.get(probe)
    return result.text.strip("'\"") if result and result.ending == "returned" else ""


def _probes_in(code: str, request: Request) -> tuple[Probe, ...]:
    """Make a probe of each assertion about one run. Only a run with a flag of the request can show that it works."""
    match statements_of(code.split("\n"), "probe.py"):
        case [ast.Assign(value=ast.Call() as run), *assertions] if assertions:
            run.keywords = [each for each in run.keywords if each.arg in ("files", "stdin")]
            call = ast.unparse(run)
            if request.flags and not any(flag in call for flag in request.flags):
                raise Rejected(f"it does not give {request.flags[-1]}")
            return tuple(Probe("", f"result = {call}\n{ast.unparse(each)}", call) for each in assertions)
    raise Rejected("write one run, and assert what it gives")


def targets_at_a_crash(survey: Survey) -> list[Target]:
    """If a run crashes as the request says, return the traceback's first and last function, each with its line."""
    crashes = _crashes_in(survey.command_probes.before) if survey.command_probes else []
    stack = next((each.stack for each in crashes if _is_the_requests(each, survey.request)), ())
    targets = []
    for path, line in stack:
        symbol = survey.code.at(path.removeprefix(f"{survey.code.top}/"), line)
        if symbol and symbol.definition.kind == "function":
            targets.append(evolve(Target.of(symbol.file, symbol.definition), focus=line))
    return list(dict.fromkeys(targets[:1] + targets[-1:]))
