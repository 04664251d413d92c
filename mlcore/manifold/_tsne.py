"""t-distributed stochastic neighbour embedding."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.memory import require_memory
from mlcore._core.parameters import ARRAY, VERBOSE, Rule, integer, is_integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, RandomState, generator_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._kernels.manifold.affinities import conditional_affinities
from mlcore._kernels.manifold.forces import Descent, Placing
from mlcore.decomposition import PCA
from mlcore.manifold._base import Embedding
from mlcore.neighbors import NearestNeighbors

_CACHED_ROWS = 50_000  # beyond, the points outgrow the second cache, and rows are renumbered
_LINKS = 5  # the nearest neighbours that decide the new numbers
_EARLY_STEPS, _REVIEW_STEPS = 250, 50
_FIRST_SPREAD = 1e-4
_PLACING_PERPLEXITY = 5  # a new point joins its nearest rows; the map already has the wider shape
_BYTES_PER_NEIGHBOUR = 60


def _for_kernel(graph: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data = np.append(graph.data, np.zeros(16, np.float32))
    return data, graph.indices.astype(np.int32, copy=False), graph.indptr.astype(np.int64)


def _renumbering(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an order of the rows that keeps neighbours near in memory, and each row's place."""
    n, few = len(neighbours), neighbours[:, :_LINKS]
    parts = np.ones(few.size, bool), few.ravel(), np.arange(n + 1) * few.shape[1]
    order, places = reverse_cuthill_mckee(sp.csr_array(parts, (n, n))), np.empty(n, np.int32)
    places[order] = np.arange(n)
    return order, places


def _planar(points: np.ndarray) -> np.ndarray:
    """Return a float32 copy with at least two columns."""
    copy = np.zeros((len(points), max(2, points.shape[1])), np.float32)
    copy[:, : points.shape[1]] = points
    return copy


