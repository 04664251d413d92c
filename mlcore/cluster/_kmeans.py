"""k-means by Lloyd's algorithm."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import BOOLEAN, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.typing import MatrixLike
from mlcore.cluster._base import CentreModel
from mlcore.cluster._points import Points


class Clustering(NamedTuple):
    inertia: float
    centres: np.ndarray
    labels: np.ndarray
    n_rounds: int


def lloyd(
    points: Points, centres: np.ndarray, least_shift: float, rounds: Iterable[int]
) -> Clustering:
    """Move each centre to the mean of its rows, until the squared moves sum to ``least_shift``."""
    points.start(centres)
    n_rounds, refilled = 0, False
    for _ in rounds:
        n_rounds += 1
        if not points.assign(centres) and not refilled:
            break
        means, totals = points.means(len(centres))
        if refilled := not totals.all():
            means = _refilled(points, centres, np.flatnonzero(totals == 0))
        shift, centres = np.square(means - centres).sum(), means
        if shift <= least_shift:
            break
    # The labels are those of the centres as they will be stored.
    centres = centres.astype(points.X.dtype).astype(float)
    inertia, labels = points.outcome(centres)
    return Clustering(inertia, centres, labels, n_rounds)


def _refilled(points: Points, centres: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Return the means after giving each empty cluster one of the rows that fit worst."""
    worst = points.farthest(centres, len(empty))[0]
    means, totals = points.means_with(centres, worst, empty[: len(worst)])
    means[totals == 0] = centres[totals == 0]
    return means


class KMeans(CentreModel):
    """Minimises the inertia: the weighted sum of squared distances to the nearest of k centres.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        How to start. A callable takes X, ``n_clusters`` and ``random_state``, and returns centres.
    n_init : "auto" or int, default="auto"
        Starts, of which the best is kept. "auto" is 10 for "random" or a callable, and else 1.
    max_iter : int, default=300
        A limit on the rounds of each start.
    tol : float, default=1e-4
        Stop when the centres' squared moves sum to this share of the columns' mean variance.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or Generator, default=None
    copy_x, algorithm
        They have no effect: X is neither copied nor changed, and the rounds are always Lloyd's.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_

    Examples
    --------
    >>> from mlcore.cluster import KMeans
    >>> model = KMeans(2, init=[[0], [5]]).fit([[1], [2], [8], [9]])
    >>> model.cluster_centers_.tolist(), model.one_hot([[7]]).toarray().tolist()
    ([[1.5], [8.5]], [[0.0, 1.0]])
    """

    _rules = CentreModel._rules | {"copy_x": BOOLEAN, "algorithm": one_of("lloyd", "elkan")}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: str | int = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        random_state: RandomState = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres."""
        points = self._training_points(X, sample_weight)
        start = partial(self._first_centres, points, generator_of(self.random_state))
        return self._fit_points(points, start, self._least_shift(points))

    def _fit_points(self, points: Points, start: Callable[[], Any], least_shift: float) -> Self:
        best = None
        with serial_blas:
            for _ in range(self._n_starts(10)):
                rounds = progress(self, range(self.max_iter), "round")
                found = lloyd(points, start(), least_shift, rounds)
                if best is None or found.inertia < best.inertia * (1 - 1e-12):
                    best = found
        assert best is not None
        self._keep_centres(best.centres, points)
        self.inertia_, _, self.labels_, self.n_iter_ = best
        if self.labels_ is None:  # too many rows to hold
            del self.labels_
        elif (n_used := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({n_used}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return self
