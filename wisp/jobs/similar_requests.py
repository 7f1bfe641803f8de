"""Picking the example requests that are most like a new one, for the plan to show the model.

A small model names the right job more often when it has just seen similar requests, but reading every example
would take it too long. Likeness here is of form and not of subject: "who calls X" is like "who calls Y".
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path

from attrs import frozen

from wisp.workspace.definitions import is_source
from wisp.workspace.tables.schema import is_log_name, is_table
from wisp.workspace.terms import stem_of

_TOKEN = re.compile(r'"[^"\n]+"|\w[\w./-]*\w(?:\(\))?|\w')
_FILE_NAME = re.compile(r".+\.[a-z]\w{0,6}")
_NAME_IN_CODE = re.compile(r"_|\.|\(|[a-z][A-Z]")
_MOST_CHARACTERS = 400


@frozen
class Example:
    """A request and its job. Any lines before the request's last are hints, as the plan writes them."""

    request: str
    job: str


class ExampleIndex:
    """Some examples, with the words and pairs of words that each has."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._features = {example: _features_of(example.request.rpartition("\n")[2]) for example in examples}
        jobs_with: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example, features in self._features.items():
            for feature in features:
                jobs_with[feature][example.job] += 1
        # A feature counts for most if many examples have it, and they are all of one job.
        purity = {feature: max(jobs.values()) / (jobs.total() + 1) for feature, jobs in jobs_with.items()}
        self._weights = {feature: share**3 for feature, share in purity.items()}

    def most_like(self, request: str, jobs: Collection[str], count: int) -> list[Example]:
        """Return up to `count` examples of these jobs that share something with `request`, the most alike first."""
        wanted = _features_of(request[:_MOST_CHARACTERS])
        likeness = {
            example: self._weight_of(features & wanted) / math.sqrt(self._weight_of(features))
            for example, features in self._features.items()
            if example.job in jobs and not features.isdisjoint(wanted)
        }
        return sorted(likeness, key=likeness.__getitem__, reverse=True)[:count]

    def _weight_of(self, features: set[str]) -> float:
        return math.fsum(self._weights[feature] for feature in features)


def _features_of(request: str) -> set[str]:
    """Return a request's words, and its pairs of neighbouring words. How it begins is one of the pairs."""
    words = [_general_form(token) for token in _TOKEN.findall(re.sub("['’]", "", request))]
    return {*words, *(f"{first} {second}" for first, second in pairwise(["<start>", *words]))}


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
    if _NAME_IN_CODE.search(token):
        return "<name>"
    return stem_of(token)
