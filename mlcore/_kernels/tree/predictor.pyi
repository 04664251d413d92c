from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

class Output(IntEnum):
    SUMS = 0
    EXPONENTIAL = 1
    PROBABILITIES = 2
    CLASS = 3
    LEAVES = 4

class Predictor:
    def __init__(
        self,
        trees: Iterable[Sequence[np.ndarray]],
        baseline: Iterable[float],
        divisor: float = 1,
        logits: bool = False,
    ) -> None: ...
    def n_results(self, output: Output) -> int: ...
    def predict(self, X: Any, output: Output, n_threads: int = 1) -> np.ndarray: ...
