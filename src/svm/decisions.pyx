"""A kernel machine's decisions, for each pair of classes.

Support vectors are grouped by class. As in LIBSVM, line j of the coefficients holds each one's
weight against the j-th of the other classes, so a decision is two short dot products.
"""
import numpy as np

from cython cimport floating
from libc.math cimport fabs
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, matrix_of, row_of
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport (
    DOUBLES, LANES, aligned, load, load_doubles, load_first_doubles, vec, vsum,
)
from ..distance.panels cimport Panels, fill_group
from ..distance.tile cimport TILE_ROWS

cdef enum:
    DECIDE_ROWS = 48  # queries in one task
    TOGETHER = 4      # queries that share each load of coefficients


cdef class Deciding(Job):
    """Without panels, `queries` are their kernel values against the support vectors already."""
    cdef Panels panels
    cdef Matrix queries
    cdef const double[:, ::1] coefficients
    cdef const Py_ssize_t[::1] bounds  # class c's support vectors are bounds[c]:bounds[c + 1]
    cdef double[:, ::1] decisions
    cdef Py_ssize_t block
    cdef vector[vector[double]] scratch

    def __init__(self, queries, coefficients, bounds, decisions):
        self.queries, self.coefficients = matrix_of(queries), coefficients
        self.bounds, self.decisions = bounds, decisions

    cdef int execute(self, double query_cycles, int n_threads) except -1:
        n_threads = threads_worth(self.queries.n_rows * query_cycles, n_threads)
        self.block = min(
            <Py_ssize_t>DECIDE_ROWS, round_up(ceil_div(self.queries.n_rows, n_threads), TILE_ROWS))
        self.scratch.resize(n_threads)
        return self.launch(ceil_div(self.queries.n_rows, self.block), n_threads)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t top = task * self.block
        if self.queries.single:
            return decide_block(self, <float*>row_of(&self.queries, top), top, thread)
        return decide_block(self, <double*>row_of(&self.queries, top), top, thread)


cdef int decide_block(Deciding job, floating* rows, Py_ssize_t top, int thread) except -1 nogil:
    cdef Py_ssize_t i, n = min(job.block, job.queries.n_rows - top), width = job.queries.n_columns
    cdef Py_ssize_t numbers[DECIDE_ROWS]
    if job.panels is None:
        add_decisions(job, <const floating*>rows, width, top, n, 0, width)
        return 0
    cdef Py_ssize_t group = job.panels.group
    cdef Py_ssize_t stride = group + LANES  # lines a power of two apart would collide
    job.scratch[thread].resize(n * stride * sizeof(floating) // 8 + LANES)
    cdef floating* lines = <floating*>aligned(job.scratch[thread].data())
    for i in range(n):
        numbers[i] = i
    for i in range(ceil_div(job.panels.n, group)):
        fill_group(job.panels, i, rows, numbers, n, lines, numbers, stride)
        add_decisions(job, <const floating*>lines, stride, top, n, i * group, (i + 1) * group)
    return 0


cdef void add_decisions(
    Deciding job, const floating* lines, Py_ssize_t stride, Py_ssize_t top, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    """The lines hold n queries' values against the support vectors from `first` until `last`."""
    cdef Py_ssize_t i, c, j, start, stop, k = job.bounds.shape[0] - 1
    for c in range(k):
        start, stop = max(first, job.bounds[c]), min(last, job.bounds[c + 1])
        for i in range(ceil_div(n, TOGETHER) if start < stop else 0):
            for j in range(job.coefficients.shape[0]):
                add_dots(
                    lines + i * TOGETHER * stride + start - first, stride, n - i * TOGETHER,
                    &job.coefficients[j, start], stop - start,
                    &job.decisions[top + i * TOGETHER, pair_of(c, j + (j >= c), k) if k > 1 else 0],
                    job.decisions.shape[1])


cdef inline Py_ssize_t pair_of(Py_ssize_t a, Py_ssize_t b, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t low = min(a, b)
    return low * (2 * k - low - 1) // 2 + max(a, b) - low - 1


cdef inline void add_dots(
    const floating* lines, Py_ssize_t stride, Py_ssize_t n_lines, const double* weights,
    Py_ssize_t n, double* out, Py_ssize_t out_stride,
) noexcept nogil:
    cdef vec[double] sums[TOGETHER]
    cdef const floating* starts[TOGETHER]
    cdef Py_ssize_t i, v, whole = n - n % DOUBLES
    for i in range(TOGETHER):
        starts[i] = lines + min(i, n_lines - 1) * stride
        sums[i] = load_first_doubles(starts[i] + whole, n % DOUBLES) * load_first_doubles(
            weights + whole, n % DOUBLES)
    for v in range(n // DOUBLES):
        for i in range(TOGETHER):
            sums[i] = sums[i] + load_doubles(starts[i] + v * DOUBLES) * load(weights + v * DOUBLES)
    for i in range(TOGETHER):
        if i < n_lines:
            out[i * out_stride] += vsum(sums[i])


def decide(Panels panels, queries, coefficients, bounds, decisions, int n_threads):
    """Add each query's kernel sums to `decisions`, which has a column per pair of classes."""
    cdef Deciding job = Deciding(queries, coefficients, bounds, decisions)
    job.panels = panels
    job.execute(panels.n * (panels.pair_cycles + len(coefficients) / 8.0), n_threads)


def decide_from_values(values, coefficients, bounds, decisions, int n_threads):
    """As `decide`, for queries whose kernel values are known."""
    cdef Deciding job = Deciding(values, coefficients, bounds, decisions)
    job.execute(coefficients.size / 8.0, n_threads)


def class_scores(const double[:, ::1] decisions, Py_ssize_t k, bint graded):
    """Count each class's wins. If `graded`, add under 1/3 for the size of its decisions."""
    cdef double[:, ::1] scores = np.zeros((decisions.shape[0], k))
    cdef vector[double] margins
    cdef const double* decision
    cdef Py_ssize_t i, a, b
    with nogil:
        for i in range(decisions.shape[0]):
            margins.assign(k, 0)
            decision = &decisions[i, 0]
            for a in range(k):
                for b in range(a + 1, k):
                    scores[i, a if decision[0] >= 0 else b] += 1
                    margins[a] += decision[0]
                    margins[b] -= decision[0]
                    decision += 1
                if graded:
                    scores[i, a] += margins[a] / (3 * (fabs(margins[a]) + 1))
    return scores.base
