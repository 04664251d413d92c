import numpy as np

def all_finite(
    values: np.ndarray, n_threads: int = 1, copy_to: np.ndarray | None = None
) -> bool: ...
