import numpy as np

from mlcore._kernels.distance.panels import Panels

BLOCK_ROWS: int
SHAPES: tuple[str, ...]

class KernelSums:
    def __init__(
        self, panels: Panels, weights: np.ndarray, boxes: np.ndarray, shape: str, bandwidth: float
    ) -> None: ...
    def logs_at(
        self,
        queries: np.ndarray,
        order: np.ndarray,
        tolerance: float,
        log_floor: float,
        n_threads: int,
    ) -> np.ndarray: ...
