"""What every neighbours estimator does: keep the rows, and find the k nearest."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative

from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import DICT, N_JOBS, NONE, integer, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike, Sparse
from mlcore.metrics._index import ALGORITHM
from mlcore.metrics._metric import METRIC, POWER, Metric, resolve_metric
from mlcore.metrics._search import Found, NeighborSearch

N_NEIGHBORS = integer(1)
MODE = one_of("connectivity", "distance")


class NeighborsBase(Estimator):
    """Holds one copy of the training rows; the index over them is a cache."""

    n_neighbors: Any
    algorithm: str
    leaf_size: int
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    _rules = {
        "n_neighbors": N_NEIGHBORS | NONE,
        "algorithm": ALGORITHM,
        "leaf_size": integer(1),
        "metric": METRIC,
        "p": POWER | NONE,
        "metric_params": DICT | NONE,
        "n_jobs": N_JOBS,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _fit_rows(self, X: MatrixLike) -> None:
        rows = check_training(self, X, copy=True)
        if self.metric == "precomputed":
            if rows.shape[0] != rows.shape[1]:
                raise ValueError(f"Precomputed matrix must be square, and X is {rows.shape}.")
            check_non_negative(rows, "precomputed distance matrix.")
        self._set_effective_metric()
        metric = self._metric()
        self.n_samples_fit_ = rows.shape[0]
        self._origin = metric.origin_of(rows)
        self._rows = metric.weigh(rows, self._origin)
        self._search  # noqa: B018 (made now, so that a query changes no attribute)

    def _set_effective_metric(self) -> None:
        self.effective_metric_ = self.metric
        self.effective_metric_params_ = parameters = dict(self.metric_params or {})
        if self.metric not in ("minkowski", "p"):
            return
        if "p" in parameters and self.p not in (None, parameters["p"]):
            warnings.warn(
                f"Parameter p is found in metric_params, so p={self.p} is not used.",
                SyntaxWarning,
                stacklevel=5,
            )
        parameters.setdefault("p", self.p)
        metric = self._metric()
        if metric.name != "minkowski" and metric.factors is None:
            self.effective_metric_, self.effective_metric_params_ = metric.name, {}
        else:
            weights = parameters.get("w")
            parameters["w"] = None if weights is None else np.array(weights, np.float64)

    def _metric(self) -> Metric:
        return resolve_metric(
            self.effective_metric_, self.effective_metric_params_, self.n_features_in_
        )

    @cached_property
    def _search(self) -> NeighborSearch:
        return NeighborSearch(
            self._rows, self._metric(), self._origin, self.algorithm, thread_count(self.n_jobs)
        )

    def _check_queries(self, X: MatrixLike | None) -> tuple[Matrix | None, np.dtype]:
        """Return the queries, and the dtype of what is reported about them."""
        if X is None:
            check_is_fitted(self)
            return None, self._rows.dtype
        queries = check_query(self, X)
        if self.effective_metric_ == "precomputed":
            check_non_negative(queries, "precomputed distance matrix.")
        return queries, queries.dtype if queries.dtype == self._rows.dtype else np.dtype(float)

    def _default_k(self) -> int:
        return self.n_neighbors

    def _nearest(
        self, queries: Matrix | None, k: int | None, dtype: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        k = self._default_k() if k is None else k
        N_NEIGHBORS.check(type(self).__name__, "n_neighbors", k)
        if k > self.n_samples_fit_ - (queries is None):
            raise ValueError(
                f"Expected n_neighbors {'<' if queries is None else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}. Ask for fewer "
                "neighbours, or fit on more rows."
            )
        return self._search.nearest(queries, int(k), thread_count(self.n_jobs), dtype)

    def kneighbors(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Return the distances and numbers of each query's nearest training rows.

        Both have shape (queries, n_neighbors), nearest first; ties go to the lower number. Without
        X the queries are the training rows, and none is its own neighbour.
        """
        queries, dtype = self._check_queries(X)
        distances, neighbors = self._nearest(queries, n_neighbors, dtype)
        return (distances, neighbors) if return_distance else neighbors

    def kneighbors_graph(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
    ) -> Sparse:
        """Return ``kneighbors`` as a CSR matrix of ones or, with mode="distance", of distances."""
        MODE.check("kneighbors_graph", "mode", mode)
        distances, neighbors = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, neighbors.size + 1, neighbors.shape[1])
        return self._graph(Found(distances.ravel(), neighbors.ravel(), starts), mode)

    def _graph(self, found: Found, mode: str) -> Sparse:
        values = found.distances if mode == "distance" else np.ones(len(found.neighbors))
        shape = (len(found.starts) - 1, self.n_samples_fit_)
        graph = sp.csr_matrix((values, found.neighbors, found.starts), shape)
        return sp.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph
