"""How something was rated, who let it through or refused it, and the requests that waited for them."""

from datetime import datetime
from typing import Literal, Self

from attrs import field, frozen

from wisp.audit.entry import Event
from wisp.base.wire import Json
from wisp.journal.calls import Decision

Delivery = Literal["taken", "too-late", "waiting", "applied", "refused"]
Outcome = Literal["answered", "timed-out", "abandoned", "failed", "stale", "handed-over"]


@frozen
class ClassifierVerdict(Event):
    """The risk of a command, a read or an edit was rated."""

    kind = "classifier.verdict"
    command: str
    pattern: str
    level: str
    reasons: tuple[str, ...]
    sources: tuple[str, ...]
    seconds: float
    line: str | None = None
    metadata: Json | None = None


@frozen
class ApprovalRequested(Event):
    """The gate has asked the approver."""

    kind = "approval.requested"
    command: str
    pattern: str
    line: str
    level: str
    outside_sandbox: bool | None = None


@frozen
class ApprovalDecided(Event):
    """The gate has made a `Decision`. `line` is set only if the command was a part of a longer one."""

    kind = "approval.decided"
    command: str
    decision: str
    scope: str | None = None
    line: str | None = None
    reason: str | None = None
    approval_id: str | None = field(default=None, metadata={"key": "approvalID"})
    expires_at: datetime | None = None
    downgraded_from: str | None = None
    persist_error: str | None = None
    outside_sandbox: bool | None = None

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls(
            decision.command,
            decision.outcome,
            decision.scope,
            None if decision.line == decision.command else decision.line,
            decision.reason,
            decision.approval_id,
            decision.expires_at,
            decision.downgraded_from,
            decision.persist_error,
            decision.outside_sandbox,
        )


@frozen
class ApprovalRevoked(Event):
    """The person took back a standing approval."""

    kind = "approval.revoked"
    approval_id: str = field(metadata={"key": "approvalID"})
    pattern: str


@frozen(kw_only=True)
class _About(Event):
    """The fields that say what a filed request is about: either a command's or a fact's."""

    request: str
    thread: str | None
    command: str | None = None
    pattern: str | None = None
    directory: str | None = None
    kind_: Literal["fact"] | None = None
    fact: str | None = None
    subject: str | None = None
    name: str | None = None
    value: str | None = None
    source: str | None = None


@frozen(kw_only=True)
class ApprovalPending(_About):
    """An MCP server has filed a request, for the person to answer from another process."""

    kind = "approval.pending"
    client: str | None
    outcome: Literal["filed", "failed"]
    line: str | None = None
    level: str | None = None
    expires_at: datetime | None = None
    alongside: Literal["elicitation"] | None = None
    banner_delay_seconds: int | None = None
    reason: str | None = None
    outside_sandbox: bool | None = None


@frozen(kw_only=True)
class ApprovalAnswered(_About):
    """The person answered a filed request. `delivery` says what became of the answer."""

    kind = "approval.answered"
    decision: str | None
    via: str | None
    delivery: Delivery
    reason: str | None = None


@frozen(kw_only=True)
class ApprovalSettled(_About):
    """A filed request no longer waits."""

    kind = "approval.settled"
    outcome: Outcome
    seconds: float
    via: str | None = None
    decision: str | None = None
    reason: str | None = None
    banner: Literal["posted", "skipped"] | None = None
    kept: str | None = None


@frozen
class InquiryAnswered(Event):
    """The person answered a model's question from another process."""

    kind = "inquiry.answered"
    inquiry: str
    via: str | None
    delivery: Delivery
    reason: str | None = None
