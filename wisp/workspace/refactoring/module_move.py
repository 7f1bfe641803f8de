"""A move in Python or JavaScript, where each file imports what it uses."""

import posixpath
import re

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.imports import EVERYTHING, Import
from wisp.workspace.languages import text_of
from wisp.workspace.names.uses import Use
from wisp.workspace.refactoring.definition_move import Move, holds
from wisp.workspace.refactoring.source_draft import Draft, imports_everything_of
from wisp.workspace.text_file import indent_of

_MOST_TAKEN_ALONG = 8
_ANNOTATIONS = "from __future__ import annotations"


class MoveBetweenModules(Move):
    def make(self) -> None:
        is_exported = self._is_exported()
        self._retarget_importers()
        is_kept_at_home = bool(self.left or self.found.unsure) or (is_exported and self._is_the_entry())
        makes_a_circle = (
            is_kept_at_home or self._is_used_at_home() or self._reaches(self.home.path, self.target.file.path)
        )
        if makes_a_circle and not (self.source.allows_circles and self.found.symbol.definition.kind == "function"):
            self._take_helpers_along()
        helpers = self.helpers()
        needed = [one for one in self.home.imports if one.name != EVERYTHING and self.is_needed(one.bound)]
        needed = [one for one in needed if not self._is_local_import(one)]
        self.move_the_text()
        for imported in needed:
            self._copy_import(imported)
        for helper in helpers:
            self.source.export(helper)
            self._import(self.target, helper, self.home.path)
        if self.source.family == "python" and _ANNOTATIONS in self.home.lines:
            self.target.add_import(_ANNOTATIONS)
        self._settle_exports(is_exported, is_kept_at_home)
        self.drop_unused(needed)

    def _is_used_at_home(self) -> bool:
        inside = self.extents(self.home, [self.name])
        uses = [use for use in self.found.sure if use.file is self.home and not holds(inside, use.at.line)]
        # A JavaScript export moves with the definition, while a Python `__all__` stays.
        return any(use.role != "import" or self.source.family == "python" for use in uses)

    def _is_exported(self) -> bool:
        line = self.home.lines[self.found.symbol.definition.first - 1]
        return bool(self.source.exports_of(self.name)) or line.startswith(("export", "module.exports"))

    def _is_the_entry(self) -> bool:
        """Whether other projects import the old file, which must then go on exporting the name."""
        return self.home.path in self.layout.resolve("entry.js", Import("./", "", "", 0, 0))

    def _is_local_import(self, imported: Import) -> bool:
        around = self.home.definition_at(imported.first)
        return bool(around and around.kind == "function")

    def _take_helpers_along(self) -> None:
        """Two modules must not import each other, so what the definition uses of its old file moves with it."""
        while helpers := self.helpers():
            self.moving += helpers
            if len(self.moving) > _MOST_TAKEN_ALONG:
                raise WispError(
                    f"{self.name} uses much else of {self.home.path}, such as {', '.join(self.moving[1:4])}, "
                    "so the two files would have to import each other"
                )
        for name in self.moving[1:]:
            self.require_free(name)
            for imported in [one for one in self.target.file.imports if one.name == name]:
                self.target.remove_import(imported)

    def _settle_exports(self, is_exported: bool, is_kept_at_home: bool) -> None:
        """Export from the new file, and import into the old one whatever it still needs."""
        source = self.source
        if source.family == "js" and not is_kept_at_home:
            while nodes := source.exports_of(self.name):
                source.remove_item(nodes[0])
        is_an_assignment = self.found.symbol.definition.owner == "exports"
        for name in self.moving:
            line = next(self.home.lines[one.first - 1] for one in self.home.definitions if one.name == name)
            was_inline = source.family == "js" and line.startswith(("export", "module.exports"))
            is_passed_on = (name != self.name or is_kept_at_home) and (was_inline or self._is_imported_elsewhere(name))
            is_wanted = bool(source.uses(name)) or is_passed_on
            if (is_wanted or (name == self.name and is_exported)) and not (is_an_assignment and name == self.name):
                self.target.export(name)
            if is_wanted:
                self._import(source, name, self.target.file.path, at_the_top=is_passed_on)
            if is_passed_on and was_inline:
                end = len(source.file.lines)
                again = f"export {{ {name} }};" if source.is_es_module else f"module.exports.{name} = {name};"
                source.replace_lines(end, end - 1, ["", again])

    def _is_imported_elsewhere(self, name: str) -> bool:
        importers = self.names.code.importers_of(self.home.path)
        return any(
            re.search(rf"\b{re.escape(name)}\b", self.draft(path).file.text)
            for path in importers
            if path != self.target.file.path
        )

    def _copy_import(self, imported: Import) -> None:
        """Give the new file an import of the old one's."""
        target, files = self.target, self.files(self.source, imported)
        if self._is_the_same_in_both(imported.bound):
            return
        if files == [target.file.path]:
            if not any(one.name == imported.name for one in target.file.definitions):
                self._drop_receiver(target, imported.bound)
            return
        for one in target.file.imports:
            if one.bound == imported.bound:
                is_same = one.name == imported.name and (self.files(target, one) or one.module) == (
                    files or imported.module
                )
                if is_same:
                    return
                if one.name or one.alias or imported.name or imported.alias:
                    raise WispError(f"{self.name} uses {one.bound}, which means something else in {target.file.path}")
        if any(one.name == imported.bound and not one.owner for one in target.file.definitions):
            raise WispError(f"{self.name} uses {imported.bound}, which means something else in {target.file.path}")
        if not target.allows_circles and any(self._reaches(path, target.file.path) for path in files):
            raise WispError(f"{target.file.path} and {files[0]} would have to import each other")
        if imported.module.startswith(".") and posixpath.dirname(target.file.path) != posixpath.dirname(self.home.path):
            module = self.layout.resolve(self.home.path, evolve(imported, name=""))
            if not module:
                raise WispError(f"wisp cannot tell which file {imported.module} is, which {self.name} needs")
            imported = evolve(imported, module=target.module_of(module[0], self.layout))
        line = self.home.lines[imported.first - 1]
        statement = target.import_statement(imported, is_a_type=line.startswith("import type "))
        if target.family == "python" and indent_of(line):
            heading = next(text for text in reversed(self.home.lines[: imported.first]) if text[:1].strip())
            is_one_of_several = sum(one.bound == imported.bound for one in self.home.imports) > 1
            if "TYPE_CHECKING" in heading:
                target.add_import("from typing import TYPE_CHECKING")
                statement = f"\nif TYPE_CHECKING:\n    {statement}"
            elif not heading.startswith("try") or is_one_of_several or f" {imported.bound} = " in self.home.text:
                raise WispError(f"{self.name} uses {imported.bound}, which {self.home.path} imports on a condition")
        target.add_import(statement)

    def _is_the_same_in_both(self, name: str) -> bool:
        """Whether both files have one definition under that name, though they may import it by different ways."""
        there = self.names.code.files.get(self.target.file.path)
        ours = self.names.lookup.in_file(self.home, name)
        return bool(there and ours and ours == self.names.lookup.in_file(there, name))

    def _drop_receiver(self, draft: Draft, module: str) -> None:
        """Within its own file, `utils.total` is `total`."""
        for here in reversed(draft.uses(module)):
            if draft.parsed.source.startswith(b".", here.node.end_byte):
                draft.replace_span(here.start, here.node.end_byte + 1, "")

    def _import(self, draft: Draft, name: str, path: str, at_the_top: bool = False) -> None:
        """Import a name from the file `path`. If that would close a circle, Python imports it where it is used."""
        if any(one.bound == name for one in draft.file.imports):
            return
        imported = Import(draft.module_of(path, self.layout), name, "", 0, 0)
        statement = draft.import_statement(imported, self._is_only_a_type(name))
        if not self._reaches(path, draft.file.path) or draft.allows_circles:
            draft.add_import(statement)
            return
        bodies = [here.inside("function_definition") for here in draft.uses(name)]
        if draft.family != "python" or at_the_top or not bodies or not all(bodies):
            raise WispError(f"{draft.file.path} and {path} would have to import each other")
        starts = set()
        for function in filter(None, bodies):
            statements = function.children[-1].named_children
            has_a_docstring = len(statements) > 1 and text_of(statements[0]).lstrip("r").startswith(('"', "'"))
            starts.add(statements[has_a_docstring].start_point[0] + 1)
        for line in sorted(starts, reverse=True):
            draft.replace_lines(line, line - 1, [indent_of(draft.file.lines[line - 1]) + statement, ""])

    def _is_only_a_type(self, name: str) -> bool:
        return bool(re.search(rf"^(?:export )?(?:interface|type) {re.escape(name)}\b", self.home.text, re.MULTILINE))

    def _reaches(self, start: str, goal: str) -> bool:
        """Whether loading one file loads the other, as the drafts stand."""
        waiting = [start]
        for path in waiting:
            file = self.drafts[path].file if path in self.drafts else self.names.code.files[path]
            for imported in file.imports:
                if not indent_of(file.lines[imported.first - 1]):
                    waiting += [one for one in self.layout.resolve(path, imported) if one not in waiting]
        return goal in waiting[1:]

    def _retarget_importers(self) -> None:
        by_file: dict[str, list[Use]] = {}
        for use in self.found.sure:
            if use.file is not self.home:
                by_file.setdefault(use.file.path, []).append(use)
        for path, uses in by_file.items():
            self._retarget(self.draft(path), uses)
        importers = [self.names.code.files[path] for path in self.names.code.importers_of(self.home.path)]
        if any(imports_everything_of(file, self.home.path, self.layout) for file in importers):
            # Whoever reaches it through a file that passes on all of the old one still needs it there.
            elsewhere = [use for uses in by_file.values() for use in uses]
            self.left += [use for use in elsewhere if use.at.follows_a_dot or self.source.family == "js"][:1]

    def _retarget(self, draft: Draft, uses: list[Use]) -> None:
        """Point one file at the new place. `utils.total` becomes `total`, imported, where that name is free."""
        through_module = [use for use in uses if self._is_through_the_old_module(use)]
        is_free = not draft.uses(self.name) or any(one.bound == self.name for one in draft.file.imports)
        for use in reversed(through_module):
            is_assigned = re.match(rb"\s*=[^=]", use.at.parsed.source[use.at.node.end_byte :])
            if is_free and use.at.receiver and not is_assigned:
                draft.replace_span(use.at.receiver.start_byte, use.at.start, "")
            else:
                self.left.append(use)
        self.left += [use for use in uses if use.at.setting == "string" and self._names_the_old_module(use)]
        self._retarget_imports(draft)
        is_starred = imports_everything_of(draft.file, self.home.path, self.layout)
        if draft is not self.target and draft.uses(self.name) and (is_starred or (through_module and is_free)):
            self._import(draft, self.name, self.target.file.path)
        receivers = {text_of(use.at.receiver) for use in through_module if use.at.receiver}
        self.drop_unused([one for one in draft.file.imports if one.bound in receivers], draft)

    def _names_the_old_module(self, use: Use) -> bool:
        stem = posixpath.splitext(posixpath.basename(self.home.path))[0]
        return use.at.before.endswith((f"{stem}.", f"{stem}:"))

    def _is_through_the_old_module(self, use: Use) -> bool:
        """Whether it is written as `utils.total`, where `utils` is the old file."""
        if not use.at.receiver or use.at.is_imported:
            return False
        receiver = text_of(use.at.receiver)
        for one in use.file.imports:
            is_named = receiver in (one.bound, one.module) or (
                receiver.startswith("require(") and one.module in receiver
            )
            if is_named and self.home.path in self.layout.resolve(use.file.path, one):
                return True
        return self._names_the_old_module(use)

    def _retarget_imports(self, draft: Draft) -> None:
        path = self.target.file.path
        for imported in reversed(draft.file.imports):
            is_from_home = self.files(draft, imported) == [self.home.path]
            if imported.name != self.name or not (is_from_home or draft is self.target):
                continue
            if draft is self.target and imported.bound != self.name:
                raise WispError(f"{path} imports {self.name} as {imported.alias}; rename that first")
            if draft is self.target:
                draft.remove_import(imported)
                continue
            line = draft.file.lines[imported.first - 1]
            new = evolve(imported, module=draft.module_of(path, self.layout))
            statement = draft.import_statement(new, self._is_only_a_type(self.name))
            if line.startswith("export"):
                statement = statement.replace("import", "export", 1)
            draft.replace_import(imported, statement)
