"""Showing what the last turns changed, and taking it back, when the person asks. Functions block unless `async`."""

import math
from collections.abc import Container

import trio

from actors import cleanup
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.workspace.history import History
from wisp.workspace.patches import patch_of
from wisp.workspace.restore import Undone, restore
from wisp.workspace.transaction import record_undone, recover, tell_the_conversation
from wisp.workspace.undo_folder import is_held
from wisp.workspace.undo_store import Checkpoint


def last_turns(history: History, count: int, verb: str, among: Container[str] | None = None) -> list[Checkpoint]:
    """Return the last `count` turns that changed anything, the latest first, or raise `WispError` if there are fewer.

    `among` limits them to the ids of one conversation's turns. `verb` is the action to name in the error.
    """
    all_turns = history.turns()
    turns = [start for start in all_turns if among is None or start.turn in among]
    if not turns and all_turns:
        command = "wisp undo" if verb == "undo" else "wisp diff"
        raise WispError(f"there is nothing to {verb} in this conversation; {command} reaches the others in this folder")
    if not turns:
        raise WispError(f"there is nothing to {verb}: wisp has no change on record in this folder")
    if count > len(turns):
        where = "in this folder" if among is None else "for this conversation"
        raise WispError(f"wisp has the changes of only {counted(len(turns), 'turn')} on record {where}")
    return turns[:count]


async def undo_turns(
    history: History, audit: Recorder, count: int = 1, among: Container[str] | None = None
) -> list[Undone]:
    """Take back the last `count` turns. For the whole folder, edits that a kill left behind count as the last."""
    results = await recover(history, audit)
    if results and among is None:
        count -= 1
    if count:
        turns = await trio.to_thread.run_sync(last_turns, history, count, "undo", among)
        with cleanup(math.inf):
            undone = await trio.to_thread.run_sync(undo, history, *turns)
            await record_undone(undone, audit)
            results += undone
    return results


async def diff_turns(
    history: History, count: int = 1, among: Container[str] | None = None, *, exact: bool = False
) -> str:
    """Return what the last `count` turns changed, as a patch. `patch_of` explains `exact`."""
    turns = await trio.to_thread.run_sync(last_turns, history, count, "show", among)
    return await trio.to_thread.run_sync(patch_of, history, turns, exact)


def undo(history: History, *turns: Checkpoint) -> list[Undone]:
    """Take back each turn, the latest first, in every file that nobody else has changed since."""
    results: dict[object, Undone] = {}
    with history.open() as store:
        at_work = store.db.execute("select turn, lease from transactions union select turn, lease from commands")
        busy = {turn for turn, lease in at_work.fetchall() if is_held(history.folder, str(lease))}
        if any(start.turn in busy for start in turns):
            raise WispError("the last turn is still changing files; stop it, or wait until it has ended")
        for start in turns:
            undone = restore(store, store.changes(start), merge=False)
            store.forget(start)
            store.db.commit()
            tell_the_conversation(history, start.turn, "The person undid your edits", undone)
            # Each file is listed once, unless it has more than one copy to tell of.
            results |= {(result.path, result.aside): result for result in undone}
    return sorted(results.values(), key=lambda result: result.path)
