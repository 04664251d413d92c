"""Sequential minimal optimisation of the dual that classification and regression share:

    minimise  b'Kb / 2 - t'b + epsilon |b|_1   subject to  sum(b) = 0,  low <= b <= high.

With residuals r = t - Kb, raising b[i] gains at the rate r[i] - epsilon (+ epsilon while b[i] < 0),
and lowering it costs likewise. The *gap* is the best rate of rise less the lowest cost of a fall;
b is optimal when it is at most 0. A step moves one pair, chosen by its second-order gain (Fan, Chen
and Lin, 2005), as far as the minimum, a bound, or the kink at 0.
"""
import numpy as np

from cython cimport floating
from libc.math cimport INFINITY, fabs
from libcpp.algorithm cimport nth_element
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..common.parallel cimport round_up
from ..common.simd cimport (
    LANES, VECTOR_BYTES, aligned, load, lowest_bit, not_above, splat, store, vec, vlargest, vmax,
    where_less,
)

ctypedef pair[double, Py_ssize_t] Candidate


cdef class Dual:
    """The multipliers b, their bounds and their residuals. The arrays are shared, not copied."""
    cdef double[::1] b, r
    cdef const double[::1] low, high
    cdef double epsilon

    def __init__(self, multipliers, residuals, low, high, double epsilon):
        self.b, self.r = multipliers, residuals
        self.low, self.high, self.epsilon = low, high, epsilon

    cdef inline double rise_shift(self, Py_ssize_t i) noexcept nogil:
        """Return what to add to a residual for the rate of a rise."""
        if self.b[i] >= self.high[i]:
            return -INFINITY
        return self.epsilon if self.b[i] < 0 else -self.epsilon

    cdef inline double fall_shift(self, Py_ssize_t i) noexcept nogil:
        if self.b[i] <= self.low[i]:
            return INFINITY
        return -self.epsilon if self.b[i] > 0 else self.epsilon

    def rates(self):
        """Return each multiplier's rate of rise and cost of a fall."""
        cdef double[:, ::1] rates = np.empty((2, len(self.b)))
        cdef Py_ssize_t i
        for i in range(len(self.b)):
            rates[0, i] = self.r[i] + self.rise_shift(i)
            rates[1, i] = self.r[i] + self.fall_shift(i)
        return rates.base

    def working_set(self, const Py_ssize_t[::1] kept, Py_ssize_t size):
        """Return the gap, and `kept` followed by the worst other violators, up to `size` in all."""
        cdef Py_ssize_t i, n_rises, n_falls, n = self.b.shape[0], count = kept.shape[0]
        cdef Py_ssize_t[::1] members = np.empty(size, np.intp)
        cdef vector[Candidate] rises, falls
        cdef vector[char] taken
        cdef double rise, fall, top = -INFINITY, bottom = INFINITY, check = 0
        with nogil:
            taken.resize(n)
            rises.resize(n)
            falls.resize(n)
            for i in range(n):
                rises[i].first = -(self.r[i] + self.rise_shift(i))
                falls[i].first = self.r[i] + self.fall_shift(i)
                top, bottom = max(top, -rises[i].first), min(bottom, falls[i].first)
                check += self.r[i] - self.r[i]
            for i in range(count):
                members[i], taken[kept[i]] = kept[i], True
            n_rises = n_falls = 0
            for i in range(n):
                rise, fall = rises[i].first, falls[i].first
                rises[n_rises], falls[n_falls] = Candidate(rise, i), Candidate(fall, i)
                n_rises += (-rise > bottom) & (not taken[i])
                n_falls += (fall < top) & (not taken[i])
            count = take_best(
                rises.data(), n_rises, max((size - count) // 2, size - count - n_falls),
                taken.data(), &members[0], count)
            count = take_best(falls.data(), n_falls, size - count, taken.data(), &members[0], count)
        return top - bottom + check, members.base[:count]


cdef Py_ssize_t take_best(
    Candidate* candidates, Py_ssize_t n, Py_ssize_t wanted, char* taken, Py_ssize_t* members,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i
    if wanted < n:
        nth_element(candidates, candidates + wanted, candidates + n)
    for i in range(min(n, wanted)):
        members[count] = candidates[i].second
        count += not taken[candidates[i].second]
        taken[candidates[i].second] = True
    return count


cdef inline Py_ssize_t position_of_largest(vec[floating] values, vec[floating] at) noexcept nogil:
    return <Py_ssize_t>at[lowest_bit(not_above(splat(vlargest(values)), values))]


cdef struct Extremes:
    Py_ssize_t riser
    double top, bottom


# A block's state is five arrays of n, one after another.
cdef enum:
    RESIDUAL, RISE, FALL, DIAGONAL, POSITION


cdef inline Extremes move_residuals(
    floating* state, Py_ssize_t n, const floating* first, const floating* second, floating step
) noexcept nogil:
    """Subtract step * (first - second), and find the best rise and the cheapest fall."""
    cdef Py_ssize_t at = 0
    cdef vec[floating] r, rise, zero = splat(<floating>0), where = zero
    cdef vec[floating] top = splat(<floating>-INFINITY), bottom = top
    while at < n:
        r = load(state + at) - splat(<floating>step) * (load(first + at) - load(second + at))
        store(state + at, r)
        rise = r + load(state + RISE * n + at)
        where = where_less(top, rise, load(state + POSITION * n + at), where)
        top = vmax(rise, top)
        bottom = vmax(zero - (r + load(state + FALL * n + at)), bottom)
        at += VECTOR_BYTES // sizeof(floating)
    cdef Extremes found
    found.riser, found.top, found.bottom = (
        position_of_largest(top, where), vlargest(top), -vlargest(bottom))
    return found


cdef inline Py_ssize_t best_partner(
    const floating* state, Py_ssize_t n, const floating* line, Extremes found, floating flattest
) noexcept nogil:
    """Return the multiplier whose fall, with the riser's rise, gains the most."""
    cdef Py_ssize_t at = 0
    cdef vec[floating] slope, curvature, gain, zero = splat(<floating>0), where = zero, best = zero
    cdef vec[floating] own = splat(<floating>state[DIAGONAL * n + found.riser])
    while at < n:
        slope = splat(<floating>found.top) - (load(state + at) + load(state + FALL * n + at))
        slope = vmax(slope, zero)
        curvature = own + load(state + DIAGONAL * n + at) - (load(line + at) + load(line + at))
        gain = slope * slope / vmax(curvature, splat(<floating>flattest))
        where = where_less(best, gain, load(state + POSITION * n + at), where)
        best = vmax(gain, best)
        at += VECTOR_BYTES // sizeof(floating)
    return position_of_largest(best, where) if vlargest(best) > 0 else -1


cdef double move_pair(Dual dual, Py_ssize_t i, Py_ssize_t j, double step) noexcept nogil:
    """Raise b[i] and lower b[j] by up to `step`, landing exactly on whatever stops them."""
    cdef double ceiling = 0 if dual.b[i] < 0 else dual.high[i]
    cdef double floor = 0 if dual.b[j] > 0 else dual.low[j]
    cdef double headroom = ceiling - dual.b[i], legroom = dual.b[j] - floor
    step = min(step, headroom, legroom)
    dual.b[i] = ceiling if step == headroom else min(ceiling, dual.b[i] + step)
    dual.b[j] = floor if step == legroom else max(floor, dual.b[j] - step)
    return step


cdef Py_ssize_t optimise(
    Dual dual, const Py_ssize_t* members, Py_ssize_t size, const floating* block, Py_ssize_t stride,
    double tol, Py_ssize_t max_steps,
) except -1 nogil:
    cdef Py_ssize_t i, j, n_steps = 0, n = round_up(size, LANES)
    cdef vector[floating] room
    room.resize(5 * n + LANES)
    cdef floating* state = aligned(room.data())
    cdef double slope, curvature, step, largest = 0
    for i in range(n):
        state[RISE * n + i] = dual.rise_shift(members[i]) if i < size else -INFINITY
        state[FALL * n + i] = dual.fall_shift(members[i]) if i < size else INFINITY
        state[POSITION * n + i] = i
    for i in range(size):
        state[i], state[DIAGONAL * n + i] = dual.r[members[i]], block[i * stride + i]
        largest = max(largest, fabs(block[i * stride + i]))
    # Below rounding error a curvature means nothing, and a sigmoid kernel's may be negative.
    cdef floating flattest = largest * (1e-7 if floating is float else 1e-16) + 1e-30
    cdef Extremes found = move_residuals(state, n, block, block, <floating>0)
    cdef double middle = (found.top + found.bottom) / 2
    for i in range(size):  # the residuals that matter are near the middle: keep their digits
        state[i] = dual.r[members[i]] - middle
    found = move_residuals(state, n, block, block, <floating>0)
    while found.top - found.bottom > tol and n_steps < max_steps:
        i = found.riser
        j = best_partner(<const floating*>state, n, block + i * stride, found, flattest)
        if j < 0:
            break
        slope = found.top - (state[j] + state[FALL * n + j])
        curvature = (
            <double>state[DIAGONAL * n + i] + state[DIAGONAL * n + j] - 2 * block[i * stride + j])
        step = move_pair(dual, members[i], members[j], slope / max(curvature, flattest))
        state[RISE * n + i], state[FALL * n + i] = (
            dual.rise_shift(members[i]), dual.fall_shift(members[i]))
        state[RISE * n + j], state[FALL * n + j] = (
            dual.rise_shift(members[j]), dual.fall_shift(members[j]))
        found = move_residuals(state, n, block + i * stride, block + j * stride, <floating>step)
        n_steps += 1
    return n_steps


def optimise_block(
    Dual dual, const Py_ssize_t[::1] members, const floating[:, ::1] block, double tol,
    Py_ssize_t max_steps,
):
    """Move the members' multipliers until their gap is at most `tol`, and return the steps taken.

    `block` is their kernel matrix, with finite padding to whole vectors. Residuals are left to the
    caller to update.
    """
    cdef Py_ssize_t n_steps
    with nogil:
        n_steps = optimise(
            dual, &members[0], members.shape[0], &block[0, 0], block.shape[1], tol, max_steps)
    return n_steps
