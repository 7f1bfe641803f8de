"""Find every use of one definition, and tell those that are certain from those that only have its name.

`Names` is the way into this package. It asks `python_names` or `scopes` what each occurrence of the name means.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, Self

from attrs import frozen

from wisp.base.resources import resource_text
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.languages import language_of, text_of
from wisp.workspace.names.lookup import Lookup, Meaning
from wisp.workspace.names.occurrences import Occurrence
from wisp.workspace.names.overrides import is_among, related_definitions
from wisp.workspace.names.python_names import PythonNames
from wisp.workspace.names.scopes import Scopes
from wisp.workspace.names.script_exports import is_exported_as_itself
from wisp.workspace.names.strings import (
    built_from_parts,
    heads_its_go_comment,
    is_in_a_doctest,
    is_looked_up,
    meaning_of_string,
)

_DECLARING_NODES = ("function_declarator", "constructor_declaration", "function_expression")
# Go has no `implements`, so these methods of its standard interfaces are known by name.
GO_STANDARD_METHODS = frozenset(
    "String Error Unwrap Read Write Close ServeHTTP Len Less Swap "  # noqa: SIM905
    "MarshalJSON UnmarshalJSON MarshalText UnmarshalText".split()
)
_LINES_OF_ANNOTATIONS = 12

Role = Literal["definition", "import", "call", "use"]
_Meanings = list[tuple[Occurrence, Meaning]]


@frozen
class Use:
    """One place that means a definition, or may.

    A use is `by_name` if its receiver's type is unknown, and it counts only because nothing else has that name.
    """

    at: Occurrence
    role: Role
    by_name: bool = False

    @property
    def file(self) -> SourceFile:
        return self.at.parsed.file


@frozen
class References:
    """Everything that refers to `symbol`.

    `definitions` are those that must share its name, such as its overrides. `mentions` are in comments and strings.
    `unread` are the files that may use it and could not be parsed. `contract` says why code outside the project calls
    it by this name, and is empty if none does.
    """

    symbol: Symbol
    definitions: tuple[Symbol, ...]
    sure: tuple[Use, ...]
    unsure: tuple[Use, ...]
    mentions: tuple[Occurrence, ...]
    unread: tuple[str, ...]
    contract: str

    @property
    def quoted(self) -> list[Occurrence]:
        """The strings that are just the name. Code may reach the definition by one, as through a table of handlers."""
        return [here for here in self.mentions if here.setting == "string" and text_of(here.node) == here.name]


class Names:
    """Answers questions on the names in one map. Use it in a `with` block, which ends the process that it may start."""

    def __init__(self, code: CodeMap, checkpoint: Callable[[], None] = lambda: None) -> None:
        self.code = code
        self.lookup = Lookup(code)
        self._checkpoint = checkpoint
        self._scopes = Scopes(self.lookup)
        self._python = PythonNames(self.lookup)
        self._meanings: dict[tuple[str, int], Meaning] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._python.close()

    def occurrences(self, name: str, family: str | None = None) -> Iterator[Occurrence]:
        """Yield each place that writes the name, in one family of languages or in all."""
        for file in self.code.mentioning(name):
            if file.language and family in (None, file.family):
                yield from self.lookup.parsed(file).occurrences(name)

    def meaning(self, here: Occurrence) -> Meaning:
        """Return the definitions that a name in code means."""
        self._checkpoint()
        key = here.parsed.file.path, here.start
        if key not in self._meanings:
            resolver = self._python if here.parsed.file.family == "python" else self._scopes
            self._meanings[key] = resolver.meaning(here)
        return self._meanings[key]

    def variables(self, name: str, inside: Symbol | None = None) -> list[Symbol]:
        """Return the parameters, local variables and attributes of that name, in the project or in one definition."""

        def is_inside(file: SourceFile, line: int) -> bool:
            return inside is None or (file is inside.file and inside.definition.holds(line))

        written = self.occurrences(name)
        if inside and inside.file.language:
            written = self.lookup.parsed(inside.file).occurrences(name)
        found: list[Symbol] = []
        for here in written:
            if here.setting != "code" or not is_inside(here.parsed.file, here.line):
                continue
            for symbol in self.meaning(here) or ():
                is_new = symbol.definition.name == name and not is_among(symbol, found)
                if is_new and is_inside(symbol.file, symbol.definition.first):
                    found.append(symbol)
        return found

    def references(self, symbol: Symbol) -> References:
        """Trace a definition through the whole project."""
        written = list(self.occurrences(symbol.definition.name, symbol.file.family))
        meanings = [(here, self._meaning_for(symbol, here)) for here in written if here.setting == "code"]
        related = related_definitions(symbol, [found for _, found in meanings if found], self.lookup)
        is_distinct = _is_distinct(symbol, related, meanings)

        sure, unsure = self._uses_in_code(related, meanings, is_distinct)
        sure += self._uses_under_other_names(related)
        mentions = []
        for here in written:
            if here.setting == "code":
                continue
            if self._is_code_in_a_string(here, related, is_distinct):
                sure.append(Use(here, "import" if "__all__" in here.statement_so_far else "use"))
            elif any(heads_its_go_comment(here, one) for one in related):
                sure.append(Use(here, "definition"))
            elif is_looked_up(here):
                unsure.append(Use(here, "use"))
            else:
                mentions.append(here)
        unsure += [Use(here, "use") for here in built_from_parts(symbol, self.lookup)]
        if _is_a_fallback_macro(sure):
            unsure += [use for use in sure if not use.at.is_conditional]
            sure = [use for use in sure if use.at.is_conditional]

        sure.sort(key=lambda use: (use.file.path, use.at.start))
        unread, contract = self._unread_files(symbol), self._contract(related)
        return References(symbol, tuple(related), tuple(sure), tuple(unsure), tuple(mentions), unread, contract)

    def _meaning_for(self, symbol: Symbol, here: Occurrence) -> Meaning:
        """Return what an occurrence means. In tracing a member, the shorthand `{name}` counts as a key."""
        if here.is_shorthand and symbol.definition.is_member and not here.is_imported:
            return self._scopes.as_a_key(here)
        return self.meaning(here)

    def _uses_in_code(
        self, related: list[Symbol], meanings: _Meanings, is_distinct: bool
    ) -> tuple[list[Use], list[Use]]:
        """Sort the occurrences in code into sure uses and unsure ones, and drop those that mean something else."""
        symbol = related[0]
        sure, unsure = [], []
        for here, found in meanings:
            role = _role(here, related)
            if found is None:
                if not self._might_mean(here, symbol):
                    continue
                if is_distinct and _can_go_by_name(here, symbol):
                    sure.append(Use(here, role, by_name=True))
                else:
                    unsure.append(Use(here, role))
            elif _means_only(found, related):
                sure.append(Use(here, role))
            elif any(is_among(one, related) or _could_stand_in(one, symbol) for one in found):
                unsure.append(Use(here, role))
        return sure, unsure

    def _might_mean(self, here: Occurrence, symbol: Symbol) -> bool:
        """Tell whether a name of unknown meaning is written as a use of `symbol` would be."""
        family, definition = symbol.file.family, symbol.definition
        if definition.is_member:
            return _might_mean_member(here, symbol)
        if definition.is_local:  # Only a Python parameter is named from outside, as a keyword in a call.
            function = definition.owner.rpartition(".")[2]
            return here.is_key and family == "python" and function in here.statement_so_far
        if here.is_key:
            return False
        if here.follows_a_dot and not here.is_in_a_path:
            if family in ("c", "go", "rust", "java") or (family == "js" and not self._is_handed_out(symbol)):
                return False
            is_also_a_member = any(one.definition.is_member for one in self.lookup.named(definition.name, symbol.file))
            return not is_also_a_member and not is_common_member(definition.name)
        if family == "c":  # A static function may be declared in a header, or be in a file that another includes.
            return definition.kind == "function"
        return family != "go"  # There the scopes leave no name unknown.

    def _is_handed_out(self, symbol: Symbol) -> bool:
        """Tell whether a JavaScript name is exported or used as a value, and so could be the member of some object."""
        if "export" in symbol.heading:
            return True
        for here in self.lookup.parsed(symbol.file).occurrences(symbol.definition.name):
            is_a_value = not (here.is_called or here.dot or here.is_key)
            if here.setting == "code" and here.line != symbol.definition.first and is_a_value:
                return True
        return False

    def _is_code_in_a_string(self, here: Occurrence, related: list[Symbol], is_distinct: bool) -> bool:
        if not is_in_a_doctest(here):
            return any(is_among(one, related) for one in meaning_of_string(here, self.lookup))
        definition = related[0].definition
        if definition.is_local or (definition.is_member and not here.before.endswith((".", "::"))):
            return False
        if not definition.is_member and here.parsed.file.family == "rust" and here.is_followed_by(b"::"):
            return definition.kind == "type"  # A function may have the name of its crate.
        is_in_its_own_example = any(one.file is here.parsed.file and one.definition.holds(here.line) for one in related)
        return is_distinct or (is_in_its_own_example and here.is_called)

    def _uses_under_other_names(self, related: list[Symbol]) -> Iterator[Use]:
        """Yield the uses through imports that give the definition another name."""
        definition, family = related[0].definition, related[0].file.family
        if definition.is_member and definition.owner != "exports":
            return
        aliases = set()
        for file in self.code.files.values():
            for imported in file.imports:
                if file.family != family or imported.alias in ("", definition.name):
                    continue
                if any(is_among(one, related) for one in self.lookup.imported(file, imported) or ()):
                    aliases.add(imported.alias)
        for alias in sorted(aliases):
            for here in self.occurrences(alias, family):
                # In `alias.other`, the alias stands for the module and not for its default export.
                if here.setting != "code" or (here.is_followed_by(b".") and definition.kind != "type"):
                    continue
                if any(is_among(one, related) for one in self.meaning(here) or ()):
                    yield Use(here, _role(here, related))

    def _unread_files(self, symbol: Symbol) -> tuple[str, ...]:
        language = symbol.file.language
        suffixes = language.used_from if language else ()
        unparsed = [file.path for file in self.code.mentioning(symbol.definition.name) if file.path.endswith(suffixes)]
        return (*unparsed, *(path for path in self.code.skipped if language_of(path) == language))

    def _contract(self, related: list[Symbol]) -> str:
        """Say why code outside the project calls the definition by its name, if it does."""
        definition, language = related[0].definition, related[0].file.language
        is_main = definition.name == "main" and language and language.is_compiled
        if definition.kind == "function" and (is_main or re.fullmatch(r"__\w+__|constructor", definition.name)):
            return "the language itself calls it by that name"
        if definition.is_member and self._implements_a_foreign_method(related):
            return "it implements a method of a type from outside the project"
        return ""

    def _implements_a_foreign_method(self, related: list[Symbol]) -> bool:
        definition = related[0].definition
        match related[0].file.family:
            case "java":  # Every one of them overrides something, so the first declaration is elsewhere.
                return all("@Override" in "".join(one.lines[:_LINES_OF_ANNOTATIONS]) for one in related)
            case "rust":
                traits = [(one.file, base) for one in related for base in one.definition.bases]
                return any(not self.lookup.type_named(file, trait) for file, trait in traits)
            case "python":
                return any(self._python.overrides_foreign(one) for one in related)
            case "go":
                return definition.kind == "function" and definition.name in GO_STANDARD_METHODS
        return False


def _might_mean_member(here: Occurrence, symbol: Symbol) -> bool:
    definition, language = symbol.definition, here.parsed.language
    if language.keeps_fields_apart and not here.is_in_a_path and definition.kind != "type":
        is_a_method = definition.kind == "function"
        if is_a_method != here.is_called:
            return False
    if here.is_key or here.is_shorthand:
        return definition.kind == "value" or (language.family == "js" and not _has_a_common_name(symbol))
    return here.follows_a_dot or not language.members_need_a_receiver


def _means_only(found: list[Symbol], related: list[Symbol]) -> bool:
    """Tell whether a meaning is the traced definition and no other of its name. What it is an alias of is no rival."""
    name = related[0].definition.name
    rivals = [one for one in found if one.definition.name == name and not is_among(one, related)]
    return not rivals and any(is_among(one, related) for one in found)


def _is_distinct(symbol: Symbol, related: list[Symbol], meanings: _Meanings) -> bool:
    """Tell whether nothing else in the project, or that the project is seen to use, could be taken for `symbol`."""
    if _has_a_common_name(symbol):
        return False
    if symbol.definition.is_member and any(found == [] and here.dot for here, found in meanings):
        return False
    rivals = [one for _, found in meanings for one in found or () if _could_be_taken_for(one, symbol)]
    return all(is_among(one, related) for one in rivals)


def _is_a_fallback_macro(uses: list[Use]) -> bool:
    """Tell whether a C macro is defined once and under an `#if`. Where that is false, the name may be the system's."""
    defining = [use.at for use in uses if use.role == "definition"]
    return len(defining) == 1 and "define" in defining[0].before and defining[0].is_conditional


