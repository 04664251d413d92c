"""exp, log and tanh of a vector, to a few units in the last place.

Each splits off a power of two exactly and sums a short series for the rest.
"""
from cython cimport floating
from libc.math cimport INFINITY

from .simd cimport (
    merge_bits, shift_left, shift_right, splat, vabs, vec, vmax, vmin, where_less,
)


cdef enum:
    EXP_VECS = 4  # at most, in step: one alone waits on its own chain of multiplications


cdef inline void expm1_reduced(vec[floating]* x, vec[floating]* power, int count) noexcept nogil:
    """Replace each x by r, and write a power of two, such that exp(x) = 2 * power * (1 + r)."""
    cdef bint single = floating is float
    cdef int i, v, n_terms = 7 if single else 12
    # Adding 1.5 * 2^mantissa rounds to an integer, and leaves it, biased, in the low bits.
    cdef vec[floating] n, rounder = splat(
        <floating>(12582912.0 + 126 if single else 6755399441055744.0 + 1022))
    cdef vec[floating] series[EXP_VECS]
    cdef double factorial = 5040 if single else 479001600
    for v in range(count):
        n = x[v] * splat(<floating>1.4426950408889634) + rounder
        power[v], n = shift_left(n, 23 if single else 52), n - rounder
        # log 2 in two parts, the first so short that its product with n is exact.
        x[v] = (x[v] - n * splat(<floating>0.693145751953125)
                - n * splat(<floating>1.4286068203094173e-06))
        series[v] = splat(<floating>(1 / factorial))
    for i in range(n_terms, 1, -1):
        factorial /= i
        for v in range(count):
            series[v] = series[v] * x[v] + splat(<floating>(1 / factorial))
    for v in range(count):
        x[v] = series[v] * x[v]


cdef inline void exponentiate(vec[floating]* x, int count) noexcept nogil:
    """Replace up to EXP_VECS vectors by their exp; a result near the least normal number is 0."""
    cdef bint single = floating is float
    cdef vec[floating] power[EXP_VECS]
    cdef int v
    for v in range(count):
        x[v] = vmax(splat(<floating>(-87.4 if single else -708.5)), x[v])
        x[v] = vmin(splat(<floating>(88.8 if single else 709.9)), x[v])
    expm1_reduced(x, &power[0], count)
    for v in range(count):
        x[v] = (x[v] * splat(<floating>2) + splat(<floating>2)) * power[v]


cdef inline vec[floating] vexp(vec[floating] x) noexcept nogil:
    exponentiate(&x, 1)
    return x


cdef inline vec[floating] vtanh(vec[floating] x) noexcept nogil:
    cdef vec[floating] power, rest, grown, two = splat(<floating>2)
    x = vmin(splat(<floating>20), vmax(splat(<floating>-20), x))
    rest = x * two
    expm1_reduced(&rest, &power, 1)
    power = power * two
    grown = power * rest + (power - splat(<floating>1))  # exp(2x) - 1, without cancellation
    return grown / (grown + two)


cdef inline vec[floating] vlog(vec[floating] x) noexcept nogil:
    """log(x) for finite x >= 0; a subnormal x counts as 0."""
    cdef bint single = floating is float
    cdef int i, mantissa = 23 if single else 52, above = 9 if single else 12
    cdef vec[floating] one = splat(<floating>1), root2 = splat(<floating>1.4142135623730951)
    cdef vec[floating] integer = splat(<floating>(8388608.0 if single else 4503599627370496.0))
    cdef vec[floating] exponent = (
        merge_bits(shift_right(vabs(x), mantissa), integer)
        - integer - splat(<floating>(127 if single else 1023)))
    cdef vec[floating] m = merge_bits(
        shift_right(shift_left(x, above), above), one)
    exponent = where_less(m, root2, exponent, exponent + one)
    m = where_less(m, root2, m, m * splat(<floating>0.5))
    cdef vec[floating] s = (m - one) / (m + one), series = splat(<floating>0)
    for i in range(4 if single else 9, -1, -1):  # log m = 2 atanh s
        series = series * (s * s) + splat(<floating>(2.0 / (2 * i + 1)))
    return where_less(
        x, splat(<floating>(1.1754943508222875e-38 if single else 2.2250738585072014e-308)),
        splat(<floating>-INFINITY), exponent * splat(<floating>0.6931471805599453) + s * series)
