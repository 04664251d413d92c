"""A stack of dense layers on a table: what classifiers, regressors and autoencoders share."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.inputs import check_query
from mlcore._core.parameters import Rule, integer, number, one_of
from mlcore._core.randomness import RandomState, generator_of, seed_of
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._kernels.neural.layers import Stack
from mlcore.neural_network._descent import DESCENT_RULES, Data, Descending, Run, check_divergence
from mlcore.neural_network._layers import Layer, propagate, random_weights
from mlcore.neural_network._lbfgs import minimise
from mlcore.neural_network._units import Units, column_units, in_units, standardised, usable

SIZES = integer(1) | Rule(
    lambda sizes: (
        isinstance(sizes, tuple | list | np.ndarray) and all(map(integer(1).accepts, sizes))
    ),
    "a sequence of such integers",
)
ACTIVATION = one_of("relu", "tanh", "logistic", "identity")
_AUTO_ALPHA = 1e-4


class Head(NamedTuple):
    """A run of outputs under one loss, which is "softmax" or has one target for each output."""

    loss: str
    width: int
    weight: float = 1.0


class Network(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Descending):
    """A subclass sets ``_heads`` and ``_outputs``, the units of the last layer, before training."""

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
        pretrained = {
            "coefs": [coef.copy() for coef in self.coefs_[:n]],
            "intercepts": [intercept.copy() for intercept in self.intercepts_[:n]],
            "activations": self._activations[:n],
            "columns": list(getattr(self, "feature_names_in_", ())),
        }
        sizes = tuple(map(len, self.intercepts_[:n]))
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

    def _sizes(self) -> list[int]:
        return np.atleast_1d(self.hidden_layer_sizes).astype(int).tolist()

    def _hidden(self) -> list[tuple[int, str, float, float]]:
        """Return each hidden layer's width, activation, dropout and L1 penalty."""
        names = [
            *(self.pretrained or {}).get("activations", []),
            *[self.activation] * len(self._sizes()),
        ]
        return [
            (size, name, self.dropout, 0.0)
            for size, name in zip(self._sizes(), names, strict=False)
        ]

    def _input_units(self, found: Units) -> Units:
        """A penalty in the caller's units would make a column of tiny units too steep."""
        units = usable(found)
        least = 0 if self.alpha == "auto" else (self.alpha / self._loss_scales().mean()) ** 0.5
        return units._replace(scale=np.maximum(units.scale, min(least, 1)))

    def _ends(self, at: int, n_layers: int) -> tuple[Units | None, Units | None]:
        return self._inputs if at == 0 else None, self._outputs if at == n_layers - 1 else None

    def _check_pretrained(self, widths: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        given = self.pretrained or {"coefs": [], "intercepts": [], "columns": []}
        shapes, names = (
            [coef.shape for coef in given["coefs"]],
            list(getattr(self, "feature_names_in_", ())),
        )
        if shapes != list(pairwise(widths[:-1]))[: len(shapes)]:
            raise ValueError(
                f"The pretrained layers have shapes {shapes}, which do not fit X's {widths[0]} "
                f"columns and hidden_layer_sizes={self.hidden_layer_sizes}."
            )
        if names and given["columns"] not in ([], names):
            raise ValueError(
                f"X has the columns {names}; the layers were trained on {given['columns']}."
            )
        if self.freeze > len(shapes):
            raise ValueError(
                f"freeze={self.freeze}, but {len(shapes)} layers are pretrained. Use transfer."
            )
        return list(zip(given["coefs"], given["intercepts"], strict=True))

    def _starting_weights(
        self, data: Data, fresh: bool, rng: np.random.Generator
    ) -> list[np.ndarray]:
        hidden = self._hidden()
        widths = [data.X.shape[1], *(layer[0] for layer in hidden), len(self._outputs.scale)]
        self._activations = [*(layer[1] for layer in hidden), "identity"]
        self._n_encoding, self.n_layers_ = len(self._sizes()), len(widths)
        given = self._check_pretrained(widths)
        if fresh:
            self._forget()
            self._memory: dict[str, list[np.ndarray]] = {}
            self._inputs = self._input_units(found := column_units(data.X, data.weights))
        elif [np.shape(coef) for coef in self.coefs_] != list(pairwise(widths)):
            raise ValueError(
                "The layers' sizes have changed, so training cannot go on. Fit afresh."
            )
        else:
            given = list(zip(self.coefs_, self.intercepts_, strict=True))
        if sp.issparse(data.X):
            self._inputs = self._inputs._replace(centre=np.zeros(widths[0]))
        weights = [
            standardised(*layer, *self._ends(at, len(hidden) + 1)) for at, layer in enumerate(given)
        ]
        weights += [
            random_weights(*shape, self.activation, rng) for shape in pairwise(widths[len(given) :])
        ]
        if not given:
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
        return np.repeat(
            [head.weight for head in self._heads], [head.width for head in self._heads]
        ), 1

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

    def _held_out_score(self, data: Data) -> float | None:
        return None

    def _train(
        self,
        data: Data,
        held_out: Data | None,
        fresh: bool = True,
        strata: np.ndarray | None = None,
    ) -> None:
        rng, scores = self._generator(fresh), []
        if held_out is not None:
            like = (
                sp.csr_array
                if sp.issparse(data.X)
                else lambda X: X.toarray() if sp.issparse(X) else X
            )
            held_out = held_out._replace(X=like(held_out.X).astype(data.X.dtype, copy=False))
        elif self.early_stopping and self.solver != "lbfgs":
            data, held_out = self._split(data, generator_of(self.random_state), strata)
        self._memory, self._rate_share = {}, 1.0
        run = self._begin(data, fresh, rng)

        def score() -> None:
            assert held_out is not None
            self._store(run, data.X.dtype)
            scores.append(self._held_out_score(held_out))

        if self.solver == "lbfgs":
            self._minimise(run, data)
            n_undone = 0
        else:
            n_undone = self._descend(run, data, held_out, rng, score)
        scored = bool(scores) and scores[0] is not None
        self.validation_scores_ = scores if scored else None
        self.best_validation_score_ = scores[-1 - n_undone] if scored else None
        self.best_loss_ = None if self.early_stopping else min(self.loss_curve_)
        self._store(run, data.X.dtype)
        del self._frozen

    def _minimise(self, run: Run, data: Data) -> None:
        if self.dropout:
            raise ValueError('solver="lbfgs" needs a fixed objective. Use "adam" with dropout.')
        options = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol}
        found = minimise(run, data, self.freeze, options)
        check_divergence(self, found.fun, np.inf)
        self.n_iter_, self.loss_ = found.nit, float(found.fun * run.shares[0] * run.unit)
        self.loss_curve_, self._untrained_loss = [*self.loss_curve_, self.loss_], np.inf
        if found.status == 1:
            self._warn_unfinished()

    def _train_further(self, data: Data, fresh: bool) -> None:
        """Take one epoch, and keep the optimiser's memory for the next."""
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Use fit.")
        rng = self._generator(fresh)
        run = self._begin(data, fresh, rng)
        self._epoch(run, data, rng)
        self._memory = {
            self.solver: [np.array([layer.first, layer.second]) for layer in run.layers]
        }
        self.n_iter_, self.best_loss_ = 1, min(self.loss_curve_)
        self.validation_scores_ = self.best_validation_score_ = None
        self._store(run, data.X.dtype)
        del self._frozen
