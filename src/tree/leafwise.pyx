"""Grow one boosting tree, always splitting the leaf that gains most, and add it to the scores.

The rows are cut into a shard for each thread, and a row never leaves its shard. A split takes two
steps: each shard divides its rows and sums the smaller child's; then each chunk of lanes merges the
shards' histograms, derives the larger child's, and searches both. A small child is summed by the
chunks instead, which spares the merge. The sums are integers, so the shards leave no trace in the
result.
"""
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset
from libcpp.queue cimport priority_queue

from ..common.buffers cimport address_of, filled, scratch
from ..common.random cimport below
from ..common.simd cimport add_pair
from .bins cimport MISSING_BIN
from .histogram cimport (
    AHEAD, GROUP, LINE, add_rows, count_of, hessian_of, minus, newton_step, order_categories,
    scan_bins,
)
from .nodes cimport CATEGORICAL, FLAG_BITS, MISSING_LEFT, boxed, is_leaf, leaf_node
from .quantile cimport weighted_quantile

import numpy as np

from mlcore._kernels.tree.structure import NODE

cdef enum:
    BRIEF_CYCLES = 1_000_000    # a longer step also looks for Ctrl-C
    THREADED_CYCLES = 8_000     # a step with less work than this does not repay a parallel region
    HISTOGRAM_BYTES = 1 << 27   # kept for pending leaves; beyond it both children are summed
    SMALL_ROWS = 5000           # up to which each chunk of lanes sums a branch for itself
    NONE = -1

# A gain below this share of the node's own score is rounding.
cdef double NEGLIGIBLE = 1e-12


cdef inline double score_of(const Branch* branch, const Limits* limits) noexcept nogil:
    cdef double gradient = branch.sums.gradient * limits.scale.from_gradient
    return -branch.value * (2 * gradient + (hessian_of(branch.sums, limits) + limits.l2)
                            * branch.value)


