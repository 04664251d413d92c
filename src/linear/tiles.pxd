"""Small float64 products that stay in registers. Rows are padded to a multiple of STRIP."""
from ..common.simd cimport DOUBLES, load, prefetch, splat, store, vec, vsum


cdef extern from "simd.h":
    enum:
        STRIP "(VECTOR_BYTES == 64 ? 8 : 4)"  # times three vectors, this fills the registers


# A tile's shape is passed as two types, whose sizes the compiler knows and can unroll by.
ctypedef struct One:
    char[1] size
ctypedef struct Two:
    char[2] size
ctypedef struct Three:
    char[3] size
ctypedef struct Strip:
    char[STRIP] size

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


cdef inline void add_tile(
    Height* height, Span* span, Product* p, Py_ssize_t i, Py_ssize_t j,
) noexcept nogil:
    cdef vec[double] sums[STRIP][3]
    cdef vec[double] values[3]
    cdef const double* left = p.left + i * p.across
    cdef const double* right = p.right + j
    cdef double* out = p.out + i * p.width + j
    cdef Py_ssize_t _r, width = p.width
    cdef size_t a, b
    cdef const char* ahead = p.ahead if p.ahead < p.last else <const char*>p.right
    p.ahead += 64 * p.depth if p.ahead < p.last and sizeof(Height) == STRIP else 0
    for a in range(sizeof(Height)):
        for b in range(sizeof(Span)):
            sums[a][b] = splat(<double>0)
    for _r in range(p.depth):
        if sizeof(Height) == STRIP:
            prefetch(ahead + 64 * _r)
        for b in range(sizeof(Span)):
            values[b] = load(right + b * DOUBLES)
        for a in range(sizeof(Height)):
            for b in range(sizeof(Span)):
                sums[a][b] = sums[a][b] + splat(left[a * p.across]) * values[b]
        left += p.along
        right += width
    for a in range(sizeof(Height)):
        for b in range(sizeof(Span)):
            store(out + a * width + b * DOUBLES, load(out + a * width + b * DOUBLES) + sums[a][b])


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
