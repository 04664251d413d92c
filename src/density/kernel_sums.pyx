"""The log of a weighted sum of kernel values, for each query, exact far into the tails.

Rows come in blocks of near neighbours. A query starts with the block whose box is nearest, and
skips a block once its box is so far that all the rows, if they were there, would add less than a
share `tolerance` to the sum so far. Sums are kept relative to their largest term, so none
underflows.
"""
import numpy as np

from libc.math cimport M_PI, log
from libcpp.vector cimport vector

from ..common.elementary cimport EXP_VECS, exponentiate, vexp, vlog
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport (
    DOUBLES, load, lowest_bit, not_above, splat, store, vec, vlargest, vmax, vmin, vsqrt, vsum,
    where_less,
)
from ..distance.metric cimport CHEBYSHEV, MINKOWSKI, SQEUCLIDEAN
from ..distance.panels cimport Panels
from ..distance.tile cimport PANEL, TILE_ROWS, tile_totals

cdef enum:
    BLOCK = 128
    TASK_PAIRS = 1 << 22

cdef enum Shape:
    GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE

BLOCK_ROWS = BLOCK
SHAPES = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")


cdef struct Sum:
    double total, top  # the sum is total * exp(top)
    double reach       # the squared distance, in bandwidths, beyond which a box is skipped
    Py_ssize_t first   # the block that it started with


