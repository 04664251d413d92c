"""The index that bounds every pair's distance with float32 tiles. It stores nothing of its own."""
from libc.math cimport pow, sqrt
from libcpp.numeric cimport gcd

from ..common.parallel cimport ceil_div
from ..common.simd cimport LANES, TILE_VECS, aligned, load, lowest_bit, not_above, splat
from .frame cimport bar_for, bounds_of, place_query, place_row
from .metric cimport COSINE, MINKOWSKI, SQEUCLIDEAN
from .search cimport Collector
from .tile cimport TILE_ROWS, tile_totals

cdef enum:
    MIN_QUERIES = 4  # fewer do not repay packing a panel
    BATCH_BYTES = 1 << 19  # of placed queries, which stay in L2


cdef class FramedIndex(Index):
    """An index of dense rows under a norm, or cosine. `frame` is (centre, unit, scales)."""

    def __init__(self, matrix, str metric, double p, frame):
        Index.__init__(self, matrix, metric, p)
        cdef double d = self.metric.n_columns
        self.centre, self.frame.unit, self.scales = frame
        self.frame.centre = &self.centre[0]
        if self.scales is not None:
            self.frame.scales = &self.scales[0]
        self.frame.kind, self.frame.p = self.metric.kind, p
        self.frame.relative = (d + (512 if self.metric.kind == MINKOWSKI else 8)) * 2.0**-23
        self.frame.floor = pow(d * 2.0**-120, 1 / p if self.metric.kind == MINKOWSKI else 0.5)
        if self.metric.kind == COSINE:
            self.frame.floor += (d + 16) * 2.0**-50 * self.frame.unit

    cdef double reach(self, double distance) noexcept nogil:
        if self.metric.kind == SQEUCLIDEAN:
            distance = sqrt(distance + 1e-307)
        elif self.metric.kind == COSINE:
            distance = sqrt(2 * distance)
        return distance * self.frame.unit * (1 + 1e-9)


cdef class Tiles(FramedIndex):
    def __init__(self, matrix, str metric, double p, frame):
        FramedIndex.__init__(self, matrix, metric, p, frame)
        cdef Py_ssize_t d = self.metric.n_columns
        self.batch_size = max(2 * TILE_ROWS, BATCH_BYTES // (4 * d))
        self.query_cycles = self.rows.n_rows * (d + 4.0) / LANES
        if self.metric.kind == MINKOWSKI:
            self.query_cycles *= 20
        # In sorted data each row would beat the last. Striding by the golden ratio shuffles them.
        self.n_panels = ceil_div(self.rows.n_rows, PANEL)
        self.stride = <Py_ssize_t>(0.618 * self.n_panels) + 1
        while gcd(self.stride, self.n_panels) != 1:
            self.stride += 1
        self.worst_query_cycles = 3 * self.query_cycles

    cdef int scan(self, Batch* batch) except -1 nogil:
        if batch.collectors.size() < MIN_QUERIES:
            return Index.scan(self, batch)
        return self.scan_from(batch, batch.part)

    cdef int scan_from(self, Batch* batch, Py_ssize_t turn) except -1 nogil:
        """Scan the batch's panels from this turn on."""
        cdef Py_ssize_t i, first, row, n = batch.collectors.size(), d = self.metric.n_columns
        batch.scratch.resize(LANES + (TILE_ROWS + d) * PANEL + n * (d + 1))
        cdef float* totals = aligned(batch.scratch.data())
        cdef float* panel = totals + TILE_ROWS * PANEL
        cdef float* queries = panel + d * PANEL
        cdef float* bars = queries + n * d
        cdef Collector* collectors = batch.collectors.data()
        for i in range(n):
            collectors[i].slack = place_query(
                &self.frame, batch.queries, collectors[i].query, queries + i * d)
            bars[i] = bar_for(&self.frame, collectors[i].limit, collectors[i].slack)
        while turn < self.n_panels:
            first = panel_start(self, turn)
            for i in range(PANEL):
                row = min(first + i, self.rows.n_rows - 1)
                place_row(&self.frame, &self.rows.dense, row, panel + i, PANEL)
            for i in range(n):
                if i % TILE_ROWS == 0:
                    tile_totals(&self.metric, queries + i * d, NULL, n - i, panel, totals, PANEL)
                offer_line(
                    self, batch, collectors + i, totals + i % TILE_ROWS * PANEL, first, bars + i)
            turn += batch.n_parts
        return 0


cdef inline int offer_line(
    Tiles index, Batch* batch, Collector* collector, const float* totals, Py_ssize_t first,
    float* bar,
) except -1 nogil:
    cdef unsigned lanes = 0
    cdef Py_ssize_t v, at
    cdef double lower, upper
    for v in range(TILE_VECS):
        lanes |= not_above(load(totals + v * LANES), splat(<float>bar[0]))
    if not lanes:
        return 0
    for v in range(TILE_VECS):
        lanes = not_above(load(totals + v * LANES), splat(<float>bar[0]))
        while lanes:
            at = v * LANES + lowest_bit(lanes)
            lanes &= lanes - 1
            if first + at < index.rows.n_rows and not totals[at] > bar[0]:
                lower, upper = bounds_of(&index.frame, totals[at], collector.slack)
                index.offer(batch, collector, first + at, lower, upper)
                bar[0] = bar_for(&index.frame, collector.limit, collector.slack)
    return 0
