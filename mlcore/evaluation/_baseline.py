"""Models that ignore X, which any real one should beat."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor

from mlcore._core.rows import count_rows
from mlcore.evaluation._evaluate import Trial, trial
from mlcore.evaluation._scores import Scoring
from mlcore.evaluation._tasks import Data, classifies

BASELINE = "(baseline)"


class _Mean(RegressorMixin, BaseEstimator):
    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.mean_ = np.average(y, axis=0, weights=sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.repeat([self.mean_], count_rows(X), axis=0)


class _Commonest(ClassifierMixin, BaseEstimator):
    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, sample_weight)
        self.shares_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(self.shares_, (count_rows(X), 1))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.full(count_rows(X), self.shares_.argmax())]


def baseline(model: Any, data: Data, scorer: Any) -> dict[str, Any]:
    """Return, by its name, a model that ignores X, if the task and the scorer allow of one."""
    if data.y is None or (scorer is None and Scoring(model, None).name == "score"):
        return {}
    if classifies(model):
        return {BASELINE: _Commonest()} if data.y.ndim == 1 else {}
    return {BASELINE: _Mean()} if hasattr(model, "__sklearn_tags__") and is_regressor(model) else {}


def trial_or_none(model: Any, data: Data, *arguments: Any) -> Trial | None:
    """Return the trial, or None for a baseline that the scorer cannot score."""
    try:
        return trial(model, data, *arguments)
    except AttributeError:  # a user's scorer may read the real models' attributes
        if isinstance(model, _Mean | _Commonest):
            return None
        raise
