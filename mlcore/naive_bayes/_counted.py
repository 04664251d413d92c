"""Naive Bayes for counts of words, and for their presence."""

import math
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from mlcore._core.memory import require_memory
from mlcore._core.parameters import ARRAY, BOOLEAN, NONE, number
from mlcore._core.threads import thread_count
from mlcore._kernels.density import class_sums
from mlcore._kernels.density.class_scores import Answer, Scorer, Terms
from mlcore.naive_bayes._base import (
    IMPOSSIBLE,
    Batch,
    NaiveBayes,
    checked_priors,
    draw_codes,
    stored_values,
)
from mlcore.stats._sufficient import log_shares

_LEAST_ALPHA = 1e-10


class DiscreteNB(NaiveBayes):
    """Probabilities are posterior means under a Dirichlet prior of concentration ``alpha``."""

    _rules = {
        "alpha": number(0, math.inf, "[)") | ARRAY,
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": NONE | ARRAY,
    }
    _scored = ("feature_log_prob_", "class_log_prior_")
    feature_log_prob_: Any

    def __init__(
        self,
        *,
        alpha: float | ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = self._takes_sparse, True
        tags.classifier_tags.poor_score = True
        return tags

    def _smooth(self, alpha: np.ndarray) -> None:
        raise NotImplementedError

    def _conclude(self) -> None:
        alpha, k = np.asarray(self.alpha, float), len(self.classes_)
        fits = alpha.shape in ((), (self.n_features_in_,))
        if not (fits and 0 <= alpha.min() <= alpha.max() < np.inf):
            raise ValueError(
                f"When alpha is an array, it should contain `n_features` = {self.n_features_in_} "
                f"finite values of at least 0, and it is {alpha}."
            )
        if not self.force_alpha and alpha.min() < _LEAST_ALPHA:
            message = (
                f"alpha too small will result in numeric errors, setting alpha = {_LEAST_ALPHA:.1e}"
            )
            warnings.warn(message, stacklevel=5)
            alpha = np.maximum(alpha, _LEAST_ALPHA)
        self._smooth(alpha)
        shares = self.class_count_ if self.fit_prior else np.ones(k)
        if self.class_prior is not None:
            given = np.array(self.class_prior, float)
            shares = checked_priors("class_prior", given / (np.abs(given).sum() or 1), k)
        self.class_log_prior_ = log_shares(shares)


class _SummedNB(DiscreteNB):
    _takes_sparse = True
    feature_count_: np.ndarray

    def _threshold(self) -> float | None:
        return None

    def _add(self, batch: Batch, first: bool) -> None:
        k, self._sparse = len(self.classes_), sp.issparse(batch.X)
        require_memory(40.0 * k * batch.X.shape[1], "The counts", "Use fewer columns or classes.")
        counts, n_negative = class_sums.totals(*batch, k, self._threshold(), thread_count(None))
        if n_negative or not math.isfinite(counts.max()):
            self._refuse(batch.live_rows())
        self.feature_count_ = counts if first else self.feature_count_ + counts

    def _merge(self, other: Any) -> None:
        super()._merge(other)
        self.feature_count_ = self.feature_count_ + other.feature_count_

    def _logs(self, logs: np.ndarray) -> np.ndarray:
        logs = self._check_table(np.asarray(logs))
        return logs if logs.min() > IMPOSSIBLE else np.maximum(logs, IMPOSSIBLE)


class MultinomialNB(_SummedNB):
    """Each class draws a row's words independently; the row holds their counts.

    The joint probability is that of the words in one given order, and of no given length.
    ``sample`` draws a Poisson number of words, with the class's mean.

    Parameters
    ----------
    alpha : float or array of one per column, default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that.
    fit_prior : bool, default=True
        Take the classes' probabilities from their shares of the rows, not as equal.
    class_prior : array, default=None
        The classes' probabilities, if they are known.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : ndarray of shape (classes, columns)
    classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> from mlcore.naive_bayes import MultinomialNB
    >>> MultinomialNB().fit([[2, 0], [0, 2]], ["ham", "spam"]).predict_proba([[0, 1]]).round(2)
    array([[0.25, 0.75]])
    """

    def _smooth(self, alpha: np.ndarray) -> None:
        self.feature_log_prob_ = log_shares(self.feature_count_, alpha)

    def _make_scorer(self) -> Scorer:
        return Scorer(
            Terms.COUNTS, np.asarray(self.class_log_prior_), self._logs(self.feature_log_prob_)
        )

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> Any:
        totals, seen = self.feature_count_.sum(axis=1), self.class_count_ > 0
        means = np.full(len(totals), totals.sum() / self.class_count_.sum())
        means[seen] = totals[seen] / self.class_count_[seen]
        rows = np.repeat(np.arange(len(labels)), generator.poisson(means[labels]))
        words = draw_codes(self.feature_log_prob_, labels[rows], generator)
        counts = sp.csr_array(
            (np.ones_like(rows), (rows, words)), (len(labels), self.n_features_in_)
        )
        return counts if self._sparse else counts.toarray()


class BernoulliNB(_SummedNB):
    """Each column is present or absent, and both are evidence.

    Parameters
    ----------
    binarize : float or None, default=0.0
        A value above this is present. With None the values are from 0 to 1 already.
    alpha, force_alpha, fit_prior, class_prior
        As in ``MultinomialNB``.

    Attributes
    ----------
    feature_count_, feature_log_prob_, classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> from mlcore.naive_bayes import BernoulliNB
    >>> BernoulliNB().fit([[1], [1], [0], [0]], [0, 0, 1, 1]).predict_proba([[0]]).round(2)
    array([[0.25, 0.75]])
    """

    _rules = DiscreteNB._rules | {"binarize": NONE | number(0, math.inf, "[)")}

    def __init__(
        self,
        *,
        alpha: float | ArrayLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.binarize = binarize

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.binarize is None
        return tags

    def _threshold(self) -> float | None:
        return self.binarize

    def _require_shares(self, X: Any) -> None:
        if self.binarize is None and (most := stored_values(X).max(initial=0)) > 1:
            raise ValueError(f"With binarize=None, X must be from 0 to 1, and it holds {most:g}.")

    def _add(self, batch: Batch, first: bool) -> None:
        self._require_shares(batch.X)
        super()._add(batch, first)

    def _fill(self, X: Any, answer: Answer, out: np.ndarray) -> None:
        self._require_shares(X)
        super()._fill(X, answer, out)

    def _smooth(self, alpha: np.ndarray) -> None:
        totals = self.class_count_[:, None]
        if not (totals + alpha).all():  # a class with no rows and no prior
            alpha = alpha + (totals + alpha == 0)
        shares = self.feature_count_ + alpha
        shares /= totals + 2 * alpha
        with np.errstate(divide="ignore"):
            self.feature_log_prob_ = np.log(shares, out=shares)

    @np.errstate(divide="ignore")
    def _make_scorer(self) -> Scorer:
        present = self._logs(self.feature_log_prob_)
        absent = np.exp(present)
        np.maximum(np.subtract(1, absent, out=absent), 0, out=absent)
        absent = self._logs(np.log(absent, out=absent))
        levels = self.class_log_prior_ + absent.sum(axis=1)
        terms = Terms.COUNTS if self.binarize is None else Terms.PRESENCES
        return Scorer(terms, levels, np.subtract(present, absent, out=absent), self.binarize)

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> Any:
        shares = np.exp(self.feature_log_prob_)
        columns = [np.flatnonzero(generator.random(shares.shape[1]) < shares[c]) for c in labels]
        starts, value = np.cumsum([0, *map(len, columns)]), 1 + math.floor(self.binarize or 0)
        parts = np.full(starts[-1], value), np.concatenate(columns), starts
        present = sp.csr_array(parts, (len(labels), shares.shape[1]))
        return present if self._sparse else present.toarray()
