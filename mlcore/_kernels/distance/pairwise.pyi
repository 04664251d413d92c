import numpy as np
import scipy.sparse as sp

#: metric, p, curve, gamma, coef0, degree, ceiling
type Formula = tuple[str, float, str, float, float, int, float]

def fill_by_tiles(
    formula: Formula, A: np.ndarray, B: np.ndarray, out: np.ndarray, n_threads: int
) -> None: ...
def finish(
    formula: Formula,
    A: np.ndarray | sp.csr_array,
    B: np.ndarray | sp.csr_array,
    out: np.ndarray,
    n_threads: int,
    A_squares: np.ndarray | None = None,
    B_squares: np.ndarray | None = None,
) -> None: ...
