"""Small patterns over Trio's nurseries and channels."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import trio

T = TypeVar("T")

logger = logging.getLogger("wisp.tasks")

WORTH_A_THREAD = 64 << 10


@asynccontextmanager
async def open_nursery() -> AsyncIterator[trio.Nursery]:
    """Open a nursery that raises its first failure alone, so that `except WispError` works around it.

    Any different failures are logged, and are added to the first as notes.
    """
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except ExceptionGroup as group:
        first, *others = _leaves(group)
        different = {repr(each): each for each in others if repr(each) != repr(first)}
        for other in different.values():
            logger.error("another task failed too: %r", other)
            logger.debug("where it failed", exc_info=other)
            first.add_note(f"Another task failed too: {other!r}")
        raise first from first.__cause__


def _leaves(error: Exception) -> list[Exception]:
    if isinstance(error, ExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


@asynccontextmanager
async def alongside(work: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Run `work` for as long as the block does."""
    async with open_nursery() as nursery:
        nursery.start_soon(work)
        try:
            yield
        finally:
            nursery.cancel_scope.cancel()


async def race(*contenders: Callable[[], Awaitable[T]]) -> T:
    """Run the contenders at once, return the first result, and cancel the rest."""
    results: list[T] = []

    async def run(contender: Callable[[], Awaitable[T]]) -> None:
        results.append(await contender())
        nursery.cancel_scope.cancel()

    async with open_nursery() as nursery:
        for contender in contenders:
            nursery.start_soon(run, contender)
    return results[0]


async def run_by_size(size: int, work: Callable[[], T]) -> T:
    """Do CPU work on `size` bytes in a thread, unless going there and back would take longer than the work."""
    if size > WORTH_A_THREAD:
        return await trio.to_thread.run_sync(work)
    return work()


def drain(channel: trio.MemoryReceiveChannel[T]) -> list[T]:
    """Take everything that the channel holds now, without waiting."""
    items = []
    with suppress(trio.WouldBlock, trio.EndOfChannel):
        while True:
            items.append(channel.receive_nowait())
    return items


def is_cancelled() -> bool:
    """Say whether the current task is cancelled.

    This is for an `except BaseException` clause, where `Cancelled` may come alone or inside a nursery's group.
    """
    return trio.current_effective_deadline() == -math.inf
