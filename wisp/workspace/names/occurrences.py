"""Find the places where a file writes a name, and tell what the syntax alone says of each."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from attrs import frozen
from tree_sitter import Node

from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.definitions import Definition
from wisp.workspace.languages import Language, ancestors, as_source, first_line, text_of

_NAME_BYTE = rb"[\w$\x80-\xff]"
# What follows a name that is called: `(`, perhaps after `?.`, type arguments or a Rust macro's `!`.
_CALL = re.compile(rb"\s*(?:\?\.|::<[^()]*>|<[\w\s,.]*>|!)?\(")
_JSX_TAGS = frozenset({"jsx_opening_element", "jsx_self_closing_element"})
_KEY_PARENTS = frozenset({"keyword_argument", "field_initializer", "field_pattern", "element_value_pair"})
_KEY_TYPES = frozenset({"property_identifier", "field_identifier", "statement_identifier", "label_name"})


@frozen(slots=False)
class ParsedFile:
    """A source file with its syntax tree, which is made when it is first needed."""

    file: SourceFile
    language: Language

    @cached_property
    def source(self) -> bytes:
        return as_source(self.file.text)

    @cached_property
    def root(self) -> Node:
        return self.language.parse(self.source)

    def occurrences(self, name: str) -> Iterator["Occurrence"]:
        """Yield each place that has `name` as a whole word, in code, in a string or in a comment."""
        whole_word = rb"(?<!%b)%b(?!%b)" % (_NAME_BYTE, re.escape(as_source(name)), _NAME_BYTE)
        for found in re.finditer(whole_word, self.source):
            node = self.root.descendant_for_byte_range(*found.span())
            if node and node.is_named:  # A keyword's node has no name.
                yield Occurrence(self, name, found.start(), node)

    def at(self, node: Node) -> "Occurrence":
        """Return the occurrence that is this node."""
        return Occurrence(self, text_of(node), node.start_byte, node)

    def at_offset(self, offset: int, text: str) -> "Occurrence":
        """Return the occurrence of `text` that starts so many characters into the file."""
        start = len(as_source(self.file.text[:offset]))
        node = self.root.descendant_for_byte_range(start, start + len(as_source(text)))
        return Occurrence(self, text, start, node or self.root)

    def node_on(self, line: int) -> Node:
        """Return the first token of a line."""
        text = self.file.lines[line - 1]
        row, column = line - 1, len(text) - len(text.lstrip())
        return self.root.descendant_for_point_range((row, column), (row, column + 1)) or self.root

    def symbol_at(self, name: str, line: int) -> Symbol | None:
        """Return the definition on the map whose name is written on that line."""
        for definition in self.file.definitions:
            if definition.first == line and definition.name == name and definition.kind != "section":
                return Symbol(self.file, definition)
        return None

    def variable(self, name: str, line: int, owner: str, is_member: bool = False) -> Symbol:
        """Make a symbol for what is not on the map, such as a parameter or an attribute that a method sets."""
        return Symbol(self.file, Definition(name, "value", line, line, line, owner, is_member))


@frozen(slots=False)
class Occurrence:
    """One place where a name is written.

    `start` is its offset in the parsed source. `node` is the name itself, or the string or comment that holds it.
    """

    parsed: ParsedFile
    name: str
    start: int
    node: Node

    @cached_property
    def line(self) -> int:
        return first_line(self.node) + self.parsed.source.count(b"\n", self.node.start_byte, self.start)

    @cached_property
    def before(self) -> str:
        """The text of its line that comes before it."""
        source = self.parsed.source
        return source[source.rfind(b"\n", 0, self.start) + 1 : self.start].decode()

    @property
    def parent_type(self) -> str:
        return self.node.parent.type if self.node.parent else ""

    def is_followed_by(self, *texts: bytes) -> bool:
        return self.parsed.source.startswith(texts, self.start + len(as_source(self.name)))

    @property
    def setting(self) -> Literal["code", "string", "comment"]:
        """Whether the name is part of the code, of a string or of a comment."""
        kind = self.node.type
        if "comment" in kind or kind == "jsx_text":
            return "comment"
        if kind == "preproc_arg":  # The body of a C macro is not parsed, so its quotes are counted.
            return "string" if self.before.count('"') % 2 else "code"
        if "identifier" in kind or (text_of(self.node) == self.name and "string" not in kind):
            return "code"
        return "string"

    @property
    def is_in_a_string_literal(self) -> bool:
        return "string" in self.node.type or "string" in self.parent_type

    @property
    def is_in_a_docstring(self) -> bool:
        """Whether it is in a Python string that is a statement by itself."""
        string = self.inside("string")
        if self.parsed.language.family != "python" or not string or not string.parent:
            return False
        return string.parent.type == "expression_statement"

    @property
    def is_called(self) -> bool:
        end = self.start + len(as_source(self.name))
        return bool(_CALL.match(self.parsed.source, end)) or self.parent_type in _JSX_TAGS

    @property
    def is_imported(self) -> bool:
        """Whether it is part of an import statement."""
        return any(one.first <= self.line <= one.last for one in self.parsed.file.imports) and not self.is_called

    @cached_property
    def dot(self) -> Node | None:
        """The `.`, `->` or `::` before it, if there is one."""
        before = _token_before(self.node)
        if before and text_of(before) in self.parsed.language.member_operators:
            return before
        return None

    @property
    def follows_a_dot(self) -> bool:
        if self.node.type == "preproc_arg":
            return self.before.endswith((".", "->"))
        return self.dot is not None

    @property
    def is_in_a_path(self) -> bool:
        """Whether it follows `::`."""
        return self.dot is not None and self.dot.type == "::"

    @property
    def receiver(self) -> Node | None:
        """The expression before the dot, such as `cart` in `cart.total`."""
        return _token_before(self.dot) if self.dot else None

    @property
    def is_key(self) -> bool:
        """Whether it labels a value, as in `f(name=1)` and `{name: 1}`."""
        parent = self.node.parent
        if not parent or self.dot:
            return False
        if parent.type == "literal_element":
            return bool(parent.next_sibling and parent.next_sibling.type == ":")
        return self.node.type in _KEY_TYPES or (parent.type in _KEY_PARENTS and parent.child(0) == self.node)

    @property
    def is_shorthand(self) -> bool:
        """Whether it is a key and a variable at once, as in `{name}`."""
        return self.node.type.startswith("shorthand_") or self.parent_type == "shorthand_field_initializer"

    @property
    def is_conditional(self) -> bool:
        """Whether it is under an `#if` in C, other than the guard around a whole header."""
        conditions = [node for node in ancestors(self.node) if node.type in ("preproc_if", "preproc_ifdef")]
        # `extern "C" {` is opened under one `#ifdef` and closed under another, which the parser takes for one.
        conditions = [node for node in conditions if "__cplusplus" not in text_of(node).partition("\n")[0]]
        guards = 1 if self.parsed.file.path.endswith(".h") else 0
        return len(conditions) > guards

    @property
    def statement_so_far(self) -> str:
        """The text of its Python statement that comes before it, or else that of its line."""
        statement = self.inside("expression_statement", "return_statement", "assert_statement", "with_clause")
        if not statement:
            return self.before
        return self.parsed.source[statement.start_byte : self.start].decode()

    def inside(self, *types: str) -> Node | None:
        """Return the innermost node around it that has one of these types."""
        return next((node for node in ancestors(self.node) if node.type in types), None)


def _token_before(node: Node) -> Node | None:
    before = node.prev_sibling
    while before and "comment" in before.type:
        before = before.prev_sibling
    return before
