"""Products and sums of dense and sparse lines of any length, in float64."""
from cython cimport floating
from libc.stdint cimport int32_t

from .matrix cimport Compressed
from .simd cimport DOUBLES, load, load_doubles, splat, store, vec, vsum


cdef inline double dot(const floating* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef vec[double] sums[4]
    cdef Py_ssize_t v, j = 0
    sums[0] = sums[1] = sums[2] = sums[3] = splat(<double>0)
    while j + 4 * DOUBLES <= n:
        for v in range(4):
            sums[v] = sums[v] + load_doubles(x + j + v * DOUBLES) * load(y + j + v * DOUBLES)
        j += 4 * DOUBLES
    while j + DOUBLES <= n:
        sums[0] = sums[0] + load_doubles(x + j) * load(y + j)
        j += DOUBLES
    cdef double total = vsum((sums[0] + sums[1]) + (sums[2] + sums[3]))
    for j in range(j, n):
        total += x[j] * y[j]
    return total


cdef inline void add_multiple(
    double* out, double factor, const double* x, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + DOUBLES <= n:
        store(out + j, load(out + j) + splat(factor) * load(x + j))
        j += DOUBLES
    for j in range(j, n):
        out[j] += factor * x[j]


cdef struct SparseRow:
    const double* values
    const int32_t* columns
    Py_ssize_t size


cdef inline SparseRow sparse_line(const Compressed* matrix, Py_ssize_t line) noexcept nogil:
    cdef SparseRow row
    cdef Py_ssize_t start = matrix.starts[line]
    row.values, row.columns = <const double*>matrix.values.data + start, matrix.indices + start
    row.size = matrix.starts[line + 1] - start
    return row


cdef inline double sparse_dot(SparseRow row, const double* x, Py_ssize_t stride) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t p = row.size & 1
    if row.size:  # the first value, times 0 unless it is left over: a branch would be mispredicted
        odd = p * row.values[0] * x[row.columns[0] * stride]
    while p < row.size:
        even += row.values[p] * x[row.columns[p] * stride]
        odd += row.values[p + 1] * x[row.columns[p + 1] * stride]
        p += 2
    return even + odd
