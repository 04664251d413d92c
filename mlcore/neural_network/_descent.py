"""Epochs of minibatch descent: schedules, stopping, and the record of the losses."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import Estimator
from mlcore._core.parameters import BOOLEAN, N_JOBS, VERBOSE, Rule, integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix
from mlcore._core.validation import validation_mask
from mlcore._kernels.neural.learner import Learner
from mlcore.neural_network._layers import Layer

DESCENT_RULES = {
    "batch_size": one_of("auto") | integer(1),
    "learning_rate_init": number(0),
    "max_iter": integer(1),
    "tol": number(0, ends="[)"),
    "n_iter_no_change": integer(1) | Rule(lambda value: value == math.inf, "numpy.inf"),
    "early_stopping": BOOLEAN,
    "validation_fraction": number(0, 1, "[)"),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
}
_AUTO_BATCH = 200
_PRODUCTS_PER_CALL = 1e9  # weights times rows between returns to Python: about a tenth of a second
_PATIENT_STEPS = 50  # before these, a held-out loss that does not fall says little
_LOWEST_RATE = 1e-6
_RUNAWAY = 1e3  # a loss this many times the untrained one, and above 1, has diverged


def check_divergence(model: Any, loss: float, untrained: float) -> None:
    """Raise if the loss has run far above that of the untrained network."""
    if not loss < _RUNAWAY * max(1, abs(untrained)):
        raise ValueError(
            f"{type(model).__name__} diverged in epoch {len(model.loss_curve_) + 1}: its loss is "
            f"{loss:.3g}. Lower learning_rate_init from {model.learning_rate_init}."
        )


class Data(NamedTuple):
    """The rows of a table that count, with what the engine reads for them."""

    X: Matrix
    targets: np.ndarray | None
    weights: np.ndarray | None
    rows: np.ndarray

    @classmethod
    def of(cls, X: Matrix, targets: np.ndarray | None, weights: np.ndarray | None) -> Data:
        """Take every row that has some weight."""
        rows = np.arange(X.shape[0], dtype=np.int32)
        return cls(X, targets, weights, rows if weights is None else rows[weights > 0])

    def total(self) -> float:
        """Return the rows' weight."""
        return len(self.rows) if self.weights is None else float(self.weights[self.rows].sum())


class Run(NamedTuple):
    """An engine and its layers. Its summed losses times ``shares`` are the objective."""

    engine: Learner
    layers: list[Layer]
    batch_size: int
    shares: np.ndarray
    unit: float = 1  # of the objective, as users see it

    def mean_loss(
        self, data: Data, rate: float = 0, rng: np.random.Generator | None = None
    ) -> float:
        """Go once through the rows, learning if there is a rate, and return their mean loss."""
        self.engine.use(data.X, data.targets, data.weights)
        n_weights = sum(layer.values.size for layer in self.layers)
        step = self.batch_size * math.ceil(_PRODUCTS_PER_CALL / n_weights / (self.batch_size + 20))
        seed, total = int(rng.integers(2**62)) if rng else 0, 0.0
        for start in range(0, len(data.rows), step):
            sums = self.engine.run_rows(data.rows[start : start + step], rate, seed + start)
            total += sums[: len(self.shares)] @ self.shares
        return float(total) / data.total()


