"""Kernel density estimation."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, DICT, NONE, integer, number, one_of
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.density.kernel_sums import BLOCK_ROWS, SHAPES, KernelSums
from mlcore._kernels.distance.panels import Panels
from mlcore.metrics._index import neighbourly_order
from mlcore.metrics._matrices import Formula
from mlcore.metrics._metric import resolve_metric
from mlcore.neighbors._radial import draw_offsets, log_volume
from mlcore.neighbors._spherical import draw_around, log_area, log_sums, unit_vectors

_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf}
_ROUNDING = 1e-14  # a share of a density that its log cannot show
_ORDERED_FROM = 4 * BLOCK_ROWS  # rows; with fewer, too little can be skipped


class KernelDensity(DensityMixin, Estimator):
    """A density that is the weighted mean of a bump on each training row.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        The bumps' width, in X's units. The rules multiply their factor by the root of the columns'
        mean variance.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
        The bumps' shape; the default is "gaussian".
    metric : {"euclidean", "manhattan", "chebyshev", "minkowski", "haversine"}, default="euclidean"
        The density integrates to 1 under each. "haversine" takes latitudes and longitudes, and a
        bandwidth, in radians; its density is over the unit sphere, and sums every pair.
    metric_params : dict, default=None
        The power ``p`` of "minkowski".
    atol, rtol : float, default=0
        How far a density may fall short, absolutely or as a share, to save time.
    algorithm, breadth_first, leaf_size
        Hints with no effect.

    Attributes
    ----------
    bandwidth_ : float

    Examples
    --------
    >>> from mlcore.neighbors import KernelDensity
    >>> KernelDensity().fit([[0]]).score_samples([[0], [100]]).round(3).tolist()
    [-0.919, -5000.919]
    """

    _rules = {
        "bandwidth": number(0) | one_of("scott", "silverman"),
        "algorithm": one_of("auto", "kd_tree", "ball_tree"),
        "kernel": one_of(*SHAPES),
        "metric": one_of(
            *_POWERS, "minkowski", "l1", "l2", "cityblock", "infinity", "p", "haversine"
        ),
        "atol": number(0, math.inf, "[)"),
        "rtol": number(0, math.inf, "[)"),
        "breadth_first": BOOLEAN,
        "leaf_size": integer(1),
        "metric_params": NONE | DICT,
    }

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the rows that have weight."""
        X = check_training(self, X, sparse=False)
        weights = check_sample_weight(sample_weight, len(X))
        self._shape, (self._name, self._p) = self.kernel, self._name_and_power(X.shape[1])
        many = len(X) >= _ORDERED_FROM
        order = neighbourly_order(X, thread_count(None)) if many else np.arange(len(X))
        weights = np.ones(len(X)) if weights is None else weights / weights.max()
        order = order[weights[order] > 0]
        self._rows, self._weights = X.take(order, axis=0), weights[order] / weights.sum()
        given, d, spherical = self.bandwidth, X.shape[1], self._name == "haversine"
        places = self._unit_vectors if spherical else self._rows
        self.bandwidth_ = self._by_rule(places, d) if isinstance(given, str) else given
        if spherical:
            self._log_volume = log_area(self._shape, self.bandwidth_)
        else:
            self._log_volume = log_volume(self._shape, self._p, d) + d * math.log(self.bandwidth_)
        return self

    def _name_and_power(self, n_columns: int) -> tuple[str, float]:
        if self.metric == "haversine":
            if self.metric_params:
                raise ValueError(
                    f"'haversine' takes no metric_params, such as {self.metric_params}."
                )
            return self.metric, 2
        metric = resolve_metric(self.metric, self.metric_params or {}, n_columns)
        p = _POWERS.get(metric.name, metric.p)
        if metric.factors is not None or metric.name == "sqeuclidean" or p < 1:
            raise ValueError(f"metric_params={self.metric_params} may only set a p of 1 or more.")
        return metric.name, p

    def _by_rule(self, places: np.ndarray, d: int) -> float:
        gaps, weights = np.subtract(places, places[0], dtype=float), self._weights
        gaps -= np.einsum("i,ij->j", weights, gaps)
        if not (spread := math.sqrt(np.einsum("i,ij,ij->", weights, gaps, gaps) / d)):
            raise ValueError(
                f"bandwidth={self.bandwidth!r} needs rows that differ, and these (n_samples="
                f"{len(gaps)}) are all equal. Give a number."
            )
        n = 1 / float(np.square(weights).sum())
        factor = 1 if self.bandwidth == "scott" else (d + 2) / 4
        return spread * (n * factor) ** (-1 / (d + 4))

    @cached_property
    def _unit_vectors(self) -> np.ndarray:
        return unit_vectors(self._rows)

    @cached_property
    def _packed(self) -> tuple[Panels, np.ndarray, np.ndarray]:
        rows, n = self._rows.astype(np.float64, copy=False), len(self._rows)
        formula = Formula("sqeuclidean" if self._p == 2 else self._name, self._p)
        starts = np.arange(0, n, BLOCK_ROWS)
        boxes = np.zeros((2, rows.shape[1], len(starts) + 8))  # padded to whole vectors
        boxes[:, :, : len(starts)] = [f.reduceat(rows, starts).T for f in (np.minimum, np.maximum)]
        weights = np.append(self._weights, np.zeros(BLOCK_ROWS))
        return Panels(formula, rows, np.arange(n), thread_count(None)), weights, boxes

    def _log_sums(self, X: np.ndarray) -> np.ndarray:
        if self._name == "haversine":
            kernels = self._unit_vectors, self._weights, self._shape, self.bandwidth_
            return log_sums(unit_vectors(X), *kernels)
        n_threads = thread_count(None)
        many = min(len(X), len(self._rows)) >= _ORDERED_FROM
        return KernelSums(*self._packed, self._shape, self.bandwidth_).logs_at(
            X.astype(np.float64, copy=False),
            neighbourly_order(X, n_threads) if many else np.arange(len(X)),
            max(self.rtol, _ROUNDING),
            math.log(self.atol) + self._log_volume if self.atol else -math.inf,
            n_threads,
        )

    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Return each row's log density."""
        X = check_query(self, X, sparse=False)
        logs = self._log_sums(X) - self._log_volume
        return logs.astype(np.result_type(X, self._rows), copy=False)

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Return the sum of the rows' log densities."""
        return float(self.score_samples(X).sum(dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> np.ndarray:
        """Return rows drawn from the density."""
        check_is_fitted(self)
        integer(0).check("sample", "n_samples", n_samples)
        generator = generator_of(random_state)
        chosen = generator.choice(len(self._rows), n_samples, p=self._weights)
        if self._name == "haversine":
            rows = draw_around(self._unit_vectors[chosen], self._shape, self.bandwidth_, generator)
        else:
            offsets = draw_offsets(self._shape, self._p, n_samples, self._rows.shape[1], generator)
            rows = self._rows[chosen] + self.bandwidth_ * offsets
        return rows.astype(self._rows.dtype, copy=False)
