import numpy as np

from mlcore._kernels.linear.rows import Rows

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
