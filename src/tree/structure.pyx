"""Passes over a finished tree. Parents come before their children, so none needs recursion.

`left` is each node's left child, or -1 in a leaf; the right child follows the left.
"""
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..common.buffers cimport address_of
from .nodes cimport CATEGORICAL, FLAG_BITS, MISSING_LEFT

import numpy as np

NODE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("link", np.uint32)])
LINK_FIELDS = MISSING_LEFT, CATEGORICAL, FLAG_BITS


def sum_upwards(const Py_ssize_t[::1] left, double[:, ::1] amounts):
    """Set each inner node's amounts to the sum of its children's."""
    cdef Py_ssize_t i, k
    for i in range(left.shape[0] - 1, -1, -1):
        if left[i] >= 0:
            for k in range(amounts.shape[1]):
                amounts[i, k] = amounts[left[i], k] + amounts[left[i] + 1, k]


cdef vector[Py_ssize_t] parents_of(const Py_ssize_t[::1] left) except *:
    cdef vector[Py_ssize_t] parents = vector[Py_ssize_t](left.shape[0], -1)
    cdef Py_ssize_t i
    for i in range(left.shape[0]):
        if left[i] >= 0:
            parents[left[i]] = parents[left[i] + 1] = i
    return parents


def node_depths(const Py_ssize_t[::1] left):
    """Return the number of nodes on the path to each node, or 0 if `left` does not reach it."""
    result = np.zeros(left.shape[0], np.intp)
    cdef Py_ssize_t* depths = <Py_ssize_t*>address_of(result)
    cdef Py_ssize_t i
    depths[0] = 1
    for i in range(left.shape[0]):
        if left[i] >= 0 and depths[i]:
            depths[left[i]] = depths[left[i] + 1] = depths[i] + 1
    return result


def paths_to(const Py_ssize_t[::1] left, const Py_ssize_t[:] leaves, Py_ssize_t total_length):
    """Return the nodes from the root to each of the leaves, one path after another."""
    result = np.empty(total_length, np.intp)
    cdef Py_ssize_t* out = <Py_ssize_t*>address_of(result)
    cdef vector[Py_ssize_t] parents = parents_of(left)
    cdef Py_ssize_t row, node
    for row in range(leaves.shape[0] - 1, -1, -1):
        node = leaves[row]
        while node >= 0:
            total_length -= 1
            out[total_length], node = node, parents[node]
    return result


def weakest_links(const Py_ssize_t[::1] left, const double[::1] risks):
    """Return the inner nodes in the order of cost-complexity pruning (Breiman 1984, chapter 3).

    Each comes with the penalty for a leaf at which it collapses, and the risk that this adds.
    From the leaves up, a node absorbs the groups below it that would outlast it; their heaps are
    merged smaller into larger, which takes n log^2 n steps however deep the tree is.
    """
    cdef Py_ssize_t i, own, other, n = left.shape[0]
    cdef vector[priority_queue[pair[double, Py_ssize_t]]] heaps
    cdef vector[Py_ssize_t] heap_of = vector[Py_ssize_t](n), n_splits = vector[Py_ssize_t](n)
    cdef vector[double] added = vector[double](n)
    heaps.resize(n)
    for i in range(n - 1, -1, -1):
        heap_of[i] = i
        if left[i] < 0:
            continue
        own, other = heap_of[left[i]], heap_of[left[i] + 1]
        if heaps[own].size() < heaps[other].size():
            own, other = other, own
        while not heaps[other].empty():
            heaps[own].push(heaps[other].top())
            heaps[other].pop()
        added[i], n_splits[i] = max(0.0, risks[i] - risks[left[i]] - risks[left[i] + 1]), 1
        while not heaps[own].empty() and heaps[own].top().first >= added[i] / n_splits[i]:
            other = -heaps[own].top().second
            heaps[own].pop()
            added[i], n_splits[i] = added[i] + added[other], n_splits[i] + n_splits[other]
        heaps[own].push(pair[double, Py_ssize_t](added[i] / n_splits[i], -i))
        heap_of[i] = own
    own = heap_of[0]
    cdef list links = []
    while not heaps[own].empty():
        i = -heaps[own].top().second
        links.append((i, heaps[own].top().first, added[i]))
        heaps[own].pop()
    table = np.array(links[::-1], np.float64).reshape(-1, 3)
    return table[:, 0].astype(np.intp), table[:, 1], table[:, 2]
