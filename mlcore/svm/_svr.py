"""Kernel support vector regression."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import number
from mlcore._core.targets import check_targets
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.svm._base import KernelMachine
from mlcore.svm._solver import Problem


class SVR(RegressorMixin, KernelMachine):
    """Minimises |w|^2 / 2 + C sum(max(0, |error| - epsilon)) in a kernel's feature space.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors up to this are free. It is in the units of y, as are ``C`` and ``tol``.
    kernel, degree, gamma, coef0, tol, C, shrinking, cache_size, verbose, max_iter
        As in ``SVC``.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
        As in ``SVC``, for one decision.

    Examples
    --------
    >>> from mlcore.svm import SVR
    >>> SVR(kernel="linear", C=100).fit([[0], [1], [2]], [0, 1, 2]).predict([[3]]).round(2)
    array([2.8])
    """

    _rules = KernelMachine._rules | {"epsilon": number(0, math.inf, "[)")}

    def __init__(
        self,
        *,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the target y. A row's weight multiplies its C."""
        X = self._check_rows(X)
        y = check_targets(self, y, self.shape_fit_[0]).astype(np.float64)
        weights = check_sample_weight(sample_weight, len(y))
        live = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        bounds = self.C * (np.ones(len(y)) if weights is None else weights[live])
        level = np.partition(y[live], len(live) // 2)[len(live) // 2]
        problem = Problem(live, y[live] - level, -bounds, bounds, self.epsilon)
        [(support, found)] = self._solve(self._source(X, live), lambda _: problem, [None])
        self.n_iter_ = found.n_steps
        intercept = np.array([found.intercept + level])
        self._store(X, support, [len(support)], found.multipliers[None], intercept)
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the predicted target of each row."""
        X, dtype = self._check_queries(X)
        return np.concatenate(list(self._decisions(X)), dtype=dtype)[:, 0]
