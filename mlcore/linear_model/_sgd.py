"""What the two SGD estimators share: their parameters, and the loop over epochs."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import serial_blas
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, NONE, VERBOSE, integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, RandomState, seed_of
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.validation import validation_mask
from mlcore._kernels.linear import passes
from mlcore._kernels.linear.sgd import Trainer
from mlcore.linear_model._base import LinearModel, SparseCoefficients
from mlcore.linear_model._design import Design, dense
from mlcore.linear_model._rules import NOT_NEGATIVE, SHARE
from mlcore.linear_model._sgd_plan import STEEP_LOSSES, make_plan, merged_scales

_WEIGHTS, _SUMS, _VELOCITIES = range(3)
# A last epoch whose loss is this many times that of predicting zero has diverged.
_DIVERGED = 1e4
# "adaptive" divides a stalled rate by this, down to 1e-6 if set, or this share of an "auto" one.
_SLOWDOWN, _LEAST_RATE, _LEAST_SHARE = 5, 1e-6, 1e-4


class Batch(NamedTuple):
    X: Matrix
    targets: np.ndarray  # float64 values, or class numbers
    weights: np.ndarray | None
    n_outputs: int = 1
    class_weights: np.ndarray | None = None  # of a row in its own class's output


class SGD(SparseCoefficients, LinearModel):
    """``_memory`` holds what ``partial_fit`` needs to go on, beside ``coef_`` and ``t_``."""

    _rules = {
        "penalty": NONE | one_of("l2", "l1", "elasticnet"),
        "alpha": NOT_NEGATIVE,
        "l1_ratio": NONE | SHARE,
        "fit_intercept": BOOLEAN,
        "max_iter": integer(1),
        "tol": NONE | NOT_NEGATIVE,
        "shuffle": BOOLEAN,
        "verbose": VERBOSE,
        "epsilon": NOT_NEGATIVE,
        "random_state": RANDOM_STATE,
        "learning_rate": one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
        "eta0": one_of("auto") | number(0),
        "power_t": NOT_NEGATIVE,
        "early_stopping": BOOLEAN,
        "validation_fraction": number(0, 1),
        "n_iter_no_change": integer(1),
        "warm_start": BOOLEAN,
        "average": BOOLEAN | integer(0),
        "batch_size": NONE | integer(1),
        "momentum": number(0, 1, "[)"),
    }
    _aggressive_loss: str
    random_state: RandomState
    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    max_iter: int
    tol: float | None
    learning_rate: str
    eta0: float | str
    batch_size: int | None
    momentum: float
    loss_curve_: list[float]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        schedule = self.learning_rate
        if schedule == "optimal" and self.alpha == 0:
            raise ValueError('alpha must be > 0 for learning_rate="optimal", which divides by it.')
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'.")
        if schedule in ("pa1", "pa2") and (
            self.loss != self._aggressive_loss or self.batch_size != 1 or self.momentum
        ):
            raise ValueError(
                f"learning_rate={schedule!r} only works with loss={self._aggressive_loss!r}, "
                "batch_size=1 and no momentum."
            )

    def _held_out_score(self, scores: np.ndarray, targets: np.ndarray, weights: Any) -> float:
        raise NotImplementedError

    def _store(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        raise NotImplementedError

    def _loss_unit(self, scales: dict[str, Any]) -> float:
        """Return what ``tol`` is a share of."""
        return 1

    def _next_rows(self, X: MatrixLike) -> Matrix:
        """Check the X of ``partial_fit``."""
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit.")
        check = check_query if "_memory" in vars(self) else check_training
        return check(self, X, finite=False)

    def _fit_afresh(
        self, batch: Batch, coef_init: ArrayLike | None, intercept_init: ArrayLike | None
    ) -> None:
        if self.warm_start and hasattr(self, "coef_"):
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        self.t_, self.loss_curve_ = 1.0, []
        self._train(batch, {}, coef_init, intercept_init, self.max_iter)

    def _fit_further(self, batch: Batch) -> None:
        memory = vars(self).get("_memory", {})
        if not memory:
            self.t_, self.loss_curve_ = 1.0, []
        start = memory.get(_WEIGHTS) or (vars(self).get("coef_"), vars(self).get("intercept_"))
        self._train(batch, memory, start[0], start[1], None)

    def _train(
        self, batch: Batch, memory: dict[Any, Any], coef: Any, intercept: Any, max_iter: int | None
    ) -> None:
        """Run epochs from this start: up to ``max_iter``, or just one if that is None."""
        with serial_blas:
            seed = memory["seed"] if memory else seed_of(self.random_state)
            auto, n_jobs = self.eta0 == "auto", getattr(self, "n_jobs", None)
            keep = _columns_in_use(batch.X, coef, memory.get("scales"))
            design = Design(batch.X, batch.weights, self.fit_intercept, n_jobs, keep)
            targets = batch.targets[design.live]
            scales = merged_scales(memory.get("scales"), design, targets)
            if not auto:
                design.move_centre(np.zeros(design.n_columns))
            plan = make_plan(self, design, scales, batch.class_weights)
            if self.early_stopping:
                train, test = self._split(targets, seed)
                held_out, truth = design.subset(test), targets[test]
                design, targets = design.subset(train), targets[train]
            trainer = Trainer(design.rows, targets, design.weights, batch.n_outputs, plan, self.t_)
            run = _Run(trainer, design, batch.n_outputs, plan.average_from, memory, self.t_)
            if coef is not None or intercept is not None:
                zeros = np.zeros((batch.n_outputs, design.n_features))
                run.put(
                    _WEIGHTS, zeros if coef is None else coef, 0 if intercept is None else intercept
                )
            elif auto and not hasattr(self, "classes_"):
                run.put(_WEIGHTS, np.zeros(design.n_features), scales["mean"][-1])

            def score() -> float:
                scores = passes.scores(held_out.rows, run.answer())
                return self._held_out_score(scores, truth, held_out.weights)

            self._run_epochs(run, seed, scales, max_iter, score if self.early_stopping else None)
            self._store(*design.from_theta(run.answer()))
            self._memory = {"seed": seed, "scales": scales, **run.remembered(bool(self.momentum))}
            self.t_ = trainer.step

    def _split(self, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        generator, strata = (
            np.random.default_rng(seed),
            targets if hasattr(self, "classes_") else None,
        )
        held = validation_mask(len(targets), self.validation_fraction, generator, strata)
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _run_epochs(
        self,
        run: _Run,
        seed: int,
        scales: dict[str, Any],
        max_iter: int | None,
        score: Callable[[], float] | None,
    ) -> None:
        trainer, design, auto = run.trainer, run.design, self.eta0 == "auto"
        margin = (self.tol or 0) * (self._loss_unit(scales) if auto and not score else 1)
        margin *= design.total / design.n_rows if auto and not score else 1
        least_rate = _LEAST_SHARE * trainer.rate if auto else _LEAST_RATE
        curve, best, n_stalled, stopped = [], np.inf, 0, False
        for _ in progress(self, range(max_iter or 1), "epoch"):
            if self.shuffle:
                trainer.shuffle(seed)
            loss, penalty = trainer.epoch()
            curve.append((loss / design.n_rows + penalty) / run.n_outputs)
            if not np.isfinite(curve[-1]):
                self._diverged(len(curve))
            badness = -score() if score else curve[-1]
            n_stalled = n_stalled + 1 if self.tol is not None and badness >= best - margin else 0
            best = min(best, badness)
            if n_stalled >= self.n_iter_no_change:
                if stopped := self.learning_rate != "adaptive" or trainer.rate <= least_rate:
                    break
                trainer.rate, n_stalled = trainer.rate / _SLOWDOWN, 0
        size = max(scales["variance"][-1] + scales["mean"][-1] ** 2, hasattr(self, "classes_"))
        mean_loss = loss / design.total / run.n_outputs
        if not auto and self.loss in STEEP_LOSSES and mean_loss > _DIVERGED * size > 0:
            self._diverged(len(curve))
        self.n_iter_, self.loss_curve_ = len(curve), self.loss_curve_ + curve
        if max_iter and self.tol is not None and not stopped:
            warnings.warn(
                f"Maximum number of iteration reached before convergence: max_iter={max_iter}. "
                "Raise it, or set tol=None to run exactly that many epochs.",
                ConvergenceWarning,
                stacklevel=6,
            )

    def _diverged(self, epoch: int) -> None:
        optimal = self.learning_rate == "optimal"
        remedy = "a higher alpha, which sets that rate" if optimal else "a lower rate"
        raise ValueError(
            f"{type(self).__name__} diverged by epoch {epoch}: eta0={self.eta0!r} with "
            f"learning_rate={self.learning_rate!r} takes steps that are too long for these "
            f'columns. Use eta0="auto" or {remedy}.'
        )


def _columns_in_use(X: Matrix, coef: Any, scales: dict[str, Any] | None) -> np.ndarray | None:
    """Mark the columns that a sparse batch must keep, even if it has no value in them."""
    if isinstance(X, np.ndarray) or coef is None or np.shape(coef)[-1:] != X.shape[1:]:
        return None
    keep = np.asarray(np.atleast_2d(dense(coef)).any(axis=0))
    if scales:
        keep[slice(None) if scales["kept"] is None else scales["kept"]] = True
    return keep


class _Run:
    """Moves a model between the caller's terms and a trainer's, whose centre may be new."""

    def __init__(
        self,
        trainer: Trainer,
        design: Design,
        n_outputs: int,
        average_from: float,
        memory: dict[Any, Any],
        first_step: float,
    ) -> None:
        self.trainer, self.design, self.n_outputs = trainer, design, n_outputs
        self._averages = bool(average_from)
        self._first_averaged = max(average_from, first_step)
        if average_from and _SUMS in memory:
            self._first_averaged = memory["first_averaged"]
            self.put(_SUMS, *memory[_SUMS])
        if _VELOCITIES in memory:
            self.put(_VELOCITIES, *memory[_VELOCITIES])

    def put(self, kind: int, coef: Any, intercept: Any) -> None:
        theta = self.design.to_theta(coef, intercept, self.n_outputs)
        self.trainer.exchange(kind, theta, True)

    def _get(self, kind: int) -> np.ndarray:
        theta = np.empty((self.design.n_columns + 1, self.n_outputs))
        self.trainer.exchange(kind, theta, False)
        return theta

    def _n_averaged(self) -> float:
        return max(0, self.trainer.step - self._first_averaged) * self._averages

    def answer(self) -> np.ndarray:
        """Return the average over time, once there is one, and else the present weights."""
        return self._get(_SUMS) / self._n_averaged() if self._n_averaged() else self._get(_WEIGHTS)

    def remembered(self, velocities: bool) -> dict[Any, Any]:
        """Return what the answer alone does not tell."""
        kinds = [_WEIGHTS, _SUMS] * bool(self._n_averaged()) + [_VELOCITIES] * velocities
        found: dict[Any, Any] = {"first_averaged": self._first_averaged}
        return found | {kind: self.design.from_theta(self._get(kind), np.float64) for kind in kinds}
