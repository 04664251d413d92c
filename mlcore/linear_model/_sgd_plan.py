"""From an SGD estimator's parameters, and the scales of the data, to the size of every step.

Update t, counted from 0, has the rate 1 / ((1 + t / horizon)^power / rate + slope t), which covers
every schedule. With ``eta0="auto"`` the columns are centred, and column j steps by the rate times a
gain of about 1 / its variance. That is descent on standardised columns, but of the caller's
objective: the penalty's steps take the same gains.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlcore._kernels.linear import passes
from mlcore.linear_model._design import Design

Scales = dict[str, Any]

REGRESSION_LOSSES = ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
# The curvature of each loss whose gradient is unbounded, so that too long a step can diverge.
STEEP_LOSSES = {"squared_error": 1.0, "squared_epsilon_insensitive": 2.0, "squared_hinge": 2.0}
# A rare column is scaled up only until its typical non-zero value is this large.
_RARE_SIZE = 3.0
# In a wide sparse matrix columns share one unit, unless a column's values are this much smaller.
_WIDE_COLUMNS, _ODD_UNIT = 1000, 100.0
# First rates, times a row's mean squared length; and the most that they may be.
_FIRST_RATES = {"optimal": (3.0, np.inf), "invscaling": (0.5, 0.01)}
_LEVEL_RATE = (0.1, 0.01)
_MARGIN_RATE = 1.0  # the least first rate of a margin loss whose gradient is bounded
_LOG_LOSS_FACTOR = 4  # its curvature is a quarter at most
_HORIZON = 1  # rows for each column, after which "optimal" slows as 1 / sqrt(t)
_POWER_STEPS = 6


@dataclass
class Plan:
    loss: str
    epsilon: float
    l1: float
    l2: float
    batch_size: int
    momentum: float
    average_from: float  # the first update that is averaged, or 0
    class_weights: np.ndarray | None
    signed: bool  # whether a regression loss is fitted to classes, as -1 and 1
    aggressive: int = 0  # 1 or 2 for the passive-aggressive rules, whose limit is the rate
    rate: float = 0
    slope: float = 0
    horizon: float = 1
    power: float = 0
    gains: np.ndarray | None = None
    intercept_gain: float = 0
    curvature: float = 0  # if set, no step passes the minimum of its own row's loss


def merged_scales(seen: Scales | None, design: Design, targets: np.ndarray) -> Scales:
    """Add a batch to the running moments of the design's columns, and last of the target.

    The design must keep every column that was ``seen``.
    """
    ones = np.ones((1, design.n_rows))
    sums = passes.power_sums(design.rows, ones, 3, design.weights)[:, :, 0] / design.total
    design.checked(sums[:2])
    centred, level = design.centred_targets(targets[None])
    sums[:, -1] = 0, design.squared_norm(centred[0]) / design.total, 0
    shift = sums[0] * design.intercept
    mean, variance = np.append(design.centre, level) + shift, np.maximum(0, sums[1] - shift**2)
    full = np.append(design.full, False) if design.sparse else np.ones(len(mean), bool)
    found = {"mean": mean, "variance": variance, "fourth": sums[2], "full": full}
    kept, total = None if isinstance(design.kept, slice) else design.kept, design.total
    if seen:
        old = {name: seen[name] for name in found}
        if len(old["mean"]) < len(mean):
            places = np.append(
                seen["kept"] if kept is None else kept.searchsorted(seen["kept"]), -1
            )
            for name, values in found.items():
                old[name] = np.zeros_like(values)
                old[name][places] = seen[name]
        total += seen["total"]
        new, change = design.total / total, mean - old["mean"]
        found = {
            "mean": old["mean"] + new * change,
            "variance": new * variance + (1 - new) * (old["variance"] + new * change**2),
            "fourth": new * sums[2] + (1 - new) * old["fourth"],
            "full": full & old["full"],
        }
    return {**found, "total": total, "kept": kept}


def make_plan(model: Any, design: Design, scales: Scales, class_weights: np.ndarray | None) -> Plan:
    """Return the plan. With ``eta0="auto"`` this also centres the design."""
    alpha, schedule = float(model.alpha), model.learning_rate
    l1_share = {"l2": 0, "l1": 1, "elasticnet": model.l1_ratio, None: 0}[model.penalty]
    strength = alpha * (model.penalty is not None)
    classifier = hasattr(model, "classes_")
    plan = Plan(
        model.loss,
        model.epsilon,
        strength * l1_share,
        strength * (1 - l1_share),
        min(model.batch_size or design.n_rows, design.n_rows),
        model.momentum,
        int(model.average),
        class_weights,
        classifier and model.loss in REGRESSION_LOSSES,
        aggressive={"pa1": 1, "pa2": 2}.get(schedule, 0),
        power=model.power_t if schedule == "invscaling" else 0,
        intercept_gain=float(design.intercept),
    )
    if model.eta0 == "auto":
        _condition(plan, design, scales, schedule, alpha)
        return plan
    plan.rate = model.eta0
    if schedule == "optimal":
        plan.rate, plan.slope = alpha**-0.25, alpha
    if design.sparse:  # scikit-learn's damping: the intercept moves at every row, a word seldom
        plan.intercept_gain *= 0.01
    return plan


def _condition(plan: Plan, design: Design, scales: Scales, schedule: str, alpha: float) -> None:
    mean, variance, fourth, full = (
        scales[name][:-1] for name in ("mean", "variance", "fourth", "full")
    )
    centre = np.where(full, mean, 0)
    design.move_centre(centre)
    squares, weight = variance + (mean - centre) ** 2, design.total / design.n_rows
    units = _squared_units(squares, fourth, design.sparse)
    plan.gains = np.divide(1, units + plan.l2 / weight, out=np.zeros_like(units), where=units > 0)
    length = float(plan.gains @ squares) + plan.intercept_gain or 1.0
    relative, most = _FIRST_RATES.get(schedule, _LEVEL_RATE)
    if plan.loss not in (*STEEP_LOSSES, *REGRESSION_LOSSES):
        relative = max(relative, _MARGIN_RATE)
    factor = _LOG_LOSS_FACTOR if plan.loss == "log_loss" else 1 / STEEP_LOSSES.get(plan.loss, 1)
    rate = min(relative * factor / length, most) * (1 - plan.momentum)
    if plan.batch_size > 1:
        steepest = _top_curvature(design, plan.gains) + length / plan.batch_size
        rate = min(rate * plan.batch_size, factor / steepest)
    spread = 1 if plan.signed else np.sqrt(scales["variance"][-1])
    if plan.loss == "epsilon_insensitive":  # its gradient is 1 whatever the size of the errors
        rate *= spread or 1
    elif plan.loss == "huber" and spread > plan.epsilon > 0:
        rate *= spread / plan.epsilon
    plan.rate = rate / weight
    if plan.loss in STEEP_LOSSES:
        plan.curvature = STEEP_LOSSES[plan.loss] / (1 - plan.momentum)
    if schedule == "optimal":
        used = plan.gains[plan.gains > 0]
        plan.slope = alpha * float(np.median(used)) if len(used) else 0
        plan.power, plan.horizon = 0.5, _HORIZON * (len(used) + 1)


def _squared_units(squares: np.ndarray, fourth: np.ndarray, sparse: bool) -> np.ndarray:
    """Return the square of the size that counts as one in each column."""
    typical = np.divide(fourth, squares, out=np.zeros_like(squares), where=squares > 0)
    typical = np.where(np.isfinite(typical), np.maximum(typical, squares), squares)
    if not sparse or np.count_nonzero(squares) < _WIDE_COLUMNS:
        return np.maximum(squares, typical / _RARE_SIZE**2)
    shared = np.median(typical[squares > 0])
    return np.where(typical * _ODD_UNIT**2 < shared, typical, np.maximum(shared, squares))


def _top_curvature(design: Design, gains: np.ndarray) -> float:
    """Estimate the largest eigenvalue of the scaled rows' mean product, by power iteration."""
    roots = np.sqrt(np.append(gains, 1))[:, None]
    direction, size = np.random.default_rng(0).normal(0.5, 1, roots.shape), 1.0
    for _ in range(_POWER_STEPS):
        direction /= np.linalg.norm(direction) or 1
        direction = roots * passes.squares_gradient(design.rows, roots * direction, design.weights)
        size = float(np.linalg.norm(direction)) / design.total
    return size