cdef class KernelSums(Job):
    """`boxes` holds the lowest, then the highest, value of each column in each block.

    The weights sum to 1, and are padded with zeros to whole blocks.
    """
    cdef Panels panels
    cdef const double[::1] weights
    cdef const double[:, :, ::1] boxes
    cdef Shape shape
    cdef double per_bandwidth, log_tolerance, log_floor
    cdef const double[:, ::1] queries
    cdef const Py_ssize_t[::1] order
    cdef double[::1] logs
    cdef Py_ssize_t task_queries, n_blocks

    def __init__(self, Panels panels, weights, boxes, str shape, double bandwidth):
        self.panels, self.weights, self.boxes = panels, weights, boxes
        self.shape, self.per_bandwidth = <Shape><int>SHAPES.index(shape), 1 / bandwidth
        self.n_blocks = ceil_div(panels.n, BLOCK)

    def logs_at(self, queries, order, double tolerance, double log_floor, int n_threads):
        """Return the logs. A sum may be short by its share `tolerance`, or by exp(log_floor)."""
        self.queries, self.order, self.logs = queries, order, np.empty(len(queries))
        self.log_tolerance, self.log_floor = log(tolerance), log_floor
        cdef double work = self.panels.n * (1 + self.panels.metric.n_columns / 16.0)
        n_threads = threads_worth(len(queries) * work, n_threads)
        self.task_queries = round_up(
            min(<Py_ssize_t>(TASK_PAIRS / work), len(queries) // (8 * n_threads)) + 1, TILE_ROWS)
        self.launch(ceil_div(len(queries), self.task_queries), n_threads)
        return self.logs.base

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef vector[double] gaps
        cdef Py_ssize_t top = task * self.task_queries
        cdef Py_ssize_t stop = min(self.queries.shape[0], top + self.task_queries)
        gaps.resize(TILE_ROWS * self.boxes.shape[2])
        while top < stop:
            sum_tile(self, &self.order[top], min(<Py_ssize_t>TILE_ROWS, stop - top), gaps.data())
            top += TILE_ROWS
        return 0


cdef Py_ssize_t measure_boxes(KernelSums job, const double* query, double* gaps) noexcept nogil:
    """Write lower bounds on the squared distances in bandwidths, and return the nearest box."""
    cdef Py_ssize_t v, j, b, nearest = 0
    cdef vec[double] gap, total, x, zero = splat(0.0)
    cdef bint largest = job.panels.metric.kind == CHEBYSHEV or job.panels.metric.p > 2
    for v in range(ceil_div(job.n_blocks, DOUBLES)):
        total = zero
        for j in range(job.panels.metric.n_columns):
            x = splat(query[j])
            gap = vmax(load(&job.boxes[0, j, v * DOUBLES]) - x,
                       x - load(&job.boxes[1, j, v * DOUBLES]))
            gap = vmax(gap, zero) * splat(job.per_bandwidth)
            total = vmax(total, gap * gap) if largest else total + gap * gap
        store(gaps + v * DOUBLES, total)
    cdef double least = gaps[0]
    for b in range(job.n_blocks):
        if gaps[b] < least:
            nearest, least = b, gaps[b]
    return nearest


cdef void sum_tile(
    KernelSums job, const Py_ssize_t* numbers, Py_ssize_t n, double* gaps
) noexcept nogil:
    cdef Sum sums[TILE_ROWS]
    cdef double totals[TILE_ROWS * BLOCK]
    cdef Py_ssize_t i, v, block, stride = job.boxes.shape[2]
    cdef unsigned lanes
    for i in range(n):
        sums[i] = Sum(0, -1e300 if job.shape <= EXPONENTIAL else 0, 1 + 1e-9, measure_boxes(
            job, &job.queries[numbers[i], 0], gaps + i * stride))
        if i == 0 or sums[i].first != sums[i - 1].first:
            block_totals(job, numbers, n, sums[i].first, totals)
        add_block(job, sums[i].first, totals + i * BLOCK, &sums[i])
    for v in range(ceil_div(job.n_blocks, DOUBLES)):
        lanes = 0
        for i in range(n):
            lanes |= not_above(load(gaps + i * stride + v * DOUBLES), splat(sums[i].reach))
        while lanes and v * DOUBLES + lowest_bit(lanes) < job.n_blocks:
            block = v * DOUBLES + lowest_bit(lanes)
            lanes &= lanes - 1
            block_totals(job, numbers, n, block, totals)
            for i in range(n):
                if block != sums[i].first and gaps[i * stride + block] <= sums[i].reach:
                    add_block(job, block, totals + i * BLOCK, &sums[i])
    for i in range(n):
        job.logs[numbers[i]] = sums[i].top + log(sums[i].total)


cdef void block_totals(
    KernelSums job, const Py_ssize_t* numbers, Py_ssize_t n, Py_ssize_t block, double* totals
) noexcept nogil:
    cdef Py_ssize_t panel, first = block * BLOCK, width = PANEL // 2
    for panel in range(ceil_div(min(<Py_ssize_t>BLOCK, job.panels.n - first), width)):
        tile_totals(
            &job.panels.metric, &job.queries[0, 0], numbers, n,
            <double*>job.panels.data + (first + panel * width) * job.panels.metric.n_columns,
            totals + panel * width, BLOCK)


cdef inline vec[double] quarter_sine(vec[double] x) noexcept nogil:
    """sin(x) for x from 0 to pi / 2."""
    cdef vec[double] series = splat(1.0)
    cdef int i
    for i in range(10, 0, -1):
        series = splat(1.0) - series * x * x * splat(1.0 / (2 * i * (2 * i + 1)))
    return series * x


cdef inline vec[double] profile(KernelSums job, Shape shape, vec[double] total) noexcept nogil:
    """Return the kernel's value at the metric's total, or its log if it has no edge."""
    cdef vec[double] one = splat(1.0), scale = splat(job.per_bandwidth), r = total
    if job.panels.metric.kind == SQEUCLIDEAN:
        if shape == GAUSSIAN:
            return total * scale * (scale * splat(-0.5))
        r = vsqrt(total)
    elif job.panels.metric.kind == MINKOWSKI:
        r = vexp(vlog(total) * splat(1 / job.panels.metric.p))
    r = r * scale
    if shape <= EXPONENTIAL:
        return r * r * splat(-0.5) if shape == GAUSSIAN else splat(0.0) - r
    if shape == TOPHAT:
        return where_less(r, one, one, splat(0.0))
    r = vmin(r, one)
    if shape == COSINE:
        return quarter_sine((one - r) * splat(M_PI / 2))
    return one - r if shape == LINEAR else (one - r) * (one + r)


cdef void add_block(
    KernelSums job, Py_ssize_t block, const double* totals, Sum* found
) noexcept nogil:
    cdef vec[double] values[BLOCK]
    cdef Py_ssize_t v, n = ceil_div(min(<Py_ssize_t>BLOCK, job.panels.n - block * BLOCK), DOUBLES)
    cdef const double* weights = &job.weights[block * BLOCK]
    cdef vec[double] total = splat(0.0), top = splat(found.top)
    cdef Shape shape = job.shape
    for v in range(n):
        values[v] = profile(job, shape, load(totals + v * DOUBLES))
        top = vmax(values[v], top)
    if shape <= EXPONENTIAL:
        top = splat(vlargest(top))
        if top[0] > found.top:
            found.total, found.top = found.total * vexp(splat(found.top) - top)[0], top[0]
        for v in range(n):  # subnormal numbers are slow, so stop short of them
            values[v] = vmax(values[v] - top, splat(-600.0))
        for v in range(n, round_up(n, EXP_VECS)):
            values[v] = splat(0.0)
        for v in range(ceil_div(n, EXP_VECS)):
            exponentiate(&values[v * EXP_VECS], EXP_VECS)
    for v in range(n):
        total = total + values[v] * load(weights + v * DOUBLES)
    cdef double before = found.total, depth
    found.total += vsum(total)
    if shape <= EXPONENTIAL and found.total >= 1.125 * before:
        depth = max(0.0, -max(job.log_floor, job.log_tolerance + found.top + log(found.total)))
        found.reach = 2 * depth if shape == GAUSSIAN else depth * depth
