"""The training table of boosting: a byte for each value, by columns and again by rows.

Histograms are built over lanes. Features that are never out of their lowest bin in the same row,
such as one-hot columns, share a lane and so cost one update a row (Ke and others, 2017). Nothing
is lost: the lowest bin's sums are what the other bins leave of the node's.
"""
from libc.string cimport memcpy

from ..common.buffers cimport address_of, scratch
from ..common.matrix cimport matrix_of
from ..common.parallel cimport ceil_div, threads_worth
from .bins cimport MISSING_BIN, bin_column, set_edges

cdef enum:
    TASK_ROWS = 256     # their lines of X stay in the cache from column to column
    OPEN_LANES = 16     # the latest lanes that a feature tries to join
    CHECK_ROWS = 1024   # between two looks at whether a clash has been found


cdef bint clash(const uint8_t* a, const uint8_t* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, start = 0
    cdef uint8_t found = 0
    while start < n and not found:
        for i in range(start, min(n, start + CHECK_ROWS)):
            found |= min(a[i], b[i])
        start += CHECK_ROWS
    return found


cdef class Binned(Job):
    def __init__(self, X, rows, list edges, int n_threads):
        cdef Py_ssize_t j
        self.X, self.chosen_rows, self.buffers = matrix_of(X), <int32_t*>address_of(rows), []
        self.n_rows = self.X.n_rows if rows is None else len(rows)
        self.edges.resize(len(edges))
        for j in range(len(edges)):
            set_edges(&self.edges[j], j, <double*>address_of(edges[j]), len(edges[j]))
        n_threads = threads_worth(5.0 * self.n_rows * len(edges), n_threads)
        self.columns = <uint8_t*>scratch(self.buffers, self.n_rows * len(edges))
        self.launch(ceil_div(self.n_rows, TASK_ROWS), n_threads)
        self.bundle()
        self.codes = <uint8_t*>scratch(self.buffers, self.n_rows * self.lanes.size())
        self.launch(ceil_div(self.n_rows, TASK_ROWS), n_threads)

    @property
    def n_lanes(self):
        return self.lanes.size()

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, j, start = task * TASK_ROWS, n_lanes = self.lanes.size()
        cdef Py_ssize_t n = min(<Py_ssize_t>TASK_ROWS, self.n_rows - start)
        cdef const uint8_t* lane
        cdef uint8_t* codes = self.codes
        if not codes:
            for j in range(self.X.n_columns):
                bin_column(self.X, self.chosen_rows, start, n, &self.edges[j],
                           self.columns + j * self.n_rows + start)
            return 0
        for j in range(n_lanes):
            lane = self.lanes[j].codes
            for i in range(start, start + n):
                codes[i * n_lanes + j] = lane[i]
        return 0

    cdef int bundle(self) except -1:
        """Give a lane to each feature that varies."""
        cdef Py_ssize_t i, j, k, n = self.n_rows
        cdef const uint8_t* bins
        cdef uint8_t* shared
        cdef uint8_t low, high, offset
        cdef Feature feature
        cdef Lane lane
        for j in range(self.X.n_columns):
            bins, low, high = self.columns + j * n, MISSING_BIN, 0
            for i in range(n):
                low, high = min(low, bins[i]), max(high, bins[i])
            if low == high:
                continue
            feature.index, feature.offset, feature.n_bins = j, 0, self.edges[j].n + 1
            lane.codes, lane.n_codes = bins, MISSING_BIN + 1 if high == MISSING_BIN else (
                feature.n_bins)
            for k in range(max(0, <Py_ssize_t>self.lanes.size() - OPEN_LANES),
                           <Py_ssize_t>self.lanes.size()):
                if self.lanes[k].n_codes + lane.n_codes - 1 <= MISSING_BIN and not clash(
                        self.lanes[k].codes, bins, n):
                    break
            else:
                self.lanes.push_back(lane)
                self.members.push_back(vector[Feature](1, feature))
                continue
            shared = <uint8_t*>self.lanes[k].codes
            if self.members[k].size() == 1:
                shared = <uint8_t*>memcpy(scratch(self.buffers, n), shared, n)
            feature.offset = offset = self.lanes[k].n_codes - 1
            for i in range(n):
                shared[i] += bins[i] + (offset if bins[i] else 0)
            self.lanes[k].codes = shared
            self.lanes[k].n_codes += lane.n_codes - 1
            self.members[k].push_back(feature)
        return 0
