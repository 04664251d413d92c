"""Minimise the smooth logistic objective by Newton steps, exact or approximate.

With a cheap exact Hessian this is Newton's method. Otherwise an approximate one starts L-BFGS, or,
if parameters are many or progress is slow, preconditions conjugate gradients. A better
approximation is built once the passes spent since the last would have paid for it.

The fit stops on the Newton decrement g' H^-1 g, twice the objective's distance from its minimum,
which does not depend on units.
"""

from collections import deque
from collections.abc import Iterable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from mlcore.linear_model._algebra import Operator, conjugate_gradients
from mlcore.linear_model._curvature import Curvature
from mlcore.linear_model._log_loss import LogLoss, Point

# Pairs that L-BFGS keeps; and fewer, where reading them costs a good share of a pass.
_MEMORY, _WIDE_MEMORY, _WIDE_SHARE = 12, 5, 10
_QUASI_STEPS = 30  # after these, conjugate gradients take over
_MAX_PRODUCTS = 200  # in one Newton step
_FORCING = 0.15  # the share of the residual that conjugate gradients may leave
_CHEAP = 12  # passes that a first matrix may cost
_FREE = 3  # an exact Hessian that costs fewer passes is rebuilt at every step
_FAST = 30  # while the decrement falls by this factor in a step, no approximation is rebuilt
# A start is fitted to one row in _THINNING, if that leaves _ROWS_PER_PARAMETER and _LEAST_ROWS.
_THINNING, _ROWS_PER_PARAMETER, _LEAST_ROWS = 10, 8, 2000
_START_TOL = 0.02
_PROBES, _SETTLED_MARGIN = 4, 0.2  # steps that must each still move some score this far
_NEGLIGIBLE = 1e-3  # a mean loss below which conjugate gradients stop on an absolute decrease
_DIAGONAL_SLACK = 30  # without a matrix, each further digit costs several passes


class Outcome(Enum):
    CONVERGED = auto()
    UNFINISHED = auto()
    SEPARATED = auto()


class Result(NamedTuple):
    theta: np.ndarray
    n_steps: int
    outcome: Outcome


def _add_scaled(target: np.ndarray, factor: float, values: np.ndarray) -> None:
    """Add to a C-ordered array without a temporary, which costs more than the sum when wide."""
    blas.daxpy(values.ravel(), target.reshape(-1), a=factor)


