"""Send rows down trees, and add up what their leaves hold, always in the order of the trees.

A walk is a row in a tree. Many walks take a step in turn, without branches, so that their cache
misses overlap, and finished ones are dropped every few steps. A batch takes one tree at a time,
which then stays in the cache; a single row takes many trees at a time.
"""
from cython cimport floating
from libc.math cimport exp
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport calloc, free
from libcpp.vector cimport vector

from ..common.buffers cimport address_of
from ..common.matrix cimport Compressed, Matrix, compressed_of, matrix_of, row_of, value_at
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport prefetch
from .nodes cimport FLAG_BITS, Node, TreeView, child_for, is_leaf, payload_of
from .shallow cimport BLOCK_ROWS, ShallowTrees
from .sieve cimport LeafSieve

import numpy as np

from mlcore._kernels.tree.structure import NODE

cdef object empty = np.empty, contiguous = np.ascontiguousarray, ndarray = np.ndarray
cdef object INTP = np.dtype(np.intp)

cdef enum:
    STEPS = 4             # between two looks for finished walks
    MAX_WALKS = 128       # in step: enough to hide a miss, and their rows fit the first cache
    SHALLOW_ROWS = 24     # from this many rows on, vectors of bytes beat walks
    WALKS = 2             # of rows through a tree, that cost what turning a node into bytes does
    CACHE_BYTES = 1 << 19  # of rows and sums in a task, unless the trees are larger still
    TASK_WALKS = 1 << 22  # keeps a task short enough for Ctrl-C

cpdef enum Output:
    SUMS, EXPONENTIAL, PROBABILITIES, CLASS, LEAVES


cdef struct Walk:
    const Node* node
    const void* row
    const int32_t* subsets
    Py_ssize_t index


cdef void finish_walks(
    Walk* walks, Py_ssize_t n, bint plain, const Node** leaves, floating _precision,
) noexcept nogil:
    """`plain` promises that no value is missing and no split is categorical."""
    cdef const Node* node
    cdef Py_ssize_t i, n_active
    cdef Walk walk
    while n:
        for _ in range(STEPS):
            if plain:
                for i in range(n):
                    node = walks[i].node
                    node += (node.link >> FLAG_BITS) + (
                        (<floating*>walks[i].row)[node.feature] > node.threshold)
                    walks[i].node = node
                    prefetch(node)
            else:
                for i in range(n):
                    node = walks[i].node
                    node = child_for(
                        node, (<floating*>walks[i].row)[node.feature], walks[i].subsets)
                    walks[i].node = node
                    prefetch(node)
        n_active = 0
        for i in range(n):
            walk = walks[i]
            walks[n_active], leaves[walk.index] = walk, walk.node
            n_active += not is_leaf(walk.node)
        n = n_active


