"""Giving a function of Python or JavaScript a new parameter. The model names it, and code puts it in the signature.

Left to itself, a small model puts it among the old ones, which breaks their callers, or changes one of those instead.
"""

import ast
import re
from typing import TYPE_CHECKING

import trio
from attrs import evolve, frozen

from wisp.jobs.asking import NoAnswer, Question, Rejected
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.probes import can_probe
from wisp.jobs.change.subject import header_of
from wisp.jobs.change.targets import Target
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.languages import as_source, first_line, last_line, text_of
from wisp.workspace.text_file import indent_of

if TYPE_CHECKING:
    from tree_sitter import Node

_REPLY = r"""([A-Za-z_]\w*) = (None|True|False|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|"[^"\\\n]*")"""
_IN_JAVASCRIPT = {"None": "undefined", "True": "true", "False": "false"}
_TYPES = {bool: "bool", int: "int", float: "float", str: "str"}


@frozen
class NewParameter:
    """A function as it is with the parameter `name`, which it does not use yet, and its file's text `before` that.

    One that `is_a_switch` is off unless a caller turns it on.
    """

    name: str
    is_a_switch: bool
    target: Target
    before: str

    def completed_by(self, draft: Draft) -> Draft:
        """Turn a draft of the function into one of the whole change. Raises `Rejected` if it ignores the parameter."""
        uses = whole_word(self.name).findall
        if len(uses(draft.after)) <= len(uses(self.target.file.text)):
            raise Rejected(f"it never uses the parameter {self.name}")
        return evolve(draft, before=self.before)


async def new_parameter(target: Target, request: Request, context: JobContext) -> NewParameter | None:
    """Put the parameter that the request asks for into a function, if it is one that can take it."""
    file, definition = target.file, target.definition
    if not definition or definition.kind != "function" or not can_probe(file.path):
        return None
    header = " ".join(line.strip() for line in header_of(file, definition))

    async def as_parameter(reply: str) -> tuple[str, str]:
        found = re.fullmatch(_REPLY, reply.strip())
        if not found or not request.has_word(found[1]) or whole_word(found[1]).search(header):
            raise Rejected("give a new name from the request, and a plain value")
        return found[1], found[2]

    values = {"header": header, "words": request.words}
    question = Question("change.parameter", values, as_parameter, pattern=_REPLY, stop="\n", max_tokens=30)
    try:
        name, default = await context.ask(question)
    except NoAnswer:
        return None
    return await trio.to_thread.run_sync(with_parameter, target, name, default)


def with_parameter(target: Target, name: str, default: str) -> NewParameter | None:
    """Add the parameter after all that a caller may give by position. `default` may be empty. It blocks."""
    file, definition = target.file, target.definition
    assert file.language and definition
    source = as_source(file.text)
    listed = _parameters_at(file.language.parse(source), definition.first)
    if listed is None:
        return None
    old = [node for node in listed.named_children if node.type != "comment"]
    if any(node.type == "rest_pattern" for node in old):
        return None
    written = _as_written(name, default, file.path, is_typed=any("typed" in node.type for node in old))
    gap = " "
    if old and first_line(old[-1]) > first_line(listed):
        gap = "\n" + indent_of(file.lines[first_line(old[-1]) - 1])
    if not old:
        at = listed.start_byte + 1
    elif text_of(old[-1]).startswith("**"):
        at, written = old[-1].start_byte, f"{written},{gap}"
    else:
        at, written = old[-1].end_byte, f",{gap}{written}"
    if not default and any("default" in node.type for node in old):
        written = written.replace(name, f"{name}=None")
    changed = SourceFile.of(file.path, source[:at].decode() + written + source[at:].decode())
    same = next(each for each in changed.definitions if (each.first, each.name) == (definition.first, definition.name))
    return NewParameter(name, default == "False", Target.of(changed, same), file.text)


def _parameters_at(node: "Node", line: int) -> "Node | None":
    """Return the outermost list of parameters that starts on a line."""
    if node.type in ("parameters", "formal_parameters") and first_line(node) == line:
        return node
    holders = (child for child in node.named_children if first_line(child) <= line <= last_line(child))
    return next(filter(None, (_parameters_at(child, line) for child in holders)), None)


def _as_written(name: str, default: str, path: str, *, is_typed: bool) -> str:
    if not default:
        return name
    if not path.endswith(".py"):
        return f"{name} = {_IN_JAVASCRIPT.get(default, default)}"
    kind = _TYPES.get(type(ast.literal_eval(default)))
    return f"{name}: {kind} = {default}" if is_typed and kind else f"{name}={default}"
