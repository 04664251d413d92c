"""One row through many small trees at once (after Lucchese et al., "QuickScorer").

For each column and bin, a mask names the leaves of each tree that such a value does not rule out.
Every leaf but the row's own is ruled out by some split, so the masks of the row's bins have one bit
in common. No load depends on another, as those of a walk do.
"""
from libc.stdint cimport uint8_t

from ..common.parallel cimport round_up
from ..common.simd cimport LANES, common_bits, load, lowest_bit, splat, store, vec
from .bins cimport MISSING_BIN, bin_column
from .shallow cimport Step, goes_right

cdef enum:
    MAX_LEAVES = 32
    MAX_COLUMNS = 256
    MAX_MASKS = 1 << 22  # 16 MB
    MIN_TREES = 16       # fewer are walked sooner than a row is binned
    SPAN = 4 * LANES     # trees whose masks stay in registers


cdef class LeafSieve:
    cdef int compile(self, ShallowTrees trees) except -1:
        """Say whether the trees fit in masks, and gain from it."""
        cdef Py_ssize_t t, j, first = 0, n_lines = 0, n_trees = trees.ends.size()
        self.trees, self.stride = trees, round_up(n_trees, SPAN)
        for j in range(<Py_ssize_t>trees.edges.size()):
            self.starts.push_back(n_lines)
            n_lines += trees.edges[j].n + 2  # the last is for missing values
        if trees.width > 1 or n_trees < MIN_TREES or trees.edges.size() > MAX_COLUMNS or (
                n_lines * self.stride > MAX_MASKS):
            return False
        self.masks.assign(n_lines * self.stride, 0xFFFFFFFF)
        for t in range(n_trees):
            if trees.ends[t] - first >= MAX_LEAVES:
                return False
            rule_out(self, t, trees.steps.data() + first, trees.ends[t] - first)
            first = trees.ends[t]
        return True

    cdef void add_row(
        self, Matrix X, Py_ssize_t row, double* sums, Py_ssize_t n_sums,
    ) noexcept nogil:
        """Add tree t's value to sums[t % n_sums]."""
        cdef const uint32_t* lines[MAX_COLUMNS]
        cdef uint32_t left[SPAN]
        cdef vec[uint32_t] kept[4]
        cdef Py_ssize_t j, t, v, at = 0, k = 0, first = 0
        cdef Py_ssize_t d = self.starts.size(), n_trees = self.trees.ends.size()
        cdef uint8_t found
        for j in range(d):
            bin_column(X, NULL, row, 1, &self.trees.edges[j], &found)
            lines[j] = self.masks.data() + self.stride * (
                self.starts[j] + min(found, self.trees.edges[j].n + 1))
        while at < n_trees:
            kept[0] = kept[1] = kept[2] = kept[3] = splat(<uint32_t>0xFFFFFFFF)
            for j in range(d):
                for v in range(4):
                    kept[v] = common_bits(kept[v], load(lines[j] + at + v * LANES))
            for v in range(4):
                store(&left[v * LANES], kept[v])
            for t in range(at, min(n_trees, at + SPAN)):
                sums[k] += self.trees.values[first + t + lowest_bit(left[t - at])]
                first, k = self.trees.ends[t], 0 if k + 1 == n_sums else k + 1
            at += SPAN


cdef void rule_out(LeafSieve sieve, Py_ssize_t tree, const Step* steps, Py_ssize_t n) noexcept:
    """Go through a tree's splits, children first, and clear the side that each bin avoids."""
    cdef uint32_t under[MAX_LEAVES]  # the leaves below the node that has each name
    cdef uint32_t* masks
    cdef Py_ssize_t i, b, n_bins
    cdef const Step* step
    for i in range(n + 1):
        under[i] = <uint32_t>1 << i
    for i in range(n - 1, -1, -1):
        step = steps + i
        masks = &sieve.masks[sieve.starts[step.column] * sieve.stride + tree]
        n_bins = sieve.trees.edges[step.column].n + 1
        for b in range(n_bins + 1):
            masks[b * sieve.stride] &= ~under[
                step.source if goes_right(step, b if b < n_bins else MISSING_BIN) else step.target]
        under[step.source] |= under[step.target]
