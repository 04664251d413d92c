"""Ridge with its penalty chosen by cross-validation."""

import inspect
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import BOOLEAN, CV, NONE, SCORING, one_of
from mlcore._core.selection import warn_at_edge
from mlcore._core.typing import Matrix, MatrixLike
from mlcore.linear_model._base import LinearRegressor
from mlcore.linear_model._design import Design, about
from mlcore.linear_model._folds import folds_of
from mlcore.linear_model._least_squares import Solver, choose_solver, direct_solver
from mlcore.linear_model._leave_one_out import leave_one_out_residuals
from mlcore.linear_model._ridge import Ridge
from mlcore.linear_model._rules import NOT_NEGATIVE, numbers

_TOL = 1e-6  # for iteration on a large sparse X


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions


def _score(scorer: Any, model: Any, X: Matrix, y: np.ndarray, weights: np.ndarray | None) -> float:
    """Pass the weights on if the scorer's function takes them."""
    takes = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    if weights is not None and ("sample_weight" in takes or "kwargs" in takes):
        return scorer(model, X, y, sample_weight=weights)
    return scorer(model, X, y)


class RidgeCV(MultiOutputMixin, LinearRegressor):
    """Ridge with the best of several penalties, by leave-one-out in closed form or by folds.

    A ``GridEdgeWarning`` says when the best is the smallest or the largest.

    Parameters
    ----------
    alphas : sequence of float, default=(0.1, 1.0, 10.0)
        The candidates. Leave-one-out needs them above zero.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is never penalised.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is the negative mean squared error, or R^2 with ``cv``.
    cv : int, splitter, iterable or None, default=None
        The folds; None is leave-one-out.
    gcv_mode : {"auto", "svd", "eigen"} or None, default=None
        The answer is unique, so the decomposition is chosen from the data.
    store_cv_results : bool, default=False
        Whether to keep ``cv_results_``. Only for leave-one-out.
    alpha_per_target : bool, default=False
        Whether each target gets its own penalty. Only for leave-one-out.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_, best_score_ : float or ndarray of shape (n_targets,)
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared error when left out, or its prediction if ``scoring`` is set.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from mlcore.linear_model import RidgeCV
    >>> RidgeCV(alphas=[1e-4, 1e-2, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _rules = {
        "alphas": NOT_NEGATIVE | numbers(NOT_NEGATIVE),
        "fit_intercept": BOOLEAN,
        "scoring": SCORING,
        "cv": CV,
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "store_cv_results": BOOLEAN,
        "alpha_per_target": BOOLEAN,
    }

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every penalty, then fit all rows with the best. ``groups`` go to the splitter."""
        alphas = np.ravel(self.alphas).astype(np.float64)
        self._check_combination(alphas)
        self.__dict__.pop("cv_results_", None)
        with serial_blas:
            design, raw, y = self._training_data(X, y, sample_weight)
            targets, levels = design.centred_targets(raw)
            solver: Solver
            if self.cv is None:
                if design.n_rows < 2:
                    raise ValueError("Leave-one-out needs at least 2 rows, and X has 1 sample.")
                solver = direct_solver(design, targets)
                residuals = leave_one_out_residuals(solver, alphas)
                scores = self._score_residuals(design, residuals, raw, y)
            else:
                solver = choose_solver(design, targets, False, _TOL)
                scores = self._score_folds(design, check_matrix(X), y, groups, alphas)
            best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
            theta = about(solver.means, solver.solve_each(alphas[best]), levels)
            self._store(design, theta, len(targets) == 1, y.ndim == 1)
        self.alpha_, self.best_score_ = alphas[best], scores[best, np.arange(len(best))]
        for alpha in np.unique(self.alpha_):
            warn_at_edge(self, "alpha", alphas, alpha, (0, np.inf))
        if len(best) == 1:
            self.alpha_, self.best_score_ = self.alpha_.item(), self.best_score_.item()
        return self

    def _check_combination(self, alphas: np.ndarray) -> None:
        if self.cv is None and not alphas.all():
            raise ValueError("Leave-one-out needs alphas above 0. Drop the 0, or set cv.")
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible: leave cv at None.")

    def _score_residuals(
        self, design: Design, residuals: np.ndarray, targets: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """Return a row of scores for each penalty: one score, or one for each target."""
        if self.scoring is None:
            results = np.square(residuals, out=residuals)
            scores = -results.mean(axis=2)
            scores = scores if self.alpha_per_target else scores.mean(axis=1, keepdims=True)
        else:
            scorer, weights = check_scoring(self, self.scoring), design.weights
            results = targets - (residuals if weights is None else residuals / np.sqrt(weights))
            apart = self.alpha_per_target or len(targets) == 1
            parts = range(len(targets)) if apart else [slice(None)]
            scores = np.array(
                [
                    [_score(scorer, _Echo(), found[k].T, targets[k].T, weights) for k in parts]
                    for found in results
                ]
            )
        if self.store_cv_results:
            absent = 0 if self.scoring is None else np.nan
            self.cv_results_ = np.full((*y.shape, len(results)), absent, design.dtype)
            self.cv_results_[design.live] = results.T if y.ndim == 2 else results[:, 0].T
        return scores

    def _score_folds(
        self, design: Design, X: Matrix, y: np.ndarray, groups: ArrayLike | None, alphas: np.ndarray
    ) -> np.ndarray:
        model, rows = Ridge(fit_intercept=self.fit_intercept), np.arange(len(y))[design.live]
        scorer = check_scoring(model, self.scoring or "r2")
        folds, scores = folds_of(self.cv, design, X, y, groups), np.zeros((len(alphas), 1))
        for train, test in folds:
            part, weights = design.subset(train), design.subset(test).weights
            targets, levels = part.centred_targets(y[rows[train]].reshape(len(train), -1).T)
            solver, held_out = choose_solver(part, targets, False, _TOL), X[rows[test]]
            for i, model.alpha in enumerate(alphas):
                theta = about(solver.means, solver.solve_each(alphas[[i]]), levels)
                model._store(part, theta, len(targets) == 1, y.ndim == 1)
                scores[i] += _score(scorer, model, held_out, y[rows[test]], weights)
        return scores / len(folds)
