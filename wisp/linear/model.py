"""One-against-the-rest logistic regression, scored in plain Python so that using it imports nothing heavy."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.wire import Malformed, parse

_FORMAT = 1
_LARGEST_WEIGHT = 1000
_LARGEST_EXPONENT = 500  # Much more would overflow a float.


@frozen
class Prediction:
    label: str
    confidence: float


@frozen
class LinearModel:
    """A trained classifier. `bias`, and each feature's row of `weights`, has one number for each of `labels`."""

    labels: tuple[str, ...]
    bias: Sequence[float]
    weights: Mapping[str, Sequence[float]]

    def chances(self, features: Iterable[str]) -> dict[str, float]:
        """Give each label's own probability, scaled so that they sum to one, as Core ML does for such a model."""
        rows = filter(None, map(self.weights.get, features))
        odds = [
            1 / (1 + math.exp(min(-sum(column), _LARGEST_EXPONENT))) for column in zip(self.bias, *rows, strict=True)
        ]
        return {label: each / sum(odds) for label, each in zip(self.labels, odds, strict=True)}

    def predict(self, features: Iterable[str]) -> Prediction:
        chances = self.chances(features)
        best = max(chances, key=chances.__getitem__)
        return Prediction(best, chances[best])

    def strongest(self, features: Iterable[str], label: str, count: int) -> list[str]:
        """List the `count` features that speak most for `label`."""
        column = self.labels.index(label)
        weighed = sorted((-self.weights[name][column], name) for name in features if name in self.weights)
        return [name for weight, name in weighed[:count] if weight < 0]

    def to_bytes(self) -> bytes:
        """Write the model as JSON, with a line for each feature so that two versions can be compared."""
        head = json.dumps({"format": _FORMAT, "labels": self.labels, "bias": self.bias})[:-1]
        rows = (
            f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}" for name, row in sorted(self.weights.items())
        )
        return (f'{head}, "weights": {{\n' + ",\n".join(rows) + "\n}}\n").encode()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            data = parse(path.read_bytes())
        except OSError as error:
            raise WispError(f"{path} cannot be read ({error.strerror})") from None
        except Malformed as error:
            raise WispError(f"{path} is {error}") from None
        match data:
            case {"format": 1, "labels": [_, _, *_] as labels, "bias": bias, "weights": dict(weights)}:
                if all(_is_row(row, len(labels)) for row in (bias, *weights.values())):
                    return cls(tuple(map(str, labels)), bias, weights)
        raise WispError(f"{path} is not a linear model of format {_FORMAT}")


def _is_row(row: object, length: int) -> bool:
    try:
        return isinstance(row, list) and len(row) == length and sum(map(abs, row)) < _LARGEST_WEIGHT
    except TypeError:
        return False
