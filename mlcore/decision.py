"""Decisions that weigh what each kind of mistake costs."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from mlcore._core.estimator import Wrapper, atomic_fit
from mlcore._core.parameters import ARRAY, NONE, instance_of, number
from mlcore._core.weights import check_sample_weight

__all__ = ["MinimumCost"]


class MinimumCost(ClassifierMixin, Wrapper):
    """Predicts the class of least expected cost under a model's probabilities: Bayes's decision.

    Parameters
    ----------
    model : classifier with ``predict_proba``
        A clone is fitted; wrap one that is already fitted in scikit-learn's ``FrozenEstimator``.
    costs : matrix, pandas frame or dict
        ``costs[true][decided]``, in the order of the sorted classes. A frame is read by its labels.
        In a dict of ``(true, decided)`` pairs, the other mistakes cost 1 and right answers 0.
    reject_cost : float or list, optional
        The cost of declining to decide, overall or for each true class. A tie is not rejected.
    reject_label : optional
        What ``predict`` then gives: by default -1 among numbers, and else "reject".

    Attributes
    ----------
    model_, classes_
    costs_ : matrix
        A row for each class and a column for each of ``decisions_``.

    Examples
    --------
    >>> from mlcore.decision import MinimumCost
    >>> from mlcore.tree import DecisionTreeClassifier
    >>> X, y = [[0]] * 10, ["well"] * 8 + ["ill"] * 2
    >>> model = MinimumCost(DecisionTreeClassifier(), {("ill", "well"): 9})
    >>> model.fit(X, y).predict([[0]]).tolist()
    ['ill']
    """

    _rules = Wrapper._rules | {
        "costs": ARRAY,
        "reject_cost": NONE | number() | ARRAY,
        "reject_label": NONE | instance_of((str, int, float, np.generic), "text or a number"),
    }

    def __init__(
        self, model: Any, costs: Any, *, reject_cost: Any = None, reject_label: Any = None
    ) -> None:
        self.model = model
        self.costs = costs
        self.reject_cost = reject_cost
        self.reject_label = reject_label

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and lay out the costs by its classes."""
        if not hasattr(self.model, "predict_proba"):
            raise TypeError(
                f"{type(self.model).__name__} has no predict_proba. Wrap it in scikit-learn's "
                "CalibratedClassifierCV."
            )
        self._fit_model(X, y, sample_weight)
        self.classes_ = self.decisions_ = self.model_.classes_
        if not isinstance(self.classes_, np.ndarray):
            raise ValueError("MinimumCost takes one column of labels as y.")
        self.costs_ = self._cost_matrix(self.classes_.tolist())
        if self.reject_cost is not None:
            if np.shape(self.reject_cost) not in ((), self.classes_.shape):
                raise ValueError(
                    f"reject_cost must be a number, or one for each of {self.classes_}."
                )
            rejecting = np.broadcast_to(self.reject_cost, len(self.classes_))
            self.costs_ = np.column_stack((self.costs_, rejecting))
            self.decisions_ = self._with_rejection(self.classes_)
        if not np.isfinite(self.costs_).all():
            raise ValueError(f"The costs must be finite, and they are {self.costs_.tolist()}.")
        return self

    def _cost_matrix(self, classes: list[Any]) -> np.ndarray:
        given, k = self.costs, len(classes)
        if hasattr(given, "loc"):
            given = {(true, said): given.loc[true, said] for true in given.index for said in given}
        if not isinstance(given, Mapping):
            if np.shape(given) != (k, k):
                raise ValueError(
                    f"costs has shape {np.shape(given)}; it needs a row and a column for each of "
                    f"the classes {classes}. For a choice to decline, set reject_cost."
                )
            return np.array(given, np.float64)
        costs = 1 - np.eye(k)
        for pair, cost in given.items():
            if not (isinstance(pair, tuple) and len(pair) == 2 and set(pair) <= set(classes)):
                raise ValueError(
                    f"costs has {pair!r}, which is no (true, decided) pair of {classes}."
                )
            costs[tuple(map(classes.index, pair))] = cost
        return costs

    def _with_rejection(self, classes: np.ndarray) -> np.ndarray:
        numeric, label = classes.dtype.kind in "iuf", self.reject_label
        label = (-1 if numeric else "reject") if label is None else label
        if label in classes.tolist():
            raise ValueError(
                f"{label!r} is a class, so it cannot mean a rejection. Set reject_label."
            )
        alike = classes.dtype.kind != "b" and numeric != isinstance(label, str)
        return np.array([*classes.tolist(), label], None if alike else object)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the model's probabilities of ``classes_``."""
        return self._fitted_model().predict_proba(X)

    def expected_costs(self, X: Any) -> np.ndarray:
        """Return the expected cost of each of ``decisions_``, for each row."""
        return self.predict_proba(X) @ self.costs_

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's cheapest decision; a tie goes to the first."""
        cheapest = self.expected_costs(X).argmin(axis=1)
        return self.decisions_.take(cheapest)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean cost of the decisions, negated so that higher is better."""
        decided, labels = self.expected_costs(X).argmin(axis=1), np.ravel(y)
        if len(labels) != len(decided) or not np.isin(labels, self.classes_).all():
            raise ValueError(f"y needs one of the classes {self.classes_} for each row of X.")
        costs = self.costs_[self.classes_.searchsorted(labels), decided]
        return -float(np.average(costs, weights=check_sample_weight(sample_weight, len(costs))))
