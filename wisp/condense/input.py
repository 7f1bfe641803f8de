"""What a condenser reads: an input of any size, a block of lines at a time, and where it came from."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Self

from attrs import define, evolve, field, frozen

from wisp.base.errors import WispError
from wisp.base.text import decode, decode_saved, encode, encoding_of, human_size, without_colour
from wisp.privacy.redaction import without_unseen

MIB = 1024 * 1024
BLOCK = MIB
_LONGEST_LINE = 8 * MIB
_LOOK_BACK = 32 * 1024
_LINES_BETWEEN_TRACES = 4

_UNPACKERS: dict[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    **dict.fromkeys((b"BZh%d1AY" % level for level in range(1, 10)), bz2.open),
    b"\xfd7zXZ\0": lzma.open,
}
# gzip, zip, zstd, xz and PDF, wherever they stand.
_PACKED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\0", b"/FlateDecode")
_NEVER_IN_TEXT = bytes([*range(1, 7), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")
# A progress display of several lines goes back up to draw over itself, much as one of a single line does with a CR.
_CURSOR_UP = re.compile(r"\x1b\[\d*A")
_KEY_EDGE = re.compile(rb"(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY")


@frozen(kw_only=True)
class Source:
    """Where an input came from.

    `bytes` is how much was read, after unpacking. `truncated` means that some of the input was not.
    """

    command: str | None = None
    working_directory: str | None = None
    path: str | None = None
    stdin: bool | None = None
    exit_status: int | None = field(factory=lambda: None)  # By a factory, so that it is sent as null.
    timed_out: bool = False
    truncated: bool = False
    bytes: int = 0

    @property
    def failed(self) -> bool:
        return self.timed_out or bool(self.exit_status)


@frozen
class Block:
    """A stretch of an input in whole lines, unless one is over 8 MiB. With `cr_ends_lines` the input has no LF."""

    data: bytes = field(repr=False)
    first_line: int = 1
    cr_ends_lines: bool = False

    @cached_property
    def written(self) -> str:
        """All that was written, less colour and the CR of each CRLF. For diffs and scans, where a lone CR is data."""
        return without_unseen(self._decoded())

    @cached_property
    def text(self) -> str:
        """What a terminal is left showing: of a line redrawn after a CR, the last drawing. No line moves."""
        text = self._decoded()
        has_escape_codes = "\x1b" in text
        if has_escape_codes:
            text = _CURSOR_UP.sub("\r", text)
        text = without_unseen(text)
        if has_escape_codes:
            text = without_colour(text)
        if "\r" not in text:
            return text
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))

    @property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    def _decoded(self) -> str:
        data = self.data
        if b"\0" in data:
            data = data.replace(_WIDE_MARKS[0], b"").replace(_WIDE_MARKS[1], b"")
        return decode(data.replace(b"\r", b"\n") if self.cr_ends_lines else data)


@frozen
class Rest:
    """An open file and where to go on reading it. A pipe has no `offset` or `size`, and can be read only once."""

    descriptor: int
    offset: int | None = None
    size: int | None = None


@define
class Input:
    """An input of any size. `start` is in memory, and is all of a small one.

    Reading it blocks, and so belongs in `Call.compute`.

    Reading brings `source` up to date, and adds to `doubts` why finding nothing may mean nothing. `on_progress` hears
    how many bytes of the file have been read.
    """

    start: bytes = field(repr=False)
    source: Source = Source()
    rest: Rest | None = None
    doubts: tuple[str, ...] = ()
    on_progress: Callable[[int], None] | None = None

    @classmethod
    def of(cls, data: bytes, source: Source | None = None) -> Self:
        return cls(data, source or Source())

    @property
    def is_packed(self) -> bool:
        return self.start.startswith(tuple(_UNPACKERS))

    def head(self) -> Block:
        """Return the first block, without reading any more of a pipe."""
        return next(Input(self.start).blocks(as_saved=True), Block(b""))

    def blocks(self, size: int = BLOCK, *, as_saved: bool = False) -> Iterator[Block]:
        """Read the input in UTF-8. `as_saved` keeps its own bytes, for a search that must miss none of them."""
        line = 1
        read = 0
        cr_ends_lines = None
        pieces = self._unpacked(size)
        if not as_saved and self.source.command is None:
            pieces = _in_utf8(pieces)
        for data in _in_lines(pieces):
            if cr_ends_lines is None:
                cr_ends_lines = b"\n" not in data and b"\r" in data
            if _is_binary(data, is_wide=self.start.startswith(_WIDE_MARKS)):
                self.left_unread("the input is not plain text, and only the text in it was read; unpack or convert it")
            read += len(data)
            self.source = evolve(self.source, bytes=read)
            yield Block(data, line, cr_ends_lines)
            line += data.count(b"\n")
            if cr_ends_lines:
                line += data.count(b"\r")
        if not read and self.source.command is None:
            self._doubt("the input is empty")

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block.lines

    def left_unread(self, why: str) -> None:
        """Note that some of the input was not read, and why."""
        self.source = evolve(self.source, truncated=True)
        self._doubt(why)

    def _doubt(self, doubt: str) -> None:
        self.doubts = tuple(dict.fromkeys((*self.doubts, doubt)))

    def _unpacked(self, size: int) -> Iterator[bytes]:
        """Yield the input in pieces of `size` bytes, decompressed if it is gzip, bzip2 or xz."""
        stream: io.BufferedIOBase = io.BufferedReader(_Stream(self))
        unpack = next((unpack for mark, unpack in _UNPACKERS.items() if self.start.startswith(mark)), None)
        if unpack:
            stream = unpack(stream)  # type: ignore[arg-type]
        held = bytearray()
        try:
            while piece := stream.read1(size - len(held)):
                held += piece
                if len(held) == size:
                    yield bytes(held)
                    held.clear()
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if not unpack:
                raise WispError(f"cannot read {self.source.path or 'the input'}: {error}") from None
            self.left_unread(
                "the compressed input is damaged, cut short or followed by other data; the rest went unread"
            )
        yield bytes(held)


class _Stream(io.RawIOBase):
    """An input as a file: first its `start`, and then its `rest`."""

    def __init__(self, given: Input) -> None:
        self._given = given
        self._read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        start, rest = self._given.start, self._given.rest
        if self._read < len(start) or not rest:
            data = start[self._read : self._read + len(buffer)]
        elif rest.offset is None:
            data = os.read(rest.descriptor, len(buffer))
        else:
            data = os.pread(rest.descriptor, len(buffer), rest.offset + self._read - len(start))
        buffer[: len(data)] = data
        before, self._read = self._read, self._read + len(data)
        if self._given.on_progress and before // BLOCK < self._read // BLOCK:
            self._given.on_progress(self._read)
        return len(data)


def _in_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    first = next(pieces)
    whole = chain([first], pieces)
    if encoding_of(first) in (None, "ascii", "utf-8", "utf-8-sig"):
        return whole
    return map(encode, decode_saved(whole))


def _in_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Cut the pieces again so that each ends with a line."""
    held = next(pieces)
    for piece in pieces:
        if not piece:
            continue
        end = _good_end(held)
        if not end and len(held) >= _LONGEST_LINE:
            end = len(held)
        if end:
            yield held[:end]
            held = held[end:]
        held += piece
    if held:
        yield held


