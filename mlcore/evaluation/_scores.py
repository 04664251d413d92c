"""Scorers. The commonest are worked out here: scikit-learn's checks would outlast a quick fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from mlcore._core.parameters import SCORING
from mlcore.evaluation._tasks import Data
from mlcore.table import Tabular


def _mean_square(y: np.ndarray, predicted: np.ndarray) -> float:
    errors = np.subtract(y, predicted, dtype=np.float64)
    return np.square(errors, out=errors).sum() / len(y)


_QUICK: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "accuracy": lambda y, predicted: np.count_nonzero(y == predicted) / len(y),
    "neg_mean_squared_error": lambda y, predicted: -_mean_square(y, predicted),
    "neg_root_mean_squared_error": lambda y, predicted: -(_mean_square(y, predicted) ** 0.5),
    "neg_mean_absolute_error": lambda y, p: -np.abs(np.subtract(y, p, dtype=np.float64)).mean(),
}


def final_model(model: Any) -> Any:
    """Return the estimator at the end of pipelines and table wrappers."""
    if isinstance(model, Pipeline):
        return final_model(model.steps[-1][1])
    return final_model(model.estimator) if isinstance(model, Tabular) else model


class Scoring:
    """One scorer, with a name. Higher is better."""

    def __init__(self, model: Any, scoring: Any, name: str | None = None) -> None:
        SCORING.check("the evaluation", "scoring", scoring)
        own = getattr(type(final_model(model)), "score", None)
        if scoring is None:
            scoring = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}.get(own)
        self._key = scoring if isinstance(scoring, str) else None
        self.name = name or self._key or getattr(scoring, "__name__", "score")
        self._scorer = check_scoring(model, scoring)

    def on(self, data: Data) -> Callable[..., float]:
        """Return a function that scores a model on the data; it may be given the predictions."""
        X, y, weights = data
        quick = None
        if weights is None and type(y) is np.ndarray and y.ndim == 1:
            quick = _QUICK.get(self._key or "")
            if self._key == "r2" and (variance := y.astype(np.float64).var()) > 0:

                def quick(y: np.ndarray, predicted: np.ndarray) -> float:
                    return 1 - _mean_square(y, predicted) / variance

        def score(model: Any, predicted: Any = None) -> float:
            if quick is not None:
                predicted = np.asarray(model.predict(X)) if predicted is None else predicted
                same_kind = (predicted.dtype.kind in "OU") == (y.dtype.kind in "OU")
                whole = self._key != "accuracy" or predicted.dtype == y.dtype
                if predicted.shape == y.shape and same_kind and whole:
                    return float(quick(y, predicted))
            options = {} if weights is None else {"sample_weight": weights}
            return float(self._scorer(model, X, y, **options))

        return score


def scorings(model: Any, scoring: Any) -> list[Scoring]:
    """Take one scorer, a list of them, or a dict of them by name."""
    if isinstance(scoring, dict) and scoring:
        return [Scoring(model, scorer, str(name)) for name, scorer in scoring.items()]
    several = isinstance(scoring, list | tuple) and scoring
    return [Scoring(model, scorer) for scorer in (scoring if several else [scoring])]


def require_scores(scores: np.ndarray, what: str) -> None:
    """Raise if any fold's score is not a number, since their mean would not be one."""
    if n_bad := np.count_nonzero(~np.isfinite(scores)):
        raise ValueError(
            f"{what} is NaN or infinite in {n_bad} of {scores.size} folds. A fold may be too "
            "small, or lack a class: use fewer folds, or another score."
        )


def model_name(model: Any) -> str:
    """Return the name of the class that does the predicting."""
    return type(final_model(model)).__name__
