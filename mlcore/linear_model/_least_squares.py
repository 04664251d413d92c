"""Minimise the weighted squared error plus alpha |w|^2; of several minimisers, find the shortest.

A tall design goes through its Gram matrix, a wide one through the products of its rows, and a large
sparse one through conjugate gradients. Squaring a matrix squares its condition number, so where
that costs digits the answer is refined against the rows themselves (Bjorck's corrected semi-normal
equations), from an orthogonal factorisation if need be.
"""

import warnings
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.memory import require_memory
from mlcore._kernels.linear import passes
from mlcore.linear_model._algebra import ACCURATE, TRUSTED, Cholesky, Operator, conjugate_gradients
from mlcore.linear_model._design import Design, about
from mlcore.linear_model._lasso_solver import lasso_solver
from mlcore.linear_model._spectrum import ARITHMETIC_NOISE, Spectrum, graded_qr, triangular_factor

_PATH_ACCURATE = 1e-8  # a reciprocal condition number that keeps the 8 digits a choice needs
_MAX_REFINEMENTS = 8
_ALWAYS_TALL = 64  # columns whose Gram matrix is cheap however few the rows
_DIRECT_SIZE = 1000  # the largest matrix that is factored for a sparse design
# Iteration leaves columns in their units, which finds the shortest answer, up to this ratio of a
# column's length to the median. Beyond it, it would not find any.
_UNITS_RATIO = 1e3
# A trial of iteration before a direct solve: the residual that it must reach, the fewest steps
# that could, and the ratio of squared lengths up to which columns are alike.
_EXACT, _LEAST_STEPS, _ALIKE = 1e-10, 12, 30


class Solver:
    """Solves for centred ``targets``, which have a row for each output."""

    means: np.ndarray
    #: After an unpenalised direct solve: the singular values, or a small matrix that has them.
    root: np.ndarray
    rank: int
    n_steps: list[int] | None = None

    def __init__(self, design: Design, targets: np.ndarray) -> None:
        self.design, self.targets = design, targets

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        """Return a column of coefficients for each of the outputs."""
        raise NotImplementedError

    def solve_each(self, alphas: np.ndarray) -> np.ndarray:
        """Solve with one penalty for all outputs, or one for each."""
        if len(alphas) == 1:
            return self.solve(float(alphas[0]), slice(None))
        coef = np.empty((self.design.n_columns, len(alphas)))
        for alpha in np.unique(alphas):
            coef[:, alphas == alpha] = self.solve(float(alpha), alphas == alpha)
        return coef

    def solve_path(self, alphas: list[float]) -> np.ndarray:
        """Return a column of coefficients for each penalty, of the only target."""
        return np.hstack([self.solve(alpha, slice(None)) for alpha in alphas])


def _refine(improve: Callable[[], np.ndarray]) -> None:
    """Repeat a correction, which returns its squared size for each output, while that shrinks."""
    before: np.ndarray | float = np.inf
    for _ in range(_MAX_REFINEMENTS):
        size = improve()
        if not np.any((size < before / 16) & (size > 1e-22)):
            break
        before = size


class TallSolver(Solver):
    def __init__(self, design: Design, targets: np.ndarray) -> None:
        super().__init__(design, targets)
        self.gram = design.gram(targets)
        self.means = self.gram.means

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.design, self.gram)

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        factor, right = Cholesky(self.gram.matrix, alpha), self.gram.with_targets[:, outputs]
        condition = factor.reciprocal_condition()
        invert: Operator = factor.solve
        if condition > TRUSTED:
            self.root, self.rank = factor.upper * factor.scale, int(np.count_nonzero(factor.scale))
        else:
            invert = partial(self.spectrum.solve, alpha=alpha)
            self.root, self.rank = 1 / self.spectrum.lengths, len(self.spectrum.lengths)
        coef = invert(right)
        if condition > ACCURATE:
            return coef
        targets, explained = self.targets[outputs], np.abs((coef * right).sum(axis=0)) + 1e-300

        def improve() -> np.ndarray:
            gradient = self.design.error_gradient(coef, self.means, targets) + alpha * coef
            step = invert(gradient)
            coef[:] -= step
            return (step * gradient).sum(axis=0) / explained

        _refine(improve)
        return coef

    def solve_path(self, alphas: list[float]) -> np.ndarray:
        """One eigendecomposition serves every penalty, if it keeps the digits of the smallest."""
        squares, vectors = linalg.eigh(self.gram.matrix, check_finite=False, driver="evd")
        if squares[0] + min(alphas) <= _PATH_ACCURATE * squares[-1]:
            return super().solve_path(alphas)
        return vectors @ (vectors.T @ self.gram.with_targets / np.add.outer(squares, alphas))


