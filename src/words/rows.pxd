"""Rows of floats whose width is a whole number of vectors."""


cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #define claim_line(p) __asm__ volatile("prefetchw %0" : : "m"(*(const char*)(p)))
    #else
    #define claim_line(p) __builtin_prefetch(p, 1)
    #endif
    """
    void claim_line(const void*)


cdef inline void fetch_row(const float* row, Py_ssize_t width) noexcept nogil:
    """Fetch for writing: a line that another core still shares would stall the store."""
    cdef Py_ssize_t c = 0
    while c < width + 8:
        claim_line(row + min(c, width - 1))
        c += 16
