"""Adding an option to a program made with argparse or click, in two steps: its declaration, and then its use."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from keyword import iskeyword

import trio
from attrs import evolve, frozen

from wisp.jobs.asking import Rejected
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.command_line import click_commands, new_flags, text_given_by
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, dedented, indented, sound_draft
from wisp.jobs.change.nearest_tests import NearestTests, keep_unless_broken, suggestion, trial
from wisp.jobs.change.new_parameter import with_parameter
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.python_checks import statements_of
from wisp.jobs.change.rewrite import rounds_for
from wisp.jobs.change.shortlist import Entry, shortlist
from wisp.jobs.change.subject import module_of
from wisp.jobs.change.target_choice import pick_target
from wisp.jobs.change.targets import Target
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.text_file import as_shown, indent_of

_MOST_TOKENS = 80
_DEFAULT = re.compile(r""", default=("[^"]+"|'[^']+'|False(?!.*is_flag))""")


@frozen
class _Declaration:
    """A call of `add_argument` on `parser`, which gives the parsed arguments the attribute `name`.

    If that `is_a_group`, it is about something else, or only one of its options may be given.
    """

    parser: str
    name: str
    first: int
    last: int
    is_a_group: bool


@frozen
class _Declared:
    """The code that is to use a new option, in its file with that declared. `value` is how the code reads it."""

    reader: Target
    value: str


async def add_flag(file: SourceFile, survey: Survey, context: WritingContext) -> Outcome | None:
    """Declare the request's new flag, and have the model use it. Return `None` if it is not plain how to."""
    request = survey.request
    spellings = sorted(new_flags(request, file), key=len)
    if [each.startswith("--") for each in spellings] not in ([True], [False, True]):
        return None
    declarations = await trio.to_thread.run_sync(_declarations_in, file)
    if spellings[-1] == "--version":
        draft = await trio.to_thread.run_sync(_with_version, spellings, declarations, file, survey)
        return await _keep_version(draft, survey, context) if draft else None
    if declarations:
        declared = await _for_argparse(spellings, declarations, file, request, context)
    else:
        declared = await _for_click(spellings, file, request, context)
    return await _use(declared, file, survey, context) if declared else None


async def _use(declared: _Declared, before: SourceFile, survey: Survey, context: WritingContext) -> Outcome:
    reader, uses = declared.reader, whole_word(declared.value).findall
    if survey.command_probes:  # A probe that passes once the flag is merely known says nothing of its use.
        async with trial(context, Draft(before.path, before.text, reader.file.text)):
            survey = evolve(survey, command_probes=await survey.command_probes.with_its_run_before())
    hint = f"The option exists now. Use its value, {declared.value}."
    request = evolve(survey.request, words=f"{survey.request.words}\n{hint}")
    uses_before = len(uses(reader.file.text))

    def with_the_declaration(plain: Round) -> Round:
        async def ask(failure: str) -> list[Draft]:
            drafts = [evolve(draft, after=_read_as(declared.value, draft.after)) for draft in await plain.ask(failure)]
            return [evolve(draft, before=before.text) for draft in drafts if len(uses(draft.after)) > uses_before]

        return evolve(plain, ask=ask)

    rounds = await rounds_for(reader, request, context, is_a_guard=False)
    return await keep_the_best(list(map(with_the_declaration, rounds)), reader.name, survey, context)


def _read_as(value: str, code: str) -> str:
    """Write `args.loud` where a model has taken the parsed arguments for a dictionary."""
    variable, _, name = value.rpartition(".")
    if not variable:
        return code
    key = rf"""["'](?:--)?{name.replace("_", "[-_]")}["']"""
    return re.sub(rf"\b{variable}(?:\.get\({key}(?:, \w+)?\)|\[{key}\])|{key} in {variable}\b(?![.\[])", value, code)


