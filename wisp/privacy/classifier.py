"""A classifier for lines with personal data that has no fixed form: a name, a birth date, health, pay or papers."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from wisp.base.resources import RESOURCES, resource_table
from wisp.linear.model import LinearModel

NAME = "personal@1"
LABELS = ("other", "personal")
MODEL_FILE = RESOURCES / "classifiers" / "personal" / "model.json"

_LEAST_CONFIDENCE = 0.8
_WINDOW = 32
_DIGIT = re.compile(r"(?!\b19\d\d\b)(?<!\b1(?=9\d\d\b))\d")  # The century of a year like 1984 is kept.
_TOKEN = re.compile(r"\d+(?:[-/.]\d+)*|[A-ZÀ-Þ]?[a-zß-ÿ]+|[A-ZÀ-Þ]+(?![a-z])|[(){}<>=:$£€_.]")


def features_of(tokens: list[str]) -> set[str]:
    """Return the words and their shapes, alone and in pairs. `Born 1984-03-09` has `born` and `born 1900-00-00`."""
    words = [_DIGIT.sub("0", token[:20]) if token[0].isdigit() else token.lower() for token in tokens]
    shapes = [_shape(token, word) for token, word in zip(tokens, words, strict=True)]
    words = [shape if word in kinds() else word for word, shape in zip(words, shapes, strict=True)]
    found = set(words)
    for (word, shape), (next_word, next_shape) in pairwise(zip(words, shapes, strict=True)):
        found.update((f"{word} {next_shape}", f"{shape} {next_word}", f"{shape} {next_shape}"))
    return found


def tokens_of(line: str) -> list[str]:
    # `RuntimeError` is one identifier, not a first and a last name.
    return _TOKEN.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", line))


@cache
def kinds() -> Mapping[str, str]:
    """Map each listed word to its kind, such as `given` for a given name."""
    table = resource_table("classifiers/personal/words.toml")
    return {word: kind for kind, words in table.items() for word in words.split()}


def load() -> LinearModel:
    return LinearModel.read(MODEL_FILE)


def flags(model: LinearModel, line: str) -> bool:
    """Say whether `line` seems to hold personal data.

    A long line is judged in overlapping windows, since the model was trained on short ones.
    """
    tokens = tokens_of(line)
    for start in range(0, max(len(tokens) - _WINDOW // 2, 1), _WINDOW // 2):
        prediction = model.predict(features_of(tokens[start : start + _WINDOW]))
        if prediction.label == "personal" and prediction.confidence >= _LEAST_CONFIDENCE:
            return True
    return False


def _shape(token: str, word: str) -> str:
    if not token.isalpha():
        return word
    if token.islower():
        case = "lower"
    elif token.isupper():
        case = "upper"
    else:
        case = "title"
    kind = kinds().get(word)
    return f"<{case}-{kind}>" if kind else f"<{case}>"
