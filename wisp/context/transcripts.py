"""Conversations saved by name: each is a copy of a journal, in one JSON file, and is kept for good. It all blocks."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from attrs import frozen

from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.base.files import NotRegularFile, open_regular, private_folder, write_atomically
from wisp.base.wire import Malformed, parse
from wisp.facts.book import book_from
from wisp.journal.entries import JournalEntry
from wisp.journal.file import VERSION, entry_from
from wisp.journal.record import Record

_NAME = re.compile(r"\w[\w.-]{0,63}")


@frozen
class Saved:
    """A row of the listing. A file that cannot be resumed has a `problem`."""

    name: str
    modified: datetime
    turns: int = 0
    first_prompt: str = ""
    problem: str | None = None


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a conversation; use up to 64 letters, digits, dots, dashes or _")
    return name


def path_of(folder: Path, name: str) -> Path:
    return folder / f"{check_name(name)}.json"


def exists(folder: Path, name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and os.path.lexists(path_of(folder, name))


def save(folder: Path, name: str, entries: Sequence[JournalEntry]) -> Path:
    path = path_of(folder, name)
    try:
        private_folder(folder)
        lines = b",\n".join([entry.encoded for entry in entries])
        write_atomically(path, b'{"version":%d,"entries":[\n%b\n]}\n' % (VERSION, lines))
    except OSError as error:
        raise WispError(f"the conversation could not be saved to {path}: {error.strerror}") from None
    return path


def move_aside(folder: Path, name: str) -> str | None:
    """Free `name`. If a conversation had it, that one's new name, which no other had."""
    if not (path := path_of(folder, name)).exists():
        return None
    names = (f"{name[:50]}.previous{number if number > 1 else ''}" for number in count(1))
    free = next(each for each in names if not path_of(folder, each).exists())
    path.rename(path_of(folder, free))
    return free


def load(folder: Path, name: str) -> tuple[JournalEntry, ...]:
    path = path_of(folder, name)
    try:
        with open_regular(path) as file:
            data = parse(file.read())
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise UsageError(f"{path} was saved by a newer wisp (format {version}); upgrade wisp to resume it")
        if version == 1:
            from wisp.journal.format_1 import entries_from

            entries = tuple(entries_from(data))
        elif version in range(2, VERSION + 1) and isinstance(data.get("entries"), list):
            entries = tuple(map(entry_from, data["entries"]))
        else:
            raise Malformed("it gives no version, or no entries")
        Record.of(entries)  # Each raises if they make no sense.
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


def listing(folder: Path) -> list[Saved]:
    """Newest first."""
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
