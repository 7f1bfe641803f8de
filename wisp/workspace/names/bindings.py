"""Find a file's variables and parameters, each with its scope and with what is known of its type.

They come from the query `resources/queries/NAME.bindings.scm`. `docs/architecture.md` lists its captures.
"""

from collections.abc import Iterator

from attrs import evolve, frozen
from tree_sitter import Node

from wisp.workspace.languages import Captures, ancestors, text_of
from wisp.workspace.names.occurrences import ParsedFile

# The captures that bind a name.
_BINDERS = ("variable", "parameter", "hoisted", "function", "member")
_NAME_NODES = frozenset({"identifier", "shorthand_property_identifier_pattern", "shorthand_field_identifier"})
# The fields of a pattern that use names and bind none, such as the default in `{a = b}`.
_FIELDS_THAT_BIND_NOTHING = frozenset({"type", "right", "key", "size", "parameters", "path"})


@frozen
class Binding:
    """One variable, parameter or member.

    It is visible within `scope`, from the offset `start` on. A member has no scope, and nor has a name at the top of
    its file. `declared` is its type as written, or a function's return type, and `assigned` is its first value.
    """

    name: Node
    scope: Node | None
    start: int
    declared: Node | None
    assigned: Node | None
    is_member: bool

    def is_visible_at(self, offset: int) -> bool:
        if self.scope is None:
            return False
        return self.start <= offset < self.scope.end_byte or self.name.start_byte == offset


class Bindings:
    """All the bindings of one file."""

    def __init__(self, parsed: ParsedFile) -> None:
        self._family = parsed.language.family
        matches = list(parsed.language.matches(parsed.root, ".bindings.scm"))
        self._functions = {node.id for captures in matches for node in captures.get("function_scope", ())}
        self._blocks = {node.id for captures in matches for node in captures.get("block_scope", ())}

        # Several patterns may capture one name, each with a part of what is known of it.
        self._by_start: dict[int, Binding] = {}
        for captures in matches:
            for binding in self._bindings_in(captures):
                known = self._by_start.get(binding.name.start_byte, binding)
                self._by_start[binding.name.start_byte] = evolve(
                    known, declared=known.declared or binding.declared, assigned=known.assigned or binding.assigned
                )
        self._by_name: dict[str, list[Binding]] = {}
        for binding in self._by_start.values():
            self._by_name.setdefault(text_of(binding.name), []).append(binding)

    def named(self, name: str) -> list[Binding]:
        return self._by_name.get(name, [])

    def made_at(self, offset: int) -> Binding | None:
        """Return the binding whose name starts at `offset`."""
        return self._by_start.get(offset)

    def local(self, name: str, offset: int) -> Binding | None:
        """Return the local variable or parameter that the name at `offset` means: the innermost, then the latest."""

        def depth(binding: Binding) -> tuple[int, int]:
            assert binding.scope
            return binding.scope.start_byte, binding.name.start_byte

        return max((one for one in self.named(name) if one.is_visible_at(offset)), key=depth, default=None)

    def _bindings_in(self, captures: Captures) -> Iterator[Binding]:
        binder = next((binder for binder in _BINDERS if binder in captures), None)
        if binder is None:
            return
        pattern = captures[binder][0]
        scope = self._scope_of(pattern, binder)
        start = max(node.end_byte for nodes in captures.values() for node in nodes)
        if scope and self._family == "js":  # There a variable hides an outer one in the whole of its scope.
            start = scope.start_byte

        names = [pattern]
        declared, assigned = _first(captures, "declared"), _first(captures, "assigned")
        if pattern.named_children:  # The type and the value are the whole pattern's, and say nothing of its parts.
            names, declared, assigned = list(_names_in(pattern)), None, None
        for name in names:
            # In a Rust pattern, a capital marks a constant or a variant, which is matched and not bound.
            if self._family == "rust" and binder != "member" and text_of(name)[:1].isupper():
                continue
            yield Binding(name, scope, start, declared, assigned, binder == "member")

    def _scope_of(self, pattern: Node, binder: str) -> Node | None:
        if binder == "member":
            return None
        around = list(ancestors(pattern))
        if binder == "function":  # Its name belongs to what is around it, not to itself.
            around = around[1:]
        for node in around:
            if binder == "parameter" and self._family == "c" and node.type in ("declaration", "field_declaration"):
                break  # A prototype's parameter is visible nowhere.
            if node.id in self._functions or (node.id in self._blocks and binder != "hoisted"):
                return node
        return pattern if binder == "parameter" else None


def _first(captures: Captures, name: str) -> Node | None:
    return captures[name][0] if name in captures else None


def _names_in(pattern: Node) -> Iterator[Node]:
    """Yield the names that a pattern such as `{a, b: [c]}` binds."""
    if pattern.type in _NAME_NODES:
        yield pattern
        return
    if pattern.type.startswith("scoped_"):
        return
    for index, child in enumerate(pattern.children):
        field = pattern.field_name_for_child(index)
        is_an_initial_value = field == "value" and pattern.type == "init_declarator"
        if field not in _FIELDS_THAT_BIND_NOTHING and not is_an_initial_value:
            yield from _names_in(child)
