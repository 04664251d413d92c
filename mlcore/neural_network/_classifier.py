"""A feedforward network for classes."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_labels
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, with_class_weights
from mlcore.neural_network._descent import Data
from mlcore.neural_network._network import Head
from mlcore.neural_network._supervised import MLP, codes_of
from mlcore.neural_network._units import Units


class MLPClassifier(ClassifierMixin, MLP):
    """A feedforward network that minimises cross-entropy, for classes or for several labels.

    It trains on standardised columns, and reports its weights in the caller's units.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
    alpha : float or "auto", default="auto"
        The L2 penalty. "auto" is 1e-4 on the standardised weights; a number is on ``coefs_``.
    batch_size : int or "auto", default="auto"
        "auto" is 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For "sgd": keep the rate, divide it by rows seen to the ``power_t``, or by 5 at each stall.
    learning_rate_init : float, default=0.001
    max_iter : int, default=200
        Epochs, or steps of "lbfgs", which also stops after ``max_fun`` gradients.
    tol, n_iter_no_change : default=1e-4, 10
        Training stalls after more than this many epochs that gain less than ``tol``.
    early_stopping : bool, default=False
        Watch the loss on ``X_val`` or on a ``validation_fraction``, and keep the best weights.
    dropout : float, default=0
        The share of hidden units that each training row leaves out.
    class_weight : dict, "balanced" or None, default=None
    pretrained, freeze
        Set by ``transfer``.
    momentum, nesterovs_momentum, beta_1, beta_2, epsilon
        The constants of "sgd", and of "adam".
    shuffle, warm_start, random_state, n_jobs, verbose

    Attributes
    ----------
    coefs_, intercepts_ : lists of ndarray
    classes_, n_iter_, n_layers_, n_outputs_, out_activation_, t_, loss_, best_loss_
    loss_curve_, validation_loss_curve_ : lists of float
    validation_scores_ : list of float or None
        The held-out accuracy after each epoch. ``best_validation_score_`` is the kept weights'.

    Examples
    --------
    >>> from mlcore.neural_network import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(X, y).predict([[1, 0]]).tolist()
    ['differ']
    """

    _rules = MLP._rules | {"class_weight": CLASS_WEIGHT}

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: RandomState = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        pretrained: dict[str, Any] | None = None,
        freeze: int = 0,
        n_jobs: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.dropout = dropout
        self.pretrained = pretrained
        self.freeze = freeze
        self.n_jobs = n_jobs
        self.class_weight = class_weight

    @available_if(MLP._has_epochs)
    @atomic_fit
    def partial_fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Go on for one epoch over these rows. The first call must list all the ``classes``."""
        fresh = not hasattr(self, "coefs_")
        if fresh and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if not (fresh or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"classes={classes} are not those of the first call, {self.classes_}.")
        if self.class_weight == "balanced":
            raise ValueError('A batch cannot tell what is "balanced". Give class_weight a dict.')
        self._train_further(self._checked(X, y, sample_weight, fresh, classes=classes), fresh)
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return each row's likeliest class, or its row of 0 and 1 for several labels."""
        codes = self._codes(self._raw(check_query(self, X)))
        return codes if self._multilabel else self.classes_[codes]

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class or label."""
        raw = self._scores(X)
        return softmax(raw, axis=1) if self.out_activation_ == "softmax" else expit(raw)

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithms of ``predict_proba``, which do not underflow."""
        raw = self._scores(X)
        return log_softmax(raw, axis=1) if self.out_activation_ == "softmax" else log_expit(raw)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _scores(self, X: MatrixLike) -> np.ndarray:
        raw = self._raw(check_query(self, X))
        return np.hstack([-raw, raw]) if raw.shape[1] < len(self.classes_) else raw

    def _codes(self, raw: np.ndarray) -> np.ndarray:
        if self.out_activation_ == "softmax":
            return raw.argmax(axis=1)
        return (raw > 0 if self._multilabel else raw[:, 0] > 0).astype(np.intp)

    def _data(
        self, X: Matrix, y: MatrixLike, weights: np.ndarray | None, fresh: bool, classes: Any = None
    ) -> Data:
        labels = check_labels(self, y.toarray() if sp.issparse(y) else y, X.shape[0], several=True)
        if fresh:
            self._multilabel = labels.ndim == 2
            listed = np.unique(labels if classes is None else classes)
            self.classes_ = np.arange(labels.shape[1]) if self._multilabel else listed
            binary = len(self.classes_) == 2 and not self._multilabel
            self.n_outputs_ = 1 if binary else len(self.classes_)
            self.out_activation_ = "logistic" if binary or self._multilabel else "softmax"
            self._heads = [
                Head(self.out_activation_.replace("logistic", "log_loss"), self.n_outputs_)
            ]
            self._outputs = Units.plain(self.n_outputs_)
        if labels.shape[1:] != ((self.n_outputs_,) if self._multilabel else ()):
            raise ValueError(f"y has shape {labels.shape}, unlike the y that the model began with.")
        if not self._multilabel:
            codes = codes_of(labels, self.classes_)
            weights = with_class_weights(self.class_weight, self.classes_, codes, weights)
            return Data.of(X, codes.astype(np.float32)[:, None], weights)
        if not np.isin(labels, (0, 1)).all() or self.class_weight is not None:
            raise ValueError(
                "A y with several columns must hold only 0 and 1, and takes no class_weight. For "
                "several targets with classes of their own, use MultiTaskMLP."
            )
        return Data.of(X, labels.astype(np.float32, order="C"), weights)

    def _strata(self, data: Data) -> np.ndarray | None:
        return None if self._multilabel or data.targets is None else data.targets[:, 0]

    def _check_warm_start(self, data: Data) -> None:
        codes = self._strata(data)
        if codes is not None and len(present := np.unique(codes)) < len(self.classes_):
            absent = np.delete(self.classes_, present.astype(np.intp)).tolist()
            raise ValueError(
                f"warm_start goes on from a model with the classes {absent}, which y lacks. Use "
                "partial_fit for a batch of rows, or set warm_start=False to start again."
            )

    def _held_out_score(
        self, raw: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> float:
        right = (self._codes(raw).reshape(targets.shape) == targets).all(axis=1)
        return float(np.average(right, weights=weights))
