"""A mixture's parameters under each kind of covariance, and their estimation from sums."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mlcore._kernels.density import gaussians
from mlcore._kernels.linear.rows import Rows

Sums = tuple[float, np.ndarray, np.ndarray, np.ndarray]

MATRIX_KINDS = ("full", "tied")

_LEAST_WEIGHT = 2e-15  # of a component that has lost all its rows
_COLLAPSED = (
    "Fitting the mixture model failed because some components have ill-defined empirical "
    "covariance: their rows are too few, or lie in a plane. Use fewer components, or a larger "
    "reg_covar."
)


def covariance_shape(kind: str, k: int, d: int) -> tuple[int, ...]:
    """Return the shape of the covariances, and of the precisions and their roots."""
    return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]


def inverse_roots(kind: str, covariances: np.ndarray, problem: str = _COLLAPSED) -> np.ndarray:
    """Return upper triangular U, or scales, such that U U' is the inverse of each covariance."""
    if kind not in MATRIX_KINDS:
        if not covariances.min() > 0:
            raise ValueError(problem)
        return 1 / np.sqrt(covariances)
    roots = np.empty(covariances.shape)
    stack = (-1, *covariances.shape[-2:])
    for root, matrix in zip(roots.reshape(stack), covariances.reshape(stack), strict=True):
        upper, failed = lapack.dpotrf(matrix)
        if failed:
            raise ValueError(problem)
        root[:] = lapack.dtrtri(upper)[0]
    return roots


def squared(kind: str, roots: np.ndarray) -> np.ndarray:
    """Return the inverses of the matrices that ``inverse_roots`` was given."""
    return roots @ roots.mT if kind in MATRIX_KINDS else roots**2


@cache
def _below_diagonal(d: int) -> np.ndarray:
    return np.flatnonzero(np.tri(d, k=-1))


def upper_roots(kind: str, roots: np.ndarray) -> np.ndarray:
    """Return roots of the same precisions that are upper triangular, as the kernel needs."""
    if kind in MATRIX_KINDS:
        d = roots.shape[-1]
        if np.count_nonzero(roots.reshape(-1, d * d).take(_below_diagonal(d), axis=1)):
            return inverse_roots(kind, np.linalg.inv(squared(kind, roots)))
    return roots


class Components(NamedTuple):
    """The means are about the centre of the ``Rows`` that they are used with."""

    kind: str
    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    def for_kernel(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        (k, d), centres = self.means.shape, self.means
        factors, scales = np.empty((0, d, d)), np.ones((k, d))
        if self.kind in MATRIX_KINDS:
            factors = self.roots.reshape(-1, d, d)
            centres, diagonals = (centres[:, None] @ factors)[:, 0], factors.diagonal(0, 1, 2)
        else:
            scales[:] = diagonals = self.roots.reshape(k, -1) * scales
        logs = np.log(diagonals * (2 * np.pi) ** -0.5, dtype=float).sum(axis=1)
        with np.errstate(divide="ignore"):
            return logs + np.log(self.weights), factors, np.ascontiguousarray(centres), scales


class Moments(NamedTuple):
    """Each component's weight, mean, and sums of squares about that."""

    log_likelihood: float
    totals: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    def within_variances(self) -> np.ndarray:
        """Return each column's pooled variance about the components' means."""
        pooled = self.scatters.sum(axis=0) / self.totals.sum()
        return pooled.diagonal() if pooled.ndim == 2 else pooled

    def covariances(self, kind: str, floors: np.ndarray) -> np.ndarray:
        """Return the likeliest covariances, with ``floors`` added to their diagonals."""
        if kind == "tied":
            return self.scatters.sum(axis=0) / self.totals.sum() + np.diag(floors)
        if kind == "full":
            return self.scatters / self.totals[:, None, None] + np.diag(floors)
        variances = self.scatters / self.totals[:, None] + floors
        return variances if kind == "diag" else variances.mean(axis=1)


def moments_of(rows: Rows, kind: str, means: np.ndarray, by: Components | np.ndarray) -> Moments:
    """Sum the rows by their responsibilities, or by labels. The new means are near ``means``."""
    return moments_from(sums_of(rows, kind, means, by), kind, means)


def sums_of(rows: Rows, kind: str, means: np.ndarray, by: Components | np.ndarray) -> Sums:
    """Return the sums about ``means`` behind `moments_of`. Those of several blocks add up."""
    model, labels = (by.for_kernel(), None) if isinstance(by, Components) else (None, by)
    return gaussians.moments(rows, model, labels, means, kind in MATRIX_KINDS)


def moments_from(sums: Sums, kind: str, means: np.ndarray) -> Moments:
    """Turn sums about ``means`` into moments."""
    total, totals, gaps, squares = sums
    if not np.isfinite(squares).all():
        raise ValueError("X's values are so large that their squares overflow. Scale them down.")
    totals = totals + _LEAST_WEIGHT
    shifts = gaps / totals[:, None]
    if kind in MATRIX_KINDS:
        scatters = squares - totals[:, None, None] * (shifts[:, :, None] * shifts[:, None])
    else:
        scatters = np.maximum(squares - gaps * shifts, 0)
    return Moments(total, totals, means + shifts, scatters)
