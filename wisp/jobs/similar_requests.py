"""Comparing a request with examples: which are most like it, to show to a model that must sort it, and what they say.

A small model chooses rightly more often when it has just seen similar requests, but reading every example
would take it too long.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Self

from attrs import frozen

from wisp.jobs.request_features import features_of
from wisp.workspace.terms import rarity

_SIMILAR_EXAMPLES = 4
_SMOOTHING = 0.1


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
        self._features = {example: features_of(example.words) for example in examples}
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

    def most_like(self, request: str, replies: Collection[str]) -> list[Example]:
        """Return a few examples with one of these replies that are like `request`.

        The most alike comes last, since the last example sways a model most.
        """
        wanted = features_of(request)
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
        known = features_of(request).intersection(self._replies_with)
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
