"""Work that someone is waiting for, and how it ends."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

import trio
from attrs import define, field, frozen

from actors._errors import JobCancelled

R = TypeVar("R")

logger = logging.getLogger("actors")

CLEANUP_SECONDS = 5.0


def cleanup(seconds: float = CLEANUP_SECONDS) -> trio.CancelScope:
    """Return a scope for work that must happen even in a cancelled task, and must not take forever."""
    return trio.move_on_after(seconds, shield=True)


@define(eq=False)
class Call(Generic[R]):
    """A reply that has yet to come. It is settled once, with a value or an error.

    No error of the work is lost: one that no waiter takes is logged.
    """

    scope: trio.CancelScope = field(factory=trio.CancelScope)  # It surrounds the work that produces the reply.
    settled: trio.Event = field(factory=trio.Event)
    started: bool = False
    _outcome: Callable[[], R] = field(init=False)
    _unseen: Exception | None = None  # An error of the work that no waiter has taken yet.
    _forsaken: bool = False  # Whether it is certain that none will.

    def succeed(self, value: R) -> None:
        self._settle(lambda: value)

    def fail(self, error: Exception) -> None:
        """Settle with an error that the work raised. If no waiter can get it, log it."""
        if self._forsaken or self.settled.is_set():
            _report(error)
        else:
            self._unseen = error
        self.cut_short(error)

    def cut_short(self, error: Exception) -> None:
        """Settle with the reason why the work was stopped. Only a waiter needs to know it, so it is never logged."""

        def throw() -> R:
            raise error

        self._settle(throw)

    def _settle(self, outcome: Callable[[], R]) -> None:
        if not self.settled.is_set():
            self._outcome = outcome
            self.settled.set()

    async def result(self) -> R:
        """Wait until the call is settled, and return its value or raise its error."""
        await self.settled.wait()
        self._unseen = None
        return self._outcome()

    def forsake(self) -> None:
        """Note that nobody will wait for the call from now on, and log any error that nobody has taken."""
        self._forsaken = True
        if self._unseen:
            _report(self._unseen)
            self._unseen = None

    async def abandon(self) -> None:
        """Cancel the work and wait until it has unwound, so that none of it outlives its caller."""
        self.scope.cancel()
        self.forsake()
        if self.started:
            with cleanup():
                await self.settled.wait()

    def why_cancelled(self) -> Exception:
        if trio.current_time() >= self.scope.deadline:
            return trio.TooSlowError("the job passed its deadline")
        return JobCancelled("the job was cancelled")


def _report(error: Exception) -> None:
    logger.error("work failed, and nobody was waiting for it: %r", error)
    logger.debug("where it failed", exc_info=error)


@frozen(eq=False)
class Job(Generic[R]):
    """A handle on work that an actor owns. Any number of tasks may hold it and wait.

    An error that no waiter took goes to the logger `actors`, when the handle is dropped or the actor ends.
    """

    _call: Call[R]

    async def wait(self) -> R:
        """Return the job's result or raise its error. Cancelling the wait leaves the job running.

        Raises `JobCancelled` after `cancel`, `trio.TooSlowError` at its deadline and `ActorStopped` at its actor's end.
        """
        return await self._call.result()

    def cancel(self) -> None:
        """Cancel the job, without waiting for it to end."""
        self._call.scope.cancel()

    @property
    def finished(self) -> bool:
        """Whether the job has ended, in any way."""
        return self._call.settled.is_set()
