"""Float32 matrix products in register tiles. They read the weights where they lie, unpacked.

Heights are padded to a multiple of HEIGHT, and widths to whole vectors. Each entry is summed in one
order, however the rows are shared among threads.
"""
from ..common.simd cimport LANES, TILE_VECS, load, prefetch, splat, store, vec


cdef enum:
    HEIGHT = 6
    AHEAD = 16  # rows of `right`, whose stride hides them from the CPU's own prefetcher


ctypedef struct Narrow:
    char[1] size
ctypedef struct Wide:
    char[TILE_VECS] size

ctypedef fused Span:
    Narrow
    Wide


cdef struct Factors:
    # out[i, j] = the sum over r < depth of left[i * across + r * along] * right[r, j]
    const float* left
    Py_ssize_t across, along, depth
    const float* right
    float* out
    Py_ssize_t width, stride  # of `right` and `out` alike


cdef inline void tile(Span* span, const Factors* f, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef vec[float] sums[HEIGHT][TILE_VECS]
    cdef vec[float] values[TILE_VECS]
    cdef const float* left = f.left + i * f.across
    cdef const float* right = f.right + j
    cdef Py_ssize_t _r, across = f.across, along = f.along, stride = f.stride
    cdef float* out = f.out + i * stride + j
    cdef size_t a, b
    for a in range(HEIGHT):
        for b in range(sizeof(Span)):
            sums[a][b] = splat(<float>0)
    for _r in range(f.depth):
        prefetch(right + AHEAD * stride)
        for b in range(sizeof(Span)):
            values[b] = load(right + b * LANES)
        for a in range(HEIGHT):
            for b in range(sizeof(Span)):
                sums[a][b] = sums[a][b] + splat(left[a * across]) * values[b]
        left += along
        right += stride
    for a in range(HEIGHT):
        for b in range(sizeof(Span)):
            store(out + a * stride + b * LANES, sums[a][b])


cdef inline void multiply(Factors f, Py_ssize_t height) noexcept nogil:
    cdef Py_ssize_t i, j = 0
    cdef bint wide
    while j < f.width:
        wide, i = f.width - j > (TILE_VECS - 1) * LANES, 0
        while i < height:
            if wide:
                tile(<Wide*>NULL, &f, i, j)
            else:
                tile(<Narrow*>NULL, &f, i, j)
            i += HEIGHT
        j += LANES * (TILE_VECS if wide else 1)


cdef inline void add_scaled(float* to, float factor, const float* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        to[c] += factor * x[c]
