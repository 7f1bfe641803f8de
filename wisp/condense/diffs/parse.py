"""Reads a unified diff, git's or plain. A hunk's header says how long it is, so content is never taken for a header."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal

from attrs import define, evolve, field, frozen

from wisp.base.text import decode, encode
from wisp.condense.input import Block, split_lines

Change = Literal["added", "modified", "deleted", "renamed"]

# More lines than any file's header has.
_HEADER_LINES = 16
_LONGEST_HEADER_LINE = 4096
_NOWHERE = "/dev/null"
_HUNK = re.compile(r"(@@+) ((?:-\d{1,12}(?:,\d{1,12})? )+)\+(\d{1,12})(?:,(\d{1,12}))? \1 ?(.*)")
_QUOTED = r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"'
_GIT_HEADER = re.compile(
    r"(?:index|(?:new file|deleted file|old|new) mode|mode|(?:dis)?similarity index|(?:rename|copy) (?:from|to)) "
)
_SUBMODULE = re.compile(r"Submodule (.+) [0-9a-f]{7,64}\.\.\.?[0-9a-f]{7,64}(?::| \(.*\):?)$")
# `diff -N` dates a missing file at the epoch, in local time.
_EPOCH = re.compile(r"\t(?:1970-01-01|1969-12-31) \d\d:\d\d:00")


@frozen
class DiffHunk:
    """One hunk of a file's change.

    Each line begins with `+`, `-` or a space. `start` is a line of the new file, and `numbers` has the number of each
    line in the diff.
    """

    start: int
    heading: str
    lines: tuple[str, ...]
    numbers: Sequence[int]

    def old_and_new(self) -> tuple[list[str], list[str]]:
        """Return the lines as they were and as they are now, without their marks."""
        old, new = ([line[1:] for line in self.lines if line[0] != mark] for mark in "+-")
        return old, new

    def added_lines(self) -> Iterator[tuple[int, int, str]]:
        """Yield each added line, after its number in the diff and its number in the new file."""
        number = self.start
        for at, line in zip(self.numbers, self.lines, strict=False):
            if line[0] == "+":
                yield at, number, line[1:]
            if line[0] != "-":
                number += 1


@define
class FileDiff:
    """One file's change. `at` is the line of the diff that names it, or 0 if it goes on from the stretch before."""

    path: str
    change: Change = "modified"
    old_path: str | None = None
    binary: bool = False
    mode: str | None = None
    hunks: list[DiffHunk] = field(factory=list)
    at: int = 0

    @property
    def has_new_name(self) -> bool:
        return bool(self.at) and self.change in ("added", "renamed")

    def marked(self, mark: str) -> list[str]:
        return [line[1:] for hunk in self.hunks for line in hunk.lines if line[0] == mark]

    def added_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each added line, after its number in the new file."""
        return ((number, line) for hunk in self.hunks for _, number, line in hunk.added_lines())


@frozen
class Diff:
    """A stretch of a diff, whose `text` begins at `first_line`. A file or a hunk may go on in the next stretch.

    `other` has the numbered lines that belong to no file, such as commit messages. `garbled` counts the hunks that are
    not what their headers say, as in a diff by words.
    """

    text: str
    first_line: int
    files: tuple[FileDiff, ...] = ()
    other: tuple[tuple[int, str], ...] = ()
    garbled: int = 0


@define
class _OpenHunk:
    """A hunk that is being read.

    `old` and `new` count the lines still to come, and `start` is the next one's number in the new file.
    """

    parents: int
    old: int
    new: int
    start: int
    heading: str
    changes: bool = False

    @classmethod
    def of(cls, header: re.Match[str]) -> "_OpenHunk":
        ranges = header[2].split()
        old = sum(int(span.partition(",")[2] or 1) for span in ranges)
        return cls(len(ranges), old, int(header[4] or 1), int(header[3]), header[5])

    @property
    def is_whole(self) -> bool:
        """Whether it had the lines that its header promised. Only a merge may change nothing of its first parent."""
        return self.old <= 0 and self.new <= 0 and (self.changes or self.parents > 1)

    def read(self, lines: list[str], at: int, end: int, first_line: int) -> tuple[DiffHunk, int]:
        """Read the hunk's lines from `at` up to `end`, and return them with the index that follows.

        A merge has a column of marks for each parent, and the first one counts.
        """
        parents, old, new = self.parents, self.old, self.new
        body = []
        numbers = []
        while at < end and (old > 0 or new > 0 or lines[at].startswith("\\ ")):
            marks = lines[at][:parents].ljust(parents)  # Editors and mail strip the space from an empty line.
            if not marks.strip(" +-"):
                removed = "-" in marks
                old -= marks.count("-" if removed else " ")
                if not removed:
                    new -= 1
                if marks[0] == "-" or not removed:
                    body.append(marks[0] + lines[at][parents:])
                    numbers.append(first_line + at)
            elif marks[0] != "\\":
                break
            at += 1
        hunk = DiffHunk(self.start, self.heading, tuple(body), numbers)
        self.start += self.new - new
        self.old, self.new = old, new
        self.changes = self.changes or any(line[0] != " " for line in body)
        return hunk, at


def parse_diff(blocks: Iterable[Block], *, skim: bool = False) -> Iterator[Diff]:
    """Read a diff a stretch at a time.

    With `skim`, a stretch that has nothing of a diff in it is not split into `other`, which is much quicker.
    """
    reader = _DiffReader()
    for block, following in pairwise(chain(blocks, [None])):
        assert block
        yield reader.read(block, skim, is_last=following is None)


class _DiffReader:
    def __init__(self) -> None:
        self._held: list[str] = []
        self._file: FileDiff | None = None
        self._hunk: _OpenHunk | None = None

    def read(self, block: Block, skim: bool, *, is_last: bool) -> Diff:
        """Read the next block. Its last lines wait for the one after, so that no header is cut in two."""
        lines = [*self._held, *split_lines(block.written)]
        first_line = block.first_line - len(self._held)
        end = len(lines) if is_last else _start_of_held_lines(lines)
        files = [evolve(self._file, hunks=[], at=0)] if self._file else []
        other: list[tuple[int, str]] = []
        text = "\n".join(lines)
        can_skip = skim and not files and "@@ -" not in text and "diff --" not in text
        at = end if can_skip else 0
        garbled = 0
        while at < end:
            if self._hunk:
                part, at = self._hunk.read(lines, at, end, first_line)
                if part.lines:
                    files[-1].hunks.append(part)
                if at < end:
                    if not self._hunk.is_whole:
                        garbled += 1
                    self._hunk = None
            elif self._file and (header := _HUNK.match(lines[at])):
                self._hunk = _OpenHunk.of(header)
                at += 1
            elif opened := _git_file(lines, at) or _plain_file(lines, at):
                self._file, after_header = opened
                self._file.at = first_line + at
                files.append(self._file)
                at = after_header
            else:
                other.append((first_line + at, lines[at]))
                self._file = None
                at += 1
        if is_last and self._hunk and not self._hunk.is_whole:
            garbled += 1
        self._held = lines[at:]
        return Diff("\n".join([*lines[:at], ""]), first_line, tuple(files), tuple(other), garbled)


def _start_of_held_lines(lines: list[str]) -> int:
    start = max(0, len(lines) - _HEADER_LINES)
    if sum(map(len, lines[start:])) > _HEADER_LINES * _LONGEST_HEADER_LINE:
        # Such long lines are content, and must not pile up.
        return max(at + 1 for at in range(start, len(lines)) if len(lines[at]) > _LONGEST_HEADER_LINE)
    return start


def _git_file(lines: list[str], at: int) -> tuple[FileDiff, int] | None:
    """Read git's header of a file, if one starts at `at`. Returns the file and the index after its header."""
    if not lines[at].startswith(("diff --git ", "diff --cc ", "diff --combined ")):
        return None
    _, style, names = lines[at].split(" ", 2)
    file = FileDiff(_git_path(names) if style == "--git" else _unquote(names))
    at += 1
    while at < len(lines) and (header := _GIT_HEADER.match(lines[at])):
        value = lines[at][header.end() :]
        match header[0].rstrip():
            case "new file mode":
                file.change = "added"
            case "deleted file mode":
                file.change = "deleted"
            case "new mode":
                file.mode = value
            case "rename from":
                file.change, file.old_path = "renamed", _unquote(value)
            case "copy from":
                file.change = "added"
            case "rename to" | "copy to":
                file.path = _unquote(value)
        at += 1
    if at < len(lines) and lines[at].startswith(("Binary files ", "GIT binary patch")):
        file.binary = True
        return file, at + 1
    if _names_a_file(lines, at):
        at += 2
    return file, at


