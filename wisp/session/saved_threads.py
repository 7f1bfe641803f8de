"""Find a conversation to go on with, among a project's journals and the copies saved by name.

Every function here blocks.
"""

import fcntl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

from attrs import evolve, fields, frozen

from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.base.filesystem import open_private, private_folder
from wisp.base.text import one_line, shorten
from wisp.base.wire import Malformed, parse
from wisp.config.home import Home
from wisp.context import transcripts
from wisp.journal import file as journals
from wisp.journal.entries import CommandEntry, JournalEntry, PromptEntry, SettingsEntry
from wisp.journal.record import Record

E = TypeVar("E", PromptEntry, CommandEntry, SettingsEntry)

LATEST = ""  # Given in place of a name, it asks for the last conversation, as `--continue` does.

_BY_PROGRAMS = ("mcp", "api")
_SHORTEST_ID = 4
_LONGEST_TITLE = 80
_SCANNED_FOR_TITLE = 1000
_LONGEST_SUBJECT = 200


@frozen
class Conversation:
    """A row of the list of conversations. It has a `journal`, a copy that was `saved_as` a name, or both."""

    journal: str | None
    saved_as: str | None
    modified: datetime
    turns: int
    title: str
    entry_point: str | None = None

    @property
    def name(self) -> str:
        return self.saved_as or self.journal or ""

    @property
    def by_a_person(self) -> bool:
        """Whether a person held the conversation, and not an MCP client or a program on the API."""
        return self.entry_point not in _BY_PROGRAMS


@frozen
class Resumed:
    """A conversation to go on with. If it has no `journal` here, a new one begins with its `entries`."""

    journal: str | None
    saved_as: str | None
    entries: tuple[JournalEntry, ...]
    record: Record

    @property
    def name(self) -> str:
        return self.saved_as or self.journal or ""

    @property
    def cut_off(self) -> str | None:
        """A warning for the person, if the conversation's last process ended in the middle of a turn."""
        if not self.record.under_way:
            return None
        warning = "the last turn was cut off"
        if self.record.pending:
            call = self.record.pending.call
            warning += f" in {call.name} {shorten(call.subject, _LONGEST_SUBJECT)}, which may have had its effect"
        return one_line(f"{warning}; nothing is run again")


def conversations(home: Home, directory: Path) -> list[Conversation]:
    """List this project's conversations and all that were saved by name, the latest first."""
    copies = {copy.name: copy for copy in transcripts.listing(home.transcripts)}
    rows = []
    for row in project_conversations(home, directory):
        # A name may since have passed to another conversation, or been carried on elsewhere.
        if row.saved_as in copies and _resume_if_still_named(home, directory, row):
            del copies[row.saved_as]
            rows.append(row)
        else:
            rows.append(evolve(row, saved_as=None))
    for copy in copies.values():
        rows.append(Conversation(None, copy.name, copy.modified, copy.turns, copy.problem or title(copy.first_prompt)))
    return sorted(rows, key=lambda row: row.modified, reverse=True)


def find(home: Home, directory: Path, wanted: str) -> Resumed:
    """Find a conversation by its saved name, or by its journal's name or either end of that. Raises `UsageError`.

    `LATEST` finds the last one that a person held in this project.
    """
    if wanted == LATEST:
        return _find_latest(home, directory)
    if transcripts.exists(home.transcripts, wanted):
        return _find_saved(home, directory, wanted)
    row = _describe(journals.path_for(home.journals, directory, wanted))
    return _resume(home, directory, row or _find_by_part_of_name(home, directory, wanted))


def _find_latest(home: Home, directory: Path) -> Resumed:
    for row in project_conversations(home, directory):
        if row.by_a_person:
            return _resume(home, directory, row)
    raise UsageError(f"there is no conversation to continue in {directory}; wisp chat --list shows others")


def _find_saved(home: Home, directory: Path, name: str) -> Resumed:
    # Its journal may hold more than the copy, such as a turn that was cut off before it could be saved.
    row = next((row for row in project_conversations(home, directory) if row.saved_as == name), None)
    if row and (resumed := _resume_if_still_named(home, directory, row)):
        return resumed
    entries = transcripts.load(home.transcripts, name)
    return Resumed(None, name, entries, Record.of(entries))


