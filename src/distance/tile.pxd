from cython cimport floating

from ..common.simd cimport LANES, TILE_VECS
from .metric cimport Metric


cdef enum:
    TILE_ROWS = 6  # with TILE_VECS, as many sums as the registers can hold
    PANEL = TILE_VECS * LANES  # rows in a float32 panel; a float64 one has half as many


cdef void tile_totals(
    const Metric* metric, const floating* rows, const Py_ssize_t* numbers, Py_ssize_t n_rows,
    const floating* panel, floating* totals, Py_ssize_t stride,
) noexcept nogil


cdef inline void pack_row(
    const floating* row, Py_ssize_t n_columns, Py_ssize_t position, floating* panels
) noexcept nogil:
    """Write a row into its lane of a run of panels."""
    cdef Py_ssize_t j, width = PANEL * 4 // sizeof(floating)
    panels += (position - position % width) * n_columns + position % width
    for j in range(n_columns):
        panels[j * width] = row[j]
