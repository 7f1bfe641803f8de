"""Work out what a name means in any language but Python, from scopes, imports and the types that are written down.

It infers no more than a reader sees at a glance. Where that is not enough, the meaning is None: it never guesses.
"""

import re

from attrs import evolve, frozen
from tree_sitter import Node

from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.imports import EVERYTHING, Import
from wisp.workspace.languages import first_line, text_of
from wisp.workspace.names.bindings import Binding, Bindings
from wisp.workspace.names.lookup import Lookup, Meaning, package_of
from wisp.workspace.names.occurrences import Occurrence, ParsedFile
from wisp.workspace.names.script_exports import is_exported_object

# How many steps of inference may lead to one answer. Definitions can refer to each other in a circle.
_DEEPEST = 12
_SELF = frozenset({"this", "self", "Self"})
_CALLS = frozenset({"call_expression", "method_invocation"})
# The node types, in all the grammars, of expressions that state their own type, and of dotted names.
_STATES_ITS_TYPE = re.compile(
    r"(?:new|object_creation|struct|cast|type_assertion|type_conversion)_expression|composite_literal"
)
_DOTTED_NAME = re.compile(r"(?:member|selector|field)_expression|field_access|scoped_\w*identifier|qualified_type")
# Nodes that wrap a value or a type and leave its members as they are, such as `&cart` and `*Cart`.
_AROUND_A_VALUE = re.compile(r"(?:parenthesized|unary|reference|await|non_null)_expression|generic_function")
_AROUND_A_TYPE = re.compile(
    r"(?:pointer|reference|generic|dynamic|abstract|parenthesized)_type|type_annotation|parameter_(?:list|declaration)"
)
_BUILT_IN = re.compile(
    r"(?:\w*string|array|regex|number|template)(?:_literal|_string|_expression)?"
    r"|(?:array|slice|map|channel|primitive|integral|boolean|floating_point)_type"
)
# Generic types that have the members of their argument, and those whose members cannot be told from it.
_POINTERS = frozenset({"Box", "Rc", "Arc", "Readonly", "Partial", "Required", "InstanceType"})
_COMPUTED_TYPES = frozenset({"Exclude", "Extract", "Omit", "Pick", "NonNullable", "ReturnType", "Awaited", "Record"})
_GLOBALS = re.compile(r"console|process|document|[A-Z]\w\w+")


@frozen
class _Value:
    """What is known of an expression: it is the module made of `files`, or it has one of the `types`.

    With neither, it is from outside the project.
    """

    files: tuple[SourceFile, ...] = ()
    types: tuple[Symbol, ...] = ()


_FOREIGN = _Value()


