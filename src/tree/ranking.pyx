"""Replace each value by its rank among its column's distinct values, in 8, 16 or 32 bits.

Values become integers of the same order. A column with few values is ranked through a hash table.
Any other is radix-sorted on the leading 32 bits of its range, and ties there on the rest.
"""
from libc.math cimport NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair

from ..common.buffers cimport address_of, scratch
from ..common.matrix cimport compressed_of, matrix_of, value_at
from ..common.parallel cimport ceil_div, threads_worth
from .nodes cimport between
from .ordering cimport bit_length, item_of, sort_items

import numpy as np

cdef enum:
    FEW_VALUES = 1024  # beyond this, sorting the distinct values costs what hashing saves
    MAX_GROUP = 8      # columns read in one pass over X, so that its cache lines are used whole

cdef uint64_t SIGN = 1ULL << 63, MISSING = ~0ULL


cdef inline uint64_t key_of(double x) noexcept nogil:
    cdef uint64_t bits
    x += 0.0  # -0 becomes 0
    memcpy(&bits, &x, 8)
    return MISSING if x != x else bits ^ (<uint64_t>(<long long>bits >> 63) | 1ULL << 63)


cdef inline double value_of(uint64_t key) noexcept nogil:
    cdef double x
    key = key ^ SIGN if key & SIGN else ~key
    memcpy(&x, &key, 8)
    return x


