"""How risky something is, and why."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Protocol, Self

from attrs import Factory, field, frozen

from wisp.risk.syntax.command import SimpleCommand


class Level(StrEnum):
    SAFE = "safe"
    MODERATE = "moderate"
    DANGEROUS = "dangerous"

    @property
    def rank(self) -> int:
        """A number by which to compare levels. The members themselves would compare as words."""
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


@frozen
class RiskFinding:
    """One thing that a rule holds against a command, such as "deletes outside the project"."""

    level: Level
    reason: str


def moderate(reason: str) -> RiskFinding:
    return RiskFinding(Level.MODERATE, reason)


def dangerous(reason: str) -> RiskFinding:
    return RiskFinding(Level.DANGEROUS, reason)


@frozen
class Verdict:
    """A level with its reasons. `known_safe` marks a listed read-only form, about which no classifier is asked."""

    level: Level
    reasons: tuple[str, ...]
    sources: tuple[str, ...] = ("rules",)
    known_safe: bool = False
    metadata: Mapping[str, object] = Factory(dict)

    @classmethod
    def of(cls, findings: Iterable[RiskFinding]) -> Self:
        """Make a verdict from the highest level among `findings`, with the reasons for that level."""
        findings = list(findings)
        level = max((each.level for each in findings), key=lambda level: level.rank, default=Level.SAFE)
        return cls(level, tuple(dict.fromkeys(each.reason for each in findings if each.level is level)))

    @property
    def findings(self) -> list[RiskFinding]:
        return [RiskFinding(self.level, reason) for reason in self.reasons]


@frozen
class Part:
    """One simple command of a line. An approval of it is remembered under `pattern`, such as `git push *`.

    It is `routine` if it is an ordinary edit in the project, or one of the project's own checks.
    """

    command: str
    pattern: str
    verdict: Verdict
    syntax: SimpleCommand | None = field(default=None, eq=False, repr=False)
    routine: bool = False


@frozen
class RatedLine:
    """A line with the verdict on each of its parts.

    `whole` rates the line as one. It can be higher than any part, as when a download is piped into an interpreter.
    """

    line: str
    parts: tuple[Part, ...]
    whole: Verdict
    readable: bool = True


class Classifier(Protocol):
    """A second opinion beside the rules. It can only raise a level."""

    async def judge(self, part: Part, directory: Path) -> Verdict:
        """Return the part's final verdict. This never raises: a failure gives a verdict of at least moderate."""
