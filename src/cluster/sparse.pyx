"""A round of k-means on sparse rows: the nearest centres, and the clusters' sums.

A squared distance is expanded as |x|^2 + |c|^2 - 2 x.c. A row for which that cancels is marked, for
the caller to measure exactly.
"""
from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Compressed, compressed_of, value_at
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport DOUBLES, load, splat, store, vec

import numpy as np

cdef enum:
    SPAN = 4 * DOUBLES  # centres whose products stay in registers
    TASK_ROWS = 1024

# An expanded square below this share of its parts has lost 12 of its 53 bits.
cdef double CANCELLATION = 1.0 / 4096


cdef class Nearest(Job):
    cdef Compressed X
    cdef const double[:, ::1] centres  # or, `by_column`, their transpose, padded to SPAN
    cdef const double[::1] lengths
    cdef int32_t[::1] labels
    cdef double[::1] squares
    cdef bint by_column

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i
        cdef vector[double] products
        products.resize(round_up(self.lengths.shape[0], SPAN))
        for i in range(task * TASK_ROWS, min(self.X.n_lines, (task + 1) * TASK_ROWS)):
            if self.X.values.single:
                assign_row(self, i, <float*>self.X.values.data, products.data())
            else:
                assign_row(self, i, <double*>self.X.values.data, products.data())
        return 0


cdef inline void assign_row(
    Nearest job, Py_ssize_t i, const floating* x, double* products,
) noexcept nogil:
    cdef Py_ssize_t at, c, j, best = 0, k = job.lengths.shape[0], width = job.centres.shape[1]
    cdef Py_ssize_t start = job.X.starts[i], stop = job.X.starts[i + 1]
    cdef const int32_t* columns = job.X.indices
    cdef const double* centres = &job.centres[0, 0]
    cdef vec[double] sums[4]
    cdef double total, own = 0, least = INFINITY
    for at in range(start, stop):
        own += <double>x[at] * x[at]
    for c in range(width // SPAN if job.by_column else 0):
        sums[0] = sums[1] = sums[2] = sums[3] = splat(0.0)
        for at in range(start, stop):
            for j in range(4):
                sums[j] = sums[j] + splat(<double>x[at]) * load(
                    centres + columns[at] * width + c * SPAN + j * DOUBLES)
        for j in range(4):
            store(products + c * SPAN + j * DOUBLES, sums[j])
    for c in range(0 if job.by_column else k):
        total = 0
        for at in range(start, stop):
            total += <double>x[at] * centres[c * width + columns[at]]
        products[c] = total
    for c in range(k):
        total = job.lengths[c] - 2 * products[c]
        best, least = c if total < least else best, min(total, least)
    job.labels[i], total = best, own + least
    job.squares[i] = total if CANCELLATION * (own + job.lengths[best]) < total < 1e300 else NAN


def sparse_nearest(X, centres, int n_threads):
    """Return each row's nearest centre and its squared distance, which is NaN if in doubt."""
    cdef Nearest job = Nearest.__new__(Nearest)
    cdef Py_ssize_t n = X.shape[0], k = len(centres), n_values = len(X.data)
    job.X, job.centres, job.by_column = compressed_of(X), centres, (
        n_values * k > X.shape[1] * round_up(k, SPAN) * 2)
    job.lengths = np.einsum("ij,ij->i", centres, centres)
    if job.by_column:
        transposed = np.zeros((X.shape[1], round_up(k, SPAN)))
        transposed[:, :k] = centres.T
        job.centres = transposed
    job.labels = labels = np.empty(n, np.int32)
    job.squares = squares = np.empty(n)
    job.launch(ceil_div(n, TASK_ROWS), threads_worth((n_values + 8.0 * n) * k / 2, n_threads))
    return labels, squares


def sparse_sums(X, const int32_t[::1] labels, const double[::1] weights, Py_ssize_t k):
    """Return the weighted sum of each cluster's rows."""
    cdef Compressed rows = compressed_of(X)
    cdef double[:, ::1] sums = np.zeros((k, X.shape[1]))
    cdef Py_ssize_t i, at
    cdef double weight
    cdef double* line
    with nogil:
        for i in range(rows.n_lines):
            line, weight = &sums[labels[i], 0], 1 if weights is None else weights[i]
            for at in range(rows.starts[i], rows.starts[i + 1]):
                line[rows.indices[at]] += weight * value_at(&rows.values, at)
    return sums.base
