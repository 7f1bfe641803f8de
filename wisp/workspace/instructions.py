"""A project's `AGENTS.md`. It only ever becomes text for the model: no setting, rule or approval is read from it."""

import os
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import byte_size, decode, first_bytes, without_colour
from wisp.risk.rating import rate_read
from wisp.risk.verdict import Level

_NAMES = ("AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD")
_LEAST_WORTH_READING = 80


@frozen
class ProjectInstructions:
    """What a project's instruction files say. `text` is for the model, and `notes` tell the person what was cut."""

    text: str = ""
    notes: tuple[str, ...] = ()


def read_instructions(directory: Path, budget: int) -> ProjectInstructions:
    """Read the notes of `directory`, and of the folders above it in its repository. It blocks."""
    folders = _folders_up_to_repository(directory)
    return _read(folders, folders[-1], directory, budget)


def instructions_for(file: Path, directory: Path, budget: int) -> ProjectInstructions:
    """Read the notes that apply to `file`: those of its own folder, and of each above it in the project. It blocks.

    The thread works in `directory`. Both paths are absolute, and `file` need not exist yet.
    """
    top = _folders_up_to_repository(directory)[-1]
    file = Path(os.path.normpath(file))
    if file.is_relative_to(top):
        folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    else:
        folders = _folders_up_to_repository(file.parent)
        top = folders[-1]
    return _read(folders, top, directory, budget)


def nearer_instructions(file: Path, directory: Path, budget: int) -> ProjectInstructions:
    """Read those of the notes for a `file` in the project that `read_instructions` does not give. It blocks."""
    known = _folders_up_to_repository(directory)
    parents = Path(os.path.normpath(file)).parents
    folders = [folder for folder in parents if folder.is_relative_to(known[-1]) and folder not in known]
    return _read(folders, known[-1], directory, budget)


def _read(folders: list[Path], top: Path, directory: Path, budget: int) -> ProjectInstructions:
    """Join the notes of `folders`, given nearest first. The nearest has first claim on `budget`, and the last word."""
    if budget == 0:
        return ProjectInstructions()
    sections: list[str] = []
    notes: list[str] = []
    room = budget
    for folder in folders:
        path = _file_in(folder)
        if path is None:
            continue
        name = os.path.relpath(path, directory)
        try:
            lines = _lines(path, top, budget)
        except OSError as error:
            notes.append(f"{name} is not read: {error.strerror}")
            continue
        except WispError as error:
            notes.append(f"{name} is not read: {error}")
            continue
        kept, whole_lines = _start_of(lines, room)
        room -= byte_size(kept)
        if any(line.strip() for line in lines[whole_lines:]):
            where = "is left out"
            if kept:
                where = f"is cut at line {whole_lines + 1}"
                kept += f"\n[cut; the rest is in {name}, from line {whole_lines + 1}]"
            notes.append(
                f"{name} {where}, to fit context.projectInstructionBytes ({budget:,}); "
                "put what matters first, or raise that"
            )
        if kept:
            sections.insert(0, f"The project's notes, from {name}:\n{kept}")
    return ProjectInstructions("\n\n".join(sections), tuple(notes))


def _folders_up_to_repository(directory: Path) -> list[Path]:
    """List `directory` and its parents, up to its repository's top. Outside a repository, no parent counts."""
    folders = []
    for folder in (directory, *directory.parents):
        folders.append(folder)
        if os.path.lexists(folder / ".git"):
            return folders
    return [directory]


def _file_in(folder: Path) -> Path | None:
    for name in _NAMES:
        if os.path.lexists(folder / name):
            return folder / name
    return None


def _lines(path: Path, top: Path, budget: int) -> list[str]:
    """Enough of them to fill `budget`. A link is common, as to CLAUDE.md, but a stranger's could lead to a key."""
    target = path
    if path.is_symlink():
        with suppress(RuntimeError):  # A loop, which opening it reports.
            target = path.resolve()
        if not target.is_relative_to(top.resolve()) or rate_read(str(target), top).verdict.level is not Level.SAFE:
            raise WispError("it is a link that leaves the project, or leads to credentials")
    with open_regular(target) as file:
        content = file.read(4 * budget + 4096)
    if b"\0" in content:
        raise WispError("it is not UTF-8 text; save it as that")
    return without_colour(decode(content)).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _start_of(lines: list[str], room: int) -> tuple[str, int]:
    """Return the start of `lines` that fits in `room` bytes, and the number of whole lines that it covers.

    Runs of blank lines become one, and the first line that does not fit may be kept in part.
    """
    kept: list[str] = []
    for number, line in enumerate(map(str.rstrip, lines)):
        if line and byte_size(line) > room:
            part = first_bytes(line, room).rpartition(" ")[0] if room >= _LEAST_WORTH_READING else ""
            return "\n".join([*kept, part]).rstrip(), number
        if line or (kept and kept[-1]):
            kept.append(line)
            room -= byte_size(line) + 1
    return "\n".join(kept).rstrip(), len(lines)
