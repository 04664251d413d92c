"""Minimise the logistic objective with an L1 term (Lee, Sun and Saunders's proximal Newton).

Each step solves a lasso on the loss's quadratic model by coordinate descent: on the Hessian if that
is cheap, and otherwise on a working set of columns. The fit stops when a step that could move any
coefficient promises too little.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import scipy.sparse as sp

from mlcore._kernels.common.loss_arrays import loss_terms
from mlcore._kernels.linear import passes
from mlcore._kernels.linear.coordinate import ColumnDescent, GramDescent
from mlcore.linear_model._curvature import Curvature
from mlcore.linear_model._descent import ColumnStore, descend_with_exact_steps, newcomers
from mlcore.linear_model._log_loss import LogLoss, Point
from mlcore.linear_model._newton import Outcome, Result

_HESSIAN_PASSES = 15  # what a Hessian may cost
# A model is solved until a sweep gains this share of what the first did; or for this many sweeps.
_GRAM_SHRINKAGE, _GRAM_SWEEPS = 1e-12, 300
_COLUMN_SHRINKAGE, _COLUMN_SWEEPS = 1e-3, 60
# A set gets its own Hessian after this many sweeps in vain for each coordinate, up to this size.
_HESSIAN_PRICE, _SET_VALUES = 0.5, 2**24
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


def _solve_on_hessian(descent: GramDescent) -> None:
    descend_with_exact_steps(descent, partial(descent.reduce, _GRAM_SHRINKAGE), _GRAM_SWEEPS)


def _set_hessian(
    values: np.ndarray, outputs: np.ndarray, curvatures: np.ndarray, shares: np.ndarray | None
) -> np.ndarray:
    """Return the loss's Hessian in some coordinates, from their columns and the rows' terms."""
    weighted = values * curvatures[outputs]
    hessian = (weighted @ values.T) * (outputs[:, None] == outputs)
    return hessian if shares is None else hessian - weighted @ (values * shares[outputs]).T


class ProximalNewton:
    def __init__(self, loss: LogLoss, start: np.ndarray | None) -> None:
        self.loss, self.curvature, design = loss, Curvature(loss), loss.design
        plain, plain_value = loss.without_columns()
        self.point = loss.at(plain if start is None else start)
        design.checked(self.point.gradient)
        if start is not None and self.point.value > plain_value:
            self.point = loss.at(plain)
        self.on_hessian = self.curvature.joint and self.curvature.cost <= _HESSIAN_PASSES
        self.sweeps_in_vain = 0  # spent on models that were left unsolved
        if self.on_hessian:
            return
        if design.sparse:
            ones = sp.csc_array(np.ones((design.n_rows, 1)))
            self.by_column = sp.hstack((design.sparse_rows().tocsc(), ones), format="csc")
        else:
            self.store = ColumnStore(design, np.zeros(design.n_columns))

    def minimise(self, tol: float, steps: Iterable[int]) -> Result:
        """Take a step for each of ``steps``, at most."""
        loss, n_steps = self.loss, 0
        for n_steps, _ in enumerate(steps, 1):
            point = self.point
            aim, complete = (
                (self._on_hessian(point), True) if self.on_hessian else self._on_set(point)
            )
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

    def _on_hessian(self, point: Point) -> np.ndarray:
        hessian = self.curvature.matrices(point)[0]
        descent = GramDescent(hessian, point.gradient.ravel(), 0, point.theta.ravel())
        descent.l1[: -self.loss.n_outputs] = self.loss.l1
        _solve_on_hessian(descent)
        return descent.w.reshape(point.theta.shape).copy()

    def _on_set(self, point: Point) -> tuple[np.ndarray, bool]:
        """Return the model's minimum on a working set, and whether that set was complete."""
        loss, design, theta = self.loss, self.loss.design, point.theta.ravel()
        terms, curvatures = self._row_terms(point)
        diagonal = design.checked(passes.power_sums(design.rows, curvatures, 2)[1]).ravel()
        chosen = theta != 0
        chosen[-loss.n_outputs :] = design.intercept
        pulls, lengths = np.abs(point.gradient.ravel()), np.sqrt(diagonal)
        new, complete = newcomers(pulls, loss.l1, lengths, ~chosen, int(chosen.sum()))
        chosen[new] = True
        places, aim = np.flatnonzero(chosen), np.zeros_like(point.theta)
        if not len(places):
            return aim, True
        columns, outputs = (part.astype(np.int32) for part in np.divmod(places, loss.n_outputs))
        if design.sparse:
            source, lines = self.by_column, columns
        else:
            self.store.add(np.unique(columns).astype(np.intp))
            source, lines = self.store.values, self.store.places[columns]
        penalised = columns < design.n_columns
        descent: GramDescent | ColumnDescent
        if (
            _HESSIAN_PRICE * len(places) < self.sweeps_in_vain
            and len(places) * max(len(places), design.n_rows) <= _SET_VALUES
        ):
            values = source[:, lines].T.toarray() if design.sparse else source[lines]
            hessian = _set_hessian(values, outputs, *terms[1:]) + np.diag(loss.l2 * penalised)
            descent = GramDescent(hessian, point.gradient.ravel()[places], 0, theta[places])
            descent.l1[penalised] = loss.l1
            _solve_on_hessian(descent)
        else:
            coordinates = source, lines, outputs, np.zeros(len(places)), diagonal[places]
            descent = ColumnDescent(coordinates, terms, 0, theta[places])
            descent.l1[penalised], descent.l2[penalised] = loss.l1, loss.l2
            n_sweeps, _, finished = descent.reduce(_COLUMN_SHRINKAGE, _COLUMN_SWEEPS)
            self.sweeps_in_vain += 0 if finished else n_sweeps
        aim.ravel()[places] = descent.w
        return aim, complete

    def _row_terms(
        self, point: Point
    ) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]:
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
