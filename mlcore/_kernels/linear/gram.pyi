import numpy as np

from mlcore._kernels.linear.rows import Rows

def gram(
    rows: Rows, weights: np.ndarray | None = None, extra: np.ndarray | None = None
) -> np.ndarray: ...
def unit_diagonal(matrix: np.ndarray, ridge: float) -> tuple[np.ndarray, ...]: ...
