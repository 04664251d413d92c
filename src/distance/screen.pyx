"""The 8-bit screen for Euclidean and cosine search.

Rows and queries are rounded to 8-bit codes, each with a known error e. The distance D between a
rounded pair needs only the codes' dot product, and by the triangle inequality the true distance is
within D +- (e_row + e_query). Where that rules little out, the scan goes on with float32 tiles.
"""
import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int8_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport (
    FAST_BYTE_DOT, LANES, SUMS_PER_LANE, TILE_VECS, aligned, byte_dot, byte_dot_total, load,
    lowest_bit, not_above, prefetch, splat, store, to_floats, vec, vmin,
)
from .codes cimport CHUNK_WORDS, ROW_OFFSET, Rounding, round_row, rounding_share
from .frame cimport place_query, place_row, upper_bound
from .scan cimport panel_start
from .tile cimport TILE_ROWS

is_fast = bool(FAST_BYTE_DOT)

cdef enum:
    TASK_BYTES = 1 << 21
    BATCH_BYTES = 1 << 19  # of query codes, which stay in L2


cdef inline void add_dots(
    const Height* height, const int* codes, Py_ssize_t n_words, const Query* queries,
    Py_ssize_t at, vec[int]* sums,
) noexcept nogil:
    """Set sums to the dot products over one chunk of words."""
    cdef Py_ssize_t i, v, w, n_queries = 1 if Height is OneQuery else TILE_ROWS
    cdef vec[int] word
    for i in range(n_queries):
        for v in range(TILE_VECS):
            sums[i * TILE_VECS + v] = splat(<int>queries[i].words[at])
    for w in range(n_words):
        for i in range(n_queries):
            word = splat(<int>queries[i].words[at + 1 + w])
            for v in range(TILE_VECS):
                sums[i * TILE_VECS + v] = byte_dot(
                    sums[i * TILE_VECS + v], load(codes + w * PANEL + v * LANES), word)


cdef unsigned screen_tile(
    const Height* height, const Panel* panel, Py_ssize_t n_words, const Query* queries,
    float* values,
) noexcept nogil:
    """Return a bit for each query that some row of the panel passes, and store its values."""
    cdef vec[int] sums[TILE_ROWS * TILE_VECS]
    cdef vec[int] earlier[TILE_ROWS * TILE_VECS]
    cdef vec[float] line[TILE_VECS]
    cdef vec[float] test, least
    cdef const int* codes = <const int*>(panel + 1)
    cdef Py_ssize_t i, v, at = 0, n_queries = 1 if Height is OneQuery else TILE_ROWS
    cdef unsigned hits = 0
    for v in range(n_queries * TILE_VECS):
        earlier[v] = splat(<int>0)
    while SUMS_PER_LANE == 2 and n_words > CHUNK_WORDS:
        add_dots(height, codes, CHUNK_WORDS, queries, at, sums)
        for v in range(n_queries * TILE_VECS):
            earlier[v] = earlier[v] + byte_dot_total(sums[v])
        codes += CHUNK_WORDS * PANEL
        n_words, at = n_words - CHUNK_WORDS, at + CHUNK_WORDS + 1
    add_dots(height, codes, n_words, queries, at, sums)
    for i in range(n_queries):
        for v in range(TILE_VECS):
            line[v] = load(&panel.bases[v * LANES]) + splat(<float>queries[i].factor) * (
                load(&panel.steps[v * LANES])
                * to_floats(earlier[i * TILE_VECS + v] + byte_dot_total(sums[i * TILE_VECS + v])))
            test = line[v] + splat(<float>queries[i].pull) * load(&panel.errors[v * LANES])
            least = vmin(least, test) if v else test
        if not_above(least, splat(<float>queries[i].bar)):
            hits |= 1 << i
            for v in range(TILE_VECS):
                store(values + i * PANEL + v * LANES, line[v])
    return hits


def query_cycles(double n_rows, Py_ssize_t n_columns):
    """Estimate what one query of a batch costs."""
    return n_rows * (SUMS_PER_LANE * ceil_div(n_columns, 4) + 6.0) / (2 * LANES)


