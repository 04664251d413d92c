"""The 8-bit screen for Manhattan search.

All values are rounded to one grid of 256 levels, so a rounded pair's distance is the step times a
sum of absolute differences of bytes, which is one instruction. A row's error e is its Manhattan
distance from its rounded self, and the true distance is within the rounded one +- (e_row +
e_query).
"""
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.parallel cimport ceil_div
from ..common.simd cimport (
    LANES, TILE_VECS, byte_distances, interleaved, load, lowest_bit, not_above, splat, store,
    store_bytes, to_floats, vabs, vec, vmax, vmin, vsum,
)
from .frame cimport place_query, place_row, rounded
from .screen cimport FullTile, Height, OneQuery, Panel, Query, Screen
from .search cimport Batch, Collector
from .tile cimport PANEL, TILE_ROWS

cdef enum:
    HALF = LANES // 2  # rows in a vector: each takes eight bytes


cdef inline unsigned screen_tile(
    const Height* height, const Panel* panel, Py_ssize_t n_words, const Query* queries,
    float* values,
) noexcept nogil:
    """A row's value is its rounded distance less its error, in steps."""
    cdef vec[long long] sums[TILE_ROWS][2]
    cdef vec[long long] word
    cdef const long long* codes = <const long long*>(panel + 1)
    cdef Py_ssize_t i, v, w, n_queries = 1 if Height is OneQuery else TILE_ROWS
    cdef vec[float] line
    cdef long long eight
    cdef unsigned hits = 0
    for v in range(TILE_VECS):
        for i in range(n_queries):
            sums[i][0] = sums[i][1] = splat(0LL)
        for w in range(n_words // 2):
            for i in range(n_queries):
                memcpy(&eight, queries[i].words + 2 * w, 8)
                word = splat(eight)
                sums[i][0] = sums[i][0] + byte_distances(load(codes), word)
                sums[i][1] = sums[i][1] + byte_distances(load(codes + HALF), word)
            codes += LANES
        for i in range(n_queries):
            line = to_floats(interleaved(sums[i][0], sums[i][1])) - load(&panel.errors[v * LANES])
            store(values + i * PANEL + v * LANES, line)
            hits |= (not_above(line, splat(<float>queries[i].bar)) != 0) << i
    return hits


cdef class ManhattanScreen(Screen):
    cdef float step

    def __init__(self, matrix, frame, float step, int n_threads):
        self.step = step
        Screen.__init__(self, matrix, "manhattan", 1, frame, n_threads)

    cdef Py_ssize_t count_words(self) noexcept:
        return 2 * ceil_div(self.metric.n_columns, 8)

    cdef float encode(self, const float* z, int8_t* codes) noexcept nogil:
        """Write the codes of a padded row, as unsigned bytes, and return its error in steps."""
        cdef vec[float] x, code, sizes = splat(<float>0), errors = sizes
        cdef Py_ssize_t v
        for v in range(self.n_vectors):
            x = load(z + v * LANES) * splat(<float>(1 / self.step))
            code = rounded(vmax(vmin(x, splat(<float>127)), splat(<float>-127)))
            errors, sizes = errors + vabs(x - code), sizes + vabs(x)
            store_bytes(codes + v * LANES, code)
        memset(codes + self.n_vectors * LANES, 0, 4)
        for v in range(4 * self.n_words):
            codes[v] ^= <int8_t>-128
        cdef float error = vsum(errors) * (1 + 2.0**-8) + vsum(sizes) * 2.0**-20
        return error if error < 2.0**60 else INFINITY

    cdef void encode_panel(self, Py_ssize_t number, float* scratch) noexcept nogil:
        cdef Panel* panel = <Panel*>(self.panels + number * self.panel_bytes)
        cdef int8_t* codes = <int8_t*>(scratch + self.n_vectors * LANES)
        cdef Py_ssize_t i, w, n = self.n_words // 2
        cdef uint64_t* words
        for i in range(PANEL):
            place_row(&self.frame, &self.rows.dense, min(number * PANEL + i, self.rows.n_rows - 1),
                      scratch, 1)
            panel.errors[i] = self.encode(scratch, codes)
            # Even rows fill one vector and odd rows the next, so that interleaving orders them.
            words = <uint64_t*>(panel + 1) + (i - i % LANES) * n + i % 2 * HALF + i % LANES // 2
            for w in range(n):
                memcpy(words + w * LANES, codes + 8 * w, 8)

    cdef void encode_query(
        self, Batch* batch, Collector* collector, Query* query, int* words
    ) noexcept nogil:
        cdef float* z = batch.scratch.data()
        cdef int8_t* codes = <int8_t*>(z + self.n_vectors * LANES)
        collector.slack = place_query(&self.frame, batch.queries, collector.query, z)
        collector.slack += <double>self.encode(z, codes) * self.step
        query.words = <int*>memcpy(words, codes, 4 * self.n_words)
        self.set_bar(collector, query)

    cdef inline void set_bar(self, const Collector* collector, Query* query) noexcept nogil:
        cdef double bar = (collector.limit + collector.slack) / self.step
        query.bar = min(bar * (1 + 2 * self.frame.relative), 2.0**100)

    cdef unsigned test(
        self, const Panel* panel, const Query* queries, bint single, float* values
    ) noexcept nogil:
        if single:
            return screen_tile(<OneQuery*>NULL, panel, self.n_words, queries, values)
        return screen_tile(<FullTile*>NULL, panel, self.n_words, queries, values)

    cdef Py_ssize_t offer_line(
        self, Batch* batch, Collector* collector, Query* query, const Panel* panel,
        const float* values, Py_ssize_t first,
    ) except -1 nogil:
        cdef Py_ssize_t v, at, n_offers = 0
        cdef unsigned lanes
        cdef double low, high, slack
        for v in range(TILE_VECS):
            lanes = not_above(load(values + v * LANES), splat(query.bar))
            while lanes:
                at = v * LANES + lowest_bit(lanes)
                lanes &= lanes - 1
                if first + at < self.rows.n_rows and not values[at] > query.bar:
                    low = <double>values[at] * self.step
                    high = low + 2.0 * panel.errors[at] * self.step
                    slack = collector.slack + high * self.frame.relative
                    self.offer(batch, collector, first + at, low - slack, high + slack)
                    self.set_bar(collector, query)
                    n_offers += 1
        return n_offers
