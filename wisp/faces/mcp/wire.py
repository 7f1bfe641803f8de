"""Read and write the protocol's messages, as lines of JSON on a stream.

wisp has its own transport for three reasons: tool calls must start in the order that they were sent, a bad line must
get an error and not end the server, and everything that leaves must have its credentials masked.
"""

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio
from attrs import define, field
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp_types import (
    INVALID_REQUEST,
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError

from wisp.base.tasks import open_nursery, run_by_size
from wisp.base.text import encode, human_size
from wisp.base.wire import Json, Malformed, compact, parse
from wisp.faces.mcp.masking import masked_message

LONGEST_MESSAGE = 16 << 20

_FLUSH_SECONDS = 2
_MOST_QUEUED = 256
_MOST_UNSENT = 64

Incoming = trio.MemoryReceiveChannel[SessionMessage | Exception]
Outgoing = trio.MemorySendChannel[SessionMessage]


@asynccontextmanager
async def private_stdio() -> AsyncIterator[trio.abc.Stream]:
    """Move the protocol off descriptors 0 and 1, so that no child can read it and no stray print can reach it."""
    stdin, stdout = (fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, 3) for number in (0, 1))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    async with trio.lowlevel.FdStream(stdin) as receiving, trio.lowlevel.FdStream(stdout) as sending:
        yield trio.StapledStream(sending, receiving)


@asynccontextmanager
async def open_wire(stream: trio.abc.Stream, *, masking: bool) -> AsyncIterator[tuple[Incoming, Outgoing]]:
    """Yield the channels of incoming and outgoing messages that the SDK's server runs on.

    Trio runs new tasks in any order, so two calls on one thread could overtake each other. To prevent that, each
    tool call carries a function, *admit*, as its `request_context`. No later request is passed on until the handler
    has called that function or the call has been answered.

    The block is cancelled if the client stops reading.
    """
    inlet, incoming = trio.open_memory_channel[SessionMessage | Exception](0)
    outgoing, outlet = trio.open_memory_channel[SessionMessage](_MOST_UNSENT)
    wire = _Wire(stream, masking)
    # The writer is shielded, so that the answers of cancelled calls still go out.
    writing = trio.CancelScope(shield=True)

    async def write() -> None:
        with writing, outlet, suppress(trio.BrokenResourceError):
            await wire.write(outlet)
        nursery.cancel_scope.cancel()

    async with open_nursery() as nursery:
        nursery.start_soon(wire.read, inlet, outgoing.clone())
        nursery.start_soon(write)
        try:
            with outgoing:
                yield incoming, outgoing
        finally:
            writing.deadline = trio.current_time() + _FLUSH_SECONDS
            nursery.cancel_scope.cancel()


@define
class _Wire:
    """The reading and the writing side of the stream. `admitted` is set when `latest_call` lets the next request in."""

    stream: trio.abc.Stream
    masking: bool
    latest_call: RequestId | None = None
    admitted: trio.Event = field(factory=trio.Event)

    async def read(self, inlet: trio.MemorySendChannel[SessionMessage | Exception], replies: Outgoing) -> None:
        """Pass the client's messages to `inlet` until the stream ends.

        Requests wait in a queue. The client's answers skip it, since the call at its head may be waiting for one.
        """
        queue, queued = trio.open_memory_channel[SessionMessage | _Unreadable](_MOST_QUEUED)
        splitter = _LineSplitter()

        async def deliver_in_order() -> None:
            async for decoded in queued:
                await self._deliver(decoded, inlet, replies)

        async def take(chunk: bytes) -> None:
            for line in splitter.feed(chunk):
                decoded = _decoded(line)
                match decoded:
                    case SessionMessage(JSONRPCResponse() | JSONRPCError()):
                        await inlet.send(decoded)
                    case _:
                        await queue.send(decoded)

        with inlet, replies, suppress(trio.BrokenResourceError):
            async with open_nursery() as nursery, queue:
                nursery.start_soon(deliver_in_order)
                while chunk := await self.stream.receive_some():
                    await take(bytes(chunk))
                await take(b"\n")  # The last line may have no line end.

    async def _deliver(
        self,
        decoded: "SessionMessage | _Unreadable",
        inlet: trio.MemorySendChannel[SessionMessage | Exception],
        replies: Outgoing,
    ) -> None:
        match decoded:
            case _Unreadable(reply):
                await replies.send(SessionMessage(reply))
            case SessionMessage(JSONRPCRequest(method="tools/call") as call):
                self.latest_call, self.admitted = call.id, trio.Event()
                await inlet.send(SessionMessage(call, ServerMessageMetadata(request_context=self.admitted.set)))
                await self.admitted.wait()
            case _:
                await inlet.send(decoded)

    async def write(self, outlet: trio.MemoryReceiveChannel[SessionMessage]) -> None:
        """Write each message from `outlet` as one line, with its credentials masked."""
        async for item in outlet:
            if isinstance(item.message, JSONRPCResponse | JSONRPCError) and item.message.id == self.latest_call:
                self.admitted.set()
            message = item.message.model_dump(by_alias=True, exclude_unset=True)
            line = _line(message)
            if self.masking:
                masked = await run_by_size(len(line), partial(masked_message, message))
                if masked != message:
                    line = _line(masked)
            await self.stream.send_all(line)


def _line(message: Json) -> bytes:
    return encode(compact(message) + "\n")


@define
class _LineSplitter:
    """Splits bytes into lines, and leaves out the blank ones."""

    _unfinished: bytearray = field(factory=bytearray)
    _is_too_long: bool = False

    def feed(self, chunk: bytes) -> list[bytes | None]:
        """Return the lines that `chunk` completes. A line that is too long is dropped, and `None` stands for it."""
        lines: list[bytes | None] = []
        for index, piece in enumerate(chunk.split(b"\n")):
            if index > 0:  # A line end came before this piece.
                if self._unfinished.strip():
                    lines.append(bytes(self._unfinished))
                self._unfinished, self._is_too_long = bytearray(), False
            if not self._is_too_long:
                self._unfinished += piece
            if len(self._unfinished) > LONGEST_MESSAGE:
                self._unfinished, self._is_too_long = bytearray(), True
                lines.append(None)
        return lines


@define
class _Unreadable:
    """A line that is no message, with the error to send in reply."""

    reply: JSONRPCError


def _decoded(line: bytes | None) -> SessionMessage | _Unreadable:
    if line is None:
        return _refusal(None, INVALID_REQUEST, f"a message may be at most {human_size(LONGEST_MESSAGE)}; pass a path")
    try:
        data = parse(line)
    except Malformed as error:
        return _refusal(None, PARSE_ERROR, f"the message is {error}")
    given_id = data.get("id") if isinstance(data, dict) else None
    with suppress(ValidationError):
        message = jsonrpc_message_adapter.validate_python(data, by_name=False)
        # A request whose id is of the wrong type would pass for a notification.
        if given_id is None or not isinstance(message, JSONRPCNotification):
            return SessionMessage(message)
    usable_id = given_id if type(given_id) in (int, str) else None
    return _refusal(usable_id, INVALID_REQUEST, "not a JSON-RPC 2.0 message")


def _refusal(request_id: RequestId | None, code: int, problem: str) -> _Unreadable:
    return _Unreadable(JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=problem)))
