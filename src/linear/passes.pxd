from ..common.parallel cimport Job
from .rows cimport Rows, Table


cdef class Pass(Job):
    cdef Table table
    cdef Py_ssize_t depth, span, first  # rows in a block and in a task, and this round's first row
    cdef Py_ssize_t sum_size, scratch_size
    cdef double* sums
    cdef double* scratch

    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil
    cdef object total(self, Rows rows, Py_ssize_t sum_size, Py_ssize_t scratch_size, double work)
