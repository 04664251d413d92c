"""Logistic regression with Laplace's Gaussian approximation of the posterior."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils import Tags

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import BOOLEAN, integer, number
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.linear_model._base import LinearClassifier
from mlcore.linear_model._design import Design
from mlcore.linear_model._log_loss import LogLoss
from mlcore.linear_model._newton import Newton, Outcome
from mlcore.linear_model._posterior import BayesianLinearModel

# Both rules integrate to about 1e-9: Gauss's over the score, and trapezoids over logistic noise.
_NORMAL_NODES, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_LOGISTIC_NODES = np.arange(-42, 24, 0.7)
_LOGISTIC_WEIGHTS = 0.7 * special.expit(_LOGISTIC_NODES) * special.expit(-_LOGISTIC_NODES)
_BLOCK_ROWS = 4096


def _mean_logistic(means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the mean of expit over each Gaussian, by whichever integrand is the smoother."""
    found, narrow = np.empty(len(means)), scales <= 1
    scores = means[narrow, None] + scales[narrow, None] * _NORMAL_NODES
    found[narrow] = special.expit(scores) @ _NORMAL_WEIGHTS / math.sqrt(2 * math.pi)
    if not narrow.all():
        gaps = (means[~narrow, None] - _LOGISTIC_NODES) / scales[~narrow, None]
        found[~narrow] = special.ndtr(gaps) @ _LOGISTIC_WEIGHTS
    return found


def predictive_log_odds(means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the log odds of a class whose score is Gaussian.

    The rarer class is computed. Far out, expit(a) = exp(a) expit(-a) moves the Gaussian back in.
    """
    rare, odds = -np.abs(means), np.empty(len(means))
    tilts = np.minimum(rare + scales**2 / 2, 0)
    for at in range(0, len(means), _BLOCK_ROWS):
        part = slice(at, at + _BLOCK_ROWS)
        found = _mean_logistic(rare[part] - 2 * tilts[part], scales[part])
        logs = tilts[part] + np.log(np.maximum(found, 1e-300))
        odds[part] = np.log1p(-np.exp(logs)) - logs
    return np.sign(means) * np.maximum(odds, 1e-300)


class BayesianLogisticRegression(LinearClassifier, BayesianLinearModel):
    """Logistic regression of two classes, whose probabilities allow for doubt about the weights.

    Parameters
    ----------
    C : float, default=1.0
        The variance of the coefficients' Gaussian prior; the intercept's is flat. ``coef_`` is that
        of ``LogisticRegression(C=C)``. With ``numpy.inf`` all are flat, and the standard errors are
        the classical ones.
    fit_intercept : bool, default=True
    tol : float, default=1e-8
    max_iter : int, default=100
        As in ``LogisticRegression``.

    Attributes
    ----------
    coef_, intercept_
        The posterior's mode.
    covariance_ : ndarray
        The inverse of its curvature there, intercept first.
    classes_, n_iter_

    Examples
    --------
    >>> from mlcore.linear_model import BayesianLogisticRegression
    >>> model = BayesianLogisticRegression().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.predict_proba([[1.5]]).round(2).tolist(), model.predict_interval([[1.5]]).round(1)
    ([[0.5, 0.5]], array([[0.1, 0.9]]))
    """

    _rules = {
        "C": number(0, math.inf, "(]"),
        "fit_intercept": BOOLEAN,
        "tol": number(0, math.inf, "[)"),
        "max_iter": integer(1),
    }
    dof_ = math.inf

    def __init__(
        self, C: float = 1.0, *, fit_intercept: bool = True, tol: float = 1e-8, max_iter: int = 100
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @atomic_fit
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the posterior. A weight is how many times its row was seen."""
        X = check_training(self, X, sparse=False, finite=False)
        codes = self._encode(y, len(X))
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(self.classes_)} classes. "
                "Use LogisticRegression, or scikit-learn's OneVsRestClassifier around this."
            )
        with serial_blas:
            design = Design(X, check_sample_weight(sample_weight, len(X)), self.fit_intercept)
            loss = LogLoss(design, codes[design.live].astype(float), 2, 0, 1 / self.C)
            self._require_two_classes(self.classes_[loss.class_totals() > 0])
            theta = self._mode(loss)
            curved = design.subset(
                np.arange(design.n_rows), np.maximum(loss.at(theta).per_row[0], 1e-300)
            )
            gram, coef = curved.gram(np.zeros((0, design.n_rows))), theta[:-1, 0]
            root = self._inverse_root(curved, gram, loss.l2, "set a finite C")
            self._believe(curved, gram.means, coef, theta[-1, 0] + gram.means @ coef, root, 1)
        self.coef_, self.intercept_ = design.from_theta(theta)
        self._has_intercept = design.intercept
        return self

    def _mode(self, loss: LogLoss) -> np.ndarray:
        theta, self.n_iter_, outcome = Newton(loss, None).minimise(self.tol, range(self.max_iter))
        if outcome is Outcome.SEPARATED:
            raise ValueError(
                "The posterior is improper: the classes are separable, wholly or in part, so under "
                "a flat prior some coefficients can grow without end. Set a finite C."
            )
        if outcome is Outcome.UNFINISHED:
            raise ValueError(
                f"The posterior's mode was not reached in max_iter={self.max_iter} steps, so its "
                "intervals would be wrong. Raise max_iter or tol, or lower C."
            )
        return theta

    def _log_odds(self, X: MatrixLike, signs: int | list[int]) -> np.ndarray:
        scores, scales, dtype = self._beliefs(X)
        return np.multiply.outer(predictive_log_odds(scores, scales), signs).astype(dtype)

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return the second class's log odds under the posterior, nearer 0 than X w + b."""
        return self._log_odds(X, 1)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return each class's probability, averaged over the posterior."""
        return special.expit(self._log_odds(X, [-1, 1]))

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logs of ``predict_proba``, which stay finite where that rounds to 0."""
        return special.log_expit(self._log_odds(X, [-1, 1]))

    def predict_interval(self, X: MatrixLike, level: float = 0.95) -> np.ndarray:
        """Return the (n, 2) credible intervals of the rows' chances of the second class."""
        scores, scales, dtype = self._beliefs(X)
        return special.expit(self._ends(scores, scales, level)).astype(dtype)
