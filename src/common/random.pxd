"""Seeded random numbers: SplitMix64 (Steele, Lea and Flood), a counter passed through a mixer.

Give each task its own stream, `stream_of(seed, task)`, and results repeat at any thread count.
"""
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef struct Stream:
    uint64_t counter


cdef inline uint64_t mixed(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline Stream stream_of(uint64_t seed, uint64_t index) noexcept nogil:
    """Return the index-th stream of a seed. Mixing starts the streams far apart on the cycle."""
    cdef Stream stream
    stream.counter = mixed(mixed(seed) + index)
    return stream


cdef inline uint64_t next_bits(Stream* stream) noexcept nogil:
    stream.counter += 0x9E3779B97F4A7C15ULL
    return mixed(stream.counter)


cdef inline double uniform(Stream* stream) noexcept nogil:
    """Return a multiple of 2^-53 in [0, 1)."""
    return <long long>(next_bits(stream) >> 11) * (1.0 / 9007199254740992.0)


cdef inline uint32_t below(Stream* stream, uint32_t bound) noexcept nogil:
    """Return an integer in [0, bound): the top of a 64 by 32-bit product, biased by under 2^-32."""
    cdef uint64_t bits = next_bits(stream)
    return ((bits >> 32) * bound + (((bits & 0xFFFFFFFFULL) * bound) >> 32)) >> 32


cdef inline void shuffle(Stream* stream, int32_t* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n - 1, 0, -1):
        j = below(stream, i + 1)
        items[i], items[j] = items[j], items[i]
