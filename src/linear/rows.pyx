"""The rows z = (x - centre, 1) of a dense or CSR matrix, as the other linear kernels read them."""
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.buffers cimport aligned_zeros
from ..common.matrix cimport Compressed, compressed_of, matrix_of, value_at
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.register_tile cimport STRIP

import numpy as np

cdef enum:
    COPIED_ROWS = 32  # rows whose pages and cache lines stay at hand while transposing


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


cdef class SparseColumns(Job):
    """Copies a few columns of a float64 CSR matrix in one pass, each thread taking some rows."""
    cdef object matrix
    cdef Compressed X
    cdef Py_ssize_t span
    cdef readonly object counts  # of each part of the rows, and column
    cdef int32_t[:, ::1] cursors
    cdef const unsigned char[::1] wanted
    cdef double[::1] values
    cdef int32_t[::1] rows

    def __init__(self, X, int n_threads):
        n_parts = threads_worth(X.nnz, n_threads)
        self.matrix, self.X, self.span = X, compressed_of(X), ceil_div(X.shape[0], n_parts)
        self.cursors = self.counts = np.zeros((n_parts, X.shape[1]), np.int32)
        self.wanted = None
        self.launch(n_parts, n_parts)

    def copy(self, columns, starts, values, rows):
        """Write each column's values and row numbers from its start on."""
        counts, cursors = self.counts[:, columns], np.empty_like(self.counts)
        cursors[:, columns] = starts + counts.cumsum(axis=0) - counts
        wanted = np.zeros(cursors.shape[1], np.uint8)
        wanted[columns] = 1
        self.cursors, self.wanted, self.values, self.rows = cursors, wanted, values, rows
        self.launch(len(counts), len(counts))

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, p, at, n, stop = min(self.X.n_lines, (task + 1) * self.span)
        cdef Py_ssize_t first = min(stop, task * self.span)
        cdef int32_t* cursors = &self.cursors[task, 0]
        cdef const int32_t* columns = self.X.indices
        cdef vector[int32_t] listed
        if self.wanted is None:
            for p in range(self.X.starts[first], self.X.starts[stop]):
                cursors[columns[p]] += 1
            return 0
        listed.resize(self.cursors.shape[1] + 1)
        cdef int32_t* found = listed.data()
        cdef const unsigned char* wanted = &self.wanted[0]
        for i in range(first, stop):
            n = 0
            for p in range(self.X.starts[i], self.X.starts[i + 1]):  # no branch to mispredict
                found[n], n = p, n + wanted[columns[p]]
            for p in range(n):
                at = cursors[columns[found[p]]]
                self.values[at], self.rows[at] = (<double*>self.X.values.data)[found[p]], i
                cursors[columns[found[p]]] = at + 1
        return 0
