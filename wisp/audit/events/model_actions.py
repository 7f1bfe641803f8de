"""Pulling and checking models."""

from typing import Literal

from attrs import frozen

from wisp.audit.entry import Event

Source = Literal["cli", "chat", "tool"]
Decision = Literal["trusted", "flag", "once", "trust", "refused"]
Link = Literal["created", "unchanged", "replaced link", "kept directory"]
PullOutcome = Literal["fetched", "linked", "declined", "failed", "cancelled"]


@frozen
class PublisherScreened(Event):
    """It was decided whether a model may be downloaded from its publisher."""

    kind = "model.publisher"
    repository: str
    publisher: str
    decision: Decision
    asked: bool
    licence: str | None
    bytes: int
    reason: str
    source: Source
    approval: str | None


@frozen
class Pulled(Event):
    """A download has ended. `reused` counts the files already here, and `seeded` the bytes of an earlier attempt."""

    kind = "model.pull"
    model: str
    repository: str
    directory: str | None
    cache: str
    files: int
    bytes: int
    reused: int
    seeded: int
    fetched_files: int
    fetched: int
    link: Link | None
    outcome: PullOutcome
    reason: str | None
    seconds: float
    source: Source
    approval: str | None


@frozen
class ModelCheckResult:
    """One trial of what a model can do."""

    check: str
    passed: bool
    detail: str
    seconds: float


@frozen
class Checked(Event):
    """A model was tried, and what it can do was recorded."""

    kind = "model.verified"
    model: str
    trigger: Literal["enable", "check"]
    outcome: Literal["refused", "text only", "usable"]
    checks: tuple[ModelCheckResult, ...]
    recorded: tuple[str, ...]
    kept: tuple[str, ...]
    removed: tuple[str, ...]
    unchecked: tuple[str, ...]
    seconds: float
    source: Source
    approval: str | None
