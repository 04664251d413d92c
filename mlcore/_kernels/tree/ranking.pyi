from typing import Any

import numpy as np

class Ranking:
    n_rows: int
    n_features: int
    def __init__(self, X: Any, n_threads: int, rows: np.ndarray | None = None) -> None: ...
    def bin_edges(
        self, feature: int, max_bins: int, weights: np.ndarray | None = None
    ) -> np.ndarray: ...
