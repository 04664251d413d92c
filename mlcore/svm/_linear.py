"""Linear support vector machines, for large and sparse data."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import (
    BOOLEAN,
    VERBOSE,
    InvalidParameterError,
    integer,
    number,
    one_of,
)
from mlcore._core.randomness import RANDOM_STATE, RandomState, seed_of
from mlcore._core.targets import check_targets
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, check_sample_weight, with_class_weights
from mlcore.linear_model._base import LinearClassifier, LinearModel, LinearRegressor
from mlcore.linear_model._design import Design
from mlcore.svm._linear_dual import DualSolver
from mlcore.svm._linear_primal import PrimalSolver, has_hessian
from mlcore.svm._linear_problem import Fitted, Intervals, LinearProblem
from mlcore.svm._workers import solve_all

_DUAL_EPOCHS = 150  # after these, columns in very different units are the likely cause
_SHARED_VALUES = 200_000  # fewer keep threads waiting for each other in Python


class _LinearMachine(LinearModel):
    C: float
    tol: float
    loss: str
    intercept_scaling: float
    max_iter: int
    random_state: RandomState

    _rules = {
        "dual": BOOLEAN | one_of("auto"),
        "tol": number(0),
        "C": number(0),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": number(0),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "max_iter": integer(0),
    }

    def _problem(self, design: Design, l1: bool, unit: float) -> LinearProblem:
        costs = self.C * (np.ones(design.n_rows) if design.weights is None else design.weights)
        squared, scaling = self.loss.startswith("squared"), self.intercept_scaling
        return LinearProblem(design, costs, squared, l1, scaling, unit, self.tol, self.max_iter)

    def _solve(
        self, problem: LinearProblem, intervals_of: Callable[[Any], Intervals], tasks: Sequence[Any]
    ) -> np.ndarray:
        """Return theta, with a column for each task."""
        design = problem.design
        # Dual descent keeps a thread to itself, so a lone problem is better served by Newton's.
        # So is a tall one, which has many more multipliers than coefficients.
        suits_newton = len(tasks) == 1 or design.n_rows > 4 * design.n_columns
        primal = problem.l1 or has_hessian(problem) or (problem.squared and suits_newton)
        dual = None if primal else DualSolver(problem, seed_of(self.random_state))
        shared = not problem.l1 and design.rows.n_values > _SHARED_VALUES
        if (n_workers := min(len(tasks), design.n_threads) if shared else 1) > 1:
            design.set_threads(design.n_threads // n_workers)

        def make_worker(tick: Callable[[], object]) -> Callable[[Any], Fitted]:
            def solve(task: Any) -> Fitted:
                intervals, start = intervals_of(task), None
                if dual:
                    found = dual.solve(intervals, min(self.max_iter, _DUAL_EPOCHS), tick)
                    if found.converged:
                        return found
                    start = found.theta[:, 0]
                return PrimalSolver(problem, intervals, tick).solve(start)

            return solve

        return self._conclude(solve_all(self, make_worker, tasks, n_workers))

    def _conclude(self, fits: list[Fitted]) -> np.ndarray:
        self.n_iter_ = max(fit.n_iter for fit in fits)
        if not all(fit.converged for fit in fits):
            warnings.warn(
                f"{type(self).__name__} failed to converge to tol={self.tol:g} in {self.n_iter_} "
                "iterations. Raise max_iter, lower C, or scale the columns.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return np.hstack([fit.theta for fit in fits])


class LinearSVC(LinearClassifier, _LinearMachine):
    """Minimises |w|^2 / 2 + C sum(loss(margin)), for each class against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" is |w|_1, which makes w sparse. It needs the squared hinge, and spares the intercept.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual : "auto" or bool, default="auto"
        A hint with no effect: the answer is unique, and the solver is chosen by X's shape.
    tol : float, default=1e-4
        The relative accuracy at which to stop.
    C : float, default=1.0
        The price of a margin violation.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        "crammer_singer" fits all classes jointly, with its own hinge loss and the L2 penalty.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The score at the rows' mean, divided by this, is penalised like a coefficient. So centred
        data gets scikit-learn's model, and an offset in X changes nothing but ``intercept_``.
    class_weight : dict or "balanced", default=None
        Multiplies C for a class's rows. A class left without weight is left out of the model.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, default=None
        Seeds the order in which wide or sparse rows are visited.
    max_iter : int, default=1000
        A limit on Newton steps, or on epochs.

    Attributes
    ----------
    coef_, intercept_
        A row and a constant for each class, or one for the second of two.
    classes_, n_iter_

    Examples
    --------
    >>> from mlcore.svm import LinearSVC
    >>> LinearSVC().fit([[2001], [2002], [2008], [2009]], [0, 0, 1, 1]).predict([[2004], [2006]])
    array([0, 1])
    """

    _rules = _LinearMachine._rules | {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: str | dict[Any, float] | None = None,
        verbose: bool | int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the labels y. A row's weight multiplies its C."""
        jointly, l1 = self.multi_class == "crammer_singer", self.penalty == "l1"
        if l1 and self.loss == "hinge" and not jointly:
            raise InvalidParameterError(
                "The combination of penalty='l1' and loss='hinge' is not supported. Use "
                "loss='squared_hinge', or SGDClassifier."
            )
        X = check_training(self, X, finite=False)
        codes = self._encode(y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(codes))
        weights = with_class_weights(self.class_weight, self.classes_, codes, weights)
        with serial_blas:
            design = Design(X, weights, self.fit_intercept)
            seen = np.bincount(codes[design.live], minlength=len(self.classes_)) > 0
            self.classes_ = self.classes_[seen]
            self._require_two_classes(self.classes_)
            codes = (seen.cumsum(dtype=np.int32) - 1)[codes[design.live]]
            problem, k = self._problem(design, l1, 1), len(self.classes_)

            def intervals_of(code: int) -> Intervals:
                own = (codes == code).view(np.uint8)
                return Intervals(*np.array([[-np.inf, 1], [-1, np.inf]]).take(own, axis=1))

            if jointly:
                theta = self._solve_jointly(problem, codes, k)
            else:
                theta = self._solve(problem, intervals_of, range(k == 2, k))
            self.coef_, self.intercept_ = design.from_theta(theta)
        return self

    def _solve_jointly(self, problem: LinearProblem, codes: np.ndarray, k: int) -> np.ndarray:
        dual = DualSolver(problem, seed_of(self.random_state))
        fits = solve_all(self, lambda tick: lambda _: dual.solve_jointly(codes, k, tick), [0], 1)
        theta = self._conclude(fits)
        return theta if k > 2 else np.diff(theta)


