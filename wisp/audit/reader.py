"""Read the audit log back, and follow it as it grows."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NoReturn

import trio
from attrs import frozen

from wisp.audit.log_file import numbered_files
from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, Malformed, compact, parse

POLL_SECONDS = 0.2
_LONGEST_VALUE = 100


@frozen
class Logged:
    """A line of the log. Its details stay plain, since another version of wisp may have written it."""

    raw: Json
    kind: str
    time: str
    session: str
    turn: int | None
    call: str | None
    details: Json


@frozen
class Filter:
    """Which lines to read. A field that is not set admits every line."""

    session: str | None = None
    kinds: tuple[str, ...] = ()
    tool: str | None = None
    turn: int | None = None

    def admits(self, line: Logged) -> bool:
        return (
            self.session in (None, line.session)
            and (not self.kinds or line.kind in self.kinds)
            and self.tool in (None, line.details.get("tool"))
            and self.turn in (None, line.turn)
        )


EVERYTHING = Filter()


def read(live: Path, wanted: Filter = EVERYTHING, last: int | None = None) -> list[Logged]:
    """Return the wanted events, or the `last` of them, oldest first. A line that is no event is skipped."""
    with Tail(live, wanted) as tail:
        return list(deque(tail.advance(), last))


async def follow(live: Path, wanted: Filter, last: int, show: Callable[[Logged], None]) -> NoReturn:
    """Show the `last` events, then each new one, across rotations, until cancelled."""
    with Tail(live, wanted) as tail:
        keep: int | None = last
        while True:
            for line in await trio.to_thread.run_sync(deque, tail.advance(), keep):
                show(line)
            keep = None
            await trio.sleep(POLL_SECONDS)


def summary(event: Logged) -> str:
    """Return one line for a person: the local time, the session and turn, the kind, and the details that are set."""
    time = event.time
    with suppress(ValueError, OverflowError):
        time = f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"
    where = f"{event.session}#{event.turn}" if event.turn else event.session
    details = []
    for name, value in event.details.items():
        if value is None or value is False or value in ("", []):
            continue
        text = value if isinstance(value, str) else compact(value)
        details.append(f"{name}={shorten(text, _LONGEST_VALUE)}")
    return one_line(f"{time}  {where:<11} {event.kind:<19} {' '.join(details)}".rstrip())


class Tail(ExitStack):
    """A position in the log. It holds the file open, so a rotation can neither hide nor repeat a line."""

    def __init__(self, live: Path, wanted: Filter = EVERYTHING) -> None:
        super().__init__()
        self._live = live
        self._wanted = wanted
        self._file: BinaryIO | None = None

    def skip_to_end(self) -> None:
        """Pass over all that has been logged so far."""
        unread = self._open_unread()
        if unread:
            self._move_to(unread.pop()).seek(0, os.SEEK_END)
        for file in unread:
            file.close()

    def advance(self) -> Iterator[Logged]:
        """Yield the events written since the last call."""
        unread = self._open_unread()
        if self._file:
            yield from self._whole_lines(self._file)
        for file in unread:
            yield from self._whole_lines(self._move_to(file))

    def _move_to(self, file: BinaryIO) -> BinaryIO:
        self.close()
        self._file = self.enter_context(file)
        return file

    def _open_unread(self) -> list[BinaryIO]:
        """Open the files that are newer than the one held, and return them oldest first."""
        files: list[BinaryIO] = []
        for _, path in reversed(numbered_files(self._live)):
            with suppress(FileNotFoundError):
                file = path.open("rb")
                if self._file and os.path.sameopenfile(file.fileno(), self._file.fileno()):
                    file.close()
                    break
                if files and os.path.sameopenfile(file.fileno(), files[0].fileno()):
                    file.close()  # It was rotated between the two opens.
                else:
                    files.insert(0, file)
        return files

    def _whole_lines(self, file: BinaryIO) -> Iterator[Logged]:
        while text := file.readline():
            line = _event(text)
            if line is None and not text.endswith(b"\n"):
                file.seek(-len(text), os.SEEK_CUR)  # Its writer has not finished.
                return
            if line and self._wanted.admits(line):
                yield line


def _event(text: bytes) -> Logged | None:
    with suppress(Malformed):
        raw = parse(text)
        match raw:
            case {"kind": str(kind), "time": str(time), "session": str(session), "details": dict(details)}:
                return Logged(raw, kind, time, session, raw.get("turn"), raw.get("call"), details)
    return None
