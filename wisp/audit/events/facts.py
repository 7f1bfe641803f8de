"""Facts: recorded, replaced, moved and deleted."""

from attrs import field, frozen

from wisp.audit.entry import Event


@frozen
class FactRecorded(Event):
    """A new fact, or a new version of one, was recorded."""

    kind = "fact.recorded"
    id: str
    scope: str
    subject: str
    name: str
    source: str
    version: int
    value: str
    class_: str
    method: str
    detail: str | None
    entries: tuple[int, ...]
    sources: tuple[str, ...]
    supersedes: str | None = None


@frozen
class FactSuperseded(Event):
    """A fact was replaced `by` a newer one."""

    kind = "fact.superseded"
    id: str
    subject: str
    name: str
    source: str
    by: str


@frozen
class FactDeleted(Event):
    """The person deleted a fact."""

    kind = "fact.deleted"
    id: str
    subject: str
    name: str
    source: str
    value: str
    by: str = "person"


@frozen
class FactMoved(Event):
    """A fact was moved to another scope, where its id is `now`."""

    kind = "fact.scope.changed"
    fact: str
    origin: str = field(metadata={"key": "from"})
    to: str
    by: str
    now: str
    subject: str
    name: str
    source: str
    value: str
    proposed: bool
    request: str | None = None


@frozen
class ConflictRaised(Event):
    """Sources have come to disagree about a fact."""

    kind = "fact.conflict.raised"
    subject: str
    name: str
    winner: str | None
    others: tuple[str, ...]


@frozen
class ConflictResolved(ConflictRaised):
    """Sources no longer disagree about a fact."""

    kind = "fact.conflict.resolved"
