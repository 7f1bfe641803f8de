"""Take back this conversation's last turn that changed anything."""

import os
from collections.abc import Container

import trio
from attrs import evolve

from wisp.base.text import counted
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Prose, Task
from wisp.risk.rating import rate_edit
from wisp.risk.verdict import Part
from wisp.workspace.history import History
from wisp.workspace.restore import where_copies_are
from wisp.workspace.undo import last_turns, undo_turns
from wisp.workspace.undo_folder import turns_of


async def run(task: Task, context: WritingContext) -> Outcome:
    tools = context.tools
    this_turn = tools.record.outcomes_of(tools.record.turns)
    if this_turn and this_turn[-1].task.job == task.job:  # "No, revert that, put it back" asks for it once.
        return Done("One turn was taken back; `/undo` or `wisp undo` goes further.", checked="")
    history = History.of(tools.place.home, context.directory)
    own_turns = turns_of(tools.record)
    # It is the model that took the request for an undo, so this is approved as any other edit is.
    part = await trio.to_thread.run_sync(_as_an_edit, history, own_turns)
    await tools.place.gate.clear_action(part, context.directory, tools.audit)
    results = await undo_turns(history, tools.audit, among=own_turns)
    lines = [*(result.describe(context.directory) for result in results), *where_copies_are(results)]
    listed = Prose("\n".join(f"- {line}" for line in lines), by_wisp=True)
    if any(result.left for result in results):
        return NotDone("not every file could be put back", (listed,))
    return Done("Took back the last change:", (listed,), checked="each file was as wisp had left it")


def _as_an_edit(history: History, own_turns: Container[str]) -> Part:
    """Rate undoing the last of these turns as the riskiest edit of any of its files. It blocks."""
    [turn] = last_turns(history, 1, "undo", own_turns)
    names = [os.path.relpath(change.path, history.project) for change in history.changes(turn) if change.is_notable]
    parts = (rate_edit("undo", name, "", history.project) for name in names)
    riskiest = max(parts, key=lambda part: (part.verdict.level.rank, not part.routine))
    if len(names) == 1:
        return riskiest
    return evolve(riskiest, command=f"{riskiest.command} and {counted(len(names) - 1, 'other file')}")
