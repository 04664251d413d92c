"""Naive Bayes for a table as it was loaded: measurements, categories, counts and gaps."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from sklearn.utils import Tags

from mlcore._core.categories import (
    CATEGORICAL_FEATURES,
    check_mixed_query,
    check_mixed_training,
    column_mask,
    feature_label,
)
from mlcore._core.frames import column_names
from mlcore._core.inputs import check_training
from mlcore._core.parameters import ARRAY, NONE, number
from mlcore._core.threads import thread_count
from mlcore._kernels.common.arrays import all_finite
from mlcore._kernels.density.class_scores import Answer, Scorer, Terms
from mlcore.naive_bayes._base import IMPOSSIBLE, Batch, NaiveBayes, checked_priors, draw_codes
from mlcore.naive_bayes._blocks import Blocks, row_slices
from mlcore.naive_bayes._categorical import code_scorer, tallied
from mlcore.naive_bayes._gaussian import (
    VAR_SMOOTHING,
    class_moments,
    gaussian_terms,
    smoothed_moments,
)
from mlcore.stats._sufficient import Moments, log_shares

_BLOCK_VALUES = 2**17  # scored at a time, so that the copies stay in the cache


def _known_moments(batch: Batch, k: int, columns: np.ndarray) -> Moments:
    """Return these columns' moments, over the values that are not missing.

    One pass reads X in place. Only a column whose sums come out as NaN is read again.
    """
    X, labels, weights = batch
    if not len(columns):
        return Moments(*np.zeros((3, k, 0)))
    found = Moments(*(part[:, columns] for part in class_moments(batch, k)))
    for place in np.flatnonzero(np.isnan(found.scatter).any(axis=0)):
        values = X[:, columns[place]].copy()
        known = np.flatnonzero(values == values)
        own = Batch(values[known, None], labels[known], None if weights is None else weights[known])
        for whole, part in zip(found, class_moments(own, k), strict=True):
            whole[:, place] = part[:, 0]
    return found


class MixedNB(NaiveBayes):
    """Each column is Gaussian, categorical or Poisson within each class.

    A missing value, a category that was never seen and a constant column carry no evidence.
    ``sample`` returns an array, of objects if there are categories.

    Parameters
    ----------
    categorical_features : "from_dtype", None or a list, default="from_dtype"
        Positions, names or booleans. "from_dtype" is a frame's string, category and boolean
        columns.
    count_features : list, default=None
        The columns that are Poisson counts. All the others are Gaussian.
    alpha : float, default=1.0
        Added to each category's count. For a count, it is the number of rows at the mean of all the
        classes that are added to each.
    var_smoothing, priors
        As in ``GaussianNB``.

    Attributes
    ----------
    kinds_ : ndarray
        "gaussian", "categorical" or "count", for each column.
    theta_, var_, rates_ : ndarray
        For each class, the Gaussian columns' means and variances, and the count columns' means.
    categories_, category_log_prob_ : list
        Each column's categories or None; a table of classes by categories for each that has them.
    classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> import pandas as pd
    >>> from mlcore.naive_bayes import MixedNB
    >>> X = pd.DataFrame({"wood": ["ash", "ash", "elm", None], "age": [9, 8, None, 3]})
    >>> MixedNB().fit(X, ["keep", "keep", "fell", "fell"]).predict(X).tolist()
    ['keep', 'keep', 'fell', 'fell']
    """

    _rules = {
        "categorical_features": CATEGORICAL_FEATURES,
        "count_features": NONE | ARRAY,
        "alpha": number(0, math.inf, "[)"),
        "var_smoothing": VAR_SMOOTHING,
        "priors": NONE | ARRAY,
    }
    _scored = ("theta_", "var_", "rates_", "category_log_prob_", "class_log_prior_")
    _moments: Moments
    _tallies: list[np.ndarray]
    categories_: Any

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        count_features: ArrayLike | None = None,
        alpha: float = 1.0,
        var_smoothing: float | str = "auto",
        priors: ArrayLike | None = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.count_features = count_features
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.priors = priors

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _blocks(self, X: Any, check: Any) -> Blocks:
        if check is check_training:
            matrix = check_mixed_training(self, X, sparse=False, booleans=True)
            self._set_kinds(column_names(X))
            return len(matrix), [(slice(None), matrix)]
        matrix = check_mixed_query(self, X, sparse=False)
        parts = row_slices(len(matrix), matrix.size, _BLOCK_VALUES)
        return len(matrix), ((part, matrix[part]) for part in parts)

    def _require_possible(self, matrix: np.ndarray) -> None:
        bad = np.isinf(matrix)
        bad[:, self._counted] |= matrix[:, self._counted] < 0
        if bad.any():
            row, j = np.argwhere(bad)[0]
            raise ValueError(
                f"{feature_label(self, j)} holds {matrix[row, j]:g}. No column takes an infinity, "
                "nor a count a negative value; use NaN for what is unknown."
            )

    def _set_kinds(self, names: list[Any] | None) -> None:
        d, given = self.n_features_in_, self.count_features
        coded = np.zeros(d, bool) if self.is_categorical_ is None else self.is_categorical_
        counted = np.zeros(d, bool)
        if given is not None and np.size(given):
            counted = column_mask("count_features", given, d, names)
        if (coded & counted).any():
            raise ValueError(
                f"{feature_label(self, (coded & counted).argmax())} is categorical and a count."
            )
        self.kinds_ = np.where(coded, "categorical", np.where(counted, "count", "gaussian"))
        self._coded, self._counted = np.flatnonzero(coded), np.flatnonzero(counted)
        self._measured = np.flatnonzero(~(coded | counted))

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> Any:
        if not first and len(self._coded):
            self._take_in_categories(X)
        return super()._learn(X, y, classes, sample_weight, first)

    def _take_in_categories(self, X: Any) -> None:
        check_mixed_query(self, X, sparse=False)
        reader = copy.copy(self).set_params(categorical_features=self._coded)
        check_mixed_training(reader, X)
        categories, tallies = list(self.categories_), []
        for j, before in zip(self._coded, self._tallies, strict=True):
            categories[j] = np.union1d(self.categories_[j], reader.categories_[j])
            tallies.append(np.zeros((len(before), len(categories[j]))))
            tallies[-1][:, categories[j].searchsorted(self.categories_[j])] = before
        self.categories_, self._tallies = categories, tallies

    def _add(self, batch: Batch, first: bool) -> None:
        k, numeric = len(self.classes_), np.append(self._measured, self._counted)
        found = _known_moments(batch, k, numeric)
        finite = np.isfinite(found.scatter).all()
        if not finite or (batch.X.take(self._counted, axis=1) < 0).any():
            self._require_possible(batch.live_rows())
        if not finite:
            raise ValueError("X holds values so large that their squares overflow. Divide them.")
        tallies = []
        if len(self._coded):
            sizes = [0 if known is None else len(known) for known in self.categories_]
            tables = tallied(batch, k, sizes)[0]
            tallies = [tables[j] for j in self._coded]
        self._moments = found if first else self._moments.merged(found)
        self._tallies = tallies if first else list(map(np.add, self._tallies, tallies, strict=True))

    def _merge(self, other: Any) -> None:
        super()._merge(other)
        self._moments = self._moments.merged(other._moments)
        self._tallies = list(map(np.add, self._tallies, other._tallies, strict=True))

    def _conclude(self) -> None:
        n = len(self._measured)
        measured = Moments(*(part[:, :n] for part in self._moments))
        self.theta_, self.var_, _ = smoothed_moments(measured, self.var_smoothing)
        counts = Moments(*(part[:, n:] for part in self._moments))
        n_known = counts.total.sum(axis=0)
        overall = (counts.total * counts.mean).sum(axis=0) / np.where(n_known > 0, n_known, 1)
        prior = Moments(self.alpha + (counts.total == 0), overall + 0 * counts.mean, counts.scatter)
        self.rates_ = counts.merged(prior).mean
        self.category_log_prob_ = [self._category_logs(counts) for counts in self._tallies]
        k, given = len(self.classes_), self.priors
        shares = self.class_count_ if given is None else checked_priors("priors", given, k)
        self.class_log_prior_ = log_shares(shares)

    def _category_logs(self, counts: np.ndarray) -> np.ndarray:
        """A category that only rows of weight zero had is impossible in every class alike."""
        logs, seen = np.full(counts.shape, -np.inf), counts.any(axis=0)
        if seen.any():
            logs[:, seen] = log_shares(counts[:, seen], self.alpha)
        return logs

    @np.errstate(divide="ignore")
    def _make_scorer(self) -> dict[str, Scorer]:
        k = len(self.classes_)
        zeros, (peaks, factors) = np.zeros(k), gaussian_terms(self.var_)
        logs = np.maximum(np.log(self.rates_), IMPOSSIBLE) * self.rates_.any(axis=0)
        scorers = {
            "squares": Scorer(Terms.KNOWN_SQUARES, zeros, self.theta_, factors),
            "peaks": Scorer(Terms.PRODUCTS, zeros, peaks),
            "counts": Scorer(Terms.PRODUCTS, zeros, np.hstack((-self.rates_, logs))),
            "total": Scorer(Terms.PRODUCTS, self.class_log_prior_, np.eye(k)),
        }
        if tables := [np.where(np.isinf(t).all(axis=0), 0, t) for t in self.category_log_prob_]:
            scorers["codes"] = code_scorer(zeros, tables)
        return scorers

    def _fill(self, X: Any, answer: Answer, out: np.ndarray) -> None:
        scorers, n_threads = self._current_scorer(), thread_count(None)
        if not (whole := all_finite(X, n_threads)) or len(self._counted):
            self._require_possible(X)
        measured = X if len(self._measured) == X.shape[1] else X.take(self._measured, axis=1)
        counts = X.take(self._counted, axis=1)
        filled = np.fmax(counts, 0)
        present = measured[:1] if whole else measured  # one row stands for all that have no gap
        inputs = {
            "squares": measured,
            "peaks": (present == present).astype(X.dtype),
            "counts": np.hstack((counts == counts, filled)),
            "codes": X.take(self._coded, axis=1),
        }
        total, part = np.zeros((2, len(X), len(self.classes_)))
        for name, columns in inputs.items():
            if columns.size:
                scorers[name].answer(columns, Answer.JOINT, part[: len(columns)], n_threads)
                total += part[: len(columns)]
        if answer is Answer.JOINT:
            total -= gammaln(filled + 1.0).sum(axis=1, keepdims=True)
        scorers["total"].answer(np.maximum(total, -1e300), answer, out, n_threads)

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        dtype = object if len(self._coded) else float
        rows: np.ndarray = np.full((len(labels), self.n_features_in_), np.nan, dtype)
        rows[:, self._measured] = generator.normal(self.theta_[labels], np.sqrt(self.var_[labels]))
        rows[:, self._counted] = generator.poisson(self.rates_[labels])
        for j, logs in zip(self._coded, self.category_log_prob_, strict=True):
            if np.isfinite(logs).any():
                rows[:, j] = self.categories_[j][draw_codes(logs, labels, generator)]
        return rows
