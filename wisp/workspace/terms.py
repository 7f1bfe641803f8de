"""What a search looks for: the stems of a query's words, the parts of its names, or its regular expression."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from attrs import frozen

_MOST_TERMS = 16
_WEIGHT_OF_A_PART = 0.4
# In code and logs these are rare, and would otherwise outrank the words that matter.
_FILLER_WORDS = """
a about all an and any are as at be been by can could did do does for from had has have how i if in into is it its many
me most much my no not of often on or our please s should so than that the their there these this to
up us was we were what when where which who why will with would you your whats wheres whos hows theres
"""
FILLERS = frozenset(_FILLER_WORDS.split())
_ENDING = re.compile(r"(?<=\w{3})(?:(?<=([b-df-hj-np-tv-z]))\1?(?:ings?|ed)|(?<=u)ed|i?es|(?<![sui])s|y|e)$")
_LONG_ENDING = re.compile(r"(?<=\w{4})(?:ations?|ated?|ates|ating|ators?|(?<=[ts])ions?)$")
_PATTERN_SIGNS = re.compile(r"\\[\w.(]|\.[*+]|\w\|\w|^\^|[\w)+*]\$$|\[[^\]]+\][*+{]|\[\w-\w|\)(?:\+|\{\d)")


@frozen
class Term:
    """One thing to search for.

    `word` is as it was asked for, and `stem` what is looked for. A part of a longer name has less `weight`.
    A term that is a regular expression has no stem. `narrow` picks, from lines that have the stem, those that match.
    """

    word: str
    stem: str
    weight: float = 1
    narrow: Callable[[Sequence[str]], list[int]] | None = None

    def lines_with(self, lines: Sequence[str]) -> list[int]:
        """Return the indexes of the lines that hold the term. `lines` are in lower case."""
        stem = self.stem
        found = [at for at, line in enumerate(lines) if stem in line]
        if self.narrow:
            return [found[at] for at in self.narrow([lines[at] for at in found])]
        return found

    def is_in(self, name: str) -> bool:
        """Whether a name or a path holds the term. In `getId`, a new word starts at the capital."""
        return bool(self.lines_with([name.lower(), " ".join(parts_of(name)).lower()]))


def terms_of(query: str, checkpoint: Callable[[], None] = lambda: None) -> list[Term]:
    """Return the terms for one search. A regular expression calls `checkpoint` as it works."""
    if _PATTERN_SIGNS.search(query):
        import regex

        from wisp.workspace.patterns import BoundedPattern

        with suppress(regex.error):
            return [Term(query, "", narrow=BoundedPattern(query, checkpoint).lines_with)]
    words = re.findall(r"\d[\d.:-]*\d|\w+", query)
    if not words and query.strip():
        return [Term(query.strip(), query.strip())]
    terms: dict[str, Term] = {}
    for word in [word for word in words if word.lower() not in FILLERS] or words:
        parts = parts_of(word)
        if len(parts) > 1:
            found = [_term(word, word.lower(), 1)]
            found += [_term(part, stem_of(part), _WEIGHT_OF_A_PART) for part in parts if len(part) > 2]
        else:
            found = [_term(word, stem_of(word), 1)]
        for term in found:
            terms.setdefault(term.stem, term)
    return list(terms.values())[:_MOST_TERMS]


def stem_of(word: str) -> str:
    """Strip a word of its English ending, in lower case: `validated` and `validation` are both `valid`."""
    stem, count = _LONG_ENDING.subn("", word.lower())
    return stem if count else _ENDING.sub("", stem)


def parts_of(name: str) -> list[str]:
    """Split a name into words: `parseHTTP_header` is `parse`, `HTTP` and `header`. `URLs` is one word."""
    return re.findall(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)


def worth_of_each(stem_sets: Sequence[set[str]]) -> list[float]:
    """Score each set of stems. A stem is worth 1, which the sets that have it share."""
    holders = Counter(stem for stems in stem_sets for stem in stems)
    return [sum(1 / holders[stem] for stem in stems) for stems in stem_sets]


def rarity(holders: int, total: int) -> float:
    """Return what a word is worth in a ranking, if `holders` of `total` texts have it. This is BM25's IDF."""
    return math.log(1 + total / (1 + holders))


def _term(word: str, stem: str, weight: float) -> Term:
    """Make a term. A short stem or a number must stand apart, since it is inside too many longer words."""
    ahead = behind = ""
    if len(stem) < 4:
        ahead, behind = "(?<![a-z0-9])", r"(?!\d)"
    elif stem[0].isdigit():
        ahead = r"(?<!\d)"
    if stem[-1].isdigit():
        behind = r"(?!\d)"
    if not ahead and not behind:
        return Term(word, stem, weight)
    apart = re.compile(ahead + re.escape(stem) + behind)
    return Term(word, stem, weight, lambda lines: [at for at, line in enumerate(lines) if apart.search(line)])
