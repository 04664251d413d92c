from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from ..common.matrix cimport Compressed, Matrix
from ..common.parallel cimport Job


ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


cdef struct Column:
    void* ranks           # one for each stored value; a missing value's rank is n_values
    Matrix values         # the distinct values, ascending
    const int32_t* rows   # of the stored values, if the matrix is sparse
    Py_ssize_t n_stored
    uint32_t n_values, zero_rank
    int32_t feature
    int rank_bytes
    bint has_missing


cdef struct Entry:
    int32_t feature
    uint32_t rank


cdef class Ranking(Job):
    cdef vector[Column] columns
    cdef vector[int32_t] varying  # the columns that are not constant
    cdef readonly Py_ssize_t n_rows, n_features
    cdef bint sparse
    cdef Matrix dense  # this and the next are valid only while the columns are being ranked
    cdef Compressed compressed
    cdef const int32_t* chosen_rows
    cdef Py_ssize_t group
    cdef vector[uint64_t*] workspaces
    cdef object source
    cdef vector[int32_t] row_starts  # into `by_row`; both are empty until `list_by_row`
    cdef vector[Entry] by_row

    cdef int rank(self, Column* column, uint64_t* keys, uint64_t* work) except -1 nogil
    cdef int list_by_row(self) except -1


cdef inline uint32_t rank_at(const Column* column, Py_ssize_t i) noexcept nogil:
    if column.rank_bytes == 1:
        return (<uint8_t*>column.ranks)[i]
    return (<uint16_t*>column.ranks)[i] if column.rank_bytes == 2 else (<uint32_t*>column.ranks)[i]
