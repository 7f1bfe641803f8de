"""Move a definition in C, Go or Rust."""

import posixpath
import re

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import top_line, type_name
from wisp.workspace.imports import EVERYTHING, Import, rust_submodule_folder
from wisp.workspace.languages import ancestors, last_line, text_of
from wisp.workspace.names.uses import Use
from wisp.workspace.refactoring.definition_move import Extent, Move, is_within
from wisp.workspace.refactoring.source_draft import Draft, imports_everything_of
from wisp.workspace.text_file import indent_of


class GoMove(Move):
    """A move within a Go package. No user has to change, and the new file needs only its imports."""

    def check(self) -> None:
        if posixpath.dirname(self.target.path) != posixpath.dirname(self.home.path):
            raise WispError("wisp moves Go definitions only within their package; use gopls to move one to another")
        super().check()

    def is_at_the_top(self) -> bool:
        """Return whether the definition is not indented. A method outside its type is not, but a field is."""
        return not indent_of(self.found.symbol.heading)

    def make(self) -> None:
        needed = [one for one in self.home.imports if self.is_needed(one.bound)]
        self.move_the_text()
        for imported in needed:
            if all(one.module != imported.module for one in self.target.file.imports):
                self.target.add_import(self.target.import_statement(imported))
        self.drop_unused(needed)


class CMove(Move):
    """A move in C. What is private to the old file goes along, and the new file must include what it needs."""

    def check(self) -> None:
        super().check()
        line = self.found.symbol.definition.first
        if any(here.is_conditional for here in self.source.uses(self.name) if here.line == line):
            raise WispError(f"{self.name} is under an #if, which may not hold in {self.target.path}")

    def make(self) -> None:
        while private := [name for name in self.helpers() if not self._is_visible_in_target(name)]:
            self.moving += private
        users = sorted({use.file.path for use in self.found.sure if use.role != "definition"} - {self.target.path})
        if self.target.path.endswith(".h"):
            self._move_to_a_header(users)
        else:
            self._move_to_a_source_file(users)

    def _move_to_a_header(self, users: list[str]) -> None:
        path = self.target.path
        if self._is_external() and self.found.symbol.definition.kind != "type":
            raise WispError(f"{self.name} is not static, so in a header it would be defined more than once")
        self.move_the_text()
        for user in map(self.draft, users):
            if not imports_everything_of(user.file, path, self.layout):
                user.add_import(f'#include "{posixpath.relpath(path, posixpath.dirname(user.path) or ".")}"')

    def _move_to_a_source_file(self, users: list[str]) -> None:
        inside = self.extents(self.moving)
        for helper in self.moving[1:]:
            if any(not is_within(inside, here.line) for here in self.source.uses(helper)):
                raise WispError(f"{self.name} uses {helper}, which is private to {self.home.path} and used there")
        if users and not self._is_external():
            raise WispError(f"{self.name} would be private to {self.target.path}, and {users[0]} uses it")
        self.move_the_text()
        parsed = self.names.lookup.parsed(self.home)
        included = {one.module for one in self.target.file.imports}
        for one in self.home.imports:
            if one.module in included:
                continue
            if not parsed.at(parsed.node_on(one.first)).is_conditional and not one.module.endswith(".c"):
                self.target.add_import(self._include_line(one))
            elif self._needs_anything_of(one):
                raise WispError(f"{self.name} needs {one.module}, which wisp cannot safely include elsewhere")

    def _include_line(self, imported: Import) -> str:
        """Return an `#include` of the old file, with the path changed if it is relative to that file's folder."""
        line = self.home.lines[imported.first - 1]
        header = posixpath.normpath(posixpath.join(posixpath.dirname(self.home.path), imported.module))
        if header not in self.layout.paths or '"' not in line:
            return line
        return line.replace(imported.module, posixpath.relpath(header, posixpath.dirname(self.target.path) or "."))

    def _needs_anything_of(self, imported: Import) -> bool:
        files = self.names.lookup.files_of(self.home, imported)
        offered = {one.name for file in files for one in file.definitions if not one.owner} - set(self.moving)
        return any(map(self.is_needed, offered))

    def _is_external(self) -> bool:
        """Tell whether the linker lets other files use the definition."""
        return self.names.lookup.sees(self.target.file, self.found.symbol) and not self.home.path.endswith(".h")

    def _is_visible_in_target(self, name: str) -> bool:
        lookup = self.names.lookup
        return all(lookup.sees(self.target.file, one) for one in lookup.in_file(self.home, name) or ())


