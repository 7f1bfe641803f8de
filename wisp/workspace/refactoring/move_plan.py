"""Work out the new text of each file when a definition moves to another file."""

from pathlib import PurePath

from attrs import frozen

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.refactoring.compiled_moves import CMove, GoMove, RustMove
from wisp.workspace.refactoring.definition_move import Move
from wisp.workspace.refactoring.module_move import ModuleMove
from wisp.workspace.refactoring.rename_plan import require_that_it_parses
from wisp.workspace.syntax import undefined_names

# The kind of move for each family of languages. A family that is not here is refused.
_MOVES: dict[str, type[Move]] = {"python": ModuleMove, "js": ModuleMove, "c": CMove, "go": GoMove, "rust": RustMove}


@frozen
class Moved:
    """The new `texts` by path, the helpers that moved `along`, and the uses that are `left` to go by the old file."""

    texts: dict[str, str]
    along: tuple[str, ...]
    left: tuple[Use, ...]


def moved(names: Names, found: References, destination: str, *, keeps_its_export: bool = False) -> Moved:
    """Plan a definition's move to the file `destination`, which may be new. Raises a `WispError` if it cannot move."""
    home = found.symbol.file
    if home.family == "java":
        raise WispError("in Java, wisp moves only a whole class to another package; use your editor's refactoring")
    if home.family not in _MOVES:
        raise WispError(f"wisp cannot move definitions in the language of {home.path}; use your editor's refactoring")
    move = _MOVES[home.family](names, found, destination, keeps_its_export)
    move.check()
    move.make()
    texts = {}
    for path, draft in move.drafts.items():
        before = names.code.files.get(path) or SourceFile.of(path, "")
        if draft.file.text != before.text:
            require_that_it_parses(before, draft.file.text, "wisp cannot make this move")
            texts[path] = draft.file.text
    _require_no_lost_names(names, move, texts)
    return Moved(texts, tuple(move.moving[1:]), tuple(move.left))


def _require_no_lost_names(names: Names, move: Move, texts: dict[str, str]) -> None:
    """Refuse a move that leaves a Python name undefined. The map lacks those that a loop or a `*` import binds."""
    known = undefined_names(PurePath(move.home.path), move.home.text)
    for path, text in texts.items():
        before = names.code.files[path].text if path in names.code.files else ""
        if lost := undefined_names(PurePath(path), text) - undefined_names(PurePath(path), before) - known:
            raise WispError(f"wisp cannot make this move: {min(lost)} would be undefined in {path}")
