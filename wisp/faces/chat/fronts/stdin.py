"""Standard input and Ctrl-C, for a front that leaves the terminal as it is."""

import os
import signal
from collections.abc import AsyncIterator, Callable

import trio


async def read_stdin() -> AsyncIterator[bytes]:
    """Read in a worker thread, since making stdin non-blocking would change it for every process that shares it."""
    while data := await trio.to_thread.run_sync(os.read, 0, 1 << 16, abandon_on_cancel=True):
        yield data


async def on_sigint(react: Callable[[], None]) -> None:
    """Call `react` at each Ctrl-C, until cancelled."""
    with trio.open_signal_receiver(signal.SIGINT) as presses:
        async for _ in presses:
            react()
