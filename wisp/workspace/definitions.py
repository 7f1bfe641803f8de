"""Find what a file defines: the functions, types and values of source code, or the sections of a document.

The languages in `languages.py` are parsed. In any other, definitions are guessed from each line and its indentation.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from attrs import define, field, frozen

from wisp.workspace.languages import Captures, as_source, first_line, language_of, last_line, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["function", "type", "value", "section"]

_UNPARSED_SOURCE = frozenset(
    ".cc .cpp .cxx .hpp .m .mm .kt .scala .swift .cs .rb .php .lua .pl .sh .bash .zig .dart .ex .exs "  # noqa: SIM905
    ".vue .svelte".split()
)
_PROSE = frozenset({".md", ".markdown", ".mdx", ".rst"})

_DEFINITION_KINDS: tuple[Kind, ...] = ("function", "type", "value", "section")
# The captures of a query that mark a definition. Where two capture one name, the earlier wins.
_KINDS = (*_DEFINITION_KINDS, "extension")
# Nodes that only wrap a definition: `export`, decorators, `const` and the closing semicolon.
_WRAPPERS = re.compile(
    r"decorated_definition|(?:export|expression)_statement|assignment_expression"
    r"|(?:lexical|variable|ambient|type|const|var)_declaration"
)
_LEADING = re.compile(r".*comment|decorator|attribute_item")
_FUNCTION_BODIES = frozenset({"statement_block", "compound_statement"})
_MEMBER_NAMES = frozenset({"property_identifier", "private_property_identifier", "field_identifier"})

# For the languages that are not parsed: lines that look like the start of a definition.
_LONGEST_LINE = 400
_MODIFIERS = r"(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|local)\s+)*"
_CONTROL = r"(?:if|for|while|switch|catch|else|return|do|with|new|match|await|function)\b"
_DEFINITION = re.compile(
    rf"[ \t]*{_MODIFIERS}(?:"
    r"(?:def|function\*?|fun|fn|sub|func(?: \([^()]*\))?) +(?:self\.)?(?P<function>[\w$]+)"
    r"|(?:class|struct|enum|interface|trait|module|type) +(?P<type>\w+)(?! +\W*\w+ *[;=,(])"
    r"|(?:const|let|var) +(?P<arrow>[\w$]+)[^=]*= *(?:async *)?(?:function\b|(?:\([^()]*\)|\w+)[^=]{0,40}=>)"
    rf"|(?!{_CONTROL})(?:[\w:<>,&*\[\]]+[ *&]+){{0,6}}(?P<method>[\w$]+) *\([^;\"'`]*\)[\w :<>,|\[\]]*\{{\s*$"
    r")"
    r"|(?:#define +(?P<macro>\w+)|(?:export )?(?:(?:const|let|var) +)?(?P<value>[\w$]+) *(?::[^=]+)?=(?!=))"
)
_GUESSED_KINDS: dict[str, Kind] = {"type": "type", "macro": "value", "value": "value"}
_HEADING = re.compile(r"(#{1,6}) +(.+)")
_UNDERLINE = re.compile(r"([=~^*#-])\1{2,}\s*")


@frozen
class Definition:
    """A function, a type, a value or a section, and the lines that it covers.

    Lines count from 1. `first` has the name, `top` begins its comments and decorators, and `last` is included.

    `owner` names the type, object or function that it is in. A member is reached through its owner, as `cart.total` is.
    `bases` are what a type extends or implements; a method has those of its `impl` block or anonymous class.
    """

    name: str
    kind: Kind
    first: int
    last: int
    top: int
    owner: str = ""
    is_member: bool = False
    bases: tuple[str, ...] = ()

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def is_local(self) -> bool:
        """Whether it can be seen only inside the function that defines it."""
        return bool(self.owner) and not self.is_member

    def holds(self, line: int) -> bool:
        return self.top <= line <= self.last


def is_source(path: PurePath) -> bool:
    """Tell whether a file is source code, in a language that wisp parses or not."""
    return language_of(path) is not None or path.suffix.lower() in _UNPARSED_SOURCE


def is_prose(path: PurePath) -> bool:
    return path.suffix.lower() in _PROSE


def is_hand_written(path: PurePath) -> bool:
    return is_source(path) or is_prose(path)


def is_a_fence(line: str) -> bool:
    """Whether a line of Markdown opens or closes a block of code. In a list, such a line is indented."""
    return line.lstrip().startswith("```") and "`" not in line.strip().lstrip("`")


def definitions(path: PurePath, lines: Sequence[str]) -> list[Definition]:
    """Return the definitions of one file in its order, so that each comes before those inside it."""
    if language := language_of(path):
        return parsed_definitions(language.matches(language.parse(as_source("\n".join(lines)))))
    if is_prose(path):
        return _sections(lines, has_hashes=path.suffix.lower() != ".rst")
    if is_source(path):
        return _guessed_definitions(lines)
    return []


def innermost(found: Iterable[Definition], line: int) -> Definition | None:
    """Return the smallest of a file's definitions that holds `line`."""
    holders = [one for one in found if one.holds(line)]
    return holders[-1] if holders else None


