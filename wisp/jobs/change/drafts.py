"""From a model's reply to a file's new text, and what can be told of that text without running it. All of it blocks.

A small model drops comments as it copies, changes quotes, and adds remarks and examples. None of that is kept.
"""

import ast
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path, PurePath

from attrs import frozen

from wisp.base.files import open_regular, real_path
from wisp.base.text import encode
from wisp.jobs.asking import Rejected
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.python_checks import new_mistake, statements_of
from wisp.jobs.change.targets import Target
from wisp.tools.checks import evasion_in
from wisp.workspace import model_mistakes
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.edits import Exactly
from wisp.workspace.files import is_test
from wisp.workspace.loose_match import with_tabs
from wisp.workspace.syntax import syntax_error, undefined_names
from wisp.workspace.text_file import EditRefused, TextFile, as_shown, indent_of

_TOKEN = re.compile(r"--?[A-Za-z][\w-]*|\d+(?:\.\d+)*|\w+")
_END_OF_SIGNATURE = re.compile(r"\s*(?:(?:async )?def .*)?\)(?: -> .*)?:$")


@frozen
class Draft:
    """The text that a file would have. `before` is None for a new file."""

    path: str
    before: str | None
    after: str

    def as_edit(self, directory: Path) -> Exactly:
        """The edit that makes it, in the file's own line endings and encoding."""
        target = real_path(self.path, directory)
        if self.before is None:
            return Exactly(None, encode(self.after))
        with open_regular(target) as opened:
            content = opened.read()
        file = TextFile.of(target, content)
        if file.text != self.before:
            raise EditRefused(f"{self.path} was saved while the model worked on it; ask again")
        text = file.as_stored(self.after) if "\ufffd" not in file.text else self.after
        file.check_encoding(text, may_lose="")
        return Exactly(content, file.encode(text))

    @property
    def changed_lines(self) -> tuple[list[str], list[str]]:
        """Those that it removes, and those that it adds."""
        old, new = Counter((self.before or "").split("\n")), Counter(self.after.split("\n"))
        return list((old - new).elements()), list((new - old).elements())

    @property
    def changed_tokens(self) -> tuple[list[str], list[str]]:
        """The words, numbers and flags that it removes, and those that it adds."""
        old, new = (Counter(_TOKEN.findall("\n".join(lines))) for lines in self.changed_lines)
        return list(old - new), list(new - old)


def by_votes(drafts: Sequence[Draft]) -> list[tuple[Draft, int]]:
    """Each different draft with the number of samples that gave it. Of two with as many, the smaller change leads."""
    votes = Counter(drafts)
    return sorted(votes.items(), key=lambda item: (-item[1], sum(map(len, item[0].changed_tokens))))


@frozen
class Excerpt:
    """A target as the model sees it: at the margin, and without the comments and docstring that it need not copy."""

    target: Target
    comments_above: int = 0
    docstring: range = range(0)  # Indexes into the target's lines.

    @classmethod
    def of_code(cls, target: Target) -> "Excerpt":
        definition = target.definition
        if not definition or not target.is_whole:
            return cls(target)
        above = 0
        while target.first + above < definition.first and _is_comment(target.lines[above], target.file.path):
            above += 1
        return cls(target, above, _docstring_in(target.lines, target.file.path))

    @property
    def lines(self) -> list[str]:
        shown = range(self.comments_above, len(self.target.lines))
        return [self.target.lines[index] for index in shown if index not in self.docstring]

    @property
    def margin(self) -> str:
        return min((indent_of(line) for line in self.lines if line.strip() and line[0] != "#"), key=len, default="")

    @property
    def text(self) -> str:
        return as_shown("\n".join(line.removeprefix(self.margin) for line in self.lines))


def code_draft(excerpt: Excerpt, reply: str, request: Request) -> Draft:
    """The file with the excerpt rewritten. Raises `Rejected` if that is plainly wrong."""
    target, path = excerpt.target, excerpt.target.file.path
    written, imports = without_imports(SourceFile.of(path, textwrap.dedent(reply)), unless_in=excerpt.text)
    if target.definition and target.is_whole:
        written = _definition_in(SourceFile.of(path, "\n".join(written)), target.definition)
    written = indented(written, excerpt.margin, target.file)
    if excerpt.docstring:
        own = _docstring_in(written, path)
        del written[own.start : own.stop]
    _check_nothing_elided(excerpt.lines, written)
    if path.endswith(".py"):
        written = _with_return_type(excerpt.lines, written, request)
    lines = _reconciled(excerpt.lines, written, path)
    if excerpt.docstring:
        start = _start_of_body(lines, target)
        lines[start:start] = [target.lines[index] for index in excerpt.docstring]
    above = target.file.lines[: target.first - 1 + excerpt.comments_above]
    draft = sound_draft(target.file, [*above, *lines, *target.file.lines[target.last :]], imports)
    if missing := [flag for flag in request.flags if flag not in draft.after and flag not in target.file.text]:
        raise Rejected(f"it does not have {missing[0]}")
    return draft


