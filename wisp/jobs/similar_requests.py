"""Comparing a request with examples: which are most like it, to show to a model that must sort it, and what they say.

A small model chooses rightly more often when it has just seen similar requests, but reading every example
would take it too long. Likeness here is of form and not of subject: "who calls X" is like "who calls Y".
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Self

from attrs import frozen

from wisp.workspace.definitions import is_source
from wisp.workspace.tables.schema import is_log_name, is_table
from wisp.workspace.terms import rarity, stem_of

_SIMILAR_EXAMPLES = 4

_TOKEN = re.compile(r'"[^"\n]+"|(?<!\S)s/|[-=]>|\w[\w./-]*\w(?:\(\))?|\w')
_FILE_NAME = re.compile(r".+\.[a-z]\w{0,6}")
_NAME_IN_CODE = re.compile(r"_|\.|\(|[a-z][A-Z]")
_JOINING_WORDS = re.compile(r"^(?:(?:and|then|plus) )+")  # They begin a later part, whatever it asks for.
_MOST_CHARACTERS = 400
_SMOOTHING = 0.1
_START = "<start>"


@frozen
class Example:
    """A request and the right `reply` to it, such as a job's name. Any lines before the request's last are hints."""

    request: str
    reply: str

    @property
    def words(self) -> str:
        """The request without its hints."""
        return self.request.rpartition("\n")[2]


class ExampleIndex:
    """Some examples, with the words and pairs of words that each has.

    Likeness goes by the features that point to one reply, or `by_rarity` by those that few examples have. The first
    suits a model that sorts a request, and the second one that must copy an example's details.
    """

    def __init__(self, examples: Sequence[Example], *, by_rarity: bool = False) -> None:
        self._features = {example: _features_of(example.words) for example in examples}
        replies_with: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example, features in self._features.items():
            for feature in features:
                replies_with[feature][example.reply] += 1
        self._replies_with = dict(replies_with)
        self._weights = {
            feature: rarity(each.total(), len(examples)) if by_rarity else _purity(each)
            for feature, each in replies_with.items()
        }

    @classmethod
    def of(cls, by_reply: Mapping[str, Sequence[str]]) -> Self:
        """Index requests that are listed under their replies."""
        return cls([Example(request, reply) for reply, requests in by_reply.items() for request in requests])

    def share_known(self, request: str) -> float:
        """Return the share of a request's ordinary words that some example has."""
        words = [token for token in _TOKEN.findall(request[:_MOST_CHARACTERS]) if token.isalpha() and len(token) > 2]
        return sum(_general_form(word) in self._replies_with for word in words) / len(words) if words else 1

    def most_like(self, request: str, replies: Collection[str]) -> list[Example]:
        """Return a few examples with one of these replies that are like `request`.

        The most alike comes last, since the last example sways a model most.
        """
        wanted = _features_of(request[:_MOST_CHARACTERS])
        likeness = {
            example: self._weight_of(features & wanted) / math.sqrt(self._weight_of(features))
            for example, features in self._features.items()
            if example.reply in replies and not features.isdisjoint(wanted)
        }
        return sorted(likeness, key=likeness.__getitem__, reverse=True)[:_SIMILAR_EXAMPLES][::-1]

    def chances(self, request: str, replies: Collection[str]) -> dict[str, float]:
        """Return how likely each of these replies is for `request`, the likeliest first. This is naive Bayes."""
        sizes = Counter[str]()
        for example, features in self._features.items():
            if example.reply in replies:
                sizes[example.reply] += len(features)
        known = _features_of(request[:_MOST_CHARACTERS]).intersection(self._replies_with)
        logs = {}
        for reply, size in sizes.items():
            counts = (self._replies_with[feature][reply] + _SMOOTHING for feature in known)
            room = size + _SMOOTHING * len(self._replies_with)
            logs[reply] = math.log(size) + math.fsum(math.log(count / room) for count in counts)
        odds = {reply: math.exp(logs[reply] - max(logs.values())) for reply in logs}
        return {reply: odds[reply] / sum(odds.values()) for reply in sorted(odds, key=lambda reply: -odds[reply])}

    def _weight_of(self, features: set[str]) -> float:
        return math.fsum(self._weights[feature] for feature in features)


def _purity(replies: Counter[str]) -> float:
    """Return the weight of a feature, which is highest if many examples have it and they all have one reply."""
    return (max(replies.values()) / (replies.total() + 1)) ** 3


def _features_of(request: str) -> set[str]:
    """Return a request's words, and its pairs of neighbouring words. How it begins is one of the pairs."""
    tokens = _TOKEN.findall(_JOINING_WORDS.sub("", re.sub("['’]", "", request)))
    words = [_general_form(token) for token in tokens]
    return {*words, *(f"{first} {second}" for first, second in pairwise([_START, *words]))}


def _general_form(token: str) -> str:
    """Return a word's stem. Of a name, a file, a number or a quotation, return only what sort of thing it is."""
    if token.startswith('"'):
        return "<quotation>"
    if token[0].isdigit():
        return "<number>"
    if _FILE_NAME.fullmatch(token):
        if is_source(Path(token)):
            return "<source file>"
        if is_log_name(token):
            return "<log>"
        if is_table(Path(token)):
            return "<table>"
    if token.startswith("test_"):
        return "<test>"
    if _NAME_IN_CODE.search(token):
        return "<name>"
    return stem_of(token)
