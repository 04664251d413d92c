"""k-means, principal and independent components, densities and embeddings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_swiss_roll
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from .. import datasets
from ..workload import Contender, Workload, member

Table = Callable[[], np.ndarray]
LIBRARIES = ("mlcore", "sklearnex", "sklearn")
ROUNDS = 20


def lumpy(n_rows: int, n_columns: int, dtype: Any = np.float32) -> Table:
    """Forty overlapping clusters of uneven sizes, whose spread fades across the directions."""

    def table() -> np.ndarray:
        rng = np.random.default_rng(1)
        rows = 1.5 * rng.normal(size=(40, n_columns))[(40 * rng.random(n_rows) ** 2).astype(int)]
        rows += datasets.noise(n_rows, n_columns)
        turn = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
        return (rows / np.sqrt(1 + np.arange(n_columns) / 4) @ turn).astype(dtype)

    return table


def fashion(n_rows: int, dtype: Any = np.float32) -> Table:
    return lambda: datasets.fashion_mnist(dtype)[0][:n_rows]


def digits() -> np.ndarray:
    return datasets.digits()[0]


def workload(name: str, table: Table, contenders: dict[str, Contender], *rest: Any) -> Workload:
    return Workload(name, lambda: (table(),), contenders, *rest)


def fitting(path: str, libraries: tuple[str, ...], **parameters: Any) -> dict[str, Contender]:
    def contender(library: str, X: np.ndarray) -> Callable[[], Any]:
        return partial(member(library, path)(**parameters).fit, X)

    return {library: partial(contender, library) for library in libraries}


def mean_inertia(found: Any, X: np.ndarray) -> float:
    centres = getattr(found, "cluster_centers_", found)
    return np.mean(pairwise_distances_argmin_min(X, centres)[1].astype(float) ** 2)


def kmeans_rounds(name: str, table: Table, k: int) -> Workload:
    """Twenty rounds on all rows, from the first k; SuperKMeans draws its own start."""

    def estimator(library: str, X: np.ndarray) -> Callable[[], Any]:
        model = member(library, "cluster.KMeans")(k, init=X[:k], n_init=1, max_iter=ROUNDS, tol=0)
        return partial(model.fit, X)

    def with_faiss(X: np.ndarray) -> Callable[[], Any]:
        import faiss

        X, limits = X.astype(np.float32), {"niter": ROUNDS, "max_points_per_centroid": len(X)}
        model = faiss.Kmeans(X.shape[1], k, **limits)
        return lambda: (model.train(X, init_centroids=X[:k]), model.centroids)[1]

    def with_super(X: np.ndarray) -> Callable[[], Any]:
        from superkmeans import SuperKMeans

        X, whole = (
            X.astype(np.float32),
            {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)},
        )
        settings = {"hierarchical": False, "iters": ROUNDS, "early_termination": False}
        return lambda: SuperKMeans(k, X.shape[1], **settings, **whole).train(X)

    contenders: dict[str, Contender] = {
        library: partial(estimator, library) for library in LIBRARIES
    }
    contenders |= {"faiss": with_faiss, "superkmeans": with_super}
    return workload(f"kmeans-rounds-{name}-k{k}", table, contenders, "inertia", mean_inertia)


def kmeans(name: str, table: Table, k: int, kind: str = "KMeans") -> Workload:
    libraries = LIBRARIES if kind == "KMeans" else LIBRARIES[::2]
    contenders = fitting(f"cluster.{kind}", libraries, n_clusters=k, random_state=0)
    return workload(
        f"{kind.lower()}-default-{name}-k{k}", table, contenders, "inertia", mean_inertia
    )


def pca(name: str, table: Table, k: int | None) -> Workload:
    def kept(model: Any, X: np.ndarray) -> float:
        return model.explained_variance_ratio_.sum()

    contenders = fitting("decomposition.PCA", LIBRARIES, n_components=k, random_state=0)
    return workload(f"pca-{name}", table, contenders, "variance kept", kept, 1.2)


def ica() -> Workload:
    def table() -> np.ndarray:
        rng = np.random.default_rng(0)
        return rng.laplace(size=(100_000, 20)) @ rng.normal(size=(20, 20))

    def kurtosis(model: Any, X: np.ndarray) -> float:
        return np.mean(model.transform(X) ** 4)

    contenders = fitting("decomposition.FastICA", LIBRARIES[::2], random_state=0)
    return workload("ica-100000x20", table, contenders, "kurtosis", kurtosis)


def mixture(name: str, table: Table, k: int, kind: str) -> Workload:
    """Twenty steps, after each library's own k-means."""
    settings = {"covariance_type": kind, "max_iter": ROUNDS, "tol": 0, "random_state": 0}
    contenders = fitting("mixture.GaussianMixture", LIBRARIES[::2], n_components=k, **settings)
    return workload(
        f"mixture-{kind}-{name}-k{k}", table, contenders, "log density", lambda m, X: m.score(X), 5
    )


