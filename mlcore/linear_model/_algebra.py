"""Two solvers of a positive definite system: by a scaled Cholesky factor, and by iteration."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from mlcore._kernels.linear.gram import unit_diagonal

Operator = Callable[[np.ndarray], np.ndarray]

#: Below this reciprocal condition number a Cholesky factor is no basis even for refinement.
TRUSTED = 1e-10
#: Above this one, it keeps 11 digits without any.
ACCURATE = 1e-5


class Cholesky:
    """The factor of ``matrix + ridge * I``, scaled to a unit diagonal so that units don't matter.

    A row of zeros is solved as zero. With ``mend``, a matrix that is singular to rounding has its
    diagonal raised until it can be factored.
    """

    def __init__(self, matrix: np.ndarray, ridge: float = 0, mend: bool = False) -> None:
        self._scaled, self.scale, self._inverse = unit_diagonal(matrix, ridge)
        for jitter in (1e-13, 1e-10, 1e-6, 1e-2, len(matrix)) if mend else (0,):
            self._scaled.ravel()[:: len(matrix) + 1] = 1 + jitter
            self.upper, self._failed = lapack.dpotrf(self._scaled.T)
            if not self._failed:
                break

    def reciprocal_condition(self) -> float:
        """Return an estimate of it, which is 0 if the factorisation failed."""
        if self._failed:
            return 0
        return lapack.dpocon(self.upper, lapack.dlange("1", self._scaled.T))[0]

    def solve(self, right: np.ndarray) -> np.ndarray:
        """Return the solution for a vector, or for each column of a matrix."""
        inverse = self._inverse if right.ndim == 1 else self._inverse[:, None]
        return lapack.dpotrs(self.upper, right * inverse)[0] * inverse


def conjugate_gradients(
    product: Operator, precondition: Operator, right: np.ndarray, reduction: float, max_steps: int
) -> tuple[np.ndarray, int, bool]:
    """Solve ``product(x) = right``, until the preconditioned residual has shrunk by ``reduction``.

    Return x, the number of products, and whether the reduction was reached.
    """
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = np.vdot(residual, direction)
    goal = reduction**2 * size
    for step in range(max_steps):
        if size <= goal:
            return solution, step, True
        image = product(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:  # nothing is left but rounding
            return solution if step else direction, step + 1, True
        image *= size / curvature
        residual -= image
        solution += np.multiply(direction, size / curvature, out=image)
        preconditioned = precondition(residual)
        size, before = np.vdot(residual, preconditioned), size
        direction *= size / before
        direction += preconditioned
    return solution, max_steps, size <= goal
