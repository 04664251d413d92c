from collections.abc import Callable
from typing import Any

import numpy as np

def forward(
    X: Any,
    coefs: list[np.ndarray],
    intercepts: list[np.ndarray],
    activations: list[str],
    thread_count: Callable[[int | None], int],
    n_jobs: int | None,
) -> np.ndarray: ...
