"""Random orders of the rows, for an epoch."""
from libc.stdint cimport int32_t

from ..common.parallel cimport ceil_div
from ..common.random cimport Stream, shuffle


cdef enum:
    RUN = 8      # adjacent rows, which share cache lines and pages
    WEAVE = 256  # runs that are interleaved, so that sorted data is still mixed


cdef inline void draw_order(Stream* stream, int32_t* order, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        order[i] = i
    shuffle(stream, order, n)


cdef inline void draw_woven_order(
    Stream* stream, int32_t* order, Py_ssize_t n, int32_t* runs,
) noexcept nogil:
    """Shuffle runs, not rows: for narrow rows, a full shuffle spends its time waiting on memory.

    `runs` is space for one number per run.
    """
    cdef Py_ssize_t i, r, first = 0, at = 0, n_runs = ceil_div(n, RUN)
    draw_order(stream, runs, n_runs)
    while first < n_runs:
        for r in range(RUN):
            for i in range(first, min(first + WEAVE, n_runs)):
                if RUN * <Py_ssize_t>runs[i] + r < n:
                    order[at] = RUN * runs[i] + r
                    at += 1
        first += WEAVE
