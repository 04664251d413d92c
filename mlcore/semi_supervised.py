"""Learning from a few labelled rows and many unlabelled ones."""

import math
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import dijkstra
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.memory import empty_result
from mlcore._core.parameters import CALLABLE, N_JOBS, integer, number, one_of
from mlcore._core.targets import check_labels, encode_labels
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._redirect import missing_attribute
from mlcore.metrics.pairwise import rbf_kernel
from mlcore.neighbors import NearestNeighbors

__all__ = ["LabelSpreading"]
__getattr__ = missing_attribute(__name__)

_PART_VALUES = 2**21  # kernel values held at once in predict


class LabelSpreading(ClassifierMixin, Estimator):
    """Spreads labels along a graph of similar rows (Zhou and others, 2004). A label of -1 is none.

    It iterates F = alpha S F + (1 - alpha) Y, where S is the graph normalised by its degrees. A row
    that no label reaches in that time takes after the nearest one that has been reached.

    Parameters
    ----------
    kernel : "rbf", "knn" or callable
    gamma : "auto" or float
        For "rbf". "auto" scales each column by its range, and joins each row to its neighbours with
        Gaussian weights as wide as their distances. A number weighs all pairs by exp(-gamma d^2).
    n_neighbors : int
    alpha : float
        The share of a row's label that comes from its neighbours.
    max_iter, tol
        The iteration stops once F changes by less than ``tol`` in all.

    Attributes
    ----------
    transduction_, label_distributions_
        Each training row's label, and its shares of ``classes_``.
    X_, n_iter_

    Examples
    --------
    >>> from mlcore.semi_supervised import LabelSpreading
    >>> X, y = [[0], [1], [2], [50], [51], [52]], [0, -1, -1, -1, -1, 1]
    >>> LabelSpreading(n_neighbors=3).fit(X, y).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    _rules = {
        "kernel": one_of("rbf", "knn") | CALLABLE,
        "gamma": one_of("auto") | number(0, math.inf, "[)"),
        "n_neighbors": integer(1),
        "alpha": number(0, 1),
        "max_iter": integer(1),
        "tol": number(0, math.inf, "[)"),
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | str = "auto",
        n_neighbors: int = 7,
        alpha: float = 0.2,
        max_iter: int = 30,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @atomic_fit
    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Label every row of X."""
        self.X_ = X = check_training(self, X, copy=True)
        labelled, codes = self._encode(y, X.shape[0])
        self._self_tuning = self.kernel == "rbf" and self.gamma == "auto"
        self._gains = _reciprocal_ranges(X) if self._self_tuning else None
        self._origin = X[0].copy() if self._self_tuning and isinstance(X, np.ndarray) else None
        k = min(self.n_neighbors, X.shape[0]) if self.kernel != "knn" else self.n_neighbors
        self._finder = NearestNeighbors(n_neighbors=k, n_jobs=self.n_jobs).fit(self._scaled(X))
        graph = self._graph()
        known = np.zeros((X.shape[0], len(self.classes_)))
        known[labelled, codes] = 1
        shares = self._extended(self._spread(graph, known), graph)
        self.label_distributions_ = shares / shares.sum(axis=1, keepdims=True)
        self.transduction_ = self.classes_[shares.argmax(axis=1)]
        return self

    def _encode(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Set the classes; return the labelled rows and their classes' places."""
        labels, rows = np.asarray(y), np.arange(n_rows)
        if labels.dtype.kind in "OU" and labels.size == n_rows:  # -1 may lie among strings
            rows = np.flatnonzero([label not in (-1, "-1") for label in labels.ravel().tolist()])
            y = labels.ravel()[rows]
        if len(rows):
            labels = check_labels(self, y, len(rows))
            if labels.dtype.kind in "if":
                rows, labels = rows[labels != -1], labels[labels != -1]
        if not len(rows):
            raise ValueError("Every label is -1, which means none. Label at least one row.")
        self.classes_, codes = encode_labels(labels)
        return rows, codes

    def _scaled(self, X: Any) -> Matrix:
        if self._gains is None:
            return X
        if self._origin is None:
            return sp.csr_array(X) @ sp.diags_array(self._gains)
        return ((X.toarray() if sp.issparse(X) else X) - self._origin) * self._gains

    def _near(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's neighbours, and their weights."""
        distances, neighbours = self._finder.kneighbors(self._scaled(X))
        if not self._self_tuning:
            return neighbours, np.ones(neighbours.shape)
        widths = np.where(distances[:, -1:] > 0, distances[:, -1:], 1)
        return neighbours, np.exp(-4 * np.square(distances / widths, dtype=np.float64))

    def _kernel(self, X: Matrix) -> Any:
        if callable(self.kernel):
            return self.kernel(self.X_, X).T
        return rbf_kernel(X.astype(np.float64, copy=False), self.X_, float(self.gamma))

    def _graph(self) -> Any:
        """Return the weights, without a row's own, divided by the roots of both ends' degrees."""
        n = self.X_.shape[0]
        if self._self_tuning or self.kernel == "knn":
            neighbours, weights = self._near(self.X_)
            starts = np.arange(0, weights.size + 1, weights.shape[1])
            weights[neighbours == np.arange(n)[:, None]] = 0
            graph = sp.csr_array((weights.ravel(), neighbours.ravel(), starts), (n, n))
            graph = graph + graph.T if self._self_tuning else graph
        elif sp.issparse(graph := self._kernel(self.X_).T):
            graph = sp.csr_array(graph - sp.diags_array(graph.diagonal(), dtype=float))
        else:
            graph = np.array(graph.T, np.float64, copy=callable(self.kernel) or None).T
            np.fill_diagonal(graph, 0)
        degrees = graph.sum(axis=0)
        gains = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
        if sp.issparse(graph):
            graph.data *= gains[graph.indices] * np.repeat(gains, np.diff(graph.indptr))
            graph.eliminate_zeros()
        else:
            graph *= gains
            graph *= gains[:, None]
        return graph

    def _spread(self, graph: Any, known: np.ndarray) -> np.ndarray:
        shares, kept = known, (1 - self.alpha) * known
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            before, shares = shares, self.alpha * (graph @ shares) + kept
            if np.abs(shares - before).sum() < self.tol:
                return shares
        warnings.warn(
            f"max_iter={self.max_iter} was reached without convergence. Raise it, or lower alpha.",
            ConvergenceWarning,
            stacklevel=4,
        )
        return shares

    def _extended(self, shares: np.ndarray, graph: Any) -> np.ndarray:
        """Give the unreached rows the shares of the nearest reached: by links, else by distance."""
        reached = shares.sum(axis=1) > 0
        if sp.issparse(graph) and not reached.all():
            sources = dijkstra(
                graph, False, np.flatnonzero(reached), True, unweighted=True, min_only=True
            )[2]
            shares, reached = shares[sources.clip(0)], sources >= 0
        if not reached.all():
            rows = self._scaled(self.X_)
            finder = NearestNeighbors(n_neighbors=1, n_jobs=self.n_jobs).fit(rows[reached])
            shares[~reached] = shares[reached][finder.kneighbors(rows[~reached])[1][:, 0]]
        return shares

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the weighted mean of the nearby training rows' label distributions."""
        X = check_query(self, X)
        known, n = self.label_distributions_, X.shape[0]
        shares = empty_result((n, known.shape[1]), np.float64)
        sparse = self._self_tuning or self.kernel == "knn"
        step = max(1, _PART_VALUES // (self.n_neighbors * known.shape[1] if sparse else len(known)))
        for at in range(0, n, step):
            part = X if step >= n else X[at : at + step]
            if sparse:
                neighbours, weights = self._near(part)
                shares[at : at + step] = np.einsum("ik,ikc->ic", weights, known[neighbours])
            else:
                shares[at : at + step] = self._kernel(part) @ known
        if not (totals := shares.sum(axis=1, keepdims=True)).all():  # the kernel underflowed
            far = np.flatnonzero(totals == 0)
            shares[far], totals[far] = known[self._near(X[far])[0][:, 0]], 1
        return (shares / totals).astype(X.dtype, copy=False)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the likeliest class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)


def _reciprocal_ranges(X: Any) -> np.ndarray:
    high, low = (
        np.ravel(end.toarray() if sp.issparse(end) else end) for end in (X.max(0), X.min(0))
    )
    halves = high.astype(np.float64) / 2 - low / 2
    return np.divide(0.5, halves, out=np.zeros(len(halves)), where=halves > 1e-300)
