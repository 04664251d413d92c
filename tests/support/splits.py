"""Brute-force splits, and random tables that reach every way of searching."""

from itertools import product

import numpy as np
from scipy.special import xlogy


def loss(criterion, y, w):
    """Weight times impurity, summed over the columns of y."""
    total = 0.0
    for column in y.reshape(len(y), -1).T:
        mean = np.average(column, weights=w)
        if criterion == "squared_error":
            total += w @ (column - mean) ** 2
        elif criterion == "absolute_error":
            total += (np.abs(column[:, None] - column) @ w).min()
        elif criterion == "poisson":
            total += w @ xlogy(column, column / mean) if mean else np.inf
        else:
            shares = np.bincount(column, w) / w.sum()
            gini, entropy = 1 - shares @ shares, -xlogy(shares, shares).sum() / np.log(2)
            total += w.sum() * (gini if criterion == "gini" else entropy)
    return total


def left_sides(column, categorical=False):
    """Every way in which one column can divide the rows."""
    missing = np.isnan(column)
    if categorical:
        codes = np.unique(column, return_inverse=True)[1]
        sides = [np.array(side)[codes] for side in product([True, False], repeat=codes.max() + 1)]
    else:
        sides = [column <= value for value in np.unique(column[~missing])]
        sides += [side | missing for side in sides if missing.any()]
    return [side for side in sides if 0 < side.sum() < len(side)]


def random_columns(rng, n_rows, missing=False):
    """A continuous column, a long-tailed one, a few-valued one and two mostly zero ones."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            np.round(np.exp(3 * rng.normal(size=n_rows))),
            rng.integers(-3, 4, n_rows),
            rng.random(n_rows) < 0.3,
            rng.normal(size=n_rows) * (rng.random(n_rows) < 0.3),
        ]
    )
    if missing:
        X[rng.random(X.shape) < 0.15] = np.nan
    return X
