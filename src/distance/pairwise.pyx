"""Distance and kernel matrices of dense rows.

Totals come from the tile, or from a BLAS product for wide rows, and become distances or kernel
values while they are still in the cache. A total that may have lost digits, to cancellation or to
the ends of the range, is replaced by the exact distance.
"""
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ..common.elementary cimport vexp, vlog
from ..common.matrix cimport matrix_of, row_of
from ..common.parallel cimport ceil_div, round_up, threads_worth
from ..common.simd cimport (
    LANES, TILE_VECS, VECTOR_BYTES, aligned, load, lowest_bit, not_above, splat, store, vec, vsqrt,
)
from .curve cimport apply_curve, curve_of
from .exact cimport exact_distance, rows_of
from .metric cimport EUCLIDEAN, HAMMING, MINKOWSKI, PRODUCT, metric_of
from .tile cimport TILE_ROWS, pack_row, tile_totals

cdef enum:
    GROUP_BYTES = 1 << 18  # of packed panels that one stripe of rows runs over: stays in L2
    GROUP_COLUMNS = 1024   # at most, so that the stripe's totals stay near L1
    CHUNK_GROUPS = 16      # that a thread packs at once, if many rows will use them
    TASK_BYTES = 1 << 21   # of output: a huge page is filled while its zeroes are still cached

# An expanded total below this share of its parts has lost 12 of its 53 bits.
cdef double CANCELLATION = 1.0 / 4096


cdef inline vec[floating] apply_root(const Metric* metric, vec[floating] total) noexcept nogil:
    if metric.kind == EUCLIDEAN:
        return vsqrt(total)
    if metric.kind == MINKOWSKI:
        return vexp(vlog(total) * splat(<floating>(1 / metric.p)))
    if metric.kind == HAMMING:
        return total / splat(<floating>metric.n_columns)
    return total


cdef int mend(
    const Table* table, Py_ssize_t i, Py_ssize_t first, unsigned lanes, floating* values
) except -1 nogil:
    cdef int lane
    while lanes:
        lane = lowest_bit(lanes)
        values[lane] = exact_distance(&table.metric, &table.A, i, &table.B, first + lane)
        lanes &= lanes - 1
    return 0


cdef int finish_line(
    const Table* table, Py_ssize_t i, Py_ssize_t first, Py_ssize_t n, const floating* totals,
    floating* out, floating own, const floating* owns,
) except -1 nogil:
    """Turn row i's totals against n rows, from `first` on, into entries. `out` may be `totals`.

    With `owns`, a total is own + owns[j] - 2 totals[j]; `owns` is readable for a vector past n.
    """
    cdef Table fixed = table[0]  # a local copy, which stores to `out` cannot alias
    cdef Py_ssize_t j = 0, count, step = VECTOR_BYTES // sizeof(floating)
    cdef bint rooted = fixed.metric.kind == EUCLIDEAN or fixed.metric.kind == MINKOWSKI
    cdef vec[floating] smallest = splat(<floating>(1e-30 if floating is float else 1e-290))
    cdef vec[floating] largest = splat(<floating>(1e38 if floating is float else 1e308))
    cdef vec[floating] total, parts
    cdef floating spare[LANES]
    cdef unsigned doubtful
    store(<floating*>spare, smallest)
    while j < n:
        count = min(step, n - j)
        if count < step:
            memcpy(spare, totals + j, count * sizeof(floating))
        total, doubtful = load(<floating*>totals + j if count == step else <floating*>spare), 0
        if owns:
            parts = splat(<floating>own) + load(owns + j)
            total = parts - (total + total)
            doubtful = not_above(total, parts * splat(<floating>CANCELLATION))
        if rooted:
            doubtful |= not_above(total, smallest)
        if fixed.metric.kind != PRODUCT:
            doubtful |= not_above(largest, total)
        total = apply_root(&fixed.metric, total)
        if doubtful:
            store(<floating*>spare, total)
            mend(table, i, first + j, doubtful & ((1 << count) - 1), spare)
            total = load(<floating*>spare)
        store(out + j if count == step else <floating*>spare, apply_curve(&fixed.curve, total))
        if count < step:
            memcpy(out + j, spare, count * sizeof(floating))
        j += step
    return 0


cdef class TableJob(Job):
    """Fills `out` for the rows of A and B. `formula` is a `mlcore.metrics` Formula."""

    def __init__(self, formula, A, B, out):
        self.table.metric = metric_of(formula[0], formula[1], A.shape[1])
        self.table.curve = curve_of(formula)
        self.table.A, self.table.B, self.table.out = rows_of(A), rows_of(B), matrix_of(out)


cdef class Tiled(TableJob):
    """A task is a block of A against a chunk of B, which its thread keeps packed for the next."""
    cdef Py_ssize_t group, chunk, block, n_blocks  # in rows of B, of B and of A
    cdef bint plain  # whether the totals are the entries
    cdef vector[vector[char]] scratch
    cdef vector[Py_ssize_t] packed_from

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t size = self.chunk * self.table.metric.n_columns + TILE_ROWS * self.group
        cdef Py_ssize_t first = task // self.n_blocks * self.chunk
        cdef Py_ssize_t top = task % self.n_blocks * self.block
        cdef bint stale = self.packed_from[thread] != first
        self.packed_from[thread] = first
        self.scratch[thread].resize(size * (4 if self.table.out.single else 8) + VECTOR_BYTES)
        cdef char* room = aligned(self.scratch[thread].data())
        if self.table.out.single:
            return fill_block(self, top, first, stale, <float*>room)
        return fill_block(self, top, first, stale, <double*>room)


