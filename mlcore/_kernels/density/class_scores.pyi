from enum import IntEnum

import numpy as np
import scipy.sparse as sp

class Terms(IntEnum):
    PRODUCTS = 0
    COUNTS = 1
    PRESENCES = 2
    SQUARES = 3
    KNOWN_SQUARES = 4
    CODES = 5

class Answer(IntEnum):
    JOINT = 0
    BEST = 1
    LOG_SHARES = 2
    SHARES = 3

class Scorer:
    def __init__(
        self,
        terms: Terms,
        levels: np.ndarray,
        table: np.ndarray,
        extra: np.ndarray | float | None = None,
    ) -> None: ...
    def answer(
        self, X: np.ndarray | sp.csr_array, answer: Answer, out: np.ndarray, n_threads: int
    ) -> bool: ...
