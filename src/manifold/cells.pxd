from libc.stdint cimport int32_t
from libcpp.vector cimport vector

cdef enum:
    LEAF_POINTS = 8
    GROUP_POINTS = 48  # at most, in a cell whose points share one walk of the tree


cdef struct Cell:
    # A cell's first half follows it; `after` is the first cell that is not inside it.
    float centre[3]  # of mass
    float size       # the square of its box's longest side
    int32_t start, count, after


cdef struct Box:
    float low[3]
    float high[3]


cdef class Cells:
    cdef const float[:, ::1] points
    cdef Py_ssize_t n, d
    cdef vector[Cell] cells
    cdef vector[Box] boxes
    cdef vector[int32_t] order, groups
    cdef vector[vector[float]] lines  # each coordinate of the points, in their order
    cdef double grown_extent, grown_spread

    cdef bint is_tangled(self) noexcept nogil
    cdef (double, double) extent_and_spread(self) noexcept nogil
    cdef void refit(self) noexcept nogil
    cdef int regrow(self) except -1 nogil