def text_draft(excerpt: Excerpt, reply: str, request: Request) -> Draft:
    """The file with a passage of a document or of settings rewritten. Raises `Rejected`."""
    target = excerpt.target
    written = indented(textwrap.dedent(reply).strip("\n").split("\n"), excerpt.margin, target.file)
    if written[0].strip("#/ :") == target.file.path and written[0] not in excerpt.lines:
        del written[0]  # A heading, as in a tutorial.
    _check_nothing_elided(excerpt.lines, written)
    lines: list[str] = []
    old, new = ([line.strip() for line in each] for each in (excerpt.lines, written))
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    adds = any(any(new[start:end]) for kind, _, _, start, end in opcodes if kind != "equal")
    for kind, old_start, old_end, start, end in opcodes:
        gone = [line for line in old[old_start:old_end] if line not in new]
        was_dropped = kind == "delete" and adds and gone and not stems_in(" ".join(gone)) & request.stems
        if kind == "equal" or was_dropped:
            lines += excerpt.lines[old_start:old_end]
        elif kind == "replace" and len(gone) > end - start and not all(stems_in(one) & request.stems for one in gone):
            raise Rejected("it leaves out lines that must stay")
        else:
            lines += written[start:end]
    return sound_draft(target.file, [*target.file.lines[: target.first - 1], *lines, *target.file.lines[target.last :]])


def sound_draft(file: SourceFile, lines: list[str], imports: Sequence[str] = (), *, is_new: bool = False) -> Draft:
    """A draft of `lines`, with those of `imports` that they need. Raises `Rejected` if they cannot be right."""
    path, text = PurePath(file.path), "\n".join(lines)
    if text == file.text:
        raise Rejected("it changes nothing")
    if (error := syntax_error(path, encode(text))) and not syntax_error(path, encode(file.text or "0")):
        raise Rejected(f"it does not parse: {error}")
    if is_source(path):
        text = _with_imports(SourceFile.of(file.path, text), imports, file)
    if mistake := new_mistake(file.path, file.text, text):
        raise Rejected(mistake)
    return Draft(file.path, None if is_new else file.text, text)


def gets_round_the_tests(draft: Draft) -> bool:
    """Whether it adds a skip, say, which would let any test pass."""
    return not is_test(draft.path) and bool(evasion_in(draft.before or "", draft.after))


def indented(lines: list[str], margin: str, file: SourceFile) -> list[str]:
    """`lines` from the left margin moved to this one, with the file's tabs if it has them."""
    text = with_tabs("\n".join(line.rstrip() for line in lines), file.text)
    return textwrap.indent(text, margin).split("\n")


def without_imports(reply: SourceFile, unless_in: str = "") -> tuple[list[str], list[str]]:
    """The reply's lines without its imports at the margin, and those imports, which belong at the file's top."""
    numbers: set[int] = set()
    imports = []
    for first, last in sorted({(one.first, one.last) for one in reply.imports}):
        statement = "\n".join(reply.lines[first - 1 : last])
        if not indent_of(statement) and statement not in unless_in:
            numbers.update(range(first, last + 1))
            imports.append(statement)
    kept = [line for number, line in enumerate(reply.lines, 1) if number not in numbers]
    return "\n".join(kept).strip("\n").split("\n"), imports


