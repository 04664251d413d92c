"""Drive dual coordinate descent, which suits sparse and wide data in similar units."""

import math
from collections.abc import Callable

import numpy as np

from mlcore._kernels.distance.exact import row_lengths
from mlcore._kernels.svm.linear_dual import Descent, IntervalDescent, JointDescent
from mlcore.svm._linear_problem import Fitted, Intervals, LinearProblem

_VALUES_PER_CALL = 3e7  # between returns to Python


class DualSolver:
    """Holds the rows as the kernel reads them. Its methods may run on several threads at once."""

    def __init__(self, problem: LinearProblem, seed: int) -> None:
        self.problem, self.seed, design = problem, seed, problem.design
        self.means, scaling = problem.mean_row[:-1], problem.scaling * design.intercept
        if design.sparse:
            rows, implied = design.sparse_rows(), self.means
        else:
            rows, implied = design.block(slice(None), self.means), 0 * self.means
        self.implied, self.scaling, along = implied, scaling, rows @ implied
        constant = implied @ implied + scaling**2
        squares = np.maximum(row_lengths(rows, design.n_threads) ** 2 - 2 * along + constant, 0)
        self.geometry = rows, along, design.checked(squares), constant

    def solve(self, intervals: Intervals, max_epochs: int, tick: Callable[[], object]) -> Fitted:
        problem = self.problem
        descent = IntervalDescent(
            self.geometry, self.seed, *intervals, problem.costs, problem.squared
        )
        tol, n_epochs = problem.tol * problem.unit, 0
        while True:
            found = self._run(descent, 1, tol, max_epochs - n_epochs, tick)
            n_epochs, theta = n_epochs + found.n_iter, found.theta[:, 0]
            found = found._replace(n_iter=n_epochs)
            if problem.squared or not found.converged:
                return found
            # A plain loss pays for every small violation in full, so these may still add up.
            pulls = np.asarray(descent.b) / problem.costs
            gap = problem.value_and_gap(intervals, theta, problem.scores(theta), pulls)[1]
            if gap <= problem.tol:
                return found
            tol *= problem.tol / (2 * gap)

    def solve_jointly(
        self, labels: np.ndarray, n_classes: int, tick: Callable[[], object]
    ) -> Fitted:
        descent = JointDescent(self.geometry, self.seed, labels, self.problem.costs, n_classes)
        return self._run(descent, n_classes, self.problem.tol, 100 * self.problem.max_iter, tick)

    def _run(
        self,
        descent: Descent,
        n_outputs: int,
        tol: float,
        max_epochs: int,
        tick: Callable[[], object],
    ) -> Fitted:
        """An epoch is as many visits as there are rows, however few of them are still active."""
        rows = self.geometry[0]
        n, n_visits, firmness = rows.shape[0], 0.0, math.inf
        per_call = _VALUES_PER_CALL / (n_outputs * (20 + rows.size / n))
        while firmness >= 0 and n_visits < max_epochs * n:
            tick()
            allowed = min(per_call, max_epochs * n - n_visits)
            more, firmness = descent.run(tol, allowed, firmness)
            n_visits += more
        v, totals = descent.sums()
        coef = v - totals[:, None] * self.implied
        theta = np.vstack((coef.T, self.scaling**2 * totals - coef @ self.means))
        return Fitted(theta, min(max_epochs, math.ceil(n_visits / n)), firmness < 0)
