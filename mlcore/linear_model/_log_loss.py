"""The objective of logistic regression: the weighted log loss, l1 |w|_1 and l2 |w|^2 / 2.

Two classes have one output. More have one each, and adding the same vector to all of them changes
no probability.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mlcore._kernels.linear import passes
from mlcore.linear_model._design import Design, spread_sample

_SUFFICIENT = 1e-4  # the share of the promised decrease that a step must deliver
_MAX_BACKTRACKS = 40
_BOLDEST = (
    3  # the most that a step may promise, in multiples of the objective, which stays positive
)
_RESOLUTION = 1e-14  # of the objective, as a share of it


class Point(NamedTuple):
    theta: np.ndarray
    value: float
    gradient: np.ndarray  # without the L1 term
    per_row: np.ndarray  # the loss's curvature if there is one output, and else the probabilities


@dataclass
class LogLoss:
    design: Design
    labels: np.ndarray  # class numbers, as floats
    n_classes: int
    l1: float
    l2: float

    @property
    def n_outputs(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    @property
    def n_parameters(self) -> int:
        return self.n_outputs * (self.design.n_columns + 1)

    def class_totals(self) -> np.ndarray:
        return np.bincount(self.labels.astype(np.intp), self.design.weights, self.n_classes)

    def without_columns(self) -> tuple[np.ndarray, float]:
        """Return the best theta whose coefficients are zero, and its objective."""
        theta = np.zeros((self.design.n_columns + 1, self.n_outputs))
        if not self.design.intercept:
            return theta, self.design.total * np.log(self.n_classes)
        totals = self.class_totals()
        logs = np.log(totals / self.design.total)
        theta[-1] = logs[1] - logs[0] if self.n_outputs == 1 else logs - logs.mean()
        return theta, -float(totals @ logs)

    def sample(self, n: int) -> Self:
        """Return the same objective, estimated from n rows."""
        rows, factors = spread_sample(self.design.weights, self.design.n_rows, n)
        return replace(self, design=self.design.subset(rows, factors), labels=self.labels[rows])

    def least_weight(self) -> float:
        """Return the lightest row's weight."""
        return 1 if self.design.weights is None else self.design.weights.min()

    def data_terms(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the loss without the penalty, its gradient, and `Point.per_row`."""
        return passes.log_loss(self.design.rows, theta, self.design.weights, self.labels)

    def at(self, theta: np.ndarray) -> Point:
        coef, (value, gradient, per_row) = theta[:-1], self.data_terms(theta)
        if self.l2:
            value += self.l2 / 2 * np.vdot(coef, coef)
            gradient[:-1] += self.l2 * coef
        return Point(theta, value + self.l1_term(theta), gradient, per_row)

    def l1_term(self, theta: np.ndarray) -> float:
        return self.l1 * np.abs(theta[:-1]).sum() if self.l1 else 0

    def weighted(self, per_row: np.ndarray) -> np.ndarray:
        return per_row if self.design.weights is None else per_row * self.design.weights

    def curvatures(self, point: Point) -> np.ndarray:
        """Return each row's weighted second derivative in each output."""
        found = point.per_row
        return self.weighted(found if self.n_outputs == 1 else found * (1 - found))

    def hessian_product(self, point: Point, direction: np.ndarray) -> np.ndarray:
        image = self.data_product(point, direction)
        image[:-1] += self.l2 * direction[:-1]
        return image

    def data_product(self, point: Point, direction: np.ndarray) -> np.ndarray:
        """Return that product without the penalty."""
        rows, weights = self.design.rows, self.design.weights
        if self.n_outputs == 1:
            return passes.squares_gradient(rows, direction, self.weighted(point.per_row[0]))
        return passes.softmax_hessian_product(rows, direction, weights, point.per_row)

    def search(self, point: Point, step: np.ndarray, decrement: float) -> tuple[Point, int] | None:
        """Shorten a step, whose slope is ``-decrement``, until it pays; count the points tried."""
        share = min(1.0, _BOLDEST * point.value / decrement) if decrement > 0 else 1.0
        for n_tried in range(1, _MAX_BACKTRACKS):
            found = self.at(point.theta + step if share == 1 else point.theta + share * step)
            change = found.value - point.value
            if change <= _RESOLUTION * point.value - _SUFFICIENT * share * decrement:
                return found, n_tried
            if share * decrement < _RESOLUTION * point.value:
                break
            parabola = share * decrement / (2 * (change + share * decrement))
            share *= min(0.5, parabola) if parabola > 0.1 else 0.1
        return None

    def is_below_resolution(self, point: Point, decrement: float) -> bool:
        return decrement <= _RESOLUTION * point.value

    def largest_margin(self, theta: np.ndarray) -> float:
        """Return the most by which a row's own class outscores another."""
        scores, labels = passes.scores(self.design.rows, theta), self.labels.astype(np.intp)
        if self.n_outputs == 1:
            return (scores * (2 * labels - 1)).max()
        return (scores[labels, np.arange(len(labels))] - scores).max()
