"""Each class's weighted sums over its rows: all that naive Bayes learns from.

Rows of weight zero are not read. Every pass also counts the values that are not allowed, so no
other pass has to look for them.
"""
import numpy as np

from libc.stdint cimport int32_t

from ..common.matrix cimport Matrix, value_at
from ..common.parallel cimport round_up
from ..common.register_tile cimport STRIP
from ..common.simd cimport DOUBLES, load, splat, store, vec, vsum, where_less
from ..linear.passes cimport Pass
from ..linear.rows cimport Rows, doubles_of, pack_and_fetch, row_ahead

cdef enum Kind:
    MOMENTS, TOTALS, ABOVE, TALLIES


cdef class ClassSums(Pass):
    cdef Kind kind
    cdef const int32_t[::1] labels
    cdef const double* weights
    cdef const double* origins
    cdef const Py_ssize_t[::1] starts
    cdef double threshold
    cdef Py_ssize_t line_size, faults_at

    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double weight, faults = 0
        cdef double* line
        for i in range(start, start + n):
            weight = self.weights[i] if self.weights else 1
            line = sums + self.labels[i] * self.line_size
            if not weight:
                continue
            if self.table.sparse:
                faults += self.add_sparse(i, weight, line)
                continue
            pack_and_fetch(&self.table, i, scratch, row_ahead(&self.table, i))
            if self.kind == TALLIES:
                faults += self.tally(scratch, weight, line)
            elif self.kind == MOMENTS:
                self.add_moments(scratch, weight, self.labels[i], line)
            else:
                faults += self.add_dense(scratch, weight, line)
        sums[self.faults_at] += faults

    cdef inline void add_moments(
        self, const double* row, double weight, Py_ssize_t label, double* line
    ) noexcept nogil:
        cdef Py_ssize_t v, width = self.table.width
        cdef const double* origin = self.origins + label * width
        cdef vec[double] gap
        for v in range(width // DOUBLES):
            gap = load(row + v * DOUBLES) - load(origin + v * DOUBLES)
            store(line, load(line) + splat(weight) * gap)
            store(line + width, load(line + width) + splat(weight) * gap * gap)
            line += DOUBLES

    cdef inline double add_dense(
        self, const double* row, double weight, double* line
    ) noexcept nogil:
        cdef vec[double] x, zero = splat(0.0), one = splat(1.0), faults = zero
        cdef vec[double] threshold = splat(self.threshold)
        cdef bint above = self.kind == ABOVE
        cdef Py_ssize_t v
        for v in range(self.table.width // DOUBLES):
            x = load(row + v * DOUBLES)
            if above:
                x = where_less(threshold, x, one, zero) + (x - x)  # keeps a NaN or an infinity seen
            else:
                faults = faults + where_less(x, zero, one, zero)
            store(line + v * DOUBLES, load(line + v * DOUBLES) + splat(weight) * x)
        return vsum(faults)

    cdef inline double add_sparse(self, Py_ssize_t i, double weight, double* line) noexcept nogil:
        cdef Py_ssize_t at, faults = 0
        cdef const int32_t* columns = self.table.csr.indices
        cdef double x, threshold = self.threshold
        cdef bint above = self.kind == ABOVE
        cdef Matrix values = self.table.csr.values
        for at in range(self.table.csr.starts[i], self.table.csr.starts[i + 1]):
            x = value_at(&values, at)
            x = (x > threshold) + (x - x) if above else x
            line[columns[at]] += weight * x
            faults += x < 0
        return faults

    cdef inline double tally(self, const double* row, double weight, double* line) noexcept nogil:
        cdef Py_ssize_t j, faults = 0
        cdef const Py_ssize_t* starts = &self.starts[0]
        for j in range(self.table.n_columns):
            if 0 <= row[j] < starts[j + 1] - starts[j]:
                line[starts[j] + <Py_ssize_t>row[j]] += weight
                faults += <Py_ssize_t>row[j] != row[j]
            else:
                faults += 1
        return faults


cdef tuple class_sums(ClassSums job, X, labels, weights, Py_ssize_t k, int n_threads):
    cdef Rows rows = Rows(X, 0, False, None, n_threads)
    job.table, job.labels, job.weights, job.depth = rows.table, labels, doubles_of(weights), 256
    job.line_size = job.line_size or rows.table.width * (2 if job.kind == MOMENTS else 1)
    job.faults_at = k * job.line_size
    sums = job.total(
        rows, job.faults_at + 1, rows.table.width, 4.0 * rows.n_values + 20 * len(labels))
    return sums[:job.faults_at].reshape(k, -1), sums[job.faults_at]


def moments(X, labels, weights, origins, int n_threads):
    """Return each class's sums of gaps from its origin, and of their squares. X is dense."""
    cdef ClassSums job = ClassSums.__new__(ClassSums)
    cdef Py_ssize_t d = X.shape[1], width = round_up(d + 1, STRIP)
    padded = np.zeros((len(origins), width))
    padded[:, :d], job.kind, job.origins = origins, MOMENTS, doubles_of(padded)
    sums = class_sums(job, X, labels, weights, len(origins), n_threads)[0]
    return sums[:, :d], sums[:, width:width + d]


def totals(X, labels, weights, Py_ssize_t k, threshold, int n_threads):
    """Return each class's sums, of whether values exceed `threshold` if that is not None.

    Then comes the count of negative values that were summed.
    """
    cdef ClassSums job = ClassSums.__new__(ClassSums)
    job.kind, job.threshold = TOTALS if threshold is None else ABOVE, threshold or 0
    sums, faults = class_sums(job, X, labels, weights, k, n_threads)
    return sums[:, :X.shape[1]], faults


def tallies(X, labels, weights, Py_ssize_t k, starts, int n_threads):
    """Return each class's weight of each code, with column j's from starts[j] until starts[j + 1].

    Then comes the count of values that are no such code; fractions are also rounded down.
    X is dense.
    """
    cdef ClassSums job = ClassSums.__new__(ClassSums)
    job.kind, job.starts, job.line_size = TALLIES, starts, max(1, starts[X.shape[1]])
    return class_sums(job, X, labels, weights, k, n_threads)
