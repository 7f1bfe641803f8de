"""Finding and replacing exact text in many files. A word is never taken for part of a longer one. It blocks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import define, field

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.workspace.definitions import is_hand_written
from wisp.workspace.edits import Exactly
from wisp.workspace.text_file import EditRefused, TextFile, text_blocks

LARGEST_TO_CHANGE = 16 << 20
_MOST_LINES = 1000


@define
class Replaced:
    """The text of each changed file and its edit, by its path from the project's folder.

    `alike` are places where it stays, in a longer word, in other letter case or in a large file of data.
    `too_large` also has files in UTF-16.
    """

    before: dict[str, str] = field(factory=dict)
    after: dict[str, str] = field(factory=dict)
    edits: dict[str, Exactly] = field(factory=dict)
    count: int = 0
    alike: list[str] = field(factory=list)
    too_large: list[str] = field(factory=list)


def lines_with(
    text: str, paths: Iterable[str], top: Path, may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> list[tuple[str, int, str]]:
    """The first thousand lines that hold `text`, each with its file and its number."""
    pattern, found = _standing_alone(text), []
    for path, number, line in _lines_like(text, paths, may_read, checkpoint):
        if pattern.search(line):
            found.append((os.path.relpath(path, top), number, line))
        if len(found) == _MOST_LINES:
            break
    return found


def replaced(
    old: str, new: str, paths: Iterable[str], top: Path, may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> Replaced:
    pattern, result = _standing_alone(old), Replaced()
    holders: dict[str, None] = {}
    for path, number, line in _lines_like(old.partition("\n")[0], paths, may_read, checkpoint):
        if "\n" in old or pattern.search(line):
            holders[path] = None
        elif len(result.alike) < _MOST_LINES:
            result.alike.append(f"{os.path.relpath(path, top)}:{number}")
    for path in holders:
        name = os.path.relpath(path, top)
        with open_regular(Path(path)) as opened:
            content = opened.read(LARGEST_TO_CHANGE + 1)
        if len(content) > LARGEST_TO_CHANGE or b"\0" in content:
            # A log or a table of that size is a record, and no part of what is being changed.
            if is_hand_written(Path(name)) or len(content) <= LARGEST_TO_CHANGE:
                result.too_large.append(name)
            else:
                result.alike.append(name)
            continue
        file = TextFile.of(Path(name), content)
        text, count = pattern.subn(lambda _: new, file.text)
        if count:
            file.check_encoding(text, may_lose="")
            result.before[name], result.after[name] = file.text, text
            result.edits[name] = Exactly(content, file.encode(text))
            result.count += count
        elif "\n" not in old:
            raise EditRefused(f"{name} is not saved as UTF-8; convert it first with iconv")
    return result


def _standing_alone(text: str) -> re.Pattern[str]:
    ahead = r"(?<![\w$])" if re.match(r"\w", text[0]) else ""
    behind = r"(?![\w$])" if re.match(r"\w", text[-1]) else ""
    return re.compile(ahead + re.escape(text) + behind)


def _lines_like(
    text: str, paths: Iterable[str], may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> Iterator[tuple[str, int, str]]:
    """The lines that hold `text` in any letter case, as a word or not."""
    lowered = text.lower()
    for path in paths:
        with suppress(OSError, WispError):
            for first, block in text_blocks(Path(path)):
                checkpoint()
                if lowered in block.lower() and may_read(path):
                    lines = enumerate(block.split("\n"), first)
                    yield from ((path, number, line) for number, line in lines if lowered in line.lower())