def _with_imports(file: SourceFile, offered: Sequence[str], before: SourceFile) -> str:
    """The file's text with those imports that it uses and lacks: the `offered` ones, and Python's own modules."""
    missing = undefined_names(PurePath(file.path), file.text) - undefined_names(PurePath(file.path), before.text)
    modules = [name for name in sorted(missing) if name in sys.stdlib_module_names and f"{name}." in file.text]
    known = {one.bound for one in file.imports} | {one.name for one in file.definitions if not one.owner}
    needed = []
    for statement in [*offered, *(f"import {name}" for name in modules)]:
        bound = {one.bound for one in SourceFile.of(file.path, statement + "\n").imports} - known
        uses = (re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", file.text) for name in bound)
        is_used = statement.startswith("#include") or any(uses)
        if is_used and statement not in file.text:
            needed.append(statement)
            known |= bound
    if not needed:
        return file.text
    lines = file.lines
    if ends := [one.last for one in file.imports if not indent_of(lines[one.first - 1])]:
        first_definition = min((one.top for one in file.definitions if one.kind != "value"), default=len(lines))
        at = max((end for end in ends if end < first_definition), default=ends[0])
        return "\n".join([*lines[:at], *needed, *lines[at:]])
    opening = re.match(r"""(?:(?:#|//|package |['"]use strict).*\n)*(?:(?s:\"\"\".*?\"\"\")\n)?""", file.text)
    at = opening[0].count("\n") if opening else 0
    if at:
        return "\n".join([*lines[:at], "", *needed, *lines[at:]])
    return "\n".join([*needed, *blank_lines_between_definitions(file.path), *lines])


def blank_lines_between_definitions(path: str, margin: str = "") -> list[str]:
    if path.endswith(".py") and not margin:
        return ["", ""]
    return [""]


def _definition_in(reply: SourceFile, wanted: Definition) -> list[str]:
    """The reply up to the end of the rewritten definition. What follows is mostly an example of its use."""
    found = [one for one in reply.definitions if one.name == wanted.name]
    if not found and not whole_word(wanted.name).search(reply.text):
        raise Rejected(f"it does not define {wanted.name}")
    if not found or (wanted.is_member and not found[0].owner and not reply.path.endswith(".py")):
        return reply.lines  # In most languages a method does not parse as one outside its class.
    own = reply.lines[found[0].top - 1 : found[0].last]
    body = textwrap.dedent("\n".join(own))
    lines = []
    for helper in reply.definitions:
        is_apart = not helper.owner and helper != found[0] and not helper.holds(found[0].first)
        if is_apart and not wanted.owner and whole_word(helper.name).search(body):
            lines += [*reply.lines[helper.top - 1 : helper.last], *blank_lines_between_definitions(reply.path)]
    return [*lines, *body.split("\n")]


def _with_return_type(old: list[str], new: list[str], request: Request) -> list[str]:
    """`new`, with the type after `->` that a model drops as it adds a parameter, unless the request names that type."""
    ends = [next((at for at, line in enumerate(each) if _END_OF_SIGNATURE.match(line)), None) for each in (old, new)]
    if ends[0] is None or ends[1] is None or "->" not in old[ends[0]] or "->" in new[ends[1]]:
        return new
    returned = old[ends[0]].rpartition("->")[2]
    if request.has_word(returned.strip(" :")):
        return new
    return [*new[: ends[1]], f"{new[ends[1]].removesuffix(':')} ->{returned}", *new[ends[1] + 1 :]]


def _reconciled(old: list[str], new: list[str], path: str) -> list[str]:
    """`new`, with each line of code that it only copied as it was, and with the old comments in place of its own."""
    old_code, new_code = ([at for at, line in enumerate(each) if _code_of(line, path)] for each in (old, new))
    keys = [_code_of(old[at], path) for at in old_code], [_code_of(new[at], path) for at in new_code]
    if keys[0] == keys[1]:
        raise Rejected("it changes nothing")
    lines: list[str] = []
    done = 0  # How many of the old lines are dealt with.
    for kind, old_start, old_end, start, end in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
        if kind == "equal":
            lines += old[done : old_code[old_end - 1] + 1]
        elif kind == "replace":
            lines += old[done : old_code[old_start]]
        if kind in ("replace", "insert"):
            added = new[new_code[start] : new_code[end - 1] + 1]
            lines += [line for line in added if line in old or not _is_comment(line, path)]
            if kind == "insert" and not old_start:  # A new definition goes above.
                lines += new[new_code[end - 1] + 1 : new_code[end]] if end < len(new_code) else []
        if kind != "insert":
            done = old_code[old_end - 1] + 1
    return lines + old[done:]


def _code_of(line: str, path: str) -> str:
    """A line without its comment, and with one kind of quote."""
    if _is_comment(line, path):
        return ""
    code, marker, comment = line.rpartition(" #" if _has_hash_comments(path) else " //")
    is_in_a_string = code.count('"') % 2 or code.count("'") % 2
    if not marker or is_in_a_string:
        code += marker + comment
    return code.rstrip().replace("'", '"')


def _is_comment(line: str, path: str) -> bool:
    if _has_hash_comments(path):
        return line.lstrip().startswith("#")
    return bool(re.match(r"\s*(?://|/\*(?!.*\*/.*\S)|\*(?: |/|$))", line))


def _has_hash_comments(path: str) -> bool:
    return path.endswith((".py", ".pyi", ".rb", ".sh", ".bash", ".pl", ".ex", ".exs"))


def _docstring_in(lines: list[str], path: str) -> range:
    """The indexes of the lines that hold the docstring of a definition in Python."""
    match statements_of(lines, path)[-1:]:
        case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() as node] if ast.get_docstring(node):
            if len(node.body) > 1 and node.body[0].lineno > node.lineno:
                return range(node.body[0].lineno - 1, node.body[0].end_lineno or 0)
    return range(0)


def _start_of_body(lines: list[str], target: Target) -> int:
    """The index of the line after the signature of the last definition in `lines`."""
    match statements_of(lines, target.file.path)[-1:]:
        case [ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body) | ast.ClassDef(body=body)]:
            start = min([body[0].lineno, *(each.lineno for each in getattr(body[0], "decorator_list", ()))]) - 1
            while not _code_of(lines[start - 1], target.file.path):
                start -= 1
            return start
    raise Rejected("it does not parse")


def _check_nothing_elided(old: list[str], new: list[str]) -> None:
    try:
        model_mistakes.check_nothing_elided("\n".join(old), "\n".join(new))
    except EditRefused:
        raise Rejected("it has a placeholder where lines must stay") from None
