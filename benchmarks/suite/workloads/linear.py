"""Linear models. Every library's fit is judged by the same objective, computed here."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_extraction.text import TfidfTransformer

from .. import datasets
from ..workload import Contender, Workload, member

Data = Callable[[], tuple[Any, ...]]
LIBRARIES = ("mlcore", "sklearn", "sklearnex")
# Rivals may take this many iterations, so that they stop on their own tolerance.
PATIENCE = 3000


def correlated(n_rows: int, n_columns: int) -> np.ndarray:
    """Return standard normal columns, each correlated 0.6 with the one before."""
    columns = datasets.noise(n_columns, n_rows)
    for j in range(1, n_columns):
        columns[j] = 0.6 * columns[j - 1] + 0.8 * columns[j]
    return np.ascontiguousarray(columns.T)


def text(n_rows: int) -> sp.csr_matrix:
    return TfidfTransformer().fit_transform(datasets.word_counts(n_rows))


def _signals(X: Any, n_outputs: int, n_useful: int | None) -> np.ndarray:
    rng, d = np.random.default_rng(1), X.shape[1]
    coef = rng.normal(size=(d, n_outputs)) * (rng.random((d, 1)) < (n_useful or d) / d)
    scores = X @ (coef if sp.issparse(X) else coef / X[:2000].std(axis=0)[:, None])
    return 3 * (scores - scores.mean(axis=0)) / scores.std(axis=0)


def regression(make: Callable[..., Any], *shape: int, n_useful: int | None = None) -> Data:
    def data() -> tuple[Any, np.ndarray]:
        X = make(*shape)
        y = _signals(X, 1, n_useful)[:, 0] + np.random.default_rng(2).normal(size=X.shape[0])
        return X, y.astype(X.dtype)

    return data


def classes(n_classes: int, make: Callable[..., Any], *shape: int) -> Data:
    def data() -> tuple[Any, np.ndarray]:
        X = make(*shape)
        scores = _signals(X, n_classes, None)
        return X, (scores + np.random.default_rng(2).gumbel(size=scores.shape)).argmax(axis=1)

    return data


def fashion(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = datasets.fashion_mnist()
    return X[:n_rows] / 255, y[:n_rows] % n_classes


def fitting(build: Callable[..., Any]) -> Contender:
    """``build`` takes the data, and returns an estimator."""

    def prepare(X: Any, y: np.ndarray) -> Callable[[], Any]:
        model = build(X, y)
        if type(model).__module__.startswith("skglm"):
            model.fit(X, y)  # its first fit compiles its kernels
        return partial(model.fit, X, y)

    return prepare


def named(library: str, name: str, **parameters: Any) -> Contender:
    return fitting(lambda X, y: member(library, f"linear_model.{name}")(**parameters))


def squared_error(model: Any, X: Any, y: np.ndarray) -> float:
    return np.mean((X @ np.ravel(model.coef_).astype(float) + model.intercept_ - y) ** 2)


def squares(task: str, name: str, data: Data, target: float = 1, **parameters: Any) -> Workload:
    libraries = LIBRARIES[:2] if name.endswith("CV") else LIBRARIES
    contenders = {library: named(library, name, **parameters) for library in libraries}
    return Workload(f"linear/{name} {task}", data, contenders, "MSE", squared_error, target)


def lasso(task: str, data: Data, share: float) -> Workload:
    """The penalty is a share of the one that leaves no coefficient."""

    def alpha(X: Any, y: np.ndarray) -> float:
        return share * np.abs(X.T @ (y - y.mean())).max() / len(y)

    def build(library: str, X: Any, y: np.ndarray) -> Any:
        if library == "glum":
            return import_module("glum").GeneralizedLinearRegressor(alpha=alpha(X, y), l1_ratio=1)
        if library == "skglm":
            return import_module("skglm").Lasso(alpha(X, y))
        return member(library, "linear_model.Lasso")(alpha(X, y), max_iter=PATIENCE)

    def objective(model: Any, X: Any, y: np.ndarray) -> float:
        return squared_error(model, X, y) / 2 + alpha(X, y) * np.abs(model.coef_).sum()

    contenders = {name: fitting(partial(build, name)) for name in (*LIBRARIES[:2], "skglm", "glum")}
    return Workload(f"linear/Lasso {task}", data, contenders, "objective", objective)


def logistic(task: str, data: Data, *others: str, l1_ratio: float = 0) -> Workload:
    """``others`` are further rivals: scikit-learn's solvers by name, "skglm" and "glum"."""

    def build(library: str, X: Any, y: np.ndarray) -> Any:
        if library == "glum":
            kind = import_module("glum").GeneralizedLinearRegressor
            return kind(family="binomial", alpha=1 / len(y), l1_ratio=l1_ratio)
        if library == "skglm":
            tol = 1e-5 if sp.issparse(X) else 1e-4  # by default it stops 3% above the optimum there
            kind = import_module("skglm").SparseLogisticRegression
            return kind(1 / len(y), l1_ratio=l1_ratio, tol=tol)
        solver = {} if library in LIBRARIES else {"solver": library}
        kind = member("sklearn" if solver else library, "linear_model.LogisticRegression")
        return kind(l1_ratio=l1_ratio, max_iter=PATIENCE, **solver)

    def objective(model: Any, X: Any, y: np.ndarray) -> float:
        coef = np.atleast_2d(model.coef_).astype(float)
        scores = X @ coef.T + model.intercept_
        scores = np.c_[np.zeros(len(y)), scores] if len(coef) == 1 else scores
        loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
        return (loss + l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef**2).sum() / 2) / len(
            y
        )

    names = (*(LIBRARIES[:2] if l1_ratio else LIBRARIES), *others)
    contenders = {name: fitting(partial(build, name)) for name in names}
    return Workload(f"linear/LogisticRegression {task}", data, contenders, "objective", objective)