def _find_by_part_of_name(home: Home, directory: Path, part: str) -> Conversation:
    rows = list(project_conversations(home, directory))
    matches = []
    if len(part) >= _SHORTEST_ID:
        matches = [row for row in rows if row.journal and (row.journal.startswith(part) or row.journal.endswith(part))]
    if len(matches) > 1:
        raise UsageError(f"{part} could be any of {len(matches)} conversations; wisp chat --list shows them")
    if not matches:
        names = [*(file.stem for file in home.transcripts.glob("*.json")), *(row.name for row in rows)]
        hint = did_you_mean(part, names) or "; wisp chat --list shows them"
        raise UsageError(f"there is no saved conversation {part}{hint}")
    return matches[0]


def _resume(home: Home, directory: Path, row: Conversation) -> Resumed:
    """Read the row's journal. It keeps its saved name only if that copy holds nothing that the journal lacks."""
    entries, record = journals.read(journals.path_for(home.journals, directory, row.journal or ""))
    resumed = Resumed(row.journal, None, tuple(entries), record)
    if not row.saved_as:
        return resumed
    try:
        copy = transcripts.load(home.transcripts, row.saved_as)
    except UsageError:
        return resumed
    if copy == resumed.entries[: len(copy)]:
        return evolve(resumed, saved_as=row.saved_as)
    return resumed


def _resume_if_still_named(home: Home, directory: Path, row: Conversation) -> Resumed | None:
    """Read the row's journal, or return `None` if it is unreadable or its saved name now means another conversation."""
    try:
        resumed = _resume(home, directory, row)
    except (WispError, OSError):
        return None
    return resumed if resumed.saved_as else None


def project_conversations(home: Home, directory: Path) -> Iterator[Conversation]:
    """Yield the conversations in this project's journals, the latest first. Each is read only when it is reached."""
    found = []
    for path in journals.folder_for(home.journals, directory).glob("*.jsonl"):
        with suppress(OSError):  # Another process may be sweeping.
            found.append((path.stat().st_mtime_ns, path))
    for _, path in sorted(found, reverse=True):
        if row := _describe(path):
            yield row


def projects(home: Home) -> list[Path]:
    """Return the folders of the projects that have journals."""
    found = []
    for folder in home.journals.glob("*"):
        with suppress(OSError, StopIteration, Malformed), next(folder.glob("*.jsonl")).open("rb") as file:
            match parse(file.readline()):
                case {"directory": str(directory)}:
                    found.append(Path(directory))
    return found


def _describe(path: Path) -> Conversation | None:
    """Return a journal's row, or `None` if it is missing or nothing was said in it. Few of its lines are parsed."""
    try:
        modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        lines = journals.whole_lines(path.read_bytes())
    except OSError:
        return None
    try:
        prompts = list(_entries_of_kind(lines, PromptEntry))
        settings = next(_entries_of_kind(lines[::-1], SettingsEntry), None)
        first_words = prompts[0].text if prompts else _first_command(lines)
    except Malformed:
        return Conversation(path.stem, None, modified, 0, f"{path} is damaged")
    if not settings or not first_words:
        return None
    return Conversation(path.stem, settings.saved_as, modified, len(prompts), title(first_words), settings.entry_point)


def _first_command(lines: list[bytes]) -> str:
    command = next(_entries_of_kind(lines, CommandEntry), None)
    return f"!{command.result.command}" if command else ""


def _entries_of_kind(lines: list[bytes], kind: type[E]) -> Iterator[E]:
    """Yield the entries of one kind. To save time, only the lines that mention that kind are parsed."""
    mark = b'"kind":"%b"' % fields(kind).kind.default.encode()
    for line in lines:
        if mark in line:
            entry = journals.entry_from(parse(line))
            if isinstance(entry, kind):
                yield entry


def title(prompt: str) -> str:
    """Return the start of the person's own words, which follow any piped input, as one line."""
    own_words = prompt.rpartition("</input>\n\n")[2]
    return shorten(" ".join(own_words[:_SCANNED_FOR_TITLE].split()), _LONGEST_TITLE)


def claim(home: Home, name: str) -> BinaryIO:
    """Take the sole right to save under `name`. It lasts until the returned file is closed or the process dies."""
    lock = private_folder(home.journals / "names") / f"{transcripts.check_name(name)}.lock"
    file = open(lock, "ab", opener=open_private)  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise journals.JournalInUse(f"the conversation {name} is open elsewhere; close it there first") from None
    return file
