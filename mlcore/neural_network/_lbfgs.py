"""Whole-batch training: SciPy's L-BFGS on the engine's gradient."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from mlcore._core.blas import serial_blas
from mlcore._kernels.neural.layers import Stack
from mlcore.neural_network._descent import Data, Run


def minimise(
    run: Run, data: Data, n_frozen: int, options: dict[str, float], steps: Iterator[int]
) -> OptimizeResult:
    """Move the layers that are not frozen towards a local minimum. The shares must be equal.

    Each iteration takes one of the ``steps``, which moves a progress bar.
    """
    layers, engine, share, total = run.layers[n_frozen:], run.engine, run.shares[0], data.total()
    assert isinstance(engine, Stack)
    ends = np.cumsum([layer.weights.size for layer in layers])[:-1]

    def place(point: np.ndarray) -> None:
        for layer, part in zip(layers, np.split(point, ends), strict=True):
            layer.weights[:], layer.first[:] = part.reshape(-1, layer.width), 0
        engine.refresh()

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        place(point)
        loss = run.mean_loss(data, 1) / share + sum(layer.penalty() for layer in layers) / total
        slopes = (
            layer.first[:, : layer.width] + layer.decay[:, None] * layer.weights for layer in layers
        )
        return loss, np.concatenate([part.ravel() for part in slopes], dtype=np.float64) / total

    def count(intermediate_result: OptimizeResult) -> None:
        next(steps, None)

    next(steps)
    start = np.concatenate([layer.weights.ravel() for layer in layers], dtype=np.float64)
    with serial_blas:
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", options=options, callback=count
        )
    place(found.x)
    return found
