"""A stack of dense layers on a table: what classifiers, regressors and autoencoders share."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.inputs import check_query
from mlcore._core.parameters import Rule, integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState, generator_of, seed_of
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._kernels.neural.layers import Stack
from mlcore.neural_network._descent import DESCENT_RULES, Data, Descending, Run, check_divergence
from mlcore.neural_network._layers import (
    ACTIVATION,
    SIZES,
    Layer,
    listed_sizes,
    propagate,
    random_weights,
)
from mlcore.neural_network._lbfgs import minimise
from mlcore.neural_network._transfer import packed_layers, unpacked_layers
from mlcore.neural_network._units import Units, column_units, in_units, standardised, usable

_AUTO_ALPHA = 1e-4


def _stored_like(X: Matrix, other: Matrix) -> Matrix:
    """Return X in the other's precision, and sparse only if that is: one engine reads both."""
    if sp.issparse(other):
        X = sp.csr_array(X)
    elif not isinstance(X, np.ndarray):
        X = X.toarray()
    return X.astype(other.dtype, copy=False)


class Head(NamedTuple):
    """A run of outputs under one loss, which is "softmax" or has one target for each output."""

    loss: str
    width: int
    weight: float = 1.0


class Network(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Descending):
    """A subclass sets ``_heads`` and ``_outputs``, the units of the last layer, for training."""

    _rules = DESCENT_RULES | {
        "hidden_layer_sizes": SIZES,
        "activation": ACTIVATION,
        "alpha": one_of("auto") | number(0, ends="[)"),
        "dropout": number(0, 1, "[)"),
    }
    pretrained: dict[str, Any] | None = None
    freeze, noise, max_fun = 0, 0.0, 15000
    hidden_layer_sizes: Any
    activation: str
    alpha: Any
    dropout: float
    random_state: RandomState
    _heads: list[Head]
    _outputs: Units

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the features that the network has learnt: a hidden layer's values."""
        X, n = self._query(X), self._n_encoding
        if not n:
            raise ValueError("A network without hidden layers has no features to give.")
        return propagate(
            X, self.coefs_[:n], self.intercepts_[:n], self._activations[:n], self.n_jobs
        )

    def transfer(self, freeze: int = 0, into: Any = None) -> Any:
        """Return an unfitted estimator that starts from the layers behind ``transform``.

        The first ``freeze`` of them will not change. ``into`` is the network to copy the other
        parameters from: by default this one, or for an autoencoder an ``MLPClassifier``.
        """
        check_is_fitted(self)
        n, model = self._n_encoding, clone(self._successor() if into is None else into)
        if "pretrained" not in model.get_params():
            raise TypeError(f"Layers go into an MLP, not into {type(model).__name__}.")
        Rule(lambda value: integer(0).accepts(value) and value <= n, f"0 to {n}").check(
            "transfer", "freeze", freeze
        )
        pretrained, sizes = packed_layers(self, n), tuple(map(len, self.intercepts_[:n]))
        return model.set_params(pretrained=pretrained, freeze=freeze, hidden_layer_sizes=sizes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[self._n_encoding - 1])

    def _successor(self) -> Any:
        return self

    def _query(self, X: MatrixLike) -> Matrix:
        return check_query(self, X)

    def _raw(self, X: Matrix) -> np.ndarray:
        return propagate(X, self.coefs_, self.intercepts_, self._activations, self.n_jobs)

    def _hidden(self) -> list[tuple[int, str, float, float]]:
        """Return each hidden layer's width, activation, dropout and L1 penalty."""
        names = dict(enumerate((self.pretrained or {}).get("activations", [])))
        return [
            (size, names.get(at, self.activation), self.dropout, 0.0)
            for at, size in enumerate(listed_sizes(self.hidden_layer_sizes))
        ]

    def _learn_column_units(self, found: Units) -> None:
        """A penalty in the caller's units would make a column of tiny units too steep."""
        units = usable(found)
        least = 0 if self.alpha == "auto" else (self.alpha / self._loss_scales().mean()) ** 0.5
        self._inputs = units._replace(scale=np.maximum(units.scale, min(least, 1)))

    def _ends(self, at: int, n_layers: int) -> tuple[Units | None, Units | None]:
        return self._inputs if at == 0 else None, self._outputs if at == n_layers - 1 else None

    def _standardised(self, layers: Iterable[Any], n_layers: int) -> list[np.ndarray]:
        """Return the first layers, given as (weights, biases), as the engine sees them."""
        return [
            standardised(coef, intercept, *self._ends(at, n_layers))
            for at, (coef, intercept) in enumerate(layers)
        ]

    def _starting_weights(
        self, data: Data, fresh: bool, rng: np.random.Generator
    ) -> list[np.ndarray]:
        hidden = self._hidden()
        n_outputs = sum(head.width for head in self._heads)
        widths = [data.X.shape[1], *(layer[0] for layer in hidden), n_outputs]
        self._activations = [*(layer[1] for layer in hidden), "identity"]
        self._n_encoding, self.n_layers_ = len(listed_sizes(self.hidden_layer_sizes)), len(widths)
        given = unpacked_layers(self, widths)
        if fresh:
            self._forget()
            self._memory: dict[str, list[np.ndarray]] = {}
            self._learn_column_units(found := column_units(data.X, data.weights))
        elif [np.shape(coef) for coef in self.coefs_] != list(pairwise(widths)):
            raise ValueError(
                "The layers' sizes have changed, so training cannot go on. Fit afresh."
            )
        else:
            given = list(zip(self.coefs_, self.intercepts_, strict=True))
        if sp.issparse(data.X):
            self._inputs = self._inputs._replace(centre=np.zeros(widths[0]))
        weights = self._standardised(given, len(hidden) + 1)
        weights += [
            random_weights(*shape, self.activation, rng) for shape in pairwise(widths[len(given) :])
        ]
        if not given and len(data.rows) > 1:  # one row cannot tell which columns are constant
            weights[0][:-1][found.scale == 0] = 0  # nothing could train these away
        self._frozen = [(coef.copy(), intercept.copy()) for coef, intercept in given[: self.freeze]]
        return weights

    def _decay(self, at: int, n_layers: int) -> float | np.ndarray:
        """Return the penalty on standardised weights. A given alpha is in the caller's units."""
        if self.alpha == "auto" or at < self.freeze:
            return _AUTO_ALPHA * (at >= self.freeze)
        inputs, outputs = self._ends(at, n_layers)
        decay = self.alpha / self._loss_scales().mean()
        if outputs is not None and len(self._heads) == 1:
            decay *= outputs.scale.mean() ** 2
        return decay if inputs is None else decay / inputs.scale**2

    def _loss_scales(self) -> np.ndarray:
        """Return what each output's loss is divided by when its target is standardised."""
        return self._outputs.scale**2

    def _shares(self) -> tuple[np.ndarray, float]:
        """Return each output's share of the objective, and the objective's unit."""
        _, widths, weights = zip(*self._heads, strict=True)
        return np.repeat(weights, widths), 1

    def _begin(self, data: Data, fresh: bool, rng: np.random.Generator) -> Run:
        weights = self._starting_weights(data, fresh, rng)
        layers = [
            Layer.of(matrix, self._decay(at, len(weights))) for at, matrix in enumerate(weights)
        ]
        if self.solver not in self._memory:
            self._n_steps = 0
        for layer, memory in zip(layers, self._memory.get(self.solver, []), strict=False):
            layer.first[:], layer.second[:] = memory
        batch_size = self._batch_size(len(data.rows))
        engine = Stack(*self._engine_settings(layers, batch_size))
        engine.shape(
            [layer[1:] for layer in self._hidden()], self._heads, 0, self.freeze, self.noise
        )
        centre, scale = self._inputs
        engine.scale(centre.astype(data.X.dtype), (1 / scale).astype(data.X.dtype))
        return Run(engine, layers, batch_size, *self._shares())

    def _store(self, run: Run, dtype: np.dtype) -> None:
        n = len(run.layers)
        found = [
            in_units(layer.weights, *self._ends(at, n), dtype)
            for at, layer in enumerate(run.layers)
        ]
        found[: self.freeze] = self._frozen
        self.coefs_: list[np.ndarray] = [coef for coef, _ in found]
        self.intercepts_: list[np.ndarray] = [intercept for _, intercept in found]

    def _generator(self, fresh: bool) -> np.random.Generator:
        return np.random.default_rng([seed_of(self.random_state), 0 if fresh else self.t_])

    def _score_epoch(self, run: Run, held_out: Data) -> None:
        """Add to ``validation_scores_``, if this kind of network has a score to keep."""

    def _train(
        self,
        data: Data,
        held_out: Data | None,
        fresh: bool = True,
        strata: np.ndarray | None = None,
    ) -> None:
        rng = self._generator(fresh)
        if held_out is not None:
            held_out = held_out._replace(X=_stored_like(held_out.X, data.X))
        elif self.early_stopping and self.solver != "lbfgs":
            data, held_out = self._split(data, generator_of(self.random_state), strata)
        self._memory, self._rate_share = {}, 1.0
        run = self._begin(data, fresh, rng)
        if fresh or held_out is None:
            self.validation_scores_: list[float] | None = None
        if self.solver == "lbfgs":
            self._minimise(run, data)
            n_undone = 0
        else:
            n_undone = self._descend(run, data, held_out, rng, self._score_epoch)
        scores = self.validation_scores_
        self.best_validation_score_ = scores[-1 - n_undone] if scores else None
        self.best_loss_ = None if self.early_stopping else min(self.loss_curve_)
        self._store(run, data.X.dtype)
        del self._frozen

    def _minimise(self, run: Run, data: Data) -> None:
        if self.dropout:
            raise ValueError('solver="lbfgs" needs a fixed objective. Use "adam" with dropout.')
        options = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol}
        steps = iter(progress(self, range(self.max_iter), "step"))
        found = minimise(run, data, self.freeze, options, steps)
        check_divergence(self, found.fun, np.inf)
        self.n_iter_, self.loss_ = found.nit, float(found.fun * run.shares[0] * run.unit)
        self.loss_curve_, self._untrained_loss = [*self.loss_curve_, self.loss_], np.inf
        if found.status == 1:
            self._warn_unfinished("max_iter" if found.nit >= self.max_iter else "max_fun")
