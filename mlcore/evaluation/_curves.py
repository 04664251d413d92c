"""Learning and validation curves: training and held-out scores side by side."""

from typing import Any

import numpy as np

from mlcore._core.randomness import RandomState, generator_of
from mlcore.evaluation._grid import as_objects, listed, score_grid
from mlcore.evaluation._report import Report, draw_band, plain
from mlcore.evaluation._scores import Scoring, model_name
from mlcore.evaluation._split import spread_order
from mlcore.evaluation._tasks import Data, Folds, classifies, fitted, make_folds, run


class Curve(Report):
    """Mean ``train`` and ``dev`` scores, with ``train_error`` and ``dev_error`` as their bands."""

    def __init__(
        self, model: Any, name: str, values: list[Any], scorer: Scoring, scores: Any, folds: Folds
    ) -> None:
        means, errors = scores.mean(axis=0), folds.standard_error(scores)
        columns = {name: as_objects(values), "train": means[:, 1], "train_error": errors[:, 1]}
        super().__init__(
            f"{model_name(model)}: {scorer.name} by {name}",
            columns | {"dev": means[:, 0], "dev_error": errors[:, 0]},
        )
        self._name, self._scoring = name, scorer.name

    def _draw(self, ax: Any) -> None:
        for part in ("train", "dev"):
            draw_band(ax, self[self._name].tolist(), self[part], self[f"{part}_error"], part)
        ax.set(
            xlabel=plain(self._name), ylabel=f"{plain(self._scoring)}\nwithin one standard error"
        )
        ax.legend()


def _both_scores(model: Any, data: Data, rows: Any, test: Any, scorer: Scoring) -> list[float]:
    parts = data.parts(model, rows, test)
    model = fitted(model, parts[0])
    return [scorer.on(part)(model) for part in reversed(parts)]


def score_by_size(
    model: Any,
    X: Any,
    y: Any = None,
    sizes: Any = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    *,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Curve:
    """The learning curve, which shows whether more rows would help.

    ``sizes`` are numbers of rows, or, as floats, shares of a fold's training rows. The rows are
    drawn at random, keeping the classes' shares. The other parameters are those of `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlcore.evaluation import score_by_size
    >>> from mlcore.naive_bayes import GaussianNB
    >>> score_by_size(GaussianNB(), *load_iris(return_X_y=True), [30, 1.0])["size"].tolist()
    [30, 120]
    """
    data = Data.of(X, y, sample_weight, groups).read_by(model)
    folds, scorer = make_folds(model, data, cv, groups, random_state), Scoring(model, scoring)
    most = min(len(train) for train, _ in folds.pairs)
    counts = sorted(
        {
            max(1, round(s * most)) if isinstance(s, float) and s > 0 else s
            for s in listed("sizes", sizes)
        }
    )
    if not 0 < counts[0] <= counts[-1] <= most:
        raise ValueError(f"sizes must be shares in (0, 1], or counts up to {most}, not {sizes}.")
    generator, stratified = generator_of(random_state), classifies(model) and data.y.ndim == 1
    tasks = []
    for train, test in folds.pairs:
        order = train[spread_order(data.y[train] if stratified else 0 * train, generator)]
        tasks += [(model, data, np.sort(order[:count]), test, scorer) for count in counts]
    scores = np.reshape(run(_both_scores, tasks, n_jobs, verbose), (len(folds), len(counts), 2))
    if np.isnan(scores[..., 0]).all():
        raise ValueError(f"{scorer.name} is NaN at every size. Use fewer folds, or another score.")
    return Curve(model, "size", counts, scorer, scores, folds)


def score_by_parameter(
    model: Any,
    X: Any,
    y: Any,
    name: str,
    values: Any,
    *,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Curve:
    """The validation curve, which shows where a parameter goes from underfitting to overfitting.

    Fits are shared as in `tune`. The other parameters are those of `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlcore.evaluation import score_by_parameter
    >>> from mlcore.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> score_by_parameter(DecisionTreeClassifier(), X, y, "max_depth", [1, None])["train"].round(2)
    array([0.67, 1.  ])
    """
    data, values = Data.of(X, y, sample_weight, groups).read_by(model), listed(name, values)
    folds, scorer = make_folds(model, data, cv, groups, random_state), Scoring(model, scoring)
    candidates = [{name: value} for value in values]
    scores, notes = score_grid(model, candidates, data, folds, scorer, n_jobs, verbose, True)
    curve = Curve(model, name, values, scorer, scores, folds)
    curve.notes = notes
    return curve
