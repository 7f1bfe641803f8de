"""A model's rewriting of some lines of a file, compared with them piece by piece.

A small model drops lines as it copies, and alters some that it was only to keep, so not every piece is applied.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import product
from pathlib import PurePath

from attrs import frozen

from wisp.workspace.definitions import definitions
from wisp.workspace.excerpts import WORD, words_of
from wisp.workspace.text_file import indent_of

_COMPARED = 200
_SHORTEST_TELLING = 3


@frozen
class Piece:
    """The lines at the indexes `old` give way to `new`. With no `old`, `new` goes before the index `at`."""

    at: int
    old: tuple[int, ...]
    new: tuple[str, ...]


def pieces_of(lines: list[str], shown: list[int], new: list[str]) -> Iterator[Piece]:
    """A line that only moved sideways counts as copied, unless one went deeper or nothing else differs."""
    old = [lines[index] for index in shown]
    indents = {line.strip(): len(line) - len(line.lstrip()) for line in old if line.strip()}
    has_deepened = any(len(line) - len(line.lstrip()) > indents.get(line.strip(), len(line)) for line in new)
    key = str.rstrip if has_deepened or list(map(str.strip, old)) == list(map(str.strip, new)) else str.strip
    matcher = SequenceMatcher(None, list(map(key, old)), list(map(key, new)), autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        at, written = shown[start - 1] + 1 if start else 0, new[new_start:new_end]
        # Between two lines that are far apart in the file, a new one goes beside that which it is more like.
        is_in_a_gap = kind == "insert" and 0 < start < len(shown) and at < shown[start]
        if is_in_a_gap and _likeness(old[start], written[-1]) > _likeness(old[start - 1], written[0]):
            at = shown[start]
        if kind != "equal":
            yield from _paired(lines, at, shown[start:end], written)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:_COMPARED], other[:_COMPARED]).ratio()


def _paired(lines: list[str], at: int, old: list[int], new: list[str]) -> Iterator[Piece]:
    """The likest two lines are one changed line, and so on either side of them. What is left was added or deleted."""
    if any(new) and not any(lines[index] for index in old):
        old = []  # A blank line is not what became a new one.
    if not (old and new):
        if not old and "" not in lines and len({indent_of(line) for line in new if line}) == 1:
            new = list(filter(None, new))  # It likes to set new lines apart, which suits only a block.
        yield from [Piece(old[0] if old else at, tuple(old), tuple(new))] if old or new else []
        return
    pairs = product(range(len(old)), range(len(new)))
    was, now = max(pairs, key=lambda pair: _likeness(lines[old[pair[0]]], new[pair[1]]))
    yield from _paired(lines, at, old[:was], new[:now])
    yield Piece(old[was], (old[was],), (new[now],))
    yield from _paired(lines, old[was] + 1, old[was + 1 :], new[now + 1 :])


def doubtful_removals(pieces: list[Piece], lines: list[str], wanted: set[str]) -> list[Piece]:
    """Lines that are gone, though they were not moved and the request speaks of nothing that is theirs alone."""
    written = [line for piece in pieces for line in piece.new]
    replaced = [lines[piece.at] for piece in pieces if piece.old and piece.new]
    telling = {word for word in wanted if len(word) >= _SHORTEST_TELLING} - words_of(" ".join([*written, *replaced]))
    removals = {piece: [lines[index] for index in piece.old] for piece in pieces if not piece.new}
    return [
        piece
        for piece, gone in removals.items()
        if not (set(filter(str.strip, gone)) <= set(written) and any(gone))
        and not all(telling & words_of(line) for line in gone if line.strip() or not any(gone))
    ]


def side_effects(pieces: list[Piece], path: PurePath, lines: list[str]) -> list[Piece]:
    """Where a function is added and none is gone, the changes to other functions that make no use of it."""
    functions = [one for one in definitions(path, lines) if one.kind == "function"]
    after = {one.name for one in definitions(path, applied(pieces, lines, {}).split("\n")) if one.kind == "function"}
    before = {one.name for one in functions}
    found = []
    for function in functions if before < after else ():
        inside = [piece for piece in pieces if function.first - bool(piece.old) <= piece.at < function.last]
        if not any((after - before) & set(WORD.findall(" ".join(piece.new))) for piece in inside):
            found += inside
    return found


def renames_in(
    pieces: list[Piece], path: PurePath, lines: list[str], shown: list[int], wanted: set[str]
) -> dict[str, str]:
    """Names that the model replaced as asked, wherever it kept their line. They hold for the lines it did not see."""
    changed = [(lines[piece.at], piece.new[0]) for piece in pieces if piece.old and piece.new]
    pairs = [
        (was, now)
        for old, new in changed
        if WORD.sub("", old).strip() == WORD.sub("", new).strip()
        for was, now in zip(WORD.findall(old), WORD.findall(new), strict=False)
        if was != now and {was.casefold(), now.casefold()} <= wanted and was.isidentifier()
    ]
    gone = {index for piece in pieces for index in piece.old}
    kept = [*(lines[index] for index in shown if index not in gone), *(line for piece in pieces for line in piece.new)]
    left = set(WORD.findall("\n".join(kept)))
    defined = {one.name for one in definitions(path, lines) if one.first - 1 in gone}
    is_whole = len(shown) == len(lines)
    return {
        was: now
        for was, now in pairs
        if was not in left and (is_whole or was in defined or pairs.count((was, now)) > 1)
    }


def applied(pieces: list[Piece], lines: list[str], renames: dict[str, str]) -> str:
    gone = {index for piece in pieces for index in piece.old}
    renamed = [WORD.sub(lambda word: renames.get(word[0], word[0]), line) for line in lines] if renames else lines
    slots = [*([] if index in gone else [line] for index, line in enumerate(renamed)), []]
    for piece in reversed(pieces):
        slots[piece.at][:0] = piece.new
    return "\n".join(line for slot in slots for line in slot)