class Scopes:
    """Resolves names. To resolve `a.b`, it works out what `a` is, as a `_Value`, and looks for `b` in that."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._bindings: dict[str, Bindings] = {}

    def meaning(self, here: Occurrence, depth: int = 0) -> Meaning:
        """Return the definitions that a name in code means."""
        if depth > _DEEPEST:
            return None
        if defined := self._defined_at(here):
            return defined
        if imported := self._imported_at(here):
            return self._lookup.imported(here.parsed.file, imported) or self._in_inline_module(here, imported)
        if here.follows_a_dot:
            return self._member(self._value(here.parsed, here.receiver, depth + 1), here)
        if here.is_key:
            return self.as_a_key(here, depth)
        return self._bare_name(here)

    def _bindings_of(self, parsed: ParsedFile) -> Bindings:
        if parsed.file.path not in self._bindings:
            self._bindings[parsed.file.path] = Bindings(parsed)
        return self._bindings[parsed.file.path]

    def _defined_at(self, here: Occurrence) -> Meaning:
        """Return the member that is being defined here. Any other definition is found by scope, like a use of it."""
        symbol = here.parsed.symbol_at(here.name, here.line)
        parent = here.node.parent
        if not parent:
            return None
        is_a_name = here.node in (*parent.children_by_field_name("name"), parent.child_by_field_name("key"))
        if symbol and symbol.definition.is_member and is_a_name and not here.dot and parent.type not in _CALLS:
            return self._with_its_class(symbol)
        if symbol and not symbol.definition.is_member and is_a_name and parent.type.endswith(("_item", "_spec")):
            return [symbol]
        binding = self._bindings_of(here.parsed).made_at(here.start)
        if binding and binding.is_member and not here.dot and not symbol:
            return [here.parsed.variable(here.name, here.line, f"line {here.line}", is_member=True)]
        return None

    def _with_its_class(self, symbol: Symbol) -> list[Symbol]:
        """Return the class in place of a Java constructor, which has the class's name."""
        if symbol.file.family == "java" and symbol.definition.name == symbol.definition.owner:
            return self._lookup.owner_of(symbol)
        return [symbol]

    def _imported_at(self, here: Occurrence) -> Import | None:
        """Return the import that brings in this very occurrence of the name."""
        if not here.parsed.language.imports_bind_names or not here.is_imported or here.is_followed_by(b"::", b"."):
            return None
        for one in here.parsed.file.imports:
            if one.first <= here.line <= one.last and here.name in (one.name, one.alias):
                return one
        return None

    def _in_inline_module(self, here: Occurrence, imported: Import) -> Meaning:
        """Resolve an import in Rust's `mod tests { … }`, where `super` is the file itself."""
        if imported.module == "super" and here.inside("mod_item"):
            return self._lookup.in_file(here.parsed.file, imported.name)
        return self._lookup.imported(here.parsed.file, imported)

    def _bare_name(self, here: Occurrence) -> Meaning:
        """Resolve a name with no receiver: as a variable, then in each definition around it, then in its file."""
        file = here.parsed.file
        if binding := self._local(here):
            return self._variable(here, binding)
        for around in reversed([one for one in file.definitions if one.holds(here.line)]):
            if around.kind == "type" and not here.parsed.language.members_need_a_receiver:
                members = _of_its_sort(self._lookup.members(Symbol(file, around), here.name), here)
                found = [each for member in members for each in self._with_its_class(member)]
            else:
                inner = [one for one in file.definitions if around.holds(one.first) and one.owner == around.name]
                found = [Symbol(file, one) for one in inner if one.name == here.name and not one.is_member]
            if found:
                return found
        return self._lookup.in_file(file, here.name)

    def _variable(self, here: Occurrence, binding: Binding) -> Meaning:
        """Return the symbol for a local name, which may be an import or a function on the map."""
        assert binding.scope
        parsed, line = here.parsed, first_line(binding.name)
        if imported := _import_that_makes(binding, parsed.file):
            return self._lookup.imported(parsed.file, imported)
        symbol = parsed.symbol_at(here.name, line)
        if symbol and "parameter" not in parsed.at(binding.name).parent_type:
            return [symbol]
        return [parsed.variable(here.name, line, f"scope at {binding.scope.start_byte}")]

    def _local(self, here: Occurrence) -> Binding | None:
        if here.parsed.file.family == "java" and (here.is_called or here.node.type == "type_identifier"):
            return None
        return self._bindings_of(here.parsed).local(here.name, here.start)

    def as_a_key(self, here: Occurrence, depth: int = 0) -> Meaning:
        """Return the member that a key in a literal or a pattern names."""
        literal = here.inside("object", "composite_literal", "struct_expression", "struct_pattern", "object_pattern")
        if literal and literal.type == "object":
            if is_exported_object(literal):
                return self._lookup.exported([here.parsed.file], here.name)
            return None
        written = literal and (literal.child_by_field_name("type") or literal.child_by_field_name("name"))
        value = self._of_type(here.parsed, written, depth + 1)
        if literal and literal.type == "composite_literal" and not (value and value.types):
            # The key of a map is a plain name, and a struct inside a slice need not say its type.
            if written and written.type == "map_type":
                return self._bare_name(here)
            return None
        return self._member(value, here)

    def _member(self, value: _Value | None, here: Occurrence) -> Meaning:
        """Return what the name means as a member of `value`."""
        if value is None:
            return None
        if value == _FOREIGN:
            if here.parsed.file.family == "rust" and self._extends_foreign_types(here):
                return None  # A trait of the project can add a method to a foreign type.
            return []
        found = self._lookup.exported(list(value.files), here.name)
        if found is not None:
            return found
        members = [member for type_ in value.types for member in self._lookup.members(type_, here.name)]
        return _of_its_sort(members, here) or self._set_on_this(value, here)

    def _extends_foreign_types(self, here: Occurrence) -> bool:
        named = self._lookup.named(here.name, here.parsed.file)
        return any(one.definition.is_member and not self._lookup.owner_of(one) for one in named)

    def _set_on_this(self, value: _Value, here: Occurrence) -> Meaning:
        """Find a member that is not on the map: `this.name = …` in JavaScript, or a variant of an enum."""
        for type_ in value.types:
            parsed = self._lookup.parsed(type_.file)
            for binding in self._bindings_of(parsed).named(here.name):
                line = first_line(binding.name)
                if binding.is_member and type_.definition.holds(line) and not parsed.symbol_at(here.name, line):
                    owner = type_.definition.name if parsed.file.family == "js" else f"line {line}"
                    return [parsed.variable(here.name, line, owner, is_member=True)]
        return None

    def _value(self, parsed: ParsedFile, node: Node | None, depth: int) -> _Value | None:
        """Work out what an expression is, as far as its members go."""
        if node is None or depth > _DEEPEST:
            return None
        text = text_of(node)
        if text in _SELF or (text == "super" and parsed.file.family != "rust"):
            return self._self(parsed, node)
        if parsed.file.family == "js" and text in ("exports", "module.exports"):
            return _Value((parsed.file,))
        if _BUILT_IN.fullmatch(node.type):
            return _FOREIGN
        if _STATES_ITS_TYPE.fullmatch(node.type):
            written = next(filter(None, map(node.child_by_field_name, ("type", "constructor", "name"))), None)
            return self._of_type(parsed, written, depth + 1)
        if _AROUND_A_VALUE.fullmatch(node.type):
            inner = [child for child in node.named_children if child.type != "mutable_specifier"]
            return self._value(parsed, inner[0], depth + 1)
        if node.type in _CALLS:
            return self._result(parsed, node, depth)
        if module := self._module(parsed, node):
            return module
        name = _last_name(node)
        if name and text_of(name) == "prototype" and node.children:
            return self._value(parsed, node.child(0), depth + 1)
        return self._named_value(parsed.at(name), depth) if name else None

    def _self(self, parsed: ParsedFile, node: Node) -> _Value | None:
        """Work out what `this`, `self` or `super` is."""
        if text_of(node) == "self" and node.next_sibling and node.next_sibling.type == "::":
            return _Value((parsed.file,))
        # In JavaScript a callback that is written with `function` has a `this` of its own.
        if function := parsed.at(node).inside("function_expression", "method_definition"):
            named = parsed.file.definition_at(first_line(function))
            if function.type == "function_expression" and (not named or named.first != first_line(function)):
                return None
        for around in reversed([one for one in parsed.file.definitions if one.holds(first_line(node))]):
            symbol = Symbol(parsed.file, around)
            is_a_constructor = parsed.file.family == "js" and around.name[:1].isupper()
            if around.kind == "type" or (is_a_constructor and not around.is_member):
                types = [symbol]
            elif around.is_member:
                types = self._lookup.owner_of(symbol)
            else:
                continue
            if text_of(node) == "super":
                types = [base for type_ in types for base in self._lookup.bases_of(type_)]
                return _Value(types=tuple(types))
            return _Value(types=tuple(types)) if types else None
        return None

    def _module(self, parsed: ParsedFile, node: Node) -> _Value | None:
        """Return the module that a name or a path stands for, if it is one."""
        file, text = parsed.file, text_of(node)
        if not re.fullmatch(r"[\w$]+(?:::\w+)*|[a-z]\w*(?:\.[a-z]\w*)+", text):
            return None
        if file.family == "rust":
            return self._rust_module(parsed, node)
        if file.family == "java":
            if "." not in text:
                return None
            files = self._lookup.files_of(file, Import(text, EVERYTHING))
            return _Value(tuple(files)) if files else None
        binding = self._bindings_of(parsed).local(text, node.start_byte)
        imports = [_import_that_makes(binding, file)] if binding else file.imports
        for imported in imports:
            if imported and imported.name in ("", "default") and text in self._names_of(file, imported):
                return self._whole_module(file, imported)
        return None

    def _names_of(self, file: SourceFile, imported: Import) -> list[str]:
        """Return what the file may call a module that it imports. A Go package need not be named as its folder is."""
        if file.family != "go" or imported.alias:
            return [imported.alias]
        return [package_of(one) for one in self._lookup.files_of(file, imported)] or [imported.bound]

    def _whole_module(self, file: SourceFile, imported: Import) -> _Value | None:
        default = self._lookup.imported(file, imported)
        files = self._lookup.files_of(file, imported)
        if not files and default is None:
            return None
        return _Value(tuple(files), tuple(default or ()))

    def _rust_module(self, parsed: ParsedFile, node: Node) -> _Value | None:
        if not (node.next_sibling and node.next_sibling.type == "::"):
            return None
        parts = text_of(node).split("::")
        if parts == ["super"] and parsed.at(node).inside("mod_item"):
            return _Value((parsed.file,))
        if parts[-1][:1].isupper():
            return None
        for imported in parsed.file.imports:
            if imported.bound == parts[0] and imported.name:
                parts[:1] = [*imported.module.split("::"), imported.name]
                break
        files = self._lookup.files_of(parsed.file, Import("::".join(parts)))
        if files:
            return _Value(tuple(files))
        return _FOREIGN if parts[0] in ("std", "core", "alloc") else None

    def _result(self, parsed: ParsedFile, call: Node, depth: int) -> _Value | None:
        """Work out what a call returns."""
        callee = call.child_by_field_name("function") or call.child_by_field_name("name")
        name = _last_name(callee) if callee else None
        if not name:
            return None
        if text_of(name) == "require":
            wanted = [one for one in parsed.file.imports if one.first <= first_line(call) <= one.last]
            wanted = [one for one in wanted if one.module in text_of(call)]
            return self._whole_module(parsed.file, evolve(wanted[0], name="")) if wanted else None
        if parsed.file.family == "go" and text_of(name) == "new":
            arguments = call.child_by_field_name("arguments")
            return self._of_type(parsed, arguments and arguments.named_child(0), depth + 1)
        called = self.meaning(parsed.at(name), depth + 1)
        if called == [] and parsed.file.family == "go":
            return _FOREIGN  # Elsewhere a foreign function often hands back what it was given.
        if not called or called[0].definition.kind != "function":
            return None
        return self._typed(called[0], depth)

    def _named_value(self, here: Occurrence, depth: int) -> _Value | None:
        """Work out what the variable, field or type of that name is."""
        if here.parent_type == "token_tree" and here.dot:
            return None  # In the arguments of a Rust macro, only the tokens are known.
        binding = None if here.dot else self._local(here)
        if binding and not _import_that_makes(binding, here.parsed.file):
            if value := self._of_binding(here.parsed, binding, depth):
                return value
            symbol = here.parsed.symbol_at(here.name, first_line(binding.name))
            return _Value(types=(symbol,)) if symbol else None
        found = self.meaning(here, depth + 1)
        if found is None:
            is_global = not here.dot and _GLOBALS.fullmatch(here.name) and not self._lookup.code.named(here.name)
            return _FOREIGN if is_global else None
        is_javascript = here.parsed.file.family == "js"
        if not found:
            # A JavaScript library's object may hold one of the project's.
            return None if here.dot and is_javascript else _FOREIGN
        if found[0].definition.kind != "value":
            return _Value(types=tuple(found))
        typed = self._typed(found[0], depth)
        if is_javascript:  # Any object may be given members of its own.
            typed = typed or _Value()
            return _Value(typed.files, (*found, *typed.types))
        return typed

    def _typed(self, symbol: Symbol, depth: int) -> _Value | None:
        """Work out the type of a value, or of what a function returns."""
        parsed = self._lookup.parsed(symbol.file)
        for binding in self._bindings_of(parsed).named(symbol.definition.name):
            if first_line(binding.name) == symbol.definition.first:
                if symbol.definition.kind == "function":
                    return self._of_type(parsed, binding.declared, depth + 1)
                return self._of_binding(parsed, binding, depth)
        return None

    def _of_binding(self, parsed: ParsedFile, binding: Binding, depth: int) -> _Value | None:
        if binding.declared and text_of(binding.declared) != "var":
            return self._of_type(parsed, binding.declared, depth + 1)
        if parsed.file.family == "js" and _is_assigned_again(binding, parsed):
            return None
        return self._value(parsed, binding.assigned, depth + 1)

    def _of_type(self, parsed: ParsedFile, written: Node | None, depth: int) -> _Value | None:
        """Work out what a value is, given its type as it is written."""
        while written and _AROUND_A_TYPE.fullmatch(written.type):
            inner = [child for child in written.named_children if child.type not in ("lifetime", "mutable_specifier")]
            if written.type == "generic_type" and text_of(inner[0]) in _POINTERS:
                inner = inner[-1].named_children
            elif written.type == "generic_type" and text_of(inner[0]) in _COMPUTED_TYPES:
                return None
            if written.type == "parameter_declaration":  # Go's named result, as in `(cart *Cart)`.
                written = written.child_by_field_name("type")
            else:
                written = inner[0] if inner else None
        if not written:
            return None
        if _BUILT_IN.fullmatch(written.type) or text_of(written) in ("string", "number", "error"):
            return _FOREIGN
        if text_of(written) in _SELF:
            return self._self(parsed, written)
        name = _last_name(written)
        if not name:
            return None
        found = self.meaning(parsed.at(name), depth + 1)
        if found is not None:
            return _Value(types=tuple(found))
        may_be_a_type_parameter = len(text_of(name)) <= 2
        if may_be_a_type_parameter or self._lookup.code.named(text_of(name)):
            return None
        return _FOREIGN


