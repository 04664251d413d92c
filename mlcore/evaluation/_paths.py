"""Fit once for all the values of one parameter, where a model's structure allows it.

A path takes a model, the values and the training data, and returns a function of some rows. That
yields, for each value, a model that answers as a fit with that value would, and its predictions
for the rows if they come free. Only the latest model that was yielded is valid.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlcore._core.blas import serial_blas
from mlcore._core.categories import check_mixed_query
from mlcore._core.inputs import check_query
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore.ensemble._boosting import Boosting
from mlcore.ensemble._forest import Forest
from mlcore.evaluation._tasks import Data, fitted
from mlcore.linear_model import ElasticNet, Lasso, Ridge
from mlcore.linear_model._base import LinearRegressor
from mlcore.neighbors import KNeighborsClassifier, KNeighborsRegressor
from mlcore.neighbors._scoring import Holdout, models_by_k, predictions_by_k
from mlcore.table import Tabular
from mlcore.tree._model import run_predictor

Answers = Callable[[Any], Iterator[tuple[Any, Any]]]
Path = Callable[[Any, list[Any], Data], Answers]
_PREDICTED_VALUES = 2**22  # held at once


def _along_k(model: Any, ks: list[int], train: Data) -> Answers:
    model = fitted(clone(model).set_params(n_neighbors=ks[-1]), train)

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        found = model._nearest(model._check_queries(X)[0], None, np.float64)
        holdout = Holdout(model, X, np.empty((len(found[0]), *train.y.shape[1:])), *found)
        predicted = (one for run in predictions_by_k(holdout, ks) for one in run)
        return zip(models_by_k(holdout, ks), predicted, strict=True)

    return answers


def _along_alpha(model: Any, alphas: list[float], train: Data) -> Answers:
    model = clone(model)
    with serial_blas:
        coefs, intercepts = model._path(*train, alphas)

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        rows, several = check_query(model, X), LinearRegressor()
        step = max(1, _PREDICTED_VALUES // rows.shape[0])
        for at, alpha in enumerate(alphas):
            if at % step == 0:
                several.coef_, several.intercept_ = (
                    coefs[at : at + step],
                    intercepts[at : at + step],
                )
                predicted = np.ascontiguousarray(several.predict(rows).T)
            model.alpha, model.coef_, model.intercept_ = alpha, coefs[at], intercepts[at]
            yield model, predicted[at % step]

    return answers


def _running_sums(trees: list[Any], start: Any, counts: list[int], X: Any) -> Iterator[np.ndarray]:
    """Yield the start plus the values of the first so many trees."""
    sums, done = np.tile(start, (X.shape[0], 1)), 0
    for count in counts:
        if trees[done:count]:
            predictor = Predictor(trees[done:count], [0.0] * len(start))
            sums = sums + run_predictor(predictor, X, Output.SUMS)
        done = count
        yield sums


def _along_trees(model: Any, counts: list[int], train: Data) -> Answers:
    """A tree's seed depends only on its place, so a small forest starts a large one."""
    model = fitted(clone(model).set_params(n_estimators=counts[-1]), train)
    trees = [tree._stored for tree in model.estimators_]

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        rows, zeros = check_mixed_query(model, X), np.zeros(trees[0].values.shape[1])
        for count, sums in zip(counts, _running_sums(trees, zeros, counts, rows), strict=True):
            probe = copy(model)
            probe.n_estimators, probe.estimators_ = count, model.estimators_[:count]
            means = sums / count
            yield probe, model._labels_from(means) if hasattr(model, "classes_") else means[:, 0]

    return answers


def _along_rounds(model: Any, counts: list[int], train: Data) -> Answers:
    model = fitted(clone(model).set_params(max_iter=counts[-1]), train)
    sizes = [count * model.n_trees_per_iteration_ for count in counts]

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        sums = _running_sums(model._trees, model._baseline, sizes, check_mixed_query(model, X))
        for count, size, raw in zip(counts, sizes, sums, strict=True):
            probe = copy(model)
            probe.max_iter, probe._trees, probe._known_scores = count, model._trees[:size], (X, raw)
            yield probe, None

    return answers


def _in_pipeline(path: Path, model: Pipeline, values: list[Any], train: Data) -> Answers:
    head = clone(model[:-1]) if len(model) > 1 else None
    X = train.X if head is None else head.fit_transform(train.X, train.y)
    inner = path(model[-1], values, train._replace(X=X))
    steps, name = [] if head is None else head.steps, model.steps[-1][0]

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        for last, predicted in inner(X if head is None else head.transform(X)):
            yield Pipeline([*steps, (name, last)]), predicted

    return answers


def _in_table(path: Path, model: Tabular, values: list[Any], train: Data) -> Answers:
    model = clone(model)
    estimator, matrix = model._encode_training(train.X, train.weights)
    inner, read = path(estimator, values, train._replace(X=matrix)), model.encoder_._reader.read

    def answers(X: Any) -> Iterator[tuple[Any, Any]]:
        rows = read(X)
        for last, predicted in inner(rows):
            probe = copy(model)
            probe.estimator_, probe._labels = last, None
            probe._ready = (lambda table: rows if table is X else read(table)), last
            yield probe, predicted

    return answers


def path_for(model: Any, name: str, values: list[Any], y: Any) -> Path | None:
    """Return the path along a parameter's values, or None if each needs a fit of its own."""
    step, _, inner = name.partition("__")
    if type(model) is Pipeline and step == model.steps[-1][0]:
        path = path_for(model[-1], inner, values, y)
        return path and partial(_in_pipeline, path)
    if type(model) is Tabular and step == "estimator":
        path = path_for(model.estimator, inner, values, y)
        return path and partial(_in_table, path)
    path, kind = None, type(model)
    if name == "n_neighbors" and kind in (KNeighborsClassifier, KNeighborsRegressor):
        path = _along_k
    elif name == "alpha" and kind in (Ridge, Lasso, ElasticNet):
        path = _along_alpha
    elif name == "n_estimators" and isinstance(model, Forest) and not model.oob_score:
        path = _along_trees
    elif name == "max_iter" and isinstance(model, Boosting):
        path = _along_rounds
    ours = kind.__module__.startswith("mlcore.") and np.ndim(y) == 1
    plain = all(isinstance(value, int | float | np.number) for value in values)
    return path if path and ours and plain and all(map(kind._rules[name].accepts, values)) else None
