import numpy as np

from mlcore._kernels.distance.scan import Frame, Tiles

is_fast: bool

def query_cycles(n_rows: int, n_columns: int) -> float: ...

class Screen(Tiles):
    def __init__(
        self, matrix: np.ndarray, metric: str, p: float, frame: Frame, n_threads: int
    ) -> None: ...