def type_name(written: str) -> str:
    """Return the bare name of a type as it is written: `Cart` for `*shop.Cart[T]` and for `&'a mut Cart<T>`."""
    words = re.findall(r"[\w$]+", re.split(r"[<(]|(?<=\w)\[", written.removesuffix(".prototype"))[0])
    return str(words[-1]) if words else ""


@define
class _Captured:
    """Everything that the patterns of a query have captured for one name."""

    node: "Node"
    name: "Node"
    kind: str
    owner: str | None = None
    bases: list[str] = field(factory=list)


def parsed_definitions(matches: Iterable[Captures]) -> list[Definition]:
    """Return the definitions among the matches of a language's queries."""
    found = []
    around: list[_Captured] = []
    for one in _captured(matches):
        while around and around[-1].node.end_byte < one.node.end_byte:
            around.pop()
        outer = next((each for each in reversed(around) if _can_own(each) and each.node != one.node), None)
        if one.kind == "value" and _is_local(one.node, outer):
            continue
        if one.owner == "this":  # Such as `this.close = () => …`, in a class or in a constructor function.
            type_ = next((each for each in reversed(around) if each.kind == "type"), outer)
            one.owner = (type_.owner or text_of(type_.name)) if type_ else ""
        around.append(one)
        if one.kind != "extension":
            found.append(_definition(one, outer))
    return found


def _captured(matches: Iterable[Captures]) -> list[_Captured]:
    """Merge the matches for each name, outer ones first. A variable that only holds an import is left out."""
    by_name: dict[int, _Captured] = {}
    imported = set()
    for captures in matches:
        if "alias" in captures:
            imported.add(captures["alias"][0].start_byte)
        kind = next((kind for kind in _KINDS if kind in captures), None)
        if not kind:
            continue
        name = captures["name"][0]
        one = by_name.setdefault(name.start_byte, _Captured(captures[kind][0], name, kind))
        one.kind = min(one.kind, kind, key=_KINDS.index)
        one.bases += [type_name(text_of(base)) for base in captures.get("base", ())]
        if "owner" in captures:
            one.owner = type_name(text_of(captures["owner"][0]))
    kept = [one for start, one in by_name.items() if start not in imported]
    return sorted(kept, key=lambda one: (one.node.start_byte, -one.node.end_byte))


def _can_own(outer: _Captured) -> bool:
    """Tell whether what is inside belongs to it. That is not so for a test's block, or for a C `typedef`."""
    return outer.kind != "section" and outer.node.type != "type_definition"


def _is_local(value: "Node", outer: _Captured | None) -> bool:
    if outer:
        return outer.kind in ("function", "value")
    parent = value.parent
    while parent and parent.type not in _FUNCTION_BODIES:
        parent = parent.parent
    return parent is not None


