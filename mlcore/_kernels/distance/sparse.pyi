import numpy as np

from mlcore._kernels.distance.pairwise import Formula
from mlcore._kernels.distance.search import Index, Rows

class SparseIndex(Index): ...

def fill_sparse(formula: Formula, A: Rows, B: Rows, out: np.ndarray, n_threads: int) -> None: ...
