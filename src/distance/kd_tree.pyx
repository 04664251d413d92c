"""Search in a k-d tree whose leaves hold 8-bit codes.

A side of a split is skipped when the query's gaps to the splits above it, one per column, already
total more than the bar (Arya and Mount's incremental distance). kd_build.pyx grows the tree.
"""
import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint16_t
from libcpp.vector cimport vector

from ..common.parallel cimport Job, ceil_div
from ..common.simd cimport (
    LANES, load, load_bytes, lowest_bit, not_above, splat, store, vec, where_less,
)
from .exact cimport Rows
from .frame cimport Frame, bar_for, bounds_of, place_query, raised
from .metric cimport (
    CHEBYSHEV, COSINE, MANHATTAN, MINKOWSKI, Absolutes, Maxima, Powers, Squares, add_term,
)
from .search cimport Batch, Collector

ctypedef fused Term:
    Squares
    Absolutes
    Maxima
    Powers

cdef enum:
    ARRANGE_DEPTH = 12  # queries that agree on this many splits are searched together
    ARRANGE_FROM = 1024  # queries; fewer share too little of a tree
    ROUTED_QUERIES = 1024


cdef struct Walk:
    Batch* batch
    Collector* collector
    const float* z
    float* gaps  # for each column, the term of the widest gap crossed so far
    float bar


