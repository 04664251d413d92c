import numpy as np
import scipy.sparse as sp

def fill_geodesics(graph: sp.csr_array, distances: np.ndarray, n_threads: int) -> None: ...
