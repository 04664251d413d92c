"""The float32 view of rows that dense indexes filter by, and bounds on its error.

A row x is placed at z = (x - centre) * unit, after scaling it to length 1 for the cosine metric.
Rounding moves z by at most 2^-24 |z|, and |z| is at most the query's |z| plus the distance. So a
distance between placed rows is off by a `slack` that depends on the query alone, plus a share of
itself, `relative`, which also covers the rounding of the sum.
"""
from libc.math cimport INFINITY, NAN, fabs, pow, sqrt

from ..common.matrix cimport Matrix, row_of
from ..common.simd cimport LANES, load, splat, vabs, vec, vsum
from .exact cimport Rows, row_length
from .metric cimport COSINE, MINKOWSKI, Kind


cdef struct Frame:
    const double* centre  # in placed units
    const double* scales  # for cosine, what each row is multiplied by; otherwise NULL
    double unit           # a power of two
    double relative
    double floor          # the slack of every query: underflow, and cosine's normalisation
    double p
    Kind kind


cdef inline double scale_of(const Frame* frame, Py_ssize_t row) noexcept nogil:
    return frame.scales[row] if frame.scales else frame.unit


cdef inline void place(
    const Frame* frame, const Matrix* rows, Py_ssize_t row, double scale, float* z,
    Py_ssize_t stride,
) noexcept nogil:
    cdef const void* x = row_of(rows, row)
    cdef const double* centre = frame.centre
    cdef Py_ssize_t j
    if rows.single:
        for j in range(rows.n_columns):
            z[j * stride] = <float>((<const float*>x)[j] * scale - centre[j])
    else:
        for j in range(rows.n_columns):
            z[j * stride] = <float>((<const double*>x)[j] * scale - centre[j])


cdef inline void place_row(
    const Frame* frame, const Matrix* rows, Py_ssize_t row, float* z, Py_ssize_t stride
) noexcept nogil:
    place(frame, rows, row, scale_of(frame, row), z, stride)


cdef inline double place_query(
    const Frame* frame, const Rows* queries, Py_ssize_t query, float* z
) noexcept nogil:
    """Place a query and return its slack, which is infinite if float32 cannot hold it."""
    cdef double length, scale = frame.unit
    cdef vec[float] sizes = splat(<float>0)
    cdef Py_ssize_t j, d = queries.dense.n_columns
    if frame.kind == COSINE:
        length = row_length(queries, query)
        scale = 0 if length == 0 else scale / length if 1e-200 < length < 1e200 else NAN
    place(frame, &queries.dense, query, scale, z, 1)
    for j in range(d // LANES):
        sizes = sizes + vabs(load(z + j * LANES))
    cdef double size = vsum(sizes)
    for j in range(d - d % LANES, d):
        size += fabs(z[j])
    return size * 2.0**-21 + frame.floor if size < 2.0**50 else INFINITY


cdef inline double raised(const Frame* frame, double length) noexcept nogil:
    """Convert a length to a total of the metric's terms."""
    if frame.kind <= COSINE:
        return length * length
    return pow(length, frame.p) if frame.kind == MINKOWSKI else length


cdef inline float bar_for(const Frame* frame, double limit, double slack) noexcept nogil:
    """Return the total above which a placed row is certainly beyond `limit`."""
    cdef double bar = raised(frame, (limit + slack) * (1 + 2 * frame.relative))
    return <float>bar if bar < 2.0**120 else INFINITY


cdef inline (double, double) bounds_of(
    const Frame* frame, double total, double slack
) noexcept nogil:
    """Return bounds on the distance, in placed units, of a row with this total."""
    cdef double length = 2.0**120 if total > 2.0**120 else total
    if frame.kind <= COSINE:
        length = sqrt(length)
    elif frame.kind == MINKOWSKI:
        length = pow(length, 1 / frame.p)
    slack += length * frame.relative
    return length - slack, upper_bound(frame, length, slack) if total < 2.0**120 else INFINITY


cdef inline double upper_bound(const Frame* frame, double length, double slack) noexcept nogil:
    # A zero row is placed 1 away from every direction, but its cosine distance is a right angle's.
    if frame.kind == COSINE and fabs(length - frame.unit) <= slack:
        return max(length + slack, 1.4143 * frame.unit)
    return length + slack


cdef inline vec[float] rounded(vec[float] x) noexcept nogil:
    """Round to the nearest whole number, for |x| < 2^22."""
    return (x + splat(<float>12582912)) - splat(<float>12582912)
