"""Putting edits in the project's files for as long as it takes to try them, and taking them out again."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from attrs import frozen

from wisp.base.errors import WispError
from wisp.journal.results import FileChange
from wisp.tools.edit_file import change_file
from wisp.tools.tool import ToolContext
from wisp.workspace.edits import Exactly
from wisp.workspace.history import History
from wisp.workspace.transaction import Transaction, transaction


class TrialLeftBehind(WispError):
    """The person saved changes to the lines under trial, so that the trial could not be taken back."""


@frozen
class Trial:
    edits: Transaction
    changes: tuple[FileChange, ...]


@asynccontextmanager
async def on_trial(edits: Mapping[str, Exactly], tools: ToolContext) -> AsyncIterator[Trial]:
    """Make an edit to each path, and take them back when the block ends, unless it has called `edits.keep()`.

    Raises `TrialLeftBehind` if they could not all be taken back.
    """
    place = tools.place
    async with transaction(History.of(place.home, place.directory), tools.audit) as made:
        changes = [await change_file(path, edit, tools) for path, edit in edits.items()]
        yield Trial(made, tuple(changes))
    left = [each.describe(place.directory) for each in made.undone if each.left]
    if left:
        raise TrialLeftBehind("; ".join(left))
