"""Minimise |y - Xw|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, weighted and centred, to a duality gap.

A narrow design is solved on its Gram matrix. A wide one is solved on a working set of columns,
which grows until one pass over X shows that the gap of the whole problem is small.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mlcore._core.typing import Matrix
from mlcore._kernels.linear.coordinate import ColumnDescent, GramDescent, duality_gap
from mlcore.linear_model._columns import DenseStore, SparseStore
from mlcore.linear_model._descent import descend_with_exact_steps, newcomers
from mlcore.linear_model._design import Design

# Columns up to which the whole Gram matrix costs less than the passes of one fit, and of a path.
_GRAM_COLUMNS, _PATH_GRAM_COLUMNS = 300, 2000
_SET_GRAM_COLUMNS = 3000
_SWEEP_PRICE = 12  # entries of a Gram matrix that cost what one column does in a sweep
_FIRST_CREDIT = 6000.0  # swept columns that any set is expected to take
_LEAST_SETS, _LEAST_SWEEPS = 50, 20
# Sweeps are cheap beside a pass, so a set is solved to this share of the gap that is asked for,
_MARGIN = 0.2
# or, while it still lacks columns that would move, to this share of the present gap.
_ROUGH = 0.01
_DEAR_VALUES, _DEAR_MARGINS = 1e6, (0.7, 0.1)  # the same, for a set whose values outgrow the caches
_FINE_MARGIN = 1e-4  # a single fit on the Gram matrix can afford many more digits


class Solution(NamedTuple):
    coef: np.ndarray
    gap: float
    n_sweeps: int
    converged: bool


class LassoSolver:
    """Each ``solve`` starts from the last one's answer. ``tol`` is relative to |y|^2."""

    means: np.ndarray
    pulls: np.ndarray  # X'y

    def __init__(self, design: Design, y: np.ndarray, positive: bool, seed: int | None) -> None:
        self.design, self.y, self.positive, self.seed = design, y, positive, seed
        self.y_squared = design.squared_norm(y)

    def start_at(self, coef: np.ndarray) -> None:
        raise NotImplementedError

    def solve(self, l1: float, l2: float, tol: float, max_sweeps: int) -> Solution:
        raise NotImplementedError

    def _squared_error(self, coef: np.ndarray, slopes: np.ndarray) -> float:
        return self.y_squared + float(coef @ (slopes - self.pulls))


class _GramSolver(LassoSolver):
    margin = _MARGIN

    def __init__(self, design: Design, y: np.ndarray, positive: bool, seed: int | None) -> None:
        super().__init__(design, y, positive, seed)
        gram = design.gram(y[None])
        self.means, self.pulls, self._gram = gram.means, gram.with_targets[:, 0], gram.matrix
        self.start_at(np.zeros(design.n_columns))

    def start_at(self, coef: np.ndarray) -> None:
        slopes = self._gram @ coef - self.pulls
        value = self._squared_error(coef, slopes) / 2
        self._descent = GramDescent(self._gram, slopes, value, coef, self.positive, self.seed)

    def solve(self, l1: float, l2: float, tol: float, max_sweeps: int) -> Solution:
        goal = tol * self.y_squared
        run = partial(self._descent.close_gap, l1, l2, self.margin * goal)
        n_sweeps, gap, finished = descend_with_exact_steps(self._descent, run, max_sweeps)
        return Solution(self._descent.w.copy(), gap, n_sweeps, finished or gap <= goal)


