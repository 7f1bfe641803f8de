"""Matching the words of a question against the names and the prose of a project's files.

`search` looks for letters, so `port` finds `import`. Here a word matches only a word, but in any of the forms that it
takes in code: `pool size` is in `POOLSIZE`, `separator` in `sep`, `format` in `fmt`, and `signed` in `get_signature`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

from attrs import frozen

from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_prose
from wisp.workspace.terms import FILLERS, parts_of, rarity, stem_of

# How well a text holds each keyword, from 0 to 1, in the order of the keywords.
Strengths = tuple[float, ...]

_MOST_KEYWORDS = 16
_NAME = re.compile(r"[^\W\d]\w*|\d+")
_SUFFIX = re.compile(r"e?r?s?|[a-z]?er|or|a?t?ure|e?ment|al|il?ity|[ai]ble|ive|[ae]n(?:ce|cy|t)|ion|ic")
_AMERICAN = {"our": "or", "is": "iz", "ys": "yz"}
_BRITISH = re.compile(r"(?<=[a-z]{3})(?:our(?=s?$|ed$|ing$)|[iy]s(?=e[sdr]?$|ing$|ation))")
_SHORTEST_PART = 3
_DERIVED, _ABBREVIATED = 0.8, 0.6
# The usual short forms that leave out the middle of a word. A form that only cuts off the end needs no entry.
_SHORT_FORMS = {
    "button": "btn",
    "command": "cmd",
    "config": "cfg",
    "context": "ctx",
    "count": "cnt",
    "destination": "dst",
    "format": "fmt",
    "header": "hdr",
    "index": "idx",
    "manager": "mgr",
    "message": "msg",
    "package": "pkg",
    "password": "pwd",
    "pointer": "ptr",
    "source": "src",
    "temporary": "tmp",
    "text": "txt",
}
_CONTRACTIONS = {stem_of(word): short for word, short in _SHORT_FORMS.items()}


@frozen
class Keyword:
    """A word to look for. `joined` are its spellings as one word with a neighbour, such as `lookup` for "look up"."""

    word: str
    weight: float = 1
    joined: tuple[str, ...] = ()

    @cached_property
    def stem(self) -> str:
        return stem_of(self.word)

    @cached_property
    def spellings(self) -> list[str]:
        """The word, and its American spelling if that differs. Code mostly has `color` and `normalize`."""
        american = _BRITISH.sub(lambda found: _AMERICAN[found[0]], self.word)
        return list(dict.fromkeys([self.word, american]))

    @cached_property
    def equal_stems(self) -> frozenset[str]:
        """The stems that count as this word itself."""
        return frozenset([*map(stem_of, self.spellings), *self.joined])


def keywords_of(question: str) -> list[Keyword]:
    """Return the question's words but for fillers. A name such as `maxPayload` counts whole, and by its parts."""
    words = _NAME.findall(re.sub(r"['’]s\b|['’]", "", question))
    joined: dict[str, list[str]] = {word: [] for word in words}
    for first, second in pairwise(words):
        joined[first].append(stem_of(first + second))
        joined[second].append(stem_of(first + second))

    keywords: dict[str, Keyword] = {}
    for word in words:
        if word.lower() in FILLERS:
            continue
        keywords.setdefault(stem_of(word), Keyword(word, 1, tuple(joined[word])))
        parts = parts_of(word)
        if len(parts) > 1:
            for part in parts:
                if part.lower() not in FILLERS:
                    keywords.setdefault(stem_of(part), Keyword(part, 0.4))
    return list(keywords.values())[:_MOST_KEYWORDS]


def strongest(several: Iterable[Strengths]) -> Strengths:
    """Return each keyword's best strength among several texts. There must be at least one."""
    return tuple(map(max, zip(*several, strict=True)))


