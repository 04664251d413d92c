"""Neighbour search (fit plus query), one-row prediction, and choosing k."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from numpy._core._multiarray_umath import __cpu_features__
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV

from .. import datasets
from ..workload import Workload, member

K = 5
# Not asked of mlcore: importing it would set OpenMP's spin count in the rivals' processes too.
WIDE_TARGET = 3 if __cpu_features__["AVX512VNNI"] else 2
CHECKED_QUERIES = 50


def estimator_search(library, metric, X, Q):
    kind = member(library, "neighbors.NearestNeighbors")
    return lambda: kind(n_neighbors=K, metric=metric, n_jobs=-1).fit(X).kneighbors(Q)[1]


def faiss_search(metric, X, Q):
    """faiss works in float32 alone; the conversion is left out of its time."""
    import faiss

    X, Q = X.astype(np.float32), Q.astype(np.float32)
    code = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}.get(metric)

    def cosine():
        rows = X.copy()
        faiss.normalize_L2(rows)
        return faiss.knn(Q, rows, K, faiss.METRIC_INNER_PRODUCT)[1]

    return cosine if metric == "cosine" else lambda: faiss.knn(Q, X, K, code)[1]


def scipy_search(metric, X, Q):
    from scipy.spatial import KDTree

    p = 1 if metric == "manhattan" else 2
    return lambda: KDTree(X, balanced_tree=False, compact_nodes=False).query(Q, K, p=p, workers=-1)[
        1
    ]


def pykdtree_search(X, Q):
    from pykdtree.kdtree import KDTree

    return lambda: KDTree(X).query(Q, K)[1]


def recall(metric, found, X, Q):
    """The share of reported rows that are no farther than the true k-th nearest."""
    Q, found = Q[:CHECKED_QUERIES], np.asarray(found[:CHECKED_QUERIES], int)
    if sp.issparse(X):
        true = pairwise_distances(Q, X, metric)
    else:
        name = metric.replace("manhattan", "cityblock")
        true = np.hstack([cdist(Q, part, name) for part in np.array_split(X, 20)])
    kth = np.partition(true, K - 1)[:, [K - 1]]
    return np.mean(np.take_along_axis(true, found, 1) <= kth * (1 + 1e-9))


def search(name, table: Callable, n_queries, metric="euclidean", trees=False, target=2):
    """The last rows of the table are the queries. Tree libraries run only where ``trees``."""

    def data():
        X = table()
        return X[:-n_queries], X[-n_queries:]

    libraries = ["mlcore", "sklearn"] if "sparse" in name else ["mlcore", "sklearn", "sklearnex"]
    contenders = {library: partial(estimator_search, library, metric) for library in libraries}
    if "sparse" not in name:
        contenders["faiss"] = partial(faiss_search, metric)
    if trees:
        contenders["scipy"] = partial(scipy_search, metric)
    if trees and metric == "euclidean":
        contenders["pykdtree"] = pykdtree_search
    if trees == "only":
        del contenders["faiss"]
    return Workload(f"knn-{name}", data, contenders, "recall", partial(recall, metric), target)


def one_row(name, table: Callable, metric="euclidean"):
    def contender(library, X, y):
        kind = member(library, "neighbors.KNeighborsClassifier")
        model = kind(metric=metric).fit(X[:-1], y[:-1])
        return partial(model.predict, X[-1:])

    contenders = {lib: partial(contender, lib) for lib in ("mlcore", "sklearn", "sklearnex")}
    return Workload(f"knn-one-row-{name}", table, contenders, "label", lambda y, *_: y[0], 10)


def choose_k(name, table: Callable):
    ks = range(1, 51)

    def ours(X, y):
        kind = member("mlcore", "neighbors.KNeighborsClassifierCV")
        return lambda: kind(ks, cv=5).fit(X, y).best_score_

    def grid_search(X, y):
        model = member("sklearn", "neighbors.KNeighborsClassifier")()
        return lambda: GridSearchCV(model, {"n_neighbors": ks}, cv=5).fit(X, y).best_score_

    contenders = {"mlcore": ours, "sklearn": grid_search}
    return Workload(f"knn-choose-k-{name}", table, contenders, "accuracy", lambda s, *_: s, 30)


def labelled(X):
    return X, (X[:, 0] + X[:, 1] > np.median(X[:, 0] + X[:, 1])).astype(int)


def frame(X):
    import pandas as pd

    return pd.DataFrame(X).add_prefix("c")


def fashion(n_rows):
    return tuple(part[:n_rows] for part in datasets.fashion_mnist())


ROWS = [
    search("fashion", lambda: fashion(62_000)[0], 2000, target=WIDE_TARGET),
    search("noise-128", lambda: datasets.noise(104_000, 128, np.float32), 4000, target=WIDE_TARGET),
    search("noise-16", lambda: datasets.noise(105_000, 16), 5000),
    search("noise-8", lambda: datasets.noise(210_000, 8), 10_000, trees=True),
    search("noise-3", lambda: datasets.noise(550_000, 3), 50_000, trees="only"),
    search("low-rank", lambda: datasets.low_rank(205_000, 32, 4), 5000, trees=True),
    search("raw-table", lambda: datasets.raw_table(303_000), 3000, trees=True),
    search("blobs", lambda: datasets.blobs(105_000, 20, 100), 5000, trees=True),
    search("digits", lambda: datasets.digits()[0], 450, trees=True),
    search("small-2", lambda: datasets.noise(2500, 2), 500, trees=True),
    search("frame", lambda: frame(datasets.noise(22_000, 30)), 2000),
    search("cosine", lambda: datasets.noise(52_000, 300, np.float32), 2000, "cosine"),
    search("manhattan-50", lambda: datasets.noise(61_000, 50, np.float32), 1000, "manhattan"),
    search("manhattan-fashion", lambda: fashion(20_500)[0], 500, "manhattan"),
    search("manhattan-3", lambda: datasets.noise(550_000, 3), 50_000, "manhattan", "only"),
    search("sparse-cosine", lambda: datasets.word_counts(22_000), 2000, "cosine"),
    one_row("digits", datasets.digits),
    one_row("narrow", lambda: labelled(datasets.noise(100_000, 3))),
    one_row("20000x50", lambda: labelled(datasets.noise(20_000, 50))),
    one_row("manhattan", lambda: labelled(datasets.noise(20_000, 50)), "manhattan"),
    one_row("fashion", lambda: fashion(60_001)),
    choose_k("digits", datasets.digits),
    choose_k("narrow", lambda: labelled(datasets.noise(10_000, 5))),
]