cdef int fill_block(
    Tiled job, Py_ssize_t top, Py_ssize_t first, bint stale, floating* totals
) except -1 nogil:
    cdef const Table* table = &job.table
    cdef Py_ssize_t d = table.metric.n_columns, width = TILE_VECS * VECTOR_BYTES // sizeof(floating)
    cdef Py_ssize_t bottom = min(table.A.n_rows, top + job.block)
    cdef Py_ssize_t n = min(job.chunk, table.B.n_rows - first)
    cdef Py_ssize_t group, stripe, panel, left, count, row, i
    cdef floating* panels = totals + TILE_ROWS * job.group
    if stale:
        for i in range(n):
            pack_row(<floating*>row_of(&table.B.dense, first + i), d, i, panels)
    for group in range(ceil_div(n, job.group)):
        left = group * job.group
        count = min(job.group, n - left)
        for stripe in range(ceil_div(bottom - top, TILE_ROWS)):
            row = top + stripe * TILE_ROWS
            if job.plain and row + TILE_ROWS <= bottom and count % width == 0:
                for panel in range(count // width):
                    tile_totals(
                        &table.metric, <floating*>row_of(&table.A.dense, row), NULL, TILE_ROWS,
                        panels + (left + panel * width) * d,
                        <floating*>row_of(&table.out, row) + first + left + panel * width,
                        table.out.n_columns)
                continue
            for panel in range(ceil_div(count, width)):
                tile_totals(
                    &table.metric, <floating*>row_of(&table.A.dense, row), NULL, bottom - row,
                    panels + (left + panel * width) * d, totals + panel * width, job.group)
            for i in range(min(<Py_ssize_t>TILE_ROWS, bottom - row)):
                finish_line(
                    table, row + i, first + left, count, totals + i * job.group,
                    <floating*>row_of(&table.out, row + i) + first + left, <floating>0,
                    <floating*>NULL)
    return 0


def fill_by_tiles(formula, A, B, out, int n_threads):
    """Fill `out` from direct differences or products. All three arrays have one dtype."""
    cdef Tiled job = Tiled(formula, A, B, out)
    cdef Py_ssize_t m = len(A), n = len(B), d = A.shape[1], itemsize = out.itemsize
    cdef Py_ssize_t width = TILE_VECS * VECTOR_BYTES // itemsize
    cdef double pair_cycles = 1 + d * itemsize / (4.0 if job.table.metric.kind == MINKOWSKI else 64)
    n_threads = threads_worth((m + 16) * n * pair_cycles, n_threads)
    job.group = round_up(
        min(n, <Py_ssize_t>GROUP_COLUMNS, GROUP_BYTES // (d * itemsize) + 1), width)
    job.chunk = round_up(min(n, job.group * min(<Py_ssize_t>CHUNK_GROUPS, m // 32 + 1)), job.group)
    job.block = round_up(min(
        ceil_div(m, n_threads) if n <= job.chunk else m,
        max(48, TASK_BYTES // (job.chunk * itemsize)),
        <Py_ssize_t>(2e8 / (job.chunk * pair_cycles)) + 1), TILE_ROWS)
    job.n_blocks, job.plain = ceil_div(m, job.block), formula == type(formula)("product")
    job.scratch.resize(n_threads)
    job.packed_from.assign(n_threads, -1)
    job.launch(job.n_blocks * ceil_div(n, job.chunk), n_threads)


cdef class Finisher(TableJob):
    cdef const double[::1] A_squares, B_squares
    cdef Py_ssize_t block, width  # a task's rows and columns

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef const Table* table = &self.table
        cdef Py_ssize_t across = ceil_div(table.B.n_rows, self.width)
        cdef Py_ssize_t top = task // across * self.block, first = task % across * self.width
        cdef Py_ssize_t i, n = min(self.width, table.B.n_rows - first)
        cdef void* line
        for i in range(top, min(table.A.n_rows, top + self.block)):
            line = <char*>row_of(&table.out, i) + first * (4 if table.out.single else 8)
            if table.out.single:
                finish_line(table, i, first, n, <float*>line, <float*>line, <float>0, <float*>NULL)
            elif self.A_squares is None:
                finish_line(table, i, first, n, <double*>line, <double*>line, 0.0, <double*>NULL)
            else:
                finish_line(
                    table, i, first, n, <double*>line, <double*>line, <double>self.A_squares[i],
                    &self.B_squares[first])
        return 0


def finish(formula, A, B, out, int n_threads, A_squares=None, B_squares=None):
    """Turn the totals in `out` into entries; where one is NaN, the distance is measured.

    With squared lengths, `out` instead holds float64 products of A and B, or of shifted copies of
    them, to expand into sums of squares. `B_squares` has 8 spare values at its end.
    """
    cdef Finisher job = Finisher(formula, A, B, out)
    job.A_squares, job.B_squares = A_squares, B_squares
    job.width = min(B.shape[0], ceil_div(1 << 20, A.shape[1]))
    job.block = ceil_div(1 << 20, job.width * A.shape[1])
    job.launch(
        ceil_div(A.shape[0], job.block) * ceil_div(B.shape[0], job.width),
        threads_worth(out.size + max(A.size, B.size) / 4, n_threads))
