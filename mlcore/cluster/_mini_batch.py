"""k-means by minibatches (Sculley, 2010): a centre is the mean of all the rows it has ever won."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query
from mlcore._core.parameters import BOOLEAN, NONE, integer, number
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState, seed_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.cluster._base import CentreModel
from mlcore.cluster._points import Points, points_of

_ROWS_PER_REVIEW = 10  # for each centre, between two looks for starved ones


def _sampler(points: Points, generator: np.random.Generator) -> Callable[[int], Points]:
    """Return what draws rows in proportion to their weights; the drawn rows have none."""
    n, bounds = points.X.shape[0], None if points.weights is None else points.weights.cumsum()

    def sample(size: int) -> Points:
        spots = generator.random(size)
        if bounds is None:
            return points.part((spots * n).astype(np.intp), None)
        return points.part(bounds.searchsorted(spots * bounds[-1], "right"), None)

    return sample


class MiniBatchKMeans(CentreModel):
    """Approximates ``KMeans`` from random batches of rows, or from a stream of them.

    Parameters
    ----------
    n_clusters, init, verbose, random_state
        As in ``KMeans``.
    max_iter : int, default=100
        A limit on the passes over X.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        Label all the rows at the end. Otherwise ``inertia_`` is an estimate.
    tol : float, default=0.0
        As in ``KMeans``, for one batch's moves.
    max_no_improvement : int or None, default=10
        Stop after this many batches that do not lower the smoothed inertia.
    init_size : int, default=None
        The rows that a start is drawn from and judged on; None is three batches.
    n_init : "auto" or int, default="auto"
        Starts, of which the best is run. "auto" is 3 for "random" or a callable, and else 1.
    reassignment_ratio : float, default=0.01
        A centre that has won less than this share of what the largest has is moved to a random row.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
    n_iter_, n_steps_ : the passes and the batches taken

    Examples
    --------
    >>> from mlcore.cluster import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [5]]).partial_fit([[1], [8]]).partial_fit([[2], [9]])
    >>> model.cluster_centers_.tolist()
    [[1.5], [8.5]]
    """

    n_steps_: int
    _centres: np.ndarray  # in float64

    _rules = CentreModel._rules | {
        "batch_size": integer(1),
        "compute_labels": BOOLEAN,
        "max_no_improvement": NONE | integer(0),
        "init_size": NONE | integer(1),
        "reassignment_ratio": number(0, math.inf, "[)"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: bool | int = 0,
        compute_labels: bool = True,
        random_state: RandomState = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: str | int = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres."""
        points = self._training_points(X, sample_weight)
        n = points.X.shape[0] if points.weights is None else int(np.count_nonzero(points.weights))
        size, least_shift = min(self.batch_size, n), self._least_shift(points)
        generator = self._begin(points, self._n_starts(3))
        sample, smoothed, least, n_stale = _sampler(points, generator), 0.0, math.inf, 0
        for step in progress(self, range(self.max_iter * n // size), "batch"):
            inertia, shift = self._step(sample(size), generator)
            smoothed += (inertia / size - smoothed) * (
                1 if step < 2 else min(1, 2 * size / (n + 1))
            )
            if step:  # the first batch measured the start alone
                least, n_stale = min(least, smoothed), 0 if smoothed < least else n_stale + 1
                patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
                if n_stale >= patience or (least_shift and shift <= least_shift):
                    break
        self.n_iter_ = math.ceil(self.n_steps_ * size / n)
        self._finish(points)
        if not self.compute_labels:
            self.inertia_ = smoothed * (n if points.weights is None else points.weights.sum())
        return self

    @atomic_fit
    def partial_fit(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take X as one more batch."""
        if hasattr(self, "cluster_centers_"):
            X = check_query(self, X)
            points = points_of(
                X, check_sample_weight(sample_weight, X.shape[0]), thread_count(None)
            )
            if not np.array_equal(self._centres.astype(X.dtype), self.cluster_centers_):
                self._centres = np.array(self.cluster_centers_, np.float64)
        else:
            points = self._training_points(X, sample_weight)
            self._begin(points, 1)
        self._step(points, np.random.default_rng([self._seed, self.n_steps_]))
        self._finish(points)
        return self

    def _begin(self, points: Points, n_starts: int) -> np.random.Generator:
        self._seed, k = seed_of(self.random_state), self.n_clusters
        generator, size = np.random.default_rng(self._seed), self.init_size or 3 * self.batch_size
        if self.init_size and size < k:
            message = f"init_size={size} should be larger than n_clusters={k}. Using {3 * k}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        size = 3 * k if size < k else size
        part = points if size >= points.X.shape[0] else _sampler(points, generator)(size)
        with serial_blas:
            starts = [self._first_centres(part, generator) for _ in range(n_starts)]
        self._centres = min(
            starts, key=lambda centres: part.weighted(part.nearest(centres)[1]).sum()
        )
        self._totals, self._unreviewed, self.n_steps_ = np.zeros(k), 0, 0
        return generator

    def _step(self, batch: Points, generator: np.random.Generator) -> tuple[float, float]:
        """Return the batch's inertia before the step, and the centres' squared moves."""
        before = self._centres
        labels, squares = batch.nearest(before)
        means, won = batch.means(len(before), labels)
        self._totals = totals = self._totals + won
        self._centres = before + (means - before) * (won / np.where(won > 0, totals, 1))[:, None]
        self.n_steps_, self._unreviewed = self.n_steps_ + 1, self._unreviewed + len(labels)
        if not totals.all() or self._unreviewed >= _ROWS_PER_REVIEW * len(before):
            self._unreviewed = 0
            self._move_starved(batch, generator)
        return batch.weighted(squares).sum(), np.square(self._centres - before).sum()

    def _move_starved(self, batch: Points, generator: np.random.Generator) -> None:
        totals, live = self._totals, np.flatnonzero(batch.weighted(np.ones(batch.X.shape[0])))
        n = int(np.sum(totals < min(1, self.reassignment_ratio) * totals.max()))
        if n := min(n, len(live) // 2):
            order = totals.argsort(kind="stable")
            self._centres[order[:n]] = batch.rows(generator.choice(live, n, replace=False))
            totals[order[:n]] = totals[order[n]]  # or they would be moved again at once

    def _finish(self, points: Points) -> None:
        stored = self._centres.astype(points.X.dtype).astype(np.float64)
        self._centres = self._keep_centres(self._centres, points)
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_, squares = points.nearest(stored)
            self.inertia_ = float(points.weighted(squares).sum())
