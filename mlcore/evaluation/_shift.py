"""Find the columns whose distribution differs between two tables, and whether a model minds."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc

from mlcore._core.rows import count_rows, take_rows
from mlcore.evaluation._binned import Binned, bin_columns
from mlcore.evaluation._significance import holm

_LEVEL = 0.01
_LEAST_SHIFT = 0.1  # of the rows would have to change bins; a quarter of a standard deviation
_LEAST_EXPECTED = 5  # in a cell of the chi-squared test


def _difference(column: Binned, n_first: int) -> tuple[float, float]:
    """Return the chi-squared test's p, and the total variation distance."""
    parts = np.split(column.bins, [n_first])
    counts = np.array([np.bincount(part, minlength=column.n_bins) for part in parts])
    shares = counts.sum(axis=1) / counts.sum()
    small = counts.sum(axis=0) * shares.min() < _LEAST_EXPECTED
    counts = np.column_stack((counts[:, ~small], counts[:, small].sum(axis=1)))
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(shares, counts.sum(axis=0))
    statistic = np.sum(np.maximum(np.abs(counts - expected) - 0.5, 0) ** 2 / expected)
    distance = np.abs(np.subtract(*(counts / counts.sum(axis=1, keepdims=True)))).sum() / 2
    return chdtrc(max(1, counts.shape[1] - 1), statistic), distance


def shifted_columns(first: Any, second: Any) -> list[Any]:
    """Return the names of the columns that differ beyond chance, the most shifted first."""
    if not (columns := bin_columns(first, second)):
        return []
    p_values, distances = np.array([_difference(c, count_rows(first)) for c in columns]).T
    found = np.flatnonzero((holm(p_values) < _LEVEL) & (distances > _LEAST_SHIFT))
    return [columns[at].name for at in found[np.argsort(-distances[found], kind="stable")]]


def with_columns_from(X: Any, donor: Any, names: list[Any], generator: np.random.Generator) -> Any:
    """Return a copy of X in which the named columns are drawn from the donor's rows."""
    donor = take_rows(donor, generator.integers(count_rows(donor), size=count_rows(X)))
    if sp.issparse(X):
        taken = np.isin(np.arange(X.shape[1]), names)
        return sp.csr_array(X.multiply(~taken) + donor.multiply(taken))
    if hasattr(X, "iloc"):
        X = X.copy()
        for name in names:
            X[name] = donor[name].array
        return X
    if hasattr(X, "columns"):
        import narwhals

        frame, other = (narwhals.from_native(table, eager_only=True) for table in (X, donor))
        return frame.with_columns(other.get_column(name) for name in names).to_native()
    if isinstance(X[0], dict):
        return [
            row | {name: new[name] for name in names} for row, new in zip(X, donor, strict=True)
        ]
    X, donor = (np.array(rows, object if isinstance(rows, list) else None) for rows in (X, donor))
    X = X.astype(np.result_type(X, donor))
    X[:, names] = donor[:, names]
    return X
