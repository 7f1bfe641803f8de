"""Asks a person who is not at this process's terminal: in a client's dialog and through `pending/`, both at once."""

import math
from collections.abc import Awaitable, Callable
from datetime import timedelta

import trio
from attrs import define, evolve, field, frozen

from wisp.approval.pending.filing import Filing, file_request
from wisp.approval.pending.requests import PendingCommand
from wisp.approval.request import Answer, ApprovalRequest, Approved, Denied, Scope
from wisp.audit.events.decisions import ApprovalPending, ApprovalSettled, Outcome
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import open_nursery
from wisp.base.text import counted, shorten
from wisp.base.wire import now
from wisp.config.home import Home
from wisp.config.settings import ApprovalSettings
from wisp.notify.notice import Notice
from wisp.notify.notifier import Notifications
from wisp.privacy.redaction import mask_secrets

# Shows a request in a client's dialog. It also gets the id by which a terminal can answer the same request, if one can.
# It raises `WispError` if the dialog cannot be shown, and cancelling it withdraws the dialog.
Dialog = Callable[[ApprovalRequest, str | None], Awaitable[Answer]]

_BANNER_COMMAND = 160


@frozen
class Remote:
    """The ways to reach the person behind one call."""

    home: Home
    settings: ApprovalSettings
    notifications: Notifications
    dialog: Dialog | None
    thread: str | None = None
    client: str | None = None

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        """Ask in every way that there is, and return the first answer. If none comes in time, that is a refusal."""
        if not (self.dialog or self.settings.out_of_band):
            return Denied(_why_nobody_can_be_asked(request, self.settings))
        return await _Race(self, request, audit).run()


@frozen
class _Ending:
    outcome: Outcome
    answer: Answer
    via: str | None = None


@define
class _Race:
    """One request, asked in a dialog and through `pending/` at once. Whichever first sets `ending` has settled it."""

    remote: Remote
    request: ApprovalRequest
    audit: Recorder
    ending: _Ending | None = None
    failures: list[str] = field(factory=list)
    no_dialog: trio.Event = field(factory=trio.Event)
    scope: trio.CancelScope = field(factory=trio.CancelScope)
    banner_posted: bool = False

    async def run(self) -> Answer:
        started = trio.current_time()
        seconds = self.remote.settings.timeout_seconds
        self.scope.deadline = started + (seconds or math.inf)
        filing = await self._file() if self.remote.settings.out_of_band else None
        ending = _Ending("abandoned", Denied("the call was cancelled"))
        try:
            with self.scope:
                await self._ask_both_ways(filing)
            await trio.lowlevel.checkpoint_if_cancelled()
            ending = self.ending or self._unanswered(seconds)
        finally:
            if filing:
                was_answered_by_file = ending.via not in (None, "elicitation")
                await filing.end(taken=was_answered_by_file)
                await self._record(filing, ending, seconds_since(started))
        return ending.answer

    async def _ask_both_ways(self, filing: Filing | None) -> None:
        async with open_nursery() as announcing:
            if filing:
                announcing.start_soon(self._announce, filing)
            async with open_nursery() as ways:
                ways.start_soon(self._ask_in_dialog, filing.request.id if filing else None)
                if filing:
                    ways.start_soon(self._wait_for_filed_answer, filing)
            announcing.cancel_scope.cancel()

    async def _ask_in_dialog(self, request_id: str | None) -> None:
        try:
            if self.remote.dialog:
                self._settle(await self.remote.dialog(self.request, request_id), "elicitation")
        except WispError as error:
            self.failures.append(str(error))
        self.no_dialog.set()

    async def _wait_for_filed_answer(self, filing: Filing) -> None:
        try:
            filed = await filing.answer(self.audit)
        except (WispError, OSError) as error:
            self.failures.append(str(error))
            return
        if filed.decision == "no":
            self._settle(Denied("the person refused it"), filed.via)
        else:
            self._settle(Approved(Scope(filed.decision)), filed.via)

    def _settle(self, answer: Answer, via: str) -> None:
        if self.ending is None:
            self.ending = _Ending("answered", answer, via)
        self.scope.cancel()

    def _unanswered(self, seconds: int) -> _Ending:
        if self.scope.cancel_called:
            return _Ending("timed-out", Denied(f"nobody answered within {counted(seconds, 'second')}", timed_out=True))
        return _Ending("failed", Denied(f"the person could not be asked: {'; '.join(self.failures)}"))

    async def _announce(self, filing: Filing) -> None:
        """Post a notification that the request waits. It is delayed, so that a dialog answered at once raises none."""
        with trio.move_on_after(self.remote.settings.banner_delay_seconds):
            await self.no_dialog.wait()
        title = "wisp: approve OUTSIDE the sandbox" if self.request.outside_sandbox else "wisp: approval needed"
        command = shorten(mask_secrets(self.request.line), _BANNER_COMMAND)
        notice = Notice(title, f"{command} — wisp approvals approve {filing.request.id}")
        event = await self.remote.notifications.post(notice, "approval", self.audit)
        self.banner_posted = event.outcome == "posted"

    async def _file(self) -> Filing | None:
        """Put the request in `pending/` and audit that. Returns None if the folder cannot be used."""
        remote = self.remote
        pending = _as_pending(self.request, remote)
        event = ApprovalPending(
            **pending.about,
            client=remote.client,
            outcome="filed",
            line=pending.line,
            level=pending.level,
            expires_at=pending.expires_at,
            alongside="elicitation" if remote.dialog else None,
            banner_delay_seconds=(remote.settings.banner_delay_seconds or None) if remote.dialog else None,
            outside_sandbox=pending.outside_sandbox,
        )
        try:
            return await file_request(remote.home, pending)
        except WispError as error:
            self.failures.append(str(error))
            event = evolve(event, outcome="failed", reason=str(error))
            return None
        finally:
            await self.audit.record(event)

    async def _record(self, filing: Filing, ending: _Ending, seconds: float) -> None:
        answer = ending.answer
        decision = answer.scope if isinstance(answer, Approved) else "no"
        settled = ApprovalSettled(
            **filing.request.about,
            outcome=ending.outcome,
            seconds=seconds,
            via=ending.via,
            decision=decision if ending.via else None,
            reason=answer.reason if isinstance(answer, Denied) else None,
            banner="posted" if self.banner_posted else "skipped",
        )
        await self.audit.record(settled)


def _as_pending(request: ApprovalRequest, remote: Remote) -> PendingCommand:
    seconds = remote.settings.timeout_seconds
    return PendingCommand(
        command=request.command,
        line=request.line,
        pattern=request.pattern,
        directory=str(request.directory),
        level=request.level,
        reasons=request.reasons,
        outside_sandbox=request.outside_sandbox or None,
        preview=request.preview,
        thread=remote.thread,
        client=remote.client,
        expires_at=now() + timedelta(seconds=seconds) if seconds else None,
    )


def _why_nobody_can_be_asked(request: ApprovalRequest, settings: ApprovalSettings) -> str:
    cause = "approval.elicitation is off"
    if settings.elicitation:
        cause = "this client does not support elicitation"
    if request.outside_sandbox:
        need, remedy = "running outside the sandbox is asked of the person every time", "run it yourself"
    elif request.needs_a_person:
        need, remedy = "it is asked of the person every time", "run it yourself"
    elif request.routine:
        need, remedy = "it needs approval", "start wisp with --allow-edits"
    else:
        need, remedy = "it needs approval", "run it yourself"
    return f"{need}, and {cause}; {remedy}, or turn approval.outOfBand on"
