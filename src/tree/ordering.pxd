"""A stable sort of items that hold a key in their high 32 bits and a position in the low."""
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from ..common.simd cimport LANES, load, splat, store, vec, where_less


cdef extern from *:
    int leading_zeros "__builtin_clzll"(unsigned long long) nogil


cdef enum:
    FEW_BITS = 6         # up to 2^this items, comparing all pairs in vectors beats radix passes
    MAX_DIGIT_BITS = 11  # the counters and the ends of the runs stay in the first cache


cdef inline int bit_length(uint64_t x) noexcept nogil:
    return 64 - leading_zeros(x) if x else 0


cdef inline uint64_t item_of(uint32_t key, uint32_t position) noexcept nogil:
    return <uint64_t>key << 32 | position


cdef inline void place_few(const uint64_t* items, uint64_t* out, Py_ssize_t n) noexcept nogil:
    """An item's place is the number of smaller ones; its index breaks ties."""
    cdef int keys[1 << FEW_BITS]
    cdef int places[1 << FEW_BITS]
    cdef vec[int] own, smaller
    cdef Py_ssize_t j, i = 0
    for j in range(n):
        keys[j] = (items[j] >> 32) << FEW_BITS | j
    while i < n:
        own, smaller = load(&keys[i]), splat(<int>0)
        for j in range(n):
            smaller = where_less(splat(keys[j]), own, smaller + splat(<int>1), smaller)
        store(&places[i], smaller)
        i += LANES
    for j in range(n):
        out[places[j]] = items[j]


cdef inline uint64_t* sort_items(
    uint64_t* items, uint64_t* spare, Py_ssize_t n, uint32_t highest_key,
) noexcept nogil:
    """Return whichever of the two buffers holds the result."""
    cdef uint32_t starts[1 << MAX_DIGIT_BITS]
    cdef int n_bits = max(1, bit_length(highest_key)), shift = 32
    if n <= 4 * LANES and n_bits + FEW_BITS < 32:
        place_few(items, spare, n)
        return spare
    cdef int digit_bits = min(<int>MAX_DIGIT_BITS, bit_length(n) + 1)
    cdef int n_passes = (n_bits + digit_bits - 1) // digit_bits
    digit_bits = (n_bits + n_passes - 1) // n_passes
    cdef uint32_t total, place, mask = (1 << digit_bits) - 1
    cdef uint64_t item
    cdef Py_ssize_t i
    while shift < 32 + n_bits:
        memset(starts, 0, 4 * (mask + 1))
        for i in range(n):
            starts[items[i] >> shift & mask] += 1
        total = 0
        for i in range(mask + 1):
            starts[i], total = total, total + starts[i]
        for i in range(n):
            item = items[i]
            place = starts[item >> shift & mask]
            starts[item >> shift & mask] = place + 1
            spare[place] = item
        items, spare = spare, items
        shift += digit_bits
    return items