def _good_end(data: bytes) -> int:
    """Find where to end a block: after a line near the end, and if possible outside any key or stack trace."""
    last = data.rfind(b"\n") + 1
    if not last:
        return data.rfind(b"\r", 0, -1) + 1
    earliest = max(0, last - _LOOK_BACK)
    edges = list(_KEY_EDGE.finditer(data, earliest, last))
    if edges and edges[-1][1] == b"BEGIN":
        return data.rfind(b"\n", 0, edges[-1].start()) + 1
    # Look back for several lines in a row that are neither indented nor blank. No trace runs through their middle.
    end = last
    unindented = 0
    while end > earliest and unindented < _LINES_BETWEEN_TRACES:
        end = data.rfind(b"\n", 0, end - 1) + 1
        unindented = 0 if data[end : end + 1].isspace() else unindented + 1
    if unindented < _LINES_BETWEEN_TRACES or (edges and end <= edges[-1].end()):
        return last
    return data.index(b"\n", data.index(b"\n", end) + 1) + 1


def _is_binary(data: bytes, *, is_wide: bool) -> bool:
    """Say whether `data` is not text.

    UTF-16 is read by its ASCII, so that it may follow UTF-8 in one file. Its other letters look like binary.
    """
    if len(data) - len(data.translate(None, _NEVER_IN_TEXT)) < 2:
        return False
    if any(mark in data for mark in _PACKED):
        return True
    return b"\0" in data and not is_wide and "\ufffd" in decode(data.replace(_WIDE_MARKS[0], b""))


def whole_text(blocks: Iterator[Block], limit: int) -> str:
    """Join the blocks of a document, which cannot be read in parts. Raises `WispError` past `limit` bytes."""
    texts, size = [], 0
    for block in blocks:
        size += len(block.data)
        if size > limit:
            problem = f"the input is one document of over {human_size(limit)}"
            raise WispError(f"{problem}; select less of it, or make it JSON Lines, as with jq -c '.[]'")
        texts.append(block.written)
    return "".join(texts)


def split_lines(text: str) -> list[str]:
    """Split text into lines as an editor numbers them. `str.splitlines` also breaks at form feeds and more."""
    return text.removesuffix("\n").split("\n") if text else []
