"""Histograms of gradients, and the best split of one.

A bin is two 64-bit integers that one instruction adds: the gradient, and the Hessian above the
count of rows. The fixed point is set by each tree's totals, so nothing overflows. Integer sums do
not depend on their order, and a sibling's histogram is exactly the parent's less the other's.

A side with sums G and H takes the value v = -G / (H + l2), clipped to the node's bounds, and
scores -(2 G v + (H + l2) v^2). The gain is the sides' scores less the node's.
"""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair

from ..common.simd cimport (
    DOUBLES, VECTOR_BYTES, add_pair, load, load_bit_field, load_doubles, load_longs, load_pair,
    long_pair, lowest_bit, nearest_longs, not_above, prefetch, splat, store, store_pair, vec,
    vlargest, vmax, vmin, where_less,
)
from .bins cimport MISSING_BIN
from .ordering cimport bit_length


cdef enum:
    LINE = 260       # bins from one lane to the next: not 256, whose addresses would collide
    GROUP = 8        # lanes updated together: 33 KB, for the first cache
    BLOCK = 512      # rows that pass through one group before the next group is loaded
    PAIRS = VECTOR_BYTES >> 4  # bins in a vector
    AHEAD = 32       # rows between a prefetch and its use


cdef struct Sums:
    long long gradient, packed


cdef struct Scale:
    double to_gradient, to_hessian      # from the stored floats to fixed point
    double from_gradient, from_hessian  # from fixed point to the loss's units
    int count_bits


cdef struct Limits:
    Scale scale
    double l2, min_hessian, min_rows


cdef struct Bounds:
    double lower, upper


cdef struct Cut:
    double gain
    Py_ssize_t feature
    int last_left  # a bin, or a place in the order of the categories
    bint missing_left, has_missing
    Sums right


cdef inline Sums minus(Sums a, Sums b) noexcept nogil:
    a.gradient, a.packed = a.gradient - b.gradient, a.packed - b.packed
    return a


cdef inline Py_ssize_t count_of(Sums sums, const Limits* limits) noexcept nogil:
    return sums.packed & ((1LL << limits.scale.count_bits) - 1)


cdef inline double hessian_of(Sums sums, const Limits* limits) noexcept nogil:
    return (sums.packed >> limits.scale.count_bits) * limits.scale.from_hessian


cdef inline double newton_step(Sums sums, const Limits* limits, Bounds bounds) noexcept nogil:
    cdef double curvature = max(hessian_of(sums, limits), limits.min_hessian) + limits.l2
    return min(max(-sums.gradient * limits.scale.from_gradient / curvature, bounds.lower),
               bounds.upper)


cdef inline int add_group(
    Sums* histogram, const uint8_t* codes, Py_ssize_t stride, const int32_t* rows,
    const Sums* terms, Py_ssize_t n, int width,
) noexcept nogil:
    """A row's bins are all read before any is written, so no read waits to learn where."""
    cdef Py_ssize_t i
    cdef int j
    cdef Sums* cells[GROUP]
    cdef long_pair sums[GROUP]
    cdef long_pair term
    cdef const uint8_t* row
    for i in range(n):
        prefetch(codes + rows[i + AHEAD] * stride + width - 1)
        row, term = codes + rows[i] * stride, load_pair(<long long*>(terms + i))
        for j in range(width):
            cells[j] = histogram + row[j]
            sums[j] = load_pair(<long long*>cells[j] + 2 * j * LINE) + term
        for j in range(width):
            store_pair(<long long*>cells[j] + 2 * j * LINE, sums[j])
    return width