class _WorkingSetSolver(LassoSolver):
    def __init__(self, design: Design, y: np.ndarray, positive: bool, seed: int | None) -> None:
        super().__init__(design, y, positive, seed)
        self.means, self._squares, products = design.moments(y[None])
        self.pulls, self._lengths = products[:, 0].copy(), np.sqrt(self._squares)
        self._coef, self._slopes = np.zeros(design.n_columns), -self.pulls
        self._weights = np.ones(design.n_rows) if design.weights is None else design.weights
        self._gram, self._credit = np.zeros((0, 0)), _FIRST_CREDIT  # columns swept, unspent
        self._store = SparseStore(design) if design.sparse else DenseStore(design, self.means)

    def start_at(self, coef: np.ndarray) -> None:
        self._coef = np.ascontiguousarray(coef)
        self._slopes = self.design.error_gradient(coef[:, None], self.means, self.y[None])[:, 0]
        self._slopes[self._squares == 0] = 0

    def solve(self, l1: float, l2: float, tol: float, max_sweeps: int) -> Solution:
        """``max_sweeps`` is the most for one working set."""
        goal, most, n_sets, settled = tol * self.y_squared, 0, 0, False
        while True:
            coef, slopes = self._coef, self._slopes
            error = self._squared_error(coef, slopes)
            gap = duality_gap(coef, slopes, self._squares, error, l1, l2, self.positive)
            pulls, support = -slopes if self.positive else np.abs(slopes), np.flatnonzero(coef)
            converged = gap <= goal or (settled and not (pulls[coef == 0] > l1 * (1 + 1e-9)).any())
            if converged or most >= max_sweeps or n_sets >= max(max_sweeps, _LEAST_SETS):
                return Solution(coef, gap, most, converged)
            new, complete = newcomers(pulls, l1, self._lengths, coef == 0, len(support))
            columns = np.union1d(support, new)
            if not len(columns):
                return Solution(coef, gap, most, True)
            dear = len(columns) * self.design.rows.n_values > _DEAR_VALUES * len(coef)
            margin, rough = _DEAR_MARGINS if dear else (_MARGIN, _ROUGH)
            aim = margin * goal if complete else max(margin * goal, rough * gap)
            coef = np.zeros_like(coef)
            coef[columns], (n_sweeps, left, finished) = self._descend(
                columns, error / 2, (l1, l2, aim), max_sweeps
            )
            most, n_sets = max(most, n_sweeps), n_sets + 1
            settled = finished and (left > aim or n_sweeps == 1)
            self.start_at(coef)

    def _descend(
        self, columns: np.ndarray, value: float, task: tuple[float, float, float], max_sweeps: int
    ) -> tuple[np.ndarray, tuple[int, float, bool]]:
        """Sweep over the columns themselves, until those sweeps would have paid for their Gram."""
        lines = self._store.lines_of(columns)
        source, means = self._store.values, self.means[columns]
        if not self.design.sparse:
            means, size = np.zeros(len(columns)), len(source)
            if size <= _SET_GRAM_COLUMNS:
                owed = (size**2 - len(self._gram) ** 2) / _SWEEP_PRICE - self._credit
                if owed <= 0:
                    gram = self._grown_gram().take(lines, axis=0).take(lines, axis=1)
                    start = self._slopes[columns], value, self._coef[columns]
                    descent = GramDescent(gram, *start, self.positive, self.seed)
                    run = partial(descent.close_gap, *task)
                    return descent.w, descend_with_exact_steps(descent, run, max_sweeps)
                max_sweeps = min(max_sweeps, _LEAST_SWEEPS + int(owed / len(columns)))
        by_columns = self._column_descent(columns, source, lines, means, value)
        outcome = by_columns.close_gap(*task, max_sweeps)
        self._credit += outcome[0] * len(columns)
        return by_columns.w, outcome

    def _column_descent(
        self,
        columns: np.ndarray,
        source: Matrix,
        lines: np.ndarray,
        means: np.ndarray,
        value: float,
    ) -> ColumnDescent:
        coef, by_line = self._coef[columns], source if isinstance(source, np.ndarray) else source.T
        fitted = np.bincount(lines, coef, by_line.shape[0]) @ by_line - means @ coef
        errors = (fitted - self.y)[None]
        outputs, weights = np.zeros(len(columns), np.int32), self._weights[None]
        return ColumnDescent(
            (source, lines, outputs, means, self._squares[columns]),
            (errors * weights, weights, None),
            value,
            coef,
            self.positive,
            self.seed,
        )

    def _grown_gram(self) -> np.ndarray:
        values, known = self._store.values, len(self._gram)
        if known < len(values):
            gram, new = np.empty((len(values), len(values))), values[known:]
            weighted = new if self.design.weights is None else new * self._weights
            gram[:known, :known], gram[known:, known:] = self._gram, weighted @ new.T
            gram[known:, :known] = weighted @ values[:known].T
            gram[:known, known:] = gram[known:, :known].T
            self._gram = gram
            self._credit = max(
                self._credit - (len(gram) ** 2 - known**2) / _SWEEP_PRICE, _FIRST_CREDIT
            )
        return self._gram


def lasso_solver(
    design: Design, y: np.ndarray, positive: bool, seed: int | None = None, path: bool = False
) -> LassoSolver:
    """Return the solver that suits the design, for a centred y. A ``seed`` shuffles the sweeps."""
    d, n = design.n_columns, design.n_rows
    narrow = d <= (_PATH_GRAM_COLUMNS if path else _GRAM_COLUMNS) and d <= max(100, 2 * n)
    if design.sparse and d * d > 10 * design.rows.n_values + 10_000:
        narrow = False
    if not narrow:
        return _WorkingSetSolver(design, y, positive, seed)
    solver = _GramSolver(design, y, positive, seed)
    solver.margin = _MARGIN if path else _FINE_MARGIN
    return solver
