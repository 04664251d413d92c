import numpy as np

GROUP_STEP: int
MAX_GROUP: int

class Centres:
    def __init__(
        self,
        centres: np.ndarray,
        frame: tuple[np.ndarray, float],
        owners: np.ndarray,
        group_size: int,
    ) -> None: ...

class Assignment:
    labels: np.ndarray
    far: bool
    def __init__(self, matrix: np.ndarray, n_threads: int, lasting: bool = False) -> None: ...
    def assign(self, centres: Centres, squares: np.ndarray | None = None) -> int: ...
