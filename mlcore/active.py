"""Active learning: ask for the labels that the model would learn most from."""

from collections.abc import Set
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import clone, is_classifier
from sklearn.utils.metaestimators import available_if

from mlcore._core.estimator import Wrapper, atomic_fit
from mlcore._core.parameters import integer, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState, seed_of
from mlcore._core.rows import count_rows, joined_rows, take_rows

__all__ = ["ActiveLearner"]


class ActiveLearner(Wrapper):
    """Keeps the rows that it has been taught, and picks from a pool the ones to label next.

    Until it has been taught two classes it picks at random, and cannot predict.

    Parameters
    ----------
    model : estimator
    strategy : "margin", "entropy" or "committee"
        Pick the rows whose two likeliest classes are closest; whose probabilities are most even; or
        on which models of resampled rows disagree most. Only the last serves regression.
    n_members : int
        The size of the committee.
    random_state : int or Generator, optional
        Seeds the resamples, and the choice among equally uncertain rows.

    Attributes
    ----------
    model_ : estimator
        Fitted on all that has been taught.
    X_, y_ : the taught rows and their labels

    Examples
    --------
    >>> from mlcore.active import ActiveLearner
    >>> from mlcore.linear_model import LogisticRegression
    >>> learner = ActiveLearner(LogisticRegression()).teach([[0], [10]], ["no", "yes"])
    >>> learner.query([[1], [5.5], [9]]).tolist()
    [1]
    """

    _rules = Wrapper._rules | {
        "strategy": one_of("margin", "entropy", "committee"),
        "n_members": integer(2),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        model: Any,
        strategy: str = "margin",
        *,
        n_members: int = 7,
        random_state: RandomState = None,
    ) -> None:
        self.model = model
        self.strategy = strategy
        self.n_members = n_members
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Forget what was taught, and learn these rows."""
        for name in ("X_", "y_", "model_"):
            self.__dict__.pop(name, None)
        return self.teach(X, y)

    @atomic_fit
    def teach(self, X: Any, y: ArrayLike) -> Self:
        """Add labelled rows to those that were taught before, and fit on them all."""
        X, labels = [X] if isinstance(X, dict) else X, np.array(y, ndmin=1)
        if labels.shape != (count_rows(X),):
            raise ValueError(
                f"Give one label for each of {count_rows(X)} rows, not {labels.shape}."
            )
        if hasattr(self, "y_"):
            if (labels.dtype.kind in "OU") != (self.y_.dtype.kind in "OU"):
                raise ValueError(f"The label {labels[0]!r} is not of the kind of {self.y_[0]!r}.")
            self.X_: Any = joined_rows(self.X_, deepcopy(X))
            self.y_: np.ndarray = np.concatenate((self.y_, labels))
        else:
            self.X_, self.y_ = deepcopy(X), labels
        if len(np.unique(self.y_)) > 1:
            self._fit_model(self.X_, self.y_)
        return self

    def query(self, X: Any, n: int = 1, *, exclude: ArrayLike | Set[int] = ()) -> np.ndarray:
        """Return the positions of the ``n`` rows of X to label next, the most wanted first.

        ``exclude`` lists positions that are not to be picked, such as those already labelled.
        """
        self._check_parameters()
        integer(1).check("query", "n", n)
        generator, allowed = self._generator(), np.ones(count_rows(X), bool)
        if (excluded := np.asarray(list(exclude) if isinstance(exclude, Set) else exclude)).size:
            try:
                allowed[excluded] = False
            except IndexError as error:
                raise ValueError(
                    f"exclude must list positions among the {len(allowed)} rows of X ({error})."
                ) from None
        if n > allowed.sum():
            raise ValueError(f"n={n} rows were asked for, and the pool has {allowed.sum()} left.")
        rows = generator.permutation(np.flatnonzero(allowed))
        if not hasattr(self, "model_"):
            return rows[:n]
        return rows[np.argsort(-self.uncertainty(X)[rows], kind="stable")[:n]]

    def uncertainty(self, X: Any) -> np.ndarray:
        """Return how much each row is wanted, by the strategy; higher is more."""
        model = self._fitted_model()
        if self.strategy == "committee":
            return self._disagreement(X)
        if hasattr(model, "predict_proba"):
            scores = model.predict_proba(X)
        elif self.strategy == "margin" and hasattr(model, "decision_function"):
            scores = model.decision_function(X)
        else:
            raise ValueError(
                f"strategy={self.strategy!r} needs probabilities, which {type(model).__name__} "
                "does not give. Use 'committee'."
            )
        if self.strategy == "entropy":
            return entr(scores).sum(axis=1)
        return -np.abs(scores if scores.ndim == 1 else np.subtract(*np.sort(scores)[:, -2:].T))

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng([seed_of(self.random_state), len(getattr(self, "y_", ()))])

    def _disagreement(self, X: Any) -> np.ndarray:
        """The votes' entropy, or the predictions' variance. No resample lacks a class."""
        generator, classes = self._generator(), is_classifier(self.model_)
        strata = (
            [np.flatnonzero(self.y_ == label) for label in np.unique(self.y_)] if classes else []
        )
        strata, votes = strata or [np.arange(len(self.y_))], []
        for _ in range(self.n_members):
            rows = np.concatenate([generator.choice(part, len(part)) for part in strata])
            votes.append(clone(self.model).fit(take_rows(self.X_, rows), self.y_[rows]).predict(X))
        if not classes:
            return np.var(votes, axis=0)
        return entr([np.mean(np.array(votes) == label, axis=0) for label in self.classes_]).sum(0)

    @property
    def classes_(self) -> np.ndarray:
        """The labels that have been taught."""
        return self._fitted_model().classes_

    def predict(self, X: Any) -> np.ndarray:
        """Return the model's predictions."""
        return self._fitted_model().predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the model's probabilities of ``classes_``."""
        return self._fitted_model().predict_proba(X)

    def score(self, X: Any, y: ArrayLike) -> float:
        """Return the model's own score."""
        return self._fitted_model().score(X, y)
