"""Dual coordinate descent for linear support vector machines (Hsieh et al., 2008).

With w = sum(b[i] x[i]), one epoch visits the rows in random order and moves each b[i] to its exact
minimum. Rows that are firmly at a bound are set aside until the rest have converged.

A row is x = (z - means, scaling): the intercept is the weight of a constant column, at the rows'
mean. Sparse rows stay sparse because w is kept as v - total * means, with v = sum(b[i] z[i]) and
total = sum(b).
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from ..common.lines cimport dot, sparse_dot, sparse_line
from ..common.matrix cimport row_of
from ..common.random cimport Stream, shuffle, stream_of
from ..common.simd cimport prefetch
from ..distance.exact cimport Rows, rows_of

cdef enum:
    AHEAD = 4  # rows between a prefetch and its use


cdef inline double row_dot(const Rows* rows, Py_ssize_t i, const double* v) noexcept nogil:
    if rows.is_sparse:
        return sparse_dot(sparse_line(&rows.sparse, i), v, 1)
    if rows.dense.single:
        return dot(<float*>row_of(&rows.dense, i), v, rows.dense.n_columns)
    return dot(<double*>row_of(&rows.dense, i), v, rows.dense.n_columns)


cdef inline void add_row(const Rows* rows, Py_ssize_t i, double step, double* v) noexcept nogil:
    cdef Py_ssize_t j
    if rows.is_sparse:
        for j in range(rows.sparse.starts[i], rows.sparse.starts[i + 1]):
            v[rows.sparse.indices[j]] += step * (<double*>rows.sparse.values.data)[j]
    elif rows.dense.single:
        for j in range(rows.dense.n_columns):
            v[j] += step * (<float*>row_of(&rows.dense, i))[j]
    else:
        for j in range(rows.dense.n_columns):
            v[j] += step * (<double*>row_of(&rows.dense, i))[j]


cdef inline void fetch_row(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t line, start
    if rows.is_sparse:
        start = rows.sparse.starts[i]
        for line in range(min(8, (rows.sparse.starts[i + 1] - start) // 16 + 1)):
            prefetch(rows.sparse.indices + start + 16 * line)
            prefetch(<double*>rows.sparse.values.data + start + 16 * line)
            prefetch(<double*>rows.sparse.values.data + start + 16 * line + 8)
    else:
        for line in range(min(8, rows.dense.n_columns // 8 + 1)):
            prefetch(<char*>row_of(&rows.dense, i) + 64 * line)


cdef class Descent:
    """`geometry` is the rows z, each one's z . means and |x|^2, and |means|^2 + scaling^2."""
    cdef object matrix
    cdef Rows rows
    cdef const double[::1] along_means, squares
    cdef double constant
    cdef double[:, ::1] v
    cdef double[::1] totals, v_along_means
    cdef int32_t[::1] order
    cdef Py_ssize_t n_active
    cdef Stream stream

    def __init__(self, geometry, Py_ssize_t n_outputs, uint64_t seed):
        self.matrix, self.along_means, self.squares, self.constant = geometry
        self.rows, self.stream = rows_of(self.matrix), stream_of(seed, 0)
        self.v = np.zeros((n_outputs, self.matrix.shape[1]))
        self.totals, self.v_along_means = np.zeros((2, n_outputs))
        self.order, self.n_active = np.arange(self.rows.n_rows, dtype=np.int32), self.rows.n_rows

    cdef inline double score(self, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
        return (row_dot(&self.rows, i, &self.v[k, 0]) - self.v_along_means[k]
                + self.totals[k] * (self.constant - self.along_means[i]))

    cdef inline void move(self, Py_ssize_t i, Py_ssize_t k, double step) noexcept nogil:
        add_row(&self.rows, i, step, &self.v[k, 0])
        self.totals[k] += step
        self.v_along_means[k] += step * self.along_means[i]

    cdef double sweep(self, double firmness) noexcept nogil:
        """Visit the active rows, set aside those held by more than `firmness`; return the worst."""
        return 0

    def run(self, double tol, double max_visits, double firmness):
        """Return the rows visited, and the `firmness` to go on with, or -1 if done."""
        cdef Py_ssize_t n = self.rows.n_rows
        cdef double worst, n_visits = 0
        cdef bint whole
        with nogil:
            while n_visits < max_visits and firmness >= 0:
                whole, n_visits = self.n_active == n, n_visits + self.n_active + 1
                shuffle(&self.stream, &self.order[0], self.n_active)
                firmness = worst = self.sweep(firmness)
                if worst <= tol:
                    self.n_active, firmness = n, -1 if whole else 10 * tol
        return n_visits, firmness

    def sums(self):
        """Return v and the total of b, for each output."""
        return self.v.base, np.asarray(self.totals)

    cdef inline int32_t visit(self, Py_ssize_t position) noexcept nogil:
        if position + AHEAD < self.n_active:
            fetch_row(&self.rows, self.order[position + AHEAD])
        return self.order[position]


cdef class IntervalDescent(Descent):
    """Minimises |w|^2 / 2 + sum(cost * distance of the score from [low, high]), or its square."""
    cdef const double[::1] low, high, costs
    cdef readonly double[::1] b
    cdef bint squared

    def __init__(self, geometry, uint64_t seed, low, high, costs, bint squared):
        Descent.__init__(self, geometry, 1, seed)
        self.low, self.high, self.costs, self.squared = low, high, costs, squared
        self.b = np.zeros(len(costs))

    cdef double sweep(self, double firmness) noexcept nogil:
        cdef Py_ssize_t i, position, kept = 0, n = self.n_active
        cdef double b, cap, ridge, level, rise, fall, pull, aim, worst = 0
        for position in range(n):
            i = self.visit(position)
            b = self.b[i]
            cap = INFINITY if self.squared else self.costs[i]
            ridge = 0.5 / self.costs[i] if self.squared else 0
            level = self.score(i, 0) + ridge * b
            # What a rise of b gains, and what a fall does; the slope changes at 0.
            rise = -INFINITY if b >= cap else (self.low[i] if b >= 0 else self.high[i]) - level
            fall = -INFINITY if b <= -cap else level - (self.high[i] if b <= 0 else self.low[i])
            pull = max(rise, fall)
            if pull > 0:
                worst, aim = max(worst, pull), pull / (self.squares[i] + ridge)
                if rise > fall:
                    self.b[i] = min(b + aim, cap if b >= 0 else 0)
                else:
                    self.b[i] = max(b - aim, -cap if b <= 0 else 0)
                self.move(i, 0, self.b[i] - b)
            if pull >= -firmness:
                self.order[position], self.order[kept], kept = self.order[kept], i, kept + 1
        self.n_active = kept
        return worst


cdef class JointDescent(Descent):
    """Crammer and Singer's problem: each row pays for the class that most violates its margin.

    A row's multipliers sum to 0; its own class's is at most its cost, and the others at most 0.
    """
    cdef const int32_t[::1] labels
    cdef const double[::1] costs
    cdef double[:, ::1] b
    cdef vector[double] slopes, levels

    def __init__(self, geometry, uint64_t seed, labels, costs, Py_ssize_t n_classes):
        Descent.__init__(self, geometry, n_classes, seed)
        self.labels, self.costs, self.b = labels, costs, np.zeros((len(costs), n_classes))
        self.slopes.resize(n_classes)
        self.levels.resize(n_classes)

    cdef double sweep(self, double firmness) noexcept nogil:
        cdef Py_ssize_t i, k, position, n_free, kept = 0, n = self.n_active
        cdef double top, bottom, held, worst = 0
        for position in range(n):
            i, top, bottom, held, n_free = self.visit(position), -INFINITY, INFINITY, -INFINITY, 0
            for k in range(self.b.shape[1]):
                self.slopes[k] = self.score(i, k) + (k != self.labels[i])
                top = max(top, self.slopes[k])
                if self.b[i, k] < self.cap(i, k):
                    bottom, n_free = min(bottom, self.slopes[k]), n_free + 1
                else:
                    held = max(held, self.slopes[k])
            if top > bottom:
                worst = max(worst, top - bottom)
                self.project(i)
            if n_free > 1 or held >= bottom - firmness:
                self.order[position], self.order[kept], kept = self.order[kept], i, kept + 1
        self.n_active = kept
        return worst

    cdef inline double cap(self, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
        return self.costs[i] if k == self.labels[i] else 0

    cdef void project(self, Py_ssize_t i) noexcept nogil:
        """Solve for one row: its distances below the caps are a projection onto a simplex."""
        cdef Py_ssize_t k, n_classes = self.b.shape[1], count = 1
        cdef double aim, curvature = max(self.squares[i], 1e-12 / self.costs[i])
        for k in range(n_classes):
            self.slopes[k] = self.cap(i, k) - self.b[i, k] + self.slopes[k] / curvature
            self.levels[k] = -self.slopes[k]
        sort(self.levels.begin(), self.levels.end())
        cdef double excess = -self.levels[0] - self.costs[i]
        while count < n_classes and -self.levels[count] * count > excess:
            excess, count = excess - self.levels[count], count + 1
        for k in range(n_classes):
            aim = self.cap(i, k) - max(0.0, self.slopes[k] - excess / count)
            if aim != self.b[i, k]:
                self.move(i, k, aim - self.b[i, k])
                self.b[i, k] = aim
