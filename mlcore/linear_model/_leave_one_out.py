"""Ridge's leave-one-out residuals, for many penalties, from one decomposition.

The fit is H y, with H = U diag(s^2 / (s^2 + alpha)) U' plus the intercept's part. Leaving row i out
divides its residual by 1 - H_ii. Both are summed from what the penalty holds back, so that they
keep their digits when the fit is nearly exact.
"""

from collections.abc import Iterator

import numpy as np

from mlcore._core.memory import empty_result
from mlcore._kernels.linear import passes
from mlcore.linear_model._algebra import TRUSTED
from mlcore.linear_model._design import about
from mlcore.linear_model._least_squares import TallSolver, WideSolver

_BLOCK_VALUES = 2**18


def leave_one_out_residuals(solver: TallSolver | WideSolver, alphas: np.ndarray) -> np.ndarray:
    """Return the residuals, by penalty, output and row, times the square roots of the weights."""
    design = solver.design
    weights = np.ones(design.n_rows) if design.weights is None else design.weights
    targets = solver.targets * np.sqrt(weights)
    blocks, squares, along = _left_vectors(solver, targets, alphas.min())
    held_back = alphas[:, None] / (squares + alphas[:, None])
    complete = len(squares) + design.intercept >= design.n_rows
    residuals = empty_result((len(alphas), *targets.shape), np.float64)
    for rows, vectors in blocks:
        shares = vectors**2
        errors, slack = (held_back[:, None] * along) @ vectors, held_back @ shares
        if not complete:
            errors += targets[:, rows] - along @ vectors
            unseen = 1 - design.intercept * weights[rows] / design.total - shares.sum(axis=0)
            slack += np.maximum(unseen, 1e-16)
        residuals[:, :, rows] = errors / slack[:, None]
    return residuals


def _left_vectors(
    solver: TallSolver | WideSolver, targets: np.ndarray, least_alpha: float
) -> tuple[Iterator[tuple[slice, np.ndarray]], np.ndarray, np.ndarray]:
    """Return U' by blocks of columns, the squared singular values, and the targets times U."""
    if isinstance(solver, WideSolver):
        squares, vectors = np.linalg.eigh(solver.kernel)
        if solver.design.sparse or squares[0] + least_alpha > TRUSTED * squares[-1]:
            size = len(squares) - solver.design.intercept
            squares, vectors = np.maximum(squares[:size], 0), vectors[:, :size]
            return iter([(slice(None), vectors.T)]), squares, targets @ vectors
        solver = solver.reduced[1]
    spectrum = solver.spectrum
    along = solver.gram.with_targets.T @ spectrum.basis
    return _blocks_of_scores(solver, spectrum.basis), spectrum.lengths**-2, along


def _blocks_of_scores(solver: TallSolver, basis: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    design, theta = solver.design, about(solver.means, basis)
    step = max(1024, _BLOCK_VALUES // (1 + basis.shape[1]))
    for start in range(0, design.n_rows, step):
        part = design.subset(np.arange(start, min(start + step, design.n_rows)))
        scores = passes.scores(part.rows, theta) if basis.size else np.zeros((0, part.n_rows))
        if part.weights is not None:
            scores *= np.sqrt(part.weights)
        yield slice(start, start + step), scores
