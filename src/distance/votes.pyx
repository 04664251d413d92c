"""What a query's neighbours say: the winning class, each class's share, or a mean.

`weights` is None for equal votes. Neighbours are nearest first, so one pass gives the answer for
each count in `ks`, which ascends. Sums are float64.
"""
import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector


def inverse_distances(const double[:, ::1] distances):
    """Return weights in proportion to 1 / distance. Exact matches, if any, take them all."""
    cdef double[:, ::1] weights = np.empty((distances.shape[0], distances.shape[1]))
    cdef Py_ssize_t query, i
    with nogil:
        for query in range(distances.shape[0]):
            for i in range(distances.shape[1]):
                weights[query, i] = (
                    1 if distances[query, i] == distances[query, 0]
                    else distances[query, 0] / distances[query, i])
    return weights.base


def winners(
    const int64_t[:, ::1] neighbors, const double[:, ::1] weights, const int32_t[::1] labels,
    Py_ssize_t n_classes, vector[Py_ssize_t] ks,
):
    """Return the class with the most weight, the lowest if tied, for each k and query."""
    cdef Py_ssize_t[:, ::1] won = np.empty((ks.size(), neighbors.shape[0]), np.intp)
    cdef vector[double] tally = vector[double](n_classes)
    cdef Py_ssize_t query, i, at, label, best
    cdef bint equal = weights is None
    with nogil:
        for query in range(neighbors.shape[0]):
            at = best = 0
            for i in range(ks.back()):
                label = labels[neighbors[query, i]]
                tally[label] += 1 if equal else weights[query, i]
                if tally[label] > tally[best] or (tally[label] == tally[best] and label < best):
                    best = label
                if i + 1 == ks[at]:
                    won[at, query], at = best, at + 1
            for i in range(ks.back()):
                tally[labels[neighbors[query, i]]] = 0
    return won.base


def fill_shares(
    const int64_t[:, ::1] neighbors, const double[:, ::1] weights, const int32_t[::1] labels,
    floating[:, ::1] shares,
):
    """Write each class's share of each query's weight."""
    cdef vector[double] tally = vector[double](shares.shape[1])
    cdef Py_ssize_t query, i
    cdef double weight, total
    cdef bint equal = weights is None
    with nogil:
        for query in range(neighbors.shape[0]):
            total = 0
            for i in range(neighbors.shape[1]):
                weight = 1 if equal else weights[query, i]
                tally[labels[neighbors[query, i]]] += weight
                total += weight
            for i in range(shares.shape[1]):
                shares[query, i], tally[i] = tally[i] / total, 0


def fill_means(
    const int64_t[:, ::1] neighbors, const double[:, ::1] weights, const floating[:, ::1] targets,
    vector[Py_ssize_t] ks, floating[:, :, ::1] means,
):
    """Write the weighted mean of the neighbours' targets, for each k, query and target."""
    cdef Py_ssize_t query, i, j, at, n_targets = targets.shape[1]
    cdef vector[double] sums
    cdef double weight, total
    cdef bint equal = weights is None
    with nogil:
        for query in range(neighbors.shape[0]):
            sums.assign(n_targets, 0)
            at, total = 0, 0
            for i in range(ks.back()):
                weight = 1 if equal else weights[query, i]
                total += weight
                for j in range(n_targets):
                    sums[j] += weight * targets[neighbors[query, i], j]
                if i + 1 == ks[at]:
                    for j in range(n_targets):
                        means[at, query, j] = sums[j] / total
                    at += 1
