from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

class Part(IntEnum):
    WHOLE = 0
    SEASON = 1
    WEEKDAY = 2
    HOUR = 3

class Form(IntEnum):
    SCALED = 0
    IS_MISSING = 1
    ONE_HOT = 2
    CYCLE = 3

class Encoder:
    width: int
    def __init__(
        self,
        features: Iterable[Any],
        lookups: list[dict[Any, float] | None],
        read_slowly: Callable[[int, Any, dict[int, Any]], float],
    ) -> None: ...
    def rows(self, rows: Sequence[Any], keys: list[Any], news: dict[int, Any]) -> np.ndarray: ...
    def columns(self, numbers: list[np.ndarray], out: np.ndarray, n_threads: int) -> None: ...
