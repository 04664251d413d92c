"""Distances between CSR rows, for matrices and for search.

A block of one side's rows is inverted into lists by column, so that a row of the other side meets
only the values that share a column with it. That gives each pair's overlap, and its total is
own + own - 2 overlap: of squares and products, or of magnitudes and their common part. A total
that cancels is replaced by the exact distance, which other metrics use for every pair.
"""
import numpy as np

from libc.math cimport INFINITY, NAN, copysign, fabs
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Compressed, row_of, value_at
from ..common.parallel cimport ceil_div, threads_worth
from ..common.simd cimport DOUBLES, load, lowest_bit, not_above, splat, vec
from .exact cimport exact_distance
from .metric cimport COSINE, EUCLIDEAN, MANHATTAN, PRODUCT, Kind
from .pairwise cimport Table, TableJob, finish_line
from .search cimport Batch, Index

cdef enum:
    BLOCK_ROWS = 2048  # inverted at once; their overlaps stay in L1


cdef struct Posting:
    int column, member
    double value


cdef cppclass Block:
    # The postings of a column are among those of bucket `column & mask`.
    vector[int] starts
    vector[Posting] postings
    vector[double] owns, overlaps  # for each member, padded to whole vectors
    int mask


cdef inline bint has_overlaps(Kind kind) noexcept nogil:
    return kind <= MANHATTAN or kind == PRODUCT


cdef double own_total(Kind kind, const Compressed* rows, Py_ssize_t row) noexcept nogil:
    cdef double value, total = 0
    cdef Py_ssize_t at
    for at in range(rows.starts[row], rows.starts[row + 1]):
        value = value_at(&rows.values, at)
        total += fabs(value) if kind == MANHATTAN else value * value
    return total


cdef int invert(
    Block* block, Kind kind, const Compressed* rows, Py_ssize_t n_columns, vector[int]& members
) except -1 nogil:
    cdef Py_ssize_t i, at, size = 0, n_buckets = 1, n = members.size()
    cdef Posting* posting
    for i in range(n):
        size += rows.starts[members[i] + 1] - rows.starts[members[i]]
    while n_buckets < min(n_columns, max(8 * size, 1 << 14)):
        n_buckets *= 2
    block.mask = n_buckets - 1
    block.starts.assign(n_buckets + 2, 0)
    block.postings.resize(size)
    block.owns.assign(n + DOUBLES, 0)
    block.overlaps.assign(n + DOUBLES, 0)
    for i in range(n):
        block.owns[i] = own_total(kind, rows, members[i])
        for at in range(rows.starts[members[i]], rows.starts[members[i] + 1]):
            block.starts[(rows.indices[at] & block.mask) + 2] += 1
    for i in range(n_buckets):
        block.starts[i + 2] += block.starts[i + 1]
    for i in range(n):
        for at in range(rows.starts[members[i]], rows.starts[members[i] + 1]):
            posting = &block.postings[block.starts[(rows.indices[at] & block.mask) + 1]]
            block.starts[(rows.indices[at] & block.mask) + 1] += 1
            posting.column, posting.member = rows.indices[at], i
            posting.value = value_at(&rows.values, at)
    return 0


cdef void find_overlaps(
    Block* block, Kind kind, const Compressed* rows, Py_ssize_t row
) noexcept nogil:
    cdef double* overlaps = block.overlaps.data()
    cdef const Posting* postings = block.postings.data()
    cdef const int* starts = block.starts.data()
    cdef Py_ssize_t at, i
    cdef int column, mask = block.mask
    cdef double value, sign
    for i in range(<Py_ssize_t>block.overlaps.size()):
        overlaps[i] = 0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        column, value = rows.indices[at], value_at(&rows.values, at)
        if kind == MANHATTAN:
            sign, value = copysign(1.0, value), fabs(value)
            for i in range(starts[column & mask], starts[(column & mask) + 1]):
                if postings[i].column == column:
                    overlaps[postings[i].member] += min(value, max(sign * postings[i].value, 0.0))
        else:
            for i in range(starts[column & mask], starts[(column & mask) + 1]):
                if postings[i].column == column:
                    overlaps[postings[i].member] += value * postings[i].value


