import numpy as np

class Binned:
    n_lanes: int
    def __init__(
        self, X: np.ndarray, rows: np.ndarray | None, edges: list[np.ndarray], n_threads: int
    ) -> None: ...
