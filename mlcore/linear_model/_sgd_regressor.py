"""Linear regression by stochastic gradient descent."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import one_of
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_targets
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.linear_model._sgd import SGD, Batch
from mlcore.linear_model._sgd_plan import REGRESSION_LOSSES, STEEP_LOSSES


class SGDRegressor(RegressorMixin, SGD):
    """A linear model of one target, fitted by stochastic gradient descent.

    Minimises the mean loss plus ``alpha`` times the penalty.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
    epsilon : float, default=0.1
        The error at which those three losses change their form, in the units of y.
    learning_rate : str, default="invscaling"
    power_t : float, default=0.25
    tol : float or None, default=1e-3
        With ``eta0="auto"`` it is a share of the loss of predicting the mean.
    others
        As for ``SGDClassifier``. Early stopping watches R^2.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,)
    loss_curve_, n_iter_, t_
        As for ``SGDClassifier``.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.linear_model import SGDRegressor
    >>> X = np.random.default_rng(0).normal([2000, 5], [500, 1], (1000, 2))
    >>> SGDRegressor(random_state=0).fit(X, X @ [0.01, 3]).coef_.round(2)
    array([0.01, 3.  ])
    """

    _rules = SGD._rules | {"loss": one_of(*REGRESSION_LOSSES)}
    _aggressive_loss = "epsilon_insensitive"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        epsilon: float = 0.1,
        random_state: RandomState = None,
        learning_rate: str = "invscaling",
        eta0: float | str = "auto",
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int | None = 1,
        momentum: float = 0.0,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.batch_size = batch_size
        self.momentum = momentum

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit until the objective stalls, from the given coefficients if there are any."""
        batch = self._batch(check_training(self, X, finite=False), y, sample_weight)
        self._fit_afresh(batch, coef_init, intercept_init)
        return self

    @atomic_fit
    def partial_fit(
        self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Go on for one epoch over these rows."""
        self._fit_further(self._batch(self._next_rows(X), y, sample_weight))
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the predicted target of each row."""
        return self._scores(X).reshape(-1)

    def _batch(self, X: Matrix, y: MatrixLike, sample_weight: ArrayLike | None) -> Batch:
        targets = check_targets(self, y, X.shape[0]).astype(np.float64, copy=False)
        return Batch(X, targets, check_sample_weight(sample_weight, len(targets)))

    def _store(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = coef[0], intercept

    def _loss_unit(self, scales: dict[str, Any]) -> float:
        spread = np.sqrt(scales["variance"][-1])
        if self.loss in STEEP_LOSSES:
            return STEEP_LOSSES[self.loss] * spread**2 / 2
        return spread * min(spread / 2, self.epsilon) if self.loss == "huber" else spread

    def _held_out_score(self, scores: np.ndarray, targets: np.ndarray, weights: Any) -> float:
        spread = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
        return 1 - np.average((scores[0] - targets) ** 2, weights=weights) / (spread or 1)
