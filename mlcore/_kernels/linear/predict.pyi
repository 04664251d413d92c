from collections.abc import Callable
from typing import Any

import numpy as np

def linear_scores(
    X: Any, coef: np.ndarray, intercept: Any, classify: bool, thread_count: Callable[[None], int]
) -> tuple[np.ndarray, bool]: ...
