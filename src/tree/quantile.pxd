"""The weighted quantile, by selection: the value of a leaf under an absolute or pinball loss."""
from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element
from libcpp.pair cimport pair


cdef inline double weighted_quantile(
    pair[double, double]* pairs, Py_ssize_t n, double quantile,
) noexcept nogil:
    """Reorder (value, weight) pairs; where a whole interval is optimal, return its middle."""
    cdef Py_ssize_t i, middle, low = 0, high = n
    cdef double part, below = 0, total = 0, following = INFINITY
    for i in range(n):
        total += pairs[i].second
    cdef double wanted = quantile * total, rounding = 1e-12 * total
    while high - low > 1:
        middle = (low + high) // 2
        nth_element(pairs + low, pairs + middle, pairs + high)
        part = 0
        for i in range(low, middle):
            part += pairs[i].second
        if below + part >= wanted - rounding:
            high, following = middle, pairs[middle].first
        else:
            low, below = middle, below + part
    if high < n and below + pairs[low].second <= wanted + rounding:
        return pairs[low].first / 2 + following / 2
    return pairs[low].first
