"""Newton's method on the primal problem, which does not mind the columns' units.

A squared distance is piecewise quadratic, so a few steps with an exact line search find the rows
that pay, and the last one lands on the minimum. A plain distance is handled by the method of
multipliers: each round rounds its corner over a shrinking width, and shifts the scores by the last
round's multipliers, which removes the bias of the rounding.
"""

from collections.abc import Callable

import numpy as np

from mlcore._kernels.linear import passes
from mlcore._kernels.svm.corners import RoundedLoss
from mlcore.linear_model._algebra import Cholesky, conjugate_gradients
from mlcore.linear_model._lasso_models import minimum_on_hessian
from mlcore.svm._linear_problem import Fitted, Intervals, LinearProblem

# The columns up to which the Hessian is formed. A plain loss's is ill conditioned for iteration.
_DENSE_COLUMNS, _SPARSE_COLUMNS, _PLAIN_SPARSE_COLUMNS = 1500, 400, 1000
_NARROWING = 4  # of the corner, each round
_ROUNDS = 25
_ROUND_SHARE = 0.01  # of the last round's duality gap, to which a round is solved
_FLAT = 0.05  # the share of its first slope at which a line search ends
_FLATTEST = 1e-6  # the least curvature of a row in an L1 step, which bounds that step


def has_hessian(problem: LinearProblem) -> bool:
    """Say whether the Hessian is small enough to form, and is no larger than the data."""
    design = problem.design
    sparse_limit = _SPARSE_COLUMNS if problem.squared else _PLAIN_SPARSE_COLUMNS
    limit = sparse_limit if design.sparse else _DENSE_COLUMNS
    return design.n_columns <= min(limit, max(100, design.n_rows))


def _l1_norm(theta: np.ndarray) -> float:
    return np.abs(theta[:-1]).sum()


class PrimalSolver:
    def __init__(self, problem: LinearProblem, intervals: Intervals, tick: Callable[[], object]):
        self.problem, self.intervals, self.tick = problem, intervals, tick
        corner = (0.5, np.inf) if problem.squared else (problem.unit, 1.0)
        self.loss = RoundedLoss(*intervals, problem.costs, *corner)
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
            shift = self.loss.width * pulls
            if not self._minimise(shift, max(goal, gap) * _ROUND_SHARE):
                return False
            pulls = self.loss.at(self.scores - shift)[1] / problem.costs
            value, gap = problem.value_and_gap(self.intervals, self.theta, self.scores, pulls)
            if gap <= goal and self.decrement <= goal * value:
                return True
            self.loss.width /= _NARROWING
        return False

    def _minimise(self, shift: np.ndarray | float, share: float) -> bool:
        """Step until a step promises less than this share of the objective."""
        problem = self.problem
        while self.n_steps < problem.max_iter:
            self.tick()
            self.n_steps += 1
            scores = self.scores - shift
            value, forces, curved = self.loss.at(scores)
            gradient = -problem.pull_of(forces)
            if problem.l1:
                step, complete = self._lasso_step(gradient, forces, curved)
                penalty = _l1_norm(self.theta)
                self.decrement = penalty - _l1_norm(self.theta + step) - gradient @ step
            else:
                tilt, complete = problem.penalty_gradient(self.theta), True
                gradient += tilt
                step, penalty = self._newton_step(gradient, curved), self.theta @ tilt / 2
                self.decrement = -gradient @ step
            value += penalty
            if self.decrement > 0:
                change = problem.scores(step)
                if problem.l1:
                    length = self._backtrack(step, scores, change, value)
                else:
                    bend, flat = step @ problem.penalty_gradient(step), _FLAT * self.decrement
                    length = self.loss.line_minimum(scores, change, step @ tilt, bend, flat)
                self.theta += length * step
                self.scores += length * change
            if self.decrement <= max(share * complete, 1e-15) * value:
                return True
        return False

    def _hessian(self, curved: np.ndarray) -> np.ndarray:
        """Return the loss's Hessian, from whichever of three starts is fewest rows away."""
        problem, n_curved = self.problem, np.count_nonzero(curved)
        if problem.small_rows is not None:
            return problem.gram(problem.costs * curved) / self.loss.width
        assert self.gram is not None
        n_changed = np.count_nonzero(curved != self.curved)
        if min(n_changed, len(curved) - n_curved) >= n_curved / 2:
            self.gram = problem.gram(problem.costs * curved)
        elif n_changed > len(curved) - n_curved:
            self.gram = problem.full_gram - problem.gram(problem.costs * ~curved)
        else:
            self.gram += problem.gram(problem.costs * np.subtract(curved, self.curved, dtype="b"))
        self.curved = curved
        return self.gram / self.loss.width

    def _newton_step(self, gradient: np.ndarray, curved: np.ndarray) -> np.ndarray:
        problem = self.problem
        if self.gram is not None:
            hessian = self._hessian(curved) + problem.penalty_hessian
            return -Cholesky(hessian, mend=True).solve(gradient)
        rows = np.flatnonzero(curved) if curved.any() else np.zeros(1, int)
        part, weights = (
            problem.design.subset(rows).rows,
            (problem.costs * curved)[rows] / self.loss.width,
        )

        def product(direction: np.ndarray) -> np.ndarray:
            image = passes.squares_gradient(part, direction[:, None], weights)[:, 0]
            return image + problem.penalty_gradient(direction)

        # The data's diagonal is damped: scaling rare columns up fully slows the iteration.
        diagonal = 1 + 0.01 * passes.power_sums(part, weights[None], 2)[1, :, 0]
        return conjugate_gradients(product, lambda r: r / diagonal, -gradient, 0.03, 1000)[0]

    def _backtrack(
        self, step: np.ndarray, scores: np.ndarray, change: np.ndarray, value: float
    ) -> float:
        for length in 0.5 ** np.arange(40):
            found = self.loss.at(scores + length * change)[0] + _l1_norm(self.theta + length * step)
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
            curvatures = (problem.costs * (curved / self.loss.width + _FLATTEST))[None]
            terms = -forces[None], curvatures, None
            aim, complete = problem.working_sets.minimum(theta, slopes, terms, curvatures)
        return aim[:, 0] - self.theta, complete
