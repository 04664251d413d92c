from libc.stdint cimport int32_t, uint8_t
from libcpp.algorithm cimport binary_search
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix
from .bins cimport Edges
from .nodes cimport TreeView


cdef enum:
    BLOCK_ROWS = 256  # a multiple of the four vectors of bytes that are in flight


cdef struct Step:
    # The rows at `source` whose bin + `shift` is above `cut` move to `target`.
    int32_t column
    uint8_t source, target, cut, shift
    const int32_t* subset


cdef class ShallowTrees:
    cdef vector[Edges] edges
    cdef vector[Step] steps
    cdef vector[double] values    # by tree, then output, then leaf
    cdef vector[Py_ssize_t] ends  # of each tree's steps; it has one more leaf than steps
    cdef Py_ssize_t width

    cdef int compile(self, const vector[TreeView]& trees, Py_ssize_t width) except -1
    cdef int add_trees(self, const TreeView* trees, size_t n) except -1
    cdef int add_steps(self, TreeView tree, vector[int32_t]& features) except -1
    cdef void add_block(
        self, Matrix X, Py_ssize_t start, Py_ssize_t n, uint8_t* bins, double* sums,
        Py_ssize_t n_sums,
    ) noexcept nogil


cdef inline bint goes_right(const Step* step, uint8_t found) noexcept nogil:
    """Take the step for one bin."""
    if step.subset:
        return binary_search(
            step.subset + 1, step.subset + 1 + step.subset[0], <int32_t>found) == step.shift
    return <uint8_t>(found + step.shift) > step.cut
