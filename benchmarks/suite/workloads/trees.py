"""Trees, forests and boosting: fits, batches of predictions and single rows."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .. import datasets
from ..workload import Contender, Workload, member

TEST_ROWS, ROUNDS, LEAVES, FOREST = 20_000, 100, 31, 40
Data = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # X and y to fit, then to test


def table(columns: str, n_rows: int, n_classes: int) -> Data:
    """Return a noisy, curved function of the columns, cut into classes unless there are none."""
    rng, n = np.random.default_rng(1), n_rows + TEST_ROWS
    if columns == "one-hot":
        X = datasets.raw_table(n)
    else:
        X = datasets.noise(n, 20)
        X = np.round(3 * X) if columns == "few-valued" else X
    directions = rng.normal(size=(X.shape[1], 8)) * (rng.random((X.shape[1], 8)) < 0.25)
    hidden = np.tanh((X - X.mean(axis=0)) / X.std(axis=0) @ directions)
    scores = hidden @ rng.normal(size=(8, max(1, n_classes)))
    scores += 0.5 * rng.normal(size=scores.shape)
    y = (scores - scores.mean(axis=0)).argmax(axis=1) if n_classes else scores[:, 0]
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def fashion(n_rows: int) -> Data:
    X, y = datasets.fashion_mnist()
    return X[:n_rows], y[:n_rows], X[60_000:], y[60_000:]


def task_of(y: np.ndarray) -> str:
    return "Regressor" if y.dtype.kind == "f" else "Classifier"


def tree(library: str, y: np.ndarray) -> Any:
    return member(library, f"tree.DecisionTree{task_of(y)}")(random_state=0)


def forest(library: str, y: np.ndarray, family: str = "RandomForest") -> Any:
    return member(library, f"ensemble.{family}{task_of(y)}")(FOREST, n_jobs=-1, random_state=0)


def booster(library: str, y: np.ndarray) -> Any:
    if library.startswith("lightgbm"):
        import lightgbm

        return getattr(lightgbm, f"LGBM{task_of(y)}")(
            n_estimators=ROUNDS,
            num_leaves=LEAVES,
            use_quantized_grad=library == "lightgbm-q",
            n_jobs=-1,
            verbose=-1,
        )
    if library == "xgboost":
        import xgboost

        return getattr(xgboost, f"XGB{task_of(y)}")(
            n_estimators=ROUNDS,
            max_leaves=LEAVES,
            max_depth=0,
            grow_policy="lossguide",
            learning_rate=0.1,
        )
    return member(library, f"ensemble.HistGradientBoosting{task_of(y)}")(
        max_iter=ROUNDS, max_leaf_nodes=LEAVES, early_stopping=False, random_state=0
    )


def fitting(make: Callable[..., Any], library: str) -> Contender:
    return lambda X, y, *_: partial(make(library, y).fit, X, y)


def predicting(make: Callable[..., Any], library: str, n_rows: int) -> Contender:
    """A single row is the next one each time, so that its paths are not all in the cache."""

    def prepare(X: np.ndarray, y: np.ndarray, queries: np.ndarray, _: np.ndarray) -> Any:
        model = make("lightgbm" if library == "daal4py" else library, y).fit(X, y)
        if library == "daal4py":
            from daal4py.mb import convert_model

            model = convert_model(model)
        batches = cycle(queries[:, None] if n_rows == 1 else [queries])
        return lambda: (model, model.predict(next(batches)))[0]

    return prepare


def held_out_score(model: Any, X: np.ndarray, y: np.ndarray, *test: np.ndarray) -> float:
    score = r2_score if task_of(y) == "Regressor" else accuracy_score
    return score(test[1], model.predict(test[0]))


MODELS = {
    "tree": (tree, ("mlcore", "sklearn")),
    "forest": (forest, ("mlcore", "sklearnex", "sklearn")),
    "extra-trees": (partial(forest, family="ExtraTrees"), ("mlcore", "sklearnex", "sklearn")),
    "boosting": (booster, ("mlcore", "lightgbm-q", "lightgbm", "xgboost", "sklearn")),
}


def row(model: str, call: str, columns: str, n_rows: int, n_classes: int) -> Workload:
    make, libraries = MODELS[model]
    if call == "fit":
        contenders = {library: fitting(make, library) for library in libraries}
        target = 5 if model == "tree" else 2
    else:
        size, target = (1, 10) if call == "one-row" else (TEST_ROWS, 2)
        libraries = [name.replace("lightgbm-q", "daal4py") for name in libraries]
        contenders = {library: predicting(make, library, size) for library in libraries}
    task = f"{n_classes}-classes" if n_classes else "regression"
    return Workload(
        f"{model}-{call}-{columns}-{n_rows}-{task}",
        partial(fashion, n_rows)
        if columns == "fashion"
        else partial(table, columns, n_rows, n_classes),
        contenders,
        "accuracy" if n_classes else "R2",
        held_out_score,
        target,
    )


FITTED = [
    ("continuous", 1000, 2),
    ("continuous", 1000, 0),
    ("continuous", 10_000, 2),
    ("continuous", 100_000, 2),
    ("continuous", 100_000, 0),
    ("continuous", 30_000, 20),
    ("few-valued", 100_000, 2),
    ("few-valued", 100_000, 0),
    ("one-hot", 100_000, 7),
    ("one-hot", 100_000, 0),
    ("fashion", 10_000, 10),
    ("continuous", 1_000_000, 2),
]
PREDICTED = [("continuous", 1000, 2), ("continuous", 30_000, 0), ("one-hot", 30_000, 7)]
ROWS = [
    *(row(model, "fit", *shape) for model in ("tree", "forest", "boosting") for shape in FITTED),
    *(row("extra-trees", "fit", *shape) for shape in PREDICTED),
    *(
        row(model, call, *shape)
        for model in ("tree", "forest", "boosting")
        for call in ("predict", "one-row")
        for shape in PREDICTED
    ),
]