class KeywordIndex:
    """Which keywords each line of some files holds, and how rare each keyword is. Building it blocks."""

    def __init__(
        self, keywords: Sequence[Keyword], files: Sequence[SourceFile], checkpoint: Callable[[], None] = lambda: None
    ) -> None:
        self.keywords = tuple(keywords)
        self.nothing: Strengths = (0.0,) * len(keywords)
        names_in = {file.path: set(_NAME.findall(file.text)) for file in files}
        names = set[str]().union(*names_in.values())
        self._vocabulary = {part.lower() for name in names for part in parts_of(name)}
        self._by_name: dict[str, Strengths] = {}
        self._by_part: dict[str, Strengths] = {}
        matching = {name for name in names if any(self._in_name(name))}

        self.lines: dict[str, dict[int, Strengths]] = {}
        for file in files:
            checkpoint()
            self.lines[file.path] = {
                number: self.in_text(line)
                for number, line in enumerate(file.lines, 1)
                if not matching.isdisjoint(_NAME.findall(line))
            }
        # Prose does not abbreviate, so there "time" is no short form of "timeout".
        in_code = set[str]().union(*(found for path, found in names_in.items() if not is_prose(PurePath(path))))
        counting = [name for name in matching if name in in_code or max(self._in_name(name)) > _ABBREVIATED]
        self.anywhere = strongest([self.nothing, *map(self._in_name, counting)])
        self.worths = self._worths(files)

    def in_text(self, text: str) -> Strengths:
        return strongest([self.nothing, *map(self._in_name, _NAME.findall(text))])

    def in_lines(self, path: str, numbers: Iterable[int]) -> Strengths:
        matching = self.lines[path]
        return strongest([self.nothing, *(matching[number] for number in numbers if number in matching)])

    def share(self, strengths: Strengths) -> float:
        """Return how much of the question a text holds, from 0 to 1. A rare keyword counts for more."""
        return sum(worth * strength for worth, strength in zip(self.worths, strengths, strict=True))

    def share_of_name(self, name: str) -> float:
        """Return how much of a name is made of keywords, from 0 to 1."""
        parts = [part for part in parts_of(name) if part.lower() not in FILLERS]
        if not parts:
            return 0
        return sum(max(self._in_part(part.lower())) for part in parts) / len(parts)

    def _worths(self, files: Sequence[SourceFile]) -> list[float]:
        """Weigh each keyword by how few definitions hold it. One that is nowhere has no worth."""
        holders: list[set[tuple[str, int]]] = [set() for _ in self.keywords]
        for file in files:
            start_of = {number: one.first for one in file.definitions for number in range(one.top, one.last + 1)}
            for number, strengths in self.lines[file.path].items():
                for held_by, strength in zip(holders, strengths, strict=True):
                    if strength >= _DERIVED:
                        held_by.add((file.path, start_of.get(number, 0)))
        total = sum(len(file.definitions) + 1 for file in files)
        worths = [
            keyword.weight * rarity(len(held_by), total) if strength else 0
            for keyword, held_by, strength in zip(self.keywords, holders, self.anywhere, strict=True)
        ]
        return [worth / (sum(worths) or 1) for worth in worths]

    def _in_name(self, name: str) -> Strengths:
        if name not in self._by_name:
            forms = {part.lower() for part in parts_of(name)} | {name.lower().strip("_")}
            self._by_name[name] = strongest(map(self._in_part, forms))
        return self._by_name[name]

    def _in_part(self, part: str) -> Strengths:
        if part not in self._by_part:
            self._by_part[part] = tuple(
                self._strength(keyword, part) if _may_match(keyword, part) else 0.0 for keyword in self.keywords
            )
        return self._by_part[part]

    def _strength(self, keyword: Keyword, part: str) -> float:
        word, stem, own_stem = keyword.word.lower(), keyword.stem, stem_of(part)
        if own_stem in keyword.equal_stems or part.replace("_", "") == word.replace("_", ""):
            return 1
        if word == f"{part}s" or part == f"{word}s":
            return 1
        if not part.isalpha() or not word.isalpha() or part in FILLERS:
            return 0
        if _is_derived(part, stem) or _is_derived(word, own_stem) or self._is_compound(part, stem):
            return _DERIVED
        contraction = _CONTRACTIONS.get(stem)
        if contraction and (own_stem == contraction or self._is_compound(part, contraction)):
            return _DERIVED
        shorter, longer = sorted([part, word], key=len)
        if len(shorter) > _SHORTEST_PART:
            shorter = shorter.removesuffix("s")  # As in `opts` and `params`.
        if not longer.startswith(shorter) or not _SHORTEST_PART <= len(shorter) <= len(longer) - 3:
            return 0
        # `time` is no short form of "timeout", since the rest is a word too.
        return 0 if word == longer and longer[len(shorter) :] in self._vocabulary else _ABBREVIATED

    def _is_compound(self, part: str, stem: str) -> bool:
        """Whether `part` is the keyword run together with another word of the project's, as `maxsize` is."""
        for cut in range(_SHORTEST_PART, len(part) - _SHORTEST_PART + 1):
            head, tail = part[:cut], part[cut:]
            if stem_of(head) == stem and tail in self._vocabulary:
                return True
            if stem_of(tail) == stem and head in self._vocabulary:
                return True
        return False


def _may_match(keyword: Keyword, part: str) -> bool:
    """Rule out quickly most of the parts that cannot be a form of the keyword."""
    word = keyword.word.lower()
    return word[:2] in part or part[:_SHORTEST_PART] in word or _CONTRACTIONS.get(keyword.stem, word) in part


def _is_derived(word: str, stem: str) -> bool:
    """Whether `word` is made from `stem` with a suffix, as `signer` and `signature` are from `sign`."""
    if len(stem) <= _SHORTEST_PART or not word.startswith(stem):
        return False
    return bool(_SUFFIX.fullmatch(word[len(stem) :].removesuffix("s")))
