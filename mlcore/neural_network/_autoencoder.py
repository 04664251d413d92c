"""A network that learns to give back its input through a code."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.parameters import NONE, number
from mlcore._core.randomness import RandomState
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.neural_network._classifier import MLPClassifier
from mlcore.neural_network._descent import Data
from mlcore.neural_network._layers import ACTIVATION, listed_sizes, propagate
from mlcore.neural_network._network import Head, Network
from mlcore.neural_network._units import Units, usable


class Autoencoder(Network):
    """An encoder and its mirror image, which minimise the squared error of reconstruction.

    As in PCA, a column counts by its variance: standardise columns of different units first.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(32,)
        The encoder's layers, of which the last is the code.
    activation : str, default="relu"
        With "identity", the decoder comes to span the leading principal components.
    code_activation : str or None, default=None
        None is "identity", or ``activation`` if there is a ``sparsity``.
    noise : float, default=0
        Makes it denoising: the size of bell-shaped noise added to training inputs, as a share of
        the columns' typical standard deviation.
    sparsity : float, default=0
        Makes it sparse: an L1 penalty on the code, with the error measured in the same units.
    others
        As for ``MLPClassifier``, with the solver "adam".

    Attributes
    ----------
    coefs_, intercepts_, validation_loss_curve_, n_iter_
        As for ``MLPClassifier``: the encoder's layers, then the decoder's.
    loss_curve_ : list of float
        Half the mean squared error, and the L2 penalty.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.neural_network import Autoencoder
    >>> X = np.random.default_rng(0).normal(size=(5000, 1)) * [1, 2, 3]
    >>> model = Autoencoder(1, learning_rate_init=0.01, random_state=0).fit(X)
    >>> model.inverse_transform(model.transform([[1, 2, 3]])).round(1)
    array([[1., 2., 3.]])
    """

    _rules = Network._rules | {
        "code_activation": NONE | ACTIVATION,
        "noise": number(0, ends="[)"),
        "sparsity": number(0, ends="[)"),
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = (32,),
        activation: str = "relu",
        *,
        code_activation: str | None = None,
        noise: float = 0.0,
        sparsity: float = 0.0,
        alpha: float | str = "auto",
        dropout: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.001,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: float = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.code_activation = code_activation
        self.noise = noise
        self.sparsity = sparsity
        self.alpha = alpha
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: MatrixLike = None,
    ) -> Self:
        """Train until the loss stalls: with ``early_stopping``, the loss on held-out rows."""
        if not listed_sizes(self.hidden_layer_sizes):
            raise ValueError("hidden_layer_sizes is empty. Give at least the size of the code.")
        X = check_training(self, X, sparse=False)
        data = Data.of(X, None, check_sample_weight(sample_weight, len(X)))
        self._heads = [Head("squared_error", X.shape[1])]
        self._train(data, None if X_val is None else Data.of(self._query(X_val), None, None))
        return self

    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Return the rows that these codes stand for."""
        check_is_fitted(self)
        codes, n = check_matrix(X, sparse=False), self._n_encoding
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, and a code has {self._n_features_out}."
            )
        return propagate(
            codes, self.coefs_[n:], self.intercepts_[n:], self._activations[n:], self.n_jobs
        )

    def reconstruction_error(self, X: MatrixLike) -> np.ndarray:
        """Return each row's mean squared error. It is high for rows unlike those of ``fit``."""
        X = self._query(X)
        return np.mean((self._raw(X) - X) ** 2, axis=1)

    def score(self, X: MatrixLike, y: Any = None) -> float:
        """Return the negated mean of ``reconstruction_error``."""
        return -float(self.reconstruction_error(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _successor(self) -> MLPClassifier:
        return MLPClassifier(random_state=self.random_state, n_jobs=self.n_jobs)

    def _query(self, X: MatrixLike) -> Matrix:
        return check_query(self, X, sparse=False)

    def _hidden(self) -> list[tuple[int, str, float, float]]:
        *outer, (size, *_) = super()._hidden()
        activation = self.code_activation or (self.activation if self.sparsity else "identity")
        return [*outer, (size, activation, self.dropout, self.sparsity), *outer[::-1]]

    def _learn_column_units(self, found: Units) -> None:
        self._inputs = self._outputs = usable(found, common=True)

    def _shares(self) -> tuple[np.ndarray, float]:
        return np.full(self.n_features_in_, 1 / self.n_features_in_), float(self._loss_scales()[0])