cdef class Screen(Tiles):
    def __init__(self, matrix, str metric, double p, frame, int n_threads):
        Tiles.__init__(self, matrix, metric, p, frame)
        self.n_words = self.count_words()
        self.n_vectors = ceil_div(self.metric.n_columns, LANES)
        self.panel_bytes = sizeof(Panel) + 4 * self.n_words * PANEL
        self.batch_size = round_up(BATCH_BYTES // (4 * self.n_words), TILE_ROWS)
        self.worst_query_cycles = self.query_cycles
        self.query_cycles = query_cycles(self.rows.n_rows, self.metric.n_columns)
        cdef char[::1] storage = np.empty(self.n_panels * self.panel_bytes + 4 * LANES, np.int8)
        self.storage, self.panels = storage.base, aligned(&storage[0])
        cdef Encoder job = Encoder.__new__(Encoder)
        n_threads = threads_worth(self.rows.n_rows * (50.0 + self.n_words), n_threads)
        job.screen = self
        job.task_panels = min(
            ceil_div(TASK_BYTES, self.panel_bytes), ceil_div(self.n_panels, n_threads))
        job.launch(ceil_div(self.n_panels, job.task_panels), n_threads)

    cdef Py_ssize_t count_words(self) noexcept:
        return ceil_div(self.metric.n_columns, 4)

    cdef int scan(self, Batch* batch) except -1 nogil:
        cdef Py_ssize_t i, n = batch.collectors.size(), turn = batch.part
        cdef Py_ssize_t size = self.n_words + ceil_div(self.n_words, CHUNK_WORDS)
        cdef vector[int] words
        cdef vector[Query] queries
        words.resize(n * size)
        queries.resize(round_up(n, TILE_ROWS))
        batch.scratch.assign(2 * self.n_vectors * LANES, 0)
        for i in range(n):
            self.encode_query(batch, &batch.collectors[i], &queries[i], &words[i * size])
        for i in range(n, <Py_ssize_t>queries.size()):
            queries[i] = queries[0]
            queries[i].factor, queries[i].pull, queries[i].bar = 0, 0, -2.0**126
        # The offers that cost as much as tiles would: some while any filter finds its first
        # neighbours, then a share of the rows.
        cdef double allowance = n * (200.0 + 30 * batch.k)
        cdef double per_panel = n * PANEL * self.n_words / (600.0 + 10 * self.n_words)
        while turn < self.n_panels:
            allowance += per_panel - scan_panel(self, batch, queries.data(), turn)
            turn += batch.n_parts
            if allowance < 0 and n >= TILE_ROWS:
                return self.scan_from(batch, turn)
        return 0

    cdef void encode_query(
        self, Batch* batch, Collector* collector, Query* query, int* words
    ) noexcept nogil:
        cdef float* z = batch.scratch.data()
        cdef int8_t* codes = <int8_t*>(z + self.n_vectors * LANES)
        cdef Py_ssize_t chunk, w, count
        cdef int low, high
        collector.slack = place_query(&self.frame, batch.queries, collector.query, z)
        if not collector.slack < 2.0**60:
            for w in range(self.metric.n_columns):
                z[w] = 0
        cdef Rounding rounding = round_row(z, self.n_vectors, 127, codes)
        collector.slack += rounding.error
        query.factor, query.squares, query.words = -2 * rounding.step, rounding.squares, words
        for chunk in range(ceil_div(self.n_words, CHUNK_WORDS)):
            count = min(<Py_ssize_t>CHUNK_WORDS, self.n_words - chunk * CHUNK_WORDS)
            low = high = 0
            for w in range(count):
                low -= ROW_OFFSET * (codes[4 * w] + codes[4 * w + 1])
                high -= ROW_OFFSET * (codes[4 * w + 2] + codes[4 * w + 3])
            words[0] = low + high if SUMS_PER_LANE == 1 else <int>(high * 65536u | low & 0xFFFF)
            memcpy(words + 1, codes, 4 * count)
            words, codes = words + count + 1, codes + 4 * count
        set_bar(self, collector, query)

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
        cdef double error, low, high, slack, share = 2.01 * rounding_share(self.n_vectors * LANES)
        for v in range(TILE_VECS):
            lanes = not_above(
                load(values + v * LANES) + splat(query.pull) * load(&panel.errors[v * LANES]),
                splat(query.bar))
            while lanes:
                at = v * LANES + lowest_bit(lanes)
                lanes &= lanes - 1
                error = panel.errors[at]
                if first + at >= self.rows.n_rows or values[at] + query.pull * error > query.bar:
                    continue
                # D^2 is between low and high. For a row too large to round they give 0 and NaN.
                low = values[at] + error * error + query.squares
                high = low + share * (panel.bases[at] + 2 * error * error + query.squares)
                low, high = sqrt(max(low, 0.0)), sqrt(high)
                slack = collector.slack + error + low * self.frame.relative
                self.offer(
                    batch, collector, first + at, low - slack,
                    upper_bound(&self.frame, high, slack + (high - low)))
                set_bar(self, collector, query)
                n_offers += 1
        return n_offers

    cdef void encode_panel(self, Py_ssize_t number, float* scratch) noexcept nogil:
        cdef Panel* panel = <Panel*>(self.panels + number * self.panel_bytes)
        cdef uint32_t* words = <uint32_t*>(panel + 1)
        cdef Py_ssize_t i, w, row, n_words = self.n_words, width = self.n_vectors * LANES
        cdef float* z = scratch
        cdef int8_t* codes = <int8_t*>(scratch + width)
        cdef uint32_t word, offset = 0x01010101u * <uint32_t>ROW_OFFSET
        cdef Rounding rounding
        for i in range(PANEL):
            row = min(number * PANEL + i, self.rows.n_rows - 1)
            place_row(&self.frame, &self.rows.dense, row, z, 1)
            rounding = round_row(z, self.n_vectors, ROW_OFFSET - 1, codes + i * width)
            panel.steps[i], panel.errors[i] = rounding.step, rounding.error
            panel.bases[i] = rounding.squares - rounding.error * rounding.error
        for w in range(n_words):
            for i in range(PANEL):
                memcpy(&word, codes + i * width + 4 * w, 4)
                # Adds the offset to each byte: modulo twice the offset, that flips one bit.
                words[w * PANEL + i] = (word ^ offset) & (offset | offset - 0x01010101u)


cdef Py_ssize_t scan_panel(
    Screen screen, Batch* batch, Query* queries, Py_ssize_t turn
) except -1 nogil:
    """Offer the rows of one panel that pass, and return how many offers that made."""
    cdef Py_ssize_t first = panel_start(screen, turn), n = batch.collectors.size()
    cdef Py_ssize_t i, _, top = 0, n_offers = 0
    cdef const Panel* panel = <Panel*>(screen.panels + first // PANEL * screen.panel_bytes)
    cdef const char* coming = (
        screen.panels + panel_start(screen, turn + batch.n_parts) // PANEL * screen.panel_bytes)
    cdef Py_ssize_t lines_per_tile = screen.panel_bytes // 64 // ceil_div(n, TILE_ROWS)
    cdef float values[TILE_ROWS * PANEL]
    cdef unsigned hits
    while top < n:
        for _ in range(min(lines_per_tile + 1, 32)):
            prefetch(coming)
            coming += 64
        hits = screen.test(panel, queries + top, n - top == 1, values)
        while hits:
            i = lowest_bit(hits)
            hits &= hits - 1
            if top + i < n:
                n_offers += screen.offer_line(
                    batch, &batch.collectors[top + i], queries + top + i, panel,
                    values + i * PANEL, first)
        top += TILE_ROWS
    return n_offers


cdef inline void set_bar(Screen screen, const Collector* collector, Query* query) noexcept nogil:
    cdef double margin = (collector.limit + collector.slack) * (1 + 2 * screen.frame.relative)
    margin = min(margin, 2.0**62)  # which every rounded row passes, without making a NaN
    query.pull, query.bar = -2 * margin, margin * margin - query.squares


cdef class Encoder(Job):
    cdef Screen screen
    cdef Py_ssize_t task_panels

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t number, start = task * self.task_panels
        cdef vector[float] scratch
        scratch.resize((PANEL + 1) * self.screen.n_vectors * LANES)
        for number in range(start, min(self.screen.n_panels, start + self.task_panels)):
            self.screen.encode_panel(number, scratch.data())
        return 0
