"""Fits a `LinearModel`. Nothing in the fitting is random, so the same samples give the same model."""

from collections.abc import Collection, Sequence

import numpy as np

from wisp.linear.model import LinearModel

Sample = tuple[Collection[str], str]

_STEPS = 300
_STEP_SIZE = 0.1
_SMALLEST_WEIGHT = 0.03


def fit(samples: Sequence[Sample], labels: tuple[str, ...], penalty: float) -> LinearModel:
    """Fit a model by full-batch Adam on the logistic loss. `penalty` pulls weights towards zero."""
    names = sorted({name for features, _ in samples for name in features})
    column_of = {name: column for column, name in enumerate(names)}
    bias_column = len(names)
    # The samples are a sparse matrix of ones, which is held as the row and the column of each.
    cells = [
        (row, column)
        for row, (features, _) in enumerate(samples)
        for column in (*sorted(column_of[name] for name in features), bias_column)
    ]
    rows, columns = np.array(cells).T.copy()
    fitted = []
    for label in labels:
        wanted = np.array([given == label for _, given in samples], float)
        weights, mean, variance = np.zeros((3, bias_column + 1))
        for step in range(1, _STEPS + 1):
            errors = 1 / (1 + np.exp(-np.bincount(rows, weights[columns]))) - wanted
            gradient = np.bincount(columns, errors[rows]) + penalty * weights
            mean = 0.9 * mean + 0.1 * gradient
            variance = 0.999 * variance + 0.001 * gradient**2
            change = mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-8)
            weights -= _STEP_SIZE * (1 - step / _STEPS) * change
        fitted.append(weights)
    *table, bias = (np.array(fitted).T.round(2) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
    kept = {name: row for name, row in zip(names, table, strict=True) if max(map(abs, row)) >= _SMALLEST_WEIGHT}
    return LinearModel(labels, bias, kept)
