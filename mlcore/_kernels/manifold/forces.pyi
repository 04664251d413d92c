import numpy as np

#: data, indices, starts
type Affinities = tuple[np.ndarray, np.ndarray, np.ndarray]

class Descent:
    def __init__(
        self, points: np.ndarray, affinities: Affinities, angle: float, n_threads: int
    ) -> None: ...
    def rest(self) -> None: ...
    def divergence(self) -> float: ...
    def step(self, exaggeration: float, rate: float, momentum: float) -> float: ...

class Placing:
    def __init__(
        self,
        points: np.ndarray,
        fixed: np.ndarray,
        affinities: Affinities,
        angle: float,
        n_threads: int,
    ) -> None: ...
    def place(self) -> None: ...