def sgd(task: str, data: Data, target: float = 2, name: str = "SGDClassifier") -> Workload:
    """Five epochs, scored on a fifth of the rows that is held out."""

    def split() -> tuple[Any, ...]:
        X, y = data()
        n = 4 * len(y) // 5
        return X[:n], y[:n], X[n:], y[n:]

    def contender(library: str, X: Any, y: np.ndarray, *held_out: Any) -> Callable[[], Any]:
        cores = {"n_jobs": -1} if name == "SGDClassifier" else {}
        return named(library, name, max_iter=5, tol=None, random_state=0, **cores)(X, y)

    def score(model: Any, X: Any, y: np.ndarray, *held_out: Any) -> float:
        return model.score(*held_out)

    contenders = {library: partial(contender, library) for library in LIBRARIES[:2]}
    return Workload(f"linear/{name} {task}", split, contenders, "held-out score", score, target)


def prediction(
    task: str, name: str, data: Data, n_rows: int, method: str = "predict", frame: bool = False
) -> Workload:
    def contender(library: str, X: Any, y: np.ndarray) -> Callable[[], Any]:
        X = import_module("pandas").DataFrame(X).add_prefix("x") if frame else X
        model = member(library, f"linear_model.{name}")().fit(X, y)
        return partial(getattr(model, method), X[:n_rows])

    def checksum(found: np.ndarray, *data: Any) -> float:
        return np.mean(np.square(found))

    contenders = {library: partial(contender, library) for library in LIBRARIES}
    return Workload(f"linear/{name}.{method} {task}", data, contenders, "mean square", checksum)


noise, raw_table = datasets.noise, datasets.raw_table
diabetes, cancer = (partial(load, return_X_y=True) for load in (load_diabetes, load_breast_cancer))
NEWTON = "newton-cholesky"

