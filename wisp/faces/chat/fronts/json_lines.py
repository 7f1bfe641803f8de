"""`wisp chat --json`: the protocol on standard input and output, for a front end in another process."""

import math
import os
import select
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from wisp.base.tasks import alongside, drain, open_nursery
from wisp.base.wire import Malformed
from wisp.faces.chat.fronts.stdin import on_sigint, read_stdin
from wisp.faces.chat.person import Front
from wisp.faces.chat.protocol import (
    EndOfInput,
    Exit,
    Incoming,
    Interrupt,
    NoteMessage,
    Outgoing,
    lines_of,
    read_incoming,
    to_line,
)

_FLUSH_SECONDS = 30


@asynccontextmanager
async def open_front() -> AsyncIterator[Front]:
    """Read and write JSON Lines for the length of the block. The last line written is `exit`."""
    to_loop, incoming = trio.open_memory_channel[Incoming | EndOfInput](math.inf)
    to_front, outgoing = trio.open_memory_channel[Outgoing](math.inf)
    writing = trio.CancelScope(shield=True)
    end = EndOfInput(kills=not _is_a_script())

    async def read() -> None:
        async for line in lines_of(read_stdin()):
            try:
                message = read_incoming(line) if line.strip() else None
                if message:
                    to_loop.send_nowait(message)
            except Malformed as error:
                to_front.send_nowait(NoteMessage(str(error), "error"))
        to_loop.send_nowait(end)

    async def write() -> None:
        """Write from a worker thread, so that a front end that is slow to read can still interrupt."""
        with writing, suppress(BrokenPipeError):
            async for message in outgoing:
                lines = b"".join(map(to_line, [message, *drain(outgoing)]))
                await trio.to_thread.run_sync(_write_all, lines, abandon_on_cancel=True)
        to_loop.send_nowait(EndOfInput(kills=True))

    async with open_nursery() as nursery:
        nursery.start_soon(write)
        try:
            async with alongside(read), alongside(lambda: on_sigint(lambda: to_loop.send_nowait(Interrupt()))):
                yield Front(to_front.send_nowait, incoming, remote=True)
        finally:
            to_front.send_nowait(Exit())
            to_front.close()
            writing.relative_deadline = _FLUSH_SECONDS


def _is_a_script() -> bool:
    """Return whether all the input is there already. Its end then says nothing about a front end having gone."""
    poll = select.poll()
    poll.register(0, select.POLLIN)
    return stat.S_ISREG(os.fstat(0).st_mode) or any(events & select.POLLHUP for _, events in poll.poll(0))


def _write_all(data: bytes) -> None:
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(data)
