"""The lines that wisp itself adds before and after a turn, in the faces that have no status bar."""

from typing import Any

from wisp import Reply, Thread
from wisp.session.session import Session


def opening_notes(session: Session, thread: Thread) -> list[str]:
    """Return what to say when a thread opens: its own notes, and whether its last turn was cut off."""
    notes = list(thread.notes)
    if session.resumed and session.resumed.cut_off:
        notes.append(session.resumed.cut_off)
    return notes


def lines_under(reply: Reply[Any]) -> list[str]:
    """Return the lines to show under a reply: its evidence, what was run, and any warnings and notes."""
    lines = [f"from {citation}" for citation in reply.evidence]
    if reply.ran:
        lines.append(reply.ran)
    return [*lines, *reply.warnings, *reply.notes]
