"""Grow exact trees, depth first or best first, with an explicit list of pending nodes.

A forest gives each thread whole trees. A lone tree is cut into pieces by the sizes of its nodes
alone, so it is the same at any thread count.
"""
from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport upper_bound
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..common.buffers cimport address_of, filled, scratch
from ..common.matrix cimport value_at
from ..common.parallel cimport Job, threads_worth
from ..common.random cimport Stream, next_bits, stream_of, uniform
from .criteria cimport ClassCriterion, Criterion
from .nodes cimport CATEGORICAL, FLAG_BITS, Node, between, boxed, leaf_node, payload_of
from .ranking cimport Ranking
from .splitter cimport Gap, Split, Splitter

import numpy as np

from mlcore._kernels.tree.structure import NODE

cdef enum:
    PIECES = 16            # a lone tree is cut into about this many, to keep the threads level
    MIN_PIECE_ROWS = 128   # a smaller subtree does not repay being a task


cdef struct Record:
    Node node
    Gap gap
    int32_t left, n_rows, slot  # left is 0 in a leaf; slot is a leaf's payload
    double weight, impurity


cdef struct Pending:
    Py_ssize_t record, start, n_rows, depth, n_constant
    double lower, upper
    uint64_t seed
    Split split


cdef class Piece:
    """A subtree. Its root is record 0, and stands at `root.record` in the whole tree."""
    cdef Pending root
    cdef vector[Record] records
    cdef vector[double] values
    cdef vector[int32_t] subsets
    cdef vector[Pending] deferred

    cdef list graft(self, Piece piece, Py_ssize_t width):
        """Take a grown piece in, and return the pieces that it left to be grown."""
        cdef Py_ssize_t i, offset = self.records.size() - 1
        cdef Record record
        cdef Piece following
        cdef list pieces = []
        for i in range(<Py_ssize_t>piece.records.size()):
            record = piece.records[i]
            if record.left:
                record.left += offset
                if record.node.link & CATEGORICAL:
                    record.node.threshold = boxed(payload_of(&record.node) + self.subsets.size())
            if record.slot >= 0:
                record.slot += self.values.size() // width
            if i:
                self.records.push_back(record)
            else:
                self.records[piece.root.record] = record
        self.values.insert(self.values.end(), piece.values.begin(), piece.values.end())
        self.subsets.insert(self.subsets.end(), piece.subsets.begin(), piece.subsets.end())
        for i in range(<Py_ssize_t>piece.deferred.size()):
            following = Piece()
            following.root = piece.deferred[i]
            following.root.record += offset
            pieces.append(following)
        return pieces

    cdef tuple arrays(self, Py_ssize_t width, bint all_values):
        cdef Py_ssize_t i, leaf = 0, n = self.records.size()
        nodes, impurity = np.empty(n, NODE), np.empty(n)
        counts, weights = np.empty((n + 1) // 2, np.int32), np.empty((n + 1) // 2)
        values = np.empty((self.values.size() // width, width))
        cdef Node* node = <Node*>address_of(nodes)
        cdef int32_t* leaf_counts = <int32_t*>address_of(counts)
        cdef double* leaf_weights = <double*>address_of(weights)
        cdef double* impurities = <double*>address_of(impurity)
        cdef double* table = <double*>address_of(filled(values, self.values.data()))
        cdef Record* record
        with nogil:
            for i in range(n):
                record = &self.records[i]
                impurities[i] = record.impurity
                if all_values:
                    memcpy(table + i * width, &self.values[record.slot * width], 8 * width)
                if record.left:
                    node[i] = record.node
                    node[i].link |= (record.left - i) << FLAG_BITS
                    if record.gap.values:
                        node[i].threshold = between(value_at(record.gap.values, record.gap.low),
                                                    value_at(record.gap.values, record.gap.high))
                else:
                    node[i] = leaf_node(i if all_values else record.slot)
                    leaf_counts[leaf], leaf_weights[leaf] = record.n_rows, record.weight
                    leaf += 1
        subsets = filled(np.empty(self.subsets.size(), np.int32), self.subsets.data())
        return nodes, values, subsets, impurity, counts, weights


cdef class Grower:
    """One thread's means of growing a piece from rows that `sample` chose."""
    cdef Splitter splitter
    cdef Criterion criterion
    cdef Piece piece
    cdef Py_ssize_t max_depth, max_leaves, min_rows
    cdef double min_weight_fraction, min_decrease, total_weight
    cdef bint all_values, monotonic
    cdef int32_t* rows
    cdef double* weights
    cdef vector[Pending] pending
    cdef list buffers

    def __init__(self, Ranking ranking, settings):
        self.criterion = settings.criterion()
        self.splitter, self.piece = Splitter(ranking, self.criterion, settings), Piece()
        self.max_depth, self.max_leaves = settings.max_depth, settings.max_leaf_nodes
        self.min_rows = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
        self.min_weight_fraction = settings.min_weight_fraction_leaf
        self.min_decrease = settings.min_impurity_decrease
        self.all_values, self.monotonic = settings.all_values, settings.directions is not None
        self.buffers = []
        self.rows = <int32_t*>scratch(self.buffers, 4 * (ranking.n_rows + 1))
        self.weights = <double*>scratch(self.buffers, 8 * ranking.n_rows)

    cdef Pending sample(self, const double* weights, uint64_t seed) noexcept nogil:
        """List the rows that have weight, and return the root."""
        cdef Pending root
        cdef Py_ssize_t row
        memset(&root, 0, sizeof(Pending))
        root.lower, root.upper, root.seed, self.total_weight = -INFINITY, INFINITY, seed, 0
        for row in range(self.splitter.ranking.n_rows):
            self.rows[root.n_rows] = row
            root.n_rows += not weights or weights[row] > 0
            self.total_weight += weights[row] if weights else 1
        self.criterion.row_weights = weights
        self.splitter.finder.min_weight = self.min_weight_fraction * self.total_weight
        return root

    cdef void balance_classes(self) noexcept nogil:
        """Give the classes of each output equal weight in a bootstrap sample."""
        cdef Py_ssize_t i, k, row, n_outputs = self.criterion.n_outputs
        cdef Py_ssize_t n_rows = self.splitter.ranking.n_rows, n_present
        cdef Py_ssize_t n_classes = self.criterion.width // n_outputs
        cdef const int32_t* labels = (<ClassCriterion>self.criterion).labels
        cdef double* totals = (<ClassCriterion>self.criterion).running.data()
        cdef double total
        memset(totals, 0, 8 * self.criterion.width)
        for i in range(n_rows * n_outputs):
            totals[labels[i]] += self.weights[i // n_outputs]
        for k in range(n_outputs):
            total, n_present = 0, 0
            for i in range(k * n_classes, (k + 1) * n_classes):
                total, n_present = total + totals[i], n_present + (totals[i] > 0)
            for row in range(n_rows):
                if self.weights[row]:
                    self.weights[row] *= total / (n_present * totals[labels[row * n_outputs + k]])

    cdef int examine(self, Piece piece, Pending* node) except -1 nogil:
        """Load and record a node. If it should be split, divide its rows and say so."""
        cdef Record* record = &piece.records[node.record]
        self.criterion.load(self.rows + node.start, node.n_rows)
        record.n_rows, record.weight = node.n_rows, self.criterion.weight
        record.impurity = self.criterion.loss / (record.weight * self.criterion.n_outputs)
        if self.all_values:
            self.store_value(piece, node)
        if (self.criterion.pure or node.n_rows < self.min_rows or node.depth >= self.max_depth
                or record.weight < 2 * self.splitter.finder.min_weight):
            return False
        if not self.splitter.find(&node.n_constant, node.lower, node.upper):
            return False
        if self.min_decrease and (self.splitter.finder.gain + self.splitter.finder.tolerance
                                  < self.min_decrease * self.total_weight
                                  * self.criterion.n_outputs):
            return False
        self.splitter.divide(self.rows + node.start, &node.split, &piece.subsets)
        return True

    cdef int store_value(self, Piece piece, const Pending* node) except -1 nogil:
        cdef Py_ssize_t at = piece.values.size(), width = self.criterion.width
        piece.values.resize(at + width)
        piece.records[node.record].slot = at // width
        cdef double* value = &piece.values[at]
        self.criterion.write_value(value)
        if self.monotonic:  # one target, or the shares of two classes
            value[width - 1] = min(max(value[width - 1], node.lower), node.upper)
            if width == 2:
                value[0] = 1 - value[1]
        return 0

    cdef int make_leaf(self, Piece piece, const Pending* node) except -1 nogil:
        """The node must be the loaded one."""
        if self.all_values:
            return 0
        if self.criterion.only_class < 0:
            return self.store_value(piece, node)
        piece.records[node.record].slot = -1 - self.criterion.only_class
        return 0

    cdef int attach(self, Piece piece, const Pending* node, Pending* children) except -1 nogil:
        cdef int side
        cdef Py_ssize_t left = piece.records.size()
        piece.records.resize(left + 2)
        cdef Record* record = &piece.records[node.record]
        record.node, record.gap, record.left = node.split.node, node.split.gap, left
        for side in range(2):
            children[side] = node[0]
            children[side].record, children[side].depth = left + side, node.depth + 1
        children[0].n_rows = node.split.n_left
        children[1].start += node.split.n_left
        children[1].n_rows -= node.split.n_left
        if node.split.direction:
            side = node.split.direction > 0  # the higher one
            children[side].lower = children[1 - side].upper = node.split.middle
        return 0

    cdef int grow(self, Piece piece, Py_ssize_t piece_rows) except -1 nogil:
        """Grow the piece's root. Below a node with over `piece_rows` rows, work may be deferred."""
        cdef Pending root = piece.root
        root.record = root.n_constant = 0
        piece.records.clear()
        piece.values.clear()
        piece.subsets.clear()
        piece.records.resize(1)
        self.pending.clear()
        self.splitter.start(stream_of(root.seed, 0))
        if self.max_leaves:
            return self.grow_best_first(piece, root)
        return self.grow_depth_first(piece, root, piece_rows)

    cdef int grow_depth_first(
        self, Piece piece, Pending node, Py_ssize_t piece_rows,
    ) except -1 nogil:
        cdef Pending children[2]
        cdef int side
        cdef Py_ssize_t n_rows
        self.pending.push_back(node)
        while not self.pending.empty():
            node = self.pending.back()
            self.pending.pop_back()
            if not self.examine(piece, &node):
                self.make_leaf(piece, &node)
                continue
            self.attach(piece, &node, children)
            for side in range(1, -1, -1):
                n_rows = children[side].n_rows
                if node.n_rows > piece_rows and n_rows >= MIN_PIECE_ROWS and (
                        min(n_rows, node.n_rows - n_rows) > piece_rows or n_rows <= piece_rows):
                    children[side].seed = next_bits(&self.splitter.stream)
                    piece.deferred.push_back(children[side])
                else:
                    self.pending.push_back(children[side])
        return 0

    cdef int grow_best_first(self, Piece piece, Pending node) except -1 nogil:
        cdef priority_queue[pair[double, Py_ssize_t]] queue
        cdef Pending children[2]
        cdef Py_ssize_t side, n_children = 1, n_leaves = 1
        children[0] = node
        while True:
            for side in range(n_children):
                children[side].n_constant = 0  # the list of constants suits depth first only
                if self.examine(piece, &children[side]):
                    queue.push(pair[double, Py_ssize_t](
                        children[side].split.gain, -<Py_ssize_t>self.pending.size()))
                    self.pending.push_back(children[side])
                else:
                    self.make_leaf(piece, &children[side])
            if queue.empty():
                return 0
            node = self.pending[-queue.top().second]
            queue.pop()
            if n_leaves < self.max_leaves:
                self.attach(piece, &node, children)
                n_children, n_leaves = 2, n_leaves + 1
            else:
                self.criterion.load(self.rows + node.start, node.n_rows)
                self.make_leaf(piece, &node)
                n_children = 0


cdef void draw_counts(
    uint64_t seed, Py_ssize_t n_draws, double* cumulative, Py_ssize_t n, double* counts,
) noexcept nogil:
    cdef Stream stream = stream_of(seed, 1)
    cdef Py_ssize_t row
    memset(counts, 0, 8 * n)
    for _ in range(n_draws):
        if cumulative:
            row = upper_bound(
                cumulative, cumulative + n - 1, uniform(&stream) * cumulative[n - 1]) - cumulative
        else:
            row = <Py_ssize_t>(uniform(&stream) * n)
        counts[row] += 1


def bootstrap_counts(uint64_t seed, Py_ssize_t n_draws, cumulative_weights, Py_ssize_t n_rows):
    """Return how often the tree with this seed draws each row."""
    counts = np.empty(n_rows)
    draw_counts(seed, n_draws, <double*>address_of(cumulative_weights), n_rows,
                <double*>address_of(counts))
    return counts


cdef class Growth(Job):
    """Grows trees on ranked columns. With `n_draws`, rows are drawn by cumulative `weights`."""
    cdef list growers, results
    cdef vector[PyObject*] workers, pieces
    cdef vector[uint64_t] seeds
    cdef object weights
    cdef double* row_weights
    cdef Py_ssize_t n_rows, n_draws, piece_rows
    cdef bint balanced, cancelled

    def __init__(self, Ranking ranking, settings, weights, int n_threads, Py_ssize_t n_trees=1,
                 Py_ssize_t n_draws=0, bint balanced=False):
        cdef Grower grower
        self.n_rows, self.n_draws, self.balanced = ranking.n_rows, n_draws, balanced
        self.weights, self.row_weights = weights, <double*>address_of(weights)
        n_threads = threads_worth(20.0 * n_trees * self.n_rows * settings.max_features, n_threads)
        self.growers = [Grower(ranking, settings) for _ in range(n_threads)]
        for grower in self.growers:
            grower.splitter.cancelled = &self.cancelled
            self.workers.push_back(<PyObject*>grower)

    def forest(self, seeds):
        """Return the arrays of one tree for each seed."""
        self.seeds, self.results = seeds, [None] * len(seeds)
        self.launch(len(seeds), len(self.growers))
        return self.results

    def tree(self, uint64_t seed):
        """Return the arrays of one tree, on which all the threads work."""
        cdef Piece piece = Piece(), whole = Piece()
        cdef Grower grower, first = self.growers[0]
        for grower in self.growers:
            piece.root = grower.sample(self.row_weights, seed)
            grower.rows = first.rows
        self.piece_rows = max(piece.root.n_rows // PIECES, 2 * MIN_PIECE_ROWS)
        whole.records.resize(1)
        cdef list grown, pieces = [piece]
        while pieces:
            self.pieces.clear()
            for piece in pieces:
                self.pieces.push_back(<PyObject*>piece)
            self.launch(len(pieces), len(self.growers))
            grown, pieces = pieces, []
            for piece in grown:
                pieces += whole.graft(piece, first.criterion.width)
        return whole.arrays(first.criterion.width, first.all_values)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        if self.piece_rows:
            return (<Grower>self.workers[thread]).grow(<Piece>self.pieces[task], self.piece_rows)
        return self.grow_whole(<Grower>self.workers[thread], task)

    cdef int grow_whole(self, Grower grower, Py_ssize_t tree) except -1 nogil:
        cdef const double* weights = self.row_weights
        if self.n_draws:
            draw_counts(self.seeds[tree], self.n_draws, self.row_weights, self.n_rows,
                        grower.weights)
            weights = grower.weights
            if self.balanced:
                grower.balance_classes()
        grower.piece.root = grower.sample(weights, self.seeds[tree])
        grower.grow(grower.piece, self.n_rows)
        return self.collect(grower, tree)

    cdef int collect(self, Grower grower, Py_ssize_t tree) except -1 with gil:
        self.results[tree] = grower.piece.arrays(grower.criterion.width, grower.all_values)
        return 0
