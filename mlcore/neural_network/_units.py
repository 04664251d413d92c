"""Networks train on standardised values, and report their weights in the caller's units."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, Sparse
from mlcore._kernels.density import class_sums


class Units(NamedTuple):
    """A value is ``centre + scale * z``."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def plain(cls, width: int) -> Units:
        """Return units that change nothing."""
        return cls(np.zeros(width), np.ones(width))


def column_units(X: Matrix, weights: np.ndarray | None) -> Units:
    """Return means and standard deviations; for sparse X, zeros and the largest sizes."""
    if sp.issparse(X):
        largest = np.zeros(X.shape[1], X.dtype)
        live: Sparse = X if weights is None or weights.all() else X[weights > 0]
        np.maximum.at(largest, live.indices, abs(live.data))
        return Units(np.zeros(X.shape[1]), largest.astype(np.float64))
    origin = X[None, 0 if weights is None else weights.argmax()].astype(np.float64)
    labels, total = np.zeros(len(X), np.int32), len(X) if weights is None else weights.sum()
    gaps, squares = class_sums.moments(X, labels, weights, origin, thread_count(None))
    if not np.isfinite(squares).all():
        raise ValueError("The values are too large to square. Divide them by a constant.")
    mean = (origin + gaps / total)[0].astype(X.dtype).astype(np.float64)
    return Units(mean, np.sqrt(np.maximum(squares[0] / total - (gaps[0] / total) ** 2, 0)))


def pooled(earlier: Units, X: Matrix, weights: np.ndarray | None, n_earlier: int) -> Units:
    """Return the ``column_units`` of X together with the rows that gave the ``earlier`` ones."""
    new = column_units(X, weights)
    if sp.issparse(X):
        return new._replace(scale=np.maximum(earlier.scale, new.scale))
    n_new = len(X) if weights is None else np.count_nonzero(weights)
    share, gap = n_new / (n_earlier + n_new), new.centre - earlier.centre
    variance = (1 - share) * (earlier.scale**2 + share * gap**2) + share * new.scale**2
    centre = (earlier.centre + share * gap).astype(X.dtype)
    return Units(centre.astype(np.float64), np.sqrt(variance))


def usable(units: Units, *, common: bool = False) -> Units:
    """Give constant columns a scale; with ``common``, give all columns the same one."""
    if common:
        return Units(units.centre, np.full_like(units.scale, np.mean(units.scale**2) ** 0.5 or 1))
    stand_in = np.where(units.centre, abs(units.centre), 1)
    return Units(units.centre, np.where(units.scale > 0, units.scale, stand_in))


def standardised(
    coef: np.ndarray, intercept: np.ndarray, inputs: Units | None, outputs: Units | None
) -> np.ndarray:
    """Return the weights, biases last, that do the same between standardised values."""
    weights = np.vstack([coef, intercept], dtype=np.float64)
    if inputs is not None:
        weights[-1] += inputs.centre @ weights[:-1]
        weights[:-1] *= inputs.scale[:, None]
    if outputs is not None:
        weights[-1] -= outputs.centre
        weights /= outputs.scale
    return weights


def in_units(
    weights: np.ndarray, inputs: Units | None, outputs: Units | None, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """Undo ``standardised``. The biases make up for the rounding of the other weights."""
    exact = weights.astype(np.float64)
    if outputs is not None:
        exact *= outputs.scale
        exact[-1] += outputs.centre
    if inputs is not None:
        exact[:-1] /= inputs.scale[:, None]
    coef = exact[:-1].astype(dtype, copy=False)
    return coef, (exact[-1] - (0 if inputs is None else inputs.centre @ coef)).astype(dtype)
