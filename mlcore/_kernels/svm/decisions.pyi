import numpy as np

from mlcore._kernels.distance.panels import Panels

def decide(
    panels: Panels,
    queries: np.ndarray,
    coefficients: np.ndarray,
    bounds: np.ndarray,
    decisions: np.ndarray,
    n_threads: int,
) -> None: ...
def decide_from_values(
    values: np.ndarray,
    coefficients: np.ndarray,
    bounds: np.ndarray,
    decisions: np.ndarray,
    n_threads: int,
) -> None: ...
def class_scores(decisions: np.ndarray, k: int, graded: bool) -> np.ndarray: ...
