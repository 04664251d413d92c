"""Minimise a loss's quadratic model plus an L1 term: the inner step of proximal Newton methods.

``theta`` has a column for each output, and its last row, the intercepts, is not penalised.
"""

from functools import partial

import numpy as np

from mlcore._kernels.linear import passes
from mlcore._kernels.linear.coordinate import ColumnDescent, GramDescent
from mlcore.linear_model._columns import DenseStore, SparseStore
from mlcore.linear_model._descent import descend_with_exact_steps, newcomers
from mlcore.linear_model._design import ROUNDED_AWAY, Design

#: The rows' slopes, curvatures and softmax probabilities, as ``ColumnDescent`` takes them.
RowTerms = tuple[np.ndarray, np.ndarray, np.ndarray | None]

# A model is solved until a sweep gains this share of what the first did; or for this many sweeps.
_GRAM_SHRINKAGE, _GRAM_SWEEPS = 1e-12, 300
_COLUMN_SHRINKAGE, _COLUMN_SWEEPS = 1e-2, 60
# A set gets its own Hessian after this many sweeps in vain for each coordinate, up to this size.
_HESSIAN_PRICE, _SET_VALUES = 0.5, 2**24


def _solve(descent: GramDescent) -> None:
    descend_with_exact_steps(descent, partial(descent.reduce, _GRAM_SHRINKAGE), _GRAM_SWEEPS)


def minimum_on_hessian(
    theta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, l1: float
) -> np.ndarray:
    """Return the minimum of the model that has this gradient and Hessian at theta."""
    descent = GramDescent(hessian, gradient.ravel(), 0, theta.ravel())
    descent.l1[: -theta.shape[1]] = l1
    _solve(descent)
    return descent.w.reshape(theta.shape).copy()


def _set_hessian(
    values: np.ndarray, outputs: np.ndarray, curvatures: np.ndarray, shares: np.ndarray | None
) -> np.ndarray:
    """Return the loss's Hessian in some coordinates, from their columns and the rows' terms."""
    weighted = values * curvatures[outputs]
    hessian = (weighted @ values.T) * (outputs[:, None] == outputs)
    return hessian if shares is None else hessian - weighted @ (values * shares[outputs]).T


class WorkingSets:
    """Solves the models of a design whose whole Hessian is too dear, on the likeliest columns."""

    def __init__(self, design: Design, l1: float, l2: float) -> None:
        self.design, self.l1, self.l2 = design, l1, l2
        self.sweeps_in_vain = 0  # spent on models that were left unsolved
        means = np.zeros(design.n_columns)
        self._store = SparseStore(design) if design.sparse else DenseStore(design, means)

    def minimum(
        self, theta: np.ndarray, gradient: np.ndarray, terms: RowTerms, curvatures: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """Return the minimum on a working set, and whether that set was complete.

        ``curvatures`` are the diagonals of the rows' Hessians.
        """
        design, n_outputs, aim = self.design, theta.shape[1], np.zeros_like(theta)
        theta, gradient = theta.ravel(), gradient.ravel()
        firsts, diagonal = design.checked(passes.power_sums(design.rows, curvatures, 2))
        firsts, diagonal = firsts.ravel(), diagonal.ravel()
        chosen = theta != 0
        chosen[-n_outputs:] = design.intercept
        pulls, lengths = np.abs(gradient), np.sqrt(diagonal)
        new, complete = newcomers(pulls, self.l1, lengths, ~chosen, int(chosen.sum()))
        chosen[new] = True
        places = np.flatnonzero(chosen)
        if not len(places):
            return aim, True
        columns, outputs = (part.astype(np.int32) for part in np.divmod(places, n_outputs))
        lines = self._store.lines_of(columns)
        source = self._store.values
        penalised = columns < design.n_columns
        descent: GramDescent | ColumnDescent
        if (
            _HESSIAN_PRICE * len(places) < self.sweeps_in_vain
            and len(places) * max(len(places), design.n_rows) <= _SET_VALUES
        ):
            values = (
                source[lines] if isinstance(source, np.ndarray) else source[:, lines].T.toarray()
            )
            hessian = _set_hessian(values, outputs, *terms[1:]) + np.diag(self.l2 * penalised)
            descent = GramDescent(hessian, gradient[places], 0, theta[places])
            descent.l1[penalised] = self.l1
            _solve(descent)
        else:
            means, squares = np.zeros(len(places)), diagonal[places]
            if centred := design.intercept and n_outputs == 1 and len(places) > 1:
                # Columns less their means do not pull against the intercept, which is solved apart.
                level, means = gradient[-1] / firsts[-1], firsts[places] / firsts[-1]
                squares = np.maximum(squares - means * firsts[places], ROUNDED_AWAY * squares)
                terms = terms[0] - level * terms[1], terms[1], None
                lines, penalised, places = lines[:-1], penalised[:-1], places[:-1]
                outputs, means, squares = outputs[:-1], means[:-1], squares[:-1]
            descent = ColumnDescent(
                (source, lines, outputs, means, squares), terms, 0, theta[places]
            )
            descent.l1[penalised], descent.l2[penalised] = self.l1, self.l2
            n_sweeps, _, finished = descent.reduce(_COLUMN_SHRINKAGE, _COLUMN_SWEEPS)
            self.sweeps_in_vain += 0 if finished else n_sweeps
            if centred:
                aim[-1] = theta[-1] - level - means @ (descent.w - theta[places])
        aim.ravel()[places] = descent.w
        return aim, complete
