"""What every move of a definition needs, whatever its language: drafts of its files, and what it depends on."""

import posixpath
import re

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import Import, Layout
from wisp.workspace.languages import language_of
from wisp.workspace.names.lookup import family_of
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.refactoring.source_draft import Draft
from wisp.workspace.text_file import indent_of


def holds(extents: list[tuple[int, int]], line: int) -> bool:
    return any(first <= line <= last for first, last in extents)


class Move:
    """`home` is the old file as it was. `source` and `target` are the drafts of the old file and the new one.

    `moving` has the definition's name, and then those of the helpers that go with it.
    """

    def __init__(self, names: Names, found: References, destination: str) -> None:
        self.names, self.found = names, found
        self.name, self.home = found.symbol.definition.name, found.symbol.file
        self.layout = Layout(names.code.layout.paths | {destination}, names.code.layout.manifests)
        self.drafts: dict[str, Draft] = {}
        self.source, self.target = self.draft(self.home.path), self.draft(destination)
        self.moving = [self.name]
        self.left: list[Use] = []

    def draft(self, path: str) -> Draft:
        if path not in self.drafts:
            file = self.names.code.files.get(path)
            if file is None:
                opening = re.search(r"""^(?:package \w+|["']use strict["'];?)$""", self.home.text, re.MULTILINE)
                file = SourceFile.of(path, f"{opening[0]}\n" if opening else "")
            self.drafts[path] = Draft(file, file.text if file.imports or file.definitions else self.home.text)
        return self.drafts[path]

    def require_that_it_can(self) -> None:
        definition, family, path = self.found.symbol.definition, family_of(self.home), self.target.file.path
        language = language_of(path)
        if path == self.home.path:
            raise WispError(f"{self.name} is in {path} already")
        if not language or language.family != family:
            raise WispError(f"{path} is not in the same language as {self.home.path}")
        if family not in ("python", "js", "c", "go"):
            raise WispError(f"wisp cannot move definitions in {language.name}; use your editor's refactoring")
        is_nested = indent_of(self.home.lines[definition.top - 1]) or definition.owner not in ("", "exports")
        if any(here.is_conditional for here in self.source.uses(self.name) if here.line == definition.first):
            raise WispError(f"{self.name} is under an #if, which may not hold in {path}")
        if is_nested and family != "go":
            raise WispError(
                f"{definition.full_name} is inside something else, and only what is at a file's top can move"
            )
        if family == "go" and posixpath.dirname(path) != posixpath.dirname(self.home.path):
            raise WispError("wisp moves Go definitions only within their package")
        if family == "js" and self.source.is_es_module != self.target.is_es_module:
            raise WispError(f"one of {self.home.path} and {path} uses require, and the other import")
        if self.name in ("default", "module.exports") or "export default" in self.home.lines[definition.first - 1]:
            raise WispError(f"{self.name} is the default export of {self.home.path}; move the file instead")
        self.require_free(self.name)

    def require_free(self, name: str) -> None:
        owner = self.found.symbol.definition.owner if name == self.name else ""
        for one in self.target.file.definitions:
            if one.name == name and one.owner == owner and one.kind != "section":
                raise WispError(f"the name {name} is taken, at {self.target.file.path}:{one.first}")
        for imported in self.target.file.imports:
            is_foreign = not self.files(self.target, imported)
            if imported.bound == name and is_foreign:
                raise WispError(f"the name {name} is taken, at {self.target.file.path}:{imported.first}")

    def files(self, draft: Draft, imported: Import) -> list[str]:
        return self.layout.resolve(draft.file.path, imported)

    def extents(self, file: SourceFile, names: list[str]) -> list[tuple[int, int]]:
        """The lines of those definitions, in the file's order. A JavaScript class's prototype goes with it."""
        owner = self.found.symbol.definition.owner
        extents: list[tuple[int, int]] = []
        for one in file.definitions:
            is_named = one.name in names and one.owner == (owner if one.name == self.name else "")
            is_assigned_to_it = family_of(file) == "js" and one.owner in names
            if (is_named or is_assigned_to_it) and not (extents and one.first <= extents[-1][1]):
                extents.append((one.top, one.last))
        return extents

    def is_needed(self, name: str) -> bool:
        """Whether the code that moves uses this name of its file's top."""
        extents = self.extents(self.home, self.moving)
        for here in Draft(self.home, "").uses(name):
            if holds(extents, here.line):
                meaning = self.names.meaning(here) if here.setting == "code" else None
                if not meaning or not meaning[0].definition.owner:
                    return True
        return False

    def helpers(self) -> list[str]:
        """The definitions of the old file that the moving code uses."""
        names = dict.fromkeys(one.name for one in self.home.definitions if not one.owner and one.kind != "section")
        needed = [name for name in names if name not in self.moving and self.is_needed(name)]
        return [name for name in needed if not self._is_in_both(name)]

    def _is_in_both(self, name: str) -> bool:
        """Whether the new file has a copy of its own of this helper."""
        ours, theirs = (
            [file.lines[one.first - 1 : one.last] for one in file.definitions if one.name == name and not one.owner]
            for file in (self.home, self.target.file)
        )
        return ours == theirs

    def move_the_text(self) -> None:
        texts = [self.home.lines[first - 1 : last] for first, last in self.extents(self.home, self.moving)]
        self.target.add_definitions(texts, self.moving)
        for first, last in reversed(self.extents(self.home, self.moving)):
            self.source.remove_lines(first, last)

    def drop_unused(self, imports: list[Import], draft: Draft | None = None) -> None:
        """Remove those of a file's imports that the move has left with no use."""
        draft = draft or self.source
        if draft.file.path.endswith("__init__.py"):
            return
        for unused in [one for one in imports if not draft.uses_import(one)]:
            now = [one for one in draft.file.imports if (one.module, one.bound) == (unused.module, unused.bound)]
            is_passed_on = draft is self.source and self._is_imported_from_home(unused.bound)
            is_in_a_block = draft.family == "python" and now and indent_of(draft.file.lines[now[0].first - 1])
            if now and not is_passed_on and not is_in_a_block:
                draft.remove_import(now[0])

    def _is_imported_from_home(self, name: str) -> bool:
        stem = posixpath.splitext(posixpath.basename(self.home.path))[0]
        return self.source.family == "python" and any(
            f"{stem}.{name}" in file.text
            or any(one.name == name and self.layout.resolve(file.path, one) == [self.home.path] for one in file.imports)
            for file in self.names.code.mentioning(name)
        )
