from typing import Any

import numpy as np

#: A C-ordered float array, or a canonical CSR array.
type Rows = Any

class Index:
    query_cycles: float
    def __init__(self, matrix: Rows, metric: str, p: float) -> None: ...
    def nearest(
        self,
        queries: Rows,
        own_from: int,
        n_threads: int,
        distances: np.ndarray,
        neighbors: np.ndarray,
    ) -> float: ...
    def within(
        self, queries: Rows, own_from: int, n_threads: int, radii: np.ndarray, by_distance: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
