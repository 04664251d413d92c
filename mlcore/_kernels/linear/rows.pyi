from typing import Any

import numpy as np

class Rows:
    n_threads: int
    n_values: int
    def __init__(
        self, X: Any, centre: np.ndarray, intercept: bool, chosen: np.ndarray | None, n_threads: int
    ) -> None: ...
    def copy_columns(self, columns: np.ndarray, means: np.ndarray, out: np.ndarray) -> None: ...

def column_counts(indices: np.ndarray, n_columns: int) -> np.ndarray: ...

class SparseColumns:
    counts: np.ndarray
    def __init__(self, X: Any, n_threads: int) -> None: ...
    def copy(
        self, columns: np.ndarray, starts: np.ndarray, values: np.ndarray, rows: np.ndarray
    ) -> None: ...
