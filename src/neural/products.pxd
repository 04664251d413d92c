"""Matrix products in register tiles. They read the weights where they lie, unpacked.

Heights are padded to a multiple of HEIGHT, and widths to whole vectors. Each entry is summed in one
order, however the rows are shared among threads.
"""
from cython cimport floating

from ..common.register_tile cimport HEIGHT, One, Tall, Walk, Wide, sum_tile
from ..common.simd cimport TILE_VECS, VECTOR_BYTES


cdef enum:
    AHEAD = 16  # rows of `right`, whose stride hides them from the CPU's own prefetcher


cdef struct Factors:
    # out[i, j] = the sum over r < depth of left[i * across + r * along] * right[r, j]
    const void* left
    Py_ssize_t across, along, depth
    const void* right
    void* out
    Py_ssize_t width, right_stride, out_stride


cdef inline void multiply(Factors f, Py_ssize_t height, floating _precision) noexcept nogil:
    cdef Py_ssize_t i, j = 0, lanes = VECTOR_BYTES // sizeof(floating)
    cdef Walk walk = Walk(
        f.across, f.along, f.depth, f.right_stride, f.out_stride, NULL,
        f.right_stride * sizeof(floating))
    cdef floating* left
    cdef floating* right
    cdef floating* out
    cdef bint wide
    while j < f.width:
        wide, i, right = f.width - j > (TILE_VECS - 1) * lanes, 0, <floating*>f.right + j
        walk.ahead = <const char*>right + AHEAD * walk.ahead_stride
        while i < height:
            left, out = <floating*>f.left + i * f.across, <floating*>f.out + i * f.out_stride + j
            if wide:
                sum_tile(<Tall*>NULL, <Wide*>NULL, left, right, out, walk, False)
            else:
                sum_tile(<Tall*>NULL, <One*>NULL, left, right, out, walk, False)
            i += HEIGHT
        j += lanes * (TILE_VECS if wide else 1)


cdef inline void add_scaled(float* to, float factor, const float* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        to[c] += factor * x[c]
