"""Matrix products in register tiles. They read the weights where they lie, unpacked.

Heights are padded to a multiple of HEIGHT, and widths to whole vectors. Each entry is summed in one
order, however the rows are shared among threads.
"""
from cython cimport floating

from ..common.simd cimport TILE_VECS, VECTOR_BYTES, load, prefetch, splat, store, vec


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
    const void* left
    Py_ssize_t across, along, depth
    const void* right
    void* out
    Py_ssize_t width, right_stride, out_stride


cdef inline void tile(
    Span* span, const Factors* f, Py_ssize_t i, Py_ssize_t j, floating _precision,
) noexcept nogil:
    cdef vec[floating] sums[HEIGHT][TILE_VECS]
    cdef vec[floating] values[TILE_VECS]
    cdef floating* left = <floating*>f.left + i * f.across
    cdef floating* right = <floating*>f.right + j
    cdef floating* out = <floating*>f.out + i * f.out_stride + j
    cdef Py_ssize_t _r, across = f.across, along = f.along, stride = f.right_stride
    cdef size_t a, b, lanes = VECTOR_BYTES // sizeof(floating)
    for a in range(HEIGHT):
        for b in range(sizeof(Span)):
            sums[a][b] = splat(<floating>0)
    for _r in range(f.depth):
        prefetch(right + AHEAD * stride)
        for b in range(sizeof(Span)):
            values[b] = load(right + b * lanes)
        for a in range(HEIGHT):
            for b in range(sizeof(Span)):
                sums[a][b] = sums[a][b] + splat(left[a * across]) * values[b]
        left += along
        right += stride
    for a in range(HEIGHT):
        for b in range(sizeof(Span)):
            store(out + a * f.out_stride + b * lanes, sums[a][b])


cdef inline void multiply(Factors f, Py_ssize_t height, floating precision) noexcept nogil:
    cdef Py_ssize_t i, j = 0, lanes = VECTOR_BYTES // sizeof(floating)
    cdef bint wide
    while j < f.width:
        wide, i = f.width - j > (TILE_VECS - 1) * lanes, 0
        while i < height:
            if wide:
                tile(<Wide*>NULL, &f, i, j, precision)
            else:
                tile(<Narrow*>NULL, &f, i, j, precision)
            i += HEIGHT
        j += lanes * (TILE_VECS if wide else 1)


cdef inline void add_scaled(float* to, float factor, const float* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        to[c] += factor * x[c]