def _last_name(node: Node) -> Node | None:
    """Return the node of `c` in `a.b.c`, or of a plain name."""
    if node.type == "generic_function":
        return _last_name(node.named_children[0])
    if _DOTTED_NAME.fullmatch(node.type):
        return node.named_children[-1]
    return node if node.type.endswith("identifier") else None


def _import_that_makes(binding: Binding, file: SourceFile) -> Import | None:
    """Return the `require` inside a function that a variable is set from."""
    line, name = first_line(binding.name), text_of(binding.name)
    return next((one for one in file.imports if one.first <= line <= one.last and name in (one.alias, one.name)), None)


def _is_assigned_again(binding: Binding, parsed: ParsedFile) -> bool:
    scope = text_of(binding.scope) if binding.scope else parsed.file.text
    return len(re.findall(rf"(?<![\w$]){re.escape(text_of(binding.name))}\s*=(?![=>])", scope)) > 1


def _of_its_sort(members: list[Symbol], here: Occurrence) -> list[Symbol]:
    """Keep the methods or the fields, whichever is meant, in a language where the two can share a name."""
    if not here.parsed.language.keeps_fields_apart:
        return members
    if here.is_in_a_path:
        return [one for one in members if one.definition.kind == "function"] or members
    if here.node.type == "type_identifier":
        return [one for one in members if one.definition.kind == "type"]
    return [one for one in members if (one.definition.kind == "function") == here.is_called]
