"""Newton's method on the primal problem, which does not mind the columns' units.

A squared distance is piecewise quadratic, so a few steps with an exact line search find the rows
that pay, and the last one lands on the minimum. A plain distance is handled by the method of
multipliers: each round rounds its corner over a shrinking width, and shifts the scores by the last
round's multipliers, which removes the bias of the rounding.
"""

from collections.abc import Callable

import numpy as np

from mlcore._kernels.linear import passes
from mlcore.linear_model._algebra import Cholesky, conjugate_gradients
from mlcore.linear_model._lasso_models import minimum_on_hessian
from mlcore.svm._linear_problem import Fitted, Intervals, LinearProblem

_DENSE_COLUMNS, _SPARSE_COLUMNS = 1500, 400  # up to which the Hessian is formed
_NARROWING = 4  # of the corner, each round
_ROUNDS = 25
_FLATTEST = 1e-6  # the least curvature of a row in an L1 step, which bounds that step


def has_hessian(problem: LinearProblem) -> bool:
    """Say whether the Hessian is small enough to form, and is no larger than the data."""
    design = problem.design
    limit = _SPARSE_COLUMNS if design.sparse else _DENSE_COLUMNS
    return design.n_columns <= min(limit, max(100, design.n_rows))


class PrimalSolver:
    """A row pulls its score with the force cost * clip(shortfall / width, -cap, cap)."""

    def __init__(self, problem: LinearProblem, intervals: Intervals, tick: Callable[[], object]):
        self.problem, self.intervals, self.tick = problem, intervals, tick
        self.width = 0.5 if problem.squared else problem.unit
        self.cap = np.inf if problem.squared else 1.0
        self.n_steps, self.curved = 0, np.zeros(len(problem.costs), bool)
        self.gram = np.zeros((len(problem.mean_row),) * 2) if has_hessian(problem) else None

    def solve(self, start: np.ndarray | None = None) -> Fitted:
        problem = self.problem
        self.theta = np.zeros(len(problem.mean_row)) if start is None else start.copy()
        self.scores = problem.scores(self.theta)
        converged = self._minimise(0, problem.tol**2) if problem.squared else self._by_multipliers()
        return Fitted(self.theta[:, None], self.n_steps, converged)

    def _by_multipliers(self) -> bool:
        problem, pulls, gap = self.problem, np.zeros_like(self.scores), 1.0
        goal = problem.tol / 10
        for _ in range(_ROUNDS):
            shift = self.width * pulls
            if not self._minimise(shift, max(goal, gap) / 100):
                return False
            pulls = self._pulls(self.scores - shift)
            value, gap = problem.value_and_gap(self.intervals, self.theta, self.scores, pulls)
            if gap <= goal and self.decrement <= goal * value:
                return True
            self.width /= _NARROWING
        return False

    def _pulls(self, scores: np.ndarray) -> np.ndarray:
        pulls = self.intervals.shortfall(scores)
        pulls *= 1 / self.width
        return pulls if self.problem.squared else pulls.clip(-1, 1, out=pulls)

    def _is_curved(self, pulls: np.ndarray) -> np.ndarray:
        return pulls != 0 if self.problem.squared else (pulls != 0) & (np.abs(pulls) < 1)

    def _penalty(self, theta: np.ndarray) -> float:
        if self.problem.l1:
            return np.abs(theta[:-1]).sum()
        return theta @ self.problem.penalty_gradient(theta) / 2

    def _value(self, theta: np.ndarray, scores: np.ndarray) -> float:
        lacking = np.abs(self.intervals.shortfall(scores))
        pulls = np.minimum(lacking / self.width, self.cap)
        return self.problem.costs @ (pulls * (lacking - self.width / 2 * pulls)) + self._penalty(
            theta
        )

    def _minimise(self, shift: np.ndarray | float, share: float) -> bool:
        """Step until a step promises less than this share of the objective."""
        problem, value = self.problem, np.inf
        while self.n_steps < problem.max_iter:
            self.tick()
            self.n_steps += 1
            scores = self.scores - shift
            pulls = self._pulls(scores)
            forces = problem.costs * pulls
            gradient = -passes.power_sums(problem.design.rows, forces[None])[0, :, 0]
            curved, complete = self._is_curved(pulls), True
            if problem.l1:
                step, complete = self._lasso_step(gradient, forces, curved)
                penalties = self._penalty(self.theta) - self._penalty(self.theta + step)
                self.decrement = penalties - gradient @ step
            else:
                gradient += problem.penalty_gradient(self.theta)
                step = self._newton_step(gradient, curved)
                self.decrement = -gradient @ step
            if self.decrement <= 2 * share * value or value == np.inf or problem.l1:
                value = self._value(self.theta, scores)
            small = self.decrement <= max(share * complete, 1e-15) * value
            if self.decrement > 0:
                change = problem.scores(step)
                length = (
                    self._backtrack(step, scores, change, value)
                    if problem.l1
                    else (self._line_minimum(step, scores, change))
                )
                self.theta += length * step
                self.scores += length * change
            if small:
                return True
        return False

    def _hessian(self, curved: np.ndarray) -> np.ndarray:
        """Return the loss's Hessian, from whichever of three starts is fewest rows away."""
        problem, n_curved = self.problem, np.count_nonzero(curved)
        assert self.gram is not None
        n_changed = np.count_nonzero(curved != self.curved)
        if min(n_changed, len(curved) - n_curved) >= n_curved / 2:
            self.gram = problem.gram(problem.costs * curved)
        elif n_changed > len(curved) - n_curved:
            self.gram = problem.full_gram - problem.gram(problem.costs * ~curved)
        else:
            self.gram += problem.gram(problem.costs * np.subtract(curved, self.curved, dtype="b"))
        self.curved = curved
        return self.gram / self.width

    def _newton_step(self, gradient: np.ndarray, curved: np.ndarray) -> np.ndarray:
        problem, mean = self.problem, self.problem.mean_row
        if self.gram is not None:
            hessian = self._hessian(curved) + mean * (mean[:, None] / problem.scaling**2)
            np.einsum("jj->j", hessian)[:-1] += 1
            return -Cholesky(hessian, mend=True).solve(gradient)
        rows = np.flatnonzero(curved) if curved.any() else np.zeros(1, int)
        part, weights = (
            problem.design.subset(rows).rows,
            (problem.costs * curved)[rows] / self.width,
        )

        def product(direction: np.ndarray) -> np.ndarray:
            image = passes.squares_gradient(part, direction[:, None], weights)[:, 0]
            return image + problem.penalty_gradient(direction)

        # The data's diagonal is damped: scaling rare columns up fully slows the iteration.
        diagonal = 1 + 0.01 * passes.power_sums(part, weights[None], 2)[1, :, 0]
        return conjugate_gradients(product, lambda r: r / diagonal, -gradient, 0.03, 1000)[0]

    def _line_minimum(self, step: np.ndarray, scores: np.ndarray, change: np.ndarray) -> float:
        """Find the zero of the piecewise linear slope, by Newton's method within a bracket."""
        bent, weighted = self.problem.penalty_gradient(step), self.problem.costs * change
        short, long, length = 0.0, np.inf, 1.0
        for _ in range(40):
            pulls = self._pulls(scores + length * change)
            slope = bent @ (self.theta + length * step) - weighted @ pulls
            if abs(slope) <= 0.05 * self.decrement:
                return length
            short, long = (length, long) if slope < 0 else (short, length)
            length -= slope / (
                bent @ step + weighted @ (change * self._is_curved(pulls)) / self.width
            )
            if not short < length < long:
                length = (short + long) / 2 if short else long / 4
        return short

    def _backtrack(
        self, step: np.ndarray, scores: np.ndarray, change: np.ndarray, value: float
    ) -> float:
        for length in 0.5 ** np.arange(40):
            found = self._value(self.theta + length * step, scores + length * change)
            if found <= value * (1 + 1e-15) - 0.01 * length * self.decrement:
                return length
        return 0

    def _lasso_step(
        self, gradient: np.ndarray, forces: np.ndarray, curved: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """Return the step to the quadratic model's minimum, and whether every column could move."""
        problem, theta, slopes = self.problem, self.theta[:, None], gradient[:, None]
        if self.gram is not None:
            hessian = self._hessian(curved) + _FLATTEST * problem.full_gram
            aim, complete = minimum_on_hessian(theta, slopes, hessian, 1), True
        else:
            curvatures = (problem.costs * (curved / self.width + _FLATTEST))[None]
            terms = -forces[None], curvatures, None
            aim, complete = problem.working_sets.minimum(theta, slopes, terms, curvatures)
        return aim[:, 0] - self.theta, complete