class RustMove(Move):
    """A move between two modules of one Rust crate. A type's `impl` blocks go with it.

    What the two modules now need of each other becomes `pub(crate)`. A `pub` item is exported again from its old
    module, since other crates know it by that path.
    """

    def check(self) -> None:
        super().check()
        if _crate_folder(self.home.path) is None or _crate_folder(self.home.path) != _crate_folder(self.target.path):
            raise WispError("wisp moves Rust definitions only within the src folder of one crate")
        if any(line.startswith(("#[cfg(", "macro_rules!")) for line in self.found.symbol.lines):
            raise WispError(f"{self.name} is a macro or is under a #[cfg]; use your editor's refactoring")

    def extents(self, names: list[str]) -> list[Extent]:
        extents = super().extents(names)
        for node in self.names.lookup.parsed(self.home).root.named_children:
            implemented = node.child_by_field_name("type") if node.type == "impl_item" else None
            if implemented and type_name(text_of(implemented)) in names:
                extents.append((top_line(node), last_line(node)))
        return sorted(extents)

    def make(self) -> None:
        helpers = self.helpers()
        at_the_top = [one for one in self.home.imports if not indent_of(self.home.lines[one.first - 1])]
        needed = [one for one in at_the_top if one.name == EVERYTHING or self.is_needed(one.bound)]
        self._repoint_users()
        self.move_the_text()
        self._declare_the_module()
        for imported in needed:
            self._copy_import(imported)
        for helper in helpers:
            self.require_free(helper)
            self._share(self.source, helper)
            self.target.add_import(f"use {_module_path(self.home.path)}::{helper};")

        statement = f"use {_module_path(self.target.path)}::{self.name};"
        if self.found.symbol.heading.startswith("pub "):
            self.source.add_import(f"pub {statement}")
        elif self.left or self.found.unsure:
            self.source.add_import(f"pub(crate) {statement}")
        elif self.source.uses(self.name):
            self.source.add_import(statement)
        self._share(self.target, self.name)
        self.drop_unused([one for one in needed if one.name != EVERYTHING and not self._is_exported(one)])

    def _repoint_users(self) -> None:
        """Rewrite each `use` of the item in the crate. A use by a longer path is left to go through the old module."""
        by_file: dict[SourceFile, list[Use]] = {}
        for use in self.found.sure:
            if use.file is not self.home:
                by_file.setdefault(use.file, []).append(use)
        for file, uses in by_file.items():
            imports = [one for one in file.imports if one.name == self.name and self._leads_home(file, one)]
            if _crate_folder(file.path) != _crate_folder(self.home.path):
                continue
            self.left += [use for use in uses if not use.at.is_imported and (use.at.is_in_a_path or not imports)]
            draft = self.draft(file.path)
            for imported in reversed(imports):
                if draft is self.target:
                    draft.remove_import(imported)
                    continue
                visibility = file.lines[imported.first - 1].strip().partition("use ")[0]
                draft.replace_import(imported, visibility + _use(_module_path(self.target.path), imported))

    def _leads_home(self, file: SourceFile, imported: Import) -> bool:
        return file.path == self.target.path or self.layout.resolve(file.path, imported) == [self.home.path]

    def _declare_the_module(self) -> None:
        """Add `mod name;` to the parent of a new file."""
        if self.target.path in self.names.code.files:
            return
        folder = posixpath.dirname(self.target.path)
        parents = self.layout.first_of(folder + ending for ending in ("/lib.rs", "/main.rs", "/mod.rs", ".rs"))
        if not parents:
            raise WispError(f"{folder} is no module yet; make it one first")
        visibility = "" if folder == _crate_folder(self.home.path) else "pub(crate) "
        self.draft(parents[0]).add_import(f"{visibility}mod {_module_path(self.target.path).rpartition('::')[2]};")

    def _copy_import(self, imported: Import) -> None:
        """Give the new file one of the old file's imports, by a path that holds anywhere in the crate."""
        first, _, rest = imported.module.partition("::")
        here = _module_path(self.home.path)
        starts = {"self": here, "super": here.rpartition("::")[0]}
        folder = rust_submodule_folder(self.home.path)
        if self.layout.first_of([f"{folder}/{first}.rs", f"{folder}/{first}/mod.rs"]):
            starts[first] = f"{here}::{first}"
        module = "::".join(filter(None, [starts.get(first, first), rest]))
        has_it = any(one.bound == imported.bound != EVERYTHING for one in self.target.file.imports)
        defines_it = any(one.name == imported.bound and not one.owner for one in self.target.file.definitions)
        if not has_it and not defines_it and module != _module_path(self.target.path):
            self.target.add_import(_use(module, imported))

    def _is_exported(self, imported: Import) -> bool:
        return self.home.lines[imported.first - 1].startswith("pub")

    def _share(self, draft: Draft, name: str) -> None:
        """Make a private item visible in the whole crate, with the fields and methods that it has itself."""
        parsed = draft.parsed
        private = []
        for definition in draft.file.definitions:
            is_its_member = definition.is_member and definition.owner == name and not definition.bases
            if not is_its_member and (definition.name != name or definition.owner):
                continue
            token = parsed.node_on(definition.first)
            is_in_a_trait_or_enum = any(node.type in ("trait_item", "enum_item") for node in ancestors(token))
            if text_of(token) != "pub" and not (is_its_member and is_in_a_trait_or_enum):
                private.append(token.start_byte)
        for start in sorted(set(private), reverse=True):
            draft.replace_span(start, start, "pub(crate) ")


def _crate_folder(path: str) -> str | None:
    """Return the `src` folder that a Rust file is in."""
    found = re.match(r"((?:.*/)?src)/(?!bin/)", path)
    return found[1] if found else None


def _module_path(path: str) -> str:
    """Return the path of a file's module: `crate::shop::cart` for `src/shop/cart.rs`."""
    inner = rust_submodule_folder(path).removeprefix(_crate_folder(path) or "")
    return "crate" + inner.replace("/", "::")


def _use(module: str, imported: Import) -> str:
    path = "::".join(filter(None, [module, imported.name]))
    if imported.alias:
        return f"use {path} as {imported.alias};"
    return f"use {path};"
