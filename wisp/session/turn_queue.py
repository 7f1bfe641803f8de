"""The actor that lets a thread's callers through one at a time, in the order in which they came."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Generic, TypeVar

import trio
from attrs import define, field, frozen

from actors import Actor, Address, Later, Request
from wisp.base.errors import WispError
from wisp.session.turn_events import Events, Queued

R = TypeVar("R")


class ThreadClosed(WispError):
    """The thread, or its session, was closed before the call could run."""


@define(eq=False)
class _Place:
    """One caller's place in the queue."""

    reached: trio.Event = field(factory=trio.Event)
    refused: bool = False

    async def wait_then(self, work: Callable[[], Awaitable[R]]) -> R:
        await self.reached.wait()
        if self.refused:
            raise ThreadClosed("the thread was closed while this call waited for the turn before it")
        return await work()


@define
class TurnQueue(Actor):
    """Passes requests on to `thread`, each when the one before it has ended.

    The thread's actor does not queue its own work, so it can answer a request for a snapshot in the middle of a turn.
    """

    thread: Address[Any]
    places: list[_Place] = field(factory=list)  # The first is the one whose request is running.
    closed: bool = False

    def join(self, work: Callable[[], Awaitable[R]]) -> Later[R]:
        """Take a place at the end of the queue, and give it up however `work` ends."""
        place = _Place()
        self.places.append(place)
        self._admit_first()
        return Later(partial(place.wait_then, work), finish=partial(self._leave, place))

    def _leave(self, place: _Place) -> None:
        self.places.remove(place)
        self._admit_first()

    def _admit_first(self) -> None:
        if self.places:
            self.places[0].reached.set()


@frozen
class InTurn(Request[TurnQueue, R], Generic[R]):
    """Pass `request` to the thread when all before it have ended. A cancelled caller gives up its place."""

    request: Request[Any, R]
    events: Events | None = None

    async def handle(self, queue: TurnQueue, /) -> Later[R]:
        if queue.closed:
            raise ThreadClosed("the thread is closed")
        if self.events:
            self.events.send_nowait(Queued())
        return queue.join(partial(queue.thread.ask, self.request))


@frozen
class CloseQueue(Request[TurnQueue, None]):
    """Refuse the waiting callers and all later ones, and reply when the request under way has ended."""

    async def handle(self, queue: TurnQueue, /) -> Later[None]:
        if not queue.closed:
            queue.closed = True
            for place in queue.places[1:]:
                place.refused = True
                place.reached.set()
        return queue.join(trio.lowlevel.checkpoint)
