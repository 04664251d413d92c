"""Each cluster's weight and mean, from float64 sums about one of its own rows.

After the first time only the rows that moved are added and taken away. A task owns some clusters
and takes their rows in order, so the thread count changes no bit.
"""
import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t

from ..common.matrix cimport Matrix, matrix_of, row_of, value_at
from ..common.parallel cimport Job, threads_worth
from ..common.simd cimport DOUBLES, load, load_doubles, splat, store, vec, vsum
from .assignment cimport Assignment, Move

cdef enum:
    MIN_SHARED_COLUMNS = 24  # narrower rows are added sooner than their owners are told apart

# A line of the table is these, then the sums, then the origin.
cdef enum:
    WEIGHT, SQUARES, PEAK_WEIGHT, PEAK_SQUARES, SUMS

# Sums are made afresh once they have been this much larger, and may hold that rounding.
cdef double RESIDUE = 2.0**16


cdef inline double add_gaps(
    const floating* x, Py_ssize_t d, double weight, double* sums
) noexcept nogil:
    """Add the weighted gaps from the origin, and return their squared length."""
    cdef vec[double] gaps, squares = splat(0.0)
    cdef Py_ssize_t j
    cdef double gap
    for j in range(d // DOUBLES):
        gaps = load_doubles(x + j * DOUBLES) - load(sums + d + j * DOUBLES)
        store(sums + j * DOUBLES, load(sums + j * DOUBLES) + splat(weight) * gaps)
        squares = squares + gaps * gaps
    cdef double total = vsum(squares)
    for j in range(d - d % DOUBLES, min(d, d - d % DOUBLES + DOUBLES - 1)):
        gap = x[j] - sums[d + j]
        sums[j], total = sums[j] + weight * gap, total + gap * gap
    return total


cdef class Sums(Job):
    cdef object matrix
    cdef Matrix X
    cdef const double[::1] weights
    cdef double[:, ::1] table
    cdef const int32_t[::1] labels
    cdef Assignment assignment
    cdef int n_threads, n_owners

    def __init__(self, matrix, weights, Py_ssize_t k, int n_threads):
        self.matrix, self.X, self.weights = matrix, matrix_of(matrix), weights
        self.table = np.empty((k, SUMS + 2 * self.X.n_columns))
        self.n_threads = n_threads if self.X.n_columns >= MIN_SHARED_COLUMNS else 1

    def rebuild(self, labels):
        """Add up all the rows."""
        self.table[:, :], self.labels, self.assignment = 0, labels, None
        self.execute(self.X.n_rows)

    def follow(self, Assignment assignment, Py_ssize_t n_moved):
        """Take in the last moves. The sums must be those of the labels before them."""
        cdef Py_ssize_t c
        if 2 * n_moved >= self.X.n_rows:
            return self.rebuild(assignment.labels)
        self.labels, self.assignment = assignment.label, assignment
        self.execute(2 * n_moved)
        for c in range(self.table.shape[0]):
            if not is_sound(&self.table[c, 0], self.X.n_columns):
                return self.rebuild(assignment.labels)

    def means(self):
        """Return the means, of which an empty cluster's is 0, and the weights."""
        cdef Py_ssize_t c, j, d = self.X.n_columns
        cdef double[:, ::1] means = np.empty((self.table.shape[0], d))
        cdef const double* line
        for c in range(self.table.shape[0]):
            line = &self.table[c, 0]
            for j in range(d):
                means[c, j] = line[SUMS + d + j] + line[SUMS + j] / (line[WEIGHT] or 1)
        return means.base, self.table.base[:, <int>WEIGHT]

    cdef int execute(self, Py_ssize_t n_rows) except -1:
        self.n_owners = threads_worth(n_rows * self.X.n_columns, self.n_threads)
        return self.launch(self.n_owners, self.n_owners)

    cdef inline void add(self, Py_ssize_t row, Py_ssize_t cluster, double sign) noexcept nogil:
        cdef Py_ssize_t j, d = self.X.n_columns
        cdef double* line = &self.table[cluster, 0]
        cdef double weight = sign if self.weights is None else sign * self.weights[row]
        if not weight:
            return
        if sign < 0:
            line[PEAK_WEIGHT] = max(line[PEAK_WEIGHT], line[WEIGHT])
            line[PEAK_SQUARES] = max(line[PEAK_SQUARES], line[SQUARES])
        for j in range(0 if line[WEIGHT] or line[PEAK_WEIGHT] else d):
            line[SUMS + d + j] = value_at(&self.X, row * d + j)
        line[SQUARES] += weight * (
            add_gaps(<float*>row_of(&self.X, row), d, weight, line + SUMS) if self.X.single
            else add_gaps(<double*>row_of(&self.X, row), d, weight, line + SUMS))
        line[WEIGHT] += weight

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, part, k = self.table.shape[0]
        cdef Py_ssize_t first = task * k // self.n_owners, stop = (task + 1) * k // self.n_owners
        cdef Move move
        if self.assignment is None:
            for i in range(self.X.n_rows):
                if first <= self.labels[i] < stop:
                    self.add(i, self.labels[i], 1)
            return 0
        for part in range(<Py_ssize_t>self.assignment.moves.size()):
            for i in range(<Py_ssize_t>self.assignment.moves[part].size()):
                move = self.assignment.moves[part][i]
                if first <= self.labels[move.first] < stop:
                    self.add(move.first, self.labels[move.first], 1)
                if first <= move.second < stop:
                    self.add(move.first, move.second, -1)
        return 0


cdef bint is_sound(const double* line, Py_ssize_t d) noexcept nogil:
    cdef double length = 0
    cdef Py_ssize_t j
    for j in range(d):
        length += line[SUMS + j] * line[SUMS + j]
    cdef double scatter = line[SQUARES] - length / (line[WEIGHT] or 1)
    return (line[PEAK_WEIGHT] <= RESIDUE * line[WEIGHT]
            and line[PEAK_SQUARES] <= RESIDUE * RESIDUE * max(scatter, 0.0))
