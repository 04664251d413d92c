"""Tables made from word counts: Walker's alias table for noise, and Huffman's code."""
from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np


def alias_table(weights):
    """Return (threshold, alias) for each slot: keep the slot if 32 random bits are below the first.

    Each light slot is topped up from a heavy one, which may then become light itself (Vose).
    """
    shares = weights * (len(weights) / weights.sum())
    table = np.repeat(np.arange(len(weights), dtype=np.uint32)[:, None], 2, axis=1)
    cdef double[::1] share = shares
    cdef uint32_t[:, ::1] slots = table
    cdef list light = np.flatnonzero(shares < 1).tolist()
    cdef list heavy = np.flatnonzero(shares >= 1).tolist()
    cdef Py_ssize_t slot, donor
    while light and heavy:
        slot, donor = light.pop(), heavy[len(heavy) - 1]
        slots[slot, 0], slots[slot, 1] = <uint32_t>(share[slot] * 4294967295.0), donor
        share[donor] -= 1 - share[slot]
        if share[donor] < 1:
            light.append(heavy.pop())
    return table


def huffman_paths(const int64_t[::1] counts):
    """Return (starts, nodes) for counts in falling order. A node is 2 * its number + the branch.

    Merged nodes come out in rising order, so the lightest is at the head of one of two queues.
    """
    cdef Py_ssize_t n = counts.shape[0], leaf = n - 1, merged = n, node, branch, lightest, at
    cdef int64_t[::1] weight = np.concatenate([counts, np.zeros(n - 1, np.int64)])
    cdef int32_t[::1] above = np.zeros(2 * n - 1, np.int32), depth = np.zeros(2 * n - 1, np.int32)
    for node in range(n, 2 * n - 1):
        for branch in range(2):
            if leaf >= 0 and (merged == node or weight[leaf] <= weight[merged]):
                lightest, leaf = leaf, leaf - 1
            else:
                lightest, merged = merged, merged + 1
            weight[node] += weight[lightest]
            above[lightest] = 2 * (node - n) + branch
    for node in range(2 * n - 3, -1, -1):
        depth[node] = depth[n + above[node] // 2] + 1
    cdef int64_t[::1] starts = np.cumsum(np.r_[0, depth[:n]], dtype=np.int64)
    cdef int32_t[::1] nodes = np.empty(starts[n], np.int32)
    for leaf in range(n):
        node = leaf
        for at in range(starts[leaf], starts[leaf + 1]):
            nodes[at], node = above[node], n + above[node] // 2
    return np.asarray(starts), np.asarray(nodes)
