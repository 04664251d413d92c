from collections.abc import Sequence

import numpy as np

def inverse_distances(distances: np.ndarray) -> np.ndarray: ...
def winners(
    neighbors: np.ndarray,
    weights: np.ndarray | None,
    labels: np.ndarray,
    n_classes: int,
    ks: Sequence[int],
) -> np.ndarray: ...
def fill_shares(
    neighbors: np.ndarray, weights: np.ndarray | None, labels: np.ndarray, shares: np.ndarray
) -> None: ...
def fill_means(
    neighbors: np.ndarray,
    weights: np.ndarray | None,
    targets: np.ndarray,
    ks: Sequence[int],
    means: np.ndarray,
) -> None: ...
