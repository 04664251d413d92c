import numpy as np

class Trainer:
    def __init__(
        self,
        inputs: np.ndarray,
        outputs: np.ndarray,
        keep: np.ndarray,
        window: int,
        cbow: bool,
        negative: int,
        noise: np.ndarray | None,
        paths: tuple[np.ndarray, np.ndarray] | None,
        n_threads: int,
    ) -> None: ...
    def train(
        self, ids: np.ndarray, first_rate: float, last_rate: float, seed: int
    ) -> np.ndarray: ...

def padded_width(size: int) -> int: ...
