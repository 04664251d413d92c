"""The singular value decomposition of a tall design, accurate whatever the columns' units.

Rank is judged on columns scaled to one length, so a column is never lost for being small. The
minimum norm, and the ridge penalty, are then taken in the caller's units.
"""

import numpy as np
from scipy import linalg

from mlcore._kernels.linear import passes
from mlcore.linear_model._algebra import TRUSTED
from mlcore.linear_model._design import Design, Gram, about

# What our own float64 arithmetic may leave of a zero singular value, as a share of the largest.
ARITHMETIC_NOISE = 3e-14
_GRADED = 1e3  # rows that differ more in size need the slower SVD, which keeps small ones' digits
_BLOCK_VALUES = 2**18


def triangular_factor(
    design: Design, means: np.ndarray, targets: np.ndarray | None = None
) -> np.ndarray:
    """Return R of the QR factorisation of the weighted columns, then targets, a block at a time."""
    width = design.n_columns + (0 if targets is None else len(targets))
    factor, step = np.zeros((0, width)), max(2 * width, _BLOCK_VALUES // width)
    for start in range(0, design.n_rows, step):
        rows = slice(start, start + step)
        block = design.block(rows, means)
        if targets is not None:
            block = np.hstack((block, targets[:, rows].T))
        if design.weights is not None:
            block *= np.sqrt(design.weights[rows])[:, None]
        factor = linalg.qr(np.vstack((factor, block)), mode="r", check_finite=False)[0][:width]
    return factor


class Spectrum:
    """A ``basis`` of orthogonal coefficient vectors, whose scores are orthonormal.

    Their ``lengths`` are the reciprocals of the singular values.
    """

    def __init__(self, design: Design, gram: Gram) -> None:
        varying = np.flatnonzero(gram.matrix.diagonal())
        self.basis = np.zeros((design.n_columns, 0))
        if len(varying):
            scale = np.sqrt(gram.matrix.diagonal()[varying])
            values, vectors, null = _scaled_directions(design, gram, varying, scale)
            basis = vectors[:, ~null] / values[~null] / scale[:, None]
            if null.any():
                doubt = 10 * max(values[null].max(), 1e-15 * values.max()) / values[~null].min()
                idle = _idle_directions(vectors[:, null], scale, min(doubt, 1e-4))
                for _ in range(2):
                    basis -= idle @ (idle.T @ basis)
            sizes = np.abs(basis).max(axis=1)
            driver = "gesvd" if sizes.max() > _GRADED * sizes.min() else "gesdd"
            turn = linalg.svd(basis[np.argsort(-sizes)], False, lapack_driver=driver)[2]
            self.basis = np.zeros((design.n_columns, basis.shape[1]))
            self.basis[varying] = basis @ turn.T
        self.lengths = np.linalg.norm(self.basis, axis=0)

    def solve(self, right: np.ndarray, alpha: float) -> np.ndarray:
        """Apply the pseudo-inverse of the Gram matrix plus ``alpha``."""
        return self.basis @ (self.basis.T @ right / (1 + alpha * self.lengths**2)[:, None])


def _scaled_directions(
    design: Design, gram: Gram, varying: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scaled columns' singular values and vectors, and which of them are only noise."""
    offsets = design.offsets(gram.means)[varying] / scale
    rounding = np.finfo(design.dtype).eps * np.hypot(1, offsets)

    def is_noise(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        noise = ARITHMETIC_NOISE * values.max() + np.linalg.norm(vectors.T * rounding, axis=1)
        return (values <= noise) & (values**2 < TRUSTED * values.max() ** 2)

    squares, vectors = np.linalg.eigh(gram.matrix[varying][:, varying] / scale / scale[:, None])
    doubtful, values = squares < TRUSTED * squares[-1], np.sqrt(np.abs(squares))
    if doubtful.any():  # the Gram matrix cannot tell these from zero, but the rows can
        trials = np.zeros((design.n_columns, doubtful.sum()))
        trials[varying] = vectors[:, doubtful] / scale[:, None]
        scores = passes.scores(design.rows, about(gram.means, trials))
        values[doubtful] = np.sqrt([design.squared_norm(row) for row in scores])
    if is_noise(values, vectors)[doubtful].all():
        return values, vectors, doubtful
    _, found, turn = linalg.svd(triangular_factor(design, gram.means)[:, varying] / scale)
    values = np.pad(found, (0, len(turn) - len(found)))
    return values, turn.T, is_noise(values, turn.T)


def _idle_directions(null: np.ndarray, scale: np.ndarray, doubt: float) -> np.ndarray:
    """Return an orthonormal basis, in the caller's units, of the scaled ``null`` vectors.

    Going back to units would magnify their rounding in small columns. In echelon form each vector
    holds one dependence, and the entries of the columns outside it can be set to exactly zero.
    """
    pivots = linalg.qr(null.T, mode="r", pivoting=True)[1][: null.shape[1]]
    echelon = np.linalg.solve(null[pivots].T, null.T).T
    echelon[np.abs(echelon) < doubt * np.linalg.norm(echelon, axis=0)] = 0
    return graded_qr(echelon / scale[:, None])[0]


def graded_qr(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Q and Q' matrix. Sorting and pivoting keep small rows accurate beside large ones."""
    order = np.argsort(-np.abs(matrix).max(axis=1))
    basis, factor, pivots = linalg.qr(matrix[order], mode="economic", pivoting=True)
    return basis[np.argsort(order)], factor[:, np.argsort(pivots)]
