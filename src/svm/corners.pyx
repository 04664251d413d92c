"""A linear machine's loss over the rows' scores, with its corners rounded over a `width`.

A score that lacks s to reach its interval is pulled with cost * clip(s / width, -cap, cap). So the
loss is quadratic in the rows that are pulled by less than the cap, and straight in all others.
"""
from libc.math cimport INFINITY

from ..common.simd cimport (
    DOUBLES, load, load_first_doubles, ones_where_unequal, splat, vabs, vec, vmax, vmin, vsum,
    where_less,
)

import numpy as np

cdef enum:
    MAX_TRIALS = 40


cdef inline vec[double] up_to(const double* values, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    return load(values + i) if i + DOUBLES <= n else load_first_doubles(values + i, n - i)


cdef class RoundedLoss:
    cdef const double[::1] low, high, costs
    cdef public double width
    cdef double cap

    def __init__(self, low, high, costs, double width, double cap):
        self.low, self.high, self.costs, self.width, self.cap = low, high, costs, width, cap

    def at(self, const double[::1] scores):
        """Return the loss, each row's force, and whether the loss is curved in that row."""
        cdef Py_ssize_t i, n = scores.shape[0]
        forces, curved = np.empty(n), np.empty(n, np.uint8)
        cdef double[::1] force = forces
        cdef unsigned char[::1] bent = curved
        cdef double lacking, pull, value = 0, width = self.width, cap = self.cap
        cdef double steepness = 1 / width
        with nogil:
            for i in range(n):
                lacking = min(max(scores[i], self.low[i]), self.high[i]) - scores[i]
                pull = max(-cap, min(cap, lacking * steepness))
                force[i], bent[i] = self.costs[i] * pull, (pull != 0) & (pull * pull < cap * cap)
                value += force[i] * (lacking - width / 2 * pull)
        return value, forces, curved.view(bool)

    cdef (double, double) derivatives(
        self, const double* scores, const double* change, double length,
    ) noexcept nogil:
        """Return the slope and the curvature of the loss at scores + length * change."""
        cdef Py_ssize_t i = 0, n = self.costs.shape[0]
        cdef vec[double] zero = splat(0.0), cap = splat(self.cap), steepness = splat(1 / self.width)
        cdef vec[double] move, score, pull, weighted, slope = zero, curvature = zero
        while i < n:
            move = up_to(change, i, n)
            score = up_to(scores, i, n) + splat(length) * move
            pull = steepness * (
                vmin(vmax(score, up_to(&self.low[0], i, n)), up_to(&self.high[0], i, n)) - score)
            weighted = up_to(&self.costs[0], i, n) * move
            slope = slope - weighted * vmax(zero - cap, vmin(cap, pull))
            curvature = curvature + weighted * move * where_less(
                vabs(pull), cap, ones_where_unequal(pull, zero), zero)
            i += DOUBLES
        return vsum(slope), vsum(curvature) / self.width

    def line_minimum(
        self, const double[::1] scores, const double[::1] change, double penalty_slope,
        double penalty_curvature, double flat,
    ):
        """Return a length at which the objective's slope is within `flat` of zero.

        The slope is piecewise linear in the length; this is Newton's method within a bracket.
        """
        cdef double slope, curvature, below = 0, above = INFINITY, length = 1
        with nogil:
            for _ in range(MAX_TRIALS):
                slope, curvature = self.derivatives(&scores[0], &change[0], length)
                slope += penalty_slope + length * penalty_curvature
                if -flat <= slope <= flat:
                    below = length
                    break
                below, above = (length, above) if slope < 0 else (below, length)
                length -= slope / (curvature + penalty_curvature)
                if not below < length < above:
                    length = (below + above) / 2 if below else above / 4
        return below
