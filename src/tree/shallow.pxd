from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix
from .bins cimport Edges
from .nodes cimport TreeView


cdef enum:
    BLOCK_ROWS = 256


cdef struct Step:
    # The rows at `source` whose bin + `shift` is above `cut` move to `target`.
    int32_t column
    uint8_t source, target, cut, shift
    const int32_t* subset


cdef class ShallowTrees:
    cdef vector[Edges] edges
    cdef vector[Step] steps
    cdef vector[double] values
    cdef vector[Py_ssize_t] ends  # of each tree's steps; it has one more value than steps

    cdef int compile(self, const vector[TreeView]& trees) except -1
    cdef int add_steps(self, TreeView tree, vector[int32_t]& features) except -1
    cdef void add_block(
        self, Matrix X, Py_ssize_t start, Py_ssize_t n, uint8_t* bins, double* sums,
        Py_ssize_t n_sums,
    ) noexcept nogil
