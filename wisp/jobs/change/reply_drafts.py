"""Showing the model a target to rewrite, and turning its reply into a draft of the file. Every function here blocks."""

import re
import textwrap
from difflib import SequenceMatcher
from typing import Self

from attrs import frozen

from wisp.jobs.asking import Rejected
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.drafts import Draft, dedented, indented, sound_draft
from wisp.jobs.change.merge import docstring_in, is_comment, merge_rewrite, require_no_placeholder
from wisp.jobs.change.new_imports import blank_lines_between_definitions, split_off_imports
from wisp.jobs.change.python_checks import parameters_in, unread_options
from wisp.jobs.change.targets import Target
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import Definition
from wisp.workspace.text_file import as_shown, indent_of

_END_OF_SIGNATURE = re.compile(r"\s*(?:(?:async )?def .*)?\)(?: -> .*)?:$")


@frozen
class ShownTarget:
    """A target as the model sees it: at the left edge, and without the comments above it or its docstring.

    `docstring` has indexes into the target's lines.
    """

    target: Target
    comments_above: int = 0
    docstring: range = range(0)

    @classmethod
    def of_code(cls, target: Target) -> Self:
        definition, path = target.definition, target.file.path
        if not definition or not target.is_whole:
            return cls(target)
        above = 0
        while target.first + above < definition.first and is_comment(target.lines[above], path):
            above += 1
        return cls(target, above, docstring_in(target.lines, path))

    @property
    def numbers(self) -> list[int]:
        """The numbers of the shown lines in their file."""
        shown = range(self.comments_above, len(self.target.lines))
        return [self.target.first + index for index in shown if index not in self.docstring]

    @property
    def lines(self) -> list[str]:
        return [self.target.file.lines[number - 1] for number in self.numbers]

    @property
    def margin(self) -> str:
        """The indentation that all the lines share. A line for C's preprocessor does not count."""
        margins = [indent_of(line) for line in self.lines if line.strip() and not line.startswith("#")]
        return min(margins, key=len, default="")

    @property
    def text(self) -> str:
        return as_shown("\n".join(line.removeprefix(self.margin) for line in self.lines))


def code_draft(shown: ShownTarget, reply: str, request: Request) -> Draft:
    """Make a draft in which the reply takes the place of the shown code. Raises `Rejected` if it is plainly wrong."""
    target, file = shown.target, shown.target.file
    written, imports = split_off_imports(SourceFile.of(file.path, textwrap.dedent(reply)), shown.text)
    if target.definition and target.is_whole:
        written = _definition_in(SourceFile.of(file.path, "\n".join(written)), target.definition)
    elif target.definition and _functions_in(file.path, written) - _functions_in(file.path, dedented(shown.lines)):
        raise Rejected("these lines are a part of a function, so it must not define another")
    written = indented(written, shown.margin, file)
    if file.path.endswith(".py"):
        written = _with_return_type(shown.lines, written, request)

    def is_asked_about(code: str) -> bool:
        return bool(request.stems_found_in(code))

    merged = merge_rewrite(target.lines[shown.comments_above :], written, file.path, is_asked_about)
    above = file.lines[: target.first - 1 + shown.comments_above]
    draft = sound_draft(file, [*above, *merged, *file.lines[target.last :]], imports)
    require_same_signature(target, draft, request)
    for flag in request.flags:
        if flag not in draft.after and flag not in file.text:
            raise Rejected(f"it does not have {flag}")
    if unread := unread_options(file.path, draft.after) - unread_options(file.path, file.text):
        raise Rejected(f"it never reads the option {min(unread)}")
    return draft


def text_draft(shown: ShownTarget, reply: str, request: Request) -> Draft:
    """Make a draft in which the reply takes the place of a passage of a document or of settings. Raises `Rejected`."""
    target, file = shown.target, shown.target.file
    written = indented(textwrap.dedent(reply).strip("\n").split("\n"), shown.margin, file)
    if is_a_heading_for(file.path, written[0]) and written[0] not in shown.lines:
        del written[0]
    require_no_placeholder(shown.lines, written)
    merged = _merge_text(shown.lines, written, request)
    return sound_draft(file, [*file.lines[: target.first - 1], *merged, *file.lines[target.last :]])


