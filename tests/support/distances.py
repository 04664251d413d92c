"""Distances by definition in extended precision, and tables that are hard on shortcuts."""

import numpy as np
from hypothesis import strategies as st

METRICS = [
    ("euclidean", {}),
    ("sqeuclidean", {}),
    ("manhattan", {}),
    ("chebyshev", {}),
    ("cosine", {}),
    ("hamming", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 1.5}),
    ("minkowski", {"p": 0.5}),
    ("minkowski", {"p": 40}),
]


def true_distances(A, B, metric, p=None):
    A, B = np.asarray(A, np.longdouble), np.asarray(B, np.longdouble)
    if metric == "cosine":
        zero_A, zero_B = (~M.any(axis=1) for M in (A, B))
        A, B = (M / np.maximum(true_distances(M, 0 * M[:1], "euclidean"), 1e-320) for M in (A, B))
        chords = true_distances(A, B, "sqeuclidean") / 2
        return np.where(zero_A[:, None] | zero_B, zero_A[:, None] != zero_B, chords)
    gaps = np.abs(A[:, None] - B)
    if metric == "hamming":
        return (gaps != 0).mean(axis=2)
    if metric == "manhattan":
        return gaps.sum(axis=2)
    if metric == "sqeuclidean":
        return (gaps * gaps).sum(axis=2)
    largest = gaps.max(axis=2)
    if metric == "chebyshev":
        return largest
    shares = (gaps / np.where(largest > 0, largest, 1)[..., None]).astype(float)
    p = 2 if metric == "euclidean" else p
    return largest * (shares**p).sum(axis=2) ** (1 / p)


def with_outliers(rng, X):
    X[rng.integers(0, len(X), 3)] *= 1e18
    return X


SHAPES = {
    "noise": lambda rng, X: X,
    "ties": lambda rng, X: np.round(X),
    "few_distinct": lambda rng, X: X[rng.integers(0, min(4, len(X)), len(X))],
    "mostly_zero": lambda rng, X: X * (rng.random(X.shape) < 0.15),
    "offset": lambda rng, X: X + 1e4,
    "mixed_units": lambda rng, X: X * 10 ** rng.uniform(-6, 6, X.shape[1]),
    "far_clusters": lambda rng, X: X + 1e6 * rng.integers(0, 3, (len(X), 1)),
    "heavy_tails": lambda rng, X: np.exp(6 * X),
    "sorted": lambda rng, X: np.cumsum(np.abs(X), axis=0),
    "outliers": with_outliers,
    "tiny": lambda rng, X: X * 1e-15,
    "huge": lambda rng, X: X * 1e15,
}


def hard_table(shape, n_rows, n_columns, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    return SHAPES[shape](rng, rng.normal(size=(n_rows, n_columns))).astype(dtype)


@st.composite
def table_pairs(draw, most_rows, most_queries):
    """Rows and queries of one distribution; widths straddle the vector and chunk sizes."""
    n_rows, n_queries = draw(st.integers(1, most_rows)), draw(st.integers(1, most_queries))
    X = hard_table(
        draw(st.sampled_from(list(SHAPES))),
        n_rows + n_queries,
        draw(st.sampled_from([1, 2, 3, 5, 8, 17, 33, 70, 131, 262])),
        draw(st.sampled_from([np.float32, np.float64])),
        draw(st.integers(0, 1000)),
    )
    return X[:n_rows], X[n_rows:]
