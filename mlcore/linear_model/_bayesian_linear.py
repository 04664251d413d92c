"""Linear regression with a posterior over its coefficients and its noise."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import BOOLEAN, number
from mlcore._core.targets import check_targets
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.linear import passes
from mlcore.linear_model._base import LinearRegressor
from mlcore.linear_model._design import Design, about
from mlcore.linear_model._least_squares import TallSolver
from mlcore.linear_model._posterior import BayesianLinearModel


class BayesianLinearRegression(LinearRegressor, BayesianLinearModel):
    """y = X w + b + Gaussian noise of unknown variance, so that beliefs are Student t.

    The prior is flat in b and in the log variance. With the default, which is flat in w too, the
    standard errors and intervals equal the classical ones of least squares.

    Parameters
    ----------
    alpha : float, default=0.0
        Above 0, w has a Gaussian prior of variance noise / alpha, and ``coef_`` is ``Ridge``'s.
    fit_intercept : bool, default=True

    Attributes
    ----------
    coef_, intercept_
        The posterior's mode and mean.
    covariance_, dof_
        Its scale matrix, intercept first, and its degrees of freedom. A standard error is the scale
        of a Student t, which is a little below its standard deviation.
    noise_variance_ : float
        The penalised sum of squared errors, over ``dof_``.

    Examples
    --------
    >>> from mlcore.linear_model import BayesianLinearRegression
    >>> model = BayesianLinearRegression().fit([[0], [1], [2], [3]], [1, 2, 4, 5])
    >>> model.summary()["std_error"].round(3).tolist(), model.predict_interval([[4]]).round(1)
    ([0.265, 0.141], array([[4.3, 8.7]]))
    """

    _rules = {"alpha": number(0, math.inf, "[)"), "fit_intercept": BOOLEAN}

    def __init__(self, alpha: float = 0.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    @atomic_fit
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the posterior. A weight is how many times its row was seen."""
        X = check_training(self, X, sparse=False, finite=False)
        y, weights = check_targets(self, y, len(X)), check_sample_weight(sample_weight, len(X))
        with serial_blas:
            design = Design(X, weights, self.fit_intercept)
            n_flat = design.intercept + (0 if self.alpha else design.n_columns)
            self.dof_, self._has_intercept = design.total - n_flat, design.intercept
            if self.dof_ <= 0:
                raise ValueError(
                    f"Too few rows for a posterior or an interval: n_samples={design.total:g}, "
                    f"with {n_flat} parameters that have a flat prior, leaves none to measure the "
                    "noise. Add rows, drop columns, or set alpha above 0."
                )
            targets, [level] = design.centred_targets(y[design.live][None])
            solver = TallSolver(design, targets)
            root = self._inverse_root(design, solver.gram, self.alpha, "set alpha above 0")
            coef = solver.solve(self.alpha, slice(None))
            errors = passes.scores(design.rows, about(solver.means, coef))[0] - targets[0]
            squares = design.squared_norm(errors) + self.alpha * np.vdot(coef, coef)
            self.noise_variance_ = float(squares / self.dof_)
            self._store(design, about(solver.means, coef, level), True, True)
            self._believe(design, solver.means, coef[:, 0], level, root, self.noise_variance_**0.5)
        return self

    def predict_interval(
        self, X: MatrixLike, level: float = 0.95, *, noise: bool = True
    ) -> np.ndarray:
        """Return the (n, 2) intervals of the rows' y or, without ``noise``, of their means."""
        scores, scales, dtype = self._beliefs(X)
        scales = np.sqrt(scales**2 + self.noise_variance_) if noise else scales
        return self._ends(scores, scales, level).astype(dtype)
