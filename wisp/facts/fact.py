"""A fact, and the claim that it is made from.

A fact is a value on a *topic*, which is a subject and a name, such as ("tests", "pytest -q").
"""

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
    """A fact cannot be found, recorded or changed."""


@frozen
class Identity:
    """What a fact is about, and the scope that holds it."""

    scope: Scope
    subject: str
    name: str


@frozen
class AuditReference:
    """An event of the audit log that a fact came from."""

    session: str
    event: str
    turn: int | None = None


@frozen(kw_only=True)
class _Said:
    """The fields that a claim and a fact share.

    `entries` are the items of the thread's record that the value came from, and `audit` their events.
    """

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
        """How much the source is trusted: the person most, then a tool, then the model."""
        return PERSONS_RANK if self.approved else _RANKS[self.source]

    @property
    def voice(self) -> Source:
        """The source whose earlier value this replaces. What the person has approved counts as the person's."""
        return "person" if self.approved else self.source

    @property
    def said(self) -> dict[str, Any]:
        """The fields that a claim and its fact share, as keywords."""
        return {field.name: getattr(self, field.name) for field in fields(_Said)}

    def agrees_with(self, other: "_Said") -> bool:
        return folded(self.value) == folded(other.value)


@frozen(kw_only=True)
class Claim(_Said):
    """A value that a source asserts, before it is recorded as a fact."""

    subject: str
    name: str

    @property
    def topic(self) -> Topic:
        return self.subject, self.name

    @property
    def scope(self) -> Scope:
        """Where the claim is kept. A permanent one that is not the person's stays in the thread, as a proposal."""
        if self.temporal_class == "permanent" and self.voice == "person":
            return "permanent"
        return "session" if self.temporal_class == "ephemeral" else "thread"


@frozen(kw_only=True)
class Fact(_Said, Encodable):
    """One version of a recorded value. The first letter of its `id` gives its scope."""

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
        """Whether it waits for the person to make it permanent."""
        return self.state == "current" and self.temporal_class == "permanent" and self.identity.scope != "permanent"

    @property
    def order(self) -> tuple[datetime, int]:
        """A key that sorts facts by age. Times are stored to the second, so the id settles the order within one."""
        return self.recorded, int(self.id[1:])


@frozen
class Brief:
    """The short form of a fact that a client is told."""

    id: str
    scope: str
    subject: str
    name: str
    value: str
    source: str
    proposed: bool


def task_text(task: str, objective: str) -> str:
    """Join a task and its objective, if it has one, into the value of one fact."""
    if objective.strip():
        return f"{task.strip()}; objective: {objective.strip()}"
    return task.strip()


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def kinds_for(settings: FactSettings) -> Kinds:
    return {kind.name: kind for kind in settings.every_kind}


def claim_of(kind: Kind, name: str, value: str, source: Source, method: Method) -> Claim:
    """Make a claim of one kind. The value is put on one line, so that it cannot pass for several facts."""
    return Claim(
        subject=kind.name,
        name=normalised(kind.normaliser, name),
        value=" ".join(value.split()),
        temporal_class=kind.temporal_class,
        source=source,
        method=method,
    )


def for_model(kinds: Kinds) -> Kinds:
    """Pick the kinds that the model may record."""
    return {name: kind for name, kind in kinds.items() if kind.distil}


def kind_named(kinds: Kinds, subject: str) -> Kind:
    """Return the kind of that name, or raise `FactError` with a hint."""
    if kind := kinds.get(subject.casefold()):
        return kind
    hint = did_you_mean(subject, kinds) or f"; the subjects are {', '.join(kinds)}"
    raise FactError(f"there is no subject {shorten(subject, 40)}{hint}")


def normalised(normaliser: Normaliser, name: str) -> str:
    """Reduce a name to its usual form, so that two spellings of it are one topic."""
    spaced = " ".join(name.split())
    match normaliser:
        case "single":
            return ""
        case "casefold":
            return folded(name)
        case "trim":
            return shorten(spaced, _TRIMMED_CHARACTERS)
        case "command":
            if setup := _BEFORE_COMMAND.match(spaced):
                spaced = spaced[setup.end() :]
            return _AFTER_COMMAND.sub("", spaced)
        case "path":
            if not spaced:
                return ""
            path = Path(os.path.abspath(os.path.expanduser(spaced)))
            root = git_root(path.parent)
            return str(path.relative_to(root) if root else path)


def git_root(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)
