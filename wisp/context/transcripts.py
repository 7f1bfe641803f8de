"""Conversations that were saved by name. Each is a copy of a journal in one JSON file, and is kept for good.

Every function here blocks.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from attrs import frozen

from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.base.filesystem import NotRegularFile, open_regular, private_folder, write_atomically
from wisp.base.wire import Malformed, parse
from wisp.facts.book import book_from
from wisp.journal.entries import JournalEntry
from wisp.journal.file import VERSION, entry_from
from wisp.journal.record import Record

_NAME = re.compile(r"\w[\w.-]{0,63}")
_LONGEST_STEM = 50  # This leaves room in a name for ".previous" and a number.


@frozen
class Saved:
    """A row of the listing. A file that cannot be resumed has a `problem`."""

    name: str
    modified: datetime
    turns: int = 0
    first_prompt: str = ""
    problem: str | None = None


def check_name(name: str) -> str:
    """Return `name`, or raise `UsageError` if a conversation cannot be saved under it."""
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a conversation; use up to 64 letters, digits, dots, dashes or _")
    return name


def path_of(folder: Path, name: str) -> Path:
    return folder / f"{check_name(name)}.json"


def exists(folder: Path, name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and os.path.lexists(path_of(folder, name))


def save(folder: Path, name: str, entries: Sequence[JournalEntry]) -> Path:
    """Save the entries under `name`, in place of any that it had."""
    path = path_of(folder, name)
    try:
        private_folder(folder)
        lines = b",\n".join([entry.encoded for entry in entries])
        write_atomically(path, b'{"version":%d,"entries":[\n%b\n]}\n' % (VERSION, lines))
    except OSError as error:
        raise WispError(f"the conversation could not be saved to {path}: {error.strerror}") from None
    return path


def move_aside(folder: Path, name: str) -> str | None:
    """Free `name`. If a conversation had it, return the unused name that this conversation has now."""
    path = path_of(folder, name)
    if not path.exists():
        return None
    stem = f"{name[:_LONGEST_STEM]}.previous"
    new_name, number = stem, 1
    while path_of(folder, new_name).exists():
        number += 1
        new_name = f"{stem}{number}"
    path.rename(path_of(folder, new_name))
    return new_name


def load(folder: Path, name: str) -> tuple[JournalEntry, ...]:
    """Return the entries of a saved conversation, in any format that wisp has written. Raises `UsageError`."""
    path = path_of(folder, name)
    try:
        with open_regular(path) as file:
            entries = _entries_in(parse(file.read()), path)
        Record.of(entries)  # Each of these raises if the entries make no sense.
        book_from(entries)
    except FileNotFoundError:
        hint = did_you_mean(name, (file.stem for file in folder.glob("*.json"))) or "; wisp chat --list shows them"
        raise UsageError(f"there is no saved conversation {name}{hint}") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except (Malformed, NotRegularFile) as error:
        cause = str(error).partition("; ")[0]
        raise UsageError(f"{path} is damaged: {cause}. Repair it, or start a new conversation.") from None
    return entries


def _entries_in(data: object, path: Path) -> tuple[JournalEntry, ...]:
    match data:
        case {"version": int(version)} if version > VERSION:
            raise UsageError(f"{path} was saved by a newer wisp (format {version}); upgrade wisp to resume it")
        case dict({"version": 1}):
            from wisp.journal.format_1 import entries_from  # Few people still have such a file.

            return tuple(entries_from(data))
        case {"version": int(version), "entries": list(entries)} if version > 1:
            return tuple(entry_from(entry) for entry in entries)
    raise Malformed("it gives no version, or no entries")


def listing(folder: Path) -> list[Saved]:
    """List the saved conversations, the newest first."""
    rows = []
    for path in folder.glob("*.json"):
        with suppress(OSError):  # It may have just been removed.
            modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            try:
                record = Record.of(load(folder, path.stem))
            except UsageError as error:
                rows.append(Saved(path.stem, modified, problem=str(error)))
            else:
                rows.append(Saved(path.stem, modified, record.turns, next(record.prompts(), "")))
    return sorted(rows, key=lambda row: row.modified, reverse=True)
