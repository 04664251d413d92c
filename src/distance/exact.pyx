"""The distance between two rows, in float64, from their differences.

Every search ranks by this one function, which is why all methods agree to the bit. Nothing is
expanded, so offsets do no harm; a sum that overflows or underflows is redone on a better scale.
"""
import numpy as np

from cython cimport floating
from libc.math cimport INFINITY, copysign, fabs, pow, sqrt
from libcpp.vector cimport vector

from ..common.matrix cimport row_of, value_at
from ..common.parallel cimport Job, ceil_div, threads_worth
from ..common.simd cimport DOUBLES, load_doubles, load_first_doubles, splat, vec, vlargest, vsum
from .metric cimport (
    CHEBYSHEV, COSINE, EUCLIDEAN, HAMMING, MANHATTAN, PRECOMPUTED, SQEUCLIDEAN,
    Absolutes, Maxima, Mismatches, Products, Squares, add_term,
)

ctypedef fused other_floating:
    float
    double

ctypedef fused Term:
    Squares
    Absolutes
    Maxima
    Mismatches
    Products

cdef enum:
    TASK_ROWS = 1024


cdef inline double fold(
    const Term* term, const floating* a, const other_floating* b, Py_ssize_t n
) noexcept nogil:
    cdef vec[double] even = splat(0.0), odd = even
    cdef Py_ssize_t j = 0
    while j + 2 * DOUBLES <= n:
        even = add_term(term, even, load_doubles(a + j), load_doubles(b + j))
        odd = add_term(term, odd, load_doubles(a + j + DOUBLES), load_doubles(b + j + DOUBLES))
        j += 2 * DOUBLES
    if j + DOUBLES <= n:
        even = add_term(term, even, load_doubles(a + j), load_doubles(b + j))
        j += DOUBLES
    if j < n:
        odd = add_term(
            term, odd, load_first_doubles(a + j, n - j), load_first_doubles(b + j, n - j))
    if Term is Maxima:
        return max(vlargest(even), vlargest(odd))
    else:
        return vsum(even + odd)


cdef inline bint is_ordinary(double total) noexcept nogil:
    """Say whether a sum is so far inside float64's range that a product of two is, too."""
    return 1e-140 < total < 1e140


cdef double minkowski(
    const floating* a, const other_floating* b, Py_ssize_t n, double p
) noexcept nogil:
    cdef double largest = fold(<Maxima*>NULL, a, b, n), total = 0
    cdef Py_ssize_t j
    if largest == 0 or largest == INFINITY:
        return largest
    # Unscaled sums of whole numbers are exact, so their ties stay ties.
    cdef double unit = 1 if is_ordinary(pow(largest, p)) else largest
    for j in range(n):
        total += pow(fabs(<double>a[j] - b[j]) / unit, p)
    return unit * pow(total, 1 / p)


cdef double largest_magnitude(const floating* a, Py_ssize_t n) noexcept nogil:
    cdef double largest = 0
    cdef Py_ssize_t j
    for j in range(n):
        largest = max(largest, fabs(a[j]))
    return largest


cdef double length_in_units(const floating* a, Py_ssize_t n, double unit) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += (a[j] / unit) * (a[j] / unit)
    return sqrt(total)


cdef double cosine_by_chord(
    const floating* a, const other_floating* b, Py_ssize_t n
) noexcept nogil:
    """Half the squared distance between the directions, which is exactly 0 for parallel rows."""
    cdef double a_unit = largest_magnitude(a, n), b_unit = largest_magnitude(b, n), gap, total = 0
    cdef Py_ssize_t j
    if a_unit == 0 or b_unit == 0:
        return a_unit != b_unit
    cdef double a_length = length_in_units(a, n, a_unit), b_length = length_in_units(b, n, b_unit)
    for j in range(n):
        gap = a[j] / a_unit / a_length - b[j] / b_unit / b_length
        total += gap * gap
    return min(2.0, total / 2)


cdef double cosine(const floating* a, const other_floating* b, Py_ssize_t n) noexcept nogil:
    cdef const Products* term = NULL
    cdef double aa = fold(term, a, a, n), bb = fold(term, b, b, n), ab = fold(term, a, b, n)
    # For whole numbers this ratio is rounded once, so equal angles tie.
    cdef double similarity = copysign(sqrt(ab * ab / (aa * bb)), ab)
    if is_ordinary(aa) and is_ordinary(bb) and similarity < 0.9999:
        return min(2.0, 1 - similarity)
    return cosine_by_chord(a, b, n)


