"""An event, and the envelope that it is logged in."""

import secrets
from datetime import datetime
from typing import ClassVar

from attrs import frozen

from wisp.base.wire import Json, timestamp, to_json

SCHEMA = 1


def new_event_id() -> str:
    return secrets.token_hex(8)


class Event:
    """Something that happened. Subclasses are frozen attrs classes, whose fields are the logged `details`."""

    kind: ClassVar[str]


@frozen
class AuditEntry:
    """One line of the audit log: an event, with when it happened and in which session, turn and call."""

    id: str
    time: datetime
    version: str
    pid: int
    session: str
    turn: int | None
    call: str | None
    event: Event

    def as_json(self) -> Json:
        """Return the line as it is logged."""
        envelope = {
            "schema": SCHEMA,
            "id": self.id,
            "time": timestamp(self.time, "milliseconds"),
            "version": self.version,
            "pid": self.pid,
            "session": self.session,
            "turn": self.turn,
            "call": self.call,
            "kind": self.event.kind,
            "details": to_json(self.event),
        }
        return {key: value for key, value in envelope.items() if value is not None}
