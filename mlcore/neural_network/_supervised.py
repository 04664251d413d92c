"""What ``MLPClassifier`` and ``MLPRegressor`` share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, NONE, Rule, integer, number, one_of
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.neural_network._descent import Data
from mlcore.neural_network._network import Network

TRANSFER_RULES = {
    "pretrained": NONE
    | Rule(lambda value: isinstance(value, dict) and "coefs" in value, "what transfer sets"),
    "freeze": integer(0),
}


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
        if has_validation_set(X_val, y_val):
            if self.solver == "lbfgs":
                raise ValueError('solver="lbfgs" has no epochs to validate. Use "adam" or "sgd".')
            held_out = self._checked(X_val, y_val, None, False)
        self._train(data, held_out, fresh, self._strata(data))
        return self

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

    def _held_out_rows(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the rows' raw outputs, targets and weights."""
        assert data.targets is not None
        parts = np.array_split(data.rows, 1 + len(data.rows) // 4096)
        raw = np.concatenate([self._raw(data.X[part]) for part in parts])
        return (
            raw,
            data.targets[data.rows],
            None if data.weights is None else data.weights[data.rows],
        )
