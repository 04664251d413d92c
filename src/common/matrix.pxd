"""Plain views of dense and compressed sparse matrices whose precision is known at run time.

A Job cannot have attributes of a fused type. It keeps one of these, and chooses between the
float and double forms of its inner function once per task. A view does not keep its array alive.
"""
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.stdint cimport int32_t


cdef struct Matrix:
    void* data
    Py_ssize_t n_rows, n_columns
    bint single  # float32, not float64


cdef struct Compressed:
    # Line i, a row of a CSR matrix or a column of a CSC one, is entries starts[i]:starts[i + 1].
    Matrix values
    const int32_t* indices
    const int32_t* starts
    Py_ssize_t n_lines


cdef inline Matrix matrix_of(object array) except *:
    """View a C-ordered float32 or float64 array; a 1-D array is one column."""
    cdef Py_buffer view
    cdef Matrix matrix
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef bint valid = view.ndim in (1, 2) and view.format[0] in b"fd"
    if valid:
        matrix.data, matrix.single = view.buf, view.itemsize == 4
        matrix.n_rows, matrix.n_columns = view.shape[0], view.shape[1] if view.ndim == 2 else 1
    PyBuffer_Release(&view)
    if not valid:
        raise TypeError("expected an aligned float32 or float64 array of 1 or 2 dimensions")
    return matrix


cdef inline Compressed compressed_of(object sparse) except *:
    """View a CSR or CSC matrix that has 32-bit indices."""
    cdef const int32_t[::1] indices = sparse.indices, starts = sparse.indptr
    cdef Compressed matrix
    matrix.values = matrix_of(sparse.data)
    matrix.indices = &indices[0] if indices.shape[0] else NULL
    matrix.starts, matrix.n_lines = &starts[0], starts.shape[0] - 1
    return matrix


cdef inline void* row_of(const Matrix* matrix, Py_ssize_t row) noexcept nogil:
    return <char*>matrix.data + row * matrix.n_columns * (4 if matrix.single else 8)


cdef inline double value_at(const Matrix* matrix, Py_ssize_t position) noexcept nogil:
    return (<float*>matrix.data)[position] if matrix.single else (<double*>matrix.data)[position]


cdef inline void interleave(
    const floating* columns, Py_ssize_t step, Py_ssize_t n, Py_ssize_t d, floating* rows,
) noexcept nogil:
    """Copy n rows of columns that lie `step` apart into row order, four columns at a time."""
    cdef Py_ssize_t i, k, j = 0
    while j + 4 <= d:
        for i in range(n):
            for k in range(4):
                rows[i * d + j + k] = columns[(j + k) * step + i]
        j += 4
    for j in range(j, d):
        for i in range(n):
            rows[i * d + j] = columns[j * step + i]
