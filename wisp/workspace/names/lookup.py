"""Look a name up on the map: among a file's definitions, its imports and its package, or among a type's members."""

import posixpath
import re
from collections.abc import Iterator

from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.imports import DEFAULT, EVERYTHING, Import
from wisp.workspace.names.occurrences import ParsedFile
from wisp.workspace.names.script_exports import default_export_names, exported_as, re_exports

# The definitions that a name means. The list is empty for a name from another project. None means "cannot tell".
Meaning = list[Symbol] | None
# The pairs of a file and a name that a lookup has gone through, so that it ends when imports go round in a circle.
_Visited = frozenset[tuple[str, str]]

_PACKAGE = re.compile(r"^package\s+([\w.]+)", re.MULTILINE)
# An import that starts so is of the project's own code, even if its file cannot be found.
_OWN_MODULE_STARTS = (".", "crate", "super", "self", "@/", "#")
_RE_EXPORTS = "(its re-exports)"


def package_of(file: SourceFile) -> str:
    """Return the package that a Go or Java file declares, or nothing."""
    found = _PACKAGE.search(file.text)
    return found[1] if found else ""


class Lookup:
    """Looks names up in one map, and keeps the syntax trees that it has made."""

    def __init__(self, code: CodeMap) -> None:
        self.code = code
        self._parsed: dict[str, ParsedFile] = {}
        self._named: dict[tuple[str, str], list[Symbol]] = {}
        self._bases: dict[str, list[Symbol]] = {}

    def parsed(self, file: SourceFile) -> ParsedFile:
        assert file.language
        return self._parsed.setdefault(file.path, ParsedFile(file, file.language))

    def named(self, name: str, like: SourceFile) -> list[Symbol]:
        """Return every definition of that name in the same family of languages as the file `like`."""
        key = name, like.family
        if key not in self._named:
            self._named[key] = [one for one in self.code.named(name) if one.file.family == like.family]
        return self._named[key]

    # Files and modules.

    def in_file(self, file: SourceFile, name: str, visited: _Visited = frozenset()) -> Meaning:
        """Return what `name` means at the top of a file."""
        if (file.path, name) in visited:
            return None
        visited |= {(file.path, name)}
        top_level = [one for one in self.named(name, file) if _is_top_level(one)]
        if own := [one for one in top_level if one.file is file]:
            return own
        if file.language and file.language.imports_bind_names:
            for imported in file.imports:
                if imported.bound == name:
                    return self.imported(file, imported, visited)
        if shared := [one for one in top_level if _is_visible_without_import(one, file)]:
            return shared
        for imported in file.imports:
            if imported.name == EVERYTHING and file.family != "c":
                found = self.exported(self.files_of(file, imported), name, visited)
                if found:
                    return found
        return None

    def sees(self, file: SourceFile, symbol: Symbol) -> bool:
        """Tell whether `file` can use a definition of another file with no import, as within a Go package."""
        return _is_top_level(symbol) and _is_visible_without_import(symbol, file)

    def at_dotted_path(self, file: SourceFile, path: str, name: str) -> Meaning:
        """Return what `name` means after a Python path, which leads to a module or to a class in one."""
        if found := self.exported(self.files_of(file, Import(path)), name):
            return found
        module, _, class_name = path.rpartition(".")
        if not module:
            return []
        owners = self.exported(self.files_of(file, Import(module)), class_name) or []
        return [member for owner in owners for member in self.members(owner, name)]

    def files_of(self, file: SourceFile, imported: Import) -> list[SourceFile]:
        """Return the project's files that an import in `file` leads to."""
        return [self.code.files[path] for path in self.code.layout.resolve(file.path, imported)]

    def imported(self, file: SourceFile, imported: Import, visited: _Visited = frozenset()) -> Meaning:
        """Return the definitions that an import in `file` brings in."""
        files = self.files_of(file, imported)
        if not files:
            return None if imported.module.startswith(_OWN_MODULE_STARTS) else []
        if imported.name not in ("", DEFAULT):
            return self.exported(files, imported.name, visited)
        if file.family == "js":
            return self._default_export(files[0], visited)
        return []

    def exported(self, files: list[SourceFile], name: str, visited: _Visited = frozenset()) -> Meaning:
        """Return what `name` means as a part of the module or package that these files make up."""
        for file in files:
            found = self.in_file(file, name, visited)
            if file.family == "js":
                found = self._assigned_export(file, name, visited | {(file.path, name)}, found or []) or found
            if found is None and file.family == "java":  # A static import names a member of the file's class.
                found = [one for one in self.named(name, file) if one.file is file] or None
            if found is not None:
                return found
        return None

    def _assigned_export(self, file: SourceFile, name: str, visited: _Visited, declared: list[Symbol]) -> Meaning:
        """Add to the `declared` definitions what a CommonJS module exports under `name` by an assignment."""
        found = [one for one in self.named(name, file) if one.file is file and one.definition.is_member]
        if found:
            owners = {"", "exports", *(one.definition.name for one in self._default_export(file, visited) or ())}
            found = [one for one in found if one.definition.owner in owners]
        if original := exported_as(file, name):
            found += self.in_file(file, original, visited) or []
        if not found and not declared and (file.path, _RE_EXPORTS) not in visited:
            return self.exported(self._re_exported_files(file), name, visited | {(file.path, _RE_EXPORTS)})
        return [*declared, *found]

    def _default_export(self, file: SourceFile, visited: _Visited) -> Meaning:
        if (file.path, DEFAULT) in visited:
            return None
        visited |= {(file.path, DEFAULT)}
        for definition in file.definitions:
            if definition.name in (DEFAULT, "module.exports"):  # It has no name of its own.
                return [Symbol(file, definition)]
        for name in default_export_names(file):
            if name == "require" and (further := self._re_exported_files(file)):
                return self._default_export(further[0], visited)
            if found := self.in_file(file, name, visited):
                return found
        return []

    def _re_exported_files(self, file: SourceFile) -> list[SourceFile]:
        return [each for imported in re_exports(file) for each in self.files_of(file, imported)]

    # Types and their members.

    def owner_of(self, member: Symbol) -> list[Symbol]:
        """Return the type or object that has this member."""
        owner = member.definition.owner
        here = [one for one in self.named(owner, member.file) if one.file is member.file and not _is_constructor(one)]
        return here or self.in_file(member.file, owner) or []

    def bases_of(self, symbol: Symbol) -> list[Symbol]:
        """Return the project's types that a type extends directly. In Rust they are the traits of its `impl` blocks."""
        if symbol.place not in self._bases:
            bases = [base for name in symbol.definition.bases for base in self.type_named(symbol.file, name)]
            self._bases[symbol.place] = [base for base in bases if base.place != symbol.place]
        return self._bases[symbol.place]

    def type_named(self, file: SourceFile, name: str) -> list[Symbol]:
        """Return the types that `name` means in a file.

        The map knows a base by its last name alone, so a name that the file cannot see is looked for everywhere.
        """
        found = self.in_file(file, name)
        if found is None:
            found = self.named(name, file)
        return [one for one in found if one.definition.kind == "type"]

    def lineage(self, symbol: Symbol) -> Iterator[Symbol]:
        """Yield a type and then all that it extends, the nearest first."""
        waiting = [symbol]
        seen = set()
        for one in waiting:
            if one.place not in seen:
                seen.add(one.place)
                waiting += self.bases_of(one)
                yield one

    def members(self, owner: Symbol, name: str) -> list[Symbol]:
        """Return the members of that name which a type has itself, or else the nearest that it inherits."""
        candidates = [one for one in self.named(name, owner.file) if one.definition.is_member]
        for type_ in self.lineage(owner):
            owned = [one for one in candidates if one.definition.owner == type_.definition.name]
            # Another file may have a type of the same name.
            found = [one for one in owned if type_.place in [each.place for each in self.owner_of(one)]]
            if found:
                return found
        return []


def _is_constructor(symbol: Symbol) -> bool:
    return symbol.definition.kind == "function" and symbol.definition.name == symbol.definition.owner


def _is_top_level(symbol: Symbol) -> bool:
    return not symbol.definition.is_member and not symbol.definition.owner


def _is_visible_without_import(symbol: Symbol, file: SourceFile) -> bool:
    home = symbol.file
    match file.family:
        case "c":
            is_included = any(f"/{home.path}".endswith(f"/{one.module}") for one in file.imports)
            return is_included or home.path.endswith(".h") or not _is_private_in_c(symbol)
        case "java":
            return package_of(home) == package_of(file)
        case "go":
            return package_of(home) == package_of(file) and posixpath.dirname(home.path) == posixpath.dirname(file.path)
    return False


def _is_private_in_c(symbol: Symbol) -> bool:
    """Tell whether a definition is a type, a macro or `static`, which may be written on the line above its name."""
    definition = symbol.definition
    before_the_name = re.split(rf"\b{re.escape(definition.name)}\b", symbol.heading)[0]
    if not before_the_name.strip() and definition.first > 1:
        before_the_name = symbol.file.lines[definition.first - 2]
    return definition.kind == "type" or bool(re.search(r"\bstatic\b|#\s*define", before_the_name))
