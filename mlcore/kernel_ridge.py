"""Ridge regression in a kernel's feature space."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from mlcore._core.blas import blas_for
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.memory import require_memory
from mlcore._core.parameters import Rule, number
from mlcore._core.targets import check_targets
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._redirect import missing_attribute
from mlcore.linear_model._algebra import conjugate_gradients
from mlcore.metrics._kernel_model import KernelModel

__all__ = ["KernelRidge"]
__getattr__ = missing_attribute(__name__)

_PENALTY = number(0, math.inf, "[)")
_PENALTIES = Rule(
    lambda value: np.ndim(value) == 1 and all(map(_PENALTY.accepts, np.asarray(value).tolist())),
    "one such number for each target",
)

_ROWS_PER_STEP, _LEAST_STEPS = 60, 80  # what iteration may spend, and the least that could suffice
_EXACT = 1e-11  # a residual, as a share of the targets


def _iterated(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """Return an exact solution, if conjugate gradients reach one in half the time of factoring."""
    n_steps = len(matrix) // _ROWS_PER_STEP // targets.shape[1]
    if n_steps < _LEAST_STEPS:
        return None
    product, found = partial(scipy.linalg.blas.dsymv, 1, matrix), []
    for y in targets.T:
        found.append(conjugate_gradients(product, np.copy, y, _EXACT / 10, n_steps)[0])
        if not np.linalg.norm(product(found[-1]) - y) <= _EXACT * np.linalg.norm(y):
            return None
    return np.column_stack(found)


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelModel):
    """Minimises |y - f(X)|^2 + alpha |f|^2 over f(x) = sum(dual_coef_ * k(x, X_fit_)).

    There is no intercept. Memory grows with the square of the rows; for many, use ``Nystroem``
    followed by ``Ridge``.

    Parameters
    ----------
    alpha : float or array of one per target, default=1
        The penalty.
    kernel : str or callable, default="linear"
        A kernel of ``pairwise_kernels``, "precomputed", or a function of two rows.
    gamma, degree, coef0
        For the named kernels that take them.
    kernel_params : dict, default=None
        Arguments of a callable kernel.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (rows,) or (rows, targets)
    X_fit_ : the training rows

    Examples
    --------
    >>> from mlcore.kernel_ridge import KernelRidge
    >>> KernelRidge(1e-6, kernel="rbf").fit([[0], [1], [2]], [0, 1, 4]).predict([[2]]).round(3)
    array([4.])
    """

    _rules = KernelModel._rules | {"alpha": _PENALTY | _PENALTIES}

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target or several."""
        self.X_fit_ = X = check_training(self, X, copy=True)
        n = X.shape[0]
        y = check_targets(self, y, n, several=True)
        weights = check_sample_weight(sample_weight, n)
        roots = np.ones((n, 1)) if weights is None else np.sqrt(weights)[:, None]
        targets = roots * y.reshape(n, -1)
        alphas = np.asarray(self.alpha, np.float64).ravel()
        if len(alphas) not in (1, targets.shape[1]):
            raise ValueError(f"alpha has {len(alphas)} values, for {targets.shape[1]} targets.")
        alphas = np.broadcast_to(alphas, targets.shape[1])
        self._coef = None
        if self.kernel == "linear" and isinstance(X, np.ndarray):
            self._coef, dual = _solve_linear(roots * X, targets, alphas)
        else:
            require_memory(8.0 * n * n, f"The kernel matrix of {n:,} rows", "Use Nystroem.")
            dual = np.empty_like(targets)
            for alpha in np.unique(alphas):
                chosen = alphas == alpha
                with blas_for(n):
                    dual[:, chosen] = self._solve(X, weights, targets[:, chosen], alpha)
        self.dual_coef_ = (roots * dual).reshape(y.shape)
        return self

    def _solve(
        self, X: Matrix, weights: np.ndarray | None, targets: np.ndarray, alpha: float
    ) -> np.ndarray:
        def system() -> np.ndarray:
            matrix = self._kernel_matrix(X)
            if weights is not None:
                matrix *= np.sqrt(weights)
                matrix *= np.sqrt(weights)[:, None]
            matrix.flat[:: len(matrix) + 1] += alpha
            return matrix.T  # in Fortran order, so that LAPACK works in place

        matrix = system()
        if alpha and (found := _iterated(matrix, targets)) is not None:
            return found
        factor, failed = scipy.linalg.lapack.dpotrf(matrix, 1, clean=0, overwrite_a=1)
        pivots = factor.diagonal()
        if not failed and pivots.min() > 1e-7 * pivots.max():
            return scipy.linalg.lapack.dpotrs(factor, targets, 1)[0]
        del matrix, factor, pivots  # singular or indefinite: take the least-norm solution
        return scipy.linalg.lstsq(system(), targets, len(targets) * 1e-16, overwrite_a=True)[0]

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the predicted target, or targets, of each row."""
        X = check_query(self, X)
        if self._coef is not None:
            predicted = (X @ self._coef).astype(X.dtype, copy=False)
        else:
            weights = self.dual_coef_.reshape(len(self.dual_coef_), -1)
            predicted = self._kernel_product(X, self.X_fit_, slice(None), weights)
        return predicted.reshape(-1, *self.dual_coef_.shape[1:])


def _solve_linear(
    X: np.ndarray, targets: np.ndarray, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the primal and dual solutions by an SVD: X X' would lose small columns and alpha."""
    U, s, Vt = scipy.linalg.svd(X, full_matrices=False, overwrite_a=True, check_finite=False)
    s = np.where(s > 1e-15 * s[0], s, 0)[:, None]
    seen = U.T @ targets
    dual = np.divide(seen, s * s + alphas, out=np.zeros_like(seen), where=s + alphas > 0)
    unseen = (targets - U @ seen) * np.divide(1, alphas, out=0 * alphas, where=alphas > 0)
    return Vt.T @ (s * dual), U @ dual + unseen * (len(X) > len(s))
