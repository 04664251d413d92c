"""A feedforward network for numbers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query
from mlcore._core.parameters import one_of
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_targets
from mlcore._core.typing import Matrix, MatrixLike
from mlcore.neural_network._descent import Data
from mlcore.neural_network._network import Head
from mlcore.neural_network._supervised import MLP
from mlcore.neural_network._units import Units, column_units, pooled, usable


class MLPRegressor(MultiOutputMixin, RegressorMixin, MLP):
    """A feedforward network for one or several targets, in any units.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
    tol : float, default=1e-4
        In units of the targets' variance, or for "poisson" of their mean.
    others
        As for ``MLPClassifier``. With ``alpha="auto"`` each target counts by its own variance.

    Attributes
    ----------
    As for ``MLPClassifier``, without ``classes_``. The held-out score is R^2.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.neural_network import MLPRegressor
    >>> X = np.random.default_rng(0).normal([2000, 5], [500, 1], (1000, 2))
    >>> y = X[:, 0] * X[:, 1]
    >>> MLPRegressor(random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    _rules = MLP._rules | {"loss": one_of("squared_error", "poisson")}

    def __init__(
        self,
        loss: str = "squared_error",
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
    ) -> None:
        self.loss = loss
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

    @available_if(MLP._has_epochs)
    @atomic_fit
    def partial_fit(
        self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Go on for one epoch over these rows. The first 100 rows or more set the scales."""
        fresh = not hasattr(self, "coefs_")
        self._train_further(self._checked(X, y, sample_weight, fresh), fresh)
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the predicted targets."""
        found = self._linked(self._raw(check_query(self, X)))
        return found[:, 0] if self.n_outputs_ == 1 else found

    def _linked(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(raw) if self.out_activation_ == "exp" else raw

    def _data(self, X: Matrix, y: MatrixLike, weights: np.ndarray | None, fresh: bool) -> Data:
        y = check_targets(self, y, X.shape[0], several=True).reshape(X.shape[0], -1)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f'loss="poisson" takes counts, and y has the value {y.min():g}.')
        if fresh:
            self._learn_target_units(column_units(y, weights))
        elif y.shape[1] != self.n_outputs_ or self.loss != self._heads[0].loss:
            raise ValueError(
                f"The model began with {self.n_outputs_} targets and {self._heads[0].loss}."
            )
        return Data.of(X, self._standard_targets(y), weights)

    def _standard_targets(self, y: np.ndarray) -> np.ndarray:
        return ((y - self._targets.centre) / self._targets.scale).astype(np.float32)

    def _settle_targets(self, data: Data) -> Data:
        y = self._targets.centre + self._targets.scale * data.targets
        self._learn_target_units(pooled(self._found_targets, y, data.weights, self.t_))
        return data._replace(targets=self._standard_targets(y))

    def _learn_target_units(self, found: Units) -> None:
        """Counts are divided by their mean, which the last biases make up for."""
        self._found_targets = found
        self.n_outputs_, common = len(found.scale), self.alpha != "auto"
        self._heads = [Head(self.loss, self.n_outputs_)]
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        self._targets = self._outputs = usable(found, common=common)
        if self.loss == "poisson":
            self._targets = usable(Units(0 * found.centre, found.centre), common=common)
            self._outputs = Units(np.log(self._targets.scale), np.ones(self.n_outputs_))

    def _loss_scales(self) -> np.ndarray:
        return self._targets.scale ** (1 if self.loss == "poisson" else 2)

    def _shares(self) -> tuple[np.ndarray, float]:
        return np.full(self.n_outputs_, 1 / self.n_outputs_), float(self._loss_scales().mean())

    def _held_out_score(
        self, raw: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> float:
        found = (self._linked(raw) - self._targets.centre) / self._targets.scale
        if len(found) < 2:
            raise ValueError("The validation set is too small: R^2 takes 2 rows.")
        return float(r2_score(targets, found, sample_weight=weights))
