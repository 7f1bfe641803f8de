"""A file as a model sees it, and the way back to its bytes: line endings, byte order mark and all."""

import io
import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Self

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import NotText, decode_saved, without_colour

_BLOCK_BYTES = 1 << 20
_BREAK = re.compile(r"(\r\n|\r|\n)")
_FOREIGN = re.compile("[\udc80-\udcff]")
_WORD = re.compile("[\\w\ufffd\udc80-\udcff]+")


class EditRefused(WispError):
    """Nothing was changed. The message tells a model what to do instead."""


class BinaryFile(WispError):
    """The file holds no text to read."""


def text_blocks(path: Path) -> Generator[tuple[int, str]]:
    """Read a file in any usual encoding as runs of whole lines, each run with the number of its first line.

    Every line ends in LF, and colour codes are gone. Only a line of over 1 MiB is split. It blocks.
    """
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    number, held = 1, ""
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            for text in decode_saved(iter(partial(file.read, _BLOCK_BYTES), b"")):
                is_last = file.tell() >= size
                held += newlines.decode(text, final=is_last)
                end = held.rfind("\n") + 1
                if is_last or len(held) - end > _BLOCK_BYTES:
                    end = len(held)
                block, held = held[:end], held[end:]
                if block:
                    yield number, without_colour(block)
                    number += block.count("\n")
        except NotText:
            raise BinaryFile(f"{path.name} is not text: it is binary or packed") from None


@frozen
class TextFile:
    """A file's text in a form that is easy to edit, with what it takes to turn that back into bytes.

    In `text`, every line ends in `\\n`, and each byte that is not UTF-8 is a lone surrogate. `endings` has each line's
    own ending, and `mark` the byte order mark, if any.
    """

    path: PurePath
    text: str
    endings: tuple[str, ...] = ()
    mark: bytes = b""

    @classmethod
    def of(cls, path: PurePath, content: bytes) -> Self:
        if b"\0" in content:
            raise EditRefused(f"{path.name} is not UTF-8 text: it is binary, or saved as UTF-16")
        pieces = _BREAK.split(content.removeprefix(BOM_UTF8).decode("utf-8", "surrogateescape"))
        lines, endings = pieces[::2], pieces[1::2]
        mark = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        return cls(path, "\n".join(lines), tuple(endings), mark)

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []

    def encode(self, text: str) -> bytes:
        """Return `text` as bytes, with this file's line endings and byte order mark.

        If the file mixes endings, each unchanged line keeps its own.
        """
        if len(kinds := Counter(self.endings or "\n")) == 1:
            text = text.replace("\n", next(iter(kinds)))
        else:
            *lines, last = text.split("\n")
            endings = self._endings_for(lines, kinds.most_common(1)[0][0])
            text = "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + last
        return self.mark + text.encode("utf-8", "surrogateescape")

    def _endings_for(self, lines: list[str], usual: str) -> Sequence[str]:
        old = self.text.split("\n")[:-1]
        head, tail = shared_ends(old, lines)
        if len(old) == len(lines) <= head + tail + 1:
            return self.endings
        had = dict(zip(old, self.endings, strict=True))
        otherwise = self.endings if len(old) == len(lines) else [usual] * len(lines)
        middle = [had.get(lines[at], otherwise[at]) for at in range(head, len(lines) - tail)]
        return [*self.endings[:head], *middle, *self.endings[len(old) - tail :]]

    def as_stored(self, given: str) -> str:
        """Convert a model's text to the form of `self.text`, so that the two can be compared.

        The model saw U+FFFD for each byte that is not UTF-8. A word with that character gets its own bytes back.
        """
        given = _BREAK.sub("\n", given.removeprefix("\ufeff"))
        if "\ufffd" not in given:
            return given
        spellings: dict[str, set[str]] = {}
        for word in set(_WORD.findall(self.text)):
            spellings.setdefault(as_shown(word), set()).add(word)
        stored = {shown: words.pop() for shown, words in spellings.items() if len(words) == 1}
        return _WORD.sub(lambda word: stored.get(word[0], word[0]), given)

    def check_encoding(self, text: str, may_lose: str) -> None:
        """Refuse `text` if it mixes two encodings, or loses bytes that no model could read, but those in `may_lose`."""
        foreign = len(_FOREIGN.findall(self.text))
        if not foreign:
            return
        lost = foreign - len(_FOREIGN.findall(text)) > len(_FOREIGN.findall(may_lose))
        if lost or not "".join(set(text) - set(self.text)).isascii():
            raise EditRefused(
                f"{self.path.name} is not saved as UTF-8, and this edit would damage its letters beyond ASCII; "
                "replace only ASCII text in it, or convert it first with iconv"
            )


def as_shown(text: str) -> str:
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many lines the two share at their start, and then how many at their end."""

    def shared(one: Sequence[str], other: Sequence[str]) -> int:
        differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
        return next(differing, min(len(one), len(other)))

    head = shared(old, new)
    return head, shared(old[head:][::-1], new[head:][::-1])


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
