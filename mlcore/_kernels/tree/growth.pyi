from typing import Any

import numpy as np

from mlcore._kernels.tree.ranking import Ranking

def bootstrap_counts(
    seed: int, n_draws: int, cumulative_weights: np.ndarray | None, n_rows: int
) -> np.ndarray: ...

class Growth:
    def __init__(
        self,
        ranking: Ranking,
        settings: Any,
        weights: np.ndarray | None,
        n_threads: int,
        n_trees: int = 1,
        n_draws: int = 0,
        balanced: bool = False,
    ) -> None: ...
    def forest(self, seeds: list[int]) -> list[tuple[np.ndarray, ...]]: ...
    def tree(self, seed: int) -> tuple[np.ndarray, ...]: ...
