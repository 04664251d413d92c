from .scan cimport Tiles
from .search cimport Batch, Collector
from .tile cimport PANEL


cdef struct Panel:
    # The codes follow: for each word of four columns, PANEL rows.
    float steps[PANEL]
    float errors[PANEL]
    float bases[PANEL]  # squares - error^2


cdef struct Query:
    # A row passes if D^2 <= (margin + its error)^2, where margin = limit + the query's errors.
    # With value = base + factor * step * dot, that is: value + pull * error <= bar.
    float factor, pull, bar, squares
    const int* words  # for each chunk, what cancels the rows' offset, then the codes


cdef struct OneQuery:
    char unused
cdef struct FullTile:
    char unused

ctypedef fused Height:
    OneQuery
    FullTile


cdef class Screen(Tiles):
    cdef object storage
    cdef char* panels
    cdef Py_ssize_t n_words, n_vectors, panel_bytes

    cdef Py_ssize_t count_words(self) noexcept
    cdef void encode_panel(self, Py_ssize_t number, float* scratch) noexcept nogil
    cdef void encode_query(
        self, Batch* batch, Collector* collector, Query* query, int* words
    ) noexcept nogil
    cdef unsigned test(
        self, const Panel* panel, const Query* queries, bint single, float* values
    ) noexcept nogil
    cdef Py_ssize_t offer_line(
        self, Batch* batch, Collector* collector, Query* query, const Panel* panel,
        const float* values, Py_ssize_t first,
    ) except -1 nogil
