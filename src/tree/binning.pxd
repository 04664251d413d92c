from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix
from ..common.parallel cimport Job
from .bins cimport Edges


cdef struct Feature:
    # In its lane, a bin b > 0 has the code offset + b.
    Py_ssize_t index, offset, n_bins


cdef struct Lane:
    const uint8_t* codes
    Py_ssize_t n_codes


cdef class Binned(Job):
    cdef Py_ssize_t n_rows
    cdef vector[Edges] edges
    cdef vector[Lane] lanes
    cdef vector[vector[Feature]] members  # of each lane
    cdef uint8_t* columns  # the bins, feature by feature
    cdef uint8_t* codes    # the lanes, row by row
    cdef Matrix X
    cdef const int32_t* chosen_rows
    cdef list buffers

    cdef int bundle(self) except -1
