from cython cimport floating

from ..common.simd cimport LANES, TILE_VECS
from .metric cimport Metric


cdef enum:
    TILE_ROWS = 6  # with TILE_VECS, as many sums as the registers can hold
    PANEL = TILE_VECS * LANES  # rows in a float32 panel; a float64 one has half as many


cdef void tile_totals(
    const Metric* metric, const floating* rows, Py_ssize_t n_rows, const floating* panel,
    floating* totals, Py_ssize_t stride,
) noexcept nogil
