"""The actor behind a thread's `Gate`. It decides a request from an earlier answer, or else asks the approver."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from attrs import define, evolve, field, frozen

from actors import Actor, Address, Later, Request
from wisp.approval.approvals import (
    Approvals,
    Grant,
    GrantForSession,
    GrantStanding,
    HeldForSession,
    ListStanding,
    standing_approval_for,
)
from wisp.approval.request import (
    Agreeing,
    Answer,
    ApprovalRequest,
    Approver,
    Denied,
    Scope,
)
from wisp.audit.events.decisions import ApprovalRequested
from wisp.audit.recorder import Recorder
from wisp.journal.calls import Decision
from wisp.risk.verdict import Level

_NEEDS_A_PERSON = "needs a person's answer every time, and nobody can be asked here"


@define
class ApprovalGate(Actor):
    """The actor that asks one thread's approver, and remembers the answers of the turn under way."""

    approvals: Address[Approvals]
    approver: Approver
    turn: tuple[str, str] | None = None
    granted: set[Grant] = field(factory=set)
    refused: dict[ApprovalRequest, str] = field(factory=dict)
    opened: set[Path] = field(factory=set)  # The private files that this turn has approval to read.

    def enter_turn(self, audit: Recorder) -> None:
        """Forget the last turn's answers, if `audit` belongs to a new turn."""
        if self.turn != (audit.session, audit.turn_id):
            self.turn = (audit.session, audit.turn_id)
            self.granted.clear()
            self.refused.clear()
            self.opened.clear()

    async def earlier_decision(self, request: ApprovalRequest) -> Decision | None:
        """Decide `request` from the answers that were given before, or return None if the approver must be asked."""
        if request in self.refused:  # A model that insists must not wear the person down.
            return _decided(request, "denied", self.refused[request])
        if request.needs_a_person:
            return None
        if await self.approvals.ask(HeldForSession(request)):
            return _decided(request, "cached")
        if any(grant.covers(request) for grant in self.granted):
            return _decided(request, "cached-turn")
        standing = standing_approval_for(request, await self.approvals.ask(ListStanding()))
        if standing is None:
            return None
        decided = _decided(request, "cached-always" if standing.scope == "always" else "cached-project")
        return evolve(decided, approval_id=standing.id, expires_at=standing.expires_at)

    async def remember(self, request: ApprovalRequest, scope: Scope) -> Decision:
        """Keep an approval for as long as `scope` asks, or for less if the request does not allow that."""
        approved = _decided(request, "approved")
        if request.needs_a_person:
            return evolve(approved, scope=Scope.ONCE)
        if scope is Scope.ONCE:
            self.granted.add(Grant.of(request))
            return evolve(approved, scope=scope)
        if scope is Scope.SESSION:
            await self.approvals.ask(GrantForSession(request))
            return evolve(approved, scope=scope)

        # An approval is never stored for a dangerous command. It then lasts for the session, as when storing fails.
        persist_error = None
        if request.level is not Level.DANGEROUS:
            try:
                stored = await self.approvals.ask(GrantStanding(request, scope))
            except OSError as error:
                persist_error = str(error)
            else:
                return evolve(approved, scope=scope, approval_id=stored.id, expires_at=stored.expires_at)
        await self.approvals.ask(GrantForSession(request))
        return evolve(approved, scope=Scope.SESSION, downgraded_from=scope, persist_error=persist_error)


@frozen
class Decide(Request[ApprovalGate, Decision]):
    """Decide a request, from an earlier answer if there is one, and otherwise by asking the approver."""

    request: ApprovalRequest
    audit: Recorder

    async def handle(self, gate: ApprovalGate, /) -> Decision | Later[Decision]:
        gate.enter_turn(self.audit)
        if decided := await gate.earlier_decision(self.request):
            return decided
        return Later(partial(self._ask, gate.approver, gate.address))

    async def _ask(self, approver: Approver, gate: Address[ApprovalGate]) -> Decision:
        request = self.request
        if request.needs_a_person and not approver.asks_a_person:
            what = "running outside the sandbox" if request.outside_sandbox else "it"
            return await gate.ask(_KeepAnswer(request, Denied(f"{what} {_NEEDS_A_PERSON}")))
        outside = request.outside_sandbox or None
        await self.audit.record(
            ApprovalRequested(request.command, request.pattern, request.line, request.level, outside)
        )
        answer = await approver.decide(request, self.audit)
        decision = await gate.ask(_KeepAnswer(request, answer))
        return evolve(decision, level=request.level)


@frozen
class UseApprover(Request[ApprovalGate, None]):
    """Put later questions to this approver. One thread may serve several people, a turn at a time."""

    approver: Approver

    async def handle(self, gate: ApprovalGate, /) -> None:
        gate.approver = self.approver


@frozen
class _KeepAnswer(Request[ApprovalGate, Decision]):
    request: ApprovalRequest
    answer: Answer

    async def handle(self, gate: ApprovalGate, /) -> Decision:
        if isinstance(self.answer, Denied):
            gate.refused[self.request] = self.answer.reason
            return _decided(self.request, "timed-out" if self.answer.timed_out else "denied", self.answer.reason)
        return await gate.remember(self.request, self.answer.scope)


@frozen
class OpenFiles(Request[ApprovalGate, frozenset[Path]]):
    """Add to the private files that this turn may read, and return all of them."""

    files: Collection[Path]
    audit: Recorder

    async def handle(self, gate: ApprovalGate, /) -> frozenset[Path]:
        gate.enter_turn(self.audit)
        gate.opened.update(self.files)
        return frozenset(gate.opened)


@frozen
class IsAttended(Request[ApprovalGate, bool]):
    """Tell whether a person is there to be asked. One who gave `--yes` has said that they want no questions."""

    async def handle(self, gate: ApprovalGate, /) -> bool:
        return gate.approver.asks_a_person and not isinstance(gate.approver, Agreeing)


def _decided(request: ApprovalRequest, outcome: str, reason: str | None = None) -> Decision:
    outside = request.outside_sandbox or None
    return Decision(request.command, request.line, outcome, reason=reason, outside_sandbox=outside)
