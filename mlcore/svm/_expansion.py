"""A fitted model's kernel sums, in the form that is quickest to evaluate."""

from collections.abc import Callable
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from mlcore._core.inputs import check_matrix
from mlcore._core.typing import Matrix
from mlcore._kernels.distance.panels import Panels
from mlcore._kernels.svm.decisions import decide, decide_from_values
from mlcore.metrics._matrices import Formula, evaluate


class Expansion:
    """Sums over support vectors, whose kernel values come from ``values_of(queries, n_threads)``.

    ``row_values`` is how many temporary values a query needs.
    """

    def __init__(
        self, coef: Matrix, counts: np.ndarray, values_of: Callable[[Any, int], np.ndarray] | None
    ) -> None:
        self.coef = np.ascontiguousarray(coef if isinstance(coef, np.ndarray) else coef.toarray())
        self.bounds = np.append(0, counts.cumsum()).astype(np.intp)
        self.values_of, self.row_values = values_of, self.coef.shape[1]

    def add(self, X: Any, decisions: np.ndarray, n_threads: int) -> None:
        """Add the sums of checked queries to their decisions."""
        assert self.values_of
        values = self.values_of(X, n_threads)
        decide_from_values(values, self.coef, self.bounds, decisions, n_threads)


def sparse_values(formula: Formula, vectors: Matrix) -> Callable[[Any, int], np.ndarray]:
    """Return the ``values_of`` for sparse support vectors."""
    vectors = _sparse(vectors)

    def values_of(X: Matrix, n_threads: int) -> np.ndarray:
        if X.shape[0] >= vectors.shape[0]:
            return evaluate(formula, _sparse(X), vectors, n_threads)
        # The second matrix is the one that is inverted, so it should be the smaller.
        return np.ascontiguousarray(evaluate(formula, vectors, _sparse(X), n_threads).T)

    return values_of


class TiledExpansion(Expansion):
    """Packed dense support vectors. ``single`` allows float32 tiles for float32 queries."""

    def __init__(
        self, coef: Matrix, counts: np.ndarray, formula: Formula, vectors: Matrix, single: bool
    ) -> None:
        super().__init__(coef, counts, None)
        self.formula, self.vectors, self.single = formula, vectors, single
        self.panels: dict[np.dtype, Panels] = {}
        self.row_values = vectors.shape[1]

    def add(self, X: Matrix, decisions: np.ndarray, n_threads: int) -> None:
        X = _dense(X)
        if not (self.single and X.dtype == self.vectors.dtype):
            X = X.astype(np.float64, copy=False)
        if X.dtype not in self.panels:
            vectors = _dense(self.vectors).astype(X.dtype, copy=False)
            self.panels[X.dtype] = Panels(self.formula, vectors, np.arange(len(vectors)), n_threads)
        decide(self.panels[X.dtype], X, self.coef, self.bounds, decisions, n_threads)


class LinearExpansion(Expansion):
    """One weight vector for each decision: dense and about ``centre``, or sparse without one."""

    def __init__(
        self, coef: Matrix, counts: np.ndarray, vectors: Matrix, centre: np.ndarray | None
    ) -> None:
        super().__init__(coef, counts, None)
        self.centre, self.row_values = centre, 1 if centre is None else len(centre)
        vectors, form = self._placed(vectors), sp.csr_array if centre is None else np.asarray
        sums = [form(self.coef[:, a:b]) @ vectors[a:b] for a, b in pairwise(self.bounds)]
        lines = [sums[i][[j - 1]] + sums[j][[i]] for i, j in combinations(range(len(sums)), 2)]
        stack = sp.vstack if centre is None else np.vstack
        self.weights = stack(lines or sums)

    def _placed(self, X: Matrix) -> Matrix:
        if self.centre is None:
            return sp.csr_array(X, dtype=np.float64)
        return np.subtract(_dense(X), self.centre, dtype=np.float64)

    def add(self, X: Matrix, decisions: np.ndarray, n_threads: int) -> None:
        decisions += _dense(self._placed(X) @ self.weights.T)


def _dense(X: Matrix) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _sparse(X: Matrix) -> Matrix:
    if isinstance(X, sp.csr_array) and X.dtype == np.float64:
        return X
    return check_matrix(sp.csr_array(X, dtype=np.float64))
