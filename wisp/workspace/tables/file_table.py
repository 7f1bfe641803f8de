"""The project's files as a table, and its logs. All of it blocks."""

import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import counted, human_size
from wisp.workspace.files import first_files, project_files
from wisp.workspace.tables.schema import WHOLE_NUMBER, Cells, Column, Source, is_log_name
from wisp.workspace.text_file import text_blocks

if TYPE_CHECKING:
    from wisp.workspace.tables.readers import Reader

MOST_FILES = 200_000
_COLUMNS_OF_A_FILE = 11
_MOST_LOGS = 30
_LARGEST_CONTENT = 2 << 20
_ALL_CONTENT = 256 << 20


def project_source(top: Path, may_read: Callable[[Path], bool]) -> Source:
    """List the project's files. One that may not be read is an optional part, of which only the name is used."""
    paths = list(islice(project_files(top), MOST_FILES + 1))
    if len(paths) > MOST_FILES:
        raise WispError(f"this folder has over {MOST_FILES:,} files; ask in one of its folders")
    parts = tuple(Source(path, str(path.relative_to(top)), is_optional=not may_read(path)) for path in paths)
    return Source(top, "the project's files", read=read_files, parts=parts)


def is_json_array(path: Path) -> bool:
    """Whether a file is JSON data. Most JSON files are settings, and those are objects."""
    if path.suffix.lower() != ".json":
        return False
    with suppress(OSError, WispError), open_regular(path) as file:
        return file.read(200).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"[")
    return False


def logs_in(top: Path, may_read: Callable[[Path], bool]) -> list[Source]:
    """List the project's newest logs. Most projects have Git ignore theirs, so the usual places count too."""
    usual = [path for folder in (".", "log", "logs") for path in (top / folder).glob("*") if not path.is_symlink()]
    paths = {*usual, *(top / name for name in first_files(top))}
    logs = [path for path in paths if is_log_name(str(path.relative_to(top))) and path.is_file() and may_read(path)]
    newest = sorted(logs, key=lambda path: -path.stat().st_mtime)[:_MOST_LOGS]
    return [Source(path, str(path.relative_to(top))) for path in sorted(newest)]


def read_files(reader: "Reader", source: Source) -> list[Cells]:
    """Copy the list of files that are the parts of `source` into the table `files`."""
    unread: list[str] = []
    store = reader.store_rows(_rows(source, unread), _COLUMNS_OF_A_FILE, source.name)
    note = None
    if unread:
        size = human_size(_LARGEST_CONTENT)
        note = f"the text of {counted(len(unread), 'file')} was not searched, as private or over {size}: {unread[0]}"
    columns = [
        *(Column(name) for name in ("path", "name", "extension", "folder")),
        Column("size", "integer", WHOLE_NUMBER, unit="bytes"),
        Column("lines", "integer", WHOLE_NUMBER),
        Column("modified", "timestamp"),
        Column("executable", "integer", WHOLE_NUMBER),
        Column("mode"),
        Column("directory"),
        Column("content", note=note),
    ]
    return [Cells("files", [column.name for column in columns], store, columns=columns)]


def _rows(source: Source, unread: list[str]) -> Iterator[tuple[object, ...]]:
    """Yield a row for each file, and add to `unread` those whose text is left out.

    A file's `folder` is the one at the top of the project, and its `directory` the one that holds it.
    """
    room = _ALL_CONTENT
    for part in source.parts:
        try:
            status = part.path.stat()
        except OSError:  # It was removed meanwhile.
            continue
        is_kept = not part.is_optional and status.st_size <= min(_LARGEST_CONTENT, room)
        lines, content = None, ""
        if not part.is_optional:
            lines, content = _text_of(part.path, is_kept)
        room -= len(content)
        if part.is_optional or (lines and not is_kept):
            unread.append(part.name)
        path = PurePath(part.name)
        extension = path.suffix[1:].lower()
        folder = path.parts[0] if len(path.parts) > 1 else "."
        modified = datetime.fromtimestamp(int(status.st_mtime))
        executable = int(bool(status.st_mode & stat.S_IXUSR))
        mode = f"{stat.S_IMODE(status.st_mode):o}"
        size = status.st_size
        yield path, path.name, extension, folder, size, lines, modified, executable, mode, path.parent, content


def _text_of(path: Path, is_kept: bool) -> tuple[int | None, str]:
    """Count a file's lines as an editor does, and give its text if it `is_kept`. A binary file has neither."""
    lines, blocks = 0, []
    with suppress(OSError, WispError):
        for first, block in text_blocks(path):
            lines = first + block.count("\n") - block.endswith("\n")
            if is_kept:
                blocks.append(block)
        return lines, "".join(blocks)
    return None, ""
