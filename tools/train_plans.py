"""Fit the plan's two classifiers to the example requests, and save them beside those.

tools/uv run python -m tools.train_plans
"""

from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from wisp.jobs.known_requests import FOLDER, LABELS, LEANS, examples
from wisp.jobs.request_features import features_with_mood, features_with_opening
from wisp.linear.model import LinearModel
from wisp.linear.regression import fit

PENALTY = 0.2
# Leaving out rare features and small weights makes a file a third of the size, and costs no accuracy.
FEWEST_EXAMPLES, SMALLEST_WEIGHT = 2, 0.2
WEIGHT_OF_A_FOLLOW_UP = 5  # There are far fewer of those.
# These point back too, and their jobs deal with that themselves.
NEITHER = ("undo", "export", "chat")


def train(samples: Sequence[tuple[set[str], str]], labels: tuple[str, ...]) -> LinearModel:
    counts = Counter(feature for features, _ in samples for feature in features)
    common = {feature for feature, count in counts.items() if count >= FEWEST_EXAMPLES}
    model = fit([(features & common, label) for features, label in samples], labels, PENALTY)
    weights = {
        feature: [round(weight, 1) if abs(weight) >= SMALLEST_WEIGHT else 0 for weight in row]
        for feature, row in model.weights.items()
    }
    return evolve(model, weights={feature: row for feature, row in weights.items() if any(row)})


def main() -> None:
    requests = examples()
    jobs = train([(features_with_mood(each.words), each.reply) for each in requests], LABELS)
    (FOLDER / "model.json").write_bytes(jobs.to_bytes())

    lines = (FOLDER / "follow-ups.txt").read_text("utf-8").splitlines()
    samples = [(features_with_opening(line), LEANS) for line in lines if line[0] != "#"] * WEIGHT_OF_A_FOLLOW_UP
    samples += [(features_with_opening(each.words), "alone") for each in requests if each.reply not in NEITHER]
    (FOLDER / "follow-ups.json").write_bytes(train(samples, (LEANS, "alone")).to_bytes())


if __name__ == "__main__":
    main()
