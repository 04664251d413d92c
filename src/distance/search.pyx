"""Exact search for the k nearest rows, or for all rows within a radius.

An Index is a filter. It bounds a row's distance from below and above, and offers the rows that it
cannot rule out to the query's Collector. The k-th smallest upper bound rules out more, and what
is left is ranked by the exact distance, then by row. So an index affects the time alone.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libcpp.algorithm cimport make_heap, sort

from ..common.matrix cimport Matrix, matrix_of, row_of
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport prefetch
from .exact cimport exact_distance, rows_of
from .metric cimport MINKOWSKI, PRECOMPUTED, metric_of
from .tile cimport TILE_ROWS

cdef enum:
    SPARE_PENDING = 128    # rows beyond 2k that may wait; more would save few exact distances
    SCAN_ROWS = 64         # measured against every query of a batch while they are cached
    TASK_QUERIES = 512
    FEW_QUERIES = 48       # up to this many, threads share out the rows instead of the queries

cdef double TASK_CYCLES = 1e9  # at worst, so that Ctrl-C is seen in time

ctypedef fused Ranked:
    double
    Entry


cdef inline void replace_largest(Ranked* heap, Py_ssize_t n, Ranked value) noexcept nogil:
    cdef Py_ssize_t at = 0, child = 1
    while child < n:
        if child + 1 < n:
            child += heap[child] < heap[child + 1]
        if not value < heap[child]:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = value


cdef inline bint has_lower_row(const Entry& a, const Entry& b) noexcept nogil:
    return a.second < b.second


cdef class Index:
    """The index that rules nothing out: it measures every pair. Subclasses override `scan`."""

    def __init__(self, matrix, str metric, double p):
        self.matrix, self.rows = matrix, rows_of(matrix)
        self.metric = metric_of(metric, p, matrix.shape[1])
        self.batch_size = 64
        column_cycles = 60 if self.metric.kind == MINKOWSKI else 12 if self.rows.is_sparse else 0.4
        self.query_cycles = 20 * self.rows.n_rows
        if self.metric.kind != PRECOMPUTED:
            self.query_cycles += column_cycles * matrix.size
        self.worst_query_cycles = self.query_cycles

    cdef object arrange(self, const Rows* queries, int n_threads):
        """Return the order in which to take the queries, or None if it does not matter."""
        return None

    cdef double reach(self, double distance) noexcept nogil:
        """Convert a distance to the units of this index's bounds."""
        return distance

    cdef int scan(self, Batch* batch) except -1 nogil:
        """Offer or measure every row of the batch's part that may be a neighbour."""
        cdef Py_ssize_t i, row, n = self.rows.n_rows, start = batch.part * SCAN_ROWS
        while start < n:
            for i in range(<Py_ssize_t>batch.collectors.size()):
                for row in range(start, min(n, start + SCAN_ROWS)):
                    if row != batch.collectors[i].skip:
                        Index.measure(self, batch, &batch.collectors[i], row)
            start += batch.n_parts * SCAN_ROWS
        return 0

    cdef int offer(
        self, Batch* batch, Collector* collector, int row, double lower, double upper
    ) except -1 nogil:
        """Take a row whose distance is within the bounds; a bound that is NaN says nothing."""
        if lower > collector.limit or row == collector.skip:
            return 0
        if batch.k and upper < collector.uppers[0]:
            replace_largest(collector.uppers.data(), batch.k, upper)
            collector.limit = min(collector.limit, collector.uppers[0])
        collector.pending.push_back(Entry(lower if lower > 0 else 0, row))
        if collector.pending.size() == <size_t>(2 * batch.k + SPARE_PENDING):
            Index.settle(self, batch, collector, batch.k + SPARE_PENDING // 2)
        return 0

    cdef int measure(self, Batch* batch, Collector* collector, int row) except -1 nogil:
        """Keep the row if its exact distance earns it a place."""
        cdef Entry entry = Entry(
            exact_distance(&self.metric, batch.queries, collector.query, &self.rows, row), row)
        if entry.first > collector.farthest:
            return 0
        if batch.k == 0 or <Py_ssize_t>collector.found.size() < batch.k:
            collector.found.push_back(entry)
            if <Py_ssize_t>collector.found.size() != batch.k:
                return 0
            make_heap(collector.found.begin(), collector.found.end())
        elif entry < collector.found[0]:
            replace_largest(collector.found.data(), batch.k, entry)
        collector.farthest = collector.found[0].first
        collector.limit = min(collector.limit, self.reach(collector.farthest))
        return 0

    cdef int settle(self, Batch* batch, Collector* collector, size_t keep) except -1 nogil:
        """Drop pending rows that have been ruled out; if more than `keep` remain, measure them."""
        cdef size_t i, n = 0
        cdef Entry* pending = collector.pending.data()
        for i in range(collector.pending.size()):
            pending[n] = pending[i]
            n += pending[n].first <= collector.limit
        if n > keep:
            if not self.rows.is_sparse:
                for i in range(n):
                    prefetch(row_of(&self.rows.dense, pending[i].second))
            if batch.k and n > <size_t>(batch.k + 2):
                sort(pending, pending + n)  # the likeliest first, to rule out the others
            for i in range(n):
                if pending[i].first <= collector.limit:
                    Index.measure(self, batch, collector, pending[i].second)
            n = 0
        collector.pending.resize(n)
        return 0

    def nearest(
        self, queries, Py_ssize_t own_from, int n_threads, distances, int64_t[:, ::1] neighbors
    ):
        """Fill in each query's k nearest rows; return the cycles that a tree estimates it took.

        Unless `own_from` is -1, query i is row own_from + i, and is not its own neighbour.
        """
        cdef Search search = Search.__new__(Search)
        cdef Py_ssize_t query
        search.k = neighbors.shape[1]
        search.distances, search.neighbors = matrix_of(distances), &neighbors[0, 0]
        search.execute(self, queries, own_from, n_threads)
        if search.n_parts > 1:
            for query in range(search.queries.n_rows):
                search.write_nearest(query, &search.found[query])
        return sum(search.cycles)

    def within(
        self, queries, Py_ssize_t own_from, int n_threads, const double[::1] radii, by_distance
    ):
        """Return the distances, rows and line starts of a CSR matrix of rows within the radii."""
        cdef Search search = Search.__new__(Search)
        cdef Py_ssize_t query, at
        cdef Entry entry
        search.radii, search.by_distance = &radii[0], by_distance
        search.execute(self, queries, own_from, n_threads)
        cdef int64_t[::1] starts = np.zeros(search.queries.n_rows + 1, np.int64)
        for query in range(search.queries.n_rows):
            starts[query + 1] = starts[query] + search.found[query].size()
        cdef double[::1] distances = np.empty(starts[search.queries.n_rows])
        cdef int64_t[::1] neighbors = np.empty(len(distances), np.int64)
        for query in range(search.queries.n_rows):
            at = starts[query]
            for entry in search.found[query]:
                distances[at], neighbors[at] = entry.first, entry.second
                at += 1
        return distances.base, neighbors.base, starts.base


cdef class Search(Job):
    """A task is a block of queries against one part of the rows."""
    cdef Index index
    cdef Rows queries
    cdef const int64_t* order
    cdef Py_ssize_t k, own_from, block, n_parts
    cdef const double* radii  # one for each query, or NULL
    cdef bint by_distance
    cdef Matrix distances
    cdef int64_t* neighbors
    cdef vector[vector[Entry]] found  # by part, then by query; unused if tasks write the result
    cdef vector[double] cycles

    cdef int execute(self, Index index, queries, Py_ssize_t own_from, int n_threads) except -1:
        self.index, self.queries, self.own_from = index, rows_of(queries), own_from
        cdef Py_ssize_t n = self.queries.n_rows
        cdef const int64_t[::1] order
        if (arranged := index.arrange(&self.queries, n_threads)) is not None:
            order = arranged
            self.order = &order[0]
        # A scan reads all the rows even for one query, and that costs what several more would.
        n_threads = threads_worth(
            (n + (TILE_ROWS if index.batch_size > 1 else 0)) * index.query_cycles, n_threads)
        self.divide(n, n_threads)
        if self.k == 0 or self.n_parts > 1:
            self.found.resize(self.n_parts * n)
        self.cycles.resize(n_threads)
        self.launch(ceil_div(n, self.block) * self.n_parts, n_threads)
        if self.n_parts > 1:
            self.join_parts()
        return 0

    cdef void divide(self, Py_ssize_t n, int n_threads) noexcept:
        cdef double worst = self.index.worst_query_cycles
        cdef Py_ssize_t most = <Py_ssize_t>max(1.0, min(
            <double>TASK_QUERIES, TASK_CYCLES / worst, 1e6 / (self.k + 1)))
        self.block, self.n_parts = ceil_div(n, round_up(ceil_div(n, most), n_threads)), 1
        if self.index.batch_size > 1:
            if n <= FEW_QUERIES:
                self.block, self.n_parts = n, n_threads
            self.block = round_up(self.block, TILE_ROWS)
            self.n_parts = max(self.n_parts, <Py_ssize_t>(min(n, self.block) * worst / TASK_CYCLES))

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Batch batch
        cdef Py_ssize_t i, n, at = task // self.n_parts * self.block
        cdef Py_ssize_t stop = min(self.queries.n_rows, at + self.block)
        batch.queries, batch.k, batch.cycles = &self.queries, self.k, 0
        batch.part, batch.n_parts = task % self.n_parts, self.n_parts
        while at < stop:
            n = min(self.index.batch_size, stop - at)
            batch.collectors.resize(n)
            for i in range(n):
                self.begin(&batch.collectors[i], self.order[at + i] if self.order else at + i)
            self.index.scan(&batch)
            for i in range(n):
                self.index.settle(&batch, &batch.collectors[i], 0)
                self.deliver(&batch.collectors[i], batch.part)
            at += n
        self.cycles[thread] += batch.cycles
        return 0

    cdef int begin(self, Collector* collector, Py_ssize_t query) except -1 nogil:
        collector.query, collector.skip = query, -1 if self.own_from < 0 else self.own_from + query
        collector.farthest = self.radii[query] if self.radii else INFINITY
        collector.limit = self.index.reach(collector.farthest)
        collector.uppers.assign(self.k, INFINITY)
        collector.pending.reserve(self.k + SPARE_PENDING // 4)
        collector.found.clear()
        collector.found.reserve(self.k)
        return 0

    cdef int deliver(self, Collector* collector, Py_ssize_t part) except -1 nogil:
        if self.n_parts == 1:
            self.put_in_order(&collector.found)
        if self.found.empty():
            self.write_nearest(collector.query, &collector.found)
        else:
            self.found[part * self.queries.n_rows + collector.query] = collector.found
        return 0

    cdef int join_parts(self) except -1:
        cdef Py_ssize_t query, part, n = self.queries.n_rows
        cdef vector[Entry]* more
        for query in range(n):
            for part in range(1, self.n_parts):
                more = &self.found[part * n + query]
                self.found[query].insert(self.found[query].end(), more.begin(), more.end())
            self.put_in_order(&self.found[query])
        return 0

    cdef int put_in_order(self, vector[Entry]* found) except -1 nogil:
        if self.k or self.by_distance:
            sort(found.begin(), found.end())
        else:
            sort(found.begin(), found.end(), has_lower_row)
        return 0

    cdef void write_nearest(self, Py_ssize_t query, vector[Entry]* found) noexcept nogil:
        cdef Py_ssize_t i, at = query * self.k
        for i in range(self.k):
            self.neighbors[at + i] = found[0][i].second
            if self.distances.single:
                (<float*>self.distances.data)[at + i] = found[0][i].first
            else:
                (<double*>self.distances.data)[at + i] = found[0][i].first