def density(name: str, table: Table, n_queries: int, **parameters: Any) -> Workload:
    """Fit, and score the last rows."""

    def contender(library: str, X: np.ndarray) -> Callable[[], Any]:
        model = member(library, "neighbors.KernelDensity")(**parameters)
        return lambda: model.fit(X[:-n_queries]).score_samples(X[-n_queries:])

    contenders: dict[str, Contender] = {lib: partial(contender, lib) for lib in LIBRARIES[::2]}
    return workload(f"kde-{name}", table, contenders, "median log", lambda v, _: np.median(v), 10)


def neighbours_kept(found: Any, X: np.ndarray) -> float:
    """The share of each row's 10 nearest that are among its point's 10 nearest."""
    near, mapped = (
        NearestNeighbors().fit(rows).kneighbors(rows[:5000], 11)[1][:, 1:]
        for rows in (X, np.asarray(getattr(found, "embedding_", found)))
    )
    return np.mean((near[:, :, None] == mapped[:, None]).any(axis=2))


def tsne(name: str, table: Table, n_components: int = 2) -> Workload:
    def with_opentsne(X: np.ndarray) -> Callable[[], Any]:
        import openTSNE

        return partial(openTSNE.TSNE(n_components, n_jobs=-1, random_state=0).fit, X)

    contenders = fitting(
        "manifold.TSNE", LIBRARIES, n_components=n_components, n_jobs=-1, random_state=0
    )
    contenders["opentsne"] = with_opentsne
    return workload(f"tsne-{name}", table, contenders, "neighbours kept", neighbours_kept)


def fashion_components(n_rows: int) -> np.ndarray:
    return member("sklearn", "decomposition.PCA")(50, random_state=0).fit_transform(
        fashion(n_rows)()
    )


def one_row(path: str, method: str, **parameters: Any) -> Workload:
    def contender(library: str, X: np.ndarray) -> Callable[[], Any]:
        return partial(getattr(member(library, path)(**parameters).fit(X[1:]), method), X[:1])

    contenders: dict[str, Contender] = {lib: partial(contender, lib) for lib in LIBRARIES[::2]}
    name = f"{path.split('.')[1].lower()}-one-row"
    return workload(name, lumpy(2000, 20, float), contenders, "size", lambda v, _: np.abs(v).sum())


SHAPES = [
    ("500000x2", lumpy(500_000, 2, float), 8),
    ("100000x2", lumpy(100_000, 2), 1000),
    ("43000x9", lumpy(43_000, 9), 256),
    ("200000x32", lumpy(200_000, 32, float), 50),
    ("50000x128", lumpy(50_000, 128), 1000),
    ("fashion", fashion(60_000), 10),
    ("fashion", fashion(60_000), 100),
    ("digits", digits, 10),
]
ROWS = [
    *(kmeans_rounds(*shape) for shape in SHAPES),
    *(kmeans(*shape) for shape in SHAPES),
    kmeans(*SHAPES[3], "MiniBatchKMeans"),
    pca("fashion", fashion(60_000), 50),
    pca("fashion-float64", fashion(30_000, float), 50),
    pca("500000x30", lumpy(500_000, 30, float), None),
    pca("digits", digits, 10),
    pca("500x10000", partial(datasets.low_rank, 500, 10_000, 30), 20),
    pca("5000x3000", partial(datasets.low_rank, 5000, 3000, 30, np.float32), 20),
    ica(),
    mixture("100000x2", lumpy(100_000, 2, float), 10, "full"),
    mixture("20000x50", lumpy(20_000, 50, float), 10, "full"),
    mixture("1000x5", lumpy(1000, 5, float), 3, "full"),
    *(
        mixture("50000x20", lumpy(50_000, 20, float), 16, kind)
        for kind in ("tied", "diag", "spherical")
    ),
    density("20000x2", lumpy(22_000, 2, float), 2000, bandwidth=0.3),
    density("100000x2-narrow", lumpy(105_000, 2, float), 5000, bandwidth=0.03),
    density("10000x20", lumpy(11_000, 20, float), 1000),
    density(
        "100000x3-epanechnikov",
        lumpy(110_000, 3, float),
        10_000,
        bandwidth=0.4,
        kernel="epanechnikov",
    ),
    tsne("digits", digits),
    tsne("fashion-10000", partial(fashion_components, 10_000)),
    tsne("digits-3d", digits, 3),
    workload(
        "isomap-swiss-roll",
        lambda: make_swiss_roll(3000, random_state=0)[0],
        fitting("manifold.Isomap", LIBRARIES[::2], n_neighbors=10, n_jobs=-1),
        "neighbours kept",
        neighbours_kept,
    ),
    one_row("cluster.KMeans", "predict", init=np.eye(8, 20)),
    one_row("decomposition.PCA", "transform", n_components=5),
    one_row("mixture.GaussianMixture", "score_samples"),
    one_row("neighbors.KernelDensity", "score_samples"),
]
