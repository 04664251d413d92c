from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..common.lines cimport SparseRow
from ..common.matrix cimport Compressed, Matrix, row_of
from ..common.simd cimport DOUBLES, load, load_doubles, prefetch, splat, store, vec, where_less
from .tiles cimport Span


cdef struct Table:
    # The chosen rows of a dense matrix, less `centre`, or of a float64 CSR matrix as it stands.
    Matrix dense
    Compressed csr
    bint sparse
    const int32_t* chosen  # NULL for all
    Py_ssize_t n_rows, n_columns
    Py_ssize_t width       # of a packed row: the columns, the intercept's column, then zeros
    const double* centre   # minus a packed row of zeros, so -1 in the intercept's column
    double one             # the intercept's column: 1, or 0 in a model without one
    double[8] lanes        # 0, 1, 2, ...


cdef class Rows:
    cdef Table table
    cdef object arrays
    cdef readonly int n_threads
    cdef readonly Py_ssize_t n_values


cdef inline double* doubles_of(object array) except? NULL:
    """Return the start of a C-ordered float64 array of any shape, and NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef bint valid = view.format[0] == b"d"
    cdef double* start = <double*>view.buf if view.len else NULL
    PyBuffer_Release(&view)
    if not valid:
        raise TypeError("expected an aligned float64 array")
    return start


cdef inline Py_ssize_t source_row(const Table* table, Py_ssize_t i) noexcept nogil:
    return table.chosen[i] if table.chosen else i


cdef inline const void* row_ahead(const Table* table, Py_ssize_t i) noexcept nogil:
    """Return a dense row about 2 KB further on, for a pass in order to ask for."""
    i = min(i + 1 + 256 // table.width, table.n_rows - 1)
    return row_of(&table.dense, source_row(table, i))


cdef inline void pack_values(
    const Table* table, const floating* x, double* out, const floating* coming,
) noexcept nogil:
    cdef Py_ssize_t j = 0, d = table.n_columns
    cdef const double* centre = table.centre
    cdef floating[8] last
    cdef vec[double] rest, zero = splat(<double>0)
    while coming and j + 16 <= d:  # a line at a time: a burst of requests would stall the work
        prefetch(coming + j)
        if floating is double:
            prefetch(coming + j + 8)
        for _ in range(16 // DOUBLES):
            store(out + j, load_doubles(x + j) - load(centre + j))
            j += DOUBLES
    if coming:
        prefetch(coming + j)
        prefetch(coming + (j + d) // 2)
        prefetch(coming + d - 1)
    while j + DOUBLES <= d:
        store(out + j, load_doubles(x + j) - load(centre + j))
        j += DOUBLES
    if <const void*>(x + j + DOUBLES) <= row_of(&table.dense, table.dense.n_rows):
        rest = load_doubles(x + j)  # runs on into the next row
    else:
        memcpy(last, x + j, (d - j) * sizeof(floating))
        rest = load_doubles(&last[0])
    rest = where_less(load(&table.lanes[0]), splat(<double>(d - j)), rest, zero)
    store(out + j, rest - load(centre + j))


cdef inline void pack_and_fetch(
    const Table* table, Py_ssize_t i, double* out, const void* coming,
) noexcept nogil:
    """As `pack_row`, and meanwhile ask for the `coming` row, unless that is NULL."""
    cdef const void* x = row_of(&table.dense, source_row(table, i))
    if table.dense.single:
        pack_values(table, <const float*>x, out, <const float*>coming)
    else:
        pack_values(table, <const double*>x, out, <const double*>coming)


cdef inline void pack_row(const Table* table, Py_ssize_t i, double* out) noexcept nogil:
    """Write dense row i, centred, and the intercept's column. Later vectors are left alone."""
    pack_and_fetch(table, i, out, NULL)


cdef inline void sparse_dots(
    Span* span, SparseRow row, const double* x, Py_ssize_t stride, double* out,
) noexcept nogil:
    """Multiply a row by up to three vectors' worth of adjacent columns of x."""
    cdef vec[double] even[3]
    cdef vec[double] odd[3]
    cdef Py_ssize_t p = row.size & 1
    cdef size_t v
    for v in range(sizeof(Span)):
        even[v] = odd[v] = splat(<double>0)
        if p:
            odd[v] = splat(row.values[0]) * load(x + row.columns[0] * stride + v * DOUBLES)
    while p < row.size:
        for v in range(sizeof(Span)):
            even[v] = even[v] + splat(row.values[p]) * load(
                x + row.columns[p] * stride + v * DOUBLES)
            odd[v] = odd[v] + splat(row.values[p + 1]) * load(
                x + row.columns[p + 1] * stride + v * DOUBLES)
        p += 2
    for v in range(sizeof(Span)):
        store(out + v * DOUBLES, even[v] + odd[v])
