from cython cimport floating

from ..common.matrix cimport Matrix
from ..common.parallel cimport Job
from .curve cimport Curve
from .exact cimport Rows
from .metric cimport Metric


cdef struct Table:
    # Entry (i, j) of `out` is the curve of the metric between rows A[i] and B[j].
    Rows A, B
    Matrix out
    Metric metric
    Curve curve


cdef class TableJob(Job):
    cdef Table table


cdef int finish_line(
    const Table* table, Py_ssize_t i, Py_ssize_t first, Py_ssize_t n, const floating* totals,
    floating* out, floating own, const floating* owns,
) except -1 nogil
