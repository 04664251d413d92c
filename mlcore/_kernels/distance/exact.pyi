import numpy as np

from mlcore._kernels.distance.search import Rows

def row_lengths(matrix: Rows, n_threads: int) -> np.ndarray: ...
