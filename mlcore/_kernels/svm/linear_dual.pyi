from typing import Any

import numpy as np

type Geometry = tuple[Any, np.ndarray, np.ndarray, float]

class Descent:
    def run(self, tol: float, max_visits: float, firmness: float) -> tuple[float, float]: ...
    def sums(self) -> tuple[np.ndarray, np.ndarray]: ...

class IntervalDescent(Descent):
    b: memoryview
    def __init__(
        self,
        geometry: Geometry,
        seed: int,
        low: np.ndarray,
        high: np.ndarray,
        costs: np.ndarray,
        squared: bool,
    ) -> None: ...

class JointDescent(Descent):
    def __init__(
        self, geometry: Geometry, seed: int, labels: np.ndarray, costs: np.ndarray, n_classes: int
    ) -> None: ...
