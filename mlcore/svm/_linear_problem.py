"""The objective that LinearSVC and LinearSVR share.

Each row wants its score in an interval: at least 1, at most -1, or within epsilon of a target. It
pays its cost times the distance from that interval, or times the square. The penalty is |w|^2 / 2
and (b / scaling)^2 / 2, where b is the score at the rows' mean, so that an offset in X is free.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlcore._kernels.linear import passes
from mlcore._kernels.linear.gram import gram
from mlcore.linear_model._design import Design
from mlcore.linear_model._lasso_models import WorkingSets

_SMALL_GRAM, _SMALL_COLUMNS = 500_000, 100  # the first is in multiply-adds


class Intervals(NamedTuple):
    low: np.ndarray
    high: np.ndarray


class Fitted(NamedTuple):
    theta: np.ndarray  # a column for each output, in the design's coordinates
    n_iter: int
    converged: bool


@dataclass
class LinearProblem:
    """What all outputs share. ``tol`` is a share of ``unit``, the size of a typical score."""

    design: Design
    costs: np.ndarray
    squared: bool
    l1: bool
    scaling: float
    unit: float
    tol: float
    max_iter: int

    @cached_property
    def mean_row(self) -> np.ndarray:
        """The weighted mean of z, which ends in 1; all zero without an intercept."""
        sums = self.design.checked(passes.power_sums(self.design.rows, self.costs[None]))
        return sums[0, :, 0] * (self.design.intercept / self.costs.sum())

    def penalty_gradient(self, theta: np.ndarray) -> np.ndarray:
        """Return the L2 penalty's gradient, which is also its Hessian times theta."""
        if self.small_rows is not None:
            return self.penalty_hessian @ theta
        gradient = self.mean_row * (self.mean_row @ theta / self.scaling**2)
        gradient[:-1] += theta[:-1]
        return gradient

    def value_and_gap(
        self, intervals: Intervals, theta: np.ndarray, scores: np.ndarray, pulls: np.ndarray
    ) -> tuple[float, float]:
        """Return a plain loss's objective, and the duality gap as a share of it.

        ``pulls`` are the multipliers over the costs. At the optimum a row pulls fully if it lacks,
        and only from its interval's edge.
        """
        lacking = np.abs(scores.clip(*intervals) - scores)
        value = self.costs @ lacking + theta @ self.penalty_gradient(theta) / 2
        distances = np.where(pulls != 0, np.where(pulls > 0, *intervals) - scores, 0)
        return value, self.costs @ (lacking - pulls * distances) / max(value, 1e-300)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        if self.small_rows is not None:
            return self.small_rows @ theta
        return passes.scores(self.design.rows, theta[:, None])[0]

    def pull_of(self, forces: np.ndarray) -> np.ndarray:
        """Return the sum of force * z."""
        if self.small_rows is not None:
            return forces @ self.small_rows
        return passes.power_sums(self.design.rows, forces[None])[0, :, 0]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum of weight * z z', over the rows whose weight is not 0."""
        if self.small_rows is not None:
            return self.small_rows.T * weights @ self.small_rows
        rows = np.flatnonzero(weights)
        if not len(rows):
            return np.zeros((len(self.mean_row),) * 2)
        return self.design.checked(gram(self.design.subset(rows).rows, weights[rows][None])[0])

    @cached_property
    def small_rows(self) -> np.ndarray | None:
        """The rows z as an array, if their products take less time than setting a pass up."""
        design = self.design
        if design.n_rows * design.n_columns**2 > _SMALL_GRAM or design.n_columns > _SMALL_COLUMNS:
            return None
        rows = np.full((design.n_rows, design.n_columns + 1), float(design.intercept))
        rows[:, :-1] = design.block(slice(None), np.zeros(design.n_columns))
        design.moments()  # which raises if the products would overflow
        return rows

    @cached_property
    def penalty_hessian(self) -> np.ndarray:
        hessian = self.mean_row * (self.mean_row[:, None] / self.scaling**2)
        np.einsum("jj->j", hessian)[:-1] += 1
        return hessian

    @cached_property
    def working_sets(self) -> WorkingSets:
        return WorkingSets(self.design, 1, 0)

    @cached_property
    def full_gram(self) -> np.ndarray:
        return self.gram(self.costs)
