"""The kernel width that ``gamma="scale"`` stands for."""

import numpy as np

from mlcore._core.typing import Matrix
from mlcore.svm._sources import centre_of

# Once the columns' means inflate the variance this many times, they are offsets, and the kernel
# that they would give is flat.
_OFFSET_RATIO = 100


def scaled_gamma(X: Matrix) -> float:
    """Return 1 / (columns x variance): that of all values, or else about the columns' means."""
    n = X.shape[0]
    if isinstance(X, np.ndarray):
        centre, sums, squares = centre_of(X).astype(np.float64), np.zeros(X.shape[1]), 0.0
        step = max(1, 2**15 // X.shape[1])
        for at in range(0, n, step):
            part = X[at : at + step] - centre
            sums += np.einsum("ij->j", part)
            squares += np.einsum("ij,ij->", part, part)
        means, within = centre + sums / n, (squares / n - np.square(sums / n).sum()) / X.shape[1]
    else:
        means = np.bincount(X.indices, X.data, X.shape[1]) / n
        n_zeros = n - np.bincount(X.indices, minlength=X.shape[1])
        squares = np.square(X.data - means[X.indices]).sum() + (n_zeros * means**2).sum()
        within = squares / (n * X.shape[1])
    total = within + means.var()
    variance = float(within if 0 < _OFFSET_RATIO * within < total else total)
    return 1 / (X.shape[1] * variance) if variance else 1.0
