"""Drafts that only add a guard: a few lines near the start of a function, which check or tidy its arguments.

Many changes need no more. The model writes only those lines, which is quick, and leaves it no chance to spoil the rest.
It often has the right lines and the wrong place for them, so code tries several places.
"""

import builtins
import re
import textwrap
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from wisp.jobs.asking import Rejected
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, indented, sound_draft
from wisp.jobs.change.merge import tokens_of, without_comment
from wisp.jobs.change.new_imports import split_off_imports
from wisp.jobs.change.reply_drafts import ShownTarget
from wisp.jobs.change.subject import header_of
from wisp.jobs.change.targets import Target
from wisp.jobs.context import WritingContext
from wisp.workspace.code_map import SourceFile
from wisp.workspace.languages import as_source, first_line, last_line, text_of
from wisp.workspace.text_file import indent_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_TOKENS = 70
_LINES_SHOWN, _LONGEST_GUARD = 24, 6
_MOST_PLACES = 4
# Left to itself, a small model writes out the whole function.
_ONE_IF = r"```[a-z]*\nif[^\n]+\n([ \t]+[^\n]+\n){0,4}(\}\n)?```"
_RAISED = re.compile(r"\b(?:raise|throw new) ([A-Z]\w+)")
_ONE_COMPARISON = re.compile(r"if (\w+) [<>]=? (\w+):")
_WAYS_OUT = ("return ", "raise ", "throw ")


async def ask_for_guards(target: Target, request: Request, context: WritingContext, about: str = "") -> list[Draft]:
    """Return a draft for each sample, and then the commonest guard at each later place. Raises `NoAnswer`.

    The guard's condition begins with the variable that it is `about`, if there is one.
    """
    places = await trio.to_thread.run_sync(_places_in, target)
    if not places:
        return []
    replies: dict[Draft, str] = {}

    def make(reply: str) -> Draft:
        reply = _safe_from_none(_raising_what_is_asked(reply, target.file, request), target)
        draft = _with_guard(target, reply, places[0])
        replies[draft] = reply
        return draft

    def at_later_places(reply: str) -> list[Draft]:
        drafts = []
        for place in places[1:]:
            with suppress(Rejected):
                drafts.append(evolve(_with_guard(target, reply, place), is_derived=True))
        return drafts

    await context.step(f"writing a guard for {target.label}")
    values = {"text": "\n".join(ShownTarget.of_code(target).text.split("\n")[:_LINES_SHOWN])}
    drafts = await ask_for_drafts(
        "change.guard",
        target.file.path,
        values,
        make,
        request,
        context,
        samples=CODE_SAMPLES,
        tokens=_MOST_TOKENS,
        begin=_opening(about, target.file.path),
        pattern=_ONE_IF,
    )
    [(commonest, _)] = Counter(drafts).most_common(1)
    return [*drafts, *await trio.to_thread.run_sync(at_later_places, replies[commonest])]


def _opening(variable: str, path: str) -> str:
    if not variable:
        return "if"
    return f"if {variable}" if path.endswith(".py") else f"if ({variable}"


def _raising_what_is_asked(reply: str, file: SourceFile, request: Request) -> str:
    """Put the exception that the request names in the place of another. A model reaches for `ValueError` by habit."""
    known = {*_RAISED.findall(file.text), *(name for name in request.names if name.endswith(("Error", "Exception")))}
    named = known.intersection(request.names)
    raised = _RAISED.findall(reply)
    if len(named) != 1 or len(raised) != 1 or hasattr(builtins, min(named)):  # That one may be the crash to prevent.
        return reply
    return reply.replace(raised[0], min(named))


def _safe_from_none(reply: str, target: Target) -> str:
    """Keep `if low > high:` in Python from comparing a parameter that is None by default."""
    compared = _ONE_COMPARISON.match(reply)
    if not compared or not target.definition:
        return reply
    header = " ".join(header_of(target.file, target.definition))
    optional = [name for name in compared.groups() if re.search(rf"\b{name}(?::[^=]*?)? ?= ?None\b", header)]
    return "if " + "".join(f"{name} is not None and " for name in optional) + reply.removeprefix("if ")


def _places_in(target: Target) -> list[tuple[int, str]]:
    """Return where a guard may go: after how many of the file's lines, and how far indented. It blocks."""
    file, definition = target.file, target.definition
    if not file.language or not definition or definition.kind != "function":
        return []
    body = _body_within(file.language.parse(as_source(file.text)), definition.first, definition.last)
    if body is None:
        return []
    statements = [node for node in body.named_children if node.type != "comment" and not _is_a_docstring(node)]
    if not statements or first_line(statements[0]) == definition.first:
        return []
    margin = indent_of(file.lines[first_line(statements[0]) - 1])
    start = first_line(statements[0]) - 1
    while not without_comment(file.lines[start - 1], file.path) and file.lines[start - 1].strip():
        start -= 1  # A comment stays with the statement below it.
    later = [last_line(node) for node in statements[:-1]]
    return [(after, margin) for after in [start, *later][:_MOST_PLACES]]


def _body_within(node: "Node", first: int, last: int) -> "Node | None":
    """Return the body of the outermost function that lies within these lines."""
    body = node.child_by_field_name("body")
    if body and first_line(node) >= first - 1 and last_line(node) <= last and "class" not in node.type:
        return body if "block" in body.type or body.type == "compound_statement" else None
    for child in node.named_children:
        if first_line(child) <= last and last_line(child) >= first:
            found = _body_within(child, first, last)
            if found:
                return found
    return None


def _is_a_docstring(statement: "Node") -> bool:
    return statement.named_child_count == 1 and text_of(statement).lstrip("ru").startswith(('"', "'"))


def _with_guard(target: Target, reply: str, place: tuple[int, str]) -> Draft:
    """Make a draft that has the reply's lines at a place. Raises `Rejected`. It blocks."""
    file, (after, margin) = target.file, place
    lines, imports = split_off_imports(SourceFile.of(file.path, textwrap.dedent(reply)))
    old = {tokens_of(line, file.path) for line in target.lines}
    guard: list[str] = []
    for line in (without_comment(line, file.path) for line in lines):
        is_a_new_statement = not indent_of(line) and len(tokens_of(line, file.path)) > 2
        if line.startswith(_WAYS_OUT) or (is_a_new_statement and tokens_of(line, file.path) in old):
            break  # The model has gone on to the rest of the function.
        if line:
            guard.append(line)
    if not guard or len(guard) > _LONGEST_GUARD:
        raise Rejected("write only the few lines that are new")
    return sound_draft(file, [*file.lines[:after], *indented(guard, margin, file), *file.lines[after:]], imports)
