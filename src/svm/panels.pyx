"""Kernel values against rows that stay packed for the distance tile, and decisions from them.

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
    LANES, VECTOR_BYTES, aligned, load, load_doubles, load_first_doubles, store, vec, vsum,
)
from ..distance.curve cimport Curve, apply_curve, curve_of
from ..distance.metric cimport Metric, metric_of
from ..distance.tile cimport PANEL, TILE_ROWS, pack_row, tile_totals

PADDING = PANEL  # a line has room for a multiple of this many values

cdef enum:
    STEP = LANES // 2
    GROUP_BYTES = 1 << 17  # of panels that a run of rows passes over: they stay in L2
    GROUP_ROWS = 512       # at most, so that a stripe's totals stay in L1
    FILL_ROWS = 240        # lines in one task
    DECIDE_ROWS = 48       # queries in one task
    TOGETHER = 4           # queries that share each load of coefficients


cdef class Panels(Job):
    """The rows of a dense matrix that `numbers` picks, packed, under a kernel's Formula."""
    cdef Metric metric
    cdef Curve curve
    cdef Matrix source
    cdef const Py_ssize_t[::1] numbers
    cdef object storage
    cdef char* data
    cdef Py_ssize_t n, group
    cdef readonly double pair_cycles

    def __init__(self, formula, matrix, numbers, int n_threads):
        cdef Py_ssize_t row_bytes = matrix.shape[1] * matrix.itemsize
        self.metric, self.curve = metric_of(formula[0], 2, matrix.shape[1]), curve_of(formula)
        self.source, self.numbers, self.n = matrix_of(matrix), numbers, len(numbers)
        self.group = round_up(min(<Py_ssize_t>GROUP_ROWS, GROUP_BYTES // row_bytes + 1), PANEL)
        self.pair_cycles = (row_bytes + 20 * matrix.itemsize) / (2.0 * VECTOR_BYTES)
        cdef char[::1] storage = np.empty(round_up(self.n, PANEL) * row_bytes + VECTOR_BYTES, "b")
        self.storage, self.data = storage.base, aligned(&storage[0])
        self.launch(ceil_div(self.n, self.group), threads_worth(self.n * row_bytes / 4, n_threads))

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, d = self.metric.n_columns
        cdef void* row
        for i in range(task * self.group, min(round_up(self.n, PANEL), (task + 1) * self.group)):
            row = row_of(&self.source, self.numbers[min(i, self.n - 1)])
            if self.source.single:
                pack_row(<float*>row, d, i, <float*>self.data)
            else:
                pack_row(<double*>row, d, i, <double*>self.data)
        return 0

    def fill(self, matrix, numbers, lines, slots, int n_threads):
        """Write the kernel values of row numbers[i] of `matrix` into lines[slots[i]]."""
        cdef Filling job = Filling.__new__(Filling)
        job.panels, job.rows, job.lines = self, matrix_of(matrix), matrix_of(lines)
        job.numbers, job.slots = numbers, slots
        job.launch(
            ceil_div(self.n, self.group) * ceil_div(len(numbers), FILL_ROWS),
            threads_worth(self.n * len(numbers) * self.pair_cycles, n_threads))

    def decide(self, queries, coefficients, bounds, decisions, int n_threads):
        """Add each query's kernel sums to `decisions`, which has a column per pair of classes."""
        cdef Deciding job = Deciding(queries, coefficients, bounds, decisions)
        job.panels = self
        job.execute(self.n * (self.pair_cycles + len(coefficients) / 8.0), n_threads)


cdef void fill_group(
    Panels panels, Py_ssize_t group, const floating* rows, const Py_ssize_t* numbers,
    Py_ssize_t n_rows, floating* lines, const Py_ssize_t* slots, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t first = group * panels.group, d = panels.metric.n_columns
    cdef Py_ssize_t count = round_up(min(panels.group, panels.n - first), PANEL)
    cdef Py_ssize_t i, v, top = 0, step = VECTOR_BYTES // sizeof(floating)
    cdef Py_ssize_t width = PANEL * 4 // sizeof(floating)
    cdef floating room[TILE_ROWS * GROUP_ROWS + LANES]
    cdef floating* totals = aligned(&room[0])
    cdef floating* line
    cdef Curve curve = panels.curve
    while top < n_rows:
        for v in range(count // width):
            tile_totals(
                &panels.metric, rows, numbers + top, n_rows - top,
                <floating*>panels.data + (first + v * width) * d, totals + v * width, count)
        for i in range(min(<Py_ssize_t>TILE_ROWS, n_rows - top)):
            line = lines + slots[top + i] * stride + first
            for v in range(count // step):
                store(line + v * step, apply_curve(&curve, load(totals + i * count + v * step)))
        top += TILE_ROWS


cdef class Filling(Job):
    cdef Panels panels
    cdef Matrix rows, lines
    cdef const Py_ssize_t[::1] numbers, slots

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t n_groups = ceil_div(self.panels.n, self.panels.group)
        cdef Py_ssize_t top = task // n_groups * FILL_ROWS
        cdef Py_ssize_t n = min(<Py_ssize_t>FILL_ROWS, self.numbers.shape[0] - top)
        if self.rows.single:
            fill_group(
                self.panels, task % n_groups, <float*>self.rows.data, &self.numbers[top], n,
                <float*>self.lines.data, &self.slots[top], self.lines.n_columns)
        else:
            fill_group(
                self.panels, task % n_groups, <double*>self.rows.data, &self.numbers[top], n,
                <double*>self.lines.data, &self.slots[top], self.lines.n_columns)
        return 0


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
    cdef Py_ssize_t i, c, j, stride = job.queries.n_columns
    cdef Py_ssize_t n = min(job.block, job.queries.n_rows - top), k = job.bounds.shape[0] - 1
    cdef Py_ssize_t numbers[DECIDE_ROWS]
    cdef floating* lines = rows
    if job.panels is not None:
        stride = round_up(job.panels.n, PANEL) + LANES  # lines a power of two apart would collide
        job.scratch[thread].resize(n * stride * sizeof(floating) // 8 + LANES)
        lines = <floating*>aligned(job.scratch[thread].data())
        for i in range(n):
            numbers[i] = i
        for i in range(ceil_div(job.panels.n, job.panels.group)):
            fill_group(job.panels, i, rows, numbers, n, lines, numbers, stride)
    for c in range(k):
        for i in range(ceil_div(n, TOGETHER)):
            for j in range(job.coefficients.shape[0]):
                add_dots(
                    lines + i * TOGETHER * stride + job.bounds[c], stride, n - i * TOGETHER,
                    &job.coefficients[j, 0] + job.bounds[c], job.bounds[c + 1] - job.bounds[c],
                    &job.decisions[top + i * TOGETHER, pair_of(c, j + (j >= c), k) if k > 1 else 0],
                    job.decisions.shape[1])
    return 0


cdef inline Py_ssize_t pair_of(Py_ssize_t a, Py_ssize_t b, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t low = min(a, b)
    return low * (2 * k - low - 1) // 2 + max(a, b) - low - 1


cdef inline void add_dots(
    const floating* lines, Py_ssize_t stride, Py_ssize_t n_lines, const double* weights,
    Py_ssize_t n, double* out, Py_ssize_t out_stride,
) noexcept nogil:
    cdef vec[double] sums[TOGETHER]
    cdef const floating* starts[TOGETHER]
    cdef Py_ssize_t i, v, whole = n - n % STEP
    for i in range(TOGETHER):
        starts[i] = lines + min(i, n_lines - 1) * stride
        sums[i] = load_first_doubles(starts[i] + whole, n % STEP) * load_first_doubles(
            weights + whole, n % STEP)
    for v in range(n // STEP):
        for i in range(TOGETHER):
            sums[i] = sums[i] + load_doubles(starts[i] + v * STEP) * load(weights + v * STEP)
    for i in range(TOGETHER):
        if i < n_lines:
            out[i * out_stride] += vsum(sums[i])


def decide_from_values(values, coefficients, bounds, decisions, int n_threads):
    """As `Panels.decide`, for queries whose kernel values are known."""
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
