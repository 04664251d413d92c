"""What both k-means estimators share: their starts, and all that follows from the centres."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.memory import empty_result, require_memory
from mlcore._core.parameters import ARRAY, CALLABLE, VERBOSE, integer, number, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike, Sparse
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.cluster.assignment import Assignment, Centres
from mlcore.cluster._points import (
    Points,
    SparsePoints,
    packed,
    points_of,
    sparse_distances,
    without_empty_columns,
)
from mlcore.cluster._seeding import plus_plus
from mlcore.metrics._index import euclidean_frame
from mlcore.metrics._matrices import Formula, evaluate

_DISTANCES = Formula("euclidean")


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A row belongs to the nearest of ``cluster_centers_``; a tie goes to the first."""

    n_clusters: int
    init: Any
    n_init: str | int
    tol: float
    random_state: RandomState
    cluster_centers_: np.ndarray

    _rules = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | CALLABLE | ARRAY,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
        "tol": number(0, math.inf, "[)"),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _training_points(self, X: MatrixLike, sample_weight: ArrayLike | None) -> Points:
        X = check_training(self, X)
        weights = check_sample_weight(sample_weight, X.shape[0])
        n = X.shape[0] if weights is None else np.count_nonzero(weights)
        if n < self.n_clusters:
            raise ValueError(
                f"n_samples={n} should be >= n_clusters={self.n_clusters}: there are too few rows "
                "with any weight. Ask for fewer clusters."
            )
        require_memory(40.0 * self.n_clusters * X.shape[1], "The centres", "Use fewer clusters.")
        points = points_of(X, weights, thread_count(None))
        return without_empty_columns(points) if isinstance(self.init, str) else points

    def _n_starts(self, n_random: int) -> int:
        if isinstance(self.init, str) or callable(self.init):
            if isinstance(self.n_init, str):
                return 1 if self.init == "k-means++" else n_random
            return self.n_init
        if self.n_init not in ("auto", 1):
            warnings.warn(
                f"Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=5,
            )
        return 1

    def _first_centres(self, points: Points, generator: np.random.Generator) -> np.ndarray:
        k, given = self.n_clusters, self.init
        if isinstance(given, str) and given == "k-means++":
            return points.rows(plus_plus(points, k, generator))
        if isinstance(given, str):
            weights = points.weights
            shares = None if weights is None else weights / weights.sum()
            return points.rows(generator.choice(points.X.shape[0], k, False, shares))
        if callable(given):
            given = given(points.X, k, random_state=np.random.RandomState(generator.bit_generator))
        centres = check_matrix(given, "init", sparse=False).astype(np.float64)
        if centres.shape != (k, points.X.shape[1]):
            what = "clusters" if len(centres) != k else "features of the data"
            raise ValueError(
                f"The shape of the initial centers {centres.shape} does not match the number of "
                f"{what} {k if len(centres) != k else points.X.shape[1]}."
            )
        return centres

    def _least_shift(self, points: Points) -> float:
        """Return ``tol`` times the mean variance of the columns."""
        if not self.tol:
            return 0
        mean, total = points.means(1, np.zeros(points.X.shape[0], np.int32))
        squares = points.weighted(points.nearest(mean)[1]).sum()
        return self.tol * squares / (total[0] * self.n_features_in_)

    def _keep_centres(self, centres: np.ndarray, points: Points) -> np.ndarray:
        """Store the centres with all the caller's columns, and return them so in float64."""
        whole = np.zeros((len(centres), self.n_features_in_))
        whole[:, points.columns], self._n_features_out = centres, len(centres)
        self.cluster_centers_ = whole.astype(points.X.dtype)
        if isinstance(points.X, np.ndarray):
            self._packed  # noqa: B018 (built now, so that predicting changes nothing)
        return whole

    @cached_property
    def _packed(self) -> tuple[bytes, Centres]:
        centres = check_matrix(self.cluster_centers_, "cluster_centers_").astype(np.float64)
        if centres.shape[1] != self.n_features_in_:
            raise ValueError(f"cluster_centers_ must have {self.n_features_in_} columns.")
        return self.cluster_centers_.tobytes(), packed(centres, euclidean_frame(centres))

    def _nearest(self, X: Matrix, squares: np.ndarray | None = None) -> np.ndarray:
        if not isinstance(X, np.ndarray):
            points = SparsePoints(X, None, thread_count(None))
            points.start(self.cluster_centers_)
            points.assign(np.ascontiguousarray(self.cluster_centers_, np.float64), squares)
            return points.labels
        if self._packed[0] != self.cluster_centers_.tobytes():  # users reorder and edit centres
            self.__dict__.pop("_packed", None)
        assignment = Assignment(X, 1 if len(X) == 1 else thread_count(None))
        assignment.assign(self._packed[1], squares)
        if assignment.far:
            check_matrix(X, estimator=self)
        return assignment.labels

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the number of each row's nearest centre."""
        return self._nearest(check_query(self, X, finite=type(X) is not np.ndarray))

    def one_hot(self, X: MatrixLike) -> Sparse:
        """Return a CSR array with a column for each centre, and a 1 at each row's nearest."""
        X = check_query(self, X)
        n, k = X.shape[0], len(self.cluster_centers_)
        return sp.csr_array((np.ones(n, X.dtype), self._nearest(X), np.arange(n + 1)), (n, k))

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return each row's distance to each centre."""
        X = check_query(self, X)
        dtype, n_threads = np.result_type(X.dtype, self.cluster_centers_), thread_count(None)
        if isinstance(X, np.ndarray):
            centres = np.ascontiguousarray(self.cluster_centers_, dtype)
            return evaluate(_DISTANCES, X.astype(dtype, copy=False), centres, n_threads)
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)
        distances = empty_result((X.shape[0], len(centres)), dtype)
        for rows, found in sparse_distances(_DISTANCES, X, centres, n_threads):
            distances[rows] = found
        return distances

    def score(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return minus the inertia of X."""
        X = check_query(self, X)
        weights, squares = check_sample_weight(sample_weight, X.shape[0]), np.empty(X.shape[0])
        self._nearest(X, squares)
        return -float((squares if weights is None else squares * weights).sum())

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return the rows' labels."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return the rows' distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)
