"""Find and replace exact text in many files. Every function here blocks.

Text that is only like the wanted text, such as the `80` in `8080`, is found too. Each match says how well it fits, and
the caller decides which ones to replace.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from itertools import islice
from pathlib import Path

from attrs import define, field, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.workspace.definitions import is_hand_written
from wisp.workspace.edits import Exactly
from wisp.workspace.text_file import EditRefused, TextFile, text_blocks

LARGEST_TO_CHANGE = 16 << 20

_MOST_LINES = 1000
_CONTEXT_CHARACTERS = 8
# A shorter text is often inside a word by chance, as `cat` is in `locate`.
_SHORTEST_STEM = 5
# Chinese and Japanese have no spaces between words, so their characters never continue one.
_LETTER = r"[^\W\u2e80-\u9fff]"
_NUMBER = re.compile(r"v?\d+(?:\.\d+)*")
_HOST_AT_END = re.compile(r"\w\.(?:com|org|net|edu|gov|info|dev|app|test|local|example|[a-z]{2})$")
_HOST_AT_START = re.compile(r"(?:[\w-]+\.)+(?:com|org|net|edu|gov|info|dev|app|test|local|example|[a-z]{2})(?:$|[/:])")


class Fit(Enum):
    """How a match relates to the wanted text. The values complete the sentence "It is written …"."""

    EXACT = "as it was given"
    OTHER_CASE = "in other letter case"  # `Colour`, for `colour`.
    IN_A_WORD = "inside a longer word"  # `colours` or `set_colour`.
    IN_A_NAME = "inside a longer name or address"  # `api.example.com`, for `example.com`.
    BY_CHANCE = "as part of something else"  # `8080` for `80`, or `1.2.3` for `1.2`.


@frozen
class Match:
    """One place where `wanted` is written, as `text`. `start` is its offset in the file, and `line` counts from 1."""

    path: str
    line: int
    start: int
    text: str
    wanted: str
    fit: Fit

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}"


@define
class Matches:
    """The result of a search. Paths are relative to the project's folder.

    `too_large` lists the source files and documents that have the text and cannot be edited, because of their size or
    because they are in UTF-16. `records` lists the logs and tables that have it and are too large to edit.
    """

    found: list[Match] = field(factory=list)
    files: dict[str, TextFile] = field(factory=dict)
    contents: dict[str, bytes] = field(factory=dict)
    too_large: list[str] = field(factory=list)
    records: list[str] = field(factory=list)

    def line_of(self, match: Match) -> str:
        """Return the text of the line that a match starts on."""
        text = self.files[match.path].text
        return text[text.rfind("\n", 0, match.start) + 1 :].partition("\n")[0]

    def replace(self, chosen: Iterable[Match], replacements: Mapping[str, str]) -> dict[str, str]:
        """Return the new text of each file, with the `chosen` matches replaced."""
        by_path: dict[str, list[Match]] = {}
        for match in sorted(chosen, key=lambda match: match.start):
            by_path.setdefault(match.path, []).append(match)
        texts = {}
        for path, matches in by_path.items():
            file = self.files[path]
            pieces = []
            end = 0
            for match in matches:
                pieces += [file.text[end : match.start], _in_the_case_of(match, replacements[match.wanted])]
                end = match.start + len(match.text)
            texts[path] = "".join(pieces) + file.text[end:]
            file.check_encoding(texts[path], may_lose="")
        return texts


@frozen
class Replaced:
    """The edits that replace a text in `count` places. `too_large` is as in `Matches`."""

    edits: dict[str, Exactly]
    count: int
    too_large: list[str]


def is_number(text: str) -> bool:
    """Tell whether a text is a number or a version."""
    return bool(_NUMBER.fullmatch(text))


def lines_with(
    text: str, paths: Iterable[str], top: Path, may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> list[tuple[str, int, str]]:
    """Return the first thousand lines that have `text` as a whole word, each after its file and its number."""
    whole = re.compile(rf"(?<![\w$]){re.escape(text)}(?![\w$])")
    found = (
        (os.path.relpath(path, top), number, line)
        for path in paths
        for number, line in _lines_like(text, path, may_read, checkpoint)
        if whole.search(line)
    )
    return list(islice(found, _MOST_LINES))


def find_matches(
    replacements: Mapping[str, str],
    paths: Iterable[str],
    top: Path,
    may_read: Callable[[str], bool],
    checkpoint: Callable[[], None],
) -> Matches:
    """Find the old texts, which are the keys of `replacements`, in any letter case and inside words too."""
    result = Matches()
    first_lines = [old.partition("\n")[0] for old in replacements]
    for path in paths:
        if not any(any(_lines_like(old, path, may_read, checkpoint)) for old in first_lines):
            continue
        name = os.path.relpath(path, top)
        with open_regular(Path(path)) as opened:
            content = opened.read(LARGEST_TO_CHANGE + 1)
        is_too_large = len(content) > LARGEST_TO_CHANGE
        if is_too_large and not is_hand_written(Path(name)):
            result.records.append(name)
        elif is_too_large or b"\0" in content:
            result.too_large.append(name)
        else:
            file = TextFile.of(Path(name), content)
            if not any(old.lower() in file.text.lower() for old in first_lines):
                raise EditRefused(f"{name} is not saved as UTF-8; convert it first with iconv")
            result.files[name] = file
            result.contents[name] = content
            result.found += _matches_in(name, file.text, replacements)
    return result


def replaced(
    old: str, new: str, paths: Iterable[str], top: Path, may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> Replaced:
    """Plan to replace `old` wherever it is written exactly so, and is not part of something longer."""
    matches = find_matches({old: new}, paths, top, may_read, checkpoint)
    exact = [match for match in matches.found if match.fit is Fit.EXACT]
    edits = {
        path: Exactly(matches.contents[path], matches.files[path].encode(text))
        for path, text in matches.replace(exact, {old: new}).items()
    }
    return Replaced(edits, len(exact), matches.too_large)


def _lines_like(
    text: str, path: str, may_read: Callable[[str], bool], checkpoint: Callable[[], None]
) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a file that have `text` in any letter case. An unreadable file has none."""
    lowered = text.lower()
    with suppress(OSError, WispError):
        for first, block in text_blocks(Path(path)):
            checkpoint()
            if lowered in block.lower() and may_read(path):
                for number, line in enumerate(block.split("\n"), first):
                    if lowered in line.lower():
                        yield number, line


def _matches_in(path: str, text: str, replacements: Mapping[str, str]) -> Iterator[Match]:
    olds = sorted(replacements, key=len, reverse=True)
    pattern = re.compile("|".join(f"({re.escape(old)})" for old in olds), re.IGNORECASE)
    line, counted_to = 1, 0
    for found in pattern.finditer(text):
        assert found.lastindex
        old = found[0] if found[0] in replacements else olds[found.lastindex - 1]
        if _is_replaced_already(text, found.start(), old, replacements[old]):
            continue
        line += text.count("\n", counted_to, found.start())
        counted_to = found.start()
        before = text[max(0, found.start() - _CONTEXT_CHARACTERS) : found.start()]
        after = text[found.end() : found.end() + _CONTEXT_CHARACTERS]
        yield Match(path, line, found.start(), found[0], old, _fit(old, before, found[0], after))


def _is_replaced_already(text: str, start: int, old: str, new: str) -> bool:
    """Tell whether the match is part of the new text, as `example.com` is of `www.example.com`."""
    if old not in new or start < new.index(old):
        return False
    return text.startswith(new, start - new.index(old))


def _fit(old: str, before: str, written: str, after: str) -> Fit:
    """Judge a match by the characters on each side of it."""
    before = re.sub(r"\\[nrt]$", " ", before)  # The letter of an escape in a string starts no word.
    if is_number(old):
        if re.search(r"\d\.?\Z", before) or re.match(r"\.?\d", after):
            return Fit.BY_CHANCE
        if "." in old:
            before = re.sub(r"\bv\Z", " ", before)
    continues_before = _is_one_word(before[-1:] + written[0])
    continues_after = _is_one_word(written[-1] + after[:1])
    if continues_before or continues_after:
        starts_a_part = not continues_before or _is_a_joint(before[-1], written[0])
        ends_a_part = not continues_after or _is_a_joint(written[-1], after[0]) or re.match(r"s\b", after)
        if not is_number(old) and (len(old) >= _SHORTEST_STEM or (starts_a_part and ends_a_part)):
            return Fit.IN_A_WORD
        return Fit.BY_CHANCE
    if not is_number(old) and _is_in_a_longer_name(old, before, after):
        return Fit.IN_A_NAME
    if written != old:
        return Fit.OTHER_CASE
    return Fit.EXACT


def _is_one_word(pair: str) -> bool:
    return bool(re.fullmatch(_LETTER * 2, pair))


def _is_a_joint(left: str, right: str) -> bool:
    """Tell whether two parts of an identifier meet between these characters, as in `set_colour` and `setColour`."""
    return "_" in (left, right) or (left.islower() and right.isupper())


def _is_in_a_longer_name(old: str, before: str, after: str) -> bool:
    """Tell whether a host, a path or a hyphenated name goes on, and so names something else.

    A host that is followed by a path is still that host, and a plain word beside a hyphen is still that word.
    """
    if " " in old or not re.search(r"\w[-./@]\w", old):
        return False
    if re.search(r"\w-\Z", before) and old[0].isalnum():
        return True
    if re.match(r"-\w", after) and old[-1].isalnum():
        return True
    if re.search(r"\w\.\Z", before) and (_HOST_AT_START.match(old) or "@" in old):
        return True
    return bool(re.match(r"\.\w", after) and _HOST_AT_END.search(old))


def _in_the_case_of(match: Match, new: str) -> str:
    """Write `new` in the letter case of the match, so that `Colour` becomes `Color`."""
    if match.text == match.wanted:
        return new
    if match.text.isupper():
        return new.upper()
    if match.text.islower():
        return new.lower()
    if " " in match.text and match.text.istitle():
        return new.title()
    if match.text[0].isupper():
        return new[:1].upper() + new[1:]
    return new
