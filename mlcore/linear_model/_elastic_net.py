"""The lasso and the elastic net."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import BOOLEAN
from mlcore._core.randomness import RandomState
from mlcore._core.typing import MatrixLike, Sparse
from mlcore.linear_model._base import LinearRegressor
from mlcore.linear_model._design import about
from mlcore.linear_model._path import DESCENT_RULES, Fitter, enet_path, lasso_path
from mlcore.linear_model._rules import NOT_NEGATIVE, SHARE


class ElasticNet(MultiOutputMixin, LinearRegressor):
    """Least squares with L1 and L2 penalties.

    Minimises |y - Xw - b|^2 / (2 n) + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2).

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    l1_ratio : float, default=0.5
        The L1 share of it.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    precompute : bool, "auto" or array, default=False
        A hint. Products of columns are formed wherever they pay.
    max_iter : int, default=1000
        The most sweeps of coordinate descent.
    copy_X : bool, default=True
        X is never changed, whichever this is.
    tol : float, default=1e-4
        The fit stops when the duality gap is below ``tol`` times the variance of y.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    positive : bool, default=False
        Whether to keep every coefficient at or above zero.
    random_state : int, generator or None, default=None
        Seeds ``selection="random"``.
    selection : {"cyclic", "random"}, default="cyclic"
        The order of the coordinates in a sweep.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    dual_gap_ : float or ndarray of shape (n_targets,)
        A bound on how far the objective is above its minimum.
    n_iter_ : int or list of int

    Examples
    --------
    >>> from mlcore.linear_model import ElasticNet
    >>> ElasticNet(alpha=2).fit([[1], [-1]], [2, -2]).coef_.round(6)
    array([0.5])
    """

    _rules = DESCENT_RULES | {
        "alpha": NOT_NEGATIVE,
        "l1_ratio": SHARE,
        "fit_intercept": BOOLEAN,
        "warm_start": BOOLEAN,
    }
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit to one target, or to each column of y. The input is always checked."""
        fitter, found, start = Fitter(self), [], None
        with serial_blas:
            design, targets, y = self._training_data(X, y, sample_weight)
            targets, levels = design.centred_targets(targets)
            if self.warm_start and hasattr(self, "coef_"):
                start = design.to_theta(self.coef_, 0, len(targets))[:-1]
            for k, target in enumerate(targets):
                solver = fitter.solver(design, target)
                if start is not None:
                    solver.start_at(start[:, k])
                found.append(fitter.solve(solver, self.alpha, self.l1_ratio))
            coefs, gaps, counts, _ = zip(*found, strict=True)
            theta = about(solver.means, np.array(coefs).T, levels)
            self._store(design, theta, len(targets) == 1, y.ndim == 1)
        self.dual_gap_ = (gaps[0] if len(gaps) == 1 else np.array(gaps)) / design.total
        self.n_iter_ = counts[0] if len(counts) == 1 else list(counts)
        fitter.warn_if_unfinished()
        return self

    def _path(self, X: Any, y: Any, weights: Any, alphas: list[float]) -> tuple[np.ndarray, ...]:
        """Return coefficients and an intercept for each rising alpha; each starts from the next."""
        self._check_parameters()
        fitter, (design, targets, _) = Fitter(self), self._training_data(X, y, weights)
        [target], levels = design.centred_targets(targets)
        solver = fitter.solver(design, target, path=True)
        coefs = [fitter.solve(solver, alpha, self.l1_ratio).coef.copy() for alpha in alphas[::-1]]
        fitter.warn_if_unfinished()
        return design.from_theta(about(solver.means, np.array(coefs[::-1]).T, levels))

    @property
    def sparse_coef_(self) -> Sparse:
        """``coef_`` as a CSR matrix."""
        return sp.csr_matrix(self.coef_)


class Lasso(ElasticNet):
    """Least squares with an L1 penalty: minimises |y - Xw - b|^2 / (2 n) + alpha |w|_1.

    This is ``ElasticNet`` with ``l1_ratio=1``, and has its other parameters and its attributes.

    Examples
    --------
    >>> from mlcore.linear_model import Lasso
    >>> Lasso(alpha=0.5).fit([[1, 0.1], [-1, 0.1], [1, -0.1], [-1, -0.1]], [2, -2, 2, -2]).coef_
    array([1.5, 0. ])
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha=alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            l1_ratio=1.0,
        )
