"""What the classifier and the regressor share: neighbours, and the weight of each."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import CALLABLE, NONE, one_of
from mlcore._core.typing import MatrixLike
from mlcore._kernels.distance.votes import inverse_distances
from mlcore.neighbors._base import NeighborsBase

WEIGHTS = one_of("uniform", "distance") | CALLABLE | NONE


class Voter(NeighborsBase):
    """Predicts from the targets of the k nearest training rows."""

    _rules = NeighborsBase._rules | {"weights": WEIGHTS}
    _takes_negative_weights = True

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[np.ndarray], np.ndarray] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str | Callable[..., float] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_targets(self, y: MatrixLike) -> np.ndarray:
        """Keep the targets, and return y as it was checked."""
        raise NotImplementedError

    def _predict_for(
        self, neighbors: np.ndarray, weights: np.ndarray | None, ks: Sequence[int]
    ) -> np.ndarray:
        """Return the predictions from the first k neighbours, stacked for each k."""
        raise NotImplementedError

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike) -> Self:
        """Keep a copy of X and y, which may have a column for each of several outputs."""
        self._fit_rows(X)
        self._fit_targets(y)
        return self

    def predict(self, X: MatrixLike | None) -> np.ndarray:
        """Predict for each row of X; with None, for each training row from the others."""
        neighbors, weights, _ = self._electorate(X)
        return self._predict_for(neighbors, weights, [neighbors.shape[1]])[0]

    def _electorate(self, X: MatrixLike | None) -> tuple[np.ndarray, np.ndarray | None, np.dtype]:
        queries, dtype = self._check_queries(X)
        distances, neighbors = self._nearest(queries, None, np.float64)
        return neighbors, self._weights_at(distances), dtype

    def _weights_at(self, distances: np.ndarray) -> np.ndarray | None:
        if self.weights is None or self.weights == "uniform":
            return None
        if self.weights == "distance":
            if distances[:, 0].min() < 0:
                raise ValueError('weights="distance" needs a metric that is never negative.')
            return inverse_distances(distances)
        WEIGHTS.check(type(self).__name__, "weights", self.weights)
        assert callable(self.weights)
        weights = np.ascontiguousarray(self.weights(distances), np.float64)
        if weights.shape != distances.shape:
            problem = f"returned shape {weights.shape} for distances of shape {distances.shape}"
        elif not np.isfinite(weights).all():
            problem = "returned NaN or infinity; mind that a distance can be 0"
        elif not self._takes_negative_weights and weights.min() < 0:
            problem = "returned a negative weight, which is no vote"
        elif not weights.sum(axis=1).all():
            problem = "left all neighbors of some sample getting zero weights"
        else:
            return weights
        raise ValueError(f"The weights function {problem}.")
