from typing import Any

import numpy as np

from mlcore._kernels.tree.binning import Binned

def quantile_of(values: np.ndarray, weights: np.ndarray | None, quantile: float) -> float: ...

class Scores:
    raw: np.ndarray
    def __init__(
        self,
        raw: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        settings: Any,
        n_threads: int,
    ) -> None: ...
    def mean_loss(self) -> float: ...

class Booster:
    def __init__(
        self, table: Binned, scores: Scores, settings: Any, seed: int, n_threads: int
    ) -> None: ...
    def mean_loss(self) -> float: ...
    def add_round(self, index: int) -> list[tuple[np.ndarray, ...]]: ...
