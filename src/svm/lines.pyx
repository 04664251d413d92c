"""A cache of lines of the kernel matrix, and the solver's two uses of them.

What is cached changes no result: a line has the same bits whenever it is computed, and lines are
always added in the order in which they are asked for.
"""
import numpy as np

from cython cimport floating
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, matrix_of, row_of
from ..common.parallel cimport Job, ceil_div, threads_worth
from ..common.simd cimport DOUBLES, load, load_doubles, splat, store, vec

cdef enum:
    TASK_COLUMNS = 2048  # their residuals stay in L1
    TOGETHER = 4  # lines added in one pass


cdef class LineCache(Job):
    """Tracks which of n rows has its line in which slot of `lines`. The oldest gives way first."""
    cdef readonly object lines
    cdef Matrix matrix
    cdef vector[Py_ssize_t] slot_of, owners
    cdef Py_ssize_t hand
    cdef const Py_ssize_t[::1] rows
    cdef const double[::1] steps
    cdef double[::1] residuals

    def __init__(self, lines, Py_ssize_t n):
        self.lines, self.matrix = lines, matrix_of(lines)
        self.slot_of.assign(n, -1)
        self.owners.assign(self.matrix.n_rows, -1)

    def claim(self, const Py_ssize_t[::1] rows):
        """Give every row a slot. Return the rows whose lines are yet to be written, and where."""
        cdef Py_ssize_t[:, ::1] missing = np.empty((2, len(rows)), np.intp)
        cdef vector[char] in_use = vector[char](self.owners.size())
        cdef Py_ssize_t i, n = 0
        for i in range(len(rows)):
            if self.slot_of[rows[i]] >= 0:
                in_use[self.slot_of[rows[i]]] = True
        for i in range(len(rows)):
            if self.slot_of[rows[i]] < 0:
                while in_use[self.hand]:
                    self.hand = (self.hand + 1) % self.matrix.n_rows
                if self.owners[self.hand] >= 0:
                    self.slot_of[self.owners[self.hand]] = -1
                self.owners[self.hand], self.slot_of[rows[i]] = rows[i], self.hand
                missing[0, n], missing[1, n], in_use[self.hand] = rows[i], self.hand, True
                self.hand, n = (self.hand + 1) % self.matrix.n_rows, n + 1
        return missing.base[:, :n]

    def gather(self, const Py_ssize_t[::1] members, floating[:, ::1] block):
        """Copy what is cached of the members' kernel matrix; return the lines that are not."""
        cdef Py_ssize_t[::1] missing = np.empty(len(members), np.intp)
        cdef Py_ssize_t i, j, n = 0
        cdef const floating* line
        with nogil:
            for i in range(members.shape[0]):
                if self.slot_of[members[i]] < 0:
                    missing[n], n = i, n + 1
                    continue
                line = <floating*>row_of(&self.matrix, self.slot_of[members[i]])
                for j in range(members.shape[0]):
                    block[i, j] = line[members[j]]
        return missing.base[:n]

    def subtract(self, rows, steps, residuals, int n_threads):
        """Subtract each row's cached line, times its step, from the residuals."""
        self.rows, self.steps, self.residuals = rows, steps, residuals
        self.launch(
            ceil_div(len(residuals), TASK_COLUMNS),
            threads_worth(len(rows) * len(residuals) / 4.0, n_threads))

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t start = task * TASK_COLUMNS
        cdef Py_ssize_t stop = min(self.residuals.shape[0], start + TASK_COLUMNS)
        if self.matrix.single:
            subtract_lines(self, <float*>self.matrix.data, start, stop)
        else:
            subtract_lines(self, <double*>self.matrix.data, start, stop)
        return 0


cdef void subtract_lines(
    LineCache cache, const floating* data, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double totals[TASK_COLUMNS]
    cdef const floating* lines[TOGETHER]
    cdef vec[double] steps[TOGETHER]
    cdef vec[double] total
    cdef Py_ssize_t i, j, v, group, n = cache.rows.shape[0]
    for j in range(TASK_COLUMNS):
        totals[j] = cache.residuals[start + j] if start + j < stop else 0
    for group in range(ceil_div(n, TOGETHER)):
        for i in range(TOGETHER):
            j = group * TOGETHER + i
            lines[i] = data + cache.slot_of[cache.rows[min(j, n - 1)]] * cache.matrix.n_columns
            steps[i] = splat(<double>(cache.steps[j] if j < n else 0))
        for v in range(ceil_div(stop - start, DOUBLES)):
            total = load(&totals[v * DOUBLES])
            for i in range(TOGETHER):
                total = total - steps[i] * load_doubles(lines[i] + start + v * DOUBLES)
            store(&totals[v * DOUBLES], total)
    for j in range(stop - start):
        cache.residuals[start + j] = totals[j]