async def _commonest_declaration(
    opening: str,
    example: list[str],
    make: Callable[[list[str]], Draft],
    path: str,
    request: Request,
    context: WritingContext,
) -> SourceFile:
    """Have the model end the call that `opening` begins. Return the file as most samples `make` it."""

    def checked(reply: str) -> Draft:
        if len(statements_of(reply.removeprefix("@").split("\n"), path)) != 1 or "dest=" in reply:
            raise Rejected("write one call, with no dest")
        # A default that the request does not give would change what happens without the flag.
        reply = _DEFAULT.sub(lambda found: found[0] if request.dictates(found[1]) else "", reply)
        return make(reply.split("\n"))

    await context.step(f"declaring {request.flags[-1]} in {path}")
    drafts = await ask_for_drafts(
        "change.flag",
        path,
        {"text": as_shown("\n".join(dedented(example)))},
        checked,
        request,
        context,
        samples=CODE_SAMPLES,
        tokens=_MOST_TOKENS,
        begin=opening,
        pattern=rf"```python\n{any_of([opening])}[^\n]+\n```",
    )
    [(draft, _)] = Counter(drafts).most_common(1)
    return await trio.to_thread.run_sync(SourceFile.of, path, draft.after)


def _quoted(texts: Sequence[str], like: Sequence[str]) -> str:
    """Write texts as arguments, in the quotation marks of some lines."""
    quote = next((sign for line in like for sign in line if sign in "'\""), '"')
    return ", ".join(quote + each + quote for each in texts)


# click.


async def _for_click(
    spellings: list[str], file: SourceFile, request: Request, context: WritingContext
) -> _Declared | None:
    """Give the command that the request means a decorator and a parameter."""
    commands = click_commands(file)
    named = [each for each in commands if request.has_word(each.name)]
    command, name = await pick_target(named or commands, request, context), _attribute_for(spellings[-1])
    if not command or not command.definition or iskeyword(name):
        return None
    definition = command.definition
    decorators = file.lines[definition.top - 1 : definition.first - 1]
    parameter = await trio.to_thread.run_sync(with_parameter, command, name, "")
    if parameter is None:
        return None
    lines, at = parameter.target.file.lines, definition.first - 1

    def make(written: list[str]) -> Draft:
        added = indented(written, indent_of(lines[at]), file)
        return Draft(file.path, file.text, "\n".join([*lines[:at], *added, *lines[at:]]))

    opening = f"@click.option({_quoted(spellings, file.lines[definition.top - 1 :])},"
    declared = await _commonest_declaration(opening, decorators, make, file.path, request, context)
    same = next(each for each in declared.definitions if (each.top, each.name) == (definition.top, definition.name))
    return _Declared(Target.of(declared, same), name)


# argparse.


async def _for_argparse(
    spellings: list[str],
    declarations: list[_Declaration],
    file: SourceFile,
    request: Request,
    context: WritingContext,
) -> _Declared | None:
    last = _last_of_the_parser_meant(declarations, request)
    names = "|".join(each.name for each in declarations if each.parser == last.parser)
    read = re.search(rf"\b(\w*(?:args|opts|options))\.(?:{names})\b", file.text)
    if not read or not _readers(file, read[1], last.last):
        return None
    example = file.lines[last.first - 1 : last.last]
    opening = f"{last.parser}.add_argument({_quoted(spellings, example)},"
    declared = await _commonest_declaration(opening, example, partial(_below, last, file), file.path, request, context)
    end = last.last + len(declared.lines) - len(file.lines)
    readers = await trio.to_thread.run_sync(_readers, declared, read[1], end)
    likely = shortlist(readers, lambda each: Entry(each.name, "\n".join(each.lines)), request)
    reader = await pick_target(likely or readers, request, context)
    return _Declared(reader, f"{read[1]}.{_attribute_for(spellings[-1])}") if reader else None


def _declarations_in(file: SourceFile) -> list[_Declaration]:
    found, groups = [], re.findall(r"(\w+) = \w+\.add_\w+_group\(", file.text)
    for node in (each for statement in statements_of(file.lines, file.path) for each in ast.walk(statement)):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=parser), attr="add_argument")) as call):
                names = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
                names += [ast.unparse(each.value).strip("'") for each in call.keywords if each.arg == "dest"]
                name = _attribute_for(names[-1] if names else "")
                if name.isidentifier():
                    found.append(_Declaration(parser, name, node.lineno, node.end_lineno or 0, parser in groups))
    return sorted(found, key=lambda each: each.first)


