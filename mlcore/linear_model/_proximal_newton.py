"""Minimise the logistic objective with an L1 term (Lee, Sun and Saunders's proximal Newton).

Each step solves a lasso on the loss's quadratic model by coordinate descent: on the Hessian if that
is cheap, and otherwise on a working set of columns. The fit stops when a step that could move any
coefficient promises too little.
"""

from collections.abc import Iterable

import numpy as np

from mlcore._kernels.common.loss_arrays import loss_terms
from mlcore._kernels.linear import passes
from mlcore.linear_model._curvature import Curvature
from mlcore.linear_model._lasso_models import RowTerms, WorkingSets, minimum_on_hessian
from mlcore.linear_model._log_loss import LogLoss, Point
from mlcore.linear_model._newton import Outcome, Result

_HESSIAN_PASSES = 15  # what a Hessian may cost
_FLATTEST = 1e-9  # the least curvature of a row, which bounds the model


def _shift_to_least_penalty(coef: np.ndarray, l1: float, l2: float) -> None:
    """Subtract from each column's coefficients what the softmax ignores, and the penalty prefers.

    No single coordinate can move this way. The best shift is the median of the coefficients and of
    the minima of the penalty's quadratic pieces.
    """
    used, n_classes = coef.any(axis=1), coef.shape[1]
    values, tilts = coef[used], np.arange(-n_classes, n_classes + 1, 2) / n_classes
    if l2:
        minima = values.mean(axis=1, keepdims=True) + tilts * (l1 / l2)
    else:
        minima = np.tile(np.where(tilts, np.copysign(np.inf, tilts), 0), (len(values), 1))
    coef[used] = values - np.sort(np.hstack((values, minima)))[:, [n_classes]]


class ProximalNewton:
    def __init__(
        self, loss: LogLoss, start: np.ndarray | None, curvature: Curvature | None = None
    ) -> None:
        self.loss, self.curvature, design = loss, curvature or Curvature(loss), loss.design
        plain, plain_value = loss.without_columns()
        self.point = loss.at(plain if start is None else start)
        design.checked(self.point.gradient)
        if start is not None and self.point.value > plain_value:
            self.point = loss.at(plain)
        on_hessian = self.curvature.joint and self.curvature.cost <= _HESSIAN_PASSES
        self.sets = None if on_hessian else WorkingSets(design, loss.l1, loss.l2)

    def minimise(self, tol: float, steps: Iterable[int]) -> Result:
        """Take a step for each of ``steps``, at most."""
        loss, n_steps = self.loss, 0
        for n_steps, _ in enumerate(steps, 1):
            point = self.point
            aim, complete = self._aim(point)
            if loss.n_outputs > 1:
                _shift_to_least_penalty(aim[:-1], loss.l1, loss.l2)
            step = aim - point.theta
            decrement = (
                loss.l1_term(point.theta) - loss.l1_term(aim) - np.vdot(point.gradient, step)
            )
            small = complete and decrement <= tol**2 * point.value
            if small or loss.is_below_resolution(point, decrement):
                return Result(aim, n_steps, Outcome.CONVERGED)
            if (found := loss.search(point, step, decrement)) is None:
                break
            self.point, n_tried = found
            self.curvature.adapt(n_tried)
        return Result(self.point.theta, n_steps, Outcome.UNFINISHED)

    def _aim(self, point: Point) -> tuple[np.ndarray, bool]:
        """Return the model's minimum, and whether every coefficient was free to move."""
        if self.sets:
            return self.sets.minimum(point.theta, point.gradient, *self._row_terms(point))
        hessian = self.curvature.matrices(point)[0]
        return minimum_on_hessian(point.theta, point.gradient, hessian, self.loss.l1), True

    def _row_terms(self, point: Point) -> tuple[RowTerms, np.ndarray]:
        """Return the rows' terms as ``ColumnDescent`` takes them, and their Hessians' diagonals."""
        loss = self.loss
        if loss.n_outputs == 1:
            scores = passes.scores(loss.design.rows, point.theta)[0]
            slopes = loss.weighted(loss_terms("log_loss", 0, loss.labels, scores)[1][None])
            curvatures = loss.weighted(np.maximum(point.per_row, _FLATTEST))
            return (slopes, curvatures, None), curvatures
        slopes = loss.weighted(point.per_row - (loss.labels == np.arange(loss.n_outputs)[:, None]))
        shares = (point.per_row + _FLATTEST) / (1 + loss.n_outputs * _FLATTEST)
        return (slopes, loss.weighted(shares), shares), loss.weighted(shares * (1 - shares))
