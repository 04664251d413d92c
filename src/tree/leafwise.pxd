from libc.stdint cimport int8_t, int32_t, uint8_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.parallel cimport Job
from ..common.random cimport Stream
from .binning cimport Binned, Feature
from .histogram cimport Bounds, Cut, Limits, Sums
from .nodes cimport Node


cdef struct Choice:
    Cut cut
    uint8_t categories[256]  # in their order, if the feature is categorical
    int n_categories


cdef struct Branch:
    Sums sums
    Bounds bounds
    double value
    Py_ssize_t parent, depth
    Sums* histogram
    bint searched  # whether it may be split
    Choice choice


cdef struct Span:
    Py_ssize_t start, n


cdef enum Phase:
    DIVIDE, SEARCH, REFIT, UPDATE


cdef class LeafwiseGrower(Job):
    cdef Binned table
    cdef Limits limits
    cdef Py_ssize_t max_leaves, max_depth, max_features, max_histograms, n_interactions
    cdef double learning_rate, quantile
    cdef const uint8_t* is_categorical
    cdef const int8_t* directions
    cdef const int32_t* interactions
    cdef const int32_t* interaction_starts
    cdef const double* y
    cdef const double* weights
    cdef int n_shards
    cdef list buffers

    # The tree being grown.
    cdef const float* derivatives
    cdef double* raw
    cdef Stream stream
    cdef vector[Node] nodes
    cdef vector[Branch] branches
    cdef vector[int32_t] subsets, leaves
    cdef vector[double] values
    cdef vector[Span] spans  # of `rows`, for each branch and shard
    cdef int32_t* rows
    cdef int32_t* spare_rows
    cdef pair[double, double]* residuals
    cdef vector[Sums*] free_histograms, shard_histograms
    cdef Py_ssize_t n_histograms

    # The step being taken.
    cdef Phase phase
    cdef bint threaded, merging, by_lanes
    cdef Py_ssize_t dividing, building, deriving, first_child, n_children
    cdef uint8_t goes_right[256]
    cdef vector[uint8_t] allowed  # features, for each of two children
    cdef vector[Choice] choices   # for each chunk of lanes and child
    cdef vector[Sums] shard_totals

    cdef int grow(self, const float* derivatives, double* raw, Stream stream) except -1 nogil
    cdef tuple arrays(self)
    cdef int perform(self, Phase phase, Py_ssize_t n_tasks, double cycles) except -1 nogil
    cdef Sums* take_histogram(self) except NULL nogil
    cdef int release_histogram(self, Branch* branch) except -1 nogil
    cdef int build(self, Py_ssize_t dividing, Py_ssize_t building) except -1 nogil
    cdef int search(self, Py_ssize_t first, Py_ssize_t n, Py_ssize_t deriving) except -1 nogil
    cdef int split(self, Py_ssize_t index, bint last) except -1 nogil
    cdef int write_split(self, Py_ssize_t index) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef void choose_features(self, Py_ssize_t index, uint8_t* allowed) noexcept nogil
    cdef void divide_shard(self, Py_ssize_t shard) noexcept nogil
    cdef void build_shard(self, Py_ssize_t shard) noexcept nogil
    cdef void clear(self, Sums* histogram, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void build_lanes(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void search_chunk(self, Py_ssize_t chunk) noexcept nogil
    cdef void search_feature(
        self, const Branch* branch, Py_ssize_t lane, Feature feature, Choice* best,
    ) noexcept nogil
    cdef void refit_leaf(self, Py_ssize_t leaf) noexcept nogil
    cdef void update_shard(self, Py_ssize_t shard) noexcept nogil
