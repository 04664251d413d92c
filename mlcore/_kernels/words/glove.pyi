import numpy as np

class Trainer:
    state: memoryview
    def __init__(
        self,
        vectors: np.ndarray,
        size: int,
        pairs: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        rate: float,
    ) -> None: ...
    def epoch(self, n_threads: int) -> float: ...
