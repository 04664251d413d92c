from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix
from .shallow cimport ShallowTrees


cdef class LeafSieve:
    cdef ShallowTrees trees
    cdef vector[uint32_t] masks     # a line for each column and bin, with a mask for each tree
    cdef vector[Py_ssize_t] starts  # each column's first line
    cdef Py_ssize_t stride

    cdef int compile(self, ShallowTrees trees) except -1
    cdef void add_row(
        self, Matrix X, Py_ssize_t row, double* sums, Py_ssize_t n_sums,
    ) noexcept nogil
