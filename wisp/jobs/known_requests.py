"""What some thousands of example requests say about a new one: its likely jobs, and the examples most like it.

`python -m tools.train_plans` fits the classifiers to the examples.
"""

from collections.abc import Collection
from functools import cache

from wisp.base.resources import RESOURCES
from wisp.jobs.request_features import features_with_mood, features_with_opening, general_words
from wisp.jobs.similar_requests import Example, ExampleIndex
from wisp.jobs.table import JOBS
from wisp.journal.outcomes import CHAT
from wisp.linear.examples import read_examples
from wisp.linear.model import LinearModel

FOLDER = RESOURCES / "classifiers" / "jobs"
LABELS = (*(job.name for job in JOBS), CHAT)
LEANS = "leans"

_LEAST_CHANCE_OF_LEANING = 0.1


def chances_of(request: str) -> dict[str, float]:
    """Return the chance that each job is the one for a request, going by its words alone."""
    return _model("model.json").chances(features_with_mood(request))


def may_lean_on_another(request: str) -> bool:
    """Whether a request has the form of a follow-up. Shown the request before, a model ties almost any other to it."""
    return _model("follow-ups.json").chances(features_with_opening(request))[LEANS] >= _LEAST_CHANCE_OF_LEANING


def share_known(request: str) -> float:
    """Return the share of a request's ordinary words that the classifier knows."""
    words = [word for word in general_words(request) if word.isalpha() and len(word) > 2]
    return sum(word in _model("model.json").weights for word in words) / len(words) if words else 1


def most_like(request: str, jobs: Collection[str]) -> list[Example]:
    """Return a few examples of these jobs that are like a request, with the most alike last."""
    return _index().most_like(request, jobs)


def examples() -> list[Example]:
    return [Example(each.text, each.label) for each in read_examples(FOLDER / "requests.tsv", LABELS)]


@cache
def _model(name: str) -> LinearModel:
    return LinearModel.read(FOLDER / name)


@cache
def _index() -> ExampleIndex:
    return ExampleIndex(examples())
