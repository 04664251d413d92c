"""Kernel values against rows that stay packed for the distance tile."""
import numpy as np

from ..common.matrix cimport matrix_of, row_of
from ..common.parallel cimport ceil_div, round_up, threads_worth
from ..common.simd cimport LANES, VECTOR_BYTES, aligned
from .curve cimport apply_to_line, curve_of
from .metric cimport metric_of
from .tile cimport PANEL, TILE_ROWS, pack_row, tile_totals

PADDING = PANEL  # a line has room for a multiple of this many values

cdef enum:
    GROUP_BYTES = 1 << 17  # of panels that a run of rows passes over: they stay in L2
    GROUP_ROWS = 512       # at most, so that a stripe's totals stay in L1
    FILL_ROWS = 240        # lines in one task


cdef class Panels(Job):
    """The rows of a dense matrix that `numbers` picks, packed, under a kernel's Formula."""

    def __init__(self, formula, matrix, numbers, int n_threads):
        cdef Py_ssize_t row_bytes = matrix.shape[1] * matrix.itemsize
        self.metric = metric_of(formula[0], formula[1], matrix.shape[1])
        self.curve = curve_of(formula)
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


cdef void fill_group(
    Panels panels, Py_ssize_t group, const floating* rows, const Py_ssize_t* numbers,
    Py_ssize_t n_rows, floating* lines, const Py_ssize_t* slots, Py_ssize_t stride,
) noexcept nogil:
    """Write one group's values at the start of the lines."""
    cdef Py_ssize_t first = group * panels.group, d = panels.metric.n_columns
    cdef Py_ssize_t count = round_up(min(panels.group, panels.n - first), PANEL)
    cdef Py_ssize_t i, v, top = 0
    cdef Py_ssize_t width = PANEL * 4 // sizeof(floating)
    cdef floating room[TILE_ROWS * GROUP_ROWS + LANES]
    cdef floating* totals = aligned(&room[0])
    while top < n_rows:
        for v in range(count // width):
            tile_totals(
                &panels.metric, rows, numbers + top, n_rows - top,
                <floating*>panels.data + (first + v * width) * d, totals + v * width, count)
        for i in range(min(<Py_ssize_t>TILE_ROWS, n_rows - top)):
            apply_to_line(panels.curve, totals + i * count, count, lines + slots[top + i] * stride)
        top += TILE_ROWS


cdef class Filling(Job):
    cdef Panels panels
    cdef Matrix rows, lines
    cdef const Py_ssize_t[::1] numbers, slots

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t n_groups = ceil_div(self.panels.n, self.panels.group)
        cdef Py_ssize_t top = task // n_groups * FILL_ROWS
        cdef Py_ssize_t n = min(<Py_ssize_t>FILL_ROWS, self.numbers.shape[0] - top)
        cdef Py_ssize_t first = task % n_groups * self.panels.group
        if self.rows.single:
            fill_group(
                self.panels, task % n_groups, <float*>self.rows.data, &self.numbers[top], n,
                <float*>self.lines.data + first, &self.slots[top], self.lines.n_columns)
        else:
            fill_group(
                self.panels, task % n_groups, <double*>self.rows.data, &self.numbers[top], n,
                <double*>self.lines.data + first, &self.slots[top], self.lines.n_columns)
        return 0