cdef inline void set_terms(
    const float* pairs, Py_ssize_t n, Scale scale, Sums* terms,
) noexcept nogil:
    """Turn gradients and Hessians, padded to whole vectors, into fixed point."""
    cdef double factors[PAIRS][2]
    cdef double floors[PAIRS][2]
    cdef long long shifts[PAIRS][2]
    cdef long long counts[PAIRS][2]
    cdef Py_ssize_t v
    for v in range(PAIRS):
        factors[v][0], floors[v][0], shifts[v][0], counts[v][0] = scale.to_gradient, -INFINITY, 0, 0
        factors[v][1], floors[v][1] = scale.to_hessian, 1
        shifts[v][1], counts[v][1] = scale.count_bits, 1
    cdef vec[double] factor = load(&factors[0][0]), floor = load(&floors[0][0])
    cdef vec[long long] shift = load(&shifts[0][0]), count = load(&counts[0][0]), whole
    for v in range((n + PAIRS - 1) // PAIRS):
        whole = nearest_longs(vmax(load_doubles(pairs + 2 * PAIRS * v) * factor, floor))
        store(<long long*>(terms + PAIRS * v), (whole << shift) + count)


cdef inline void add_rows(
    Sums* histogram, const uint8_t* codes, Py_ssize_t stride, Py_ssize_t n_lanes,
    const float* derivatives, const int32_t* rows, Py_ssize_t n_rows, Scale scale, Sums* total,
) noexcept nogil:
    """`derivatives` has each row's gradient and Hessian. `total` may be NULL.

    `rows` can be read AHEAD past its end.
    """
    cdef Sums terms[BLOCK]
    cdef float pairs[2 * BLOCK]
    cdef Py_ssize_t i, j, n
    cdef Sums added
    while n_rows:
        n, added = min(n_rows, <Py_ssize_t>BLOCK), Sums(0, 0)
        for i in range(n):
            prefetch(derivatives + 2 * <Py_ssize_t>rows[i + AHEAD])
            memcpy(&pairs[2 * i], derivatives + 2 * <Py_ssize_t>rows[i], 8)
        for i in range(2 * n, 2 * PAIRS * ((n + PAIRS - 1) // PAIRS)):
            pairs[i] = 0
        set_terms(pairs, n, scale, terms)
        if total:
            for i in range(n):
                add_pair(<long long*>&added, <long long*>&terms[i])
            add_pair(<long long*>total, <long long*>&added)
        j = 0
        while j < n_lanes:  # constant widths let the compiler unroll
            if j + GROUP <= n_lanes:
                j += add_group(histogram + j * LINE, codes + j, stride, rows, terms, n, GROUP)
            elif j + 4 <= n_lanes:
                j += add_group(histogram + j * LINE, codes + j, stride, rows, terms, n, 4)
            elif j + 2 <= n_lanes:
                j += add_group(histogram + j * LINE, codes + j, stride, rows, terms, n, 2)
            else:
                j += add_group(histogram + j * LINE, codes + j, stride, rows, terms, n, 1)
        rows, n_rows = rows + n, n_rows - n


cdef inline vec[double] bounded_score(
    vec[double] gradient, vec[double] curvature, Bounds bounds, vec[double]* value,
) noexcept nogil:
    cdef vec[double] zero = splat(<double>0)
    value[0] = vmin(vmax(zero - gradient / curvature, splat(bounds.lower)), splat(bounds.upper))
    return zero - value[0] * (gradient + gradient + curvature * value[0])


cdef inline uint64_t occupied(const Sums* bins, Py_ssize_t n) noexcept nogil:
    """Set bit 2 b + 1 for each of up to 32 bins that has rows. A whole vector may be read."""
    cdef uint64_t empty = 0
    cdef Py_ssize_t v
    n = min(n, 32)
    for v in range((n + PAIRS - 1) // PAIRS):  # as a double, a positive integer is positive too
        empty |= <uint64_t>not_above(load(<double*>(bins + v * PAIRS)), splat(0.0)) << 2 * PAIRS * v
    return ~empty & 0xAAAAAAAAAAAAAAAAULL >> (64 - 2 * n)


cdef inline bint scan_bins(
    const Sums* bins, int n_bins, Sums right, Sums total, const Limits* limits,
    Bounds bounds, int direction, Cut* best,
) noexcept nogil:
    """Try a cut after bin 0, which is not read, and each occupied bin. `right` is past them all.

    `best.gain` here is the two sides' score. Say whether it grew.
    """
    cdef long long gradients[256 + 8]
    cdef long long packed[256 + 8]
    cdef double scores[256 + 8]
    cdef uint8_t cuts[256]
    cdef Py_ssize_t b, first = n_bins - 1, width = DOUBLES
    cdef int bits = limits.scale.count_bits
    cdef bint crowded = count_of(total, limits) > 2 * n_bins
    cdef uint64_t places
    cdef Py_ssize_t group
    for b in range(n_bins - 1 if crowded else 0, 0, -1):
        gradients[b], packed[b], cuts[b], first = right.gradient, right.packed, b, 0
        right.gradient += bins[b].gradient
        right.packed += bins[b].packed
    for group in range(-1 if crowded else (n_bins - 1) >> 5, -1, -1):
        places = occupied(bins + 32 * group, n_bins - 32 * group) & ~<uint64_t>(0 if group else 2)
        while places:
            b = bit_length(places) - 1
            places, b = places ^ 1ULL << b, 32 * group + (b >> 1)
            gradients[first], packed[first], cuts[first] = right.gradient, right.packed, b
            right.gradient += bins[b].gradient
            right.packed, first = right.packed + bins[b].packed, first - 1
    gradients[first], packed[first], cuts[first] = right.gradient, right.packed, 0
    store(&gradients[n_bins], splat(0LL))
    store(&packed[n_bins], splat(0LL))
    cdef vec[double] g, h, count, g_left, h_left, score, value, left_value, spare
    cdef vec[double] never = splat(<double>-INFINITY), top = never, l2 = splat(limits.l2)
    cdef bint bounded = direction or bounds.lower > -INFINITY or bounds.upper < INFINITY
    b = first
    while b < n_bins:
        g = load_longs(gradients + b) * splat(limits.scale.from_gradient)
        h = load_bit_field(packed + b, bits, -1) * splat(limits.scale.from_hessian)
        count = load_bit_field(packed + b, 0, (1LL << bits) - 1)
        g_left = splat(<double>(total.gradient * limits.scale.from_gradient)) - g
        h_left = splat(hessian_of(total, limits)) - h
        spare = vmin(vmin(count, splat(<double>count_of(total, limits)) - count)
                     - splat(limits.min_rows), vmin(h, h_left) - splat(limits.min_hessian))
        h, h_left = h + l2, h_left + l2
        if bounded:
            score = (bounded_score(g, h, bounds, &value)
                     + bounded_score(g_left, h_left, bounds, &left_value))
            spare = vmin(spare, (value - left_value) * splat(<double>direction))
        else:
            score = (g * g * h_left + g_left * g_left * h) / (h * h_left)
        score = where_less(spare, splat(<double>0), never, score)
        store(&scores[b], score)
        top = vmax(score, top)
        b += width
    if not vlargest(top) > best.gain:
        return False
    best.gain, b = vlargest(top), first
    while not not_above(splat(best.gain), load(&scores[b])):
        b += width
    b += lowest_bit(not_above(splat(best.gain), load(&scores[b])))
    best.last_left, best.right.gradient, best.right.packed = cuts[b], gradients[b], packed[b]
    return True


cdef inline int order_categories(
    const Sums* bins, int n_bins, Sums missing, Sums total, Sums* ordered, uint8_t* categories,
) noexcept nogil:
    """List the categories that the node has by gradient over Hessian, and return their number."""
    cdef pair[double, int] keys[256]
    cdef int b, n = 0
    cdef Sums own, first = minus(total, missing)
    for b in range(1, n_bins):
        first = minus(first, bins[b])
    for b in range(n_bins + 1):
        own = first if b == 0 else missing if b == n_bins else bins[b]
        if own.packed:
            keys[n].first, keys[n].second = <double>own.gradient / own.packed, b
            n += 1
    sort(&keys[0], &keys[0] + n)
    for b in range(n):
        categories[b] = MISSING_BIN if keys[b].second == n_bins else keys[b].second
        ordered[b] = (first if keys[b].second == 0 else missing if keys[b].second == n_bins
                      else bins[keys[b].second])
    return n
