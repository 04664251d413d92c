"""Check a table, and convert it by blocks if it is large and kernels cannot read it in place."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from mlcore._core.frames import column_names, frame_values
from mlcore._core.inputs import check_matrix, is_kernel_ready
from mlcore._core.typing import Matrix, Sparse

#: The number of rows, and each block with its place among them.
Blocks = tuple[int, Iterable[tuple[slice, Matrix]]]

_BLOCK_VALUES = 2**19  # converted at a time
_VALUES_PER_COLUMN = 64  # of a sparse block, at least: its table of counts must cost less than it


def row_slices(n_rows: int, n_values: int, block_values: int) -> Iterable[slice]:
    """Cut the rows into runs that hold about ``block_values`` of the values each."""
    step = -(-block_values * n_rows // n_values)
    return (slice(at, at + step) for at in range(0, n_rows, step))


def _sparse_rows(X: Sparse, rows: slice) -> Sparse:
    """Return a view; SciPy's slicing and its constructor would both copy."""
    starts = X.indptr[rows.start : rows.stop + 1]
    view, stored = sp.csr_array((len(starts) - 1, X.shape[1])), slice(starts[0], starts[-1])
    view.data, view.indices, view.indptr = X.data[stored], X.indices[stored], starts - starts[0]
    return view


def checked_blocks(estimator: Any, X: Any, check: Callable[..., Matrix], sparse: bool) -> Blocks:
    """Return X's blocks. ``check`` is `check_training` or `check_query`."""
    cells = X if type(X) is np.ndarray or column_names(X) is None else frame_values(X)
    if type(cells) is np.ndarray:
        values, most = cells, _BLOCK_VALUES
    elif sparse and sp.issparse(X) and X.format == "csr":
        values, most = X.data, max(_BLOCK_VALUES, _VALUES_PER_COLUMN * X.shape[-1])
    else:
        values = None
    if (
        values is None
        or values.size <= most
        or is_kernel_ready(values)
        or cells.ndim != 2
        or values.dtype.kind not in "biuf"
    ):
        matrix = check(estimator, X, sparse=sparse, finite=False, ordered=False)
        return matrix.shape[0], [(slice(None), matrix)]

    def block(rows: slice) -> Matrix:
        part = cells[rows] if values is cells else _sparse_rows(X, rows)
        return check_matrix(part, finite=False, ordered=False)

    check(estimator, X[:1] if values is cells else block(slice(0, 1)))
    n_rows = cells.shape[0]
    return n_rows, ((rows, block(rows)) for rows in row_slices(n_rows, values.size, most))