class TSNE(Embedding):
    """Places rows in a plane or a space so that neighbours stay neighbours.

    It minimises the Kullback-Leibler divergence between Gaussian affinities of the rows and
    Student-t affinities of the points. Distances between clusters, and their sizes, mean little.

    Parameters
    ----------
    n_components : {1, 2, 3}, default=2
    perplexity : float, default=30.0
        About how many neighbours count. It is lowered to a third of the other rows if it is not
        below their number.
    early_exaggeration : float, default=12.0
        Multiplies attraction in the first 250 steps, while clusters form.
    learning_rate : float or "auto", default="auto"
        "auto" is rows / early_exaggeration / 4, and at least 50.
    max_iter : int, default=1000
    n_iter_without_progress : int, default=300
    min_grad_norm : float, default=1e-7
        Stop after this many steps without a lower divergence, or at a gradient this short. Both are
        looked at every 50 steps.
    metric, metric_params, n_jobs
        As in ``NearestNeighbors``. The distances are squared.
    init : {"pca", "random"} or array, default="pca"
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or Generator, default=None
    method : {"barnes_hut", "exact"}, default="barnes_hut"
        "exact" takes all pairs, at a cost in time and memory of the square of the rows.
    angle : float, default=0.5
        A cell of points that looks smaller than this repels as one.

    Attributes
    ----------
    embedding_, kl_divergence_, learning_rate_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.manifold import TSNE
    >>> model = TSNE(random_state=0).fit([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]])
    >>> gaps = np.linalg.norm(model.embedding_ - model.transform([[8.5, 9.5]]), axis=1)
    >>> sorted(gaps.argsort()[:3].tolist())
    [3, 4, 5]
    """

    _rules = Embedding._rules | {
        "n_components": Rule(lambda value: is_integer(value) and 1 <= value <= 3, "1, 2 or 3"),
        "perplexity": number(0),
        "early_exaggeration": number(1, math.inf, "[)"),
        "learning_rate": one_of("auto") | number(0),
        "max_iter": integer(_EARLY_STEPS),
        "n_iter_without_progress": integer(-1),
        "min_grad_norm": number(0, math.inf, "[)"),
        "init": one_of("pca", "random") | ARRAY,
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "method": one_of("barnes_hut", "exact"),
        "angle": number(0, 1, "[]"),
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "pca",
        verbose: bool | int = 0,
        random_state: RandomState = None,
        method: str = "barnes_hut",
        angle: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.verbose = verbose
        self.random_state = random_state
        self.method = method
        self.angle = angle
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Embed the rows, and keep a copy of them for ``transform``."""
        X = check_training(self, X)
        if (n := X.shape[0]) < 2:
            raise ValueError("TSNE needs at least 2 rows, and X has 1 sample.")
        perplexity = self.perplexity if self.perplexity < n - 1 else max(1, (n - 1) / 3)
        k = n - 1 if self.method == "exact" else min(n - 1, int(3 * perplexity + 1))
        remedy = "Lower the perplexity, or use method='barnes_hut'."
        require_memory(_BYTES_PER_NEIGHBOUR * n * k, f"{k:,} neighbours of each row", remedy)
        points = _planar(self._start(X))
        self._perplexity, self._angle = perplexity, 0 if self.method == "exact" else self.angle
        self._finder = NearestNeighbors(
            metric=self.metric,
            p=None if "p" in (self.metric_params or ()) else 2,
            metric_params=self.metric_params,
            n_jobs=self.n_jobs,
        ).fit(X)
        distances, neighbours = self._finder.kneighbors(None, k)
        places: Any = slice(None)
        if n > _CACHED_ROWS:
            order, places = _renumbering(neighbours)
            points, distances = points[order], distances[order]
            neighbours = places[neighbours][order]
        graph = self._affinities(distances, neighbours, perplexity)
        del distances, neighbours
        graph = graph + graph.T
        graph.data /= 2 * n
        descent = Descent(points, _for_kernel(graph), self._angle, thread_count(self.n_jobs))
        del graph
        self._descend(descent, n)
        self.embedding_ = points[places, : self.n_components].astype(X.dtype)
        return self

    def _start(self, X: Matrix) -> np.ndarray:
        shape = X.shape[0], self.n_components
        if not isinstance(self.init, str):
            if (start := check_matrix(self.init, "init", sparse=False)).shape != shape:
                raise ValueError(f"init has shape {start.shape}; it must be {shape}.")
            return start
        generator = generator_of(self.random_state)
        start = _FIRST_SPREAD * generator.normal(size=shape)
        if self.init == "random":
            return start
        if self.metric == "precomputed":
            raise ValueError('The parameter init="pca" cannot be used with metric="precomputed".')
        rows = np.subtract(X, X[0]) if isinstance(X, np.ndarray) else X  # the same at any offset
        pca = PCA(min(self.n_components, *X.shape), random_state=generator)
        with serial_blas:
            codes = pca.set_output(transform="default").fit_transform(rows)
        start *= 1e-2  # what is left parts equal rows, and fills axes that the rows lack
        start[:, : codes.shape[1]] += codes * (_FIRST_SPREAD / (codes[:, 0].std(dtype=float) or 1))
        return start

    def _affinities(
        self, distances: np.ndarray, neighbours: np.ndarray, perplexity: float
    ) -> sp.csr_array:
        if not 0 <= distances.min() <= distances.max() < np.inf:
            raise ValueError(
                "All distances should be finite and positive, and the metric's are not."
            )
        n_threads, (n, k) = thread_count(self.n_jobs), distances.shape
        values = conditional_affinities(distances.astype(float, copy=False), perplexity, n_threads)
        index = np.int32 if 2 * n * k < 2**31 else np.int64
        parts = values.ravel(), neighbours.ravel().astype(index), np.arange(n + 1, dtype=index) * k
        return sp.csr_array(parts, (n, self._finder.n_samples_fit_))

    def _descend(self, descent: Descent, n_rows: int) -> None:
        rate = self.learning_rate
        self.learning_rate_ = (
            max(n_rows / self.early_exaggeration / 4, 50) if isinstance(rate, str) else rate
        )
        least, best_step = math.inf, 0
        for step in progress(self, range(self.max_iter), "step"):
            if step == _EARLY_STEPS:
                descent.rest()
            if step < _EARLY_STEPS:
                length = descent.step(self.early_exaggeration, self.learning_rate_, 0.5)
            else:
                length = descent.step(1, self.learning_rate_, 0.8)
            if not math.isfinite(length):
                break
            if step >= _EARLY_STEPS and (step + 1) % _REVIEW_STEPS == 0:
                if (divergence := descent.divergence()) < least:
                    least, best_step = divergence, step
                stalled = step - best_step > max(0, self.n_iter_without_progress)
                if stalled or length <= self.min_grad_norm:
                    break
        self.n_iter_, self.kl_divergence_ = step, descent.divergence()
        if not math.isfinite(length + self.kl_divergence_):
            raise ValueError(f"TSNE diverged at learning_rate={self.learning_rate_:g}. Lower it.")

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Place each row in the fitted map, which stays fixed. A training row gets its place."""
        X = check_query(self, X)
        perplexity, (n, d) = min(self._perplexity, _PLACING_PERPLEXITY), self.embedding_.shape
        distances, neighbours = self._finder.kneighbors(X, min(n, int(3 * perplexity + 1)))
        places, new = self.embedding_[neighbours[:, 0]], distances[:, 0] > 0
        if new.any():
            graph = _for_kernel(self._affinities(distances[new], neighbours[new], perplexity))
            points, n_threads = _planar(places[new]), thread_count(self.n_jobs)
            Placing(points, _planar(self.embedding_), graph, self._angle, n_threads).place()
            places[new] = points[:, :d]
        return places
