from typing import Any

import numpy as np

from mlcore._kernels.linear.rows import Rows

class Trainer:
    rate: float
    @property
    def step(self) -> float: ...
    def __init__(
        self,
        rows: Rows,
        targets: np.ndarray,
        row_weights: np.ndarray | None,
        n_outputs: int,
        plan: Any,
        step: float,
    ) -> None: ...
    def exchange(self, kind: int, values: np.ndarray, write: bool) -> None: ...
    def shuffle(self, seed: int) -> None: ...
    def epoch(self) -> tuple[float, float]: ...
