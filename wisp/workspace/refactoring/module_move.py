"""Move a definition in Python or JavaScript, where each file imports what it uses."""

import posixpath
import re

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import EVERYTHING, Import
from wisp.workspace.languages import first_line, text_of
from wisp.workspace.names.uses import Use
from wisp.workspace.refactoring.definition_move import Move, is_within
from wisp.workspace.refactoring.source_draft import Draft, imports_everything_of
from wisp.workspace.text_file import indent_of

_MOST_TAKEN_ALONG = 8
_ANNOTATIONS = "from __future__ import annotations"
_ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression", "update_expression", "augmented_assignment")
_RELATIVE_TO_ITS_FILE = re.compile(
    r"""\b(?:__file__|__dirname|__filename|import\.meta\.(?:url|dirname)|from \.[\w.]* import)\b"""
    r"""|\b(?:require|import)\(["']\.[^)]*\)"""
)


class ModuleMove(Move):
    """A move between modules. Importers are pointed at the new file, and no two modules come to import each other."""

    def check(self) -> None:
        super().check()
        if self.home.family == "js" and self.source.is_es_module != self.target.is_es_module:
            raise WispError(f"one of {self.home.path} and {self.target.path} uses require, and the other import")
        if self.name in ("default", "module.exports") or "export default" in self.found.symbol.heading:
            raise WispError(f"{self.name} is the default export of {self.home.path}; move the file instead")
        if self._is_assigned_again(self.name):
            raise WispError(f"{self.name} is assigned again later, and a file that imports it could not follow that")

    def make(self) -> None:
        is_exported = self._is_exported()
        self._retarget_importers()
        # The old file goes on offering the name if something may still look for it there.
        is_kept_at_home = bool(self.left or self.found.unsure) or (is_exported and self._is_the_entry())
        is_kept_at_home = is_kept_at_home or self.keeps_its_export
        is_unlisted = not self.keeps_its_export and self._must_be_unlisted()
        self._choose_what_goes_along(is_kept_at_home, is_unlisted)
        self._require_the_same_folder_if_it_matters()

        needed = [one for one in self.home.imports if one.name != EVERYTHING and self.is_needed(one.bound)]
        needed = [one for one in needed if not self._is_local_import(one)]
        helpers = self.helpers()
        self.move_the_text()
        if is_unlisted:
            self.source.remove_from_all(self.name)
        self._import_into_target(needed, helpers)
        self._settle_exports(is_exported, is_kept_at_home)
        self.drop_unused(needed)
        self._require_no_circle_of_importers()

    def _choose_what_goes_along(self, is_kept_at_home: bool, is_unlisted: bool) -> None:
        # A JavaScript export moves with the definition, while an entry of a Python `__all__` stays if it can.
        is_used_at_home = self._is_used_at_home(counting_exports=self.source.family == "python" and not is_unlisted)
        home_needs_target = is_kept_at_home or is_used_at_home or self._loads(self.home.path, self.target.path)
        tolerates_a_circle = self.source.allows_circles and self.found.symbol.definition.kind == "function"
        if home_needs_target and not tolerates_a_circle:
            self._take_helpers_along()
        self._keep_variables_with_their_users()

    def _import_into_target(self, imports: list[Import], helpers: list[str]) -> None:
        """Give the new file what the moved code needs: some of the old file's imports, and the helpers that stay."""
        for imported in imports:
            self._copy_import(imported)
        for helper in helpers:
            self.require_free(helper)
            self.source.export(helper)
            self._import(self.target, helper, self.home.path)
        if self.source.family == "python" and _ANNOTATIONS in self.home.lines:
            self.target.add_import(_ANNOTATIONS)

    def _require_no_circle_of_importers(self) -> None:
        """Refuse the move if a file that now imports the new file is itself loaded by that."""
        target = self.target.path
        for path, draft in self.drafts.items():
            if path == target or draft.allows_circles:
                continue
            is_new = target not in self._loaded_by(self.names.code.files[path])
            if is_new and target in self._loaded_by(draft.file) and self._loads(target, path):
                raise WispError(f"{path} and {target} would have to import each other")

    def _must_be_unlisted(self) -> bool:
        """Tell whether the old file must drop the name from its `__all__`, as importing it back would make a circle."""
        if self.home.family != "python" or self.home.path.endswith("__init__.py") or self._is_star_imported():
            return False
        return self._loads(self.target.path, self.home.path)

    def _is_star_imported(self) -> bool:
        code, home = self.names.code, self.home.path
        return any(imports_everything_of(code.files[path], home, self.layout) for path in code.importers_of(home))

    def _is_used_at_home(self, counting_exports: bool) -> bool:
        inside = self.extents([self.name])
        uses = [use for use in self.found.sure if use.file is self.home and not is_within(inside, use.at.line)]
        return any(use.role != "import" or counting_exports for use in uses)

    def _is_exported(self) -> bool:
        is_exported_inline = self.found.symbol.heading.startswith(("export", "module.exports"))
        return is_exported_inline or bool(self.source.exports_of(self.name))

    def _is_the_entry(self) -> bool:
        """Tell whether other projects import the old file, which must then go on exporting the name."""
        return self.home.path in self.layout.resolve("entry.js", Import("./"))

    def _is_local_import(self, imported: Import) -> bool:
        around = self.home.definition_at(imported.first)
        return bool(around and around.kind == "function")

    def _take_helpers_along(self) -> None:
        """Move along what the definition uses of its old file, so that the two files need not import each other."""
        while helpers := self.helpers():
            self._take_along(helpers)
            if len(self.moving) > _MOST_TAKEN_ALONG:
                raise WispError(
                    f"{self.name} uses much else of {self.home.path}, such as {', '.join(self.moving[1:4])}, "
                    "so the two files would have to import each other"
                )

    def _take_along(self, helpers: list[str]) -> None:
        for name in helpers:
            if any(indent_of(self.home.lines[first - 1]) for first, _ in self.extents([name])):
                raise WispError(f"{self.name} needs {name}, which {self.home.path} defines on a condition")
            self.require_free(name)
            for imported in [one for one in self.target.file.imports if one.name == name]:
                self.target.remove_import(imported)
        self.moving += helpers

    def _keep_variables_with_their_users(self) -> None:
        """Move a variable that is assigned again only with all the code that uses it. An import of it is a copy."""
        while variables := list(filter(self._is_assigned_again, self.helpers())):
            self._take_along(variables)
        inside = self.extents(self.moving)
        for name in filter(self._is_assigned_again, self.moving):
            is_used_at_home = any(not is_within(inside, here.line) for here in self.source.uses(name))
            if is_used_at_home or self._is_imported_elsewhere(name):
                raise WispError(f"{self.name} shares the variable {name} with code that stays in {self.home.path}")

    def _is_assigned_again(self, name: str) -> bool:
        """Tell whether a variable at the top of the old file gets another value after its definition."""
        for here in self.names.lookup.parsed(self.home).occurrences(name):
            if here.parent_type == "global_statement":
                return True
            if here.parent_type in _ASSIGNMENTS and not here.node.prev_named_sibling:
                meaning = self.names.meaning(here)
                if not meaning or not meaning[0].definition.owner:
                    return True
        return False

    def _require_the_same_folder_if_it_matters(self) -> None:
        """Refuse to take code to another folder if it finds files or modules relative to its own."""
        if posixpath.dirname(self.target.path) == posixpath.dirname(self.home.path):
            return
        for first, last in self.extents(self.moving):
            if found := _RELATIVE_TO_ITS_FILE.search("\n".join(self.home.lines[first - 1 : last])):
                raise WispError(f"{self.name} has `{found[0]}`, which would lead elsewhere from {self.target.path}")

    def _settle_exports(self, is_exported: bool, is_kept_at_home: bool) -> None:
        """Export from the new file, and import into the old one whatever it still uses or offers."""
        source = self.source
        if source.family == "js" and not is_kept_at_home:
            while nodes := source.exports_of(self.name):
                source.remove_item(nodes[0])
        for name in self.moving:
            is_a_helper = name != self.name
            heading = next(self.home.lines[one.first - 1] for one in self.home.definitions if one.name == name)
            was_exported_inline = source.family == "js" and heading.startswith(("export", "module.exports"))
            is_still_offered = False
            if is_a_helper or is_kept_at_home:
                is_still_offered = was_exported_inline or self._is_imported_elsewhere(name)
                is_still_offered = is_still_offered or (self.keeps_its_export and not is_a_helper)
            is_wanted_at_home = is_still_offered or bool(source.uses(name))

            exports_itself = not is_a_helper and self.found.symbol.definition.owner == "exports"
            if (is_wanted_at_home or (is_exported and not is_a_helper)) and not exports_itself:
                self.target.export(name)
            if is_wanted_at_home:
                self._import(source, name, self.target.path, at_the_top=is_still_offered)
            if is_still_offered and was_exported_inline:
                again = f"export {{ {name} }};" if source.is_es_module else f"module.exports.{name} = {name};"
                source.insert_lines(len(source.file.lines), ["", again])

    def _is_imported_elsewhere(self, name: str) -> bool:
        importers = self.names.code.importers_of(self.home.path)
        return any(
            re.search(rf"\b{re.escape(name)}\b", self.draft(path).file.text)
            for path in importers
            if path != self.target.path
        )

    def _copy_import(self, imported: Import) -> None:
        """Give the new file one of the old file's imports."""
        target, files = self.target, self.files(self.source, imported)
        if self._is_the_same_in_both(imported.bound):
            return
        if files == [target.path]:
            if not any(one.name == imported.name for one in target.file.definitions):
                self._drop_receiver(target, imported.bound)
            return
        if self._target_has(imported):
            return
        if not target.allows_circles and any(self._loads(path, target.path) for path in files):
            raise WispError(f"{target.path} and {files[0]} would have to import each other")
        line = self.home.lines[imported.first - 1]
        statement = target.import_statement(self._as_seen_from_target(imported), line.startswith("import type "))
        if target.family == "python" and indent_of(line):
            statement = self._conditional_import(imported, statement)
        target.add_import(statement)

    def _target_has(self, imported: Import) -> bool:
        """Tell whether the new file has this import already. Raises a `WispError` if the name means something else."""
        target = self.target
        clash = WispError(f"{self.name} uses {imported.bound}, which means something else in {target.path}")
        origin = self.files(self.source, imported) or imported.module
        for one in target.file.imports:
            if one.bound != imported.bound:
                continue
            if one.name == imported.name and (self.files(target, one) or one.module) == origin:
                return True
            # `import a.b` and `import a.c` both bind `a`, and do not clash.
            if one.name or one.alias or imported.name or imported.alias:
                raise clash
        if any(one.name == imported.bound and not one.owner for one in target.file.definitions):
            raise clash
        return False

    def _as_seen_from_target(self, imported: Import) -> Import:
        """Rewrite a relative import for the folder of the new file."""
        is_same_folder = posixpath.dirname(self.target.path) == posixpath.dirname(self.home.path)
        if is_same_folder or not imported.module.startswith("."):
            return imported
        files = self.layout.resolve(self.home.path, evolve(imported, name=""))
        if not files:
            raise WispError(f"wisp cannot tell which file {imported.module} is, which {self.name} needs")
        return evolve(imported, module=self.target.module_of(files[0], self.layout))

    def _conditional_import(self, imported: Import, statement: str) -> str:
        """Return the statement for a Python import that is in a block: under `TYPE_CHECKING`, or a plain `try`."""
        heading = next(text for text in reversed(self.home.lines[: imported.first]) if text[:1].strip())
        if "TYPE_CHECKING" in heading:
            self.target.add_import("from typing import TYPE_CHECKING")
            return f"\nif TYPE_CHECKING:\n    {statement}"
        is_one_of_several = sum(one.bound == imported.bound for one in self.home.imports) > 1
        has_a_fallback = is_one_of_several or f" {imported.bound} = " in self.home.text
        if not heading.startswith("try") or has_a_fallback:
            raise WispError(f"{self.name} uses {imported.bound}, which {self.home.path} imports on a condition")
        return statement

    def _is_the_same_in_both(self, name: str) -> bool:
        """Tell whether both files have one definition under that name, though they may import it by different ways."""
        there = self.names.code.files.get(self.target.path)
        if not there or name not in [*(one.bound for one in there.imports), *(one.name for one in there.definitions)]:
            return False  # A `*` import may not bring it in.
        ours = self.names.lookup.in_file(self.home, name)
        return bool(ours and ours == self.names.lookup.in_file(there, name))

    def _drop_receiver(self, draft: Draft, module: str) -> None:
        """Turn `utils.total` into `total`, for code that is now in `utils` itself."""
        for here in reversed(draft.uses(module)):
            if here.is_followed_by(b"."):
                draft.replace_span(here.start, here.node.end_byte + 1, "")

    def _import(self, draft: Draft, name: str, path: str, at_the_top: bool = False) -> None:
        """Import a name from the file `path`. If that would close a circle, Python imports it where it is used."""
        if any(one.bound == name for one in draft.file.imports):
            return
        imported = Import(draft.module_of(path, self.layout), name)
        statement = draft.import_statement(imported, self._is_only_a_type(name))
        if not self._loads(path, draft.path) or draft.allows_circles:
            draft.add_import(statement)
            return
        bodies = [here.inside("function_definition") for here in draft.uses(name)]
        if draft.family != "python" or at_the_top or not bodies or not all(bodies):
            raise WispError(f"{draft.path} and {path} would have to import each other")
        starts = set()
        for function in filter(None, bodies):
            statements = function.children[-1].named_children
            has_a_docstring = len(statements) > 1 and text_of(statements[0]).lstrip("r").startswith(('"', "'"))
            starts.add(first_line(statements[1] if has_a_docstring else statements[0]))
        for line in sorted(starts, reverse=True):
            draft.insert_lines(line, [indent_of(draft.file.lines[line - 1]) + statement, ""])

    def _is_only_a_type(self, name: str) -> bool:
        return bool(re.search(rf"^(?:export )?(?:interface|type) {re.escape(name)}\b", self.home.text, re.MULTILINE))

    def _loads(self, start: str, goal: str) -> bool:
        """Tell whether loading one file loads the other, as the drafts stand."""
        waiting = [start]
        for path in waiting:
            file = self.drafts[path].file if path in self.drafts else self.names.code.files[path]
            waiting += [one for one in self._loaded_by(file) if one not in waiting]
        return goal in waiting[1:]

    def _loaded_by(self, file: SourceFile) -> set[str]:
        """Return the files that `file` imports at its top level."""
        at_the_top = [one for one in file.imports if not indent_of(file.lines[one.first - 1])]
        return {path for one in at_the_top for path in self.layout.resolve(file.path, one)}

    def _retarget_importers(self) -> None:
        by_file: dict[str, list[Use]] = {}
        for use in self.found.sure:
            if use.file is not self.home:
                by_file.setdefault(use.file.path, []).append(use)
        for path, uses in by_file.items():
            self._retarget(self.draft(path), uses)
        if self._is_star_imported():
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
            self._import(draft, self.name, self.target.path)
        receivers = {text_of(use.at.receiver) for use in through_module if use.at.receiver}
        self.drop_unused([one for one in draft.file.imports if one.bound in receivers], draft)

    def _names_the_old_module(self, use: Use) -> bool:
        stem = posixpath.splitext(posixpath.basename(self.home.path))[0]
        return use.at.before.endswith((f"{stem}.", f"{stem}:"))

    def _is_through_the_old_module(self, use: Use) -> bool:
        """Tell whether it is written as `utils.total`, where `utils` is the old file."""
        if not use.at.receiver or use.at.is_imported:
            return False
        receiver = text_of(use.at.receiver)
        for one in use.file.imports:
            is_required_inline = receiver.startswith("require(") and one.module in receiver
            is_named = is_required_inline or receiver in (one.bound, one.module)
            if is_named and self.home.path in self.layout.resolve(use.file.path, one):
                return True
        return self._names_the_old_module(use)

    def _retarget_imports(self, draft: Draft) -> None:
        path = self.target.path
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
