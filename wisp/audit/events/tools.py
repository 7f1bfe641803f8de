"""Tool calls: what they touched, asked and posted."""

from typing import Literal, Self

from attrs import field, frozen

from wisp.audit.entry import Event
from wisp.base.text import byte_size
from wisp.journal.calls import ToolCall, ToolUse

Outcome = Literal[
    "answered", "none", "declined", "unanswered", "stopped", "withdrawn", "abandoned", "refused", "failed"
]  # fmt: skip
Way = Literal["terminal", "json", "elicitation", "pending"]
Delivered = Literal["tool", "notice"]

Source = Literal["model", "user", "watch", "approval", "inquiry"]


@frozen
class ToolCalled(Event):
    """A tool call has begun. `call` is for displays, and is not logged."""

    kind = "tool.call"
    call: ToolCall = field(metadata={"omit": True})
    tool: str
    arguments: str
    job: str | None = None

    @classmethod
    def of(cls, call: ToolCall, job: str | None = None) -> Self:
        return cls(call, call.name, call.arguments, job)


@frozen
class ToolResult(Event):
    """A tool call has ended. A display reads `use`, which is not logged, and never parses `output`."""

    kind = "tool.result"
    use: ToolUse = field(metadata={"omit": True})
    tool: str
    output: str
    bytes: int
    seconds: float
    repeat: int | None = None

    @classmethod
    def of(cls, use: ToolUse) -> Self:
        return cls(use, use.call.name, use.text, byte_size(use.text), use.seconds, use.repeat)


@frozen
class OutputKept(Event):
    """A whole output was put in the output store."""

    kind = "output.kept"
    tool: str
    bytes: int
    lines: int
    sha256: str
    cut: bool
    total_bytes: int


@frozen
class FileWrite(Event):
    """wisp has written a file of the project."""

    kind = "file.write"
    path: str
    mode: str
    created: bool
    bytes_before: int
    bytes_after: int


@frozen
class FileUndone(Event):
    """A change to a file was taken back, or could not be."""

    kind = "file.undo"
    path: str
    outcome: str


@frozen
class InquiryRequested(Event):
    """The model has asked the person a question."""

    kind = "inquiry.requested"
    inquiry: str
    question: str
    options: tuple[str, ...]
    ways: tuple[Way, ...]
    call: str | None
    thread: str
    timeout_seconds: int | None = None


@frozen
class InquiryParked(Event):
    """The turn goes on without the answer to a question, which still waits."""

    kind = "inquiry.parked"
    inquiry: str
    question: str
    waited_seconds: float


@frozen
class InquirySettled(Event):
    """A model's question no longer waits."""

    kind = "inquiry.settled"
    inquiry: str
    question: str
    thread: str
    outcome: Outcome
    seconds: float
    reason: str | None = None
    via: str | None = None
    delivered: Delivered | None = None
    answer: str | None = None
    redacted: tuple[str, ...] | None = None


@frozen
class Notification(Event):
    """A notification was posted, or refused."""

    kind = "notification"
    title: str
    body: str
    source: Source
    outcome: Literal["posted", "refused"]
    route: str | None = None
    reason: str | None = None
    skipped: tuple[str, ...] | None = None
