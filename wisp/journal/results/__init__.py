"""The results that a tool call can have. Text is made from a result here, and is never parsed back.

To add a kind, write a class with a `kind` of its own and add it to `Result`. Results are stored in the journal, so a
new field needs a default.
"""

from wisp.journal.results.basic import (
    INTERRUPTED,
    AnswerResult,
    BaseResult,
    Failed,
    Refused,
    TableResult,
    TextResult,
)
from wisp.journal.results.file_changes import CheckResult, FileChange, Hunk, JobResult, Replacement, Verdict
from wisp.journal.results.project_output import CommandResult, Excerpt, FilePage, QueryResult, SearchResult

__all__ = [
    "INTERRUPTED",
    "AnswerResult",
    "BaseResult",
    "CheckResult",
    "CommandResult",
    "Excerpt",
    "Failed",
    "FileChange",
    "FilePage",
    "Hunk",
    "JobResult",
    "QueryResult",
    "Refused",
    "Replacement",
    "Result",
    "SearchResult",
    "TableResult",
    "TextResult",
    "Verdict",
]

Result = (
    TextResult
    | CommandResult
    | FilePage
    | FileChange
    | Replacement
    | TableResult
    | SearchResult
    | QueryResult
    | CheckResult
    | JobResult
    | AnswerResult
    | Refused
    | Failed
)
