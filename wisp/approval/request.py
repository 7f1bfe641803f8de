"""A request for approval, its possible answers, and the `Approver` protocol by which a face gives them."""

from enum import StrEnum
from pathlib import Path
from typing import Protocol

from attrs import frozen

from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.journal.results import Hunk
from wisp.risk.verdict import Level

# The pattern of a request that is put to a person every time.
NEVER_REMEMBERED = ""


class NotApproved(WispError):
    """An action was refused, or nobody answered. The message is the reason."""


class Scope(StrEnum):
    """How long an approval lasts. `ONCE` covers the rest of the turn."""

    ONCE = "once"
    SESSION = "session"
    PROJECT = "project"
    ALWAYS = "always"


@frozen
class ApprovalRequest:
    """One action that needs approval.

    `command` is the part of `line` in question, and an approval is remembered under `pattern`. `preview` is what would
    change, such as an edit's diff.
    """

    command: str
    line: str
    pattern: str
    directory: Path
    level: Level
    reasons: tuple[str, ...]
    outside_sandbox: bool = False
    preview: str | None = None
    hunks: tuple[Hunk, ...] = ()  # An edit's diff again, for an editor to show.
    routine: bool = False  # Whether `--allow-edits` would have let it through.

    @property
    def needs_a_person(self) -> bool:
        """Whether a person must answer it every time, so that neither `--yes` nor an earlier approval counts."""
        return self.outside_sandbox or self.pattern == NEVER_REMEMBERED


@frozen
class Approved:
    scope: Scope = Scope.ONCE


@frozen
class Denied:
    reason: str
    timed_out: bool = False


Answer = Approved | Denied


class Approver(Protocol):
    """Whoever answers requests for approval. Each face supplies one."""

    @property
    def asks_a_person(self) -> bool:
        """Whether a person gives the answers. Only a person can let a command out of the sandbox, or pull a model."""

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        """Answer one request. Cancelling the call withdraws the question."""


@frozen
class Unattended:
    """An approver for when nobody is there to ask: it gives one answer to everything."""

    answer: Answer
    asks_a_person: bool = False

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        return self.answer


@frozen
class Agreeing:
    """The approver for `--yes`. It approves all but what needs a person, which goes to the face's own approver."""

    otherwise: Approver

    @property
    def asks_a_person(self) -> bool:
        return self.otherwise.asks_a_person

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        if request.needs_a_person:
            return await self.otherwise.decide(request, audit)
        return Approved()
