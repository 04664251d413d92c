"""Naive Bayes for columns of category codes."""

import math
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from mlcore._core.memory import require_memory
from mlcore._core.parameters import ARRAY, NONE, integer, number
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix
from mlcore._kernels.density import class_sums
from mlcore._kernels.density.class_scores import Scorer, Terms
from mlcore.naive_bayes._base import IMPOSSIBLE, Batch, draw_codes
from mlcore.naive_bayes._counted import DiscreteNB
from mlcore.stats._sufficient import log_shares


def tallied(batch: Batch, k: int, sizes: Any) -> tuple[list[np.ndarray], float]:
    """Return each column's table of classes by codes, and the count of values that are no code."""
    starts = np.cumsum([0, *sizes], dtype=np.intp)
    counts, n_others = class_sums.tallies(*batch, k, starts, thread_count(None))
    return [counts[:, start:stop] for start, stop in pairwise(starts)], n_others


def code_scorer(levels: np.ndarray, tables: list[np.ndarray]) -> Scorer:
    """Return the scorer of each column's log probabilities."""
    starts = np.cumsum([0, *(table.shape[1] for table in tables)], dtype=np.intp)
    return Scorer(Terms.CODES, levels, np.maximum(np.hstack(tables), IMPOSSIBLE), starts)


class CategoricalNB(DiscreteNB):
    """Each column holds codes 0, 1, 2... A code beyond those seen carries no evidence.

    For strings or missing values, use ``MixedNB``.

    Parameters
    ----------
    min_categories : int or array of one per column, default=None
        The least number of codes that a column is taken to have.
    alpha, force_alpha, fit_prior, class_prior
        As in ``MultinomialNB``, but ``alpha`` is one number.

    Attributes
    ----------
    category_count_, feature_log_prob_ : list
        A table of classes by codes, for each column.
    n_categories_, classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> from mlcore.naive_bayes import CategoricalNB
    >>> CategoricalNB().fit([[0], [0], [2], [1]], [0, 0, 1, 1]).predict_proba([[0]]).round(2)
    array([[0.75, 0.25]])
    """

    _rules = DiscreteNB._rules | {
        "alpha": number(0, math.inf, "[)"),
        "min_categories": NONE | integer(1) | ARRAY,
    }
    category_count_: list[np.ndarray]
    n_categories_: np.ndarray

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        min_categories: int | ArrayLike | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.min_categories = min_categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _refuse(self, X: Matrix) -> None:
        """Fractions are rounded down, as scikit-learn's estimator checks require."""
        if not (np.isfinite(X).all() and X.min() >= 0):
            super()._refuse(X)
        warnings.warn(
            f"CategoricalNB takes whole codes, so fractions such as {X[X % 1 > 0][0]:g} are "
            "rounded down. For measurements use GaussianNB or MixedNB.",
            DataConversionWarning,
            stacklevel=2,
        )

    def _sizes(self, rows: np.ndarray, first: bool) -> np.ndarray:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), rows.shape[1:]):
            raise ValueError(
                f"'min_categories' should have integral type, and one value or shape "
                f"{rows.shape[1:]}; it is {self.min_categories!r}."
            )
        most = _column_maxima(rows)
        if not np.isfinite(most).all():
            self._refuse(rows)
        remedy = "Number each column's categories from 0, or use MixedNB."
        require_memory(
            60.0 * len(self.classes_) * (most + 1).sum(), f"Codes up to {most.max():g}", remedy
        )
        return np.maximum(
            np.maximum(most.astype(np.intp) + 1, least), 1 if first else self.n_categories_
        )

    def _add(self, batch: Batch, first: bool) -> None:
        rows = batch.live_rows()
        self.n_categories_ = self._sizes(rows, first)
        tables, n_others = tallied(batch, len(self.classes_), self.n_categories_)
        if n_others:
            self._refuse(rows)
        self.category_count_ = (
            tables if first else list(map(_added, tables, self.category_count_, strict=True))
        )

    def _merge(self, other: Any) -> None:
        super()._merge(other)
        self.n_categories_ = np.maximum(self.n_categories_, other.n_categories_)
        self.category_count_ = list(
            map(_added, self.category_count_, other.category_count_, strict=True)
        )

    def _smooth(self, alpha: np.ndarray) -> None:
        self.feature_log_prob_ = [log_shares(counts, alpha) for counts in self.category_count_]

    def _make_scorer(self) -> Scorer:
        if len(self.feature_log_prob_) != self.n_features_in_:
            raise ValueError("feature_log_prob_ must have a table for each column.")
        return code_scorer(np.asarray(self.class_log_prior_), self.feature_log_prob_)

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return np.column_stack([draw_codes(t, labels, generator) for t in self.feature_log_prob_])


def _added(*tables: np.ndarray) -> np.ndarray:
    """Add two tables of counts, of which one may stop at a lower code."""
    narrow, wide = sorted(tables, key=lambda table: table.shape[1])
    return wide + np.pad(narrow, ((0, 0), (0, wide.shape[1] - narrow.shape[1])))


def _column_maxima(rows: np.ndarray) -> np.ndarray:
    """NumPy reduces a row at a time, so narrow rows are first joined into long ones."""
    d, n_joined = rows.shape[1], len(rows) // 64 * 64
    joined = rows[:n_joined].reshape(-1, 64 * d).max(axis=0, initial=0).reshape(64, d)
    return np.vstack((joined, rows[n_joined:])).max(axis=0).astype(float)
