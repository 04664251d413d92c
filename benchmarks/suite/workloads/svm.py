"""Kernel and linear support vector machines. Fits are judged by objectives computed here."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from .. import datasets
from ..workload import Workload, member
from .linear import classes, correlated, fashion, regression, text

Data = Callable[[], tuple[Any, np.ndarray]]
LIBRARIES = ("mlcore", "sklearnex", "sklearn")


def curved(n_rows: int, n_columns: int, n_classes: int, noise: float) -> Data:
    """The target is a smooth function of the columns, cut into classes unless there are none."""

    def data() -> tuple[np.ndarray, np.ndarray]:
        rng, X = np.random.default_rng(1), datasets.noise(n_rows, n_columns)
        hidden = np.sin(X @ rng.normal(size=(n_columns, 12)) / np.sqrt(n_columns))
        scores = hidden @ rng.normal(size=(12, max(1, n_classes))) / 2
        scores += noise * rng.normal(size=scores.shape)
        return X, scores.argmax(axis=1) if n_classes else scores[:, 0]

    return data


def clusters(n_rows: int, n_columns: int, n_classes: int) -> Data:
    def data() -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(1)
        y = rng.integers(0, n_classes, n_rows)
        return rng.normal(size=(n_classes, n_columns))[y] + datasets.noise(n_rows, n_columns), y

    return data


def centred_fashion() -> tuple[np.ndarray, np.ndarray]:
    """On centred rows, LIBLINEAR's penalty on the intercept is the same as ours."""
    X, y = fashion(5000, 10)
    return X - X.mean(axis=0), y


def machine(library: str, X: Any, y: np.ndarray) -> Any:
    name = "svm.SVR" if y.dtype.kind == "f" else "svm.SVC"
    return member(library, name)(gamma=1 / (X.shape[1] * float(X.var())))


def dual_objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """Return the sum, over up to three pairs of classes, of the objective that is maximised."""

    def half_norm(rows: np.ndarray, coef: np.ndarray) -> float:
        rows = X[rows].astype(float)
        parts = np.array_split(np.arange(len(rows)), 1 + len(rows) // 2000)
        return sum(coef[p] @ rbf_kernel(rows[p], rows, model.gamma) @ coef for p in parts) / 2

    support, coef = np.asarray(model.support_), np.asarray(model.dual_coef_, float)
    if y.dtype.kind == "f":
        linear = y[support] @ coef[0] - model.epsilon * np.abs(coef).sum()
        return linear - half_norm(support, coef[0])
    total = 0.0
    for low, high in combinations(range(min(3, len(coef) + 1)), 2):
        pair = coef[high - 1] * (y[support] == low) + coef[low] * (y[support] == high)
        total += np.abs(pair).sum() - half_norm(support[pair != 0], pair[pair != 0])
    return total


def fit(task: str, data: Data, libraries: tuple[str, ...] = LIBRARIES) -> Workload:
    def contender(library: str, X: Any, y: np.ndarray) -> Callable[[], Any]:
        return partial(machine(library, X, y).fit, X, y)

    contenders = {library: partial(contender, library) for library in libraries}
    return Workload(f"svm-fit-{task}", data, contenders, "dual objective", dual_objective)


def predict(task: str, data: Data, n_queries: int) -> Workload:
    """The last rows are the queries."""

    def contender(library: str, X: Any, y: np.ndarray) -> Callable[[], Any]:
        model = machine(library, X, y).fit(X[:-n_queries], y[:-n_queries])
        return partial(model.predict, X[-n_queries:])

    def error(found: np.ndarray, X: Any, y: np.ndarray) -> float:
        misses = np.abs(found - y[-n_queries:])
        return np.mean(misses if y.dtype.kind == "f" else misses > 0)

    contenders = {library: partial(contender, library) for library in LIBRARIES}
    return Workload(f"svm-predict-{task}", data, contenders, "error", error)


def full_fashion() -> Workload:
    def contender(library: str, X: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
        return partial(machine(library, X, y).fit, X[:60_000], y[:60_000])

    def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
        return model.score(X[60_000:], y[60_000:])

    contenders = {library: partial(contender, library) for library in LIBRARIES[:2]}
    data = partial(fashion, 70_000, 10)
    return Workload("svm-fit-fashion-60000", data, contenders, "accuracy", accuracy)


def linear(task: str, data: Data, name: str = "LinearSVC", **parameters: Any) -> Workload:
    def contender(library: str, X: Any, y: np.ndarray) -> Callable[[], Any]:
        return partial(member(library, f"svm.{name}")(random_state=0, **parameters).fit, X, y)

    def objective(model: Any, X: Any, y: np.ndarray) -> float:
        """The intercept's penalty is left out, since the libraries define it differently."""
        scores = X @ model.coef_.T.astype(float) + model.intercept_
        if name == "LinearSVR":
            lacking = np.abs(scores - y)
        else:
            signs = np.where(y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
            lacking = np.maximum(0, 1 - signs * scores)
        l1 = parameters.get("penalty") == "l1"
        penalty = np.abs(model.coef_).sum() if l1 else (model.coef_**2).sum() / 2
        return ((lacking ** (1 + model.loss.startswith("squared"))).sum() + penalty) / len(y)

    contenders = {library: partial(contender, library) for library in ("mlcore", "sklearn")}
    return Workload(f"svm-linear-{task}", data, contenders, "objective", objective)


ROWS = [
    fit("1000x20", curved(1000, 20, 2, 0.3)),
    fit("clean-20000x8", curved(20_000, 8, 2, 0)),
    fit("noisy-15000x20", curved(15_000, 20, 2, 1)),
    fit("26-classes-16000x16", clusters(16_000, 16, 26)),
    fit("digits", datasets.digits),
    fit("fashion-8000", partial(fashion, 8000, 10)),
    fit("fashion-10000-2-classes", partial(fashion, 10_000, 2)),
    fit("regression-1000x8", curved(1000, 8, 0, 0.3)),
    fit("regression-15000x8", curved(15_000, 8, 0, 0.3)),
    full_fashion(),
    predict("fashion", partial(fashion, 12_000, 10), 4000),
    predict("noisy", curved(18_000, 20, 2, 1), 10_000),
    predict("26-classes", clusters(18_000, 16, 26), 10_000),
    predict("regression", curved(18_000, 8, 0, 0.3), 10_000),
    predict("one-row", datasets.digits, 1),
    linear("1000x20", classes(2, correlated, 1000, 20)),
    linear("300000x50", classes(2, correlated, 300_000, 50)),
    linear("hinge-50000x50", classes(2, correlated, 50_000, 50), loss="hinge"),
    linear("raw-100000x54", classes(2, datasets.raw_table, 100_000)),
    linear("fashion-5000", centred_fashion),
    linear("sparse-2-classes", classes(2, text, 20_000)),
    linear("sparse-20-classes", classes(20, text, 20_000)),
    linear("sparse-l1", classes(2, text, 20_000), penalty="l1"),
    linear("regression-50000x50", regression(correlated, 50_000, 50), "LinearSVR"),
]
