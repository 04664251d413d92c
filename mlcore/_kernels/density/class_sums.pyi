import numpy as np
import scipy.sparse as sp

def moments(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    origins: np.ndarray,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray]: ...
def totals(
    X: np.ndarray | sp.csr_array,
    labels: np.ndarray,
    weights: np.ndarray | None,
    k: int,
    threshold: float | None,
    n_threads: int,
) -> tuple[np.ndarray, float]: ...
def tallies(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    k: int,
    starts: np.ndarray,
    n_threads: int,
) -> tuple[np.ndarray, float]: ...
