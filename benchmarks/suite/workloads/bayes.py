"""Naive Bayes: fits, batches of predictions and single rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import datasets
from ..workload import Workload, member


def codes(n_rows: int, n_columns: int, dtype: Any) -> np.ndarray:
    return np.random.default_rng(0).poisson(1, (n_rows, n_columns)).astype(dtype)


def vectorised(n_rows: int) -> Any:
    """Integer counts whose columns are out of order, as CountVectorizer leaves them."""
    X = datasets.word_counts(n_rows).astype(np.int64)
    order = np.random.default_rng(0).permutation(X.shape[1]).astype(np.int32)
    return type(X)((X.data, order[X.indices], X.indptr), X.shape)


def rows(kind: str, name: str, table: Callable[[], Any], n_classes: int) -> list[Workload]:
    def data() -> tuple[Any, np.ndarray]:
        X = table()
        return X, np.random.default_rng(1).integers(n_classes, size=X.shape[0])

    def contender(call: str, library: str, X: Any, y: np.ndarray) -> Callable[[], Any]:
        model = member(library, f"naive_bayes.{kind}NB")()
        if call == "fit":
            return partial(model.fit, X, y)
        return partial(model.fit(X, y).predict, X[:1] if call == "one-row" else X)

    def agreement(found: Any, X: Any, y: np.ndarray) -> float:
        found = found.predict(X) if hasattr(found, "predict") else found
        return np.mean(found == y[: len(found)])

    return [
        Workload(
            f"bayes-{kind.lower()}-{call}-{name}",
            data,
            {library: partial(contender, call, library) for library in ("mlcore", "sklearn")},
            "accuracy",
            agreement,
        )
        for call in ("fit", "predict", "one-row")
    ]


ROWS = [
    *rows("Gaussian", "200000x50", partial(datasets.noise, 200_000, 50), 10),
    *rows("Gaussian", "1000x10", partial(datasets.noise, 1000, 10), 2),
    *rows("Multinomial", "100000x100", partial(codes, 100_000, 100, float), 10),
    *rows("Multinomial", "sparse-20-classes", partial(datasets.word_counts, 20_000), 20),
    *rows("Multinomial", "vectorised-2-classes", partial(vectorised, 20_000), 2),
    *rows("Bernoulli", "100000x100", partial(codes, 100_000, 100, float), 10),
    *rows("Bernoulli", "sparse-20-classes", partial(datasets.word_counts, 20_000), 20),
    *rows("Categorical", "200000x20", partial(codes, 200_000, 20, int), 5),
]
