"""Finding how a project's tests call a JavaScript function. A method cannot be tried without knowing its object.

Every function here blocks.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from wisp.jobs.change.change_request import Request
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.languages import text_of
from wisp.workspace.names.occurrences import ParsedFile

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST_ASSERTION, _LONGEST_USE = 160, 320  # Characters.
_MOST_CALLS_READ = 60
_BLOCKS = ("statement_block", "program")
_ASSERTION = re.compile(r"\s*(?:\w+\.)+(?P<method>\w*[eE]qual)\((?P<arguments>.*\(.*)\);?")
_COMPARES = re.compile(r"(?:\w+\.)*(?:(?:deep|strict|deepStrict)?[eE]quals?|same|strictSame|is)")
_NEEDS_THE_RUNNER = re.compile(r"\bthrows\b|\brejects\b|\b(?:t|st|assert)\.|\bexpect\(")


@frozen
class Use:
    """Statements of a test `file` that can run by themselves. The last has the call.

    If that is of a method, `receiver` is what stands before its dot.
    """

    file: SourceFile
    statement: str
    set_up: str = ""
    receiver: str = ""

    @property
    def text(self) -> str:
        return self.set_up + self.statement

    @property
    def as_a_set_up(self) -> "Use":
        """The use with its call in the set-up, unless that is an assertion. A new method then has something to show."""
        if self.statement.startswith("assert.") or not self.statement.startswith(f"{self.receiver}."):
            return self
        return evolve(self, set_up=f"{self.text}\n")

    def words_of(self, request: Request) -> int:
        return len(request.stems_found_in(self.text))


def assertion_like(request: Request, file: SourceFile, names: Sequence[str]) -> Use | None:
    """Return the assertion of one line on these names that is most like the request, in the form of Node's own."""
    lines = []
    for line in file.lines:
        found = _ASSERTION.fullmatch(line)
        if found and len(line) <= _LONGEST_ASSERTION and any(whole_word(name).search(line) for name in names):
            lines.append(f"assert.{found['method']}({found['arguments']});")
    return Use(file, max(lines, key=lambda line: len(request.stems_found_in(line)))) if lines else None


def best_use(names: Sequence[str], files: Sequence[SourceFile], request: Request) -> Use | None:
    """Return a call of the first of these names that the files call, with its set-up.

    The best has most of the request's words, shows its result, and is short.
    """
    parsed = [ParsedFile(file, file.language) for file in files if file.language]
    for name in names:
        uses = [use for one in parsed for use in _uses_in(one, name) if len(use.text) <= _LONGEST_USE]
        if uses:
            return min(uses, key=lambda use: (-use.words_of(request), "assert." not in use.text, len(use.text)))
    return None


def _uses_in(parsed: ParsedFile, name: str) -> Iterator[Use]:
    file, source, root = parsed.file, parsed.source, parsed.root
    for found in list(re.finditer(rb"(?<![\w$])%b\(" % re.escape(name.encode()), source))[:_MOST_CALLS_READ]:
        callee = root.descendant_for_byte_range(found.start(), found.end() - 1)
        if callee is None or callee.parent is None or callee.type not in ("identifier", "property_identifier"):
            continue
        statement, receiver = callee.parent, callee.parent.child_by_field_name("object")
        while statement.parent and statement.parent.type not in _BLOCKS:
            statement = statement.parent
        set_up = "".join(f"{_on_one_line(each)}\n" for each in _set_up_of(statement))
        compared = ", ".join(_compared_in(statement))
        if not _NEEDS_THE_RUNNER.search(set_up + (compared or text_of(statement))):
            text = f"assert.deepEqual({compared});" if compared else _on_one_line(statement)
            yield Use(file, text, set_up, _on_one_line(receiver) if receiver else "")


def _compared_in(statement: "Node") -> list[str]:
    """Return the two sides of a statement such as `t.same(a, b)`. Any other statement has none."""
    call = statement.named_children[0] if statement.type == "expression_statement" else statement
    function, arguments = call.child_by_field_name("function"), call.child_by_field_name("arguments")
    if not function or not arguments or arguments.named_child_count < 2 or not _COMPARES.fullmatch(text_of(function)):
        return []
    return [_on_one_line(each) for each in arguments.named_children[:2]]


def _set_up_of(statement: "Node") -> list["Node"]:
    """Return the earlier statements that declare what a statement uses, or that call a method of such a thing."""
    needed, set_up = _variables_in(statement), list["Node"]()
    node: Node | None = statement
    while node:
        before = node.prev_named_sibling if node.parent and node.parent.type in _BLOCKS else None
        node = before or node.parent
        if before is None:
            continue
        text = text_of(before)
        subject = re.match(r"(?:const|let|var) ([^=]+)=|(?:await )?([\w$]+)(?:\.\w+\(| =)", text)
        if subject and needed & set(re.findall(r"[\w$]+", subject[1] or subject[2])) and "require(" not in text:
            set_up.insert(0, before)
            needed |= _variables_in(before)
    return set_up


def _variables_in(node: "Node") -> set[str]:
    if node.type in ("identifier", "shorthand_property_identifier"):
        return {text_of(node)} - {"t", "assert"}
    return set[str]().union(*map(_variables_in, node.named_children))


def _on_one_line(node: "Node") -> str:
    lines = [re.sub(r"(?:^|\s)// .*", "", line).strip() for line in text_of(node).split("\n")]
    return re.sub(r"(?<=\() | (?=[).])", "", " ".join(lines)) if len(lines) > 1 else lines[0]
