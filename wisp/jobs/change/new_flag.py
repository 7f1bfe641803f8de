"""Adding an option to an argparse program, which declares it in one function and reads it in another."""

import ast
import re
from collections import Counter

import trio
from attrs import evolve, frozen

from wisp.jobs.asking import Rejected
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, dedented, indented, sound_draft
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.python_checks import statements_of
from wisp.jobs.change.rewrite import rounds_for
from wisp.jobs.change.shortlist import Entry, shortlist
from wisp.jobs.change.targets import Target, pick_target
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Outcome
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import Definition
from wisp.workspace.text_file import as_shown, indent_of

_MOST_TOKENS = 80


@frozen
class _Declaration:
    """A call of `add_argument` on `parser`, which gives the parsed arguments the attribute `name`."""

    parser: str
    name: str
    first: int
    last: int


async def add_flag(file: SourceFile, survey: Survey, context: WritingContext) -> Outcome | None:
    """Declare the request's new flag, and have the model use it. Return `None` if that is all in one function."""
    request = survey.request
    flag = next((each for each in request.flags if each.startswith("--") and each not in file.text), None)
    if flag is None or len(request.flags) > 1:
        return None
    declarations = await trio.to_thread.run_sync(_declarations_in, file)
    if not declarations:
        return None
    last = _last_of_the_parser_meant(declarations, request)
    names = "|".join(each.name for each in declarations if each.parser == last.parser)
    read = re.search(rf"\b(\w*(?:args|opts|options))\.(?:{names})\b", file.text)
    declarer = file.definition_at(last.first)
    if not read or not declarer or not _readers(file, read[1], declarer):
        return None

    declared = await _with_declaration(flag, last, file, request, context)
    readers = await trio.to_thread.run_sync(_readers, declared, read[1], declarer)
    likely = shortlist(readers, lambda each: Entry(each.name, "\n".join(each.lines)), request)
    reader = await pick_target(likely or readers, request, context)
    if reader is None:
        return None
    value = f"{read[1]}.{_attribute_for(flag)}"
    request = evolve(request, words=f"{request.words}\nThe option exists now. Use its value, {value}.")

    def with_the_declaration(plain: Round) -> Round:
        async def ask(failure: str) -> list[Draft]:
            return [evolve(draft, before=file.text) for draft in await plain.ask(failure) if value in draft.after]

        return evolve(plain, ask=ask)

    rounds = await rounds_for(reader, request, context, is_a_guard=False)
    return await keep_the_best(list(map(with_the_declaration, rounds)), reader.name, survey, context)


def _declarations_in(file: SourceFile) -> list[_Declaration]:
    found = []
    for node in (each for statement in statements_of(file.lines, file.path) for each in ast.walk(statement)):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=parser), attr="add_argument")) as call):
                names = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
                names += [ast.unparse(each.value).strip("'") for each in call.keywords if each.arg == "dest"]
                name = _attribute_for(names[-1] if names else "")
                if name.isidentifier():
                    found.append(_Declaration(parser, name, node.lineno, node.end_lineno or node.lineno))
    return sorted(found, key=lambda each: each.first)


def _attribute_for(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _last_of_the_parser_meant(declarations: list[_Declaration], request: Request) -> _Declaration:
    """Return the last declaration of the subcommand that the request names, or else of the first parser."""
    last_by_parser = {each.parser: each for each in declarations}
    return max(last_by_parser.values(), key=lambda each: len(request.stems_found_in(each.parser) - {"parser"}))


def _readers(file: SourceFile, variable: str, declarer: Definition) -> list[Target]:
    """Return the functions that have the parsed arguments, apart from the one that declares them."""
    functions = [each for each in file.definitions if each.kind == "function" and each.name != declarer.name]
    targets = [Target.of(file, each) for each in functions]
    return [each for each in targets if any(map(whole_word(variable).search, each.lines))]


async def _with_declaration(
    flag: str, last: _Declaration, file: SourceFile, request: Request, context: WritingContext
) -> SourceFile:
    """Return the file with the declaration that most samples write, below `last`."""
    example = file.lines[last.first - 1 : last.last]

    def make(reply: str) -> Draft:
        lines = reply.split("\n")
        if len(statements_of(lines, file.path)) != 1 or "dest=" in reply:
            raise Rejected("write one call, with no dest")
        added = indented(lines, indent_of(example[0]), file)
        return sound_draft(file, [*file.lines[: last.last], *added, *file.lines[last.last :]])

    await context.step(f"declaring {flag} in {file.path}")
    quote = next((sign for sign in "".join(example) if sign in "'\""), '"')
    drafts = await ask_for_drafts(
        "change.flag",
        file.path,
        {"text": as_shown("\n".join(dedented(example)))},
        make,
        request,
        context,
        samples=CODE_SAMPLES,
        tokens=_MOST_TOKENS,
        begin=f"{last.parser}.add_argument({quote}{flag}{quote},",
    )
    [(draft, _)] = Counter(drafts).most_common(1)
    return await trio.to_thread.run_sync(SourceFile.of, file.path, draft.after)
