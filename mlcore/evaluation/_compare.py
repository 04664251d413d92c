"""Several models on the same folds: which is best, which tie with it, and which meet the limits."""

import pickle
import time
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from joblib import wrap_non_picklable_objects
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.metrics import get_scorer_names

from mlcore._core.parameters import number
from mlcore._core.randomness import RandomState
from mlcore._core.rows import count_rows
from mlcore.evaluation._evaluate import Trial, trial
from mlcore.evaluation._report import Report, draw_intervals, plain
from mlcore.evaluation._scores import Scoring, model_name, require_scores
from mlcore.evaluation._significance import holm, paired_p_values
from mlcore.evaluation._tasks import Data, Folds, classifies, fitted, make_folds, run
from mlcore.table import Tabular
from mlcore.table._reading import expecting_new_categories

BASELINE = "(baseline)"
_COSTS = ("latency_us", "size_kb", "fit_seconds")
_TIMED_CALLS, _TIMED_SECONDS = 200, 0.01  # timing stops at either, but not before three calls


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


class Comparison(Report):
    """The models from the highest score down.

    Attributes
    ----------
    best : str or None
        The name of the highest-scoring model that meets every limit; None if none does.
    best_model : estimator or None
        That model, fitted on all the rows.
    ties : list of str
        The models that the folds cannot tell from the highest-scoring one, which is the first.
    differences : Report
        Every pair's mean difference, standard error and adjusted p.
    """

    best: Any
    best_model: Any
    ties: list[Any]
    differences: Report
    _scoring: str

    def _draw(self, ax: Any) -> None:
        names = self["model"].tolist()
        labels = [
            f"{name}" + " (misses a limit)" * (not met and name != BASELINE)
            for name, met in zip(names, self["meets_limits"], strict=True)
        ]
        draw_intervals(ax, labels, self[self._scoring], self["standard_error"], self["ties_top"])
        ax.set_xlabel(f"{plain(self._scoring)} within one standard error; blue ties with the top")


def _named(models: Any) -> dict[Any, Any]:
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise TypeError(f"compare takes a dict or a list of models, and not {models!r:.60}.")
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    if all(isinstance(pair, tuple) for pair in models) and len(dict(models)) == len(models):
        return _named(dict(models))
    names = list(map(model_name, models))
    return {
        name + f" {names[: at + 1].count(name)}" * (names.count(name) > 1): model
        for at, (name, model) in enumerate(zip(names, models, strict=True))
    }


def _check_limits(satisfice: Any) -> dict[str, float]:
    for name, limit in (limits := dict(satisfice or {})).items():
        if name not in _COSTS and name not in get_scorer_names():
            raise ValueError(
                f"satisfice cannot limit {name!r}: use one of {_COSTS} for an upper limit, or the "
                "name of a scikit-learn scorer for a lower one."
            )
        if not isinstance(limit, Real) or limit != limit:
            raise ValueError(f"satisfice[{name!r}] must be a number, and is {limit!r}.")
    return limits


def _latency(model: Any, row: Any) -> float:
    """Return the median microseconds to predict one row, which a table model gets as a dict."""
    if isinstance(model, Tabular) and hasattr(row, "columns"):
        import narwhals

        row = narwhals.from_native(row).rows(named=True)[0]
    names = ("predict", "score_samples", "transform")
    call = next((getattr(model, name) for name in names if hasattr(model, name)), None)
    if call is None:
        return np.nan
    call(row)
    marks = [time.perf_counter()]
    while len(marks) <= 3 or (len(marks) <= _TIMED_CALLS and marks[-1] - marks[0] < _TIMED_SECONDS):
        call(row)
        marks.append(time.perf_counter())
    return 1e6 * float(np.median(np.diff(marks)))


def _costs(trials: list[Trial], data: Data, folds: Folds) -> list[float]:
    """Measured here, on the first fold's model, once all the fitting is over."""
    model, (train, test) = trials[0].model, folds.pairs[0]
    row = data.tested(model, train, test[:1]).X
    size = len(pickle.dumps(wrap_non_picklable_objects(model, keep_wrapper=False)))
    return [_latency(model, row), size / 1000, float(np.mean([found.seconds for found in trials]))]


def _differences(names: list[Any], scores: np.ndarray, folds: Folds) -> tuple[Report, np.ndarray]:
    """The top model was picked by these scores, so all pairs count as tested, not only its own."""
    first, second = np.triu_indices(len(names), 1)
    gaps = scores[:, first] - scores[:, second]
    p_values, matrix = paired_p_values(gaps, folds), np.ones((len(names), len(names)))
    trivial = np.array(
        [BASELINE in (names[i], names[j]) for i, j in zip(first, second, strict=True)], bool
    )
    for family in (trivial, ~trivial):
        p_values[family] = holm(p_values[family])
    matrix[first, second] = matrix[second, first] = p_values
    columns = {
        "pair": [f"{names[i]} - {names[j]}" for i, j in zip(first, second, strict=True)],
        "difference": gaps.mean(axis=0),
        "standard_error": folds.standard_error(gaps),
        "p": p_values,
    }
    return _Differences("Paired differences", columns), matrix


class _Differences(Report):
    def _draw(self, ax: Any) -> None:
        draw_intervals(ax, self["pair"], self["difference"], self["standard_error"], True)
        ax.axvline(0, color="grey", linewidth=0.8)
        ax.set_xlabel("difference within one standard error")


