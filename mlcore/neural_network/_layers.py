"""Layers as the engine trains them, and as users get them."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mlcore._core.blas import serial_blas
from mlcore._core.memory import aligned_zeros, empty_result, require_memory
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix
from mlcore._kernels.neural.forward import forward
from mlcore._kernels.neural.learner import stride_of

_FEW_ROWS = 4  # up to this many, BLAS costs more to call than it saves
_BLOCK_VALUES = 2**16  # of a layer at a time, so that they stay in the cache
_ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "logistic": lambda x: expit(x, out=x),
}


class Layer(NamedTuple):
    """Padded float32 weights with the biases as their last row, and what an optimiser keeps."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray
    decay: np.ndarray
    width: int

    @classmethod
    def of(cls, weights: np.ndarray, decay: float | np.ndarray = 0.0) -> "Layer":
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
    if type(X) is np.ndarray and len(X) <= _FEW_ROWS:
        try:
            return forward(X, coefs, intercepts, activations)
        except (TypeError, ValueError):  # weights that a user has set may have any layout
            pass
    found = empty_result((X.shape[0], len(intercepts[-1])), X.dtype)
    step = max(256, _BLOCK_VALUES // max(map(len, intercepts)))

    def fill(start: int) -> None:
        block = X[start : start + step] if len(found) > step else X
        for coef, intercept, activation in zip(coefs, intercepts, activations, strict=True):
            block = block @ coef
            block += intercept
            block = _ACTIVATIONS[activation](block)
        found[start : start + step] = block

    if len(found) <= step:
        fill(0)
    else:
        with serial_blas, ThreadPoolExecutor(thread_count(n_jobs)) as pool:
            list(pool.map(fill, range(0, len(found), step)))
    return found
