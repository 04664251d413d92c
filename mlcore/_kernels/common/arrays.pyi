import numpy as np

def all_finite(
    values: np.ndarray, n_threads: int = 1, copy_to: np.ndarray | None = None
) -> bool: ...
def is_canonical(
    indices: np.ndarray, starts: np.ndarray, width: int, ordered: bool, n_threads: int
) -> bool: ...
