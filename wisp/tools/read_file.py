"""The `read_file` tool, which gives a text file a page at a time."""

import io
import os
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, real_path, stamp_of
from wisp.journal.results import FilePage
from wisp.tools.paging import page
from wisp.tools.tool import ToolContext, built_in
from wisp.workspace.files import no_such_file

_SNIFFED_BYTES = 8192
_FOOTER_BYTES = 100
_PIECE = 1 << 16


@frozen
class _ReadArguments:
    path: str = argument("The file's path.", least=1)
    offset: int = argument("The first line, from 1.", 1, least=1)
    limit: int = argument("How many lines. Default: 100.", 100, least=1)
    column: int = argument("Only to go on in a line that was cut.", 1, least=1)


async def _run(arguments: _ReadArguments, context: ToolContext) -> FilePage:
    await context.place.gate.clear_read(arguments.path, context.place.directory, context.audit)
    path = real_path(arguments.path, context.place.directory)
    try:
        return await trio.to_thread.run_sync(_page, path, arguments, context.budget, abandon_on_cancel=True)
    except FileNotFoundError:
        if any(mark in arguments.path for mark in "*?["):
            raise WispError(f"read_file takes one path and no wildcards; list {arguments.path} with ls") from None
        raise await trio.to_thread.run_sync(no_such_file, arguments.path, context.place.directory) from None


def _page(path: Path, arguments: _ReadArguments, budget: int) -> FilePage:
    room = budget - _FOOTER_BYTES
    with open_regular(path) as file:
        version = stamp_of(os.fstat(file.fileno()))
        if b"\0" in file.read(_SNIFFED_BYTES):
            raise WispError(f"{arguments.path} is not UTF-8 text: it is binary, or saved as UTF-16")
        file.seek(0)
        text = io.TextIOWrapper(file, "utf-8-sig", "replace")
        rows, more = page(
            _lines(text, arguments, budget), room, arguments.limit, partial(_continuation_note, arguments)
        )
    return FilePage(arguments.path, arguments.offset, tuple(rows.values()), more, version)


def _continuation_note(arguments: _ReadArguments, number: int, shown: int) -> str:
    return f" [… the line goes on: call again with offset {number} and column {arguments.column + shown}]"


def _lines(text: io.TextIOWrapper, arguments: _ReadArguments, longest: int) -> Iterator[tuple[int, str]]:
    """Yield each line's number and up to `longest` characters of it, so that one huge line costs little memory."""
    for number in count(1):
        skipped = arguments.column - 1 if number == arguments.offset else 0
        while skipped and (piece := text.readline(min(skipped, _PIECE))):
            if piece.endswith("\n"):
                raise WispError(f"line {number} ends before column {arguments.column}; leave column out")
            skipped -= len(piece)
        line = text.readline(longest)
        if not line:
            return
        if number >= arguments.offset:
            yield number, line.removesuffix("\n")
        while line and not line.endswith("\n"):
            line = text.readline(_PIECE)


READ_FILE = built_in(
    "read_file",
    "Read a text file.",
    _ReadArguments,
    _run,
    effect="read",
    limits="One page at a time, of regular UTF-8 files. A credential file needs approval.",
    example="Use read_file to read README.md and tell me its title.",
)
