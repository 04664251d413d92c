"""Linear classification by stochastic gradient descent."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax
from sklearn.utils.metaestimators import available_if

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_training
from mlcore._core.parameters import N_JOBS, one_of
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_labels
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import (
    CLASS_WEIGHT,
    check_sample_weight,
    class_weights,
    with_class_weights,
)
from mlcore.linear_model._base import LinearClassifier
from mlcore.linear_model._sgd import SGD, Batch
from mlcore.linear_model._sgd_plan import REGRESSION_LOSSES

_MARGIN_LOSSES = ("hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron")


def _has_probabilities(model: SGDClassifier) -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


class SGDClassifier(LinearClassifier, SGD):
    """A linear classifier fitted by stochastic gradient descent, each class against the rest.

    Minimises the mean loss plus ``alpha`` times the penalty.

    Parameters
    ----------
    loss : str, default="hinge"
        Or "log_loss", "modified_huber", "squared_hinge", "perceptron", or a loss of
        ``SGDRegressor`` with targets of -1 and 1.
    penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
    alpha : float, default=1e-4
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The L1 share of "elasticnet".
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs of ``fit``.
    tol : float or None, default=1e-3
        ``fit`` stops after ``n_iter_no_change`` epochs that each gain less. None never stops it.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    verbose : bool, default=0
        Whether to show a progress bar.
    epsilon : float, default=0.1
        The parameter of the regression losses.
    n_jobs : int or None, default=None
        The number of threads; None is all cores.
    random_state : int, generator or None, default=None
        Seeds the shuffles and the validation rows.
    learning_rate : str, default="optimal"
        "optimal" falls as 1 / (alpha t), "invscaling" as t ** -power_t, "constant" never, and
        "adaptive" by 5 whenever the fit stalls. "pa1" and "pa2" are the passive-aggressive rules.
    eta0 : "auto" or float, default="auto"
        The first rate. "auto" sets it from the data, centres the columns and steps by their scales.
        A number gives plain descent on X as it is, and raises if that diverges. Under "optimal"
        its value is not used, as in scikit-learn.
    power_t : float, default=0.5
    early_stopping : bool, default=False
        Whether ``tol`` watches the accuracy on held-out rows, and not the objective.
    validation_fraction : float, default=0.1
        The share of rows that is then held out.
    n_iter_no_change : int, default=5
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
        Whether ``fit`` starts from the last fit's coefficients.
    average : bool or int, default=False
        Whether to report the mean of the weights over all updates, or over those from this one on.
    batch_size : int or None, default=1
        The rows whose mean gradient makes one update. None is all: plain gradient descent.
    momentum : float, default=0.0
        The share of each update that is added to the next.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    loss_curve_ : list of float
        For each epoch, the mean loss that its rows met plus the penalty, averaged over classes.
    n_iter_ : int
        The epochs of the last call.
    t_ : float
        One more than the number of updates.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from mlcore.linear_model import SGDClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> SGDClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    _rules = SGD._rules | {
        "loss": one_of(*_MARGIN_LOSSES, *REGRESSION_LOSSES),
        "n_jobs": N_JOBS,
        "class_weight": CLASS_WEIGHT,
    }
    _aggressive_loss = "hinge"

    def __init__(
        self,
        loss: str = "hinge",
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
        n_jobs: int | None = None,
        random_state: RandomState = None,
        learning_rate: str = "optimal",
        eta0: float | str = "auto",
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: str | dict[Any, float] | None = None,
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
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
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
        X = check_training(self, X, finite=False)
        batch = self._batch(X, self._encode(y, X.shape[0]), sample_weight)
        self._fit_afresh(batch, coef_init, intercept_init)
        return self

    @atomic_fit
    def partial_fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Go on for one epoch over these rows. The first call must list all ``classes``."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which never sees all "
                "of y. Pass a dict, such as sklearn.utils.compute_class_weight gives for a sample."
            )
        X = self._next_rows(X)
        self._agree_on_classes(classes)
        labels = check_labels(self, y, X.shape[0])
        if not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(
                f"y has labels that are not in classes {self.classes_.tolist()}, such as "
                f"{labels[~known].tolist()[0]!r}. List every class in the first call."
            )
        self._fit_further(self._batch(X, self.classes_.searchsorted(labels), sample_weight))
        return self

    def _agree_on_classes(self, classes: ArrayLike | None) -> None:
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_ = np.unique(classes)
            self._require_two_classes(self.classes_)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"classes={classes!r} is not the same as on the last call to partial_fit: "
                f"{self.classes_!r}."
            )

    def _batch(self, X: Matrix, codes: np.ndarray, sample_weight: ArrayLike | None) -> Batch:
        weights, classes = check_sample_weight(sample_weight, len(codes)), self.classes_
        targets = codes.astype(np.float64)
        if len(classes) == 2:
            return Batch(X, targets, with_class_weights(self.class_weight, classes, codes, weights))
        if self.class_weight is None:
            return Batch(X, targets, weights, len(classes))
        own = class_weights(self.class_weight, classes, codes, weights)
        return Batch(X, targets, weights, len(classes), own)

    def _store(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def _held_out_score(self, scores: np.ndarray, targets: np.ndarray, weights: Any) -> float:
        found = scores[0] > 0 if len(scores) == 1 else scores.argmax(axis=0)
        return float(np.average(found == targets, weights=weights))

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return each class's probability: its own against the rest, scaled to sum to one."""
        scores = self._scores(X)
        if binary := scores.shape[1] == 1:
            scores = np.hstack((-scores, scores))
        if self.loss == "log_loss":
            return expit(scores) if binary else softmax(log_expit(scores), axis=1)
        shares = np.clip(scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithms of the probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