def _plain_file(lines: list[str], at: int) -> tuple[FileDiff, int] | None:
    """Like `_git_file`, for the header of a plain diff, a binary file or a submodule."""
    line = lines[at]
    if line.startswith("Binary files ") and line.endswith(" differ"):
        return FileDiff(line.removesuffix(" differ").rpartition(" and ")[2], binary=True), at + 1
    if submodule := _SUBMODULE.match(line):
        return FileDiff(submodule[1]), at + 1
    if not _names_a_file(lines, at):
        return None
    old, new = (_unquote(side[4:].partition("\t")[0].rstrip()) for side in lines[at : at + 2])
    if old.startswith(("a/", _NOWHERE)) and new.startswith(("b/", _NOWHERE)):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    if new == _NOWHERE or _EPOCH.search(lines[at + 1]):
        return FileDiff(old, "deleted"), at + 2
    return FileDiff(new, "added" if old == _NOWHERE or _EPOCH.search(line) else "modified"), at + 2


def _names_a_file(lines: list[str], at: int) -> bool:
    if [line[:4] for line in lines[at : at + 2]] != ["--- ", "+++ "]:
        return False
    return at + 2 == len(lines) or lines[at + 2].startswith("@@")


def _git_path(names: str) -> str:
    """Find the path in `a/PATH b/PATH`. It may hold spaces, and the prefixes may be any or none."""
    if quoted := re.fullmatch(f"({_QUOTED}) ({_QUOTED})", names):
        old, new = _unquote(quoted[1]), _unquote(quoted[2])
    else:
        old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    if old == new:
        return new
    path = new.partition("/")[2]
    if path and path == old.partition("/")[2]:
        return path
    # Two different paths: a rename, whose own header follows, or `git diff --no-index`.
    return names.rpartition(" b/" if " b/" in names else " ")[2]


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name
    return decode(codecs.decode(encode(name[1:-1]), "unicode_escape").encode("latin-1"))
