"""A placed row z rounded to step * code, with whole codes of 8 bits."""
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t

from ..common.simd cimport (
    LANES, SUMS_PER_LANE, load, splat, store_bytes, vabs, vec, vlargest, vmax, vsum,
)
from .frame cimport rounded

cdef enum:
    # Where products add up in 16 bits, a sum is widened after 32 words of four columns; else never,
    # which MAX_TILE_COLUMNS in mlcore/metrics makes safe.
    CHUNK_WORDS = 1 << (20 - 15 * (SUMS_PER_LANE - 1))
    # A stored row's codes are offset by this, to be the unsigned side of the byte product.
    ROW_OFFSET = 128 >> (SUMS_PER_LANE - 1)


cdef struct Rounding:
    float step
    float error    # at least |z - step * code|
    float squares  # a little under |step * code|^2; -infinity if z is too large to round


cdef inline double rounding_share(Py_ssize_t n_columns) noexcept nogil:
    """Bound float32's error in |a|^2 + |b|^2 - 2 a.b, as a share of |a|^2 + |b|^2."""
    return (32 + n_columns / 8.0) * 2.0**-24


cdef inline float step_for_short_sums(const float* z, Py_ssize_t n_vectors) noexcept nogil:
    """Return a step at which the codes that share a 16-bit sum have a length of at most 181.

    Then the sum is at most 181^2 < 2^15, by Cauchy-Schwarz. Rounding 64 codes adds up to 4.
    """
    cdef Py_ssize_t v, lane, per_chunk = 4 * CHUNK_WORDS // LANES
    cdef vec[float] squares = splat(<float>0)
    cdef float low, high, largest = 0
    for v in range(n_vectors):
        squares = squares + load(z + v * LANES) * load(z + v * LANES)
        if (v + 1) % per_chunk == 0 or v + 1 == n_vectors:
            low = high = 0
            for lane in range(LANES // 4):
                low += squares[4 * lane] + squares[4 * lane + 1]
                high += squares[4 * lane + 2] + squares[4 * lane + 3]
            largest, squares = max(largest, low, high), splat(<float>0)
    return sqrt(largest) / 176.9


cdef inline Rounding round_row(
    const float* z, Py_ssize_t n_vectors, float largest_code, int8_t* codes
) noexcept nogil:
    """Write the codes of z, which is padded with zeros to whole vectors."""
    cdef Py_ssize_t v
    cdef Rounding rounding
    cdef vec[float] zero = splat(<float>0), largest = zero, squares = zero, errors = zero
    cdef vec[float] code, rest
    for v in range(n_vectors):
        largest = vmax(vabs(load(z + v * LANES)), largest)
    rounding.step = max(vlargest(largest) / largest_code, <float>2.0**-60)
    if not rounding.step < 2.0**43:
        for v in range(n_vectors):
            store_bytes(codes + v * LANES, zero)
        rounding.step, rounding.error, rounding.squares = 0, 0, -INFINITY
        return rounding
    if SUMS_PER_LANE == 2:
        rounding.step = max(rounding.step, step_for_short_sums(z, n_vectors))
    cdef vec[float] step = splat(rounding.step), inverse = splat(<float>(1 / rounding.step))
    for v in range(n_vectors):
        code = rounded(load(z + v * LANES) * inverse)
        rest = load(z + v * LANES) - code * step
        squares, errors = squares + code * code, errors + rest * rest
        store_bytes(codes + v * LANES, code)
    rounding.error = sqrt(vsum(errors)) * (1 + 2.0**-8)
    rounding.squares = (
        <double>vsum(squares) * rounding.step * rounding.step
        * (1 - rounding_share(n_vectors * LANES)))
    return rounding
