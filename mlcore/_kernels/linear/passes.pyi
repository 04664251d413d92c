from typing import Any

import numpy as np

class Rows:
    n_threads: int
    n_values: int
    def __init__(
        self, X: Any, centre: np.ndarray, intercept: bool, chosen: np.ndarray | None, n_threads: int
    ) -> None: ...
    def copy_columns(self, columns: np.ndarray, means: np.ndarray, out: np.ndarray) -> None: ...

def gram(
    rows: Rows, weights: np.ndarray | None = None, extra: np.ndarray | None = None
) -> np.ndarray: ...
def scores(rows: Rows, coefficients: np.ndarray, power: int = 1) -> np.ndarray: ...
def power_sums(
    rows: Rows, factors: np.ndarray, n_powers: int = 1, weights: np.ndarray | None = None
) -> np.ndarray: ...
def squares_gradient(
    rows: Rows,
    coefficients: np.ndarray,
    weights: np.ndarray | None,
    targets: np.ndarray | None = None,
) -> np.ndarray: ...
def log_loss(
    rows: Rows, coefficients: np.ndarray, weights: np.ndarray | None, labels: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]: ...
def softmax_hessian_product(
    rows: Rows, direction: np.ndarray, weights: np.ndarray | None, probabilities: np.ndarray
) -> np.ndarray: ...
def column_counts(indices: np.ndarray, n_columns: int) -> np.ndarray: ...
