"""Grows a k-d tree by reordering row numbers; the rows themselves stay where they are.

A node splits the column that varies most in a sample of its rows, at the mean, which falls into
gaps and needs no sorting. Partitions are stable, so every node's rows stay in ascending order.
"""
import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, row_of, value_at
from ..common.parallel cimport Job, round_up, threads_worth
from ..common.simd cimport (
    LANES, load, splat, store_bytes, vabs, vec, vlargest, vmax, vsum, where_less,
)
from .frame cimport Frame, place_row, rounded, scale_of
from .kd_tree cimport MIN_LEAF, KDTree, Leaf, Node, codes_of, leaf_at, rows_in
from .metric cimport CHEBYSHEV, COSINE

cdef enum:
    LEAF_ROWS = 32
    MEAN_DEPTH = 48       # below it splits are at the median, which bounds the depth
    SUBTREE_ROWS = 1 << 18  # at most, in one task


cdef struct Span:
    int start, stop, depth
    int* link  # where the number of its node or leaf goes


cdef class Builder(Job):
    """A task splits one span, and goes on to its whole subtree if that is small."""
    cdef KDTree tree
    cdef const Frame* frame
    cdef const Matrix* rows
    cdef int* order
    cdef int* spare
    cdef float* values  # at each position, the coordinate that its node splits by
    cdef Py_ssize_t subtree_rows
    cdef vector[Span] spans, halves

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef vector[float] scratch
        scratch.resize(self.rows.n_columns * (LEAF_ROWS + 4) + LEAF_ROWS)
        if self.spans[task].stop - self.spans[task].start > self.subtree_rows:
            split(self, self.spans[task], scratch.data(), &self.halves[2 * task])
        else:
            grow_subtree(self, self.spans[task], scratch.data())
        return 0


cdef void grow_subtree(Builder job, Span span, float* scratch) noexcept nogil:
    cdef Span halves[2]
    if span.stop - span.start <= LEAF_ROWS:
        write_leaf(job, span, scratch)
    elif split(job, span, scratch, halves):
        grow_subtree(job, halves[0], scratch)
        grow_subtree(job, halves[1], scratch)


cdef bint split(Builder job, Span span, float* scratch, Span* halves) noexcept nogil:
    """Make the span a node with two halves, or return False after making it a leaf."""
    cdef Py_ssize_t n = span.stop - span.start, n_left = 0
    cdef int* order = job.order + span.start
    cdef float* values = job.values + span.start
    cdef Node node
    cdef float threshold
    node.column = widest_column(job, order, n, scratch)
    if node.column < 0:
        write_identical_leaf(job, span)
        return False
    gather(job, order, n, node.column, values)
    if span.depth < MEAN_DEPTH:
        threshold = split_at_mean(values, n, &node, &n_left)
    if min(n_left, n - n_left) < MIN_LEAF:
        n_left = n // 2
        threshold = split_at_rank(values, n, &node, n_left, <float*>job.spare + span.start)
    partition(order, values, n, threshold, job.spare + span.start)
    cdef int side, middle = span.start + n_left
    span.link[0] = middle // MIN_LEAF
    job.tree.nodes[span.link[0]] = node
    for side in range(2):
        halves[side].start = middle if side else span.start
        halves[side].stop = span.stop if side else middle
        halves[side].depth = span.depth + 1
        halves[side].link = job.tree.nodes[span.link[0]].children + side
    return True


