from libc.stdint cimport int32_t, uint32_t, uint64_t

from .criteria cimport ClassCriterion, Criterion, Quad


cdef struct Keys:
    # The order in which a node's rows may be cut. If `positions` is set, only those rows have a
    # key of their own, and the last key stands for all the others.
    uint32_t* keys
    const int32_t* positions
    Py_ssize_t n
    uint32_t low, high


cdef class CutFinder:
    cdef Criterion criterion
    cdef ClassCriterion classes  # the same object, if it has one output of classes
    cdef Py_ssize_t min_rows
    cdef double min_weight, tolerance
    cdef double lower, upper     # between which a monotonic split must keep its children
    cdef list buffers

    # The best cut of the node so far: keys up to `cut` go left.
    cdef double gain, middle
    cdef uint32_t cut
    cdef bint improved

    cdef Quad* quads
    cdef Quad* buckets
    cdef uint64_t* items
    cdef uint64_t* spare
    cdef double* table
    # One entry for each candidate: the left side's sums, the gain, and the key.
    cdef double* sums
    cdef double* weights
    cdef double* counts
    cdef double* gains
    cdef double* cuts

    cdef void start_node(self, double lower, double upper) noexcept nogil
    cdef int search(self, const Keys* keys, int direction) except -1 nogil
    cdef bint offer(self, double gain, uint32_t cut) noexcept nogil
    cdef bint allows(self, double weight, double count) noexcept nogil
    cdef const Quad* quads_for(self, const Keys* keys) noexcept nogil
    cdef void evaluate(self, Py_ssize_t n, bint squared) noexcept nogil
    cdef void search_two_keys(self, const Keys* keys, const Quad* quads) noexcept nogil
    cdef void search_pairs(self, const Keys* keys, const Quad* quads) noexcept nogil
    cdef void search_buckets(self, const Keys* keys, const Quad* quads) noexcept nogil
    cdef void refine(
        self, const Keys* keys, const Quad* quads, int shift, Py_ssize_t n_buckets,
    ) noexcept nogil
    cdef void search_class_table(self, const Keys* keys) noexcept nogil
    cdef const uint64_t* sorted_rows(self, const Keys* keys) noexcept nogil
    cdef void search_gini(self, const Keys* keys) noexcept nogil
    cdef int search_sorted(self, const Keys* keys, int direction) except -1 nogil


cdef inline void expand(const Keys* keys, Py_ssize_t n_rows, uint32_t* out) noexcept nogil:
    """Give each of the node's rows its key, from keys that have positions."""
    cdef Py_ssize_t i
    cdef uint32_t rest = keys.keys[keys.n - 1]
    for i in range(n_rows):
        out[i] = rest
    for i in range(keys.n - 1):
        out[keys.positions[i]] = keys.keys[i]
