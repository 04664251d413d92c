"""Small float64 products that stay in registers. Rows are padded to a multiple of STRIP."""
from ..common.register_tile cimport STRIP, Inlined, One, Strip, Three, Two, Walk, sum_tile
from ..common.simd cimport DOUBLES, load, splat, vec, vsum

ctypedef fused Height:
    One
    Two
    Strip

ctypedef fused Span:
    One
    Two
    Three


cdef struct Product:
    # out[i, j] += the sum over r < depth of left[i * across + r * along] * right[r, j]
    const double* left
    const double* right
    double* out
    Py_ssize_t across, along, depth, width
    const char* ahead  # memory to fetch meanwhile, a cache line at each step, up to `last`
    const char* last


cdef inline Inlined add_tile(
    Height* height, Span* span, Product* p, Py_ssize_t i, Py_ssize_t j,
) noexcept nogil:
    cdef const char* ahead = p.ahead if p.ahead < p.last else <const char*>p.right
    p.ahead += 64 * p.depth if p.ahead < p.last and sizeof(Height) == STRIP else 0
    sum_tile(
        height, span, <double*>p.left + i * p.across, <double*>p.right + j, p.out + i * p.width + j,
        Walk(p.across, p.along, p.depth, p.width, p.width, ahead, 64), True)


cdef inline void add_panel(
    Span* span, Product* p, Py_ssize_t n_lines, Py_ssize_t j,
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + STRIP <= n_lines:
        add_tile(<Strip*>NULL, span, p, i, j)
        i += STRIP
    while i + 2 <= n_lines:
        add_tile(<Two*>NULL, span, p, i, j)
        i += 2
    if i < n_lines:
        add_tile(<One*>NULL, span, p, i, j)


cdef inline void add_product(Product* p, Py_ssize_t n_lines, bint upper) noexcept nogil:
    """With `upper`, skip the tiles that lie wholly below the diagonal."""
    cdef Py_ssize_t j = p.width % (3 * DOUBLES)
    if j == DOUBLES:
        add_panel(<One*>NULL, p, j if upper else n_lines, 0)
    elif j:
        add_panel(<Two*>NULL, p, j if upper else n_lines, 0)
    while j < p.width:
        add_panel(<Three*>NULL, p, j + 3 * DOUBLES if upper else n_lines, j)
        j += 3 * DOUBLES


cdef inline void four_dots(
    Span* span, const double* four, const double* others, Py_ssize_t width,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    """Set out[b * stride + a] to the product of row a of `four` and row b of `others`."""
    cdef vec[double] sums[3][4]
    cdef Py_ssize_t j = 0
    cdef size_t a, b
    for b in range(sizeof(Span)):
        for a in range(4):
            sums[b][a] = splat(<double>0)
    while j < width:
        for b in range(sizeof(Span)):
            for a in range(4):
                sums[b][a] = sums[b][a] + load(four + a * width + j) * load(others + b * width + j)
        j += DOUBLES
    for b in range(sizeof(Span)):
        for a in range(4):
            out[b * stride + a] = vsum(sums[b][a])