class LinearSVR(LinearRegressor, _LinearMachine):
    """Minimises |w|^2 / 2 + C sum(max(0, |error| - epsilon)), or with the squares of those terms.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this are free. It is in the units of y.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    intercept_scaling : float, default=1.0
        The prediction at the rows' mean, less the mean of y and divided by this, is penalised like
        a coefficient. So offsets in X and y change nothing but ``intercept_``.
    tol, C, fit_intercept, dual, verbose, random_state, max_iter
        As in ``LinearSVC``.

    Attributes
    ----------
    coef_, intercept_, n_iter_

    Examples
    --------
    >>> from mlcore.svm import LinearSVR
    >>> LinearSVR(C=10).fit([[2000], [2001], [2002]], [500, 502, 504]).predict([[2003]]).round(2)
    array([506.])
    """

    _rules = _LinearMachine._rules | {
        "epsilon": number(0, math.inf, "[)"),
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: bool | int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the target y. A row's weight multiplies its C."""
        X = check_training(self, X, finite=False)
        y = check_targets(self, y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(y))
        with serial_blas:
            design = Design(X, weights, self.fit_intercept)
            [y], level = design.centred_targets(y[design.live][None])
            problem = self._problem(design, False, float(np.abs(y).mean()) or 1)
            theta = self._solve(
                problem, lambda _: Intervals(y - self.epsilon, y + self.epsilon), [0]
            )
            theta[-1] += level
            [self.coef_], self.intercept_ = design.from_theta(theta)
        return self
