"""Tuning over 50 values, and what cross-validation costs above its fits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold

from .. import datasets
from ..workload import Workload, member

FOLDS = KFold(5, shuffle=True, random_state=0)
SEARCHES = {
    "k": ("neighbors.KNeighborsClassifier", {"n_neighbors": list(range(1, 51))}),
    "ridge": ("linear_model.Ridge", {"alpha": np.logspace(-3, 4, 50)}),
    "lasso": ("linear_model.Lasso", {"alpha": np.logspace(-3, 0, 50)}),
}


def table(n_rows: int, n_columns: int, classes: bool) -> tuple[np.ndarray, np.ndarray]:
    X, rng = datasets.noise(n_rows, n_columns), np.random.default_rng(1)
    y = X[:, :5].sum(axis=1) + rng.normal(size=n_rows)
    return X, y > 0 if classes else y


def search(path: str, grid: Any, library: str, X: Any, y: Any) -> Callable[[], float]:
    from mlcore.evaluation import tune

    model = member(library, path)()
    if library == "mlcore":
        return lambda: tune(model, X, y, grid, cv=FOLDS, verbose=False).best_score
    return lambda: GridSearchCV(model, grid, cv=FOLDS).fit(X, y).best_score_


def validation(bare: bool, X: Any, y: Any) -> Callable[[], float]:
    from mlcore.ensemble import RandomForestClassifier
    from mlcore.evaluation import evaluate

    model = RandomForestClassifier(random_state=0)
    if not bare:
        return lambda: evaluate(model, X, y, cv=FOLDS, verbose=False).mean
    parts = [(X[train], y[train], X[test], y[test]) for train, test in FOLDS.split(X)]
    return lambda: np.mean([np.mean(model.fit(A, a).predict(B) == b) for A, a, B, b in parts])


ROWS = [
    *(
        Workload(
            f"tune-{name}-{n_rows}x{n_columns}",
            partial(table, n_rows, n_columns, name == "k"),
            {library: partial(search, *given, library) for library in ("mlcore", "sklearn")},
            "score",
            lambda score, *_: score,
            target=20,
        )
        for name, given in SEARCHES.items()
        for n_rows, n_columns in ((500, 10), (10_000, 100))
    ),
    Workload(
        "evaluate-overhead",
        partial(table, 4000, 20, True),
        {"mlcore": partial(validation, False), "bare loop": partial(validation, True)},
        "accuracy",
        lambda score, *_: score,
        target=1 / 1.05,
    ),
]