class Newton:
    def __init__(
        self, loss: LogLoss, start: np.ndarray | None, curvature: Curvature | None = None
    ) -> None:
        self.loss, self.curvature = loss, curvature or Curvature(loss)
        self.invert: Operator | None = None
        self.has_matrix = self.is_exact = False
        self.spent = 0.0  # passes since the approximation was built
        wide = self.curvature.data_share < _WIDE_SHARE and loss.design.sparse
        memory = _WIDE_MEMORY if wide else _MEMORY
        self.history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=memory)
        self.point = self._first_point(start)

    def _first_point(self, start: np.ndarray | None) -> Point:
        loss = self.loss
        plain, plain_value = loss.without_columns()
        n_sampled = loss.design.n_rows // _THINNING
        if start is None and n_sampled >= max(_LEAST_ROWS, _ROWS_PER_PARAMETER * loss.n_parameters):
            sample = loss.sample(n_sampled)
            if sample.class_totals().all():
                small = Newton(sample, None)
                found = small.minimise(_START_TOL, range(_QUASI_STEPS))
                if found.outcome is not Outcome.SEPARATED:
                    start, self.has_matrix = found.theta, small.has_matrix
                    self.invert = (
                        small.invert if small.is_exact else small._fresh_inverse(small.has_matrix)
                    )
        if start is not None and (point := loss.at(start)).value <= plain_value:
            return point
        self.invert, point = None, loss.at(plain)
        loss.design.checked(point.gradient)
        return point

    def _fresh_inverse(self, matrix: bool) -> Operator:
        build = self.curvature.matrix_inverse if matrix else self.curvature.diagonal_inverse
        return build(self.point)

    def _inverse(self, fast: bool) -> Operator:
        """Return the approximate inverse Hessian, rebuilt if that is due."""
        cost, self.is_exact = self.curvature.cost, False
        if self.invert is None:
            matrix = cost <= _CHEAP
        elif (self.curvature.exact and cost < _FREE) or (self.spent >= cost and not fast):
            matrix = True
        elif not self.has_matrix and not self.history and self.spent:
            matrix = False
        else:
            return self.invert
        self.invert = self._fresh_inverse(matrix)
        if matrix:
            self.has_matrix, self.is_exact, self.spent = True, self.curvature.exact, 0
            self.history.clear()
        return self.invert

    def _quasi_newton_step(self, invert: Operator) -> np.ndarray:
        """Nocedal's two-loop recursion."""
        step, shares = np.negative(self.point.gradient, order="C"), []
        for moved, turned, curvature in reversed(self.history):
            shares.append(np.vdot(moved, step) / curvature)
            _add_scaled(step, -shares[-1], turned)
        step = np.ascontiguousarray(invert(step))
        if self.history:
            _, turned, curvature = self.history[-1]
            step *= curvature / np.vdot(turned, invert(turned))
        for (moved, turned, curvature), share in zip(self.history, reversed(shares), strict=True):
            _add_scaled(step, share - np.vdot(turned, step) / curvature, moved)
        return step

    def _newton_step(self, invert: Operator, forcing: float) -> np.ndarray:
        product = partial(self.loss.hessian_product, self.point)
        step, n_products, _ = conjugate_gradients(
            product, invert, -self.point.gradient, forcing, _MAX_PRODUCTS
        )
        self.spent += n_products
        return step

    def minimise(self, tol: float, steps: Iterable[int]) -> Result:
        """Take a step for each of ``steps``, at most."""
        loss, n_steps, before, fast = self.loss, 0, np.inf, True
        for n_steps, _ in enumerate(steps, 1):
            point, invert = self.point, self._inverse(fast)
            quasi = self.is_exact or (n_steps <= _QUASI_STEPS and self.curvature.data_share > 2)
            step = self._quasi_newton_step(invert) if quasi else self._newton_step(invert, _FORCING)
            decrement = -np.vdot(point.gradient, step)
            if self._is_close(decrement, tol):
                return self._conclude(point.theta + step, n_steps)
            if (found := loss.search(point, step, decrement)) is None:
                break
            self.point, n_tried = found
            self.spent += n_tried**2
            self.curvature.adapt(n_tried)
            fast = n_tried == 1 and decrement < max(before / _FAST, _FAST * tol**2 * point.value)
            before = decrement
            self._remember(point, quasi)
            if not loss.l2 and self.point.value < min(tol, 0.5) * loss.least_weight():
                return Result(self.point.theta, n_steps, Outcome.SEPARATED)
            size = max(point.value, _NEGLIGIBLE * loss.design.total if loss.l2 else 0)
            if not quasi and decrement <= tol * size and self._is_level(tol):
                return self._conclude(self.point.theta, n_steps)
        return Result(self.point.theta, n_steps, Outcome.UNFINISHED)

    def _remember(self, last: Point, quasi: bool) -> None:
        if not quasi:
            self.history.clear()
            return
        moved, turned = self.point.theta - last.theta, self.point.gradient - last.gradient
        if (curvature := np.vdot(moved, turned)) > 0:
            self.history.append((moved, turned, curvature))

    def _is_close(self, decrement: float, tol: float) -> bool:
        if self.loss.is_below_resolution(self.point, decrement):
            return True
        if self.has_matrix:
            return decrement <= tol**2 * self.point.value
        # A diagonal cannot see a valley between correlated columns; the gradient shows it.
        return decrement <= _DIAGONAL_SLACK * tol**2 * self.point.value and self._is_level(tol)

    def _is_level(self, tol: float) -> bool:
        return np.abs(self.point.gradient).max() <= tol * self.loss.design.total

    def _conclude(self, theta: np.ndarray, n_steps: int) -> Result:
        """Without a penalty, tell a minimum from a slope that only flattens out.

        Along a direction that separates, the loss is a vanishing exponential, and Newton's steps
        keep a length of about one in the scores however small the decrement. At a true minimum they
        shrink to nothing.
        """
        loss = self.loss
        if loss.l2:
            return Result(theta, n_steps, Outcome.CONVERGED)
        self.point, self.curvature.damping = loss.at(theta), 0
        for _ in range(_PROBES):
            invert, gradient = self._fresh_inverse(self.has_matrix), self.point.gradient
            step = -invert(gradient)
            # Conjugate gradients would follow mere rounding far along collinear columns.
            if not loss.is_below_resolution(self.point, -np.vdot(gradient, step)):
                step = self._newton_step(invert, 1e-2)
            if loss.largest_margin(step) < _SETTLED_MARGIN:
                return Result(self.point.theta, n_steps, Outcome.CONVERGED)
            if (found := loss.search(self.point, step, -np.vdot(gradient, step))) is None:
                break
            self.point = found[0]
        return Result(self.point.theta, n_steps, Outcome.SEPARATED)
