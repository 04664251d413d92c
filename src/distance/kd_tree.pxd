from libc.stdint cimport int8_t

from ..common.parallel cimport round_up
from .scan cimport FramedIndex

cdef enum:
    # No leaf is smaller, so the node that splits at position i can live in slot i / MIN_LEAF.
    MIN_LEAF = 8


cdef struct Node:
    int column
    float low, high  # the left side's largest coordinate there, and the right side's smallest
    int children[2]  # a node's slot, or ~position of a leaf's first row


cdef struct Leaf:
    # Then come its origin (d floats), codes (d lines of `count` bytes) and row numbers. A row is
    # placed within `error` of origin + step * code.
    float step, error
    int count
    bint identical  # its rows are all equal


cdef class KDTree(FramedIndex):
    cdef object storage
    cdef Node* nodes
    cdef char* leaves
    cdef Py_ssize_t row_bytes
    cdef int root


cdef inline Leaf* leaf_at(KDTree tree, Py_ssize_t position) noexcept nogil:
    return <Leaf*>(tree.leaves + position * tree.row_bytes)


cdef inline int8_t* codes_of(const Leaf* leaf, Py_ssize_t d) noexcept nogil:
    return <int8_t*>(<float*>(leaf + 1) + d)


cdef inline int* rows_in(const Leaf* leaf, Py_ssize_t d) noexcept nogil:
    return <int*>(codes_of(leaf, d) + round_up(leaf.count * d, 4))
