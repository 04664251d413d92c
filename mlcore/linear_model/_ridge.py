"""Least squares, plain and with weight decay."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import MultiOutputMixin

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import BOOLEAN, N_JOBS, NONE, integer, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState
from mlcore._core.typing import MatrixLike
from mlcore.linear_model._base import LinearRegressor
from mlcore.linear_model._design import Design, about
from mlcore.linear_model._least_squares import choose_solver
from mlcore.linear_model._rules import NOT_NEGATIVE, numbers


class LinearRegression(MultiOutputMixin, LinearRegressor):
    """Ordinary least squares: minimises |y - Xw - b|^2, and |w| among equally good answers.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit b, or hold it at zero.
    copy_X : bool, default=True
        X is never changed, whichever this is.
    tol : float, default=1e-6
        The relative residual at which iteration stops, on a large sparse X.
    n_jobs : int or None, default=None
        The number of threads; None is all cores.
    positive : bool, default=False
        Whether to keep every coefficient at or above zero.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        The number of independent columns after centring. Only for a dense X without ``positive``.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        The singular values of the centred, weighted X, whenever there is a ``rank_``.

    Examples
    --------
    >>> from mlcore.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 1e9], [1, 3e9], [2, 2e9]], [2, 6, 7])
    >>> model.predict([[3, 1e9]]).round(6)
    array([8.])
    """

    _rules = {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "tol": NOT_NEGATIVE,
        "n_jobs": N_JOBS,
        "positive": BOOLEAN,
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target, or to each column of y."""
        design, targets, y = self._training_data(X, y, sample_weight)
        return self._fit_design(design, targets, y.ndim == 1, len(y))

    def _fit_design(self, design: Design, targets: np.ndarray, flat: bool, n_rows: int) -> Self:
        with serial_blas:
            targets, levels = design.centred_targets(targets)
            solver = choose_solver(design, targets, self.positive, self.tol)
            theta = about(solver.means, solver.solve(0, slice(None)), levels)
            self._store(design, theta, flat, flat)
        if design.sparse or self.positive:
            self.__dict__.pop("rank_", None)
            self.__dict__.pop("_root", None)
        else:
            self.rank_, self._root = solver.rank, (solver.root, min(n_rows, design.n_columns))
        return self

    @property
    def singular_(self) -> np.ndarray:
        """Found on first use, because that can take longer than the fit."""
        root, size = self._root
        values = np.sort(linalg.svdvals(root) if root.ndim == 2 else root)[::-1][: self.rank_]
        self._root = values, size
        return np.pad(values, (0, size - len(values))).astype(self.coef_.dtype)

    def __getstate__(self) -> dict[str, Any]:
        getattr(self, "singular_", None)  # replaces a square matrix by its singular values
        return super().__getstate__()


class Ridge(MultiOutputMixin, LinearRegressor):
    """Least squares with weight decay: minimises |y - Xw - b|^2 + alpha |w|^2.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
        The strength of the penalty.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    copy_X : bool, default=True
        X is never changed, whichever this is.
    max_iter : int or None, default=None
        The most steps of iteration, on a large sparse X.
    tol : float, default=1e-4
        The relative residual at which iteration stops.
    solver : str, default="auto"
        Any of scikit-learn's names. The answer is unique, so the method is chosen from the data.
    positive : bool, default=False
        Whether to keep every coefficient at or above zero.
    random_state : int, generator or None, default=None
        No method here draws random numbers.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : ndarray of shape (n_targets,) or None
        The steps of iteration. An exact solve gives None, or 1 if ``solver`` named an iteration.
    solver_ : str
        "sparse_cg" after iteration to ``tol``, and otherwise "cholesky".

    Examples
    --------
    >>> from mlcore.linear_model import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [0, 1, 2]).coef_.round(6)
    array([0.5])
    """

    _rules = {
        "alpha": NOT_NEGATIVE | numbers(NOT_NEGATIVE),
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "max_iter": NONE | integer(1),
        "tol": NOT_NEGATIVE,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
        "positive": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target, or to each column of y."""
        design, targets, y = self._training_data(X, y, sample_weight)
        return self._fit_design(design, targets, y.ndim == 1, len(y))

    def _fit_design(self, design: Design, targets: np.ndarray, flat: bool, n_rows: int) -> Self:
        with serial_blas:
            alphas = np.ravel(self.alpha)
            if len(alphas) not in (1, len(targets)):
                raise ValueError(
                    f"alpha has {len(alphas)} penalties, and y has {len(targets)} targets. "
                    "Give one number, or one for each target."
                )
            targets, levels = design.centred_targets(targets)
            solver = choose_solver(design, targets, self.positive, self.tol, self.max_iter)
            theta = about(solver.means, solver.solve_each(alphas), levels)
            self._store(design, theta, len(targets) == 1, flat)
        n_steps = solver.n_steps or [1] * len(targets) * (self.solver in ("lsqr", "sag", "saga"))
        self.n_iter_ = np.array(n_steps, np.int32) if n_steps else None
        self.solver_ = "sparse_cg" if solver.n_steps else "cholesky"
        return self

    def _path(self, X: Any, y: Any, weights: Any, alphas: list[float]) -> tuple[np.ndarray, ...]:
        """Return coefficients and an intercept for each alpha, from one pass over X."""
        self._check_parameters()
        design, targets, _ = self._training_data(X, y, weights)
        targets, levels = design.centred_targets(targets)
        solver = choose_solver(design, targets, self.positive, self.tol, self.max_iter)
        return design.from_theta(about(solver.means, solver.solve_path(alphas), levels))