class IterativeSolver(Solver):
    def __init__(self, design: Design, targets: np.ndarray, tol: float, max_iter: int | None):
        super().__init__(design, targets)
        self.means, self.squares, self.right = design.moments(targets)
        self.tol, self.max_iter = max(tol, 1e-14), max_iter or max(1000, 10 * design.n_columns)

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        coef, reached = self.iterate(alpha, outputs)
        if not reached:
            warnings.warn(
                f"Least squares did not reach tol={self.tol:g} in {self.max_iter} steps. "
                "Raise max_iter or alpha.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return coef

    def iterate(self, alpha: float, outputs: np.ndarray | slice) -> tuple[np.ndarray, bool]:
        """Return the coefficients, and whether all reached ``tol``."""
        self.n_steps = self.n_steps or [0] * len(self.targets)
        diagonal = self.squares[:, None] + alpha
        usual = np.median(diagonal[self.squares > 0]) if self.squares.any() else 1
        odd = np.maximum(diagonal, usual) > _UNITS_RATIO**2 * np.minimum(diagonal, usual)
        gains = (self.squares[:, None] > 0) / np.where(odd & (diagonal > 0), diagonal, usual)

        def product(direction: np.ndarray) -> np.ndarray:
            return self.design.error_gradient(direction, self.means) + alpha * direction

        found, all_reached = [], True
        for k in np.arange(len(self.targets))[outputs]:
            coef, self.n_steps[k], reached = conjugate_gradients(
                product, partial(np.multiply, gains), self.right[:, [k]], self.tol, self.max_iter
            )
            found.append(coef)
            all_reached &= reached
        return np.hstack(found), all_reached


class HopefulSolver(Solver):
    """Iterates for a share of a direct solve's cost, and keeps only an answer that is as exact."""

    def __init__(self, design: Design, targets: np.ndarray, max_steps: int) -> None:
        super().__init__(design, targets)
        self._trial: IterativeSolver | None = IterativeSolver(design, targets, _EXACT, max_steps)
        self.means, squares = self._trial.means, self._trial.squares
        # Columns of unlike lengths slow it, and would let a short one's error go unseen.
        if not squares.any() or squares.max() > _ALIKE * squares[squares > 0].min():
            self._trial = None

    @cached_property
    def _direct(self) -> Solver:
        return direct_solver(self.design, self.targets)

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        if self._trial:
            coef, reached = self._trial.iterate(alpha, outputs)
            if reached:
                return coef
            self._trial = None
        return self._direct.solve(alpha, outputs)

    def solve_path(self, alphas: list[float]) -> np.ndarray:
        return self._direct.solve_path(alphas)


class WideSolver(Solver):
    """Here rows and targets are multiplied by ``roots``, the square roots of their weights."""

    def __init__(self, design: Design, targets: np.ndarray) -> None:
        super().__init__(design, targets)
        n = design.n_rows
        require_memory(80.0 * n * n, f"The products of {n:,} rows", "Use fewer rows, or set cv.")
        self.means, self.squares, _ = design.moments()
        self.roots = np.ones(n) if design.weights is None else np.sqrt(design.weights)
        self.kernel = design.row_products(self.means) * self.roots * self.roots[:, None]
        if design.intercept:  # centring leaves one direction empty; it is made the largest
            size = 2 * np.linalg.norm(self.kernel, 1) or 1
            self.kernel += np.outer(self.roots, self.roots * (size / design.total))

    @cached_property
    def reduced(self) -> tuple[np.ndarray, TallSolver]:
        """An orthonormal basis of the rows' span, and the tall problem in that basis."""
        rows = self.design.block(slice(None), self.means) * self.roots[:, None]
        rows[:, self.squares == 0] = 0
        values = linalg.svdvals(rows / np.sqrt(np.where(self.squares > 0, self.squares, 1)))
        rank = max(1, np.count_nonzero(values > ARITHMETIC_NOISE * values[0]))
        basis, factor = graded_qr(rows.T)
        narrow = Design(factor[:rank].T.copy(), None, False)
        return basis[:, :rank], TallSolver(narrow, self.targets * self.roots)

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        factor = Cholesky(self.kernel, alpha)
        condition = factor.reciprocal_condition()
        if condition > TRUSTED and factor.scale.all():
            self.root = factor.upper * factor.scale
            self.rank = self.design.n_rows - self.design.intercept
            return self._through_rows(factor, alpha, outputs, condition < ACCURATE)
        if self.design.sparse:
            return IterativeSolver(self.design, self.targets, 1e-12, None).solve(alpha, outputs)
        basis, tall = self.reduced
        coef = basis @ tall.solve(alpha, outputs)
        self.root, self.rank = tall.root, tall.rank
        return coef

    def _through_rows(
        self, factor: Cholesky, alpha: float, outputs: np.ndarray | slice, refine: bool
    ) -> np.ndarray:
        rows, targets = self.design.rows, self.targets[outputs] * self.roots
        coef, duals = np.zeros((self.design.n_columns, len(targets))), np.zeros_like(targets)

        def improve() -> np.ndarray:
            left = targets - alpha * duals
            if duals.any():
                left -= passes.scores(rows, about(self.means, coef)) * self.roots
            step = factor.solve(left.T).T
            sums = passes.power_sums(rows, np.ascontiguousarray(step * self.roots))[0]
            coef[:] += sums[:-1] - self.means[:, None] * sums[-1]
            duals[:] += step
            return (left**2).sum(axis=1) / ((targets**2).sum(axis=1) + 1e-300)

        if refine:
            _refine(improve)
        else:
            improve()
        if self.design.intercept and not alpha:
            filler = self.roots / np.sqrt(self.design.total)
            self.root = self.root - np.outer(self.root @ filler, filler)
        return coef


class PositiveSolver(Solver):
    """Keeps every coefficient at or above zero."""

    def __init__(self, design: Design, targets: np.ndarray) -> None:
        super().__init__(design, targets)
        self.means, self.squares, _ = design.moments()

    def solve(self, alpha: float, outputs: np.ndarray | slice) -> np.ndarray:
        design, targets, d = self.design, self.targets[outputs], self.design.n_columns
        if d > _DIRECT_SIZE:
            solvers = (lasso_solver(design, y, positive=True) for y in targets)
            return np.column_stack([one.solve(0, alpha, 1e-9, 100_000).coef for one in solvers])
        factor = triangular_factor(design, self.means, targets)
        factor = np.vstack((factor, np.sqrt(alpha) * np.eye(d, factor.shape[1])))
        gains = (self.squares > 0) / np.sqrt(np.where(self.squares > 0, self.squares + alpha, 1))
        found = [nnls(factor[:, :d] * gains, y, maxiter=50 * d)[0] for y in factor[:, d:].T]
        return (np.array(found) * gains).T


def direct_solver(design: Design, targets: np.ndarray) -> TallSolver | WideSolver:
    """Return the solver that factors the smaller matrix."""
    tall = design.n_columns <= max(design.n_rows, _ALWAYS_TALL)
    return TallSolver(design, targets) if tall else WideSolver(design, targets)


def _affordable_steps(design: Design) -> int:
    """Return the steps of iteration that cost two thirds of a sparse design's direct solve."""
    size, n_values = min(design.n_rows, design.n_columns), design.rows.n_values
    direct = n_values**2 / design.n_rows / 2 + 25 * size**2 + size**3 / 50
    return int(direct * 2 / 3 / (n_values + 100_000))


def choose_solver(
    design: Design, targets: np.ndarray, positive: bool, tol: float, max_iter: int | None = None
) -> Solver:
    """Return the solver that suits the design. Only iteration uses ``tol`` and ``max_iter``."""
    if positive:
        return PositiveSolver(design, targets)
    if design.sparse and min(design.n_rows, design.n_columns) > _DIRECT_SIZE:
        return IterativeSolver(design, targets, tol, max_iter)
    if design.sparse and (n_steps := _affordable_steps(design) // len(targets)) >= _LEAST_STEPS:
        return HopefulSolver(design, targets, n_steps)
    return direct_solver(design, targets)
