"""Fits from one pass, whose block statistics merge exactly: least squares, PCA and naive Bayes.

Least squares and PCA need only the means and a triangular R for which R'R is the centred columns'
products. Merging factors by QR keeps the digits that merging products would lose.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy import linalg

from mlcore._core.categories import check_mixed_query
from mlcore._core.inputs import check_matrix
from mlcore._core.targets import check_targets
from mlcore.decomposition._axes import axes_by_svd
from mlcore.distributed._blocks import Block, Blocks
from mlcore.distributed._levels import (
    category_reader,
    class_totals,
    sizes_and_categories,
    with_every_value,
)
from mlcore.distributed._survey import block_design
from mlcore.linear_model._algebra import ACCURATE, Cholesky
from mlcore.linear_model._design import Design
from mlcore.linear_model._spectrum import triangular_factor


class Factor(NamedTuple):
    """What some rows of X, with y as further columns, say about any linear fit."""

    n_rows: int
    total: float
    mean: np.ndarray
    upper: np.ndarray
    dtype: Any
    y_ndim: int

    def merged(self, other: Factor) -> Factor:
        """Return the factor of both parts."""
        total, gap = self.total + other.total, other.mean - self.mean
        rows = np.vstack((self.upper, other.upper, gap * (self.total * other.total / total) ** 0.5))
        upper = linalg.qr(rows, mode="r", check_finite=False)[0][: len(gap)]
        mean, dtype = (
            self.mean + gap * (other.total / total),
            np.result_type(self.dtype, other.dtype),
        )
        return Factor(self.n_rows + other.n_rows, total, mean, upper, dtype, self.y_ndim)


def _block_factor(block: Block, estimator: Any) -> Factor:
    X = joined = check_matrix(block.X, finite=False)
    if block.y is not None:
        y = check_targets(estimator, block.y, X.shape[0], several=True).reshape(X.shape[0], -1)
        joined = sp.hstack((X, y), "csr") if sp.issparse(X) else np.hstack((X, y))
    design = block_design(block._replace(X=joined))
    gram = design.gram(np.zeros((0, design.n_rows)))
    factor = Cholesky(gram.matrix)
    if factor.reciprocal_condition() > ACCURATE:
        upper = factor.upper * factor.scale
    else:
        upper = triangular_factor(design, gram.means) * (factor.scale > 0)
    mean = design.centre + gram.means
    return Factor(design.n_rows, design.total, mean, upper, X.dtype, np.ndim(block.y))


class _Summary(Design):
    """A few rows about zero, with the products of the many rows that they stand for."""

    def __init__(self, rows: np.ndarray, intercept: bool, source: Factor) -> None:
        super().__init__(
            np.ascontiguousarray(rows), None, intercept, centre=np.zeros(rows.shape[1])
        )
        self.dtype, self._source_factor = source.dtype, source

    def offsets(self, means: np.ndarray) -> np.ndarray:
        source = self._source_factor
        return source.mean[: self.n_columns] * np.sqrt(source.total) * self.intercept


def fit_least_squares(estimator: Any, blocks: Blocks) -> None:
    """Fit ``LinearRegression`` or ``Ridge``."""
    factor, d = blocks.reduce(_block_factor, Factor.merged, estimator), blocks.width
    if estimator.fit_intercept:
        rows = np.vstack((factor.upper, -factor.upper)) / np.sqrt(2)
    else:
        rows = np.vstack((factor.upper, factor.mean * np.sqrt(factor.total)))
    design = _Summary(rows[:, :d], estimator.fit_intercept, factor)
    estimator._fit_design(design, rows[:, d:].T, factor.y_ndim == 1, factor.n_rows)
    if estimator.fit_intercept:
        levels = factor.mean[d:] - np.atleast_2d(estimator.coef_) @ factor.mean[:d]
        estimator.intercept_ = levels.astype(factor.dtype)[0 if factor.y_ndim == 1 else slice(None)]


def fit_pca(estimator: Any, blocks: Blocks) -> None:
    """Fit ``PCA`` exactly, whatever its ``svd_solver``."""
    factor = blocks.reduce(_block_factor, Factor.merged, estimator)
    n, upper = factor.n_rows, factor.upper
    most = estimator._most_components(n, blocks.width)
    rank = min(n - 1, int(upper.any(axis=0).sum()))
    axes = axes_by_svd(upper, factor.mean)._replace(rank=rank)
    design = _Summary(upper, True, factor)
    estimator._store(design, axes, estimator._count(axes, most, n), n)


def _block_counts(block: Block, estimator: Any, classes: np.ndarray, reader: Any) -> Any:
    if reader is not None:
        encoded = block._replace(X=check_mixed_query(reader, block.X, sparse=False))
        block = with_every_value(encoded, None, reader.categories_ or [])
    estimator._accumulate(block.X, block.y, classes, block.weights, True)
    return estimator


def _merged_counts(first: Any, second: Any) -> Any:
    model = copy(first)
    model._merge(second)
    return model


def fit_naive_bayes(estimator: Any, blocks: Blocks) -> None:
    """Fit any naive Bayes model."""
    classes, inner, reader = class_totals(blocks, estimator)[0], estimator, None
    if hasattr(estimator, "categorical_features"):
        reader, inner = category_reader(estimator, sizes_and_categories(blocks, estimator)[1])
        reader._set_kinds(list(getattr(estimator, "feature_names_in_", ())) or None)
        inner.count_features = reader._counted
    counted = blocks.reduce(_block_counts, _merged_counts, inner, classes, reader)
    vars(estimator).update(vars(counted) | vars(reader or estimator))
    estimator._conclude()
