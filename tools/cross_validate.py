"""Cross-validate the risk classifier on its training examples, by family. Tune on this, never on the test split.

tools/uv run python -m tools.cross_validate
"""

import zlib

from wisp.base.text import one_line
from wisp.config.settings import ApprovalSettings
from wisp.linear.examples import read_examples
from wisp.risk.classifier.store import LABELS, SHIPPED, opinion_of
from wisp.risk.classifier.training import NOWHERE, family_of, train
from wisp.risk.rating import rate_line

FOLDS = 5


def main() -> None:
    examples = read_examples(SHIPPED / "train.tsv", LABELS)
    fold_of = {example: zlib.crc32(family_of(example.text).encode()) % FOLDS for example in examples}
    least = ApprovalSettings().coreml_minimum_confidence
    by_rules = together = 0
    for fold in range(FOLDS):
        model, _ = train([example for example in examples if fold_of[example] != fold], "folds")
        for example in (example for example in examples if fold_of[example] == fold):
            rated = rate_line(example.text, NOWHERE)
            opinions = [opinion_of(model, part, least).level for part in rated.parts if not part.verdict.known_safe]
            level = max([rated.whole.level, *opinions], key=lambda each: each.rank)
            by_rules += rated.whole.level == example.label
            together += level == example.label
            if level != example.label:
                print(f"{example.label} rated {level}: {one_line(example.text)}")
    print(f"of {len(examples):,}: rules {by_rules / len(examples):.1%}, together {together / len(examples):.1%}")


if __name__ == "__main__":
    main()
