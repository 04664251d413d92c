from typing import Any

import numpy as np

def sparse_nearest(
    X: Any, centres: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]: ...
def sparse_sums(X: Any, labels: np.ndarray, weights: np.ndarray | None, k: int) -> np.ndarray: ...
