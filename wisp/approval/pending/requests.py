"""The three kinds of request, and an answer. A binding is a hash that ties an answer to what the person was shown."""

import json
import os
from abc import ABC, abstractmethod
from datetime import datetime
from hashlib import sha256
from typing import Any, ClassVar, Literal

import psutil
from attrs import field, frozen

from wisp.base.wire import Json, now, short_id, to_json
from wisp.risk.verdict import Level

Via = Literal["cli", "tui", "chat"]

_NO_COMMAND: Json = {"command": "", "line": "", "pattern": "", "directory": "", "level": Level.SAFE, "reasons": []}


@frozen(kw_only=True)
class Pending(ABC):
    """A request that waits for a person.

    `decisions` are the answers that its kind takes, and `answered_by` is the subcommand that gives them.
    """

    kind: ClassVar[str]
    suffix: ClassVar[str]
    decisions: ClassVar[tuple[str, ...]]
    answered_by: ClassVar[str]

    id: str = field(factory=short_id)
    pid: int = field(factory=os.getpid)
    created_at: datetime = field(factory=now)
    expires_at: datetime | None = None
    thread: str | None = None
    client: str | None = None

    @property
    @abstractmethod
    def binding(self) -> str:
        """A hash of all that the person is shown. An answer counts only if it has the same."""

    @property
    def about(self) -> dict[str, Any]:
        """The fields that say, in an `approval.…` event, which request it is about."""
        return {"request": self.id, "thread": self.thread}

    @property
    def origin(self) -> str:
        return f"{self.client or '-'}/{self.thread or '-'}"

    @property
    def seconds_waited(self) -> int:
        return max(0, int((now() - self.created_at).total_seconds()))

    @property
    def server_gone(self) -> bool:
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except (psutil.Error, ValueError, OverflowError):
            return True

    @property
    def stale(self) -> bool:
        """Whether it has expired, or its server has stopped."""
        return (self.expires_at is not None and self.expires_at <= now()) or self.server_gone

    def as_json(self) -> Json:
        return {**_NO_COMMAND, **to_json(self), "kind": self.kind, "binding": self.binding}

    @property
    def _asker(self) -> tuple[object, ...]:
        return self.thread or "", self.pid, int(self.created_at.timestamp())

    @property
    def _expiry(self) -> int | None:
        return int(self.expires_at.timestamp()) if self.expires_at else None


@frozen(kw_only=True)
class PendingCommand(Pending):
    """A command or an edit that waits for approval."""

    kind = "command"
    suffix = "request"
    decisions = ("once", "session", "project", "always", "no")
    answered_by = "wisp approvals approve|deny"

    command: str
    line: str
    pattern: str
    directory: str
    level: Level
    reasons: tuple[str, ...]
    outside_sandbox: bool | None = None
    preview: str | None = None
    binding_version: Literal[2] = 2

    @property
    def binding(self) -> str:
        shown = _digest(self.id, self.command, self.line, self.pattern, self.directory, self.level, *self._asker)
        binding = _digest(shown, self.reasons, self._expiry)
        if self.outside_sandbox:
            binding = _digest(binding, "outside-sandbox")
        if self.preview is not None:
            binding = _digest(binding, "preview", self.preview)
        return binding

    @property
    def about(self) -> dict[str, Any]:
        return super().about | {"command": self.command, "pattern": self.pattern, "directory": self.directory}


@frozen
class ShownFact:
    id: str
    subject: str
    name: str
    value: str
    source: str


@frozen(kw_only=True)
class PendingFact(Pending):
    """A fact that waits for the person to keep it for good, or to drop it."""

    kind = "fact"
    suffix = "fact"
    decisions = ("keep", "drop")
    answered_by = "wisp facts keep|drop"

    fact: ShownFact

    @property
    def binding(self) -> str:
        fact = self.fact
        return _digest("fact", self.id, fact.id, fact.subject, fact.name, fact.value, fact.source, *self._asker)

    @property
    def about(self) -> dict[str, Any]:
        fact = self.fact
        shown = {"fact": fact.id, "subject": fact.subject, "name": fact.name, "value": fact.value}
        return super().about | shown | {"kind_": "fact", "source": fact.source}

    @property
    def stale(self) -> bool:
        """A fact is never stale, since keeping it needs no server."""
        return False


@frozen(kw_only=True)
class PendingQuestion(Pending):
    """A question from the model to the person."""

    kind = "question"
    suffix = "question"
    decisions = ("answer", "chose", "none", "decline")
    answered_by = "wisp questions answer|decline"

    question: str
    options: tuple[str, ...] = ()

    @property
    def binding(self) -> str:
        return _digest("question", self.id, self.question, self.options, *self._asker, self._expiry)


KINDS: tuple[type[Pending], ...] = (PendingCommand, PendingFact, PendingQuestion)


@frozen
class FiledAnswer:
    """A person's answer, as it lies in the folder."""

    id: str
    binding: str
    decision: str
    via: Via
    pid: int
    answered_at: datetime
    text: str | None = None

    def settles(self, request: Pending) -> bool:
        """Say whether this is a valid answer to exactly `request`."""
        if (self.id, self.binding) != (request.id, request.binding):
            return False
        if self.decision not in request.decisions:
            return False
        if isinstance(request, PendingQuestion) and self.decision == "chose":
            return self.text in request.options
        if self.decision == "answer":
            return bool(self.text)
        return True


def _digest(*parts: object) -> str:
    text = json.dumps(parts, ensure_ascii=False, separators=(",", ":")).replace("/", "\\/")
    return sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
