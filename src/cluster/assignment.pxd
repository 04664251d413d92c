from libc.stdint cimport int32_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.parallel cimport Job
from ..distance.exact cimport Rows
from ..distance.frame cimport Frame
from ..distance.metric cimport Metric

ctypedef pair[int32_t, int32_t] Move  # a row, and the centre that it left


cdef class Centres:
    cdef object arrays
    cdef Rows exact
    cdef Metric metric
    cdef Frame frame
    cdef Py_ssize_t k, width, group_size, n_groups
    cdef const int32_t[::1] owners  # the centre in each slot
    cdef vector[int32_t] group_of
    cdef vector[float] placed, storage, lengths
    cdef vector[float] single_origin  # whole only if float32 holds it exactly
    cdef float* panels
    cdef float margin


cdef class Assignment(Job):
    cdef object matrix
    cdef Rows rows
    cdef Centres centres
    cdef readonly object labels
    cdef int32_t[::1] label
    cdef float[::1] upper, lower, placed
    cdef double[::1] squares
    cdef Py_ssize_t block, task_blocks
    cdef int n_threads
    cdef bint fresh
    cdef readonly bint far  # whether a row was out of float32's reach, as one with NaN is
    cdef vector[float] drifts, group_drifts
    cdef vector[vector[Move]] moves  # of each task
    cdef vector[vector[float]] scratch