ROWS = [
    squares("442 x 10", "LinearRegression", diabetes),
    squares("400,000 x 100", "LinearRegression", regression(noise, 400_000, 100)),
    squares(
        "2,000,000 x 10, float32",
        "LinearRegression",
        regression(partial(noise, dtype=np.float32), 2_000_000, 10),
    ),
    squares("20,000 x 1,000", "LinearRegression", regression(correlated, 20_000, 1000)),
    squares("raw and one-hot, 300,000 x 54", "LinearRegression", regression(raw_table, 300_000)),
    squares("1,000 x 10,000", "Ridge", regression(noise, 1000, 10_000)),
    squares("sparse, 20,000 documents", "Ridge", regression(text, 20_000)),
    squares("50,000 x 100", "RidgeCV", regression(correlated, 50_000, 100), 2),
    squares("442 x 10", "LassoCV", diabetes, 2),
    squares("500 x 2,000", "LassoCV", regression(correlated, 500, 2000, n_useful=20), 2),
    lasso("442 x 10", diabetes, 0.01),
    lasso("200,000 x 100", regression(correlated, 200_000, 100, n_useful=20), 0.01),
    lasso("2,000 x 10,000", regression(correlated, 2000, 10_000, n_useful=100), 0.05),
    lasso("2,000 x 10,000, weak", regression(correlated, 2000, 10_000, n_useful=100), 0.01),
    lasso("sparse, 20,000 documents", regression(text, 20_000, n_useful=500), 0.02),
    logistic("raw, 569 x 30", cancer, NEWTON, "glum"),
    logistic("digits", datasets.digits, NEWTON),
    logistic("500,000 x 20", classes(2, correlated, 500_000, 20), NEWTON, "glum"),
    logistic("20,000 x 1,000", classes(2, correlated, 20_000, 1000), NEWTON),
    logistic("raw and one-hot, 200,000 x 54", classes(2, raw_table, 200_000), NEWTON, "glum"),
    logistic("60,000 x 50, 10 classes", classes(10, correlated, 60_000, 50), "newton-cg"),
    logistic("Fashion-MNIST, 10,000 rows", partial(fashion, 10_000, 10), "newton-cg"),
    logistic("sparse, 2 classes", classes(2, text, 20_000), "liblinear"),
    logistic("sparse, 20 classes", classes(20, text, 20_000), "newton-cg"),
    *(
        logistic(f"L1, {task}", data, "liblinear", "skglm", "glum", l1_ratio=1)
        for task, data in {
            "100,000 x 50": classes(2, correlated, 100_000, 50),
            "1,000 x 5,000": classes(2, correlated, 1000, 5000),
            "sparse": classes(2, text, 20_000),
        }.items()
    ),
    sgd("1,000 x 10", classes(2, noise, 1250, 10)),
    sgd("500,000 x 20", classes(2, noise, 625_000, 20)),
    sgd("200,000 x 20, 8 classes", classes(8, noise, 250_000, 20)),
    sgd("Fashion-MNIST, 2 classes", partial(fashion, 70_000, 2), 4),
    sgd("Fashion-MNIST", partial(fashion, 70_000, 10), 4),
    sgd("sparse, 2 classes", classes(2, text, 25_000)),
    sgd("sparse, 20 classes", classes(20, text, 25_000)),
    sgd("500,000 x 20", regression(noise, 625_000, 20), name="SGDRegressor"),
    prediction("one row", "LinearRegression", diabetes, 1),
    prediction("one row", "LogisticRegression", datasets.digits, 1),
    prediction("one row", "LogisticRegression", datasets.digits, 1, "predict_proba"),
    prediction("one row of a frame", "LogisticRegression", datasets.digits, 1, frame=True),
    prediction("one sparse row", "LogisticRegression", classes(2, text, 2000), 1),
    prediction("400,000 x 100", "LinearRegression", regression(noise, 400_000, 100), 400_000),
    prediction("200,000 x 50", "LogisticRegression", classes(10, noise, 200_000, 50), 200_000),
    prediction("20,000 documents", "LogisticRegression", classes(20, text, 20_000), 20_000),
]
