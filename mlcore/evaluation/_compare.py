"""Several models on the same folds: which is best, which tie with it, and which meet the limits."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from mlcore._core.parameters import number
from mlcore._core.randomness import RandomState
from mlcore.evaluation._baseline import BASELINE, baseline, trial_or_none
from mlcore.evaluation._costs import COSTS, check_limits, measure_costs
from mlcore.evaluation._evaluate import Trial
from mlcore.evaluation._report import Report, draw_intervals, plain, shortened
from mlcore.evaluation._scores import Scoring, model_name, require_scores
from mlcore.evaluation._significance import holm, paired_p_values
from mlcore.evaluation._tasks import Data, Folds, classifies, fitted, make_folds, run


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
        ax.set_xlabel(f"{plain(self._scoring)}\nwithin one standard error; blue ties with the top")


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


def _differences(names: list[Any], scores: np.ndarray, folds: Folds) -> tuple[Report, np.ndarray]:
    """The top model was picked by these scores, so all pairs count as tested, not only its own."""
    first, second = np.triu_indices(len(names), 1)
    gaps = scores[:, first] - scores[:, second]
    p_values, matrix = paired_p_values(gaps, folds), np.ones((len(names), len(names)))
    pairs = list(combinations(names, 2))
    trivial = np.array([BASELINE in pair for pair in pairs], bool)
    for family in (trivial, ~trivial):
        p_values[family] = holm(p_values[family])
    matrix[first, second] = matrix[second, first] = p_values
    columns = {
        "pair": [" - ".join(pair) for pair in pairs],
        "difference": gaps.mean(axis=0),
        "standard_error": folds.standard_error(gaps),
        "p": p_values,
    }
    found = _Differences("Paired differences", columns)
    found._pairs = pairs
    return found, matrix


class _Differences(Report):
    _pairs: list[tuple[str, str]]

    def _draw(self, ax: Any) -> None:
        labels = [" minus ".join(shortened(name, 70) for name in pair) for pair in self._pairs]
        draw_intervals(ax, labels, self["difference"], self["standard_error"], True)
        ax.axvline(0, color="grey", linewidth=0.8)
        ax.set_xlabel("difference within one standard error")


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
    models, limits = _named(models), check_limits(satisfice)
    number(0, 1).check("compare", "level", level)
    data = Data.of(X, y, sample_weight, groups).read_by(*models.values())
    first = next(iter(models.values()))
    if len(set(map(classifies, models.values()))) > 1:
        raise ValueError("Some of the models are classifiers and some are not. Compare one kind.")
    folds = make_folds(first, data, cv, groups, random_state)
    if len(folds) < 2:
        raise ValueError("Differences cannot be tested on one fold. Use at least 2.")
    scorers = [Scoring(first, optimize)]
    scorers += [Scoring(first, name) for name in limits if name not in (*COSTS, scorers[0].name)]
    entrants = models | baseline(first, data, optimize)
    tasks = [
        (model, data, fold, scorers, at == 0)
        for model in entrants.values()
        for at, fold in enumerate(folds.pairs)
    ]
    results = iter(run(trial_or_none, tasks, n_jobs, verbose))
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
    costs = np.array([measure_costs(trials[name], data, folds) for name in names])
    columns |= dict(zip(COSTS, costs.T, strict=True))
    met = real.copy()
    for name, limit in limits.items():
        met &= columns[name] <= limit if name in COSTS else columns[name] >= limit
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