cdef double between(
    const Metric* metric, const floating* a, const other_floating* b, Py_ssize_t n
) noexcept nogil:
    cdef double total
    if metric.kind == EUCLIDEAN:
        total = fold(<Squares*>NULL, a, b, n)
        return sqrt(total) if is_ordinary(total) else minkowski(a, b, n, 2)
    if metric.kind == SQEUCLIDEAN:
        return fold(<Squares*>NULL, a, b, n)
    if metric.kind == MANHATTAN:
        return fold(<Absolutes*>NULL, a, b, n)
    if metric.kind == CHEBYSHEV:
        return fold(<Maxima*>NULL, a, b, n)
    if metric.kind == HAMMING:
        return fold(<Mismatches*>NULL, a, b, n) / metric.n_columns
    if metric.kind == COSINE:
        return cosine(a, b, n)
    return minkowski(a, b, n, metric.p)


cdef double between_sparse(
    const Metric* metric, const Compressed* A, Py_ssize_t i, const Compressed* B, Py_ssize_t j
) except? -1 nogil:
    """Line the rows up on the columns that either one has."""
    cdef Py_ssize_t s = A.starts[i], s_stop = A.starts[i + 1]
    cdef Py_ssize_t t = B.starts[j], t_stop = B.starts[j + 1]
    cdef Py_ssize_t n = 0, room = s_stop - s + t_stop - t
    cdef vector[double] values
    cdef bint in_a, in_b
    values.resize(2 * room)
    while s < s_stop or t < t_stop:
        in_a = t == t_stop or (s < s_stop and A.indices[s] <= B.indices[t])
        in_b = s == s_stop or (t < t_stop and B.indices[t] <= A.indices[s])
        if in_a:
            values[n] = value_at(&A.values, s)
        if in_b:
            values[room + n] = value_at(&B.values, t)
        s, t, n = s + in_a, t + in_b, n + 1
    return between(metric, <double*>values.data(), <double*>values.data() + room, n)


cdef double exact_distance(
    const Metric* metric, const Rows* A, Py_ssize_t i, const Rows* B, Py_ssize_t j
) except? -1 nogil:
    """Return the distance from row i of A to row j of B, which are both dense or both sparse."""
    if A.is_sparse:
        return between_sparse(metric, &A.sparse, i, &B.sparse, j)
    if metric.kind == PRECOMPUTED:
        return value_at(&A.dense, i * A.dense.n_columns + j)
    cdef void* a = row_of(&A.dense, i)
    cdef void* b = row_of(&B.dense, j)
    if A.dense.single and B.dense.single:
        return between(metric, <float*>a, <float*>b, metric.n_columns)
    if A.dense.single or B.dense.single:
        if B.dense.single:
            a, b = b, a
        return between(metric, <float*>a, <double*>b, metric.n_columns)
    return between(metric, <double*>a, <double*>b, metric.n_columns)


cdef double length(const floating* a, Py_ssize_t n) noexcept nogil:
    cdef double total = fold(<Products*>NULL, a, a, n)
    if is_ordinary(total):
        return sqrt(total)
    cdef double unit = largest_magnitude(a, n)
    return unit * length_in_units(a, n, unit) if unit else 0


cdef double row_length(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef const Matrix* values = &rows.sparse.values if rows.is_sparse else &rows.dense
    cdef void* row = row_of(values, rows.sparse.starts[i] if rows.is_sparse else i)
    cdef Py_ssize_t n = (
        rows.sparse.starts[i + 1] - rows.sparse.starts[i] if rows.is_sparse else values.n_columns)
    return length(<float*>row, n) if values.single else length(<double*>row, n)


cdef class Lengths(Job):
    cdef Rows rows
    cdef double[::1] lengths

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task * TASK_ROWS, min(self.rows.n_rows, (task + 1) * TASK_ROWS)):
            self.lengths[i] = row_length(&self.rows, i)
        return 0


def row_lengths(matrix, int n_threads):
    """Return each row's Euclidean length."""
    cdef Lengths job = Lengths.__new__(Lengths)
    job.rows = rows_of(matrix)
    job.lengths = lengths = np.empty(job.rows.n_rows)
    job.launch(ceil_div(job.rows.n_rows, TASK_ROWS), threads_worth(matrix.size / 2, n_threads))
    return lengths
