from typing import Any

import numpy as np

def stride_of(width: int) -> int: ...

class Learner:
    n_steps: int
    def __init__(
        self,
        layers: list[Any],
        batch_size: int,
        n_threads: int,
        rule: str,
        momentum: float,
        beta_2: float,
        epsilon: float,
    ) -> None: ...
    def use(self, X: Any, targets: np.ndarray | None, row_weights: np.ndarray | None) -> None: ...
    def run_rows(self, rows: np.ndarray, rate: float, seed: int) -> np.ndarray: ...
