"""Many small trees, applied to a vector of rows at a time.

Values become bytes: their bins among the thresholds in use. Each row carries a byte that names
its node; a left child keeps its parent's name. Visiting every split once, parents first, costs
two comparisons a vector of rows, and leaves each row with the name of its leaf.
"""
from libc.math cimport INFINITY
from libcpp.algorithm cimport lower_bound, sort, unique
from libcpp.pair cimport pair

from ..common.simd cimport VECTOR_BYTES, load, splat, store, vec, where_equal, where_less
from .bins cimport MAX_EDGES, bin_column, set_edges
from .nodes cimport CATEGORICAL, FLAG_BITS, MISSING_LEFT, Node, is_leaf, payload_of

cdef enum:
    MAX_LEAVES = 256
    MAX_WIDTH = 16         # values in a leaf; a walk adds only one from a leaf of one class
    COLUMNS_PER_TREE = 2   # binning this many costs about as much as walking one tree


cdef inline vec[uint8_t] take_step(
    const Step* step, vec[uint8_t] bins, vec[uint8_t] names,
) noexcept nogil:
    """A shift of 1 wraps the missing values' bin round to 0, which sends them left."""
    cdef vec[uint8_t] moved = where_less(
        splat(step.cut), bins + splat(step.shift), splat(step.target), names)
    return where_equal(names, splat(step.source), moved, names)


cdef inline vec[uint8_t] take_subset_step(
    const Step* step, vec[uint8_t] bins, vec[uint8_t] names,
) noexcept nogil:
    cdef vec[uint8_t] listed = splat(step.target) if step.shift else names
    cdef vec[uint8_t] moved = names if step.shift else splat(step.target)
    cdef int i
    for i in range(step.subset[0]):
        moved = where_equal(bins, splat(<uint8_t>step.subset[1 + i]), listed, moved)
    return where_equal(names, splat(step.source), moved, names)


cdef inline void find_leaves(
    const Step* step, const Step* end, const uint8_t* bins, uint8_t* leaves,
) noexcept nogil:
    """Four vectors are in flight, to hide a step's latency; named, so that they get registers."""
    cdef vec[uint8_t] a = splat(<uint8_t>0), b = a, c = a, d = a
    cdef const uint8_t* column
    while step < end:
        column = bins + step.column * BLOCK_ROWS
        if step.subset:
            a = take_subset_step(step, load(column), a)
            b = take_subset_step(step, load(column + VECTOR_BYTES), b)
            c = take_subset_step(step, load(column + 2 * VECTOR_BYTES), c)
            d = take_subset_step(step, load(column + 3 * VECTOR_BYTES), d)
        else:
            a = take_step(step, load(column), a)
            b = take_step(step, load(column + VECTOR_BYTES), b)
            c = take_step(step, load(column + 2 * VECTOR_BYTES), c)
            d = take_step(step, load(column + 3 * VECTOR_BYTES), d)
        step += 1
    store(leaves, a)
    store(leaves + VECTOR_BYTES, b)
    store(leaves + 2 * VECTOR_BYTES, c)
    store(leaves + 3 * VECTOR_BYTES, d)


