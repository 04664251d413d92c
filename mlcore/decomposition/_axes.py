"""The principal axes of a design, by the cheapest method that keeps their digits.

Products of columns or rows are quick, but square the condition number. So methods come as a series,
and the caller moves on when the variances that it needs are too small a share of the largest.
"""

from collections.abc import Iterator
from functools import partial
from operator import matmul
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, svds

from mlcore._core.blas import shared_product, summed
from mlcore._core.memory import require_memory
from mlcore._kernels.linear import passes
from mlcore.linear_model._design import Design
from mlcore.linear_model._spectrum import triangular_factor

# The least share of the largest variance that products in a precision get right to 3 or 6 digits.
_RESOLUTION = {"f": 1e-4, "d": 1e-9}
_BLAS_COLUMNS = 96  # from here, BLAS on centred blocks beats the kernel that centres as it goes
_BLOCK_ROWS = 2048
_PARTIAL_ORDER = 200  # from here, a few eigenvectors cost much less than all


class Axes(NamedTuple):
    """Sums of squares along the leading axes, largest first, and of all the columns."""

    squares: np.ndarray
    vectors: np.ndarray  # a row for each axis
    total: float
    means: np.ndarray  # about the design's centre
    resolution: float  # a smaller share of the largest may be wrong
    rank: int  # at most; axes past it are known to be empty

    def resolves(self, k: int) -> bool:
        """Say whether the first k axes, and what they leave over, can be trusted."""
        least = self.squares[: min(k, self.rank)].min(initial=np.inf)
        if len(self.squares) < self.rank:
            least = min(least, self.total - self.squares.sum())
        return not self.resolution or least >= self.resolution * self.squares[0]


