"""Names for the kinds of data that cross the API."""

from typing import Any, TypeAlias

import numpy as np

#: What a caller may pass as a table: an array, nested lists, a data frame or a sparse matrix.
MatrixLike: TypeAlias = Any
#: A SciPy sparse matrix or array.
Sparse: TypeAlias = Any
#: What the input gate returns: a C-ordered float array, or a canonical CSR array.
Matrix: TypeAlias = np.ndarray | Sparse
