"""The part of moving a definition that is the same in every language."""

import posixpath
import re
from abc import ABC, abstractmethod

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import Import
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.refactoring.source_draft import Draft
from wisp.workspace.text_file import indent_of

# The first and the last line of a definition.
Extent = tuple[int, int]

_FIRST_LINE_TO_COPY = re.compile(r"""^(?:package \w+|["']use strict["'];?)$""", re.MULTILINE)


def is_within(extents: list[Extent], line: int) -> bool:
    return any(first <= line <= last for first, last in extents)


class Move(ABC):
    """One move as it is worked out. Call `check` and then `make`, and read the result from `drafts`.

    `home` is the old file as it was. `source` and `target` are the drafts of the old file and the new one. `moving` has
    the definition's name, and then those of the helpers that go with it. `left` are the uses that will still reach the
    definition through its old file. With `keeps_its_export`, a module goes on offering the name whoever uses it.
    """

    def __init__(self, names: Names, found: References, destination: str, keeps_its_export: bool) -> None:
        self.keeps_its_export = keeps_its_export
        self.names = names
        self.found = found
        self.name = found.symbol.definition.name
        self.home = found.symbol.file
        self.layout = evolve(names.code.layout, paths=names.code.layout.paths | {destination})
        self.drafts: dict[str, Draft] = {}
        self.source = self.draft(self.home.path)
        self.target = self.draft(destination)
        self.moving = [self.name]
        self.left: list[Use] = []

    def check(self) -> None:
        """Raise a `WispError` if the move cannot be made."""
        if self.target.path == self.home.path:
            raise WispError(f"{self.name} is in {self.target.path} already")
        if self.target.family != self.home.family:
            raise WispError(f"{self.target.path} is not in the same language as {self.home.path}")
        if not self.is_at_the_top():
            name = self.found.symbol.definition.full_name
            raise WispError(f"{name} is inside something else, and only what is at a file's top can move")
        self.require_free(self.name)

    @abstractmethod
    def make(self) -> None:
        """Edit the drafts. It may still raise a `WispError`."""

    def is_at_the_top(self) -> bool:
        symbol = self.found.symbol
        return not indent_of(symbol.lines[0]) and symbol.definition.owner in ("", "exports")

    def draft(self, path: str) -> Draft:
        """Return the draft of a file. A new file starts with the old one's package clause or "use strict"."""
        if path not in self.drafts:
            file = self.names.code.files.get(path)
            if file is None:
                opening = _FIRST_LINE_TO_COPY.search(self.home.text)
                file = SourceFile.of(path, f"{opening[0]}\n" if opening else "")
            has_a_style = file.imports or file.definitions
            self.drafts[path] = Draft(file, file.text if has_a_style else self.home.text)
        return self.drafts[path]

    def require_free(self, name: str) -> None:
        """Raise a `WispError` if the new file defines the name, or imports something else under it."""
        for definition in self.target.file.definitions:
            if definition.name == name and definition.owner == self._owner_of(name) and definition.kind != "section":
                raise WispError(f"the name {name} is taken, at {self.target.path}:{definition.first}")
        for imported in self.target.file.imports:
            if imported.bound == name and not self._may_lead_home(imported):
                raise WispError(f"the name {name} is taken, at {self.target.path}:{imported.first}")

    def _may_lead_home(self, imported: Import) -> bool:
        """Tell whether an import of the new file brings in a definition of the old one, as far as wisp can see."""
        if not self.files(self.target, imported):
            return False
        meaning = self.names.lookup.imported(self.target.file, imported)
        return not meaning or any(one.file is self.home for one in meaning)

    def files(self, draft: Draft, imported: Import) -> list[str]:
        """Return the files that an import in a draft leads to."""
        return self.layout.resolve(draft.path, imported)

    def extents(self, names: list[str]) -> list[Extent]:
        """Return the lines of those definitions of the old file, in order. A class's prototype goes with the class."""
        extents: list[Extent] = []
        for one in self.home.definitions:
            is_named = one.name in names and one.owner == self._owner_of(one.name)
            is_assigned_to_it = self.home.family == "js" and one.owner in names
            if (is_named or is_assigned_to_it) and not is_within(extents[-1:], one.first):
                extents.append((one.top, one.last))
        return extents

    def is_needed(self, name: str) -> bool:
        """Tell whether the code that moves uses this name from the top of its file."""
        extents = self.extents(self.moving)
        for here in Draft(self.home, "").uses(name):
            if is_within(extents, here.line):
                meaning = self.names.meaning(here) if here.setting == "code" else None
                if not meaning or not meaning[0].definition.owner:
                    return True
        return False

    def helpers(self) -> list[str]:
        """Return the definitions that the moving code uses and that are not moving yet."""
        names = dict.fromkeys(one.name for one in self.home.definitions if not one.owner and one.kind != "section")
        needed = [name for name in names if name not in self.moving and self.is_needed(name)]
        return [name for name in needed if _source_of(name, self.home) != _source_of(name, self.target.file)]

    def move_the_text(self) -> None:
        """Take the definitions out of the old file, and put them in the new one."""
        extents = self.extents(self.moving)
        self.target.add_definitions([self.home.lines[first - 1 : last] for first, last in extents], self.moving)
        for first, last in reversed(extents):
            self.source.remove_lines(first, last)

    def drop_unused(self, imports: list[Import], draft: Draft | None = None) -> None:
        """Remove those of these imports that the move has left with no use, by default from the old file."""
        draft = draft or self.source
        if draft.path.endswith("__init__.py"):
            return  # Its imports are the package's exports.
        for unused in [one for one in imports if not draft.uses_import(one)]:
            # Edits have shifted the lines, so the import is looked for again.
            same = [one for one in draft.file.imports if (one.module, one.bound) == (unused.module, unused.bound)]
            if not same or (draft is self.source and self._is_imported_from_home(unused.bound)):
                continue
            if draft.family == "python" and indent_of(draft.file.lines[same[0].first - 1]):
                continue  # Removing it might leave an empty block.
            draft.remove_import(same[0])

    def _owner_of(self, name: str) -> str:
        return self.found.symbol.definition.owner if name == self.name else ""

    def _is_imported_from_home(self, name: str) -> bool:
        """Tell whether another Python module gets this name through the old file, which only imports it."""
        if self.home.family != "python":
            return False
        stem = posixpath.splitext(posixpath.basename(self.home.path))[0]
        for file in self.names.code.mentioning(name):
            origins = [self.layout.resolve(file.path, one) for one in file.imports if one.name == name]
            if [self.home.path] in origins or f"{stem}.{name}" in file.text:
                return True
        return False


def _source_of(name: str, file: SourceFile) -> list[list[str]]:
    """Return the lines of each top-level definition of that name. Two files may have the same helper."""
    return [file.lines[one.first - 1 : one.last] for one in file.definitions if one.name == name and not one.owner]
