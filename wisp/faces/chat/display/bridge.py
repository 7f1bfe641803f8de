"""Run prompt-toolkit, which needs asyncio, on Trio. Import this before prompt_toolkit, which crashes otherwise."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio_asyncio

OnAsyncio = Callable[[Callable[[], Awaitable[object]]], Awaitable[None]]


@asynccontextmanager
async def open_bridge() -> AsyncIterator[OnAsyncio]:
    """Give a function with which a Trio task awaits asyncio's work. Plain calls need none: there is one thread."""

    async def started_there(work: Callable[[], Awaitable[object]]) -> None:
        await work()

    async with trio_asyncio.open_loop() as loop:
        yield lambda work: loop.run_aio_coroutine(started_there(work))
