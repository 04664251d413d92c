import numpy as np

from mlcore._kernels.cluster.assignment import Assignment

class Sums:
    def __init__(
        self,
        matrix: np.ndarray,
        weights: np.ndarray | None,
        k: int,
        n_threads: int,
    ) -> None: ...
    def means(self) -> tuple[np.ndarray, np.ndarray]: ...
    def rebuild(self, labels: np.ndarray) -> None: ...
    def follow(self, assignment: Assignment, n_moved: int) -> None: ...