cdef class ShallowTrees:
    cdef int compile(self, const vector[TreeView]& trees, Py_ssize_t width) except -1:
        """Say whether trees with `width` values a leaf fit in bytes, and gain from it."""
        cdef size_t t
        self.width = width
        for t in range(trees.size()):
            if trees[t].n_nodes >= 2 * MAX_LEAVES:
                return False
        return width <= MAX_WIDTH and self.add_trees(trees.data(), trees.size())

    cdef int add_trees(self, const TreeView* trees, size_t n) except -1:
        """Trees share their bins. If a feature has too many thresholds, each half gets its own."""
        cdef vector[pair[int32_t, double]] cuts
        cdef vector[double] values
        cdef vector[int32_t] features
        cdef const Node* node
        cdef const int32_t* codes
        cdef size_t t, i, first = self.edges.size()
        cdef int k
        for t in range(n):
            for i in range(<size_t>trees[t].n_nodes):
                node = trees[t].nodes + i
                if node.link & CATEGORICAL:  # every code up to the last listed is its own bin
                    codes = trees[t].subsets + payload_of(node)
                    for k in range(min(codes[codes[0]], <int32_t>MAX_EDGES) + 1):
                        cuts.push_back(pair[int32_t, double](node.feature, k + 0.5))
                elif not is_leaf(node):
                    cuts.push_back(pair[int32_t, double](node.feature, node.threshold))
        sort(cuts.begin(), cuts.end())
        cuts.erase(unique(cuts.begin(), cuts.end()), cuts.end())
        for i in range(cuts.size()):
            if cuts[i].second < INFINITY:
                values.push_back(cuts[i].second)
            if i + 1 == cuts.size() or cuts[i + 1].first != cuts[i].first:
                if features.size() >= COLUMNS_PER_TREE * n:
                    return False
                if values.size() > MAX_EDGES:
                    self.edges.resize(first)
                    return n > 1 and self.add_trees(trees, n // 2) and self.add_trees(
                        trees + n // 2, n - n // 2)
                features.push_back(cuts[i].first)
                self.edges.resize(first + features.size())
                set_edges(&self.edges.back(), cuts[i].first, values.data(), values.size())
                values.clear()
        for t in range(n):
            self.add_steps(trees[t], features)
        return True

    cdef int add_steps(self, TreeView tree, vector[int32_t]& features) except -1:
        cdef uint8_t names[2 * MAX_LEAVES]
        cdef Py_ssize_t i, k, left, slot, n_names = 1, first = self.values.size()
        cdef Py_ssize_t n_leaves = (tree.n_nodes + 1) // 2
        cdef const Node* node
        cdef double* edges
        cdef Step step
        self.values.resize(first + n_leaves * self.width)
        names[0] = 0
        for i in range(tree.n_nodes):
            node = tree.nodes + i
            if is_leaf(node):
                slot = payload_of(node)
                for k in range(self.width):
                    self.values[first + k * n_leaves + names[i]] = (
                        k == -1 - slot if slot < 0 else tree.values[slot * self.width + k])
                continue
            left = i + (node.link >> FLAG_BITS)
            step.source = names[left] = names[i]
            step.target = names[left + 1] = n_names
            n_names += 1
            step.column = self.edges.size() - (
                features.end() - lower_bound(features.begin(), features.end(), node.feature))
            step.shift, edges = node.link & MISSING_LEFT, self.edges[step.column].fine
            step.cut = lower_bound(edges, edges + MAX_EDGES, node.threshold) - edges + step.shift
            step.subset = tree.subsets + payload_of(node) if node.link & CATEGORICAL else NULL
            self.steps.push_back(step)
        self.ends.push_back(self.steps.size())
        return 0

    cdef void add_block(
        self, Matrix X, Py_ssize_t start, Py_ssize_t n, uint8_t* bins, double* sums,
        Py_ssize_t n_sums,
    ) noexcept nogil:
        """Add the values to lines of `sums`, BLOCK_ROWS long. Trees with too few take turns."""
        cdef uint8_t leaves[BLOCK_ROWS]
        cdef Py_ssize_t t, i, k, first = 0
        cdef const double* values = self.values.data()
        cdef double* line
        for i in range(<Py_ssize_t>self.edges.size()):
            bin_column(X, NULL, start, n, &self.edges[i], bins + i * BLOCK_ROWS)
        for t in range(<Py_ssize_t>self.ends.size()):
            i = 0
            while i < n:
                find_leaves(self.steps.data() + first, self.steps.data() + self.ends[t], bins + i,
                            leaves + i)
                i += 4 * VECTOR_BYTES
            for k in range(self.width):
                line = sums + (t * self.width + k) % n_sums * BLOCK_ROWS
                for i in range(n):
                    line[i] += values[leaves[i]]
                values += self.ends[t] - first + 1
            first = self.ends[t]
