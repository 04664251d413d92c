"""The inner loop of every small matrix product: one tile of the result, summed in registers."""
from cython cimport floating

from .simd cimport TILE_VECS, VECTOR_BYTES, load, prefetch, splat, store, vec


cdef extern from "simd.h":
    enum:
        STRIP "(VECTOR_BYTES == 64 ? 8 : 4)"  # times three vectors, this fills the registers
    ctypedef void Inlined "__attribute__((always_inline)) void"  # or GCC spills the sums

cdef enum:
    HEIGHT = 6  # and so does this, times TILE_VECS


# A tile's shape is passed as two types, whose sizes the compiler knows and can unroll by.
ctypedef struct One:
    char[1] size
ctypedef struct Two:
    char[2] size
ctypedef struct Three:
    char[3] size
ctypedef struct Strip:
    char[STRIP] size
ctypedef struct Tall:
    char[HEIGHT] size
ctypedef struct Wide:
    char[TILE_VECS] size

ctypedef fused Lines:
    One
    Two
    Strip
    Tall

ctypedef fused Vectors:
    One
    Two
    Three
    Wide


cdef struct Walk:
    # out[i, j] gets the sum over r < depth of left[i * across + r * along] * right[r, j].
    Py_ssize_t across, along, depth, right_stride, out_stride
    # Tiles of more than two lines fetch memory meanwhile: this many bytes further at each step.
    const char* ahead
    Py_ssize_t ahead_stride


cdef inline Inlined sum_tile(
    Lines* lines, Vectors* vectors, floating* left, floating* right, floating* out, Walk walk,
    bint add,
) noexcept nogil:
    """Set the tile, or `add` to it."""
    cdef vec[floating] sums[8][4]
    cdef vec[floating] values[4]
    cdef floating* place
    cdef Py_ssize_t r
    cdef size_t a, b, lanes = VECTOR_BYTES // sizeof(floating)
    for a in range(sizeof(Lines)):
        for b in range(sizeof(Vectors)):
            sums[a][b] = splat(<floating>0)
    for r in range(walk.depth):
        if sizeof(Lines) > 2:
            prefetch(walk.ahead + r * walk.ahead_stride)
        for b in range(sizeof(Vectors)):
            values[b] = load(right + b * lanes)
        for a in range(sizeof(Lines)):
            for b in range(sizeof(Vectors)):
                sums[a][b] = sums[a][b] + splat(left[a * walk.across]) * values[b]
        left += walk.along
        right += walk.right_stride
    for a in range(sizeof(Lines)):
        for b in range(sizeof(Vectors)):
            place = out + a * walk.out_stride + b * lanes
            store(place, load(place) + sums[a][b] if add else sums[a][b])
