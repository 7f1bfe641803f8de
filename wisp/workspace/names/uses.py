"""Every use of one definition: those that are certain, and those that only have its name."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, Self

from attrs import frozen

from wisp.base.resources import resource_text
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.languages import language_of, text_of
from wisp.workspace.names.lookup import Lookup, Meaning, family_of
from wisp.workspace.names.occurrences import Occurrence
from wisp.workspace.names.overrides import among, is_same, kin_of
from wisp.workspace.names.python_names import PythonNames
from wisp.workspace.names.scopes import Scopes, is_exported_as_itself

_REFLECTION = re.compile(
    r"""(?:(?:[gs]et|has|del)attr|patch\.object|spyOn|stub|spy|get(?:Declared)?Method|MethodByName)\([^"']*["']$"""
)
# For each family: what a file that builds names must have, and the fixed start of such a name.
_BUILDS_A_NAME = {
    "python": ("getattr(", re.compile(r"""["'](\w+)(?:\{|%s|["']\s*\+)""")),
    "js": ("[", re.compile(r"""\[\s*["'`](\w+)(?:\$\{|["']\s*\+)""")),
    "c": ("##", re.compile(r"\b(\w+)\s*##")),
}
_SHORTEST_START = 3
_UNPARSED_KIN = {"c": (".cc", ".cpp", ".cxx", ".hpp", ".m"), "js": (".vue", ".svelte"), "java": (".kt", ".scala")}

_DECLARERS = ("function_declarator", "constructor_declaration", "function_expression")

Role = Literal["definition", "import", "call", "use"]


@frozen
class Use:
    """A use that is only `by_name` has a receiver of unknown type, and a name that nothing else in sight has."""

    at: Occurrence
    role: Role
    by_name: bool = False

    @property
    def file(self) -> SourceFile:
        return self.at.parsed.file


@frozen
class References:
    """`definitions` are those that must share a name: overloads, overrides and implementations.

    `mentions` are in comments and strings. `unread` are files that may use it, in a language that is not parsed.
    `contract` says why code outside the project may call it by this name, if it may.
    """

    symbol: Symbol
    definitions: tuple[Symbol, ...]
    sure: tuple[Use, ...]
    unsure: tuple[Use, ...]
    mentions: tuple[Occurrence, ...]
    unread: tuple[str, ...]
    contract: str


class Names:
    """Answers questions on the names in one map. It remembers what it has inferred, until its `with` block ends."""

    def __init__(self, code: CodeMap, checkpoint: Callable[[], None] = lambda: None) -> None:
        self.code, self.lookup = code, Lookup(code)
        self._checkpoint = checkpoint
        self._scopes = Scopes(self.lookup)
        self._meanings: dict[tuple[str, int], Meaning] = {}
        self._python = PythonNames(self.lookup)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._python.close()

    def occurrences(self, name: str, family: str | None = None) -> Iterator[Occurrence]:
        for file in self.code.mentioning(name):
            if file.language and family in (None, file.language.family):
                yield from self.lookup.parsed(file).occurrences(name)

    def meaning(self, here: Occurrence) -> Meaning:
        """What a name in code means."""
        self._checkpoint()
        key = here.parsed.file.path, here.start
        if key not in self._meanings:
            resolver = self._python if family_of(here.parsed.file) == "python" else self._scopes
            self._meanings[key] = resolver.meaning(here)
        return self._meanings[key]

    def variables(self, name: str) -> list[Symbol]:
        """The parameters, local variables and attributes of that name, which are not on the map."""
        found: list[Symbol] = []
        for here in self.occurrences(name):
            for symbol in (self.meaning(here) or []) if here.setting == "code" else ():
                if symbol.definition.name == name and not any(is_same(symbol, known) for known in found):
                    found.append(symbol)
        return found

    def references(self, symbol: Symbol) -> References:
        name, family = symbol.definition.name, family_of(symbol.file)
        written = list(self.occurrences(name, family))
        meanings = [(here, self._as_meant_for(symbol, here)) for here in written if here.setting == "code"]
        kin = kin_of(symbol, [found for _, found in meanings if found], self.lookup)
        is_distinct = _is_distinct(symbol, kin, meanings)
        sure, unsure, mentions = list(self._under_other_names(kin)), [], []
        for here, found in meanings:
            role = _role(here, kin)
            if found is None:
                if not self._might_mean(here, symbol):
                    continue
                if is_distinct and _goes_by_name(here, symbol):
                    sure.append(Use(here, role, by_name=True))
                else:
                    unsure.append(Use(here, role))
            elif _means_only(found, kin):
                sure.append(Use(here, role))
            elif any(among(one, kin) or _could_stand_in(one, symbol) for one in found):
                unsure.append(Use(here, role))
        for here in [here for here in written if here.setting != "code"]:
            if self._is_code_in_a_string(here, kin, is_distinct):
                sure.append(Use(here, "import" if "__all__" in _statement(here) else "use"))
            elif _is_looked_up(here):
                unsure.append(Use(here, "use"))
            else:
                mentions.append(here)
        unsure += self._put_together(symbol)
        if _is_a_stand_in_macro(sure):
            unsure += [use for use in sure if not use.at.is_conditional]
            sure = [use for use in sure if use.at.is_conditional]
        sure.sort(key=lambda use: (use.file.path, use.at.start))
        suffixes = _UNPARSED_KIN.get(family, ())
        unread = [file.path for file in self.code.mentioning(name) if file.path.endswith(suffixes)]
        unread += [path for path in self.code.skipped if language_of(path) == symbol.file.language]
        contract = self._contract(kin)
        return References(symbol, tuple(kin), tuple(sure), tuple(unsure), tuple(mentions), tuple(unread), contract)

    def _as_meant_for(self, symbol: Symbol, here: Occurrence) -> Meaning:
        """`{name}` is a variable, but to a member it is a key."""
        if here.is_shorthand and symbol.definition.is_member and not here.is_imported:
            return self._scopes.as_a_key(here)
        return self.meaning(here)

    def _might_mean(self, here: Occurrence, symbol: Symbol) -> bool:
        """Whether a name of unknown meaning is written as a use of `symbol` would be."""
        family, definition = family_of(symbol.file), symbol.definition
        is_a_path = bool(here.dot and here.dot.type == "::")
        if definition.is_member:
            keeps_fields_apart = family in ("java", "rust") and not is_a_path and definition.kind != "type"
            if keeps_fields_apart and (definition.kind == "function") != here.is_called:
                return False
            if here.is_key or here.is_shorthand:
                return definition.kind == "value" or (family == "js" and not _is_common(definition.name, symbol))
            return here.follows_a_dot or family == "java"
        if definition.owner:
            return here.is_key and family == "python" and symbol.definition.owner.rpartition(".")[2] in _statement(here)
        if here.is_key:
            return False
        if here.follows_a_dot and not is_a_path:
            members = [one for one in self.lookup.named(definition.name, symbol.file) if one.definition.is_member]
            can_be_reached = family == "python" or (family == "js" and self._is_handed_out(symbol))
            return can_be_reached and not members and not _is_in_the_list(definition.name)
        if family == "c":  # A static function may be declared in a header, or be in a file that another includes.
            return definition.kind == "function"
        return family != "go"

    def _is_handed_out(self, symbol: Symbol) -> bool:
        """Whether a JavaScript name is exported or used as a value, and so could be the member of some object."""
        definition = symbol.definition
        return "export" in symbol.file.lines[definition.first - 1] or any(
            here.setting == "code" and here.line != definition.first and not (here.is_called or here.dot or here.is_key)
            for here in self.lookup.parsed(symbol.file).occurrences(definition.name)
        )

    def _is_code_in_a_string(self, here: Occurrence, kin: list[Symbol], is_distinct: bool) -> bool:
        """Python names things in strings: in `__all__`, annotations, doctests, and paths as `mock.patch` takes them."""
        file, text = here.parsed.file, text_of(here.node)
        if family_of(file) != "python" or here.setting != "string":
            return False
        if here.before.lstrip().startswith((">>> ", "... ")):
            return is_distinct and here.before.endswith(".") >= kin[0].definition.is_member and not _is_local(kin[0])
        found: Meaning = None
        if here.inside("type") or (text == here.name and "__all__" in _statement(here)):
            found = None if "Literal" in here.before else self.lookup.in_file(file, here.name)
        elif path := re.fullmatch(rf"([\w.]+)[.:]{re.escape(here.name)}(?:\.\w+)*", text):
            found = self.lookup.at_dotted_path(file, path[1], here.name)
        return any(among(one, kin) for one in found or ())

    def _under_other_names(self, kin: list[Symbol]) -> Iterator[Use]:
        """The uses through imports that give it another name."""
        name = kin[0].definition.name
        if kin[0].definition.is_member and kin[0].definition.owner != "exports":
            return
        aliases = {
            imported.alias
            for file in self.code.files.values()
            for imported in file.imports
            if imported.alias not in ("", name) and family_of(file) == family_of(kin[0].file)
            if any(among(one, kin) for one in self.lookup.imported(file, imported) or ())
        }
        for alias in sorted(aliases):
            for here in self.occurrences(alias, family_of(kin[0].file)):
                has_a_member = here.parsed.source.startswith(b".", here.node.end_byte)
                if here.setting != "code" or (has_a_member and kin[0].definition.kind != "type"):
                    continue
                if any(among(one, kin) for one in self.meaning(here) or ()):
                    yield Use(here, _role(here, kin))

    def _put_together(self, symbol: Symbol) -> Iterator[Use]:
        """Where code builds names that start as this one does: `getattr(self, f"visit_{kind}")`, or `on_##event`."""
        name, family = symbol.definition.name, family_of(symbol.file)
        if family not in _BUILDS_A_NAME or _is_local(symbol):
            return
        sign, pattern = _BUILDS_A_NAME[family]
        for file in self.code.files.values():
            if family_of(file) != family or sign not in file.text or name[:_SHORTEST_START] not in file.text:
                continue
            starts = {start for start in pattern.findall(file.text) if name.startswith(start) and start != name}
            for start in sorted(start for start in starts if len(start) >= _SHORTEST_START):
                if family == "c" and not self.code.mentioning(name.removeprefix(start)):
                    continue  # A macro is given the rest of the name as it is written.
                for here in self.lookup.parsed(file).occurrences(start):
                    if start in pattern.findall(file.lines[here.line - 1]):
                        yield Use(here, "use")

    def _contract(self, kin: list[Symbol]) -> str:
        symbol = kin[0]
        name, family = symbol.definition.name, family_of(symbol.file)
        is_special = re.fullmatch(r"__\w+__|constructor", name) or (name == "main" and family in _STARTED_BY_NAME)
        if is_special and symbol.definition.kind == "function":
            return "the language itself calls it by that name"
        if not symbol.definition.is_member:
            return ""
        if family == "java":
            is_foreign = all(any("@Override" in line for line in one.lines[:12]) for one in kin)
        elif family == "rust":
            is_foreign = any(not self.lookup.type_named(one.file, base) for one in kin for base in one.definition.bases)
        elif family == "python":
            is_foreign = any(self._python.overrides_foreign(one) for one in kin)
        else:
            is_foreign = family == "go" and symbol.definition.kind == "function" and name in _GO_CONTRACTS
        return "it implements a method of a type from outside the project" if is_foreign else ""


_STARTED_BY_NAME = ("c", "go", "rust", "java")
_GO_CONTRACTS = frozenset(
    "String Error Unwrap Read Write Close ServeHTTP Len Less Swap "  # noqa: SIM905
    "MarshalJSON UnmarshalJSON MarshalText UnmarshalText".split()
)


def _means_only(found: list[Symbol], kin: list[Symbol]) -> bool:
    """A definition under another name, which this one is an alias of, is no rival."""
    name = kin[0].definition.name
    rivals = [one for one in found if one.definition.name == name and not among(one, kin)]
    return not rivals and any(among(one, kin) for one in found)


def _is_distinct(symbol: Symbol, kin: list[Symbol], meanings: list[tuple[Occurrence, Meaning]]) -> bool:
    """Whether nothing else in the project, or that it is seen to use, could be taken for `symbol`."""
    if _is_common(symbol.definition.name, symbol):
        return False
    if symbol.definition.is_member and any(found == [] and here.dot for here, found in meanings):
        return False
    return all(among(one, kin) for _, found in meanings for one in found or () if _could_be_taken_for(one, symbol))


def _is_a_stand_in_macro(uses: list[Use]) -> bool:
    """Whether a C macro is defined once and under an `#if`. Where that is false, the name may be the system's."""
    defining = [use.at for use in uses if use.role == "definition"]
    return len(defining) == 1 and "define" in defining[0].before and defining[0].is_conditional


def _is_local(symbol: Symbol) -> bool:
    return bool(symbol.definition.owner) and not symbol.definition.is_member


def _could_stand_in(found: Symbol, symbol: Symbol) -> bool:
    """Whether `found` is an attribute set on something unknown, or a method of a bare object."""
    return found.definition.is_member and not found.definition.owner and symbol.definition.is_member


def _could_be_taken_for(other: Symbol, symbol: Symbol) -> bool:
    if other.definition.name != symbol.definition.name or _is_local(other):
        return False
    if family_of(symbol.file) in ("java", "rust") and other.definition.kind != symbol.definition.kind:
        return False
    return other.definition.is_member == symbol.definition.is_member and not (
        other.definition.is_member and not other.definition.owner
    )


def _goes_by_name(here: Occurrence, symbol: Symbol) -> bool:
    """A method that calls one of its own name on something else is most often wrapping another library's."""
    is_wrapped = here.parsed.file is symbol.file and symbol.definition.holds(here.line)
    if here.is_key or here.is_shorthand or _is_local(symbol) or (is_wrapped and here.follows_a_dot):
        return False
    return symbol.definition.is_member or family_of(symbol.file) not in ("python", "js")


def _is_common(name: str, symbol: Symbol) -> bool:
    """Whether the types of other libraries are likely to have the name too. Any one word can be a field's."""
    is_one_word = symbol.definition.kind == "value" and not re.search(r"[a-z][A-Z_]", name)
    return symbol.definition.is_member and (is_one_word or _is_in_the_list(name))


def _is_in_the_list(name: str) -> bool:
    return not name.startswith("_") and name.replace("_", "").lower() in _common_members()


@cache
def _common_members() -> frozenset[str]:
    return frozenset(resource_text("common-members.txt").split())


def _is_looked_up(here: Occurrence) -> bool:
    """Whether a string stands for the name: in reflection, in `object["name"](…)`, or in a Rust format."""
    after = here.parsed.source[here.start + len(here.name.encode()) :][:3]
    if here.setting != "string":
        return False
    if family_of(here.parsed.file) == "rust":
        return here.before.endswith("{") and after.startswith((b"}", b":"))
    return text_of(here.node) == here.name and (after[1:] == b"](" or bool(_REFLECTION.search(here.before)))


def _statement(here: Occurrence) -> str:
    """The start of the statement that it is in."""
    statement = here.inside("expression_statement", "return_statement", "assert_statement", "with_clause")
    return here.parsed.source[statement.start_byte : here.start].decode() if statement else here.before


def _role(here: Occurrence, kin: list[Symbol]) -> Role:
    is_on_its_line = any(one.file is here.parsed.file and one.definition.first == here.line for one in kin)
    is_written_before = re.search(rf"\b{re.escape(here.name)}\b", here.before)
    parent = here.node.parent.type if here.node.parent else ""
    if (is_on_its_line and not is_written_before) or parent in _DECLARERS:
        return "definition"
    if here.is_imported or parent in ("export_specifier", "export_statement") or is_exported_as_itself(here):
        return "import"
    if here.is_called:
        return "call"
    if re.fullmatch(r"(?:module\.)?exports(?:\.|\s*=\s*)", here.before):
        return "import"
    return "use"
