"""The node of every tree. Siblings are neighbours, and come after their parent.

A row goes right if its value is above the threshold. Leaves and categorical splits have a NaN
there, which nothing is above, with an integer payload in its low bits. A leaf is its own left
child, so a walk may run on past it without a test.

A leaf's payload is its row in the tree's table of values, or -1 - k if it holds class k alone.
A categorical split's payload is a position in the tree's subsets: a count, then that many sorted
codes. Those categories go against the missing values, and all others go with them.
"""
from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport binary_search


cdef struct Node:
    double threshold
    int32_t feature
    uint32_t link  # the distance to the left child, above the two flags


cdef enum:
    MISSING_LEFT = 1
    CATEGORICAL = 2
    FLAG_BITS = 2


cdef struct TreeView:
    const Node* nodes
    const double* values
    const int32_t* subsets
    Py_ssize_t n_nodes


cdef inline double boxed(int32_t payload) noexcept nogil:
    cdef uint64_t bits = 0x7FF8000000000000ULL | <uint32_t>payload
    cdef double threshold
    memcpy(&threshold, &bits, 8)
    return threshold


cdef inline int32_t payload_of(const Node* node) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &node.threshold, 8)
    return <int32_t>bits


cdef inline Node leaf_node(int32_t payload) noexcept nogil:
    cdef Node node
    node.threshold, node.feature, node.link = boxed(payload), 0, MISSING_LEFT
    return node


cdef inline bint is_leaf(const Node* node) noexcept nogil:
    return node.link == MISSING_LEFT


cdef inline const Node* child_for(
    const Node* node, double x, const int32_t* subsets,
) noexcept nogil:
    cdef const int32_t* codes
    cdef uint32_t missing_right = ~node.link & MISSING_LEFT
    cdef uint32_t right = (x > node.threshold) | ((x != x) & missing_right)
    if node.link & CATEGORICAL:
        codes = subsets + payload_of(node)
        right = missing_right ^ (
            x == x and binary_search(codes + 1, codes + 1 + codes[0], <int32_t>x))
    return node + (node.link >> FLAG_BITS) + right


cdef inline double between(double low, double high) noexcept nogil:
    """Return a threshold that parts two values: their midpoint, unless it rounds to the higher."""
    cdef double middle = low / 2 + high / 2
    return middle if isfinite(middle) and low <= middle < high else low