def _baseline(model: Any, data: Data, scorer: Any) -> dict[str, Any]:
    """A model that ignores X, if the task and the scorer allow of one."""
    if data.y is None or (scorer is None and Scoring(model, None).name == "score"):
        return {}
    if classifies(model):
        return {BASELINE: _Commonest()} if data.y.ndim == 1 else {}
    return {BASELINE: _Mean()} if hasattr(model, "__sklearn_tags__") and is_regressor(model) else {}


def _baseline_trial(model: Any, data: Data, *arguments: Any) -> Trial | None:
    try:
        return trial(model, data, *arguments)
    except AttributeError:  # a user's scorer may read the real models' attributes
        if isinstance(model, _Mean | _Commonest):
            return None
        raise


def compare(
    models: Any,
    X: Any,
    y: Any = None,
    optimize: Any = None,
    satisfice: dict[str, float] | None = None,
    *,
    cv: Any = 10,
    groups: Any = None,
    sample_weight: Any = None,
    level: float = 0.05,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Comparison:
    """Score models on the same folds, beside a baseline that ignores X, and choose one.

    Differences get the corrected resampled t-test (Nadeau and Bengio), and Holm's correction.

    Parameters
    ----------
    models : dict or list
    optimize : str or callable, optional
        The scorer to maximise. By default, the first model's own.
    satisfice : dict, optional
        Upper limits on "latency_us" (to predict one row, on this machine), "size_kb" (pickled) and
        "fit_seconds"; lower limits on scorers, by name.
    level : float
        The chance that equally good models are found to differ.

    The other parameters are those of `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from mlcore.evaluation import compare
    >>> from mlcore.svm import SVC, LinearSVC
    >>> found = compare([LinearSVC(), SVC()], *make_circles(random_state=0))
    >>> found.best, found.ties
    ('SVC', ['SVC'])
    """
    models, limits = _named(models), _check_limits(satisfice)
    number(0, 1).check("compare", "level", level)
    data, first = Data.of(X, y, sample_weight, groups), next(iter(models.values()))
    if len(set(map(classifies, models.values()))) > 1:
        raise ValueError("Some of the models are classifiers and some are not. Compare one kind.")
    folds = make_folds(first, data, cv, groups, random_state)
    if len(folds) < 2:
        raise ValueError("Differences cannot be tested on one fold. Use at least 2.")
    scorers = [Scoring(first, optimize)]
    scorers += [Scoring(first, name) for name in limits if name not in (*_COSTS, scorers[0].name)]
    entrants = models | _baseline(first, data, optimize)
    tasks = [
        (model, data, fold, scorers, at == 0)
        for model in entrants.values()
        for at, fold in enumerate(folds.pairs)
    ]
    results = iter(run(_baseline_trial, tasks, n_jobs, verbose))
    trials = {name: [next(results) for _ in folds.pairs] for name in entrants}
    if BASELINE in trials and not all(t and np.isfinite(t.scores).all() for t in trials[BASELINE]):
        del trials[BASELINE]
    found = _tabulate(trials, scorers, limits, data, folds, level)
    found.best_model = None if found.best is None else fitted(models[found.best], data)
    return found


def _tabulate(
    trials: dict[Any, list[Trial]],
    scorers: list[Scoring],
    limits: dict[str, float],
    data: Data,
    folds: Folds,
    level: float,
) -> Comparison:
    by_model = {name: np.array([t.scores for t in found]) for name, found in trials.items()}
    for name, table in by_model.items():
        for scorer, column in zip(scorers, table.T, strict=True):
            require_scores(column, f"{name}'s {scorer.name}")
    names = sorted(trials, key=lambda name: -by_model[name][:, 0].mean())
    scores = np.stack([by_model[name] for name in names], axis=1)  # fold, model, scorer
    differences, p_values = _differences(names, scores[..., 0], folds)
    real = np.array([name != BASELINE for name in names])
    top, means = int(real.argmax()), scores.mean(axis=0)
    columns: dict[str, Any] = {
        "model": names,
        scorers[0].name: means[:, 0],
        "standard_error": folds.standard_error(scores[..., 0]),
        "difference": means[:, 0] - means[top, 0],
        "p": p_values[top],
        "ties_top": p_values[top] >= level,
    }
    columns |= {scorer.name: mean for scorer, mean in zip(scorers[1:], means.T[1:], strict=True)}
    with expecting_new_categories():
        costs = np.array([_costs(trials[name], data, folds) for name in names])
    columns |= dict(zip(_COSTS, costs.T, strict=True))
    met = real.copy()
    for name, limit in limits.items():
        met &= columns[name] <= limit if name in _COSTS else columns[name] >= limit
    found = Comparison(f"Comparison over {len(folds)} folds", columns | {"meets_limits": met})
    found.differences, found._scoring = differences, scorers[0].name
    found.ties = [name for name, tie in zip(names, real & columns["ties_top"], strict=True) if tie]
    found.best = names[met.argmax()] if met.any() else None
    found.notes = [f"{names[top]} scores highest."]
    if len(found.ties) > 1:
        found.notes.append(f"These folds cannot tell it from {', '.join(found.ties[1:])}.")
    if limits:
        choice = f"{found.best} is the best that meets" if met.any() else "No model meets"
        found.notes.append(f"{choice} the limits {limits}.")
    chosen, trivial = int(met.argmax()) if met.any() else top, int(real.argmin())
    if not real.all() and (trivial < chosen or p_values[chosen, trivial] >= level):
        found.notes.append(f"{names[chosen]} is not shown to beat a baseline that ignores X.")
    return found
