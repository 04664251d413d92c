from libc.stdint cimport int32_t, uint64_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector


cdef struct Quad:
    # One row's terms, or their sums: weight * (y - mean), the weight, the first's size, and 1.
    double signed_sum, weight, absolute_sum, count


cdef class Criterion:
    cdef Py_ssize_t n_outputs, width
    cdef const double* row_weights  # by row of X; NULL stands for ones
    cdef object targets
    cdef list buffers

    # The loaded node. A position counts its rows from 0.
    cdef const int32_t* rows
    cdef Py_ssize_t n
    cdef double* weights
    cdef double weight, lightest
    cdef double loss      # weight times impurity, summed over outputs
    cdef bint pure
    cdef bint scalar      # the loss is the sum of squares of one number a row: `quads` is filled
    cdef Quad* quads
    cdef double* signed_terms  # the quads' first fields again, side by side
    cdef int only_class   # or -1
    cdef int n_orders     # how many ways there are to order categories
    cdef bint orders_suffice

    cdef int load(self, const int32_t* rows, Py_ssize_t n) except -1 nogil
    cdef int summarise(self) except -1 nogil
    cdef void write_value(self, double* value) noexcept nogil
    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil
    cdef double ordering_target(self, int order, Py_ssize_t position) noexcept nogil


cdef class ClassCriterion(Criterion):
    cdef bint entropy
    cdef const int32_t* labels
    cdef const double* xlogx_table
    cdef Py_ssize_t table_size, n_present
    # The classes in the node are numbered from 0, so that its cost ignores the absent ones.
    cdef int32_t* local_labels
    cdef vector[int32_t] present, local_of
    cdef vector[double] totals, running

    cdef double xlogx(self, double x) noexcept nogil
    cdef double gain_of(self, const double* left) noexcept nogil


cdef class SquaredError(Criterion):
    cdef const double* y
    cdef vector[double] origins, means, running

    cdef double centred(self, Py_ssize_t position, Py_ssize_t output) noexcept nogil


cdef class Poisson(SquaredError):
    pass


cdef class AbsoluteError(SquaredError):
    cdef vector[pair[double, double]] lower, upper
    cdef vector[double] medians
