"""The metrics, and the term that each adds for one column."""
from cython cimport floating

from ..common.elementary cimport vexp, vlog
from ..common.simd cimport ones_where_unequal, splat, vabs, vec, vmax


cdef enum Kind:
    EUCLIDEAN, SQEUCLIDEAN, COSINE  # these three sum squares
    MANHATTAN, CHEBYSHEV, MINKOWSKI, HAMMING
    PRODUCT      # the dot product, which kernels start from
    PRECOMPUTED  # a query holds its distance to every row


cdef struct Metric:
    double p
    Kind kind
    Py_ssize_t n_columns


cdef inline Metric metric_of(str name, double p, Py_ssize_t n_columns) except *:
    cdef Metric metric
    metric.p, metric.n_columns = p, n_columns
    metric.kind = <Kind><int>(
        "euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", "minkowski", "hamming",
        "product", "precomputed",
    ).index(name)
    return metric


# A loop that takes a `Term*` is compiled for each of these. Cast a `Metric*` to choose one.
cdef struct Squares:
    char unused
cdef struct Absolutes:
    char unused
cdef struct Maxima:
    char unused
cdef struct Powers:
    char unused
cdef struct Mismatches:
    char unused
cdef struct Products:
    char unused

ctypedef fused Term:
    Squares
    Absolutes
    Maxima
    Powers
    Mismatches
    Products


cdef inline vec[floating] add_term(
    const Term* term, vec[floating] total, vec[floating] a, vec[floating] b
) noexcept nogil:
    if Term is Squares:
        return total + (a - b) * (a - b)
    elif Term is Absolutes:
        return total + vabs(a - b)
    elif Term is Maxima:
        return vmax(total, vabs(a - b))
    elif Term is Powers:
        return total + vexp(splat(<floating>(<const Metric*>term).p) * vlog(vabs(a - b)))
    elif Term is Mismatches:
        return total + ones_where_unequal(a, b)
    else:
        return total + a * b
