from .frame cimport Frame
from .search cimport Batch, Index
from .tile cimport PANEL


cdef class FramedIndex(Index):
    cdef Frame frame
    cdef const double[::1] centre, scales


cdef class Tiles(FramedIndex):
    cdef Py_ssize_t n_panels, stride

    cdef int scan_from(self, Batch* batch, Py_ssize_t turn) except -1 nogil


cdef inline Py_ssize_t panel_start(Tiles index, Py_ssize_t turn) noexcept nogil:
    """Return the first row of the panel that is scanned at this turn."""
    return turn * index.stride % index.n_panels * PANEL