cdef bint has_missing(const floating* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef int found = 0
    for i in range(n):
        found |= x[i] != x[i]
    return found


cdef class Predictor:
    """Computes (baseline + the sum of the leaves' values) / divisor.

    Each tree starts with its nodes, values and subsets. If a leaf has fewer values than the
    baseline, the trees take turns over its columns. `logits` says how sums become probabilities.
    """
    cdef vector[TreeView] trees
    cdef vector[double] baseline
    cdef Py_ssize_t width, tree_bytes
    cdef double divisor
    cdef bint logits, categorical, tried_shallow, tried_sieve
    cdef ShallowTrees shallow
    cdef LeafSieve sieve
    cdef size_t n_walked
    cdef list arrays

    def __init__(self, trees, baseline, double divisor=1, bint logits=False):
        cdef TreeView view
        self.arrays, self.baseline = [], baseline
        self.divisor, self.logits, self.width = divisor, logits, 1
        for tree in trees:  # a loaded tree may have another byte order
            nodes, values = contiguous(tree[0], NODE), contiguous(tree[1], np.float64)
            subsets = contiguous(tree[2], np.int32)
            self.arrays.append((nodes, values, subsets))
            view.nodes, view.n_nodes = <Node*>address_of(nodes), len(nodes)
            view.values, view.subsets = <double*>address_of(values), <int32_t*>address_of(subsets)
            self.trees.push_back(view)
            self.width = values.shape[1]
            self.categorical |= len(subsets) > 0
            self.tree_bytes = max(self.tree_bytes, view.n_nodes * <Py_ssize_t>sizeof(Node))

    cdef int prepare(self, Py_ssize_t n_rows) except -1:
        """Make the quicker forms of small trees, once walking has cost what making them will."""
        cdef ShallowTrees shallow
        cdef LeafSieve sieve
        self.n_walked += n_rows
        if not self.tried_shallow and self.n_walked * sizeof(Node) > WALKS * self.tree_bytes:
            shallow, self.tried_shallow = ShallowTrees(), True
            self.shallow = shallow if shallow.compile(self.trees, self.width) else None
        if self.shallow is not None and n_rows < SHALLOW_ROWS and not self.tried_sieve:
            sieve, self.tried_sieve = LeafSieve(), True
            self.sieve = sieve if sieve.compile(self.shallow) else None
        return 0

    cpdef Py_ssize_t n_results(self, Output output) except -1:
        """Return how many numbers a row gets."""
        if output == CLASS or output == LEAVES:
            return 1 if output == CLASS else self.trees.size()
        return max(<Py_ssize_t>self.baseline.size(), 2 * (self.logits and output == PROBABILITIES))

    def predict(self, X, Output output, int n_threads=1):
        """Return a line for each row of X, which must have the columns that the trees use."""
        cdef Prediction job = Prediction.__new__(Prediction)
        cdef Py_ssize_t n_rows, n_trees = self.trees.size(), n_sums = self.baseline.size()
        job.model, job.output, job.sparse = self, output, not isinstance(X, ndarray)
        if job.sparse:
            job.compressed = compressed_of(X)
            job.X.n_rows, job.X.n_columns = X.shape
        else:
            job.X = matrix_of(X)
        n_rows = job.X.n_rows
        if output == CLASS:
            result = empty(n_rows, INTP)
        else:
            result = empty((n_rows, self.n_results(output)), INTP if output == LEAVES else None)
        job.out = address_of(result)
        n_threads = threads_worth(20.0 * n_rows * (n_trees + 1), n_threads)
        if output != LEAVES and not job.sparse:
            self.prepare(n_rows)
            job.shallow, job.sieve = self.shallow if n_rows >= SHALLOW_ROWS else None, self.sieve
        if job.shallow is not None:
            job.task_rows = BLOCK_ROWS
        else:
            job.task_rows = max(<Py_ssize_t>CACHE_BYTES, 2 * self.tree_bytes) // (
                8 * n_sums + (8 if job.sparse else (4 if job.X.single else 8) * job.X.n_columns))
            job.task_rows = max(64, min(job.task_rows, TASK_WALKS // (n_trees + 1)))
            job.task_rows = ceil_div(n_rows, round_up(ceil_div(n_rows, job.task_rows), n_threads))
        job.launch(ceil_div(n_rows, job.task_rows), n_threads)
        return result


cdef class Prediction(Job):
    cdef Predictor model
    cdef ShallowTrees shallow
    cdef LeafSieve sieve
    cdef Matrix X
    cdef Compressed compressed
    cdef bint sparse
    cdef Output output
    cdef void* out
    cdef Py_ssize_t task_rows

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, k, start = task * self.task_rows, n_sums = self.model.baseline.size()
        cdef Py_ssize_t n = min(self.task_rows, self.X.n_rows - start)
        cdef Py_ssize_t row_step = n_sums, step = 1
        cdef vector[double] sums
        cdef vector[uint8_t] bins
        if self.shallow is not None:
            row_step, step = 1, BLOCK_ROWS
        sums.resize(self.task_rows * n_sums)
        for i in range(n):
            for k in range(n_sums):
                sums[i * row_step + k * step] = self.model.baseline[k]
        if self.shallow is not None:
            bins.resize(self.shallow.edges.size() * BLOCK_ROWS)
            self.shallow.add_block(self.X, start, n, bins.data(), sums.data(), n_sums)
        elif self.sieve is not None:
            for i in range(n):
                self.sieve.add_row(self.X, start + i, &sums[i * n_sums], n_sums)
        elif self.sparse:
            self.walk_sparse(start, n, sums.data())
        else:
            self.walk(row_of(&self.X, start), start, n, self.is_plain(start, n), sums.data())
        if self.output != LEAVES:
            for i in range(n):
                self.write(start + i, &sums[i * row_step], step)
        return 0

    cdef bint is_plain(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t n_values = n * self.X.n_columns
        if self.model.categorical or self.X.n_columns > 32 * <Py_ssize_t>self.model.trees.size():
            return False  # looking would cost more than it could save
        if self.X.single:
            return not has_missing(<float*>row_of(&self.X, start), n_values)
        return not has_missing(<double*>row_of(&self.X, start), n_values)

    cdef void walk(
        self, const void* rows, Py_ssize_t start, Py_ssize_t n, bint plain, double* sums,
    ) noexcept nogil:
        """Take n dense rows through every tree, in tiles of up to MAX_WALKS walks."""
        cdef Walk walks[MAX_WALKS]
        cdef const Node* leaves[MAX_WALKS]
        cdef const TreeView* trees = self.model.trees.data()
        cdef Py_ssize_t row_bytes = self.X.n_columns * (4 if self.X.single else 8)
        cdef Py_ssize_t t, i, row, n_walks, n_rows, end, tree = 0
        while tree < <Py_ssize_t>self.model.trees.size():
            end, row = min(tree + max(1, MAX_WALKS // n), <Py_ssize_t>self.model.trees.size()), 0
            while row < n:
                n_rows, n_walks = min(<Py_ssize_t>MAX_WALKS, n - row), 0
                for t in range(tree, end):
                    for i in range(row, row + n_rows):
                        walks[n_walks].node, walks[n_walks].index = trees[t].nodes, n_walks
                        walks[n_walks].row = <char*>rows + i * row_bytes
                        walks[n_walks].subsets = trees[t].subsets
                        n_walks += 1
                if self.X.single:
                    finish_walks[float](walks, n_walks, plain, leaves, 0)
                else:
                    finish_walks[double](walks, n_walks, plain, leaves, 0)
                for t in range(tree, end):
                    self.collect(t, leaves + (t - tree) * n_rows, start + row, n_rows,
                                 sums + row * self.model.baseline.size())
                row += n_rows
            tree = end

    cdef inline void collect(
        self, Py_ssize_t t, const Node** leaves, Py_ssize_t start, Py_ssize_t n, double* sums,
    ) noexcept nogil:
        cdef const TreeView* tree = &self.model.trees[t]
        cdef Py_ssize_t i, k, slot, width = self.model.width, n_sums = self.model.baseline.size()
        if self.output == LEAVES:
            for i in range(n):
                (<Py_ssize_t*>self.out)[(start + i) * self.model.trees.size() + t] = (
                    leaves[i] - tree.nodes)
            return
        if width < n_sums:
            sums += <unsigned>t % <unsigned>n_sums
        for i in range(n):
            slot = payload_of(leaves[i])
            if slot < 0:
                sums[i * n_sums - 1 - slot] += 1
            elif width == 1:
                sums[i * n_sums] += tree.values[slot]
            else:
                for k in range(width):
                    sums[i * n_sums + k] += tree.values[slot * width + k]

    cdef int walk_sparse(self, Py_ssize_t start, Py_ssize_t n, double* sums) except -1 nogil:
        """Spread a few rows at a time over zeros, and wipe them afterwards."""
        cdef const Compressed* X = &self.compressed
        cdef Py_ssize_t i, at, n_rows, width = self.X.n_columns, done = 0
        cdef Py_ssize_t batch = min(n, max(1, CACHE_BYTES // (8 * width)))
        cdef double* dense = <double*>calloc(batch * width, 8)
        cdef double x
        cdef bint plain
        if not dense:
            raise MemoryError
        while done < n:
            n_rows, plain = min(batch, n - done), not self.model.categorical
            for i in range(n_rows):
                for at in range(X.starts[start + done + i], X.starts[start + done + i + 1]):
                    x = dense[i * width + X.indices[at]] = value_at(&X.values, at)
                    plain &= x == x
            self.walk(dense, start + done, n_rows, plain, sums + done * self.model.baseline.size())
            for i in range(n_rows):
                for at in range(X.starts[start + done + i], X.starts[start + done + i + 1]):
                    dense[i * width + X.indices[at]] = 0
            done += n_rows
        free(dense)
        return 0

    cdef inline void write(self, Py_ssize_t row, double* sums, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t k, best = 0, n = self.model.baseline.size()
        cdef double* out = <double*>self.out + row * n
        cdef double odds, total = 0
        if self.model.divisor != 1:
            for k in range(n):
                sums[k * step] /= self.model.divisor
        if self.output == EXPONENTIAL:
            out[0] = exp(sums[0])
        elif self.output == SUMS or (self.output == PROBABILITIES and not self.model.logits):
            for k in range(n):
                out[k] = sums[k * step]
        elif self.model.logits and n == 1:
            best = sums[0] > 0
            if self.output == PROBABILITIES:
                odds, out = exp(-abs(sums[0])), <double*>self.out + 2 * row
                out[best], out[1 - best] = 1 / (1 + odds), odds / (1 + odds)
        else:
            for k in range(1, n):
                best = k if sums[k * step] > sums[best * step] else best
            if self.output == PROBABILITIES:
                for k in range(n):
                    out[k] = exp(sums[k * step] - sums[best * step])
                    total += out[k]
                for k in range(n):
                    out[k] /= total
        if self.output == CLASS:
            (<Py_ssize_t*>self.out)[row] = best
