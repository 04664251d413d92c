"""Cross-validation of one model."""

import time
from typing import Any, NamedTuple

import numpy as np

from mlcore._core.randomness import RandomState
from mlcore.evaluation._report import FAINT, Report, draw_intervals
from mlcore.evaluation._scores import Scoring, model_name, require_scores, scorings
from mlcore.evaluation._tasks import Data, Folds, fitted, make_folds, run


class Trial(NamedTuple):
    """One fit's scores and time, and the model if it was to be kept."""

    scores: list[float]
    seconds: float
    model: Any


def trial(
    model: Any, data: Data, fold: tuple[np.ndarray, ...], scorers: list[Scoring], keep: bool = False
) -> Trial:
    """Fit on a fold's training rows, and score on its test rows."""
    train, test = data.parts(model, *fold)
    start = time.perf_counter()
    model = fitted(model, train)
    seconds = time.perf_counter() - start
    return Trial([scorer.on(test)(model) for scorer in scorers], seconds, model if keep else None)


class Evaluation(Report):
    """``mean``, ``standard_error`` and the folds' ``scores``, all of the first scorer."""

    def __init__(self, name: str, names: list[str], scores: np.ndarray, folds: Folds) -> None:
        means, errors = scores.mean(axis=0), folds.standard_error(scores)
        super().__init__(
            f"{name} over {len(folds)} folds",
            {"score": names, "mean": means, "standard_error": errors},
        )
        self.mean, self.standard_error = float(means[0]), float(errors[0])
        self.scores, self._by_fold = scores[:, 0], scores

    def _draw(self, ax: Any) -> None:
        for height, scores in enumerate(self._by_fold.T):
            ax.plot(scores, np.full(len(scores), height + 0.15), "|", color=FAINT, markersize=9)
        draw_intervals(ax, self["score"], self["mean"], self["standard_error"], True)
        ax.set_xlabel("mean within one standard error, and each fold's score")


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    unlabelled: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Evaluation:
    """Cross-validate a model: its mean score, and a standard error that is not too small.

    Folds share training rows, so their scores are not independent. The standard error has Nadeau
    and Bengio's correction for that.

    Parameters
    ----------
    scoring : str, callable, list or dict, optional
        scikit-learn scorers. By default, the model's own ``score``.
    cv : int, splitter or list of (train, test) positions
        A number of folds are shuffled, and stratified for a classifier. For rows in order of
        time, pass scikit-learn's ``TimeSeriesSplit()``.
    groups : array, optional
        Rows of one group stay in one fold.
    sample_weight : array, optional
        Used in fitting and in scoring.
    unlabelled : label, optional
        Rows with this target, such as -1, are trained on and never scored.
    random_state : int, Generator or None
        Seeds the folds.
    n_jobs : int, optional
        Fits at a time, through joblib. By default one, which uses every core.
    verbose : bool, optional
        Whether to show a progress bar. By default, one appears after two seconds.

    Examples
    --------
    >>> from mlcore.evaluation import evaluate
    >>> from mlcore.tree import DecisionTreeClassifier
    >>> evaluate(DecisionTreeClassifier(), [[0]] * 10 + [[1]] * 10, ["a"] * 10 + ["b"] * 10)
    DecisionTreeClassifier over 5 folds
    score     mean  standard_error
    accuracy     1               0
    """
    data = Data.of(X, y, sample_weight, groups).read_by(model)
    folds = make_folds(model, data, cv, groups, random_state, unlabelled)
    scorers = scorings(model, scoring)
    trials = run(trial, [(model, data, fold, scorers) for fold in folds.pairs], n_jobs, verbose)
    scores = np.array([found.scores for found in trials])
    for scorer, column in zip(scorers, scores.T, strict=True):
        require_scores(column, scorer.name)
    return Evaluation(model_name(model), [scorer.name for scorer in scorers], scores, folds)
