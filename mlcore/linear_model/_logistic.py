"""Logistic regression, binary and softmax."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import BOOLEAN, N_JOBS, NONE, VERBOSE, integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, RandomState
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, check_sample_weight, with_class_weights
from mlcore.linear_model._base import LinearClassifier
from mlcore.linear_model._design import Design
from mlcore.linear_model._log_loss import LogLoss
from mlcore.linear_model._newton import Newton, Outcome, Result
from mlcore.linear_model._proximal_newton import ProximalNewton
from mlcore.linear_model._rules import NOT_NEGATIVE, SHARE

_SIGNS = np.array([-1, 1], np.float32)
_NEVER = -1e30  # the intercept of a class without weight, whose best one is minus infinity


class SeparationWarning(ConvergenceWarning):
    """Some classes can be split without error, so the unpenalised likelihood has no maximum."""


class LogisticRegression(LinearClassifier):
    """Logistic regression for two classes, and softmax regression for more.

    Minimises the summed log loss plus alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2). Columns
    need no scaling. Without a penalty, a ``SeparationWarning`` says when no optimum exists.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty; 0 is none.
    C : float or None, default=None
        The strength given the other way, as ``1 / alpha``. Set one of the two.
    l1_ratio : float, default=0.0
        The L1 share of the penalty.
    tol : float, default=1e-4
        The fit stops when a Newton step would lower the objective by a share of ``tol ** 2``. A
        large fit also stops at a share of ``tol``, if the mean gradient is below ``tol`` too.
    fit_intercept : bool, default=True
        Whether to fit intercepts, which are never penalised.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows.
    max_iter : int, default=100
        The most steps.
    verbose : bool, default=0
        Whether to show a progress bar.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    n_jobs : int or None, default=None
        The number of threads; None is all cores.
    solver, dual, intercept_scaling, random_state
        Settings of scikit-learn's solvers. The method is chosen from the data, takes every penalty
        and draws no random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    solver_ : str
        "newton-cd" with an L1 term, and otherwise "newton-cg", which stands for all smooth steps.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from mlcore.linear_model import LogisticRegression
    >>> X, y = load_wine(return_X_y=True)
    >>> round(LogisticRegression().fit(X, y).score(X, y), 3)
    0.994
    """

    _rules = {
        "alpha": NOT_NEGATIVE,
        "C": NONE | number(0, ends="(]"),
        "l1_ratio": SHARE,
        "dual": BOOLEAN,
        "tol": NOT_NEGATIVE,
        "fit_intercept": BOOLEAN,
        "intercept_scaling": number(0),
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
        "solver": one_of("auto", "lbfgs", "liblinear", "sag", "saga")
        | one_of("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
        "max_iter": integer(0),
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        C: float | None = None,
        l1_ratio: float = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: str | dict[Any, float] | None = None,
        random_state: RandomState = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the labels y."""
        X = check_training(self, X, finite=False)
        codes = self._encode(y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(codes))
        weights = with_class_weights(self.class_weight, self.classes_, codes, weights)
        with serial_blas:
            design = Design(X, weights, self.fit_intercept, self.n_jobs)
            seen = np.ones(len(self.classes_), bool)
            if design.n_rows < len(codes):
                weighted = np.bincount(codes[design.live], minlength=len(seen)) > 0
                self._require_two_classes(self.classes_[weighted])
                seen, codes = weighted, (weighted.cumsum() - 1)[codes[design.live]]
            l1, l2 = self._penalties()
            loss = LogLoss(design, codes.astype(np.float64), int(seen.sum()), l1, l2)
            solver = (ProximalNewton if l1 else Newton)(loss, self._start(loss, seen))
            return self._finish(solver, design, seen)

    def _penalties(self) -> tuple[float, float]:
        if self.C is not None and self.alpha != 1:
            raise ValueError(
                f"LogisticRegression has both alpha={self.alpha} and C={self.C}, which is "
                "1 / alpha. Set C=None, or leave alpha at 1."
            )
        alpha = float(self.alpha) if self.C is None else 1 / float(self.C)
        return alpha * float(self.l1_ratio), alpha * (1 - float(self.l1_ratio))

    def _finish(self, solver: Newton | ProximalNewton, design: Design, seen: np.ndarray) -> Self:
        with serial_blas:
            found = solver.minimise(self.tol, progress(self, range(self.max_iter), "step"))
            self._store(design, found.theta, seen)
        self.n_iter_ = np.array([found.n_steps], np.int32)
        self.solver_ = "newton-cd" if isinstance(solver, ProximalNewton) else "newton-cg"
        self._report(found)
        return self

    def _start(self, loss: LogLoss, seen: np.ndarray) -> np.ndarray | None:
        if not (self.warm_start and hasattr(self, "coef_") and seen.all()):
            return None
        theta = loss.design.to_theta(self.coef_, self.intercept_, loss.n_outputs)
        theta[-1] *= self.fit_intercept
        if loss.n_outputs > 1 and not loss.l1:
            theta -= theta.mean(axis=1, keepdims=True)
        return theta

    def _store(self, design: Design, theta: np.ndarray, seen: np.ndarray) -> None:
        if not seen.all():
            present = theta if theta.shape[1] > 1 else theta * _SIGNS / 2
            theta = np.zeros((len(theta), len(seen)))
            theta[:, seen] = present
        self.coef_, self.intercept_ = design.from_theta(theta)
        if len(seen) > 2:
            self.intercept_[seen] -= self.intercept_[seen].mean()
            self.intercept_[~seen] = _NEVER

    def _report(self, found: Result) -> None:
        if found.outcome is Outcome.SEPARATED:
            warnings.warn(
                "The classes are separable, wholly or in part, so no maximum of the likelihood "
                "exists: it keeps rising as some coefficients grow. Their sizes here are "
                "arbitrary. Set alpha above 0, or a finite C.",
                SeparationWarning,
                stacklevel=5,
            )
        elif found.outcome is Outcome.UNFINISHED:
            warnings.warn(
                f"LogisticRegression failed to converge to tol={self.tol:g} in {found.n_steps} "
                f"steps (max_iter={self.max_iter}). Raise max_iter, tol or the penalty.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``, for each row."""
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return expit(scores * _SIGNS)
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probabilities' logarithms, which stay finite where those round to zero."""
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return log_expit(scores * _SIGNS)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
