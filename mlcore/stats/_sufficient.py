"""Statistics that hold all that a model needs of its data, and that merge across batches."""

from typing import Any, NamedTuple

import numpy as np


class Moments(NamedTuple):
    """A total weight, a mean, and the sum of squares about it.

    ``scatter`` has the shape of ``mean``, or is a matrix of products for a vector ``mean``.
    """

    total: Any
    mean: np.ndarray
    scatter: np.ndarray

    def merged(self, other: Moments) -> Moments:
        """Return the moments of both together. Nothing cancels (Chan, Golub and LeVeque, 1979)."""
        total, gap = self.total + other.total, other.mean - self.mean
        share = other.total / np.where(total > 0, total, 1)
        weighted = gap * (self.total * share)
        between = np.outer(weighted, gap) if self.scatter.ndim > gap.ndim else weighted * gap
        mean = np.where(share < 0.5, self.mean + share * gap, other.mean - (1 - share) * gap)
        return Moments(total, mean, self.scatter + other.scatter + between)


def moments_of(X: np.ndarray, weights: np.ndarray) -> Moments:
    """Return the moments of float64 rows, with a matrix of products."""
    origin, total = X[weights.argmax()], weights.sum()
    gaps = X - origin
    gaps -= (shift := weights @ gaps / total)
    gaps *= np.sqrt(weights)[:, None]
    return Moments(total, origin + shift, gaps.T @ gaps)


def log_shares(counts: np.ndarray, pseudocounts: Any = 0) -> np.ndarray:
    """Return the logs of a Dirichlet posterior's mean, along the last axis; even if all is 0."""
    smoothed = np.add(counts, pseudocounts, dtype=np.float64)
    if not (totals := smoothed.sum(axis=-1, keepdims=True)).all():
        return log_shares(smoothed, totals == 0)
    with np.errstate(divide="ignore"):
        np.log(smoothed, out=smoothed)
    smoothed -= np.log(totals)
    return smoothed