cdef class SparseTable(TableJob):
    """A task is some rows of A against a block of B, which its thread keeps inverted."""
    cdef Py_ssize_t task_rows, tasks_per_block
    cdef vector[Block] blocks
    cdef vector[Py_ssize_t] inverted_from

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef const Table* table = &self.table
        cdef Block* block = &self.blocks[thread]
        cdef Py_ssize_t i, j, first = task // self.tasks_per_block * BLOCK_ROWS
        cdef Py_ssize_t top = task % self.tasks_per_block * self.task_rows
        cdef Py_ssize_t n = min(<Py_ssize_t>BLOCK_ROWS, table.B.n_rows - first)
        cdef Kind kind = table.metric.kind
        cdef vector[int] members
        if self.inverted_from[thread] != first:
            self.inverted_from[thread] = first
            for j in range(n):
                members.push_back(first + j)
            invert(block, kind, &table.B.sparse, table.metric.n_columns, members)
        cdef double* overlaps = block.overlaps.data()
        cdef double* line
        for i in range(top, min(table.A.n_rows, top + self.task_rows)):
            line = overlaps if table.out.single else <double*>row_of(&table.out, i) + first
            if has_overlaps(kind):
                find_overlaps(block, kind, &table.A.sparse, i)
                finish_line(
                    table, i, first, n, overlaps, line, own_total(kind, &table.A.sparse, i),
                    <double*>NULL if kind == PRODUCT else block.owns.data())
            else:
                for j in range(n):
                    line[j] = exact_distance(&table.metric, &table.A, i, &table.B, first + j)
            for j in range(n if table.out.single else 0):
                (<float*>row_of(&table.out, i))[first + j] = line[j]
        return 0


def fill_sparse(formula, A, B, out, int n_threads):
    """Fill `out` for two CSR matrices."""
    cdef SparseTable job = SparseTable(formula, A, B, out)
    cdef Py_ssize_t m = A.shape[0], n = B.shape[0]
    n_threads = threads_worth(10.0 * (m * n + A.nnz + B.nnz), n_threads)
    job.task_rows = min(ceil_div(m, n_threads) if n <= BLOCK_ROWS else m, 64)
    job.tasks_per_block = ceil_div(m, job.task_rows)
    job.blocks.resize(n_threads)
    job.inverted_from.assign(n_threads, -1)
    job.launch(job.tasks_per_block * ceil_div(n, BLOCK_ROWS), n_threads)


cdef class SparseIndex(Index):
    """Bounds Euclidean, Manhattan and cosine distances by overlaps with a batch of queries."""
    cdef double[::1] owns

    def __init__(self, matrix, str metric, double p):
        Index.__init__(self, matrix, metric, p)
        cdef Py_ssize_t row
        self.owns = np.empty(self.rows.n_rows)
        for row in range(self.rows.n_rows):
            self.owns[row] = self.weight(own_total(self.metric.kind, &self.rows.sparse, row))
        self.batch_size = BLOCK_ROWS
        self.query_cycles = 2 * self.rows.n_rows + matrix.nnz / 2
        self.worst_query_cycles = self.query_cycles

    cdef double weight(self, double own) noexcept nogil:
        """For cosine, turn a sum of squares into 1 / length: NaN where that would not be exact."""
        if self.metric.kind != COSINE:
            return own
        return own**-0.5 if 1e-140 < own < 1e140 else NAN

    cdef double reach(self, double distance) noexcept nogil:
        return distance * distance if self.metric.kind == EUCLIDEAN else distance

    cdef int scan(self, Batch* batch) except -1 nogil:
        cdef Py_ssize_t i, row, n = batch.collectors.size(), n_rows = self.rows.n_rows
        cdef const Compressed* queries = &batch.queries.sparse
        cdef Block block
        cdef vector[int] members
        cdef vector[double] limits
        cdef int longest = 0
        limits.assign(n + DOUBLES, -INFINITY)
        for i in range(n):
            members.push_back(batch.collectors[i].query)
            longest = max(longest, queries.starts[members[i] + 1] - queries.starts[members[i]])
            limits[i] = batch.collectors[i].limit
        invert(&block, self.metric.kind, queries, self.metric.n_columns, members)
        for i in range(n):
            block.owns[i] = self.weight(block.owns[i])
        for row in range(
            n_rows * batch.part // batch.n_parts, n_rows * (batch.part + 1) // batch.n_parts
        ):
            find_overlaps(&block, self.metric.kind, &self.rows.sparse, row)
            self.offer_row(batch, &block, limits.data(), row, longest)
        return 0

    cdef int offer_row(
        self, Batch* batch, Block* block, double* limits, int row, int longest
    ) except -1 nogil:
        cdef const int32_t* starts = self.rows.sparse.starts
        # Each of the three sums, and the exact distance, rounds once a term at most.
        cdef vec[double] share = splat(2.0**-50 * (starts[row + 1] - starts[row] + longest + 8))
        cdef vec[double] own = splat(<double>self.owns[row]), owns, overlaps, total, error
        cdef Py_ssize_t i, lane, at = 0, n = batch.collectors.size()
        cdef unsigned lanes
        while at < n:
            owns, overlaps = load(&block.owns[at]), load(&block.overlaps[at])
            if self.metric.kind == COSINE:
                total, error = splat(1.0) - overlaps * owns * own, share
            else:
                total = own + owns - (overlaps + overlaps)
                error = share * (own + owns) + splat(1e-300)
            lanes = not_above(total - error, load(limits + at))
            while lanes:
                lane = lowest_bit(lanes)
                lanes, i = lanes & (lanes - 1), at + lane
                if i < n:
                    self.offer(
                        batch, &batch.collectors[i], row, total[lane] - error[lane],
                        total[lane] + error[lane])
                    limits[i] = batch.collectors[i].limit
            at += DOUBLES
        return 0
