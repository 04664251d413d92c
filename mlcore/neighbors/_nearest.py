"""Neighbour search without targets, and neighbour graphs."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import BOOLEAN, NONE, InvalidParameterError, number, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike, Sparse
from mlcore.metrics._search import Found
from mlcore.neighbors._base import MODE, NeighborsBase

_INCLUDE_SELF = BOOLEAN | one_of("auto")


class NearestNeighbors(NeighborsBase):
    """Exact search for the k nearest rows, or for all rows within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows ``kneighbors`` returns unless told otherwise.
    radius : float, default=1.0
        How far ``radius_neighbors`` looks unless told otherwise.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "screen", "tiles"}, default="auto"
        Changes the speed and never the answer. "auto" probes the data; "brute" is the 8-bit
        "screen" or the float "tiles", whichever suits; both tree names mean a k-d tree. A method
        that does not apply to the metric or to sparse rows gives way to one that does.
    leaf_size : int, default=30
        A hint with no effect: leaves are sized to the CPU's vectors.
    metric : str or callable, default="minkowski"
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming", a
        function of two rows, or "precomputed": then X holds distances to the training rows, and in
        a sparse X only stored entries can be neighbours.
    p : float, default=2
        The power of the "minkowski" metric.
    metric_params : dict, default=None
        Column weights ``w`` for "minkowski", or arguments of a callable metric.
    n_jobs : int, default=None
        Threads; None is every usable core.

    Attributes
    ----------
    effective_metric_, effective_metric_params_
        The metric in use; "minkowski" with p=2 becomes "euclidean", for example.
    n_samples_fit_, n_features_in_, feature_names_in_
        The number of training rows, and the number and names of their columns.

    Examples
    --------
    >>> from mlcore.neighbors import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [6, 8]])
    >>> search.kneighbors([[6, 8]])
    (array([[0., 5.]]), array([[2, 1]]))
    """

    _rules = NeighborsBase._rules | {"radius": number(0, math.inf, "[]") | NONE}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable[..., float] = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Keep a copy of X and index it."""
        self._fit_rows(X)
        return self

    def _within(self, X: MatrixLike | None, radius: Any, by_distance: bool) -> Found:
        queries, dtype = self._check_queries(X)
        n_queries = self.n_samples_fit_ if queries is None else queries.shape[0]
        radii = _radii(self.radius if radius is None else radius, n_queries)
        found = self._search.within(queries, radii, by_distance, thread_count(self.n_jobs))
        return found._replace(distances=found.distances.astype(dtype, copy=False))

    def radius_neighbors(
        self,
        X: MatrixLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Return the distances and numbers of the training rows at most ``radius`` from each query.

        Each is an object array that holds one array per query, in order of row number or, with
        ``sort_results``, nearest first. ``radius`` may also hold one number for each query.
        Without X the queries are the training rows, and none is its own neighbour.
        """
        found = self._within(X, radius, sort_results)
        neighbors = _by_query(found.neighbors, found.starts)
        if not return_distance:
            return neighbors
        return _by_query(found.distances, found.starts), neighbors

    def radius_neighbors_graph(
        self,
        X: MatrixLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Sparse:
        """Return ``radius_neighbors`` as a CSR matrix of ones or, by ``mode``, of distances."""
        MODE.check("radius_neighbors_graph", "mode", mode)
        return self._graph(self._within(X, radius, sort_results), mode)


def _radii(radius: Any, n_queries: int) -> np.ndarray:
    given = np.asarray(radius)
    if (
        given.dtype.kind not in "iuf"
        or given.shape not in ((), (n_queries,))
        or not given.min() >= 0
    ):
        raise InvalidParameterError(
            f"The 'radius' parameter cannot be {radius!r}: use a number >= 0, or one for each of "
            f"the {n_queries} queries."
        )
    radii = np.full(n_queries, given, np.float64)
    if given.dtype == np.float32:  # a distance reported as this may be up to half a step greater
        radii += np.spacing(np.minimum(given, 1e38)).astype(np.float64) / 2
    return radii


def _by_query(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    lines = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(lines, object, len(starts) - 1)


def _search_and_queries(
    X: MatrixLike, include_self: bool | str, mode: str, **parameters: Any
) -> tuple[NearestNeighbors, MatrixLike | None]:
    _INCLUDE_SELF.check("a neighbour graph", "include_self", include_self)
    with_self = mode == "connectivity" if include_self == "auto" else include_self
    return NearestNeighbors(**parameters).fit(X), X if with_self else None


def kneighbors_graph(
    X: MatrixLike,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: str | Callable[..., float] = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Sparse:
    """Return the CSR graph that joins each row of X to its nearest rows.

    ``include_self="auto"`` counts a row as its own neighbour in "connectivity" mode only. The other
    parameters are those of ``NearestNeighbors`` and its ``kneighbors_graph``.
    """
    search, queries = _search_and_queries(
        X, include_self, mode, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    return search.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: MatrixLike,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: str | Callable[..., float] = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Sparse:
    """Return the CSR graph of rows at most ``radius`` apart; see ``kneighbors_graph``."""
    search, queries = _search_and_queries(
        X, include_self, mode, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    return search.radius_neighbors_graph(queries, radius, mode)
