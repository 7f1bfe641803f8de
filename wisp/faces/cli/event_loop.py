"""Run a command's async body on Trio, and cancel it when the process is told to stop."""

import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from wisp.base.tasks import open_nursery

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(body: Callable[[], Awaitable[T]], on_second_signal: Callable[[], Awaitable[object]] | None = None) -> T:
    """Run `body` and return its result.

    SIGINT, SIGTERM and SIGHUP cancel `body`. Once it has unwound, the process exits with 128 plus the signal's
    number, as a shell expects. Each further signal calls `on_second_signal`.
    """

    async def main() -> T:
        received: list[int] = []
        stop = trio.CancelScope()

        async def listen() -> None:
            async for number in signals:
                if received and on_second_signal:
                    await on_second_signal()
                received.append(number)
                stop.cancel()

        with trio.open_signal_receiver(*_STOP_SIGNALS) as signals:
            async with open_nursery() as nursery:
                nursery.start_soon(listen)
                with stop:
                    result = await body()
                nursery.cancel_scope.cancel()
        if stop.cancelled_caught:
            sys.exit(128 + received[0])
        return result

    return trio.run(main)
