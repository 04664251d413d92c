"""The elastic net along a decreasing sequence of penalties, each fit starting from the last."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import serial_blas
from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import (
    BOOLEAN,
    VERBOSE,
    instance_of,
    integer,
    is_integer,
    number,
    one_of,
)
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, RandomState, seed_of
from mlcore._core.targets import check_targets
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.linear_model._design import Design
from mlcore.linear_model._lasso_solver import LassoSolver, Solution, lasso_solver
from mlcore.linear_model._rules import NOT_NEGATIVE, SHARE, numbers

DESCENT_RULES = {
    "precompute": BOOLEAN | one_of("auto") | instance_of((np.ndarray, list), "a Gram matrix"),
    "max_iter": integer(1),
    "tol": NOT_NEGATIVE,
    "copy_X": BOOLEAN,
    "positive": BOOLEAN,
    "random_state": RANDOM_STATE,
    "selection": one_of("cyclic", "random"),
}
GRID_RULES = {"eps": number(0), "alphas": integer(1) | numbers(NOT_NEGATIVE), "verbose": VERBOSE}


@dataclass
class Fitter:
    """Solves in scikit-learn's units of alpha, and remembers the fits that ran out of sweeps."""

    settings: Any  # has the attributes that DESCENT_RULES name
    unfinished: list[float] = field(default_factory=list)

    def solver(self, design: Design, y: np.ndarray, path: bool = False) -> LassoSolver:
        settings = self.settings
        seed = seed_of(settings.random_state) if settings.selection == "random" else None
        return lasso_solver(design, y, settings.positive, seed, path)

    def solve(self, solver: LassoSolver, alpha: float, l1_ratio: float) -> Solution:
        strength, settings = float(alpha) * solver.design.total, self.settings
        l1, l2 = strength * float(l1_ratio), strength * (1 - float(l1_ratio))
        found = solver.solve(l1, l2, settings.tol, settings.max_iter)
        if not found.converged:
            self.unfinished.append(found.gap / solver.y_squared)
        return found

    def warn_if_unfinished(self) -> None:
        if self.unfinished:
            warnings.warn(
                f"Objective did not converge in max_iter={self.settings.max_iter} sweeps: the "
                f"relative duality gap is {max(self.unfinished):.2g}, and "
                f"tol={self.settings.tol:g}. Raise max_iter or alpha.",
                ConvergenceWarning,
                stacklevel=4,
            )


def alpha_grid(solver: LassoSolver, alphas: Any, eps: float, l1_ratio: float) -> np.ndarray:
    """Return the penalties, largest first. A count starts where the first coefficient appears."""
    if not is_integer(alphas):
        return np.sort(np.ravel(alphas).astype(np.float64))[::-1]
    if l1_ratio == 0:
        raise ValueError(
            "Automatic alpha grid generation is not supported for l1_ratio=0, where no penalty "
            "sets every coefficient to zero. Pass the alphas themselves."
        )
    largest = (solver.pulls if solver.positive else np.abs(solver.pulls)).max()
    if largest <= 0:
        return np.full(alphas, np.finfo(np.float64).resolution)
    return largest / (solver.design.total * l1_ratio) * eps ** np.linspace(0, 1, alphas)


def follow_path(
    fitter: Fitter, solver: LassoSolver, alphas: Iterable[float], l1_ratio: float
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Return a column of coefficients, a gap and a count of sweeps for each penalty."""
    found = [fitter.solve(solver, alpha, l1_ratio) for alpha in alphas]
    coefs, gaps, counts, _ = zip(*found, strict=True)
    return np.array(coefs).T, np.array(gaps) / solver.design.total, list(counts)


class ElasticNetPath(SimpleNamespace):
    """The arguments of ``enet_path``, which errors and the progress bar call by this name."""


def enet_path(
    X: MatrixLike,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: ArrayLike = 100,
    precompute: Any = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    selection: str = "cyclic",
    random_state: RandomState = None,
) -> tuple[Any, ...]:
    """Fit the elastic net, without an intercept, for a sequence of penalties.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    eps : float, default=1e-3
        The ratio of the smallest penalty to the largest, when ``alphas`` is a count.
    alphas : int or sequence of float, default=100
        The penalties, or how many to space geometrically from the one that leaves no coefficient.
    coef_init : array of shape (n_features,) or None, default=None
        Where the first fit starts.
    verbose : bool, default=False
        Whether to show a progress bar.
    return_n_iter : bool, default=False
        Whether to return each fit's number of sweeps too.
    Xy, check_input
        Shortcuts that are not needed: X'y and the checks come with the first pass over X.
    l1_ratio, precompute, copy_X, positive, sample_weight, tol, max_iter, selection, random_state
        As for ``ElasticNet``.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        Largest first.
    coefs : ndarray of shape (n_features, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with ``return_n_iter``.

    Examples
    --------
    >>> from mlcore.linear_model import enet_path
    >>> enet_path([[1], [-1]], [2, -2], alphas=[4, 2])[1].round(6)
    array([[0. , 0.5]])
    """
    alphas = 100 if alphas is None else alphas
    settings = ElasticNetPath(**locals())
    for name, rule in (DESCENT_RULES | GRID_RULES | {"l1_ratio": SHARE}).items():
        rule.check("enet_path", name, getattr(settings, name))
    X, fitter = check_matrix(X, finite=False), Fitter(settings)
    if np.ndim(y) == 2:
        raise ValueError("The path takes one target, as a 1-D y. Call it for each column of y.")
    y = check_targets(settings, y, X.shape[0])
    with serial_blas:
        design = Design(X, check_sample_weight(sample_weight, len(y)), False)
        solver = fitter.solver(design, y[design.live].astype(np.float64), path=True)
        grid = alpha_grid(solver, alphas, eps, l1_ratio)
        if coef_init is not None:
            solver.start_at(design.to_theta(coef_init, 0, 1)[:-1, 0])
        coefs, gaps, counts = follow_path(fitter, solver, progress(settings, grid, "fit"), l1_ratio)
        coefs = design.from_theta(np.vstack((coefs, np.zeros(len(grid)))))[0].T
    fitter.warn_if_unfinished()
    return (grid, coefs, gaps, counts) if return_n_iter else (grid, coefs, gaps)


def lasso_path(
    X: MatrixLike,
    y: ArrayLike,
    *,
    eps: float = 1e-3,
    alphas: ArrayLike = 100,
    precompute: Any = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Fit the lasso, without an intercept, for a sequence of penalties.

    This is ``enet_path`` with ``l1_ratio=1``: it takes the same arguments, and returns the
    penalties, a column of coefficients for each, and the duality gaps.

    Examples
    --------
    >>> from mlcore.linear_model import lasso_path
    >>> lasso_path([[1], [-1]], [2, -2], alphas=[2, 0.5])[1].round(6)
    array([[0. , 1.5]])
    """
    arguments = {name: value for name, value in locals().items() if name != "params"}
    return enet_path(**arguments, **params, l1_ratio=1)
