"""Fit the plan's classifier to the example requests, and save it beside them.

tools/uv run python -m tools.train_plans
"""

from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from wisp.jobs.known_requests import FOLDER, LABELS, examples
from wisp.jobs.request_features import features_of
from wisp.jobs.similar_requests import Example
from wisp.linear.model import LinearModel
from wisp.linear.regression import fit

PENALTY = 0.2
# Leaving out rare features and small weights makes the file a third of the size, and costs no accuracy.
FEWEST_EXAMPLES, SMALLEST_WEIGHT = 2, 0.2


def train(requests: Sequence[Example]) -> LinearModel:
    samples = [(features_of(each.words), each.reply) for each in requests]
    counts = Counter(feature for features, _ in samples for feature in features)
    common = {feature for feature, count in counts.items() if count >= FEWEST_EXAMPLES}
    model = fit([(features & common, label) for features, label in samples], LABELS, PENALTY)
    weights = {
        feature: [round(weight, 1) if abs(weight) >= SMALLEST_WEIGHT else 0 for weight in row]
        for feature, row in model.weights.items()
    }
    return evolve(model, weights={feature: row for feature, row in weights.items() if any(row)})


if __name__ == "__main__":
    (FOLDER / "model.json").write_bytes(train(examples()).to_bytes())
