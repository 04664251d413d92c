import numpy as np

def conditional_affinities(
    distances: np.ndarray, perplexity: float, n_threads: int
) -> np.ndarray: ...
