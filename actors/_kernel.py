"""The mailbox, the task that reads it, and the address that writes to it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Generic, Self, TypeVar
from weakref import WeakSet, finalize

import trio
from attrs import frozen

from actors._calls import CLEANUP_SECONDS, Call, Job, cleanup
from actors._errors import ActorStopped, Deadlock

A = TypeVar("A", bound="Actor")
R = TypeVar("R")


# The actors whose handlers are waiting for the current task. A request to one of them could never be answered.
_blocked: ContextVar[tuple[_Task, ...]] = ContextVar("blocked", default=())


class Actor:
    """State that one task owns. Hand an instance to `spawn`, and keep only the address."""

    _task: _Task

    @property
    def address(self) -> Address[Self]:
        """The actor's own address, for its child tasks. They report back through the mailbox like anyone else."""
        return Address(self._task)

    def start_job(
        self,
        work: Callable[[], Awaitable[R]],
        *,
        seconds: float = math.inf,
        finish: Callable[[], None] | None = None,
    ) -> Job[R]:
        """Start work that outlives the caller of the current handler, and return a handle on it.

        The work runs until it ends, `seconds` have passed, or the actor stops. `finish` is as for `Later`.
        """
        call: Call[R] = Call(trio.CancelScope(deadline=trio.current_time() + seconds))
        self._task.start_child(Later(work, finish), call)
        job = Job(call)
        self._task.jobs.add(call)
        finalize(job, call.forsake)
        return job

    async def close(self) -> None:
        """Release what the actor holds. Runs once, after its last child task has ended."""


@frozen
class Later(Generic[R]):
    """A handler's way to say that the reply needs a long wait.

    `work` runs in a child task, so the actor answers others meanwhile, and is cancelled when its caller is. It must
    not touch the actor's state. `finish` may: it runs on the actor's task however the work ended, before the reply.
    """

    work: Callable[[], Awaitable[R]]
    finish: Callable[[], None] | None = None


class Request(ABC, Generic[A, R]):
    """A message to an actor of type `A`, whose reply is an `R`. Subclasses are frozen attrs classes."""

    @abstractmethod
    async def handle(self, actor: A, /) -> R | Later[R]:
        """Return the reply, or a `Later` that will produce it.

        This runs on the actor's task, for one request at a time. A caller's cancellation never interrupts it.
        """


@frozen
class Address(Generic[A]):
    """The only way to reach an actor."""

    _task: _Task

    async def ask(self, request: Request[A, R]) -> R:
        """Return the reply, or raise the request's error or `ActorStopped`.

        If the caller is cancelled, a request still in the mailbox is dropped, and one under way is cancelled and
        given `cleanup` time to unwind.
        """
        blocked = _blocked.get()
        if self._task in blocked:
            raise Deadlock(f"{type(request).__name__} went to {self._task.name}, which is waiting for its sender")
        call: Call[R] = Call()
        await self._task.post(_Delivery(request, call, blocked))
        try:
            return await call.result()
        finally:
            if not call.settled.is_set():
                await call.abandon()


@frozen
class _Delivery:
    request: Request[Any, Any]
    call: Call[Any]
    blocked: tuple[_Task, ...]


@frozen
class _ChildEnded:
    call: Call[Any]
    finish: Callable[[], None] | None
    settle: Callable[[], None]


class _Stop:
    pass


_Message = _Delivery | _ChildEnded | _Stop


