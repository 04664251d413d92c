"""Names for the kinds of data that cross the API."""

from typing import Any

import numpy as np

#: What a caller may pass as a table: an array, nested lists, a data frame or a sparse matrix.
type MatrixLike = Any
#: A SciPy sparse matrix or array.
type Sparse = Any
#: What the input gate returns: a C-ordered float array, or a canonical CSR array.
type Matrix = np.ndarray | Sparse
