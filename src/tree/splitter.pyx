"""Choose a node's split: draw columns, turn each into keys, and divide the rows by the best.

Every kind of split is a cut of some keys. Missing values rank last, then first. A random split
has the keys 0 and 1. Categories are keyed by their mean target, an order that holds the best
subset for one output of squared or Poisson error and for two classes (Fisher 1958, Breiman 1984).
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport UINT32_MAX, uint16_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound, sort

from ..common.buffers cimport address_of, scratch
from ..common.matrix cimport row_of, value_at
from ..common.random cimport below, next_bits, uniform
from ..common.simd cimport prefetch
from .criteria cimport Quad
from .cuts cimport expand
from .nodes cimport CATEGORICAL, MISSING_LEFT, between, boxed
from .ordering cimport bit_length
from .ranking cimport rank_at, rank_t

cdef enum:
    CEILING_ROWS = 4       # up to here, the best division of the rows is worth knowing in advance
    LOOKUP_ROWS = 96       # up to here, reading every row's value beats a binary search's misses
    POLL_WORK = 1 << 24    # rows searched between two looks for Ctrl-C; a sorted row counts as 8
    REGROUP_PRICE = 3      # entries of a column that are scanned while one is regrouped
    MAX_ENUMERATED = 10    # categories whose subsets are all tried where no order is exact


cdef inline void gather_ranks(
    const rank_t* ranks, const int32_t* rows, Py_ssize_t n, Keys* out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t* keys = out.keys
    for i in range(n):
        keys[i] = ranks[rows[i]]
    out.n = n
    out.positions = NULL


cdef inline void find_range(Keys* keys) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t low = UINT32_MAX, high = 0
    for i in range(keys.n):
        low, high = min(low, keys.keys[i]), max(high, keys.keys[i])
    keys.low, keys.high = low, high


cdef inline uint32_t highest_below(const Keys* keys, uint32_t limit) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t high = keys.low
    for i in range(keys.n):
        high = max(high, keys.keys[i] * (keys.keys[i] < limit))
    return high


cdef inline uint32_t highest_within(
    const Keys* keys, uint32_t high, Matrix values, double threshold,
) noexcept nogil:
    """Return a rank that cuts the keys as the threshold does, given one that lies above it."""
    cdef Py_ssize_t i
    cdef uint32_t half, key, cut = keys.low, span = high - cut
    if keys.n <= LOOKUP_ROWS and span > 1:
        for i in range(keys.n):
            key = keys.keys[i]
            cut = max(cut, key & -<uint32_t>(value_at(&values, key) <= threshold))
        return cut
    while span > 1:
        half = span // 2
        prefetch(row_of(&values, cut + half // 2))  # either may be next
        prefetch(row_of(&values, cut + half + half // 2))
        cut += half & -<uint32_t>(value_at(&values, cut + half) <= threshold)
        span -= half
    return cut


cdef class Splitter:
    def __init__(self, Ranking ranking, Criterion criterion, settings):
        cdef Py_ssize_t j, n = ranking.n_rows + 1
        self.ranking, self.criterion = ranking, criterion
        self.finder = CutFinder(criterion, settings.min_samples_leaf, 0)
        self.max_features, self.random = settings.max_features, settings.random
        self.is_categorical = <uint8_t*>address_of(settings.is_categorical)
        self.directions = <int8_t*>address_of(settings.directions)
        self.buffers = [settings]
        self.keys.keys = <uint32_t*>scratch(self.buffers, 4 * n)
        self.remapped.keys = <uint32_t*>scratch(self.buffers, 4 * n)
        self.spare_rows = <int32_t*>scratch(self.buffers, 4 * n)
        if ranking.sparse:
            self.positions = <int32_t*>scratch(self.buffers, 4 * n)
            self.position_of = <int32_t*>memset(scratch(self.buffers, 4 * n), 0, 4 * n)
            for j in ranking.varying:
                self.scan_cost += ranking.columns[j].n_stored
            self.scan_cost *= <double>self.max_features / ranking.n_features
            if self.scan_cost > 2 * ranking.n_features and ranking.row_starts.empty():
                ranking.list_by_row()
        self.columns.resize(ranking.varying.size())

    cdef void start(self, Stream stream) noexcept nogil:
        """Forget earlier work, so that what follows depends on the stream alone."""
        cdef size_t j
        self.stream = stream
        for j in range(self.columns.size()):
            self.columns[j] = self.ranking.varying[j]

    cdef int find(self, Py_ssize_t* n_constant, double lower, double upper) except -1 nogil:
        """Say whether the loaded node has a split, and add to the known constant columns.

        Constant columns count as draws, but the search goes on until one that varies is met.
        """
        cdef int32_t* columns = self.columns.data()
        cdef Py_ssize_t j, n_draws = 0, end = self.columns.size()
        cdef Py_ssize_t n_known = n_constant[0] + self.ranking.n_features - end
        cdef double ceiling = self.gain_ceiling()
        cdef bint varies = False
        self.finder.start_node(lower, upper)
        if self.ranking.sparse:
            for j in range(self.criterion.n):
                self.position_of[self.criterion.rows[j]] = j
            self.regrouped = not self.ranking.row_starts.empty() and self.regroup()
        while n_constant[0] < end and (n_draws < self.max_features or not varies):
            if n_draws >= self.max_features or self.max_features == self.ranking.n_features:
                n_known = 0
            j = n_constant[0] + below(&self.stream, end - n_constant[0] + n_known)
            n_draws += 1
            if self.cancelled[0]:
                return False
            if j >= end:
                n_known -= 1
            elif self.try_column(&self.ranking.columns[columns[j]]):
                end, varies = end - 1, True
                columns[j], columns[end] = columns[end], columns[j]
                if self.finder.gain >= ceiling - self.finder.tolerance:
                    break
            else:
                columns[j], columns[n_constant[0]] = columns[n_constant[0]], columns[j]
                n_constant[0] += 1
        return self.finder.gain > -INFINITY

    cdef int regroup(self) except -1 nogil:
        """Sort a sparse node's entries by column, unless scanning the drawn columns costs less."""
        cdef const int32_t* rows = self.criterion.rows
        cdef const int32_t* starts = self.ranking.row_starts.data()
        cdef const Entry* entries = self.ranking.by_row.data()
        cdef Py_ssize_t i, at, n_entries = 0, n = self.criterion.n, d = self.ranking.n_features
        for i in range(n):
            n_entries += starts[rows[i] + 1] - starts[rows[i]]
        if REGROUP_PRICE * n_entries + d > min(self.scan_cost, 16.0 * n * self.max_features):
            return False
        self.group_starts.assign(d + 2, 0)
        self.grouped.resize(max(self.grouped.size(), <size_t>n_entries))
        cdef int32_t* ends = self.group_starts.data() + 1
        cdef Entry* grouped = self.grouped.data()  # with positions in the node for features
        for i in range(n):
            for at in range(starts[rows[i]], starts[rows[i] + 1]):
                ends[entries[at].feature + 1] += 1
        for i in range(d):
            ends[i + 1] += ends[i]
        for i in range(n):
            for at in range(starts[rows[i]], starts[rows[i] + 1]):
                grouped[ends[entries[at].feature]] = Entry(i, entries[at].rank)
                ends[entries[at].feature] += 1
        return True

    cdef int look_for_signals(self) except -1 with gil:
        """Only the main thread sees a signal, so it tells the others."""
        self.work = 0
        try:
            return PyErr_CheckSignals()
        except BaseException:
            self.cancelled[0] = True
            raise

    cdef double gain_ceiling(self) noexcept nogil:
        """Return a gain that no split can pass. Most nodes are tiny, and reach it early."""
        cdef const Quad* quads = self.criterion.quads
        cdef double total, weight, best = 0
        cdef int subset, i, n = self.criterion.n
        if n > CEILING_ROWS or n == 2 or not self.criterion.scalar:
            return self.criterion.loss
        for subset in range(1, 1 << (n - 1)):
            total = weight = 0
            for i in range(n - 1):
                total += (subset >> i & 1) * quads[i].signed_sum
                weight += (subset >> i & 1) * quads[i].weight
            best = max(best, total * total / (weight * (1 - weight / self.criterion.weight)))
        return best

    cdef void gather(self, const Column* column) noexcept nogil:
        cdef const int32_t* rows = self.criterion.rows
        if self.ranking.sparse:
            self.gather_sparse(column)
        elif column.rank_bytes == 1:
            gather_ranks(<uint8_t*>column.ranks, rows, self.criterion.n, &self.keys)
        elif column.rank_bytes == 2:
            gather_ranks(<uint16_t*>column.ranks, rows, self.criterion.n, &self.keys)
        else:
            gather_ranks(<uint32_t*>column.ranks, rows, self.criterion.n, &self.keys)
        find_range(&self.keys)
        self.remapped.n, self.remapped.positions = self.keys.n, self.keys.positions

    cdef void gather_sparse(self, const Column* column) noexcept nogil:
        """Walk the column's stored rows or the node's, whichever is quicker. Both ascend."""
        cdef const int32_t* rows = self.criterion.rows
        cdef int32_t* stored = <int32_t*>column.rows
        cdef uint32_t* keys = self.keys.keys
        cdef Py_ssize_t i, position, at = 0, n = 0, n_rows = self.criterion.n
        if self.regrouped:
            at = self.group_starts[column.feature]
            n = self.group_starts[column.feature + 1] - at
            for i in range(n):
                keys[i], self.positions[i] = self.grouped[at + i].rank, self.grouped[at + i].feature
        elif column.n_stored <= 4 * n_rows * bit_length(column.n_stored):
            for at in range(column.n_stored):
                position = min(<Py_ssize_t>self.position_of[stored[at]], n_rows - 1)
                keys[n], self.positions[n] = at, position
                n += rows[position] == stored[at]
        else:
            for position in range(n_rows):
                at = lower_bound(stored + at, stored + column.n_stored, rows[position]) - stored
                keys[n], self.positions[n] = at, position
                n += at < column.n_stored and rows[position] == stored[at]
        for i in range(0 if self.regrouped else n):
            keys[i] = rank_at(column, keys[i])
        keys[n] = column.zero_rank
        self.keys.positions = self.positions if n < n_rows else NULL
        self.keys.n = n + (n < n_rows)

    cdef int try_column(self, const Column* column) except -1 nogil:
        """Say whether the column varies in the node."""
        cdef int direction = self.directions[column.feature] if self.directions else 0
        self.work += self.criterion.n * (1 if self.criterion.scalar else 8)
        if self.work > POLL_WORK:
            self.look_for_signals()
        self.gather(column)
        if self.keys.low == self.keys.high:
            return False
        if self.is_categorical and self.is_categorical[column.feature]:
            self.try_subsets(column)
        elif self.random:
            self.try_random_threshold(column, direction)
        else:
            self.try_thresholds(column, direction)
        return True

    cdef int try_thresholds(self, const Column* column, int direction) except -1 nogil:
        cdef Py_ssize_t i
        cdef uint32_t key, low = self.keys.low, missing = column.n_values
        if self.finder.search(&self.keys, direction):
            self.column, self.cut, self.missing_left = column, self.finder.cut, False
        if self.keys.high != missing:
            return 0
        cdef double gain = self.finder.gain, middle = self.finder.middle
        self.remapped.low, self.remapped.high = low, highest_below(&self.keys, missing) + 1
        for i in range(self.keys.n):
            key = self.keys.keys[i]
            self.remapped.keys[i] = low if key == missing else key + 1
        if self.finder.search(&self.remapped, direction):
            if self.finder.cut > low:
                self.column, self.cut, self.missing_left = column, self.finder.cut - 1, True
            else:  # no threshold sends every number right
                self.finder.gain, self.finder.middle = gain, middle
        return 0

    cdef int try_random_threshold(self, const Column* column, int direction) except -1 nogil:
        cdef Py_ssize_t i
        cdef uint32_t key, cut = self.keys.low, high = self.keys.high
        cdef uint32_t missing = column.n_values
        cdef bint missing_left = False
        if high == missing:
            high = highest_below(&self.keys, missing)
            missing_left = high > cut and next_bits(&self.stream) & 1
        cdef double least = value_at(&column.values, cut), most = value_at(&column.values, high)
        cdef double threshold = least + uniform(&self.stream) * (most - least)
        if high == cut:
            threshold = INFINITY
        elif not (isfinite(threshold) and threshold < most):
            threshold = between(least, most)
        cut = highest_within(&self.keys, high, column.values, threshold)
        cdef uint32_t ceiling = missing if missing_left else UINT32_MAX
        cdef uint32_t* sides = self.remapped.keys
        cdef const uint32_t* keys = self.keys.keys
        for i in range(self.keys.n):
            key = keys[i]
            sides[i] = (key > cut) & (key < ceiling)
        self.remapped.low, self.remapped.high = 0, 1
        if self.finder.search(&self.remapped, direction):
            self.column, self.cut, self.missing_left = column, cut, missing_left
            self.threshold = threshold
        return 0

    cdef int try_subsets(self, const Column* column) except -1 nogil:
        """A missing value is one more category."""
        cdef Py_ssize_t i, j, n_left
        cdef int order, subset
        cdef const uint32_t* keys = self.keys.keys
        if self.places.size() <= column.n_values:
            self.places.resize(column.n_values + 1)
            self.category_sums.resize(column.n_values + 1)
            self.category_weights.resize(column.n_values + 1)
        self.categories.clear()
        for i in range(self.keys.n):
            if self.category_weights[keys[i]] == 0:
                self.categories.push_back(pair[double, uint32_t](0, keys[i]))
            self.category_weights[keys[i]] += self.criterion.weights[i]
        cdef Py_ssize_t n = self.categories.size()
        cdef pair[double, uint32_t]* present = self.categories.data()
        if self.random:
            sort(present, present + n)
            for j in range(n):
                present[j].first = uniform(&self.stream)
            self.try_category_order(column, 1 + below(&self.stream, n - 1))
        elif not self.criterion.orders_suffice and n <= MAX_ENUMERATED:
            for subset in range(1, 1 << (n - 1)):
                for j in range(n):
                    present[j].first = 0
                sort(present, present + n)
                n_left = n
                for j in range(n):
                    present[j].first = subset >> j & 1
                    n_left -= subset >> j & 1
                self.try_category_order(column, n_left)
        else:
            for order in range(self.criterion.n_orders):
                for i in range(self.keys.n):
                    self.category_sums[keys[i]] += (
                        self.criterion.weights[i] * self.criterion.ordering_target(order, i))
                for j in range(n):
                    i = present[j].second
                    present[j].first = self.category_sums[i] / self.category_weights[i]
                    self.category_sums[i] = 0
                self.try_category_order(column, 0)
        for j in range(n):
            self.category_weights[present[j].second] = 0
        return 0

    cdef int try_category_order(self, const Column* column, Py_ssize_t n_left) except -1 nogil:
        """Sort the categories by their scores. Try the first `n_left`, or every cut if it is 0."""
        cdef Py_ssize_t i, n = self.categories.size()
        sort(self.categories.data(), self.categories.data() + n)
        for i in range(n):
            self.places[self.categories[i].second] = i >= n_left if n_left else i
        for i in range(self.keys.n):
            self.remapped.keys[i] = self.places[self.keys.keys[i]]
        self.remapped.low, self.remapped.high = 0, 1 if n_left else n - 1
        if self.finder.search(&self.remapped, 0):
            self.column, self.best_categories = column, self.categories
            self.cut = n_left - 1 if n_left else self.finder.cut
        return 0

    cdef int divide(self, int32_t* rows, Split* split, vector[int32_t]* subsets) except -1 nogil:
        """Describe the best split, and put its left rows first, keeping their order."""
        cdef const Column* column = self.column
        cdef Py_ssize_t i, n_left = 0, n_right = 0, n = self.criterion.n
        cdef bint categorical = self.is_categorical and self.is_categorical[column.feature]
        cdef uint32_t* keys = self.keys.keys
        self.gather(column)
        if self.keys.positions:
            keys = self.remapped.keys
            expand(&self.keys, n, keys)
        cdef bint has_missing = self.keys.high == column.n_values
        if categorical:
            for i in range(<Py_ssize_t>self.best_categories.size()):
                self.places[self.best_categories[i].second] = i
            for i in range(n):
                keys[i] = self.places[keys[i]]
            self.missing_left = has_missing and self.places[column.n_values] <= self.cut
        cdef uint32_t key, right, cut = self.cut, last_left = 0, first_right = UINT32_MAX
        cdef uint32_t ceiling = (
            column.n_values if self.missing_left and not categorical else UINT32_MAX)
        cdef int32_t* spare = self.spare_rows
        for i in range(n):
            key = keys[i]
            last_left = max(last_left, key & -<uint32_t>(key <= cut))
            first_right = min(first_right, key | -<uint32_t>(key <= cut))
        for i in range(n):
            right = (keys[i] > cut) & (keys[i] < ceiling)
            rows[n_left] = spare[n_right] = rows[i]
            n_left, n_right = n_left + 1 - right, n_right + right
        memcpy(rows + n_left, spare, 4 * n_right)
        split.n_left, split.gain, split.middle = n_left, self.finder.gain, self.finder.middle
        split.direction = self.directions[column.feature] if self.directions else 0
        split.node.feature = column.feature
        split.gap.values = NULL
        split.node.link = MISSING_LEFT * (self.missing_left if has_missing else n_left > n_right)
        if categorical:
            self.write_subset(split, subsets)
        elif self.random:
            split.node.threshold = self.threshold
        elif first_right == column.n_values:
            split.node.threshold = INFINITY
        else:
            split.gap.values, split.gap.low, split.gap.high = &column.values, last_left, first_right
        return 0

    cdef int write_subset(self, Split* split, vector[int32_t]* subsets) except -1 nogil:
        cdef Py_ssize_t i, rank, start = subsets.size(), first = 0, last = self.cut + 1
        if split.node.link & MISSING_LEFT:
            first, last = last, self.best_categories.size()
        subsets.push_back(last - first)
        for i in range(first, last):
            rank = self.best_categories[i].second
            subsets.push_back(<int32_t>value_at(&self.column.values, rank))
        sort(subsets.data() + start + 1, subsets.data() + subsets.size())
        split.node.link |= CATEGORICAL
        split.node.threshold = boxed(start)
        return 0
