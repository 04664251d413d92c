"""Naive Bayes for measurements."""

import math
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.parameters import ARRAY, NONE, number, one_of
from mlcore._core.threads import thread_count
from mlcore._kernels.density import class_sums
from mlcore._kernels.density.class_scores import Scorer, Terms
from mlcore.naive_bayes._base import Batch, NaiveBayes, checked_priors
from mlcore.stats._sufficient import Moments, log_shares

VAR_SMOOTHING = one_of("auto") | number(0, math.inf, "[)")

_FLOOR_SHARE = 1e-9  # of a column's variance


@np.errstate(all="ignore")  # the caller looks for what is not finite
def class_moments(batch: Batch, k: int) -> Moments:
    """Sum about each class's heaviest row, so offsets cost nothing and constants give exactly 0."""
    X, labels, weights = batch
    if not len(X):
        return Moments(*np.zeros((3, k, X.shape[1])))
    rows, chosen = np.arange(len(X)), np.zeros(k, np.intp)
    if weights is not None:
        heaviest = np.zeros(k)
        np.maximum.at(heaviest, labels, weights)
        rows = rows[weights == heaviest[labels]]
    chosen[labels if weights is None else labels[rows]] = rows
    totals = np.broadcast_to(batch.totals(k)[:, None], (k, X.shape[1])).copy()
    origins = np.where(totals > 0, X[chosen], 0).astype(np.float64)
    gaps, squares = class_sums.moments(X, labels, weights, origins, thread_count(None))
    shifts = gaps / np.where(totals > 0, totals, 1)
    return Moments(totals, origins + shifts, np.maximum(squares - gaps * shifts, 0))


def _automatic_floors(moments: Moments, variances: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return what to add to each variance, in its column's own unit.

    A class that was constant in a column would otherwise be ruled out by any other value there. It
    gets the variance that one more row would give it, from the tightest class that does vary.
    """
    floors, constant = np.tile(_FLOOR_SHARE * spread, (len(variances), 1)), variances == 0
    if constant.any():
        tightest = variances.min(axis=0, where=~constant, initial=np.inf)
        # Constant classes must still be told from each other.
        gaps = np.diff(np.sort(np.where(constant, moments.mean, np.nan), axis=0), axis=0)
        closest = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
        unit = np.where(tightest < np.inf, np.minimum(tightest, closest**2), 0)
        floors += constant * unit / (moments.total + 1)
    return floors


def smoothed_moments(moments: Moments, share: float | str) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the classes' means and variances, and the floors that those include.

    A class with no value in a column takes those of all the rows.
    """
    pooled = reduce(Moments.merged, map(Moments, *moments, strict=True))
    spread, seen = pooled.scatter / np.where(pooled.total > 0, pooled.total, 1), moments.total > 0
    variances = np.where(seen, moments.scatter / np.where(seen, moments.total, 1), spread)
    if isinstance(share, str):
        floors = _automatic_floors(moments, variances, spread)
    else:
        floors = share * spread.max(initial=0)
    variances += floors
    if (flat := (variances == 0) & (spread > 0)).any():
        raise ValueError(
            f"Column {flat.any(axis=0).argmax()} is constant within a class, so it has no density "
            "there. Set var_smoothing above 0."
        )
    return np.where(seen, moments.mean, pooled.mean), variances, floors


def gaussian_terms(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the logs of the densities' peaks, and the factors of squared gaps; 0 for constants."""
    varying = variances.all(axis=0)
    variances = np.where(varying, variances, 1)
    return -0.5 * varying * np.log(2 * np.pi * variances), 0.5 * varying / variances


class GaussianNB(NaiveBayes):
    """Each column is Gaussian within each class.

    Parameters
    ----------
    priors : array, default=None
        The classes' probabilities; None is their shares of the rows.
    var_smoothing : "auto" or float, default="auto"
        What is added to the variances. A number is a share of the largest column's variance. "auto"
        does not depend on units: a billionth of each column's own variance, and more for a class
        that is constant in a column where others vary.

    Attributes
    ----------
    theta_, var_ : ndarray of shape (classes, columns)
        The means and the variances.
    epsilon_ : float, or for "auto" an ndarray like ``var_``
        What was added to the variances.
    classes_, class_count_, class_prior_

    Examples
    --------
    >>> from mlcore.naive_bayes import GaussianNB
    >>> GaussianNB().fit([[0], [2], [8], [10]], [0, 0, 1, 1]).predict_proba([[5]]).round(3).tolist()
    [[0.5, 0.5]]
    """

    _rules = {"priors": NONE | ARRAY, "var_smoothing": VAR_SMOOTHING}
    _scored = ("theta_", "var_", "class_prior_")
    _moments: Moments

    def __init__(
        self, *, priors: ArrayLike | None = None, var_smoothing: float | str = "auto"
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _add(self, batch: Batch, first: bool) -> None:
        found = class_moments(batch, len(self.classes_))
        if not np.isfinite(found.scatter).all():
            self._refuse(abs(batch.live_rows()))
        self._moments = found if first else self._moments.merged(found)

    def _merge(self, other: Any) -> None:
        super()._merge(other)
        self._moments = self._moments.merged(other._moments)

    def _conclude(self) -> None:
        self.theta_, self.var_, self.epsilon_ = smoothed_moments(self._moments, self.var_smoothing)
        self.class_prior_ = self.class_count_ / self.class_count_.sum()
        if self.priors is not None:
            self.class_prior_ = checked_priors("priors", self.priors, len(self.classes_))

    def _log_priors(self) -> np.ndarray:
        return log_shares(self.class_prior_)

    def _make_scorer(self) -> Scorer:
        peaks, factors = gaussian_terms(self._check_table(np.asarray(self.var_)))
        means = self._check_table(np.asarray(self.theta_))
        return Scorer(Terms.SQUARES, self._log_priors() + peaks.sum(axis=1), means, factors)

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return generator.normal(self.theta_[labels], np.sqrt(self.var_[labels]))
