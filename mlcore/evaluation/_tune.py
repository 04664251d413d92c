"""Choose parameters from a grid."""

import warnings
from collections.abc import Mapping
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from mlcore._core.parameters import one_of
from mlcore._core.randomness import RandomState
from mlcore.evaluation._grid import as_objects, listed, score_grid
from mlcore.evaluation._report import Report, draw_band, draw_intervals, plain, shortened
from mlcore.evaluation._scores import Scoring, model_name
from mlcore.evaluation._tasks import Data, fitted, make_folds

_SIMPLER_IF_LARGER = {
    *("n_neighbors", "alpha", "ccp_alpha", "l2_regularization", "min_samples_leaf", "epsilon"),
    *("min_samples_split", "min_impurity_decrease", "bandwidth", "var_smoothing", "dropout"),
}
_SIMPLER_IF_SMALLER = {
    *("C", "gamma", "degree", "max_depth", "max_leaf_nodes", "n_estimators", "max_iter"),
    *("n_components", "n_clusters", "learning_rate", "max_bins", "num_leaves", "k"),
}
_SHOWN = 20


def _complexity(candidate: dict[str, Any], grid: dict[str, list[Any]]) -> list[float]:
    """Of a parameter that is not known here, the value that is listed earlier counts as simpler."""
    ranks = []
    for name, value in candidate.items():
        last = name.rpartition("__")[2]
        sign = (last in _SIMPLER_IF_SMALLER) - (last in _SIMPLER_IF_LARGER)
        if sign and all(isinstance(other, Real | None) for other in grid[name]):
            ranks.append(np.inf if value is None else sign * value)
        else:
            ranks.append([other is value for other in grid[name]].index(True))
    return ranks


class Tuning(Report):
    """Every candidate, in the grid's order.

    Attributes
    ----------
    best_params, best_score
        The choice. The score helped to make it, so it is a little too good: confirm on new rows.
    best_model
        The model with those parameters, fitted on all the rows.
    """

    best_params: dict[str, Any]
    best_score: float
    best_model: Any
    _names: list[str]
    _scoring: str

    def _draw(self, ax: Any) -> None:
        means, errors, chosen = self[self._scoring], self["standard_error"], self["chosen"]
        label = f"{plain(self._scoring)}\nwithin one standard error"
        if len(self._names) == 1:
            places = draw_band(ax, self[self._names[0]].tolist(), means, errors, "held out")
            ax.plot(places[chosen], means[chosen], "*", markersize=14, label="chosen")
            ax.set(xlabel=plain(self._names[0]), ylabel=label)
            ax.legend()
            return
        rows = np.lexsort((-means, ~chosen))[:_SHOWN]
        labels = [self._setting(at) for at in rows]
        draw_intervals(ax, labels, means[rows], errors[rows], chosen[rows])
        cut = f"\n({len(rows)} of {len(self)} candidates)" * (len(rows) < len(self))
        ax.set_xlabel(f"{label}; blue is chosen{cut}")

    def _setting(self, at: int) -> str:
        """Name a candidate's parameters, without their steps unless that leaves two alike."""
        short = [name.rpartition("__")[2] for name in self._names]
        shown = short if len(set(short)) == len(short) else self._names
        values = (shortened(self[name][at], 40) for name in self._names)
        return ", ".join(f"{name}={v}" for name, v in zip(shown, values, strict=True) if v)


def tune(
    model: Any,
    X: Any,
    y: Any,
    grid: Any,
    rule: str = "best",
    *,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    unlabelled: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Tuning:
    """Cross-validate every combination of parameters, and fit the chosen one on all the rows.

    One fit a fold serves all values of ``n_neighbors``, of a ridge or lasso's ``alpha``, of a
    forest's ``n_estimators`` and of a booster's ``max_iter``, also in a pipeline or `tabular`.

    Parameters
    ----------
    grid : dict, or list of dicts
        Parameter names, and the values to try.
    rule : "best" or "1se"
        The highest mean score, or the simplest model within one standard error of that. Simplicity
        is judged by the grid's first parameter, then by its next. For an unusual parameter, list
        the simplest value first.

    The other parameters are those of `evaluate`.

    Examples
    --------
    >>> from mlcore.evaluation import tune
    >>> from mlcore.neighbors import KNeighborsClassifier
    >>> X, y = [[x] for x in (*range(10), *range(90, 100))], [0] * 10 + [1] * 10
    >>> tune(KNeighborsClassifier(), X, y, {"n_neighbors": range(1, 8)}, "1se").best_params
    {'n_neighbors': 7}
    """
    one_of("best", "1se").check("tune", "rule", rule)
    grids = grid if isinstance(grid, list | tuple) else [grid]
    if not (grids and all(isinstance(part, Mapping) and part for part in grids)):
        raise ValueError(f"grid must be a dict of parameters and their values, not {grid!r:.60}.")
    grids = [{name: listed(name, values) for name, values in part.items()} for part in grids]
    pairs = [(dict(zip(g, v, strict=True)), g) for g in grids for v in product(*g.values())]
    candidates = [candidate for candidate, _ in pairs]
    data = Data.of(X, y, sample_weight, groups).read_by(model)
    folds = make_folds(model, data, cv, groups, random_state, unlabelled)
    scorer = Scoring(model, scoring)
    scores, notes = score_grid(model, candidates, data, folds, scorer, n_jobs, verbose)
    for note in notes:
        warnings.warn(note, FitFailedWarning, stacklevel=2)
    means, errors = scores[..., 0].mean(axis=0), folds.standard_error(scores[..., 0])
    best = int(np.nanargmax(means))
    notes += _edge_notes(candidates, means, best)
    if rule == "1se":
        near = np.flatnonzero(means >= means[best] - np.nan_to_num(errors[best])).tolist()
        best = min(near, key=lambda at: (_complexity(*pairs[at]), -means[at]))
    names = list(dict.fromkeys(name for part in grids for name in part))
    columns = {name: as_objects([c.get(name, "") for c in candidates]) for name in names}
    columns |= {scorer.name: means, "standard_error": errors}
    found = Tuning(
        f"{model_name(model)} over {len(folds)} folds",
        columns | {"chosen": np.arange(len(means)) == best},
        [f"The rule {rule!r} chooses {candidates[best]}.", *notes],
    )
    found.best_params, found.best_score = candidates[best], float(means[best])
    found._names, found._scoring = names, scorer.name
    found.best_model = fitted(clone(model).set_params(**clone(candidates[best], safe=False)), data)
    return found


def _edge_notes(candidates: list[dict[str, Any]], means: np.ndarray, best: int) -> list[str]:
    notes = []
    for name, value in candidates[best].items():
        values: list[Any] = [candidate.get(name) for candidate in candidates]
        if all(type(v) in (int, float) for v in values) and len(set(values)) > 2:
            lowest = value == min(values) and value != (1 if type(value) is int else 0)
            inside = np.nan_to_num(means[np.not_equal(values, value)], nan=-np.inf).max()
            if (lowest or value == max(values)) and means[best] > inside:
                notes.append(f"The top score is at the grid's edge, {name}={value:g}. Try beyond.")
    return notes
