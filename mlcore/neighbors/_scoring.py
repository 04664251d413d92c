"""Score every candidate k from one search for the largest."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from mlcore._core.typing import Matrix
from mlcore.neighbors._voter import Voter

_PREDICTED_VALUES = 2**22  # held at once
_JACKKNIFE_GROUPS = 10


class Holdout(NamedTuple):
    """Rows that a model did not learn from, with their neighbours among those that it did."""

    model: Voter
    X: Matrix
    y: np.ndarray
    distances: np.ndarray
    neighbors: np.ndarray

    def part(self, rows: np.ndarray) -> Holdout:
        """Return the holdout of some of the rows."""
        return Holdout(self.model, *(field[rows] for field in self[1:]))

    def electorate(self, k: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the first k neighbours and their weights."""
        weights = self.model._weights_at(np.ascontiguousarray(self.distances[:, :k]))
        return np.ascontiguousarray(self.neighbors[:, :k]), weights


def predictions_by_k(holdout: Holdout, ks: list[int]) -> Iterator[np.ndarray]:
    """Yield predictions stacked for runs of ``ks``. A callable's weights may depend on k."""
    step = 1 if callable(holdout.model.weights) else max(1, _PREDICTED_VALUES // holdout.y.size)
    for at in range(0, len(ks), step):
        run = ks[at : at + step]
        yield holdout.model._predict_for(*holdout.electorate(run[-1]), run)


def _row_scores(holdout: Holdout, predicted: np.ndarray) -> np.ndarray:
    """Return each row's term of the model's own score, accuracy or R^2, for each k."""
    y = holdout.y.reshape(len(holdout.y), -1)
    predicted = predicted.reshape(-1, *y.shape)
    if is_classifier(holdout.model):
        return (predicted == y).all(axis=2)
    y = y.astype(np.float64)
    errors, deviations = (predicted - y) ** 2, (y - y.mean(axis=0)) ** 2
    error, variance = errors.mean(axis=1, keepdims=True), deviations.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The mean of these is 1 - error / variance, and they vary as that ratio does.
        terms = 1 - (error + errors - error / variance * deviations) / variance
    return np.where(variance > 0, terms, error == 0).mean(axis=2)


def own_scores(holdout: Holdout, ks: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the model's own score for each k, and its standard error over the rows."""
    means, spreads = [], []
    for predicted in predictions_by_k(holdout, ks):
        scores = _row_scores(holdout, predicted)
        means.append(scores.mean(axis=1))
        spreads.append(scores.std(axis=1))
    return np.concatenate(means), np.concatenate(spreads) / np.sqrt(max(1, len(holdout.y) - 1))


def models_by_k(holdout: Holdout, ks: list[int]) -> Iterator[Voter]:
    """Yield a model for each k, which answers for the held-out rows without searching again."""
    for k in ks:
        model: Any = object.__new__(type(holdout.model))
        vars(model).update(vars(holdout.model), n_neighbors=k)

        def electorate(X: Any, model: Voter = model) -> tuple[Any, ...]:
            if X is holdout.X:
                return *holdout.electorate(model.n_neighbors), np.dtype(float)
            return Voter._electorate(model, X)

        model._electorate = electorate
        yield model


def scorer_scores(holdout: Holdout, ks: list[int], scorer: Callable[..., float]) -> np.ndarray:
    """Return each k's score by a scikit-learn scorer."""
    return np.array(
        [scorer(model, holdout.X, holdout.y) for model in models_by_k(holdout, ks)], float
    )


def jackknife_errors(holdout: Holdout, ks: list[int], scorer: Callable[..., float]) -> np.ndarray:
    """Return the standard error of ``scorer_scores``, leaving out one group of rows at a time."""
    n_groups = min(_JACKKNIFE_GROUPS, len(holdout.y))
    groups = np.arange(len(holdout.y)) % n_groups
    scores = [
        scorer_scores(holdout.part(np.flatnonzero(groups != group)), ks, scorer)
        for group in range(n_groups)
    ]
    return np.std(scores, axis=0) * np.sqrt(n_groups - 1)
