"""Let a small model on your own machine do real work: sandboxed, approved and audited.

    async with wisp.open("shop") as session:
        thread = await session.thread()
        reply = await thread.respond("Which tests fail?")

The names in `__all__` are public. Every module beneath is internal, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from wisp.agent.citations import Citation
    from wisp.agent.reply import Reply
    from wisp.approval.request import ApprovalRequest, Approved, Denied, Scope
    from wisp.audit.entry import AuditEntry
    from wisp.base.errors import UsageError, WispError
    from wisp.journal.calls import Decision, ToolCall, ToolUse
    from wisp.journal.outcomes import Command, Diff, Done, NotDone, Outcome, Place, Prose, Rows, Task, Unsure
    from wisp.journal.results import (
        AnswerResult,
        CheckResult,
        CommandResult,
        Failed,
        FileChange,
        FilePage,
        JobResult,
        QueryResult,
        Refused,
        Result,
        SearchResult,
        TableResult,
        TextResult,
    )
    from wisp.models.protocol import ModelError, Note, Progress, Text, Thinking
    from wisp.session.api import open
    from wisp.session.blocking import BlockingSession, BlockingThread, open_blocking
    from wisp.session.session import Session
    from wisp.session.thread import Thread
    from wisp.session.turn_events import Event, Queued
    from wisp.session.turn_queue import ThreadClosed
    from wisp.tools.function_tool import tool
    from wisp.tools.tool import Tool

__all__ = [
    "AnswerResult",
    "ApprovalRequest",
    "Approved",
    "AuditEntry",
    "BlockingSession",
    "BlockingThread",
    "CheckResult",
    "Citation",
    "Command",
    "CommandResult",
    "Decision",
    "Denied",
    "Diff",
    "Done",
    "Event",
    "Failed",
    "FileChange",
    "FilePage",
    "JobResult",
    "ModelError",
    "NotDone",
    "Note",
    "Outcome",
    "Place",
    "Progress",
    "Prose",
    "QueryResult",
    "Queued",
    "Refused",
    "Reply",
    "Result",
    "Rows",
    "Scope",
    "SearchResult",
    "Session",
    "TableResult",
    "Task",
    "Text",
    "TextResult",
    "Thinking",
    "Thread",
    "ThreadClosed",
    "Tool",
    "ToolCall",
    "ToolUse",
    "Unsure",
    "UsageError",
    "WispError",
    "open",
    "open_blocking",
    "tool",
]

# The module that defines each public name.
_MODULES = {
    "agent.citations": "Citation",
    "agent.reply": "Reply",
    "approval.request": "ApprovalRequest Approved Denied Scope",
    "audit.entry": "AuditEntry",
    "base.errors": "UsageError WispError",
    "journal.calls": "Decision ToolCall ToolUse",
    "journal.outcomes": "Command Diff Done NotDone Outcome Place Prose Rows Task Unsure",
    "journal.results": "AnswerResult CheckResult CommandResult Failed FileChange FilePage QueryResult Refused Result "
    "JobResult SearchResult TableResult TextResult",
    "models.protocol": "ModelError Note Progress Text Thinking",
    "session.api": "open",
    "session.blocking": "BlockingSession BlockingThread open_blocking",
    "session.session": "Session",
    "session.thread": "Thread",
    "session.turn_events": "Event Queued",
    "session.turn_queue": "ThreadClosed",
    "tools.function_tool": "tool",
    "tools.tool": "Tool",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a public name on first use, since every `wisp` command imports this file and most need none."""
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"wisp.{module}"), name)
        raise AttributeError(f"module 'wisp' has no attribute {name!r}")
