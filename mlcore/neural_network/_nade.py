"""The neural autoregressive distribution estimator, a density over vectors of bits."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.memory import empty_result
from mlcore._core.parameters import NONE, integer, number
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.neural.nade import Nade
from mlcore.neural_network._descent import DESCENT_RULES, Data, Descending, Run
from mlcore.neural_network._layers import Layer, random_weights
from mlcore.neural_network._units import column_units

_BLOCK_VALUES = 2**18


class NADE(DensityMixin, Descending):
    """An exact density over bits: each is predicted from those before it, by shared hidden units.

    Parameters
    ----------
    n_hidden : int, default=100
    binarize : float or None, default=None
        Values above this are 1 and the rest 0. With None, X must hold only 0 and 1.
    alpha : float, default=1e-4
    learning_rate_init : float, default=0.002
    others
        As for ``MLPClassifier``, with the solver "adam".

    Attributes
    ----------
    coefs_ : two ndarrays of shape (n_features, n_hidden)
        What each set bit adds to the hidden units, and how each bit is predicted from them.
    intercepts_ : ndarrays of shapes (n_hidden,) and (n_features,)
    loss_curve_, validation_loss_curve_, n_iter_
        The loss is the negated mean of ``score_samples``.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.neural_network import NADE
    >>> model = NADE(tol=1e-3, random_state=0).fit([[0, 0], [1, 1]] * 500)
    >>> np.exp(model.score_samples([[1, 1], [1, 0]])).round(1)
    array([0.5, 0. ])
    """

    _rules = DESCENT_RULES | {
        "n_hidden": integer(1),
        "binarize": NONE | number(),
        "alpha": number(0, ends="[)"),
    }

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        binarize: float | None = None,
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.002,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: float = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.binarize = binarize
        self.alpha = alpha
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
        """Maximise the likelihood: with ``early_stopping``, that of held-out rows."""
        X = self._bits(check_training(self, X, sparse=False))
        rng = generator_of(self.random_state)
        data, held_out = Data.of(X, None, check_sample_weight(sample_weight, len(X))), None
        if X_val is not None:
            held_out = Data.of(self._bits(check_query(self, X_val, sparse=False)), None, None)
        elif self.early_stopping:
            data, held_out = self._split(data, rng)
        into, out = (
            random_weights(X.shape[1], self.n_hidden + 1, "logistic", rng) for _ in range(2)
        )
        share_set = column_units(X, data.weights).centre
        into[:, -1] = 0  # the last column is no hidden unit: in ``out`` it holds each bit's bias
        out[:-1, -1] = logit((share_set * len(data.rows) + 1) / (len(data.rows) + 2))
        layers = [Layer.of(into, self.alpha), Layer.of(out, self.alpha)]
        batch_size = self._batch_size(len(data.rows))
        self._forget()
        run = Run(Nade(*self._engine_settings(layers, batch_size)), layers, batch_size, np.ones(1))
        self._descend(run, data, held_out, rng)
        into, out = (layer.weights.astype(np.float64) for layer in layers)
        self.coefs_ = [into[:-1, :-1], out[:-1, :-1]]
        self.intercepts_ = [into[-1, :-1], out[:-1, -1]]
        return self

    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithm of each row's probability."""
        X = check_query(self, X, sparse=False)
        (into, out), (start, biases) = self.coefs_, self.intercepts_
        found, step = np.empty(len(X), X.dtype), max(1, _BLOCK_VALUES // into.size)
        for at in range(0, len(X), step):
            bits = self._bits(X[at : at + step])
            added = bits[:, :, None] * into
            scores = np.vecdot(expit(added.cumsum(axis=1) - added + start), out) + biases
            found[at : at + step] = log_expit(np.where(bits, scores, -scores)).sum(axis=1)
        return found

    def score(self, X: MatrixLike, y: Any = None) -> float:
        """Return the mean of ``score_samples``."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> np.ndarray:
        """Return random rows of 0 and 1, drawn a bit at a time."""
        check_is_fitted(self)
        integer(1).check("sample", "n_samples", n_samples)
        rng = generator_of(random_state)
        bits = empty_result((n_samples, self.n_features_in_), np.float64)
        step = max(1, _BLOCK_VALUES // len(self.intercepts_[0]))
        for block in np.split(bits, range(step, n_samples, step)):
            totals = np.tile(self.intercepts_[0], (len(block), 1))
            for column, into, out, bias in zip(
                block.T, *self.coefs_, self.intercepts_[1], strict=True
            ):
                column[:] = rng.random(len(block)) < expit(expit(totals) @ out + bias)
                totals[column > 0] += into
        return bits

    def _bits(self, X: np.ndarray) -> np.ndarray:
        if self.binarize is not None:
            return (self.binarize < X).astype(np.float32)
        if np.count_nonzero(X == 1) != np.count_nonzero(X):
            odd = X[(X != 0) & (X != 1)][0]
            raise ValueError(f"NADE takes 0 and 1, and X has {odd:g}. Set binarize to a threshold.")
        return X
