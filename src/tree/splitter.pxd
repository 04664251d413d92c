from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix
from ..common.random cimport Stream
from .criteria cimport Criterion
from .cuts cimport CutFinder, Keys
from .nodes cimport Node
from .ranking cimport Column, Entry, Ranking


cdef struct Gap:
    # The ranks on either side of a threshold. Their values are far away in memory, so they are
    # looked up when the tree is done, many at a time. Without `values`, the node has its threshold.
    const Matrix* values
    uint32_t low, high


cdef struct Split:
    Node node  # with flags, and no distance yet
    Gap gap
    Py_ssize_t n_left
    double gain, middle
    int direction


cdef class Splitter:
    cdef Ranking ranking
    cdef Criterion criterion
    cdef CutFinder finder
    cdef Py_ssize_t max_features
    cdef bint random
    cdef const uint8_t* is_categorical
    cdef const int8_t* directions
    cdef list buffers

    cdef bint* cancelled
    cdef Py_ssize_t work
    cdef Stream stream
    cdef vector[int32_t] columns  # those known to be constant in the node come first
    cdef Keys keys, remapped
    cdef int32_t* positions
    cdef int32_t* position_of
    cdef int32_t* spare_rows
    cdef vector[double] category_weights, category_sums
    cdef vector[uint32_t] places
    cdef vector[pair[double, uint32_t]] categories

    # The best split so far.
    cdef const Column* column
    cdef uint32_t cut
    cdef bint missing_left
    cdef double threshold
    cdef vector[pair[double, uint32_t]] best_categories

    cdef double scan_cost  # the entries in a node's drawn sparse columns
    cdef bint regrouped
    cdef vector[int32_t] group_starts
    cdef vector[Entry] grouped

    cdef int regroup(self) except -1 nogil
    cdef void start(self, Stream stream) noexcept nogil
    cdef int find(self, Py_ssize_t* n_constant, double lower, double upper) except -1 nogil
    cdef int divide(self, int32_t* rows, Split* split, vector[int32_t]* subsets) except -1 nogil
    cdef int look_for_signals(self) except -1 with gil
    cdef double gain_ceiling(self) noexcept nogil
    cdef void gather(self, const Column* column) noexcept nogil
    cdef void gather_sparse(self, const Column* column) noexcept nogil
    cdef int try_column(self, const Column* column) except -1 nogil
    cdef int try_thresholds(self, const Column* column, int direction) except -1 nogil
    cdef int try_random_threshold(self, const Column* column, int direction) except -1 nogil
    cdef int try_subsets(self, const Column* column) except -1 nogil
    cdef int try_category_order(self, const Column* column, Py_ssize_t n_left) except -1 nogil
    cdef int write_subset(self, Split* split, vector[int32_t]* subsets) except -1 nogil
