"""Logistic regression: the ordinary solver, with each sum over rows made a reduction.

It starts from a fit to a sample, whose Hessian then steers the steps, so few passes are needed.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlcore._core.blas import serial_blas
from mlcore._core.weights import class_weights
from mlcore.distributed._blocks import Block, Blocks, added
from mlcore.distributed._survey import Survey, block_design, survey_with_classes
from mlcore.linear_model._curvature import Curvature
from mlcore.linear_model._design import Design
from mlcore.linear_model._log_loss import LogLoss, Point
from mlcore.linear_model._newton import Newton
from mlcore.linear_model._proximal_newton import ProximalNewton

_MATRIX_PASSES = 2.0  # reading a block costs so much that a matrix adds little to a pass
_MOST_L1_PARAMETERS = 3000


@dataclass(frozen=True)
class _Setting:
    """What makes the blocks' objectives parts of one."""

    classes: np.ndarray  # that have weight
    factors: np.ndarray | None
    intercept: bool
    centre: np.ndarray

    def loss(self, block: Block, l1: float = 0, l2: float = 0) -> LogLoss:
        labels = np.ravel(block.y)
        codes = self.classes.searchsorted(labels).clip(max=len(self.classes) - 1)
        weights = block.weights
        if self.factors is not None:
            weights = self.factors[codes] * (self.classes[codes] == labels)
            weights = weights if block.weights is None else weights * block.weights
        if weights is not None and not weights.any():
            weights = np.full(len(codes), 1e-300)
        design = block_design(block._replace(weights=weights), self.intercept, self.centre)
        return LogLoss(design, codes[design.live].astype(float), len(self.classes), l1, l2)


def _terms(block: Block, setting: _Setting, theta: np.ndarray) -> tuple[Any, ...]:
    return setting.loss(block).data_terms(theta)[:2]


def _product(block: Block, setting: _Setting, theta: np.ndarray, direction: np.ndarray) -> Any:
    loss = setting.loss(block)
    return loss.data_product(loss.at(theta), direction)


def _margin(block: Block, setting: _Setting, theta: np.ndarray) -> float:
    return setting.loss(block).largest_margin(theta)


def _diagonal(block: Block, setting: _Setting, theta: np.ndarray) -> np.ndarray:
    loss = setting.loss(block)
    return Curvature(loss).power_sums(loss.at(theta))


def _grams(block: Block, setting: _Setting, theta: np.ndarray, joint: bool, damping: float) -> Any:
    loss = setting.loss(block)
    curvature = Curvature(loss)
    curvature.joint, curvature.damping = joint, damping
    return curvature.grams(loss.at(theta))


class _RemoteLoss(LogLoss):
    def __init__(
        self,
        blocks: Blocks,
        setting: _Setting,
        found: Survey,
        totals: np.ndarray,
        l1: float,
        l2: float,
    ) -> None:
        self.blocks, self.setting, self._totals = blocks, setting, totals
        self.local = setting.loss(found.sample(), l1, l2)
        factors = setting.factors
        self._least = found.least_weight * (1 if factors is None else factors.min())
        design: Any = SimpleNamespace(
            **{
                name: getattr(self.local.design, name)
                for name in ("n_columns", "intercept", "sparse")
            },
            n_rows=found.n_rows,
            total=totals.sum(),
            rows=SimpleNamespace(n_values=found.n_values),
            checked=self.local.design.checked,
            to_theta=self.local.design.to_theta,
        )
        super().__init__(design, np.empty(0), len(totals), l1, l2)

    def class_totals(self) -> np.ndarray:
        return self._totals

    def least_weight(self) -> float:
        return self._least

    def sample(self, n: int) -> Any:
        return self.local

    def data_terms(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, gradient = self.blocks.reduce(_terms, added, self.setting, theta)
        return value, gradient.copy(), np.empty(0)

    def data_product(self, point: Point, direction: np.ndarray) -> np.ndarray:
        return self.blocks.reduce(_product, added, self.setting, point.theta, direction).copy()

    def largest_margin(self, theta: np.ndarray) -> float:
        return self.blocks.reduce(_margin, max, self.setting, theta)


class _RemoteCurvature(Curvature):
    def __init__(self, loss: _RemoteLoss) -> None:
        super().__init__(loss)
        self._remote, self.exact = loss, False
        if loss.l1:
            self.joint, self.cost = True, _MATRIX_PASSES
        elif np.isfinite(self.cost):
            self.cost = _MATRIX_PASSES

    def power_sums(self, point: Point) -> np.ndarray:
        return self._remote.blocks.reduce(_diagonal, added, self._remote.setting, point.theta)

    def grams(self, point: Point) -> np.ndarray:
        arguments = self._remote.setting, point.theta, self.joint, self.damping
        return self._remote.blocks.reduce(_grams, added, *arguments).copy()


def _check_size(l1: float, width: int, n_classes: int) -> None:
    n_parameters = (width + 1) * (n_classes if n_classes > 2 else 1)
    if l1 and n_parameters > _MOST_L1_PARAMETERS:
        raise ValueError(
            f"With l1_ratio above 0, a distributed fit takes {_MOST_L1_PARAMETERS:,} coefficients, "
            f"and this model has {n_parameters:,} or more. Set l1_ratio=0, or use fewer columns."
        )


def fit_logistic(estimator: Any, blocks: Blocks) -> None:
    """Fit ``LogisticRegression``."""
    l1, l2 = estimator._penalties()
    _check_size(l1, blocks.width, 2)  # before any pass, where the columns alone are too many
    (classes, totals), found = survey_with_classes(blocks, estimator)
    factors = None
    if estimator.class_weight is not None:
        factors = class_weights(estimator.class_weight, classes, np.arange(len(classes)), totals)
        totals = totals * factors
    seen, estimator.classes_ = totals > 0, classes
    estimator._require_two_classes(classes[seen])
    _check_size(l1, blocks.width, int(seen.sum()))
    centre = found.moments.mean * found.full * estimator.fit_intercept
    factors = None if factors is None else factors[seen]
    setting = _Setting(classes[seen], factors, estimator.fit_intercept, centre)
    with serial_blas:
        loss = _RemoteLoss(blocks, setting, found, totals[seen], l1, l2)
        design: Design = loss.local.design
        start = estimator._start(loss, seen)
        if l1 and start is None and loss.local.class_totals().all():
            start = ProximalNewton(loss.local, None).minimise(0.01, range(30)).theta
        solver = (ProximalNewton if l1 else Newton)(loss, start, _RemoteCurvature(loss))
    estimator._finish(solver, design, seen)