def is_a_heading_for(path: str, line: str) -> bool:
    """Whether a line only names the file, as the first line of a code block does in a tutorial."""
    return line.strip("#/ :") == path


def _merge_text(old: list[str], new: list[str], request: Request) -> list[str]:
    """Return `new` with the lines that the model dropped by mistake, which are those that the request is not about."""
    old_keys, new_keys = [line.strip() for line in old], [line.strip() for line in new]
    opcodes = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    adds_text = any(any(new_keys[start:end]) for kind, _, _, start, end in opcodes if kind != "equal")

    merged: list[str] = []
    for kind, old_start, old_end, start, end in opcodes:
        gone = [line for line in old_keys[old_start:old_end] if line not in new_keys]
        not_mentioned = [line for line in gone if request.stems.isdisjoint(stems_in(line))]
        is_a_slip = kind == "delete" and adds_text and bool(gone) and not_mentioned == gone
        if kind == "equal" or is_a_slip:
            merged += old[old_start:old_end]
        elif kind == "replace" and len(gone) > end - start and not_mentioned:
            raise Rejected("it leaves out lines that must stay")
        else:
            merged += new[start:end]
    return merged


def _definition_in(reply: SourceFile, wanted: Definition) -> list[str]:
    """Return the rewritten definition, after any helpers that it uses. The rest of a reply is mostly an example."""
    found = next((each for each in reply.definitions if each.name == wanted.name), None)
    if found is None and not whole_word(wanted.name).search(reply.text):
        raise Rejected(f"it does not define {wanted.name}")
    # In most languages a method does not parse as one outside its class.
    if found is None or (wanted.is_member and not found.owner and not reply.path.endswith(".py")):
        return reply.lines
    own = dedented(reply.lines[found.top - 1 : found.last])
    if wanted.owner:
        return own

    helpers = []
    for other in reply.definitions:
        stands_apart = not other.owner and not other.holds(found.first)
        if stands_apart and whole_word(other.name).search("\n".join(own)):
            helpers += [*reply.lines[other.top - 1 : other.last], *blank_lines_between_definitions(reply.path)]
    return helpers + own


def _with_return_type(old: list[str], new: list[str], request: Request) -> list[str]:
    """Put back the type after `->`, which a model drops as it adds a parameter, unless the request names that type."""
    old_end, new_end = _end_of_signature(old), _end_of_signature(new)
    if old_end is None or new_end is None or "->" not in old[old_end] or "->" in new[new_end]:
        return new
    returned = old[old_end].rpartition("->")[2]
    if request.has_word(returned.strip(" :")):
        return new
    return [*new[:new_end], f"{new[new_end].removesuffix(':')} ->{returned}", *new[new_end + 1 :]]


def _functions_in(path: str, lines: list[str]) -> set[str]:
    return {each.name for each in SourceFile.of(path, "\n".join(lines)).definitions if each.kind == "function"}


def require_same_signature(target: Target, draft: Draft, request: Request) -> None:
    """Raise `Rejected` if the name is lost, or a parameter that the request does not name is gone, moved or new."""
    if not target.definition:
        return
    namesakes = [each for each in SourceFile.of(draft.path, draft.after).definitions if each.full_name == target.name]
    if not namesakes:
        raise Rejected(f"it does not define {target.name}")
    old, new = target.definition, min(namesakes, key=lambda each: abs(each.first - target.first))
    before = parameters_in(target.file.lines[old.first - 1 : old.last], draft.path)
    after = parameters_in(draft.after.split("\n")[new.first - 1 : new.last], draft.path)
    is_one_gone = not set(before) <= set(after)
    for position, name in enumerate(before):
        if not after or request.has_word(name):
            continue
        if name not in after:
            raise Rejected(f"it must keep the parameter {name}")
        if after.index(name) != position and not is_one_gone:
            raise Rejected(f"a new parameter must come after {name}")
    for name in after:
        is_asked_for = request.flags or request.stems_found_in(name) - stems_in(old.owner)
        if name not in before and not is_asked_for:
            raise Rejected(f"it must not add the parameter {name}")


def _end_of_signature(lines: list[str]) -> int | None:
    return next((index for index, line in enumerate(lines) if _END_OF_SIGNATURE.match(line)), None)
