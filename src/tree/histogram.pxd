"""Histograms of gradients, and the best split of one.

A bin is two 64-bit integers that one instruction adds: the gradient, and the Hessian above the
count of rows. The fixed point is set by each tree's totals, so nothing overflows. Integer sums do
not depend on their order, and a sibling's histogram is exactly the parent's less the other's.

A side with sums G and H takes the value v = -G / (H + l2), clipped to the node's bounds, and
scores -(2 G v + (H + l2) v^2). The gain is the sides' scores less the node's.
"""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair

from ..common.simd cimport (
    VECTOR_BYTES, add_pair, load, load_bit_field, lowest_bit, not_above, prefetch, splat, store,
    vec, vmax, vmin, vlargest, where_less,
)
from .bins cimport MISSING_BIN


cdef enum:
    LINE = 260       # bins from one lane to the next: not 256, whose addresses would collide
    GROUP = 8        # lanes updated together: 33 KB, for the first cache
    BLOCK = 2048     # rows that pass through one group before the next group is loaded
    AHEAD = 16       # rows between a prefetch and its use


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


cdef inline void add_group(
    Sums* histogram, const uint8_t* codes, Py_ssize_t stride, const int32_t* rows,
    const Sums* terms, Py_ssize_t n, int width,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int j
    cdef Sums term
    cdef const uint8_t* row
    cdef long long* cell
    for i in range(n):
        row, term = codes + rows[i] * stride, terms[i]
        for j in range(width):
            cell = <long long*>(histogram + row[j])
            add_pair(cell + 2 * j * LINE, <long long*>&term)


cdef inline void add_rows(
    Sums* histogram, const uint8_t* codes, Py_ssize_t n_lanes, const float* derivatives,
    const int32_t* rows, Py_ssize_t n_rows, Scale scale, Sums* total,
) noexcept nogil:
    """`derivatives` has each row's gradient and Hessian. `rows` can be read AHEAD past its end."""
    cdef Sums terms[BLOCK]
    cdef Py_ssize_t i, j, n
    cdef Sums term, added = total[0]
    cdef const float* own
    while n_rows:
        n = min(n_rows, <Py_ssize_t>BLOCK)
        for i in range(n):
            prefetch(derivatives + 2 * <Py_ssize_t>rows[i + AHEAD])
            prefetch(codes + rows[i] * n_lanes)
            own = derivatives + 2 * <Py_ssize_t>rows[i]
            term.gradient = <long long>(own[0] * scale.to_gradient)
            term.packed = max(1LL, <long long>(own[1] * scale.to_hessian)) << scale.count_bits | 1
            terms[i] = term
            added.gradient += term.gradient
            added.packed += term.packed
        j = 0
        while j < n_lanes:  # constant widths let the compiler unroll
            if j + GROUP <= n_lanes:
                add_group(histogram + j * LINE, codes + j, n_lanes, rows, terms, n, GROUP)
                j += GROUP
            elif j + GROUP // 2 == n_lanes:
                add_group(histogram + j * LINE, codes + j, n_lanes, rows, terms, n, GROUP // 2)
                j = n_lanes
            else:
                add_group(histogram + j * LINE, codes + j, n_lanes, rows, terms, n, n_lanes - j)
                j = n_lanes
        rows, n_rows = rows + n, n_rows - n
    total[0] = added


cdef inline vec[double] bounded_score(
    vec[double] gradient, vec[double] curvature, Bounds bounds, vec[double]* value,
) noexcept nogil:
    cdef vec[double] zero = splat(<double>0)
    value[0] = vmin(vmax(zero - gradient / curvature, splat(bounds.lower)), splat(bounds.upper))
    return zero - value[0] * (gradient + gradient + curvature * value[0])


cdef inline bint scan_bins(
    const Sums* bins, int n_cuts, int n_bins, Sums right, Sums total, const Limits* limits,
    Bounds bounds, int direction, Cut* best,
) noexcept nogil:
    """Try a cut after each of the first bins, with `right` on the right; bin 0 is not read.

    `best.gain` here is the two sides' score. Say whether it grew.
    """
    cdef long long gradients[256 + 8]
    cdef long long packed[256 + 8]
    cdef double scores[256 + 8]
    cdef int b, width = VECTOR_BYTES // 8, bits = limits.scale.count_bits
    for b in range(n_bins - 1, 0, -1):
        gradients[b], packed[b] = right.gradient, right.packed
        right.gradient, right.packed = (right.gradient + bins[b].gradient,
                                        right.packed + bins[b].packed)
    gradients[0], packed[0] = right.gradient, right.packed
    store(&gradients[n_cuts], splat(0LL))
    store(&packed[n_cuts], splat(0LL))
    cdef vec[double] g, h, count, g_left, h_left, score, value, left_value, spare
    cdef vec[double] never = splat(<double>-INFINITY), top = never, l2 = splat(limits.l2)
    cdef bint bounded = direction or bounds.lower > -INFINITY or bounds.upper < INFINITY
    b = 0
    while b < n_cuts:
        g = load_bit_field(gradients + b, 0, -1) * splat(limits.scale.from_gradient)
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
    best.gain, b = vlargest(top), 0
    while not not_above(splat(best.gain), load(&scores[b])):
        b += width
    b += lowest_bit(not_above(splat(best.gain), load(&scores[b])))
    best.last_left, best.right.gradient, best.right.packed = b, gradients[b], packed[b]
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