def _could_stand_in(found: Symbol, symbol: Symbol) -> bool:
    """Tell whether `found` is an attribute that is set on something unknown, or a method of a bare object."""
    return found.definition.is_member and not found.definition.owner and symbol.definition.is_member


def _could_be_taken_for(other: Symbol, symbol: Symbol) -> bool:
    ours, theirs, language = symbol.definition, other.definition, symbol.file.language
    if theirs.name != ours.name or theirs.is_local or theirs.is_member != ours.is_member:
        return False
    if language and language.keeps_fields_apart and theirs.kind != ours.kind:
        return False
    return not _could_stand_in(other, symbol)


def _can_go_by_name(here: Occurrence, symbol: Symbol) -> bool:
    """Tell whether a distinct name is enough to count this occurrence as a use."""
    if here.is_key or here.is_shorthand or symbol.definition.is_local:
        return False
    # A method that calls one of its own name on something else is most often wrapping another library's.
    if here.follows_a_dot and here.parsed.file is symbol.file and symbol.definition.holds(here.line):
        return False
    return symbol.definition.is_member or symbol.file.family not in ("python", "js")


def _has_a_common_name(symbol: Symbol) -> bool:
    """Tell whether the types of other libraries are likely to have this member too. Any one word can be a field's."""
    definition = symbol.definition
    is_a_one_word_field = definition.kind == "value" and not re.search(r"[a-z][A-Z_]", definition.name)
    return definition.is_member and (is_a_one_word_field or is_common_member(definition.name))


def is_common_member(name: str) -> bool:
    return not name.startswith("_") and name.replace("_", "").lower() in _common_members()


@cache
def _common_members() -> frozenset[str]:
    return frozenset(resource_text("common-members.txt").split())


def _role(here: Occurrence, related: list[Symbol]) -> Role:
    is_on_its_line = any(one.file is here.parsed.file and one.definition.first == here.line for one in related)
    is_first_on_the_line = not re.search(rf"\b{re.escape(here.name)}\b", here.before)
    if (is_on_its_line and is_first_on_the_line) or here.parent_type in _DECLARING_NODES:
        return "definition"
    if here.is_imported or here.parent_type in ("export_specifier", "export_statement") or is_exported_as_itself(here):
        return "import"
    if here.is_called:
        return "call"
    if re.fullmatch(r"(?:module\.)?exports(?:\.|\s*=\s*)", here.before):
        return "import"
    return "use"
