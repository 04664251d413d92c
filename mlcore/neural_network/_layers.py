"""Layers as the engine trains them, and as users get them."""

from typing import Any, NamedTuple

import numpy as np

from mlcore._core.memory import aligned_zeros, memory_limit, require_memory
from mlcore._core.parameters import Rule, integer, one_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix
from mlcore._kernels.neural.forward import forward
from mlcore._kernels.neural.learner import stride_of

SIZES = integer(1) | Rule(
    lambda sizes: (
        isinstance(sizes, tuple | list | range | np.ndarray) and all(map(integer(1).accepts, sizes))
    ),
    "a sequence of such integers",
)
ACTIVATION = one_of("relu", "tanh", "logistic", "identity")


def listed_sizes(sizes: Any) -> list[int]:
    """Return what ``SIZES`` accepts as a list."""
    return np.atleast_1d(sizes).astype(int).tolist()


class Layer(NamedTuple):
    """Padded float32 weights with the biases as their last row, and what an optimiser keeps."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray
    decay: np.ndarray
    width: int

    @classmethod
    def of(cls, weights: np.ndarray, decay: float | np.ndarray = 0.0) -> Layer:
        """Start from a matrix whose last row, which is not penalised, holds the biases."""
        height, width = weights.shape
        values, first, second = (aligned_zeros(height, stride_of(width + 1)) for _ in range(3))
        values[:, :width], penalties = weights, np.zeros(height, np.float32)
        penalties[:-1] = decay
        return cls(values, first, second, penalties, width)

    @property
    def weights(self) -> np.ndarray:
        """A view without the padding."""
        return self.values[:, : self.width]

    def penalty(self) -> float:
        """Return the sum of decay w^2 / 2."""
        return float(np.vecdot(self.values, self.values) @ self.decay) / 2


def random_weights(
    n_inputs: int, width: int, activation: str, rng: np.random.Generator
) -> np.ndarray:
    """Return Glorot and Bengio's uniform start, biases included."""
    what = f"A layer of {n_inputs:,} by {width:,} weights"
    require_memory(40 * n_inputs * width, what, "Use narrower layers.")
    bound = ((2 if activation == "logistic" else 6) / (n_inputs + width)) ** 0.5
    return (2 * rng.random((n_inputs + 1, width), np.float32) - 1) * bound


def propagate(
    X: Matrix,
    coefs: list[np.ndarray],
    intercepts: list[np.ndarray],
    activations: list[str],
    n_jobs: int | None,
) -> np.ndarray:
    """Return the last layer's values, in X's precision."""
    n_bytes = 8 * X.shape[0] * len(intercepts[-1])
    if n_bytes > memory_limit():
        require_memory(n_bytes, "The result", "Pass the rows in batches.")
    return forward(X, coefs, intercepts, activations, thread_count, n_jobs)
