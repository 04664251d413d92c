import numpy as np

from mlcore._kernels.distance.pairwise import Formula

PADDING: int

class Panels:
    pair_cycles: float
    def __init__(
        self, formula: Formula, matrix: np.ndarray, numbers: np.ndarray, n_threads: int
    ) -> None: ...
    def fill(
        self,
        matrix: np.ndarray,
        numbers: np.ndarray,
        lines: np.ndarray,
        slots: np.ndarray,
        n_threads: int,
    ) -> None: ...
