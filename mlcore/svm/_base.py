"""What SVC and SVR share: the kernel, the call of the solver, and the decision sums."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, CALLABLE, VERBOSE, integer, number, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore.metrics._matrices import Formula
from mlcore.svm._expansion import Expansion, LinearExpansion, TiledExpansion, sparse_values
from mlcore.svm._gamma import scaled_gamma
from mlcore.svm._solver import MAX_WORKERS, Outcome, Problem, Settings, Solution, Solver
from mlcore.svm._sources import (
    DenseSource,
    FunctionSource,
    Source,
    call_kernel,
    callable_source,
    centre_of,
    length,
    sparse_source,
)
from mlcore.svm._workers import solve_all

_DENSE_ENOUGH = 0.1  # from this share of stored values, dense float32 rows are not much larger
_PART_VALUES = 2**21  # kernel values or decisions held at once
_SERIAL_WORK = 3e7  # rows^2 x columns; less does not repay starting threads


class KernelMachine(Estimator):
    """A sum of kernel values against support vectors, for each pair of classes or for a target."""

    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    C: float
    shrinking: bool
    cache_size: float
    max_iter: int

    _rules = {
        "C": number(0, math.inf, "(]"),
        "kernel": one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | CALLABLE,
        "degree": integer(0),
        "gamma": one_of("scale", "auto") | number(0, math.inf, "[)"),
        "coef0": number(),
        "shrinking": BOOLEAN,
        "tol": number(0),
        "cache_size": number(0),
        "verbose": VERBOSE,
        "max_iter": integer(-1),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _check_rows(self, X: MatrixLike) -> Any:
        """Return the training rows. A user's kernel may take things that are not numbers."""
        if callable(self.kernel) and not _is_numeric(X):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            self.shape_fit_: tuple[int, ...] = (len(X),)
            return X
        X = check_training(self, X, sparse=self.kernel != "precomputed")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix, and X is {X.shape}.")
        self.shape_fit_ = X.shape
        return X

    def _source(self, X: Any, live: np.ndarray) -> Source:
        """Fix the kernel, and take gamma and the centre from the rows that have weight."""
        self._kernel, self._centre = self.kernel, None
        if callable(self.kernel):
            return callable_source(self.kernel, X)
        if self.kernel == "precomputed":
            return FunctionSource(lambda columns, _: lambda rows: X[rows[:, None], columns], 6)
        if sp.issparse(X) and X.nnz >= _DENSE_ENOUGH * math.prod(X.shape):
            X = X.toarray()
        weighted = X if len(live) == X.shape[0] else X[live]
        gamma = self._gamma = self.gamma
        if isinstance(gamma, str):
            scaled = gamma == "scale" and self.kernel != "linear"
            gamma = self._gamma = scaled_gamma(weighted) if scaled else 1 / X.shape[1]
        formula = {
            "linear": Formula("product"),
            "rbf": Formula("sqeuclidean", curve="decay", gamma=gamma),
            "poly": Formula("product", 2, "polynomial", gamma, self.coef0, self.degree),
            "sigmoid": Formula("product", 2, "sigmoid", gamma, self.coef0),
        }[self.kernel]
        self._formula: tuple[Any, ...] = tuple(formula)
        if sp.issparse(X):
            return sparse_source(formula, X.astype(np.float64, copy=False))
        # The multipliers sum to 0, so shifting a linear kernel's rows changes the intercept alone.
        shifts = self.kernel in ("linear", "rbf")
        self._centre = centre_of(weighted) if shifts else np.zeros(X.shape[1], X.dtype)
        return DenseSource(formula, X, self._centre, np.float32)

    def _solve(
        self, source: Source, make_problem: Callable[[Any], Problem], tasks: Sequence[Any]
    ) -> list[tuple[np.ndarray, Solution]]:
        """Return each task's support rows, and its solution with their multipliers only."""
        n_bytes, n_threads = int(self.cache_size * 2**20), thread_count(None)
        max_steps = math.inf if self.max_iter < 0 else self.max_iter
        settings = Settings(self.tol, self.shrinking, max_steps, n_bytes)
        n_workers = min(n_threads, len(tasks), MAX_WORKERS)
        small = self.shape_fit_[0] * math.prod(self.shape_fit_) < _SERIAL_WORK
        if small or callable(self.kernel):
            n_workers = 1

        def make_worker(tick: Callable[[], object]) -> Callable[[Any], tuple[np.ndarray, Solution]]:
            solver = Solver(settings, n_bytes // n_workers, n_threads // n_workers, tick)

            def solve(task: Any) -> tuple[np.ndarray, Solution]:
                problem = make_problem(task)
                found = solver.solve(source, problem)
                support = found.multipliers.nonzero()[0]
                return problem.rows[support], found._replace(multipliers=found.multipliers[support])

            return solve

        solved = solve_all(self, make_worker, tasks, n_workers)
        self._report({solution.outcome for _, solution in solved})
        self._single = all(solution.single for _, solution in solved)
        return solved

    def _report(self, outcomes: set[Outcome]) -> None:
        self.fit_status_ = int(outcomes != {Outcome.CONVERGED})
        if self.fit_status_:
            cause = (
                "its progress was too slow to get there"
                if Outcome.STALLED in outcomes
                else f"max_iter={self.max_iter} is too low"
            )
            warnings.warn(
                f"{type(self).__name__} stopped before reaching tol={self.tol:g}: {cause}. Scale "
                "the columns with StandardScaler, or lower C.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _store(
        self, X: Any, support: np.ndarray, counts: Any, coef: np.ndarray, intercept: np.ndarray
    ) -> None:
        """Keep support vectors that are grouped by class, ``counts`` of each."""
        self.support_, self._counts = support.astype(np.int32), np.asarray(counts, np.int32)
        self.dual_coef_ = sp.csr_matrix(coef) if sp.issparse(X) else coef
        self.intercept_, self._level = intercept, intercept
        self.support_vectors_: Any = np.empty((0, 0))
        if callable(self.kernel):
            self._items = _safe_indexing(X, support)
        elif self.kernel != "precomputed":
            self.support_vectors_ = sp.csr_matrix(X[support]) if sp.issparse(X) else X[support]
        expansion = self._expansion
        if isinstance(expansion, LinearExpansion) and self._centre is not None:
            self.intercept_ = intercept - expansion.weights @ self._centre

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors of each class, or of a regression."""
        check_is_fitted(self)
        return self._counts

    @property
    def coef_(self) -> Matrix:
        """A linear kernel's weights, with a row for each decision."""
        check_is_fitted(self)
        if not isinstance(self._expansion, LinearExpansion):
            raise AttributeError("coef_ is only available when using a linear kernel")
        if sp.issparse(self.support_vectors_):
            return sp.csr_matrix(self._expansion.weights, copy=True)
        weights = self._expansion.weights.view()
        weights.flags.writeable = False
        return weights

    @cached_property
    def _expansion(self) -> Expansion:
        sums, vectors, support = (
            (self.dual_coef_, self._counts),
            self.support_vectors_,
            self.support_,
        )
        if callable(self._kernel):
            kernel, items = self._kernel, self._items
            return Expansion(*sums, lambda X, _: call_kernel(kernel, X, items))
        if self._kernel == "precomputed":
            return Expansion(*sums, lambda X, _: X.take(support, axis=1))
        if self._kernel == "linear":
            return LinearExpansion(*sums, vectors, self._centre)
        formula = Formula(*self._formula)
        if self._centre is None:
            return Expansion(*sums, sparse_values(formula, vectors) if len(support) else None)
        return TiledExpansion(*sums, formula, vectors, self._single)

    def _check_queries(self, X: MatrixLike) -> tuple[Any, np.dtype]:
        """Return the queries, and the dtype of results."""
        if "_items" in self.__dict__ and len(self.shape_fit_) == 1:
            return X, np.dtype(float)
        X = check_query(self, X, sparse=self.kernel != "precomputed")
        return X, X.dtype

    def _decisions(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the decisions of checked queries, a run of rows at a time."""
        n, expansion = length(X), self._expansion
        step = max(1, _PART_VALUES // max(len(self._level), expansion.row_values))
        for at in range(0, n, step):
            decisions = np.empty((min(step, n - at), len(self._level)))
            decisions[:] = self._level
            if len(self.support_):
                part = X if step >= n else _safe_indexing(X, slice(at, at + step))
                expansion.add(part, decisions, thread_count(None))
            yield decisions


def _is_numeric(X: Any) -> bool:
    if sp.issparse(X):
        return True
    try:
        values = np.asarray(X)
    except ValueError:  # ragged, such as lists of tokens
        return False
    return values.ndim == 2 and values.dtype.kind in "biuf"
