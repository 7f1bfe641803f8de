"""Train the personal-data classifier on invented lines, and write it into `resources/`.

tools/uv run python -m tools.personal.train [--clean FOLDER]
"""

import argparse
import random
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from wisp.base.text import decode
from wisp.linear.examples import Example, split
from wisp.linear.model import LinearModel
from wisp.linear.regression import fit
from wisp.privacy.classifier import LABELS, MODEL_FILE, features_of, flags, kinds, tokens_of

LINES_A_TEMPLATE = 50
PENALTY = 2.0


def templates() -> tuple[list[Example], dict[str, list[str]]]:
    table = tomllib.loads(Path(__file__).with_name("templates.toml").read_text("utf-8"))
    slots = {name: [word.strip() for word in words.split(",")] for name, words in table["slots"].items()}
    for word, kind in kinds().items():
        slots.setdefault(kind, []).append(word)
    slots |= {name.title(): [word.title() for word in slots[name]] for name in ("word", "given", "family")}
    slots["UPPER"] = [word.upper() for word in slots["word"]]
    return [Example(label, line) for label in LABELS for line in table[label].strip().split("\n")], slots


def invent(families: list[Example], slots: Mapping[str, list[str]]) -> Iterator[Example]:
    dice = random.Random(0)

    def fill(template: str) -> str:
        def piece(found: re.Match[str]) -> str:
            if found[1]:
                return fill(dice.choice(slots[found[1]]))
            return str(dice.randrange(10)) if found[0] == "#" else found[0][0]

        return re.sub(r"\{\{|\}\}|\{(\w+)\}|#", piece, template)

    for family in families:
        for _ in range(LINES_A_TEMPLATE):
            yield Example(family.label, fill(family.text))


def trained(families: list[Example], slots: Mapping[str, list[str]]) -> LinearModel:
    samples = [(features_of(tokens_of(line.text)), line.label) for line in invent(families, slots)]
    return fit(samples, LABELS, PENALTY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", type=Path, help="count the lines flagged in a sample of this folder's Python files")
    options = parser.parse_args()

    families, slots = templates()
    rest, held_out = split(families, lambda template: template, 0.25)
    trial, lines = trained(rest, slots), list(invent(held_out, slots))
    for label in LABELS:
        flagged = [flags(trial, line.text) for line in lines if line.label == label]
        print(f"unseen templates, {label}: {sum(flagged) / len(flagged):.1%} of {len(flagged):,} lines flagged")

    model = trained(families, slots)
    MODEL_FILE.write_bytes(model.to_bytes())
    print(f"wrote {len(model.weights):,} features, from all {len(families)} templates")
    if options.clean:
        files = sorted(options.clean.rglob("*.py"))
        sample = random.Random(0).sample(files, min(400, len(files)))
        real = [line for file in sample for line in decode(file.read_bytes()).split("\n")]
        print(f"real source: {sum(flags(model, line) for line in real):,} of {len(real):,} lines flagged")


if __name__ == "__main__":
    main()
