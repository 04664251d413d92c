import numpy as np

class Dual:
    def __init__(
        self,
        multipliers: np.ndarray,
        residuals: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        epsilon: float,
    ) -> None: ...
    def rates(self) -> np.ndarray: ...
    def working_set(self, kept: np.ndarray, size: int) -> tuple[float, np.ndarray]: ...

def optimise_block(
    dual: Dual, members: np.ndarray, block: np.ndarray, tol: float, max_steps: int
) -> int: ...
