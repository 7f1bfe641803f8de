"""Choosing among places for a change: code lists the few that best match the request, and the model picks one."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.asking import choice
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.context import JobContext
from wisp.workspace.terms import rarity

T = TypeVar("T")

MOST_OPTIONS = 4

_NAME_WEIGHT = 3
_LEAST_SHARE_OF_THE_BEST = 1 / 3
_LONGEST_DESCRIPTION = 70


@frozen
class Entry:
    """What is ranked of one candidate. A word in its `name` counts for most, and `weight` multiplies its score."""

    name: str
    text: str
    weight: float = 1


def shortlist(candidates: Sequence[T], entry_of: Callable[[T], Entry], request: Request) -> list[T]:
    """Return the few candidates that have the rarest of the request's words, the best first. It blocks."""
    entries = [entry_of(candidate) for candidate in candidates]
    matches = [request.stems_found_in(f"{entry.name} {entry.text}") for entry in entries]
    holders = Counter(stem for stems in matches for stem in stems)
    worths = {stem: rarity(count, len(entries)) for stem, count in holders.items()}
    scores = {index: _score(entries[index], stems, worths) for index, stems in enumerate(matches) if stems}
    best = sorted(scores, key=lambda index: -scores[index])[:MOST_OPTIONS]
    return [candidates[index] for index in best if scores[index] >= _LEAST_SHARE_OF_THE_BEST * scores[best[0]]]


def _score(entry: Entry, matched: set[str], worths: dict[str, float]) -> float:
    """A name scores by the share of it that is matched. A long text scores less, since it has any word more easily."""
    name = stems_in(entry.name)
    in_name = name & matched
    name_score = sum(worths[stem] for stem in in_name) * len(in_name) / max(len(name), 1)
    text_score = sum(worths[stem] for stem in matched) / math.log10(10 + len(entry.text) / 20)
    return entry.weight * (_NAME_WEIGHT * name_score + text_score)


async def pick(
    options: dict[str, tuple[T, str]], request: Request, context: JobContext, *, one_will_do: bool = True
) -> T | None:
    """Ask the model which candidate the request means. `options` maps a label to a candidate and its description.

    If there is only one and `one_will_do`, the model is not asked.
    """
    if not options:
        return None
    if len(options) == 1 and one_will_do:
        [(candidate, _)] = options.values()
        return candidate
    described = {label: shorten(" ".join(about.split()), _LONGEST_DESCRIPTION) for label, (_, about) in options.items()}
    label = await context.ask(choice("change.where", {"words": request.words}, described))
    if label is None:
        return None
    return options[label][0]
