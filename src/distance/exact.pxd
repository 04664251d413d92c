from ..common.matrix cimport Compressed, Matrix, compressed_of, matrix_of
from .metric cimport Metric


cdef struct Rows:
    Matrix dense
    Compressed sparse
    Py_ssize_t n_rows
    bint is_sparse


cdef inline Rows rows_of(object matrix) except *:
    """View a C-ordered array or a canonical CSR matrix."""
    cdef Rows rows
    rows.is_sparse = hasattr(matrix, "indptr")
    if rows.is_sparse:
        rows.sparse = compressed_of(matrix)
        rows.n_rows = rows.sparse.n_lines
    else:
        rows.dense = matrix_of(matrix)
        rows.n_rows = rows.dense.n_rows
    return rows


cdef double exact_distance(
    const Metric* metric, const Rows* A, Py_ssize_t i, const Rows* B, Py_ssize_t j
) except? -1 nogil
cdef double row_length(const Rows* rows, Py_ssize_t i) noexcept nogil
