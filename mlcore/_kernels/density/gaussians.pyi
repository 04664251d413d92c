import numpy as np

from mlcore._kernels.linear.rows import Rows

#: levels, factors, centres, scales
type Model = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

def evaluate(
    rows: Rows, model: Model, densities: np.ndarray | None, shares: np.ndarray | None
) -> None: ...
def moments(
    rows: Rows, model: Model | None, labels: np.ndarray | None, means: np.ndarray, crossed: bool
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]: ...
