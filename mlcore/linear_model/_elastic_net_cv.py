"""The lasso and the elastic net with their penalties chosen by cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import BOOLEAN, CV, N_JOBS
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState
from mlcore._core.selection import GridEdgeWarning, warn_at_edge
from mlcore._core.typing import MatrixLike
from mlcore._kernels.linear import passes
from mlcore.linear_model._base import LinearRegressor
from mlcore.linear_model._design import Design, about
from mlcore.linear_model._folds import folds_of
from mlcore.linear_model._path import (
    DESCENT_RULES,
    GRID_RULES,
    Fitter,
    alpha_grid,
    enet_path,
    follow_path,
    lasso_path,
)
from mlcore.linear_model._rules import SHARE, numbers

_BLOCK_ROWS = 8192  # test rows whose predictions for a whole path are held at once


def _path_errors(test: Design, y: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return the weighted mean squared error of each column of theta."""
    total = np.zeros(theta.shape[1])
    for start in range(0, test.n_rows, _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, test.n_rows))
        part = test.subset(rows)
        squares = np.square(passes.scores(part.rows, theta) - y[rows])
        total += squares.sum(axis=1) if part.weights is None else squares @ part.weights
    return total / test.total


class _PathCV(LinearRegressor):
    _rules = DESCENT_RULES | GRID_RULES | {"fit_intercept": BOOLEAN, "cv": CV, "n_jobs": N_JOBS}
    alphas: Any
    eps: float
    cv: Any

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Follow a path in each fold, then fit all rows at the best. ``groups`` go to ``cv``."""
        fitter, ratios = Fitter(self), np.ravel(getattr(self, "l1_ratio", 1.0))
        with serial_blas:
            design, targets, y = self._training_data(X, y, sample_weight, several=False)
            centred, levels = design.centred_targets(targets)
            solver = fitter.solver(design, centred[0])
            grids = np.array([alpha_grid(solver, self.alphas, self.eps, ratio) for ratio in ratios])
            folds = progress(self, folds_of(self.cv, design, X, y, groups), "fold")
            errors = np.stack(
                [_fold_errors(fitter, design, centred, fold, ratios, grids) for fold in folds], -1
            )
            i, j = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
            found = fitter.solve(solver, float(grids[i, j]), float(ratios[i]))
            self._store(design, about(solver.means, found.coef[:, None], levels), True, True)
        self.alpha_, self.mse_path_ = float(grids[i, j]), np.squeeze(errors)
        self.alphas_ = grids if len(ratios) > 1 and np.ndim(self.alphas) == 0 else grids[0]
        self.dual_gap_, self.n_iter_ = found.gap / design.total, found.n_sweeps
        fitter.warn_if_unfinished()
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = float(ratios[i])
            warn_at_edge(self, "l1_ratio", ratios, self.l1_ratio_, (0, 1))
        if j == 0 and np.ndim(self.alphas) == 0 and grids[i, 0] > grids[i, -1]:
            warnings.warn(
                f"{type(self).__name__} chose alpha={self.alpha_:g}, the largest candidate, which "
                "sets every coefficient to zero: no column improves the cross-validated error.",
                GridEdgeWarning,
                stacklevel=3,
            )
        else:
            warn_at_edge(self, "alpha", grids[i], self.alpha_, (0, np.inf))
        return self


def _fold_errors(
    fitter: Fitter,
    design: Design,
    targets: np.ndarray,
    fold: tuple[np.ndarray, np.ndarray],
    ratios: np.ndarray,
    grids: np.ndarray,
) -> np.ndarray:
    train, test = map(design.subset, fold)
    centred, level = train.centred_targets(targets[:, fold[0]])
    solver = fitter.solver(train, centred[0], path=True)
    errors: list[np.ndarray] = []
    for ratio, grid in zip(ratios, grids, strict=True):
        if errors:
            solver.start_at(np.zeros(design.n_columns))
        coefs = follow_path(fitter, solver, grid.tolist(), ratio)[0]
        errors.append(_path_errors(test, targets[0, fold[1]], about(solver.means, coefs, level)))
    return np.array(errors)


class ElasticNetCV(_PathCV):
    """The elastic net with the penalty, and the L1 share, of least cross-validated error.

    A ``GridEdgeWarning`` says when the best is at an end of its grid.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default=0.5
        The candidates for the L1 share.
    eps : float, default=1e-3
        The ratio of the smallest penalty to the largest, when ``alphas`` is a count.
    alphas : int or sequence of float, default=100
        The penalties, or how many to space geometrically from the one that leaves no coefficient.
    cv : int, splitter, iterable or None, default=None
        The folds; None is five.
    verbose : bool, default=0
        Whether to show a progress bar.
    n_jobs : int or None, default=None
        The number of threads; None is all cores.
    fit_intercept, precompute, max_iter, tol, copy_X, positive, random_state, selection
        As for ``ElasticNet``.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), without axes of length one
    coef_, intercept_, dual_gap_, n_iter_
        Of the final fit, as for ``ElasticNet``.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from mlcore.linear_model import ElasticNetCV
    >>> X, y = make_regression(100, 30, n_informative=3, noise=10, random_state=0)
    >>> ElasticNetCV(l1_ratio=[0.5, 1]).fit(X, y).l1_ratio_
    1.0
    """

    _rules = _PathCV._rules | {"l1_ratio": SHARE | numbers(SHARE)}
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


class LassoCV(_PathCV):
    """The lasso with the penalty of least cross-validated error.

    This is ``ElasticNetCV`` with ``l1_ratio=1``, and has its other parameters and attributes.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from mlcore.linear_model import LassoCV
    >>> X, y = make_regression(100, 30, n_informative=3, noise=10, random_state=0)
    >>> int((abs(LassoCV().fit(X, y).coef_) > 5).sum())
    3
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
