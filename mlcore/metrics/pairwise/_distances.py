"""Distance matrices, and each row's nearest row of another table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlcore._core.parameters import BOOLEAN, DICT, N_JOBS, NONE, Rule, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore.metrics._matrices import call_on_pairs, distance_matrix
from mlcore.metrics._metric import METRIC, Metric, resolve_metric
from mlcore.metrics._search import NeighborSearch
from mlcore.metrics.pairwise._inputs import check_items, check_pair, check_precomputed

_AXIS = Rule(lambda value: value in (0, 1), "0 or 1")
_FINITE = BOOLEAN | one_of("allow-nan")
_INDEX_QUERIES = 200  # fewer do not repay building an index


def pairwise_distances(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    metric: str | Callable[..., float] = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | str = True,
    **kwds: Any,
) -> np.ndarray:
    """Return the distance from every row of X to every row of Y.

    Equal rows are at distance exactly 0, and an offset in the columns costs no accuracy.

    Parameters
    ----------
    X, Y : array-like or sparse matrix
        Rows with the same columns. Y defaults to X.
    metric : str or callable, default="euclidean"
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming",
        "precomputed" (X is returned), or a function of two rows, which need not be numbers.
    n_jobs : int, default=None
        Threads; None is every usable core.
    ensure_all_finite : bool or "allow-nan", default=True
        Relaxes the check of X and Y for a callable or precomputed metric.
    **kwds
        ``p`` and the column weights ``w`` for "minkowski", or arguments of the callable.

    Returns
    -------
    ndarray of shape (len(X), len(Y))
        float32 if both inputs are, and otherwise float64.

    Examples
    --------
    >>> from mlcore.metrics import pairwise_distances
    >>> pairwise_distances([[1.7e9, 0], [1.7e9 + 3, 4]])
    array([[0., 5.], [5., 0.]])
    """
    METRIC.check("pairwise_distances", "metric", metric)
    N_JOBS.check("pairwise_distances", "n_jobs", n_jobs)
    _FINITE.check("pairwise_distances", "ensure_all_finite", ensure_all_finite)
    if metric == "precomputed":
        return check_precomputed(X, Y, distances=True, finite=ensure_all_finite)
    if callable(metric):
        return call_on_pairs(partial(metric, **kwds), *check_items(X, Y, ensure_all_finite))
    if metric in ("euclidean", "l2") and set(kwds) & {"X_norm_squared", "Y_norm_squared"}:
        return euclidean_distances(X, Y, **kwds)
    A, B = check_pair(X, Y)
    return distance_matrix(resolve_metric(metric, kwds, A.shape[1]), A, B, thread_count(n_jobs))


def euclidean_distances(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    *,
    Y_norm_squared: MatrixLike | None = None,
    squared: bool = False,
    X_norm_squared: MatrixLike | None = None,
) -> np.ndarray:
    """Return Euclidean distances, or their squares; see ``pairwise_distances``.

    Squared norms are a shortcut that this method has no use for, so only their size is checked.
    """
    BOOLEAN.check("euclidean_distances", "squared", squared)
    A, B = check_pair(X, Y)
    for name, rows, norms in (("X", A, X_norm_squared), ("Y", B, Y_norm_squared)):
        if norms is not None and np.size(norms) != rows.shape[0]:
            raise ValueError(
                f"Incompatible dimensions for {name} of shape {rows.shape} and "
                f"{name}_norm_squared of shape {np.shape(norms)}."
            )
    metric = Metric("sqeuclidean" if squared else "euclidean")
    return distance_matrix(metric, A, B, thread_count(None))


def manhattan_distances(X: MatrixLike, Y: MatrixLike | None = None) -> np.ndarray:
    """Return sums of absolute differences; see ``pairwise_distances``."""
    return pairwise_distances(X, Y, "manhattan")


def cosine_distances(X: MatrixLike, Y: MatrixLike | None = None) -> np.ndarray:
    """Return 1 - cos(angle); a zero row is 0 from another and 1 from the rest."""
    return pairwise_distances(X, Y, "cosine")


def pairwise_distances_argmin_min(
    X: MatrixLike,
    Y: MatrixLike,
    *,
    axis: int = 1,
    metric: str | Callable[..., float] = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each row of X, the number of the nearest row of Y and its distance.

    The matrix is never formed, and ties go to the lower number. With ``axis=0`` X and Y change
    roles. ``metric`` and ``metric_kwargs`` are as in ``pairwise_distances``.

    Examples
    --------
    >>> from mlcore.metrics import pairwise_distances_argmin_min
    >>> pairwise_distances_argmin_min([[0], [9]], [[1], [5], [7]])
    (array([0, 2]), array([1., 2.]))
    """
    owner = "pairwise_distances_argmin_min"
    METRIC.check(owner, "metric", metric)
    _AXIS.check(owner, "axis", axis)
    (DICT | NONE).check(owner, "metric_kwargs", metric_kwargs)
    if metric == "precomputed":
        given = check_precomputed(X, Y, distances=True)
        return given.argmin(axis=axis), given.min(axis=axis)
    queries, rows = check_pair(X, Y)[:: 1 if axis else -1]
    resolved = resolve_metric(metric, metric_kwargs or {}, rows.shape[1])
    origin, n_threads = resolved.origin_of(rows), thread_count(None)
    algorithm = "auto" if queries.shape[0] >= _INDEX_QUERIES else "tiles"
    search = NeighborSearch(resolved.weigh(rows, origin), resolved, origin, algorithm, n_threads)
    distances, neighbors = search.nearest(queries, 1, n_threads, rows.dtype)
    return neighbors.ravel(), distances.ravel()


def pairwise_distances_argmin(
    X: MatrixLike,
    Y: MatrixLike,
    *,
    axis: int = 1,
    metric: str | Callable[..., float] = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
) -> np.ndarray:
    """Return the row numbers of ``pairwise_distances_argmin_min``."""
    return pairwise_distances_argmin_min(
        X, Y, axis=axis, metric=metric, metric_kwargs=metric_kwargs
    )[0]
