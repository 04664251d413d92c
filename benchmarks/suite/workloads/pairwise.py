"""Distance and kernel matrices."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .. import datasets
from ..workload import Workload, member


def matrix(name: str, function: str, table: Callable, target: float = 2) -> Workload:
    """The two halves of the table are X and Y."""

    def data():
        X = table()
        return X[::2].copy(), X[1::2].copy()

    def contender(library, X, Y):
        return partial(member(library, f"metrics.pairwise.{function}"), X, Y)

    contenders = {library: partial(contender, library) for library in ("mlcore", "sklearn")}
    mean = lambda result, *_: np.mean(result[:100], dtype=float)  # noqa: E731
    return Workload(f"matrix-{name}", data, contenders, "mean", mean, target)


def noise(n_rows, n_columns, dtype=np.float64):
    return partial(datasets.noise, 2 * n_rows, n_columns, dtype)


ROWS = [
    matrix("euclidean-50", "euclidean_distances", noise(6000, 50)),
    matrix("euclidean-100", "euclidean_distances", noise(4000, 100)),
    matrix("euclidean-3", "euclidean_distances", noise(6000, 3)),
    matrix("euclidean-float32", "euclidean_distances", noise(6000, 50, np.float32)),
    matrix("euclidean-small", "euclidean_distances", noise(200, 20)),
    matrix("euclidean-784", "euclidean_distances", noise(3000, 784), 1),
    matrix("euclidean-784-float32", "euclidean_distances", noise(3000, 784, np.float32), 1),
    matrix("euclidean-sparse", "euclidean_distances", lambda: datasets.word_counts(6000)),
    matrix("manhattan", "manhattan_distances", noise(3000, 50)),
    matrix("cosine-distances", "cosine_distances", noise(6000, 50)),
    matrix("cosine-distances-784", "cosine_distances", noise(3000, 784, np.float32), 1),
    matrix("cosine-similarity", "cosine_similarity", noise(6000, 50)),
    matrix("linear", "linear_kernel", noise(6000, 50)),
    matrix("rbf", "rbf_kernel", noise(6000, 50)),
    matrix("rbf-784", "rbf_kernel", noise(3000, 784), 1),
    matrix("polynomial", "polynomial_kernel", noise(4000, 50)),
    matrix("sigmoid", "sigmoid_kernel", noise(4000, 50)),
    matrix("laplacian", "laplacian_kernel", noise(3000, 50)),
]