cdef class LeafwiseGrower(Job):
    def __init__(self, Binned table, settings, y, weights, int n_shards):
        cdef Py_ssize_t n = table.n_rows
        self.table, self.n_shards, self.buffers = table, n_shards, [settings, y, weights]
        self.y, self.weights = <double*>address_of(y), <double*>address_of(weights)
        self.limits.l2, self.limits.min_hessian = settings.l2, settings.min_hessian
        self.limits.min_rows, self.max_features = settings.min_samples_leaf, settings.max_features
        self.max_leaves, self.max_depth = settings.max_leaf_nodes, settings.max_depth
        self.learning_rate, self.quantile = settings.learning_rate, settings.quantile
        self.is_categorical = <uint8_t*>address_of(settings.is_categorical)
        self.directions = <int8_t*>address_of(settings.directions)
        if settings.interactions is not None:
            members, starts = settings.interactions
            self.interactions, self.n_interactions = <int32_t*>address_of(members), len(starts) - 1
            self.interaction_starts = <int32_t*>address_of(starts)
        self.rows = <int32_t*>scratch(self.buffers, 4 * (n + AHEAD))
        self.spare_rows = <int32_t*>scratch(self.buffers, 4 * n)
        if self.quantile:
            self.residuals = <pair[double, double]*>scratch(self.buffers, 16 * n)
        self.max_histograms = HISTOGRAM_BYTES // (sizeof(Sums) * LINE * (table.lanes.size() + 1))
        for _ in range(1, n_shards):
            self.shard_histograms.push_back(self.take_histogram())
        self.allowed.assign(2 * table.edges.size(), True)
        self.choices.resize(2 * n_shards)
        self.shard_totals.resize(n_shards)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        if self.phase == DIVIDE:
            if self.dividing != NONE:
                self.divide_shard(task)
            if self.building != NONE and not self.by_lanes:
                self.build_shard(task)
        elif self.phase == SEARCH:
            self.search_chunk(task)
        elif self.phase == REFIT:
            self.refit_leaf(task)
        else:
            self.update_shard(task)
        return 0

    cdef int perform(self, Phase phase, Py_ssize_t n_tasks, double cycles) except -1 nogil:
        cdef Py_ssize_t task
        self.phase, self.threaded = phase, self.n_shards > 1 and cycles > THREADED_CYCLES
        if self.threaded and phase != REFIT and cycles < BRIEF_CYCLES:
            return self.share(n_tasks)
        if self.threaded:
            with gil:
                return self.launch(n_tasks, self.n_shards)
        for task in range(n_tasks):
            self.run(task, 0)
        return 0

    cdef Sums* take_histogram(self) except NULL nogil:
        cdef Sums* histogram
        if self.free_histograms.empty():
            self.n_histograms += 1
            with gil:
                return <Sums*>scratch(self.buffers, sizeof(Sums) * LINE * self.table.lanes.size())
        histogram = self.free_histograms.back()
        self.free_histograms.pop_back()
        return histogram

    cdef int release_histogram(self, Branch* branch) except -1 nogil:
        if branch.histogram:
            self.free_histograms.push_back(branch.histogram)
            branch.histogram = NULL
        return 0

    cdef int grow(self, const float* derivatives, double* raw, Stream stream) except -1 nogil:
        """`limits.scale` must suit the derivatives."""
        cdef priority_queue[pair[double, Py_ssize_t]] queue
        cdef Py_ssize_t i, n_seen = 0, n_leaves = 1, n = self.table.n_rows
        self.derivatives, self.raw, self.stream = derivatives, raw, stream
        self.subsets.clear()
        self.nodes.assign(1, leaf_node(0))
        self.branches.clear()
        self.branches.resize(1)
        self.spans.resize(self.n_shards)
        for i in range(self.n_shards):
            self.spans[i].start = n * i // self.n_shards
            self.spans[i].n = n * (i + 1) // self.n_shards - self.spans[i].start
        cdef Branch* root = &self.branches[0]
        root.bounds.lower, root.bounds.upper, root.parent = -INFINITY, INFINITY, NONE
        root.sums.packed, root.searched = n, True
        self.build(NONE, 0)
        root.sums.packed = 0
        for i in range(self.n_shards):
            add_pair(<long long*>&root.sums, <long long*>&self.shard_totals[i])
        root.value = newton_step(root.sums, &self.limits, root.bounds)
        self.search(0, 1, NONE)
        while n_leaves < self.max_leaves:
            for i in range(n_seen, <Py_ssize_t>self.branches.size()):
                if self.branches[i].searched:
                    queue.push(pair[double, Py_ssize_t](self.branches[i].choice.cut.gain, -i))
            if queue.empty():
                break
            i, n_seen, n_leaves = -queue.top().second, self.branches.size(), n_leaves + 1
            queue.pop()
            self.split(i, n_leaves == self.max_leaves)
        return self.finish()

    cdef int build(self, Py_ssize_t dividing, Py_ssize_t building) except -1 nogil:
        """Divide one branch's rows and sum another's histogram; either may be NONE."""
        cdef double cycles = 0
        cdef Py_ssize_t n_rows
        self.dividing, self.building = dividing, building
        if dividing != NONE:
            cycles = 3.0 * count_of(self.branches[dividing].sums, &self.limits)
        if building != NONE:
            self.branches[building].histogram = self.take_histogram()
            n_rows = count_of(self.branches[building].sums, &self.limits)
            self.by_lanes = building and n_rows < SMALL_ROWS
            # A second thread has a histogram of its own to clear and merge.
            cycles += 0 if self.by_lanes else (4.0 + self.table.lanes.size()) * (n_rows - LINE)
        self.perform(DIVIDE, self.n_shards, cycles)
        self.merging = self.threaded and not self.by_lanes
        return 0

    cdef void divide_shard(self, Py_ssize_t shard) noexcept nogil:
        cdef Span span = self.spans[self.dividing * self.n_shards + shard]
        cdef const uint8_t* bins = self.table.columns + self.table.n_rows * (
            self.nodes[self.dividing].feature)
        cdef const uint8_t* goes_right = self.goes_right
        cdef int32_t* rows = self.rows + span.start
        cdef int32_t* spare = self.spare_rows + span.start
        cdef Py_ssize_t i, n_right = 0
        cdef int32_t row
        for i in range(span.n):
            row = rows[i]
            rows[i - n_right] = spare[n_right] = row
            n_right += goes_right[bins[row]]
        memcpy(rows + span.n - n_right, spare, 4 * n_right)
        cdef Span* left = &self.spans[(self.branches.size() - 2) * self.n_shards + shard]
        left.start, left.n = span.start, span.n - n_right
        left[self.n_shards].start, left[self.n_shards].n = span.start + left.n, n_right

    cdef void build_shard(self, Py_ssize_t shard) noexcept nogil:
        cdef Span span = self.spans[self.building * self.n_shards + shard]
        cdef Sums* histogram = self.branches[self.building].histogram
        cdef Py_ssize_t i, n_lanes = self.table.lanes.size()
        cdef int32_t* rows = self.rows
        if self.building == 0:
            for i in range(span.start, span.start + span.n):
                rows[i] = i
        if self.threaded and shard:
            histogram = self.shard_histograms[shard - 1]
        if self.threaded or not shard:
            self.clear(histogram, 0, n_lanes)
        memset(&self.shard_totals[shard], 0, sizeof(Sums))
        add_rows(histogram, self.table.codes, n_lanes, n_lanes, self.derivatives, rows + span.start,
                 span.n, self.limits.scale,
                 <Sums*>NULL if self.building else &self.shard_totals[shard])

    cdef void clear(self, Sums* histogram, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(first, stop):
            memset(histogram + lane * LINE, 0, sizeof(Sums) * self.table.lanes[lane].n_codes)

    cdef void build_lanes(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef const Span* spans = &self.spans[self.building * self.n_shards]
        cdef Sums* histogram = self.branches[self.building].histogram
        cdef Py_ssize_t shard
        self.clear(histogram, first, stop)
        for shard in range(self.n_shards):
            add_rows(histogram + first * LINE, self.table.codes + first, self.table.lanes.size(),
                     stop - first, self.derivatives, self.rows + spans[shard].start, spans[shard].n,
                     self.limits.scale, NULL)

    cdef int search(self, Py_ssize_t first, Py_ssize_t n, Py_ssize_t deriving) except -1 nogil:
        """Merge the histogram just built, subtract it from `deriving`'s, and search n branches."""
        cdef Py_ssize_t i, chunk, n_codes = 0
        cdef Branch* branch
        cdef Choice* choice
        for i in range(n):
            if self.branches[first + i].searched:
                self.choose_features(first + i, &self.allowed[i * self.table.edges.size()])
        for i in range(<Py_ssize_t>self.table.lanes.size()):
            n_codes += self.table.lanes[i].n_codes + 8 * self.table.members[i].size()
        self.first_child, self.n_children, self.deriving = first, n, deriving
        self.perform(SEARCH, self.n_shards, 5.0 * n_codes + self.by_lanes * self.table.lanes.size()
                     * count_of(self.branches[self.building].sums, &self.limits))
        for i in range(n):
            branch, choice = &self.branches[first + i], &self.choices[i]
            for chunk in range(1, self.n_shards):
                if self.choices[2 * chunk + i].cut.gain > choice.cut.gain:
                    choice = &self.choices[2 * chunk + i]
            branch.choice, branch.searched = choice[0], choice.cut.feature != NONE
            branch.choice.cut.gain -= score_of(branch, &self.limits)
            if not branch.searched or self.n_histograms - self.n_shards - (
                    <Py_ssize_t>self.free_histograms.size()) > self.max_histograms:
                self.release_histogram(branch)
        return 0

    cdef void choose_features(self, Py_ssize_t index, uint8_t* allowed) noexcept nogil:
        """Allow the groups that hold every feature on the path, then a random part of them."""
        cdef Py_ssize_t i, group, n_found, n_path = 0, n_features = self.table.edges.size()
        cdef uint8_t on_path = 2
        if not self.interactions and self.max_features == n_features:
            return
        memset(allowed, not self.interactions, n_features)
        index = self.branches[index].parent if self.interactions else NONE
        while index != NONE:
            n_path += not allowed[self.nodes[index].feature]
            allowed[self.nodes[index].feature], index = on_path, self.branches[index].parent
        for group in range(self.n_interactions):
            n_found = 0
            for i in range(self.interaction_starts[group], self.interaction_starts[group + 1]):
                n_found += allowed[self.interactions[i]] >= on_path
            if n_found == n_path:
                for i in range(self.interaction_starts[group], self.interaction_starts[group + 1]):
                    allowed[self.interactions[i]] |= 1
        n_found = 0
        for i in range(n_features):
            n_found += allowed[i] > 0
        cdef Py_ssize_t wanted = (n_found * self.max_features + n_features - 1) // n_features
        for i in range(n_features):
            if allowed[i]:
                allowed[i] = below(&self.stream, n_found) < wanted
                wanted, n_found = wanted - allowed[i], n_found - 1

    cdef void search_chunk(self, Py_ssize_t chunk) noexcept nogil:
        cdef Py_ssize_t i, j, lane, n, n_lanes = self.table.lanes.size()
        cdef Py_ssize_t first = n_lanes * chunk // self.n_shards
        cdef Py_ssize_t stop = n_lanes * (chunk + 1) // self.n_shards
        cdef Choice* best = &self.choices[2 * chunk]
        cdef const Branch* branch
        cdef long long* own
        cdef long long* other
        cdef Feature feature
        for i in range(self.n_children):
            best[i].cut.feature = NONE
            best[i].cut.gain = score_of(&self.branches[self.first_child + i], &self.limits)
            best[i].cut.gain += NEGLIGIBLE * abs(best[i].cut.gain)
        for lane in range(first, stop):
            if self.by_lanes and (lane - first) % GROUP == 0:  # searched while still in the cache
                self.build_lanes(lane, min(stop, lane + GROUP))
            own = <long long*>(self.branches[self.building].histogram + lane * LINE)
            n = 2 * self.table.lanes[lane].n_codes
            for j in range(self.n_shards - 1 if self.merging else 0):
                other = <long long*>(self.shard_histograms[j] + lane * LINE)
                for i in range(n):
                    own[i] += other[i]
            if self.deriving != NONE:
                other = <long long*>(self.branches[self.deriving].histogram + lane * LINE)
                for i in range(n):
                    other[i] -= own[i]
            for i in range(self.n_children):
                branch = &self.branches[self.first_child + i]
                for j in range(<Py_ssize_t>self.table.members[lane].size() * branch.searched):
                    feature = self.table.members[lane][j]
                    if self.allowed[i * self.table.edges.size() + feature.index]:
                        self.search_feature(branch, lane, feature, best + i)

    cdef void search_feature(
        self, const Branch* branch, Py_ssize_t lane, Feature feature, Choice* best,
    ) noexcept nogil:
        cdef const Sums* bins = branch.histogram + lane * LINE + feature.offset
        cdef int direction = self.directions[feature.index] if self.directions else 0
        cdef int missing_left, n = feature.n_bins
        cdef Sums ordered[LINE]
        cdef uint8_t categories[256]
        cdef Sums nothing = minus(branch.sums, branch.sums), missing = nothing
        if self.table.lanes[lane].n_codes > MISSING_BIN:
            missing = bins[MISSING_BIN]
        cdef bint has_missing = missing.packed != 0
        cdef bint categorical = self.is_categorical and self.is_categorical[feature.index]
        if categorical:
            n = order_categories(bins, n, missing, branch.sums, ordered, categories)
            bins, missing = ordered, nothing
        for missing_left in range(2 if missing.packed else 1):
            if scan_bins(bins, n, nothing if missing_left else missing, branch.sums,
                         &self.limits, branch.bounds, direction, &best.cut):
                best.cut.feature, best.cut.missing_left = feature.index, missing_left
                best.cut.has_missing, best.n_categories = has_missing, n if categorical else 0
                memcpy(best.categories, categories, best.n_categories)

    cdef int split(self, Py_ssize_t index, bint last) except -1 nogil:
        cdef Py_ssize_t side, left = self.branches.size()
        self.write_split(index)
        self.branches.resize(left + 2)
        self.nodes.resize(left + 2, leaf_node(0))
        self.spans.resize((left + 2) * self.n_shards)
        cdef Branch* parent = &self.branches[index]
        cdef Branch* children = &self.branches[left]
        children[1].sums = parent.choice.cut.right
        children[0].sums = minus(parent.sums, children[1].sums)
        for side in range(2):
            children[side].parent, children[side].depth = index, parent.depth + 1
            children[side].bounds = parent.bounds
            children[side].value = newton_step(children[side].sums, &self.limits, parent.bounds)
            children[side].searched = not last and parent.depth + 1 < self.max_depth and (
                count_of(children[side].sums, &self.limits) >= 2 * self.limits.min_rows)
        if self.directions and self.directions[parent.choice.cut.feature]:
            side = self.directions[parent.choice.cut.feature] > 0  # the higher one
            children[side].bounds.lower = children[1 - side].bounds.upper = (
                children[0].value + children[1].value) / 2
        if not (children[0].searched or children[1].searched):
            self.release_histogram(parent)
            return self.build(index, NONE)
        side = count_of(children[1].sums, &self.limits) < count_of(children[0].sums, &self.limits)
        self.build(index, left + side)
        if parent.histogram:
            children[1 - side].histogram = parent.histogram
            parent.histogram = NULL
            return self.search(left, 2, left + 1 - side)
        self.search(left + side, 1, NONE)
        self.build(NONE, left + 1 - side)
        return self.search(left + 1 - side, 1, NONE)

    cdef int write_split(self, Py_ssize_t index) except -1 nogil:
        """Fill in the node and `goes_right`. If the node saw no gaps, they join its larger side."""
        cdef const Choice* choice = &self.branches[index].choice
        cdef Node* node = &self.nodes[index]
        cdef Py_ssize_t b, start = self.subsets.size(), last_left = choice.cut.last_left
        cdef bint missing_left = choice.cut.missing_left
        if not choice.cut.has_missing:
            missing_left = 2 * count_of(choice.cut.right, &self.limits) < count_of(
                self.branches[index].sums, &self.limits)
        node.feature, node.link = choice.cut.feature, (self.branches.size() - index) << FLAG_BITS
        if choice.n_categories:
            for b in range(last_left + 1):
                missing_left |= choice.categories[b] == MISSING_BIN
            memset(self.goes_right, not missing_left, 256)
            for b in range(choice.n_categories):
                self.goes_right[choice.categories[b]] = b > last_left
            self.subsets.push_back(0)
            for b in range(MISSING_BIN):
                if self.goes_right[b] == missing_left:
                    self.subsets.push_back(b)
                    self.subsets[start] += 1
            node.threshold, node.link = boxed(start), node.link | CATEGORICAL
        else:
            for b in range(256):
                self.goes_right[b] = b > last_left
            self.goes_right[MISSING_BIN] = not missing_left
            node.threshold = self.table.edges[node.feature].fine[last_left]
        node.link |= MISSING_LEFT * missing_left
        return 0

    cdef int finish(self) except -1 nogil:
        cdef Py_ssize_t i
        self.leaves.clear()
        self.values.clear()
        for i in range(<Py_ssize_t>self.nodes.size()):
            self.release_histogram(&self.branches[i])
            if is_leaf(&self.nodes[i]):
                self.nodes[i] = leaf_node(self.leaves.size())
                self.leaves.push_back(i)
                self.values.push_back(self.learning_rate * self.branches[i].value)
        if self.quantile:
            self.perform(REFIT, self.leaves.size(), 30.0 * self.table.n_rows)
        return self.perform(UPDATE, self.n_shards, 2.0 * self.table.n_rows)

    cdef void refit_leaf(self, Py_ssize_t leaf) noexcept nogil:
        """A loss without curvature takes the quantile of the leaf's residuals for its value."""
        cdef const Span* spans = &self.spans[self.leaves[leaf] * self.n_shards]
        cdef pair[double, double]* residuals = self.residuals
        cdef Py_ssize_t i, shard, n = 0
        for shard in range(self.n_shards):  # past the rows of the leaves to the left
            residuals += spans[shard].start - self.spans[shard].start
        for shard in range(self.n_shards):
            for i in range(spans[shard].start, spans[shard].start + spans[shard].n):
                residuals[n].first = self.y[self.rows[i]] - self.raw[self.rows[i]]
                residuals[n].second = self.weights[self.rows[i]] if self.weights else 1
                n += 1
        cdef Bounds bounds = self.branches[self.leaves[leaf]].bounds
        self.values[leaf] = self.learning_rate * min(
            max(weighted_quantile(residuals, n, self.quantile), bounds.lower), bounds.upper)

    cdef void update_shard(self, Py_ssize_t shard) noexcept nogil:
        cdef Py_ssize_t i, leaf
        cdef Span span
        cdef double value
        cdef double* raw = self.raw
        cdef const int32_t* rows = self.rows
        for leaf in range(<Py_ssize_t>self.leaves.size()):
            span, value = self.spans[self.leaves[leaf] * self.n_shards + shard], self.values[leaf]
            for i in range(span.start, span.start + span.n):
                raw[rows[i]] += value

    cdef tuple arrays(self):
        return (filled(np.empty(self.nodes.size(), NODE), self.nodes.data()),
                filled(np.empty((self.values.size(), 1)), self.values.data()),
                filled(np.empty(self.subsets.size(), np.int32), self.subsets.data()))
