"""The lines of a long file that some text speaks of. A word counts by its length and rarity, in any language."""

import re
from collections import Counter
from pathlib import PurePath

from wisp.workspace.definitions import Definition, definitions, is_source

WORD = re.compile(r"\w+")
IMPORT = re.compile(r"(?:import|from|use|using|#include|require) |(?:const|let|var) .*\brequire\(")

_WHOLE_LINES, _MOST_LINES, _MOST_CHARACTERS = 40, 24, 2400
_MOST_MATCHES, _MATCHES_IN_CONTEXT = 12, 2
_MOST_DEFINITIONS = 5
_CONTEXT = (1, -1, 2, 3, -2, 4)


def words_of(text: str) -> set[str]:
    """`max_users` also counts as `max` and `users`."""
    words = WORD.findall(text.casefold())
    return {*words, *(piece for word in words for piece in word.split("_") if piece)}


def matches(lines: list[str], wanted: set[str]) -> list[int]:
    """The indexes of the lines that have the most telling of the `wanted` words, the best first."""
    shared = {index: found for index, line in enumerate(lines) if (found := words_of(line) & wanted)}
    holders = Counter(word for found in shared.values() for word in found)
    scores = {index: sum(len(word) ** 2 / holders[word] for word in sorted(found)) for index, found in shared.items()}
    return sorted(scores, key=lambda index: -scores[index])[:_MOST_MATCHES]


def fits_whole(lines: list[str]) -> bool:
    """Whether a small model can copy them all."""
    return len(lines) <= _WHOLE_LINES and sum(map(len, lines)) <= _MOST_CHARACTERS


def excerpt(lines: list[str], wanted: set[str]) -> list[int]:
    """The indexes of as many lines as a small model can copy: a short file whole, or else the matches, what surrounds
    them, the last import and the file's ends. There are none if the best match is too long to copy.
    """
    if fits_whole(lines):
        return list(range(len(lines)))
    best = matches(lines, wanted)
    around = [index + offset for index in best[:_MATCHES_IN_CONTEXT] for offset in _CONTEXT]
    imports = [index for index, line in enumerate(lines) if IMPORT.match(line) and not line.rstrip().endswith("(")]
    ends = [0, *imports[-1:], len(lines) - 1, len(lines) - 2]
    chosen: list[int] = []
    room = _MOST_CHARACTERS
    for index in dict.fromkeys([*best, *ends, *around, *(() if best else range(_MOST_LINES))]):
        if 0 <= index < len(lines) and len(lines[index]) < room and len(chosen) < _MOST_LINES:
            chosen.append(index)
            room -= len(lines[index])
    return sorted(chosen) if set(best[:1]) <= set(chosen) else []


def likely_definitions(path: PurePath, lines: list[str], wanted: set[str]) -> list[Definition]:
    """Those that `wanted` names, or that hold its words, the likeliest first. None, if those are mostly outside any."""
    every = definitions(path, lines) if is_source(path) else []
    holders = [[one for one in every if one.holds(index + 1)] for index in matches(lines, wanted)]
    if not holders or not holders[0]:
        return []
    named = [one for one in every if one.name.casefold() in wanted]
    return list(dict.fromkeys([*named, *(around[-1] for around in holders if around)]))[:_MOST_DEFINITIONS]


def lines_of(chosen: Definition, path: PurePath, lines: list[str], wanted: set[str]) -> list[int]:
    """The indexes of a definition, or of as much of it as a small model can copy.

    A long class is shown by its constructor, which says what it holds, and its last member, which a new one follows.
    """
    own = list(range(chosen.first - 1, chosen.last))
    members = [one for one in definitions(path, lines) if chosen.first < one.first <= chosen.last]
    if chosen.kind == "type" and members and not fits_whole([lines[index] for index in own]):
        first, last = members[0], next(one for one in members if one.last == members[-1].last)
        own = sorted({own[0], *range(first.first - 1, first.last), *range(last.first - 2, chosen.last)})
    return [own[index] for index in excerpt([lines[index] for index in own], wanted)]