cdef int widest_column(Builder job, const int* order, Py_ssize_t n, float* scratch) noexcept nogil:
    """Return the column that varies most in a sample, or -1 if all the rows are equal."""
    cdef Py_ssize_t i, j, d = job.rows.n_columns
    cdef Py_ssize_t n_samples = 8 if n < 128 else 16 if n < 2048 else 64
    cdef float* first = scratch
    cdef float* z = first + d
    cdef float* sums = z + d
    cdef float* squares = sums + d
    cdef float spread, widest = 0
    cdef int column = -1
    memset(sums, 0, 2 * d * sizeof(float))
    place_row(job.frame, job.rows, order[0], first, 1)
    for i in range(1, n_samples):
        place_row(job.frame, job.rows, order[i * (n // n_samples)], z, 1)
        for j in range(d):
            sums[j] += z[j] - first[j]
            squares[j] += (z[j] - first[j]) * (z[j] - first[j])
    for j in range(d):
        spread = squares[j] * n_samples - sums[j] * sums[j]
        if spread > widest:
            column, widest = j, spread
    return column if column >= 0 else differing_column(job.rows, order, n)


cdef int differing_column(const Matrix* rows, const int* order, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j, d = rows.n_columns
    for i in range(1, n):
        if memcmp(row_of(rows, order[0]), row_of(rows, order[i]), d * (4 if rows.single else 8)):
            for j in range(d):
                if value_at(rows, order[0] * d + j) != value_at(rows, order[i] * d + j):
                    return j
    return -1


cdef void gather(
    Builder job, const int* order, Py_ssize_t n, int column, float* values
) noexcept nogil:
    cdef Py_ssize_t i, d = job.rows.n_columns
    cdef Frame frame = job.frame[0]
    cdef Matrix rows = job.rows[0]
    cdef double centre = frame.centre[column]
    for i in range(n):
        values[i] = <float>(
            value_at(&rows, order[i] * d + column) * scale_of(&frame, order[i]) - centre)


cdef float split_at_mean(
    const float* values, Py_ssize_t n, Node* node, Py_ssize_t* n_left
) noexcept nogil:
    """Return the mean of n >= LANES values, count those below it, and set the node's gap."""
    cdef Py_ssize_t i, v, count = 0, n_vectors = n // LANES
    cdef vec[float] x, sums = splat(<float>0), never = splat(<float>-INFINITY)
    for v in range(n_vectors):
        sums = sums + load(values + v * LANES)
    cdef float mean = vsum(sums) / (n_vectors * LANES)
    cdef vec[float] middle = splat(mean), low = never, high = never
    for v in range(n_vectors + 1):
        x = load(values + min(v * LANES, n - LANES))
        low = vmax(where_less(x, middle, x, never), low)
        high = vmax(where_less(x, middle, never, splat(<float>0) - x), high)
    for i in range(n):
        count += values[i] < mean
    node.low, node.high, n_left[0] = vlargest(low), -vlargest(high), count
    return mean


cdef float split_at_rank(
    float* values, Py_ssize_t n, Node* node, Py_ssize_t n_left, float* spare
) noexcept nogil:
    """Replace the n_left lowest values by 0 and the rest by 1, and set the node's gap."""
    cdef Py_ssize_t i, equals_left = n_left
    memcpy(spare, values, n * sizeof(float))
    nth_element(spare, spare + n_left, spare + n)
    node.low, node.high = -INFINITY, spare[n_left]
    for i in range(n_left):
        node.low = max(node.low, spare[i])
        equals_left -= spare[i] < node.high
    for i in range(n):
        if values[i] == node.high and equals_left:
            values[i], equals_left = 0, equals_left - 1
        else:
            values[i] = not values[i] < node.high
    return 0.5


cdef void partition(
    int* order, const float* values, Py_ssize_t n, float threshold, int* spare
) noexcept nogil:
    cdef Py_ssize_t i, n_left = 0
    cdef int row
    for i in range(n):
        row = order[i]
        order[n_left] = spare[i - n_left] = row
        n_left += values[i] < threshold
    memcpy(order + n_left, spare, (n - n_left) * sizeof(int))


cdef Leaf* begin_leaf(Builder job, Span span) noexcept nogil:
    """Link a leaf whose origin is its first row."""
    cdef Leaf* leaf = leaf_at(job.tree, span.start)
    span.link[0], leaf.count = ~span.start, span.stop - span.start
    place_row(job.frame, job.rows, job.order[span.start], <float*>(leaf + 1), 1)
    return leaf


cdef void write_identical_leaf(Builder job, Span span) noexcept nogil:
    cdef Leaf* leaf = begin_leaf(job, span)
    cdef Py_ssize_t d = job.rows.n_columns
    leaf.step, leaf.error, leaf.identical = 0, 0, True
    memset(codes_of(leaf, d), 0, leaf.count * d)
    memcpy(rows_in(leaf, d), job.order + span.start, leaf.count * sizeof(int))


cdef void write_leaf(Builder job, Span span, float* z) noexcept nogil:
    cdef Leaf* leaf = begin_leaf(job, span)
    cdef const int* order = job.order + span.start
    cdef const float* origin = <float*>(leaf + 1)
    cdef int8_t* codes = codes_of(leaf, job.rows.n_columns)
    cdef Py_ssize_t i, j, v, d = job.rows.n_columns, count = leaf.count
    cdef Py_ssize_t n_vectors = round_up(count, LANES) // LANES
    cdef vec[float] extent = splat(<float>0)
    for i in range(count):
        place_row(job.frame, job.rows, order[i], z + i, LEAF_ROWS)
    for j in range(d):
        for v in range(n_vectors):
            extent = vmax(vabs(offsets(z, origin, j, v, count)), extent)
    leaf.step, leaf.identical = max(vlargest(extent) / 127, <float>2.0**-60), False
    if not leaf.step < 2.0**43:
        leaf.step, leaf.error = 0, INFINITY
        memset(codes, 0, count * d)
    else:
        leaf.error = encode(job.frame, z, origin, d, count, leaf.step, codes)
    memcpy(rows_in(leaf, d), order, count * sizeof(int))  # last: the codes' stores run over


cdef float LANE_NUMBERS[LEAF_ROWS]
LANE_NUMBERS[:] = list(range(LEAF_ROWS))


cdef inline vec[float] offsets(
    const float* z, const float* origin, Py_ssize_t j, Py_ssize_t v, Py_ssize_t count
) noexcept nogil:
    """Return one vector of column j, measured from the origin; lanes past the last row are 0."""
    return where_less(
        load(&LANE_NUMBERS[v * LANES]), splat(<float>count),
        load(z + j * LEAF_ROWS + v * LANES) - splat(<float>origin[j]), splat(<float>0))


cdef float encode(
    const Frame* frame, const float* z, const float* origin, Py_ssize_t d, Py_ssize_t count,
    float step, int8_t* codes,
) noexcept nogil:
    """Write a leaf's codes, and return a bound on any row's error in the metric."""
    # The 2-norm bounds every norm above it, and the 1-norm all of them.
    cdef bint by_squares = frame.kind <= COSINE or frame.kind == CHEBYSHEV or frame.p > 2
    cdef Py_ssize_t j, v, n_vectors = round_up(count, LANES) // LANES
    cdef vec[float] x, code, inverse = splat(<float>(1 / step))
    cdef vec[float] errors[LEAF_ROWS >> 2]  # enough for the narrowest vectors
    for v in range(n_vectors):
        errors[v] = splat(<float>0)
    for j in range(d):
        for v in range(n_vectors):
            x = offsets(z, origin, j, v, count)
            code = rounded(x * inverse)
            x = vabs(x - code * splat(<float>step))
            errors[v] = errors[v] + (x * x if by_squares else x)
            store_bytes(codes + j * count + v * LANES, code)
    for v in range(1, n_vectors):
        errors[0] = vmax(errors[v], errors[0])
    cdef double error = sqrt(vlargest(errors[0])) if by_squares else vlargest(errors[0])
    return error * (1 + frame.relative) + d * step * 2.0**-14  # and the rounding of offsets


def grow(KDTree tree, int n_threads):
    """Fill an empty tree, and return it."""
    cdef Py_ssize_t n = tree.rows.n_rows
    cdef int[::1] order = np.arange(n, dtype=np.intc), spare = np.empty(n, np.intc)
    cdef float[::1] values = np.empty(n, np.float32)
    cdef Builder job = Builder.__new__(Builder)
    cdef Span span
    job.tree, job.frame, job.rows = tree, &tree.frame, &tree.rows.dense
    job.order, job.spare, job.values = &order[0], &spare[0], &values[0]
    n_threads = threads_worth(n * (120.0 + tree.metric.n_columns), n_threads)
    job.subtree_rows = min(<Py_ssize_t>SUBTREE_ROWS, max(n // (4 * n_threads), 1024))
    span.start, span.stop, span.depth, span.link = 0, n, 0, &tree.root
    job.spans.push_back(span)
    span.stop = 0
    while not job.spans.empty():
        job.halves.assign(2 * job.spans.size(), span)
        job.launch(job.spans.size(), n_threads)
        job.spans.clear()
        for half in job.halves:
            if half.stop:
                job.spans.push_back(half)
    return tree
