"""Decides whether a command, a read or an edit may go ahead.

`Gate` rates the action. If it is risky, the `ApprovalGate` actor answers from an earlier approval or asks the approver.
Each `Gate.clear_…` method returns when the action may go ahead, and raises `NotApproved` when it may not.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TypeVar

import trio
from attrs import evolve, frozen

from actors import Address
from wisp.approval.gate_actor import ApprovalGate, Decide, IsAttended, OpenFiles
from wisp.approval.request import (
    NEVER_REMEMBERED,
    ApprovalRequest,
    NotApproved,
)
from wisp.audit.events.decisions import ClassifierVerdict
from wisp.audit.recorder import Recorder
from wisp.base.filesystem import real_path
from wisp.base.wire import short_id
from wisp.config.settings import Threshold
from wisp.journal.calls import Decision
from wisp.journal.results import Hunk
from wisp.privacy.known import KnownSecrets
from wisp.risk.private_files import private_files, secrets_in
from wisp.risk.rating import exact, rate_line, rate_read
from wisp.risk.verdict import Classifier, Level, Part, RatedLine

T = TypeVar("T")

logger = logging.getLogger("wisp.policy")


@frozen
class Gate:
    """Rates each action, and gets approval for those at `threshold` or above.

    `allows_edits` lets what is routine through unasked: edits in the project, and the project's own checks.
    """

    actor: Address[ApprovalGate]
    threshold: Threshold
    classifier: Classifier | None = None
    is_in_a_hidden_store: Callable[[Path], bool] = lambda _: False
    allows_edits: bool = False

    async def clear_command(
        self,
        line: str,
        directory: Path,
        audit: Recorder,
        outside_sandbox: bool = False,
        extras: tuple[str, ...] = (),
        person_only: bool = False,
        is_routine: bool = False,
        warnings: tuple[str, ...] = (),
    ) -> bool:
        """Get approval for a shell line, if it needs any.

        Returns True if the line passed with no approval, and so gets nothing that an approval gives.

        `extras` say what else an approval would give it, such as the network, and make it at least moderate.
        `person_only` means that a person must be asked, every time. `is_routine` is for a line that wisp itself wrote
        to try the project's code or move one of its files, which the rules cannot tell from any other such line.
        `warnings` are shown with the reasons if the person is asked, and are no reason to ask.
        """
        rated, parts = await self._rate(line, directory, audit)
        whole = Part(line, exact(line), rated.whole)

        is_dangerous = any(part.verdict.level is Level.DANGEROUS for part in (whole, *parts))
        wants_more = outside_sandbox or person_only or bool(extras)
        routine = (is_routine or any(part.routine for part in parts)) and not (is_dangerous or wants_more)
        whole = evolve(whole, routine=routine)
        parts = [evolve(part, routine=routine) for part in parts]
        if routine and self.allows_edits:
            if any(self._needs_approval(part) for part in (whole, *parts)):
                await audit.record_decision(Decision(line, line, "allow-edits"))
            return True

        if extras:
            whole = _at_least_moderate(whole, extras)
            parts = _with_extras(parts, extras)
        whole = _with_reasons(whole, warnings)
        parts = [_with_reasons(part, warnings) for part in parts]

        riskiest = max([whole, *parts], key=_rank)
        line_request = _request(evolve(whole, verdict=riskiest.verdict), line, directory)
        # This goes by the rules alone: a part that the classifier raised does not carry what they found in the joining.
        is_riskier_than_its_parts = all(rated.whole.level.rank > _rank(part) for part in rated.parts)
        if outside_sandbox:
            await self._decide(evolve(line_request, outside_sandbox=True), audit)
        elif person_only:
            await self._decide(evolve(line_request, pattern=NEVER_REMEMBERED), audit)
        elif self._needs_approval(whole) and is_riskier_than_its_parts:
            await self._decide(line_request, audit)
            for part in parts:
                await audit.record_decision(Decision(part.command, line, "covered-line"))
        else:
            for part in parts:
                if self._needs_approval(part):
                    await self._decide(_request(part, line, directory), audit)
        return line_request.level is Level.SAFE and not (outside_sandbox or self._needs_approval(whole))

    async def _rate(self, line: str, directory: Path, audit: Recorder) -> tuple[RatedLine, list[Part]]:
        """Return the rules' rating of `line`, and its parts after the classifier's opinion. Each verdict is audited."""
        started = trio.current_time()
        rated = await trio.to_thread.run_sync(rate_line, line, directory)
        parts = []
        for part in rated.parts:
            if self.classifier and not part.verdict.known_safe:
                part = evolve(part, verdict=await self.classifier.judge(part, directory))
            await _record_verdict(part, line, started, audit)
            parts.append(part)
            started = trio.current_time()
        return rated, parts

    async def clear_read(self, path: str, directory: Path, audit: Recorder) -> None:
        """Get approval to read a file, if it needs any.

        What a turn's commands could read only with a person's approval, its tools cannot read with less.
        """
        part = await trio.to_thread.run_sync(rate_read, path, directory)
        real = await trio.to_thread.run_sync(real_path, path, directory)
        is_hidden = await trio.to_thread.run_sync(self.is_in_a_hidden_store, real)
        if is_hidden and audit.turn_id:
            part = _at_least_moderate(part, ("is in a store that the sandbox hides",))
            part = evolve(part, pattern=NEVER_REMEMBERED)
            await _record_verdict(part, part.command, trio.current_time(), audit)
            await self._decide(_request(part, part.command, directory), audit)
        else:
            await self.clear_action(part, directory, audit)
        if part.verdict.level is not Level.SAFE:
            await self.open_files([real], audit)

    async def open_files(self, files: Collection[Path], audit: Recorder) -> None:
        """Note that reading these was approved, so that for the rest of the turn their values are not masked."""
        await self.actor.ask(OpenFiles(files, audit))

    async def closed_files(self, folders: Iterable[Path], directory: Path, audit: Recorder) -> set[Path]:
        """Find the files in `folders` that need approval to read, and have not had it in this turn."""
        if self.threshold == "never":
            return set()
        least = Level.DANGEROUS if self.threshold == "dangerous" else Level.MODERATE
        files = await trio.to_thread.run_sync(private_files, folders, directory, least, abandon_on_cancel=True)
        if not files:
            return files
        opened = await self.actor.ask(OpenFiles((), audit))
        return files - opened

    async def secrets(self, directory: Path, audit: Recorder, elsewhere: Iterable[Path] = ()) -> KnownSecrets:
        """Collect the values to mask: those in the project's closed files, and in the files `elsewhere`."""
        files = await self.closed_files([directory], directory, audit) | set(elsewhere)
        if not files:
            return KnownSecrets()
        return await trio.to_thread.run_sync(secrets_in, files, directory)

    async def masked(self, value: T, directory: Path, audit: Recorder) -> T:
        """Return a result, an outcome or a request with the project's `secrets` masked."""
        if secrets := await self.secrets(directory, audit):
            return await trio.to_thread.run_sync(secrets.mask_within, value)
        return value

    async def clear_action(
        self, part: Part, directory: Path, audit: Recorder, preview: str | None = None, hunks: tuple[Hunk, ...] = ()
    ) -> None:
        """Get approval, if it needs any, for an action that is already rated and is no shell line, such as an edit."""
        await _record_verdict(part, part.command, trio.current_time(), audit)
        if not self._needs_approval(part):
            return
        if part.routine and self.allows_edits:
            await audit.record_decision(Decision(part.command, part.command, "allow-edits"))
            return
        if preview or hunks:
            # The request may go to a client or wait on disk. A value that the edit would set is new, and must be seen.
            secrets = evolve(await self.secrets(directory, audit), names=frozenset())
            preview, hunks = await trio.to_thread.run_sync(secrets.mask_within, (preview, hunks))
        await self._decide(evolve(_request(part, part.command, directory), preview=preview, hunks=hunks), audit)

    async def clear_change(self, part: Part, directory: Path, audit: Recorder) -> str:
        """Get approval for a change to wisp itself, at any threshold. Returns an id for the change's own events."""
        decided = await self.actor.ask(Decide(_request(part, part.command, directory), audit))
        approval = decided.approval_id or short_id()
        await _enforce(evolve(decided, approval_id=approval), audit)
        return approval

    async def ask_person(
        self, question: str, reason: str, preview: str, directory: Path, audit: Recorder
    ) -> bool | None:
        """Ask a yes-or-no question that only a person can answer. Returns None if nobody is there, or answers."""
        if not await self.actor.ask(IsAttended()):
            return None
        preview = await self.masked(preview, directory, audit)
        request = ApprovalRequest(
            question, question, NEVER_REMEMBERED, directory, Level.MODERATE, (reason,), preview=preview
        )
        decided = await self.actor.ask(Decide(request, audit))
        await audit.record_decision(decided)
        if decided.outcome == "timed-out":
            return None
        return not decided.is_refusal

    def _needs_approval(self, part: Part) -> bool:
        return self.threshold != "never" and _rank(part) >= Level(self.threshold).rank

    async def _decide(self, request: ApprovalRequest, audit: Recorder) -> None:
        await _enforce(await self.actor.ask(Decide(request, audit)), audit)


