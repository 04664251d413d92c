"""A value's bin is the number of its column's edges that lie below it: one byte."""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from ..common.matrix cimport Matrix, value_at
from ..common.simd cimport DOUBLES, VECTOR_BYTES, load, not_above, splat


cdef extern from *:
    int count_bits "__builtin_popcount"(unsigned) nogil


cdef enum:
    MISSING_BIN = 255
    MAX_EDGES = 254


cdef struct Edges:
    # Two vector searches of 16 find a bin: `coarse` holds every 16th of `fine`.
    double coarse[16]
    double fine[256]
    Py_ssize_t n, feature


cdef inline void set_edges(
    Edges* edges, Py_ssize_t feature, const double* values, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t i
    edges.n, edges.feature = n, feature
    for i in range(256):
        edges.fine[i] = values[i] if i < n else INFINITY
    for i in range(16):
        edges.coarse[i] = edges.fine[16 * i + 15]


cdef inline int count_below(const double* sixteen, double x) noexcept nogil:
    cdef int i, width = DOUBLES
    cdef unsigned rest = 0
    for i in range(16 // width):
        rest |= not_above(splat(x), load(sixteen + i * width)) << (i * width)
    return 16 - count_bits(rest)


cdef inline void bin_column(
    Matrix X, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, const Edges* edges, uint8_t* out,
) noexcept nogil:
    """Bin n rows from `start` on, which counts along `rows` unless that is NULL."""
    cdef Py_ssize_t i, feature = edges.feature, n_edges = edges.n
    cdef double x, first = edges.fine[0]
    cdef int found
    for i in range(n):
        x = value_at(&X, (rows[start + i] if rows else start + i) * X.n_columns + feature)
        if n_edges <= 1:
            found = x > first
        else:
            found = 16 * count_below(edges.coarse, x) if n_edges > 16 else 0
            found += count_below(edges.fine + found, x)
        out[i] = found | -<int>(x != x)
