"""A fact, the claim that it is made from, and the kinds that there are."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from attrs import fields, frozen

from wisp.base.errors import WispError, did_you_mean
from wisp.base.text import shorten
from wisp.base.wire import Encodable
from wisp.config.context_settings import FactSettings, Kind, Normaliser, TemporalClass

Scope = Literal["permanent", "thread", "session"]
Source = Literal["person", "caller", "tool", "model"]
Method = Literal["stated", "extracted", "distilled", "noted", "inferred"]
Topic = tuple[str, str]

TASK = "task"
ID_PREFIXES: dict[Scope, str] = {"permanent": "p", "thread": "c", "session": "s"}
CLASS_OF: dict[Scope, TemporalClass] = {"permanent": "permanent", "thread": "dynamic", "session": "ephemeral"}

PERSONS_RANK = 2
_RANKS: dict[Source, int] = {"person": PERSONS_RANK, "caller": PERSONS_RANK, "tool": 1, "model": 0}

_TRIMMED_CHARACTERS = 80
_BEFORE_COMMAND = re.compile(r"(?:(?:cd [^;&|]+|set -\w*o pipefail ?)(?:&&|;) ?)+")
_AFTER_COMMAND = re.compile(r" ?2>&1| ?\| ?(?:tail|head)\b[^|;&]*$")


Kinds = Mapping[str, Kind]


class FactError(WispError):
    pass


@frozen
class Identity:
    scope: Scope
    subject: str
    name: str


@frozen
class AuditReference:
    session: str
    event: str
    turn: int | None = None


@frozen(kw_only=True)
class _Said:
    """`entries` are the items of the thread's record that it came from, and `audit` their events."""

    value: str
    temporal_class: TemporalClass
    source: Source
    method: Method
    detail: str | None = None
    entries: tuple[int, ...] = ()
    audit: tuple[AuditReference, ...] = ()
    turn: int | None = None
    approved: datetime | None = None

    @property
    def rank(self) -> int:
        return PERSONS_RANK if self.approved else _RANKS[self.source]

    @property
    def voice(self) -> Source:
        """Whose earlier value it replaces. What the person has approved, the person has said."""
        return "person" if self.approved else self.source

    @property
    def said(self) -> dict[str, Any]:
        """The fields that a claim and its fact share, as keywords."""
        return {field.name: getattr(self, field.name) for field in fields(_Said)}

    def agrees_with(self, other: "_Said") -> bool:
        return folded(self.value) == folded(other.value)


@frozen(kw_only=True)
class Claim(_Said):
    subject: str
    name: str

    @property
    def topic(self) -> Topic:
        return self.subject, self.name

    @property
    def scope(self) -> Scope:
        """Only the person makes a fact permanent. Anyone else's stays with the thread, as a proposal."""
        if self.temporal_class == "permanent" and self.voice == "person":
            return "permanent"
        return "session" if self.temporal_class == "ephemeral" else "thread"


@frozen(kw_only=True)
class Fact(_Said, Encodable):
    id: str
    identity: Identity
    version: int
    recorded: datetime
    state: Literal["current", "superseded", "deleted"] = "current"
    superseded_by: str | None = None

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", f"{self.label} {self.value}".casefold()))

    @property
    def topic(self) -> Topic:
        return self.identity.subject, self.identity.name

    @property
    def label(self) -> str:
        return " ".join(self.topic).rstrip()

    @property
    def proposed(self) -> bool:
        return self.state == "current" and self.temporal_class == "permanent" and self.identity.scope != "permanent"

    @property
    def order(self) -> tuple[datetime, int]:
        """Times are stored to the second, so the id settles the order within one."""
        return self.recorded, int(self.id[1:])


@frozen
class Brief:
    """What a client is told of a fact in passing."""

    id: str
    scope: str
    subject: str
    name: str
    value: str
    source: str
    proposed: bool


def task_text(task: str, objective: str) -> str:
    return f"{task.strip()}; objective: {objective.strip()}" if objective.strip() else task.strip()


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def kinds_for(settings: FactSettings) -> Kinds:
    return {kind.name: kind for kind in settings.every_kind}


def claim_of(kind: Kind, name: str, value: str, source: Source, method: Method) -> Claim:
    """The value is put on one line, so that it cannot pass for several facts."""
    return Claim(
        subject=kind.name,
        name=normalised(kind.normaliser, name),
        value=" ".join(value.split()),
        temporal_class=kind.temporal_class,
        source=source,
        method=method,
    )


def for_model(kinds: Kinds) -> Kinds:
    return {name: kind for name, kind in kinds.items() if kind.distil}


def kind_named(kinds: Kinds, subject: str) -> Kind:
    if kind := kinds.get(subject.casefold()):
        return kind
    hint = did_you_mean(subject, kinds) or f"; the subjects are {', '.join(kinds)}"
    raise FactError(f"there is no subject {shorten(subject, 40)}{hint}")


def normalised(normaliser: Normaliser, name: str) -> str:
    spaced = " ".join(name.split())
    match normaliser:
        case "single":
            return ""
        case "casefold":
            return folded(name)
        case "trim":
            return shorten(spaced, _TRIMMED_CHARACTERS)
        case "command":
            setup = _BEFORE_COMMAND.match(spaced)
            return _AFTER_COMMAND.sub("", spaced[setup.end() if setup else 0 :])
        case "path":
            path = Path(os.path.abspath(os.path.expanduser(spaced)))
            root = git_root(path.parent)
            return str(path.relative_to(root) if root else path) if spaced else ""


def git_root(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)