def _attribute_for(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _last_of_the_parser_meant(declarations: list[_Declaration], request: Request) -> _Declaration:
    """Return the last declaration of the subcommand that the request names, or else of the first parser."""
    last_by_parser = {each.parser: each for each in declarations if not each.is_a_group}
    last_by_parser = last_by_parser or {each.parser: each for each in declarations}
    return max(last_by_parser.values(), key=lambda each: len(request.stems_found_in(each.parser) - {"parser"}))


def _readers(file: SourceFile, variable: str, declared_at: int) -> list[Target]:
    """Return the functions that read the parsed arguments. Of the one that declares them, it is only the rest.

    A plain script reads them in the rest of its file.
    """
    if file.definition_at(declared_at) is None:
        below = enumerate(file.lines[declared_at:], declared_at + 1)
        if parsed_at := next((number for number, line in below if line.startswith(f"{variable} = ")), None):
            return [Target(file, parsed_at, len(file.text.rstrip().split("\n")))]
    readers = []
    for function in (each for each in file.definitions if each.kind == "function"):
        target = Target.of(file, function)
        reading = [number for number, line in enumerate(target.lines, target.first) if f"{variable}." in line]
        if not function.holds(declared_at):
            readers += [target] if any(map(whole_word(variable).search, target.lines)) else []
        elif later := [number for number in reading if number > declared_at]:
            parsed = [n for n in range(declared_at, later[0] + 1) if "parse_args(" in file.lines[n - 1]]
            readers.append(evolve(target, first=parsed[-1] if parsed else later[0]))
    return readers


def _below(last: _Declaration, file: SourceFile, lines: list[str], imports: Sequence[str] = ()) -> Draft:
    added = indented(lines, indent_of(file.lines[last.first - 1]), file)
    return sound_draft(file, [*file.lines[: last.last], *added, *file.lines[last.last :]], imports)


# A flag that prints the version, for which both libraries have a way of their own.


async def _keep_version(draft: Draft, survey: Survey, context: WritingContext) -> Outcome:
    """Keep the draft only if the program then prints something. A wrong import would stop it from starting at all."""
    printed = ""
    if survey.command_probes:
        async with trial(context, draft):
            printed = await text_given_by("run('program --version').stdout.strip()", survey.command_probes)
    if not printed:
        return NotDone("wisp could not get the program to print its version", (suggestion(draft),))
    done = Done("", checked=f"`--version` prints {printed}")
    return await keep_unless_broken(draft, done, await NearestTests.of(draft.path, "", survey, context))


def _with_version(
    spellings: list[str], declarations: list[_Declaration], file: SourceFile, survey: Survey
) -> Draft | None:
    """Declare a flag that prints the project's `__version__`, or else the version that is installed. It blocks."""
    like = [line for line in file.lines if "add_argument(" in line or line.startswith("@click.")]
    package = module_of(file.path, survey.code)[1].partition(".")[0]
    homes = [module_of(one.file.path, survey.code)[1] for one in survey.code.named("__version__")]
    if home := next((each for each in homes if each.partition(".")[0] == package), None):
        value, statement = "__version__", f"from {home} import __version__"
    else:
        value, statement = f"metadata.version({_quoted([package], like)})", "from importlib import metadata"
    if declarations:
        last = _last_of_the_parser_meant(declarations, Request(""))
        arguments = f"{_quoted(spellings, like)}, action={_quoted(['version'], like)}, version={value}"
        return _below(last, file, [f"{last.parser}.add_argument({arguments})"], [statement])
    for command in click_commands(file)[:1]:
        assert command.definition
        at, decorator = command.definition.first - 1, f"@click.version_option({value}, {_quoted(spellings, like)})"
        return sound_draft(file, [*file.lines[:at], decorator, *file.lines[at:]], [statement])
    return None
