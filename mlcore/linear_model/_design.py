"""The training rows as solvers see them: z = (x - centre, 1), weighted, dense or sparse.

Solvers find a ``theta`` with a row for each column of z and a column for each output. The centre is
only near the mean: that is enough to stop an offset from costing digits, and takes no pass over X.
"""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from mlcore._core.blas import summed
from mlcore._core.inputs import check_matrix
from mlcore._core.memory import require_memory
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, Sparse
from mlcore._kernels.common.arrays import all_finite
from mlcore._kernels.linear import passes
from mlcore._kernels.linear.gram import gram
from mlcore._kernels.linear.rows import Rows, column_counts

_PILOT_ROWS = 64
_BLOCK_VALUES = 2**19
# A variance below this share of the mean square about the centre is what rounding left of zero.
ROUNDED_AWAY = 1e-12
# With more targets than this, their products with each other cost more than a second pass.
_TARGETS_IN_GRAM = 16


def spread_sample(sizes: np.ndarray | None, n_rows: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw n rows in proportion to ``sizes``; return them, and how many rows each stands for.

    One comes from each of n equal strata, at offsets that no period in the data can match.
    """
    steps = np.arange(n)
    spots = (steps + steps * 0.6180339887498949 % 1) / n
    if sizes is None:
        return (spots * n_rows).astype(np.int32), np.full(n, n_rows / n)
    bounds = sizes.cumsum()
    rows, counts = np.unique(bounds.searchsorted(spots * bounds[-1], "right"), return_counts=True)
    return rows.astype(np.int32), counts * (bounds[-1] / n) / sizes[rows]


@dataclass
class Gram:
    """Weighted sums of products of the columns and the targets, about their means."""

    matrix: np.ndarray
    with_targets: np.ndarray
    means: np.ndarray


class Design:
    """The rows of X that have weight. A dense X is not copied.

    Of a sparse X only the ``full`` columns, which are not zero in any row, are centred: no other
    can lie far from zero in its own spread. Its empty columns are left out if they are the
    majority, unless ``keep`` marks them.
    """

    def __init__(
        self,
        X: Matrix,
        weights: np.ndarray | None,
        intercept: bool,
        n_jobs: int | None = None,
        keep: np.ndarray | None = None,
        centre: np.ndarray | None = None,
    ) -> None:
        self.X: Any = X
        self.intercept, self.n_threads = bool(intercept), thread_count(n_jobs)
        self.sparse, self.dtype, self.n_features = sp.issparse(X), X.dtype, X.shape[1]
        self.live: np.ndarray | slice = slice(None)  # picks the rows with weight from the caller's
        self.kept: np.ndarray | slice = slice(None)  # and the columns
        self._source, chosen = X, None
        if weights is not None and not weights.all():
            check_matrix(X)
            self.live = np.flatnonzero(weights)
            weights = weights[self.live]
            if self.sparse:
                self.X = X[self.live]
            else:
                chosen = self.live.astype(np.int32)
        if self.sparse:
            self._arrange_sparse(keep)
        self.n_columns = self.X.shape[1]
        self.centre = np.zeros(self.n_columns)
        self._choose(chosen, weights)
        if self.intercept:
            self.move_centre(self._pilot() if centre is None else centre)

    def _arrange_sparse(self, keep: np.ndarray | None) -> None:
        X = self.X
        if not all_finite(X.data):
            check_matrix(X)
        counts, indices = column_counts(X.indices, X.shape[1]), X.indices
        used = counts > 0 if keep is None else (counts > 0) | keep
        used[0] = True
        if 2 * np.count_nonzero(used) < len(used):
            self.kept = np.flatnonzero(used)
            places = np.empty(len(used), np.int32)
            places[self.kept] = np.arange(len(self.kept))
            counts, indices = counts[self.kept], places[indices]
        if X.dtype != np.float64 or indices is not X.indices:
            parts = X.data.astype(np.float64, copy=False), indices, X.indptr
            self.X = sp.csr_array(parts, shape=(X.shape[0], len(counts)))
        self.full = counts == X.shape[0]
        if self.full.any():
            self.full[indices[X.data == 0]] = False

    def _choose(self, chosen: np.ndarray | None, weights: np.ndarray | None) -> None:
        self.chosen, self.weights = chosen, weights
        self.n_rows = self.X.shape[0] if chosen is None else len(chosen)
        self.total = float(self.n_rows if weights is None else weights.sum())
        self.rows = Rows(self.X, self.centre, self.intercept, chosen, self.n_threads)

    def _pilot(self) -> np.ndarray:
        """Return the mean of a few rows, which is exact in a constant column."""
        if self.sparse and not self.full.any():
            return self.centre
        if self.n_rows <= _PILOT_ROWS and self.weights is None:
            rows = np.arange(self.n_rows, dtype=np.int32)
        else:
            rows = spread_sample(self.weights, self.n_rows, _PILOT_ROWS)[0]
        if self.sparse:
            centre = np.zeros(self.n_columns)
            centre[self.full] = np.median(self.X[rows][:, self.full].toarray(), axis=0)
            return centre
        rows = rows if self.chosen is None else self.chosen[rows]
        first, shares = self.X[rows[0]], np.full((1, len(rows)), 1 / len(rows))
        sums = passes.power_sums(Rows(self.X, first, False, rows, 1), shares)
        return first + self.checked(sums)[0, :-1, 0]

    def move_centre(self, centre: np.ndarray) -> None:
        """Set the centre. In a sparse matrix it must be zero outside the full columns."""
        if self.sparse and (shift := centre - self.centre).any():
            X = self.X
            self.X = sp.csr_array((X.data - shift[X.indices], X.indices, X.indptr), shape=X.shape)
        self.centre = centre
        self._choose(self.chosen, self.weights)

    def set_threads(self, n_threads: int) -> None:
        """Set how many threads later passes may use."""
        self.n_threads = n_threads
        self._choose(self.chosen, self.weights)

    def subset(self, rows: np.ndarray, factors: np.ndarray | None = None) -> Self:
        """Return some of the rows, with their weights times ``factors``."""
        part, weights = copy.copy(self), factors
        if self.weights is not None:
            weights = self.weights[rows] if factors is None else self.weights[rows] * factors
        part._choose(rows.astype(np.int32) if self.chosen is None else self.chosen[rows], weights)
        return part

    def checked(self, sums: np.ndarray) -> np.ndarray:
        """Return sums that covered X, or raise if they show a value that is not finite."""
        if not np.isfinite(sums).all():
            check_matrix(self._source)
            raise ValueError(
                "X, y or the weights hold values so large that their squares overflow. "
                "Divide them by a constant."
            )
        return sums

    def offsets(self, means: np.ndarray) -> np.ndarray:
        """Return the length that each column's mean adds to it, which sets its rounding."""
        return (self.centre + means) * np.sqrt(self.total)

    def centred_targets(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take targets with a row for each output; return them less their means, and the means."""
        if not self.intercept:
            return np.ascontiguousarray(targets, np.float64), np.zeros(len(targets))
        first = targets[:, :1].astype(np.float64)  # so that a constant target becomes exactly zero
        centred = np.subtract(targets, first, order="C")
        means = (
            centred.sum(axis=1) if self.weights is None else centred @ self.weights
        ) / self.total
        centred -= means[:, None]
        return centred, first[:, 0] + means

    def squared_norm(self, values: np.ndarray) -> float:
        """Return the weighted sum of squares of a value for each row."""
        return float(values @ (values if self.weights is None else values * self.weights))

    def moments(self, targets: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Return z's means, and the weighted sums of its squares and products with the targets.

        Here and below, means are taken as zero in a model without an intercept.
        """
        ones = np.ones((1, self.n_rows))
        factors = ones if targets is None else np.concatenate((ones, targets))
        firsts, seconds = self.checked(passes.power_sums(self.rows, factors, 2, self.weights))
        means = firsts[:-1, 0] * (self.intercept / self.total)
        squares = seconds[:-1, 0] - means * firsts[:-1, 0]
        squares[squares <= ROUNDED_AWAY * seconds[:-1, 0]] = 0
        products = firsts[:-1, 1:] - means[:, None] * firsts[-1, 1:]
        return means, squares, products * (squares > 0)[:, None]

    def gram(self, targets: np.ndarray) -> Gram:
        """Return the sums of products of all columns and targets, from one pass."""
        d, together = self.n_columns, len(targets) <= _TARGETS_IN_GRAM
        require_memory(48.0 * d * d, f"The products of {d:,} columns", "Use fewer columns.")
        weights = None if self.weights is None else self.weights[None]
        sums = self.checked(gram(self.rows, weights, targets if together else None)[0])
        if together:
            products = sums[: d + 1, d + 1 :]
        else:
            products = passes.power_sums(self.rows, targets, 1, self.weights)[0]
        means = sums[d, :d] / self.total
        matrix = sums[:d, :d] - self.total * (means[:, None] * means)
        products = products[:d] - means[:, None] * products[d]
        constant = matrix.diagonal() <= ROUNDED_AWAY * sums.diagonal()[:d]
        if constant.any():
            matrix[constant], matrix[:, constant], products[constant] = 0, 0, 0
        return Gram(matrix, products, means)

    def error_gradient(
        self, coef: np.ndarray, means: np.ndarray, targets: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the gradient of half the squared error, with the best intercept for ``coef``."""
        sums = passes.squares_gradient(self.rows, about(means, coef), self.weights, targets)
        return sums[:-1] - means[:, None] * sums[-1]

    def block(self, rows: slice, means: np.ndarray) -> np.ndarray:
        """Return a dense float64 copy of some rows' centred columns, less the means."""
        values = self.X[rows if self.chosen is None else self.chosen[rows]]
        return (values.toarray() if self.sparse else values - self.centre) - means

    def row_products(self, means: np.ndarray) -> np.ndarray:
        """Return the unweighted products of the rows, less the means, with each other."""
        if self.sparse:
            X = self.sparse_rows()
            shared = X @ means - means @ means / 2
            return (X @ X.T).toarray() - shared - shared[:, None]
        X = self.X if self.chosen is None else self.X[self.chosen]
        step = max(self.n_rows, _BLOCK_VALUES // self.n_rows)

        def products(start: int) -> np.ndarray:
            columns = slice(start, start + step)
            block = X[:, columns] - self.centre[columns]
            block -= means[columns]
            return block @ block.T

        if step >= self.n_columns:
            return products(0)
        return summed(products, range(0, self.n_columns, step), self.n_threads)

    def sparse_rows(self) -> Sparse:
        """Return the chosen rows of a sparse design."""
        return self.X if self.chosen is None else self.X[self.chosen]

    def to_theta(self, coef: Any, intercept: Any, n_outputs: int) -> np.ndarray:
        """Check a model to start from, with a row of ``coef`` for each output; return its theta."""
        coef = np.atleast_2d(dense(coef))
        intercept = np.ravel(intercept) if np.ndim(intercept) else np.full(n_outputs, intercept)
        if coef.shape != (n_outputs, self.n_features) or len(intercept) != n_outputs:
            raise ValueError(
                f"Provided coef of shape {coef.shape} and {len(intercept)} intercepts do not match "
                f"this data, which needs {(n_outputs, self.n_features)}. Turn warm_start off, or "
                "start from others."
            )
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The coefficients to start from hold NaN or infinity.")
        theta = np.empty((self.n_columns + 1, n_outputs))
        theta[:-1] = coef[:, self.kept].T
        theta[-1] = intercept + self.centre @ theta[:-1]
        return theta

    def from_theta(self, theta: np.ndarray, dtype: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, a row for each output, and intercepts, in X's precision."""
        coef = np.zeros((theta.shape[1], self.n_features), dtype or self.dtype)
        coef[:, self.kept] = theta[:-1].T
        # The rounded coefficients are used, so that their error is not multiplied by the offset.
        return coef, (theta[-1] - coef[:, self.kept] @ self.centre).astype(coef.dtype)


def about(means: np.ndarray, coef: np.ndarray, levels: np.ndarray | float = 0) -> np.ndarray:
    """Return the theta that has these coefficients, and predicts ``levels`` at z's means."""
    return np.concatenate((coef, (levels - means @ coef)[None]))


def dense(coef: Any) -> np.ndarray:
    """Return coefficients as an array, even if they were sparsified."""
    return coef.toarray() if sp.issparse(coef) else np.asarray(coef)
