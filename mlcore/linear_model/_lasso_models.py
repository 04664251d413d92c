"""Minimise a loss's quadratic model plus an L1 term: the inner step of proximal Newton methods.

``theta`` has a column for each output, and its last row, the intercepts, is not penalised.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from mlcore._core.typing import Matrix
from mlcore._kernels.linear import passes
from mlcore._kernels.linear.coordinate import ColumnDescent, GramDescent
from mlcore.linear_model._descent import ColumnStore, descend_with_exact_steps, newcomers
from mlcore.linear_model._design import Design

#: The rows' slopes, curvatures and softmax probabilities, as ``ColumnDescent`` takes them.
RowTerms = tuple[np.ndarray, np.ndarray, np.ndarray | None]

# A model is solved until a sweep gains this share of what the first did; or for this many sweeps.
_GRAM_SHRINKAGE, _GRAM_SWEEPS = 1e-12, 300
_COLUMN_SHRINKAGE, _COLUMN_SWEEPS = 1e-3, 60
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
        if design.sparse:
            ones = sp.csc_array(np.ones((design.n_rows, 1)))
            self._by_column = sp.hstack((design.sparse_rows().tocsc(), ones), format="csc")
        else:
            self._store = ColumnStore(design, np.zeros(design.n_columns))

    def _columns(self, columns: np.ndarray) -> tuple[Matrix, np.ndarray]:
        if self.design.sparse:
            return self._by_column, columns
        self._store.add(np.unique(columns).astype(np.intp))
        return self._store.values, self._store.places[columns]

    def minimum(
        self, theta: np.ndarray, gradient: np.ndarray, terms: RowTerms, curvatures: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """Return the minimum on a working set, and whether that set was complete.

        ``curvatures`` are the diagonals of the rows' Hessians.
        """
        design, n_outputs, aim = self.design, theta.shape[1], np.zeros_like(theta)
        theta, gradient = theta.ravel(), gradient.ravel()
        diagonal = design.checked(passes.power_sums(design.rows, curvatures, 2)[1]).ravel()
        chosen = theta != 0
        chosen[-n_outputs:] = design.intercept
        pulls, lengths = np.abs(gradient), np.sqrt(diagonal)
        new, complete = newcomers(pulls, self.l1, lengths, ~chosen, int(chosen.sum()))
        chosen[new] = True
        places = np.flatnonzero(chosen)
        if not len(places):
            return aim, True
        columns, outputs = (part.astype(np.int32) for part in np.divmod(places, n_outputs))
        source, lines = self._columns(columns)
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
            coordinates = source, lines, outputs, np.zeros(len(places)), diagonal[places]
            descent = ColumnDescent(coordinates, terms, 0, theta[places])
            descent.l1[penalised], descent.l2[penalised] = self.l1, self.l2
            n_sweeps, _, finished = descent.reduce(_COLUMN_SHRINKAGE, _COLUMN_SWEEPS)
            self.sweeps_in_vain += 0 if finished else n_sweeps
        aim.ravel()[places] = descent.w
        return aim, complete
