"""The server's side: file a request, wait for its answer, and take it away.

filing = await file_request(home, request)
answer = None
try:
    answer = await filing.answer(audit)
finally:
    await filing.end(taken=answer is not None)
"""

import logging
from contextlib import suppress

import trio
from attrs import frozen

from actors import cleanup
from wisp.approval.pending.folder import Folder
from wisp.approval.pending.requests import FiledAnswer, Pending, PendingQuestion, Via
from wisp.audit.events.decisions import ApprovalAnswered, Delivery, InquiryAnswered
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.wire import Malformed
from wisp.config.home import Home

logger = logging.getLogger("wisp.policy")

POLL_SECONDS = 0.2


class RequestGone(WispError):
    """Another process removed the request, so no answer can come."""


@frozen
class Filing:
    """A request that this process has put in the folder."""

    folder: Folder
    request: Pending

    async def answer(self, audit: Recorder) -> FiledAnswer:
        """Wait for an answer that is bound to this very request. Any other is deleted and recorded."""
        while True:
            await trio.sleep(POLL_SECONDS)
            try:
                if answer := await trio.to_thread.run_sync(self._read_answer):
                    return answer
            except Malformed as error:
                reason = f"an answer was ignored: {error}"
                await audit.record(answered_event(self.request, None, None, "refused", reason))

    async def end(self, *, taken: bool) -> None:
        """Remove the request. An answer that was not `taken` is left, which tells its giver that it came too late."""
        with cleanup():
            await trio.to_thread.run_sync(self._remove, taken)

    def _read_answer(self) -> FiledAnswer | None:
        try:
            answer = self.folder.answer_to(self.request)
            if answer and not answer.settles(self.request):
                raise Malformed("it is not bound to this request")
        except Malformed:
            self.folder.remove_answer(self.request)
            raise
        if answer is None and not self.folder.holds(self.request):
            raise RequestGone(f"request {self.request.id} was removed from {self.folder.path}")
        return answer

    def _remove(self, taken: bool) -> None:
        try:
            if taken:
                self.folder.remove_answer(self.request)
            self.folder.remove(self.request)
        except OSError as error:
            logger.error("a pending request could not be removed: %s", error)


async def file_request(home: Home, request: Pending) -> Filing:
    """Put a request in the folder, or raise `WispError` if the folder cannot be used.

    This completes even in a cancelled task, so always `end` the filing.
    """
    folder = Folder(home.pending)
    try:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(folder.file, request)
    except OSError as error:
        raise WispError(f"cannot write in {folder.path}: {error.strerror}") from None
    return Filing(folder, request)


async def sweep(home: Home) -> None:
    """Remove the stale requests, and ignore any failure. A server calls this as it stops."""
    with cleanup(), suppress(WispError, OSError):
        await trio.to_thread.run_sync(Folder(home.pending).sweep)


def answered_event(
    request: Pending, decision: str | None, via: Via | None, delivery: Delivery, reason: str | None = None
) -> ApprovalAnswered | InquiryAnswered:
    """Make the audit event that says what became of an answer."""
    if isinstance(request, PendingQuestion):
        return InquiryAnswered(request.id, via, delivery, reason)
    return ApprovalAnswered(**request.about, decision=decision, via=via, delivery=delivery, reason=reason)
