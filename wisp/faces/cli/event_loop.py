"""Running a command's async body, with the signals that mean stop turned into cancellation."""

import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from wisp.base.tasks import open_nursery

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(body: Callable[[], Awaitable[T]], on_second_signal: Callable[[], Awaitable[object]] | None = None) -> T:
    """After a signal, `body` unwinds and the process exits with 128 plus its number, as a shell expects."""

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