class Descending(Estimator):
    """An estimator that is trained by epochs. These settings are parameters of only some."""

    solver, learning_rate, power_t, shuffle = "adam", "constant", 0.5, True
    momentum, nesterovs_momentum, beta_1, beta_2, epsilon = 0.9, True, 0.9, 0.999, 1e-8
    batch_size: Any
    learning_rate_init: float
    max_iter: int
    tol: float
    n_iter_no_change: float
    early_stopping: bool
    validation_fraction: float
    n_jobs: int | None

    def plot(self, ax: Any = None) -> Any:
        """Draw the training loss, and any held-out loss, on matplotlib axes; return those."""
        check_is_fitted(self)
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        ax.plot(range(1, len(self.loss_curve_) + 1), self.loss_curve_, label="training")
        if held_out := self.validation_loss_curve_:
            epochs = np.arange(-len(held_out), 0) + len(self.loss_curve_) + 1
            ax.plot(epochs, held_out, label="validation")
        ax.set(xlabel="epoch", ylabel="loss")
        ax.legend()
        return ax

    def _forget(self) -> None:
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] = []
        self.t_, self._n_steps, self._rate_share = 0, 0, 1.0

    def _batch_size(self, n_rows: int) -> int:
        whole = self.batch_size == "auto" or self.solver == "lbfgs"
        return min(n_rows, _AUTO_BATCH if whole else self.batch_size)

    def _engine_settings(self, layers: list[Layer], batch_size: int) -> tuple[Any, ...]:
        by_momentum = "nesterov" if self.nesterovs_momentum else "momentum"
        rule = {"adam": "adam", "lbfgs": "sum", "sgd": by_momentum}[self.solver]
        keep = self.beta_1 if rule == "adam" else self.momentum
        return layers, batch_size, thread_count(self.n_jobs), rule, keep, self.beta_2, self.epsilon

    def _split(
        self, data: Data, rng: np.random.Generator, strata: np.ndarray | None = None
    ) -> tuple[Data, Data]:
        rows, strata = data.rows, None if strata is None else strata[data.rows]
        held = validation_mask(len(rows), float(self.validation_fraction), rng, strata)
        return data._replace(rows=rows[~held]), data._replace(rows=rows[held])

    def _epoch(self, run: Run, data: Data, rng: np.random.Generator) -> float:
        """Train for an epoch, record it, and return its objective."""
        if not self.loss_curve_:
            self._untrained_loss = run.mean_loss(data._replace(rows=data.rows[: run.batch_size]))
        rate = self.learning_rate_init * self._rate_share
        if self.solver == "sgd" and self.learning_rate == "invscaling":
            rate /= (self.t_ + 1) ** self.power_t
        run.engine.n_steps = self._n_steps
        order = data._replace(rows=rng.permutation(data.rows)) if self.shuffle else data
        loss = run.mean_loss(order, rate, rng)
        n_batches = run.engine.n_steps - self._n_steps
        with np.errstate(all="ignore"):
            loss += (
                sum(map(Layer.penalty, run.layers)) * n_batches / data.total() * run.shares.mean()
            )
        check_divergence(self, loss, self._untrained_loss)
        self._n_steps, self.t_ = run.engine.n_steps, self.t_ + len(data.rows)
        self.loss_ = float(loss * run.unit)
        self.loss_curve_ = [*self.loss_curve_, self.loss_]
        return loss

    def _descend(
        self,
        run: Run,
        data: Data,
        held_out: Data | None,
        rng: np.random.Generator,
        after_epoch: Callable[[Run, Data], None] = lambda run, held_out: None,
    ) -> int:
        """Train until the loss stalls. Return how many epochs back the weights were restored."""
        best, best_epoch, best_values, n_stalled = math.inf, 0, [], 0
        stops_early = self.early_stopping and held_out is not None
        for epoch in progress(self, range(1, self.max_iter + 1), "epoch"):
            loss, self.n_iter_ = self._epoch(run, data, rng), epoch
            if held_out is not None:
                held_loss = run.mean_loss(held_out)
                self.validation_loss_curve_ = [*self.validation_loss_curve_, held_loss * run.unit]
                loss = held_loss if stops_early else loss
                after_epoch(run, held_out)
            too_soon = stops_early and self._n_steps < _PATIENT_STEPS
            n_stalled = 0 if too_soon or loss < best - self.tol else n_stalled + 1
            if loss < best:
                best, best_epoch = loss, epoch
                best_values = [layer.values.copy() for layer in run.layers if stops_early]
            if n_stalled > self.n_iter_no_change:
                adapts = self.solver == "sgd" and self.learning_rate == "adaptive"
                if not adapts or self.learning_rate_init * self._rate_share <= _LOWEST_RATE:
                    break
                self._rate_share, n_stalled = self._rate_share / 5, 0
        else:
            self._warn_unfinished("max_iter")
        for layer, values in zip(run.layers, best_values, strict=False):
            layer.values[:] = values
        return self.n_iter_ - best_epoch if best_values else 0

    def _warn_unfinished(self, limit: str) -> None:
        warnings.warn(
            f"{type(self).__name__} reached {limit}={getattr(self, limit)} while its loss was "
            f"still falling. Raise {limit} for a closer fit.",
            ConvergenceWarning,
            stacklevel=6,
        )
