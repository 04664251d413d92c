"""Regression by the mean of the nearest rows' targets."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import RegressorMixin

from mlcore._core.memory import empty_result
from mlcore._core.targets import check_targets
from mlcore._core.typing import MatrixLike
from mlcore._kernels.distance.votes import fill_means
from mlcore.neighbors._voter import Voter


class KNeighborsRegressor(RegressorMixin, Voter):
    """Predicts the weighted mean of the k nearest rows' targets, which may be vectors.

    Parameters
    ----------
    n_neighbors, weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in ``KNeighborsClassifier``.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in ``NearestNeighbors``.

    Examples
    --------
    >>> from mlcore.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[1.5]])
    array([0.5])
    """

    def _fit_targets(self, y: MatrixLike) -> np.ndarray:
        self._targets = check_targets(self, y, self.n_samples_fit_, several=True)
        return self._targets

    def _predict_for(
        self, neighbors: np.ndarray, weights: np.ndarray | None, ks: Sequence[int]
    ) -> np.ndarray:
        targets = self._targets.reshape(self.n_samples_fit_, -1)
        means = empty_result((len(ks), len(neighbors), targets.shape[1]), targets.dtype)
        fill_means(neighbors, weights, targets, ks, means)
        return means if self._targets.ndim == 2 else means[..., 0]
