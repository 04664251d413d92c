from cython cimport floating

from ..common.matrix cimport Matrix
from ..common.parallel cimport Job
from .curve cimport Curve
from .metric cimport Metric


cdef class Panels(Job):
    cdef Metric metric
    cdef Curve curve
    cdef Matrix source
    cdef const Py_ssize_t[::1] numbers
    cdef object storage
    cdef char* data
    cdef Py_ssize_t n, group
    cdef readonly double pair_cycles


cdef void fill_group(
    Panels panels, Py_ssize_t group, const floating* rows, const Py_ssize_t* numbers,
    Py_ssize_t n_rows, floating* lines, const Py_ssize_t* slots, Py_ssize_t stride,
) noexcept nogil
