"""The new text of each file when a definition moves to another file, with its imports and those of its users."""

import posixpath

from attrs import frozen

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.names.lookup import family_of
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.refactoring.definition_move import Move, holds
from wisp.workspace.refactoring.module_move import MoveBetweenModules
from wisp.workspace.refactoring.rename_plan import require_that_it_parses
from wisp.workspace.refactoring.source_draft import imports_everything_of


@frozen
class Moved:
    """`along` are helpers that had to move too. `left` are uses that still reach it through its old file."""

    texts: dict[str, str]
    along: tuple[str, ...]
    left: tuple[Use, ...]


def moved(names: Names, found: References, destination: str) -> Moved:
    """Plan a definition's move to the file `destination`, which may be new. Raises a `WispError` if it cannot be."""
    kind = MoveBetweenModules if family_of(found.symbol.file) in ("python", "js") else _MoveWithinAProgram
    move = kind(names, found, destination)
    move.require_that_it_can()
    move.make()
    texts = {}
    for path, draft in move.drafts.items():
        before = names.code.files.get(path) or SourceFile.of(path, "")
        if draft.file.text != before.text:
            require_that_it_parses(before, draft.file.text, "wisp cannot make this move")
            texts[path] = draft.file.text
    return Moved(texts, tuple(move.moving[1:]), tuple(move.left))


class _MoveWithinAProgram(Move):
    def make(self) -> None:
        """In Go and C no user has to change. The new file must see all that the definition uses."""
        if family_of(self.home) == "c":
            self._move_in_c()
            return
        needed = [one for one in self.home.imports if self.is_needed(one.bound)]
        self.move_the_text()
        for imported in needed:
            if all(one.module != imported.module for one in self.target.file.imports):
                self.target.add_import(self.target.import_statement(imported))
        self.drop_unused(needed)

    def _move_in_c(self) -> None:
        lookup, path = self.names.lookup, self.target.file.path
        while private := [name for name in self.helpers() if not self._is_public(name)]:
            self.moving += private
        inside = self.extents(self.home, self.moving)
        for helper in self.moving[1:]:
            is_shared = any(not holds(inside, here.line) for here in self.source.uses(helper))
            if is_shared and not path.endswith(".h"):
                raise WispError(f"{self.name} uses {helper}, which is private to {self.home.path} and used there")
        is_public = lookup.sees(self.target.file, self.found.symbol) and not self.home.path.endswith(".h")
        if path.endswith(".h") and is_public and self.found.symbol.definition.kind != "type":
            raise WispError(f"{self.name} is not static, so in a header it would be defined more than once")
        users = {use.file.path for use in self.found.sure if use.role != "definition"} - {path}
        if users and not is_public and not path.endswith(".h"):
            raise WispError(f"{self.name} would be private to {path}, and {min(users)} uses it")
        self.move_the_text()
        if not path.endswith(".h"):
            parsed = self.names.lookup.parsed(self.home)
            included = {one.module for one in self.target.file.imports}
            for one in self.home.imports:
                is_conditional = parsed.at(parsed.node_on(one.first)).is_conditional
                if one.module not in included and not is_conditional and not one.module.endswith(".c"):
                    self.target.add_import(self.home.lines[one.first - 1])
            return
        for user in map(self.draft, sorted(users)):
            if not imports_everything_of(user.file, path, self.layout):
                user.add_import(f'#include "{posixpath.relpath(path, posixpath.dirname(user.file.path) or ".")}"')

    def _is_public(self, name: str) -> bool:
        lookup = self.names.lookup
        return all(lookup.sees(self.target.file, one) for one in lookup.in_file(self.home, name) or ())