class _Task:
    """The task that reads an actor's mailbox, and the child tasks that it has started."""

    _nursery: trio.Nursery

    def __init__(self, actor: Actor, capacity: int) -> None:
        self.name = type(actor).__name__
        self.jobs: WeakSet[Call[Any]] = WeakSet()
        self._actor = actor
        self._inlet, self._mailbox = trio.open_memory_channel[_Message](capacity)
        self._children: set[Call[Any]] = set()
        self._stopping = False
        # Shielded, so that cancelling a stack of actors stops them one by one, the innermost first.
        self._life = trio.CancelScope(shield=True)

    async def post(self, message: _Message) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            try:
                self._inlet.send_nowait(message)  # A sender goes on to wait for its reply, so need not yield twice.
            except trio.WouldBlock:
                await self._inlet.send(message)
        except trio.BrokenResourceError:
            raise self._stopped() from None

    async def stop(self, seconds: float) -> None:
        self._life.deadline = trio.current_time() + seconds
        with cleanup(seconds), suppress(ActorStopped):
            await self.post(_Stop())

    async def run(self) -> None:
        """Handle messages until the actor is told to stop and its last child has ended. Then close it."""
        try:
            with self._life:
                async with trio.open_nursery() as self._nursery:
                    try:
                        while self._children or not self._stopping:
                            await self._receive(await self._mailbox.receive())
                    finally:
                        self._turn_everyone_away()
        finally:
            for call in list(self.jobs):
                call.forsake()
            with cleanup():
                await self._actor.close()

    async def _receive(self, message: _Message) -> None:
        match message:
            case _Delivery(call=call) if not call.scope.cancel_called:
                await self._handle(message)
            case _ChildEnded(call, finish, settle):
                self._children.remove(call)
                try:
                    if finish:
                        finish()
                except Exception as error:
                    call.fail(error)
                settle()
            case _Stop():
                self._stopping = True
                for call in self._children:
                    call.scope.cancel()

    async def _handle(self, delivery: _Delivery) -> None:
        call = delivery.call
        call.started = True
        _blocked.set((*delivery.blocked, self))
        try:
            reply = await delivery.request.handle(self._actor)
        except Exception as error:
            call.fail(error)
        except BaseException:
            call.cut_short(self._stopped())
            raise
        else:
            if isinstance(reply, Later):
                self.start_child(reply, call, delivery.blocked)
            else:
                call.succeed(reply)

    def start_child(self, later: Later[R], call: Call[R], blocked: tuple[_Task, ...] = ()) -> None:
        self._children.add(call)
        if self._stopping:
            call.scope.cancel()
        self._nursery.start_soon(self._run_child, later, call, blocked)

    async def _run_child(self, later: Later[R], call: Call[R], blocked: tuple[_Task, ...]) -> None:
        """Do the work, and send its outcome to the mailbox, so that the call is settled on the actor's own task."""
        _blocked.set(blocked)
        try:
            with call.scope:
                settle = partial(call.succeed, await later.work())
            if call.scope.cancelled_caught:
                reason = self._stopped() if self._stopping else call.why_cancelled()
                settle = partial(call.cut_short, reason)
        except Exception as error:
            settle = partial(call.fail, error)
        try:
            await self.post(_ChildEnded(call, later.finish, settle))
        except ActorStopped:
            settle()
        except trio.Cancelled:  # The actor ran out of time to stop.
            settle()
            raise

    def _turn_everyone_away(self) -> None:
        """Close the mailbox, and fail every call that is still waiting with `ActorStopped`."""
        waiting = list(self._children)
        with self._mailbox, suppress(trio.WouldBlock):
            while True:
                message = self._mailbox.receive_nowait()
                if isinstance(message, _Delivery):
                    waiting.append(message.call)
        for call in waiting:
            call.cut_short(self._stopped())

    def _stopped(self) -> ActorStopped:
        return ActorStopped(f"{self.name} has stopped")


@asynccontextmanager
async def spawn(actor: A, *, capacity: int = 64, stop_seconds: float = CLEANUP_SECONDS) -> AsyncIterator[Address[A]]:
    """Run `actor` for the length of the block. Senders wait while `capacity` requests are unread.

    On the way out, cancelled or not, the actor handles what is already in its mailbox, cancels its child tasks, waits
    for them and closes. A handler still running after `stop_seconds` is cancelled.
    """
    task = actor._task = _Task(actor, capacity)
    failure: Exception | None = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(task.run, name=task.name)
        try:
            yield Address(task)
        except Exception as error:
            failure = error  # Raised below, so that the nursery does not wrap it in a group.
        finally:
            await task.stop(stop_seconds)
    if failure:
        raise failure
