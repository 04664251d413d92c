"""The distance tile: a metric's terms, summed in registers for a few rows against a panel.

A panel holds its rows column by column, so each lane is one pair and no sum crosses lanes. What
becomes of the totals is the caller's business: a matrix, a kernel, or a filter for neighbours.
"""
from ..common.simd cimport VECTOR_BYTES, load, splat, store, vec, vmax
from .metric cimport (
    CHEBYSHEV, COSINE, HAMMING, MANHATTAN, MINKOWSKI,
    Absolutes, Maxima, Mismatches, Powers, Products, Squares, Term, add_term,
)

cdef enum:
    RUN = 256  # columns summed before they join the total, so that long sums keep their digits


cdef inline void sum_run(
    const Term* term, const floating** rows, Py_ssize_t start, Py_ssize_t stop,
    const floating* panel, floating* totals, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j, v, step = VECTOR_BYTES // sizeof(floating)
    cdef vec[floating] sums[TILE_ROWS][TILE_VECS]
    cdef vec[floating] value
    for i in range(TILE_ROWS):
        for v in range(TILE_VECS):
            sums[i][v] = splat(<floating>0)
    for j in range(start, stop):
        for i in range(TILE_ROWS):
            value = splat(<floating>rows[i][j])
            for v in range(TILE_VECS):
                sums[i][v] = add_term(term, sums[i][v], value, load(panel + v * step))
        panel += TILE_VECS * step
    for i in range(TILE_ROWS):
        for v in range(TILE_VECS):
            value = load(totals + i * stride + v * step) if start else splat(<floating>0)
            value = vmax(value, sums[i][v]) if Term is Maxima else value + sums[i][v]
            store(totals + i * stride + v * step, value)


cdef void sum_terms(
    const Term* term, const floating** rows, Py_ssize_t n_columns, const floating* panel,
    floating* totals, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t start = 0
    while start < n_columns:
        sum_run(term, rows, start, min(n_columns, start + RUN), panel, totals, stride)
        panel += RUN * TILE_VECS * (VECTOR_BYTES // sizeof(floating))
        start += RUN


cdef void tile_totals(
    const Metric* metric, const floating* rows, const Py_ssize_t* numbers, Py_ssize_t n_rows,
    const floating* panel, floating* totals, Py_ssize_t stride,
) noexcept nogil:
    """Write TILE_ROWS lines of totals, `stride` apart. Those past `n_rows` repeat the last.

    The rows are those that `numbers` picks or, if it is NULL, the first.
    """
    cdef const floating* starts[TILE_ROWS]
    cdef Py_ssize_t i, n = metric.n_columns
    for i in range(TILE_ROWS):
        starts[i] = rows + (numbers[min(i, n_rows - 1)] if numbers else min(i, n_rows - 1)) * n
    if metric.kind <= COSINE:
        sum_terms(<Squares*>metric, starts, n, panel, totals, stride)
    elif metric.kind == MANHATTAN:
        sum_terms(<Absolutes*>metric, starts, n, panel, totals, stride)
    elif metric.kind == CHEBYSHEV:
        sum_terms(<Maxima*>metric, starts, n, panel, totals, stride)
    elif metric.kind == MINKOWSKI:
        sum_terms(<Powers*>metric, starts, n, panel, totals, stride)
    elif metric.kind == HAMMING:
        sum_terms(<Mismatches*>metric, starts, n, panel, totals, stride)
    else:
        sum_terms(<Products*>metric, starts, n, panel, totals, stride)
