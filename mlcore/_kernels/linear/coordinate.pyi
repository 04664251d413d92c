from typing import Any

import numpy as np

def duality_gap(
    w: np.ndarray,
    slopes: np.ndarray,
    diagonal: np.ndarray,
    squared_error: float,
    l1: float,
    l2: float,
    positive: bool,
) -> float: ...

class Descent:
    w: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    positive: bool
    def close_gap(
        self, l1: float, l2: float, goal: float, max_sweeps: int
    ) -> tuple[int, float, bool]: ...
    def reduce(self, shrinkage: float, max_sweeps: int) -> tuple[int, float, bool]: ...
    def try_point(self, w: np.ndarray) -> bool: ...

class GramDescent(Descent):
    gram: np.ndarray
    gradient: np.ndarray
    def __init__(
        self,
        gram: np.ndarray,
        gradient: np.ndarray,
        value: float,
        w: np.ndarray,
        positive: bool = False,
        seed: int | None = None,
    ) -> None: ...

class ColumnDescent(Descent):
    def __init__(
        self,
        coordinates: tuple[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
        terms: tuple[np.ndarray, np.ndarray, np.ndarray | None],
        value: float,
        w: np.ndarray,
        positive: bool = False,
        seed: int | None = None,
    ) -> None: ...
