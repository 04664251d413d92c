"""Isomap (Tenenbaum, de Silva and Langford, 2000): classical scaling of distances along a graph."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy import linalg
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.utils.validation import check_is_fitted

from mlcore._core.blas import blas_for
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.memory import require_memory
from mlcore._core.parameters import NONE, integer, number, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._kernels.manifold.geodesics import fill_geodesics
from mlcore.manifold._base import Embedding
from mlcore.metrics._index import ALGORITHM
from mlcore.neighbors import NearestNeighbors

Edges = tuple[np.ndarray, ...]  # lengths, and the rows at each end

_BLOCK_VALUES = 2**15  # of path lengths, which stay in the cache
_DENSE_ORDER = 200  # up to which all eigenvectors cost no more than a few


def _two_way_graph(edges: Edges, n: int) -> sp.csr_array:
    """An edge of length 0 is stored, and counts."""
    lengths, starts, ends = edges
    cells, first = np.unique(np.r_[starts * n + ends, ends * n + starts], return_index=True)
    indices, bounds = (cells % n).astype(np.int32), cells.searchsorted(np.arange(n + 1) * n)
    return sp.csr_array((np.tile(lengths, 2)[first], indices, bounds.astype(np.int32)), (n, n))


class Isomap(Embedding):
    """Unrolls a curved surface, by keeping the lengths of the shortest paths through neighbours.

    A fit holds two matrices of rows by rows: 16 bytes a pair, or 6.4 GB for 20,000 rows.

    Parameters
    ----------
    n_neighbors : int or None, default=5
    radius : float or None, default=None
        What counts as a neighbour; give exactly one.
    n_components : int, default=2
    tol, max_iter
        Of the Lanczos iteration that finds the coordinates.
    metric, p, metric_params, neighbors_algorithm, n_jobs
        As in ``NearestNeighbors``.
    eigen_solver, path_method
        Hints with no effect.

    Attributes
    ----------
    embedding_
    dist_matrix_ : ndarray
        The shortest paths between the training rows.
    nbrs_ : NearestNeighbors

    Examples
    --------
    >>> from mlcore.manifold import Isomap
    >>> corner = [[0, 3], [0, 1], [0, 0], [1.5, 0]]
    >>> Isomap(n_neighbors=1, n_components=1).fit_transform(corner).round(3).ravel().tolist()
    [2.375, 0.375, -0.625, -2.125]
    """

    _rules = Embedding._rules | {
        "n_neighbors": NONE | integer(1),
        "radius": NONE | number(0, math.inf, "[]"),
        "n_components": integer(1),
        "eigen_solver": one_of("auto", "arpack", "dense"),
        "tol": number(0, math.inf, "[)"),
        "max_iter": NONE | integer(1),
        "path_method": one_of("auto", "FW", "D"),
        "neighbors_algorithm": ALGORITHM,
        "p": number(1, math.inf, "[]"),
    }

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
        metric: str | Callable[..., float] = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Embed the rows."""
        if (self.n_neighbors is None) == (self.radius is None):
            raise ValueError(
                f"Give exactly one of n_neighbors and radius, and None for the other; they are "
                f"{self.n_neighbors} and {self.radius}."
            )
        X = check_training(self, X)
        if (n := X.shape[0]) < 2:
            raise ValueError("Isomap needs at least 2 rows, and X has 1 sample.")
        require_memory(16.0 * n * n, f"The paths between {n:,} rows", "Fit a sample, or use TSNE.")
        self.nbrs_ = self._finder().fit(X)
        distances = np.empty((n, n))
        fill_geodesics(self._connected_graph(X), distances, thread_count(self.n_jobs))
        with blas_for(n):
            self._scale(distances, X.dtype)
        self.dist_matrix_ = distances.astype(X.dtype, copy=False)
        return self

    def _finder(self) -> NearestNeighbors:
        names = ("n_neighbors", "radius", "metric", "p", "metric_params", "n_jobs")
        shared = {name: getattr(self, name) for name in names}
        return NearestNeighbors(algorithm=self.neighbors_algorithm, **shared)

    def _neighbours(self, X: Matrix | None) -> Any:
        if self.nbrs_.n_neighbors is None:
            return self.nbrs_.radius_neighbors_graph(X, mode="distance")
        return self.nbrs_.kneighbors_graph(X, mode="distance")

    def _connected_graph(self, X: Matrix) -> sp.csr_array:
        found, n = self._neighbours(None), X.shape[0]
        starts = np.repeat(np.arange(n), np.diff(found.indptr))
        edges = found.data.astype(float), starts, found.indices.astype(np.intp)
        n_parts, parts = connected_components(graph := _two_way_graph(edges, n), directed=False)
        if n_parts == 1:
            return graph
        problem = f"The number of connected components of the neighbors graph is {n_parts} > 1."
        if self.metric == "precomputed" and sp.issparse(X):
            raise RuntimeError(f"{problem} Precompute more neighbours, or pass all the distances.")
        warnings.warn(
            f"{problem} Each pair of them is joined by its shortest edge, which may distort the "
            "map. Raise n_neighbors or radius.",
            stacklevel=4,
        )
        bridges = [self._bridges(X, parts, part) for part in range(n_parts - 1)]
        return _two_way_graph(tuple(map(np.concatenate, zip(edges, *bridges, strict=True))), n)

    def _bridges(self, X: Matrix, parts: np.ndarray, part: int) -> Edges:
        """Return the shortest edge from one part to each later one."""
        inside, outside = np.flatnonzero(parts == part), np.flatnonzero(parts > part)
        own, others = X[inside], X[outside]
        if self.metric == "precomputed":
            own, others = own[:, inside], others[:, inside]
        lengths, nearest = (a[:, 0] for a in self._finder().fit(own).kneighbors(others, 1))
        order = np.lexsort((lengths, parts[outside]))
        best = order[np.unique(parts[outside][order], return_index=True)[1]]
        return lengths[best], outside[best], inside[nearest[best]]

    def _scale(self, distances: np.ndarray, dtype: np.dtype) -> None:
        """Find the points whose dot products are nearest to those that the distances imply."""
        n, k = len(distances), min(self.n_components, len(distances))
        products = np.square(distances)
        self._mean_squares = means = products.mean(axis=0)
        products -= means
        products -= (means - means.mean())[:, None]  # now -2 times the products
        if n <= max(_DENSE_ORDER, 10 * k) or not means.any():
            values, vectors = linalg.eigh(products, subset_by_index=(0, k - 1))
        else:
            start = np.random.default_rng(0).uniform(-1, 1, n)
            # The symmetric product reads half of the matrix.
            halved = LinearOperator((n, n), partial(linalg.blas.dsymv, 1, products.T), dtype=float)
            values, vectors = eigsh(
                halved, k, which="SA", v0=start, tol=self.tol, maxiter=self.max_iter
            )
        values = np.where(values < 1e-12 * values[0], -values / 2, 0)
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)])
        self.embedding_ = (vectors * np.sqrt(values)).astype(dtype, order="C")
        self._axes = vectors * (values > 0) / np.sqrt(np.where(values > 0, values, 1))
        self._error = math.sqrt(max(0, np.vdot(products, products) / 4 - values @ values)) / n

    def reconstruction_error(self) -> float:
        """Return the norm of what the embedding misses of the dot products, over the rows."""
        check_is_fitted(self)
        return self._error

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Place rows by their shortest paths, through their neighbours, to the training rows."""
        X = check_query(self, X)
        graph, places = self._neighbours(X), np.empty((X.shape[0], self._n_features_out), X.dtype)
        starts, counts = graph.indptr[:-1], np.diff(graph.indptr)
        if not counts.all():
            raise ValueError(
                f"Row {counts.argmin()} has no training row within radius={self.radius}. Raise it."
            )
        step = max(1, _BLOCK_VALUES // len(self.dist_matrix_))
        for rows in (slice(at, at + step) for at in range(0, len(places), step)):
            shortest = np.inf
            for rank in range(counts[rows].max()):  # a row with fewer neighbours repeats its last
                edges = starts[rows] + np.minimum(rank, counts[rows] - 1)
                paths = self.dist_matrix_[graph.indices[edges]] + graph.data[edges, None]
                shortest = np.minimum(shortest, paths, out=paths)
            products = (self._mean_squares - np.square(shortest, dtype=float)) / 2
            places[rows] = (products - products.mean(axis=1, keepdims=True)) @ self._axes
        return places
