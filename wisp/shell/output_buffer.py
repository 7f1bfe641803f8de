"""A command's output, kept in bounded memory however much of it there is."""

from collections.abc import Callable

from attrs import define, field, frozen

from wisp.base.text import counted, decode, human_size
from wisp.privacy.known import KnownSecrets

STREAM_BYTES = 16 * 2**20
_LONGEST_HELD_LINE = 1 << 20

# A function that is handed every byte of one stream as it comes, on Trio's thread. It must not raise.
Copy = Callable[[bytes | bytearray], None]


@frozen
class Captured:
    """What was kept of one output stream."""

    text: str
    total_bytes: int
    lines_left_out: int = 0

    @property
    def cut(self) -> bool:
        """Whether `text` is only the head and the tail, with a marker line between them."""
        return self.lines_left_out > 0


@define
class Capture:
    """Keeps all of a stream up to `limit` bytes, and beyond that its two ends. `secrets` are masked as it comes."""

    limit: int = STREAM_BYTES
    copy: Copy | None = None
    secrets: KnownSecrets = KnownSecrets()
    total: int = field(default=0, init=False)
    _open_line: bytearray = field(factory=bytearray, init=False)
    _head: bytearray = field(factory=bytearray, init=False)
    _tail: bytearray = field(factory=bytearray, init=False)
    _breaks: int = field(default=0, init=False)

    def feed(self, data: bytes | bytearray) -> None:
        """Take the stream's next bytes. With secrets, a line waits for its end, so that no value is cut in two."""
        if not self.secrets:
            self._keep(data)
            return
        self._open_line += data
        end = self._open_line.rfind(b"\n", -len(data)) + 1
        if not end and len(self._open_line) > _LONGEST_HELD_LINE:
            end = self._open_line.rfind(b" ") + 1 or len(self._open_line)
        self._release(end)

    def close(self) -> None:
        """Keep the last, unfinished line, now that the stream has ended."""
        self._release(len(self._open_line))

    def _release(self, end: int) -> None:
        """Mask the first `end` bytes of those that were held back, and keep them."""
        if end:
            text = self._open_line[:end].decode(errors="surrogateescape")
            del self._open_line[:end]
            self._keep(self.secrets.mask(text).encode(errors="surrogateescape"))

    def _keep(self, data: bytes | bytearray) -> None:
        if self.copy:
            self.copy(data)
        self.total += len(data)
        self._breaks += data.count(b"\n")
        room = self.limit // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._head) + len(self._tail) - self.limit
        if excess > 0:
            del self._tail[:excess]

    def result(self) -> Captured:
        if self.total <= self.limit:
            return Captured(decode(bytes(self._head + self._tail)), self.total)
        # Both ends are trimmed to whole lines, unless one line is all that an end holds.
        head = bytes(self._head[: self._head.rfind(b"\n") + 1] or self._head)
        tail = bytes(self._tail[self._tail.find(b"\n", 0, -1) + 1 :])
        lines = max(1, self._breaks - head.count(b"\n") - tail.count(b"\n"))
        size = human_size(self.total - len(head) - len(tail))
        marker = f"[… {counted(lines, 'line')} ({size}) left out …]"
        before = "\n".join([decode(head).removesuffix("\n"), marker, ""])
        return Captured(before + decode(tail), self.total, lines)