def _definition(one: _Captured, outer: _Captured | None) -> Definition:
    whole = _whole(one.node)
    owner, bases = one.owner or "", one.bases
    is_member = one.name.type in _MEMBER_NAMES
    if outer and one.owner is None and one.kind != "section":
        owner = type_name(text_of(outer.name))
        is_member = is_member or outer.kind in ("type", "extension")
        if outer.kind == "extension":
            bases = outer.bases
    kind: Kind = next(kind for kind in _DEFINITION_KINDS if kind == one.kind)
    first = first_line(one.name)
    return Definition(text_of(one.name), kind, first, last_line(whole), top_line(whole), owner, is_member, tuple(bases))


def _whole(node: "Node") -> "Node":
    """Return `node` with its wrappers, unless they hold other definitions of its kind too."""
    while (parent := node.parent) and _WRAPPERS.fullmatch(parent.type):
        if sum(child.type == node.type for child in parent.named_children) > 1:
            break
        node = parent
    return node


def top_line(node: "Node") -> int:
    """Return the first line of the comments and attributes right above `node`."""
    top = first_line(node)
    before = _previous(node)
    while before and _LEADING.fullmatch(before.type):
        earlier = _previous(before)
        blank_lines = top - last_line(before) - 1
        # A blank line may follow a doc comment, unless that opens the file and so is about all of it.
        is_a_doc_comment = earlier and text_of(before).startswith("/**")
        is_apart = blank_lines > (1 if is_a_doc_comment else 0)
        ends_a_line_of_code = earlier and last_line(earlier) == first_line(before)
        if is_apart or ends_a_line_of_code or text_of(before).startswith(("#!", "//!")):
            break
        top, before = first_line(before), earlier
    return top


def _previous(node: "Node") -> "Node | None":
    """Return the node before. A comment above the first statement of a Python block stands outside that block."""
    if not node.prev_sibling and node.parent and node.parent.type == "block":
        return node.parent.prev_sibling
    before = node.prev_sibling
    if before and before.type == "\n":
        return before.prev_sibling
    return before


def _guessed_definitions(lines: Sequence[str]) -> list[Definition]:
    found = []
    for at, line in enumerate(lines):
        if len(line) > _LONGEST_LINE:
            continue
        if line.endswith(")") and at + 1 < len(lines) and lines[at + 1].strip() == "{":
            line += " {"
        match = _DEFINITION.match(line)
        if match and match.lastgroup:
            kind = _GUESSED_KINDS.get(match.lastgroup, "function")
            found.append(Definition(match[match.lastgroup], kind, at + 1, _end(lines, at) + 1, at + 1))
    return found


def _end(lines: Sequence[str], start: int) -> int:
    """Return the index of a definition's last line: all that is indented under it, and the bracket that closes it."""
    depth = _indent(lines[start])
    last = start
    quotes = lines[start].count('"""')  # While this is odd, the lines are inside a long string.
    for at in range(start + 1, len(lines)):
        text = lines[at].strip()
        if text and (quotes % 2 or _indent(lines[at]) > depth):
            last, quotes = at, quotes + text.count('"""')
        elif _indent(lines[at]) == depth and (text.startswith(("{", "}", ")", "]")) or text == "end"):
            last = at
            if not text.endswith(("{", ":", "(", "[")):
                break
        elif text and not text.startswith("#"):  # A comment or a directive may stand at the margin.
            break
    return last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _sections(lines: Sequence[str], has_hashes: bool) -> list[Definition]:
    """Return a section for each heading, marked by hashes or underlined, with the text up to the next."""
    headings = []
    fenced = False
    for number, (line, below) in enumerate(pairwise([*lines, ""]), 1):
        if is_a_fence(line):
            fenced = not fenced
        if fenced:
            continue
        if has_hashes and (heading := _HEADING.match(line)):
            headings.append((number, heading[2].strip()))
        elif line[:1].strip() and not _UNDERLINE.fullmatch(line) and _UNDERLINE.fullmatch(below):
            headings.append((number, line.strip()))
    ends = [number - 1 for number, _ in headings[1:]] + [len(lines)]
    pairs = zip(headings, ends, strict=False)
    return [Definition(title, "section", first, last, first) for (first, title), last in pairs]