cdef class KDTree(FramedIndex):
    """An empty tree, for `kd_build.grow` to fill."""

    def __init__(self, matrix, str metric, double p, frame):
        FramedIndex.__init__(self, matrix, metric, p, frame)
        cdef Py_ssize_t n = self.rows.n_rows, d = self.metric.n_columns
        cdef Py_ssize_t node_bytes = (n // MIN_LEAF + 1) * sizeof(Node)
        # A leaf lives at its first row's position, and even the smallest fits before the next.
        self.row_bytes = round_up(d + 4 + (sizeof(Leaf) + 4 * d + 3) // MIN_LEAF + 1, 4)
        cdef char[::1] storage = np.empty(
            node_bytes + (n + MIN_LEAF) * self.row_bytes + 2 * LANES, np.int8)
        self.storage = storage.base
        self.nodes, self.leaves = <Node*>&storage[0], &storage[node_bytes]
        self.batch_size = 1
        self.query_cycles, self.worst_query_cycles = 2000, n * leaf_cycles(self, 16) / 16

    def full_cycles(self):
        """Return the cycles counted for a query that visits every leaf."""
        cdef Py_ssize_t position = 0
        cdef double cycles = 0
        while position < self.rows.n_rows:
            cycles += leaf_cycles(self, leaf_at(self, position).count)
            position += leaf_at(self, position).count
        return cycles

    def leaf_order(self):
        """Return the row numbers, leaf by leaf."""
        cdef Py_ssize_t[::1] order = np.empty(self.rows.n_rows, np.intp)
        cdef Py_ssize_t i, position = 0
        while position < self.rows.n_rows:
            for i in range(leaf_at(self, position).count):
                order[position + i] = rows_in(leaf_at(self, position), self.metric.n_columns)[i]
            position += leaf_at(self, position).count
        return order.base

    cdef object arrange(self, const Rows* queries, int n_threads):
        if queries.n_rows < ARRANGE_FROM:
            return None
        cdef Routing job = Routing.__new__(Routing)
        job.tree, job.queries, job.paths = self, queries, np.empty(queries.n_rows, np.uint16)
        job.launch(ceil_div(queries.n_rows, ROUTED_QUERIES), n_threads)
        return job.paths.base.argsort(kind="stable").astype(np.int64, copy=False)

    cdef int scan(self, Batch* batch) except -1 nogil:
        cdef Py_ssize_t d = self.metric.n_columns
        cdef Walk walk
        batch.scratch.assign(2 * d, 0)
        walk.batch, walk.collector = batch, &batch.collectors[0]
        walk.z, walk.gaps = batch.scratch.data(), batch.scratch.data() + d
        walk.collector.slack = place_query(
            &self.frame, batch.queries, walk.collector.query, batch.scratch.data())
        walk.bar = bar_for(&self.frame, walk.collector.limit, walk.collector.slack)
        if self.metric.kind <= COSINE:
            return descend(<Squares*>&self.metric, self, &walk, self.root, 0)
        if self.metric.kind == MANHATTAN:
            return descend(<Absolutes*>&self.metric, self, &walk, self.root, 0)
        if self.metric.kind == CHEBYSHEV:
            return descend(<Maxima*>&self.metric, self, &walk, self.root, 0)
        return descend(<Powers*>&self.metric, self, &walk, self.root, 0)


cdef class Routing(Job):
    """Finds the sides that each query takes at the top of the tree."""
    cdef KDTree tree
    cdef const Rows* queries
    cdef uint16_t[::1] paths

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef vector[float] z
        cdef Py_ssize_t query, first = task * ROUTED_QUERIES
        cdef int _, at, side, path
        z.resize(self.tree.metric.n_columns)
        for query in range(first, min(self.queries.n_rows, first + ROUTED_QUERIES)):
            place_query(&self.tree.frame, self.queries, query, z.data())
            at, path = self.tree.root, 0
            for _ in range(ARRANGE_DEPTH):
                path *= 2
                if at >= 0:
                    side = side_of(self.tree.nodes + at, z.data())
                    at, path = self.tree.nodes[at].children[side], path + side
            self.paths[query] = path
        return 0


cdef inline double leaf_cycles(KDTree tree, Py_ssize_t count) noexcept nogil:
    cdef double column_cycles = 100 if tree.metric.kind == MINKOWSKI else 4
    return 100 + ceil_div(count, 2 * LANES) * tree.metric.n_columns * column_cycles


cdef inline int side_of(const Node* node, const float* z) noexcept nogil:
    return z[node.column] - node.low > node.high - z[node.column]


cdef int descend(const Term* term, KDTree tree, Walk* walk, int at, double total) except -1 nogil:
    if at < 0:
        return scan_leaf(term, tree, walk, leaf_at(tree, ~at))
    cdef const Node* node = tree.nodes + at
    cdef int near = side_of(node, walk.z)
    cdef float before = walk.gaps[node.column]
    cdef float gap = fabs(walk.z[node.column] - (node.low if near else node.high))
    if Term is Squares:
        gap *= gap
    elif Term is Powers:
        gap = raised(&tree.frame, gap)
    descend(term, tree, walk, node.children[near], total)
    total = max(total, gap) if Term is Maxima else total + (<double>gap - before)
    if not total > walk.bar:
        walk.gaps[node.column] = gap
        descend(term, tree, walk, node.children[1 - near], total)
        walk.gaps[node.column] = before
    return 0


cdef inline unsigned lowest_lanes(const float* totals, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Mark the k lowest of the first n totals, in two vectors."""
    cdef vec[float] zero = splat(<float>0), one = splat(<float>1), left = zero, right = zero
    cdef Py_ssize_t i
    for i in range(min(n, 2 * LANES)):
        left = left + where_less(splat(totals[i]), load(totals), one, zero)
        right = right + where_less(splat(totals[i]), load(totals + LANES), one, zero)
    one = splat(<float>(k - 1))
    return not_above(left, one) | not_above(right, one) << LANES


cdef int scan_leaf(const Term* term, KDTree tree, Walk* walk, const Leaf* leaf) except -1 nogil:
    cdef const Frame* frame = &tree.frame
    cdef Collector* collector = walk.collector
    cdef Py_ssize_t i, j, first = 0, d = tree.metric.n_columns, count = leaf.count
    cdef const float* origin = <const float*>(leaf + 1)
    cdef const int8_t* codes = codes_of(leaf, d)
    cdef const int* rows = rows_in(leaf, d)
    cdef double lower, upper, slack = collector.slack + leaf.error
    cdef float bar = bar_for(frame, collector.limit, slack)
    cdef float totals[2 * LANES]
    cdef vec[float] left, right, z, step = splat(<float>leaf.step)
    cdef unsigned lanes, early
    if leaf.identical and walk.batch.k:
        count = min(count, walk.batch.k + 1)  # ties go to the lower rows; one may be the query
    while first < count:
        left = right = splat(<float>0)
        for j in range(d):
            z, i = splat(<float>(walk.z[j] - origin[j])), j * leaf.count + first
            left = add_term(term, left, load_bytes(codes + i) * step, z)
            right = add_term(term, right, load_bytes(codes + i + LANES) * step, z)
        store(totals, left)
        store(totals + LANES, right)
        lanes = not_above(left, splat(bar)) | not_above(right, splat(bar)) << LANES
        if count - first < 2 * LANES:
            lanes &= (1u << (count - first)) - 1
        # Until k rows are known nothing can be ruled out, so the likeliest go first.
        early = lowest_lanes(totals, count - first, walk.batch.k) if bar == INFINITY else 0
        while lanes:
            i = lowest_bit(lanes & early or lanes)
            lower, upper = bounds_of(frame, totals[i], slack)
            tree.offer(walk.batch, collector, rows[first + i], lower, upper)
            bar = bar_for(frame, collector.limit, slack)
            lanes &= ~(1u << i) & (
                not_above(left, splat(bar)) | not_above(right, splat(bar)) << LANES)
        first += 2 * LANES
    walk.bar = bar_for(frame, collector.limit, collector.slack)
    walk.batch.cycles += leaf_cycles(tree, count)
    return 0