async def _enforce(decided: Decision, audit: Recorder) -> None:
    """Audit a decision, and raise `NotApproved` if it is a refusal."""
    await audit.record_decision(decided)
    if decided.is_refusal:
        raise NotApproved(decided.reason)


def _with_extras(parts: list[Part], extras: tuple[str, ...]) -> list[Part]:
    """Add `extras` to the parts that could use them: those not known to be safe, or else all of them."""
    all_are_known_safe = all(part.verdict.known_safe for part in parts)
    result = []
    for part in parts:
        if all_are_known_safe or not part.verdict.known_safe:
            part = _at_least_moderate(part, extras)
        result.append(part)
    return result


def _at_least_moderate(part: Part, reasons: tuple[str, ...]) -> Part:
    if part.verdict.level is Level.SAFE:
        return evolve(part, verdict=evolve(part.verdict, level=Level.MODERATE, reasons=reasons, known_safe=False))
    return _with_reasons(part, reasons)


def _with_reasons(part: Part, reasons: tuple[str, ...]) -> Part:
    return evolve(part, verdict=evolve(part.verdict, reasons=(*part.verdict.reasons, *reasons)))


def _rank(part: Part) -> int:
    return part.verdict.level.rank


def _request(part: Part, line: str, directory: Path) -> ApprovalRequest:
    level, reasons = part.verdict.level, part.verdict.reasons
    return ApprovalRequest(part.command, line, part.pattern, directory, level, reasons, routine=part.routine)


async def _record_verdict(part: Part, line: str, started: float, audit: Recorder) -> None:
    verdict = part.verdict
    logger.debug("rated %s: %s", verdict.level, "; ".join(verdict.reasons))
    metadata = dict(verdict.metadata)
    if verdict.known_safe:
        metadata["rules.knownSafe"] = True
    await audit.record(
        ClassifierVerdict(
            part.command,
            part.pattern,
            verdict.level,
            verdict.reasons,
            verdict.sources,
            seconds=round(trio.current_time() - started, 6),
            line=line if line != part.command else None,
            metadata=metadata or None,
        )
    )
