"""Approvals that outlast a turn: those stored in `approvals.json`, and the actor that holds a process's own."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, Self

import trio
from attrs import define, field, frozen

from actors import Actor, Request
from wisp.approval.request import ApprovalRequest, Scope
from wisp.base.errors import WispError
from wisp.base.filesystem import locked
from wisp.base.wire import Json, Malformed, from_json, now, parse, short_id, to_json, write_json
from wisp.risk.rating import covers
from wisp.risk.verdict import Level


@frozen
class Standing:
    """A standing approval: one that is stored, and holds in a project or everywhere until it expires."""

    id: str
    pattern: str
    scope: Literal["project", "always"]
    level: Level
    granted_at: datetime
    expires_at: datetime
    source: str
    working_directory: str | None = None

    @property
    def gone(self) -> bool:
        """Whether its project folder no longer exists."""
        return self.working_directory is not None and not Path(self.working_directory).is_dir()


def as_view(approval: Standing) -> Json:
    """Return a standing approval as the JSON that the model and MCP clients see."""
    return {"workingDirectory": None, **to_json(approval), "gone": approval.gone}


def read_standing(file: Path) -> tuple[Standing, ...]:
    """Read the approvals in force, newest first. A file that cannot be read approves nothing."""
    try:
        return _read_unexpired(file)
    except (OSError, Malformed):
        return ()


def inspect_standing(file: Path) -> tuple[Standing, ...]:
    """Read the approvals in force for a person to look at. Raises `WispError` if the file is damaged."""
    if not file.exists():
        return ()
    try:
        return _read_unexpired(file)
    except Malformed as error:
        raise WispError(f"{file} approves nothing, because it is damaged: {error}. Correct or remove it.") from error


def change_standing(file: Path, change: Callable[[tuple[Standing, ...]], Iterable[Standing]]) -> tuple[Standing, ...]:
    """Apply `change` to the file as it is now, and return the approvals that it removed."""
    with locked(file):
        try:
            before = _read_unexpired(file)
        except FileNotFoundError:
            before = ()
        except Malformed:
            before = ()
            file.rename(f"{file}.unreadable-{short_id()}")
        after = tuple(change(before))
        write_json(file, after)
    return tuple(approval for approval in before if approval not in after)


def _read_unexpired(file: Path) -> tuple[Standing, ...]:
    stored = from_json(parse(file.read_bytes()), tuple[Standing, ...])
    unexpired = [approval for approval in stored if approval.expires_at > now()]
    return tuple(sorted(unexpired, key=lambda approval: approval.granted_at, reverse=True))


@frozen
class Grant:
    """What one approval lets through. With no directory, it holds in all of them."""

    pattern: str
    level: Level
    directory: Path | None

    @classmethod
    def of(cls, request: ApprovalRequest) -> Self:
        pattern = request.command if request.level is Level.DANGEROUS else request.pattern
        return cls(pattern, request.level, request.directory)

    def covers(self, request: ApprovalRequest) -> bool:
        if self.directory not in (None, request.directory):
            return False
        if request.level.rank > self.level.rank:
            return False
        # A dangerous command is held by its exact text, which may well end in a star.
        if self.level is Level.DANGEROUS:
            return self.pattern == request.command
        return covers(self.pattern, request.pattern)


@define
class Approvals(Actor):
    """The actor that holds the approvals of this session, and reads and writes the standing ones."""

    file: Path
    persist_days: int
    source: str
    session: set[Grant] = field(factory=set)


@frozen
class HeldForSession(Request[Approvals, bool]):
    """Say whether an approval of this session covers `request`."""

    request: ApprovalRequest

    async def handle(self, approvals: Approvals, /) -> bool:
        return any(grant.covers(self.request) for grant in approvals.session)


@frozen
class GrantForSession(Request[Approvals, None]):
    request: ApprovalRequest

    async def handle(self, approvals: Approvals, /) -> None:
        approvals.session.add(Grant.of(self.request))


@frozen
class CountSessionApprovals(Request[Approvals, int]):
    async def handle(self, approvals: Approvals, /) -> int:
        return len(approvals.session)


@frozen
class ListStanding(Request[Approvals, tuple[Standing, ...]]):
    """List the standing approvals. The file is read each time, so a revocation in another process holds at once."""

    async def handle(self, approvals: Approvals, /) -> tuple[Standing, ...]:
        return await trio.to_thread.run_sync(read_standing, approvals.file)


@frozen
class GrantStanding(Request[Approvals, Standing]):
    """Store an approval of `request` for its project, or for every folder."""

    request: ApprovalRequest
    scope: Scope

    async def handle(self, approvals: Approvals, /) -> Standing:
        anywhere = self.scope is Scope.ALWAYS
        granted = Standing(
            id=short_id(),
            pattern=self.request.pattern,
            scope="always" if anywhere else "project",
            level=self.request.level,
            granted_at=now(),
            expires_at=now() + timedelta(days=approvals.persist_days),
            source=approvals.source,
            working_directory=None if anywhere else str(self.request.directory),
        )
        await trio.to_thread.run_sync(change_standing, approvals.file, lambda stored: (granted, *stored))
        return granted


def standing_approval_for(request: ApprovalRequest, stored: tuple[Standing, ...]) -> Standing | None:
    """Find a stored approval that covers `request`. None ever covers a dangerous one."""
    if request.level is Level.DANGEROUS:
        return None
    for approval in stored:
        directory = None if approval.scope == "always" else Path(approval.working_directory or "")
        if Grant(approval.pattern, approval.level, directory).covers(request):
            return approval
    return None
