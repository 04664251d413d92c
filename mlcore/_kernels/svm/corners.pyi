import numpy as np

class RoundedLoss:
    width: float
    def __init__(
        self, low: np.ndarray, high: np.ndarray, costs: np.ndarray, width: float, cap: float
    ) -> None: ...
    def at(self, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]: ...
    def line_minimum(
        self,
        scores: np.ndarray,
        change: np.ndarray,
        penalty_slope: float,
        penalty_curvature: float,
        flat: float,
    ) -> float: ...