cdef Py_ssize_t rank_few(
    const uint64_t* keys, Py_ssize_t n, uint32_t* ranks, uint64_t* distinct,
) noexcept nogil:
    """Return the number of distinct keys, or 0 if there are too many. No key is 0."""
    cdef uint64_t table[8 * FEW_VALUES]
    cdef uint32_t rank_of_slot[8 * FEW_VALUES]
    cdef pair[uint64_t, uint32_t] found[FEW_VALUES]
    cdef Py_ssize_t i, n_found = 0, limit = min(<Py_ssize_t>FEW_VALUES, n // 4 + 4)
    cdef int n_bits = bit_length(8 * limit - 1)
    cdef uint32_t slot, mask = (1 << n_bits) - 1
    memset(table, 0, 8 << n_bits)
    for i in range(n):
        slot = ((keys[i] ^ keys[i] >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - n_bits)
        while table[slot] != keys[i]:
            if table[slot]:
                slot = (slot + 1) & mask
            elif n_found == limit:
                return 0
            else:
                table[slot] = keys[i]
                found[n_found].first, found[n_found].second = keys[i], slot
                n_found += 1
        ranks[i] = slot
    sort(&found[0], &found[0] + n_found)
    for i in range(n_found):
        distinct[i] = found[i].first
        rank_of_slot[found[i].second] = i
    for i in range(n):
        ranks[i] = rank_of_slot[ranks[i]]
    return n_found


cdef void sort_by_keys(
    const uint64_t* keys, uint64_t* items, uint64_t* spare, Py_ssize_t n,
) noexcept nogil:
    """Order the items by the keys at their positions. Two levels of recursion use all 64 bits."""
    cdef uint64_t low = MISSING, high = 0
    cdef Py_ssize_t i, start = 0
    for i in range(n):
        spare[i] = keys[<uint32_t>items[i]]
        low, high = min(low, spare[i]), max(high, spare[i])
    if low == high:
        return
    cdef int shift = max(0, bit_length(high - low) - (32 if n > 64 else 24))
    for i in range(n):
        items[i] = item_of((spare[i] - low) >> shift, <uint32_t>items[i])
    if sort_items(items, spare, n, (high - low) >> shift) != items:
        memcpy(items, spare, 8 * n)
    if shift:
        for i in range(1, n + 1):
            if i == n or items[i] >> 32 != items[start] >> 32:
                if i - start > 1:
                    sort_by_keys(keys, items + start, spare, i - start)
                start = i


cdef Py_ssize_t rank_many(
    const uint64_t* keys, Py_ssize_t n, uint32_t* ranks, uint64_t* distinct, uint64_t* items,
) noexcept nogil:
    cdef Py_ssize_t i, rank = -1
    cdef uint64_t key, last = 0
    for i in range(n):
        items[i] = i
    sort_by_keys(keys, items, distinct, n)
    for i in range(n):  # apart from the next loop, so that the cache misses overlap
        distinct[i] = keys[<uint32_t>items[i]]
    for i in range(n):
        key = distinct[i]
        rank += key != last
        distinct[rank] = last = key
        ranks[<uint32_t>items[i]] = rank
    return rank + 1


cdef void narrow(const uint32_t* ranks, Py_ssize_t n, rank_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = ranks[i]


cdef class Ranking(Job):
    """The ranks of a dense matrix, or of its `rows`, or of a CSC matrix's non-empty columns."""

    def __init__(self, X, int n_threads, rows=None):
        cdef Column column
        cdef Py_ssize_t j
        cdef list buffers = []
        self.n_rows, self.n_features = X.shape[0] if rows is None else len(rows), X.shape[1]
        self.sparse, self.chosen_rows = not isinstance(X, np.ndarray), <int32_t*>address_of(rows)
        if self.sparse:
            self.compressed, self.source = compressed_of(X), X.indices
            self.dense = self.compressed.values
        else:
            self.dense = matrix_of(X)
        memset(&column, 0, sizeof(Column))
        column.n_stored, column.values.single = self.n_rows, self.dense.single
        for j in range(self.n_features):
            column.feature = j
            if self.sparse:
                column.rows = self.compressed.indices + self.compressed.starts[j]
                column.n_stored = self.compressed.starts[j + 1] - self.compressed.starts[j]
            if column.n_stored:
                self.columns.push_back(column)
        n_threads = threads_worth(30.0 * (X.nnz if self.sparse else X.size), n_threads)
        self.group = max(1, min(<Py_ssize_t>MAX_GROUP, self.n_features // (4 * n_threads)))
        for _ in range(n_threads):
            self.workspaces.push_back(
                <uint64_t*>scratch(buffers, 8 * (self.group + 3) * (self.n_rows + 1)))
        self.launch(ceil_div(self.columns.size(), self.group), n_threads)
        for j in range(<Py_ssize_t>self.columns.size()):
            if self.columns[j].n_values + self.columns[j].has_missing > 1:
                self.varying.push_back(j)

    def __dealloc__(self):
        cdef size_t j
        for j in range(self.columns.size()):
            free(self.columns[j].ranks)
            free(self.columns[j].values.data)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, j, at, first = task * self.group, stride = self.n_rows + 1
        cdef Py_ssize_t n_columns = min(self.group, <Py_ssize_t>self.columns.size() - first)
        cdef uint64_t* work = self.workspaces[thread]
        cdef uint64_t* keys = work + 3 * stride
        cdef Matrix X = self.dense
        cdef Column* column
        if not self.sparse:
            for i in range(self.n_rows):
                at = (self.chosen_rows[i] if self.chosen_rows else i) * X.n_columns + first
                for j in range(n_columns):
                    keys[j * stride + i] = key_of(value_at(&X, at + j))
        for j in range(n_columns):
            column = &self.columns[first + j]
            if self.sparse:
                at = self.compressed.starts[column.feature]
                for i in range(column.n_stored):
                    keys[i] = key_of(value_at(&X, at + i))
            self.rank(column, keys if self.sparse else keys + j * stride, work)
        return 0

    cdef int list_by_row(self) except -1:
        """List a sparse matrix's ranks row by row as well."""
        cdef const Column* column
        cdef Py_ssize_t i, j
        self.row_starts.assign(self.n_rows + 2, 0)
        cdef int32_t* starts = self.row_starts.data()
        for j in self.varying:
            for i in range(self.columns[j].n_stored):
                starts[self.columns[j].rows[i] + 2] += 1
        for i in range(self.n_rows):
            starts[i + 2] += starts[i + 1]
        self.by_row.resize(starts[self.n_rows + 1])
        for j in self.varying:
            column = &self.columns[j]
            for i in range(column.n_stored):
                self.by_row[starts[column.rows[i] + 1]] = Entry(column.feature, rank_at(column, i))
                starts[column.rows[i] + 1] += 1
        return 0

    cdef int rank(self, Column* column, uint64_t* keys, uint64_t* work) except -1 nogil:
        cdef Py_ssize_t i, n = column.n_stored + self.sparse  # one more, for the unstored zeros
        cdef uint64_t* distinct = work
        cdef uint32_t* ranks = <uint32_t*>(work + 2 * n)
        keys[column.n_stored] = key_of(0) if column.n_stored < self.n_rows else keys[0]
        cdef Py_ssize_t n_keys = (rank_few(keys, n, ranks, distinct)
                                  or rank_many(keys, n, ranks, distinct, work + n))
        column.has_missing = distinct[n_keys - 1] == MISSING
        column.n_values, column.zero_rank = n_keys - column.has_missing, ranks[n - 1]
        column.rank_bytes = 1 if n_keys <= 1 << 8 else 2 if n_keys <= 1 << 16 else 4
        column.ranks = malloc(n * column.rank_bytes)
        column.values.data = malloc(n_keys * (4 if column.values.single else 8))
        if not (column.ranks and column.values.data):
            raise MemoryError("There is no memory left for the ranks of X. Use fewer rows.")
        if column.rank_bytes == 1:
            narrow(ranks, n, <uint8_t*>column.ranks)
        elif column.rank_bytes == 2:
            narrow(ranks, n, <uint16_t*>column.ranks)
        else:
            narrow(ranks, n, <uint32_t*>column.ranks)
        for i in range(n_keys):
            if column.values.single:
                (<float*>column.values.data)[i] = value_of(distinct[i])
            else:
                (<double*>column.values.data)[i] = value_of(distinct[i])
        return 0

    def bin_edges(self, Py_ssize_t feature, int max_bins, weights=None):
        """Return the thresholds that cut a dense column into bins of about equal weight."""
        cdef const Column* column = &self.columns.at(feature)
        cdef const double* weight = <double*>address_of(weights)
        cdef bint few = column.n_values <= <uint32_t>max_bins
        cdef vector[double] totals = vector[double](column.n_values + 1)
        cdef double remaining = 0, gathered = 0, last = NAN
        cdef Py_ssize_t i
        cdef list edges = []
        if not few:
            for i in range(self.n_rows):
                totals[rank_at(column, i)] += weight[i] if weight else 1
            for i in range(column.n_values):
                remaining += totals[i]
        for i in range(column.n_values):
            # The share is worked out anew for each bin, so a common value wastes no bins.
            if i and max_bins > 1 and (gathered + totals[i] / 2) * max_bins >= remaining:
                edges.append(between(last, value_at(&column.values, i)))
                remaining, gathered, max_bins = remaining - gathered, 0, max_bins - 1
            gathered += totals[i]
            last = value_at(&column.values, i)
        return np.array(edges, np.float64)