def _leading(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at least k of the largest eigenvalues, and their vectors as rows."""
    n = len(matrix)
    if n < _PARTIAL_ORDER or 4 * k > n:
        values, vectors = linalg.eigh(matrix, check_finite=False, driver="evd")
    else:
        values, vectors = linalg.eigh(matrix, check_finite=False, subset_by_index=(n - k, n - 1))
    return np.maximum(values[::-1], 0, dtype=np.float64), vectors[:, ::-1].T


def _blocked_covariance(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Multiply blocks in X's own precision, and add them in float64."""
    X, centre = design.X, design.centre.astype(design.dtype)

    @np.errstate(all="ignore")
    def products(start: int) -> np.ndarray:
        rows = X[start : start + _BLOCK_ROWS]
        block = np.empty((len(rows), len(centre) + 1), X.dtype)
        np.subtract(rows, centre, out=block[:, :-1])
        block[:, -1] = 1
        return block.T @ block

    sums = summed(products, range(0, len(X), _BLOCK_ROWS), design.n_threads)
    with np.errstate(all="ignore"):
        means = sums[-1, :-1] / len(X)
        return sums[:-1, :-1] - np.outer(sums[-1, :-1], means), means + (centre - design.centre)


def _by_columns(design: Design, k: int) -> Iterator[Axes]:
    def axes_of(matrix: np.ndarray, means: np.ndarray, precision: str, k: int) -> Axes:
        rank = min(design.n_rows - 1, int(np.count_nonzero(matrix.diagonal())))
        found = _leading(matrix.astype(precision, copy=False), k)
        return Axes(*found, float(matrix.trace()), means, _RESOLUTION[precision], rank)

    d = design.n_columns
    require_memory(48.0 * d * d, f"The products of {d:,} columns", "Set a small n_components.")
    if not design.sparse and d >= _BLAS_COLUMNS and design.n_rows > _BLOCK_ROWS:
        matrix, means = _blocked_covariance(design)
        if 1e-20 < np.abs(matrix).max() < 1e30:
            yield axes_of(matrix, means, design.dtype.char, k)
    gram = design.gram(np.zeros((0, design.n_rows)))
    yield axes_of(gram.matrix, gram.means, "d", k)
    yield axes_by_svd(triangular_factor(design, gram.means), gram.means)


def axes_by_svd(matrix: np.ndarray, means: np.ndarray) -> Axes:
    """Return the axes of centred rows, or of any matrix with the same products."""
    _, values, vectors = linalg.svd(matrix, full_matrices=False, check_finite=False)
    return Axes(values**2, vectors, float(values @ values), means, 0, len(values))


def _by_rows(design: Design, k: int) -> Iterator[Axes]:
    n, means = design.n_rows, design.moments()[0]
    require_memory(32.0 * n * design.n_columns, "The components", "Set a small n_components.")
    products = design.row_products(means)
    squares, mixtures = _leading(products, k)
    found = Axes(squares, mixtures, float(products.trace()), means, _RESOLUTION["d"], n - 1)
    if squares[0] and found.resolves(k):
        factors = np.ascontiguousarray(mixtures[: min(k, n - 1)])
        sums = passes.power_sums(design.rows, factors)[0].T
        vectors = sums[:, :-1] - sums[:, -1:] * means
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if k == n:  # centring leaves the last axis empty: any direction across the others serves
            column = np.einsum("ij,ij->j", vectors, vectors).argmin()
            last = (np.arange(design.n_columns) == column) - vectors[:, column] @ vectors
            vectors, squares[-1] = np.vstack((vectors, last / np.linalg.norm(last))), 0
        yield found._replace(vectors=vectors)
    yield axes_by_svd(design.block(slice(None), means), means)


def exact_axes(design: Design, k: int) -> Iterator[Axes]:
    """Yield at least k axes, more and more accurately."""
    return (_by_columns if design.n_columns <= design.n_rows else _by_rows)(design, k)


def _centred(design: Design, means: np.ndarray, dtype: Any) -> Any:
    """Return what multiplies like the centred matrix: a dense copy, or a sparse operator."""
    X = design.X
    if not design.sparse:
        return np.subtract(X, (design.centre + means).astype(dtype), dtype=dtype)

    def forward(V: np.ndarray) -> np.ndarray:
        return X @ V - means @ V

    def backward(U: np.ndarray) -> np.ndarray:
        return X.T @ U - np.multiply.outer(means, U.sum(axis=0))

    return LinearOperator(X.shape, forward, backward, forward, np.float64, backward)


def sampled_axes(
    design: Design, k: int, n_spare: int, n_rounds: int, generator: np.random.Generator
) -> Iterator[Axes]:
    """Yield k axes from a random subspace (Halko, Martinsson and Tropp, 2011)."""
    means, squares, _ = design.moments()
    times: Any = matmul if design.sparse else partial(shared_product, n_threads=design.n_threads)
    for precision in "fd" if design.dtype == np.float32 and not design.sparse else "d":
        A = _centred(design, means, precision)
        size = min(k + n_spare, *A.shape)
        basis = generator.standard_normal((A.shape[1], size), np.dtype(precision))
        for side in [A, A.T] * n_rounds + [A]:
            basis = linalg.lu(times(side, basis), permute_l=True, check_finite=False)[0]
        # The last turn is within the columns' subspace, so the variances are those of the outputs.
        basis = linalg.qr(times(A.T, basis), mode="economic", check_finite=False)[0]
        _, values, turn = linalg.svd(times(A, basis), full_matrices=False, check_finite=False)
        resolution = _RESOLUTION["f"] if precision == "f" else 0
        found = values[:k].astype(float) ** 2, turn[:k] @ basis.T
        yield Axes(*found, squares.sum(), means, resolution, min(A.shape))


def iterated_axes(
    design: Design, k: int, tol: float, generator: np.random.Generator
) -> Iterator[Axes]:
    """Yield k axes by Lanczos iteration, which only multiplies by the matrix."""
    means, squares, _ = design.moments()
    A = _centred(design, means, np.float64)
    values, vectors = np.zeros(k), np.eye(k, A.shape[1])
    if squares.any():
        _, values, vectors = svds(A, k, tol=tol, v0=generator.uniform(-1, 1, min(A.shape)))
    order = np.argsort(-values, kind="stable")
    yield Axes(values[order] ** 2, vectors[order], squares.sum(), means, 0, min(A.shape))
