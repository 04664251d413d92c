"""What the networks with targets share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, integer, number, one_of
from mlcore._core.targets import encode_labels
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.neural_network._descent import Data, Run
from mlcore.neural_network._network import Network
from mlcore.neural_network._transfer import TRANSFER_RULES
from mlcore.neural_network._units import Units, in_units, pooled

_SCORED_AT_ONCE = 4096  # held-out rows, which are copied to be scored
_SETTLING_ROWS = 100  # these give a scale to about 7%; after them, partial_fit's scales stay


def codes_of(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the classes."""
    found, codes = encode_labels(labels)
    places = {label: at for at, label in enumerate(classes.tolist())}
    if new := [label for label in found.tolist() if label not in places]:
        raise ValueError(
            f"y has the classes {new}, which are not among the model's {list(places)}."
        )
    return np.array([places[label] for label in found.tolist()], np.int32)[codes]


def has_validation_set(X_val: MatrixLike, y_val: MatrixLike) -> bool:
    """Say whether both are given; raise if only one is."""
    if (X_val is None) != (y_val is None):
        raise ValueError("Give both X_val and y_val, or neither.")
    return X_val is not None


class MLP(Network):
    """A subclass supplies ``_data``, which learns the classes or the units if ``fresh``."""

    _rules = (
        Network._rules
        | TRANSFER_RULES
        | {
            "solver": one_of("adam", "sgd", "lbfgs"),
            "learning_rate": one_of("constant", "invscaling", "adaptive"),
            "power_t": number(0, ends="[)"),
            "shuffle": BOOLEAN,
            "warm_start": BOOLEAN,
            "momentum": number(0, 1, "[]"),
            "nesterovs_momentum": BOOLEAN,
            "beta_1": number(0, 1, "[)"),
            "beta_2": number(0, 1, "[)"),
            "epsilon": number(0),
            "max_fun": integer(1),
        }
    )
    warm_start: bool
    _settling = False  # whether partial_fit has seen too few rows to know their scales

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: MatrixLike = None,
        y_val: MatrixLike = None,
    ) -> Self:
        """Train until the loss stalls: with ``early_stopping``, the loss on held-out rows.

        Those are ``X_val`` and ``y_val`` if given, whose curve is recorded in any case.
        """
        fresh = not (self.warm_start and hasattr(self, "coefs_"))
        data, held_out = self._checked(X, y, sample_weight, fresh), None
        if not fresh:
            self._check_warm_start(data)
        if has_validation_set(X_val, y_val):
            if self.solver == "lbfgs":
                raise ValueError('solver="lbfgs" has no epochs to validate. Use "adam" or "sgd".')
            held_out = self._checked(X_val, y_val, None, False)
        self._train(data, held_out, fresh, self._strata(data))
        self._settling = False
        return self

    def _train_further(self, data: Data, fresh: bool) -> None:
        """Take one epoch, and keep the optimiser's memory for the next."""
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Use fit.")
        if self._settling:
            data = self._settle(data)
        rng = self._generator(fresh)
        run = self._begin(data, fresh, rng)
        self._epoch(run, data, rng)
        self._memory = {
            self.solver: [np.array([layer.first, layer.second]) for layer in run.layers]
        }
        self._settling = (fresh or self._settling) and self.t_ < _SETTLING_ROWS
        self.n_iter_, self.best_loss_ = 1, min(self.loss_curve_)
        self.validation_scores_ = self.best_validation_score_ = None
        self._store(run, data.X.dtype)
        del self._frozen

    def _settle(self, data: Data) -> Data:
        """Let these rows correct the scales, and return them with their targets in the new ones.

        The standardised weights stay, as if the scales had been right from the start. Pretrained
        layers were not drawn for the old scales, so they stay in the caller's units.
        """
        n = len(self.coefs_)
        layers = list(zip(self.coefs_, self.intercepts_, strict=True))
        weights = self._standardised(layers, n)
        data = self._settle_targets(data)
        self._learn_column_units(pooled(self._found_columns, data.X, data.weights, self.t_))
        for at in range(len(self.pretrained["coefs"]) if self.pretrained else 0, n):
            layers[at] = in_units(weights[at], *self._ends(at, n), data.X.dtype)
        self.coefs_, self.intercepts_ = map(list, zip(*layers, strict=True))
        return data

    def _settle_targets(self, data: Data) -> Data:
        return data

    def _learn_column_units(self, found: Units) -> None:
        self._found_columns = found
        super()._learn_column_units(found)

    def _check_warm_start(self, data: Data) -> None:
        """Refuse targets that suit a batch of ``partial_fit``, but not a whole fit."""

    def _checked(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None,
        fresh: bool,
        **options: Any,
    ) -> Data:
        X = check_training(self, X) if fresh else check_query(self, X)
        return self._data(X, y, check_sample_weight(sample_weight, X.shape[0]), fresh, **options)

    def _data(self, X: Matrix, y: MatrixLike, weights: np.ndarray | None, fresh: bool) -> Data:
        raise NotImplementedError

    def _strata(self, data: Data) -> np.ndarray | None:
        return None

    def _has_epochs(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError('partial_fit needs solver="adam" or "sgd".')
        return True

    def _score_epoch(self, run: Run, held_out: Data) -> None:
        assert held_out.targets is not None
        X, targets, weights, rows = held_out.X, held_out.targets, held_out.weights, held_out.rows
        self._store(run, X.dtype)
        parts = np.array_split(rows, 1 + len(rows) // _SCORED_AT_ONCE)
        raw = np.concatenate([self._raw(X[part]) for part in parts])
        score = self._held_out_score(raw, targets[rows], None if weights is None else weights[rows])
        self.validation_scores_ = [*(self.validation_scores_ or ()), score]

    def _held_out_score(
        self, raw: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> float:
        raise NotImplementedError
