"""Gathers all that a diff says with no model: its files, their counts and flags, and an excerpt of each."""

from collections.abc import Callable, Iterator
from typing import get_args

from attrs import evolve, frozen

from wisp.base.text import counted, shorten
from wisp.condense.diffs.flags import Flag, FlagKind, Review, flags_of, is_test
from wisp.condense.diffs.parse import Change, DiffHunk, FileDiff, parse_diff
from wisp.condense.input import Input
from wisp.condense.judge import CHUNK_SIZE
from wisp.privacy.redaction import find_spans, mask_secrets

# Shared among the files, so that a wide change is not judged by its first file alone.
_ALL_EXCERPTS = 2 * CHUNK_SIZE
_SMALLEST_EXCERPT = 700
_LONGEST_LINE = 160
_KEPT_LINES = 600


@frozen
class ChangedFile:
    path: str
    change: Change
    added: int
    removed: int
    summary: str | None
    old_path: str | None = None


@frozen
class FileExcerpt:
    """The start of one file's change, for the model.

    `at` is a line of the diff, and `unseen` counts the changed lines that did not fit.
    """

    path: str
    at: int
    text: str
    unseen: int


@frozen
class DiffSurvey:
    """The result of `survey`. `notes` say what of the diff is in none of the `files`."""

    files: tuple[ChangedFile, ...]
    flags: tuple[Flag, ...]
    excerpts: tuple[FileExcerpt, ...]
    notes: tuple[str, ...]
    blank: bool


def survey(given: Input, most_files: int) -> DiffSurvey:
    """Read a whole diff.

    Excerpts are of the first `most_files` files only: code before its tests, and the largest change first.
    """
    reviews: dict[str, Review] = {}
    starts: dict[str, list[DiffHunk]] = {}
    blank = True
    garbled = alone = 0
    for diff in parse_diff(given.blocks()):
        blank = blank and not diff.text.strip()
        garbled += diff.garbled
        alone += sum(line.startswith("Only in ") for _, line in diff.other)
        for part in diff.files:
            if part.path not in reviews:
                reviews[part.path] = Review(evolve(part, hunks=[]))
                if len(starts) < most_files:
                    starts[part.path] = []
            reviews[part.path].read(part)
            if part.path in starts:
                starts[part.path] += _start_of(part.hunks, starts[part.path])
    readable = [reviews[path] for path, hunks in starts.items() if hunks and not reviews[path].generated]
    readable.sort(key=lambda review: (is_test(review.file.path), -review.added - review.removed))
    room = min(CHUNK_SIZE, max(_SMALLEST_EXCERPT, _ALL_EXCERPTS // (len(readable) or 1)))
    flags = sorted(flags_of(reviews.values()), key=lambda flag: get_args(FlagKind).index(flag.kind))
    names = [name for review in reviews.values() for name in (review.file.path, review.file.old_path) if name]
    shown = mask_secrets if find_spans("\n".join(names)) else str  # A file's name may hold a credential too.
    return DiffSurvey(
        tuple(_counted(review, shown) for review in reviews.values()),
        tuple(evolve(flag, path=shown(flag.path)) for flag in flags),
        tuple(_excerpt(review, starts[review.file.path], room) for review in readable),
        tuple(_unread(garbled, alone)),
        blank,
    )


def _start_of(hunks: list[DiffHunk], kept: list[DiffHunk]) -> Iterator[DiffHunk]:
    """Yield as much more of a change as an excerpt could use, beyond what is already `kept`."""
    room = _KEPT_LINES - sum(len(hunk.lines) for hunk in kept)
    for hunk in hunks:
        if room > 0:
            yield evolve(hunk, lines=tuple(line[:CHUNK_SIZE] for line in hunk.lines[:room]), numbers=hunk.numbers[:1])
        room -= len(hunk.lines)


def _unread(garbled: int, alone: int) -> Iterator[str]:
    if garbled:
        yield f"{counted(garbled, 'hunk')} cut short or not in unified form, so counts and flags may miss lines"
    if alone:
        yield f"{counted(alone, 'file')} on one side only not listed; diff -N includes them"


def _counted(review: Review, shown: Callable[[str], str]) -> ChangedFile:
    file = review.file
    summary = None
    if file.mode and not (review.added or review.removed):
        summary = f"mode changed to {file.mode}"
    old_path = file.old_path and shown(file.old_path)
    return ChangedFile(shown(file.path), file.change, review.added, review.removed, summary, old_path)


def _excerpt(review: Review, hunks: list[DiffHunk], room: int) -> FileExcerpt:
    file = evolve(review.file, path=mask_secrets(review.file.path), hunks=hunks)
    # Masked before it is cut, and without its marks, or a credential might no longer be recognised.
    marked = list(_worth_reading(file))
    texts = mask_secrets("\n".join(text for _, text in marked)).split("\n")
    shown = [f"File {shorten(file.path, _LONGEST_LINE)} ({file.change})"]
    unseen = review.added + review.removed - len(file.marked("+")) - len(file.marked("-"))
    for (mark, _), text in zip(marked, texts, strict=False):
        line = shorten(f"{mark} {text.strip()}", _LONGEST_LINE)
        room -= len(line) + 1
        if room >= 0:
            shown.append(line)
        elif mark in ("+", "-"):
            unseen += 1
    return FileExcerpt(file.path, file.hunks[0].numbers[0], "\n".join(shown), unseen)


def _worth_reading(file: FileDiff) -> Iterator[tuple[str, str]]:
    """Yield the mark and the text of the changed lines, each run of them under the line before it."""
    for hunk in file.hunks:
        if hunk.heading:
            yield "@@", hunk.heading
        for line, following in zip(hunk.lines, [*hunk.lines[1:], " "], strict=False):
            if line[1:].strip() and (line[0] != " " or following[0] != " "):
                yield line[0], line[1:]
