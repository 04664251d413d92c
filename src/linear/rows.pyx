"""The rows z = (x - centre, 1) of a dense or CSR matrix, as the other linear kernels read them."""
from libc.stdint cimport int32_t

from ..common.matrix cimport compressed_of, matrix_of, value_at
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from .tiles cimport STRIP

import numpy as np

cdef enum:
    COPIED_ROWS = 32  # rows whose pages and cache lines stay at hand while transposing


cdef object aligned_zeros(Py_ssize_t n):
    """Return n zeros that start on a cache line."""
    spare = np.zeros(n + 8)
    cdef Py_ssize_t skip = (-<Py_ssize_t>matrix_of(spare).data & 63) // 8
    return spare[skip:skip + n]


cdef class Rows:
    """The `chosen` rows of X, or all. A sparse X holds float64 and takes no centre."""

    def __init__(self, X, centre, bint intercept, const int32_t[::1] chosen, int n_threads):
        cdef Table* table = &self.table
        table.sparse = not isinstance(X, np.ndarray)
        table.n_rows, table.n_columns = X.shape
        table.width, table.one = round_up(table.n_columns + 1, STRIP), intercept
        table.lanes = [0, 1, 2, 3, 4, 5, 6, 7]
        padded = None
        if table.sparse:
            table.csr = compressed_of(X)
            self.n_values = table.csr.values.n_rows
        else:
            table.dense = matrix_of(X)
            self.n_values = X.size
            padded = aligned_zeros(table.width)
            padded[:table.n_columns], padded[table.n_columns] = centre, -table.one
            table.centre = doubles_of(padded)
        if chosen is not None:
            self.n_values = <Py_ssize_t>(<double>self.n_values * chosen.shape[0] / table.n_rows)
            table.chosen, table.n_rows = &chosen[0], chosen.shape[0]
        self.arrays, self.n_threads = (X, padded, chosen), n_threads

    def copy_columns(self, const Py_ssize_t[::1] columns, const double[::1] means, out):
        """Write these columns of a dense z, less their means, as the rows of `out`."""
        cdef Transposing job = Transposing.__new__(Transposing)
        job.table, job.columns, job.means, job.out = self.table, columns, means, out
        job.launch(ceil_div(self.table.n_rows, COPIED_ROWS),
                   threads_worth(10.0 * out.size, self.n_threads))


cdef class Transposing(Job):
    cdef Table table
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] means
    cdef double[:, ::1] out

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, j, column, start = task * COPIED_ROWS
        for j in range(self.columns.shape[0]):
            column = self.columns[j]
            for i in range(start, min(self.table.n_rows, start + COPIED_ROWS)):
                self.out[j, i] = value_at(
                    &self.table.dense, source_row(&self.table, i) * self.table.n_columns + column,
                ) - self.table.centre[column] - self.means[j]
        return 0


def column_counts(const int32_t[::1] indices, Py_ssize_t n_columns):
    """Return how many values a CSR matrix stores in each column."""
    counts = np.zeros(n_columns, np.int32)
    cdef int32_t[::1] out = counts
    cdef Py_ssize_t p
    for p in range(indices.shape[0]):
        out[indices[p]] += 1
    return counts
