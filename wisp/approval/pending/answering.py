"""The person's side: see what waits, and answer it. The face must make sure that it has the person at a terminal."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import trio

from wisp.approval.pending.filing import Filing, answered_event
from wisp.approval.pending.folder import ID, Folder
from wisp.approval.pending.requests import KINDS, FiledAnswer, Pending, PendingQuestion, Via
from wisp.audit.events.decisions import ApprovalSettled, Delivery
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError, WispError
from wisp.base.text import one_line, shorten
from wisp.base.wire import Malformed, now
from wisp.config.home import Home

P = TypeVar("P", bound=Pending)

_SERVER_SECONDS = 3
_POLL_SECONDS = 0.05


async def waiting(home: Home, kind: type[P]) -> list[P]:
    """List the waiting requests of a kind, or with `Pending` of all kinds, oldest first. It changes nothing."""

    def read() -> list[P]:
        return [each for each in Folder(home.pending).requests() if isinstance(each, kind) and not each.stale]

    return await trio.to_thread.run_sync(read)


async def sweep_stale(home: Home, audit: Recorder) -> None:
    """Remove the requests that have expired or lost their server, and audit that."""
    for request in await trio.to_thread.run_sync(Folder(home.pending).sweep):
        if not isinstance(request, PendingQuestion):
            await audit.record(ApprovalSettled(**request.about, outcome="stale", seconds=request.seconds_waited))


async def find(home: Home, kind: type[P], request_id: str) -> P:
    """Find a waiting request by its id.

    Raises `WispError` if it is unknown, altered or stale, and `UsageError` if it is of another kind.
    """
    request = await trio.to_thread.run_sync(_find, Folder(home.pending), request_id.strip().casefold())
    if not isinstance(request, kind):
        raise UsageError(f"request {request.id} is a {request.kind}; answer it with {request.answered_by}")
    return request


async def answer(
    home: Home,
    shown: Pending,
    decision: str,
    via: Via,
    audit: Recorder,
    *,
    text: str | None = None,
    without_server: Callable[[], Awaitable[object]] | None = None,
) -> Delivery:
    """Answer the request as it was `shown`, and return `taken`, `applied`, or `waiting` if the server is slow.

    Raises `WispError` if the answer came too late or was refused. `without_server` applies it when its server is gone.
    """
    folder = Folder(home.pending)
    filed = FiledAnswer(shown.id, shown.binding, decision, via, os.getpid(), now().replace(microsecond=0), text)
    delivery: Delivery
    if not await trio.to_thread.run_sync(_file_answer, folder, shown, filed):
        delivery = "too-late"
    elif without_server and shown.server_gone:
        delivery = await _apply(folder, shown, without_server)
    else:
        delivery = await _wait_for_server(folder, shown, filed)
    reason = {
        "too-late": f"request {shown.id} was already answered or withdrawn; your answer changed nothing",
        "refused": f"the server refused the answer: request {shown.id} is not what it asked; list the requests again",
    }.get(delivery)
    await audit.record(answered_event(shown, decision, via, delivery, reason))
    if reason:
        raise WispError(reason)
    return delivery


def _file_answer(folder: Folder, request: Pending, filed: FiledAnswer) -> bool:
    """Put an answer in the folder. Returns False if the request no longer waits, or another answer was first."""
    if not folder.holds(request) or request.stale:
        return False
    return folder.put_answer(filed)


def _find(folder: Folder, request_id: str) -> Pending:
    folder.check()
    kinds = KINDS if ID.fullmatch(request_id) else ()  # The id becomes part of a file's name.
    for kind in kinds:
        try:
            request = folder.read(kind, request_id)
        except FileNotFoundError:
            continue
        except Malformed:
            raise WispError(f"request {request_id} was altered after it was filed, and cannot be answered") from None
        if request.stale:
            raise WispError(f"request {request_id} is stale: it has expired, or its server has stopped")
        return request
    raise WispError(
        f"no request {shorten(one_line(request_id), 40)} is waiting; it may have been answered or withdrawn"
    )


async def _apply(folder: Folder, request: Pending, apply: Callable[[], Awaitable[object]]) -> Delivery:
    """Act on an answer here, since its server has gone. The filed answer keeps other answerers out meanwhile."""
    try:
        if not folder.holds(request):
            return "too-late"
        await apply()
        await Filing(folder, request).end(taken=False)
        return "applied"
    finally:
        folder.remove_answer(request)


async def _wait_for_server(folder: Folder, request: Pending, filed: FiledAnswer) -> Delivery:
    """Wait a moment for the server, and tell from the files that are left what it did with the answer.

    A server removes an answer that it takes, and then the request. One that it did not take stays behind.
    """

    def still_filed() -> bool:
        with suppress(Malformed):
            return folder.answer_to(request) == filed
        return False

    with trio.move_on_after(_SERVER_SECONDS):
        while await trio.to_thread.run_sync(folder.holds, request):  # noqa: ASYNC110
            await trio.sleep(_POLL_SECONDS)
    request_is_left, answer_is_left = await trio.to_thread.run_sync(lambda: (folder.holds(request), still_filed()))
    if request_is_left:
        return "waiting" if answer_is_left else "refused"
    if answer_is_left:
        await trio.to_thread.run_sync(folder.remove_answer, request)
        return "too-late"
    return "taken"
