"""Keeps a command's whole output on disk, under a handle by which any part can be read again. All of this blocks."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_private, open_regular, private_folder
from wisp.base.text import counted, shorten
from wisp.base.wire import short_id
from wisp.condense.input import BLOCK, MIB, Input, Rest, split_lines
from wisp.config.home import Home
from wisp.privacy.redaction import mask_secrets

SCHEME = "wisp://runs/"
PAGE_LINES = 200

_LARGEST_STREAM = 4096 * MIB
_KEPT_RUNS = 50
_KEPT_BYTES = 1024 * MIB
_TELL_EVERY = 8 * MIB
_PAGE_CHARACTERS = 8000
_ID = re.compile(r"[0-9a-f]{8}")


def runs_folder(home: Home) -> Path:
    return home.output / "runs"


class Spool:
    """One stream of a running command, in a file that has no name unless it is kept. `problem` is why it ends early.

    It goes in `folder` if it can, since the temporary folder may be in memory.
    """

    def __init__(self, folder: Path | None, on_growth: Callable[[int], None]) -> None:
        self.size = 0
        self.problem: str | None = None
        self._on_growth = on_growth
        self._ends_a_line = True
        try:
            self._file = tempfile.TemporaryFile(buffering=0, dir=folder and private_folder(folder))  # noqa: SIM115
        except OSError:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, data: bytes | bytearray) -> None:
        before = self.size
        try:
            while data and not self.problem:
                written = self._file.write(data)
                self._ends_a_line = data[written - 1 : written] == b"\n"
                self.size, data = self.size + written, data[written:]
        except OSError as error:
            self.problem = str(error.strerror)
        if self.size > _LARGEST_STREAM:
            self.problem = "no more is kept of one command; pipe it in instead"
        if before // _TELL_EVERY < self.size // _TELL_EVERY:
            self._on_growth(self.size)

    def append(self, other: "Spool") -> None:
        """Add all of `other`, starting on a new line."""
        self._on_growth = lambda _: None
        if other.size and not self._ends_a_line:
            self.add(b"\n")
        for piece in other._pieces():
            self.add(piece)
        self.problem = self.problem or other.problem

    def rewound(self) -> BinaryIO:
        self._file.seek(0)
        return self._file

    def keep(self, folder: Path | None, days: int) -> str | None:
        """Store the output and return its handle, or None if there is nothing to keep or nowhere to keep it."""
        if not (folder and self.size):
            return None
        kept = folder / short_id()
        try:
            _prune(folder, self.size, days)
            with open(kept, "xb", opener=open_private) as file:
                file.writelines(self._pieces())
        except OSError:
            with suppress(OSError):
                kept.unlink()
            return None
        return SCHEME + kept.name

    def _pieces(self) -> Iterator[bytes]:
        return (os.pread(self._file.fileno(), BLOCK, offset) for offset in range(0, self.size, BLOCK))


def _prune(folder: Path, coming: int, days: int) -> None:
    """Remove the oldest runs, to make room for one of `coming` bytes."""
    runs = []
    for path in folder.iterdir():
        with suppress(OSError):  # Another process may be pruning too.
            if _ID.fullmatch(path.name):
                runs.append((path.stat(), path))
    runs.sort(key=lambda run: -run[0].st_mtime_ns)
    oldest = time.time() - days * 86_400 if days else 0
    size = coming
    for count, (status, path) in enumerate(runs, 2):  # The coming run is the first.
        size += status.st_size
        if count > _KEPT_RUNS or size > _KEPT_BYTES or status.st_mtime < oldest:
            path.unlink(missing_ok=True)


def open_run(folder: Path | None, handle: str) -> BinaryIO:
    """Open a kept output. `handle` may be the id alone."""
    name = handle.removeprefix(SCHEME)
    if folder and _ID.fullmatch(name):
        with suppress(FileNotFoundError):
            return open_regular(folder / name)
    raise WispError(f"no output is kept as {shorten(handle, 60)}; only the last {_KEPT_RUNS} are, so run it again")


@frozen
class Selection:
    """Which lines to read: up to `lines` of them, from line `first` and its character `column` on.

    A negative `first` counts from the end. With `find`, only lines that hold it, in any letter case, are taken.
    """

    first: int = 1
    lines: int = PAGE_LINES
    find: str | None = None
    column: int = 1
    characters: int = _PAGE_CHARACTERS


@frozen
class Page:
    """Some numbered lines of a kept output. `following` is the line and the column at which to go on, if any."""

    rows: tuple[tuple[int, str], ...]
    following: tuple[int, int] | None

    @property
    def text(self) -> str:
        return "\n".join(f"{number}\t{line}" for number, line in self.rows) or "no line has it"


def read_page(folder: Path, handle: str, selection: Selection, check: Callable[[], None] = lambda: None) -> Page:
    """Read some lines of a kept output.

    Credentials are masked, also for `find`, which could otherwise guess at one. `check` may raise to stop the reading.
    """
    if selection.first == 0 or min(selection.lines, selection.column) < 1:
        raise WispError("lines and columns count from 1, and a negative first line counts from the end")
    with open_run(folder, handle) as file:
        return _page(Input(b"", rest=Rest(file.fileno(), 0), on_progress=lambda _: check()), selection)


def _page(given: Input, selection: Selection) -> Page:
    rows: list[tuple[int, str]] = []
    room = selection.characters
    for number, column, line in _selected(given, selection):
        if len(rows) == selection.lines or (rows and len(line) > room):
            return Page(tuple(rows), (number, column))
        rows.append((number, line[:room]))
        if len(line) > room:
            return Page(tuple(rows), (number, column + room))
        room = max(0, room - len(line) - len(str(number)) - 2)
    if not rows and not selection.find:
        raise WispError(f"there is no line {selection.first}; the output has {counted(_length(given), 'line')}")
    return Page(tuple(rows), None)


def _selected(given: Input, selection: Selection) -> Iterator[tuple[int, int, str]]:
    """Yield each selected line, after its number and the column at which it is taken up."""
    first = selection.first if selection.first > 0 else max(1, _length(given) + 1 + selection.first)
    wanted = (selection.find or "").casefold()
    above = ""
    for block in given.blocks():
        if block.first_line + block.data.count(b"\r" if block.cr_ends_lines else b"\n") < first - 1:
            continue
        if wanted in block.text.casefold():
            # The name that makes a value secret may be on the line above.
            lines = split_lines(mask_secrets(f"{above}\n{block.text}"))[1:]
            for number, line in enumerate(lines, block.first_line):
                if number >= first and wanted in line.casefold():
                    column = selection.column if number == first else 1
                    yield number, column, line[column - 1 :]
        above = block.text[-1000:].removesuffix("\n").rpartition("\n")[2]


def _length(given: Input) -> int:
    return max((block.first_line + len(block.lines) - 1 for block in given.blocks()), default=0)
