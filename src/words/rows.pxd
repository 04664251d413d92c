"""Rows of floats whose width is a whole number of vectors."""
from ..common.simd cimport claim_line


cdef inline void fetch_row(const float* row, Py_ssize_t width) noexcept nogil:
    """Fetch for writing: a line that another core still shares would stall the store."""
    cdef Py_ssize_t c = 0
    while c < width + 8:
        claim_line(row + min(c, width - 1))
        c += 16
